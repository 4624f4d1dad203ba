# What no example of the release has: `onCreate` Jobs, a clean-up, and children in another namespace.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: workspace
spec:
  crds:
    workspace:
      crdFile: crds/workspace.yaml
      operatorBox:
        reconcile:
          onCreate:
            secrets:
              - name: "{{ .metadata.name }}-password"
                once: true
                toNamespaces: [workspace, workspace-far]
                data: {password: "{{ randomAlphanumeric 16 }}"}
            jobs:
              - {name: "{{ .metadata.name }}-seed", image: "busybox:1.37", command: [echo, seeded]}
          onReconcile:
            configMaps:
              - {name: "{{ .metadata.name }}-far", namespace: workspace-far, data: {size: "{{ .spec.size }}"}}
              - name: "{{ .metadata.name }}-optional"
                data: {a: b}
                when: [{field: spec.extra, equals: true}]
            cronJobs:
              - {name: "{{ .metadata.name }}-report", schedule: "0 0 29 2 *", image: "busybox:1.37", command: [echo, report]}
          onDelete:
            timeout: never
            jobs:
              - name: "{{ .metadata.name }}-backup"
                image: "busybox:1.37"
                command: [echo, saved]
                # The stand-in for the kubelet never finishes this Job.
                annotations: {orkestra.orkspace.io/dev: skip}
        emit:
          events:
            Opened: {type: Normal, reason: Opened, message: "{{ .metadata.name }} is open", on: [ready]}
