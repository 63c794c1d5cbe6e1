groups:
  - name: schemagate-messages
    rules:
      - alert: SchemagateInvalidMessages
        expr: |
          sum by (topic) (rate(schemagate_messages_total{result="invalid"}[5m]))
            / sum by (topic) (rate(schemagate_messages_total[5m])) > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the messages to {{ $labels.topic }} are invalid"
          description: The web page on the admin port shows the producer, the field and the reason.

      - alert: SchemagateUnusableSchema
        # The series is born with its first count, which increase() alone would miss.
        expr: |
          sum by (topic) (
            increase(schemagate_violations_total{reason="unusable_schema"}[10m]) > 0
            or (
              schemagate_violations_total{reason="unusable_schema"}
              unless schemagate_violations_total{reason="unusable_schema"} offset 10m
            )
          )
        labels:
          severity: critical
        annotations:
          summary: "Messages to {{ $labels.topic }} fail because its schema or contract cannot be used"
          description: The producers are not at fault. The log names what is missing or does not compile.

      - alert: SchemagateQuarantineFailing
        expr: increase(schemagate_quarantine_errors_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write to a quarantine topic"
          description: Check that topic's quota, and the proxy's right to produce to it.

  - name: schemagate-proxy
    rules:
      - alert: SchemagateDown
        expr: up{job="schemagate"} == 0 or absent(up{job="schemagate"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: '{{ or $labels.instance "schemagate" }} cannot be scraped'
          description: If no replica is up, no producer can send.

      - alert: SchemagateRegistryUnavailable
        expr: rate(schemagate_registry_errors_total[2m]) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot read schemas"
          description: Cached schemas keep serving. Producers that need another one wait.

      - alert: SchemagateConnectionsRefused
        expr: increase(schemagate_connections_refused_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is turning {{ $labels.protocol }} clients away"
          description: Raise limits.connections, or add replicas.

      - alert: SchemagateMemoryBudgetFilling
        # The budget has two halves, and senders are slowed as soon as one of them is full.
        expr: avg_over_time(schemagate_buffer_bytes[5m]) / schemagate_buffer_limit_bytes > 0.4
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value | humanizePercentage }} of its memory budget"
          description: Look for a slow broker or slow consumers. Otherwise raise limits.memory, or add replicas.

      - alert: SchemagateReloadFailed
        expr: increase(schemagate_reload_errors_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} kept its old configuration"
          description: It would not start with the new one. `schemagate check --config FILE` says why.
