//! The engine's snapshot, as the [`Cluster`] that the planner reads.

use std::sync::Arc;

use olm_api::{catalog_source::CatalogSource, policy::UpgradePolicy, subscription::Subscription};
use olm_catalog::{Api, Feed};
use olm_install::Review;
use olm_resolve::{Request, Resolution};
use olm_subscription_plan::{
    BundleFault, Chosen, Cluster, Key, PartView, Reading, Steps, StoredBundle, Target,
    view::{
        Capability, ConfigMapView, CrdView, CsvView, GroupView, JobView, NamespaceView, OperatorPod, PlanView, PodView,
        PullView,
    },
};
use queueinformer::{ObjectKey, Term, Topic};
use reconciler::Snapshot;

use crate::{
    blockers::Blockers,
    bundle::Pulls,
    caches::{Caches, bundle_term, needs_term, pod_term, serves_term},
    keys::cache_key,
    lookups::Answerer,
    questions::{Answer, Keyed, Question},
};

pub struct CachedCluster<'a> {
    pub snapshot: &'a Snapshot<'a, Answerer>,
    pub caches: &'a Caches,
    pub pulls: &'a Pulls,
    pub blockers: &'a Blockers,
}

/// Announced when a source's feed changes.
pub fn feed_topic(source: &ObjectKey) -> Topic {
    Topic::of(("feed", source))
}

