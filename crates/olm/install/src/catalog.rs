//! The install as an InstallPlan makes it. Its steps are fixed before it is approved, and each then runs on its own,
//! perhaps in another process, so the rules for one object stand here without the planner around them.

use olm_api::names;
use serde_json::{Map, Value};

use crate::{
    bundle::Bundle,
    conversion, crd, edits,
    object::{CRD, CSV, Object},
    rbac,
    refusal::Refusal,
};

/// The accounts, roles and bindings for the permissions of a bundle's CSV. The namespaced ones name the CSV as their
/// owner, with no UID, since it does not exist yet.
pub fn generated(bundle: &Bundle, namespace: &str) -> Vec<Object> {
    let mut csv = bundle.csv_object.clone();
    csv.metadata.uid = None;
    let mut objects = rbac::objects(bundle, namespace);
    objects.sort_by_key(|object| object.kind() != "ServiceAccount");
    for object in &mut objects {
        object.add_owner(&csv);
    }
    objects
}

/// The object of a step as it is created. `namespace` is the plan's, `csv` is the step's `resolving`, and `uid_of`
/// looks a CSV of the namespace up. The error is the name of a CSV that should own the object and does not exist.
pub fn render(
    mut object: Object,
    namespace: &str,
    is_namespaced: bool,
    csv: &str,
    uid_of: impl Fn(&str) -> Option<String>,
) -> Result<Object, String> {
    let metadata = &mut object.metadata;
    (metadata.uid, metadata.resource_version, metadata.creation_timestamp) = (None, None, None);
    metadata.managed_fields = None;
    metadata.namespace = is_namespaced.then(|| namespace.to_owned());
    crate::object::remove(&mut object.data, "status");
    object.labels_mut().insert(names::MANAGED.into(), "true".into());

    // These either have no owner, or bring theirs in their manifest.
    let is_exempt = matches!(object.kind(), CSV | CRD | "Subscription" | "ServiceAccount") || object.is_rbac();
    if !csv.is_empty() && !is_namespaced && !is_exempt {
        object.labels_mut().extend(names::owner_labels(CSV, namespace, csv));
    }
    let owners = object.metadata.owner_references.get_or_insert_default();
    if !csv.is_empty() && is_namespaced && !is_exempt && !owners.iter().any(|it| it.kind == CSV && it.name == csv) {
        owners.push(names::owner_reference("operators.coreos.com/v1alpha1", CSV, csv, ""));
    }
    for owner in owners.iter_mut().filter(|owner| owner.kind == CSV) {
        owner.uid = uid_of(&owner.name).ok_or_else(|| owner.name.clone())?;
    }
    Ok(object)
}

/// Notes on a rendered object that nothing owns which install it belongs to, so that an uninstall can find it.
pub fn record_install(object: &mut Object, package: &str, namespace: &str) {
    let is_unowned = object.owners().is_empty() && !object.labels().contains_key(names::OWNER_NAMESPACE);
    if is_unowned && (object.is_rbac() || object.kind() == "ServiceAccount") {
        object.labels_mut().insert(names::installed_for(package, namespace), String::new());
    }
}

/// Makes a rendered object fit to replace the live one. What others have added to that stays.
pub fn keep_additions(object: &mut Object, live: &Object, csv: &str) {
    object.metadata.resource_version.clone_from(&live.metadata.resource_version);
    object.metadata.finalizers = object.metadata.finalizers.take().or(live.metadata.finalizers.clone());
    for owner in live.owners() {
        let is_known = object.owners().iter().any(|it| it.kind == owner.kind && it.name == owner.name);
        if !is_known {
            object.metadata.owner_references.get_or_insert_default().push(owner.clone());
        }
    }
    if object.is_rbac() && object.namespace().is_none() && !csv.is_empty() {
        object.labels_mut().insert(names::OWNER.into(), csv.to_owned());
    }

    // What no plan created must not be removed by an uninstall.
    let is_record = |key: &String| key.starts_with(names::INSTALLED_FOR_PREFIX);
    if !live.labels().keys().any(is_record) {
        object.labels_mut().retain(|key, _| !is_record(key));
    }

    let installed = installed_fields(live);
    let metadata = edits::within(&installed, "metadata");
    for (key, value) in live.labels() {
        if is_record(key) || edits::within(&edits::within(&metadata, "labels"), key).is_empty() {
            object.labels_mut().entry(key.clone()).or_insert_with(|| value.clone());
        }
    }
    for (key, value) in live.annotations() {
        // Upstream keeps all of an account's annotations, since clouds bind identities by them.
        if live.kind() == "ServiceAccount" || edits::within(&edits::within(&metadata, "annotations"), key).is_empty() {
            object.annotations_mut().entry(key.clone()).or_insert_with(|| value.clone());
        }
    }
    // Nothing more of a role or binding stays, since it would grant what the new bundle does not.
    if matches!(live.kind(), "ServiceAccount" | "Service" | "ConfigMap" | "Secret") {
        keep_fields(&mut object.data, &live.data, &installed);
    }
    if live.kind() == "ServiceAccount" {
        keep_secret_references(object, live);
    }
}

