//! The OperatorCondition of a CSV, through which its operator can hold an upgrade.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, OwnerReference, Time};
use olm_api::condition::{OperatorConditionSpec, OperatorConditionStatus};
use serde_json::json;

use crate::{
    Kind, Meta, Plan, World, Write, rules,
    view::{self, CONDITION, ROLE, ROLE_BINDING, View},
    wanted::Wanted,
};

pub(crate) fn plan(world: &World<'_>, namespace: &str, name: &str) -> Plan {
    let Some(csv) = world.live_csv(namespace, name) else { return Plan::retired() };
    if csv.malformed.is_some() || world.is_terminating(namespace) {
        return Plan::default();
    }
    let strategy = csv.strategy();
    let permissions = strategy.cluster_permissions.iter().chain(&strategy.permissions);
    let mut accounts: Vec<_> =
        permissions.map(|entry| entry.service_account_name.clone()).filter(|name| !name.is_empty()).collect();
    if accounts.is_empty() {
        accounts.push("default".into());
    }
    let deployments: Vec<_> = strategy.deployments.iter().map(|entry| entry.name.clone()).collect();

    let wanted = controlled_by(Wanted::unmanaged(Kind::Condition, namespace, name), &csv.meta);
    let Some(live) = world.get(CONDITION, namespace, name) else {
        let spec =
            OperatorConditionSpec { service_accounts: accounts, deployments, ..OperatorConditionSpec::default() };
        return Plan::of([wanted.create(world, &json!({"spec": spec}))]);
    };
    let spec = live.spec.unpack();
    let is_right = (&spec.service_accounts, &spec.deployments) == (&accounts, &deployments);
    let content = (!is_right).then(|| json!({"spec": {"serviceAccounts": accounts, "deployments": deployments}}));
    if let Some(write) = wanted.correct(&live.meta, content) {
        return Plan::of([write]);
    }

    let rules = [rules::rule(&["get", "update", "patch"], olm_api::GROUP, "operatorconditions", Some(name))];
    let subjects: Vec<_> = accounts.iter().map(|account| rules::account(None, account)).collect();
    let access = |kind| controlled_by(Wanted::new(kind, namespace, name), &live.meta);
    let (role, binding) = (world.get(ROLE, namespace, name), world.get(ROLE_BINDING, namespace, name));
    let writes = [
        mirror(&live, spec.conditions),
        access(Kind::Role).role(world, role.as_deref(), &rules),
        access(Kind::RoleBinding).binding(world, binding.as_deref(), (Kind::Role, name), &subjects),
    ];
    Plan::of(writes.into_iter().flatten())
}

fn controlled_by(wanted: Wanted, owner: &Meta) -> Wanted {
    Wanted { owner: Some(OwnerReference { controller: Some(true), ..owner.kind().soft_ref(owner) }), ..wanted }
}

fn mirror(live: &View<view::Condition>, reported: Vec<Condition>) -> Option<Write> {
    let (stored, observed_generation) = (live.status.unpack().conditions, Some(live.generation));
    let mut conditions = stored.clone();
    reported.into_iter().for_each(|condition| set(&mut conditions, Condition { observed_generation, ..condition }));
    // What is left at an earlier generation has been taken out of the spec.
    conditions.retain(|condition| condition.observed_generation == observed_generation);
    (conditions != stored).then(|| Write::status(&live.meta, &OperatorConditionStatus { conditions }))
}

pub(crate) fn new(world: &World<'_>, kind: &str, holds: bool, reason: &str, message: &str) -> Condition {
    Condition {
        type_: kind.into(),
        status: conditions::Status::from(holds).to_string(),
        reason: reason.into(),
        message: message.into(),
        last_transition_time: world.time(),
        observed_generation: None,
    }
}

/// Merges a standard condition by its type. The transition time moves only with the status.
pub(crate) fn set(conditions: &mut Vec<Condition>, update: Condition) {
    match conditions.iter_mut().find(|condition| condition.type_ == update.type_) {
        Some(stored) => {
            let before = Some((&stored.status, stored.last_transition_time.0));
            let since = conditions::transition_time(before, &update.status, update.last_transition_time.0);
            *stored = Condition { last_transition_time: Time(since), ..update };
        }
        None => conditions.push(update),
    }
}
