//! On OpenShift, the ClusterOperator in which the role says that it runs, and in which version.

use conditions::{Condition, Status};
use openshift_api::{
    AVAILABLE, ClusterOperator, ClusterOperatorSpec, DEGRADED, OPERATOR_VERSION, OperandVersion, PROGRESSING,
    RelatedObject, UPGRADEABLE,
};
use queueinformer::{Cache, Informers, ObjectKey, Projection};
use reconciler::Target;
use serde_json::json;
use tokio::sync::watch;

use crate::{
    caches::{self, Caches},
    views::Identity,
    world::World,
    writes::{Write, Writes},
};

const CRD: &str = "clusteroperators.config.openshift.io";
const NAMESPACE: &str = "openshift-operator-lifecycle-manager";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Reporter {
    pub cache: Cache<ClusterOperator>,
    is_served: watch::Sender<Option<bool>>,
}

impl Reporter {
    pub fn start(informers: &Informers, caches: &Caches, name: &str) -> Self {
        let is_served = watch::Sender::new(Some(false));
        caches.crds.on_change({
            let is_served = is_served.clone();
            move |change| {
                if change.key.name() == CRD {
                    is_served.send_replace(Some(change.new.is_some()));
                }
            }
        });
        let watch = caches::watch::<ClusterOperator>().fields(&format!("metadata.name={name}"));
        let cache = informers.cache(watch.only_while(is_served.subscribe()), Projection::new(Some::<ClusterOperator>));
        Self { cache, is_served }
    }

    /// This runs only once the caches are filled and the role may write, which is all that there is to being available.
    pub fn plan(&self, world: &World) -> Writes {
        let (name, release, mut writes) =
            (&world.settings.status_name, &world.settings.release_version, Writes::default());
        if world.snapshot.get(&world.caches.crds, &ObjectKey::cluster(CRD)).is_none()
            || *self.is_served.borrow() != Some(true)
        {
            return writes;
        }
        let Some(live) = world.snapshot.get(&self.cache, &ObjectKey::cluster(name)) else {
            let operator = ClusterOperator::new(name, ClusterOperatorSpec {});
            writes.attempts.push(Write::Create(Target::of::<ClusterOperator>("", name), json!(operator)));
            return writes;
        };
        let stored = live.status.clone().unwrap_or_default();
        let mut status = stored.clone();
        status.versions.clear();
        if !release.is_empty() {
            status.versions = vec![
                OperandVersion::new(OPERATOR_VERSION, release),
                OperandVersion::new("operator-lifecycle-manager", VERSION),
            ];
        }
        // The cluster's updater expects to see each operator progress, so a new version does for one write.
        let is_new = stored.conditions.is_empty()
            || status.versions.first() != stored.versions.iter().find(|it| it.name == OPERATOR_VERSION);
        let progress = format!("{} {VERSION}", if is_new { "Installing" } else { "Deployed" });
        let condition =
            |type_, holds: bool, message: &str| Condition::new(type_, Status::from(holds), "", message, world.now());
        let states =
            [(AVAILABLE, true, ""), (DEGRADED, false, ""), (UPGRADEABLE, true, ""), (PROGRESSING, is_new, &progress)];
        conditions::merge(
            &mut status.conditions,
            states.map(|(type_, holds, message)| condition(type_, holds, message)),
        );

        status.related_objects = vec![RelatedObject::new("", "namespaces", "", NAMESPACE)];
        if name == "operator-lifecycle-manager-catalog" {
            let subscriptions = world.snapshot.in_namespace(&world.caches.subscriptions, NAMESPACE);
            let subscriptions = subscriptions.iter().map(|it| ("subscriptions", Identity::from(&it.metadata)));
            let plans = world.snapshot.in_namespace(&world.caches.plans, NAMESPACE);
            for (resource, id) in subscriptions.chain(plans.iter().map(|plan| ("installplans", plan.id.clone()))) {
                status.related_objects.push(RelatedObject::new(olm_api::GROUP, resource, NAMESPACE, id.name()));
            }
        }
        if !status.says_the_same_as(&stored) {
            writes.reports.push(Write::status::<ClusterOperator>(&(&live.metadata).into(), &status));
        }
        writes
    }
}
