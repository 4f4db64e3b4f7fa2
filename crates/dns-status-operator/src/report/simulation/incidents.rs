//! One fault at a time, of any kind and anywhere.

use std::time::Duration;

use dns_api::{Finding, Scope, Symptom};

use super::{
    network::{Harm, Place},
    *,
};

const INCIDENTS: u64 = 1000;
/// Ten minutes, within which Degraded has to rise.
const PATIENCE_ROUNDS: usize = 60;

fn incident(dice: &mut Rng, nodes: u8, replicas: &[u8]) -> (Place, Harm) {
    let node = dice.u8(..nodes);
    let replica = *dice.choice(replicas).unwrap();
    let places = [
        Place::NodeEgress(node),
        Place::NodeUplink(node),
        Place::NodeProxy(node),
        Place::NodeCache(node),
        Place::Replica(replica),
        Place::Path(node, replica),
        Place::Zone(zone_of(node)),
        Place::AllReplicas,
        Place::AllProxies,
        Place::Upstream,
        Place::BeyondUpstreamCache,
        Place::NodeUpstream(node),
        Place::OtherFamily,
        Place::ConnectionTracking(node),
    ];
    let harms =
        [Harm::Silence, Harm::Loss(0.2 + 0.3 * dice.f64()), Harm::Delay(Duration::from_millis(dice.u64(400..1900)))];
    match dice.choice(places).unwrap() {
        place @ Place::ConnectionTracking(_) => (place, Harm::Silence),
        place @ (Place::Upstream | Place::BeyondUpstreamCache | Place::NodeUpstream(_) | Place::OtherFamily) => {
            (place, dice.choice([Harm::Silence, Harm::Errors(1.0), Harm::Errors(0.5)]).unwrap())
        }
        place => (place, dice.choice(harms).unwrap()),
    }
}

fn names(finding: &Finding, place: Place) -> bool {
    let is = |name: &Option<String>, prefix: &str, number: u8| *name == Some(format!("{prefix}-{number}"));
    match place {
        Place::NodeEgress(node) | Place::NodeUplink(node) | Place::NodeProxy(node) => {
            finding.scope == Scope::Node && is(&finding.node, "node", node)
        }
        Place::NodeCache(node) => finding.scope == Scope::NodeCache && is(&finding.node, "node", node),
        Place::Replica(node) => finding.scope == Scope::Replica && is(&finding.pod, "dns", node),
        Place::Path(from, to) => {
            finding.scope == Scope::Path && is(&finding.node, "node", from) && is(&finding.pod, "dns", to)
        }
        Place::Zone(zone) => finding.scope == Scope::Zone && is(&finding.zone, "zone", zone),
        Place::AllReplicas => finding.scope == Scope::Everything && finding.reason.starts_with("Endpoint_"),
        Place::AllProxies => finding.scope == Scope::Everything && finding.reason.starts_with("Service_"),
        Place::Upstream | Place::BeyondUpstreamCache => {
            finding.scope == Scope::Everything && finding.symptom == Symptom::Forwarding
        }
        Place::NodeUpstream(node) => finding.symptom == Symptom::Forwarding && is(&finding.node, "node", node),
        Place::OtherFamily => finding.scope == Scope::Everything && finding.symptom == Symptom::AddressFamily,
        Place::ConnectionTracking(node) => {
            finding.symptom == Symptom::StaleConnectionTracking && is(&finding.node, "node", node)
        }
    }
}

/// What the report said wrongly, if it did not name the culprit and nobody else a minute after Degraded rose. Alerts
/// wait longer than that.
fn misjudgement(seed: u64) -> Option<String> {
    let mut dice = Rng::with_seed(seed);
    let nodes = dice.u8(6..=9);
    // Neighbouring numbers are in different zones, as a spread constraint would have it.
    let start = dice.u8(..nodes);
    let count = dice.u8(2..=4);
    let mut replicas: Vec<_> = (start..start + count).map(|node| node % nodes).collect();
    if replicas.iter().all(|node| zone_of(*node) == zone_of(start)) {
        replicas[1] = 1;
    }
    let (place, harm) = incident(&mut dice, nodes, &replicas);
    let operator_node = dice.u8(..nodes);
    let with_caches = matches!(place, Place::NodeCache(_) | Place::NodeUpstream(_)) || dice.u8(..4) == 0;
    let mut cluster = Cluster::new(dice.fork(), nodes, &replicas, operator_node, with_caches);
    assert!(cluster.status.findings.is_empty(), "seed {seed} starts unwell");

    cluster.model.borrow_mut().fault = Some((place, harm));
    for _ in 0..PATIENCE_ROUNDS {
        if !cluster.is_degraded() {
            cluster.pass(1);
        }
    }
    cluster.pass(6);
    let findings = &cluster.status.findings;
    let right = cluster.is_degraded() && matches!(findings.as_slice(), [only] if names(only, place));
    let said: Vec<_> = findings.iter().map(|finding| &finding.message).collect();
    (!right).then(|| {
        format!(
            "seed {seed}: {place:?} {harm:?}, {nodes} nodes, replicas {replicas:?}, operator {operator_node}: {said:?}"
        )
    })
}

#[test]
fn the_report_names_the_culprit_of_99_incidents_in_100() {
    let wrong: Vec<_> = (first_seed()..first_seed() + INCIDENTS).filter_map(misjudgement).collect();
    println!("{} of {INCIDENTS} incidents were misjudged\n{}", wrong.len(), wrong.join("\n"));
    assert!(wrong.len() as u64 <= INCIDENTS / 100);
}
