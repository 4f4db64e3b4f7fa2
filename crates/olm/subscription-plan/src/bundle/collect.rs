//! Deletes the ConfigMaps of bundles that neither a plan nor a rollback needs. A rollback's are kept by its plan.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;

use super::state::later_parts;
use crate::{context::Context, key::Key, timing, view::ConfigMapView, write::Write};

/// A bundle that has just been unpacked gets its plan long before this.
const GRACE: Duration = Duration::from_secs(600);

/// Decides whether the first ConfigMap of a bundle is still needed.
pub fn plan(context: &Context, config_map: &ConfigMapView) {
    let filled = config_map.pulled_at.unwrap_or(config_map.id.created);
    if is_unused(context, &config_map.id.key, None) && context.has_come(timing::after(filled, GRACE)) {
        delete(context, config_map);
    }
}

/// Deletes a bundle together with `last_plan`, unless something else needs the bundle.
pub fn delete_if_unused(context: &Context, key: &Key, last_plan: &Key) {
    if let Some(config_map) = context.cluster.config_map(key).filter(|config_map| config_map.is_filled)
        && is_unused(context, key, Some(last_plan))
    {
        delete(context, &config_map);
    }
}

fn is_unused(context: &Context, key: &Key, ignored_plan: Option<&Key>) -> bool {
    let plans = context.cluster.plans_using(key);
    plans.iter().all(|plan| Some(&plan.id.key) == ignored_plan) && !context.cluster.is_held(key)
}

/// The first ConfigMap goes last, since it alone says which others there are.
fn delete(context: &Context, first: &ConfigMapView) {
    for part in later_parts(first).filter_map(|key| context.cluster.config_map(&key)) {
        context.attempt(Write::delete::<ConfigMap>(&part.id));
    }
    context.attempt(Write::delete::<ConfigMap>(&first.id));
}
