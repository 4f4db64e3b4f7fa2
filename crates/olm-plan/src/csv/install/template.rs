//! The DeploymentSpec that a CSV asks for. Its pod template is upstream's to the order of each list, so that a change
//! of controller restarts nothing. It stays JSON, so that fields newer than our types come through.

use k8s_openapi::{
    api::core::v1::{EnvVar, KeyToPath, SecretVolumeSource, Volume, VolumeMount},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use olm_api::{
    certificates::{self, CertificateVolume},
    names,
    subscription::SubscriptionConfig,
};
use serde_json::{Map, Value, json};

use super::serving::Serving;
use crate::{
    PAUSED, World,
    csv::ReplacementChain,
    view::{Csv, DeploymentEntry, PROXY, Proxy, View},
};

const PROXY_VARIABLES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];

/// `None` if it would select every pod, which the server does not allow of a Deployment.
pub(crate) fn pod_selector(entry: &DeploymentEntry) -> Option<LabelSelector> {
    let selector: LabelSelector = serde_json::from_value(entry.spec.unpack().get_mut("selector")?.take()).ok()?;
    let parts = selector.match_labels.iter().flatten().count() + selector.match_expressions.iter().flatten().count();
    (parts > 0).then_some(selector)
}

/// A Subscription's config, with the cluster's proxy among its variables.
pub(super) struct Overrides(pub SubscriptionConfig);

impl Overrides {
    pub fn of(world: &World<'_>, csv: &View<Csv>, chain: &ReplacementChain) -> Self {
        let mut config = chain.subscription(world, csv).map(|found| found.config.unpack()).unwrap_or_default();
        let has_own_proxy =
            config.env.iter().any(|variable| PROXY_VARIABLES.iter().any(|name| variable["name"] == *name));
        if !has_own_proxy && let Some(proxy) = world.get(PROXY, "", "cluster") {
            let Proxy { http_proxy, https_proxy, no_proxy } = &**proxy;
            let values = PROXY_VARIABLES.into_iter().zip([http_proxy, https_proxy, no_proxy]);
            config.env.extend(values.filter(|(_, value)| !value.is_empty()).map(|(name, value)| variable(name, value)));
        }
        Self(config)
    }

    fn apply(&self, pod: &mut Map<String, Value>) {
        let config = &self.0;
        for container in containers(pod) {
            merge_by_name(container, "env", &config.env);
            append_missing(container, "envFrom", &config.env_from);
            merge_by_name(container, "volumeMounts", &config.volume_mounts);
            container.extend(config.resources.clone().map(|resources| ("resources".into(), resources)));
        }
        merge_by_name(pod, "volumes", &config.volumes);
        append_missing(pod, "tolerations", &config.tolerations);
        pod.extend(config.node_selector.as_ref().map(|selector| ("nodeSelector".into(), json!(selector))));
        if let Some(parts) = config.affinity.as_ref().and_then(Value::as_object) {
            override_affinity(pod, parts);
        }
    }
}

pub(super) fn render(
    csv: &View<Csv>,
    entry: &DeploymentEntry,
    serving: Option<&Serving>,
    overrides: &Overrides,
) -> Value {
    let mut whole = entry.spec.unpack();
    let spec = as_object(&mut whole);
    spec.insert("revisionHistoryLimit".into(), 1.into());
    let template = object(spec, "template");

    let annotations = object(object(template, "metadata"), "annotations");
    annotations.extend(serving.map(|serving| (names::CA_HASH.into(), serving.ca_hash.as_str().into())));
    let inherited = csv.annotations.iter().filter(|(key, _)| *key != PAUSED);
    annotations.extend(inherited.map(|(key, value)| (key.clone(), value.as_str().into())));
    for (key, value) in &overrides.0.annotations {
        annotations.entry(key).or_insert_with(|| value.as_str().into());
    }

    let pod = object(template, "spec");
    if let Some(serving) = serving {
        pod.insert("serviceAccountName".into(), serving.account.as_str().into());
        certificates::VOLUMES.into_iter().for_each(|mount| mount_certificate(pod, &serving.secret, mount));
    }
    overrides.apply(pod);
    let condition_name = [variable(names::CONDITION_NAME_VARIABLE, csv.name())];
    containers(pod).for_each(|container| merge_by_name(container, "env", &condition_name));
    whole
}

