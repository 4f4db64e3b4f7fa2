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
    install_plan::{BundleLookup, InstallPlan},
    names,
    subscription::Subscription,
};
use olm_sources::Sources;
use queueinformer::{Cache, Informers, Projection, Term, Watch};

use crate::{
    parts::PartView,
    views::{ConfigMapView, CsvView, GroupView, Metadata, NamespaceView, PlanView, config_map_of},
    workloads::{JobView, POLLS, PodView, SERVES, UNPACKS},
};

/// CSVs and plans can have a megabyte each.
const LARGE_PAGE: u32 = 10;

#[derive(Clone)]
pub struct Caches {
    pub sources: Sources,
    pub subscriptions: Cache<Subscription>,
    /// Indexed by the ConfigMaps of their bundles.
    pub plans: Cache<PlanView>,
    pub groups: Cache<GroupView>,
    /// Indexed by the CRDs that they own.
    pub csvs: Cache<CsvView>,
    pub namespaces: Cache<NamespaceView>,
    /// The revision of each.
    pub crds: Cache<Option<String>>,
    pub config_maps: Cache<ConfigMapView>,
    /// Indexed by [`pod_term`].
    pub pods: Cache<PodView>,
    /// Indexed by their namespace and the ConfigMap that they fill.
    pub jobs: Cache<JobView>,
    pub parts: [Cache<PartView>; 5],
}

/// Finds the pods of a namespace that have this value for [`SERVES`], [`POLLS`] or [`UNPACKS`].
pub fn pod_term(namespace: &str, label: &str, value: &str) -> Term {
    Term::of((namespace, label, value))
}

/// The CSV role watches several of these kinds too, and each cache's series need a name of their own.
pub fn watch<K: Resource<DynamicType = ()>>() -> Watch {
    Watch::of::<K>().named(&format!("catalog/{}", K::plural(&())))
}

/// What a CSV owns is of no interest here, and there is far more of it.
fn managed<K: Resource<DynamicType = ()>>() -> Watch {
    let selector = [Expression::Exists(names::MANAGED.into()), Expression::DoesNotExist(names::OWNER.into())];
    watch::<K>().labels(Selector::from_iter(selector))
}

fn part<K: Resource<DynamicType = ()>>(informers: &Informers) -> Cache<PartView> {
    let kind = K::kind(&()).into_owned();
    informers.cache(managed::<K>(), Projection::new(move |object| PartView::of(&kind, object)))
}

impl Caches {
    pub fn start(informers: &Informers, sources: Sources) -> Self {
        let subscription = |mut subscription: Subscription| {
            (subscription.metadata.managed_fields, subscription.spec.config) = (None, None);
            subscription.metadata.annotations.get_or_insert_default().remove(names::LAST_APPLIED);
            Some(subscription)
        };
        let originals = watch::<ClusterServiceVersion>().labels(Expression::DoesNotExist(names::COPIED_FROM.into()));
        let by_label = |pod: &PodView| {
            [SERVES, POLLS, UNPACKS].map(|label| pod_term(pod.id.namespace(), label, pod.label(label))).into()
        };
        let by_config_map = |plan: &PlanView| {
            let namespace = |lookup: &BundleLookup| lookup.catalog_source_ref.namespace.clone().unwrap_or_default();
            plan.status.bundle_lookups.iter().map(|it| Term::of(config_map_of(&namespace(it), &it.path))).collect()
        };
        Self {
            sources,
            subscriptions: informers.cache(watch::<Subscription>(), Projection::new(subscription)),
            plans: informers.cache(
                watch::<InstallPlan>().page_size(LARGE_PAGE),
                Projection::new(|plan: InstallPlan| Some(plan.into())).indexed(by_config_map),
            ),
            groups: informers.cache(watch::<OperatorGroup>(), Projection::new(|it: OperatorGroup| Some(it.into()))),
            csvs: informers.cache(
                originals.page_size(LARGE_PAGE),
                Projection::new(CsvView::of).indexed(|csv| csv.owned_crds.iter().map(Term::of).collect()),
            ),
            namespaces: informers
                .cache(watch::<Namespace>().metadata_only(), Projection::new(|it: Metadata| Some(it.into()))),
            crds: informers.cache(
                watch::<CustomResourceDefinition>().metadata_only().page_size(LARGE_PAGE * 5),
                Projection::new(|crd: Metadata| Some(crd.metadata.resource_version)),
            ),
            config_maps: informers
                .cache(managed::<ConfigMap>().metadata_only(), Projection::new(|it: Metadata| Some(it.into()))),
            pods: informers.cache(managed::<Pod>(), Projection::new(PodView::of).indexed(by_label)),
            jobs: informers.cache(
                managed::<Job>(),
                Projection::new(JobView::of).indexed(|job| vec![Term::of((job.id.namespace(), &job.unpacks))]),
            ),
            parts: [
                part::<Service>(informers),
                part::<ServiceAccount>(informers),
                part::<NetworkPolicy>(informers),
                part::<Role>(informers),
                part::<RoleBinding>(informers),
            ],
        }
    }
}
