//! A cluster in memory: an API server, and stand-ins for the running of steps and for the CSV controller.

use std::{any::Any, collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use olm_api::{
    catalog_source::CatalogSource,
    install_plan::{InstallPlan, RETRY, StepStatus},
    policy::UpgradePolicy,
    subscription::Subscription,
};
use olm_catalog::Feed;
use olm_install::{Blocker, Review};
use olm_subscription_plan::{
    Context, Decision, Key, PartView, Refusals, Settings, Write, bundle,
    install_plan::{self, Action, Stage, StepFailure},
    policy, source, subscription,
    view::{
        AWAITS_SUCCESS, ConfigMapView, CrdView, CsvView, GroupView, JobView, Metadata, NamespaceView, PULLED_AT,
        PlanView, PodView, PullState, PullView,
    },
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::releases::{Fate, Release};

pub const NAMESPACE: &str = "team";
pub const CSV: &str = "ClusterServiceVersion";
/// Far more than any settling takes.
const MOST_ROUNDS: usize = 200;

struct Stored {
    json: Value,
    view: Option<Arc<dyn Any + Send + Sync>>,
}

/// The creation of a CSV by a plan.
pub struct Installation {
    pub csv: String,
    pub at: Timestamp,
    pub plan: InstallPlan,
    pub is_upgrade: bool,
}

#[derive(Default)]
pub struct Model {
    pub now: Timestamp,
    pub settings: Settings,
    pub feeds: BTreeMap<Key, Feed>,
    pub pulls: BTreeMap<Key, (String, PullView)>,
    pub uses_pods: bool,
    /// The fingerprint of the signature rule for all images.
    pub signature_rule: Option<String>,
    /// Every release that has been published, by name.
    pub releases: BTreeMap<String, Release>,
    /// The reviews that are not empty, by the name of the bundle.
    pub reviews: BTreeMap<String, Review>,
    /// The writes that the API server refuses.
    pub refusals: Refusals,
    /// The process is killed after this many more writes.
    pub writes_until_kill: Option<usize>,
    /// Whether the CRDs are upstream's, which prune our additions to a status.
    pub has_upstreams_crds: bool,
    pub installations: Vec<Installation>,
    /// The CSVs for which a plan has made the writes that wait for success.
    pub concluded: Vec<String>,
    pub writes: usize,
    pub pulls_started: usize,
    /// What the last round has asked to be woken by, and when at the latest.
    pub watched: Vec<Blocker>,
    pub wake: Option<Timestamp>,
    objects: BTreeMap<(String, Key), Stored>,
    revision: u64,
}

fn decode<T: DeserializeOwned>(json: &Value) -> T {
    T::deserialize(json).unwrap()
}

fn view_of(kind: &str, json: &Value) -> Option<Arc<dyn Any + Send + Sync>> {
    Some(match kind {
        "Namespace" => Arc::new(NamespaceView::from(decode::<Metadata>(json))),
        "CustomResourceDefinition" => Arc::new(CrdView::from(decode::<Metadata>(json))),
        "ConfigMap" => Arc::new(ConfigMapView::from(decode::<Metadata>(json))),
        "OperatorGroup" => Arc::new(GroupView::from(decode::<olm_api::group::OperatorGroup>(json))),
        "CatalogSource" => Arc::new(decode::<CatalogSource>(json)),
        "Subscription" => Arc::new(decode::<Subscription>(json)),
        "UpgradePolicy" => Arc::new(decode::<UpgradePolicy>(json)),
        "InstallPlan" => Arc::new(PlanView::from(decode::<InstallPlan>(json))),
        CSV => Arc::new(CsvView::of(decode(json))?),
        "Pod" => Arc::new(PodView::of(decode(json))?),
        "Job" => Arc::new(JobView::of(decode(json))?),
        _ => Arc::new(PartView::of(kind, decode(json))?),
    })
}

/// The API server.
impl Model {
    pub fn put(&mut self, kind: &str, namespace: &str, mut json: Value) {
        self.revision += 1;
        let metadata = &mut json["metadata"];
        if let Some(prefix) = metadata["generateName"].as_str().filter(|_| metadata["name"].is_null()) {
            metadata["name"] = json!(format!("{prefix}{}", self.revision));
        }
        if metadata["uid"].is_null() {
            metadata["uid"] = json!(format!("uid-{}", self.revision));
            metadata["creationTimestamp"] = json!(self.now);
            metadata["generation"] = json!(1);
        }
        metadata["namespace"] = json!(namespace);
        metadata["resourceVersion"] = json!(self.revision.to_string());
        let key = (kind.to_owned(), Key::new(namespace, metadata["name"].as_str().unwrap()));
        if metadata["deletionTimestamp"].is_string() && metadata["finalizers"].as_array().is_none_or(Vec::is_empty) {
            self.objects.remove(&key);
            return;
        }
        if self.has_upstreams_crds && kind == "Subscription" && json["status"].is_object() {
            json_patch::merge(&mut json["status"], &json!({"observedGeneration": null, "observedPin": null}));
        }
        self.objects.insert(key, Stored { view: view_of(kind, &json), json });
    }

    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&Value> {
        Some(&self.objects.get(&(kind.to_owned(), Key::new(namespace, name)))?.json)
    }

    pub fn patch(&mut self, kind: &str, namespace: &str, name: &str, patch: &Value) {
        let Some(mut json) = self.get(kind, namespace, name).cloned() else { return };
        json_patch::merge(&mut json, patch);
        if patch.get("spec").is_some() {
            json["metadata"]["generation"] = json!(json["metadata"]["generation"].as_i64().unwrap() + 1);
        }
        self.put(kind, namespace, json);
    }

    pub fn delete(&mut self, kind: &str, namespace: &str, name: &str) {
        self.patch(kind, namespace, name, &json!({"metadata": {"deletionTimestamp": self.now}}));
    }

    fn stored<'a>(&'a self, kind: &'a str, namespace: Option<&'a str>) -> impl Iterator<Item = &'a Stored> {
        let is_asked_for =
            move |key: &(String, Key)| key.0 == kind && namespace.is_none_or(|it| it == key.1.namespace());
        self.objects.iter().filter(move |(key, _)| is_asked_for(key)).map(|(_, stored)| stored)
    }

    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.stored(kind, None).map(|stored| stored.json.clone()).collect()
    }

    pub fn views<V: Send + Sync + 'static>(&self, kind: &str, namespace: Option<&str>) -> Vec<Arc<V>> {
        self.stored(kind, namespace).filter_map(|stored| stored.view.clone()?.downcast().ok()).collect()
    }

    pub fn view<V: Send + Sync + 'static>(&self, kind: &str, key: &Key) -> Option<Arc<V>> {
        self.objects.get(&(kind.to_owned(), key.clone()))?.view.clone()?.downcast().ok()
    }

    fn write(&mut self, write: &Write) {
        let Some(target) = write.target().filter(|target| !self.refusals.contains_key(target)) else { return };
        self.writes += 1;
        let kind = target.resource.kind.as_str();
        let namespace = target.key.namespace();
        let name = target.key.name();
        let live = self.get(kind, namespace, name).cloned();
        match write {
            Write::Create(_, body) if live.is_none() => self.put(kind, namespace, body.clone()),
            Write::Create(..) | Write::Warn { .. } => {}
            Write::Ensure(part) => self.put(kind, namespace, json!(part.over(live.as_ref().map(decode)).unwrap())),
            Write::Patch(_, patch) => self.patch(kind, namespace, name, patch),
            Write::Delete { .. } => self.delete(kind, namespace, name),
            Write::Status { revision, status, .. } => {
                let mut json = live.unwrap();
                assert_eq!(json["metadata"]["resourceVersion"], revision.to_string(), "{target} has moved on");
                json["status"] = status.clone();
                self.put(kind, namespace, json);
            }
            Write::Pull(_, request) => {
                self.pulls_started += 1;
                self.revision += 1;
                let view = PullView {
                    state: PullState::Pulled,
                    since: self.now,
                    source_uid: None,
                    source_generation: None,
                    failures: 0,
                    last_failure: None,
                };
                self.pulls.insert(target.key.clone(), (request.image.clone(), view));
            }
            Write::Fill(..) => {
                let (image, _) = self.pulls.remove(&target.key).unwrap();
                let mut annotations = json!({olm_catalog::unpacked::SOURCE_IMAGE: image, PULLED_AT: self.now});
                json_patch::merge(&mut annotations, &json!({"steward.dev/verified-by": self.signature_rule}));
                self.put(kind, namespace, json!({"metadata": {"name": name, "annotations": annotations}}));
            }
            Write::Uninstall(_, removal) => {
                removal.plan.iter().for_each(|plan| self.delete("InstallPlan", namespace, plan.name()));
                removal.csvs.iter().for_each(|csv| self.delete(CSV, namespace, csv.name()));
                self.write(&removal.release);
            }
        }
    }
}

