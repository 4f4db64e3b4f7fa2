//! Other `olm-operator`s. Two controllers would fight over every CSV, so we write nothing while a rival runs.

use std::sync::Arc;

use olm_csv_plan::{Index, Kind};
use operator_runtime::is_pod_of;
use prometheus::{IntGauge, Registry};
use tokio::sync::{Notify, watch};

use crate::{cluster::peek, lookups::Sources};

pub(crate) struct Rivals<'a> {
    sources: &'a Sources,
    changed: Arc<Notify>,
    /// The namespace and name of our pod. Without it we cannot tell ourselves from a rival, and see none.
    pod: Option<(String, String)>,
    /// Their Deployments, as `namespace/name`.
    running: watch::Sender<Vec<String>>,
    count: IntGauge,
}

impl<'a> Rivals<'a> {
    pub fn new(sources: &'a Sources, pod: Option<(String, String)>, registry: &Registry) -> prometheus::Result<Self> {
        let changed = sources.caches.changes_to(&[
            (Kind::Deployment, Some(Index::OlmOperator)),
            (Kind::ClusterRole, None),
            (Kind::ClusterRoleBinding, None),
        ]);
        let count = IntGauge::new("steward_rival_controllers", "Other olm-operators that keep this one from writing.")?;
        registry.register(Box::new(count.clone()))?;
        Ok(Self { sources, changed, pod, running: watch::Sender::default(), count })
    }

    /// A check that fails while there is a rival.
    pub fn readiness(&self) -> impl Fn() -> Result<(), String> + use<> {
        let running = self.running.subscribe();
        move || {
            let rivals = running.borrow();
            if rivals.is_empty() { Ok(()) } else { Err(standing_by(&rivals)) }
        }
    }

    /// Never returns.
    pub async fn follow(&self) {
        loop {
            self.changed.notified().await;
            self.refresh();
        }
    }

    pub fn refresh(&self) {
        let Some((own_namespace, own_pod)) = &self.pod else { return };
        // Only a rival that we can see counts, or any tenant's odd Deployment could stop us.
        let (mut operators, _) = peek(self.sources, |inputs| inputs.olm_operators());
        operators.retain(|(namespace, name)| !(namespace == own_namespace && is_pod_of(own_pod, name)));
        let rivals: Vec<_> = operators.iter().map(|(namespace, name)| format!("{namespace}/{name}")).collect();
        self.count.set(rivals.len() as i64);
        if self.running.send_replace(rivals.clone()) != rivals && !rivals.is_empty() {
            tracing::error!("not writing, since {}", standing_by(&rivals));
        }
    }

    pub fn running(&self) -> watch::Receiver<Vec<String>> {
        self.running.subscribe()
    }
}

fn standing_by(rivals: &[String]) -> String {
    format!("another olm-operator runs as Deployment {}: scale it to zero, and this one takes over", rivals.join(", "))
}
