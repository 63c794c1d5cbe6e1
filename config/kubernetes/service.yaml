# The admin port is left out: each replica has its own metrics and page, so those go to a pod.
apiVersion: v1
kind: Service
metadata:
  name: schemagate
spec:
  selector:
    app.kubernetes.io/name: schemagate
  ports:
    - name: pulsar
      port: 6650
      targetPort: pulsar
