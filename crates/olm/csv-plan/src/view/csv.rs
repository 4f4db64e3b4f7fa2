use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use olm_api::{
    Targets,
    csv::{
        ClusterServiceVersionStatus, GroupVersionKind, InstallMode, Phase, Reason, StrategyDeploymentPermissions,
        WebhookDescription, service_port,
    },
    names,
    properties::{self, Property},
};
use serde::Deserialize;
use serde_json::Value;

use super::{Detail, Index, Meta, Packed, View, Wire, parse};
use crate::fields::digest;

/// A CSV less all that is only for show: its icon, descriptions and descriptors.
#[derive(PartialEq)]
pub(crate) struct Csv {
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Box<[String]>,
    pub spec: Spec,
    /// Why the spec or status could not be read, in which case it is empty here.
    pub malformed: Option<String>,
    /// Of the whole spec and all labels, to tell when copies are out of date.
    pub copied_digest: u64,
    /// The same, without the labels by which GitOps tools track it.
    pub untracked_digest: u64,
    pub status: Packed<ClusterServiceVersionStatus>,
    pub phase: Phase,
    pub reason: Reason,
    pub updated: Option<Timestamp>,
    pub since: Option<Timestamp>,
    /// Whether its history holds a success.
    pub has_run: bool,
    pub reports_to: Option<String>,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    pub version: String,
    pub replaces: String,
    pub min_kube_version: String,
    pub install_modes: Box<[InstallMode]>,
    pub install: Install,
    #[serde(rename = "customresourcedefinitions")]
    pub crds: Sides<CrdEntry>,
    #[serde(rename = "apiservicedefinitions")]
    pub api_services: Sides<ApiEntry>,
    #[serde(rename = "nativeAPIs")]
    pub native_apis: Box<[GroupVersionKind]>,
    #[serde(rename = "webhookdefinitions")]
    pub webhooks: Box<[WebhookDescription]>,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(default)]
pub(crate) struct Install {
    pub strategy: String,
    pub spec: Strategy,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Strategy {
    pub deployments: Box<[DeploymentEntry]>,
    pub permissions: Box<[StrategyDeploymentPermissions]>,
    pub cluster_permissions: Box<[StrategyDeploymentPermissions]>,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(default)]
pub(crate) struct DeploymentEntry {
    pub name: String,
    pub label: BTreeMap<String, String>,
    pub spec: Packed<Value>,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(default)]
pub(crate) struct Sides<T> {
    pub owned: Box<[T]>,
    pub required: Box<[T]>,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(default)]
pub(crate) struct CrdEntry {
    pub name: String,
    pub version: String,
    pub kind: String,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ApiEntry {
    pub name: String,
    pub group: String,
    pub version: String,
    pub kind: String,
    pub deployment_name: String,
    container_port: i32,
}

impl CrdEntry {
    pub fn api(&self) -> Option<String> {
        self.name.split_once('.').map(|(_, group)| names::provided_api(&self.kind, &self.version, group))
    }
}

impl ApiEntry {
    pub fn api(&self) -> String {
        names::provided_api(&self.kind, &self.version, &self.group)
    }

    pub fn api_service(&self) -> String {
        names::api_service(&self.version, &self.group)
    }

