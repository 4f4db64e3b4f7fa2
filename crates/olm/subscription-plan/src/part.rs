//! The small objects around a registry pod or an unpack Job: accounts, roles, bindings, Services and policies.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::rbac::v1::{Role, RoleBinding},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube_core::Resource;
use olm_api::names;
use olm_install::Object;
use serde_json::{Value, json};

use crate::key::Target;

/// Annotation on a source's ServiceAccount: the pull secrets that came from the source, as against from others.
pub const OWN_SECRETS: &str = "steward.dev/pull-secrets";

/// One such object as it should be. The fields of the live object that a part does not name are left as they are.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// Which object it is.
    pub target: Target,
    pub(crate) owner: OwnerReference,
    pub(crate) labels: BTreeMap<String, String>,
    /// The annotations that it must have.
    pub annotations: BTreeMap<String, String>,
    /// Its top-level fields other than metadata.
    pub(crate) fields: Value,
}

/// What the caches keep of such an object.
#[derive(Debug, PartialEq)]
pub struct PartView {
    owners: Vec<OwnerReference>,
    labels: BTreeMap<String, String>,
    pub(crate) own_secrets: Vec<String>,
    /// The value of its [`compared_field`].
    pub(crate) compared: Value,
}

/// The field by which a live object is told to be right, and to which the API server adds no defaults.
fn compared_field(kind: &str, fields: &Value) -> Value {
    match kind {
        "Service" => fields["spec"]["selector"].clone(),
        "ServiceAccount" => fields["imagePullSecrets"].clone(),
        "Role" => fields["rules"].clone(),
        "RoleBinding" => fields["subjects"].clone(),
        _ => fields["spec"].clone(),
    }
}

/// A rule that allows `verbs` on some objects of a kind in the core group.
pub fn core_rule(resource: &str, names: &[String], verbs: &[&str]) -> Value {
    json!({"apiGroups": [""], "resources": [resource], "resourceNames": names, "verbs": verbs})
}

impl PartView {
    /// Only what a CatalogSource owns or has borrowed is kept.
    pub fn of(kind: &str, object: Object) -> Option<Self> {
        let listed = object.annotations().get(OWN_SECRETS).map_or("", String::as_str);
        let is_owned = object.owners().iter().any(|owner| owner.kind == "CatalogSource");
        (is_owned || object.annotations().contains_key(OWN_SECRETS)).then(|| Self {
            owners: object.owners().to_vec(),
            labels: object.labels().clone(),
            own_secrets: listed.split_terminator(',').map(str::to_owned).collect(),
            compared: compared_field(kind, &object.data),
        })
    }
}

impl Part {
    /// A part with our label and these top-level fields.
    pub fn new<K: Resource<DynamicType = ()>>(
        namespace: &str,
        name: &str,
        owner: &OwnerReference,
        fields: Value,
    ) -> Self {
        Self {
            target: Target::of::<K>(namespace, name),
            owner: owner.clone(),
            labels: [(names::MANAGED.into(), "true".into())].into(),
            annotations: BTreeMap::new(),
            fields,
        }
    }

    /// A Role with these rules, and its binding to an account. `names` are those of the Role,
    /// the binding and the account.
    pub(crate) fn access(
        namespace: &str,
        [role, binding, account]: [&str; 3],
        owner: &OwnerReference,
        rules: &[Value],
    ) -> [Self; 2] {
        let bound = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
        });
        [
            Self::new::<Role>(namespace, role, owner, json!({"rules": rules})),
            Self::new::<RoleBinding>(namespace, binding, owner, bound),
        ]
    }

    pub(crate) fn labelled(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// A user may have made the account beforehand, to give it an identity. It must not go with the source then.
    fn may_be_borrowed(&self) -> bool {
        self.target.resource.kind == "ServiceAccount"
    }

    pub(crate) fn is_met_by(&self, live: &PartView) -> bool {
        (self.may_be_borrowed() || live.owners.iter().any(|owner| owner.uid == self.owner.uid))
            && self.labels.iter().all(|(key, value)| live.labels.get(key) == Some(value))
            && live.compared == compared_field(&self.target.resource.kind, &self.fields)
    }

    /// The object to write, which is `live` with this part laid over it. The error says whose the live object is.
    pub fn over(&self, live: Option<Object>) -> Result<Object, String> {
        let Target { resource, key } = &self.target;
        let is_owner = |it: &OwnerReference| it.kind == self.owner.kind && it.name == self.owner.name;
        // To take over a Service would cut somebody off, and to take over a Role would grant its holders our rights.
        if let Some(live) = &live
            && resource.kind != "ConfigMap"
            && (!self.may_be_borrowed() || live.labels().contains_key(names::OWNER))
            && !live.owners().iter().any(is_owner)
            && (!live.owners().is_empty()
                || !live.labels().contains_key(names::MANAGED)
                || live.labels().contains_key(names::OWNER))
        {
            let owner = live.owners().first().map(|owner| format!("{} {}", owner.kind, owner.name));
            let owner = owner.unwrap_or_else(|| "somebody else".into());
            return Err(format!("{} exists and belongs to {owner}; rename one of the two", self.target));
        }
        let is_foreign = live.as_ref().is_some_and(|live| !live.labels().contains_key(names::MANAGED));
        let is_borrowed =
            self.may_be_borrowed() && live.as_ref().is_some_and(|live| !live.owners().iter().any(is_owner));
        let api = olm_install::Api::new(&resource.api_version, &resource.kind);
        let mut object = live.unwrap_or_else(|| api.named(Some(key.namespace()), key.name()).into());
        let metadata = &mut object.metadata;
        metadata.labels.get_or_insert_default().extend(self.labels.clone());
        metadata.annotations.get_or_insert_default().extend(self.annotations.clone());
        if !is_borrowed {
            let owners = metadata.owner_references.get_or_insert_default();
            owners.retain(|owner| !is_owner(owner));
            let has_controller = owners.iter().any(|owner| owner.controller == Some(true));
            owners.push(OwnerReference {
                controller: self.owner.controller.map(|is| is && !has_controller),
                ..self.owner.clone()
            });
        }
        for (field, value) in self.fields.as_object().into_iter().flatten() {
            match (object.data.get_mut(field), value) {
                // The API server has filled in a Service's addresses, which cannot be changed.
                (Some(Value::Object(live)), Value::Object(wanted)) if resource.kind == "Service" => {
                    live.extend(wanted.clone())
                }
                // No cache had an account without our label, so the plan could not keep its pull secrets.
                (Some(Value::Array(live)), _) if is_foreign && field == "imagePullSecrets" => {
                    let missing: Vec<_> =
                        value.as_array().into_iter().flatten().filter(|it| !live.contains(it)).collect();
                    live.extend(missing.into_iter().cloned());
                }
                _ => object.data[field] = value.clone(),
            }
        }
        Ok(object)
    }
}
