apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: chain
spec:
  katalog: katalog.yaml
  steps:
    - name: each App hears of its own Database
      apply:
        - samples/pager.yaml
        - samples/apps.yaml
        - samples/databases.yaml
      # Only a real API server refuses the sample's port.
      patch:
        Database/invoices: {spec: {port: 5432}}
      ready: Deployment/orders-db
      expect:
        events:
          - {regarding: Database/orders, reason: Ready, message: "orders-db.default:5432"}
        status:
          App/shop: {database: Ready}

    - name: a failure reaches its App and the Pager
      fail: Deployment/orders-db
      expect:
        events:
          - {regarding: Database/orders, type: Warning, reason: SyncFailed}
          - {regarding: App/shop, reason: Degraded}
        status:
          App/shop: {database: SyncFailed}
        crds:
          pager:
            events:
              - {reason: Paged, message: "platform, look at Database orders"}

    - name: the chain recovers
      ready: all
      expect:
        status:
          App/shop: {database: Ready}
          App/billing: {database: Ready}
