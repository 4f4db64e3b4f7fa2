//! Gets the content of a bundle's image into a ConfigMap in its source's namespace, by a Job unless we pull it.

use std::time::Duration;

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{ConfigMap, Secret, ServiceAccount},
};
use olm_api::catalog_source::CatalogSource;
use olm_catalog::unpacked::{SECRET_TYPE, part_name};
use serde_json::json;

use super::{
    job::{self, Attempt},
    pull,
    state::{Age, Unpacking, is_fresh, is_verified, later_parts},
};
use crate::{
    context::Context,
    key::{Identity, Target},
    part::{Part, core_rule},
    timing::{self, Backoff},
    view::{
        ConfigMapView, GroupView, JobState, JobView, Trouble, UNPACK_RETRY, UNPACK_TIMEOUT, UNPACKS, config_map_of,
    },
    write::{PullRequest, Write},
};

/// A finished Job is deleted after five minutes, and its count of failures with it.
const RETRY: Backoff = Backoff::seconds(30, 240);
/// A Job has its pod long before this, unless something forbids the pod.
const POD_EXPECTED: Duration = Duration::from_secs(30);

/// What an OperatorGroup says about the unpacking for its namespace.
struct UnpackSettings {
    /// Zero for no limit.
    timeout: Duration,
    retry: Option<Duration>,
}

impl UnpackSettings {
    fn of(context: &Context, group: &GroupView) -> Result<Self, String> {
        let read = |name: &str, text: &Option<String>| {
            let duration = text.as_deref().map(timing::parse_duration).transpose();
            duration.map_err(|error| format!("the annotation {name} of OperatorGroup {}: {error}", group.name))
        };
        Ok(Self {
            timeout: read(UNPACK_TIMEOUT, &group.unpack_timeout)?.unwrap_or(context.settings.unpack_timeout),
            retry: read(UNPACK_RETRY, &group.unpack_retry)?,
        })
    }
}

/// Moves the unpacking of a bundle on, and says how far it has got.
pub fn unpack(context: &Context, source: &CatalogSource, image: &str, group: &GroupView, age: Age) -> Unpacking {
    let owner = Identity::from(&source.metadata);
    let key = config_map_of(owner.namespace(), image);
    let config_map = context.cluster.config_map(&key);
    if let Some(filled) = config_map.as_deref().filter(|config_map| config_map.is_filled) {
        if later_parts(filled).any(|part| context.cluster.config_map(&part).is_none()) {
            return Unpacking::attempted(context.attempt(Write::delete::<ConfigMap>(&filled.id)));
        }
        if is_verified(context, image, &key) && (age == Age::Any || is_fresh(context, image, filled)) {
            return Unpacking::Done;
        }
    }
    let settings = match UnpackSettings::of(context, group) {
        Ok(settings) => settings,
        Err(cause) => return Unpacking::Prevented(cause),
    };
    // A Job's image is pulled by the node, which knows nothing of our signature policy.
    if context.cluster.reading(source).pulls_bundles || context.cluster.signature_rule(key.namespace(), image).is_some()
    {
        let request = PullRequest { source: source.clone(), image: image.into(), timeout: settings.timeout };
        return pull::advance(context, &key, request);
    }
    match config_map {
        Some(config_map) => advance_job(context, source, image, &config_map, &settings),
        None => {
            let owner = owner.as_owner::<CatalogSource>();
            let part = Part::new::<ConfigMap>(key.namespace(), key.name(), &owner, json!({}));
            Unpacking::attempted(context.attempt(Write::Ensure(part)))
        }
    }
}

