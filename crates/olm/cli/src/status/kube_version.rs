//! `status --kube-version`: which installed operators stand in the way of another version of Kubernetes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use kube::ResourceExt;
use olm_api::{csv::ClusterServiceVersion, install_plan::InstallPlan};
use olm_install::{Api, Installed};
use serde::Serialize;
use serde_json::json;
use versions::Version;

use crate::cluster::{Cluster, decode};
use crate::failure::Failure;
use crate::installed;
use crate::terminal::{self, Format, Tone};

/// The annotation by which a CSV states the last version of Kubernetes that it works on.
const MAXIMUM: &str = "operatorhub.io/ui-metadata-max-k8s-version";
const CSV_FIELDS: &[&str] = &["spec.minKubeVersion", "spec.nativeAPIs"];
const PLAN_FIELDS: &[&str] = &[
    "status.plan.resolving",
    "status.plan.resource.group",
    "status.plan.resource.version",
    "status.plan.resource.kind",
];

/// The minor release that no longer serves an API version, and the kinds that it concerns. No kinds means all.
/// From Kubernetes' deprecated API migration guide.
const REMOVED: &[(u64, &str, &[&str])] = &[
    (16, "apps/v1beta1", &[]),
    (16, "apps/v1beta2", &[]),
    (16, "extensions/v1beta1", &["DaemonSet", "Deployment", "NetworkPolicy", "PodSecurityPolicy", "ReplicaSet"]),
    (22, "admissionregistration.k8s.io/v1beta1", &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]),
    (22, "apiextensions.k8s.io/v1beta1", &[]),
    (22, "apiregistration.k8s.io/v1beta1", &[]),
    (22, "authentication.k8s.io/v1beta1", &["TokenReview"]),
    (22, "authorization.k8s.io/v1beta1", &[]),
    (22, "certificates.k8s.io/v1beta1", &["CertificateSigningRequest"]),
    (22, "coordination.k8s.io/v1beta1", &["Lease"]),
    (22, "extensions/v1beta1", &["Ingress"]),
    (22, "networking.k8s.io/v1beta1", &["Ingress", "IngressClass"]),
    (22, "rbac.authorization.k8s.io/v1beta1", &[]),
    (22, "scheduling.k8s.io/v1beta1", &["PriorityClass"]),
    (22, "storage.k8s.io/v1beta1", &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"]),
    (25, "autoscaling/v2beta1", &[]),
    (25, "batch/v1beta1", &[]),
    (25, "discovery.k8s.io/v1beta1", &[]),
    (25, "events.k8s.io/v1beta1", &[]),
    (25, "node.k8s.io/v1beta1", &[]),
    (25, "policy/v1beta1", &["PodDisruptionBudget", "PodSecurityPolicy"]),
    (26, "autoscaling/v2beta2", &[]),
    (26, "flowcontrol.apiserver.k8s.io/v1beta1", &[]),
    (27, "storage.k8s.io/v1beta1", &["CSIStorageCapacity"]),
    (29, "flowcontrol.apiserver.k8s.io/v1beta2", &[]),
    (32, "flowcontrol.apiserver.k8s.io/v1beta3", &[]),
];

/// One operator that stands in the way.
#[derive(Serialize)]
struct Objection {
    namespace: String,
    name: String,
    package: String,
    problems: Vec<String>,
}

pub fn parse(text: &str) -> Result<Version, String> {
    versions::parse_lenient(text).ok().filter(|_| text.contains('.')).ok_or("expected a version such as 1.34".into())
}

pub async fn run(
    cluster: &Cluster,
    namespace: Option<&str>,
    is_asked_for: impl Fn(&Installed) -> bool,
    version: &Version,
    output: Option<Format>,
) -> Result<(), Failure> {
    let shipped = shipped_apis(cluster, namespace).await?;
    let mut objections = Vec::new();
    let judge = |operator: &Installed, raw: &_| {
        let key = (operator.namespace.clone(), operator.name.clone());
        let problems = match decode::fields(raw, CSV_FIELDS) {
            Ok(csv) => problems(&csv, shipped.get(&key).unwrap_or(&BTreeSet::new()), version),
            Err(error) => vec![format!("it cannot be read: {error}")],
        };
        if is_asked_for(operator) && !problems.is_empty() {
            objections.push(Objection { namespace: key.0, name: key.1, package: operator.package.clone(), problems });
        }
    };
    let operators = installed::list_and_inspect(cluster, namespace, judge).await?;
    let count = operators.iter().filter(|it| is_asked_for(it)).count();
    let release = format!("{}.{}", version.major, version.minor);
    if let Some(format) = output {
        return Ok(format.print(&json!({"kubeVersion": release, "checked": count, "operators": objections}))?);
    }
    let mut rows = Vec::new();
    for Objection { namespace, name, problems, .. } in &objections {
        for problem in problems {
            rows.push(vec![
                (Tone::Plain, namespace.clone()),
                (Tone::Bad, name.clone()),
                (Tone::Plain, problem.clone()),
            ]);
        }
    }
    terminal::print_table("", &rows);
    terminal::print(format_args!(
        "{} of {count} operator(s) stand in the way of Kubernetes {release}.",
        objections.len()
    ));
    Ok(())
}

