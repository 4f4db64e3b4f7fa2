//! An operator's namespaced rights, extended to the namespaces that its group targets, and taken back when it stops.
//!
//! We write these with our own rights on the word of labels that any tenant can set. So a role is extended only as
//! far as the CSV's `permissions` cover it, and a binding only to such a role and for the CSV's own accounts.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::{PolicyRule, Subject};
use olm_api::{
    csv::{Phase, Reason},
    hash, names,
};

use crate::{
    Index, Kind, Meta, Plan, World, Write, api_roles,
    csv::{Gates, Standing},
    rules::{self, Grants},
    settings::WIDENED,
    view::{Binding, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, COPY, Csv, Detail, Of, ROLE, ROLE_BINDING, Role, Seen, View},
    wanted::Wanted,
};

/// The most writes in one plan, which keeps it short enough to stay true.
const BATCH: usize = 256;

/// The targets in which a CSV is due its rights, or `None` to leave them as they are.
fn due_targets(world: &World<'_>, csv: &View<Csv>) -> Option<Vec<String>> {
    match Gates::check(world, csv).standing {
        Standing::Member(group) => Some(group.targets().to_vec()),
        Standing::Claiming(_) | Standing::Unsettled => None,
        // A stray second group or a slip in the spec must not cut a running operator off.
        Standing::Refused(verdict) => match verdict.reason {
            Reason::TooManyOperatorGroups | Reason::InvalidInstallStrategy | Reason::RequirementsUnknown => None,
            _ => Some(Vec::new()),
        },
    }
}

/// The Roles and RoleBindings of a CSV that may be extended.
#[derive(Default)]
struct Sources {
    roles: Vec<(Seen<Role>, Vec<PolicyRule>)>,
    bindings: Vec<(Seen<Binding>, Vec<Subject>)>,
}

impl Sources {
    fn of(world: &World<'_>, csv: &View<Csv>, counts: impl Fn(&Meta) -> bool) -> Self {
        let (namespace, permissions) = (csv.namespace(), &csv.strategy().permissions);
        let counts = |meta: &Meta| meta.namespace() == namespace && !meta.is_deleting() && counts(meta);
        let asked = Grants(permissions.iter().flat_map(|permission| permission.rules.iter().cloned()).collect());
        let mut sources = Self::default();
        for role in world.labelled_for(ROLE, &csv.meta).into_iter().filter(|role| counts(&role.meta)) {
            let mut rules = role.rules.unpack();
            rules.retain(|rule| rules::fault(rule).is_none() && asked.allow(rule));
            sources.roles.extend((!rules.is_empty()).then_some((role, rules)));
        }
        for binding in world.labelled_for(ROLE_BINDING, &csv.meta).into_iter().filter(|binding| counts(&binding.meta)) {
            let all = binding.subjects.unpack();
            let accounts = all.iter().filter_map(|subject| rules::account_of(subject, namespace));
            let own = accounts
                .filter(|(ns, name)| *ns == namespace && permissions.iter().any(|p| p.service_account_name == *name));
            let subjects: Vec<_> = own.map(|(namespace, name)| rules::account(Some(namespace), name)).collect();
            let has_role =
                binding.role_kind == Kind::Role && sources.roles.iter().any(|(role, _)| role.name() == &*binding.role);
            sources.bindings.extend((has_role && !subjects.is_empty()).then_some((binding, subjects)));
        }
        sources
    }
}

/// Whether its accounts have their namespaced rules in `scope` without any that we extended.
///
/// A predecessor's do not count, since they are about to go.
fn is_granted_anyway(world: &World<'_>, csv: &View<Csv>, scope: &str) -> bool {
    let counts = |binding: &Meta| {
        let is_extension = binding.label(WIDENED).is_some() || binding.label(names::COPIED_FROM).is_some();
        !is_extension && (binding.labelled_csv().is_none() || binding.is_labelled_for(&csv.meta))
    };
    csv.strategy()
        .permissions
        .iter()
        .filter(|permission| permission.rules.iter().all(|rule| rules::fault(rule).is_none()))
        .all(|permission| {
            let account = (csv.namespace(), permission.service_account_name.as_str());
            let mut grants = Grants::of(world, account, "", counts);
            if !scope.is_empty() {
                grants = grants.and(&Grants::of(world, account, scope, counts));
            }
            permission.rules.iter().all(|rule| grants.allow(rule))
        })
}

