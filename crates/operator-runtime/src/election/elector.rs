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
    ElectionArgs, Term,
    candidate::{Candidate, Decision, RENEW_EVERY, RETRY_EVERY, TERM},
};

/// Short enough that a stalled renewal leaves time for another within the term.
const ATTEMPT_LIMIT: Duration = Duration::from_secs(4);

/// Where an attempt left this replica. Logged when it changes.
#[derive(PartialEq, Eq)]
enum Standing {
    Leading,
    Following(String),
    Failing(String),
}

pub(crate) struct Elector {
    leases: Api<Lease>,
    name: String,
    namespace: String,
    candidate: Candidate,
    term: watch::Sender<Term>,
    /// The Lease as we last wrote it, which spares the leader a read.
    written: Option<Lease>,
}

impl Elector {
    /// `client` must not be fenced by the `term` that this elector grants.
    pub(crate) fn new(client: Client, args: ElectionArgs, operator: &str, term: watch::Sender<Term>) -> Self {
        let namespace = args.leader_elect_resource_namespace.unwrap_or_else(|| client.default_namespace().to_owned());
        let host = ["POD_NAME", "HOSTNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        // The suffix keeps two processes on one host apart.
        let identity = format!("{}_{:016x}", host.as_deref().unwrap_or(operator), fastrand::u64(..));
        let name = args.leader_elect_resource_name.unwrap_or_else(|| operator.to_owned());
        info!(identity, lease = format!("{namespace}/{name}"), "leader election is on");
        let leases = Api::namespaced(client, &namespace);
        Self { leases, name, namespace, candidate: Candidate::new(identity), term, written: None }
    }

    /// Competes for the Lease, and renews it, until dropped.
    pub(crate) async fn campaign(&mut self) -> std::convert::Infallible {
        let mut reported = None;
        loop {
            let standing = match timeout(ATTEMPT_LIMIT, self.attempt()).await {
                Ok(Ok(standing)) => Some(standing),
                // Another replica wrote first. The next read says which.
                Ok(Err(kube::Error::Api(status))) if status.code == 409 => None,
                Ok(Err(kube::Error::Api(status))) => Some(Standing::Failing(status.message)),
                Ok(Err(error)) => Some(Standing::Failing(error.to_string())),
                Err(_) => Some(Standing::Failing("the API server did not answer".into())),
            };
            let pause = if standing == Some(Standing::Leading) { RENEW_EVERY } else { RETRY_EVERY };
            if let Some(standing) = standing.filter(|standing| reported.as_ref() != Some(standing)) {
                self.report(&standing);
                reported = Some(standing);
            }
            sleep(pause).await;
        }
    }

    async fn attempt(&mut self) -> kube::Result<Standing> {
        let current = match self.written.take() {
            Some(lease) => Some(lease),
            None => self.leases.get_opt(&self.name).await?,
        };
        let spec = current.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
        let now = Instant::now();
        if let Decision::Follow { leader } = self.candidate.decide(spec.as_ref(), now) {
            self.term.send_replace(Term::Standby);
            return Ok(Standing::Following(leader));
        }
        let claim = self.candidate.claim(spec.as_ref(), Timestamp::now());
        self.written = Some(match current {
            Some(lease) => self.update(&lease, claim).await?,
            None => {
                let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
                self.leases.create(&Default::default(), &Lease { metadata, spec: Some(claim) }).await?
            }
        });
        self.term.send_replace(Term::Until(now + TERM));
        Ok(Standing::Leading)
    }

    /// Writes `spec` unless the Lease has changed since `read`.
    async fn update(&self, read: &Lease, spec: LeaseSpec) -> kube::Result<Lease> {
        let patch = json!({ "metadata": { "resourceVersion": read.metadata.resource_version }, "spec": spec });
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

    fn report(&self, standing: &Standing) {
        match standing {
            Standing::Leading => info!("leading: this replica holds the Lease"),
            Standing::Following(leader) => info!(leader, "standing by: another replica holds the Lease"),
            Standing::Failing(error) => warn!(
                error,
                "cannot use Lease {}/{}, and will not write without it; check that the API server is reachable, \
                 the namespace exists, and this account may get, create and patch leases there",
                self.namespace,
                self.name
            ),
        }
    }
}
