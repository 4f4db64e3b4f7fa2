//! Gets the content of a bundle's image into a ConfigMap in its source's namespace, by a Job unless we pull it.

use std::time::Duration;

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{ConfigMap, ServiceAccount},
};
use olm_api::{catalog_source::CatalogSource, install_plan::PlanPhase};
use olm_catalog::unpacked::{MOST_PARTS, part_name};
use queueinformer::ObjectKey;
use reconciler::Target;
use serde_json::json;

use super::{
    job::{self, Attempt},
    pulls,
};
use crate::{
    parts::Part,
    timing,
    views::{ConfigMapView, GroupView, Identity, UNPACK_RETRY, UNPACK_TIMEOUT, config_map_of},
    workloads::{JobState, JobView, PULL_FAILED, UNPACKS},
    world::World,
    writes::Write,
};

const FIRST_RETRY: Duration = Duration::from_secs(30);
/// A finished Job is deleted after five minutes, and its count of failures with it.
const SLOWEST_RETRY: Duration = Duration::from_secs(240);

/// How far the unpacking of a bundle has got.
pub enum Unpacking {
    /// It is in its ConfigMap.
    Done,
    Running,
    /// It runs, but its pod does not, for this reason.
    Stalled(String),
    /// It has failed, for this reason, and is tried again.
    Failed(String),
    /// It cannot begin, for this reason.
    Prevented(String),
}

/// With `takes_any_age`, content that is there will do, even if its tag may have moved since.
pub fn unpack(
    world: &World,
    source: &CatalogSource,
    image: &str,
    group: &GroupView,
    takes_any_age: bool,
    attempts: &mut Vec<Write>,
) -> Unpacking {
    let owner = Identity::from(&source.metadata);
    let key = config_map_of(owner.namespace(), image);
    let config_map = world.snapshot.get(&world.caches.config_maps, &key);
    if let Some(filled) = config_map.as_ref().filter(|config_map| config_map.is_filled)
        && (takes_any_age || image.contains('@') || pulls::is_fresh(world, filled) || is_in_a_plan(world, &key))
    {
        return Unpacking::Done;
    }
    let duration = |name: &str, text: &Option<String>| {
        let parsed = text.as_deref().map(operator_runtime::parse_duration).transpose();
        parsed.map_err(|error| format!("the annotation {name} of OperatorGroup {}: {error}", group.name))
    };
    let (timeout, retry) =
        match (duration(UNPACK_TIMEOUT, &group.unpack_timeout), duration(UNPACK_RETRY, &group.unpack_retry)) {
            (Ok(timeout), Ok(retry)) => (timeout.unwrap_or(world.settings.unpack_timeout), retry),
            (Err(cause), _) | (_, Err(cause)) => return Unpacking::Prevented(cause),
        };
    if world.caches.sources.pulls_bundles(source) {
        return pulls::advance(world, source, image, &key, timeout, attempts);
    }

    let Some(config_map) = config_map else {
        let part = Part::new::<ConfigMap>(key.namespace(), key.name(), &owner.as_owner::<CatalogSource>(), json!({}));
        attempts.push(Write::Ensure(part));
        return world.refusal.clone().map_or(Unpacking::Running, Unpacking::Prevented);
    };
    // The Job of a ConfigMap that has been deleted says nothing about the one that has taken its place.
    let (jobs, stale): (Vec<_>, Vec<_>) =
        world.unpack_jobs(&key).into_iter().partition(|job| job.id.created >= config_map.id.created);
    let latest = jobs.iter().filter(|job| job.id.deleted.is_none()).max_by_key(|job| job.id.created);

    let deadline_seconds = (!timeout.is_zero()).then(|| timeout.as_secs().max(1).cast_signed());
    let mut next =
        Attempt { image, config_map: &config_map.id, deadline_seconds, parts: 1, failures: 0, last_failure: None };
    let Some(job) = latest else {
        attempts
            .extend(stale.iter().filter(|job| job.id.deleted.is_none()).map(|job| Write::delete::<Job>(&job.id, None)));
        start(world, source, &config_map, &next, attempts);
        return world.refusal.clone().map_or(Unpacking::Running, Unpacking::Prevented);
    };

    let pods = world.pods(key.namespace(), UNPACKS, key.name());
    let own_pods = pods.iter().filter(|pod| pod.id.created >= job.id.created);
    let trouble =
        own_pods.max_by_key(|pod| (pod.trouble.is_some(), pod.id.created)).and_then(|pod| pod.trouble.clone());
    let parts = trouble.as_deref().and_then(parts_needed).unwrap_or(job.parts);
    (next.parts, next.failures, next.last_failure) = (parts, job.failures, job.last_failure.clone());
    // Two sources with other secrets may name one image, so a Job that gets on well is left to finish.
    let is_in_trouble = trouble.is_some() || matches!(job.state, JobState::Failed { .. });
    let has_other_secrets = is_in_trouble && job.pull_secrets != job::pull_secrets(source);
    let mut is_due = parts > job.parts || has_other_secrets || allows_more_time(&next, job);

    let outcome = match (&job.state, trouble) {
        (JobState::Failed { at, cause }, trouble) => {
            let cause = format!("{cause}. {}", trouble.unwrap_or_else(|| format!("The image is {image}")));
            let backoff = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(job.failures)).min(SLOWEST_RETRY);
            is_due |= world.has_come(timing::after(*at, retry.unwrap_or(backoff).max(Duration::from_secs(1))));
            (next.failures, next.last_failure) = (job.failures.saturating_add(1), Some(cause.clone()));
            Unpacking::Failed(cause)
        }
        (JobState::Complete, _) => Unpacking::Done,
        (JobState::Running, _) if job.last_failure.is_some() => {
            Unpacking::Failed(job.last_failure.clone().unwrap_or_default())
        }
        (JobState::Running, Some(trouble)) if trouble.starts_with(PULL_FAILED) => {
            Unpacking::Stalled(format!("Bundle image pull failed. {trouble}"))
        }
        (JobState::Running, Some(trouble)) => {
            Unpacking::Stalled(format!("The pod of Job {key} does not run: {trouble}"))
        }
        (JobState::Running, None) if pods.is_empty() && world.has_come(timing::after(job.id.created, FIRST_RETRY)) => {
            Unpacking::Stalled(format!("Job {key} has no pod. Its Events say whether a quota or a policy forbids one"))
        }
        (JobState::Running, None) => Unpacking::Running,
    };
    if is_due && job.state != JobState::Complete {
        attempts.extend(jobs.iter().map(|job| Write::delete::<Job>(&job.id, None)));
        start(world, source, &config_map, &next, attempts);
    }
    outcome
}

