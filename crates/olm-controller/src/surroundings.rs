//! Following the state of the cluster around us: which optional kinds it serves, its TLS profile, and rivals.

use std::sync::Arc;

use kube::api::{ApiResource, GroupVersionKind};
use olm_plan::{Index, Kind};
use operator_runtime::{Runtime, TlsSecurityProfile};
use prometheus::IntGauge;
use queueinformer::{Cache, Projection, Term, Watch};
use serde::Deserialize;
use tokio::sync::{Notify, watch};

use crate::observer::Observer;

pub(crate) struct Surroundings {
    observer: Arc<Observer>,
    changed: Arc<Notify>,
    /// The namespace and name of our pod.
    pod: Option<(String, String)>,
    /// The Deployments of other `olm-operator`s that run, as `namespace/name`.
    rivals: watch::Sender<Vec<String>>,
    rival_count: IntGauge,
    has_api_server: watch::Sender<Option<bool>>,
    _tls_profile: Cache<TlsSecurityProfile>,
}

fn api_server() -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk("config.openshift.io", "v1", "APIServer"), "apiservers")
}

fn standing_by(rivals: &[String]) -> String {
    format!("another olm-operator runs as Deployment {}: scale it to zero, and this one takes over", rivals.join(", "))
}

impl Surroundings {
    pub fn new(observer: &Arc<Observer>, runtime: &Runtime, pod: Option<(String, String)>) -> prometheus::Result<Self> {
        let changed = Arc::new(Notify::new());
        let whole = [Kind::Crd, Kind::Config, Kind::ClusterRole, Kind::ClusterRoleBinding].map(|kind| (kind, None));
        for (kind, index) in whole.into_iter().chain([(Kind::Deployment, Some(Index::OlmOperator))]) {
            let (Some(cache), changed) = (observer.caches.of(kind), changed.clone()) else { continue };
            let content = index.map_or_else(|| cache.topic_of_all(), |index| cache.topic_of_term(Term::of(index)));
            let health = cache.topic_of_health();
            cache.on_topics(move |topics| {
                if topics.contains(&content) || topics.contains(&health) {
                    changed.notify_one();
                }
            });
        }

        let rival_count =
            IntGauge::new("steward_rival_controllers", "Other olm-operators that keep this one from writing.")?;
        runtime.registry().register(Box::new(rival_count.clone()))?;
        let rivals = watch::Sender::<Vec<String>>::default();
        let (informers, seen) = (observer.informers.clone(), rivals.subscribe());
        runtime.set_readiness(move || {
            informers.ready()?;
            let rivals = seen.borrow();
            if rivals.is_empty() { Ok(()) } else { Err(standing_by(&rivals)) }
        });

        let has_api_server = watch::Sender::new(None);
        let _tls_profile = follow_tls_profile(observer, runtime.clone(), has_api_server.subscribe());
        Ok(Self { observer: observer.clone(), changed, pod, rivals, rival_count, has_api_server, _tls_profile })
    }

    /// Never returns.
    pub async fn follow(&self) {
        loop {
            self.changed.notified().await;
            self.refresh();
        }
    }

    /// Only once the CRDs are known.
    pub fn refresh(&self) {
        let caches = &self.observer.caches;
        self.observer.open_optional_kinds(|kind| {
            if matches!(kind, Kind::Config | Kind::Operator) {
                tracing::warn!(
                    "the cluster has no {} CRD, so that kind is left out; `olm-operator crds` prints it",
                    kind.name()
                );
            }
        });
        self.observer.glance(|world| {
            self.has_api_server.send_replace(Some(world.defines(&api_server())));
            if caches.of(Kind::Config).is_some_and(|config| config.is_synced()) {
                caches.set_watched(Kind::Notice, world.needs_notices());
            }
            let Some((own_namespace, own_pod)) = &self.pod else { return };
            let is_own = |namespace: &str, name: &str| namespace == own_namespace && is_pod_of(own_pod, name);
            let others = world.olm_operators().into_iter().filter(|(namespace, name)| !is_own(namespace, name));
            let rivals: Vec<_> = others.map(|(namespace, name)| format!("{namespace}/{name}")).collect();
            self.rival_count.set(rivals.len() as i64);
            if self.rivals.send_replace(rivals.clone()) != rivals && !rivals.is_empty() {
                tracing::error!("not writing, since {}", standing_by(&rivals));
            }
        });
    }

    /// Waits until we are, or are not, the only `olm-operator`.
    pub async fn until_alone(&self, alone: bool) {
        // The sender lives as long as `self`.
        let _ = self.rivals.subscribe().wait_for(|rivals| rivals.is_empty() == alone).await;
    }
}

/// A Deployment's pods are named `<deployment>-<template hash>-<suffix>`.
fn is_pod_of(pod: &str, deployment: &str) -> bool {
    pod.rsplitn(3, '-').nth(2) == Some(deployment)
}

fn follow_tls_profile(
    observer: &Observer,
    runtime: Runtime,
    served: watch::Receiver<Option<bool>>,
) -> Cache<TlsSecurityProfile> {
    #[derive(Deserialize)]
    struct ApiServer {
        #[serde(default)]
        spec: Spec,
    }
    #[derive(Deserialize, Default)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        tls_security_profile: Option<TlsSecurityProfile>,
    }
    let watch = Watch::resource(api_server()).fields("metadata.name=cluster").only_while(served);
    let cache = observer.informers.cache(watch, Projection::new(|server: ApiServer| server.spec.tls_security_profile));
    cache.on_change(move |change| runtime.set_tls_profile(change.new.cloned().unwrap_or_default()));
    cache
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_deployment_is_told_from_one_whose_name_begins_like_it() {
        assert!(is_pod_of("olm-operator-5d8f7c9b4-x2k9p", "olm-operator"));
        assert!(!is_pod_of("olm-operator-steward-5d8f7c9b4-x2k9p", "olm-operator"));
    }
}
