//! The decision of `explain`, as pure functions.

use std::collections::BTreeMap;

use conditions::Status;
use dns_api::{Finding, Scope};
use openshift_api::AVAILABLE;

use super::{
    answer::{Answer, Cause, Workload, worst},
    cluster::Cluster,
    lookup::{self, HostName},
    pod::{DnsPolicy, Pod},
    resolver::{Base, Resolver},
    route,
};
use crate::{discovery::service::SYSTEM_NAMESPACES, one_shot::Health};

const REPORT: &str = "DNSReport cluster";
const READ_THE_REPORT: &str = "Run kubectl describe dnsreport cluster.";

pub fn of_pod(pod: &Pod, name: Option<&HostName>, cluster: &Cluster) -> Answer {
    let resolver = Resolver::of(pod, cluster);
    let mut answer = Answer { pod: Some(pod.key()), ..Answer::default() };
    if let Some(bypass) = resolver.bypass(pod, cluster) {
        answer.causes.push(bypass);
    } else {
        answer.causes.extend(own_causes(pod, &resolver, cluster));
        answer.causes.extend(shared_causes(cluster));
        answer.notes.extend(note_on_node(pod, cluster));
        if let Some(name) = name {
            let lookup = lookup::look_up(name, pod, &resolver, cluster);
            answer.queries = lookup.queries;
            answer.causes.extend(lookup.cause);
            answer.notes.extend(lookup.note);
        }
    }
    Answer { verdict: worst(&answer.causes), resolver: Some(resolver), ..answer }
}

/// The workloads of which some pod is or may be cut off.
pub fn of_workloads(pods: &[Pod], cluster: &Cluster) -> Answer {
    let mut workloads: BTreeMap<(&str, String), Workload> = BTreeMap::new();
    for pod in pods.iter().filter(|pod| !pod.has_ended()) {
        let namespace = pod.metadata.namespace.as_str();
        let resolver = Resolver::of(pod, cluster);
        let causes = match resolver.bypass(pod, cluster) {
            // Whoever sets these policies has chosen another resolver.
            Some(_) if matches!(pod.spec.dns_policy, DnsPolicy::Default | DnsPolicy::None) => continue,
            // The control plane and kube-proxy have to work before cluster DNS does.
            Some(_) if resolver.base == Base::Node && SYSTEM_NAMESPACES.contains(&namespace) => continue,
            Some(bypass) => vec![bypass],
            None => own_causes(pod, &resolver, cluster),
        };
        let verdict = worst(&causes);
        let key = (namespace, pod.workload());
        if verdict > workloads.get(&key).map_or(Health::Healthy, |listed| listed.verdict) {
            let workload = key.1.clone();
            let pod = pod.metadata.name.clone();
            workloads.insert(key, Workload { namespace: namespace.to_owned(), workload, pod, verdict, causes });
        }
    }
    let mut answer = Answer::of(shared_causes(cluster));
    answer.verdict = workloads.values().map(|workload| workload.verdict).fold(answer.verdict, Health::max);
    answer.workloads = Some(workloads.into_values().collect());
    answer
}

/// What concerns this pod and not every other: policies, and the faults of its node.
fn own_causes(pod: &Pod, resolver: &Resolver, cluster: &Cluster) -> Vec<Cause> {
    let nameserver = resolver.nameservers.first();
    let mut causes = nameserver.map(|nameserver| route::causes(pod, *nameserver, cluster)).unwrap_or_default();

    // Another kind of policy may allow what NetworkPolicies deny.
    let namespace = Some(pod.metadata.namespace.as_str());
    let ends = [None, namespace, Some(cluster.dns_namespace())];
    if ends.iter().any(|end| cluster.unread_policies.iter().any(|policy| policy.namespace.as_deref() == *end)) {
        causes.iter_mut().for_each(|cause| cause.verdict = Health::Unknown);
    }
    if namespace != Some(cluster.dns_namespace()) {
        causes.extend(unread_in(namespace, cluster));
    }

    let node = pod.spec.node_name.as_ref();
    let is_of_its_node = |finding: &&Finding| match finding.scope {
        Scope::Node | Scope::NodeCache | Scope::Path => node.is_some() && finding.node.as_ref() == node,
        Scope::Zone => finding.zone.is_some() && finding.zone.as_ref() == node.and_then(|node| cluster.zones.get(node)),
        Scope::Everything | Scope::Replica | Scope::Server => false,
    };
    causes.extend(findings(cluster).filter(is_of_its_node).map(cause_of_finding));
    causes
}

