# Three operators that chain through Events, and know nothing of each other:
#
#   Database --Ready, SyncFailed--> App     follows only the Database that it names
#            --SyncFailed---------> Pager   hears every failure
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: chain
spec:
  crds:
    database:
      crdFile: crds/database.yaml
      crFiles: [samples/databases.yaml]
      operatorBox:
        reconcile:
          onReconcile:
            deployments:
              - name: "{{ .metadata.name }}-db"
                image: "postgres:{{ .spec.version }}"
                port: "{{ .spec.port }}"
                env:
                  - name: POSTGRES_PASSWORD
                    valueFrom:
                      secretKeyRef: {name: "{{ .metadata.name }}-db", key: password}
            services:
              - name: "{{ .metadata.name }}-db"
                port: "{{ .spec.port }}"
          onCreate:
            secrets:
              - name: "{{ .metadata.name }}-db"
                once: true
                data:
                  password: "{{ randomAlphanumeric 24 }}"
        emit:
          status:
            fields:
              - path: endpoint
                value: "{{ .metadata.name }}-db.{{ .metadata.namespace }}:{{ .spec.port }}"
                on: [success]
          events:
            DatabaseReady:
              type: Normal
              reason: Ready
              message: "{{ .metadata.name }} accepts connections at {{ .status.endpoint }}"
              on: [ready]
            DatabaseSyncFailed:
              type: Warning
              reason: SyncFailed
              message: "{{ .metadata.name }} failed to sync: {{ .status.lastError }}"
              on: [failure]

    app:
      crdFile: crds/app.yaml
      crFiles: [samples/apps.yaml]
      operatorBox:
        observe:
          events:
            # A template in a filter: each App hears only of its own Database.
            database:
              reportingController: orkestra-runtime
              regarding: {kind: Database, name: "{{ .spec.database }}"}
        reconcile:
          onReconcile:
            deployments:
              - name: "{{ .metadata.name }}"
                image: "{{ .spec.image }}"
                env:
                  - name: DATABASE_HOST
                    value: "{{ .spec.database }}-db"
        emit:
          status:
            fields:
              - path: database
                value: "{{ .events.database.reason }}"
              - path: databaseMessage
                value: "{{ .events.database.message }}"
          events:
            AppDegraded:
              type: Warning
              reason: Degraded
              message: "{{ .metadata.name }} has lost its database {{ .spec.database }}"
              when:
                - field: .status.database
                  equals: SyncFailed

    pager:
      crdFile: crds/pager.yaml
      crFiles: [samples/pager.yaml]
      operatorBox:
        observe:
          events:
            # No template: every Pager hears every failure.
            failure:
              type: Warning
              reason: SyncFailed
              reportingController: orkestra-runtime
        emit:
          status:
            fields:
              - path: lastFailure
                value: "{{ .events.failure.message }}"
          events:
            Paged:
              type: Warning
              reason: Paged
              message: "{{ .spec.team }}, look at {{ .events.failure.regarding.kind }} {{ .events.failure.regarding.name }}"
              when:
                - field: .events.failure
                  exists: true
