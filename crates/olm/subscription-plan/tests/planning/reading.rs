//! How the planner reads the model. Every question is answered at once.

use std::{sync::Arc, time::Duration};

use olm_api::{
    catalog_source::CatalogSource,
    install_plan::{BundleLookup, InstallPlan, Step, StepStatus},
    policy::UpgradePolicy,
    subscription::{History, Subscription},
};
use olm_catalog::{Api, Feed};
use olm_install::{ObstacleKind, Permits, Review};
use olm_resolve::{Request, Resolution};
use olm_subscription_plan::{
    BundleFault, Chosen, Cluster, Key, PartView, Reading, Steps, StoredBundle, Target,
    view::{
        Capability, ConfigMapView, CrdView, CsvView, GroupView, JobView, NamespaceView, OperatorPod, PlanView, PodView,
        PullView,
    },
};
use serde::Deserialize;
use serde_json::json;

use crate::{
    model::{CSV, Model},
    releases::Fate,
};

impl Model {
    pub fn review_of(&self, bundle: &str, permits: Permits) -> Review {
        let mut review = self.reviews.get(bundle).cloned().unwrap_or_default();
        review.obstacles.retain(|obstacle| match obstacle.kind {
            ObstacleKind::DataLoss => !permits.data_loss,
            ObstacleKind::ForeignObject => !permits.ownership,
            _ => true,
        });
        review
    }
}

impl Cluster for Model {
    fn namespace(&self, name: &str) -> Option<Arc<NamespaceView>> {
        self.view("Namespace", &Key::new("", name))
    }

    fn groups(&self, namespace: &str) -> Vec<Arc<GroupView>> {
        self.views("OperatorGroup", Some(namespace))
    }

    fn sources(&self, namespace: &str) -> Vec<Arc<CatalogSource>> {
        self.views("CatalogSource", Some(namespace))
    }

    fn feed(&self, source: &Key) -> Option<Arc<Feed>> {
        self.feeds.get(source).cloned().map(Arc::new)
    }

    fn reading(&self, source: &CatalogSource) -> Reading {
        let poll_interval = source.spec.poll_interval().map(|_| Duration::from_secs(600));
        Reading { pulls_catalog: !self.uses_pods, pulls_bundles: !self.uses_pods, poll_interval }
    }

    fn signature_rule(&self, _: &str, _: &str) -> Option<String> {
        self.signature_rule.clone()
    }

    fn subscriptions(&self, namespace: Option<&str>) -> Vec<Arc<Subscription>> {
        self.views("Subscription", namespace)
    }

    fn plans(&self, namespace: &str) -> Vec<Arc<PlanView>> {
        self.views("InstallPlan", Some(namespace))
    }

    fn plans_using(&self, config_map: &Key) -> Vec<Arc<PlanView>> {
        let mut plans = self.views::<PlanView>("InstallPlan", None);
        plans.retain(|plan| plan.unpacked_bundles().any(|(_, key)| key == *config_map));
        plans
    }

    fn is_held(&self, config_map: &Key) -> bool {
        let mut histories = self.subscriptions(None).into_iter().filter_map(|it| History::of(&it).ok());
        histories.any(|history| history.held_bundles.contains(&config_map.to_string()))
    }

    fn csvs(&self, namespace: &str) -> Vec<Arc<CsvView>> {
        self.views(CSV, Some(namespace))
    }

    fn csvs_serving(&self, namespace: &str) -> Vec<Arc<CsvView>> {
        let mut csvs = self.views::<CsvView>(CSV, None);
        csvs.retain(|csv| csv.targets.iter().any(|target| target.is_empty() || target == namespace));
        csvs
    }

    fn csvs_needing(&self, capability: &Capability) -> Vec<Arc<CsvView>> {
        let mut csvs = self.views::<CsvView>(CSV, None);
        csvs.retain(|csv| csv.needs.contains(capability));
        csvs
    }

    fn crds(&self, group: &str) -> Vec<Arc<CrdView>> {
        let mut crds = self.views::<CrdView>("CustomResourceDefinition", None);
        crds.retain(|crd| crd.group() == group);
        crds
    }

    fn policies(&self) -> Vec<Arc<UpgradePolicy>> {
        self.views("UpgradePolicy", None)
    }

