# For `promtool test rules`. A check with no exp_alerts expects silence.
rule_files: [../../../deploy/prometheus/rules.yaml]
evaluation_interval: 30m

tests:
  - name: free space falls slowly
    interval: 30m
    input_series:
      - {series: 'hearthcast_store_disk_free_bytes', values: 4000-10x20}
      - {series: 'hearthcast_store_disk_size_bytes', values: 10000x20}
    alert_rule_test:
      - {alertname: HearthcastDiskFilling, eval_time: 8h}

  - name: free space falls quickly, from most of the disk to less than half
    interval: 30m
    input_series:
      - {series: 'hearthcast_store_disk_free_bytes', values: 9000-300x20}
      - {series: 'hearthcast_store_disk_size_bytes', values: 10000x20}
    alert_rule_test:
      - {alertname: HearthcastDiskFilling, eval_time: 5h}
      - alertname: HearthcastDiskFilling
        eval_time: 9h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The store's disk will be full within a day."}

  - name: a long good life hides a bad hour, and a rare model's few states say nothing
    interval: 30m
    input_series:
      - {series: 'hearthcast_live_log_loss{model="a"}', values: 0.5x6 0.505+0.005x6}
      - {series: 'hearthcast_live_states{model="a"}', values: 1000000+20000x13}
      - {series: 'hearthcast_live_log_loss{model="rare"}', values: 0.9x13}
      - {series: 'hearthcast_live_states{model="rare"}', values: 0+100x13}
    alert_rule_test:
      - {alertname: HearthcastModelUninformative, eval_time: 3h}
      - alertname: HearthcastModelUninformative
        eval_time: 6h
        exp_alerts:
          - exp_labels: {severity: warning, model: a}
            exp_annotations: {summary: "Model a does worse than a coin."}

  - name: a worse model replaces a better one, and in time has enough states
    interval: 30m
    input_series:
      - {series: 'hearthcast_model_info{job="hearthcast-store",kind="states",version="a"}', values: 1x3}
      - {series: 'hearthcast_model_info{job="hearthcast-store",kind="states",version="b"}', values: _x4 1x60}
      - {series: 'hearthcast_live_log_loss{model="a"}', values: 0.45x64}
      - {series: 'hearthcast_live_states{model="a"}', values: 900000x64}
      - {series: 'hearthcast_live_log_loss{model="b"}', values: _x4 0.5x60}
      - {series: 'hearthcast_live_states{model="b"}', values: _x4 0+20000x60}
    alert_rule_test:
      - {alertname: HearthcastModelWorse, eval_time: 1h}
      - {alertname: HearthcastModelWorse, eval_time: 4h}
      - alertname: HearthcastModelWorse
        eval_time: 6h
        exp_alerts:
          - exp_labels: {severity: warning, model: b}
            exp_annotations: {summary: "Model b has more live log loss than the one that it replaced."}
      - {alertname: HearthcastModelWorse, eval_time: 28h}

  - name: the worse model is rolled back
    interval: 30m
    input_series:
      - {series: 'hearthcast_model_info{job="hearthcast-store",kind="states",version="a"}', values: _x4 1x10}
      - {series: 'hearthcast_model_info{job="hearthcast-store",kind="states",version="b"}', values: 1x3}
      - {series: 'hearthcast_live_log_loss{model="a"}', values: 0.45x14}
      - {series: 'hearthcast_live_states{model="a"}', values: 900000x14}
      - {series: 'hearthcast_live_log_loss{model="b"}', values: 0.5x14}
      - {series: 'hearthcast_live_states{model="b"}', values: 900000x14}
    alert_rule_test:
      - {alertname: HearthcastModelWorse, eval_time: 4h}

  - name: deck models pass on some nights, and blends never
    interval: 30m
    input_series:
      - {series: 'hearthcast_nightly_promoted{kind="decks"}', values: 0x200 1x47 0x100}
      - {series: 'hearthcast_nightly_promoted{kind="states"}', values: 0x348}
    alert_rule_test:
      - {alertname: HearthcastModelNotImproving, eval_time: 6d}
      - alertname: HearthcastModelNotImproving
        eval_time: 7d2h
        exp_alerts:
          - exp_labels: {severity: warning, kind: states}
            exp_annotations: {summary: "No candidate for states has passed for a week."}

  - name: a new store on which no run ever succeeds
    interval: 30m
    input_series:
      - {series: 'hearthcast_nightly_last_success_timestamp_seconds{job="hearthcast-store"}', values: _x80 0x70}
      - {series: 'process_start_time_seconds{job="hearthcast-store"}', values: _x80 144000x70}
    alert_rule_test:
      - {alertname: HearthcastNightlyOverdue, eval_time: 41h}
      - alertname: HearthcastNightlyOverdue
        eval_time: 71h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No nightly run has succeeded for 30 hours."}

  - name: a run succeeds and none follows, though the store restarts
    interval: 30m
    input_series:
      - {series: 'hearthcast_nightly_last_success_timestamp_seconds{job="hearthcast-store"}', values: 3600x70}
      - {series: 'process_start_time_seconds{job="hearthcast-store"}', values: 0x40 72000x30}
    alert_rule_test:
      - {alertname: HearthcastNightlyOverdue, eval_time: 30h}
      - alertname: HearthcastNightlyOverdue
        eval_time: 32h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No nightly run has succeeded for 30 hours."}

  - name: too few states, then slight drift, then large
    interval: 30m
    input_series:
      - {series: 'hearthcast_input_drift', values: NaN NaN NaN NaN 0.1x3 0.4x4}
    alert_rule_test:
      - {alertname: HearthcastInputDrift, eval_time: 90m}
      - {alertname: HearthcastInputDrift, eval_time: 210m}
      - alertname: HearthcastInputDrift
        eval_time: 5h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Live states differ from those that the model was trained on."}