fn advance_job(
    context: &Context,
    source: &CatalogSource,
    image: &str,
    config_map: &ConfigMapView,
    settings: &UnpackSettings,
) -> Unpacking {
    let key = &config_map.id.key;
    let mut jobs = context.cluster.jobs(key);
    jobs.retain(|job| job.id.deleted.is_none());
    let replace_jobs = |next: &Attempt| {
        for job in &jobs {
            context.attempt(Write::delete::<Job>(&job.id));
        }
        start(context, source, next)
    };
    let deadline_seconds = (!settings.timeout.is_zero()).then(|| settings.timeout.as_secs().max(1).cast_signed());
    let mut next =
        Attempt { image, config_map: &config_map.id, deadline_seconds, parts: 1, failures: 0, last_failure: None };
    // The Job of a ConfigMap that has been deleted says nothing about the ConfigMap that has taken its place.
    let own_jobs = jobs.iter().filter(|job| job.id.created >= config_map.id.created);
    let Some(job) = own_jobs.max_by_key(|job| job.id.created) else { return Unpacking::attempted(replace_jobs(&next)) };

    let pods = context.cluster.pods(key.namespace(), UNPACKS, key.name());
    let own_pods = pods.iter().filter(|pod| pod.id.created >= job.id.created);
    let telling_pod = own_pods.max_by_key(|pod| (pod.trouble.is_some(), pod.id.created));
    let trouble = telling_pod.and_then(|pod| pod.trouble.as_ref());
    next.parts = telling_pod.and_then(|pod| pod.parts_needed).unwrap_or(job.parts);
    next.failures = job.failures;
    next.last_failure.clone_from(&job.last_failure);
    // Two sources with other secrets may name one image, so a Job that gets on well is left to finish.
    let is_in_trouble = trouble.is_some() || matches!(job.state, JobState::Failed { .. });
    let has_other_secrets = is_in_trouble && job.pull_secrets != job::pull_secrets(source);
    let mut is_due = next.parts > job.parts || has_other_secrets || allows_more_time(&next, job);

    let unpacking = match &job.state {
        JobState::Complete => return Unpacking::Done,
        JobState::Failed { at, cause } => {
            let detail = trouble.map_or_else(|| format!("The image is {image}"), Trouble::to_string);
            let cause = format!("{cause}. {detail}");
            let wait = settings.retry.unwrap_or(RETRY.after_failures(job.failures));
            is_due |= context.has_come(timing::after(*at, wait.max(Duration::from_secs(1))));
            next.failures = job.failures.saturating_add(1);
            next.last_failure = Some(cause.clone());
            Unpacking::Failed(cause)
        }
        JobState::Running => match (&job.last_failure, trouble) {
            (Some(cause), _) => Unpacking::Failed(cause.clone()),
            (None, Some(trouble @ Trouble::ImagePull(_))) => {
                Unpacking::Stalled(format!("Bundle image pull failed. {trouble}"))
            }
            (None, Some(trouble)) => Unpacking::Stalled(format!("The pod of Job {key} does not run: {trouble}")),
            (None, None) if pods.is_empty() && context.has_come(timing::after(job.id.created, POD_EXPECTED)) => {
                Unpacking::Stalled(format!(
                    "Job {key} has no pod. Its Events say whether a quota or a policy forbids one"
                ))
            }
            (None, None) => Unpacking::Running,
        },
    };
    if is_due {
        replace_jobs(&next);
    }
    unpacking
}

/// Only a longer deadline replaces a Job. Otherwise two namespaces with different deadlines would replace each other's
/// Jobs for ever.
fn allows_more_time(next: &Attempt, job: &JobView) -> bool {
    job.deadline_seconds.is_some_and(|had| next.deadline_seconds.is_none_or(|wanted| wanted > had))
}

/// Creates a Job and what it needs. Returns why that was refused the last time, if it was.
fn start<'a>(context: &Context<'a>, source: &CatalogSource, attempt: &Attempt) -> Option<&'a str> {
    let namespace = attempt.config_map.namespace();
    let name = attempt.config_map.name();
    let owner = attempt.config_map.as_owner::<ConfigMap>();
    let names: Vec<_> = (0..attempt.parts).map(|index| part_name(name, index)).collect();
    let mut parts: Vec<_> =
        names.iter().skip(1).map(|later| Part::new::<ConfigMap>(namespace, later, &owner, json!({}))).collect();
    parts.push(Part::new::<ServiceAccount>(namespace, name, &owner, json!({})));
    // The role `view` can read ConfigMaps, so the bundle's Secrets go here.
    parts.push(Part::new::<Secret>(namespace, name, &owner, json!({"type": SECRET_TYPE})));
    let rules = [
        core_rule("configmaps", &names, &["create", "get", "update"]),
        core_rule("secrets", &[name.into()], &["get", "update"]),
    ];
    parts.extend(Part::access(namespace, [name; 3], &owner, &rules));

    let mut refusal = None;
    let job = Write::Create(Target::of::<Job>(namespace, name), job::wanted(context.settings, source, attempt));
    for write in parts.into_iter().map(Write::Ensure).chain([job]) {
        refusal = refusal.or(context.attempt(write));
    }
    refusal
}
