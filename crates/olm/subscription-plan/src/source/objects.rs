//! The objects that a registry pod needs, with upstream's names, so that either catalog operator finds the other's.

use k8s_openapi::{
    api::{
        core::v1::{Service, ServiceAccount},
        networking::v1::NetworkPolicy,
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use olm_api::{
    catalog_source::{CatalogSource, GRPC_PORT},
    hash, names,
};
use serde_json::{Value, json};

use crate::{
    context::Context,
    key::{Identity, Target},
    part::{OWN_SECRETS, Part, core_rule},
    view::{ConfigMapView, SERVES, UNPACKS},
};

/// Label on the pod of a ConfigMap source: the revision that it has read.
pub const CONFIG_MAP_REVISION: &str = "olm.configMapResourceVersion";

pub struct Objects {
    pub parts: Vec<Part>,
    pub service: String,
    pub account: Account,
}

/// The ServiceAccount of a registry pod.
pub struct Account {
    pub name: String,
    pub pull_secrets: Vec<Value>,
}

/// The labels of the pod that serves a source, less its hash.
pub fn pod_labels(name: &str, config_map: Option<&ConfigMapView>) -> Value {
    let mut labels = json!({SERVES: name, names::MANAGED: "true"});
    if let Some(config_map) = config_map {
        labels[CONFIG_MAP_REVISION] = json!(config_map.id.revision.to_string());
    }
    labels
}

pub fn wanted(context: &Context, source: &CatalogSource, id: &Identity, config_map: Option<&ConfigMapView>) -> Objects {
    let namespace = id.namespace();
    let name = id.name();
    let owner = id.as_owner::<CatalogSource>();
    let mut parts = Vec::new();

    let account_name = if config_map.is_some() { format!("{name}-configmap-server") } else { name.to_owned() };
    let (account, pull_secrets) = account(context, source, id, &account_name);
    parts.push(account);
    if let Some(config_map) = config_map {
        let role = format!("{name}-configmap-reader");
        let binding = format!("{name}-server-configmap-reader");
        let readable = [config_map.id.name().to_owned()];
        let rules = [core_rule("configmaps", &readable, &["get"])];
        parts.extend(Part::access(namespace, [&role, &binding, &account_name], &owner, &rules));
    }

    let service = name.replace('.', "-");
    let selector = if config_map.is_some() { json!({SERVES: name}) } else { pod_labels(name, None) };
    let spec = json!({"ports": [{"name": "grpc", "port": GRPC_PORT, "targetPort": GRPC_PORT}], "selector": selector});
    let part = Part::new::<Service>(namespace, &service, &owner, json!({"spec": spec}));
    parts.push(part.labelled("olm.service-spec-hash", &hash::spec_hash(&spec)));

    for (suffix, spec) in [("grpc-server", server_policy(name, config_map)), ("unpack-bundles", unpack_policy())] {
        let policy = Part::new::<NetworkPolicy>(namespace, &format!("{name}-{suffix}"), &owner, json!({"spec": spec}));
        parts.push(policy.labelled(SERVES, name));
    }
    Objects { parts, service, account: Account { name: account_name, pull_secrets } }
}

/// The account has the source's pull secrets, and keeps those that others have given it, as OpenShift does.
fn account(context: &Context, source: &CatalogSource, id: &Identity, name: &str) -> (Part, Vec<Value>) {
    let own: Vec<_> = source.spec.secrets.iter().map(String::as_str).filter(|secret| !secret.is_empty()).collect();
    let mut secrets = Vec::new();
    if let Some(live) = context.cluster.part(&Target::of::<ServiceAccount>(id.namespace(), name)) {
        let is_withdrawn = |it: &str| live.own_secrets.iter().any(|before| before == it) && !own.contains(&it);
        secrets.extend(live.compared.as_array().into_iter().flatten().cloned());
        secrets.retain(|secret| !is_withdrawn(secret["name"].as_str().unwrap_or_default()));
    }
    for secret in own.iter().map(|name| json!({"name": name})) {
        if !secrets.contains(&secret) {
            secrets.push(secret);
        }
    }
    let soft = id.as_owner::<CatalogSource>();
    let owner = OwnerReference { controller: Some(true), block_owner_deletion: Some(true), ..soft };
    let fields = json!({"imagePullSecrets": (!secrets.is_empty()).then_some(&secrets)});
    let mut part = Part::new::<ServiceAccount>(id.namespace(), name, &owner, fields);
    part.annotations.insert(OWN_SECRETS.into(), own.join(","));
    (part, secrets)
}

fn server_policy(name: &str, config_map: Option<&ConfigMapView>) -> Value {
    let mut spec = json!({
        "podSelector": {"matchLabels": pod_labels(name, config_map)},
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [{"ports": [{"protocol": "TCP", "port": GRPC_PORT}]}],
    });
    if config_map.is_some() {
        spec["egress"] = api_server_and_dns();
    }
    spec
}

fn unpack_policy() -> Value {
    let is_unpacking = json!({"key": UNPACKS, "operator": "Exists"});
    let is_managed = json!({"key": names::MANAGED, "operator": "In", "values": ["true"]});
    json!({
        "podSelector": {"matchExpressions": [is_unpacking, is_managed]},
        "policyTypes": ["Ingress", "Egress"],
        "egress": api_server_and_dns(),
    })
}

/// A policy cannot name the API server, so the first rule allows everything.
fn api_server_and_dns() -> Value {
    let dns = [("TCP", 53), ("UDP", 53), ("TCP", 5353), ("UDP", 5353)];
    json!([{}, {"ports": dns.map(|(protocol, port)| json!({"protocol": protocol, "port": port}))}])
}
