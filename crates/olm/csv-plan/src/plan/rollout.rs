//! Rewriting a live Deployment.

use std::fmt;

use annotations::Annotations;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use olm_api::names;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Desired;
use crate::{
    FIELD_MANAGER,
    fields::{Merge, Owners},
    settings::{APPLIED, KEPT_EDITS},
};

/// What we last wrote to a Deployment, stored in a label as `<hash>.<replicas>.<generation>`.
///
/// A label, because a change to an annotation would itself be a new generation.
#[derive(Clone)]
pub(crate) struct Applied {
    pub hash: String,
    replicas: Option<i64>,
    pub generation: i64,
}

impl Applied {
    pub fn new(hash: &str, replicas: Option<i64>) -> Self {
        Self { hash: hash.chars().take(20).collect(), replicas, generation: 0 }
    }

    pub fn parse(label: &str) -> Option<Self> {
        let [hash, replicas, generation] = label.split('.').collect::<Vec<_>>()[..] else { return None };
        Some(Self { hash: hash.into(), replicas: replicas.parse().ok(), generation: generation.parse().ok()? })
    }

    pub fn at(&self, generation: i64) -> Self {
        Self { generation, ..self.clone() }
    }
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let replicas = self.replicas.map_or("unset".into(), |replicas| replicas.to_string());
        write!(f, "{}.{replicas}.{}", self.hash, self.generation)
    }
}

#[derive(Clone)]
pub(crate) enum Mode {
    /// What is wanted has changed.
    Change,
    /// Someone has changed a field of ours.
    PutBack,
    /// Another controller wrote the Deployment, which differs from the CSV at these paths.
    Adopt(Vec<String>),
}

/// The change to make to a Deployment, once it has been read in full.
#[derive(Clone)]
pub struct Rollout {
    pub(crate) wanted: Desired,
    pub(crate) spec: Value,
    pub(crate) spec_hash: String,
    pub(crate) applied: Applied,
    pub(crate) extra_annotations: Annotations,
    pub(crate) mode: Mode,
}

impl Rollout {
    /// The objects to replace `live` with. Use the second if the server finds the first invalid: it gives up what
    /// others added to the spec, which may no longer fit.
    pub fn replacements(&self, live: &Value) -> [Value; 2] {
        // The manager of the owner label is the controller that made the Deployment, whatever that manager is called.
        let owner_label = format!("f:{}", names::OWNER_KIND);
        let owners = Owners::of(live, |entry| {
            entry["manager"] == FIELD_MANAGER || entry["fieldsV1"]["f:metadata"]["f:labels"].get(&owner_label).is_some()
        });
        let old = &live["spec"];
        let spec_owners = owners.field("spec");
        let (kept, is_change) = match &self.mode {
            Mode::Change => (Vec::new(), true),
            Mode::PutBack => {
                let stored = live["metadata"]["annotations"][KEPT_EDITS].as_str();
                (stored.and_then(|paths| serde_json::from_str(paths).ok()).unwrap_or_default(), false)
            }
            // A value that the other controller wrote itself, or would have put back, is no edit: it is out of date.
            Mode::Adopt(paths) => {
                let is_inherited = |path: &String| path.starts_with(".template.metadata.annotations.");
                if paths.iter().any(is_inherited) || spec_owners.any_written_by_us(old, paths) {
                    (Vec::new(), true)
                } else {
                    (paths.clone(), false)
                }
            }
        };
        let merged = match self.mode {
            Mode::Adopt(_) if !is_change => old.clone(),
            _ => Merge { kept: &kept }.apply(&self.spec, old, &spec_owners),
        };

        let metadata = self.metadata(live, &owners.field("metadata"), &kept, is_change);
        let keeps_replicas = !is_change || self.leaves_replicas(live, &spec_owners);
        [merged, self.spec.clone()].map(|mut spec| {
            if let Some(spec) = spec.as_object_mut() {
                if keeps_replicas && let Some(count) = old.get("replicas") {
                    spec.insert("replicas".into(), count.clone());
                }
                spec.extend(self.spec.get("selector").map(|selector| ("selector".into(), selector.clone())));
            }
            json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata, "spec": spec})
        })
    }

    /// A scale that someone chose outlives a change, unless the CSV asks for another, or a new version would never run.
    fn leaves_replicas(&self, live: &Value, owners: &Owners<'_>) -> bool {
        let labels = &live["metadata"]["labels"];
        let stored = labels[APPLIED].as_str().and_then(Applied::parse);
        let is_upgrade = labels[names::OWNER].as_str() != self.wanted.labels.get(names::OWNER).map(String::as_str);
        owners.field("replicas").is_theirs()
            && stored.is_none_or(|stored| stored.replicas == self.applied.replicas)
            && !(is_upgrade && live["spec"]["replicas"] == 0)
    }

    fn metadata(&self, live: &Value, owners: &Owners<'_>, kept: &[String], is_change: bool) -> Value {
        let old = &live["metadata"];
        let text_map =
            |field: &str| std::collections::BTreeMap::<String, String>::deserialize(&old[field]).unwrap_or_default();

        let mut labels = self.wanted.labels.clone();
        let generation = old["generation"].as_i64().unwrap_or(0).saturating_add(1);
        labels.insert(APPLIED.into(), self.applied.at(generation).to_string());
        labels.insert(names::DEPLOYMENT_SPEC_HASH.into(), self.spec_hash.clone());
        let stays = |key: &str| {
            key.starts_with(names::COMPONENT_LABEL_PREFIX) || (key == names::DEPLOYMENT_SPEC_HASH && !is_change)
        };
        labels.extend(text_map("labels").into_iter().filter(|(key, _)| stays(key)));

        let mut annotations = self.wanted.annotations.clone();
        annotations.extend((!kept.is_empty()).then(|| (KEPT_EDITS.into(), json!(kept).to_string())));
        let mut extra = text_map("annotations");
        extra.retain(|key, _| self.extra_annotations.contains_key(key));
        self.extra_annotations.add_to(&mut extra);
        for (key, value) in extra {
            annotations.entry(key).or_insert(value);
        }

        let merge = |field: &str, wanted: Value| Merge { kept: &[] }.apply(&wanted, &old[field], &owners.field(field));
        let references = Vec::<OwnerReference>::deserialize(&old["ownerReferences"]).unwrap_or_default();
        let mut metadata = old.as_object().cloned().unwrap_or_default();
        metadata.remove("managedFields");
        metadata.insert("labels".into(), merge("labels", json!(labels)));
        metadata.insert("annotations".into(), merge("annotations", json!(annotations)));
        metadata.insert("ownerReferences".into(), json!(self.wanted.owners(&references)));
        metadata.into()
    }
}
