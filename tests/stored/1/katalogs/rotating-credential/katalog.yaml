# A service whose signing key is replaced on a schedule, and whose Pods roll to pick up each new one.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: rotating-credential
notes:
  functions:
    - name: rotatedAt
      description: When the key was made. The runtime records that on the Secret.
      expression: '{{ getAnnotation .children.key "orkestra.orkspace.io/generated-at" }}'
spec:
  crds:
    tokenservice:
      crdFile: crds/tokenservice.yaml
      crFiles: [samples/sessions.yaml]
      operatorBox:
        reconcile:
          onReconcile:
            secrets:
              # The age is read from the Secret, so a restart of the runtime does not reset it.
              - id: key
                name: "{{ .metadata.name }}-key"
                once: true
                rotateAfter: "{{ .spec.rotateAfter }}"
                data:
                  signingKey: "{{ randomHex 32 }}"

            deployments:
              - after: [key]
                name: "{{ .metadata.name }}"
                image: "{{ .spec.image }}"
                replicas: 2
                rollingUpdate: {profile: safe}
                resources: {profile: small}
                env:
                  - name: SIGNING_KEY
                    valueFrom:
                      secretKeyRef: {name: "{{ .metadata.name }}-key", key: signingKey}
                  # A container reads a Secret only when it starts. This value changes with the key,
                  # which changes the Pod template, which rolls the Pods.
                  - name: SIGNING_KEY_ISSUED_AT
                    value: "{{ rotatedAt }}"

        emit:
          status:
            fields:
              - {path: secret, value: "{{ .metadata.name }}-key"}
              - {path: rotatedAt, value: "{{ rotatedAt }}", on: [success]}
          events:
            KeyInUse:
              type: Normal
              reason: KeyInUse
              message: "every Pod has the key of {{ .status.rotatedAt }}"
              on: [ready]
