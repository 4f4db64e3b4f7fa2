# For `promtool test rules`.
rule_files: [../../../../../charts/dns-status-operator/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: down takes every replica's word, and not that of OpenShift's own series
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="dns-status-operator"}', values: '1x20'}
      - {series: 'steward_build_info{job="j", instance="b", operator="dns-status-operator"}', values: '1x20'}
      - {series: 'cluster_operator_conditions{job="j", instance="a", name="cluster", condition="Available"}', values: '0x20'}
      - {series: 'cluster_operator_conditions{job="j", instance="b", name="cluster", condition="Available"}', values: '1x4 0x4 1x10'}
      - {series: 'cluster_operator_conditions{job="j", instance="cvo", name="ingress", condition="Available"}', values: '0x20'}
    alert_rule_test:
      - {eval_time: 5m, alertname: ClusterDnsDown, exp_alerts: []}
      - eval_time: 6m
        alertname: ClusterDnsDown
        exp_alerts:
          - exp_labels: {severity: critical, name: cluster}
            exp_annotations:
              summary: Cluster DNS does not answer.
              description: Pods cannot resolve names. The Available condition says what fails.
      - {eval_time: 11m, alertname: ClusterDnsDown, exp_alerts: []}

  - name: one replica is enough for degraded
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="dns-status-operator"}', values: '1x20'}
      - {series: 'steward_build_info{job="j", instance="b", operator="dns-status-operator"}', values: '1x20'}
      - {series: 'cluster_operator_conditions{job="j", instance="a", name="cluster", condition="Degraded"}', values: '1x20'}
      - {series: 'cluster_operator_conditions{job="j", instance="b", name="cluster", condition="Degraded"}', values: '0x20'}
      - {series: 'cluster_operator_conditions{job="j", instance="cvo", name="ingress", condition="Degraded"}', values: '1x20'}
    alert_rule_test:
      - {eval_time: 4m, alertname: ClusterDnsDegraded, exp_alerts: []}
      - eval_time: 5m
        alertname: ClusterDnsDegraded
        exp_alerts:
          - exp_labels: {severity: warning, name: cluster}
            exp_annotations:
              summary: Part of cluster DNS does not work.
              description: Some queries fail or get wrong answers. The Degraded condition names the cause.

  - name: unknown is neither up nor down
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="dns-status-operator"}', values: '1x30'}
      - {series: 'cluster_operator_up{job="j", instance="a", name="cluster"}', values: '0x30'}
      - {series: 'cluster_operator_conditions{job="j", instance="a", name="cluster", condition="Available"}', values: '0x14 stale'}
    alert_rule_test:
      - {eval_time: 24m, alertname: ClusterDnsUnknown, exp_alerts: []}
      - eval_time: 25m
        alertname: ClusterDnsUnknown
        exp_alerts:
          - exp_labels: {severity: warning, name: cluster}
            exp_annotations:
              summary: Whether cluster DNS works cannot be told.
              description: A DNS outage would go unreported. The Available condition says what is in the way.

  - name: a leader that has yielded to another writer is not writing
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="dns-status-operator"}', values: '1x20'}
      - {series: 'steward_leader{job="j", instance="a"}', values: '1x20'}
      - {series: 'dns_status_writer_conflict{job="j", instance="a"}', values: '0x9 1x9'}
    alert_rule_test:
      - {eval_time: 14m, alertname: DnsStatusOperatorNotWriting, exp_alerts: []}
      - eval_time: 15m
        alertname: DnsStatusOperatorNotWriting
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: dns-status-operator does not update its status object.
              description: No replica holds the Lease, or another controller writes the same ClusterOperator.

  - name: absent once its last replica has gone, whatever else is scraped
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="dns-status-operator"}', values: '1x4 stale'}
      - {series: 'steward_build_info{job="j", instance="z", operator="another"}', values: '1x30'}
    alert_rule_test:
      - {eval_time: 14m, alertname: DnsStatusOperatorAbsent, exp_alerts: []}
      - eval_time: 15m
        alertname: DnsStatusOperatorAbsent
        exp_alerts:
          - exp_labels: {severity: warning, operator: dns-status-operator}
            exp_annotations:
              summary: No dns-status-operator is being scraped.
              description: A DNS outage would go unreported.

  - name: failing watches alert once per replica, and only for this operator
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="dns-status-operator"}', values: '1x30'}
      - {series: 'steward_build_info{job="j", instance="z", operator="another"}', values: '1x30'}
      - {series: 'steward_cache_synced{job="j", instance="a", cache="x"}', values: '1 0x14 1x14'}
      - {series: 'steward_cache_synced{job="j", instance="a", cache="y"}', values: '1 0x14 1x14'}
      - {series: 'steward_cache_synced{job="j", instance="z", cache="x"}', values: '0x30'}
    alert_rule_test:
      - {eval_time: 10m, alertname: DnsStatusOperatorCannotSync, exp_alerts: []}
      - eval_time: 11m
        alertname: DnsStatusOperatorCannotSync
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: a}
            exp_annotations:
              summary: dns-status-operator cannot watch the cluster.
              description: Watches of a keep failing. Its log says why.
      - {eval_time: 17m, alertname: DnsStatusOperatorCannotSync, exp_alerts: []}

  - name: a standby is no alarm, but two are
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="dns-status-operator"}', values: '1x30'}
      - {series: 'steward_build_info{job="j", instance="b", operator="dns-status-operator"}', values: '1x30'}
      - {series: 'steward_build_info{job="j", instance="z", operator="another"}', values: '1x30'}
      - {series: 'steward_leader{job="j", instance="a"}', values: '1x9 0x20'}
      - {series: 'steward_leader{job="j", instance="b"}', values: '0x30'}
      - {series: 'steward_leader{job="j", instance="z"}', values: '1x30'}
    alert_rule_test:
      - {eval_time: 14m, alertname: DnsStatusOperatorNotWriting, exp_alerts: []}
      - eval_time: 15m
        alertname: DnsStatusOperatorNotWriting
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: dns-status-operator does not update its status object.
              description: No replica holds the Lease, or another controller writes the same ClusterOperator.
