//! The whole object that takes the place of a live object, for a writer that replaces and does not apply.
//!
//! The result is what a server-side apply would leave: what an installer set earlier and the bundle no longer has goes,
//! and what others have added stays.

use std::collections::BTreeMap;

use olm_api::names;
use serde_json::{Map, Value, json};

use crate::edits::within;
use crate::object::{CRD, CSV, Object};

pub(crate) fn over(object: &mut Object, live: &Object) {
    let mut sets = FieldSets::default();
    for entry in live.metadata.managed_fields.iter().flatten() {
        let Some(fields) = &entry.fields_v1 else { continue };
        sets.all.push(&fields.0);
        if matches!(entry.manager.as_deref(), Some(crate::PLAN_MANAGER | crate::FIELD_MANAGER)) {
            sets.installed.push(&fields.0);
        }
    }
    object.metadata.uid.clone_from(&live.metadata.uid);
    object.metadata.resource_version.clone_from(&live.metadata.resource_version);
    object.metadata.finalizers.clone_from(&live.metadata.finalizers);
    for owner in live.owners().iter().filter(|owner| owner.kind != CSV) {
        if object.owners().iter().all(|known| known.uid != owner.uid) {
            object.metadata.owner_references.get_or_insert_default().push(owner.clone());
        }
    }
    let metadata = sets.within("metadata");
    keep_entries(object.labels_mut(), live.labels(), &metadata.within("labels"));
    keep_entries(object.annotations_mut(), live.annotations(), &metadata.within("annotations"));

    if object.data.get("aggregationRule").is_some() {
        object.data["rules"] = live.data["rules"].clone();
    }
    // No other field of a live role or binding is kept, since the field could grant what the new bundle does not.
    if live.is_rbac() || live.kind() == CRD {
        return;
    }
    if let (Value::Object(wanted), Value::Object(live)) = (&mut object.data, &live.data) {
        keep_fields(wanted, live, &sets);
        wanted.remove("status");
    }
    if live.kind() == "ServiceAccount" {
        keep_secret_references(object, live);
    }
}

/// Sets of fields in the notation of `managedFields`: the installers', and everybody's.
#[derive(Default)]
struct FieldSets<'a> {
    installed: Vec<&'a Value>,
    all: Vec<&'a Value>,
}

impl FieldSets<'_> {
    fn within(&self, key: &str) -> Self {
        Self { installed: within(&self.installed, key), all: within(&self.all, key) }
    }

    /// The API server lists no parts of a value that it replaces as a whole, such as a selector.
    fn is_atomic(&self) -> bool {
        !self.all.is_empty() && self.all.iter().all(|set| **set == json!({}))
    }
}

fn keep_entries(wanted: &mut BTreeMap<String, String>, live: &BTreeMap<String, String>, sets: &FieldSets<'_>) {
    for (key, value) in live {
        let is_decided =
            crate::ownership::OWNER_LABELS.contains(&key.as_str()) || key.starts_with(names::ALONGSIDE_PREFIX);
        if !is_decided && sets.within(key).installed.is_empty() {
            wanted.entry(key.clone()).or_insert_with(|| value.clone());
        }
    }
}

fn keep_fields(wanted: &mut Map<String, Value>, live: &Map<String, Value>, sets: &FieldSets<'_>) {
    for (key, value) in live {
        let sets = sets.within(key);
        let parts = value.as_object().filter(|_| !sets.is_atomic());
        match (wanted.get_mut(key), parts) {
            (Some(Value::Object(wanted)), Some(parts)) => keep_fields(wanted, parts, &sets),
            (Some(_), _) => {}
            (None, _) if sets.installed.is_empty() => drop(wanted.insert(key.clone(), value.clone())),
            (None, Some(parts)) => {
                let mut added = Map::new();
                keep_fields(&mut added, parts, &sets);
                if !added.is_empty() {
                    wanted.insert(key.clone(), added.into());
                }
            }
            (None, None) => {}
        }
    }
}

/// All of an account's references to Secrets stay, since the API server does not record who added each reference.
fn keep_secret_references(account: &mut Object, live: &Object) {
    for field in ["secrets", "imagePullSecrets"] {
        let pointer = format!("/{field}");
        let mut all = account.items(&pointer).to_vec();
        for reference in live.items(&pointer) {
            if all.iter().all(|known| known["name"] != reference["name"]) {
                all.push(reference.clone());
            }
        }
        if !all.is_empty() {
            account.data[field] = Value::Array(all);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::object;

    #[test]
    fn an_upgrade_drops_what_the_old_bundle_set_and_keeps_what_others_added() {
        let fields = json!({"f:data": {"f:old": {}, "f:both": {}}, "f:metadata": {"f:labels": {"f:old": {}}}});
        let live = object(json!({
            "apiVersion": "v1", "kind": "ConfigMap", "data": {"old": "1", "both": "1", "added": "1"},
            "metadata": {"labels": {"old": "1", "added": "1"}, "managedFields": [{"manager": "catalog", "fieldsV1": fields}]},
        }));
        let mut new = object(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {}, "data": {"both": "2"}}));
        over(&mut new, &live);
        assert_eq!(new.data["data"], json!({"both": "2", "added": "1"}));
        assert_eq!(json!(new.labels()), json!({"added": "1"}));

        let mut empty = object(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {}}));
        over(&mut empty, &live);
        assert_eq!(empty.data["data"], json!({"added": "1"}));
    }

    #[test]
    fn an_upgrade_keeps_pull_secrets_but_no_subjects() {
        let of = |api_version: &str, kind: &str, field: &str, name: &str| {
            object(json!({"apiVersion": api_version, "kind": kind, "metadata": {}, field: [{"name": name}]}))
        };
        let mut account = of("v1", "ServiceAccount", "imagePullSecrets", "bundle");
        over(&mut account, &of("v1", "ServiceAccount", "imagePullSecrets", "admin"));
        assert_eq!(account.data["imagePullSecrets"], json!([{"name": "bundle"}, {"name": "admin"}]));

        let rbac = "rbac.authorization.k8s.io/v1";
        let mut binding = of(rbac, "RoleBinding", "other", "bundle");
        over(&mut binding, &of(rbac, "RoleBinding", "subjects", "intruder"));
        assert!(binding.data.get("subjects").is_none());
    }
}
