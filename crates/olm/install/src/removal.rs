//! What goes when an operator is removed. `uninstall` and a Subscription's `on-delete` both follow this.
//!
//! The CSVs go first, and take along what they own. What is left bears the package's label. CRDs are never part of it,
//! and neither is data that somebody has put into a ConfigMap or a Secret.

use olm_api::{names, validity};
use serde_json::{Value, json};

use crate::edits;
use crate::installed::Installed;
use crate::object::{CSV, Object, ObjectId};
use crate::ownership::OWNER_LABELS;

/// The label by which the parts of a package in a namespace are found, if the package's name can be in a label.
pub(crate) fn component_label(package: &str, namespace: &str) -> Option<String> {
    let is_valid = !package.is_empty() && validity::is_label_value(&names::operator(package, namespace));
    is_valid.then(|| names::component_label(package, namespace))
}

/// The component label, and the label that the plans of release 0.1.0 set instead.
pub(crate) fn package_labels(package: &str, namespace: &str) -> Vec<String> {
    component_label(package, namespace).into_iter().chain([names::installed_for(package, namespace)]).collect()
}

/// The label selectors that together find what a package's bundles have brought.
pub fn part_selectors(package: &str, namespace: &str) -> Vec<String> {
    package_labels(package, namespace).iter().map(|label| format!("{label},{}=true", names::MANAGED)).collect()
}

/// What becomes of one object that the [`part_selectors`] have found.
#[derive(Clone, Debug, PartialEq)]
pub enum Disposal {
    /// It is deleted.
    Delete,
    /// It follows an owner of its own, as the ClusterRoles of an API follow their CRD.
    Leave,
    /// Somebody has edited its data. This merge patch takes it from the operator, and has to be sent before the CSVs
    /// go.
    Spare(Value),
    /// Another operator uses it, so it only loses the package's labels, and a binding the namespace's accounts.
    Release {
        /// That operator's CSV.
        user: ObjectId,
        /// The merge patch that takes those off.
        patch: Value,
    },
}

/// What becomes of `part` when the package leaves the namespace. `others` are the operators that stay.
pub fn disposal(part: &Object, package: &str, namespace: &str, others: &[Installed]) -> Disposal {
    if part.owners().iter().any(|owner| !owner.api_version.starts_with(olm_api::GROUP)) {
        return Disposal::Leave;
    }
    let mut labels: Value = package_labels(package, namespace).into_iter().map(|label| (label, Value::Null)).collect();
    if let Some(user) = others.iter().find(|other| other.claims(part)) {
        let mut patch = json!({"metadata": {"labels": labels}});
        // Whoever next makes an account of that name in the namespace would get the binding's rights.
        let is_used_here = others.iter().any(|other| other.namespace == namespace && other.claims(part));
        if part.kind() == "ClusterRoleBinding" && !is_used_here {
            patch["subjects"] =
                part.items("/subjects").iter().filter(|it| it["namespace"] != namespace).cloned().collect();
        }
        return Disposal::Release { user: user.id(), patch };
    }
    if !edits::has_edited_data(part) {
        return Disposal::Delete;
    }
    for label in OWNER_LABELS {
        labels[label] = Value::Null;
    }
    let owners: Vec<_> = part.owners().iter().filter(|owner| owner.kind != CSV).collect();
    Disposal::Spare(json!({"metadata": {"labels": labels, "ownerReferences": owners}}))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{installed, object};

    #[test]
    fn a_part_goes_unless_an_operator_that_stays_uses_it() {
        let others = [installed("far", "other.v1.0.0", "")];
        let of = |metadata| disposal(&object(json!({"metadata": metadata})), "shop", "ns", &others);
        assert_eq!(of(json!({"labels": {"operators.coreos.com/gone.far": ""}})), Disposal::Delete);
        assert_eq!(of(json!({"ownerReferences": [{"apiVersion": "apiextensions.k8s.io/v1"}]})), Disposal::Leave);
        for label in package_labels("other", "far") {
            let Disposal::Release { user, patch } = of(json!({"labels": {label: ""}})) else { panic!("it is used") };
            assert_eq!(user, others[0].id());
            assert_eq!(patch["metadata"]["labels"].get("operators.coreos.com/shop.ns"), Some(&Value::Null));
        }
    }

    #[test]
    fn edited_data_is_taken_from_the_operator_and_stays() {
        let written_by = |manager: &str| {
            let fields =
                json!([{"manager": "catalog"}, {"manager": manager, "fieldsV1": {"f:data": {"f:password": {}}}}]);
            let owners = json!([{"apiVersion": "operators.coreos.com/v1alpha1", "kind": CSV}]);
            let secret = json!({"kind": "Secret", "metadata": {"managedFields": fields, "ownerReferences": owners}});
            disposal(&object(secret), "shop", "ns", &[])
        };
        assert_eq!(written_by("olm-cli"), Disposal::Delete);
        let Disposal::Spare(patch) = written_by("kubectl-edit") else { panic!("the password is lost") };
        assert_eq!(patch["metadata"]["ownerReferences"], json!([]));
        assert_eq!(patch["metadata"]["labels"].get("operators.coreos.com/shop.ns"), Some(&Value::Null));
    }

    #[test]
    fn a_shared_binding_loses_the_accounts_of_the_namespace_that_leaves() {
        let subjects = ["ns", "far"].map(|namespace| json!({"kind": "ServiceAccount", "namespace": namespace}));
        let metadata = json!({"labels": {"operators.coreos.com/shop.far": ""}});
        let binding = object(json!({"kind": "ClusterRoleBinding", "metadata": metadata, "subjects": subjects}));
        let others = [installed("far", "shop.v1.0.0", "")];
        let Disposal::Release { patch, .. } = disposal(&binding, "shop", "ns", &others) else { panic!("it is used") };
        assert_eq!(patch["subjects"], json!([subjects[1]]));
    }
}
