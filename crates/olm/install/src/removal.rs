//! What goes when an operator is removed. `uninstall` and a Subscription's `on-delete` both follow this.
//!
//! The CSVs go first, and take along what they own. What is left bears the package's label. CRDs are never part of it.

use olm_api::{names, validity};
use serde_json::{Value, json};

use crate::installed::Installed;
use crate::object::{Object, ObjectId};

/// The label by which the parts of a package in a namespace are found, if the package's name can be in a label.
pub(crate) fn component_label(package: &str, namespace: &str) -> Option<String> {
    let is_valid = !package.is_empty() && validity::is_label_value(&names::operator(package, namespace));
    is_valid.then(|| names::component_label(package, namespace))
}

/// That label, and the one that the plans of release 0.1.0 set in its place.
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
    /// Another operator uses it, so it only loses the package's labels.
    Release {
        /// That operator's CSV.
        user: ObjectId,
        /// The merge patch that takes the labels off.
        patch: Value,
    },
}

/// What becomes of `part` when the package leaves the namespace. `others` are the operators that stay.
pub fn disposal(part: &Object, package: &str, namespace: &str, others: &[Installed]) -> Disposal {
    if part.owners().iter().any(|owner| !owner.api_version.starts_with(olm_api::GROUP)) {
        return Disposal::Leave;
    }
    let Some(user) = others.iter().find(|other| other.claims(part)) else { return Disposal::Delete };
    let labels: Value = package_labels(package, namespace).into_iter().map(|label| (label, Value::Null)).collect();
    Disposal::Release { user: user.id(), patch: json!({"metadata": {"labels": labels}}) }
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
}
