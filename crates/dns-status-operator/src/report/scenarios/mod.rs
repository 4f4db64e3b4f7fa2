//! Ways in which DNS health reports have misled people, replayed on a simulated clock with default settings.

mod corefile;
mod nodes;
mod outages;
mod restraint;
mod rollouts;

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use conditions::{Condition, Status};
use dns_api::DnsReportStatus;
use dns_probe::{Fault, Prober, QuestionKind, Round, Sockets, Target, Thresholds};
use openshift_api::{AVAILABLE, DEGRADED, PROGRESSING};
use testbed::dns::{Server, Zone};

use super::judge::Judge;
use crate::{
    coredns_metrics::Reading,
    discovery::{Nodes, Snapshot},
    fixtures::{Layout, at, flags, options, scripted_round},
    probe::{self, ProbeArgs},
};

/// The operator without its I/O: a cluster on paper, the judge, and a stored report.
struct Scenario {
    layout: Layout,
    nodes: Option<Nodes>,
    readings: BTreeMap<IpAddr, Reading>,
    second: i64,
    judge: Judge,
    stored: DnsReportStatus,
    writes: usize,
    /// Every change of Available, Progressing or Degraded since the healthy start, as `Type=Status`.
    transitions: Vec<String>,
}

impl Scenario {
    fn new(layout: Layout) -> Self {
        let stored = DnsReportStatus::default();
        Self {
            layout,
            nodes: None,
            readings: BTreeMap::new(),
            second: 0,
            judge: Self::judge(&stored),
            stored,
            writes: 0,
            transitions: Vec::new(),
        }
    }

    fn healthy(layout: Layout) -> Self {
        let mut scenario = Self::new(layout);
        scenario.pass(10);
        assert_eq!([AVAILABLE, PROGRESSING, DEGRADED].map(|type_| scenario.is(type_)), [true, false, false]);
        Self { writes: 0, ..scenario }
    }

    fn judge(stored: &DnsReportStatus) -> Judge {
        Judge::resume(stored.clone(), &options("--node-name here"))
    }

    fn restart(&mut self) {
        self.judge = Self::judge(&self.stored);
    }

    /// Lets time pass, a round every ten seconds, with every query answered.
    fn pass(&mut self, seconds: i64) {
        self.suffer(seconds, |_, _| None);
    }

    fn suffer(&mut self, seconds: i64, fault: impl Fn(&Target, QuestionKind) -> Option<Fault>) {
        for _ in 0..seconds / 10 {
            self.take(&scripted_round(&self.layout.snapshot(at(self.second)), &fault));
        }
    }

    fn take(&mut self, round: &Round) {
        let now = at(self.second);
        let snapshot =
            Snapshot { nodes: self.nodes.clone(), readings: self.readings.clone(), ..self.layout.snapshot(now) };
        let verdict = self.judge.weigh(&snapshot, round, now).clone();
        if let Some(status) = self.stored.updated_to(verdict.clone()) {
            for (was, is) in self.stored.conditions.iter().zip(&status.conditions).take(3) {
                self.transitions.extend((was.status != is.status).then(|| format!("{}={}", is.type_, is.status)));
            }
            self.stored = serde_json::from_value(serde_json::json!(status)).unwrap();
            self.writes += 1;
            assert_eq!(self.stored.updated_to(verdict), None, "planning again after a write must write nothing");
        }
        self.second += 10;
    }

    fn condition(&self, type_: &str) -> &Condition {
        conditions::find(&self.stored.conditions, type_).unwrap()
    }

    fn is(&self, type_: &str) -> bool {
        self.condition(type_).is_true()
    }

    #[track_caller]
    fn says(&self, type_: &str, status: Status, reason: &str, words: &[&str]) {
        let found = self.condition(type_);
        assert_eq!((found.status, found.reason.as_str()), (status, reason), "{found:#?}");
        assert!(words.iter().all(|word| found.message.contains(word)), "{words:?} in {found:#?}");
    }

    fn version(&self, name: &str) -> &str {
        &self.stored.versions.iter().find(|entry| entry.name == name).unwrap().version
    }
}

/// Two replicas and their Service on loopback, for the scenarios that need real queries.
struct Live {
    scenario: Scenario,
    zone: Zone,
    replicas: [Server; 2],
    service: Server,
    args: ProbeArgs,
    prober: Prober<Sockets>,
}

impl Live {
    async fn start(more_flags: &str) -> Self {
        let zone = Zone::default();
        zone.insert("default", "kubernetes", [10, 96, 0, 1].into());
        zone.insert("kube-system", "kube-dns", [10, 96, 0, 10].into());
        let replicas = [Server::start(&zone).await.unwrap(), Server::start(&zone).await.unwrap()];
        let service = Server::in_front_of(&replicas).await.unwrap();
        let routes = [("10.96.0.10", &service), ("10.244.0.1", &replicas[0]), ("10.244.0.2", &replicas[1])];
        let routes = routes.map(|(ip, server)| format!("--redirect {ip}={}", server.address())).join(" ");
        let args = flags(&format!("--probe-timeout 400ms {routes} {more_flags}")).probes;
        let prober = args.prober(1, Thresholds::default());
        Self { scenario: Scenario::healthy(Layout::kubeadm()), zone, replicas, service, args, prober }
    }

    async fn rounds(&mut self, count: usize) -> Arc<Round> {
        let mut round = Round::default();
        for _ in 0..count {
            round =
                probe::round(&mut self.prober, &self.scenario.layout.snapshot(at(self.scenario.second)), &self.args)
                    .await;
            self.scenario.take(&round);
        }
        Arc::new(round)
    }

    /// One healthy round, after which the report knows that forwarding works and has nothing more to write.
    async fn settle(&mut self) {
        self.rounds(1).await;
        self.scenario.writes = 0;
    }

    /// Restarts the operator, which leaves it nothing but the stored report.
    fn restart(&mut self) {
        self.scenario.restart();
        self.prober = self.args.prober(1, Thresholds::default());
        self.prober.expect_forwarding(self.scenario.judge.forwarding());
    }

    /// Enough rounds to establish a fault, and one more after the time that Degraded waits.
    async fn outlast_the_delay(&mut self) {
        self.rounds(3).await;
        assert!(!self.scenario.is(DEGRADED), "too early");
        self.scenario.second += 120;
        self.rounds(1).await;
    }
}
