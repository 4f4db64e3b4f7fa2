//! Carries a [`Candidate`]'s decisions to the API server.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    jiff::Timestamp,
};
use kube::{
    Api, Client,
    api::{ObjectMeta, Patch},
};
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tracing::{info, warn};

use super::{
    args::ElectionArgs,
    candidate::{Candidate, Decision, RENEW_EVERY, RETRY_EVERY, TERM},
    leadership::Term,
    marks::LeaseMarks,
};
use crate::watchdog::Watchdog;

/// Short enough that a stalled renewal leaves time for another within the term.
const ATTEMPT_LIMIT: Duration = Duration::from_secs(4);

/// Where an attempt left this replica. Logged when it changes.
#[derive(PartialEq, Eq)]
enum Outcome {
    Leading,
    Following(String),
    Failing(String),
    /// The operator hangs, so another replica had better lead.
    Stalled,
}

pub(crate) struct Elector {
    leases: Api<Lease>,
    name: String,
    namespace: String,
    marks: LeaseMarks,
    candidate: Candidate,
    term: watch::Sender<Term>,
    watchdog: Watchdog,
    /// The Lease as we last wrote it, which spares the leader a read.
    written: Option<Lease>,
}

impl Elector {
    /// `client` must not be fenced by the `term` that this elector grants.
    pub(crate) fn new(
        client: Client,
        args: ElectionArgs,
        marks: LeaseMarks,
        term: watch::Sender<Term>,
        watchdog: Watchdog,
    ) -> Self {
        let operator = marks.operator;
        let namespace = args.leader_elect_resource_namespace.unwrap_or_else(|| client.default_namespace().to_owned());
        let host = ["POD_NAME", "HOSTNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        // The suffix keeps two processes on one host apart.
        let identity = format!("{}_{:016x}", host.as_deref().unwrap_or(operator), fastrand::u64(..));
        let name = args.leader_elect_resource_name.unwrap_or_else(|| operator.to_owned());
        info!(identity, lease = format!("{namespace}/{name}"), "leader election is on");
        let leases = Api::namespaced(client, &namespace);
        Self { leases, name, namespace, marks, candidate: Candidate::new(identity), term, watchdog, written: None }
    }

    /// Competes for the Lease, and renews it, until dropped.
    pub(crate) async fn campaign(&mut self) -> std::convert::Infallible {
        let mut reported = None;
        loop {
            let outcome = match timeout(ATTEMPT_LIMIT, self.attempt()).await {
                Ok(Ok(outcome)) => Some(outcome),
                // Another replica wrote first. The next read says which.
                Ok(Err(kube::Error::Api(status))) if status.code == 409 => None,
                Ok(Err(kube::Error::Api(status))) => Some(Outcome::Failing(status.message)),
                Ok(Err(error)) => Some(Outcome::Failing(error.to_string())),
                Err(_) => Some(Outcome::Failing("the API server did not answer".into())),
            };
            let pause = if outcome == Some(Outcome::Leading) { RENEW_EVERY } else { RETRY_EVERY };
            if let Some(outcome) = outcome.filter(|outcome| reported.as_ref() != Some(outcome)) {
                self.report(&outcome);
                reported = Some(outcome);
            }
            sleep(pause).await;
        }
    }

    async fn attempt(&mut self) -> kube::Result<Outcome> {
        if self.watchdog.is_stalled() {
            return Ok(Outcome::Stalled);
        }
        let current = match self.written.take() {
            Some(lease) => Some(lease),
            None => self.leases.get_opt(&self.name).await?,
        };
        let spec = current.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
        let now = Instant::now();
        if let Decision::Follow { leader } = self.candidate.decide(spec.as_ref(), now) {
            self.term.send_replace(Term::Standby);
            return Ok(Outcome::Following(leader));
        }
        let claim = self.candidate.claim(spec.as_ref(), Timestamp::now());
        let written = match current {
            Some(lease) => self.update(&lease, claim).await,
            None => {
                let metadata = ObjectMeta { name: Some(self.name.clone()), ..self.marks.metadata() };
                self.leases.create(&Default::default(), &Lease { metadata, spec: Some(claim) }).await
            }
        };
        // Somebody changed or deleted the Lease, and may lead by now. Our clock may say otherwise, since it need not
        // have counted the time for which the machine was suspended.
        if matches!(&written, Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409)) {
            self.term.send_replace(Term::Standby);
        }
        self.written = Some(written?);
        self.term.send_replace(Term::Until(now + TERM));
        Ok(Outcome::Leading)
    }

