//! A bundle's objects as they go into one namespace, labelled as the catalog operator labels them.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use olm_api::{names, properties};
use serde_json::{Value, json};

use crate::bundle::Bundle;
use crate::object::{Api, CSV, Object, remove};
use crate::rbac::{self, DEFAULT_ACCOUNT};
use crate::refusal::Warning;

/// Renders one bundle for one namespace.
pub(crate) struct Renderer<'a> {
    pub bundle: &'a Bundle,
    pub namespace: &'a str,
}

impl Renderer<'_> {
    pub fn csv(&self, replaces: Option<&str>) -> Object {
        let mut csv = self.placed(&self.bundle.csv_object, true);
        // A CSV exported from a cluster would otherwise pass for a copy, or arrive paused.
        csv.labels_mut().remove(names::COPIED_FROM);
        let annotations = csv.annotations_mut();
        for key in [names::OPERATOR_GROUP, names::OPERATOR_NAMESPACE, names::TARGET_NAMESPACES, names::PAUSED] {
            annotations.remove(key);
        }
        // The CSV of an InstallPlan has its catalog's properties already.
        if self.bundle.listed_rbac.is_none() {
            annotations.insert(names::PROPERTIES.into(), properties::to_annotation(&self.bundle.properties));
        }
        if let Some(spec) = csv.data.get_mut("spec").and_then(Value::as_object_mut) {
            spec.extend(replaces.map(|replaces| ("replaces".to_owned(), replaces.into())));
        }
        csv
    }

    pub fn crd(&self, manifest: &Object) -> Object {
        let mut crd = self.placed(manifest, false);
        if !self.bundle.name().is_empty() {
            crd.annotations_mut().extend([names::alongside(self.namespace, self.bundle.name())]);
        }
        // The controller sets a conversion that the CSV describes. The bundle's own names a placeholder Service.
        if self.bundle.describes_conversion(manifest.name()) {
            remove(&mut crd.data["spec"], "conversion");
        }
        crd
    }

    /// One of the further objects, unless Kubernetes or the controller makes all of it.
    pub fn object(&self, manifest: &Object, namespaced: bool, warnings: &mut Vec<Warning>) -> Option<Object> {
        let mut object = self.placed(manifest, namespaced);
        if !namespaced && !self.bundle.name().is_empty() {
            // Nothing in a namespace can be the ownerReference of a cluster-scoped object.
            object.labels_mut().extend(names::owner_labels(CSV, self.namespace, self.bundle.name()));
        }
        match manifest.kind() {
            "ClusterRole" if object.data.get("aggregationRule").is_some() => drop(remove(&mut object.data, "rules")),
            "RoleBinding" | "ClusterRoleBinding" => self.place_subjects(&mut object, warnings),
            "Secret" => encode_string_data(&mut object),
            "ServiceAccount" if manifest.name() == DEFAULT_ACCOUNT => return None,
            "Service" => return self.without_served_ports(object),
            _ => {}
        }
        Some(object)
    }

    /// The objects for the CSV's permissions.
    pub fn rbac(&self) -> impl Iterator<Item = Object> {
        let objects = self.bundle.listed_rbac.clone().unwrap_or_else(|| rbac::objects(self.bundle, self.namespace));
        objects.into_iter().map(|object| self.placed(&object, !object.kind().starts_with("Cluster")))
    }

    fn placed(&self, manifest: &Object, namespaced: bool) -> Object {
        let mut object = manifest.clone();
        let ObjectMeta { name, labels, annotations, mut owner_references, .. } = object.metadata;
        // The reference to the bundle's own CSV is added once that has a UID.
        if let Some(owners) = &mut owner_references {
            owners.retain(|owner| owner.kind != CSV || owner.name != self.bundle.name());
        }
        let namespace = namespaced.then(|| self.namespace.to_owned());
        object.metadata =
            ObjectMeta { name, namespace, labels, annotations, owner_references, ..ObjectMeta::default() };
        remove(&mut object.data, "status");
        if let Some(annotations) = &mut object.metadata.annotations {
            annotations.retain(|key, _| key != names::LAST_APPLIED && !key.starts_with(names::ALONGSIDE_PREFIX));
        }
        object.labels_mut().retain(|key, _| !key.starts_with(names::COMPONENT_LABEL_PREFIX));
        self.marked(object)
    }

    /// The component label is how an uninstall finds the object again.
    fn marked(&self, mut object: Object) -> Object {
        let component = crate::removal::component_label(&self.bundle.package, self.namespace);
        object.labels_mut().extend(component.map(|label| (label, String::new())));
        object.labels_mut().insert(names::MANAGED.to_owned(), "true".to_owned());
        object
    }

    /// Moves ServiceAccount subjects from the namespace that the bundle was built for to the operator's namespace.
    fn place_subjects(&self, binding: &mut Object, warnings: &mut Vec<Warning>) {
        let id = binding.id();
        let stated = self.bundle.csv_object.namespace();
        let subjects = binding.data.get_mut("subjects").and_then(Value::as_array_mut).into_iter().flatten();
        for subject in subjects.filter(|subject| subject["kind"] == "ServiceAccount") {
            let [name, namespace] = ["name", "namespace"].map(|key| subject[key].as_str().unwrap_or_default());
            let is_own = rbac::is_own_account(self.bundle, name);
            let is_placeholder = matches!(namespace, "" | "placeholder") || (is_own && Some(namespace) == stated);
            if !is_placeholder {
                if !is_own || namespace == self.namespace {
                    continue;
                }
                let binding = id.clone();
                let account = Api::of::<ServiceAccount>().named(Some(namespace), name);
                // Every namespace has an account of this name, so the name does not show that the account is the
                // operator's.
                if name == DEFAULT_ACCOUNT {
                    warnings.push(Warning::SubjectElsewhere { binding, account });
                    continue;
                }
                warnings.push(Warning::SubjectMoved { binding, account });
            }
            subject["namespace"] = self.namespace.into();
        }
    }

    /// Some bundles carry the Service that the controller makes for a webhook. Only their further ports are ours.
    fn without_served_ports(&self, mut service: Object) -> Option<Object> {
        let spec = &self.bundle.csv.spec;
        let webhooks = spec.webhook_definitions.iter().map(|it| (&it.deployment_name, it.port()));
        let apis = spec.api_service_definitions.owned.iter().map(|it| (&it.deployment_name, it.port()));
        let served = webhooks.chain(apis).filter(|(deployment, _)| names::service(deployment) == service.name());
        let served: Vec<_> = served.map(|(_, port)| json!(port)).collect();
        if served.is_empty() {
            return Some(service);
        }
        let spec = service.data.get_mut("spec")?;
        remove(spec, "selector");
        let ports = spec.get_mut("ports")?.as_array_mut()?;
        ports.retain(|port| !served.contains(&port["port"]));
        (!ports.is_empty()).then_some(service)
    }
}

/// The API server stores `stringData` under `data`, which is where an edit shows and has to be compared.
fn encode_string_data(secret: &mut Object) {
    let Some(texts) = secret.data["stringData"].as_object().cloned() else { return };
    // The spelling of an unquoted number is lost by now. Such a Secret is sent as it is, and the API server refuses it.
    if texts.values().any(|text| !text.is_string() && !text.is_null()) {
        return;
    }
    remove(&mut secret.data, "stringData");
    if !secret.data["data"].is_object() {
        secret.data["data"] = json!({});
    }
    for (key, text) in texts {
        secret.data["data"][key] = BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::object;

    #[test]
    fn a_secrets_string_data_is_encoded_and_a_value_that_is_no_text_is_not_emptied() {
        let encoded = |string_data: Value| {
            let mut secret = object(json!({"kind": "Secret", "metadata": {}, "stringData": string_data}));
            encode_string_data(&mut secret);
            secret.data
        };
        assert_eq!(encoded(json!({"user": "a", "blank": null})), json!({"data": {"user": "YQ==", "blank": ""}}));
        let mistyped = json!({"user": "a", "port": 5432});
        assert_eq!(encoded(mistyped.clone()), json!({"stringData": mistyped}));
    }
}
