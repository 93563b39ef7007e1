# For `promtool test rules`. Each alert has a series that must raise it and one that must not.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tensord", instance="bad"}', values: 0x30}
      - {series: 'up{job="tensord", instance="good"}', values: 1x20 0x9}
      - {series: 'tensord_models_not_ready{instance="bad"}', values: 1x30}
      - {series: 'tensord_models_not_ready{instance="good"}', values: 0x17 1x1 0x10}
      - {series: 'tensord_model_load_failures_total{instance="bad"}', values: 0x15 1x14}
      - {series: 'tensord_model_load_failures_total{instance="good"}', values: 3x30}
      - {series: 'tensord_model_load_failures_total{instance="bad-start"}', values: 1x30}
      - {series: 'tensord_versions_refused{instance="bad-start"}', values: 1x30}
      - {series: 'tensord_versions_refused{instance="good"}', values: 0x30}
      - {series: 'tensord_models_without_storage{instance="bad"}', values: 2x30}
      - {series: 'tensord_models_without_storage{instance="good"}', values: 0x18 1x1 0x9}
      - {series: 'tensord_memory_available_bytes{instance="bad"}', values: 5x30}
      - {series: 'tensord_memory_available_bytes{instance="good"}', values: 15x30}
      - {series: 'tensord_memory_budget_bytes{instance="bad"}', values: 100x30}
      - {series: 'tensord_memory_budget_bytes{instance="good"}', values: 100x30}
      - {series: 'nv_inference_request_success{model="bad"}', values: 0x30}
      - {series: 'nv_inference_request_failure{model="bad", reason="BACKEND"}', values: 0+5x30}
      - {series: 'nv_inference_request_success{model="good"}', values: 0+1000x30}
      - {series: 'nv_inference_request_failure{model="good", reason="REJECTED"}', values: 0+5x30}
      - {series: 'nv_inference_request_failure{model="good", reason="OTHER"}', values: 0+500x30}
      - {series: 'tensord_queue_duration_seconds_count{model="bad"}', values: 0+1000x30}
      - {series: 'tensord_queue_duration_seconds_sum{model="bad"}', values: 0+150x30}
      - {series: 'tensord_compute_duration_seconds_sum{model="bad"}', values: 0+50x30}
      - {series: 'tensord_queue_duration_seconds_count{model="good"}', values: 0+100000x30}
      - {series: 'tensord_queue_duration_seconds_sum{model="good"}', values: 0+10x30}
      - {series: 'tensord_compute_duration_seconds_sum{model="good"}', values: 0+1x30}
    promql_expr_test:
      - expr: count by (alertname, instance, model) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TensordReplicaDown", instance="bad"}', value: 1}
          - {labels: '{alertname="TensordModelNotReady", instance="bad"}', value: 1}
          - {labels: '{alertname="TensordLoadFailed", instance="bad"}', value: 1}
          - {labels: '{alertname="TensordLoadFailed", instance="bad-start"}', value: 1}
          - {labels: '{alertname="TensordStorageLost", instance="bad"}', value: 1}
          - {labels: '{alertname="TensordMemoryNearBudget", instance="bad"}', value: 1}
          - {labels: '{alertname="TensordRequestsFailing", model="bad"}', value: 1}
          - {labels: '{alertname="TensordQueueing", model="bad"}', value: 1}
      - expr: count(ALERTS{alertname="TensordAbsent", alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{}', value: 1}
