apiVersion: example.orkestra.dev/v1
kind: PostgresDatabase
metadata: {name: sales}
spec: {connectionLimit: 10}
