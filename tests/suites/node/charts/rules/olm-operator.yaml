# For `promtool test rules`.
rule_files: [../../../../../charts/olm-operator/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: an operator is down once for its upgrade, and not while the old pod serves
    interval: 1m
    input_series:
      - {series: 'steward_csv_available{namespace="shop", name="cart.v1"}', values: '0x20'}
      - {series: 'csv_abnormal{namespace="shop", name="cart.v1", phase="Replacing"}', values: '1x20'}
      - {series: 'steward_csv_available{namespace="shop", name="cart.v2"}', values: '0x20'}
      - {series: 'steward_csv_available{namespace="shop", name="till.v2"}', values: '1x20'}
      - {series: 'csv_abnormal{namespace="shop", name="till.v2", phase="Failed"}', values: '1x20'}
    alert_rule_test:
      - {eval_time: 9m, alertname: OperatorDown, exp_alerts: []}
      - eval_time: 10m
        alertname: OperatorDown
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, name: cart.v2}
            exp_annotations:
              summary: An operator has no ready pod.
              description: No version of CSV shop/cart.v2 is serving. Run `olm-operator status cart.v2 -n shop`.

  - name: a failed CSV alerts once for all replicas, unless it is paused
    interval: 1m
    input_series:
      - {series: 'csv_abnormal{instance="a", namespace="shop", name="cart", phase="Failed", reason="InstallCheckFailed"}', values: '1x5 stale'}
      - {series: 'csv_abnormal{instance="b", namespace="shop", name="cart", phase="Failed", reason="InstallCheckFailed"}', values: '1x5 stale'}
      - {series: 'csv_abnormal{instance="a", namespace="shop", name="waiting", phase="Pending", reason="InstallCheckFailed"}', values: '1x9'}
      - {series: 'csv_abnormal{instance="a", namespace="shop", name="paused", phase="Failed", reason="InstallCheckFailed"}', values: '1x9'}
      - {series: 'steward_csv_paused{namespace="shop", name="paused"}', values: '1x40'}
    alert_rule_test:
      - {eval_time: 1m, alertname: CsvFailed, exp_alerts: []}
      - eval_time: 2m
        alertname: CsvFailed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: cart, reason: InstallCheckFailed}
            exp_annotations:
              summary: An operator has failed.
              description: CSV shop/cart is Failed (InstallCheckFailed). Run `olm-operator status cart -n shop`.
      - {eval_time: 7m, alertname: CsvFailed, exp_alerts: []}

  - name: a CSV is stuck after half an hour without success, unless it is paused
    interval: 1m
    input_series:
      - {series: 'csv_succeeded{namespace="shop", name="cart"}', values: '0x40'}
      - {series: 'csv_succeeded{namespace="shop", name="slow"}', values: '0x20 1x20'}
      - {series: 'csv_succeeded{namespace="shop", name="paused"}', values: '0x40'}
      - {series: 'steward_csv_paused{namespace="shop", name="paused"}', values: '1x40'}
    alert_rule_test:
      - {eval_time: 29m, alertname: CsvStuck, exp_alerts: []}
      - eval_time: 30m
        alertname: CsvStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: cart}
            exp_annotations:
              summary: An operator does not finish installing or upgrading.
              description: CSV shop/cart has not been Succeeded for 30 minutes. Run `olm-operator status cart -n shop`.

  - name: tenants stay apart where honorLabels is overridden
    interval: 1m
    input_series:
      - {series: 'csv_succeeded{namespace="olm", exported_namespace="shop", name="cart"}', values: '0x40'}
      - {series: 'csv_succeeded{namespace="olm", exported_namespace="well", name="cart"}', values: '1x40'}
      - {series: 'csv_succeeded{namespace="olm", exported_namespace="held", name="cart"}', values: '0x40'}
      - {series: 'steward_csv_paused{namespace="olm", exported_namespace="held", name="cart"}', values: '1x40'}
      - {series: 'csv_abnormal{namespace="olm", exported_namespace="shop", name="cart", phase="Failed", reason="X"}', values: '1x40'}
      - {series: 'steward_certificate_expiry_timestamp_seconds{namespace="olm", exported_namespace="shop", secret="s"}', values: '0x40'}
      - {series: 'steward_certificate_expiry_timestamp_seconds{namespace="olm", exported_namespace="well", secret="s"}', values: '63072000x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: CsvStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: cart}
            exp_annotations:
              summary: An operator does not finish installing or upgrading.
              description: CSV shop/cart has not been Succeeded for 30 minutes. Run `olm-operator status cart -n shop`.
      - eval_time: 30m
        alertname: CsvFailed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: cart, reason: X}
            exp_annotations:
              summary: An operator has failed.
              description: CSV shop/cart is Failed (X). Run `olm-operator status cart -n shop`.
      - eval_time: 30m
        alertname: CsvCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, secret: s}
            exp_annotations:
              summary: A webhook or API certificate was not renewed.
              description: The certificate in Secret shop/s has less than a day left, and its renewal is overdue.

  - name: one cluster's health hides nothing of another's
    interval: 1m
    input_series:
      - {series: 'csv_succeeded{cluster="east", namespace="shop", name="cart"}', values: '0x40'}
      - {series: 'csv_succeeded{cluster="west", namespace="shop", name="cart"}', values: '1x40'}
      - {series: 'steward_csv_paused{cluster="west", namespace="shop", name="cart"}', values: '1x40'}
      - {series: 'steward_build_info{cluster="east", job="j", instance="a", operator="olm-operator"}', values: '1x40'}
      - {series: 'steward_build_info{cluster="west", job="j", instance="a", operator="olm-operator"}', values: '1x40'}
      - {series: 'steward_build_info{cluster="north", job="j", instance="a", operator="olm-operator"}', values: '1x4 stale'}
      - {series: 'steward_leader{cluster="east", job="j", instance="a"}', values: '0x40'}
      - {series: 'steward_leader{cluster="west", job="j", instance="a"}', values: '1x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: CsvStuck
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, namespace: shop, name: cart}
            exp_annotations:
              summary: An operator does not finish installing or upgrading.
              description: CSV shop/cart has not been Succeeded for 30 minutes. Run `olm-operator status cart -n shop`.
      - eval_time: 30m
        alertname: OlmOperatorAbsent
        exp_alerts:
          - exp_labels: {severity: warning, cluster: north, operator: olm-operator}
            exp_annotations:
              summary: No olm-operator is being scraped.
              description: Installed operators keep running, but nothing installs, upgrades or repairs them.
      - eval_time: 30m
        alertname: OlmOperatorHasNoLeader
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east}
            exp_annotations:
              summary: No replica of olm-operator may write.
              description: No replica holds the Lease. Their logs say why.

  - name: a certificate alerts only once its renewal is overdue
    interval: 1m
    input_series:
      - {series: 'steward_certificate_expiry_timestamp_seconds{namespace="shop", secret="overdue"}', values: '86400x90'}
      - {series: 'steward_certificate_expiry_timestamp_seconds{namespace="shop", secret="renewed"}', values: '86400x1 63072000x90'}
    alert_rule_test:
      - {eval_time: 60m, alertname: CsvCertificateExpiring, exp_alerts: []}
      - eval_time: 70m
        alertname: CsvCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, secret: overdue}
            exp_annotations:
              summary: A webhook or API certificate was not renewed.
              description: The certificate in Secret shop/overdue has less than a day left, and its renewal is overdue.

  - name: a rival alerts when it stays
    interval: 1m
    input_series:
      - {series: 'steward_rival_controllers{instance="a"}', values: '0x9 1x9'}
    alert_rule_test:
      - {eval_time: 14m, alertname: OlmOperatorHasRival, exp_alerts: []}
      - eval_time: 15m
        alertname: OlmOperatorHasRival
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Upstream's olm-operator or catalog operator runs beside Steward.
              description: Steward has stopped that role's writes, so that the two do not fight. Scale one of the two to zero.

  - name: a rival of the catalog role alone alerts too
    interval: 1m
    input_series:
      - {series: 'steward_rival_controllers{instance="a"}', values: '0x9'}
      - {series: 'steward_rival_catalog_operators{instance="a"}', values: '1x9'}
    alert_rule_test:
      - eval_time: 5m
        alertname: OlmOperatorHasRival
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Upstream's olm-operator or catalog operator runs beside Steward.
              description: Steward has stopped that role's writes, so that the two do not fight. Scale one of the two to zero.

  - name: absent once its last replica has gone, whatever else is scraped
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="olm-operator"}', values: '1x4 stale'}
      - {series: 'steward_build_info{job="j", instance="z", operator="another"}', values: '1x30'}
    alert_rule_test:
      - {eval_time: 14m, alertname: OlmOperatorAbsent, exp_alerts: []}
      - eval_time: 15m
        alertname: OlmOperatorAbsent
        exp_alerts:
          - exp_labels: {severity: warning, operator: olm-operator}
            exp_annotations:
              summary: No olm-operator is being scraped.
              description: Installed operators keep running, but nothing installs, upgrades or repairs them.

  - name: failing watches alert once per replica, and only for this operator
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="olm-operator"}', values: '1x30'}
      - {series: 'steward_build_info{job="j", instance="z", operator="another"}', values: '1x30'}
      - {series: 'steward_cache_synced{job="j", instance="a", cache="x"}', values: '1 0x14 1x14'}
      - {series: 'steward_cache_synced{job="j", instance="a", cache="y"}', values: '1 0x14 1x14'}
      - {series: 'steward_cache_synced{job="j", instance="z", cache="x"}', values: '0x30'}
    alert_rule_test:
      - {eval_time: 10m, alertname: OlmOperatorCannotSync, exp_alerts: []}
      - eval_time: 11m
        alertname: OlmOperatorCannotSync
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: a}
            exp_annotations:
              summary: olm-operator cannot watch the cluster.
              description: Watches of a keep failing. Its log says why.
      - {eval_time: 17m, alertname: OlmOperatorCannotSync, exp_alerts: []}

  - name: a standby is no alarm, but two are
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="olm-operator"}', values: '1x30'}
      - {series: 'steward_build_info{job="j", instance="b", operator="olm-operator"}', values: '1x30'}
      - {series: 'steward_build_info{job="j", instance="z", operator="another"}', values: '1x30'}
      - {series: 'steward_leader{job="j", instance="a"}', values: '1x9 0x20'}
      - {series: 'steward_leader{job="j", instance="b"}', values: '0x30'}
      - {series: 'steward_leader{job="j", instance="z"}', values: '1x30'}
    alert_rule_test:
      - {eval_time: 14m, alertname: OlmOperatorHasNoLeader, exp_alerts: []}
      - eval_time: 15m
        alertname: OlmOperatorHasNoLeader
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No replica of olm-operator may write.
              description: No replica holds the Lease. Their logs say why.

  - name: a catalog is unavailable only if no replica can read it
    interval: 1m
    input_series:
      - {series: 'catalogsource_ready{instance="a", namespace="olm", name="down"}', values: '0x20'}
      - {series: 'catalogsource_ready{instance="a", namespace="olm", name="up"}', values: '0x20'}
      - {series: 'catalogsource_ready{instance="b", namespace="olm", name="up"}', values: '1x20'}
    alert_rule_test:
      - {eval_time: 14m, alertname: CatalogUnavailable, exp_alerts: []}
      - eval_time: 15m
        alertname: CatalogUnavailable
        exp_alerts:
          - exp_labels: {severity: warning, namespace: olm, name: down}
            exp_annotations:
              summary: A catalog cannot be read.
              description: Nothing is installed or upgraded from CatalogSource olm/down. Its conditions say why.

  - name: a Subscription is blocked, waits for approval or is held back, and never two of these
    interval: 1m
    input_series:
      - {series: 'steward_subscription_ready{namespace="shop", name="cart", reason="ResolutionFailed"}', values: '0x10 stale'}
      - {series: 'steward_subscription_ready{namespace="shop", name="cart", reason="Installing"}', values: '_x11 0x60'}
      - {series: 'steward_subscription_ready{namespace="shop", name="till", reason="RequiresApproval"}', values: '0x1500'}
      - {series: 'steward_subscription_update_available{namespace="shop", name="till"}', values: '1x1500'}
      - {series: 'steward_subscription_ready{namespace="shop", name="pinned", reason="Succeeded"}', values: '1x1500'}
      - {series: 'steward_subscription_update_available{namespace="shop", name="pinned"}', values: '1x1500'}
    alert_rule_test:
      - {eval_time: 29m, alertname: SubscriptionBlocked, exp_alerts: []}
      - eval_time: 30m
        alertname: SubscriptionBlocked
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: cart}
            exp_annotations:
              summary: A Subscription does not get its operator.
              description: Subscription shop/cart has not been Ready for 30 minutes. Run `olm-operator status -n shop`.
      - {eval_time: 59m, alertname: InstallPlanWaiting, exp_alerts: []}
      - eval_time: 1h
        alertname: InstallPlanWaiting
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, name: till}
            exp_annotations:
              summary: An install or upgrade waits for approval.
              description: Run `olm-operator diff till -n shop` to see what it would change.
      - {eval_time: 23h, alertname: OperatorUpdateWithheld, exp_alerts: []}
      - eval_time: 24h
        alertname: OperatorUpdateWithheld
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, name: pinned}
            exp_annotations:
              summary: An operator has a newer version that it does not get.
              description: The condition UpgradeWithheld of Subscription shop/pinned says which, and why.

  - name: each reason to withhold an upgrade raises one alert at most
    interval: 1m
    input_series:
      - {series: 'steward_subscription_upgrade_withheld{namespace="shop", name="manual", reason="RequiresApproval"}', values: '1x1500'}
      - {series: 'steward_subscription_update_available{namespace="shop", name="manual"}', values: '1x1500'}
      - {series: 'steward_subscription_upgrade_withheld{namespace="shop", name="lossy", reason="DataLoss"}', values: '1x1500'}
      - {series: 'steward_subscription_update_available{namespace="shop", name="lossy"}', values: '1x1500'}
      - {series: 'steward_subscription_upgrade_withheld{namespace="shop", name="young", reason="TooNew"}', values: '1x1500'}
      - {series: 'steward_subscription_update_available{namespace="shop", name="young"}', values: '1x1500'}
      - {series: 'steward_subscription_upgrade_withheld{namespace="shop", name="undone", reason="RolledBack"}', values: '1x1500'}
      - {series: 'steward_subscription_update_available{namespace="shop", name="undone"}', values: '1x1500'}
      - {series: 'steward_subscription_upgrade_withheld{namespace="shop", name="denied", reason="Denied"}', values: '1x1500'}
      - {series: 'steward_subscription_update_available{namespace="shop", name="denied"}', values: '1x1500'}
      - {series: 'steward_subscription_rolled_back{namespace="shop", name="undone", package="cart"}', values: '1x1500'}
      - {series: 'steward_subscription_denied_version_running{namespace="shop", name="denied", package="till"}', values: '1x1500'}
    alert_rule_test:
      - eval_time: 24h
        alertname: InstallPlanWaiting
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, name: manual}
            exp_annotations:
              summary: An install or upgrade waits for approval.
              description: Run `olm-operator diff manual -n shop` to see what it would change.
      - {eval_time: 14m, alertname: UpgradeHeld, exp_alerts: []}
      - eval_time: 24h
        alertname: UpgradeHeld
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: lossy, reason: DataLoss}
            exp_annotations:
              summary: An upgrade cannot go ahead without an admin.
              description: The upgrade of Subscription shop/lossy is held (DataLoss). Run `olm-operator status -n shop`.
      - eval_time: 1m
        alertname: UpgradeRolledBack
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: undone}
            exp_annotations:
              summary: An upgrade failed and was undone.
              description: Subscription shop/undone is back at its last good version. Run `olm-operator history undone -n shop`.
      - eval_time: 15m
        alertname: DeniedVersionRunning
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: denied, package: till}
            exp_annotations:
              summary: A version that a policy denies is running.
              description: Subscription shop/denied runs a denied version of till. Run `olm-operator status -n shop`.
      - eval_time: 24h
        alertname: OperatorUpdateWithheld
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, name: denied}
            exp_annotations:
              summary: An operator has a newer version that it does not get.
              description: The condition UpgradeWithheld of Subscription shop/denied says which, and why.
