//! The OperatorCondition of a CSV, through which its operator can hold an upgrade.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, OwnerReference};
use olm_api::condition::{OperatorConditionSpec, OperatorConditionStatus};
use serde_json::json;

use crate::{
    Blocker, Inputs, Kind, Meta, Plan, Write,
    access::rules,
    plan::Desired,
    rbac::NamedAccess,
    view::{self, CONDITION, Csv, View},
};

pub(crate) fn plan(inputs: &Inputs<'_>, namespace: &str, name: &str) -> Plan {
    let Some(csv) = inputs.live_csv(namespace, name) else { return Plan::retired() };
    if csv.malformed.is_some() || inputs.is_terminating(namespace) {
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

    let wanted = Desired { owner: Some(controller(&csv.meta)), ..Desired::unmanaged(Kind::Condition, namespace, name) };
    let Some(live) = inputs.get(CONDITION, namespace, name) else {
        let spec =
            OperatorConditionSpec { service_accounts: accounts, deployments, ..OperatorConditionSpec::default() };
        return Plan::of([wanted.create(inputs, &json!({"spec": spec}))]);
    };
    let spec = live.spec.unpack();
    let is_right = spec.service_accounts == accounts && spec.deployments == deployments;
    let content = (!is_right).then(|| json!({"spec": {"serviceAccounts": accounts, "deployments": deployments}}));
    if let Some(write) = wanted.correct(&live.meta, content) {
        return Plan::of([write]);
    }

    let subjects: Vec<_> = accounts.iter().map(|account| rules::account(None, account)).collect();
    let mut plan = Plan::of(mirror(&live, spec.conditions));
    plan.writes.extend(access(inputs, &csv).writes(inputs, &controller(&live.meta), &subjects));
    plan
}

fn access<'a>(inputs: &Inputs<'_>, csv: &'a View<Csv>) -> NamedAccess<'a> {
    let rule = rules::rule(&["get", "update", "patch"], olm_api::GROUP, "operatorconditions", Some(csv.name()));
    NamedAccess::find(inputs, csv.namespace(), csv.name(), rule, Kind::Condition)
}

/// Someone else's Role or RoleBinding that has the CSV's name.
pub(super) fn clash(inputs: &Inputs<'_>, csv: &View<Csv>) -> Option<Blocker> {
    access(inputs, csv).clash("update its OperatorCondition")
}

fn controller(owner: &Meta) -> OwnerReference {
    OwnerReference { controller: Some(true), ..owner.as_owner() }
}

fn mirror(live: &View<view::Condition>, reported: Vec<Condition>) -> Option<Write> {
    let stored = live.status.unpack().conditions;
    let observed_generation = Some(live.generation);
    let mut conditions = stored.clone();
    for condition in reported {
        conditions::set(&mut conditions, Condition { observed_generation, ..condition });
    }
    // A condition left at an earlier generation has been taken out of the spec, so remove it. A condition at a later
    // generation never came from the spec, so it stays, and holds an upgrade as outdated.
    conditions.retain(|condition| condition.observed_generation >= observed_generation);
    (conditions != stored).then(|| Write::status(&live.meta, &OperatorConditionStatus { conditions }))
}
