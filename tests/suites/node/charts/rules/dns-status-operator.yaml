# For `promtool test rules`.
rule_files: [../../../../../charts/dns-status-operator/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: down takes every replica's word, and not that of OpenShift's own series
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="dns-status-operator"}', values: '1x20'}
      - {series: 'steward_build_info{job="j", instance="b", operator="dns-status-operator"}', values: '1x20'}
      - {series: 'cluster_operator_conditions{job="j", instance="a", name="cluster", condition="Available", reason="NoAnswers"}', values: '0x20'}
      - {series: 'cluster_operator_conditions{job="j", instance="b", name="cluster", condition="Available", reason="NoAnswers"}', values: '1x4 0x4 1x10'}
      - {series: 'cluster_operator_conditions{job="j", instance="cvo", name="ingress", condition="Available"}', values: '0x20'}
    alert_rule_test:
      - {eval_time: 5m, alertname: ClusterDnsDown, exp_alerts: []}
      - eval_time: 6m
        alertname: ClusterDnsDown
        exp_alerts:
          - exp_labels: {severity: critical, name: cluster, reason: NoAnswers}
            exp_annotations:
              summary: Cluster DNS does not answer.
              description: Pods cannot resolve names (NoAnswers). The Available condition says what fails.
      - {eval_time: 11m, alertname: ClusterDnsDown, exp_alerts: []}

  - name: one replica is enough for degraded
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="dns-status-operator"}', values: '1x20'}
      - {series: 'steward_build_info{job="j", instance="b", operator="dns-status-operator"}', values: '1x20'}
      - {series: 'cluster_operator_conditions{job="j", instance="a", name="cluster", condition="Degraded", reason="Node_Slow"}', values: '1x20'}
      - {series: 'cluster_operator_conditions{job="j", instance="b", name="cluster", condition="Degraded"}', values: '0x20'}
      - {series: 'cluster_operator_conditions{job="j", instance="cvo", name="ingress", condition="Degraded"}', values: '1x20'}
    alert_rule_test:
      - {eval_time: 4m, alertname: ClusterDnsDegraded, exp_alerts: []}
      - eval_time: 5m
        alertname: ClusterDnsDegraded
        exp_alerts:
          - exp_labels: {severity: warning, name: cluster, reason: Node_Slow}
            exp_annotations:
              summary: Part of cluster DNS does not work.
              description: Some queries fail, are slow or get wrong answers (Node_Slow). The Degraded condition names the cause.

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

  - name: each finding raises one alert, which names its culprit and its cluster
    interval: 1m
    input_series:
      - {series: 'dns_finding{cluster="east", instance="a", scope="Replica", symptom="Failure", reason="Endpoint_Timeout", node="n1", pod="dns-1"}', values: '1x40'}
      - {series: 'dns_finding{cluster="east", instance="a", scope="Everything", symptom="Slow", reason="Endpoint_Slow"}', values: '1x40'}
      - {series: 'dns_finding{cluster="east", instance="a", scope="Path", symptom="PacketLoss", reason="Path_PacketLoss", node="n2", pod="dns-1"}', values: '1x40'}
      - {series: 'dns_finding{cluster="east", instance="a", scope="Everything", symptom="Forwarding", reason="Forwarding_Timeout"}', values: '1x40'}
      - {series: 'dns_finding{cluster="east", instance="a", scope="Node", symptom="Failure", reason="Node_Timeout", node="n3"}', values: '1x40'}
      - {series: 'dns_finding{cluster="east", instance="a", scope="NodeCache", symptom="Slow", reason="NodeCache_Slow", node="n4"}', values: '1x40'}
      - {series: 'dns_node_state{cluster="east", instance="a", node="n5", state="Unknown"}', values: '1x40'}
      - {series: 'dns_node_state{cluster="east", instance="a", node="n6", state="Healthy"}', values: '1x40'}
    alert_rule_test:
      - eval_time: 5m
        alertname: ClusterDnsReplicaFailing
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, scope: Replica, reason: Endpoint_Timeout, node: n1, pod: dns-1}
            exp_annotations:
              summary: A DNS replica fails, or serves outdated records.
              description: Pod dns-1 on node n1 is Ready and does not work (Endpoint_Timeout).
      - eval_time: 5m
        alertname: ClusterDnsSlow
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, scope: Everything, reason: Endpoint_Slow}
            exp_annotations:
              summary: Cluster DNS answers slowly.
              description: Too many replies are slow (Endpoint_Slow). The labels say where.
      - eval_time: 5m
        alertname: ClusterDnsPacketLoss
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, scope: Path, reason: Path_PacketLoss, node: n2, pod: dns-1}
            exp_annotations:
              summary: Cluster DNS loses queries.
              description: Too many queries get no reply (Path_PacketLoss). The labels say where.
      - eval_time: 5m
        alertname: ClusterDnsForwardingFailing
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, scope: Everything, reason: Forwarding_Timeout}
            exp_annotations:
              summary: Names outside the cluster do not resolve.
              description: Cluster names resolve, and forwarded ones do not (Forwarding_Timeout).
      - eval_time: 5m
        alertname: ClusterDnsNodeFailing
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, scope: Node, reason: Node_Timeout, node: n3}
            exp_annotations:
              summary: DNS fails on part of the cluster.
              description: Queries from n3 fail while those from elsewhere work (Node_Timeout).
      - eval_time: 5m
        alertname: ClusterDnsNodeCacheFailing
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, scope: NodeCache, reason: NodeCache_Slow, node: n4}
            exp_annotations:
              summary: A node's DNS cache does not work well.
              description: The cache on n4 fails, loses queries or is slow (NodeCache_Slow).
      - eval_time: 30m
        alertname: ClusterDnsNodeUnknown
        exp_alerts:
          - exp_labels: {severity: info, cluster: east, node: n5}
            exp_annotations:
              summary: Whether DNS works on a node cannot be told.
              description: Node n5 has no Ready agent, so a fault of that node would go unreported.

  - name: a healthy cluster does not cover for another
    interval: 1m
    input_series:
      - {series: 'steward_build_info{cluster="east", job="j", instance="a", operator="dns-status-operator"}', values: '1x4 stale'}
      - {series: 'steward_build_info{cluster="west", job="j", instance="a", operator="dns-status-operator"}', values: '1x20'}
      - {series: 'cluster_operator_conditions{cluster="east", job="j", instance="a", name="cluster", condition="Available", reason="NoAnswers"}', values: '0x4 stale'}
      - {series: 'cluster_operator_conditions{cluster="west", job="j", instance="a", name="cluster", condition="Available", reason="AsExpected"}', values: '1x20'}
    alert_rule_test:
      - eval_time: 2m
        alertname: ClusterDnsDown
        exp_alerts:
          - exp_labels: {severity: critical, cluster: east, name: cluster, reason: NoAnswers}
            exp_annotations:
              summary: Cluster DNS does not answer.
              description: Pods cannot resolve names (NoAnswers). The Available condition says what fails.
      - eval_time: 15m
        alertname: DnsStatusOperatorAbsent
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, operator: dns-status-operator}
            exp_annotations:
              summary: No dns-status-operator is being scraped.
              description: A DNS outage would go unreported.

  - name: a stale entry names its node, and only a Corefile makes a restart unsafe
    interval: 1m
    input_series:
      - {series: 'steward_build_info{job="j", instance="a", operator="dns-status-operator"}', values: '1x10'}
      - {series: 'dns_finding{scope="Node", symptom="StaleConnectionTracking", reason="Node_StaleConnectionTracking", node="n1"}', values: '1x10'}
      - {series: 'cluster_operator_conditions{job="j", instance="a", name="cluster", condition="Upgradeable", reason="CorefileInvalid"}', values: '0x10'}
      - {series: 'cluster_operator_conditions{job="j", instance="a", name="cluster", condition="Upgradeable", reason="DNSUnhealthy"}', values: '0x10'}
    alert_rule_test:
      - eval_time: 5m
        alertname: ClusterDnsConnectionTrackingStale
        exp_alerts:
          - exp_labels: {severity: warning, scope: Node, reason: Node_StaleConnectionTracking, node: n1}
            exp_annotations:
              summary: DNS clients that keep their source port get no answers.
              description: Connection tracking on n1 leads to a DNS pod that is gone.
      - eval_time: 5m
        alertname: ClusterDnsRestartUnsafe
        exp_alerts:
          - exp_labels: {severity: warning, name: cluster, reason: CorefileInvalid}
            exp_annotations:
              summary: Restarting the DNS pods would break or change cluster DNS.
              description: The replicas do not run the current Corefile (CorefileInvalid). The Upgradeable condition says why.
