//! What an agent asks in a round, and what it makes of the answers.

use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use dns_api::{
    DnsProbePlanSpec, FaultTarget, MAX_PLANNED_NAMES, MAX_PLANNED_TARGETS, NodeFault, TargetKind, Transport,
};
use dns_probe::{History, Network, Prober, Question, QuestionKind, Target, Thresholds, parse_name};
use jiff::Timestamp;

use crate::probe::{faults_in, kept_port_faults, outside_name_faults};

/// How many replicas are asked in a round while all is well.
const REPLICAS_PER_ROUND: usize = 4;
/// A cache that has never answered is looked for once in this many rounds. Not every node need have one.
const CACHE_SEARCH_ROUNDS: usize = 6;
/// While forwarding works, it is tested once in this many rounds.
const FORWARDING_ROUNDS: usize = 6;

pub struct NodeProber<N> {
    prober: Prober<N>,
    history: History,
    /// What the kubelet tells this node's pods to ask.
    nameservers: Vec<IpAddr>,
    caches_found: BTreeSet<IpAddr>,
    rounds: usize,
    /// Where in the list of replicas the next sample begins. The first sample begins anywhere, so that nodes spread
    /// their load.
    rotation: usize,
}

impl<N: Network> NodeProber<N> {
    pub fn new(network: N, thresholds: Thresholds, nameservers: Vec<IpAddr>) -> Self {
        Self {
            prober: Prober::new(network, thresholds),
            history: History::new(thresholds),
            nameservers,
            caches_found: BTreeSet::new(),
            rounds: 0,
            rotation: fastrand::usize(..MAX_PLANNED_TARGETS),
        }
    }

    /// Whether nothing has lately gone wrong, not even one query.
    pub fn is_calm(&self) -> bool {
        self.prober.is_calm() && self.history.is_calm()
    }

    /// Probes once, and gives the faults that have lasted.
    pub async fn round(&mut self, plan: &DnsProbePlanSpec, now: Timestamp) -> Vec<NodeFault> {
        let Ok(name) = parse_name(&plan.name) else { return Vec::new() };
        let Some(answer) = plan.answer else { return Vec::new() };
        let from_kept_port = Question::for_address(QuestionKind::KeptPort, name.clone(), answer);
        let question = Arc::new(Question::for_address(QuestionKind::Cluster, name, answer));
        let planned = plan.targets.iter().take(MAX_PLANNED_TARGETS);
        let mut targets: Vec<_> = planned.map(|to| Target::bare(to.kind, to.address, to.transport)).collect();
        let replicas = addresses(&targets, TargetKind::Endpoint);

        self.look_for_caches(&targets, &question).await;
        let sample = self.sample(&replicas);
        targets.retain(|target| match target.kind {
            TargetKind::Service => true,
            TargetKind::Endpoint => sample.contains(&target.address.ip()),
            TargetKind::Server => self.caches_found.contains(&target.address.ip()),
        });
        self.add_nameserver(&mut targets);
        let mut questions = vec![question, Arc::new(from_kept_port)];
        questions.extend(self.outside_questions(plan, now));
        self.rounds += 1;

        let targets: Vec<_> = targets.into_iter().map(Arc::new).collect();
        self.prober.expect_forwarding(plan.forwarding.unwrap_or_default());
        self.history.record(&self.prober.round(&targets, &questions).await, false, now);
        let faults = [faults_in, kept_port_faults, outside_name_faults].into_iter().flat_map(|of| of(&self.history));
        summarize(faults.map(|(fault, _)| fault).collect(), replicas.len())
    }

    /// The questions about forwarding that are due. A node cache forwards by itself, so the operator cannot speak for
    /// it.
    fn outside_questions(&self, plan: &DnsProbePlanSpec, now: Timestamp) -> Vec<Arc<Question>> {
        if !self.rounds.is_multiple_of(FORWARDING_ROUNDS) && !self.history.has_lately_failed(QuestionKind::External) {
            return Vec::new();
        }
        let built_in = [Question::root(), Question::uncached(now)].into_iter();
        let built_in = built_in.filter(|question| question.has_to_work(plan.forwarding.unwrap_or_default()));
        let names = plan.external_names.iter().take(MAX_PLANNED_NAMES).filter_map(|name| parse_name(name).ok());
        built_in.chain(names.map(Question::external)).map(|question| Arc::new(question.sparing_replicas())).collect()
    }

    /// A few replicas in turn, or all of them at the start and at any sign of trouble.
    fn sample(&mut self, replicas: &BTreeSet<IpAddr>) -> BTreeSet<IpAddr> {
        if self.rounds == 0 || !self.is_calm() || replicas.len() <= REPLICAS_PER_ROUND {
            return replicas.clone();
        }
        self.rotation = (self.rotation + REPLICAS_PER_ROUND) % replicas.len();
        replicas.iter().cycle().skip(self.rotation).take(REPLICAS_PER_ROUND).copied().collect()
    }

    async fn look_for_caches(&mut self, planned: &[Target], question: &Question) {
        let possible = addresses(planned, TargetKind::Server);
        self.caches_found.retain(|address| possible.contains(address));
        if !self.rounds.is_multiple_of(CACHE_SEARCH_ROUNDS) {
            return;
        }
        for target in planned.iter().filter(|to| to.kind == TargetKind::Server && to.transport == Transport::Udp) {
            let address = target.address.ip();
            if !self.caches_found.contains(&address) && !self.prober.network().ask(target, question).await.is_lost() {
                self.caches_found.insert(address);
            }
        }
    }

