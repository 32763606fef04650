# Prometheus alerts for queue-metrics, on the names of /prom or /metrics. dashboards.md explains each.
groups:
  - name: queue-metrics
    rules:
      - alert: QueueStarved
        expr: queue_metrics_starved == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.queue }} waits for resources while it holds less than is due to it."}

      - alert: RequestWaitsLong
        expr: queue_metrics_oldest_pending_seconds > 3600
        labels: {severity: warning}
        annotations: {summary: "A request in or below {{ $labels.queue }} has waited for over an hour."}

      - alert: NodesLost
        expr: cluster_metrics_num_lost_n_ms > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} nodes have stopped reporting."}

      - alert: FigureBelowZero
        expr: |
          count by (job, instance, queue) (
            {__name__=~"(partition_)?queue_metrics_(allocated|pending|reserved|(unmanaged_)?apps|active|used_am)_.+|cluster_metrics_num_.+"} < 0
          )
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Something was taken away that had never been added, so figures are wrong."}

      - alert: LinesRefused
        expr: increase({__name__=~"event_log_bad_lines(_total)?"}[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Lines of the event log were refused. Standard error names each."}

      - alert: FeedSilent
        expr: time() - event_log_last_line_timestamp_seconds > 600
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The event log's newest line is over ten minutes old, so figures are stale."}

      - alert: LogHasGap
        expr: |
          {__name__=~"event_log_gaps(_total)?"} > last_over_time({__name__=~"event_log_gaps(_total)?"}[30d] offset 1h)
        labels: {severity: warning}
        annotations: {summary: "A part of the event log could not be found, so figures may lack its lines."}

      - alert: NotReady
        expr: up{job="queue-metrics"} == 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "queue-metrics is down, is catching up or has a full disk. /-/ready says which."}

      - alert: ReloadFailed
        expr: event_log_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The new configuration cannot be used, and the next start may fail on it."}

      - alert: SinkDrops
        expr: increase({__name__=~"metrics_system_dropped_pub_all(_total)?"}[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A sink is too slow or cannot be reached, and has missed batches."}
