# A Prometheus rule file. The chart wraps it in a PrometheusRule; each alert has a section in docs/runbooks.md.
# Series that other programs serve too are narrowed by steward_build_info, so no job name is assumed.
# Where Prometheus overrides honorLabels, a CSV's namespace arrives as exported_namespace; label_replace moves it back.
groups:
  - name: steward-olm-operator
    rules:
      - alert: CsvFailed
        expr: >-
          max by (namespace, name, reason) (label_replace(csv_abnormal{phase="Failed"}, "namespace", "$1", "exported_namespace", "(.+)"))
          unless on (namespace, name) label_replace(steward_csv_paused, "namespace", "$1", "exported_namespace", "(.+)") == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: An operator has failed.
          description: "CSV {{ $labels.namespace }}/{{ $labels.name }} is Failed ({{ $labels.reason }}). Run `olm-operator status {{ $labels.name }} -n {{ $labels.namespace }}`."
      # Whatever the phase, so that a CSV that goes round in circles counts too.
      - alert: CsvStuck
        expr: >-
          max by (namespace, name) (label_replace(csv_succeeded, "namespace", "$1", "exported_namespace", "(.+)")) == 0
          unless on (namespace, name) label_replace(steward_csv_paused, "namespace", "$1", "exported_namespace", "(.+)") == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: An operator does not finish installing or upgrading.
          description: "CSV {{ $labels.namespace }}/{{ $labels.name }} has not been Succeeded for 30 minutes. Run `olm-operator status {{ $labels.name }} -n {{ $labels.namespace }}`."
      # Renewal is due 24 hours before the end.
      - alert: CsvCertificateExpiring
        expr: >-
          max by (namespace, secret) (label_replace(steward_certificate_expiry_timestamp_seconds, "namespace", "$1", "exported_namespace", "(.+)"))
          - time() < 23 * 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A webhook or API certificate was not renewed.
          description: "The certificate in Secret {{ $labels.namespace }}/{{ $labels.secret }} has less than a day left, and its renewal is overdue."
      - alert: CatalogUnavailable
        expr: >-
          max by (namespace, name) (label_replace(catalogsource_ready, "namespace", "$1", "exported_namespace", "(.+)")) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A catalog cannot be read.
          description: "Nothing is installed or upgraded from CatalogSource {{ $labels.namespace }}/{{ $labels.name }}. Its conditions say why."
      # Whatever the reason, so that a Subscription whose reason keeps changing counts too.
      - alert: SubscriptionBlocked
        expr: >-
          max by (namespace, name) (label_replace(steward_subscription_ready{reason!="RequiresApproval"}, "namespace", "$1", "exported_namespace", "(.+)")) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A Subscription does not get its operator.
          description: "Subscription {{ $labels.namespace }}/{{ $labels.name }} has not been Ready for 30 minutes. Run `olm-operator status -n {{ $labels.namespace }}`."
      - alert: InstallPlanWaiting
        expr: >-
          max by (namespace, name) (label_replace(steward_subscription_ready{reason="RequiresApproval"}, "namespace", "$1", "exported_namespace", "(.+)")) == 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: An install or upgrade waits for approval.
          description: "Run `olm-operator diff {{ $labels.name }} -n {{ $labels.namespace }}` to see what it would change."
      - alert: OperatorUpdateWithheld
        expr: >-
          max by (namespace, name) (label_replace(steward_subscription_update_available, "namespace", "$1", "exported_namespace", "(.+)")) == 1
          unless on (namespace, name) label_replace(steward_subscription_ready{reason="RequiresApproval"}, "namespace", "$1", "exported_namespace", "(.+)")
        for: 24h
        labels: {severity: info}
        annotations:
          summary: An operator has a newer version that it does not get.
          description: "The condition UpgradeWithheld of Subscription {{ $labels.namespace }}/{{ $labels.name }} says which, and why."
      - alert: OlmOperatorAbsent
        expr: absent(steward_build_info{operator="olm-operator"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No olm-operator is being scraped.
          description: Installed operators keep running, but nothing installs, upgrades or repairs them.
      - alert: OlmOperatorCannotSync
        expr: count by (job, instance) (steward_cache_synced == 0) and on (job, instance) steward_build_info{operator="olm-operator"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: olm-operator cannot watch the cluster.
          description: "Watches of {{ $labels.instance }} keep failing. Its log says why."
      - alert: OlmOperatorHasNoLeader
        expr: max(steward_leader and on (job, instance) steward_build_info{operator="olm-operator"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of olm-operator may write.
          description: No replica holds the Lease. Their logs say why.
      - alert: OlmOperatorHasRival
        expr: max(steward_rival_controllers) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Another olm-operator runs in the cluster.
          description: This one has stopped writing so that the two do not fight. Scale one of them to zero.