    /// A name server of this node's pods that is not the Service is the node's cache, whether it has answered or not.
    fn add_nameserver(&self, targets: &mut Vec<Target>) {
        let Some(first) = self.nameservers.first() else { return };
        if !targets.is_empty() && targets.iter().all(|target| target.address.ip() != *first) {
            let over = |transport| Target::bare(TargetKind::Server, SocketAddr::new(*first, 53), transport);
            targets.extend([Transport::Udp, Transport::Tcp].map(over));
        }
    }
}

fn addresses(targets: &[Target], kind: TargetKind) -> BTreeSet<IpAddr> {
    targets.iter().filter(|target| target.kind == kind).map(|target| target.address.ip()).collect()
}

/// Says once what holds for every replica, so that the report does not change when the replicas do.
fn summarize(mut faults: Vec<NodeFault>, replicas: usize) -> Vec<NodeFault> {
    let of_replicas = || faults.iter().filter(|fault| fault.target == FaultTarget::Replica);
    let faulty: BTreeSet<_> = of_replicas().filter_map(|fault| fault.address).map(|address| address.ip()).collect();
    let mildest = of_replicas().max_by_key(|fault| fault.symptom).cloned();
    if replicas > 1
        && faulty.len() == replicas
        && let Some(mut every) = mildest
    {
        every.target = FaultTarget::EveryReplica;
        every.address = None;
        faults.retain(|fault| fault.target != FaultTarget::Replica);
        faults.push(every);
    }
    faults.truncate(MAX_PLANNED_TARGETS);
    faults
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, time::Duration};

    use dns_api::{Failure, PlannedTarget};
    use dns_probe::Reply;
    use futures::executor::block_on;

    use super::*;
    use crate::fixtures::at;

    const CACHE: [u8; 4] = [169, 254, 20, 10];

    #[derive(Default)]
    struct Wire {
        dead: RefCell<Vec<IpAddr>>,
        asked: RefCell<Vec<IpAddr>>,
    }

    impl Network for &Wire {
        async fn ask(&self, target: &Target, _: &Question) -> Reply {
            self.asked.borrow_mut().push(target.address.ip());
            if self.dead.borrow().contains(&target.address.ip()) {
                Failure::Timeout.into()
            } else {
                Reply::after(Duration::from_millis(1), Ok(()))
            }
        }
    }

    fn plan(replicas: u8) -> DnsProbePlanSpec {
        let endpoints = (1..=replicas).map(|host| (TargetKind::Endpoint, [10, 244, 0, host]));
        let all = [(TargetKind::Service, [10, 96, 0, 10]), (TargetKind::Server, CACHE)].into_iter().chain(endpoints);
        DnsProbePlanSpec {
            name: "kubernetes.default.svc.cluster.local".into(),
            answer: Some([10, 96, 0, 1].into()),
            targets: all.map(|(kind, ip)| PlannedTarget::new(kind, (ip, 53).into(), Transport::Udp)).collect(),
            ..DnsProbePlanSpec::default()
        }
    }

    fn after(rounds: i64, prober: &mut NodeProber<&Wire>, plan: &DnsProbePlanSpec) -> Vec<FaultTarget> {
        let faults = (0..rounds).map(|round| block_on(prober.round(plan, at(round * 10)))).collect::<Vec<_>>().pop();
        faults.unwrap().iter().map(|fault| fault.target).collect()
    }

    #[test]
    fn at_rest_it_asks_a_few_replicas_and_comes_round_to_all() {
        let wire = Wire::default();
        let plan = plan(16);
        let mut prober = NodeProber::new(&wire, Thresholds::default(), Vec::new());
        after(1, &mut prober, &plan);
        wire.asked.take();
        after(4, &mut prober, &plan);
        let asked = wire.asked.take();
        assert_eq!((asked.len(), BTreeSet::from_iter(asked).len()), (4 * (3 + REPLICAS_PER_ROUND), 2 + 16));

        wire.dead.borrow_mut().push([10, 244, 0, 7].into());
        assert_eq!(after(6, &mut prober, &plan), [FaultTarget::Replica]);
        wire.dead.replace((1..=16).map(|host| [10, 244, 0, host].into()).collect());
        assert_eq!(after(3, &mut prober, &plan), [FaultTarget::EveryReplica]);
    }

    #[test]
    fn a_planned_cache_counts_once_it_has_answered_and_the_pods_name_server_always() {
        let wire = Wire::default();
        let plan = plan(2);
        let mut prober = NodeProber::new(&wire, Thresholds::default(), vec![[10, 96, 0, 10].into()]);
        for (dead, expected) in [(true, vec![]), (false, vec![]), (true, vec![FaultTarget::NodeCache])] {
            wire.dead.replace(Vec::from_iter(dead.then_some(CACHE.into())));
            assert_eq!(after(7, &mut prober, &plan), expected);
        }
        let mut told_to_use_it = NodeProber::new(&wire, Thresholds::default(), vec![CACHE.into()]);
        assert_eq!(after(3, &mut told_to_use_it, &plan), [FaultTarget::NodeCache]);
    }
}
