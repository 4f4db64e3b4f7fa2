//! Other catalog operators. Two catalog operators would each make a plan for every Subscription, so this role
//! writes nothing while a rival runs.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::{apps::v1::Deployment, authentication::v1::UserInfo, authorization::v1::ResourceAttributes};
use kube::core::Expression;
use operator_runtime::{AccessReviews, Runtime, is_pod_of};
use prometheus::IntGauge;
use queueinformer::{Cache, Informers, ObjectKey, Projection};
use tokio::sync::{Notify, watch};

use crate::{caches, keys::key_of};

const RETRY: Duration = Duration::from_secs(5);

/// A Deployment that is labelled as upstream's, and that has or wants pods.
#[derive(PartialEq)]
struct Candidate {
    key: ObjectKey,
    account: String,
}

pub struct Rivals {
    candidates: Option<Cache<Candidate>>,
    changed: Arc<Notify>,
    reviews: AccessReviews,
    running: watch::Sender<Vec<String>>,
    count: IntGauge,
}

impl Rivals {
    /// Without the namespace and name of our `pod` we cannot tell ourselves from a rival, and see none.
    pub fn new(runtime: &Runtime, informers: &Informers, pod: Option<(String, String)>) -> prometheus::Result<Self> {
        let changed = Arc::new(Notify::new());
        let candidates = pod.map(|(own_namespace, own_pod)| {
            let view = move |deployment: Deployment| {
                let key = key_of(&deployment.metadata);
                let spec = deployment.spec?;
                let has_pods =
                    spec.replicas != Some(0) || deployment.status.and_then(|it| it.replicas).unwrap_or(0) > 0;
                let account = spec.template.spec?.service_account_name.unwrap_or_else(|| "default".into());
                let is_ours = key.namespace() == own_namespace && is_pod_of(&own_pod, key.name());
                (has_pods && !is_ours).then_some(Candidate { key, account })
            };
            let labelled =
                caches::watch::<Deployment>().labels(Expression::Equal("app".into(), "catalog-operator".into()));
            let cache = informers.cache(labelled, Projection::new(view));
            let changed = changed.clone();
            cache.on_change(move |_| changed.notify_one());
            cache
        });
        let count = IntGauge::new(
            "steward_rival_catalog_operators",
            "Other catalog operators that keep this one from writing.",
        )?;
        runtime.registry().register(Box::new(count.clone()))?;
        Ok(Self {
            candidates,
            changed,
            reviews: AccessReviews::new(runtime.client()),
            running: watch::Sender::default(),
            count,
        })
    }

    pub fn running(&self) -> watch::Receiver<Vec<String>> {
        self.running.subscribe()
    }

    /// Never returns.
    pub async fn follow(&self) {
        loop {
            self.changed.notified().await;
            self.refresh().await;
        }
    }

    /// A Deployment counts only if its account can do the job. Otherwise any tenant could stop us with a labelled
    /// Deployment.
    pub async fn refresh(&self) {
        let mut rivals = Vec::new();
        for candidate in self.candidates.iter().flat_map(Cache::all) {
            let is_able = loop {
                match self.reviews.may_use_resource(user(&candidate), right()).await {
                    Ok(is_able) => break is_able,
                    Err(error) => tracing::warn!(%error, "cannot tell whether Deployment {} is a rival", candidate.key),
                }
                tokio::time::sleep(RETRY).await;
            };
            rivals.extend(is_able.then(|| candidate.key.to_string()));
        }
        self.count.set(rivals.len() as i64);
        if self.running.send_replace(rivals.clone()) != rivals && !rivals.is_empty() {
            tracing::warn!(
                "leaving Subscriptions to the catalog operator in Deployment {}: scale it to zero, and this one takes over",
                rivals.join(", ")
            );
        }
    }
}

fn user(Candidate { key, account }: &Candidate) -> UserInfo {
    let namespace = key.namespace();
    let groups =
        ["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}"), "system:authenticated".into()];
    let username = Some(format!("system:serviceaccount:{namespace}:{account}"));
    UserInfo { username, groups: Some(groups.into()), ..UserInfo::default() }
}

fn right() -> ResourceAttributes {
    ResourceAttributes {
        verb: Some("update".into()),
        group: Some(olm_api::GROUP.into()),
        resource: Some("installplans".into()),
        subresource: Some("status".into()),
        ..ResourceAttributes::default()
    }
}
