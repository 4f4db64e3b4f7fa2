//! Whether an object that is already there may be written, and what of it has to stay.

use kube::{ResourceExt, api::DynamicObject};
use olm_api::names;

use super::{lineage::Lineage, render};
use crate::installed::Installed;

/// Whose an existing object is.
#[derive(Debug, PartialEq, Eq)]
pub enum Owner {
    /// This install's, or left behind by an operator that is gone.
    Us,
    /// The same package's, in another namespace.
    Sibling,
    /// It bears nobody's mark.
    Unmarked,
    Other(String),
}

pub struct Claims<'a> {
    pub package: &'a str,
    pub lineage: &'a Lineage,
    pub installed: &'a [Installed],
}

impl Claims<'_> {
    pub fn owner(&self, live: &DynamicObject) -> Owner {
        let claimants: Vec<_> = self.installed.iter().filter(|it| it.claims(live)).collect();
        let label = |key: &str| live.labels().get(key);
        if claimants.iter().any(|it| self.lineage.includes(it)) {
            Owner::Us
        } else if let Some(other) = claimants.iter().find(|it| it.package != self.package) {
            Owner::Other(other.to_string())
        } else if !claimants.is_empty() {
            Owner::Sibling
        } else if let Some(owner) = live.owner_references().iter().find(|it| it.kind != "ClusterServiceVersion") {
            Owner::Other(format!("{} {}", owner.kind, owner.name))
        } else if let Some(release) = live.annotations().get("meta.helm.sh/release-name") {
            Owner::Other(format!("the Helm release {release}"))
        } else if label(names::MANAGED).is_some() || names::installed_alongside(live.annotations()).next().is_some() {
            Owner::Us
        } else {
            label("app.kubernetes.io/managed-by").map_or(Owner::Unmarked, |manager| Owner::Other(manager.clone()))
        }
    }

    /// Carries over the marks of the other operators that use the object. All installs write as one field manager, so
    /// a write would drop them, and a predecessor still needs its objects if the upgrade is abandoned.
    pub fn keep_marks(&self, object: &mut DynamicObject, live: &DynamicObject) {
        if self.lineage.same.is_some() {
            // A run that has nothing else to do should not rewrite a CRD just to forget a predecessor.
            let mentions = names::installed_alongside(live.annotations());
            object.annotations_mut().extend(mentions.map(|(namespace, csv)| names::alongside(namespace, csv)));
        }
        let abandoned = |it: &&Installed| self.lineage.abandoned.iter().any(|gone| gone.csv.uid() == it.csv.uid());
        for other in self.installed.iter().filter(|it| !abandoned(it) && it.claims(live)) {
            if live.owner_references().iter().any(|owner| Some(&owner.uid) == other.csv.metadata.uid.as_ref()) {
                render::add_owner(object, &other.handle());
            }
            let alongside = names::alongside(&other.namespace, &other.name);
            if live.annotations().contains_key(&alongside.0) {
                object.annotations_mut().extend([alongside]);
            }
            if !self.lineage.includes(other) {
                object.labels_mut().insert(names::component_label(&other.package, &other.namespace), String::new());
                // Otherwise the finalizer of the one would delete it under the other.
                for key in [names::OWNER, names::OWNER_NAMESPACE, names::OWNER_KIND] {
                    object.labels_mut().remove(key);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::install::fixtures::{hello, installed};

    #[tokio::test]
    async fn marks_tell_the_owner() {
        let all = [
            installed("ns", "hello-operator.v0.1.0", ""),
            installed("far", "hello-operator.v0.1.0", ""),
            installed("ns", "other.v1.0.0", ""),
        ];
        let lineage = Lineage::of(&hello("0.2.0").await, "ns", &all);
        let claims = Claims { package: "hello-operator", lineage: &lineage, installed: &all };
        let owned =
            |kind, uid| json!({"ownerReferences": [{"apiVersion": "v1", "kind": kind, "name": "n", "uid": uid}]});
        let other = |name: &str| Owner::Other(name.into());
        let cases = [
            (json!({}), Owner::Unmarked),
            (owned("ClusterServiceVersion", "ns/hello-operator.v0.1.0"), Owner::Us),
            (owned("ClusterServiceVersion", "ns/other.v1.0.0"), other("other.v1.0.0 in namespace ns")),
            (owned("Database", "1"), other("Database n")),
            (json!({"labels": {"operators.coreos.com/hello-operator.far": ""}}), Owner::Sibling),
            (json!({"labels": {"olm.managed": "true", "operators.coreos.com/gone.ns": ""}}), Owner::Us),
            (json!({"annotations": {"meta.helm.sh/release-name": "r"}}), other("the Helm release r")),
        ];
        for (metadata, expected) in cases {
            let live = serde_json::from_value(json!({"metadata": metadata})).unwrap();
            assert_eq!(claims.owner(&live), expected, "{metadata}");
        }
    }
}
