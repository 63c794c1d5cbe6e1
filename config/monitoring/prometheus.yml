global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts know the proxy by this job name. List each replica's admin port, never a load balancer.
  - job_name: schemagate
    static_configs:
      - targets: ["127.0.0.1:9650"]
