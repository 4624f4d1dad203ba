# Every new image first runs its database migration as a Job. Until that Job has succeeded, the
# old image keeps serving.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: migration
notes:
  functions:
    - name: revision
      description: Changes with the image or the migration, but not with the replicas.
      expression: "{{ truncateName (sha256sum (toJson (list .spec.image .spec.migration))) 8 }}"
spec:
  crds:
    release:
      crdFile: crds/release.yaml
      crFiles: [samples/orders.yaml]
      operatorBox:
        reconcile:
          onReconcile:
            jobs:
              # A Job runs once, so each revision names a new one. It waits for the last one to end,
              # so two migrations never run at once.
              - id: migration
                name: "{{ truncateName .metadata.name 40 }}-migrate-{{ revision }}"
                annotations: "{{ .spec.migration.annotations }}"
                image: "{{ .spec.image }}"
                command: "{{ .spec.migration.command }}"
                backoffLimit: 0
                resources: {profile: small}

            deployments:
              - id: app
                after: [migration]
                name: "{{ .metadata.name }}"
                image: "{{ .spec.image }}"
                replicas: "{{ .spec.replicas }}"
                port: 8080
                rollingUpdate: {profile: safe}
                resources: {profile: small}

            services:
              - {name: "{{ .metadata.name }}", port: 80, targetPort: 8080}

        emit:
          status:
            fields:
              # The last field for a path wins. A pass in which a child is held back is no success.
              - {path: phase, value: Migrating}
              - {path: phase, value: RollingOut, on: [success]}
              - {path: phase, value: Serving, on: [ready]}
              - {path: phase, value: Failed, on: [failure]}
              - {path: serving, value: "{{ .spec.image }}", on: [ready]}
          events:
            Released:
              type: Normal
              reason: Released
              message: "{{ .spec.image }} is migrated and serving"
              on: [ready]
            ReleaseFailed:
              type: Warning
              reason: ReleaseFailed
              message: "{{ .spec.image }} was not released: {{ .status.lastError }}"
              on: [failure]