impl Cluster for CachedCluster<'_> {
    fn namespace(&self, name: &str) -> Option<Arc<NamespaceView>> {
        self.snapshot.get(&self.caches.namespaces, &ObjectKey::cluster(name))
    }

    fn groups(&self, namespace: &str) -> Vec<Arc<GroupView>> {
        self.snapshot.in_namespace(&self.caches.groups, namespace)
    }

    fn sources(&self, namespace: &str) -> Vec<Arc<CatalogSource>> {
        self.snapshot.in_namespace(self.caches.sources.cache(), namespace)
    }

    fn feed(&self, source: &Key) -> Option<Arc<Feed>> {
        let key = cache_key(source);
        self.snapshot.depend_on(feed_topic(&key));
        self.caches.sources.feed(&key)
    }

    fn reading(&self, source: &CatalogSource) -> Reading {
        Reading {
            pulls_catalog: self.caches.sources.pulls_catalog(source),
            pulls_bundles: self.caches.sources.pulls_bundles(source),
            poll_interval: olm_sources::poll_interval(source),
        }
    }

    fn signature_rule(&self, namespace: &str, image: &str) -> Option<String> {
        match self.caches.sources.signature_rule(namespace, image) {
            olm_sources::SignatureRule::Unrestricted => None,
            olm_sources::SignatureRule::Enforced { policy } => Some(policy),
        }
    }

    fn subscriptions(&self, namespace: Option<&str>) -> Vec<Arc<Subscription>> {
        match namespace {
            Some(namespace) => self.snapshot.in_namespace(&self.caches.subscriptions, namespace),
            None => self.snapshot.all(&self.caches.subscriptions),
        }
    }

    fn plans(&self, namespace: &str) -> Vec<Arc<PlanView>> {
        self.snapshot.in_namespace(&self.caches.plans, namespace)
    }

    fn plans_using(&self, config_map: &Key) -> Vec<Arc<PlanView>> {
        self.snapshot.find(&self.caches.plans, bundle_term(config_map))
    }

    fn is_held(&self, config_map: &Key) -> bool {
        !self.snapshot.find(&self.caches.subscriptions, bundle_term(config_map)).is_empty()
    }

    fn csvs(&self, namespace: &str) -> Vec<Arc<CsvView>> {
        self.snapshot.in_namespace(&self.caches.csvs, namespace)
    }

    fn csvs_serving(&self, namespace: &str) -> Vec<Arc<CsvView>> {
        let mut csvs = self.snapshot.find(&self.caches.csvs, serves_term(namespace));
        csvs.extend(self.snapshot.find(&self.caches.csvs, serves_term("")));
        csvs.sort_by(|a, b| a.id.key.cmp(&b.id.key));
        csvs
    }

    fn csvs_needing(&self, capability: &Capability) -> Vec<Arc<CsvView>> {
        self.snapshot.find(&self.caches.csvs, needs_term(capability))
    }

    fn crds(&self, group: &str) -> Vec<Arc<CrdView>> {
        self.snapshot.find(&self.caches.crds, Term::of(group))
    }

    fn policies(&self) -> Vec<Arc<UpgradePolicy>> {
        self.snapshot.all(&self.caches.policies)
    }

    fn config_map(&self, key: &Key) -> Option<Arc<ConfigMapView>> {
        self.snapshot.get(&self.caches.config_maps, &cache_key(key))
    }

    fn pods(&self, namespace: &str, label: &str, value: &str) -> Vec<Arc<PodView>> {
        self.snapshot.find(&self.caches.pods, pod_term(namespace, label, value))
    }

    fn jobs(&self, config_map: &Key) -> Vec<Arc<JobView>> {
        self.snapshot.find(&self.caches.jobs, bundle_term(config_map))
    }

    fn part(&self, target: &Target) -> Option<Arc<PartView>> {
        let cache = self.caches.parts.iter().find(|cache| cache.resource().kind == target.resource.kind)?;
        self.snapshot.get(cache, &cache_key(&target.key))
    }

    fn pull(&self, config_map: &Key) -> Option<PullView> {
        self.snapshot.depend_on(Pulls::topic(config_map));
        self.pulls.state(config_map)
    }

    fn server_version(&self) -> Option<String> {
        let Answer::ServerVersion(version) = self.snapshot.ask(Question::ServerVersion)? else { return None };
        Some(version.clone())
    }

    fn unlabelled_config_map(&self, key: &Key) -> Option<Option<ConfigMapView>> {
        let Answer::ConfigMap(found) = self.snapshot.ask(Question::ConfigMap(key.clone()))? else { return None };
        Some(found.clone())
    }

    fn served_apis(&self, crd: &CrdView) -> Option<Vec<Api>> {
        let question = Question::ServedApis { crd: crd.name.clone(), generation: crd.generation };
        let Answer::ServedApis(apis) = self.snapshot.ask(question)? else { return None };
        Some(apis.clone())
    }

    fn resolve(&self, request: Request) -> Option<Arc<Resolution>> {
        let question = Question::Resolve(Keyed::request(request));
        let Answer::Resolution(resolution) = self.snapshot.ask(question)? else { return None };
        Some(resolution.clone())
    }

    fn review(&self, bundle: &Chosen) -> Option<Result<Arc<Review>, BundleFault>> {
        self.snapshot.depend_on(Blockers::topic(&bundle.namespace));
        let blockers_changed = self.blockers.latest_change(&bundle.namespace);
        let question = Question::Review { bundle: Keyed::bundle(bundle), blockers_changed };
        let Answer::Review(review) = self.snapshot.ask(question)? else { return None };
        Some(review.clone())
    }

    fn steps(&self, bundle: &Chosen) -> Option<Result<Arc<Steps>, BundleFault>> {
        let Answer::Steps(steps) = self.snapshot.ask(Question::Steps(Keyed::bundle(bundle)))? else { return None };
        Some(steps.clone())
    }

    fn stored_steps(&self, bundle: &StoredBundle) -> Option<Result<Arc<Steps>, BundleFault>> {
        let Answer::Steps(steps) = self.snapshot.ask(Question::StoredSteps(bundle.clone()))? else { return None };
        Some(steps.clone())
    }

    fn operator_pods(&self, csv: &Key) -> Option<Vec<OperatorPod>> {
        let Answer::OperatorPods(pods) = self.snapshot.ask(Question::OperatorPods(csv.clone()))? else { return None };
        Some(pods.clone())
    }
}