fn inherited(source: &Meta) -> impl Iterator<Item = (&str, &str)> {
    source.labels().filter(|(key, _)| !key.starts_with(names::COMPONENT_LABEL_PREFIX))
}

/// The cluster-scoped RBAC that follows from a CSV.
pub(crate) fn plan_cluster(world: &World<'_>, namespace: &str, name: &str) -> Plan {
    let Some(csv) = world.live_csv(namespace, name) else { return Plan::retired() };
    let mut plan =
        Plan::of(due_targets(world, &csv).map(|targets| widen(world, &csv, targets == [""])).unwrap_or_default());
    if csv.phase == Phase::Succeeded && !csv.is_paused() {
        plan.writes.extend(api_roles::writes(world, &csv));
    }
    // Installs of one operator in many namespaces all want the same names.
    plan.exclusive = !plan.writes.is_empty();
    plan
}

fn widen(world: &World<'_>, csv: &View<Csv>, is_global: bool) -> Vec<Write> {
    let watch_namespaces = rules::rule(&["get", "list", "watch"], "", "namespaces", None);
    // Upstream's bear no mark, so they are known by their twin in the namespace and by their last rule.
    let is_widened = |role: &Seen<Role>| {
        role.meta.label(WIDENED).is_some()
            || (world.get(ROLE, csv.namespace(), role.name()).is_some_and(|twin| twin.meta.is_labelled_for(&csv.meta))
                && role.rules.unpack().last() == Some(&watch_namespaces))
    };
    let mut roles = world.labelled_for(CLUSTER_ROLE, &csv.meta);
    roles.retain(is_widened);
    let mut bindings = world.labelled_for(CLUSTER_ROLE_BINDING, &csv.meta);
    bindings.retain(|binding| {
        binding.meta.label(WIDENED).is_some() || roles.iter().any(|role| role.name() == &*binding.role)
    });

    let is_due = is_global && (!roles.is_empty() || !is_granted_anyway(world, csv, ""));
    let sources = if is_due { Sources::of(world, csv, |_| true) } else { Sources::default() };
    let wanted =
        |kind, name: &str, source: &Meta| Wanted::new(kind, "", name).label(WIDENED, "true").inherit(inherited(source));
    let (mut writes, mut role_names) = (Vec::new(), Vec::new());
    for (source, mut rules) in sources.roles {
        let Some((name, live)) = claim_name(world, CLUSTER_ROLE, &source.meta, &mut roles) else { continue };
        rules.push(watch_namespaces.clone());
        writes.extend(wanted(Kind::ClusterRole, &name, &source.meta).role(world, live.as_deref(), &rules));
        role_names.push((source, name));
    }
    for (source, subjects) in sources.bindings {
        let Some((_, role)) = role_names.iter().find(|(role, _)| role.name() == &*source.role) else { continue };
        let Some((name, live)) = claim_name(world, CLUSTER_ROLE_BINDING, &source.meta, &mut bindings) else { continue };
        let wanted = wanted(Kind::ClusterRoleBinding, &name, &source.meta);
        writes.extend(wanted.binding(world, live.as_deref(), (Kind::ClusterRole, role), &subjects));
    }
    finish(csv, writes, bindings.iter().map(|stale| &stale.meta).chain(roles.iter().map(|stale| &stale.meta)))
}

/// Rights are taken back first, and even from a CSV that is paused.
fn finish<'a>(csv: &Csv, writes: Vec<Write>, stale: impl Iterator<Item = &'a Meta>) -> Vec<Write> {
    stale.filter_map(Write::delete).chain(writes.into_iter().filter(|_| !csv.is_paused())).take(BATCH).collect()
}

