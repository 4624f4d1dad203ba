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
      apiTypes: {group: example.orkestra.dev, version: v1, kind: Release}
      schema:
        spec:
          image: string | required=true
          replicas: integer | default=2 minimum=0
          migration: Migration | required=true
        types:
          Migration:
            command: >-
              []string | required=true minItems=1
              description="Runs in the new image, before that image serves. It must be safe to run twice."
            annotations: map[string]string | description="Annotations for the Job."
        status:
          serving: string | description="The last image that was fully rolled out."
        additionalPrinterColumns:
          - {name: Phase, jsonPath: .status.phase}
          - {name: Wanted, jsonPath: .spec.image}
          - {name: Serving, jsonPath: .status.serving}
          - {name: Message, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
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
                securityContext: {profile: restricted}

            deployments:
              - id: app
                after: [migration]
                name: "{{ .metadata.name }}"
                image: "{{ .spec.image }}"
                replicas: "{{ .spec.replicas }}"
                port: 8080
                rollingUpdate: {profile: safe}
                resources: {profile: small}
                securityContext: {profile: restricted}

            services:
              - {name: "{{ .metadata.name }}", port: 80, targetPort: 8080}

        emit:
          status:
            fields:
              # The last field for a path wins. A reconcile in which a child has to wait is no success.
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
