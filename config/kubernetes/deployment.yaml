apiVersion: apps/v1
kind: Deployment
metadata:
  name: schemagate
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: schemagate
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: schemagate
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9650"
    spec:
      automountServiceAccountToken: false
      # The links of a service named schemagate are SCHEMAGATE_* variables, like the proxy's own settings.
      enableServiceLinks: false
      # Longer than the preStop sleep and limits.drain_timeout together.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: schemagate
      containers:
        - name: schemagate
          image: schemagate
          args:
            - run
            - --config=/etc/schemagate/schemagate.toml
            - --admin-token-file=/run/secrets/admin/token
          ports:
            - name: pulsar
              containerPort: 6650
            - name: admin
              containerPort: 9650
          startupProbe:
            httpGet: { path: /live, port: admin }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /live, port: admin }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /ready, port: admin }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # SIGTERM closes the listener, so the service must have stopped sending clients here first.
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: config, mountPath: /etc/schemagate, readOnly: true }
            - { name: admin-token, mountPath: /run/secrets/admin, readOnly: true }
      volumes:
        - name: config
          configMap: { name: schemagate }
        - name: admin-token
          secret: { secretName: schemagate-admin }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: schemagate
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: schemagate
