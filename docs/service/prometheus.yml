rule_files:
  - alerts.yml

scrape_configs:
  - job_name: queue-metrics
    scrape_interval: 15s
    static_configs:
      - targets: ['127.0.0.1:8088']
