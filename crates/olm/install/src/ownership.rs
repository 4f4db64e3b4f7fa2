//! Whether an object that is already there may be written, and which of its marks have to stay.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use olm_api::names;

use crate::bundle::Bundle;
use crate::installed::Installed;
use crate::lineage::Lineage;
use crate::object::{Api, CRD, CSV, Object};
use crate::refusal::Owner;

/// The labels by which a CSV's finalizer finds the cluster-scoped objects that go with it.
pub(crate) const OWNER_LABELS: [&str; 3] = [names::OWNER, names::OWNER_NAMESPACE, names::OWNER_KIND];

const HELM_RELEASE: &str = "meta.helm.sh/release-name";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// The Helm release or other tool that has installed a CRD, unless a bundle has. `wanted` is the bundle's CRD.
pub fn tool_behind(crd: &Object, wanted: Option<&Object>) -> Option<Owner> {
    if was_in_a_bundle(crd) {
        return None;
    }
    let shipped = wanted.and_then(|wanted| wanted.label(MANAGED_BY));
    let tool = crd.label(MANAGED_BY).filter(|tool| Some(*tool) != shipped && crd.label(names::MANAGED).is_none());
    helm_release(crd, wanted).or(tool.map(|tool| Owner::Tool(tool.to_owned())))
}

/// Bundles that are made from charts carry Helm's annotation themselves.
fn helm_release(live: &Object, wanted: Option<&Object>) -> Option<Owner> {
    let shipped = wanted.and_then(|wanted| wanted.annotations().get(HELM_RELEASE));
    let release = live.annotations().get(HELM_RELEASE).filter(|release| Some(*release) != shipped)?;
    Some(Owner::HelmRelease(release.clone()))
}

fn was_in_a_bundle(live: &Object) -> bool {
    names::installed_alongside(live.annotations()).next().is_some()
}

/// Whose an existing object is.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Ownership {
    /// This install's, or left behind by an operator that is gone.
    Ours,
    /// The same package's, in another namespace.
    Shared,
    Foreign(Owner),
}

/// The operators that may have a claim on an object, seen from one install.
pub(crate) struct Claims<'a> {
    pub bundle: &'a Bundle,
    pub lineage: &'a Lineage<'a>,
    pub installed: &'a [Installed],
}

impl<'a> Claims<'a> {
    /// Whose `live` is. `wanted` is the bundle's object of its name, if the bundle has one.
    pub fn ownership(&self, live: &Object, wanted: Option<&Object>) -> Ownership {
        // Any CSV can list a CRD as its own, which does not take the CRD from a chart.
        if live.kind() == CRD
            && let Some(tool) = tool_behind(live, wanted)
        {
            return Ownership::Foreign(tool);
        }
        let claimants: Vec<_> = self.installed.iter().filter(|it| it.claims(live)).collect();
        let is_own_deployment = |owner: &OwnerReference| {
            let mut deployments = self.bundle.csv.spec.install.spec.deployments.iter();
            owner.kind == "Deployment"
                && self.lineage.predecessor.is_some()
                && deployments.any(|it| it.name == owner.name)
        };
        if claimants.iter().any(|it| self.lineage.includes(it)) || live.owners().iter().any(is_own_deployment) {
            Ownership::Ours
        } else if let Some(other) = claimants.iter().find(|it| it.package != self.bundle.package) {
            Ownership::Foreign(Owner::Operator(other.id()))
        } else if !claimants.is_empty() {
            Ownership::Shared
        } else if let Some(owner) = live.owners().iter().find(|it| it.kind != CSV) {
            Ownership::Foreign(Owner::Object(Api::new(&owner.api_version, &owner.kind).named(None, &owner.name)))
        } else if let Some(release) = helm_release(live, wanted) {
            Ownership::Foreign(release)
        } else if was_in_a_bundle(live) || self.is_from_an_install(live) {
            Ownership::Ours
        } else if let Some(tool) = live.label(MANAGED_BY) {
            Ownership::Foreign(Owner::Tool(tool.to_owned()))
        } else {
            Ownership::Foreign(Owner::Unknown)
        }
    }

    /// Whether an object that no operator claims is this package's, or that of an operator which is gone.
    fn is_from_an_install(&self, live: &Object) -> bool {
        let mut managers = live.metadata.managed_fields.iter().flatten();
        let is_from_olm = live.label(names::MANAGED).is_some()
            || !live.owners().is_empty()
            || managers.any(|entry| entry.manager.as_deref() == Some(crate::PLAN_MANAGER));
        // Upstream does not label a bundle's ClusterRole with its operator. On a first install, such a role may belong
        // to any operator.
        let names_its_install = live.labels().keys().any(|key| {
            key.starts_with(names::COMPONENT_LABEL_PREFIX)
                || key.starts_with(names::INSTALLED_FOR_PREFIX)
                || key == names::OWNER_NAMESPACE
        });
        let may_be_anybodys = live.is_rbac() && live.namespace().is_none() && !names_its_install;
        is_from_olm && !(may_be_anybodys && self.lineage.own.is_empty())
    }

