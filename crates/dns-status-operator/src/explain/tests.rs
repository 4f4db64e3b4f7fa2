//! The decision of `explain`, on clusters on paper.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    answer::Answer,
    cluster::{self, Cache, Cluster, UnreadPolicy},
    lookup::{HostName, Service},
    pod::Pod,
    policy::Policy,
    verdict,
};
use crate::{
    fixtures::{Layout, at, dns_ports, wire},
    one_shot::Health::{self, Faulty, Healthy, Unknown},
};

const SYSTEM: &str = "kube-system";

/// Two DNS pods that listen on `port`, and name it.
fn cluster_on(port: u16) -> Cluster {
    let dns = Layout { endpoint_ports: dns_ports("dns", "dns-tcp", port), ..Layout::kubeadm() }.snapshot(at(0));
    let ports =
        json!([{"name": "dns", "containerPort": port, "protocol": "UDP"}, {"name": "dns-tcp", "containerPort": port}]);
    let dns_pod = wire(json!({
        "metadata": {"namespace": SYSTEM, "name": "dns-1", "labels": {"k8s-app": "kube-dns"}},
        "spec": {"containers": [{"ports": ports}]},
    }));
    let labelled = |name: &str| (name.to_owned(), [("kubernetes.io/metadata.name".to_owned(), name.to_owned())].into());
    Cluster {
        replicas: cluster::replicas(&dns, &[dns_pod]),
        dns,
        caches: Vec::new(),
        namespaces: [SYSTEM, "shop", "store"].map(labelled).into(),
        policies: BTreeMap::new(),
        unread_policies: Vec::new(),
        services: Vec::new(),
        report: None,
        zones: [("node-1".into(), "east".into())].into(),
    }
}

fn web(mut spec: Value) -> Pod {
    spec["nodeName"] = "node-1".into();
    let metadata = json!({"namespace": "shop", "name": "web", "labels": {"app": "web"}});
    wire(json!({"metadata": metadata, "spec": spec, "status": {"podIP": "10.244.7.7"}}))
}

/// Isolates the pods of `shop` for egress, or the DNS pods for ingress, with these rules.
fn isolate(cluster: &mut Cluster, direction: &str, rules: &Value) {
    let namespace = if direction == "Egress" { "shop" } else { SYSTEM };
    let spec = json!({"policyTypes": [direction], direction.to_lowercase(): rules});
    let policy = Policy::from_wire(wire(json!({"metadata": {"namespace": namespace, "name": "fence"}, "spec": spec})));
    cluster.policies.entry(namespace.into()).or_default().push(policy.unwrap());
}

fn both(port: u16) -> Value {
    json!([{"protocol": "UDP", "port": port}, {"protocol": "TCP", "port": port}])
}

fn in_namespace(name: &str) -> Value {
    json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}})
}

fn block(cidr: &str) -> Value {
    json!({"ipBlock": {"cidr": cidr}})
}

#[track_caller]
fn expect(answer: &Answer, verdict: Health, words: &str) {
    let text = answer.text();
    assert!(answer.verdict == verdict && text.contains(words), "expected {verdict} and {words:?} in\n{text}");
}

/// Checks the verdict, and that the pod is Healthy once the printed rules have been added.
#[track_caller]
fn expect_and_mend(mut cluster: Cluster, pod: &Pod, direction: &str, verdict: Health, words: &str) {
    let answer = verdict::of_pod(pod, None, &cluster);
    expect(&answer, verdict, words);
    for cause in &answer.causes {
        let (_, rules) = cause.next_step.split_once('\n').unwrap();
        isolate(&mut cluster, direction, &serde_saphyr::from_str(rules).unwrap());
    }
    expect(&verdict::of_pod(pod, None, &cluster), Healthy, "");
}