    pub fn port(&self) -> i32 {
        service_port(self.container_port)
    }
}

impl DeploymentEntry {
    /// The account that its pods run as, where they serve.
    pub fn account(&self) -> String {
        let spec = self.spec.unpack();
        let name = spec.pointer("/template/spec/serviceAccountName").and_then(Value::as_str);
        name.filter(|name| !name.is_empty()).unwrap_or("default").into()
    }
}

impl Detail for Csv {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        let spec = parse::<Spec>(wire.spec);
        let status = parse::<ClusterServiceVersionStatus>(wire.status);
        let malformed = spec.as_ref().err().map(|error| format!("the spec cannot be read: {error}"));
        let status = status.unwrap_or_default();
        let labels = super::copy::copied_labels(&wire.metadata.labels, &wire.metadata.namespace);
        let digest_with = |labels: &_| digest((wire.spec.map(|spec| spec.get()), labels));
        let copied_digest = digest_with(&labels);
        let untracked = super::copy::without_tracking(labels.clone());
        Ok(Some(Self {
            untracked_digest: if untracked == labels { copied_digest } else { digest_with(&untracked) },
            annotations: wire.metadata.annotations()?,
            finalizers: wire.metadata.finalizers.as_slice().into(),
            spec: spec.unwrap_or_default(),
            malformed,
            copied_digest,
            status: Packed::new(wire.status).unwrap_or_default(),
            phase: status.phase,
            reason: status.reason,
            updated: status.last_update_time.map(|time| time.0),
            since: status.last_transition_time.map(|time| time.0),
            has_run: status.phase == Phase::Succeeded || status.conditions.iter().any(|c| c.phase == Phase::Succeeded),
            reports_to: wire.metadata.labels.get(names::CLUSTER_OPERATOR_NAME).cloned(),
        }))
    }

    fn indexes(&self, meta: &Meta, found: &mut dyn FnMut(Index<'_>)) {
        if !self.spec.replaces.is_empty() {
            found(Index::Replaces(meta.namespace(), &self.spec.replaces));
        }
        self.serving_deployments().for_each(|entry| found(Index::ServesThrough(&names::service(&entry.name))));
        self.reports_to.iter().for_each(|name| found(Index::ReportsTo(name)));
        if self.targets() == Some(Targets::All) {
            found(Index::Global);
        }
    }
}

impl Csv {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// The target namespaces in the CSV's annotation, if the CSV has been a member of an OperatorGroup.
    pub fn targets(&self) -> Option<Targets> {
        self.annotation(names::TARGET_NAMESPACES).map(Targets::from_annotation)
    }

    pub fn is_paused(&self) -> bool {
        self.annotation(names::PAUSED) == Some("true")
    }

    pub fn strategy(&self) -> &Strategy {
        &self.spec.install.spec
    }

    pub fn deployment(&self, name: &str) -> Option<&DeploymentEntry> {
        self.strategy().deployments.iter().find(|entry| entry.name == name)
    }

    /// The Deployments behind a webhook or an owned APIService.
    pub fn serving_deployments(&self) -> impl Iterator<Item = &DeploymentEntry> {
        self.strategy().deployments.iter().filter(|entry| {
            self.spec.webhooks.iter().any(|webhook| webhook.deployment_name == entry.name)
                || self.spec.api_services.owned.iter().any(|api| api.deployment_name == entry.name)
        })
    }

    /// As `<Kind>.<version>.<group>`.
    pub fn provided_apis(&self) -> BTreeSet<String> {
        let crds = self.spec.crds.owned.iter().filter_map(CrdEntry::api);
        crds.chain(self.spec.api_services.owned.iter().map(ApiEntry::api)).collect()
    }

    pub fn owns_crd(&self, name: &str) -> bool {
        self.spec.crds.owned.iter().any(|crd| crd.name == name)
    }

    pub fn owns_api_service(&self, name: &str) -> bool {
        self.spec.api_services.owned.iter().any(|api| api.api_service() == name)
    }

    /// The properties of the bundle that the CSV came in.
    pub fn properties(&self) -> serde_json::Result<Vec<Property>> {
        self.annotation(names::PROPERTIES).map_or(Ok(Vec::new()), properties::from_annotation)
    }

    /// The version as upstream prints it.
    pub fn version(&self) -> String {
        match self.spec.version.as_str() {
            "" => "0.0.0".into(),
            text => versions::parse_lenient(text).map_or_else(|_| text.into(), |version| version.to_string()),
        }
    }
}

impl View<Csv> {
    /// A copy that has lost its label is still never driven.
    pub fn is_copy(&self) -> bool {
        self.reason == Reason::Copied
            || self.annotation(names::OPERATOR_NAMESPACE).is_some_and(|namespace| namespace != self.namespace())
    }

    /// Whether it is an original that is here to stay.
    pub fn is_live(&self) -> bool {
        !self.is_copy() && !self.meta.is_deleting()
    }
}
