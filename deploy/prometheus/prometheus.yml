global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One job for each store, with a name that starts with "handspan". Receivers that share a
  # ClickHouse are targets of one job.
  - job_name: handspan
    scrape_timeout: 15s
    authorization:
      credentials_file: /run/secrets/handspan_token
    static_configs:
      - targets: ["host.docker.internal:6480"]
