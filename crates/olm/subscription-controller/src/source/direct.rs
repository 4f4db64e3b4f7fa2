//! A source whose image the process pulls itself. It has no objects, and only its status is kept up.

use olm_api::catalog_source::{CatalogSource, ConnectionState, SERVED_BY_POD};

use super::{
    serving,
    status::{POD_RESTARTED, POLL_FAILED, Report},
};
use crate::{views::Identity, world::World, writes::Write};

const IMAGE_PULLED: &str = "ImagePulled";

/// Returns whether the source is pulled directly. If not, it needs a pod.
pub fn attend(
    world: &World,
    source: &CatalogSource,
    id: &Identity,
    report: &mut Report,
    attempts: &mut Vec<Write>,
) -> bool {
    let sources = &world.caches.sources;
    if !sources.pulls_catalog(source) {
        report.condition(IMAGE_PULLED, "", None);
        if !sources.pulls_bundles(source) || !source.is_served_by_pod() {
            report.condition(SERVED_BY_POD, "", None);
        }
        return false;
    }
    let Some(feed) = world.feed(&id.key) else { return true };
    // The condition is what makes every replica turn to the pod, now and after a restart.
    report.condition(SERVED_BY_POD, "NoFileBasedCatalog", feed.needs_pod.clone());
    for condition in report.status.conditions.iter_mut().filter(|condition| condition.type_ == SERVED_BY_POD) {
        condition.observed_generation = source.metadata.generation;
    }
    report.poll_interval(source);
    report.config_map(None);
    if feed.state == ConnectionState::Ready {
        // A pod from before stays until it is certain that we can do without.
        serving::stop(world, id, attempts);
        report.service(None);
        report.condition(POD_RESTARTED, "", None);
        report.condition(IMAGE_PULLED, "Pulled", feed.digest.clone());
        report.condition(POLL_FAILED, "PullFailed", feed.poll_failure.clone());
    } else if report.status.registry_service.is_none() {
        report.service(None);
    }
    if let (Some(time), Some(_)) = (feed.polled_at, source.spec.poll_interval()) {
        report.polled_at(time);
    }
    true
}
