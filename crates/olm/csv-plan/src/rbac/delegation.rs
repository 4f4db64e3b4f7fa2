//! The two bindings that let a serving operator check its callers.
//!
//! The bindings are named after the Service alone, so installs in several namespaces share them. Each install adds its
//! own account, with whatever rights it installs with. A separate task removes accounts.

use k8s_openapi::api::rbac::v1::Subject;
use olm_api::names;
use serde_json::json;

use crate::{
    Index, Inputs, Kind, Meta, Plan, Scope, Write,
    access::rules,
    plan::Desired,
    view::{Binding, CLUSTER_ROLE_BINDING, Cached, ROLE_BINDING, account_of},
};

pub(crate) const SYSTEM: &str = "kube-system";
const DELEGATOR: (Kind, &str) = (Kind::ClusterRole, "system:auth-delegator");
const READER: (Kind, &str) = (Kind::Role, "extension-apiserver-authentication-reader");

/// The Service that a binding is for, if the binding is one of these two.
pub(crate) fn service_of(binding: &Meta) -> Option<&str> {
    let service = match (binding.kind(), binding.namespace()) {
        (Kind::ClusterRoleBinding, _) => binding.name().strip_suffix(&names::auth_delegator("")),
        (Kind::RoleBinding, SYSTEM) => binding.name().strip_suffix(&names::auth_reader("")),
        _ => None,
    };
    service.filter(|service| service.ends_with(&names::service("")) && binding.is_managed())
}

/// The desired metadata of a binding, its role, and the existing binding.
type Slot = (Desired, (Kind, &'static str), Option<Cached<Binding>>);

fn bindings(inputs: &Inputs<'_>, service: &str) -> [Slot; 2] {
    let delegator = names::auth_delegator(service);
    let reader = names::auth_reader(service);
    [
        (
            Desired::new(Kind::ClusterRoleBinding, "", &delegator),
            DELEGATOR,
            inputs.get(CLUSTER_ROLE_BINDING, "", &delegator),
        ),
        (Desired::new(Kind::RoleBinding, SYSTEM, &reader), READER, inputs.get(ROLE_BINDING, SYSTEM, &reader)),
    ]
}

pub(crate) fn join(inputs: &Inputs<'_>, csv: &Meta, service: &str, account: &str) -> Vec<Write> {
    let subject = rules::account(Some(csv.namespace()), account);
    let join = |(wanted, (role_kind, role), live): Slot| match live {
        Some(live) if live.refers_to(role_kind, role) => {
            let mut subjects = live.subjects.unpack();
            if subjects.contains(&subject) {
                return wanted.correct(&live.meta, None);
            }
            subjects.push(subject.clone());
            Some(Write::patch_as_seen(&live.meta, json!({"metadata": {"labels": wanted.labels}, "subjects": subjects})))
        }
        live => {
            let wanted = if wanted.target.namespace.is_empty() { wanted.labelled_for(csv) } else { wanted };
            wanted.binding(inputs, live.as_deref(), (role_kind, role), std::slice::from_ref(&subject))
        }
    };
    bindings(inputs, service).into_iter().filter_map(join).collect()
}

pub(crate) fn plan(inputs: &Inputs<'_>, service: &str) -> Plan {
    let live: Vec<_> = bindings(inputs, service).into_iter().filter_map(|(_, _, live)| live).collect();
    if live.is_empty() {
        return Plan::retired();
    }
    let users = inputs.live_csvs(Scope::Index(Index::ServesThrough(service)));
    let accounts = users.iter().flat_map(|csv| {
        let entries = csv.serving_deployments().filter(|entry| names::service(&entry.name) == service);
        entries.map(|entry| rules::account(Some(csv.namespace()), &entry.account()))
    });
    let accounts: Vec<_> = accounts.collect();
    let is_due = |subject: &Subject| match account_of(subject, "") {
        Some((namespace, _)) => accounts.contains(subject) || !inputs.settings.watches(namespace),
        None => true,
    };

    let trim = |live: Cached<Binding>| {
        let (kept, dropped): (Vec<_>, Vec<_>) = live.subjects.unpack().into_iter().partition(is_due);
        if kept.is_empty() {
            return Write::delete(&live.meta);
        }
        let mut patch = json!({"subjects": kept});
        // Upstream deletes the binding along with the CSV that its labels name, so the labels must name a CSV that uses
        // the binding.
        let is_orphan =
            live.meta.labelled_csv().is_some() && !users.iter().any(|csv| live.meta.is_labelled_for(&csv.meta));
        if is_orphan && let Some(heir) = users.first() {
            patch["metadata"]["labels"] = json!(names::owner_labels(Kind::Csv.name(), heir.namespace(), heir.name()));
        } else if dropped.is_empty() {
            return None;
        }
        Some(Write::patch_as_seen(&live.meta, patch))
    };
    Plan::of(live.into_iter().filter(|live| service_of(&live.meta).is_some()).filter_map(trim))
}
