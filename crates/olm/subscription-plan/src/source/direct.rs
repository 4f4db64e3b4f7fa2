//! A source whose image the process pulls itself. It has no objects, and only its status is kept up.

use olm_api::catalog_source::{CatalogSource, ConnectionState, POLL_FAILED, SERVED_BY_POD};

use super::{
    serving,
    status::{POD_RESTARTED, Report},
};
use crate::{context::Context, key::Identity};

const IMAGE_PULLED: &str = "ImagePulled";

/// Reports on a source that is pulled directly.
pub fn report_pull(context: &Context, source: &CatalogSource, id: &Identity, report: &mut Report) {
    let Some(feed) = context.cluster.feed(&id.key) else { return };
    // The condition is what makes every replica turn to the pod, now and after a restart.
    report.condition(SERVED_BY_POD, "NoFileBasedCatalog", feed.needs_pod.as_deref());
    for condition in report.status.conditions.iter_mut().filter(|condition| condition.type_ == SERVED_BY_POD) {
        condition.observed_generation = source.metadata.generation;
    }
    report.check_poll_interval(source);
    report.config_map(None);
    // A pod from before stays until it is certain that we can do without, unless its image must be signed.
    let is_ready = feed.state == ConnectionState::Ready;
    if is_ready || context.cluster.signature_rule(id.namespace(), &source.spec.image).is_some() {
        serving::stop(context, id);
    }
    if is_ready {
        report.service(None);
        report.clear(POD_RESTARTED);
        report.condition(IMAGE_PULLED, "Pulled", feed.digest.as_deref());
        report.condition(POLL_FAILED, "PullFailed", feed.poll_failure.as_deref());
    } else if report.status.registry_service.is_none() {
        report.service(None);
    }
    if let Some(time) = feed.polled_at
        && source.spec.poll_interval().is_some()
    {
        report.polled_at(time);
    }
}

/// Takes back what was reported while the source was pulled directly.
pub fn clear_report(context: &Context, source: &CatalogSource, report: &mut Report) {
    report.clear(IMAGE_PULLED);
    if !context.cluster.reading(source).pulls_bundles || !source.is_served_by_pod() {
        report.clear(SERVED_BY_POD);
    }
}
