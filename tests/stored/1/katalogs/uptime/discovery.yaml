# Turns each Ingress into Checks, one for each host and path. DISCOVERY.md has the rules.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: uptime-discovery
  description: Gives every public endpoint of the cluster an uptime Check.

inputs:
  - name: mode
    description: With annotation-only an Ingress has to opt in; with all it has to opt out.
    enum: [annotation-only, all]
    default: annotation-only
  - name: classAllow
    description: The only ingress classes to monitor; empty for all.
    type: list
    default: []
  - name: classDeny
    description: Ingress classes never to monitor.
    type: list
    default: []
  - name: scope
    description: With cluster an Ingress inherits its Namespace's annotations; with namespace no Namespace is read.
    enum: [cluster, namespace]
    default: cluster
  - name: interval
    description: The time between two requests, where no annotation sets it.
    type: duration
    min: 1s
    max: 24h
    default: 60s
  - name: scheme
    description: With auto, HTTPS where spec.tls covers the host. Set https if TLS ends at a load balancer.
    enum: [auto, http, https]
    default: auto
  - name: resync
    description: How often each Ingress is looked at again, even if nothing has changed.
    type: duration
    default: 10m

notes:
  include: discovery/endpoints.yaml

spec:
  crds:
    discovery:
      apiTypes: {group: networking.k8s.io, version: v1, kind: Ingress}
      setup:
        apply: [crds/check.yaml]
      operatorBox:
        observe:
          cross:
            - as: namespace
              apiVersion: v1
              kind: Namespace
              selector: {name: "{{ .metadata.namespace }}"}
              when: [{field: inputs.scope, equals: cluster}]

        # An Ingress can be seen before its new Namespace, whose annotations may opt it out.
        preReconcile:
          reconcileGate:
            or:
              - {field: inputs.scope, equals: namespace}
              - {field: cross.namespace.found, equals: "true"}

        reconcile:
          requeue: {after: "{{ .inputs.resync }}"}
          managedResources:
            - {apiVersion: uptime.orkestra.dev/v1alpha1, kind: Check, plural: checks}
          onReconcile:
            custom:
              - id: checks
                forEach: {field: "{{ endpoints }}", as: endpoint}
                # The name has nothing of the Ingress in it, so a recreated or a second one finds the same Check.
                shared: true
                retain: "{{ or (not allowsRemoval) .child.spec.ignored }}"
                apiVersion: uptime.orkestra.dev/v1alpha1
                kind: Check
                metadata:
                  name: "{{ checkName .endpoint }}"
                  annotations:
                    uptime.orkestra.dev/discovered-icon: "{{ icon }}"
                # Never `paused` or `ignored`, which are the user's.
                spec:
                  url: "{{ scheme .endpoint.host }}://{{ .endpoint.host }}{{ .endpoint.path }}"
                  method: '{{ setting "method" | default "GET" | toUpper }}'
                  expectStatus: "{{ healthyCodes .endpoint.path }}"
                  interval: '{{ withUnit (setting "interval") | default .inputs.interval }}'
                  displayName: "{{ displayName .endpoint }}"
                  project: '{{ setting "project" | default .metadata.namespace }}'
                  icon: "{{ icon }}"
                  externalId: "{{ .metadata.uid }}|{{ .endpoint.host }}|{{ .endpoint.path }}"

        emit:
          events:
            InvalidAnnotation:
              type: Warning
              reason: InvalidAnnotation
              message: '{{ join mistakes "; " }}'
              on: [success]
              when: [{field: "{{ and isConsidered (notEmpty mistakes) }}", equals: true}]
            EndpointSkipped:
              type: Normal
              reason: EndpointSkipped
              message: '{{ join skipped "; " }}'
              on: [success]
              when: [{field: "{{ notEmpty skipped }}", equals: true}]
            EndpointShared:
              type: Normal
              reason: EndpointShared
              message: 'another Ingress holds the Check of {{ join heldByOthers ", " }}'
              on: [success]
              when: [{field: "{{ notEmpty heldByOthers }}", equals: true}]
