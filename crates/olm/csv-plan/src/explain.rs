//! CSVs as metrics and `olm-operator status` show them.

use jiff::Timestamp;
use olm_api::{
    csv::{Phase, Reason, RequirementStatus, WebhookType},
    names,
};
use serde::Serialize;

use crate::{
    Action, Blocker, Index, Inputs, Scope, Task,
    access::{Grants, rules},
    certs,
    csv::{ReplacementChain, pod_selector, trouble_of, webhook_configurations},
    view::{API_SERVICE, CSV, Cached, Csv, DEPLOYMENT, DeploymentEntry, Readiness, SECRET, View},
};

/// The state of one CSV, as stored.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "these are the CSV's own fields")]
pub struct CsvSummary {
    pub namespace: String,
    pub name: String,
    pub version: String,
    pub phase: Phase,
    pub reason: Reason,
    /// When it entered its phase.
    pub since: Option<Timestamp>,
    pub paused: bool,
    /// Whether the pods of this version, or of the version that it replaces, are serving. `None` before any Deployment
    /// exists.
    #[serde(skip)]
    pub available: Option<bool>,
    pub certificates: Vec<CertificateReport>,
}

/// A serving certificate.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CertificateReport {
    /// The Secret that holds it.
    pub secret: String,
    /// `None` if there is no usable certificate.
    pub expires: Option<Timestamp>,
    /// When it will be replaced.
    pub rotates: Option<Timestamp>,
}

/// One CSV in depth.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    /// Its stored state.
    #[serde(flatten)]
    pub summary: CsvSummary,
    /// Its stored message.
    pub message: String,
    /// Its requirements as they are now.
    pub requirements: Vec<RequirementStatus>,
    /// Its Deployments.
    pub deployments: Vec<DeploymentReport>,
    /// Its webhooks.
    pub webhooks: Vec<WebhookReport>,
    /// Each APIService that it owns, and whether that is available.
    pub api_services: Vec<(String, bool)>,
    /// Its upgrade chain from the oldest on, itself included, each with its phase.
    pub chain: Vec<(String, Phase)>,
    /// What it waits for; in Succeeded, what an admin should know.
    pub blockers: Vec<Blocker>,
}

/// A Deployment of a CSV.
#[derive(Clone, Debug, Serialize)]
pub struct DeploymentReport {
    /// Its name.
    pub name: String,
    /// Why it is not ready, if it is not.
    pub problem: Option<String>,
    /// Its pods.
    pub pods: Vec<PodReport>,
}

/// A pod of a Deployment.
#[derive(Clone, Debug, Serialize)]
pub struct PodReport {
    /// Its name.
    pub name: String,
    /// Whether it is Ready.
    pub ready: bool,
    /// What keeps it from running, if that is known.
    pub problem: Option<String>,
}

/// A webhook of a CSV.
#[derive(Clone, Debug, Serialize)]
pub struct WebhookReport {
    /// Its `generateName`.
    pub name: String,
    /// Its type.
    pub kind: WebhookType,
    /// The name of its configuration, if it is an admission webhook that has one.
    pub configuration: Option<String>,
}

