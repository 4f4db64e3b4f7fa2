# A Prometheus rule file. The chart wraps it in a PrometheusRule; each alert has a section in docs/on-call/runbooks.md.
# Series that other programs serve too are narrowed by steward_build_info, so no job name is assumed.
# Where Prometheus overrides honorLabels, a CSV's namespace arrives as exported_namespace; label_replace moves it back.
# Every alert keeps a `cluster` label where the series have one.
groups:
  - name: steward-olm-operator
    rules:
      # The two after this one also fire for an upgrade that fails while the old pods serve.
      - alert: OperatorDown
        expr: >-
          max by (cluster, namespace, name) (label_replace(steward_csv_available, "namespace", "$1", "exported_namespace", "(.+)")) == 0
          unless on (cluster, namespace, name) label_replace(csv_abnormal{phase=~"Replacing|Deleting"}, "namespace", "$1", "exported_namespace", "(.+)")
          unless on (cluster, namespace, name) label_replace(steward_csv_paused, "namespace", "$1", "exported_namespace", "(.+)") == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: An operator has no ready pod.
          description: "No version of CSV {{ $labels.namespace }}/{{ $labels.name }} is serving. Run `olm-operator status {{ $labels.name }} -n {{ $labels.namespace }}`."
      - alert: CsvFailed
        expr: >-
          max by (cluster, namespace, name, reason) (label_replace(csv_abnormal{phase="Failed"}, "namespace", "$1", "exported_namespace", "(.+)"))
          unless on (cluster, namespace, name) label_replace(steward_csv_paused, "namespace", "$1", "exported_namespace", "(.+)") == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: An operator has failed.
          description: "CSV {{ $labels.namespace }}/{{ $labels.name }} is Failed ({{ $labels.reason }}). Run `olm-operator status {{ $labels.name }} -n {{ $labels.namespace }}`."
      # Whatever the phase, so that a CSV that goes round in circles counts too.
      - alert: CsvStuck
        expr: >-
          max by (cluster, namespace, name) (label_replace(csv_succeeded, "namespace", "$1", "exported_namespace", "(.+)")) == 0
          unless on (cluster, namespace, name) label_replace(steward_csv_paused, "namespace", "$1", "exported_namespace", "(.+)") == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: An operator does not finish installing or upgrading.
          description: "CSV {{ $labels.namespace }}/{{ $labels.name }} has not been Succeeded for 30 minutes. Run `olm-operator status {{ $labels.name }} -n {{ $labels.namespace }}`."
      # Renewal is due 24 hours before the end.
      - alert: CsvCertificateExpiring
        expr: >-
          max by (cluster, namespace, secret) (label_replace(steward_certificate_expiry_timestamp_seconds, "namespace", "$1", "exported_namespace", "(.+)"))
          - time() < 23 * 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A webhook or API certificate was not renewed.
          description: "The certificate in Secret {{ $labels.namespace }}/{{ $labels.secret }} has less than a day left, and its renewal is overdue."
      - alert: CatalogUnavailable
        expr: >-
          max by (cluster, namespace, name) (label_replace(catalogsource_ready, "namespace", "$1", "exported_namespace", "(.+)")) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A catalog cannot be read.
          description: "Nothing is installed or upgraded from CatalogSource {{ $labels.namespace }}/{{ $labels.name }}. Its conditions say why."
      # Whatever the reason, so that a Subscription whose reason keeps changing counts too.
      - alert: SubscriptionBlocked
        expr: >-
          max by (cluster, namespace, name) (label_replace(steward_subscription_ready{reason!="RequiresApproval"}, "namespace", "$1", "exported_namespace", "(.+)")) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A Subscription does not get its operator.
          description: "Subscription {{ $labels.namespace }}/{{ $labels.name }} has not been Ready for 30 minutes. Run `olm-operator status -n {{ $labels.namespace }}`."
      - alert: InstallPlanWaiting
        expr: >-
          max by (cluster, namespace, name) (label_replace(steward_subscription_ready{reason="RequiresApproval"}, "namespace", "$1", "exported_namespace", "(.+)")) == 0
          or max by (cluster, namespace, name) (label_replace(steward_subscription_upgrade_withheld{reason="RequiresApproval"}, "namespace", "$1", "exported_namespace", "(.+)")) == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: An install or upgrade waits for approval.
          description: "Run `olm-operator diff {{ $labels.name }} -n {{ $labels.namespace }}` to see what it would change."
      - alert: UpgradeHeld
        expr: >-
          max by (cluster, namespace, name, reason) (label_replace(steward_subscription_upgrade_withheld{reason=~"CannotRun|DataLoss|ForeignObject|SharedCRD|InstallPlanFailed|InvalidPolicy"}, "namespace", "$1", "exported_namespace", "(.+)")) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An upgrade cannot go ahead without an admin.
          description: "The upgrade of Subscription {{ $labels.namespace }}/{{ $labels.name }} is held ({{ $labels.reason }}). Run `olm-operator status -n {{ $labels.namespace }}`."
      - alert: UpgradeRolledBack
        expr: >-
          max by (cluster, namespace, name) (label_replace(steward_subscription_rolled_back, "namespace", "$1", "exported_namespace", "(.+)")) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: An upgrade failed and was undone.
          description: "Subscription {{ $labels.namespace }}/{{ $labels.name }} is back at its last good version. Run `olm-operator history {{ $labels.name }} -n {{ $labels.namespace }}`."
      - alert: DeniedVersionRunning
        expr: >-
          max by (cluster, namespace, name, package) (label_replace(steward_subscription_denied_version_running, "namespace", "$1", "exported_namespace", "(.+)")) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A version that a policy denies is running.
          description: "Subscription {{ $labels.namespace }}/{{ $labels.name }} runs a denied version of {{ $labels.package }}. Run `olm-operator status -n {{ $labels.namespace }}`."
      # The other reasons have alerts of their own, or pass with time.
      - alert: OperatorUpdateWithheld
        expr: >-
          max by (cluster, namespace, name) (label_replace(steward_subscription_update_available, "namespace", "$1", "exported_namespace", "(.+)")) == 1
          unless on (cluster, namespace, name) label_replace(steward_subscription_ready{reason="RequiresApproval"}, "namespace", "$1", "exported_namespace", "(.+)")
          unless on (cluster, namespace, name) label_replace(steward_subscription_upgrade_withheld{reason!~"NewerVersionExists|Denied"}, "namespace", "$1", "exported_namespace", "(.+)")
        for: 24h
        labels: {severity: info}
        annotations:
          summary: An operator has a newer version that it does not get.
          description: "The condition UpgradeWithheld of Subscription {{ $labels.namespace }}/{{ $labels.name }} says which, and why."
      - alert: OlmOperatorAbsent
        expr: >-
          max by (cluster, operator) (max_over_time(steward_build_info{operator="olm-operator"}[1d]))
          unless max by (cluster, operator) (steward_build_info{operator="olm-operator"})
          or absent_over_time(steward_build_info{operator="olm-operator"}[1d])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No olm-operator is being scraped.
          description: Installed operators keep running, but nothing installs, upgrades or repairs them.
      - alert: OlmOperatorCannotSync
        expr: count by (cluster, job, instance) (steward_cache_synced == 0) and on (cluster, job, instance) steward_build_info{operator="olm-operator"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: olm-operator cannot watch the cluster.
          description: "Watches of {{ $labels.instance }} keep failing. Its log says why."
      - alert: OlmOperatorHasNoLeader
        expr: max by (cluster) (steward_leader and on (cluster, job, instance) steward_build_info{operator="olm-operator"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of olm-operator may write.
          description: No replica holds the Lease. Their logs say why.
      - alert: OlmOperatorHasRival
        expr: max by (cluster) (steward_rival_controllers > 0 or steward_rival_catalog_operators > 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Upstream's olm-operator or catalog operator runs beside Steward.
          description: Steward has stopped that role's writes, so that the two do not fight. Scale one of the two to zero.
