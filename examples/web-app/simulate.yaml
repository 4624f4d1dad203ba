apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: web-app
spec:
  katalog: katalog.yaml
  steps:
    - name: the database comes first
      apply: samples/blog.yaml
      expect:
        noErrors: true
        objects:
          Secret/blog-db: {}
          StatefulSet/blog-db: {metadata: {labels: {tier: database}}}
        absent: [Deployment/blog, Ingress/blog]
        status:
          WebApp/blog: {phase: WaitingForDatabase}

    - name: the app follows it
      ready: [StatefulSet/blog-db, Deployment/blog]
      expect:
        status:
          WebApp/blog: {phase: Running}
        events:
          - {regarding: WebApp/blog, reason: Running, message: "http://blog.default"}

    - name: a host brings an Ingress
      patch:
        WebApp/blog: {spec: {host: blog.example.com}}
      expect:
        objects:
          Ingress/blog: {spec: {rules: [{host: blog.example.com}]}}

    - name: the password outlives the WebApp
      delete: WebApp/blog
      expect:
        objects:
          Secret/blog-db: {}
        absent: [WebApp/blog, StatefulSet/blog-db, Deployment/blog]
