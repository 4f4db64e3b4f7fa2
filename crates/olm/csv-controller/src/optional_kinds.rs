//! Watching each optional kind only while the cluster serves it and we need it, OpenShift's TLS profile included.

use std::{sync::Arc, time::Duration};

use kube::api::{ApiResource, GroupVersionKind};
use olm_csv_plan::Kind;
use operator_runtime::{Runtime, TlsSecurityProfile};
use queueinformer::{Cache, Projection, Watch};
use reconciler::Unknown;
use serde::Deserialize;
use tokio::sync::{Notify, watch};

use crate::{cluster::peek, lookups::Sources};

/// When a CRD is deleted, its watch may fail for a moment before we stop it.
const FAILURE_GRACE: Duration = Duration::from_secs(5);

pub(crate) struct OptionalKinds<'a> {
    sources: &'a Sources,
    changed: Arc<Notify>,
    has_api_server: watch::Sender<Option<bool>>,
    _tls_profile: Cache<TlsSecurityProfile>,
}

impl<'a> OptionalKinds<'a> {
    pub fn new(sources: &'a Sources, runtime: &Runtime) -> Self {
        let changed = sources.caches.changes_to(&[(Kind::Crd, None), (Kind::Config, None)]);
        let has_api_server = watch::Sender::new(None);
        let _tls_profile = follow_tls_profile(sources, runtime.clone(), has_api_server.subscribe());
        Self { sources, changed, has_api_server, _tls_profile }
    }

    /// Never returns. Call it only once the CRDs are known.
    pub async fn follow(&self) {
        loop {
            self.refresh();
            self.changed.notified().await;
        }
    }

    fn refresh(&self) {
        for kind in watch_those_served(self.sources) {
            if matches!(kind, Kind::Config | Kind::Operator) {
                let name = kind.name();
                tracing::warn!(
                    "the cluster has no {name} CRD, so that kind is left out; `olm-operator crds` prints it"
                );
            }
        }
        self.has_api_server.send_replace(Some(is_served(self.sources, &api_server())));
        if let (is_needed, None) = peek(self.sources, |inputs| inputs.needs_notices()) {
            self.sources.caches.set_watched(Kind::Notice, is_needed);
        }
    }
}

/// Starts or stops the watch of each kind as its CRD comes or goes. Returns the kinds that are newly found missing.
pub(crate) fn watch_those_served(sources: &Sources) -> Vec<Kind> {
    let mut missing = Vec::new();
    for kind in sources.caches.optional_kinds().filter(|kind| *kind != Kind::Notice) {
        let is_served = is_served(sources, &kind.resource());
        if sources.caches.set_watched(kind, is_served) && !is_served {
            missing.push(kind);
        }
    }
    missing
}

/// Fails while a kind that the cluster serves cannot be watched, since the plans that read it then wait.
pub(crate) fn readiness(sources: &Sources) -> Result<(), String> {
    for cache in sources.caches.optional_kinds().filter_map(|kind| sources.caches.of(kind)) {
        if let Some(trouble) = cache.trouble()
            && cache.failing_for().is_some_and(|time| time > FAILURE_GRACE)
        {
            return Err(trouble);
        }
    }
    Ok(())
}

/// A CRD that we cannot decode is there all the same, and its objects must not be taken for absent.
fn is_served(sources: &Sources, resource: &ApiResource) -> bool {
    let (is_defined, unknown) = peek(sources, |inputs| inputs.defines(resource));
    is_defined || matches!(unknown, Some(Unknown::Unreadable(..)))
}

fn api_server() -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk("config.openshift.io", "v1", "APIServer"), "apiservers")
}

fn follow_tls_profile(
    sources: &Sources,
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
    let cache = sources.informers.cache(watch, Projection::new(|server: ApiServer| server.spec.tls_security_profile));
    cache.on_change(move |change| runtime.set_tls_profile(change.new.cloned().unwrap_or_default()));
    cache
}
