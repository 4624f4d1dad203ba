apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networks.example.orkestra.dev
spec:
  group: example.orkestra.dev
  scope: Namespaced
  names: {kind: Network, plural: networks, singular: network}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Addresses per zone, type: string, jsonPath: .status.addressesPerZone}
        - {name: Error, type: string, jsonPath: .status.lastError}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [cidr, zones]
              properties:
                cidr: {type: string, description: 'The range to divide, such as 10.0.0.0/16.'}
                zones: {type: array, minItems: 1, maxItems: 64, items: {type: string}}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
