//! The Roles and RoleBindings in a CSV's namespace that may be extended to other namespaces.
//!
//! The sources are found by labels that any tenant can set. So a Role counts only as far as the CSV's `permissions`
//! cover it. A binding counts only if it refers to such a Role, and only for the accounts that the CSV lists.

use k8s_openapi::api::rbac::v1::{PolicyRule, Subject};
use olm_api::names;

use crate::{
    Inputs, Kind, Meta,
    access::{Grants, rules},
    settings::WIDENED,
    view::{Binding, Cached, Csv, ROLE, ROLE_BINDING, Role, View, account_of},
};

pub(super) struct SourceRole {
    pub role: Cached<Role>,
    /// The Role's rules that may be extended.
    pub rules: Vec<PolicyRule>,
}

pub(super) struct SourceBinding {
    pub binding: Cached<Binding>,
    /// The binding's subjects that are the CSV's accounts.
    pub subjects: Vec<Subject>,
}

#[derive(Default)]
pub(super) struct Sources {
    pub roles: Vec<SourceRole>,
    pub bindings: Vec<SourceBinding>,
}

impl Sources {
    /// Owner references play no part, since a restore from backup leaves them out.
    pub fn of(inputs: &Inputs<'_>, csv: &View<Csv>) -> Self {
        let is_local = |meta: &Meta| meta.namespace() == csv.namespace() && !meta.is_deleting();
        let mut sources = Self::default();
        for role in inputs.labelled_for(ROLE, &csv.meta) {
            if is_local(&role.meta) {
                sources.roles.push(SourceRole { rules: role.rules.unpack(), role });
            }
        }
        for binding in inputs.labelled_for(ROLE_BINDING, &csv.meta) {
            let subjects = own_accounts(csv, &binding);
            if is_local(&binding.meta) && binding.role_kind == Kind::Role && !subjects.is_empty() {
                sources.bindings.push(SourceBinding { binding, subjects });
            }
        }
        let permissions = csv.strategy().permissions.iter();
        let asked_for = Grants::new(permissions.flat_map(|permission| permission.rules.iter().cloned()));
        sources.keep_rules(|rule| rules::fault(rule).is_none() && asked_for.allow(rule));
        sources
    }

    /// Drops every other rule, then the Roles that have none left, and then the bindings that have no Role.
    pub fn keep_rules(&mut self, may_extend: impl Fn(&PolicyRule) -> bool) {
        for source in &mut self.roles {
            source.rules.retain(&may_extend);
        }
        self.roles.retain(|source| !source.rules.is_empty());
        self.bindings.retain(|source| self.roles.iter().any(|it| it.role.name() == &*source.binding.role));
    }

    /// The rules that extending all of these gives to one of the CSV's accounts.
    pub fn rules_of(&self, account: &str) -> Vec<PolicyRule> {
        let mut rules = Vec::new();
        for SourceBinding { binding, subjects } in &self.bindings {
            if subjects.iter().any(|subject| subject.name == account) {
                let roles = self.roles.iter().filter(|source| source.role.name() == &*binding.role);
                rules.extend(roles.flat_map(|source| source.rules.iter().cloned()));
            }
        }
        rules
    }
}

fn own_accounts(csv: &View<Csv>, binding: &Binding) -> Vec<Subject> {
    let mut own = Vec::new();
    for subject in binding.subjects.unpack() {
        let Some((namespace, name)) = account_of(&subject, csv.namespace()) else { continue };
        let is_listed = csv.strategy().permissions.iter().any(|permission| permission.service_account_name == name);
        if namespace == csv.namespace() && is_listed {
            own.push(rules::account(Some(namespace), name));
        }
    }
    own
}

/// The labels that an extension takes over from its source. Component labels are left out, because adoption adds them
/// to the extension separately.
pub(super) fn inherited_labels(source: &Meta) -> impl Iterator<Item = (&str, &str)> {
    source.labels().filter(|(key, _)| !key.starts_with(names::COMPONENT_LABEL_PREFIX))
}

/// Where a CSV needs its `permissions`.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Everywhere,
    Namespace(&'a str),
}

/// What one of a CSV's accounts holds in a place without any right that we extended.
///
/// A predecessor's bindings do not count, since they are about to go.
pub(super) fn held_anyway(inputs: &Inputs<'_>, csv: &View<Csv>, account: &str, place: Place<'_>) -> Grants {
    let counts = |binding: &Meta| {
        let is_extension = binding.label(WIDENED).is_some() || binding.label(names::COPIED_FROM).is_some();
        !is_extension && (binding.labelled_csv().is_none() || binding.is_labelled_for(&csv.meta))
    };
    match place {
        Place::Everywhere => Grants::cluster_wide(inputs, (csv.namespace(), account), counts),
        Place::Namespace(target) => Grants::in_namespace(inputs, (csv.namespace(), account), target, counts),
    }
}

/// Whether there is no need to extend anything to a place.
pub(super) fn is_granted_anyway(inputs: &Inputs<'_>, csv: &View<Csv>, place: Place<'_>) -> bool {
    for permission in &csv.strategy().permissions {
        if permission.rules.iter().any(|rule| rules::fault(rule).is_some()) {
            continue;
        }
        let held = held_anyway(inputs, csv, &permission.service_account_name, place);
        if !permission.rules.iter().all(|rule| held.allow(rule)) {
            return false;
        }
    }
    true
}
