# Onboards a team: a Namespace with a quota, access, network isolation and the registry's pull secret.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: tenant
notes:
  functions:
    # The prefix keeps a Tenant from naming a Namespace such as kube-system.
    - name: home
      expression: "tenant-{{ .metadata.name }}"
spec:
  crds:
    tenant:
      crdFile: crds/tenant.yaml
      setup: [samples/platform.yaml]
      crFiles: [samples/payments.yaml]
      operatorBox:
        runtime:
          # Whatever a Tenant says, it can steer no write to any other Namespace.
          targetNamespaces: ["tenant-*"]
        reconcile:
          onReconcile:
            namespaces:
              - id: home
                name: "{{ home }}"
                labels:
                  pod-security.kubernetes.io/enforce: baseline

            resourceQuotas:
              - id: quota
                after: [home]
                name: quota
                namespace: "{{ home }}"
                profile: "{{ .spec.size }}"

            limitRanges:
              # The quota refuses a container that names no resources; this gives it some.
              - after: [home]
                name: defaults
                namespace: "{{ home }}"
                limits:
                  - defaultRequest: {cpu: 100m, memory: 128Mi}
                    default: {cpu: 200m, memory: 256Mi}

            networkPolicies:
              - id: isolation
                after: [home]
                name: same-namespace
                namespace: "{{ home }}"
                profile: allow-same-namespace

            secrets:
              # The copy follows its source.
              - after: [home]
                name: registry
                namespace: "{{ home }}"
                fromSecret: registry
                fromNamespace: platform

            custom:
              # Kubernetes makes this ServiceAccount too, and may be first.
              - after: [home]
                adopt: true
                apiVersion: v1
                kind: ServiceAccount
                metadata: {name: default, namespace: "{{ home }}"}
                imagePullSecrets: [{name: registry}]

            roleBindings:
              # The team gets in only once its limits are in place.
              - after: [quota, isolation]
                name: editors
                namespace: "{{ home }}"
                roleRef: {kind: ClusterRole, name: edit}
                subjects: [{kind: Group, name: "{{ .spec.editors }}"}]
              - after: [home]
                forEach: {field: .spec.viewers, as: group}
                name: "viewers-{{ slugify .group }}"
                namespace: "{{ home }}"
                roleRef: {kind: ClusterRole, name: view}
                subjects: [{kind: Group, name: "{{ .group }}"}]

        emit:
          status:
            fields:
              - {path: namespace, value: "{{ home }}", on: [success]}
          events:
            Onboarded:
              type: Normal
              reason: Onboarded
              message: "{{ .spec.editors }} can deploy in {{ home }}"
              on: [ready]
