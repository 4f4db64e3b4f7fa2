//! The registry pod. Upstream compares a hash of its spec, so the spec has exactly upstream's fields.

use k8s_openapi::apimachinery::pkg::{apis::meta::v1::OwnerReference, util::intstr::IntOrString};
use kube_core::ResourceExt;
use olm_api::{
    catalog_source::{CatalogSource, ExtractContent, GRPC_PORT, PodSecurity},
    hash, names,
};
use serde_json::{Value, json};

use super::objects::{Account, CONFIG_MAP_REVISION, pod_labels};
use crate::{
    context::Context,
    key::Identity,
    settings::Settings,
    view::{ConfigMapView, MADE_HERE, PodView, shape},
};

const SPEC_HASH: &str = "olm.pod-spec-hash";
const PRIORITY_CLASS: &str = "operatorframework.io/priorityclass";
const WORKLOAD_USER: u32 = 1001;

/// A registry pod as it would be created.
pub struct WantedPod(pub Value);

impl WantedPod {
    /// Whether a live pod will do. The hash differs between upstream's releases and with the helper images, so a pod
    /// that we have taken over stays for as long as it fits the source.
    pub fn is_met_by(&self, pod: &PodView) -> bool {
        let metadata = &self.0["metadata"];
        let has = |label| metadata["labels"][label].as_str().unwrap_or_default() == pod.label(label);
        let is_of_config_map = !pod.label(CONFIG_MAP_REVISION).is_empty();
        let fits = !pod.is_made_here && (is_of_config_map || pod.shape == shape(&self.0["spec"]));
        let is_owned = pod.owner.as_ref().is_none_or(|uid| metadata["ownerReferences"][0]["uid"] == **uid);
        is_owned && has(CONFIG_MAP_REVISION) && (has(SPEC_HASH) || fits)
    }
}

pub fn wanted(
    context: &Context,
    source: &CatalogSource,
    id: &Identity,
    config_map: Option<&ConfigMapView>,
    account: &Account,
) -> WantedPod {
    let is_enforced = context.cluster.namespace(id.namespace()).is_some_and(|namespace| namespace.is_restricted());
    let spec = spec(context.settings, source, config_map.map(|it| it.id.name()), account, is_enforced);
    let mut labels = pod_labels(id.name(), config_map);
    labels[SPEC_HASH] = json!(hash::spec_hash(&spec));
    let mut annotations = source.annotations().clone();
    annotations.remove(names::LAST_APPLIED);
    annotations.insert("cluster-autoscaler.kubernetes.io/safe-to-evict".into(), "true".into());
    annotations.insert(MADE_HERE.into(), "true".into());
    let owner = OwnerReference { controller: Some(true), ..id.as_owner::<CatalogSource>() };
    let name = format!("{}-", id.name());
    let metadata =
        json!({"generateName": name, "labels": labels, "annotations": annotations, "ownerReferences": [owner]});
    WantedPod(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
}

fn spec(
    settings: &Settings,
    source: &CatalogSource,
    config_map: Option<&str>,
    account: &Account,
    is_enforced: bool,
) -> Value {
    let config = source.spec.grpc_pod_config.clone().unwrap_or_default();
    let image = if config_map.is_some() { &settings.config_map_server_image } else { &source.spec.image };
    let grpc = json!({"port": GRPC_PORT, "service": null});
    let probe = |delay: u32| json!({"grpc": grpc, "initialDelaySeconds": delay, "timeoutSeconds": 5});
    let mut server = json!({
        "name": "registry-server",
        "image": image,
        "ports": [{"name": "grpc", "containerPort": GRPC_PORT}],
        "resources": {"requests": {"cpu": "10m", "memory": "50Mi"}},
        "readinessProbe": probe(5),
        "livenessProbe": probe(10),
        "startupProbe": {"grpc": grpc, "timeoutSeconds": 5, "periodSeconds": 10, "failureThreshold": 15},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "imagePullPolicy": pull_policy(image),
        "securityContext": {"readOnlyRootFilesystem": false},
    });
    if let Some(name) = config_map {
        server["name"] = json!("configmap-registry-server");
        server["command"] = json!(["configmap-server", "-c", name, "-n", source.namespace()]);
        server["livenessProbe"] = probe(5);
    }
    if let Some(target) = &config.memory_target {
        let (request, limit) = memory(target);
        server["resources"]["requests"]["memory"] = json!(request);
        server["env"] = json!([{"name": "GOMEMLIMIT", "value": limit}]);
    }

    let mut spec = json!({"containers": [server], "serviceAccountName": account.name});
    if config_map.is_none()
        && let Some(content) = &config.extract_content
    {
        extract_content(&mut spec, settings, content);
    }
    let class = source.annotations().get(PRIORITY_CLASS).filter(|class| !class.is_empty());
    for (field, value) in [
        ("nodeSelector", config.node_selector.map_or_else(|| json!({"kubernetes.io/os": "linux"}), |own| json!(own))),
        ("imagePullSecrets", json!(account.pull_secrets)),
        ("tolerations", json!(config.tolerations)),
        ("priorityClassName", json!(class.unwrap_or(&config.priority_class_name))),
    ] {
        if ![json!({}), json!([]), json!("")].contains(&value) {
            spec[field] = value;
        }
    }
    if let Some(affinity) = config.affinity {
        spec["affinity"] = affinity;
    }
    if config.security_context_config.map_or(is_enforced, |security| security == PodSecurity::Restricted) {
        restrict(&mut spec, settings);
    }
    spec
}

/// A tag can move, so it is looked up at each start.
pub fn pull_policy(image: &str) -> &'static str {
    if image.contains('@') { "IfNotPresent" } else { "Always" }
}

