//! The DeploymentSpec that a CSV asks for. The pod template equals upstream's, down to the order of each list, so that
//! a change of controller restarts nothing. The spec stays JSON, so that fields newer than our types come through.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{EnvVar, KeyToPath, SecretVolumeSource, Volume, VolumeMount},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube_core::{Selector, SelectorExt};
use olm_api::{
    certificates::{self, CertificateVolume},
    names,
    tuning::{CONFIG, Tuning},
};
use serde_json::{Map, Value, json};

use super::serving::Serving;
use crate::{
    Inputs,
    csv::ReplacementChain,
    view::{Csv, DeploymentEntry, PROXY, Proxy, View},
};

const PROXY_VARIABLES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];

/// `None` if the selector would match every pod, which the server does not allow of a Deployment.
pub(crate) fn pod_selector(entry: &DeploymentEntry) -> Option<LabelSelector> {
    let selector: LabelSelector = serde_json::from_value(entry.spec.unpack().get_mut("selector")?.take()).ok()?;
    let parts = selector.match_labels.iter().flatten().count() + selector.match_expressions.iter().flatten().count();
    (parts > 0).then_some(selector)
}

/// What admins have asked for in an operator's pods, in the order in which it is applied: the Subscription's config,
/// with the cluster's proxy among its variables, and then the annotations of the CSV and of the Subscription.
pub(super) struct Overrides {
    tunings: Vec<Tuning>,
    /// Why the config cannot be applied. The Deployments then stay as they are, since they may need what it says.
    pub fault: Option<String>,
}

impl Overrides {
    pub fn of(inputs: &Inputs<'_>, csv: &View<Csv>, chain: &ReplacementChain) -> Self {
        let subscription = chain.subscription(inputs, csv);
        let mut own = Tuning::default();
        own.config = subscription.as_ref().map(|found| found.config.unpack()).unwrap_or_default();
        let mut fault = None;
        if own.config.selector.is_some() && !csv.strategy().deployments.iter().any(|entry| is_for(&own, entry)) {
            fault = Some("the Subscription's spec.config.selector selects the pods of no Deployment".into());
        }
        let has_own_proxy = own.config.env.iter().any(|it| PROXY_VARIABLES.iter().any(|name| it["name"] == *name));
        let mut tunings = Vec::new();
        if has_own_proxy {
            // The Deployments that the config does not select still need the cluster's proxy.
            let others = csv.strategy().deployments.iter().filter(|entry| !is_for(&own, entry));
            for entry in others {
                let Some(mut proxy) = cluster_proxy(inputs) else { break };
                proxy.deployment = Some(entry.name.clone());
                tunings.push(proxy);
            }
            tunings.push(own);
        } else {
            tunings.push(own);
            tunings.extend(cluster_proxy(inputs));
        }
        for json in csv.annotations.get(CONFIG).into_iter().chain(subscription.iter().flat_map(|it| &it.tunings)) {
            match Tuning::parse(json) {
                Ok(more) => tunings.extend(more),
                Err(cause) => fault = Some(format!("the annotation {CONFIG} cannot be read: {cause}")),
            }
        }
        Self { tunings, fault }
    }

    /// The annotations for a Deployment and its pods or, if `entry` is `None`, for APIServices.
    pub fn annotations(&self, entry: Option<&DeploymentEntry>) -> BTreeMap<String, String> {
        let counts = |tuning: &&Tuning| match entry {
            Some(entry) => is_for(tuning, entry),
            None => tuning.deployment.is_none() && tuning.config.selector.is_none(),
        };
        self.tunings.iter().filter(counts).flat_map(|tuning| tuning.config.annotations.clone()).collect()
    }
}

fn cluster_proxy(inputs: &Inputs<'_>) -> Option<Tuning> {
    let proxy = inputs.get(PROXY, "", "cluster")?;
    let Proxy { http_proxy, https_proxy, no_proxy } = &**proxy;
    let mut tuning = Tuning::default();
    for (name, value) in PROXY_VARIABLES.into_iter().zip([http_proxy, https_proxy, no_proxy]) {
        if !value.is_empty() {
            tuning.config.env.push(variable(name, value));
        }
    }
    Some(tuning)
}

fn is_for(tuning: &Tuning, entry: &DeploymentEntry) -> bool {
    let selects = |selector: &LabelSelector| {
        let labels = serde_json::from_value(entry.spec.unpack()["template"]["metadata"]["labels"].clone());
        Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(&labels.unwrap_or_default()))
    };
    tuning.deployment.as_ref().is_none_or(|name| *name == entry.name)
        && tuning.config.selector.as_ref().is_none_or(selects)
}

fn tune(pod: &mut Map<String, Value>, tuning: &Tuning) {
    let config = &tuning.config;
    for field in ["initContainers", "containers"] {
        for container in listed(pod, field) {
            // Init containers are left alone unless they are named, as upstream leaves them.
            if tuning
                .container
                .as_ref()
                .map_or(field == "containers", |name| container.get("name").is_some_and(|own| own == name))
            {
                merge_by_name(container, "env", &config.env);
                set_args(container, tuning);
                append_missing(container, "envFrom", &config.env_from);
                merge_by_name(container, "volumeMounts", &config.volume_mounts);
                container.extend(config.resources.clone().map(|resources| ("resources".into(), resources)));
            }
            mirror_images(container, tuning);
        }
    }
    merge_by_name(pod, "volumes", &config.volumes);
    append_missing(pod, "tolerations", &config.tolerations);
    if !tuning.pull_secrets.is_empty() {
        append_missing(
            pod,
            "imagePullSecrets",
            &tuning.pull_secrets.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
        );
    }
    pod.extend(config.node_selector.as_ref().map(|selector| ("nodeSelector".into(), json!(selector))));
    if let Some(parts) = config.affinity.as_ref().and_then(Value::as_object) {
        override_affinity(pod, parts);
    }
}

