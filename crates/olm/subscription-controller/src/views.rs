//! What the caches keep of each kind. Subscriptions and CatalogSources are small, and are kept whole.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::ObjectReference,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use kube::{Resource, ResourceExt};
use olm_api::{
    csv::ClusterServiceVersion,
    group::OperatorGroup,
    install_plan::{InstallPlan, InstallPlanSpec, InstallPlanStatus},
    names,
};
use queueinformer::ObjectKey;
use serde::Deserialize;
use sha2::{Digest, Sha256};

/// Which object a view is of, and at which revision.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub key: ObjectKey,
    pub uid: String,
    pub revision: u64,
    pub created: Timestamp,
    /// The end of its grace period, once it is being deleted.
    pub deleted: Option<Timestamp>,
}

impl From<&ObjectMeta> for Identity {
    fn from(metadata: &ObjectMeta) -> Self {
        let text = |field: &Option<String>| field.clone().unwrap_or_default();
        Self {
            key: ObjectKey::new(&text(&metadata.namespace), &text(&metadata.name)),
            uid: text(&metadata.uid),
            revision: text(&metadata.resource_version).parse().unwrap_or_default(),
            created: metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default(),
            deleted: metadata.deletion_timestamp.as_ref().map(|time| time.0),
        }
    }
}

impl Identity {
    pub fn name(&self) -> &str {
        self.key.name()
    }

    pub fn namespace(&self) -> &str {
        self.key.namespace()
    }

    /// A reference to it, as an object of kind `K`.
    pub fn reference<K: Resource<DynamicType = ()>>(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some(K::api_version(&()).into()),
            kind: Some(K::kind(&()).into()),
            namespace: Some(self.namespace().to_owned()).filter(|namespace| !namespace.is_empty()),
            name: Some(self.name().into()),
            uid: Some(self.uid.clone()),
            resource_version: Some(self.revision.to_string()),
            field_path: None,
        }
    }

    /// The reference by which another object goes with it.
    pub fn as_owner<K: Resource<DynamicType = ()>>(&self) -> OwnerReference {
        names::owner_reference(&K::api_version(&()), &K::kind(&()), self.name(), &self.uid)
    }
}

/// Any object, of which only the metadata is read.
#[derive(Deserialize)]
pub struct Metadata {
    pub metadata: ObjectMeta,
}

#[derive(Debug, PartialEq)]
pub struct NamespaceView {
    pub uid: String,
    pub is_restricted: bool,
    pub is_terminating: bool,
}

