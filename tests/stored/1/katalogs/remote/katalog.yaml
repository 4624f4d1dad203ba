# The reconciler is reconciler.py. Ownership, pruning, status and Events stay with the runtime.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: remote
inputs:
  - {name: endpoint, default: "http://127.0.0.1:9798"}
spec:
  crds:
    network:
      crdFile: crds/network.yaml
      crFiles: [samples/office.yaml]
      operatorBox:
        reconcile:
          default: false
          remote:
            endpoint: "{{ .inputs.endpoint }}"
            timeout: 5s
            managedResources: [{kind: ConfigMap}]
        emit:
          events:
            NetworkDivided:
              type: Normal
              reason: Ready
              message: "{{ len .children.configmaps }} zones have {{ .status.addressesPerZone }} addresses each"
              on: [ready]
            NetworkSyncFailed:
              type: Warning
              reason: SyncFailed
              message: "{{ .status.lastError }}"
              on: [failure]
