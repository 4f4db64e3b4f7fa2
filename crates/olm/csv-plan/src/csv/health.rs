//! Whether what a CSV installed is working, and if not, why not.

use jiff::SignedDuration;
use olm_api::csv::{Phase, Reason};

use super::{
    install::{Drift, Installation, pod_selector},
    requirements::REDISCOVER,
};
use crate::{
    Blocker, Discovery, Inputs, Kind, Plan, Target,
    plan::CsvState,
    view::{API_SERVICE, Csv, Pod, Readiness, Trouble, View},
};

/// How long a new pod may keep an aggregated API down before the CSV is called unhealthy.
const STARTING: SignedDuration = SignedDuration::from_mins(5);

pub(super) enum Health {
    Healthy,
    /// What runs is not what is wanted.
    Outdated(String),
    /// A part is missing.
    Incomplete(String),
    Broken(CsvState),
    Waiting(Wait),
    /// Nothing can be told at the moment, which is no reason to leave Succeeded.
    Undecided(Wait),
}

pub(super) struct Wait {
    pub message: String,
    pub blocker: Blocker,
    pub is_api: bool,
}

impl Wait {
    /// Adds to `state` the deeper causes and, unless upstream's message names it, the thing waited for.
    pub fn explain(&self, state: CsvState, causes: Vec<Blocker>) -> CsvState {
        if self.is_api {
            state.because([self.blocker.clone()].into_iter().chain(causes))
        } else {
            state.because(causes).meaning(self.blocker.clone())
        }
    }
}

pub(super) fn unobserved(name: &str) -> String {
    not_ready(name, &format!("waiting for spec update of deployment {name:?} to be observed..."))
}

fn not_ready(name: &str, why: &str) -> String {
    format!("installing: waiting for deployment {name} to become ready: {why}")
}

/// The health, and when to look again if no watch would tell of a change.
///
/// What is wanted is compared before readiness, so that a fix reaches a Deployment that is past its deadline.
pub(super) fn check(
    inputs: &Inputs<'_>,
    csv: &View<Csv>,
    installation: &Installation,
) -> (Health, Option<SignedDuration>) {
    match installation.drift.iter().min() {
        Some(Drift::Outdated(message)) => return (Health::Outdated(message.clone()), None),
        Some(Drift::Missing(_, message)) => return (Health::Incomplete(message.clone()), None),
        None => {}
    }
    let deployment = |name: &str, problem: &str| {
        let step = format!("look at `kubectl -n {} describe deployment {name}` and its pods", csv.namespace());
        Blocker::new(Target::new(Kind::Deployment, csv.namespace(), name), problem, step)
    };
    if let Some((name, _)) = installation.deployments.iter().find(|(_, state)| *state == Readiness::PastDeadline) {
        let message = format!(
            "install failed: deployment {name} not ready before timeout: deployment {name:?} exceeded its progress deadline"
        );
        let state = CsvState::new(Phase::Failed, Reason::InstallCheckFailed, message);
        return (Health::Broken(state.meaning(deployment(name, "exceeded its progress deadline"))), None);
    }
    if let Some(outcome) = api_health(inputs, csv) {
        return outcome;
    }
    let wait = |name: &str, message| Wait { message, blocker: deployment(name, "is not ready"), is_api: false };
    let mut health = Health::Healthy;
    for (name, state) in installation.deployments.iter().rev() {
        match state {
            Readiness::Waiting(why, _) => health = Health::Waiting(wait(name, not_ready(name, why))),
            Readiness::Unobserved if !matches!(health, Health::Waiting(_)) => {
                health = Health::Undecided(wait(name, unobserved(name)))
            }
            _ => {}
        }
    }
    (health, None)
}