/// The name for the cluster-wide twin of `source`, and the twin if it is among `ours`, from which it is taken.
///
/// It is the source's own name, unless something else has that: binding to it would grant what that grants.
fn claim_name<T: Detail>(
    world: &World<'_>,
    kind: Of<T>,
    source: &Meta,
    ours: &mut Vec<Seen<T>>,
) -> Option<(String, Option<Seen<T>>)> {
    let names = [source.name().to_owned(), format!("{}-{}", source.name(), hash::fnv(source.namespace()))];
    match ours.iter().position(|live| names.iter().any(|name| name == live.name())).map(|at| ours.remove(at)) {
        Some(live) => Some((live.name().into(), Some(live))),
        None => names.into_iter().find(|name| world.get(kind, "", name).is_none()).map(|name| (name, None)),
    }
}

/// The clones of a CSV's Roles and RoleBindings in its group's targets. Each belongs to the copy of the CSV there.
pub(crate) fn plan_clones(world: &World<'_>, namespace: &str, name: &str) -> Plan {
    let Some(csv) = world.live_csv(namespace, name) else { return Plan::retired() };
    let Some(mut targets) = due_targets(world, &csv) else { return Plan::default() };
    targets.retain(|target| !target.is_empty() && target != namespace);
    let origin = Index::CopiedFrom(namespace, name);
    let (roles, bindings) = (world.find(ROLE, origin), world.find(ROLE_BINDING, origin));
    let cloned_into: BTreeSet<_> = roles.iter().map(|role| role.namespace()).collect();
    let sources = match targets.is_empty() {
        true => Sources::default(),
        false => Sources::of(world, &csv, |source| source.is_owned_by(csv.meta.uid())),
    };

    let (mut writes, mut due) = (Vec::new(), BTreeSet::new());
    for target in targets.iter().filter(|_| !sources.roles.is_empty()) {
        let copy = world.get(COPY, target, name).filter(|copy| copy.meta.label(names::COPIED_FROM) == Some(namespace));
        if !cloned_into.contains(target.as_str()) && is_granted_anyway(world, &csv, target) {
            continue;
        }
        let sources_meta =
            sources.roles.iter().map(|(role, _)| &role.meta).chain(sources.bindings.iter().map(|(b, _)| &b.meta));
        due.extend(sources_meta.map(|source| (source.kind(), target.as_str(), source.name())));
        if let Some(copy) = copy.filter(|_| !world.is_terminating(target)) {
            writes.extend(clone_into(world, &sources, &copy.meta, namespace));
        }
    }
    let live = bindings.iter().map(|binding| &binding.meta).chain(roles.iter().map(|role| &role.meta));
    Plan::of(finish(&csv, writes, live.filter(|meta| !due.contains(&(meta.kind(), meta.namespace(), meta.name())))))
}

fn clone_into(world: &World<'_>, sources: &Sources, copy: &Meta, origin: &str) -> Vec<Write> {
    let target = copy.namespace();
    let wanted = |source: &Meta| {
        let wanted = Wanted::new(source.kind(), target, source.name()).label(names::COPIED_FROM, origin);
        wanted.labelled_for(copy).owned_by(copy).inherit(inherited(source))
    };
    let is_ours = |live: &Meta| live.label(names::COPIED_FROM) == Some(origin);
    let (mut writes, mut cloned) = (Vec::new(), Vec::new());
    for (source, rules) in &sources.roles {
        let live = world.get(ROLE, target, source.name());
        if live.as_ref().is_none_or(|live| is_ours(&live.meta)) {
            writes.extend(wanted(&source.meta).role(world, live.as_deref(), rules));
            cloned.push(source.name());
        }
    }
    for (source, subjects) in sources.bindings.iter().filter(|(binding, _)| cloned.contains(&&*binding.role)) {
        let live = world.get(ROLE_BINDING, target, source.name());
        if live.as_ref().is_none_or(|live| is_ours(&live.meta)) {
            writes.extend(wanted(&source.meta).binding(world, live.as_deref(), (Kind::Role, &source.role), subjects));
        }
    }
    writes
}