/// The controller.
impl Model {
    fn decide<T>(&mut self, decide: impl FnOnce(&Context) -> T) -> T {
        let context = Context::new(self, &self.settings, &self.refusals, self.now);
        let outcome = decide(&context);
        let Decision { reports, attempts, wake, blockers } = context.finish();
        self.watched.extend(blockers);
        self.wake = self.wake.into_iter().chain(wake).min();
        for write in reports.iter().chain(&attempts) {
            if self.is_killed() {
                break;
            }
            self.write(write);
        }
        outcome
    }

    /// Counts a write down. A kill loses the rest of the decision, and all that is in memory.
    fn is_killed(&mut self) -> bool {
        let is_killed = self.writes_until_kill == Some(0);
        self.writes_until_kill = self.writes_until_kill.and_then(|left| left.checked_sub(1));
        if is_killed {
            self.pulls.clear();
            self.revision += 1;
        }
        is_killed
    }

    /// Runs every task once.
    pub fn round(&mut self) {
        self.wake = None;
        self.watched.clear();
        for object in self.views::<CatalogSource>("CatalogSource", None) {
            self.decide(|context| source::plan(context, &object));
        }
        self.decide(|context| subscription::plan(context, NAMESPACE));
        for plan in self.views::<PlanView>("InstallPlan", None) {
            if let Some(action) = self.decide(|context| install_plan::plan(context, &plan)) {
                self.run(plan.id.name(), &action);
            }
        }
        for config_map in self.views::<ConfigMapView>("ConfigMap", None).iter().filter(|it| it.is_filled) {
            self.decide(|context| bundle::plan(context, config_map));
        }
        for object in self.views::<UpgradePolicy>("UpgradePolicy", None) {
            self.decide(|context| policy::plan(context, &object));
        }
        self.move_csvs_on();
    }