/// The sets of fields that an installer has written.
fn installed_fields(live: &Object) -> Vec<&Value> {
    let mut sets = Vec::new();
    for entry in live.metadata.managed_fields.iter().flatten() {
        if matches!(entry.manager.as_deref(), Some("catalog" | crate::FIELD_MANAGER)) {
            sets.extend(entry.fields_v1.as_ref().map(|fields| &fields.0));
        }
    }
    sets
}

fn keep_fields(wanted: &mut Value, live: &Value, installed: &[&Value]) {
    let (Some(wanted), Some(live)) = (wanted.as_object_mut(), live.as_object()) else { return };
    for (key, value) in live.iter().filter(|(key, _)| *key != "status") {
        let installed = edits::within(installed, key);
        if let ("spec" | "data" | "binaryData", Some(fields)) = (key.as_str(), value.as_object()) {
            let wanted = wanted.entry(key).or_insert(Value::Null);
            let mut merged: Map<_, _> = fields.clone();
            merged.retain(|field, _| edits::within(&installed, field).is_empty());
            merged.extend(wanted.as_object().cloned().unwrap_or_default());
            *wanted = Value::Object(merged);
        } else if installed.is_empty() {
            wanted.entry(key).or_insert_with(|| value.clone());
        }
    }
}

/// The API server records no owner for single pull secrets, so none can be told to be a bundle's, and all stay.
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

/// Keeps the conversion that the controller has set on a live CRD, if the new CSV still describes its webhook.
pub fn keep_conversion(crd: &mut Object, live: &Object, is_described: bool) {
    if is_described && conversion::has_webhook(live) && crd.data["spec"].is_object() {
        crd.data["spec"]["conversion"] = live.data["spec"]["conversion"].clone();
    }
}

/// A version that objects of the live CRD may be stored in, and that the new CRD lacks.
pub fn dropped_version(live: &Object, new: &Object) -> Option<String> {
    match crd::dropped_version(live, new)? {
        Refusal::DropsStoredVersion { version, .. } => Some(version),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(value: Value) -> Object {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn each_kind_is_owned_as_upstream_owns_it() {
        for (api_version, kind, is_namespaced, has_reference, has_labels) in [
            ("v1", "Service", true, true, false),
            ("v1", "ServiceAccount", true, false, false),
            ("rbac.authorization.k8s.io/v1", "ClusterRole", false, false, false),
            ("scheduling.k8s.io/v1", "PriorityClass", false, false, true),
            ("apiextensions.k8s.io/v1", CRD, false, false, false),
        ] {
            let given = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "x", "namespace": "no"}});
            let rendered = render(object(given), "team", is_namespaced, "shop.v1", |_| Some("uid".into())).unwrap();
            assert_eq!(rendered.namespace(), is_namespaced.then_some("team"), "{kind}");
            assert_eq!(rendered.owners().iter().any(|owner| owner.uid == "uid"), has_reference, "{kind}");
            assert_eq!(rendered.labels().contains_key(names::OWNER), has_labels, "{kind}");
        }
    }

    #[test]
    fn an_object_cannot_be_rendered_without_its_owner() {
        let service = object(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "x"}}));
        assert_eq!(render(service, "team", true, "shop.v1", |_| None).err().as_deref(), Some("shop.v1"));
    }

    #[test]
    fn an_upgrade_drops_what_the_old_bundle_set_and_keeps_what_others_added() {
        let fields = json!({"f:data": {"f:old": {}, "f:both": {}}, "f:metadata": {"f:labels": {"f:old": {}}}});
        let live = object(json!({
            "apiVersion": "v1", "kind": "ConfigMap", "data": {"old": "1", "both": "1", "added": "1"},
            "metadata": {"labels": {"old": "1", "added": "1"}, "managedFields": [{"manager": "catalog", "fieldsV1": fields}]},
        }));
        let mut new = object(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {}, "data": {"both": "2"}}));
        keep_additions(&mut new, &live, "shop.v2");
        assert_eq!(new.data["data"], json!({"both": "2", "added": "1"}));
        assert_eq!(json!(new.labels()), json!({"added": "1"}));
    }

    #[test]
    fn an_upgrade_keeps_pull_secrets_but_no_subjects() {
        let of = |kind: &str, field: &str, name: &str| {
            object(json!({"apiVersion": "v1", "kind": kind, "metadata": {}, field: [{"name": name}]}))
        };
        let mut account = of("ServiceAccount", "imagePullSecrets", "bundle");
        keep_additions(&mut account, &of("ServiceAccount", "imagePullSecrets", "admin"), "");
        assert_eq!(account.data["imagePullSecrets"], json!([{"name": "bundle"}, {"name": "admin"}]));

        let mut binding = of("RoleBinding", "other", "bundle");
        keep_additions(&mut binding, &of("RoleBinding", "subjects", "intruder"), "");
        assert!(binding.data.get("subjects").is_none());
    }
}
