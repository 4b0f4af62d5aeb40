# The rules and the dashboard rely on these two job names.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yaml]

scrape_configs:
  - job_name: hearthcast-store
    static_configs:
      - targets: ["store:8484"]
  - job_name: hearthcast-worker
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
