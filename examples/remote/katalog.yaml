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
      apiTypes: {group: example.orkestra.dev, version: v1, kind: Network}
      schema:
        spec:
          cidr: string | required=true description="The range to divide, such as 10.0.0.0/16."
          zones: "[]string | required=true minItems=1 maxItems=64"
        additionalPrinterColumns:
          - {name: Addresses per zone, jsonPath: .status.addressesPerZone}
          - {name: Error, jsonPath: .status.lastError}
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
