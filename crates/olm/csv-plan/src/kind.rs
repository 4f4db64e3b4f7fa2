use std::fmt;

use kube_core::ApiResource;

pub(crate) const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

/// Every kind of object that a plan reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::VariantArray)]
#[allow(missing_docs, reason = "most variants are the name of a Kubernetes kind")]
pub enum Kind {
    /// A ClusterServiceVersion without the label of a copy.
    Csv,
    /// A ClusterServiceVersion with the label of a copy.
    Copy,
    Group,
    Condition,
    Config,
    Operator,
    Subscription,
    InstallPlan,
    Namespace,
    ServiceAccount,
    Secret,
    Service,
    ConfigMap,
    /// An Event which says that copying is disabled.
    Notice,
    Deployment,
    Role,
    RoleBinding,
    ClusterRole,
    ClusterRoleBinding,
    Crd,
    ApiService,
    ValidatingWebhook,
    MutatingWebhook,
    Proxy,
    ClusterOperator,
    Pod,
}

impl Kind {
    /// All of them.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// `apiVersion`, kind and plural.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        const RBAC: &str = "rbac.authorization.k8s.io/v1";
        const ADMISSION: &str = "admissionregistration.k8s.io/v1";
        const OLM_ALPHA: &str = "operators.coreos.com/v1alpha1";
        const OLM: &str = "operators.coreos.com/v1";
        match self {
            Self::Csv | Self::Copy => (OLM_ALPHA, "ClusterServiceVersion", "clusterserviceversions"),
            Self::Group => (OLM, "OperatorGroup", "operatorgroups"),
            Self::Condition => ("operators.coreos.com/v2", "OperatorCondition", "operatorconditions"),
            Self::Config => (OLM, "OLMConfig", "olmconfigs"),
            Self::Operator => (OLM, "Operator", "operators"),
            Self::Subscription => (OLM_ALPHA, "Subscription", "subscriptions"),
            Self::InstallPlan => (OLM_ALPHA, "InstallPlan", "installplans"),
            Self::Namespace => ("v1", "Namespace", "namespaces"),
            Self::ServiceAccount => ("v1", "ServiceAccount", "serviceaccounts"),
            Self::Secret => ("v1", "Secret", "secrets"),
            Self::Service => ("v1", "Service", "services"),
            Self::ConfigMap => ("v1", "ConfigMap", "configmaps"),
            Self::Notice => ("v1", "Event", "events"),
            Self::Deployment => ("apps/v1", "Deployment", "deployments"),
            Self::Role => (RBAC, "Role", "roles"),
            Self::RoleBinding => (RBAC, "RoleBinding", "rolebindings"),
            Self::ClusterRole => (RBAC, "ClusterRole", "clusterroles"),
            Self::ClusterRoleBinding => (RBAC, "ClusterRoleBinding", "clusterrolebindings"),
            Self::Crd => ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"),
            Self::ApiService => ("apiregistration.k8s.io/v1", "APIService", "apiservices"),
            Self::ValidatingWebhook => (ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
            Self::MutatingWebhook => (ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
            Self::Proxy => ("config.openshift.io/v1", "Proxy", "proxies"),
            Self::ClusterOperator => ("config.openshift.io/v1", "ClusterOperator", "clusteroperators"),
            Self::Pod => ("v1", "Pod", "pods"),
        }
    }

    /// The `kind` on the wire.
    pub fn name(self) -> &'static str {
        self.names().1
    }

    /// The `apiVersion` on the wire.
    pub fn api_version(self) -> &'static str {
        self.names().0
    }

    /// The two parts of the `apiVersion`. The name of the core group is empty.
    pub(crate) fn group_and_version(self) -> (&'static str, &'static str) {
        self.api_version().split_once('/').unwrap_or(("", self.api_version()))
    }

    /// Where the API server serves the kind.
    pub fn resource(self) -> ApiResource {
        let (api_version, kind, plural) = self.names();
        let (group, version) = self.group_and_version();
        ApiResource {
            group: group.into(),
            version: version.into(),
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
        }
    }

    /// Its key in an `--annotations` file.
    pub(crate) fn component(self) -> Option<&'static str> {
        Some(match self {
            Self::Deployment => "deployment",
            Self::Service => "service",
            Self::Secret => "secret",
            Self::Role | Self::RoleBinding | Self::ClusterRole | Self::ClusterRoleBinding => "rbac",
            Self::ValidatingWebhook | Self::MutatingWebhook => "webhook",
            Self::ApiService => "apiservice",
            Self::Condition => "operatorcondition",
            Self::Operator => "operator",
            Self::ClusterOperator => "clusteroperator",
            _ => return None,
        })
    }
}

/// One object, which need not exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    /// Its kind.
    pub kind: Kind,
    /// Empty if it is cluster-scoped.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl Target {
    /// The object of this kind and name.
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind.name(), self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind.name(), self.name),
        }
    }
}