fn api_health(inputs: &Inputs<'_>, csv: &View<Csv>) -> Option<(Health, Option<SignedDuration>)> {
    csv.spec.api_services.owned.iter().find_map(|api| {
        let service = inputs.get(API_SERVICE, "", &api.api_service())?;
        let blocker = |problem: String| {
            let step = format!("check that the pods of {} run and serve on port {}", api.deployment_name, api.port());
            Blocker::new(service.meta.target(), problem, step)
        };
        let wait =
            |problem| Wait { message: "apiServices not installed".into(), blocker: blocker(problem), is_api: true };
        if let Some(reason) = &service.outage {
            return Some((Health::Waiting(wait(format!("is not available ({reason})"))), None));
        }
        let health = match inputs.cluster.discover(&api.group, &api.version, &api.kind) {
            Discovery::Served => return None,
            Discovery::Absent => Health::Waiting(wait(format!("does not serve {}", api.kind))),
            Discovery::Unavailable => Health::Undecided(wait("does not answer".into())),
            Discovery::Failed(error) => Health::Broken(
                CsvState::new(Phase::Failed, Reason::ApiServiceInstallFailed, "APIService install failed")
                    .because([blocker(format!("fails discovery: {error}"))]),
            ),
        };
        Some((health, Some(REDISCOVER)))
    })
}

/// Whether an aggregated API is down only because its pods are being moved, as in a node drain.
pub(super) fn is_disrupted(inputs: &Inputs<'_>, csv: &View<Csv>, plan: &mut Plan) -> bool {
    let entries = csv.spec.api_services.owned.iter().filter_map(|api| csv.deployment(&api.deployment_name));
    let pods = entries.filter_map(pod_selector).flat_map(|selector| inputs.pods(csv.namespace(), &selector));
    let mut moving = pods.filter(|pod| pod.trouble.is_none() && (!pod.ready || pod.meta.is_deleting()));
    moving.any(|pod| pod.meta.is_deleting() || !plan.has_elapsed(pod.meta.created(), STARTING, inputs.now))
}

/// For each Deployment that is not ready, why it cannot make pods, or the trouble of its newest pod that has any.
pub(super) fn pod_trouble(inputs: &Inputs<'_>, csv: &View<Csv>, installation: &Installation) -> Vec<Blocker> {
    let unready = installation.deployments.iter().filter(|(_, state)| *state != Readiness::Ready);
    unready
        .filter_map(|(name, state)| {
            if let Readiness::Waiting(_, Some(refusal)) = state {
                let object = Target::new(Kind::Deployment, csv.namespace(), name);
                let step = "change the quota or policy that refuses them";
                return Some(Blocker::new(object, format!("cannot create pods: {refusal}"), step));
            }
            let mut pods = inputs.pods(csv.namespace(), &pod_selector(csv.deployment(name)?)?);
            pods.retain(|pod| pod.trouble.is_some() && !pod.meta.is_deleting());
            trouble_of(pods.iter().max_by_key(|pod| pod.meta.seniority())?)
        })
        .collect()
}

pub(crate) fn trouble_of(pod: &View<Pod>) -> Option<Blocker> {
    let (problem, step) = match pod.trouble.as_ref()? {
        Trouble::Unschedulable(why) => {
            (format!("is unschedulable: {why}"), "add capacity, or relax its requests and placement".into())
        }
        Trouble::ImagePull { container, image } => (
            format!("cannot pull the image {image} of container {container} (ImagePullBackOff)"),
            "check the image's name, the registry and the pull secret".into(),
        ),
        Trouble::CrashLoop { container, exit_code } => (
            format!("has container {container} in a crash loop with exit code {exit_code} (CrashLoopBackOff)"),
            format!("read `kubectl -n {} logs {} -c {container} --previous`", pod.namespace(), pod.name()),
        ),
        Trouble::CannotStart { container, why } => (
            format!("cannot start container {container}: {why}"),
            "create what its spec refers to, or correct it".into(),
        ),
    };
    Some(Blocker::new(pod.meta.target(), problem, step))
}
