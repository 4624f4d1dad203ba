# A typed operator (src/main.rs) and a declarative one that follows it:
#
#   PostgresDatabase --Ready, SyncFailed--> Report
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: postgres
inputs:
  - {name: host, default: 127.0.0.1}
  - {name: port, default: 5432}
  - {name: user, default: postgres, description: A role that may create roles and databases.}
  - {name: checkEverySeconds, default: 30}
spec:
  crds:
    database:
      crdFile: crds/postgresdatabase.yaml
      crFiles: [samples/sales.yaml]
      operatorBox:
        reconcile:
          # The reconciler that the program registers under this entry's name decides.
          default: false
          managedResources: [{kind: ConfigMap}, {kind: Secret}]
          args:
            server: {host: "{{ .inputs.host }}", port: "{{ .inputs.port }}", user: "{{ .inputs.user }}"}
            checkEverySeconds: "{{ .inputs.checkEverySeconds }}"
          queue:
            retryBackoff: {initial: 1s, max: 30s}
          onDelete:
            # Better a CR that waits for the server than a database that nobody remembers.
            timeout: never
        emit:
          events:
            DatabaseReady:
              type: Normal
              reason: Ready
              message: "{{ .status.database }} accepts connections"
              on: [ready]
            DatabaseSyncFailed:
              type: Warning
              reason: SyncFailed
              message: "{{ .status.lastError }}"
              on: [failure]

    report:
      crdFile: crds/report.yaml
      crFiles: [samples/monthly.yaml]
      operatorBox:
        observe:
          events:
            database:
              reportingController: orkestra-runtime
              regarding: {kind: PostgresDatabase, name: "{{ .spec.database }}"}
        emit:
          status:
            fields:
              - path: database
                value: "{{ .events.database.reason }}"
              - path: databaseMessage
                value: "{{ .events.database.message }}"