    /// Writes `spec` unless the Lease has changed since `read`.
    async fn update(&self, read: &Lease, spec: LeaseSpec) -> kube::Result<Lease> {
        let metadata = ObjectMeta { resource_version: read.metadata.resource_version.clone(), ..self.marks.metadata() };
        let patch = json!({ "metadata": metadata, "spec": spec });
        self.leases.patch(&self.name, &Default::default(), &Patch::Merge(patch)).await
    }

    /// Ends the term, then frees the Lease so that a standby need not wait for it to run out.
    pub(crate) async fn resign(self) {
        self.term.send_replace(Term::Standby);
        match timeout(ATTEMPT_LIMIT, self.release()).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => warn!(%error, "cannot release the Lease; it will run out"),
            Err(_) => warn!("cannot release the Lease in time; it will run out"),
        }
    }

    async fn release(&self) -> kube::Result<()> {
        // Read afresh each time: a renewal that was cut short may still land.
        while let Some(lease) = self.leases.get_opt(&self.name).await?
            && lease.spec.as_ref().is_some_and(|spec| self.candidate.holds(spec))
        {
            match self.update(&lease, LeaseSpec { holder_identity: Some(String::new()), ..Default::default() }).await {
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                result => return result.map(|_| info!("released the Lease")),
            }
        }
        Ok(())
    }

    fn report(&self, outcome: &Outcome) {
        match outcome {
            Outcome::Leading => info!("leading: this replica holds the Lease"),
            Outcome::Following(leader) => info!(leader, "standing by: another replica holds the Lease"),
            Outcome::Stalled => warn!("the operator hangs, so this replica lets the Lease run out"),
            Outcome::Failing(error) => warn!(
                error,
                "cannot use Lease {}/{}, and will not write without it; check that the API server is reachable, \
                 the namespace exists, and this account may get, create and patch leases there",
                self.namespace,
                self.name
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicU16, Ordering},
    };

    use kube::client::Body;
    use tokio::runtime::{Builder, Handle};

    use super::*;
    use crate::{election::Leadership, watchdog::STALL_LIMIT};

    /// Campaigns against a server whose Lease is free, and which answers with the code that is returned.
    fn campaign(operator: Handle) -> (Leadership, Arc<AtomicU16>) {
        let code = Arc::new(AtomicU16::new(200));
        let answer = code.clone();
        let server = tower::service_fn(move |_: http::Request<Body>| {
            let code = answer.load(Ordering::Relaxed);
            let body = if code == 200 { json!({"metadata": {}}) } else { json!({"status": "Failure", "code": code}) };
            async move { http::Response::builder().status(code).body(Body::from(body.to_string().into_bytes())) }
        });
        let (term, leadership) = Leadership::contested();
        let client = Client::new(server, "default");
        let marks = LeaseMarks { operator: "test", roles: Vec::new() };
        let mut elector = Elector::new(client, ElectionArgs::default(), marks, term, Watchdog::new(operator));
        tokio::spawn(async move { elector.campaign().await });
        (leadership, code)
    }

    #[tokio::test(start_paused = true)]
    async fn a_conflict_ends_the_term_at_once_and_an_outage_lets_it_run_out() {
        for (refusal, leads_for) in [(409, RENEW_EVERY), (404, RENEW_EVERY), (500, TERM)] {
            let (leadership, code) = campaign(Handle::current());
            leadership.acquired().await;
            let start = Instant::now();
            code.store(refusal, Ordering::Relaxed);
            leadership.lost().await;
            assert_eq!(start.elapsed(), leads_for, "{refusal}");
        }
    }

    #[test]
    fn an_operator_that_hangs_loses_the_lease() {
        let hanging = Builder::new_current_thread().build().unwrap();
        Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(async {
            let (leadership, _) = campaign(hanging.handle().clone());
            leadership.acquired().await;
            assert!(timeout(STALL_LIMIT, leadership.lost()).await.is_err());
            assert!(timeout(TERM + RENEW_EVERY, leadership.lost()).await.is_ok());
        });
    }
}
