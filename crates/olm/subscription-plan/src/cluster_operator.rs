//! On OpenShift, the ClusterOperator in which the catalog role says that it runs, and in which version.

use conditions::{Condition, Status};
use kube_core::ResourceExt;
use openshift_api::{
    AVAILABLE, ClusterOperator, ClusterOperatorSpec, DEGRADED, OPERATOR_VERSION, OperandVersion, PROGRESSING,
    RelatedObject, UPGRADEABLE,
};
use serde_json::json;

use crate::{context::Context, key::Target, write::Write};

const NAMESPACE: &str = "openshift-operator-lifecycle-manager";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Decides on the ClusterOperator. This runs only once the caches are filled and the role may write, which is all that
/// there is to being available.
pub fn plan(context: &Context, live: Option<&ClusterOperator>) {
    let name = &context.settings.status_name;
    let release = &context.settings.release_version;
    let Some(live) = live else {
        let operator = ClusterOperator::new(name, ClusterOperatorSpec {});
        context.attempt(Write::Create(Target::of::<ClusterOperator>("", name), json!(operator)));
        return;
    };
    let stored = live.status.clone().unwrap_or_default();
    let mut status = stored.clone();
    status.versions.clear();
    if !release.is_empty() {
        status.versions.push(OperandVersion::new(OPERATOR_VERSION, release));
        status.versions.push(OperandVersion::new("operator-lifecycle-manager", VERSION));
    }
    // The cluster's updater expects to see each operator progress, so a new version does for one write.
    let stored_release = stored.versions.iter().find(|version| version.name == OPERATOR_VERSION);
    let is_new = stored.conditions.is_empty() || status.versions.first() != stored_release;
    let progress = format!("{} {VERSION}", if is_new { "Installing" } else { "Deployed" });
    for (type_, holds, message) in
        [(AVAILABLE, true, ""), (DEGRADED, false, ""), (UPGRADEABLE, true, ""), (PROGRESSING, is_new, &progress)]
    {
        conditions::set(&mut status.conditions, Condition::new(type_, Status::from(holds), "", message, context.now));
    }

    status.related_objects = vec![RelatedObject::new("", "namespaces", "", NAMESPACE)];
    if name == "operator-lifecycle-manager-catalog" {
        let related = |resource, name: &str| RelatedObject::new(olm_api::GROUP, resource, NAMESPACE, name);
        for subscription in context.cluster.subscriptions(Some(NAMESPACE)) {
            status.related_objects.push(related("subscriptions", &subscription.name_any()));
        }
        for plan in context.cluster.plans(NAMESPACE) {
            status.related_objects.push(related("installplans", plan.name()));
        }
    }
    if !status.says_the_same_as(&stored) {
        context.report(Write::status::<ClusterOperator>(&(&live.metadata).into(), &status));
    }
}
