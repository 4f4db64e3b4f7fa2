//! The Job that unpacks a bundle. The node pulls the image, with its own credentials and mirrors.

use k8s_openapi::api::core::v1::ConfigMap;
use olm_api::{catalog_source::CatalogSource, names};
use olm_catalog::unpacked::PARTS;
use serde_json::{Value, json};

use crate::{
    key::Identity,
    settings::Settings,
    source::pod::{pull_policy, restrict},
    view::{FAILURES, LAST_FAILURE, UNPACKS},
};

/// One try at unpacking a bundle.
pub struct Attempt<'a> {
    pub image: &'a str,
    pub config_map: &'a Identity,
    pub deadline_seconds: Option<i64>,
    /// How many ConfigMaps it may fill.
    pub parts: usize,
    /// How many tries have failed before, and why the last one did.
    pub failures: u32,
    pub last_failure: Option<String>,
}

pub fn pull_secrets(source: &CatalogSource) -> Vec<String> {
    source.spec.secrets.iter().filter(|name| !name.is_empty()).cloned().collect()
}

pub fn wanted(settings: &Settings, source: &CatalogSource, attempt: &Attempt) -> Value {
    let namespace = attempt.config_map.namespace();
    let name = attempt.config_map.name();
    let image = attempt.image;
    let container = |name: &str, image: &str, command: &[&str], volumes: &[&str]| {
        let mounts: Vec<_> =
            volumes.iter().map(|name| json!({"name": name, "mountPath": format!("/{name}")})).collect();
        json!({
            "name": name, "image": image, "command": command, "volumeMounts": mounts,
            "resources": {"requests": {"cpu": "10m", "memory": "50Mi"}},
            "securityContext": {"readOnlyRootFilesystem": true},
            "terminationMessagePolicy": "FallbackToLogsOnError",
        })
    };
    // A bundle's image has no program, so it borrows one that copies its files out.
    let util = container("util", &settings.util_image, &["/bin/cp", "-Rv", "/bin/cpb", "/util/cpb"], &["util"]);
    let mut pull = container("pull", image, &["/util/cpb", "/bundle"], &["bundle", "util"]);
    pull["imagePullPolicy"] = json!(pull_policy(image));
    let command = ["opm", "alpha", "bundle", "extract", "-m", "/bundle/", "-n", namespace, "-c", name, "-z"];
    let mut extract = container("extract", &settings.opm_image, &command, &["bundle"]);
    extract["env"] = json!([{"name": "CONTAINER_IMAGE", "value": image}, {"name": "BUNDLE_SECRET", "value": name}]);

    let placement = source.spec.grpc_pod_config.clone().unwrap_or_default();
    let mut pod = json!({
        "restartPolicy": "Never",
        "serviceAccountName": name,
        "imagePullSecrets": pull_secrets(source).iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
        "initContainers": [util, pull],
        "containers": [extract],
        "volumes": [{"name": "bundle", "emptyDir": {}}, {"name": "util", "emptyDir": {}}],
        "nodeSelector": placement.node_selector.unwrap_or_else(|| [("kubernetes.io/os".into(), "linux".into())].into()),
        "tolerations": ([tolerations(), placement.tolerations].concat()),
    });
    // A rule about other pods is meant for the registry pod, but one about nodes says where this source may run.
    if let Some(nodes) = placement.affinity.as_ref().and_then(|affinity| affinity.get("nodeAffinity")) {
        pod["affinity"] = json!({"nodeAffinity": nodes});
    }
    restrict(&mut pod, settings);

    let labels = json!({names::MANAGED: "true", UNPACKS: name});
    let mut annotations = json!({FAILURES: attempt.failures.to_string(), PARTS: attempt.parts.to_string()});
    if let Some(cause) = &attempt.last_failure {
        annotations[LAST_FAILURE] = json!(cause);
    }
    let owners = [attempt.config_map.as_owner::<ConfigMap>()];
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels, "annotations": annotations, "ownerReferences": owners},
        "spec": {
            "backoffLimit": 3,
            "ttlSecondsAfterFinished": 300,
            "activeDeadlineSeconds": attempt.deadline_seconds,
            "template": {"metadata": {"name": name, "labels": labels}, "spec": pod},
        },
    })
}

fn tolerations() -> Vec<Value> {
    let mut all = Vec::new();
    for architecture in ["amd64", "arm64", "ppc64le", "s390x"] {
        all.push(json!({"key": "kubernetes.io/arch", "operator": "Equal", "value": architecture}));
    }
    all.push(json!({"key": "node-role.kubernetes.io/master", "operator": "Exists", "effect": "NoSchedule"}));
    for taint in ["node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"] {
        all.push(json!({"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 120}));
    }
    all
}