fn variable(name: &str, value: &str) -> Value {
    json!(EnvVar { name: name.into(), value: Some(value.into()), value_from: None })
}

/// Whatever is not an object becomes one. The server then says what the spec lacks.
fn as_object(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        other => {
            *other = Value::Object(Map::new());
            as_object(other)
        }
    }
}

fn object<'a>(parent: &'a mut Map<String, Value>, field: &str) -> &'a mut Map<String, Value> {
    as_object(parent.entry(field).or_insert(Value::Null))
}

fn containers(pod: &mut Map<String, Value>) -> impl Iterator<Item = &mut Map<String, Value>> {
    pod.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

/// Edits a list, which is left out if that leaves it empty.
fn edit_list(parent: &mut Map<String, Value>, field: &str, edit: impl FnOnce(&mut Vec<Value>)) {
    let mut list = if let Some(Value::Array(list)) = parent.remove(field) { list } else { Vec::new() };
    edit(&mut list);
    if !list.is_empty() {
        parent.insert(field.into(), list.into());
    }
}

fn merge_by_name(parent: &mut Map<String, Value>, field: &str, items: &[Value]) {
    edit_list(parent, field, |list| {
        // One volume may be mounted at several paths, so new mounts do not replace each other.
        let replaceable = if field == "volumeMounts" { list.len() } else { usize::MAX };
        for item in items {
            match list.iter_mut().take(replaceable).find(|other| other["name"] == item["name"]) {
                Some(other) => other.clone_from(item),
                None => list.push(item.clone()),
            }
        }
    });
}

fn append_missing(parent: &mut Map<String, Value>, field: &str, items: &[Value]) {
    edit_list(parent, field, |list| {
        let missing: Vec<_> = items.iter().filter(|item| !list.contains(item)).cloned().collect();
        list.extend(missing);
    });
}

/// Each part that is given replaces its counterpart, an empty part removes it, and an empty whole removes all.
fn override_affinity(pod: &mut Map<String, Value>, parts: &Map<String, Value>) {
    let mut affinity = std::mem::take(object(pod, "affinity"));
    let had_none = affinity.is_empty();
    for (name, part) in parts {
        // With nothing to remove, upstream passes an empty part through, and pod templates must agree.
        match part.as_object().is_some_and(Map::is_empty) && !had_none {
            true => affinity.remove(name),
            false => affinity.insert(name.clone(), part.clone()),
        };
    }
    match parts.is_empty() || affinity.is_empty() {
        true => pod.remove("affinity"),
        false => pod.insert("affinity".into(), affinity.into()),
    };
}

fn mount_certificate(pod: &mut Map<String, Value>, secret: &str, volume: CertificateVolume) {
    let CertificateVolume { name, mount_path: path, certificate_file: certificate, key_file: key, .. } = volume;
    let item = |key: &str, path: &str| KeyToPath { key: key.into(), path: path.into(), mode: None };
    let source = SecretVolumeSource {
        secret_name: Some(secret.into()),
        items: Some(vec![item("tls.crt", certificate), item("tls.key", key)]),
        ..SecretVolumeSource::default()
    };
    merge_by_name(pod, "volumes", &[json!(Volume { name: name.into(), secret: Some(source), ..Volume::default() })]);
    let mount = json!(VolumeMount { name: name.into(), mount_path: path.into(), ..VolumeMount::default() });
    for container in containers(pod) {
        edit_list(container, "volumeMounts", |mounts| {
            match mounts.iter_mut().find(|other| other["name"] == name || other["mountPath"] == path) {
                Some(other) if other["name"] == name => {}
                Some(other) => other.clone_from(&mount),
                None => mounts.push(mount.clone()),
            }
        });
    }
}
