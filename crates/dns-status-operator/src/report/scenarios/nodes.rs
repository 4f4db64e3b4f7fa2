//! What the report makes of the agents' reports. The simulation has the agents themselves.

use conditions::Status::{False, True};
use dns_api::{Failure, FaultTarget, MAX_FINDINGS, NodeFault, Symptom, Transport};

use super::*;
use crate::discovery::{NodeView, Nodes};

fn cut_off() -> Vec<NodeFault> {
    let mut service =
        NodeFault::new(FaultTarget::Service, ([10, 96, 0, 10], 53).into(), Symptom::Failure, Transport::Udp);
    service.failure = Some(Failure::Timeout);
    let mut replicas = service.clone();
    replicas.target = FaultTarget::EveryReplica;
    replicas.address = None;
    vec![service, replicas]
}

/// Nodes `here`, where the operator runs, then `node-1` and so on, each with what `faults` gives for its number.
fn nodes(count: usize, faults: impl Fn(usize) -> Option<Vec<NodeFault>>) -> Option<Nodes> {
    let view = |number| {
        let name = if number == 0 { "here".into() } else { format!("node-{number}").into() };
        NodeView { name, zone: None, faults: faults(number).map(Arc::from) }
    };
    Some(Nodes { views: (0..count).map(view).collect(), current: true, ..Nodes::default() })
}

fn only(bad: usize) -> impl Fn(usize) -> Option<Vec<NodeFault>> {
    move |number| Some(if number == bad { cut_off() } else { Vec::new() })
}

#[test]
fn a_node_is_named_even_if_it_is_the_only_one_and_a_restart_changes_nothing() {
    for (count, bad, name) in [(1, 0, "node here"), (5, 4, "node node-4")] {
        let mut scenario = Scenario::healthy(Layout::kubeadm());
        scenario.nodes = nodes(count, only(bad));
        scenario.pass(130);
        scenario.says(DEGRADED, True, "Node_Timeout", &[name]);
        let writes = scenario.writes;
        scenario.restart();
        scenario.pass(200);
        assert_eq!((scenario.writes, &scenario.transitions), (writes, &vec!["Degraded=True".to_owned()]));
    }
}

#[test]
fn a_silent_agent_is_unknown_and_not_healthy() {
    let mut scenario = Scenario::healthy(Layout::kubeadm());
    scenario.nodes = nodes(3, |number| (number != 2).then(Vec::new));
    scenario.pass(10);
    scenario.says(DEGRADED, False, "AsExpected", &["nothing is known of some nodes"]);
    let counts = scenario.stored.nodes.unwrap();
    assert_eq!((counts.healthy, counts.unknown, counts.unknown_names), (2, 1, vec!["node-2".to_owned()]));
}

#[test]
fn a_fault_of_the_operators_node_is_no_outage_unless_the_agents_cannot_be_heard() {
    for current in [true, false] {
        let mut scenario = Scenario::healthy(Layout::kubeadm());
        scenario.nodes = nodes(3, only(0)).map(|nodes| Nodes { current, ..nodes });
        scenario.suffer(130, |_, _| Some(Failure::Timeout.into()));
        scenario.says(DEGRADED, True, "Node_Timeout", &["node here"]);
        assert_eq!(scenario.is(AVAILABLE), current);
    }
}

#[test]
fn five_thousand_nodes_make_a_small_report() {
    for (one_in, findings, reason) in [(3, MAX_FINDINGS, "Node_Timeout"), (1, 1, "Endpoint_Timeout")] {
        let mut scenario = Scenario::healthy(Layout::kubeadm());
        scenario.nodes = nodes(5000, |number| Some(if number % one_in == 0 { cut_off() } else { Vec::new() }));
        scenario.pass(10);
        scenario.second += 120;
        scenario.pass(20);
        scenario.says(DEGRADED, True, reason, &[]);
        assert_eq!((scenario.stored.findings.len(), scenario.writes), (findings, 2));
        assert!(serde_json::to_string(&scenario.stored).unwrap().len() < 16 << 10);
    }
}
