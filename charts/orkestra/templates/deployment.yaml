{{- $values := .Values }}
{{- range $shard := include "orkestra.shards" . | fromJsonArray }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "orkestra.metadata" (dict "root" $ "name" .fullname "labels" .labels) }}
spec:
  replicas: {{ int .replicas }}
  # A Pod that cannot start never takes the place of one that works.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{ toJson .labels }}
  template:
    metadata:
      labels: {{ merge (dict) .labels ($values.podLabels | default dict) | toJson }}
      {{- $annotations := deepCopy ($values.podAnnotations | default dict) }}
      {{- if eq $values.onChange "rollout" }}
      {{- $sums := list (toJson ($values.inputs | default dict) | sha256sum) }}
      {{- range $values.files }}{{ $sums = append $sums (sha256sum .) }}{{ end }}
      {{- $_ := set $annotations "checksum/katalog" (join "" $sums | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "orkestra.account" $ | toJson }}
      automountServiceAccountToken: true
      # A Service named orkestra would add ORKESTRA_* variables, which are flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext: {{ toJson $values.podSecurityContext }}
      {{- range $key, $value := pick $values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- $spread := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" }}
      topologySpreadConstraints:
        {{- range $values.topologySpreadConstraints | default (list $spread) }}
        - {{ ternary . (set (deepCopy .) "labelSelector" (dict "matchLabels" $shard.labels)) (hasKey . "labelSelector") | toJson }}
        {{- end }}
      containers:
        - name: orkestra
          image: {{ include "orkestra.image" $ | toJson }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          workingDir: /katalog
          args:
            - run
            {{- range $values.katalogs }}
            {{- /* The kubelet would expand $(NAME). */}}
            - {{ printf "--file=%s" . | replace "$" "$$" | toJson }}
            {{- end }}
            - --values=.inputs.json
            {{- range $values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            - --listen={{ $values.http.address }}:{{ int $values.http.port }}
            - --leader-elect
            - --lease-name={{ include "orkestra.fullname" $ }}
            - --lease-namespace={{ $.Release.Namespace }}
            - --log-format={{ $values.log.format }}
            - --log-level={{ $values.log.level }}
            {{- if eq $values.onChange "rollout" }}
            - --no-reload
            {{- end }}
            {{- with .selector }}
            - {{ printf "--selector=%s" . | toJson }}
            {{- end }}
            {{- if $values.http.publicMetrics }}
            - --public-metrics
            {{- end }}
            {{- if $values.http.plain }}
            - --plain-http
            {{- end }}
            {{- if $values.http.tlsSecret }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
            {{- if $values.webhooks.enabled }}
            - --webhook-service={{ $.Release.Namespace }}/{{ include "orkestra.webhookService" $ }}
            - --webhook-listen={{ $values.http.address }}:{{ int $values.webhooks.port }}
            {{- with $values.webhooks.tlsSecret }}
            - {{ printf "--webhook-secret=%s" . | toJson }}
            {{- end }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          {{- range $key, $value := pick $values "command" "env" "envFrom" "resources" "securityContext" }}
          {{- with $value }}
          {{ $key }}: {{ toJson . }}
          {{- end }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ int $values.http.port }}}
            {{- if $values.webhooks.enabled }}
            - {name: webhook, containerPort: {{ int $values.webhooks.port }}}
            {{- end }}
          {{- /* The caches may need conversions, which only a ready Pod is asked for. */}}
          {{- $ready := ternary "/readyz" "/readyz/webhooks" (empty $values.webhooks.convertedCrds) }}
          {{- range $probe, $path := dict "startupProbe" "/healthz" "livenessProbe" "/healthz" "readinessProbe" $ready }}
          {{- $get := dict "path" $path "port" "http" "scheme" (include "orkestra.scheme" $ | upper) }}
          {{ $probe }}: {{ merge (dict "httpGet" $get) (get $values $probe | default dict) | toJson }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: katalog, mountPath: /katalog, readOnly: true}
            {{- if $values.runsHelm }}
            - {name: tmp, mountPath: /tmp}
            {{- end }}
            {{- if $values.http.tlsSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- range $values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: katalog
          configMap:
            name: {{ include "orkestra.fullname" $ | toJson }}
            items:
              - {key: .inputs.json, path: .inputs.json}
              {{- range $path, $_ := $values.files }}
              - {{ dict "key" (include "orkestra.key" $path) "path" $path | toJson }}
              {{- end }}
        {{- if $values.runsHelm }}
        - {name: tmp, emptyDir: {}}
        {{- end }}
        {{- with $values.http.tlsSecret }}
        - name: tls
          secret: {secretName: {{ toJson . }}}
        {{- end }}
        {{- range $values.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- if and $values.podDisruptionBudget.enabled (gt (int .replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "orkestra.metadata" (dict "root" $ "name" .fullname "labels" .labels) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson .labels }}
{{- end }}
{{- end }}
