# docs/operations.md says what to do about each alert.
groups:
  - name: hearthcast-flow
    rules:
      - alert: HearthcastNoWorker
        expr: (sum(up{job="hearthcast-worker"}) or vector(0)) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No worker is running.}

      - alert: HearthcastStoreDown
        expr: (sum(up{job="hearthcast-store"}) or vector(0)) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: The store does not answer.}

      # A process that finds a gap exits, but may be up for long enough to keep the two alerts above quiet.
      - alert: HearthcastRestarting
        expr: max by (job) (changes(process_start_time_seconds{job=~"hearthcast-(worker|store)"}[15m])) > 2
        labels: {severity: critical}
        annotations: {summary: "A process of {{ $labels.job }} keeps restarting."}

      - alert: HearthcastReconnecting
        expr: sum(rate(hearthcast_reconnects_total[2m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: Workers keep losing Kafka.}

      # A store that has lost Kafka does not know its lag.
      - alert: HearthcastStoreStalled
        expr: >-
          sum(rate(hearthcast_states_total{job="hearthcast-worker"}[5m])) > 0
          and sum(rate(hearthcast_publish_to_store_seconds_count[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Workers score, and the store takes none of it."}

      - alert: HearthcastWorkerLag
        expr: sum(hearthcast_consumer_lag_messages) > 1000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Workers are {{ $value | humanize }} messages behind."}

      - alert: HearthcastStoreLag
        expr: sum(hearthcast_store_lag_messages) > 1000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The store is {{ $value | humanize }} messages behind."}

      - alert: HearthcastSlowScores
        expr: histogram_quantile(0.99, sum by (le) (rate(hearthcast_publish_to_score_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 1% of states wait more than 5 s for their scores.}

      - alert: HearthcastRejects
        expr: >-
          sum(rate(hearthcast_stored_rejects_total[5m])) / sum(
            rate(hearthcast_stored_rejects_total[5m])
            + rate(hearthcast_stored_states_total[5m])
            + rate(hearthcast_stored_games_total[5m])
          ) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of records are refused."}

  - name: hearthcast-disk
    rules:
      - alert: HearthcastDiskLow
        expr: min(hearthcast_store_disk_free_bytes / hearthcast_store_disk_size_bytes) < 0.1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of the store's disk is free."}

      # With more than half free, a snapshot's step is no trend.
      - alert: HearthcastDiskFilling
        expr: >-
          min(predict_linear(hearthcast_store_disk_free_bytes[6h], 24 * 3600)) < 0
          and min(hearthcast_store_disk_free_bytes / hearthcast_store_disk_size_bytes) < 0.5
        for: 1h
        labels: {severity: warning}
        annotations: {summary: The store's disk will be full within a day.}

      - alert: HearthcastStoreFailing
        expr: sum by (during) (rate(hearthcast_store_failures_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The store's {{ $labels.during }} keeps failing."}

  - name: hearthcast-models
    rules:
      # The store's live figures are over a model's whole life. Differences of these two give those of a period.
      - record: model:hearthcast_live_states:max
        expr: max by (model) (hearthcast_live_states)
      - record: model:hearthcast_live_total_loss:max
        expr: max by (model) (hearthcast_live_log_loss * hearthcast_live_states)

      - alert: HearthcastModelUninformative
        expr: >-
          delta(model:hearthcast_live_total_loss:max[1h]) / (delta(model:hearthcast_live_states:max[1h]) > 20000)
          > 0.693
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Model {{ $labels.model }} does worse than a coin."}

      # Older models met other games, so only those that served in the last day are rivals.
      - alert: HearthcastModelWorse
        expr: >-
          max by (model) (hearthcast_live_log_loss and hearthcast_live_states > 100000)
          * on (model) max by (model) (label_replace(
            hearthcast_model_info{job="hearthcast-store", kind="states"}, "model", "$1", "version", "(.+)"
          ))
          - on () group_left min(
            hearthcast_live_log_loss and hearthcast_live_states > 100000 and on (model) label_replace(
              max_over_time(hearthcast_model_info{job="hearthcast-store", kind="states"}[1d]),
              "model", "$1", "version", "(.+)"
            )
          ) > 0.02
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Model {{ $labels.model }} has more live log loss than the one that it replaced."}

      - alert: HearthcastModelRefused
        expr: max by (kind) (hearthcast_model_stale) == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A process cannot load the promoted model of {{ $labels.kind }}."}

      - alert: HearthcastModelNotImproving
        expr: max by (kind) (max_over_time(hearthcast_nightly_promoted[1h])) == 0
        for: 7d
        labels: {severity: warning}
        annotations: {summary: "No candidate for {{ $labels.kind }} has passed for a week."}

      - alert: HearthcastNightlyFailed
        expr: max(hearthcast_nightly_failed) == 1
        labels: {severity: warning}
        annotations: {summary: The last nightly run failed.}

      # Before the first success, the time counts from the store's start.
      - alert: HearthcastNightlyOverdue
        expr: >-
          time() - max(
            hearthcast_nightly_last_success_timestamp_seconds > 0
            or process_start_time_seconds{job="hearthcast-store"}
          ) > 30 * 3600
        labels: {severity: warning}
        annotations: {summary: No nightly run has succeeded for 30 hours.}

      - alert: HearthcastInputDrift
        expr: max(hearthcast_input_drift) > 0.25
        for: 1h
        labels: {severity: warning}
        annotations: {summary: Live states differ from those that the model was trained on.}
