//! Discovery on the layouts of the common distributions.

use serde_json::{Value, json};

use super::{Snapshot, Undiscovered, service::Slice};
use crate::fixtures::{Layout, at, dns_ports, dns_service, flags, wire, workload};

fn labelled(app: &str) -> Value {
    json!({"k8s-app": app})
}

fn targets(snapshot: &Snapshot) -> Vec<String> {
    snapshot.targets.iter().map(|target| format!("{} {}", target.address, target.transport)).collect()
}

/// Asserts the Service, the workloads, and that each address is probed over both transports.
#[track_caller]
fn finds(layout: &Layout, service: &str, workloads: &[&str], addresses: &[&str]) {
    let snapshot = layout.snapshot(at(0));
    assert_eq!(snapshot.service.clone().unwrap().unwrap().to_string(), service);
    assert_eq!(snapshot.workloads.iter().map(ToString::to_string).collect::<Vec<_>>(), workloads);
    let expected: Vec<_> = addresses.iter().flat_map(|to| [format!("{to} UDP"), format!("{to} TCP")]).collect();
    assert_eq!(targets(&snapshot), expected);
}

const KUBE_DNS: &str = "kube-system/kube-dns";
const USUAL: [&str; 3] = ["10.96.0.10:53", "10.244.0.1:53", "10.244.0.2:53"];

#[test]
fn kubeadm() {
    let mut layout = Layout::kubeadm();
    layout.workloads.push(workload("DaemonSet", "kube-proxy", &labelled("kube-proxy"), 3));
    finds(&layout, KUBE_DNS, &["Deployment/coredns"], &USUAL);
}

#[test]
fn k3s() {
    let mut layout = Layout::of("Deployment", 1);
    layout.services[1]["spec"]["clusterIPs"] = json!(["10.43.0.10"]);
    finds(&layout, KUBE_DNS, &["Deployment/coredns"], &["10.43.0.10:53", "10.244.0.1:53"]);
}

#[test]
fn rke2() {
    let name = "rke2-coredns-rke2-coredns";
    let labels = |app, name| json!({"k8s-app": app, "app.kubernetes.io/name": name, "app.kubernetes.io/instance": "rke2-coredns"});
    let mut layout = Layout::kubeadm();
    layout.services[1] = dns_service("kube-system", name, "10.96.0.10", &labels("kube-dns", "rke2-coredns"));
    layout.endpoint_ports = dns_ports("udp-53", "tcp-53", 53);
    layout.services[1]["spec"]["ports"] = layout.endpoint_ports.clone();
    layout.workloads = vec![
        workload("Deployment", name, &labels("kube-dns", "rke2-coredns"), 2),
        workload("Deployment", &format!("{name}-autoscaler"), &labels("kube-dns-autoscaler", "autoscaler"), 1),
    ];
    finds(&layout, &format!("kube-system/{name}"), &[&format!("Deployment/{name}")], &USUAL);
}

#[test]
fn eks() {
    let mut layout = Layout::kubeadm();
    layout.workloads[0]["spec"]["template"]["metadata"]["labels"]["eks.amazonaws.com/component"] = "coredns".into();
    finds(&layout, KUBE_DNS, &["Deployment/coredns"], &USUAL);
}

#[test]
fn eks_auto_mode_has_no_workload() {
    let layout = Layout { workloads: vec![], pods: vec![], ..Layout::kubeadm() };
    finds(&layout, KUBE_DNS, &[], &USUAL[..1]);
    assert!(!layout.snapshot(at(0)).has_no_ready_replica());
}

#[test]
fn aks() {
    let mut layout = Layout::kubeadm();
    layout.workloads.push(workload("Deployment", "coredns-autoscaler", &labelled("coredns-autoscaler"), 1));
    finds(&layout, KUBE_DNS, &["Deployment/coredns"], &USUAL);
}

