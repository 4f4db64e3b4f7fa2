//! How far the unpacking of a bundle has got, and whether what is in its ConfigMap will do.

use std::time::Duration;

use olm_api::install_plan::PlanPhase;
use olm_catalog::unpacked::part_name;

use crate::{context::Context, key::Key, timing, view::ConfigMapView};

/// What was pulled under a tag is taken to be current for as long as a finished Job is kept.
pub const FRESH: Duration = Duration::from_secs(300);

/// How far the unpacking of a bundle has got.
pub enum Unpacking {
    /// The bundle is in its ConfigMap.
    Done,
    Running,
    /// It runs, but makes no progress, for this reason.
    Stalled(String),
    /// It has failed, for this reason, and is tried again.
    Failed(String),
    /// It cannot begin, for this reason.
    Prevented(String),
}

impl Unpacking {
    /// The state after a write that moves the unpacking on, given why that write was last refused.
    pub fn attempted(refusal: Option<&str>) -> Self {
        refusal.map_or(Self::Running, |cause| Self::Prevented(cause.into()))
    }
}

/// How old the content of a ConfigMap may be, given that the bundle's tag may have moved.
#[derive(Clone, Copy, PartialEq)]
pub enum Age {
    Any,
    Fresh,
}

/// Whether the ConfigMap's content has met the signature rule that is now in force for its image.
pub fn is_verified(context: &Context, image: &str, config_map: &Key) -> bool {
    let Some(rule) = context.cluster.signature_rule(config_map.namespace(), image) else { return true };
    context.cluster.config_map(config_map).is_some_and(|config_map| config_map.verified_by.as_ref() == Some(&rule))
}

pub fn is_fresh(context: &Context, image: &str, config_map: &ConfigMapView) -> bool {
    let was_just_pulled = config_map.pulled_at.is_some_and(|time| timing::elapsed(time, context.now) < FRESH);
    image.contains('@') || was_just_pulled || is_in_an_open_plan(context, &config_map.id.key)
}

/// What an unfinished plan refers to must not change under it. Failed plans are ignored. Otherwise one failed plan would
/// pin the old content, and no namespace could get the corrected bundle.
fn is_in_an_open_plan(context: &Context, config_map: &Key) -> bool {
    let plans = context.cluster.plans_using(config_map);
    plans.iter().any(|plan| !matches!(plan.phase(), PlanPhase::Complete | PlanPhase::Failed))
}

/// The keys of the ConfigMaps that continue a bundle which does not fit into its first.
pub fn later_parts(first: &ConfigMapView) -> impl Iterator<Item = Key> {
    (1..first.parts).map(|index| Key::new(first.id.namespace(), &part_name(first.id.name(), index)))
}
