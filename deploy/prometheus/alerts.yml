# The first two rules expect the scrape job to be called tensord.
groups:
  - name: tensord
    rules:
      - alert: TensordAbsent
        expr: absent(up{job="tensord"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica answers.

      - alert: TensordReplicaDown
        expr: up{job="tensord"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: TensordModelNotReady
        expr: tensord_models_not_ready > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has a model with no version that serves."

      # The counter shows no increase for a failure at the start, before the first scrape.
      - alert: TensordLoadFailed
        expr: tensord_versions_refused > 0 or increase(tensord_model_load_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a version; `tensorctl list` says why."

      - alert: TensordStorageLost
        expr: tensord_models_without_storage > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read its models, and would lose them in a restart."

      # Wrong requests and clients that left are not the server's failures.
      - alert: TensordRequestsFailing
        expr: |
          sum by (model) (rate(nv_inference_request_failure{reason=~"REJECTED|BACKEND"}[5m]))
            > 0.01 * sum by (model) (rate(nv_inference_request_success[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} refuses or fails more than 1 request for 100 answers."

      # Needs no threshold for each model. The millisecond excuses models that take microseconds.
      - alert: TensordQueueing
        expr: |
          sum by (model) (rate(tensord_queue_duration_seconds_sum[5m]))
            > 2 * sum by (model) (rate(tensord_compute_duration_seconds_sum[5m]))
              + 0.001 * sum by (model) (rate(tensord_queue_duration_seconds_count[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Requests for {{ $labels.model }} wait twice as long as they run; add replicas."

      - alert: TensordMemoryNearBudget
        expr: tensord_memory_available_bytes < 0.1 * tensord_memory_budget_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has little memory left for a reload or a large request."
