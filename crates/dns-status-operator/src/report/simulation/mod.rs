//! The operator and its agents, with their real probers, histories, plans and join, on a model of a network and a
//! simulated clock. Everything is at its default, and everything follows from a seed.

mod incidents;
mod network;
mod week;

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, sync::Arc};

use dns_api::{DnsProbePlanSpec, DnsReportStatus};
use dns_probe::{Prober, Question};
use fastrand::Rng;
use futures::executor::block_on;
use openshift_api::DEGRADED;

use self::network::{FromNode, Model, zone_of};
use super::{Options, judge::Judge};
use crate::{
    agent::{NodeProber, Verdict},
    discovery::{NodeView, Nodes, Snapshot},
    fixtures::{Layout, Replica, at, long_ago, options},
    plan, probe,
};

/// Rounds are this many seconds apart.
const ROUND: i64 = 10;

/// The seed of the first case, which `STEWARD_FIRST_SEED` changes.
fn first_seed() -> u64 {
    std::env::var("STEWARD_FIRST_SEED").map_or(0, |seed| seed.parse().unwrap())
}

struct Agent {
    prober: NodeProber<FromNode>,
    verdict: Verdict,
}

struct Cluster {
    layout: Layout,
    model: Rc<RefCell<Model>>,
    options: Options,
    operator_node: u8,
    /// `None` while its node is down.
    operator: Option<(Prober<FromNode>, Judge)>,
    agents: Vec<Option<Agent>>,
    snapshot: Snapshot,
    questions: Vec<Arc<Question>>,
    plan: DnsProbePlanSpec,
    status: DnsReportStatus,
    second: i64,
}

impl Cluster {
    /// Nodes `node-0` and so on in three zones, with replicas on the nodes of these numbers.
    fn new(dice: Rng, nodes: u8, replicas: &[u8], operator_node: u8, with_caches: bool) -> Self {
        // Agents take the start of their rotation from the thread's generator.
        fastrand::seed(dice.get_seed());
        let mut layout = Layout::of("Deployment", replicas.len().try_into().unwrap());
        layout.pods = replicas.iter().map(|node| Replica::new(*node, "coredns:1", long_ago())).collect();
        let view = |node| NodeView {
            name: format!("node-{node}").into(),
            zone: Some(format!("zone-{}", zone_of(node)).into()),
            faults: None,
        };
        let cache_addresses = Vec::from_iter(with_caches.then_some([169, 254, 20, 10].into()));
        let views = Nodes { views: (0..nodes).map(view).collect(), current: true, cache_addresses };
        let mut cluster = Self {
            snapshot: Snapshot { nodes: Some(views), ..layout.snapshot(at(0)) },
            layout,
            model: Rc::new(RefCell::new(Model {
                dice,
                replicas: Vec::new(),
                fault: None,
                kept_ports: BTreeMap::new(),
            })),
            options: options(&format!("--node-name node-{operator_node}")),
            operator_node,
            operator: None,
            agents: (0..nodes).map(|_| None).collect(),
            questions: Vec::new(),
            plan: DnsProbePlanSpec::default(),
            status: DnsReportStatus::default(),
            second: 0,
        };
        cluster.layout_changed();
        (0..nodes).for_each(|node| cluster.boot(node));
        cluster.pass(2);
        cluster
    }

    fn layout_changed(&mut self) {
        self.snapshot = Snapshot { nodes: self.snapshot.nodes.take(), ..self.layout.snapshot(at(self.second)) };
        self.questions = probe::questions(&self.snapshot, &self.options.probes, at(self.second));
        let ready = self.layout.pods.iter().filter(|pod| pod.ready);
        self.model.borrow_mut().replicas = ready.map(|pod| (pod.ips[0], pod.node[5..].parse().unwrap())).collect();
    }

    /// Starts what runs on a node.
    fn boot(&mut self, node: u8) {
        let network = || FromNode(node, self.model.clone());
        let thresholds = self.options.pace.thresholds;
        let prober = NodeProber::new(network(), thresholds, Vec::new());
        self.agents[usize::from(node)] = Some(Agent { prober, verdict: Verdict::default() });
        if node == self.operator_node {
            let judge = Judge::resume(self.status.clone(), &self.options);
            let mut prober = Prober::new(network(), thresholds);
            prober.expect_forwarding(judge.forwarding());
            self.operator = Some((prober, judge));
        }
    }

    fn views(&mut self) -> &mut [NodeView] {
        &mut self.snapshot.nodes.as_mut().unwrap().views
    }

    fn pass(&mut self, rounds: usize) {
        for _ in 0..rounds {
            let now = at(self.second);
            if let Some((prober, judge)) = &mut self.operator {
                let round = block_on(prober.round(&self.snapshot.targets, &self.questions));
                self.status = judge.weigh(&self.snapshot, &round, now).clone();
                self.plan =
                    plan::plan(&self.snapshot, judge.sample(), &self.status, &self.options.probes, self.options.pace);
            }
            for (agent, view) in self.agents.iter_mut().zip(&mut self.snapshot.nodes.as_mut().unwrap().views) {
                if let Some(Agent { prober, verdict }) = agent {
                    let seen = block_on(prober.round(&self.plan, now));
                    view.faults = verdict.weigh(seen, prober.is_calm()).map(Arc::from);
                }
            }
            self.second += ROUND;
        }
    }

    fn is_degraded(&self) -> bool {
        conditions::find(&self.status.conditions, DEGRADED).unwrap().is_true()
    }
}