#[test]
fn gke() {
    let mut layout = Layout { containers: vec!["kubedns", "dnsmasq", "sidecar"], ..Layout::kubeadm() };
    layout.workloads =
        ["kube-dns", "kube-dns-autoscaler"].map(|name| workload("Deployment", name, &labelled(name), 2)).into();
    layout.workloads[0]["spec"]["template"]["spec"] = json!({"containers": [{"args": ["--domain=corp.example."]}]});
    finds(&layout, KUBE_DNS, &["Deployment/kube-dns"], &USUAL);
    assert_eq!(layout.snapshot(at(0)).workloads[0].domain_argument.as_deref(), Some("corp.example."));
}

#[test]
fn openshift_serves_on_another_pod_port() {
    let labels = json!({"dns.operator.openshift.io/daemonset-dns": "default"});
    let resolver = json!({"dns.operator.openshift.io/daemonset-node-resolver": ""});
    let mut layout = Layout { endpoint_ports: dns_ports("dns", "dns-tcp", 5353), ..Layout::kubeadm() };
    layout.services[1] = dns_service("openshift-dns", "dns-default", "172.30.0.10", &labels);
    layout.workloads =
        vec![workload("DaemonSet", "dns-default", &labels, 2), workload("DaemonSet", "node-resolver", &resolver, 2)];
    let addresses = ["172.30.0.10:53", "10.244.0.1:5353", "10.244.0.2:5353"];
    finds(&layout, "openshift-dns/dns-default", &["DaemonSet/dns-default"], &addresses);
}

#[test]
fn a_node_cache_and_a_load_balancer_are_no_second_dns() {
    let mut layout = Layout::kubeadm();
    layout.services.extend([
        dns_service("kube-system", "kube-dns-upstream", "10.96.4.4", &labelled("kube-dns")),
        dns_service("kube-system", "node-local-dns", "None", &labelled("node-local-dns")),
        dns_service("kube-system", "dns-from-outside", "10.96.5.5", &labelled("kube-dns")),
    ]);
    layout.workloads.push(workload("DaemonSet", "node-local-dns", &labelled("node-local-dns"), 3));
    finds(&layout, KUBE_DNS, &["Deployment/coredns"], &USUAL);
}

#[test]
fn ipv6() {
    let mut layout = Layout::of("Deployment", 1);
    layout.services[0]["spec"]["clusterIPs"] = json!(["fd00::1"]);
    layout.services[1]["spec"]["clusterIPs"] = json!(["fd00::a"]);
    layout.pods[0].ips = vec!["fd01::5".parse().unwrap()];
    finds(&layout, KUBE_DNS, &["Deployment/coredns"], &["[fd00::a]:53", "[fd01::5]:53"]);
    assert_eq!(layout.snapshot(at(0)).well_known.unwrap().address.to_string(), "fd00::1");
}

#[test]
fn dual_stack() {
    let mut layout = Layout::of("Deployment", 1);
    layout.services[1]["spec"]["clusterIPs"] = json!(["10.96.0.10", "fd00::a"]);
    layout.pods[0].ips.push("fd01::5".parse().unwrap());
    finds(
        &layout,
        KUBE_DNS,
        &["Deployment/coredns"],
        &["10.96.0.10:53", "[fd00::a]:53", "10.244.0.1:53", "[fd01::5]:53"],
    );
}

#[test]
fn an_ambiguous_cluster_lists_the_candidates_until_something_decides() {
    let mut layout = Layout::kubeadm();
    layout.services.push(dns_service("kube-system", "coredns", "10.96.0.3", &labelled("coredns")));
    let message = layout.snapshot(at(0)).service.unwrap_err().to_string();
    assert!(message.contains("kube-system/kube-dns, kube-system/coredns. Name one with --dns-service"), "{message}");

    layout.nameservers = vec!["10.96.0.10".parse().unwrap()];
    finds(&layout, KUBE_DNS, &["Deployment/coredns"], &USUAL);
    layout.overrides = flags("--dns-service kube-system/coredns").discovery;
    finds(&layout, "kube-system/coredns", &[], &["10.96.0.3:53", USUAL[1], USUAL[2]]);
}