/// What concerns every pod that uses cluster DNS.
fn shared_causes(cluster: &Cluster) -> Vec<Cause> {
    let mut causes = Vec::new();
    match &cluster.dns.service {
        Err(why) => causes.push(Cause::unknown("DNS Service", why.to_string(), "Run again with --dns-service.")),
        Ok(None) => {
            causes.push(Cause::unknown("DNS Service", "Without one, the API shows no name server.", "Name it."))
        }
        Ok(Some(service)) if cluster.dns.has_no_ready_replica() => causes.push(Cause::faulty(
            format!("Service {service}"),
            "The DNS Service has no ready endpoints.",
            format!("Run kubectl get pods -n {}, and see why no DNS pod is Ready.", service.namespace()),
        )),
        Ok(Some(service)) if cluster.dns.endpoints_unknown => causes.push(Cause::unknown(
            format!("Service {service}"),
            "The EndpointSlices of the DNS Service cannot be read.",
            "Check your right to list and watch them.",
        )),
        Ok(Some(_)) => {}
    }
    causes.extend([None, Some(cluster.dns_namespace())].into_iter().filter_map(|end| unread_in(end, cluster)));

    let available = cluster.report.as_ref().and_then(|report| conditions::find(&report.conditions, AVAILABLE));
    if let Some(outage) = available.filter(|available| available.status == Status::False) {
        causes.push(Cause::faulty(REPORT, &outage.message, READ_THE_REPORT));
    }
    let is_felt_everywhere = |finding: &&Finding| match finding.scope {
        Scope::Everything | Scope::Replica => true,
        Scope::Node | Scope::NodeCache => finding.node.is_none(),
        Scope::Zone | Scope::Path | Scope::Server => false,
    };
    causes.extend(findings(cluster).filter(is_felt_everywhere).map(cause_of_finding));
    causes
}

fn unread_in(namespace: Option<&str>, cluster: &Cluster) -> Option<Cause> {
    let policy = cluster.unread_policies.iter().find(|policy| policy.namespace.as_deref() == namespace)?;
    let place = namespace.map_or("for the whole cluster".into(), |namespace| format!("in namespace {namespace}"));
    let problem = format!(
        "There are policies of this kind {place}. They can allow or deny DNS, and only NetworkPolicies are read."
    );
    Some(Cause::unknown(&policy.object, problem, "Ask your network plugin's own tools whether they allow the flow."))
}

fn findings(cluster: &Cluster) -> impl Iterator<Item = &Finding> {
    cluster.report.iter().flat_map(|report| &report.findings)
}

fn cause_of_finding(finding: &Finding) -> Cause {
    Cause::faulty(REPORT, format!("{} ({}).", finding.message, finding.reason), READ_THE_REPORT)
}

/// What the report does not know of the pod's node.
fn note_on_node(pod: &Pod, cluster: &Cluster) -> Option<String> {
    let Some(report) = &cluster.report else {
        return Some("No DNSReport could be read, so this says nothing of whether the servers answer.".into());
    };
    let node = pod.spec.node_name.as_ref()?;
    let Some(counts) = &report.nodes else {
        return Some(format!("The operator runs without agents, so it may not see a fault of node {node}."));
    };
    if counts.unknown_names.contains(node) {
        return Some(format!("Node {node} has no Ready agent, so the report knows nothing of it."));
    }
    let is_cut_short =
        report.more_findings.is_some() || usize::try_from(counts.unknown) != Ok(counts.unknown_names.len());
    is_cut_short.then(|| format!("The report has no room for every node. Look at the DNSNodeReport {node}."))
}
