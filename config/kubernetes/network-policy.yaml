# Clients from any namespace, Prometheus on the admin port, and no way out but to the brokers and DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: schemagate
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: schemagate
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {}
      ports:
        - port: 6650
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 9650
  egress:
    - to:
        - podSelector:
            matchLabels: { app: pulsar, component: broker }
      ports:
        - port: 6650
        - port: 8080
    - ports:
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
