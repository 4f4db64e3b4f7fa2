//! The kinds that tests name.

use kube::api::{ApiResource, GroupVersionKind};

/// An `apiVersion` and a `kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind<'a>(pub &'a str, pub &'a str);

impl Kind<'_> {
    /// The kind as kube's dynamic API wants it.
    pub fn resource(self) -> ApiResource {
        let (group, version) = self.0.split_once('/').unwrap_or(("", self.0));
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, self.1))
    }
}

macro_rules! kinds {
    ($($api_version:literal { $($name:ident $kind:literal),+ })+) => {$($(
        #[doc = concat!("`", $kind, "` of `", $api_version, "`.")]
        pub const $name: Kind<'static> = Kind($api_version, $kind);
    )+)+};
}

kinds! {
    "v1" {
        NAMESPACE "Namespace", POD "Pod", SERVICE "Service", SERVICE_ACCOUNT "ServiceAccount", SECRET "Secret",
        CONFIG_MAP "ConfigMap", EVENT "Event", NODE "Node"
    }
    "apps/v1" { DEPLOYMENT "Deployment", DAEMON_SET "DaemonSet" }
    "discovery.k8s.io/v1" { ENDPOINT_SLICE "EndpointSlice" }
    "coordination.k8s.io/v1" { LEASE "Lease" }
    "rbac.authorization.k8s.io/v1" {
        ROLE "Role", ROLE_BINDING "RoleBinding", CLUSTER_ROLE "ClusterRole", CLUSTER_ROLE_BINDING "ClusterRoleBinding"
    }
    "apiextensions.k8s.io/v1" { CRD "CustomResourceDefinition" }
    "apiregistration.k8s.io/v1" { API_SERVICE "APIService" }
    "admissionregistration.k8s.io/v1" {
        VALIDATING_WEBHOOKS "ValidatingWebhookConfiguration", MUTATING_WEBHOOKS "MutatingWebhookConfiguration"
    }
    "batch/v1" { JOB "Job" }
    "operators.coreos.com/v1alpha1" {
        CSV "ClusterServiceVersion", SUBSCRIPTION "Subscription",
        CATALOG_SOURCE "CatalogSource", INSTALL_PLAN "InstallPlan"
    }
    "operators.coreos.com/v1" { OPERATOR_GROUP "OperatorGroup", OLM_CONFIG "OLMConfig", OPERATOR "Operator" }
    "operators.coreos.com/v2" { OPERATOR_CONDITION "OperatorCondition" }
    "config.openshift.io/v1" { CLUSTER_OPERATOR "ClusterOperator" }
    "operator.openshift.io/v1" { DNS "DNS" }
    "steward.dev/v1alpha1" { DNS_REPORT "DNSReport", DNS_PROBE_PLAN "DNSProbePlan", DNS_NODE_REPORT "DNSNodeReport", UPGRADE_POLICY "UpgradePolicy" }
}
