{{- $values := .Values }}
{{- $name := include "guardian.fullname" . }}
{{- $labels := include "guardian.selector" . | fromJson }}
{{- $database := include "guardian.database" . }}
{{- $isSqlite := eq $database "sqlite" -}}
apiVersion: apps/v1
kind: Deployment
{{ include "guardian.metadata" (dict "root" .) }}
spec:
  replicas: {{ int $values.replicas }}
  strategy:
    {{- if $isSqlite }}
    # The volume serves one Pod at a time.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ merge (dict) $labels ($values.podLabels | default dict) | toJson }}
      {{- $sum := dict "checksum/config" (include "guardian.config" . | sha256sum) }}
      annotations: {{ merge $sum ($values.podAnnotations | default dict) | toJson }}
    spec:
      serviceAccountName: {{ include "guardian.account" . | toJson }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      {{- $group := ternary dict (dict "fsGroup" 65532) (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
      securityContext: {{ mergeOverwrite $group ($values.podSecurityContext | default dict) | toJson }}
      {{- range $key, $value := pick $values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- $spread := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" }}
      topologySpreadConstraints:
        {{- range $values.topologySpreadConstraints | default (list $spread) }}
        - {{ ternary . (set (deepCopy .) "labelSelector" (dict "matchLabels" $labels)) (hasKey . "labelSelector") | toJson }}
        {{- end }}
      containers:
        - name: guardian
          image: {{ include "guardian.image" . | toJson }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args:
            - run
            - --config=/etc/cronjob-guardian/config.yaml
            - --listen={{ $values.http.address }}:{{ int $values.http.port }}
            - --leader-election.enabled
            - --leader-election.lease-name={{ $name }}
            - --leader-election.lease-namespace={{ .Release.Namespace }}
            {{- if $isSqlite }}
            - --storage.sqlite.path=/data/guardian.db
            {{- end }}
            {{- if $values.database.caSecret }}
            - --storage.{{ $database }}.ssl-root-cert=/database/ca.crt
            {{- end }}
            {{- if $values.http.publicMetrics }}
            - --metrics.secure=false
            {{- end }}
            {{- if $values.http.plain }}
            - --plain-http
            {{- end }}
            {{- if $values.http.tlsSecret }}
            - --metrics.cert-path=/tls/
            {{- end }}
          {{- $env := $values.env | default list }}
          {{- if $values.database.passwordSecret.name }}
          {{- $variable := printf "GUARDIAN_STORAGE_%s_PASSWORD" (upper $database) }}
          {{- $env = prepend $env (dict "name" $variable "valueFrom" (dict "secretKeyRef" $values.database.passwordSecret)) }}
          {{- end }}
          {{- range $key, $value := set (pick $values "envFrom" "resources" "securityContext") "env" $env }}
          {{- with $value }}
          {{ $key }}: {{ toJson . }}
          {{- end }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ int $values.http.port }}}
          {{- range $probe, $path := dict "startupProbe" "/healthz" "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
          {{- $get := dict "path" $path "port" "http" "scheme" (include "guardian.scheme" $ | upper) }}
          {{ $probe }}: {{ merge (dict "httpGet" $get) (get $values $probe | default dict) | toJson }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/cronjob-guardian, readOnly: true}
            {{- if $isSqlite }}
            - {name: data, mountPath: /data}
            # SQLite sorts large results in temporary files.
            - {name: tmp, mountPath: /var/tmp}
            {{- end }}
            {{- if $values.database.caSecret }}
            - {name: database, mountPath: /database, readOnly: true}
            {{- end }}
            {{- if $values.http.tlsSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- range $values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ toJson $name }}
            items: [{key: config.yaml, path: config.yaml}]
        {{- if $isSqlite }}
        - name: data
          {{- if $values.persistence.enabled }}
          persistentVolumeClaim: {claimName: {{ $values.persistence.existingClaim | default $name | toJson }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - {name: tmp, emptyDir: {}}
        {{- end }}
        {{- with $values.database.caSecret }}
        - name: database
          secret:
            secretName: {{ toJson . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
        {{- with $values.http.tlsSecret }}
        - name: tls
          secret: {secretName: {{ toJson . }}}
        {{- end }}
        {{- range $values.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- if and $values.podDisruptionBudget.enabled (gt (int $values.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "guardian.metadata" (dict "root" .) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $labels }}
{{- end }}