#[test]
fn egress_follows_the_rules_of_the_api_and_the_printed_rule_mends_it() {
    let dns_pods = json!({"podSelector": {"matchLabels": {"k8s-app": "kube-dns"}}});
    let other_pods = json!({"namespaceSelector": {}, "podSelector": {"matchLabels": {"k8s-app": "other"}}});
    let by_expression =
        json!({"namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]}});
    let public = json!({"ipBlock": {"cidr": "0.0.0.0/0", "except": ["10.0.0.0/8"]}});
    let named = json!([{"protocol": "UDP", "port": "dns"}, {"port": "dns-tcp"}]);
    let misnamed = json!([{"protocol": "UDP", "port": "dns"}, {"port": "dns"}]);
    let range = json!([{"protocol": "UDP", "port": 5000, "endPort": 5353}, {"protocol": "TCP"}]);
    for (port, rules, verdict, words) in [
        (53, json!([]), Faulty, "shop/fence: No rule allows egress to the DNS pods on UDP port 53 and TCP port 53"),
        (53, json!([{}]), Healthy, ""),
        (53, json!([{"to": [], "ports": both(53)}]), Healthy, ""),
        (53, json!([{"to": [in_namespace(SYSTEM)]}]), Healthy, ""),
        (53, json!([{"to": [other_pods, by_expression]}]), Healthy, ""),
        (53, json!([{"to": [other_pods]}]), Faulty, ""),
        (53, json!([{"to": [in_namespace("store")], "ports": both(53)}, {"ports": both(80)}]), Faulty, ""),
        (53, json!([{"to": [dns_pods], "ports": both(53)}]), Faulty, "without a namespaceSelector"),
        (53, json!([{"ports": [{"port": 53}]}]), Faulty, "on UDP port 53. A port without a protocol"),
        (
            53,
            json!([{"ports": [{"protocol": "UDP", "port": 53}]}]),
            Faulty,
            "on TCP port 53. Answers that are too large",
        ),
        (5353, json!([{"ports": both(53)}]), Faulty, "not port 53 of the Service"),
        (5353, json!([{"ports": both(5353)}]), Healthy, ""),
        (5353, json!([{"ports": named}]), Healthy, ""),
        (5353, json!([{"ports": misnamed}]), Faulty, "on TCP port 5353"),
        (5353, json!([{"ports": range}]), Healthy, ""),
        (5353, json!([{"to": [block("10.96.0.10/32")], "ports": both(53)}]), Unknown, "the Service's address"),
        (53, json!([{"to": [block("10.244.0.0/16")]}]), Unknown, "never match a pod"),
        (53, json!([{"to": [public]}]), Faulty, ""),
    ] {
        let mut cluster = cluster_on(port);
        isolate(&mut cluster, "Egress", &rules);
        expect_and_mend(cluster, &web(json!({})), "Egress", verdict, words);
    }
}

#[test]
fn ingress_to_the_dns_pods_counts_too() {
    let on_host = json!({"hostNetwork": true, "dnsPolicy": "ClusterFirstWithHostNet"});
    for (rules, spec, verdict, words) in [
        (json!([]), json!({}), Faulty, "kube-system/fence: No rule allows ingress"),
        (json!([{"from": [{"podSelector": {}}]}]), json!({}), Faulty, ""),
        (json!([{"from": [in_namespace("shop")], "ports": both(53)}]), json!({}), Healthy, ""),
        (json!([{"from": [block("10.244.7.0/24")]}]), json!({}), Unknown, "ipBlock"),
        (json!([{"from": [in_namespace("shop")]}]), on_host.clone(), Unknown, "node's network"),
        (json!([{"ports": both(53)}]), on_host, Healthy, ""),
    ] {
        let mut cluster = cluster_on(53);
        isolate(&mut cluster, "Ingress", &rules);
        expect_and_mend(cluster, &web(spec), "Ingress", verdict, words);
    }
}

#[test]
fn a_policy_for_other_pods_or_the_other_direction_isolates_nothing() {
    for spec in [
        json!({"podSelector": {"matchLabels": {"app": "db"}}, "policyTypes": ["Egress"]}),
        json!({"policyTypes": ["Ingress"], "egress": [{"ports": both(80)}]}),
    ] {
        let mut cluster = cluster_on(53);
        let policy = Policy::from_wire(wire(json!({"metadata": {"namespace": "shop"}, "spec": spec}))).unwrap();
        cluster.policies.insert("shop".into(), vec![policy]);
        expect(&verdict::of_pod(&web(json!({})), None, &cluster), Healthy, "");
    }
}

#[test]
fn a_node_cache_is_what_the_pod_has_to_reach() {
    let to_dns_pods = json!([{"to": [in_namespace(SYSTEM)]}]);
    for (listens_on, node, direction, rules, verdict, words) in [
        ("169.254.20.10", "node-1", "Egress", json!([]), Faulty, "nameserver 169.254.20.10"),
        ("169.254.20.10", "node-1", "Egress", to_dns_pods.clone(), Unknown, "cidr: 169.254.20.10/32"),
        (
            "169.254.20.10,10.96.0.10",
            "node-1",
            "Egress",
            json!([{"to": [block("10.96.0.10/32")]}]),
            Healthy,
            "10.96.0.10",
        ),
        ("169.254.20.10", "node-2", "Egress", to_dns_pods, Healthy, "nameserver 10.96.0.10"),
        (
            "169.254.20.10",
            "node-1",
            "Ingress",
            json!([{"from": [in_namespace("shop")]}]),
            Unknown,
            "cache on TCP port 53",
        ),
    ] {
        let mut cluster = cluster_on(53);
        let addresses = listens_on.split(',').map(|address| address.parse().unwrap()).collect();
        cluster.caches.push(Cache { addresses, nodes: [node.into()].into() });
        isolate(&mut cluster, direction, &rules);
        expect_and_mend(cluster, &web(json!({})), direction, verdict, words);
    }
}

#[test]
fn a_policy_of_another_kind_at_either_end_leaves_the_answer_open() {
    for (namespace, verdict) in
        [(None, Unknown), (Some("shop"), Unknown), (Some(SYSTEM), Unknown), (Some("store"), Faulty)]
    {
        let mut cluster = cluster_on(53);
        isolate(&mut cluster, "Egress", &json!([]));
        cluster
            .unread_policies
            .push(UnreadPolicy { object: "Other dns".into(), namespace: namespace.map(String::from) });
        expect(
            &verdict::of_pod(&web(json!({})), None, &cluster),
            verdict,
            if verdict == Unknown { "Other dns" } else { "" },
        );
    }
}

#[test]
fn the_dns_policy_decides_whom_the_pod_asks() {
    let own = |nameservers: &[&str]| json!({"dnsPolicy": "None", "dnsConfig": {"nameservers": nameservers}});
    let added =
        json!({"nameservers": ["192.0.2.1", "10.96.0.10", "192.0.2.2", "192.0.2.3"], "searches": ["corp.example."]});
    for (spec, verdict, words) in [
        (json!({}), Healthy, "search shop.svc.cluster.local svc.cluster.local cluster.local"),
        (json!({"dnsConfig": added}), Healthy, "nameserver 10.96.0.10 192.0.2.1 192.0.2.2\n"),
        (json!({"dnsConfig": added}), Healthy, "cluster.local corp.example"),
        (json!({"dnsConfig": {"options": [{"name": "ndots", "value": "999"}]}}), Healthy, "ndots:15"),
        (json!({"hostNetwork": true}), Faulty, "dnsPolicy: ClusterFirstWithHostNet"),
        (json!({"hostNetwork": true, "dnsPolicy": "ClusterFirstWithHostNet"}), Healthy, ""),
        (json!({"dnsPolicy": "Default"}), Faulty, "dnsPolicy: ClusterFirst "),
        (own(&["10.96.0.10"]), Healthy, "ndots:1"),
        (own(&["192.0.2.1", "10.96.0.10"]), Faulty, "first asks 192.0.2.1"),
        (own(&["127.0.0.1"]), Unknown, "forwards"),
    ] {
        expect(&verdict::of_pod(&web(spec), None, &cluster_on(53)), verdict, words);
    }
}

#[test]
fn a_finding_counts_for_the_pods_that_feel_it() {
    for (scope, field, name, verdict) in [
        ("Node", "node", "node-1", Faulty),
        ("Node", "node", "node-2", Healthy),
        ("Zone", "zone", "east", Faulty),
        ("Zone", "zone", "west", Healthy),
        ("Replica", "node", "node-2", Faulty),
    ] {
        let finding = json!({"scope": scope, "symptom": "Slow", "reason": "R", "message": "\u{1b}[2J", "since": at(0), field: name});
        let cluster = Cluster { report: Some(wire(json!({"findings": [finding]}))), ..cluster_on(53) };
        let answer = verdict::of_pod(&web(json!({})), None, &cluster);
        expect(&answer, verdict, "without agents");
        assert!(!answer.text().contains('\u{1b}'));
    }
}

#[test]
fn a_name_finds_its_service_or_is_told_why_not() {
    let endpoints = json!([
        {"addresses": ["10.244.3.3"], "hostname": "db-0"},
        {"addresses": ["10.244.3.4"], "hostname": "db-1", "conditions": {"ready": false}},
    ]);
    let of_db = json!({"namespace": "shop", "labels": {"kubernetes.io/service-name": "db"}});
    let slices = [wire(json!({"metadata": of_db, "endpoints": endpoints}))];
    let service = |(namespace, name, spec): (&str, &str, Value)| {
        Service::from_wire(wire(json!({"metadata": {"namespace": namespace, "name": name}, "spec": spec})), &slices)
    };
    let services = [
        ("shop", "cart", json!({"clusterIPs": ["10.96.3.3"]})),
        ("store", "till", json!({"clusterIPs": ["10.96.3.4"]})),
        ("shop", "db", json!({"clusterIPs": ["None"]})),
        ("shop", "idle", json!({"clusterIPs": ["None"]})),
        ("shop", "example", json!({"type": "ExternalName", "externalName": "example.net"})),
    ];
    let cluster = Cluster { services: services.map(service).into(), ..cluster_on(53) };
    let usual = json!({"hostAliases": [{"ip": "192.0.2.1", "hostnames": ["legacy"]}]});
    let ndots_1 = json!({"dnsConfig": {"options": [{"name": "ndots", "value": "1"}]}});
    let no_search = json!({"dnsPolicy": "None", "dnsConfig": {"nameservers": ["10.96.0.10"]}});
    let outside_search = json!({"dnsConfig": {"searches": ["corp.example"]}});
    let renamed = json!({"hostname": "front"});
    let on_host = json!({"hostNetwork": true, "dnsPolicy": "ClusterFirstWithHostNet"});
    for (name, spec, verdict, queries, words) in [
        ("Cart", &usual, Healthy, 1, "cart.shop.svc.cluster.local  Service shop/cart"),
        ("till.store", &usual, Healthy, 2, "Service store/till"),
        ("till.store.svc.cluster.local", &usual, Healthy, 4, "Service store/till"),
        ("till.store.svc.cluster.local.", &usual, Healthy, 1, "Service store/till"),
        ("till", &usual, Faulty, 4, "Use the name till.store.svc.cluster.local"),
        ("till.shop", &usual, Faulty, 4, "another namespace"),
        ("till.store.svc.corp.example", &usual, Faulty, 4, "or domain"),
        ("nobody", &usual, Faulty, 4, "No Service has this name"),
        ("db", &usual, Healthy, 1, "a ready endpoint"),
        ("db-0.db", &usual, Healthy, 1, "a ready endpoint"),
        ("db-1.db", &usual, Faulty, 4, "None of its ready endpoints"),
        ("idle", &usual, Faulty, 4, "headless"),
        ("example", &usual, Healthy, 1, "an alias of example.net"),
        ("example.com", &usual, Healthy, 4, "ndots:5, 3 other queries"),
        ("legacy", &usual, Healthy, 0, "/etc/hosts"),
        ("10-244-3-3.shop.pod", &usual, Unknown, 3, "option pods"),
        ("till.store", &ndots_1, Unknown, 3, "raise ndots to 2"),
        ("cart.", &usual, Faulty, 1, "final dot"),
        ("cart", &no_search, Faulty, 1, "search path lacks"),
        ("wiki", &outside_search, Unknown, 5, "whether wiki.corp.example exists"),
        ("till", &outside_search, Unknown, 5, "Use the name till.store.svc.cluster.local"),
        ("wiki.shop.svc", &outside_search, Faulty, 5, "No Service has this name"),
        ("web", &usual, Healthy, 0, "/etc/hosts"),
        ("front", &renamed, Healthy, 0, "/etc/hosts"),
        ("web", &renamed, Faulty, 4, "No Service has this name"),
        ("web", &on_host, Faulty, 4, "No Service has this name"),
    ] {
        let answer = verdict::of_pod(&web(spec.clone()), Some(&HostName::parse(name).unwrap()), &cluster);
        expect(&answer, verdict, words);
        assert_eq!(answer.queries.len(), queries, "{name}");
    }
}

#[test]
fn each_workload_that_is_cut_off_is_listed_once_unless_it_has_opted_out() {
    let mut cluster = cluster_on(53);
    isolate(&mut cluster, "Egress", &json!([]));
    let pod = |(namespace, name, spec, phase): (&str, &str, Value, &str)| {
        let owner = json!({"kind": "ReplicaSet", "name": format!("{name}-5d4f"), "controller": true});
        let labels = json!({"pod-template-hash": "5d4f"});
        let metadata = json!({"namespace": namespace, "name": name, "labels": labels, "ownerReferences": [owner]});
        wire(json!({"metadata": metadata, "spec": spec, "status": {"phase": phase}}))
    };
    let pods = [
        ("shop", "web", json!({}), "Running"),
        ("shop", "web", json!({}), "Pending"),
        ("shop", "done", json!({}), "Succeeded"),
        ("shop", "own-resolver", json!({"dnsPolicy": "Default"}), "Running"),
        ("store", "free", json!({}), "Running"),
        ("store", "exporter", json!({"hostNetwork": true}), "Running"),
        (SYSTEM, "proxy", json!({"hostNetwork": true}), "Running"),
    ];
    let answer = verdict::of_workloads(&pods.map(pod), &cluster);
    let listed: Vec<_> = answer.workloads.iter().flatten().map(|listed| listed.workload.as_str()).collect();
    assert_eq!((answer.verdict, listed), (Faulty, vec!["Deployment/web", "Deployment/exporter"]));
}