/// By the namespace and name of each CSV, the API versions of the objects that its InstallPlans have.
async fn shipped_apis(cluster: &Cluster, namespace: Option<&str>) -> Result<BTreeMap<(String, String), BTreeSet<Api>>> {
    let mut all = BTreeMap::<_, BTreeSet<_>>::new();
    for plan in cluster.list::<InstallPlan>(namespace, PLAN_FIELDS).await? {
        let namespace = plan.namespace().unwrap_or_default();
        for step in plan.status.into_iter().flat_map(|status| status.plan) {
            let api = Api::new(&format!("{}/{}", step.resource.group, step.resource.version), &step.resource.kind);
            // Roles and bindings are written in today's version, whichever their manifests state.
            if !api.api_version.starts_with("rbac.") {
                all.entry((namespace.clone(), step.resolving)).or_default().insert(api);
            }
        }
    }
    Ok(all)
}

fn problems(csv: &ClusterServiceVersion, shipped: &BTreeSet<Api>, version: &Version) -> Vec<String> {
    let release = |version: &Version| (version.major, version.minor);
    let mut problems = Vec::new();
    let minimum = &csv.spec.min_kube_version;
    if versions::parse_lenient(minimum).is_ok_and(|minimum| release(&minimum) > release(version)) {
        problems.push(format!("it needs Kubernetes {minimum} or later"));
    }
    if let Some(maximum) = csv.annotations().get(MAXIMUM)
        && versions::parse_lenient(maximum).is_ok_and(|maximum| release(&maximum) < release(version))
    {
        problems.push(format!("it supports Kubernetes only up to {maximum}"));
    }
    let native =
        csv.spec.native_apis.iter().map(|it| ("it needs", Api::new(&format!("{}/{}", it.group, it.version), &it.kind)));
    for (verb, api) in native.chain(shipped.iter().map(|api| ("its bundle has", api.clone()))) {
        let concerns = |kinds: &[&str]| kinds.is_empty() || kinds.contains(&api.kind.as_str());
        let removal = REMOVED.iter().find(|(_, api_version, kinds)| *api_version == api.api_version && concerns(kinds));
        if let Some((minor, ..)) = removal.filter(|(minor, ..)| (1, *minor) <= release(version)) {
            problems.push(format!("{verb} {} {}, which Kubernetes 1.{minor} removes", api.kind, api.api_version));
        }
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operator_objects_outside_what_it_declares_and_once_its_apis_are_removed() {
        let native = json!([{"group": "flowcontrol.apiserver.k8s.io", "version": "v1beta3", "kind": "FlowSchema"}]);
        let spec = json!({"minKubeVersion": "1.23.4", "nativeAPIs": native});
        let csv =
            serde_json::from_value(json!({"metadata": {"annotations": {MAXIMUM: "1.32"}}, "spec": spec})).unwrap();
        let shipped =
            [Api::new("policy/v1beta1", "PodDisruptionBudget"), Api::new("policy/v1", "PodDisruptionBudget")].into();
        let budget = "its bundle has PodDisruptionBudget policy/v1beta1, which Kubernetes 1.25 removes";
        let schema = "it needs FlowSchema flowcontrol.apiserver.k8s.io/v1beta3, which Kubernetes 1.32 removes";
        let cases: [(&str, &[&str]); 5] = [
            ("1.22", &["it needs Kubernetes 1.23.4 or later"]),
            ("1.23", &[]),
            ("v1.25.1", &[budget]),
            ("1.32.9", &[schema, budget]),
            ("1.33", &["it supports Kubernetes only up to 1.32", schema, budget]),
        ];
        for (version, expected) in cases {
            assert_eq!(problems(&csv, &shipped, &parse(version).unwrap()), expected, "{version}");
        }
        assert!(parse("34").is_err());
    }
}