#[test]
fn a_tenants_service_counts_only_if_it_is_named() {
    let mut layout = Layout { endpoint_ports: dns_ports("dns", "dns-tcp", 1053), pods: vec![], ..Layout::kubeadm() };
    layout.services[1] = dns_service("tenant", "kube-dns", "10.96.7.7", &labelled("kube-dns"));
    layout.services[1]["spec"]["ports"] = layout.endpoint_ports.clone();
    assert_eq!(layout.snapshot(at(0)).service, Err(Undiscovered::NotFound));

    layout.workloads.push(workload("DaemonSet", "mine", &labelled("other"), 1));
    layout.overrides = flags("--dns-service tenant/kube-dns --dns-port 1053 --workload daemonset/mine").discovery;
    finds(&layout, "tenant/kube-dns", &["DaemonSet/mine"], &["10.96.7.7:1053"]);
    layout.overrides.dns_port = Some(9153);
    assert!(matches!(layout.snapshot(at(0)).service, Err(Undiscovered::NoPort(_))));
}

#[test]
fn the_newest_service_has_an_address_and_has_settled() {
    let mut layout = Layout::kubeadm();
    layout.add_service("shop", "older", "10.96.1.1", at(-20));
    layout.add_service("shop", "newer", "10.96.1.2", at(-4));
    layout.add_service("shop", "headless", "None", at(-1));
    let newest = |second| layout.snapshot(at(second)).newest.unwrap().name.to_string();
    assert_eq!([newest(0), newest(60)], ["older.shop.svc.cluster.local.", "newer.shop.svc.cluster.local."]);
}

#[test]
fn slices_are_read_as_kube_proxy_reads_them() {
    let endpoints = json!([
        {"addresses": ["10.0.0.1", "10.0.0.9"], "targetRef": {"name": "a\u{1b}[2J"}},
        {"addresses": ["10.0.0.2"], "conditions": {"ready": false, "serving": true}},
    ]);
    let slice = |kind| Slice::from_wire(wire(json!({"addressType": kind, "ports": null, "endpoints": endpoints})));
    let [ready] = &slice("IPv4").unwrap().endpoints[..] else { panic!("expected one endpoint") };
    assert_eq!((ready.address.to_string().as_str(), ready.pod.as_deref()), ("10.0.0.1", Some(r"a\u{1b}[2J")));
    assert_eq!(slice("FQDN"), None);
}

#[test]
fn an_endpoint_port_that_cannot_be_dialled_affects_only_itself() {
    for odd in [json!(70_000), json!(-1), Value::Null] {
        let mut layout = Layout::of("Deployment", 1);
        layout.endpoint_ports[2]["port"] = odd;
        assert_eq!(targets(&layout.snapshot(at(0))), ["10.96.0.10:53 UDP", "10.96.0.10:53 TCP", "10.244.0.1:53 UDP"]);
    }
}

#[test]
fn only_services_of_the_served_namespaces_are_asked_for() {
    let mut layout = Layout::kubeadm();
    for (second, namespace, name) in [(-300, "shop", "cart"), (-200, "shop", "till"), (-100, "hidden", "safe")] {
        layout.add_service(namespace, name, "10.96.3.3", at(second));
    }
    for (served, basic) in [("default shop", "kubernetes.default"), ("shop", "cart.shop")] {
        layout.corefile.namespaces = served.split(' ').map(String::from).collect();
        let snapshot = layout.snapshot(at(0));
        let names = [snapshot.well_known, snapshot.newest].map(|record| record.unwrap().name.to_string());
        assert_eq!(names, [basic, "till.shop"].map(|name| format!("{name}.svc.cluster.local.")));
    }
}
