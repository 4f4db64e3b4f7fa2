//! Under a global OperatorGroup, each of a CSV's Roles and RoleBindings gets a cluster-wide twin.

use std::collections::BTreeMap;

use k8s_openapi::api::rbac::v1::PolicyRule;
use olm_api::{Targets, hash, names};

use super::{
    Changes,
    sources::{Place, SourceBinding, SourceRole, Sources, inherited_labels, is_granted_anyway},
};
use crate::{
    Inputs, Kind, Meta,
    access::{Grants, ScopedAccount, rules},
    plan::Desired,
    settings::WIDENED,
    view::{Binding, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, Cached, Csv, Detail, KindOf, ROLE, Role, View},
};

/// The only labels that a tenant's Role passes on. Any other could aggregate its twin into someone else's role.
const HARMLESS_LABELS: [&str; 4] = [names::OWNER, names::OWNER_KIND, names::OWNER_NAMESPACE, names::PERMISSIONS_HASH];

pub(super) fn changes(inputs: &Inputs<'_>, csv: &View<Csv>, targets: &Targets) -> Changes {
    // Each twin that is still due is taken out of these lists, so what is left at the end is stale.
    let mut roles = twin_roles(inputs, csv);
    let mut bindings = twin_bindings(inputs, csv, &roles);
    let is_due = *targets == Targets::All && (!roles.is_empty() || !is_granted_anyway(inputs, csv, Place::Everywhere));
    let sources = if is_due { extendable(inputs, csv) } else { Sources::default() };
    let is_scoped = ScopedAccount::of(inputs, csv.namespace()).is_some();
    let twin = |kind, name: &str, source: &Meta| {
        let labels = inherited_labels(source).filter(|(key, _)| !is_scoped || HARMLESS_LABELS.contains(key));
        Desired::new(kind, "", name).label(WIDENED, "true").inherit(labels)
    };

    let mut changes = Changes::default();
    let mut twin_names = BTreeMap::new();
    for SourceRole { role, mut rules } in sources.roles {
        let Some((name, live)) = take_twin(inputs, CLUSTER_ROLE, &role.meta, &mut roles) else { continue };
        rules.push(watch_namespaces());
        changes.grants.extend(twin(Kind::ClusterRole, &name, &role.meta).role(inputs, live.as_deref(), &rules));
        twin_names.insert(role.name().to_owned(), name);
    }
    for SourceBinding { binding, subjects } in sources.bindings {
        let Some(role) = twin_names.get(&*binding.role) else { continue };
        let Some((name, live)) = take_twin(inputs, CLUSTER_ROLE_BINDING, &binding.meta, &mut bindings) else {
            continue;
        };
        let desired = twin(Kind::ClusterRoleBinding, &name, &binding.meta);
        changes.grants.extend(desired.binding(inputs, live.as_deref(), (Kind::ClusterRole, role), &subjects));
    }
    bindings.iter().for_each(|stale| changes.revoke(&stale.meta));
    roles.iter().for_each(|stale| changes.revoke(&stale.meta));
    changes
}

/// What may be extended to the whole cluster.
///
/// A rule that is harmless in a tenant's namespace can be cluster-admin everywhere, so under a scoped group only what
/// its account could have granted is added. What a twin holds already stays, so that no running operator is cut off.
pub(super) fn extendable(inputs: &Inputs<'_>, csv: &View<Csv>) -> Sources {
    let mut sources = Sources::of(inputs, csv);
    if let Some(scoped) = ScopedAccount::of(inputs, csv.namespace()) {
        let could_grant = scoped.could_grant_cluster_wide(inputs);
        let granted_before = Grants::new(twin_roles(inputs, csv).iter().flat_map(|role| role.rules.unpack()));
        sources.keep_rules(|rule| could_grant(rule) || granted_before.allow(rule));
    }
    sources
}

/// Upstream ends every twin with this rule, and operators have come to rely on it.
fn watch_namespaces() -> PolicyRule {
    rules::rule(&["get", "list", "watch"], "", "namespaces", None)
}

/// The twins among a CSV's ClusterRoles. The others are its `clusterPermissions`, or came in its bundle.
fn twin_roles(inputs: &Inputs<'_>, csv: &View<Csv>) -> Vec<Cached<Role>> {
    // Upstream's twins bear no mark, so they are known by their source and by their last rule.
    let is_upstreams = |role: &View<Role>| {
        let source = inputs.get(ROLE, csv.namespace(), role.name());
        source.is_some_and(|source| source.meta.is_labelled_for(&csv.meta))
            && role.rules.unpack().last() == Some(&watch_namespaces())
    };
    let mut roles = inputs.labelled_for(CLUSTER_ROLE, &csv.meta);
    roles.retain(|role| role.meta.label(WIDENED).is_some() || is_upstreams(role));
    roles
}

fn twin_bindings(inputs: &Inputs<'_>, csv: &View<Csv>, roles: &[Cached<Role>]) -> Vec<Cached<Binding>> {
    let binds_a_twin = |binding: &Binding| roles.iter().any(|role| role.name() == &*binding.role);
    let mut bindings = inputs.labelled_for(CLUSTER_ROLE_BINDING, &csv.meta);
    bindings.retain(|binding| binding.meta.label(WIDENED).is_some() || binds_a_twin(binding));
    bindings
}

/// The name for the twin of `source`, and the twin itself if it is among `twins`, from which it is taken.
///
/// The twin gets the source's own name, unless another object has that name: a binding to the name would then grant the
/// other object's rights.
fn take_twin<T: Detail>(
    inputs: &Inputs<'_>,
    kind: KindOf<T>,
    source: &Meta,
    twins: &mut Vec<Cached<T>>,
) -> Option<(String, Option<Cached<T>>)> {
    let names = [source.name().to_owned(), format!("{}-{}", source.name(), hash::fnv(source.namespace()))];
    if let Some(at) = twins.iter().position(|twin| names.iter().any(|name| name == twin.name())) {
        let twin = twins.remove(at);
        return Some((twin.name().into(), Some(twin)));
    }
    let free = names.into_iter().find(|name| inputs.get(kind, "", name).is_none())?;
    Some((free, None))
}
