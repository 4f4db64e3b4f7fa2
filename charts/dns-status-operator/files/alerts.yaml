# A Prometheus rule file. The chart wraps it in a PrometheusRule; each alert has a section in docs/on-call/runbooks.md.
# Series that other programs serve too are narrowed by steward_build_info, so no job name is assumed.
# Every alert keeps a `cluster` label where the series have one.
groups:
  - name: steward-dns-status-operator
    rules:
      # Every replica judges from its own node. Down takes all of them; one is enough for degraded.
      - alert: ClusterDnsDown
        expr: >-
          max by (cluster, name, reason) (cluster_operator_conditions{condition="Available"} and on (cluster, job, instance) steward_build_info{operator="dns-status-operator"}) == 0
          unless on (cluster, name) (cluster_operator_conditions{condition="Available"} == 1 and on (cluster, job, instance) steward_build_info{operator="dns-status-operator"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Cluster DNS does not answer.
          description: "Pods cannot resolve names ({{ $labels.reason }}). The Available condition says what fails."
      - alert: ClusterDnsDegraded
        expr: max by (cluster, name, reason) (cluster_operator_conditions{condition="Degraded"} and on (cluster, job, instance) steward_build_info{operator="dns-status-operator"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Part of cluster DNS does not work.
          description: "Some queries fail, are slow or get wrong answers ({{ $labels.reason }}). The Degraded condition names the cause."
      # The next seven say what ClusterDnsDegraded does, one cause at a time and with the culprit in their labels.
      - alert: ClusterDnsReplicaFailing
        expr: max by (cluster, reason, scope, node, pod, zone) (dns_finding{scope="Replica", symptom=~"Failure|StaleRecords|IncompleteRecords"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A DNS replica fails, or serves outdated records.
          description: 'Pod {{ $labels.pod }} on node {{ $labels.node }} is Ready and does not work ({{ $labels.reason }}).'
      - alert: ClusterDnsSlow
        expr: max by (cluster, reason, scope, node, pod, zone) (dns_finding{scope!="NodeCache", symptom="Slow"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Cluster DNS answers slowly.
          description: 'Too many replies are slow ({{ $labels.reason }}). The labels say where.'
      - alert: ClusterDnsPacketLoss
        expr: max by (cluster, reason, scope, node, pod, zone) (dns_finding{scope!="NodeCache", symptom="PacketLoss"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Cluster DNS loses queries.
          description: 'Too many queries get no reply ({{ $labels.reason }}). The labels say where.'
      - alert: ClusterDnsForwardingFailing
        expr: max by (cluster, reason, scope, node, pod, zone) (dns_finding{symptom="Forwarding"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Names outside the cluster do not resolve.
          description: 'Cluster names resolve, and forwarded ones do not ({{ $labels.reason }}).'
      - alert: ClusterDnsNodeFailing
        expr: max by (cluster, reason, scope, node, pod, zone) (dns_finding{scope=~"Node|Path|Zone", symptom="Failure"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: DNS fails on part of the cluster.
          description: 'Queries from {{ or $labels.node $labels.zone }} fail while those from elsewhere work ({{ $labels.reason }}).'
      - alert: ClusterDnsNodeCacheFailing
        expr: max by (cluster, reason, scope, node, pod, zone) (dns_finding{scope="NodeCache"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A node's DNS cache does not work well.
          description: 'The cache on {{ or $labels.node "most nodes" }} fails, loses queries or is slow ({{ $labels.reason }}).'
      - alert: ClusterDnsConnectionTrackingStale
        expr: max by (cluster, reason, scope, node, pod, zone) (dns_finding{symptom="StaleConnectionTracking"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: DNS clients that keep their source port get no answers.
          description: 'Connection tracking on {{ or $labels.node "most nodes" }} leads to a DNS pod that is gone.'
      - alert: ClusterDnsRestartUnsafe
        expr: max by (cluster, name, reason) (cluster_operator_conditions{condition="Upgradeable", reason=~"CorefileInvalid|CorefilesDiffer"} and on (cluster, job, instance) steward_build_info{operator="dns-status-operator"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Restarting the DNS pods would break or change cluster DNS.
          description: "The replicas do not run the current Corefile ({{ $labels.reason }}). The Upgradeable condition says why."
      - alert: ClusterDnsNodeUnknown
        expr: max by (cluster, node, zone) (dns_node_state{state="Unknown"})
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Whether DNS works on a node cannot be told.
          description: "Node {{ $labels.node }} has no Ready agent, so a fault of that node would go unreported."
      # A condition that is Unknown has no series.
      - alert: ClusterDnsUnknown
        expr: max by (cluster, name, reason) (cluster_operator_up and on (cluster, job, instance) steward_build_info{operator="dns-status-operator"}) == 0 unless on (cluster, name) (cluster_operator_conditions{condition="Available"} and on (cluster, job, instance) steward_build_info{operator="dns-status-operator"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Whether cluster DNS works cannot be told.
          description: A DNS outage would go unreported. The Available condition says what is in the way.
      # `absent` knows no cluster, so one of several is missed only for as long as it is remembered.
      - alert: DnsStatusOperatorAbsent
        expr: >-
          max by (cluster, operator) (max_over_time(steward_build_info{operator="dns-status-operator"}[1d]))
          unless max by (cluster, operator) (steward_build_info{operator="dns-status-operator"})
          or absent_over_time(steward_build_info{operator="dns-status-operator"}[1d])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No dns-status-operator is being scraped.
          description: A DNS outage would go unreported.
      - alert: DnsStatusOperatorCannotSync
        expr: count by (cluster, job, instance) (steward_cache_synced == 0) and on (cluster, job, instance) steward_build_info{operator="dns-status-operator"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: dns-status-operator cannot watch the cluster.
          description: "Watches of {{ $labels.instance }} keep failing. Its log says why."
      - alert: DnsStatusOperatorNotWriting
        expr: max by (cluster) (steward_leader and on (cluster, job, instance) steward_build_info{operator="dns-status-operator"}) == 0 or max by (cluster) (dns_status_writer_conflict) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: dns-status-operator does not update its status object.
          description: No replica holds the Lease, or another controller writes the same ClusterOperator.