/// Only a longer deadline replaces a Job, or two namespaces with different ones would replace each other's for ever.
fn allows_more_time(next: &Attempt, job: &JobView) -> bool {
    job.deadline_seconds.is_some_and(|had| next.deadline_seconds.is_none_or(|wanted| wanted > had))
}

/// Our extractor ends with these words when a bundle does not fit into the ConfigMaps that it may fill.
fn parts_needed(trouble: &str) -> Option<usize> {
    let count: usize = trouble.strip_suffix(" ConfigMaps")?.rsplit_once("it needs ")?.1.parse().ok()?;
    Some(count.min(MOST_PARTS))
}

/// What a plan that has not finished refers to must not change under it.
fn is_in_a_plan(world: &World, config_map: &ObjectKey) -> bool {
    // Any plan of the cluster counts, and a change to one that does not should wake nobody.
    let plans = world.snapshot.find(&world.caches.plans, queueinformer::Term::of(config_map));
    // One that has failed does not count, or it would keep the mended bundle from every namespace.
    plans.iter().any(|plan| !matches!(plan.status.phase, PlanPhase::Complete | PlanPhase::Failed))
}

fn start(
    world: &World,
    source: &CatalogSource,
    config_map: &ConfigMapView,
    attempt: &Attempt,
    attempts: &mut Vec<Write>,
) {
    let (namespace, name) = (config_map.id.namespace(), config_map.id.name());
    let owner = config_map.id.as_owner::<ConfigMap>();
    let names: Vec<_> = (0..attempt.parts).map(|index| part_name(name, index)).collect();
    let mut parts: Vec<_> =
        names.iter().skip(1).map(|it| Part::new::<ConfigMap>(namespace, it, &owner, json!({}))).collect();
    parts.push(Part::new::<ServiceAccount>(namespace, name, &owner, json!({})));
    parts.extend(Part::config_map_access(namespace, [name; 3], &owner, &["create", "get", "update"], &names));
    attempts.extend(parts.into_iter().map(Write::Ensure));
    attempts.push(Write::Create(Target::of::<Job>(namespace, name), job::wanted(world.settings, source, attempt)));
}
