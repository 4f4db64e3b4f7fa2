//! The engine's snapshot, as the [`Cluster`] that `olm-csv-plan` reads.

use std::{cell::Cell, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use olm_csv_plan::{Cluster, CopyContent, Discovery, Inputs, Issued, Kind, Meta, Object, Scope, Target};
use queueinformer::{ObjectKey, Term};
use reconciler::{Snapshot, Unknown};

use crate::{
    caches, copies,
    lookups::{Answer, GroupVersionKind, Question, Sources},
};

/// Runs a decision of `olm-csv-plan` on a snapshot.
pub(crate) fn with_inputs<T>(
    sources: &Sources,
    snapshot: &Snapshot<'_, Sources>,
    decide: impl FnOnce(&Inputs<'_>) -> T,
) -> T {
    let cluster = CachedCluster { sources, snapshot, unknown_copies: Cell::new(0) };
    decide(&Inputs { cluster: &cluster, settings: &sources.settings, now: snapshot.now() })
}

/// Runs a decision on the caches as they are. Also returns the reason to distrust the result, if there is any.
pub(crate) fn peek<T>(sources: &Sources, decide: impl FnOnce(&Inputs<'_>) -> T) -> (T, Option<Unknown>) {
    reconciler::peek(|snapshot| with_inputs(sources, snapshot, decide))
}

struct CachedCluster<'a> {
    sources: &'a Sources,
    snapshot: &'a Snapshot<'a, Sources>,
    unknown_copies: Cell<usize>,
}

impl Cluster for CachedCluster<'_> {
    fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<Arc<dyn Object>> {
        self.snapshot.get(self.sources.caches.of(kind)?, &ObjectKey::new(namespace, name))
    }

    fn list(&self, kind: Kind, scope: Scope<'_>) -> Vec<Arc<dyn Object>> {
        let Some(cache) = self.sources.caches.of(kind) else { return Vec::new() };
        match scope {
            Scope::All => self.snapshot.all(cache),
            Scope::Namespace(namespace) => self.snapshot.in_namespace(cache, namespace),
            Scope::Index(index) => {
                if let Some(candidates) = caches::unreadable_candidates(index) {
                    self.snapshot.require_readable(cache, candidates);
                }
                self.snapshot.find(cache, Term::of(index))
            }
        }
    }

    fn serves(&self, kind: Kind) -> bool {
        let Some(cache) = self.sources.caches.of(kind) else { return false };
        self.snapshot.require_synced(cache);
        self.sources.caches.is_watched(kind)
    }

    /// Pods only ever add a cause to a wait, so a plan goes ahead without those that we cannot read.
    fn pods(&self, namespace: &str, selector: &LabelSelector) -> Vec<Arc<dyn Object>> {
        if Selector::try_from(selector.clone()).is_err() {
            return Vec::new();
        }
        let Ok(selector) = serde_json::to_string(selector) else {
            return Vec::new();
        };
        match self.snapshot.ask(Question::Pods { namespace: namespace.into(), selector }) {
            Some(Answer::Pods(pods)) => {
                self.snapshot.depend_on(pods.topic_of_all());
                pods.all()
            }
            _ => Vec::new(),
        }
    }

    fn copy_content(&self, copy: &Meta) -> CopyContent {
        self.sources.copies.get(copy).unwrap_or_else(|| {
            // Beyond `FEW` unknown copies, one list request reads them all, so more questions would only take memory.
            if self.unknown_copies.get() <= copies::FEW {
                self.unknown_copies.update(|count| count + 1);
                self.snapshot.ask(Question::Copy(copy.target()));
            }
            CopyContent::default()
        })
    }

    fn server_version(&self, minimum: &str) -> Option<String> {
        self.sources.known_version(minimum).or_else(|| match self.snapshot.ask(Question::ServerVersion) {
            Some(Answer::ServerVersion(version)) => version.clone(),
            _ => None,
        })
    }

    fn discover(&self, group: &str, version: &str, kind: &str) -> Discovery {
        let kind = GroupVersionKind { group: group.into(), version: version.into(), kind: kind.into() };
        if self.sources.is_known_served(&kind) {
            return Discovery::Served;
        }
        match self.snapshot.ask(Question::Discover(kind)) {
            Some(Answer::Discovery(answer)) => answer.clone(),
            _ => Discovery::Unavailable,
        }
    }

    fn read_live(&self, target: &Target) -> Option<Arc<Meta>> {
        match self.snapshot.ask(Question::Metadata(target.clone())) {
            Some(Answer::Metadata(meta)) => meta.clone(),
            _ => None,
        }
    }

    fn has_group_live(&self, namespace: &str) -> bool {
        !matches!(self.snapshot.ask(Question::HasGroup(namespace.into())), Some(Answer::HasGroup(false)))
    }

    fn issue(&self, namespace: &str, service: &str) -> Arc<Issued> {
        match self.snapshot.ask(Question::Certificate { namespace: namespace.into(), service: service.into() }) {
            Some(Answer::Certificate(issued)) => issued.clone(),
            _ => Arc::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use kube::{Client, client::Body};
    use olm_csv_plan::{Index, Settings};
    use queueinformer::{Informers, Metrics};
    use reconciler::Waker;
    use serde_json::json;

    use super::*;
    use crate::caches::Caches;

    #[tokio::test]
    async fn an_undecodable_object_spoils_just_the_reads_that_it_could_be_part_of() {
        let silent = tower::service_fn(|_| std::future::pending::<Result<http::Response<Body>, Infallible>>());
        let client = Client::new(silent, "default");
        let metrics = Metrics::new(&Default::default()).unwrap();
        let informers = Informers::new(client.clone(), &metrics, Default::default());
        let caches = Caches::start(&informers, |_| true);
        let sources = Sources::new(client, informers, caches, Settings::default(), Waker::none());

        let labels = json!({"olm.owner": "app.v1", "olm.owner.namespace": "a", "olm.owner.kind": Kind::Csv.name()});
        let metadata = json!({"namespace": "a", "name": "odd", "resourceVersion": "1", "labels": labels});
        let binding = json!({"metadata": metadata, "roleRef": 7, "subjects": 7});
        sources.caches.of(Kind::RoleBinding).unwrap().record(&binding.to_string()).unwrap();
        for (scope, is_spoilt) in [
            (Scope::All, true),
            (Scope::Namespace("a"), true),
            (Scope::Namespace("b"), false),
            (Scope::Index(Index::LabelledOwner(Kind::Csv.name(), "a", "app.v1")), true),
            (Scope::Index(Index::LabelledOwner(Kind::Csv.name(), "a", "other.v1")), false),
            (Scope::Index(Index::User("a", "anyone")), true),
            (Scope::Index(Index::User("b", "anyone")), false),
        ] {
            let (_, unknown) = peek(&sources, |inputs| inputs.cluster.list(Kind::RoleBinding, scope));
            assert_eq!(matches!(unknown, Some(Unknown::Unreadable(..))), is_spoilt, "{scope:?}: {unknown:?}");
        }
    }
}
