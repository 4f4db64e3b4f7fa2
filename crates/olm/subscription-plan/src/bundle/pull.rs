//! Bundles that the process pulls itself. Each is pulled in the background, and then written into its ConfigMaps by
//! whichever namespace wants it, in the same form as a Job would write it.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;

use super::state::Unpacking;
use crate::{
    context::Context,
    key::{Identity, Key, Target},
    timing::{self, Backoff},
    view::PullState,
    write::{PullRequest, Write},
};

const RETRY: Backoff = Backoff::seconds(2, 120);
/// A pull that takes longer than this is reported.
const SLOW: Duration = Duration::from_secs(30);

/// The next step for a bundle that is not in its ConfigMap, or not in a state that will do.
pub fn advance(context: &Context, config_map: &Key, request: PullRequest) -> Unpacking {
    let target = Target::of::<ConfigMap>(config_map.namespace(), config_map.name());
    let Some(pull) = context.cluster.pull(config_map) else {
        context.attempt(Write::Pull(target, Box::new(request)));
        return Unpacking::Running;
    };
    let source = &request.source.metadata;
    if pull.state == PullState::Pulled {
        return Unpacking::attempted(context.attempt(Write::Fill(target, Identity::from(source))));
    }
    let unpacking = match pull.last_failure {
        Some(cause) => Unpacking::Failed(cause),
        None if context.has_come(timing::after(pull.since, SLOW)) => {
            Unpacking::Stalled(format!("{} is still being pulled", request.image))
        }
        None => Unpacking::Running,
    };
    // Two sources may name one image, and must not take each other's failure for a change of their own.
    let has_changed = pull.source_uid == source.uid && pull.source_generation != source.generation;
    let next_try = timing::after(pull.since, RETRY.after_failures(pull.failures));
    if pull.state == PullState::Failed && (has_changed || context.has_come(next_try)) {
        context.attempt(Write::Pull(target, Box::new(request)));
    }
    unpacking
}