fn set_args(container: &mut Map<String, Value>, tuning: &Tuning) {
    if !tuning.args.is_empty() {
        let listed = container.get("args").and_then(Value::as_array);
        let original: Vec<_> = listed.into_iter().flatten().filter_map(Value::as_str).collect();
        let merged = tuning.merged_args(&original);
        container.insert("args".into(), merged.into());
    }
}

fn mirror_images(container: &mut Map<String, Value>, tuning: &Tuning) {
    let mirror = |image: Option<&mut Value>| {
        if let Some(Value::String(image)) = image
            && let Some(mirrored) = tuning.mirrored(image)
        {
            *image = mirrored;
        }
    };
    mirror(container.get_mut("image"));
    for variable in listed(container, "env") {
        if variable.get("name").and_then(Value::as_str).is_some_and(|name| name.starts_with("RELATED_IMAGE_")) {
            mirror(variable.get_mut("value"));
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
    let tunings: Vec<_> = overrides.tunings.iter().filter(|tuning| is_for(tuning, entry)).collect();
    if let Some(replicas) = tunings.iter().rev().find_map(|tuning| tuning.replicas) {
        spec.insert("replicas".into(), replicas.into());
    }
    let template = object(spec, "template");

    let annotations = object(object(template, "metadata"), "annotations");
    annotations.extend(serving.map(|serving| (names::CA_HASH.into(), serving.ca_hash.as_str().into())));
    let inherited = csv.annotations.iter().filter(|(key, _)| *key != names::PAUSED && *key != CONFIG);
    annotations.extend(inherited.map(|(key, value)| (key.clone(), value.as_str().into())));
    for (key, value) in overrides.annotations(Some(entry)) {
        annotations.entry(key).or_insert(value.into());
    }

    let pod = object(template, "spec");
    if let Some(serving) = serving {
        pod.insert("serviceAccountName".into(), serving.account.as_str().into());
        let in_init_containers = tunings.iter().any(|tuning| tuning.certificates_in_init_containers);
        let fields = if in_init_containers { &["initContainers", "containers"][..] } else { &["containers"] };
        certificates::VOLUMES.into_iter().for_each(|mount| mount_certificate(pod, fields, &serving.secret, mount));
    }
    tunings.into_iter().for_each(|tuning| tune(pod, tuning));
    let condition_name = [variable(names::CONDITION_NAME_VARIABLE, csv.name())];
    listed(pod, "containers").for_each(|container| merge_by_name(container, "env", &condition_name));
    whole
}

fn variable(name: &str, value: &str) -> Value {
    json!(EnvVar { name: name.into(), value: Some(value.into()), value_from: None })
}

/// Replaces any other value with an empty object. The server then says what the spec lacks.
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

/// The objects in one list of a parent.
fn listed<'a>(
    parent: &'a mut Map<String, Value>,
    field: &str,
) -> impl Iterator<Item = &'a mut Map<String, Value>> + use<'a> {
    parent.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

/// Edits a list, and removes the field if the list ends up empty.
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
        if part.as_object().is_some_and(Map::is_empty) && !had_none {
            affinity.remove(name);
        } else {
            affinity.insert(name.clone(), part.clone());
        }
    }
    if parts.is_empty() || affinity.is_empty() {
        pod.remove("affinity");
    } else {
        pod.insert("affinity".into(), affinity.into());
    }
}

fn mount_certificate(pod: &mut Map<String, Value>, fields: &[&str], secret: &str, volume: CertificateVolume) {
    let CertificateVolume { name, mount_path: path, certificate_file: certificate, key_file: key, .. } = volume;
    let item = |key: &str, path: &str| KeyToPath { key: key.into(), path: path.into(), mode: None };
    let source = SecretVolumeSource {
        secret_name: Some(secret.into()),
        items: Some(vec![item("tls.crt", certificate), item("tls.key", key)]),
        ..SecretVolumeSource::default()
    };
    merge_by_name(pod, "volumes", &[json!(Volume { name: name.into(), secret: Some(source), ..Volume::default() })]);
    let mount = json!(VolumeMount { name: name.into(), mount_path: path.into(), ..VolumeMount::default() });
    let lists =
        pod.iter_mut().filter(|(field, _)| fields.contains(&field.as_str())).filter_map(|(_, it)| it.as_array_mut());
    for container in lists.flatten().filter_map(Value::as_object_mut) {
        edit_list(container, "volumeMounts", |mounts| {
            match mounts.iter_mut().find(|other| other["name"] == name || other["mountPath"] == path) {
                Some(other) if other["name"] == name => {}
                Some(other) => other.clone_from(&mount),
                None => mounts.push(mount.clone()),
            }
        });
    }
}