    fn config_map(&self, key: &Key) -> Option<Arc<ConfigMapView>> {
        self.view("ConfigMap", key)
    }

    fn pods(&self, namespace: &str, label: &str, value: &str) -> Vec<Arc<PodView>> {
        let mut pods = self.views::<PodView>("Pod", Some(namespace));
        pods.retain(|pod| pod.label(label) == value);
        pods
    }

    fn jobs(&self, config_map: &Key) -> Vec<Arc<JobView>> {
        let mut jobs = self.views::<JobView>("Job", Some(config_map.namespace()));
        jobs.retain(|job| job.unpacks == config_map.name());
        jobs
    }

    fn part(&self, target: &Target) -> Option<Arc<PartView>> {
        self.view(&target.resource.kind, &target.key)
    }

    fn pull(&self, config_map: &Key) -> Option<PullView> {
        self.pulls.get(config_map).map(|(_, view)| view.clone())
    }

    fn server_version(&self) -> Option<String> {
        Some("v1.34.3".into())
    }

    fn unlabelled_config_map(&self, _: &Key) -> Option<Option<ConfigMapView>> {
        Some(None)
    }

    fn served_apis(&self, crd: &CrdView) -> Option<Vec<Api>> {
        Some(vec![Api::new(crd.group(), "v1", "Widget")])
    }

    fn resolve(&self, request: Request) -> Option<Arc<Resolution>> {
        Some(Arc::new(olm_resolve::resolve(&request)))
    }

    fn review(&self, bundle: &Chosen) -> Option<Result<Arc<Review>, BundleFault>> {
        Some(Ok(Arc::new(self.review_of(&bundle.install.bundle, bundle.permits))))
    }

    fn steps(&self, bundle: &Chosen) -> Option<Result<Arc<Steps>, BundleFault>> {
        let install = &bundle.install;
        let source = &install.catalog;
        let csv = self.releases[&install.bundle].csv(install.replaces.as_deref().unwrap_or_default());
        let mut steps = Vec::new();
        for (kind, name, manifest) in
            [(CSV, &install.bundle, csv), ("CustomResourceDefinition", &install.package, json!({}))]
        {
            let resource = json!({
                "kind": kind, "name": name, "manifest": manifest.to_string(),
                "sourceName": source.name, "sourceNamespace": source.namespace,
            });
            steps.push(Step::deserialize(json!({"resolving": install.bundle, "resource": resource})).unwrap());
        }
        let reference = json!({"namespace": source.namespace, "name": source.name});
        let lookup = json!({"path": install.image, "identifier": install.bundle, "catalogSourceRef": reference});
        Some(Ok(Arc::new(Steps { csv: install.bundle.clone(), steps, lookup: BundleLookup::deserialize(lookup).ok() })))
    }

    fn stored_steps(&self, bundle: &StoredBundle) -> Option<Result<Arc<Steps>, BundleFault>> {
        let plan = self.get("InstallPlan", bundle.plan.namespace(), bundle.plan.name()).unwrap();
        let mut status = InstallPlan::deserialize(plan).unwrap().status.unwrap();
        status.plan.retain(|step| step.resolving == bundle.csv && step.resource.kind != "Subscription");
        status.plan.iter_mut().for_each(|step| step.status = StepStatus::Unknown);
        status.plan[0].resource.manifest = self.releases[&bundle.csv].csv(&bundle.replaces).to_string();
        let lookup = status.bundle_lookups.into_iter().find(|lookup| lookup.identifier == bundle.csv);
        Some(Ok(Arc::new(Steps { csv: bundle.csv.clone(), steps: status.plan, lookup })))
    }

    fn operator_pods(&self, csv: &Key) -> Option<Vec<OperatorPod>> {
        let fate = self.releases[csv.name()].fate;
        let mut pods = vec![OperatorPod {
            csv: csv.name().into(),
            may_have_run: !matches!(fate, Fate::NeverStarts | Fate::PlanFails),
            ..Default::default()
        }];
        if fate == Fate::CrashesBesideTheOld {
            pods.push(OperatorPod { may_have_run: true, ready_since: Some(Default::default()), ..Default::default() });
        }
        Some(pods)
    }
}
