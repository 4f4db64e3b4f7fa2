//! The kinds that a bundle may carry.

use std::sync::OnceLock;

use k8s_openapi::api::{core::v1 as core, networking, policy, rbac::v1 as rbac, scheduling};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

/// A kind that a bundle may carry.
#[derive(Debug)]
pub struct Kind {
    /// The group and version that clusters serve it in.
    pub api_version: &'static str,
    /// The kind's name.
    pub name: &'static str,
    /// Its schema, where the kind is built into Kubernetes or OLM.
    pub(crate) schema: Option<fn() -> Value>,
    /// The schema as a bundle's objects are checked against it. Making it costs far more than a check does.
    pub(crate) bundle_schema: OnceLock<Value>,
}

const fn built_in<K: k8s_openapi::Resource + JsonSchema>() -> Kind {
    Kind { api_version: K::API_VERSION, name: K::KIND, schema: Some(schema_of::<K>), bundle_schema: OnceLock::new() }
}

const fn extension(api_version: &'static str, name: &'static str) -> Kind {
    Kind { api_version, name, schema: None, bundle_schema: OnceLock::new() }
}

fn schema_of<K: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<K>().to_value()
}

pub(crate) const CSV: &str = "ClusterServiceVersion";
pub(crate) const CRD: &str = "CustomResourceDefinition";

/// Every kind that OLM installs from a bundle.
pub static KINDS: [Kind; 22] = [
    Kind {
        api_version: "operators.coreos.com/v1alpha1",
        name: CSV,
        schema: Some(olm_api::csv_schema),
        bundle_schema: OnceLock::new(),
    },
    extension("apiextensions.k8s.io/v1", CRD),
    built_in::<core::ConfigMap>(),
    built_in::<core::Secret>(),
    built_in::<core::Service>(),
    built_in::<core::ServiceAccount>(),
    built_in::<rbac::Role>(),
    built_in::<rbac::RoleBinding>(),
    built_in::<rbac::ClusterRole>(),
    built_in::<rbac::ClusterRoleBinding>(),
    built_in::<networking::v1::NetworkPolicy>(),
    built_in::<policy::v1::PodDisruptionBudget>(),
    built_in::<scheduling::v1::PriorityClass>(),
    extension("autoscaling.k8s.io/v1", "VerticalPodAutoscaler"),
    extension("monitoring.coreos.com/v1", "PodMonitor"),
    extension("monitoring.coreos.com/v1", "PrometheusRule"),
    extension("monitoring.coreos.com/v1", "ServiceMonitor"),
    extension("console.openshift.io/v1", "ConsoleCLIDownload"),
    extension("console.openshift.io/v1", "ConsoleLink"),
    extension("console.openshift.io/v1", "ConsolePlugin"),
    extension("console.openshift.io/v1", "ConsoleQuickStart"),
    extension("console.openshift.io/v1", "ConsoleYAMLSample"),
];

impl Kind {
    /// Whether an operator works without it, so that it can be skipped on a cluster that does not serve it.
    pub fn is_optional(&self) -> bool {
        self.api_version.starts_with("monitoring.") || self.api_version.starts_with("console.")
    }

    /// Whether it is the ClusterServiceVersion or a CRD, as opposed to one of the further objects.
    pub fn is_csv_or_crd(&self) -> bool {
        self.name == CSV || self.name == CRD
    }

    /// Whether OLM takes the kind under any `apiVersion`, which published bundles lean on.
    pub(crate) fn has_one_shape(&self) -> bool {
        self.name == CSV || self.api_version == "v1" || self.api_version.starts_with("rbac.")
    }

    /// The kind of an object, or why a bundle cannot carry it.
    pub(crate) fn of(api_version: &str, name: &str) -> Result<&'static Self, String> {
        let Some(kind) = KINDS.iter().find(|kind| kind.name == name) else {
            let hint = match name {
                "Deployment" => ": list it under spec.install in the ClusterServiceVersion",
                "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" => {
                    ": list it under spec.webhookdefinitions in the ClusterServiceVersion"
                }
                _ => "",
            };
            return Err(format!("a bundle cannot carry a {name}{hint}"));
        };
        // Add-ons come in versions and, for monitoring, in renamed groups that only the cluster can judge.
        if api_version == kind.api_version || (kind.schema.is_none() && name != CRD) || kind.has_one_shape() {
            return Ok(kind);
        }
        Err(format!("no current Kubernetes serves {name} as {api_version}; it has to be {}", kind.api_version))
    }
}
