# For `promtool test rules`. Each alert has a series that must fire it, and one that must not.
rule_files: [../../docs/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'queue_metrics_starved{queue="root.a"}', values: 1+0x30}
      - {series: 'queue_metrics_starved{queue="root.brief"}', values: 0+0x20 1+0x10}
      - {series: 'queue_metrics_oldest_pending_seconds{queue="root.a"}', values: 2000+60x30}
      - {series: 'queue_metrics_oldest_pending_seconds{queue="root.b"}', values: 0+60x30}
      - {series: 'cluster_metrics_num_lost_n_ms{job="bad"}', values: 2+0x30}
      - {series: 'cluster_metrics_num_lost_n_ms{job="good"}', values: 0+0x30}
      - {series: 'queue_metrics_pending_mb{queue="root.a"}', values: -1+0x30}
      - {series: 'queue_metrics_pending_containers{queue="root.a"}', values: -1+0x30}
      - {series: 'queue_metrics_available_mb{queue="root"}', values: -1+0x30}
      - {series: 'event_log_bad_lines{job="prom"}', values: 0+0x25 1+0x5}
      - {series: 'event_log_bad_lines_total{job="metrics"}', values: 0+0x25 1+0x5}
      - {series: 'event_log_bad_lines{job="past"}', values: 0 1+0x30}
      - {series: 'event_log_last_line_timestamp_seconds{job="bad"}', values: 60+0x30}
      - {series: 'event_log_last_line_timestamp_seconds{job="good"}', values: 0+60x30}
      - {series: 'event_log_gaps_total{job="was_down"}', values: 0+0x5 _x100 1+0x15}
      - {series: 'event_log_gaps{job="past"}', values: 0 1+0x120}
      - {series: 'up{job="queue-metrics"}', values: 0+0x30}
      - {series: 'up{job="queue-metrics",instance="restarted"}', values: 1+0x25 0+0x5}
      - {series: 'event_log_reload_failed{job="bad"}', values: 1+0x30}
      - {series: 'event_log_reload_failed{job="good"}', values: 0+0x30}
      - {series: 'metrics_system_dropped_pub_all{job="bad"}', values: 0+1x30}
      - {series: 'metrics_system_dropped_pub_all{job="good"}', values: 4+0x30}
    promql_expr_test:
      - expr: count by (alertname, job, queue) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="QueueStarved",queue="root.a"}', value: 1}
          - {labels: '{alertname="RequestWaitsLong",queue="root.a"}', value: 1}
          - {labels: '{alertname="NodesLost",job="bad"}', value: 1}
          - {labels: '{alertname="FigureBelowZero",queue="root.a"}', value: 1}
          - {labels: '{alertname="LinesRefused",job="prom"}', value: 1}
          - {labels: '{alertname="LinesRefused",job="metrics"}', value: 1}
          - {labels: '{alertname="FeedSilent",job="bad"}', value: 1}
          - {labels: '{alertname="SinkDrops",job="bad"}', value: 1}
          - {labels: '{alertname="NotReady",job="queue-metrics"}', value: 1}
          - {labels: '{alertname="ReloadFailed",job="bad"}', value: 1}
      - expr: count by (job) (ALERTS{alertname="LogHasGap"})
        eval_time: 120m
        exp_samples:
          - {labels: '{job="was_down"}', value: 1}
