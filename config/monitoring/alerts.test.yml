# promtool test rules alerts.test.yml
rule_files:
  - alerts.yml

tests:
  - name: a share of invalid messages is taken over all replicas, and a stray one is no alert
    interval: 1m
    input_series:
      - { series: 'schemagate_messages_total{instance="a", topic="orders", result="valid"}', values: 0+950x20 }
      - { series: 'schemagate_messages_total{instance="b", topic="orders", result="invalid"}', values: 0+50x20 }
      - { series: 'schemagate_messages_total{instance="a", topic="clicks", result="valid"}', values: 0+1000x20 }
      - { series: 'schemagate_messages_total{instance="a", topic="clicks", result="invalid"}', values: 0+1x20 }
      - { series: 'schemagate_messages_total{instance="a", topic="idle", result="invalid"}', values: 7x20 }
    alert_rule_test:
      - { alertname: SchemagateInvalidMessages, eval_time: 4m }
      - alertname: SchemagateInvalidMessages
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, topic: orders }
            exp_annotations:
              summary: 5% of the messages to orders are invalid
              description: The web page on the admin port shows the producer, the field and the reason.

  - name: the first message that meets an unusable schema is enough
    interval: 1m
    input_series:
      - { series: 'schemagate_violations_total{topic="orders", reason="unusable_schema"}', values: _x15 1x30 }
      - { series: 'schemagate_violations_total{topic="clicks", reason="wrong_type"}', values: 0+9x45 }
    alert_rule_test:
      - { alertname: SchemagateUnusableSchema, eval_time: 14m }
      - alertname: SchemagateUnusableSchema
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: critical, topic: orders }
            exp_annotations:
              summary: Messages to orders fail because its schema or contract cannot be used
              description: The producers are not at fault. The log names what is missing or does not compile.
      - { alertname: SchemagateUnusableSchema, eval_time: 30m }

  - name: a replica that is down for longer than a restart
    interval: 1m
    input_series:
      - { series: 'up{job="schemagate", instance="a"}', values: 1 1 0 0 0 0 }
      - { series: 'up{job="schemagate", instance="b"}', values: 1 1 1 1 0 1 }
    alert_rule_test:
      - alertname: SchemagateDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, job: schemagate, instance: a }
            exp_annotations:
              summary: a cannot be scraped
              description: If no replica is up, no producer can send.

  - name: no replica is discovered at all
    interval: 1m
    alert_rule_test:
      - alertname: SchemagateDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: schemagate }
            exp_annotations:
              summary: schemagate cannot be scraped
              description: If no replica is up, no producer can send.

  - name: lasting trouble is an alert, and a short spell is not
    interval: 30s
    input_series:
      - { series: 'schemagate_registry_errors_total{instance="a"}', values: 0+5x40 }
      - { series: 'schemagate_registry_errors_total{instance="b"}', values: 0x26 9x14 }
      - { series: 'schemagate_buffer_bytes{instance="a"}', values: 50x40 }
      - { series: 'schemagate_buffer_bytes{instance="b"}', values: 5x26 90 5x13 }
      - { series: 'schemagate_buffer_limit_bytes{instance="a"}', values: 100x40 }
      - { series: 'schemagate_buffer_limit_bytes{instance="b"}', values: 100x40 }
    alert_rule_test:
      - alertname: SchemagateRegistryUnavailable
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: a cannot read schemas
              description: Cached schemas keep serving. Producers that need another one wait.
      - alertname: SchemagateMemoryBudgetFilling
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a holds 50% of its memory budget
              description: Look for a slow broker or slow consumers. Otherwise raise limits.memory, or add replicas.

  - name: single failures are alerts for a while
    interval: 1m
    input_series:
      - { series: 'schemagate_quarantine_errors_total{instance="a"}', values: 0 0 1x30 }
      - { series: 'schemagate_connections_refused_total{instance="a", protocol="kafka"}', values: 0 0 1x30 }
      - { series: 'schemagate_reload_errors_total{instance="a"}', values: 0 0 1x30 }
    alert_rule_test:
      - alertname: SchemagateQuarantineFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a cannot write to a quarantine topic
              description: Check that topic's quota, and the proxy's right to produce to it.
      - alertname: SchemagateConnectionsRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, protocol: kafka }
            exp_annotations:
              summary: a is turning kafka clients away
              description: Raise limits.connections, or add replicas.
      - alertname: SchemagateReloadFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a kept its old configuration
              description: It would not start with the new one. `schemagate check --config FILE` says why.
      - { alertname: SchemagateQuarantineFailing, eval_time: 20m }
      - { alertname: SchemagateConnectionsRefused, eval_time: 20m }
      - { alertname: SchemagateReloadFailed, eval_time: 20m }
