//! Every question to every target, at a bounded rate.

use std::{cell::Cell, collections::BTreeSet, net::SocketAddr, sync::Arc, time::Duration};

use dns_api::{Failure, NameKind, TargetKind, Transport};
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep_until};

use super::{
    Fault, ProbeArgs, Question, Target,
    exchange::{self, Reply},
};
use crate::discovery::Snapshot;

/// What one target made of one kind of name.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub target: Arc<Target>,
    /// Of several external names, the first that failed, or else the last.
    pub question: Arc<Question>,
    pub result: Result<(), Fault>,
    /// How long the reply took, if there was one.
    pub latency: Option<Duration>,
}

impl Outcome {
    pub fn failure(&self) -> Option<Failure> {
        self.result.err().map(|fault| fault.failure)
    }

    /// The result in one word.
    pub fn label(&self) -> &'static str {
        self.failure().map_or("Success", Into::into)
    }
}

#[derive(Debug, Default)]
pub struct Round {
    /// Sorted by target and kind of name. A target that gave no reply at all was not asked its further questions.
    pub outcomes: Vec<Outcome>,
    /// Whether nothing on the cluster network, DNS or not, gave any sign of life.
    pub cut_off: bool,
}

pub struct Prober {
    args: ProbeArgs,
    tries: usize,
    next_slot: Cell<Instant>,
}

impl Prober {
    /// A query that times out is sent up to `tries` times.
    pub fn new(args: &ProbeArgs, tries: usize) -> Self {
        Self { args: args.clone(), tries, next_slot: Cell::new(Instant::now()) }
    }

    pub async fn round(&self, snapshot: &Snapshot) -> Round {
        let in_cluster = [(NameKind::Cluster, &snapshot.well_known), (NameKind::Newest, &snapshot.newest)]
            .into_iter()
            .filter_map(|(kind, record)| Some(Question::for_service(kind, record.as_ref()?)));
        let external = self.args.external_name.iter().map(Question::external);
        let questions: Vec<_> = in_cluster.chain(external).map(Arc::new).collect();
        let servers = BTreeSet::from_iter(&self.args.probe_server).into_iter().flat_map(|address| {
            [Transport::Udp, Transport::Tcp].map(|over| Arc::new(Target::bare(TargetKind::Server, *address, over)))
        });

        let mut outcomes = stream::iter(snapshot.targets.iter().cloned().chain(servers))
            .map(|target| self.examine(target, &questions))
            .buffer_unordered(self.args.probe_concurrency.into())
            .concat()
            .await;
        outcomes.sort_unstable_by(|a, b| (&a.target, a.question.kind).cmp(&(&b.target, b.question.kind)));
        Round { cut_off: self.is_cut_off(&outcomes, snapshot.api_address).await, outcomes }
    }

    async fn examine(&self, target: Arc<Target>, questions: &[Arc<Question>]) -> Vec<Outcome> {
        let mut outcomes: Vec<Outcome> = Vec::new();
        for question in questions {
            let same_kind = |earlier: &Outcome| earlier.question.kind == question.kind;
            if outcomes.first().is_some_and(|first| first.latency.is_none())
                || outcomes.last().is_some_and(|last| same_kind(last) && last.result.is_err())
            {
                break;
            }
            outcomes.pop_if(|last| same_kind(last));
            let Reply { result, latency } = self.ask(&target, question).await;
            outcomes.push(Outcome { target: target.clone(), question: question.clone(), result, latency });
        }
        outcomes
    }

    async fn ask(&self, target: &Target, question: &Question) -> Reply {
        let address = if target.kind == TargetKind::Server { Some(target.address) } else { self.route(target.address) };
        let Some(address) = address else { return Failure::Unreachable.into() };
        for _ in 0..self.tries {
            let slot = self.next_slot.get().max(Instant::now());
            self.next_slot.set(slot + Duration::from_secs(1) / self.args.probe_rate);
            sleep_until(slot).await;
            let reply = exchange::ask(address, target.transport, question, self.args.probe_timeout).await;
            if reply.result != Err(Failure::Timeout.into()) {
                return reply;
            }
        }
        Failure::Timeout.into()
    }

    /// Where to dial for a discovered address, if anywhere.
    fn route(&self, address: SocketAddr) -> Option<SocketAddr> {
        match self.args.redirect.as_slice() {
            [] => Some(address),
            redirects => redirects.iter().find(|(from, _)| *from == address.ip()).map(|(_, to)| *to),
        }
    }

    async fn is_cut_off(&self, outcomes: &[Outcome], api_address: Option<SocketAddr>) -> bool {
        let mut discovered = outcomes.iter().filter(|outcome| outcome.target.kind != TargetKind::Server).peekable();
        let silent = |outcome: &Outcome| matches!(outcome.failure(), Some(Failure::Timeout | Failure::Unreachable));
        if discovered.peek().is_none() || !discovered.all(silent) {
            return false;
        }
        match api_address.and_then(|address| self.route(address)) {
            Some(address) => !exchange::is_reachable(address, self.args.probe_timeout).await,
            None => true,
        }
    }
}
