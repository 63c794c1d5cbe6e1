# Makes the proxy the only way in to the brokers. It cuts off every client that still goes straight to them,
# so it is not in the kustomization: apply it last.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: brokers-behind-schemagate
  namespace: pulsar
spec:
  podSelector:
    matchLabels: { app: pulsar, component: broker }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: schemagate
        # Pulsar's own pods, less its stock proxy, which would carry clients past the checks.
        - podSelector:
            matchLabels: { app: pulsar }
            matchExpressions:
              - { key: component, operator: NotIn, values: [proxy] }
    # The brokers' metrics share this port with their REST and WebSocket producers.
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 8080
