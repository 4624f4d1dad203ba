# Copies a Secret of the namespace `platform` to each namespace that a selector matches.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: {name: secret-propagation}
spec:
  crds:
    sharedsecret:
      apiTypes: {group: example.orkestra.dev, version: v1, kind: SharedSecret}
      schema:
        scope: Cluster
        spec: {secret: string | required=true, namespaceSelector: object | required=true}
      setup: [samples/namespaces.yaml]
      crFiles: [samples/registry.yaml]
      operatorBox:
        runtime: {targetNamespaces: ["*"], restrictedNamespaces: ["kube-*"]}
        observe:
          cross:
            - {as: source, apiVersion: v1, kind: Secret, selector: {namespace: platform, name: "{{ .spec.secret }}"}}
            - {as: namespaces, apiVersion: v1, kind: Namespace, strategy: all, selector: "{{ .spec.namespaceSelector }}"}
        reconcile:
          onReconcile:
            secrets:
              - forEach: {field: cross.namespaces.items}
                when: [{field: cross.source.found, equals: true}, {field: item.status.phase, notEquals: Terminating}]
                name: "{{ .spec.secret }}"
                namespace: "{{ .item.name }}"
                fromSecret: "{{ .spec.secret }}"
                fromNamespace: platform
                recreate: true # A Secret's type cannot change in place.
        emit: {status: {readyWhen: [{field: cross.source.found, equals: true}]}}
