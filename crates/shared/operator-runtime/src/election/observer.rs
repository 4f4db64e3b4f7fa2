//! Keeps a process that elects no leader from writing while another process holds a Lease for the same job.
//!
//! The usual case is a controller that somebody starts on a laptop, against a cluster that already runs one.

use std::{collections::BTreeMap, convert::Infallible, future::pending, pin::pin};

use futures::StreamExt;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kube::{
    Api, Client, ResourceExt,
    runtime::watcher::{self, Event, watcher},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tracing::{debug, info, warn};

use super::{
    candidate::{RETRY_EVERY, duration, holder},
    leadership::Term,
    marks::LeaseMarks,
};
use crate::client::is_in_pod;

pub(crate) struct Observer {
    leases: Api<Lease>,
    marks: LeaseMarks,
    term: watch::Sender<Term>,
}

impl Observer {
    pub(crate) fn new(client: Client, marks: LeaseMarks, term: watch::Sender<Term>) -> Self {
        // Any tenant can make a Lease. That must not stop the cluster's controller, so a pod trusts only its namespace.
        let leases = if is_in_pod() { Api::default_namespaced(client) } else { Api::all(client) };
        Self { leases, marks, term }
    }

    /// Grants and ends the term as Leases are freed and taken, until dropped.
    pub(crate) async fn observe(self) -> Infallible {
        let mut events = pin!(watcher(self.leases, watcher::Config::default().labels(&self.marks.selector())));
        let mut claims = Claims::default();
        let mut is_listed = false;
        let mut held: Option<String> = None;
        loop {
            let event = tokio::select! {
                event = events.next() => event,
                // No event says that a Lease has run out.
                () = sleep(RETRY_EVERY), if held.is_some() => None,
            };
            match event {
                Some(Ok(Event::InitApply(lease) | Event::Apply(lease))) => {
                    claims.note(&self.marks, lease, Instant::now())
                }
                Some(Ok(Event::InitDone)) => is_listed = true,
                // Deleting a Lease does not end its holder's term, so the last claim is waited out.
                Some(Ok(Event::Init | Event::Delete(_))) | None => {}
                Some(Err(error)) if is_forbidden(&error) => {
                    info!("this account may not watch Leases, so it cannot tell whether another controller holds one");
                    self.term.send_replace(Term::Unlimited);
                    return pending().await;
                }
                Some(Err(error)) => {
                    debug!(%error, "cannot watch Leases");
                    sleep(RETRY_EVERY).await;
                }
            }
            if !is_listed {
                continue;
            }
            let now_held = claims.held(Instant::now());
            if now_held != held {
                match &now_held {
                    Some(lease) => warn!(lease, "standing by: another controller holds a Lease for the same job"),
                    None => info!("the other controller's Lease is free, so this one takes over"),
                }
            }
            held = now_held;
            self.term.send_replace(if held.is_some() { Term::Standby } else { Term::Unlimited });
        }
    }
}

fn is_forbidden(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchStartFailed};
    matches!(error, InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status)) if status.code == 403)
}

/// The latest claim on each Lease, by `namespace/name`, and when we first saw that claim.
#[derive(Default)]
struct Claims(BTreeMap<String, (LeaseSpec, Instant)>);

impl Claims {
    fn note(&mut self, marks: &LeaseMarks, lease: Lease, now: Instant) {
        let key = format!("{}/{}", lease.namespace().unwrap_or_default(), lease.name_any());
        let claim = lease.spec.unwrap_or_default();
        if holder(&claim).is_none() || !marks.shares_a_role_with(&lease.metadata) {
            self.0.remove(&key);
        } else if self.0.get(&key).is_none_or(|(seen, _)| *seen != claim) {
            self.0.insert(key, (claim, now));
        }
    }

    /// A Lease whose latest claim has not run out.
    fn held(&self, now: Instant) -> Option<String> {
        let mut live = self.0.iter().filter(|(_, (claim, since))| now.duration_since(*since) < duration(claim));
        live.next().map(|(key, _)| key.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn lease(holder: &str, roles: &[&'static str], renewal: i32) -> Lease {
        let metadata = LeaseMarks { operator: "test", roles: roles.into() }.metadata();
        let spec =
            LeaseSpec { holder_identity: Some(holder.into()), lease_transitions: Some(renewal), ..Default::default() };
        Lease { metadata, spec: Some(spec) }
    }

    #[test]
    fn only_a_live_claim_for_one_of_our_roles_counts() {
        let ours = LeaseMarks { operator: "test", roles: vec!["csv"] };
        let start = Instant::now();
        let mut claims = Claims::default();
        for (second, seen, is_held, case) in [
            (0, lease("other", &["catalog"], 0), false, "another role"),
            (1, lease("other", &["catalog", "csv"], 0), true, "our role"),
            (15, lease("other", &["catalog", "csv"], 0), true, "not run out yet"),
            (16, lease("other", &["catalog", "csv"], 0), false, "run out"),
            (17, lease("other", &["catalog", "csv"], 1), true, "renewed"),
            (18, lease("", &["catalog", "csv"], 1), false, "released"),
        ] {
            let now = start + Duration::from_secs(second);
            claims.note(&ours, seen, now);
            assert_eq!(claims.held(now).is_some(), is_held, "{case}");
        }
    }
}
