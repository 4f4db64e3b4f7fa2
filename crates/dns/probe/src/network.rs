//! How queries travel.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use dns_api::{Failure, TargetKind};
use tokio::{
    net::UdpSocket,
    sync::Semaphore,
    time::{Instant, sleep_until},
};

use crate::{Fault, Question, QuestionKind, Target, exchange};

/// What came of a query.
#[derive(Clone, Copy, Debug)]
pub struct Reply {
    /// Whether it was the right answer.
    pub result: Result<(), Fault>,
    /// How long the reply took, if there was one at all.
    pub latency: Option<Duration>,
}

impl Reply {
    /// A reply that came, right or wrong.
    pub fn after(latency: Duration, result: Result<(), Fault>) -> Self {
        Self { result, latency: Some(latency) }
    }

    /// How it failed, if it did.
    pub fn failure(&self) -> Option<Failure> {
        self.result.err().map(|fault| fault.failure)
    }

    /// The result in one word.
    pub fn label(&self) -> &'static str {
        self.failure().map_or("Success", Into::into)
    }

    /// Whether nothing came back.
    pub fn is_lost(&self) -> bool {
        self.latency.is_none()
    }
}

/// The lack of a reply.
impl From<Failure> for Reply {
    fn from(failure: Failure) -> Self {
        Self { result: Err(failure.into()), latency: None }
    }
}

/// What carries queries: [`Sockets`], or a model of a network.
pub trait Network {
    /// Sends one query, and waits a bounded time for its reply.
    fn ask(&self, target: &Target, question: &Question) -> impl Future<Output = Reply>;
}

/// The limits of [`Sockets`].
#[derive(Clone, Debug, PartialEq)]
pub struct SocketOptions {
    /// How long to wait for one reply.
    pub timeout: Duration,
    /// How often a query that times out is sent.
    pub tries: u8,
    /// The most queries to send in a second.
    pub rate: u32,
    /// The most queries to have open at once.
    pub concurrency: u16,
    /// Where to dial in place of a discovered IP. If there are any, a discovered IP without one is not dialled.
    pub redirects: Vec<(IpAddr, SocketAddr)>,
}

impl Default for SocketOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(2), tries: 1, rate: 200, concurrency: 64, redirects: Vec::new() }
    }
}

/// The real network, at a bounded rate.
pub struct Sockets {
    options: SocketOptions,
    open: Semaphore,
    next_slot: Cell<Instant>,
    /// The socket for [`QuestionKind::KeptPort`], by the address that it sends to.
    kept: RefCell<BTreeMap<SocketAddr, Arc<UdpSocket>>>,
}

impl Sockets {
    /// Opens nothing until it is asked.
    pub fn new(options: SocketOptions) -> Self {
        let open = Semaphore::new(options.concurrency.max(1).into());
        Self { options, open, next_slot: Cell::new(Instant::now()), kept: RefCell::default() }
    }

    /// Whether anything is at a discovered address: it accepts a TCP connection, or turns it down.
    pub async fn reaches(&self, address: SocketAddr) -> bool {
        match self.redirected(address) {
            Some(address) => exchange::is_reachable(address, self.options.timeout).await,
            None => false,
        }
    }

    async fn exchange(&self, address: SocketAddr, target: &Target, question: &Question) -> Reply {
        if question.kind != QuestionKind::KeptPort {
            return exchange::ask(address, target.transport, question, self.options.timeout).await;
        }
        let kept = self.kept.borrow().get(&address).cloned();
        let socket = match kept {
            Some(socket) => socket,
            None => {
                let Ok(socket) = exchange::bind_for(address).await else { return Failure::Unreachable.into() };
                self.kept.borrow_mut().entry(address).or_insert(Arc::new(socket)).clone()
            }
        };
        exchange::ask_from(&socket, address, question, self.options.timeout).await
    }

    /// Where to dial for a discovered address, if anywhere.
    fn redirected(&self, address: SocketAddr) -> Option<SocketAddr> {
        match self.options.redirects.as_slice() {
            [] => Some(address),
            redirects => redirects.iter().find(|(from, _)| *from == address.ip()).map(|(_, to)| *to),
        }
    }
}

impl Network for Sockets {
    async fn ask(&self, target: &Target, question: &Question) -> Reply {
        let given = target.kind == TargetKind::Server;
        let address = if given { Some(target.address) } else { self.redirected(target.address) };
        let Some(address) = address else { return Failure::Unreachable.into() };
        let _open = self.open.acquire().await;
        for _ in 0..self.options.tries {
            let slot = self.next_slot.get().max(Instant::now());
            self.next_slot.set(slot + Duration::from_secs(1) / self.options.rate.max(1));
            sleep_until(slot).await;
            // Boxed, so that the many queries which wait for their turn stay small.
            let reply = Box::pin(self.exchange(address, target, question)).await;
            if reply.failure() != Some(Failure::Timeout) {
                return reply;
            }
        }
        Failure::Timeout.into()
    }
}
