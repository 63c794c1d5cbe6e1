# Two replicas in the brokers' namespace. Set the image and the names in schemagate.toml, then:
#   kubectl --namespace pulsar create secret generic schemagate-admin --from-literal=token="$(openssl rand -hex 16)"
#   kubectl apply --kustomize config/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pulsar

resources:
  - deployment.yaml
  - service.yaml
  - network-policy.yaml

images:
  - name: schemagate
    newName: registry.example.com/schemagate
    newTag: 0.1.0

# The map's name follows its content, so a change rolls the pods. List contract files here too.
configMapGenerator:
  - name: schemagate
    files:
      - schemagate.toml