/// Makes a pod's spec meet the restricted Pod Security Standard.
pub fn restrict(spec: &mut Value, settings: &Settings) {
    spec["securityContext"] = json!({"seccompProfile": {"type": "RuntimeDefault"}});
    if settings.sets_workload_user {
        spec["securityContext"]["runAsUser"] = json!(WORKLOAD_USER);
        spec["securityContext"]["runAsNonRoot"] = json!(true);
    }
    for field in ["initContainers", "containers"] {
        for container in spec.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten() {
            container["securityContext"]["allowPrivilegeEscalation"] = json!(false);
            container["securityContext"]["capabilities"] = json!({"drop": ["ALL"]});
        }
    }
}

/// The image's files are copied out by a program that the first container brings, and served by opm.
fn extract_content(spec: &mut Value, settings: &Settings, content: &ExtractContent) {
    let utilities = json!({"name": "utilities", "mountPath": "/utilities"});
    let extracted = json!({"name": "catalog-content", "mountPath": "/extracted-catalog"});
    let mut copy =
        vec![format!("--catalog.from={}", content.catalog_dir), "--catalog.to=/extracted-catalog/catalog".into()];
    let mut serve = vec!["serve", "/extracted-catalog/catalog"];
    let mut volumes = vec!["utilities", "catalog-content"];
    let mut mounts = vec![extracted.clone()];
    if content.cache_dir.is_empty() {
        volumes.push("tmpdir");
        mounts.insert(0, json!({"name": "tmpdir", "mountPath": "/tmp/"}));
    } else {
        copy.extend([format!("--cache.from={}", content.cache_dir), "--cache.to=/extracted-catalog/cache".into()]);
        serve.push("--cache-dir=/extracted-catalog/cache");
    }

    let server = &mut spec["containers"][0];
    let init = |name: &str, image: &Value, command: &str, args: Value, mounts: Value| {
        json!({
            "name": name, "image": image, "command": [command], "args": args, "volumeMounts": mounts, "resources": {},
            "terminationMessagePolicy": "FallbackToLogsOnError", "securityContext": {"readOnlyRootFilesystem": true},
        })
    };
    let program = "/utilities/copy-content";
    let first = init(
        "extract-utilities",
        &json!(settings.util_image),
        "cp",
        json!(["/bin/copy-content", program]),
        json!([utilities]),
    );
    let mut second = init("extract-content", &server["image"], program, json!(copy), json!([utilities, extracted]));
    second["imagePullPolicy"] = server["imagePullPolicy"].clone();

    server["image"] = json!(settings.opm_image);
    server["command"] = json!(["/bin/opm"]);
    server["args"] = json!(serve);
    server["volumeMounts"] = json!(mounts);
    server["securityContext"]["readOnlyRootFilesystem"] = json!(true);
    spec["initContainers"] = json!([first, second]);
    spec["volumes"] = volumes.iter().map(|name| json!({"name": name, "emptyDir": {}})).collect();
}

/// The memory request, and the same amount as Go's `GOMEMLIMIT` takes it: in bytes or a binary unit.
fn memory(target: &IntOrString) -> (String, String) {
    let request = match target {
        IntOrString::Int(bytes) => bytes.to_string(),
        IntOrString::String(text) => text.clone(),
    };
    let (number, unit) = request.split_at(request.trim_end_matches(char::is_alphabetic).len());
    let power = |units: [&str; 4]| (1..).zip(units).find(|(_, known)| *known == unit).map(|(power, _)| power);
    let binary = ["Ki", "Mi", "Gi", "Ti"];
    let scale = power(binary).map(|it| 1024_f64.powi(it)).or(power(["k", "M", "G", "T"]).map(|it| 1000_f64.powi(it)));
    let mut amount = (number.parse::<f64>().unwrap_or_default() * scale.unwrap_or(1.0)).ceil() as u64;
    let mut limit = format!("{amount}B");
    for unit in binary {
        if amount == 0 || !amount.is_multiple_of(1024) {
            break;
        }
        amount /= 1024;
        limit = format!("{amount}{unit}B");
    }
    (request, limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_upstreams() {
        let source = json!({"spec": {"sourceType": "grpc", "image": "image"}});
        let account = Account { name: "service-account".into(), pull_secrets: Vec::new() };
        let mut spec = spec(&Settings::default(), &serde_json::from_value(source).unwrap(), None, &account, false);
        // Upstream's simplest example has another container name, and no delays.
        let server = &mut spec["containers"][0];
        server["name"] = json!("name");
        for probe in ["readinessProbe", "livenessProbe"] {
            server[probe].as_object_mut().unwrap().remove("initialDelaySeconds");
        }
        assert_eq!(hash::spec_hash(&spec), "cBESV2Miwqi3TX1KELgXItd7j206e4q6b21BnP");
    }

    #[test]
    fn a_memory_target_becomes_a_limit_that_go_can_read() {
        for (target, limit) in [("5Mi", "5MiB"), ("1.5Gi", "1536MiB"), ("1M", "1000000B"), ("2048", "2KiB")] {
            assert_eq!(memory(&IntOrString::String(target.into())), (target.into(), limit.into()));
        }
    }
}
