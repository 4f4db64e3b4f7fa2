//! What a user does to the model, and what a user sees of it.

use olm_api::{
    catalog_source::ConnectionState,
    subscription::{ConditionType, Reason, Subscription},
};
use olm_catalog::Feed;
use olm_install::{Obstacle, ObstacleKind};
use olm_subscription_plan::Key;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    model::{CSV, Model, NAMESPACE},
    releases::{Release, catalog},
};

pub const GLOBAL: &str = "olm";
pub const HOUR: u64 = 3600;

pub fn main_source() -> Key {
    Key::new(GLOBAL, "main")
}

impl Model {
    /// A namespace with one OperatorGroup, and a global source that offers these releases. It is noon on a Thursday.
    pub fn offering(releases: &[Release]) -> Self {
        let mut model = Self::default();
        model.now = "2026-01-01T12:00:00Z".parse().unwrap();
        model.put("Namespace", "", json!({"metadata": {"name": NAMESPACE, "labels": {"tier": "production"}}}));
        model.put(
            "OperatorGroup",
            NAMESPACE,
            json!({"metadata": {"name": "group"}, "status": {"namespaces": [NAMESPACE]}}),
        );
        let spec = json!({"sourceType": "grpc", "image": "registry.example/catalog:1"});
        model.put("CatalogSource", GLOBAL, json!({"metadata": {"name": "main"}, "spec": spec}));
        model.offer(releases, &[]);
        model
    }

    /// The same, with each package of these releases subscribed to and running.
    pub fn running(releases: &[Release]) -> Self {
        let mut model = Self::offering(releases);
        for release in releases {
            model.subscribe(&release.package, "Automatic");
        }
        assert_eq!(model.csvs_in_short(), releases.iter().map(Release::name).collect::<Vec<_>>().join(" "));
        model.wait(HOUR);
        model
    }

    pub fn offer(&mut self, releases: &[Release], more: &[Value]) {
        self.releases.extend(releases.iter().map(|release| (release.name(), release.clone())));
        let feed = Feed { state: ConnectionState::Ready, catalog: Some(catalog(releases, more)), ..Feed::default() };
        self.feeds.insert(main_source(), feed);
    }

    /// Adds releases to all that have been published, in the order of their names.
    pub fn publish(&mut self, new: &[Release]) {
        self.releases.extend(new.iter().map(|release| (release.name(), release.clone())));
        let mut all: Vec<_> = self.releases.values().cloned().collect();
        all.sort_by_key(|release| release.version.parse::<versions::Version>().unwrap());
        self.offer(&all, &[]);
        self.settle();
    }

    pub fn take_catalog_down(&mut self) {
        let feed = self.feeds.get_mut(&main_source()).unwrap();
        feed.state = ConnectionState::TransientFailure;
        feed.failure = Some("connection refused".into());
        feed.unavailable_since.get_or_insert(self.now);
    }

    pub fn subscribe(&mut self, package: &str, approval: &str) {
        self.subscribe_with(package, approval, &json!({}));
    }

    pub fn subscribe_with(&mut self, package: &str, approval: &str, annotations: &Value) {
        let spec = json!({
            "name": package, "channel": "stable", "source": "main", "sourceNamespace": GLOBAL, "installPlanApproval": approval,
        });
        self.put(
            "Subscription",
            NAMESPACE,
            json!({"metadata": {"name": package, "annotations": annotations}, "spec": spec}),
        );
        self.settle();
    }

    pub fn set_approval(&mut self, name: &str, approval: &str) {
        self.patch("Subscription", NAMESPACE, name, &json!({"spec": {"installPlanApproval": approval}}));
        self.settle();
    }

    /// Sets an annotation under `steward.dev/`.
    pub fn annotate(&mut self, name: &str, option: &str, value: &str) {
        let patch = json!({"metadata": {"annotations": {format!("steward.dev/{option}"): value}}});
        self.patch("Subscription", NAMESPACE, name, &patch);
        self.settle();
    }

    pub fn add_policy(&mut self, name: &str, spec: &Value) {
        self.put("UpgradePolicy", "", json!({"metadata": {"name": name}, "spec": spec}));
        self.settle();
    }

    pub fn obstruct(&mut self, bundle: &str, kind: ObstacleKind) {
        let obstacle = Obstacle { kind, message: "something is in the way".into(), blockers: Vec::new() };
        self.reviews.entry(bundle.into()).or_default().obstacles.push(obstacle);
    }

    pub fn subscription(&self, name: &str) -> Subscription {
        Subscription::deserialize(self.get("Subscription", NAMESPACE, name).unwrap()).unwrap()
    }

    /// The name of the plan that a Subscription waits for.
    #[track_caller]
    pub fn waiting_plan(&self, name: &str) -> String {
        let subscription = self.subscription(name);
        subscription.waiting_plan().unwrap_or_else(|| panic!("no plan waits: {:#}", json!(subscription))).to_owned()
    }

    #[track_caller]
    pub fn approve(&mut self, name: &str) {
        self.patch("InstallPlan", NAMESPACE, &self.waiting_plan(name), &json!({"spec": {"approved": true}}));
        self.settle();
    }

    /// The CSVs of each plan that waits for approval.
    pub fn waiting(&self) -> Vec<String> {
        let mut plans = self.list("InstallPlan");
        plans.retain(|plan| plan["status"]["phase"] == "RequiresApproval");
        let names =
            |plan: &Value| Vec::<String>::deserialize(&plan["spec"]["clusterServiceVersionNames"]).unwrap().join(" ");
        let mut waiting: Vec<_> = plans.iter().map(names).collect();
        waiting.sort();
        waiting
    }

    /// The names of the namespace's CSVs, each with its phase unless that is Succeeded.
    pub fn csvs_in_short(&self) -> String {
        let mut names = Vec::new();
        for csv in self.list(CSV).iter().filter(|csv| csv["metadata"]["namespace"] == NAMESPACE) {
            let name = csv["metadata"]["name"].as_str().unwrap();
            let phase = csv["status"]["phase"].as_str().unwrap_or_default();
            names.push(if phase == "Succeeded" { name.to_owned() } else { format!("{name}:{phase}") });
        }
        names.join(" ")
    }

    /// The CSVs that plans have created, in order.
    pub fn installed_so_far(&self) -> String {
        self.installations.iter().map(|installation| installation.csv.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// Asserts that a Subscription has a condition with this reason, and with these words in its message.
    #[track_caller]
    pub fn says(&self, name: &str, type_: ConditionType, reason: Reason, words: &str) {
        let subscription = self.subscription(name);
        let condition = subscription.condition(type_);
        let is_said = condition.is_some_and(|it| it.known_reason() == Some(reason) && it.message.contains(words));
        assert!(is_said, "no {type_} with {reason} and {words:?}: {:#}", json!(subscription));
    }

    pub fn is(&self, name: &str, type_: ConditionType) -> bool {
        self.subscription(name).is(type_)
    }
}
