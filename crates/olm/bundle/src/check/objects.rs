//! Objects that the API server takes, but that would trouble the whole cluster. Upstream's validators refuse them.

use std::collections::HashSet;

use serde_json::Value;

use super::checker::Checker;
use crate::{bundle::Bundle, finding::Finding};

/// The SecurityContextConstraints that OpenShift ships, and that its own pods run under.
const OPENSHIFT_CONSTRAINTS: [&str; 8] =
    ["anyuid", "hostaccess", "hostmount-anyuid", "hostnetwork", "node-exporter", "nonroot", "privileged", "restricted"];

pub fn check(bundle: &Bundle, findings: &mut Vec<Finding>) {
    let deployments = bundle.csv_manifest.items("/spec/install/spec/deployments");
    let pods: Vec<_> = deployments.iter().map(Pods::of).collect();
    let accounts: HashSet<_> = pods.iter().map(|pods| pods.account).collect();
    for manifest in &bundle.objects {
        let check = &mut Checker { manifest, findings };
        match manifest.kind.name {
            "PodDisruptionBudget" => disruption_budget(&pods, check),
            "PriorityClass" => {
                let message = "globalDefault changes the priority of every pod in the cluster";
                check.advise(manifest.object["globalDefault"] != true, "/globalDefault", message);
            }
            "Role" | "ClusterRole" => constraint_rights(check),
            "ServiceAccount" => {
                let message = "a Deployment runs as this ServiceAccount, which OLM makes from the CSV's permissions; \
                               catalogs refuse a bundle that has it too";
                check.advise(!accounts.contains(manifest.name()), "/metadata/name", message);
            }
            _ => {}
        }
    }
}

/// The pods of one Deployment.
struct Pods<'a> {
    labels: &'a Value,
    account: &'a str,
    replicas: u64,
}

impl<'a> Pods<'a> {
    fn of(deployment: &'a Value) -> Self {
        let template = &deployment["spec"]["template"];
        Self {
            labels: &template["metadata"]["labels"],
            account: template["spec"]["serviceAccountName"].as_str().unwrap_or_default(),
            replicas: deployment["spec"]["replicas"].as_u64().unwrap_or(1),
        }
    }
}

fn disruption_budget(pods: &[Pods<'_>], check: &mut Checker<'_>) {
    let spec = &check.manifest.object["spec"];
    let message = "this budget lets no pod be evicted, so it blocks every drain of its node";
    check.advise(spec["maxUnavailable"] != 0 && spec["maxUnavailable"] != "0%", "/spec/maxUnavailable", message);

    let least = &spec["minAvailable"];
    let selected = selected_pods(&spec["selector"], pods);
    let needed = match least.as_str().and_then(|text| text.strip_suffix('%')?.parse::<u64>().ok()) {
        // Kubernetes rounds a share of the pods up.
        Some(percent) => percent.saturating_mul(selected).div_ceil(100),
        None => least.as_u64().unwrap_or(0),
    };
    let needs_all = least == "100%" || (selected > 0 && needed >= selected);
    check.advise(!needs_all, "/spec/minAvailable", message);
}

/// How many of the operator's own pods a selector picks. A selector with expressions counts as picking none.
fn selected_pods(selector: &Value, pods: &[Pods<'_>]) -> u64 {
    let Some(wanted) = selector["matchLabels"].as_object() else { return 0 };
    if selector["matchExpressions"].get(0).is_some() {
        return 0;
    }
    let selected = pods.iter().filter(|pods| wanted.iter().all(|(key, value)| pods.labels[key] == *value));
    selected.fold(0, |sum, pods| sum.saturating_add(pods.replicas))
}

fn constraint_rights(check: &mut Checker<'_>) {
    for (index, rule) in check.manifest.items("/rules").iter().enumerate() {
        let has_any = |field: &str, wanted: &[&str]| {
            rule[field].as_array().into_iter().flatten().filter_map(Value::as_str).any(|item| wanted.contains(&item))
        };
        let can_change = has_any("apiGroups", &["security.openshift.io"])
            && has_any("resources", &["securitycontextconstraints"])
            && has_any("verbs", &["*", "update", "patch", "delete"])
            && has_any("resourceNames", &OPENSHIFT_CONSTRAINTS);
        let message = "this rule allows changing OpenShift's own SecurityContextConstraints; pods need only `use`";
        check.advise(!can_change, &format!("/rules/{index}"), message);
    }
}
