# For promtool. Each check lists every alert that fires at its time.
rule_files: [../../deploy/alerts.yaml]
tests:
  - name: the metrics stop
    interval: 1m
    input_series:
      - series: secret_portal_workers
        values: 2x4 stale
    promql_expr_test:
      - {expr: &firing 'ALERTS{alertstate="firing"}', eval_time: 9m}
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - labels: ALERTS{alertname="SecretPortalDown", alertstate="firing", severity="critical"}
            value: 1

  - name: two web pods report no worker, in one alert
    interval: 1m
    input_series:
      - series: secret_portal_workers{pod="a"}
        values: 1 1 0x9
      - series: secret_portal_workers{pod="b"}
        values: 1 1 0x9
    promql_expr_test:
      - {expr: *firing, eval_time: 3m}
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - labels: ALERTS{alertname="SecretPortalNoWorker", alertstate="firing", severity="critical"}
            value: 1

  - name: one cluster stays away, and another comes back
    interval: 1m
    input_series:
      - series: secret_portal_workers
        values: 2x60
      - series: secret_portal_cluster_reachable{cluster="away"}
        values: 0x20
      - series: secret_portal_cluster_reachable{cluster="back"}
        values: 0x8 1x12
    promql_expr_test:
      - {expr: *firing, eval_time: 9m}
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - labels: ALERTS{alertname="SecretPortalClusterUnreachable", alertstate="firing", severity="warning", cluster="away"}
            value: 1

  - name: deliveries fail
    interval: 1m
    input_series:
      - series: secret_portal_workers
        values: 2x60
      - series: secret_portal_deliveries{state="failed"}
        values: 2x20
      - series: secret_portal_deliveries{state="stale"}
        values: 0x20
      - series: secret_portal_deliveries{state="synced"}
        values: 90x20
    promql_expr_test:
      - {expr: *firing, eval_time: 14m}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - labels: ALERTS{alertname="SecretPortalDeliveriesFailing", alertstate="firing", severity="warning", state="failed"}
            value: 1

  - name: a write waits
    interval: 1m
    input_series:
      - series: secret_portal_workers
        values: 2x60
      - series: secret_portal_oldest_pending_work_seconds{kind="delivery"}
        values: 0+60x20
      - series: secret_portal_oldest_pending_work_seconds{kind="job"}
        values: 3x20
    promql_expr_test:
      - {expr: *firing, eval_time: 15m}
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - labels: ALERTS{alertname="SecretPortalWorkWaiting", alertstate="firing", severity="warning", kind="delivery"}
            value: 1

  - name: a fifth of one installation's syncs are slow, and a twentieth of another's
    interval: 1m
    input_series:
      - series: secret_portal_workers
        values: 2x60
      - series: secret_portal_sync_duration_seconds_bucket{job="slow", le="300"}
        values: 0+16x30
      - series: secret_portal_sync_duration_seconds_bucket{job="slow", le="900"}
        values: 0+20x30
      - series: secret_portal_sync_duration_seconds_bucket{job="slow", le="+Inf"}
        values: 0+20x30
      - series: secret_portal_sync_duration_seconds_bucket{job="quick", le="300"}
        values: 0+19x30
      - series: secret_portal_sync_duration_seconds_bucket{job="quick", le="900"}
        values: 0+20x30
      - series: secret_portal_sync_duration_seconds_bucket{job="quick", le="+Inf"}
        values: 0+20x30
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - labels: ALERTS{alertname="SecretPortalSyncSlow", alertstate="firing", severity="warning", job="slow"}
            value: 1

  - name: a change waits for a day
    interval: 1m
    input_series:
      - series: secret_portal_workers
        values: 2x60
      - series: secret_portal_oldest_pending_change_seconds
        values: 86200+60x10
    promql_expr_test:
      - {expr: *firing, eval_time: 3m}
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - labels: ALERTS{alertname="SecretPortalApprovalWaiting", alertstate="firing", severity="info"}
            value: 1

  - name: break-glass is used, and then reviewed
    interval: 1m
    input_series:
      - series: secret_portal_workers
        values: 2x60
      - series: secret_portal_unreviewed_break_glass
        values: 0 1 1 0
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - labels: ALERTS{alertname="SecretPortalBreakGlassUnreviewed", alertstate="firing", severity="warning"}
            value: 1
      - {expr: *firing, eval_time: 3m}

  - name: a roll-out halts, and then goes on
    interval: 1m
    input_series:
      - series: secret_portal_workers
        values: 2x60
      - series: secret_portal_rollouts{state="halted"}
        values: 0 1 1 0
      - series: secret_portal_rollouts{state="running"}
        values: 1 0 0 1
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - labels: ALERTS{alertname="SecretPortalRolloutHalted", alertstate="firing", severity="warning"}
            value: 1
      - {expr: *firing, eval_time: 3m}
