//! The ClusterRoles through which a namespace's admins, editors and viewers get at an operator's APIs.

use std::collections::BTreeMap;

use k8s_openapi::{api::rbac::v1::PolicyRule, apimachinery::pkg::apis::meta::v1::OwnerReference};
use olm_api::names::{self, Level};

use crate::{
    Kind, World, Write, rules,
    view::{API_SERVICE, CLUSTER_ROLE, CRD, Csv},
    wanted::Wanted,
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
struct Roles(BTreeMap<String, (Wanted, Vec<PolicyRule>)>);

impl Roles {
    fn add(&mut self, name: String, api: &str, level: Level, owner: &OwnerReference, rule: PolicyRule) {
        let new = || (Wanted { owner: Some(owner.clone()), ..Wanted::new(Kind::ClusterRole, "", &name) }, Vec::new());
        let (wanted, rules) = self.0.entry(name.clone()).or_insert_with(new);
        wanted
            .labels
            .extend([names::aggregate_to(level), names::aggregation_label(api, level)].map(|key| (key, "true".into())));
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
}

/// They belong to the CRD or APIService, and so outlive the CSV.
pub(crate) fn writes(world: &World<'_>, csv: &Csv) -> Vec<Write> {
    let mut roles = Roles::default();
    for entry in &csv.spec.crds.owned {
        let (Some(crd), Some(api), Some((plural, group))) =
            (world.get(CRD, "", &entry.name), entry.api(), entry.name.split_once('.'))
        else {
            continue;
        };
        if crd.meta.is_deleting() {
            continue;
        }
        // In lower case, as upstream writes it.
        let owner = OwnerReference { kind: Kind::Crd.name().to_lowercase(), ..Kind::Crd.soft_ref(&crd.meta) };
        for level in Level::ALL {
            let rule = rules::rule(verbs(level), group, plural, None);
            roles.add(names::api_role(&entry.name, &entry.version, level), &api, level, &owner, rule);
        }
        let rule = rules::rule(&["get"], "apiextensions.k8s.io", "customresourcedefinitions", Some(&entry.name));
        roles.add(names::crd_view_role(&entry.name, &entry.version), &api, Level::View, &owner, rule);
    }
    for entry in &csv.spec.api_services.owned {
        let Some(service) = world.get(API_SERVICE, "", &entry.api_service()) else { continue };
        let owner = Kind::ApiService.soft_ref(&service.meta);
        for level in Level::ALL {
            // Upstream's name leaves out the group, so another API may have it already.
            let qualified = names::api_role(&format!("{}.{}", entry.name, entry.group), &entry.version, level);
            let short = names::api_role(&entry.name, &entry.version, level);
            let is_taken =
                |role: crate::view::Seen<_>| !role.meta.owners().iter().any(|other| other.name == owner.name);
            let clashes = roles.0.get(&short).is_some_and(|(wanted, _)| wanted.owner.as_ref() != Some(&owner))
                || world.get(CLUSTER_ROLE, "", &short).is_some_and(is_taken)
                || world.get(CLUSTER_ROLE, "", &qualified).is_some();
            let rule = rules::rule(verbs(level), &entry.group, &entry.name, None);
            roles.add(if clashes { qualified } else { short }, &entry.api(), level, &owner, rule);
        }
    }
    let ensure = |(name, (wanted, rules)): (String, (Wanted, Vec<PolicyRule>))| match world.get(CLUSTER_ROLE, "", &name)
    {
        Some(live) if !live.meta.is_managed() && live.meta.owners().is_empty() => None,
        live => wanted.role(world, live.as_deref(), &rules),
    };
    roles.0.into_iter().filter_map(ensure).collect()
}
