//! The label that makes an object a component of an Operator. The label spreads from a Subscription to its CSV, and
//! from there to the CSV's objects.

use std::collections::BTreeMap;

use olm_api::{names, validity};

use super::operator::COMPONENT_KINDS;
use crate::{
    Index, Inputs, Kind, Meta, Plan, Scope, Write,
    access::ScopedAccount,
    view::{CRD, INSTALL_PLAN, SUBSCRIPTION},
};

fn adopt(object: &Meta, labels: &[String]) -> Option<Write> {
    let is_due = !object.is_deleting() && labels.iter().any(|label| object.label(label).is_none());
    is_due.then(|| Write::labels(object, labels.iter().map(|label| (label, ""))))
}

pub(crate) fn plan_subscription(inputs: &Inputs<'_>, namespace: &str, name: &str) -> Plan {
    let Some(subscription) = inputs.get(SUBSCRIPTION, namespace, name) else { return Plan::retired() };
    let can_be_a_label = validity::is_label_value(&names::operator(&subscription.package, namespace));
    if !can_be_a_label || subscription.meta.is_deleting() {
        return Plan::default();
    }
    let label = [names::component_label(&subscription.package, namespace)];
    let mut plan = Plan::of(adopt(&subscription.meta, &label));
    plan.writes
        .extend(inputs.live_csv(namespace, &subscription.installed_csv).and_then(|csv| adopt(&csv.meta, &label)));

    // Two Subscriptions to one package share the label, so neither may remove the label from the other's InstallPlan.
    let siblings = inputs.within(SUBSCRIPTION, namespace);
    let current: Vec<_> = siblings
        .iter()
        .filter(|other| other.package == subscription.package)
        .filter_map(|other| other.install_plan.as_deref())
        .collect();
    // Label only InstallPlans that are at rest. A write to a running plan makes the catalog operator lose its progress
    // and run the plan again, which brings back CSVs that have been replaced since.
    let plans = inputs.within(INSTALL_PLAN, namespace);
    for install_plan in plans.iter().filter(|plan| plan.is_at_rest && subscription.install_plan.is_some()) {
        if current.contains(&install_plan.name()) {
            plan.writes.extend(adopt(&install_plan.meta, &label));
        } else if install_plan.meta.label(&label[0]).is_some() {
            plan.writes.push(Write::labels(&install_plan.meta, [(&label[0], None::<&str>)]));
        }
    }
    plan
}

pub(crate) fn plan_csv(inputs: &Inputs<'_>, namespace: &str, name: &str) -> Plan {
    let csv = inputs.live_csv(namespace, name).filter(|csv| csv.meta.operators().next().is_some());
    let Some(csv) = csv else { return Plan::retired() };
    let labels: Vec<_> = csv.meta.operators().map(|name| format!("{}{name}", names::COMPONENT_LABEL_PREFIX)).collect();
    let indexes = [Index::OwnedByCsv(csv.meta.uid()), Index::LabelledOwner(Kind::Csv.name(), namespace, name)];
    let owned = COMPONENT_KINDS
        .into_iter()
        .flat_map(|kind| indexes.map(|index| inputs.cluster.list(kind, Scope::Index(index))))
        .flatten();
    let scoped = ScopedAccount::of(inputs, namespace);
    let listed = csv.spec.crds.owned.iter().filter_map(|crd| inputs.get(CRD, "", &crd.name));
    let crds = listed.filter(|crd| scoped.as_ref().is_none_or(|scoped| scoped.may_own_crd(inputs, &csv, crd)));
    let writes = owned
        .filter_map(|object| adopt(object.meta(), &labels))
        .chain(crds.filter_map(|crd| adopt(&crd.meta, &labels)));
    Plan::of(writes.map(|write| (write.target.clone(), write)).collect::<BTreeMap<_, _>>().into_values())
}
