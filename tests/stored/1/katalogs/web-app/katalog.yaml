# A web app with its own PostgreSQL, started in order:
#
#   password --> database --> web
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: web-app
notes:
  functions:
    - name: databaseName
      expression: "{{ .metadata.name }}-db"
spec:
  crds:
    webapp:
      crdFile: crds/webapp.yaml
      crFiles: [samples/blog.yaml]
      operatorBox:
        reconcile:
          onReconcile:
            secrets:
              # Kubernetes keeps a StatefulSet's volume when it is deleted, so the password must be
              # kept too. A new WebApp of the same name adopts it, and can open the old data.
              - id: password
                name: "{{ databaseName }}"
                once: true
                retain: true
                adopt: true
                data:
                  password: "{{ randomAlphanumeric 32 }}"

            statefulSets:
              - id: database
                after: [password]
                name: "{{ databaseName }}"
                labels: {tier: database}
                image: "postgres:{{ .spec.database.version }}"
                port: 5432
                env:
                  - {name: POSTGRES_USER, value: app}
                  - {name: PGDATA, value: /data/postgres}
                  - name: POSTGRES_PASSWORD
                    valueFrom: &password
                      secretKeyRef: {name: "{{ databaseName }}", key: password}
                volumeClaimTemplates:
                  - {storageSize: "{{ .spec.database.storage }}", mountPath: /data}
                resources: {profile: medium}
                probes:
                  readiness: {type: tcp, profile: fast}

            deployments:
              # Neither created nor updated while the database is not ready.
              - id: web
                after: [database]
                name: "{{ .metadata.name }}"
                labels: {tier: web}
                image: "{{ .spec.image }}"
                replicas: "{{ .spec.replicas }}"
                port: "{{ .spec.port }}"
                env:
                  - {name: PGHOST, value: "{{ databaseName }}"}
                  - {name: PGUSER, value: app}
                  - {name: PGPASSWORD, valueFrom: *password}
                resources: {profile: small}
                probes:
                  readiness: {type: tcp, profile: fast}

            services:
              - name: "{{ databaseName }}"
                port: 5432
                headless: true
                selector: {tier: database}
              - name: "{{ .metadata.name }}"
                port: 80
                targetPort: "{{ .spec.port }}"
                selector: {tier: web}

            ingresses:
              - name: "{{ .metadata.name }}"
                host: "{{ .spec.host }}"
                serviceName: "{{ .metadata.name }}"
                when:
                  - {field: .spec.host, exists: true}

        emit:
          status:
            fields:
              # The last field for a path wins.
              - {path: phase, value: Starting}
              - {path: phase, value: Running, on: [ready]}
              - path: phase
                value: WaitingForDatabase
                when:
                  - {field: "{{ ready .children.database }}", equals: "false"}
              - {path: phase, value: Failed, on: [failure]}
              - path: url
                value: 'http://{{ .spec.host | default (printf "%s.%s" .metadata.name .metadata.namespace) }}'
          events:
            Running:
              type: Normal
              reason: Running
              message: "{{ .spec.image }} serves {{ .status.url }}"
              on: [ready]
