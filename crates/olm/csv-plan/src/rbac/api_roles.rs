//! The ClusterRoles through which a namespace's admins, editors and viewers get at an operator's APIs.
//!
//! Kubernetes aggregates them into its own `admin`, `edit` and `view`, so they reach users all over the cluster.

use std::collections::BTreeMap;

use k8s_openapi::{api::rbac::v1::PolicyRule, apimachinery::pkg::apis::meta::v1::OwnerReference};
use olm_api::names::{self, Level};

use crate::{
    Inputs, Kind, Write,
    access::{ScopedAccount, rules::rule},
    plan::Desired,
    view::{API_SERVICE, ApiEntry, ApiService, CLUSTER_ROLE, CRD, Crd, CrdEntry, Csv, View},
};

fn verbs(level: Level) -> &'static [&'static str] {
    match level {
        Level::Admin => &["*"],
        Level::Edit => &["create", "update", "patch", "delete"],
        Level::View => &["get", "list", "watch"],
    }
}

/// Descriptions that come to the same name share one role.
#[derive(Default)]
struct Roles(BTreeMap<String, (Desired, Vec<PolicyRule>)>);

impl Roles {
    fn add(&mut self, name: String, api: &str, level: Level, owner: &OwnerReference, rule: PolicyRule) {
        let new = || (Desired { owner: Some(owner.clone()), ..Desired::new(Kind::ClusterRole, "", &name) }, Vec::new());
        let (wanted, rules) = self.0.entry(name.clone()).or_insert_with(new);
        wanted
            .labels
            .extend([names::aggregate_to(level), names::aggregation_label(api, level)].map(|key| (key, "true".into())));
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }

    fn add_crd(&mut self, entry: &CrdEntry, crd: &View<Crd>) {
        let Some(api) = entry.api() else { return };
        let Some((plural, group)) = entry.name.split_once('.') else { return };
        // The kind is in lower case, as upstream writes it.
        let owner = OwnerReference { kind: Kind::Crd.name().to_lowercase(), ..crd.meta.as_owner() };
        for level in Level::ALL {
            let name = names::api_role(&entry.name, &entry.version, level);
            self.add(name, &api, level, &owner, rule(verbs(level), group, plural, None));
        }
        let read_crd = rule(&["get"], "apiextensions.k8s.io", "customresourcedefinitions", Some(&entry.name));
        self.add(names::crd_view_role(&entry.name, &entry.version), &api, Level::View, &owner, read_crd);
    }

    fn add_aggregated_api(&mut self, inputs: &Inputs<'_>, entry: &ApiEntry, service: &View<ApiService>) {
        let owner = service.meta.as_owner();
        for level in Level::ALL {
            // Upstream's name leaves out the group, so another API may have it already.
            let short = names::api_role(&entry.name, &entry.version, level);
            let qualified = names::api_role(&format!("{}.{}", entry.name, entry.group), &entry.version, level);
            let is_planned_for_another =
                self.0.get(&short).is_some_and(|(role, _)| role.owner.as_ref() != Some(&owner));
            let is_anothers = inputs
                .get(CLUSTER_ROLE, "", &short)
                .is_some_and(|live| live.meta.owners().iter().all(|other| other.name != owner.name));
            let has_clashed_before = inputs.get(CLUSTER_ROLE, "", &qualified).is_some();
            let name = if is_planned_for_another || is_anothers || has_clashed_before { qualified } else { short };
            self.add(name, &entry.api(), level, &owner, rule(verbs(level), &entry.group, &entry.name, None));
        }
    }
}

/// The roles belong to the CRD or APIService, and so outlive the CSV.
pub(super) fn writes(inputs: &Inputs<'_>, csv: &View<Csv>) -> Vec<Write> {
    let scoped = ScopedAccount::of(inputs, csv.namespace());
    let mut roles = Roles::default();
    for entry in &csv.spec.crds.owned {
        let Some(crd) = inputs.get(CRD, "", &entry.name) else { continue };
        let is_its_own = scoped.as_ref().is_none_or(|scoped| scoped.may_own_crd(inputs, csv, &crd));
        if is_its_own && !crd.meta.is_deleting() && crd.served.contains(&entry.version) {
            roles.add_crd(entry, &crd);
        }
    }
    for entry in &csv.spec.api_services.owned {
        let Some(service) = inputs.get(API_SERVICE, "", &entry.api_service()) else { continue };
        if scoped.as_ref().is_none_or(|scoped| scoped.may_own_api_service(csv, &service)) {
            roles.add_aggregated_api(inputs, entry, &service);
        }
    }
    let mut writes = Vec::new();
    for (name, (desired, rules)) in roles.0 {
        let live = inputs.get(CLUSTER_ROLE, "", &name);
        let is_owned_by_the_api = |owner: &OwnerReference| desired.owner.iter().any(|api| api.name == owner.name);
        if live.as_ref().is_none_or(|live| live.meta.is_managed() || live.meta.owners().iter().any(is_owned_by_the_api))
        {
            writes.extend(desired.role(inputs, live.as_deref(), &rules));
        }
    }
    writes
}
