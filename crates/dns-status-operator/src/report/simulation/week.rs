//! A week in which nothing is wrong: there are rollouts, reboots and edits of the Corefile, one query in a thousand is lost, and the upstream
//! resolver fails one in two hundred.

use openshift_api::UPGRADEABLE;

use super::{
    network::{Harm, Place},
    *,
};
use crate::coredns_metrics::Reading;

const WEEK: i64 = 7 * 24 * 3600;
const NODES: u8 = 4;

impl Cluster {
    #[track_caller]
    fn pass_undegraded(&mut self, rounds: usize) {
        for _ in 0..rounds {
            self.pass(1);
            let upgradeable = conditions::find(&self.status.conditions, UPGRADEABLE).unwrap();
            let blames_the_corefile = upgradeable.reason.starts_with("Corefile");
            assert!(!self.is_degraded() && !blames_the_corefile, "at second {}: {:#?}", self.second, self.status);
            self.snapshot.readings.clear();
        }
    }

    /// Replaces the replicas one by one. Each old one stops a round before its endpoint goes.
    fn roll_out(&mut self, dice: &mut Rng) {
        for updated in 0..self.layout.pods.len() {
            self.layout.workloads[0]["status"]["updatedReplicas"] = updated.into();
            let taken: Vec<_> = self.layout.pods.iter().map(|pod| pod.name.clone()).collect();
            let free = (0..NODES).filter(|node| !taken.contains(&format!("dns-{node}"))).collect::<Vec<_>>();
            self.layout.pods.push(Replica::new(dice.choice(free).unwrap(), "coredns:1", at(self.second)).unready());
            self.layout_changed();
            self.pass_undegraded(2);
            self.layout.pods.last_mut().unwrap().ready = true;
            self.layout_changed();
            let old = self.layout.pods.remove(0);
            self.model.borrow_mut().fault = Some((Place::Replica(old.node[5..].parse().unwrap()), Harm::Silence));
            self.pass_undegraded(1);
            self.model.borrow_mut().fault = None;
            self.layout_changed();
        }
        self.layout.workloads[0]["status"]["updatedReplicas"] = self.layout.pods.len().into();
        self.layout_changed();
    }

    /// Each replica reloads an edited Corefile at some time within two and a half minutes.
    fn edit_corefile(&mut self, dice: &mut Rng) {
        let reloads: Vec<_> = self.layout.pods.iter().map(|pod| (pod.ips[0], dice.u8(1..=15))).collect();
        for round in 0..30 {
            for (replica, reloads_in) in &reloads {
                let checksum = Some(if round < *reloads_in { "old" } else { "new" }.to_owned());
                self.snapshot.readings.insert(*replica, Reading { checksum, ..Reading::default() });
            }
            self.pass_undegraded(1);
        }
    }

    /// A node goes down without warning. Its pods pass for Ready for 50 s, and are unready for 90 s more, in the last 40
    /// of which its agent runs before its network is up.
    fn reboot(&mut self, node: u8) {
        self.agents[usize::from(node)] = None;
        self.operator.take_if(|_| node == self.operator_node);
        self.model.borrow_mut().fault = Some((Place::NodeUplink(node), Harm::Silence));
        self.pass_undegraded(5);
        self.views()[usize::from(node)].faults = None;
        self.set_ready(node, false);
        self.pass_undegraded(5);
        self.boot(node);
        self.pass_undegraded(4);
        self.model.borrow_mut().fault = None;
        self.set_ready(node, true);
    }

    fn set_ready(&mut self, node: u8, ready: bool) {
        for pod in self.layout.pods.iter_mut().filter(|pod| pod.node == format!("node-{node}")) {
            pod.ready = ready;
            pod.ready_changed = at(self.second);
        }
        self.layout_changed();
    }
}

#[test]
fn a_healthy_week_is_never_degraded() {
    let mut dice = Rng::with_seed(first_seed());
    let mut cluster = Cluster::new(dice.fork(), NODES, &[1, 2], 0, false);
    let mut rollouts = 0;
    let mut reboots = 0;
    while cluster.second < WEEK {
        cluster.pass_undegraded(dice.usize(6..720));
        if dice.u8(..3) == 0 {
            cluster.roll_out(&mut dice);
            cluster.edit_corefile(&mut dice);
            rollouts += 1;
        } else {
            cluster.reboot(dice.u8(..NODES));
            reboots += 1;
        }
    }
    println!("{rollouts} rollouts and {reboots} reboots");
    assert!(rollouts > 20 && reboots > 50);
}
