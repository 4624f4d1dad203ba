apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {theme: light}
---
apiVersion: v1
kind: Secret
metadata: {name: token}
stringData: {token: first-token}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels: {example.orkestra.dev/reload: "true"}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: shop
          image: nginxinc/nginx-unprivileged:1.27
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          envFrom: [{configMapRef: {name: settings}}]
      volumes:
        - {name: token, secret: {secretName: token}}
