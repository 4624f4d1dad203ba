# One Ingress with a path for each Service that has the label of its Portal.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: {name: ingress-fan-in}
notes:
  functions:
    - name: paths
      expression: >-
        {{ range .cross.services.items }}{{ if .spec.ports -}}
        {{ $service := dict "name" .name "port" (dict "number" (index .spec.ports 0).port) -}}
        {{ yield (dict "path" (print "/" .name) "pathType" "Prefix" "backend" (dict "service" $service)) }}
        {{- end }}{{ end }}
spec:
  crds:
    portal:
      apiTypes: {group: example.orkestra.dev, version: v1, kind: Portal}
      schema: {spec: {host: string | required=true}}
      crFiles: [samples/shop.yaml]
      operatorBox:
        observe:
          cross:
            - {as: services, apiVersion: v1, kind: Service, strategy: all, selector: {matchLabels: {portal: "{{ .metadata.name }}"}}}
        reconcile:
          onReconcile:
            custom:
              - when: [{field: "{{ len paths }}", min: 1}]
                apiVersion: networking.k8s.io/v1
                kind: Ingress
                metadata: {name: "{{ .metadata.name }}"}
                spec: {rules: [{host: "{{ .spec.host }}", http: {paths: "{{ paths }}"}}]}
