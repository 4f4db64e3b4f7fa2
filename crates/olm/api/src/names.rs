//! The labels, annotations and object names that OLM's components find each other's work by.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use crate::csv::StrategyDeploymentPermissions;
use crate::hash::{base62_sha224, fnv, permission_hash};

/// Holds a ClusterServiceVersion until its cluster-scoped objects are gone.
pub const FINALIZER: &str = "operators.coreos.com/csv-cleanup";
/// Label, with the value `true`, on every object that OLM makes.
pub const MANAGED: &str = "olm.managed";
/// Label: the name of the owner, where an ownerReference cannot reach.
pub const OWNER: &str = "olm.owner";
/// Label: the owner's namespace.
pub const OWNER_NAMESPACE: &str = "olm.owner.namespace";
/// Label: the owner's kind.
pub const OWNER_KIND: &str = "olm.owner.kind";
/// Label on a copied ClusterServiceVersion or role: the namespace of the original.
pub const COPIED_FROM: &str = "olm.copiedFrom";
/// Label on a Deployment: the hash of the spec that was written.
pub const DEPLOYMENT_SPEC_HASH: &str = "olm.deployment-spec-hash";
/// Label on a role or binding: the hash of its content.
pub const PERMISSIONS_HASH: &str = "olm.permissions.hash";
/// Label on a webhook configuration: the description that it comes from.
pub const WEBHOOK_GENERATE_NAME: &str = "olm.webhook-description-generate-name";
/// Label on a webhook configuration: the hash of that description.
pub const WEBHOOK_HASH: &str = "olm.webhook-description-hash";
/// Label on a ClusterServiceVersion: the ClusterOperator that reports on it.
pub const CLUSTER_OPERATOR_NAME: &str = "olm.clusteroperator.name";
/// Starts the label that marks a namespace as an OperatorGroup's target.
pub const GROUP_LABEL_PREFIX: &str = "olm.operatorgroup.uid/";
/// Starts the label that makes an object part of an Operator.
pub const COMPONENT_LABEL_PREFIX: &str = "operators.coreos.com/";
/// Annotation on a ClusterServiceVersion: the OperatorGroup that it belongs to.
pub const OPERATOR_GROUP: &str = "olm.operatorGroup";
/// Annotation on a ClusterServiceVersion: that group's namespace.
pub const OPERATOR_NAMESPACE: &str = "olm.operatorNamespace";
/// Annotation on a ClusterServiceVersion: that group's targets, comma-joined; empty if it is global.
pub const TARGET_NAMESPACES: &str = "olm.targetNamespaces";
/// Annotation on an OperatorGroup: the APIs that its members own.
pub const PROVIDED_APIS: &str = "olm.providedAPIs";
/// Annotation on a ClusterServiceVersion: the versions that it can upgrade directly.
pub const SKIP_RANGE: &str = "olm.skipRange";
/// Annotation on a ClusterServiceVersion: its bundle's properties, as JSON.
pub const PROPERTIES: &str = "operatorframework.io/properties";
/// Starts the annotation by which a CRD names a ClusterServiceVersion that came with it.
pub const ALONGSIDE_PREFIX: &str = "operatorframework.io/installed-alongside-";
/// Annotation on a certificate Secret and a pod template: the SHA-256 of the CA.
pub const CA_HASH: &str = "olmcahash";
/// Annotation, with the value `true`, on a ClusterServiceVersion that the controller is to leave as it is.
pub const PAUSED: &str = "steward.dev/paused";
/// Holds a Subscription whose operator goes with it, until the operator is gone.
pub const UNINSTALL_FINALIZER: &str = "steward.dev/uninstall";
/// Starts the label [`installed_for`].
pub const INSTALLED_FOR_PREFIX: &str = "installed.steward.dev/";
/// Annotation on a Subscription that a plan has created for a dependency: the plan's name.
pub const GENERATED_BY: &str = "olm.generated-by";
/// kubectl's annotation, which copies leave out.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The key of a certificate Secret that holds the CA's certificate.
pub const CA_KEY: &str = "olmCAKey";
/// The environment variable that tells an operator the name of its OperatorCondition.
pub const CONDITION_NAME_VARIABLE: &str = "OPERATOR_CONDITION_NAME";
/// The component that Events name as their source.
pub const EVENT_SOURCE: &str = "operator-lifecycle-manager";

pub(crate) const MAX_LABEL: usize = 63;
pub(crate) const MAX_NAME: usize = 253;

/// The levels of access that ClusterRoles are aggregated into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    /// Every verb.
    Admin,
    /// Writing.
    Edit,
    /// Reading.
    View,
}

impl Level {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Admin, Self::Edit, Self::View];
}

/// The three labels that name an owner.
pub fn owner_labels(kind: &str, namespace: &str, name: &str) -> BTreeMap<String, String> {
    [(OWNER, name), (OWNER_NAMESPACE, namespace), (OWNER_KIND, kind)].map(|(k, v)| (k.into(), v.into())).into()
}

/// The reference by which an object is deleted with its owner. `controller` is false, since an upgrade gives an object
/// two owners for a while. `blockOwnerDeletion` is false, since setting that field takes further rights.
pub fn owner_reference(api_version: &str, kind: &str, name: &str, uid: &str) -> OwnerReference {
    OwnerReference {
        api_version: api_version.into(),
        kind: kind.into(),
        name: name.into(),
        uid: uid.into(),
        controller: Some(false),
        block_owner_deletion: Some(false),
    }
}

/// An API as [`PROVIDED_APIS`] lists it.
pub fn provided_api(kind: &str, version: &str, group: &str) -> String {
    format!("{kind}.{version}.{group}")
}

