//! Creating an object of ours, or correcting the existing object.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::rbac::v1::{PolicyRule, Subject},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use olm_api::names;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Action, Inputs, Kind, Meta, Target, Write,
    view::{Binding, Role, View, role_ref},
};

/// The metadata that one of our objects should have. Whatever else it has is left alone.
#[derive(Clone)]
pub(crate) struct Desired {
    pub target: Target,
    pub labels: BTreeMap<String, String>,
    /// Set when it is created, and never again.
    pub annotations: BTreeMap<String, String>,
    pub owner: Option<OwnerReference>,
}

impl Desired {
    pub fn unmanaged(kind: Kind, namespace: &str, name: &str) -> Self {
        let target = Target::new(kind, namespace, name);
        Self { target, labels: BTreeMap::new(), annotations: BTreeMap::new(), owner: None }
    }

    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self::unmanaged(kind, namespace, name).label(names::MANAGED, "true")
    }

    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Adds those of `labels` that it does not have yet.
    pub fn inherit<'a>(mut self, labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        for (key, value) in labels {
            self.labels.entry(key.into()).or_insert_with(|| value.into());
        }
        self
    }

    pub fn labelled_for(mut self, owner: &Meta) -> Self {
        self.labels.extend(names::owner_labels(owner.kind().name(), owner.namespace(), owner.name()));
        self
    }

    pub fn owned_by(self, owner: &Meta) -> Self {
        Self { owner: Some(owner.as_owner()), ..self }
    }

    /// The whole object: `content`, which is everything beside `metadata`, with this metadata.
    pub fn object(&self, inputs: &Inputs<'_>, content: &impl Serialize) -> Value {
        let Target { kind, namespace, name } = &self.target;
        let mut annotations = self.annotations.clone();
        if let Some(component) = kind.component() {
            inputs.settings.annotations.component(component).add_to(&mut annotations);
        }
        let mut object = json!(content);
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = kind.name().into();
        object["metadata"] = json!(ObjectMeta {
            name: Some(name.clone()),
            namespace: Some(namespace.clone()).filter(|namespace| !namespace.is_empty()),
            labels: Some(self.labels.clone()).filter(|labels| !labels.is_empty()),
            annotations: Some(annotations).filter(|annotations| !annotations.is_empty()),
            owner_references: self.owner.clone().map(|owner| vec![owner]),
            ..ObjectMeta::default()
        });
        object
    }

    pub fn create(&self, inputs: &Inputs<'_>, content: &impl Serialize) -> Write {
        Write::new(self.target.clone(), Action::Create(self.object(inputs, content)))
    }

    pub fn is_met_by(&self, live: &Meta) -> bool {
        live.has_labels(&self.labels) && self.owner.iter().all(|owner| live.is_owned_by(&owner.uid))
    }

    /// The owners that `live` has, and ours.
    ///
    /// A predecessor CSV stays an owner, so that deleting a bad successor does not delete the object. An earlier owner
    /// with our owner's name is dropped: that owner is gone, and an object may have only one controller.
    pub fn owners(&self, live: &[OwnerReference]) -> Vec<OwnerReference> {
        let Some(owner) = &self.owner else { return live.to_vec() };
        let others = live.iter().filter(|other| other.kind != owner.kind || other.name != owner.name);
        others.chain([owner]).cloned().collect()
    }

    /// Merges this metadata, and `content` if given, into `live`.
    pub fn correct(&self, live: &Meta, content: Option<Value>) -> Option<Write> {
        if live.is_deleting() || (content.is_none() && self.is_met_by(live)) {
            return None;
        }
        let mut patch = content.unwrap_or_else(|| json!({}));
        patch["metadata"]["labels"] = json!(self.labels);
        if self.owner.iter().all(|owner| live.is_owned_by(&owner.uid)) {
            return Some(Write::patch(live, patch));
        }
        patch["metadata"]["ownerReferences"] = json!(self.owners(live.owners()));
        Some(Write::patch_as_seen(live, patch))
    }

    /// A Role or ClusterRole with exactly these rules.
    pub fn role(&self, inputs: &Inputs<'_>, live: Option<&View<Role>>, rules: &[PolicyRule]) -> Option<Write> {
        let content = json!({"rules": rules});
        match live {
            None => Some(self.create(inputs, &content)),
            Some(live) => self.correct(&live.meta, (live.rules.unpack() != rules).then_some(content)),
        }
    }

    /// A binding of either kind with exactly these subjects.
    pub fn binding(
        &self,
        inputs: &Inputs<'_>,
        live: Option<&View<Binding>>,
        (role_kind, role): (Kind, &str),
        subjects: &[Subject],
    ) -> Option<Write> {
        let role_ref = role_ref(role_kind, role);
        match live {
            None => Some(self.create(inputs, &json!({"roleRef": role_ref, "subjects": subjects}))),
            // The role of a binding cannot be changed. Deleting the binding wakes the task, which creates it anew.
            Some(live) if !live.refers_to(role_kind, role) => Write::delete(&live.meta),
            Some(live) if live.subjects.unpack() == subjects => self.correct(&live.meta, None),
            Some(live) => self.correct(&live.meta, Some(json!({"subjects": subjects}))),
        }
    }
}