impl Inputs<'_> {
    fn originals(&self, scope: Scope<'_>) -> impl Iterator<Item = Cached<Csv>> {
        self.list(CSV, scope).into_iter().filter(|csv| !csv.is_copy() && self.settings.watches(csv.namespace()))
    }

    /// Every CSV that is no copy.
    pub fn summaries(&self) -> Vec<CsvSummary> {
        self.originals(Scope::All).map(|csv| self.summary(&csv)).collect()
    }

    /// The namespace and name of each Deployment of an `olm-operator` that has a ready pod.
    ///
    /// Any tenant can set the label, so a Deployment counts only if its account may drive CSVs in the whole cluster.
    pub fn olm_operators(&self) -> Vec<(String, String)> {
        let needed = rules::rule(&["update"], olm_api::GROUP, "clusterserviceversions/status", None);
        let mut labelled = self.find(DEPLOYMENT, Index::OlmOperator);
        labelled.retain(|live| {
            live.olm_account
                .iter()
                .any(|account| Grants::cluster_wide(self, (live.namespace(), account), |_| true).allow(&needed))
        });
        labelled.iter().map(|live| (live.namespace().into(), live.name().into())).collect()
    }

    /// Whether each of a CSV's Deployments has a ready pod, of whichever version. `None` if none of them exists.
    fn is_serving(&self, csv: &View<Csv>) -> Option<bool> {
        let entries = &csv.strategy().deployments;
        let live: Vec<_> =
            entries.iter().filter_map(|entry| self.get(DEPLOYMENT, csv.namespace(), &entry.name)).collect();
        // A Deployment that asks for no replicas is Ready without a pod.
        let states = live.iter().filter_map(|deployment| deployment.state.as_ref());
        let serving = states.filter(|state| state.has_ready_pod || state.rollout == Readiness::Ready);
        (!live.is_empty()).then(|| serving.count() == entries.len())
    }

    fn summary(&self, csv: &View<Csv>) -> CsvSummary {
        let certificate = |entry: &DeploymentEntry| {
            let secret = names::cert_secret(&names::service(&entry.name));
            let expires =
                self.get(SECRET, csv.namespace(), &secret).and_then(|live| Some(live.validity.as_ref()?.until));
            CertificateReport { secret, expires, rotates: expires.map(certs::rotates_at) }
        };
        let predecessor_serves = || {
            let predecessor = self.get(CSV, csv.namespace(), &csv.spec.replaces);
            predecessor.is_some_and(|predecessor| self.is_serving(&predecessor) == Some(true))
        };
        CsvSummary {
            namespace: csv.namespace().into(),
            name: csv.name().into(),
            version: csv.version(),
            phase: csv.phase,
            reason: csv.reason,
            since: csv.since,
            paused: csv.is_paused(),
            available: self.is_serving(csv).map(|own| own || predecessor_serves()),
            certificates: csv.serving_deployments().map(certificate).collect(),
        }
    }

    /// Explains one CSV by planning it.
    pub fn explain(&self, namespace: &str, name: &str) -> Option<Explanation> {
        let csv = self.get(CSV, namespace, name).filter(|csv| !csv.is_copy())?;
        let plan = Task::csv(namespace, name).plan(self);
        let stored = csv.status.unpack();
        let chain = ReplacementChain::of(self, &csv);
        let planned = plan.writes.iter().find_map(|write| match &write.action {
            Action::Status(_, status) => serde_json::from_value(status["requirementStatus"].clone()).ok(),
            _ => None,
        });
        let configurations = webhook_configurations(self, &csv.meta);
        let webhook = |description: &olm_api::csv::WebhookDescription| {
            let is_its = |live: &&Cached<_>| {
                live.meta.label(names::WEBHOOK_GENERATE_NAME) == Some(&names::webhook_label(&description.generate_name))
            };
            let configuration = configurations.iter().find(is_its).map(|live| live.name().into());
            WebhookReport { name: description.generate_name.clone(), kind: description.type_, configuration }
        };
        let is_available = |name: &str| self.get(API_SERVICE, "", name).is_some_and(|live| live.outage.is_none());
        let api_services: std::collections::BTreeSet<_> =
            csv.spec.api_services.owned.iter().map(|api| api.api_service()).collect();
        let chain = chain.ancestors.iter().rev().chain([&csv]).chain(&chain.descendants);
        Some(Explanation {
            summary: self.summary(&csv),
            requirements: planned.unwrap_or(stored.requirement_status),
            deployments: csv
                .strategy()
                .deployments
                .iter()
                .map(|entry| self.deployment_report(namespace, entry))
                .collect(),
            webhooks: csv.spec.webhooks.iter().map(webhook).collect(),
            api_services: api_services.into_iter().map(|name| (name.clone(), is_available(&name))).collect(),
            chain: chain.map(|csv| (csv.name().into(), csv.phase)).collect(),

            blockers: unplanned(&csv, &stored.message, &plan).map_or(plan.blockers, |blocker| vec![blocker]),
            message: stored.message,
        })
    }

    fn deployment_report(&self, namespace: &str, entry: &DeploymentEntry) -> DeploymentReport {
        let live = self.get(DEPLOYMENT, namespace, &entry.name);
        let problem = match live.as_ref().map(|live| live.state.as_ref().map(|state| &state.rollout)) {
            None => Some("does not exist".into()),
            Some(None) => Some("was not made by OLM".into()),
            Some(Some(Readiness::Ready)) => None,
            Some(Some(Readiness::Unobserved)) => Some("has a change that is yet to be observed".into()),
            Some(Some(Readiness::PastDeadline)) => Some("exceeded its progress deadline".into()),
            Some(Some(Readiness::Waiting(why, refusal))) => Some(refusal.as_ref().unwrap_or(why).clone()),
        };
        let pods = pod_selector(entry).map(|selector| self.pods(namespace, &selector)).unwrap_or_default();
        let report = |pod: &Cached<_>| {
            let problem = trouble_of(pod).map(|blocker| blocker.problem);
            PodReport { name: pod.name().into(), ready: pod.ready, problem }
        };
        DeploymentReport { name: entry.name.clone(), problem, pods: pods.iter().map(report).collect() }
    }
}

/// What holds a CSV up that planning cannot see: a write that the server refuses, or a controller that is not there.
fn unplanned(csv: &View<Csv>, message: &str, plan: &crate::Plan) -> Option<Blocker> {
    let (problem, step) = match csv.reason {
        _ if csv.meta.is_deleting() => (
            format!("is being deleted and waits for {}", csv.finalizers.join(", ")),
            "check that the controllers behind these finalizers run",
        ),
        Reason::InstallComponentFailedNoRetry if plan.fallback.is_some() => (
            format!("was refused: {message}"),
            "grant that right to the group's service account; the install is then retried",
        ),
        Reason::InstallComponentFailed if plan.fallback.is_some() => (
            format!("was refused: {message}"),
            "correct the CSV, its Subscription's config, or the policy that refuses it",
        ),
        _ if csv.phase == Phase::None && plan.blockers.is_empty() => {
            ("has not been taken up".into(), "check that olm-operator runs and watches this namespace")
        }
        _ => return None,
    };
    Some(Blocker::new(csv.meta.target(), problem, step))
}
