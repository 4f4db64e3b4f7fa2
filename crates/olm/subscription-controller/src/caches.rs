//! The watches.

use k8s_openapi::{
    api::{
        batch::v1::Job,
        core::v1::{ConfigMap, Namespace, Pod, Service, ServiceAccount},
        networking::v1::NetworkPolicy,
        rbac::v1::{Role, RoleBinding},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Resource,
    core::{Expression, Selector},
};
use olm_api::{
    csv::ClusterServiceVersion,
    group::OperatorGroup,
    install_plan::InstallPlan,
    names,
    policy::{self, UpgradePolicy},
    subscription::{History, Subscription},
};
use olm_sources::Sources;
use olm_subscription_plan::{
    Key, PartView, Settings,
    view::{
        Capability, ConfigMapView, CrdView, CsvView, GroupView, JobView, Metadata, NamespaceView, POLLS, PlanView,
        PodView, SERVES, UNPACKS,
    },
};
use openshift_api::ClusterOperator;
use queueinformer::{Cache, Informers, Projection, Term, Watch};
use tokio::sync::watch::Sender;

/// CSVs and plans can have a megabyte each.
const LARGE_PAGE: u32 = 10;
pub const CLUSTER_OPERATOR_CRD: &str = "clusteroperators.config.openshift.io";

#[derive(Clone)]
pub struct Caches {
    pub sources: Sources,
    /// Indexed by the [`bundle_term`] of each bundle that it holds back.
    pub subscriptions: Cache<Subscription>,
    /// Indexed by the [`bundle_term`] of each of its bundles.
    pub plans: Cache<PlanView>,
    pub groups: Cache<GroupView>,
    /// Indexed by the name of each CRD that it owns, by [`serves_term`] and by [`needs_term`].
    pub csvs: Cache<CsvView>,
    pub namespaces: Cache<NamespaceView>,
    /// Indexed by their API group.
    pub crds: Cache<CrdView>,
    pub config_maps: Cache<ConfigMapView>,
    /// Indexed by [`pod_term`].
    pub pods: Cache<PodView>,
    /// Indexed by the [`bundle_term`] of the ConfigMap that it fills.
    pub jobs: Cache<JobView>,
    pub parts: [Cache<PartView>; 5],
    pub policies: Cache<UpgradePolicy>,
    /// Holds only our own ClusterOperator. None if we report in no ClusterOperator.
    pub cluster_operators: Option<Cache<ClusterOperator>>,
    /// For each optional kind, whether the cluster has its CRD.
    gates: Vec<Sender<Option<bool>>>,
}

/// Finds the pods of a namespace that have this value for [`SERVES`], [`POLLS`] or [`UNPACKS`].
pub fn pod_term(namespace: &str, label: &str, value: &str) -> Term {
    Term::of((namespace, label, value))
}

/// Finds what refers to a bundle's ConfigMap.
pub fn bundle_term(config_map: &Key) -> Term {
    Term::of(config_map.to_string())
}

/// Finds the CSVs that target a namespace by name. The empty name finds those that target all.
pub fn serves_term(namespace: &str) -> Term {
    Term::of(("serves", namespace))
}

/// Finds the CSVs that need something.
pub fn needs_term(capability: &Capability) -> Term {
    Term::of(("needs", capability))
}

/// The CSV role watches several of these kinds too, and each cache's series need a name of their own.
pub fn watch<K: Resource<DynamicType = ()>>() -> Watch {
    Watch::of::<K>().named(&format!("catalog/{}", K::plural(&())))
}

/// Leaves out the objects that CSVs own, which are many and which this role never reads.
fn managed<K: Resource<DynamicType = ()>>() -> Watch {
    let selector = [Expression::Exists(names::MANAGED.into()), Expression::DoesNotExist(names::OWNER.into())];
    watch::<K>().labels(Selector::from_iter(selector))
}

fn parts<K: Resource<DynamicType = ()>>(informers: &Informers) -> Cache<PartView> {
    let kind = K::kind(&()).into_owned();
    informers.cache(managed::<K>(), Projection::new(move |object| PartView::of(&kind, object)))
}

fn subscriptions() -> Projection<Subscription> {
    let view = |mut subscription: Subscription| {
        subscription.metadata.managed_fields = None;
        subscription.spec.config = None;
        subscription.metadata.annotations.get_or_insert_default().remove(names::LAST_APPLIED);
        Some(subscription)
    };
    Projection::new(view).indexed(|subscription| {
        History::of(subscription).unwrap_or_default().held_bundles.iter().map(Term::of).collect()
    })
}

fn csvs() -> Projection<CsvView> {
    Projection::new(CsvView::of).indexed(|csv| {
        let mut terms: Vec<_> = csv.owned_crds.iter().map(|crd| Term::of(&crd.name)).collect();
        terms.extend(csv.targets.iter().map(|target| serves_term(target)));
        terms.extend(csv.needs.iter().map(needs_term));
        terms
    })
}

/// An object that cannot be decoded holds up its own namespace. The object is filed under no term, so that
/// other namespaces go on.
fn within_its_namespace<V: PartialEq>(projection: Projection<V>) -> Projection<V> {
    projection.unreadable_under(|_| Some(Vec::new()))
}

/// Says whether the cluster has a CRD, from when that is first known.
fn gate(crds: &Cache<CrdView>, name: &'static str) -> Sender<Option<bool>> {
    let gate = Sender::new(None);
    let is_served = gate.clone();
    crds.on_change(move |change| {
        if change.key.name() == name {
            is_served.send_replace(Some(change.new.is_some()));
        }
    });
    gate
}

impl Caches {
    pub fn start(informers: &Informers, sources: Sources, settings: &Settings) -> Self {
        let crds = informers.cache(
            watch::<CustomResourceDefinition>().metadata_only().page_size(LARGE_PAGE * 5),
            Projection::new(|crd: Metadata| Some(CrdView::from(crd))).indexed(|crd| vec![Term::of(crd.group())]),
        );
        let policy_gate = gate(&crds, policy::CRD);
        let cluster_operator_gate = gate(&crds, CLUSTER_OPERATOR_CRD);
        let cluster_operators = (!settings.status_name.is_empty()).then(|| {
            let ours = watch::<ClusterOperator>().fields(&format!("metadata.name={}", settings.status_name));
            informers
                .cache(ours.only_while(cluster_operator_gate.subscribe()), Projection::new(Some::<ClusterOperator>))
        });
        let originals = watch::<ClusterServiceVersion>().labels(Expression::DoesNotExist(names::COPIED_FROM.into()));
        let plans = Projection::new(|plan: InstallPlan| Some(PlanView::from(plan)))
            .indexed(|plan| plan.unpacked_bundles().map(|(_, config_map)| bundle_term(&config_map)).collect());
        let pods = Projection::new(PodView::of).indexed(|pod| {
            [SERVES, POLLS, UNPACKS].map(|label| pod_term(pod.id.namespace(), label, pod.label(label))).into()
        });
        let jobs =
            Projection::new(JobView::of).indexed(|job| vec![bundle_term(&Key::new(job.id.namespace(), &job.unpacks))]);
        Self {
            sources,
            subscriptions: informers.cache(watch::<Subscription>(), within_its_namespace(subscriptions())),
            plans: informers.cache(watch::<InstallPlan>().page_size(LARGE_PAGE), within_its_namespace(plans)),
            groups: informers.cache(watch::<OperatorGroup>(), Projection::new(|it: OperatorGroup| Some(it.into()))),
            csvs: informers.cache(originals.page_size(LARGE_PAGE), within_its_namespace(csvs())),
            namespaces: informers
                .cache(watch::<Namespace>().metadata_only(), Projection::new(|it: Metadata| Some(it.into()))),
            crds,
            config_maps: informers
                .cache(managed::<ConfigMap>().metadata_only(), Projection::new(|it: Metadata| Some(it.into()))),
            pods: informers.cache(managed::<Pod>(), within_its_namespace(pods)),
            jobs: informers.cache(managed::<Job>(), within_its_namespace(jobs)),
            parts: [
                parts::<Service>(informers),
                parts::<ServiceAccount>(informers),
                parts::<NetworkPolicy>(informers),
                parts::<Role>(informers),
                parts::<RoleBinding>(informers),
            ],
            policies: informers.cache(
                watch::<UpgradePolicy>().only_while(policy_gate.subscribe()),
                Projection::new(Some::<UpgradePolicy>),
            ),
            cluster_operators,
            gates: vec![policy_gate, cluster_operator_gate],
        }
    }

    /// Call this once the CRDs have been listed. An optional kind that was not among them then counts as empty.
    pub fn close_unopened_gates(&self) {
        for gate in &self.gates {
            gate.send_if_modified(|is_served| is_served.is_none() && is_served.replace(false).is_none());
        }
    }
}
