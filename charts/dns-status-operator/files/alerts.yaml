# A Prometheus rule file. The chart wraps it in a PrometheusRule; each alert has a section in docs/runbooks.md.
# Series that other programs serve too are narrowed by steward_build_info, so no job name is assumed.
groups:
  - name: steward-dns-status-operator
    rules:
      # Every replica judges from its own node. Down takes all of them; one is enough for degraded.
      - alert: ClusterDnsDown
        expr: max by (name) (cluster_operator_conditions{condition="Available"} and on (job, instance) steward_build_info{operator="dns-status-operator"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Cluster DNS does not answer.
          description: Pods cannot resolve names. The Available condition says what fails.
      - alert: ClusterDnsDegraded
        expr: max by (name) (cluster_operator_conditions{condition="Degraded"} and on (job, instance) steward_build_info{operator="dns-status-operator"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Part of cluster DNS does not work.
          description: Some queries fail or get wrong answers. The Degraded condition names the cause.
      # A condition that is Unknown has no series.
      - alert: ClusterDnsUnknown
        expr: max by (name) (cluster_operator_up and on (job, instance) steward_build_info{operator="dns-status-operator"}) == 0 unless on (name) (cluster_operator_conditions{condition="Available"} and on (job, instance) steward_build_info{operator="dns-status-operator"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Whether cluster DNS works cannot be told.
          description: A DNS outage would go unreported. The Available condition says what is in the way.
      - alert: DnsStatusOperatorAbsent
        expr: absent(steward_build_info{operator="dns-status-operator"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No dns-status-operator is being scraped.
          description: A DNS outage would go unreported.
      - alert: DnsStatusOperatorCannotSync
        expr: count by (job, instance) (steward_cache_synced == 0) and on (job, instance) steward_build_info{operator="dns-status-operator"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: dns-status-operator cannot watch the cluster.
          description: "Watches of {{ $labels.instance }} keep failing. Its log says why."
      - alert: DnsStatusOperatorNotWriting
        expr: max(steward_leader and on (job, instance) steward_build_info{operator="dns-status-operator"}) == 0 or max(dns_status_writer_conflict) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: dns-status-operator does not update its status object.
          description: No replica holds the Lease, or another controller writes the same ClusterOperator.