    /// Runs until a round changes nothing.
    pub fn settle(&mut self) {
        for _ in 0..MOST_ROUNDS {
            let before = self.revision;
            self.round();
            if self.revision == before {
                return;
            }
        }
        panic!("it does not come to rest: {:#}", json!(self.list("Subscription")));
    }

    /// Lets time pass. Tasks run only at the times that they have asked for.
    pub fn wait(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        self.settle();
        while let Some(wake) = self.wake.filter(|wake| *wake <= end) {
            assert!(wake > self.now, "a task asks to be woken in the past");
            self.now = wake;
            self.settle();
        }
        self.now = end;
    }

    fn run(&mut self, name: &str, action: &Action) {
        let mut plan: InstallPlan = decode(self.get("InstallPlan", NAMESPACE, name).unwrap());
        let stored = plan.status.clone().unwrap();
        let mut status = stored.clone();
        match action {
            Action::Hold(message) => install_plan::hold(&mut status, message, self.now),
            Action::Release => install_plan::release(&mut status, self.now),
            Action::MoveSecrets => panic!("no release of the model has a Secret"),
            Action::Run { stage: Stage::AfterSuccess(csvs), .. } => {
                self.concluded.extend_from_slice(csvs);
                self.patch(
                    "InstallPlan",
                    NAMESPACE,
                    name,
                    &json!({"metadata": {"annotations": {AWAITS_SUCCESS: null}}}),
                );
            }
            Action::Run { permits, .. } => {
                let mut failure = None;
                for step in status.plan.iter_mut().filter(|step| !step.status.is_done()) {
                    let permit = permits.get(&step.resolving).copied().unwrap_or_default();
                    let obstacles = self.review_of(&step.resolving, permit).obstacles;
                    let cause = match (self.releases[&step.resolving].fate, step.resource.kind.as_str()) {
                        (Fate::CsvIsRefused, CSV) => Some("its name is invalid".to_owned()),
                        (Fate::PlanFails, "CustomResourceDefinition") => Some("its CRD is refused".to_owned()),
                        _ => obstacles.into_iter().next().map(|obstacle| obstacle.message),
                    };
                    failure = cause.map(|message| StepFailure { message, can_wait: false });
                    if failure.is_some() {
                        break;
                    }
                    self.create(&plan, &step.resource.kind, step.resource.manifest.parse().unwrap());
                    if self.is_killed() {
                        return;
                    }
                    step.status = StepStatus::Created;
                }
                install_plan::conclude(&mut status, failure, self.settings.retry_timeout, self.now);
            }
        }
        if status != stored {
            if status.phase == olm_api::install_plan::PlanPhase::Failed {
                plan.metadata.annotations.get_or_insert_default().insert(RETRY.into(), "true".into());
            }
            plan.status = Some(status);
            self.put("InstallPlan", NAMESPACE, json!(plan));
        }
    }

