# For docker-compose.yml.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: stepwell
    # Compose's DNS gives an address for each replica of a service.
    dns_sd_configs:
      - names: [api, model-worker, tool-worker]
        type: A
        port: 9100
        refresh_interval: 5s
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: service}
