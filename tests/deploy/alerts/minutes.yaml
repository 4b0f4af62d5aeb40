# For `promtool test rules`. A check with no exp_alerts expects silence.
rule_files: [../../../deploy/prometheus/rules.yaml]
evaluation_interval: 1m

tests:
  - name: one worker is left, then none answers, then none is found
    interval: 1m
    input_series:
      - {series: 'up{job="hearthcast-worker",instance="a"}', values: 0x30 stale}
      - {series: 'up{job="hearthcast-worker",instance="b"}', values: 1x10 0x19 stale}
    alert_rule_test:
      - {alertname: HearthcastNoWorker, eval_time: 10m}
      - {alertname: HearthcastNoWorker, eval_time: 14m}
      - alertname: HearthcastNoWorker
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No worker is running."}
      - alertname: HearthcastNoWorker
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No worker is running."}

  - name: the store restarts once, and later stays down
    interval: 1m
    input_series:
      - {series: 'up{job="hearthcast-store"}', values: 1x4 0x2 1x4 0x20}
    alert_rule_test:
      - {alertname: HearthcastStoreDown, eval_time: 7m}
      - alertname: HearthcastStoreDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The store does not answer."}

  - name: one restart, and later a loop of them
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="hearthcast-store"}', values: 0x4 300x20 1560+60x10}
      - {series: 'process_start_time_seconds{job="other"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: HearthcastRestarting, eval_time: 10m}
      - alertname: HearthcastRestarting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: hearthcast-store}
            exp_annotations: {summary: "A process of hearthcast-store keeps restarting."}

  - name: a broker restarts, and later stays away
    interval: 1m
    input_series:
      - {series: 'hearthcast_reconnects_total', values: 0 3x20 8+5x20}
    alert_rule_test:
      - {alertname: HearthcastReconnecting, eval_time: 12m}
      - alertname: HearthcastReconnecting
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Workers keep losing Kafka."}

  - name: an idle farm, a busy one, and then a store that takes nothing
    interval: 1m
    input_series:
      - {series: 'hearthcast_states_total{job="hearthcast-worker"}', values: 0x14 0+600x40}
      - {series: 'hearthcast_publish_to_store_seconds_count', values: 0x14 0+600x15 9000x25}
    alert_rule_test:
      - {alertname: HearthcastStoreStalled, eval_time: 14m}
      - {alertname: HearthcastStoreStalled, eval_time: 30m}
      - alertname: HearthcastStoreStalled
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Workers score, and the store takes none of it."}

  - name: a burst that drains, and then a backlog that stays
    interval: 1m
    input_series:
      - {series: 'hearthcast_consumer_lag_messages{partition="0"}', values: 9000x9 0x9 800x20}
      - {series: 'hearthcast_consumer_lag_messages{partition="1"}', values: 0x19 700x20}
      - {series: 'hearthcast_store_lag_messages', values: 9000x9 0x9 2000x20}
    alert_rule_test:
      - {alertname: HearthcastWorkerLag, eval_time: 9m}
      - {alertname: HearthcastWorkerLag, eval_time: 19m}
      - alertname: HearthcastWorkerLag
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Workers are 1.5k messages behind."}
      - {alertname: HearthcastStoreLag, eval_time: 9m}
      - alertname: HearthcastStoreLag
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The store is 2k messages behind."}

  - name: one state in 200 is slow, and later one in ten
    interval: 1m
    input_series:
      - {series: 'hearthcast_publish_to_score_seconds_bucket{le="5"}', values: 0+995x20 20800+900x20}
      - {series: 'hearthcast_publish_to_score_seconds_bucket{le="10"}', values: 0+1000x41}
      - {series: 'hearthcast_publish_to_score_seconds_bucket{le="+Inf"}', values: 0+1000x41}
    alert_rule_test:
      - {alertname: HearthcastSlowScores, eval_time: 20m}
      - alertname: HearthcastSlowScores
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Over 1% of states wait more than 5 s for their scores."}

  - name: a few rejects, and later nothing else
    interval: 1m
    input_series:
      - {series: 'hearthcast_stored_rejects_total', values: 0+5x20 1100+1000x20}
      - {series: 'hearthcast_stored_states_total', values: 0+960x20 19200x20}
      - {series: 'hearthcast_stored_games_total', values: 0+35x20 700x20}
    alert_rule_test:
      - {alertname: HearthcastRejects, eval_time: 20m}
      - alertname: HearthcastRejects
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "100% of records are refused."}

  - name: a fifth of the disk is free, and later a twentieth
    interval: 1m
    input_series:
      - {series: 'hearthcast_store_disk_free_bytes', values: 20x20 5x20}
      - {series: 'hearthcast_store_disk_size_bytes', values: 100x41}
    alert_rule_test:
      - {alertname: HearthcastDiskLow, eval_time: 20m}
      - alertname: HearthcastDiskLow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "5% of the store's disk is free."}

  - name: one append fails, and later all do
    interval: 1m
    input_series:
      - {series: 'hearthcast_store_failures_total{during="append"}', values: 0 1x10 31+30x10}
      - {series: 'hearthcast_store_failures_total{during="upkeep"}', values: 0x22}
    alert_rule_test:
      - {alertname: HearthcastStoreFailing, eval_time: 7m}
      - alertname: HearthcastStoreFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, during: append}
            exp_annotations: {summary: "The store's append keeps failing."}

  - name: a model is refused for a moment, and later for good by one worker
    interval: 1m
    input_series:
      - {series: 'hearthcast_model_stale{kind="states",instance="a"}', values: 1x3 0x5 1x20}
      - {series: 'hearthcast_model_stale{kind="states",instance="b"}', values: 0x30}
    alert_rule_test:
      - {alertname: HearthcastModelRefused, eval_time: 3m}
      - alertname: HearthcastModelRefused
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, kind: states}
            exp_annotations: {summary: "A process cannot load the promoted model of states."}

  - name: a run fails, and the next does not
    interval: 1m
    input_series:
      - {series: 'hearthcast_nightly_failed', values: 0x4 1x4 0x4}
    alert_rule_test:
      - {alertname: HearthcastNightlyFailed, eval_time: 4m}
      - alertname: HearthcastNightlyFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The last nightly run failed."}
      - {alertname: HearthcastNightlyFailed, eval_time: 12m}