    fn create(&mut self, plan: &InstallPlan, kind: &str, mut json: Value) {
        let name = json["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        if kind == "CustomResourceDefinition" || self.get(kind, NAMESPACE, &name).is_some() {
            return;
        }
        if kind == CSV {
            let replaced = json["spec"]["replaces"].as_str().unwrap();
            let predecessor = self.get(CSV, NAMESPACE, replaced);
            let is_upgrade = predecessor.is_some();
            if predecessor.is_some_and(|newer| newer["spec"]["replaces"] == name) {
                self.patch(CSV, NAMESPACE, replaced, &json!({"spec": {"replaces": ""}}));
            }
            self.installations.push(Installation { csv: name, at: self.now, plan: plan.clone(), is_upgrade });
            json["metadata"]["annotations"][olm_api::names::TARGET_NAMESPACES] = json!(NAMESPACE);
        } else {
            json["metadata"]["annotations"] = json!({olm_api::names::GENERATED_BY: plan.metadata.name});
        }
        self.put(kind, NAMESPACE, json);
    }

    /// Does what the CSV controller would, one phase at a time.
    fn move_csvs_on(&mut self) {
        let csvs: Vec<_> = self.stored(CSV, Some(NAMESPACE)).map(|stored| stored.json.clone()).collect();
        let fate = |csv: &Value| self.releases[csv["metadata"]["name"].as_str().unwrap()].fate;
        let mut moves = Vec::new();
        for csv in &csvs {
            let name = csv["metadata"]["name"].as_str().unwrap();
            let successor = csvs.iter().find(|next| next["spec"]["replaces"] == name && fate(next) != Fate::PlanFails);
            let is_superseded = |next: &Value| {
                let after =
                    |csv: &&Value| csvs.iter().find(|later| later["spec"]["replaces"] == csv["metadata"]["name"]);
                std::iter::successors(Some(next), after).any(|later| later["status"]["phase"] == "Succeeded")
            };
            let phase = match (successor, csv["status"]["phase"].as_str(), fate(csv)) {
                (Some(next), Some("Replacing"), _) if is_superseded(next) => "Deleting",
                (Some(_), ..) => "Replacing",
                (None, None, _) | (None, _, Fate::PlanFails) => "Pending",
                (None, Some("Installing" | "Succeeded"), Fate::Runs) => "Succeeded",
                _ => "Installing",
            };
            if csv["status"]["phase"] != phase {
                moves.push((name, phase, csv["status"]["conditions"].as_array().cloned().unwrap_or_default()));
            }
        }
        for (name, phase, mut states) in moves {
            states.push(json!({"phase": phase, "lastTransitionTime": self.now, "lastUpdateTime": self.now}));
            let status = json!({"phase": phase, "message": "its pod is not ready", "conditions": states});
            self.patch(CSV, NAMESPACE, name, &json!({"status": status}));
            if phase == "Deleting" {
                self.delete(CSV, NAMESPACE, name);
            }
        }
    }
}
