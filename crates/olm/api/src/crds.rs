//! The CustomResourceDefinitions of every kind.

use std::any::TypeId;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::{NamespaceResourceScope, Resource};
use serde_json::{Value, json};

use crate::catalog_source::CatalogSource;
use crate::condition::OperatorCondition;
use crate::config::OlmConfig;
use crate::csv::ClusterServiceVersion;
use crate::group::OperatorGroup;
use crate::install_plan::InstallPlan;
use crate::operator::Operator;
use crate::policy::UpgradePolicy;
use crate::schema;
use crate::subscription::Subscription;

/// The CRDs of ClusterServiceVersion, OLMConfig, OperatorCondition, OperatorGroup, Operator and Subscription.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let all = [
        cluster_service_versions(),
        olm_configs(),
        operator_conditions(),
        operator_groups(),
        operators(),
        subscriptions(),
    ];
    all.into_iter().map(typed).collect()
}

/// The CRDs of CatalogSource, InstallPlan and UpgradePolicy, which only the catalog and package roles need.
pub fn catalog_crds() -> Vec<CustomResourceDefinition> {
    [catalog_sources(), install_plans(), upgrade_policies()].into_iter().map(typed).collect()
}

fn typed(crd: Value) -> CustomResourceDefinition {
    #[expect(clippy::expect_used, reason = "no input reaches this, and every test of the CRDs runs it")]
    serde_json::from_value(crd).expect("the derived schemas fit a CRD")
}

/// The OpenAPI schema of ClusterServiceVersion, for checking one without a cluster.
pub fn csv_schema() -> Value {
    schema::of_kind::<ClusterServiceVersion>(&["metadata", "spec"])
}

fn cluster_service_versions() -> Value {
    let columns = [
        ("Display", ".spec.displayName"),
        ("Version", ".spec.version"),
        ("Release", ".spec.release"),
        ("Replaces", ".spec.replaces"),
        ("Phase", ".status.phase"),
    ];
    crd::<ClusterServiceVersion>(&["csv", "csvs"], &columns, [("v1alpha1", csv_schema())])
}

fn catalog_sources() -> Value {
    let columns = [
        ("Display", ".spec.displayName"),
        ("Type", ".spec.sourceType"),
        ("Publisher", ".spec.publisher"),
        ("Age", ".metadata.creationTimestamp"),
        ("State", ".status.connectionState.lastObservedState"),
    ];
    let schema = schema::of_kind::<CatalogSource>(&["metadata", "spec"]);
    let mut crd = crd::<CatalogSource>(&["catsrc"], &columns, [("v1alpha1", schema)]);
    crd["spec"]["versions"][0]["additionalPrinterColumns"][3]["type"] = json!("date");
    crd
}

fn install_plans() -> Value {
    let columns = [
        ("CSV", ".spec.clusterServiceVersionNames[0]"),
        ("Approval", ".spec.approval"),
        ("Approved", ".spec.approved"),
    ];
    let schema = schema::of_kind::<InstallPlan>(&["metadata", "spec"]);
    let mut crd = crd::<InstallPlan>(&["ip"], &columns, [("v1alpha1", schema)]);
    crd["spec"]["versions"][0]["additionalPrinterColumns"][2]["type"] = json!("boolean");
    crd
}

fn upgrade_policies() -> Value {
    let columns = [
        ("Valid", r#".status.conditions[?(@.type=="Valid")].status"#),
        ("Selected", ".status.selected"),
        ("Held", ".status.held"),
    ];
    crd::<UpgradePolicy>(&[], &columns, [("v1alpha1", schema::of_kind::<UpgradePolicy>(&[]))])
}

fn olm_configs() -> Value {
    crd::<OlmConfig>(&[], &[], [("v1", schema::of_kind::<OlmConfig>(&["metadata"]))])
}

fn operator_conditions() -> Value {
    let v2 = schema::of_kind::<OperatorCondition>(&["metadata"]);
    let v1 = without(v2.clone(), &[("/properties/spec/properties", "conditions")]);
    crd::<OperatorCondition>(&["condition"], &[], [("v1", v1), ("v2", v2)])
}

fn operator_groups() -> Value {
    let mut v1 = schema::of_kind::<OperatorGroup>(&["metadata"]);
    let later_additions = [
        ("/properties/spec/properties", "upgradeStrategy"),
        ("/properties/spec/properties/targetNamespaces", "x-kubernetes-list-type"),
        ("/properties/status/properties", "conditions"),
        ("/properties/status/properties/namespaces", "x-kubernetes-list-type"),
    ];
    let v1alpha2 = without(v1.clone(), &later_additions);
    v1["properties"]["spec"]["default"] = json!({"upgradeStrategy": "Default"});
    crd::<OperatorGroup>(&["og"], &[], [("v1", v1), ("v1alpha2", v1alpha2)])
}

fn operators() -> Value {
    crd::<Operator>(&[], &[], [("v1", schema::of_kind::<Operator>(&[]))])
}

fn subscriptions() -> Value {
    let columns = [
        ("Package", ".spec.name"),
        ("Source", ".spec.source"),
        ("Channel", ".spec.channel"),
        ("Installed", ".status.installedCSV"),
        ("Ready", r#".status.conditions[?(@.type=="Ready")].status"#),
        ("Withheld", r#".status.conditions[?(@.type=="UpgradeWithheld")].reason"#),
    ];
    let schema = schema::of_kind::<Subscription>(&["metadata", "spec"]);
    crd::<Subscription>(&["sub", "subs"], &columns, [("v1alpha1", schema)])
}

/// A CRD that stores the version of `K` and serves all of `versions`.
fn crd<K: Resource<Scope: 'static>>(
    short_names: &[&str],
    columns: &[(&str, &str)],
    versions: impl IntoIterator<Item = (&'static str, Value)>,
) -> Value {
    let columns: Vec<_> =
        columns.iter().map(|(name, path)| json!({"name": name, "jsonPath": path, "type": "string"})).collect();
    let versions = versions.into_iter().map(|(name, schema)| {
        json!({
            "name": name,
            "served": true,
            "storage": name == K::VERSION,
            "subresources": {"status": {}},
            "additionalPrinterColumns": (!columns.is_empty()).then_some(&columns),
            "schema": {"openAPIV3Schema": schema},
        })
    });
    let namespaced = TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>();
    json!({
        "metadata": {"name": format!("{}.{}", K::URL_PATH_SEGMENT, K::GROUP)},
        "spec": {
            "group": K::GROUP,
            "scope": if namespaced { "Namespaced" } else { "Cluster" },
            "names": {
                "kind": K::KIND,
                "listKind": format!("{}List", K::KIND),
                "plural": K::URL_PATH_SEGMENT,
                "singular": K::KIND.to_lowercase(),
                "shortNames": (!short_names.is_empty()).then_some(short_names),
                "categories": ["olm"],
            },
            "versions": versions.collect::<Vec<_>>(),
        },
    })
}

/// The schema less each key, given with the JSON pointer of the object that holds it.
fn without(mut schema: Value, keys: &[(&str, &str)]) -> Value {
    for (parent, key) in keys {
        if let Some(Value::Object(parent)) = schema.pointer_mut(parent) {
            parent.remove(*key);
        }
    }
    schema
}