/// The APIService for one version of an API group.
pub fn api_service(version: &str, group: &str) -> String {
    format!("{version}.{group}")
}

/// The label on the targets of the OperatorGroup with this UID.
pub fn group_label(uid: &str) -> String {
    format!("{GROUP_LABEL_PREFIX}{uid}")
}

/// The name of the Operator for a package in a namespace, which is also the end of its [`component_label`].
pub fn operator(package: &str, namespace: &str) -> String {
    let name = format!("{package}.{namespace}");
    if name.len() > MAX_LABEL { cut(&name, MAX_LABEL).trim_end_matches(['.', '_', '-']).to_owned() } else { name }
}

/// The label on every part of a package in a namespace.
pub fn component_label(package: &str, namespace: &str) -> String {
    format!("{COMPONENT_LABEL_PREFIX}{}", operator(package, namespace))
}

/// The label on an account, role or binding that a plan has created for a package in a namespace, and that nothing
/// owns. An object that several installs share has one for each.
pub fn installed_for(package: &str, namespace: &str) -> String {
    format!("{INSTALLED_FOR_PREFIX}{}", fnv(&format!("{namespace}/{package}")))
}

/// The annotation, as key and value, by which a CRD names a ClusterServiceVersion that came with it.
pub fn alongside(namespace: &str, csv: &str) -> (String, String) {
    let value = format!("{namespace}/{csv}");
    (format!("{ALONGSIDE_PREFIX}{}", fnv(&value)), value)
}

/// The namespace and name of each ClusterServiceVersion that a CRD's annotations name.
pub fn installed_alongside(annotations: &BTreeMap<String, String>) -> impl Iterator<Item = (&str, &str)> {
    annotations.iter().filter(|(key, _)| key.starts_with(ALONGSIDE_PREFIX)).filter_map(|(_, csv)| csv.split_once('/'))
}

/// The Service in front of a Deployment that serves webhooks or APIs. A Service's name cannot hold dots.
pub fn service(deployment: &str) -> String {
    format!("{}-service", deployment.replace('.', "-"))
}

/// The value of the label [`WEBHOOK_GENERATE_NAME`]. A webhook's name may be longer than a label can be.
pub fn webhook_label(generate_name: &str) -> String {
    if generate_name.len() <= MAX_LABEL {
        return generate_name.to_owned();
    }
    let hash = fnv(generate_name);
    format!("{}-{hash}", cut(generate_name, MAX_LABEL - hash.len() - 1))
}

/// The start of the name of a webhook's configuration, which leaves room for a suffix.
pub fn webhook_prefix(generate_name: &str) -> String {
    format!("{}-", cut(generate_name, MAX_NAME - 16).trim_end_matches('.'))
}

/// The Secret with a Service's certificate, and the Role and RoleBinding for reading it.
pub fn cert_secret(service: &str) -> String {
    format!("{service}-cert")
}

/// The ClusterRoleBinding that lets a Service's pods delegate authentication.
pub fn auth_delegator(service: &str) -> String {
    format!("{service}-system:auth-delegator")
}

/// The RoleBinding in `kube-system` that lets a Service's pods read the aggregator's client CA.
pub fn auth_reader(service: &str) -> String {
    format!("{service}-auth-reader")
}

/// The Service that early releases of OLM made for an APIService. Its other objects were named after the APIService.
pub fn legacy_service(api_service: &str) -> String {
    api_service.replace('.', "-")
}

/// The ClusterRole for one level of access to an owned API. `name` is a CRD's full name or an aggregated API's plural.
pub fn api_role(name: &str, version: &str, level: Level) -> String {
    format!("{name}-{version}-{level}")
}

/// The ClusterRole for reading an owned CRD itself.
pub fn crd_view_role(crd: &str, version: &str) -> String {
    format!("{crd}-{version}-crdview")
}

/// The label that aggregates a ClusterRole into Kubernetes' own role of that level.
pub fn aggregate_to(level: Level) -> String {
    format!("rbac.authorization.k8s.io/aggregate-to-{level}")
}

/// The label that aggregates the role of a [`provided_api`] into the roles of OperatorGroups.
pub fn aggregation_label(api: &str, level: Level) -> String {
    format!("olm.opgroup.permissions/aggregate-to-{}-{level}", fnv(api))
}

/// The ClusterRole that gathers one level of access to all the APIs of an OperatorGroup.
pub fn group_role(namespace: &str, group: &str, level: Level) -> String {
    let suffix = format!(".{level}-{}", base62_sha224(format!("{namespace}/{group}/{level}")));
    format!("{}{suffix}", cut(&format!("olm.og.{group}"), MAX_NAME - suffix.len()))
}

/// The Role and RoleBinding for an entry of `permissions`.
pub fn permission_role(csv: &str, permission: &StrategyDeploymentPermissions) -> String {
    with_hash(&format!("{csv}-{}", permission.service_account_name), &permission_hash(csv, "", permission))
}

/// The ClusterRole and ClusterRoleBinding for an entry of `clusterPermissions`.
pub fn cluster_permission_role(namespace: &str, csv: &str, permission: &StrategyDeploymentPermissions) -> String {
    with_hash(csv, &permission_hash(csv, namespace, permission))
}

/// Upstream leaves the dash out when it checks the length, so a name can be 64 bytes long. Our names must match.
fn with_hash(prefix: &str, hash: &str) -> String {
    let prefix = if prefix.len() + hash.len() > MAX_LABEL { cut(prefix, MAX_LABEL - hash.len() - 1) } else { prefix };
    format!("{prefix}-{hash}")
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