    /// The operators, other than the versions of this one, that use an object.
    pub fn other_users(&self, live: &Object) -> Vec<&'a Installed> {
        self.installed.iter().filter(|it| !self.lineage.includes(it) && it.claims(live)).collect()
    }

    /// Carries over the marks of the other CSVs that use the object. All installs write as one field manager, so a
    /// write would drop them, and a predecessor still needs its objects if the upgrade is abandoned.
    pub fn keep_marks(&self, object: &mut Object, live: &Object) {
        if self.lineage.same.is_some() {
            // A run that has nothing else to do should not rewrite a CRD just to forget a predecessor.
            let mentions = names::installed_alongside(live.annotations());
            object.annotations_mut().extend(mentions.map(|(namespace, csv)| names::alongside(namespace, csv)));
        }
        for other in self.installed.iter().filter(|it| !self.lineage.abandons(it) && it.claims(live)) {
            let other_uid = other.csv.metadata.uid.as_ref();
            if let Some(reference) = live.owners().iter().find(|owner| Some(&owner.uid) == other_uid)
                && !other.is_owner_of(object)
            {
                object.metadata.owner_references.get_or_insert_default().push(reference.clone());
            }
            let (key, value) = names::alongside(&other.namespace, &other.name);
            if live.annotations().contains_key(&key) {
                object.annotations_mut().insert(key, value);
            }
            if !self.lineage.includes(other) {
                let label = crate::removal::component_label(&other.package, &other.namespace);
                object.labels_mut().extend(label.map(|label| (label, String::new())));
                // With owner labels, the finalizer of one CSV would delete an object that the other CSV still uses.
                object.labels_mut().retain(|key, _| !OWNER_LABELS.contains(&key.as_str()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{hello, installed, object};

    #[test]
    fn marks_tell_the_owner() {
        let all = [
            installed("ns", "hello-operator.v0.1.0", ""),
            installed("far", "hello-operator.v0.1.0", ""),
            installed("ns", "other.v1.0.0", ""),
        ];
        let bundle = hello("0.2.0");
        let lineage = Lineage::of(&bundle, "ns", &all);
        let claims = Claims { bundle: &bundle, lineage: &lineage, installed: &all };
        let owned =
            |kind, uid| json!({"ownerReferences": [{"apiVersion": "v1", "kind": kind, "name": "n", "uid": uid}]});
        let foreign = Ownership::Foreign;
        let cases = [
            (json!({}), foreign(Owner::Unknown)),
            (owned("ClusterServiceVersion", "ns/hello-operator.v0.1.0"), Ownership::Ours),
            (owned("ClusterServiceVersion", "ns/other.v1.0.0"), foreign(Owner::Operator(all[2].id()))),
            (owned("Database", "1"), foreign(Owner::Object(Api::new("v1", "Database").named(None, "n")))),
            (json!({"labels": {"operators.coreos.com/hello-operator.far": ""}}), Ownership::Shared),
            (json!({"labels": {"olm.managed": "true", "operators.coreos.com/gone.ns": ""}}), Ownership::Ours),
            (json!({"annotations": {"meta.helm.sh/release-name": "r"}}), foreign(Owner::HelmRelease("r".into()))),
        ];
        for (metadata, expected) in cases {
            let live = serde_json::from_value(json!({"metadata": metadata})).unwrap();
            assert_eq!(claims.ownership(&live, None), expected, "{metadata}");
        }
    }

    #[test]
    fn a_crd_is_a_tools_if_the_tool_has_marked_it_and_no_bundle_has_brought_it() {
        let (alongside, value) = names::alongside("ns", "shop.v1.0.0");
        for (metadata, expected) in [
            (json!({}), None),
            (json!({"labels": {MANAGED_BY: "flux"}}), Some(Owner::Tool("flux".into()))),
            (json!({"annotations": {HELM_RELEASE: "db"}}), Some(Owner::HelmRelease("db".into()))),
            (json!({"labels": {MANAGED_BY: "kustomize"}, "annotations": {alongside: value}}), None),
        ] {
            let crd = object(json!({"metadata": metadata}));
            assert_eq!(tool_behind(&crd, None), expected);
            assert_eq!(tool_behind(&crd, Some(&crd)), None, "the bundle ships the mark itself");
        }
    }
}