impl From<Metadata> for NamespaceView {
    fn from(Metadata { metadata }: Metadata) -> Self {
        let enforced = metadata.labels.as_ref().and_then(|labels| labels.get("pod-security.kubernetes.io/enforce"));
        Self {
            is_restricted: enforced.is_some_and(|level| level == "restricted"),
            is_terminating: metadata.deletion_timestamp.is_some(),
            uid: metadata.uid.unwrap_or_default(),
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct GroupView {
    pub name: String,
    pub policy: olm_resolve::Group,
    /// The namespaces that it targets; one empty name stands for all. None until the CSV controller has seen it.
    pub targets: Vec<String>,
    pub account_name: String,
    pub account: Option<ObjectReference>,
    pub unpack_timeout: Option<String>,
    pub unpack_retry: Option<String>,
}

pub const UNPACK_TIMEOUT: &str = "operatorframework.io/bundle-unpack-timeout";
pub const UNPACK_RETRY: &str = "operatorframework.io/bundle-unpack-min-retry-interval";

impl From<OperatorGroup> for GroupView {
    fn from(group: OperatorGroup) -> Self {
        let status = group.status.clone().unwrap_or_default();
        Self {
            name: group.name_any(),
            policy: (&group).into(),
            targets: status.namespaces,
            account: status.service_account_ref,
            unpack_timeout: group.annotations().get(UNPACK_TIMEOUT).cloned(),
            unpack_retry: group.annotations().get(UNPACK_RETRY).cloned(),
            account_name: group.spec.service_account_name,
        }
    }
}

/// A ClusterServiceVersion that is no copy.
#[derive(Debug, PartialEq)]
pub struct CsvView {
    pub id: Identity,
    pub installed: olm_resolve::Installed,
    /// The message of its status.
    pub message: String,
    pub owned_crds: Vec<String>,
    /// The namespaces that it serves, joined by commas, or empty for all. None until it has joined a group.
    pub targets: Option<String>,
}

impl CsvView {
    pub fn of(csv: ClusterServiceVersion) -> Option<Self> {
        let installed = olm_resolve::Installed::from(&csv);
        (!installed.is_copy).then(|| Self {
            id: (&csv.metadata).into(),
            installed,
            targets: csv.annotations().get(names::TARGET_NAMESPACES).cloned(),
            message: csv.status.map(|status| status.message).unwrap_or_default(),
            owned_crds: csv.spec.custom_resource_definitions.owned.into_iter().map(|crd| crd.name).collect(),
        })
    }

    pub fn package(&self) -> Option<&str> {
        self.installed.properties.iter().find_map(|property| match property.meaning() {
            olm_catalog::Meaning::Package { name, .. } => Some(&**name),
            _ => None,
        })
    }

    pub fn serves(&self, namespace: &str) -> bool {
        self.targets.as_deref().is_some_and(|all| all.is_empty() || all.split(',').any(|target| target == namespace))
    }
}

/// On a Failed plan, with the value `true`: it is tried again. We set it when a plan fails, so a plan that failed under
/// upstream, perhaps months ago, stays as it is until somebody sets this.
pub const RETRY: &str = "steward.dev/retry";

/// An InstallPlan without its steps, which can come to a megabyte.
#[derive(Clone, Debug, PartialEq)]
pub struct PlanView {
    pub id: Identity,
    pub spec: InstallPlanSpec,
    /// With neither steps nor the properties of lookups.
    pub status: InstallPlanStatus,
    pub has_steps: bool,
    pub has_steps_to_run: bool,
    /// The source of each bundle, by the name of its CSV.
    pub sources: BTreeMap<String, ObjectKey>,
    /// The CSVs whose step has run.
    pub created_csvs: BTreeSet<String>,
    /// The CSVs whose Subscription it has yet to create.
    pub new_dependencies: BTreeSet<String>,
    pub may_retry: bool,
}

impl From<InstallPlan> for PlanView {
    fn from(plan: InstallPlan) -> Self {
        let may_retry = plan.annotations().get(RETRY).is_some_and(|value| value == "true");
        let mut status = plan.status.unwrap_or_default();
        let steps = std::mem::take(&mut status.plan);
        status.bundle_lookups.iter_mut().for_each(|lookup| lookup.properties = String::new());
        let (mut sources, mut created_csvs) = (BTreeMap::new(), BTreeSet::new());
        for step in steps.iter().filter(|step| step.resource.kind == "ClusterServiceVersion") {
            let resource = &step.resource;
            sources.insert(resource.name.clone(), ObjectKey::new(&resource.source_namespace, &resource.source_name));
            if step.status.is_done() {
                created_csvs.insert(resource.name.clone());
            }
        }
        let subscribing = steps.iter().filter(|step| step.resource.kind == "Subscription" && !step.status.is_done());
        Self {
            new_dependencies: subscribing.map(|step| step.resolving.clone()).collect(),
            id: (&plan.metadata).into(),
            spec: plan.spec,
            has_steps: !steps.is_empty() || !status.bundle_lookups.is_empty(),
            has_steps_to_run: steps.iter().any(|step| !step.status.is_done()),
            status,
            sources,
            created_csvs,
            may_retry,
        }
    }
}

/// Annotation on the ConfigMap of a bundle that we have pulled ourselves: when.
pub const PULLED_AT: &str = "steward.dev/pulled-at";

/// The ConfigMap for a bundle. Upstream names it the same, and so finds it after a hand-back.
pub fn config_map_of(source_namespace: &str, image: &str) -> ObjectKey {
    ObjectKey::new(source_namespace, &hex::encode(Sha256::digest(image))[..63])
}

/// The metadata of a source's ConfigMap, or of an unpacked bundle.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigMapView {
    pub id: Identity,
    pub owners: Vec<OwnerReference>,
    pub is_labelled: bool,
    /// Whether a bundle has been unpacked into it.
    pub is_filled: bool,
    /// When that was pulled, if it was by us.
    pub pulled_at: Option<Timestamp>,
}

impl From<Metadata> for ConfigMapView {
    fn from(Metadata { metadata }: Metadata) -> Self {
        let has = |entries: &Option<BTreeMap<_, _>>, key| entries.as_ref().is_some_and(|all| all.contains_key(key));
        Self {
            id: (&metadata).into(),
            is_labelled: has(&metadata.labels, names::MANAGED),
            is_filled: has(&metadata.annotations, olm_catalog::unpacked::SOURCE_IMAGE),
            pulled_at: metadata.annotations.as_ref().and_then(|all| all.get(PULLED_AT)?.parse().ok()),
            owners: metadata.owner_references.unwrap_or_default(),
        }
    }
}
