//! UpgradePolicies: what they say together, and the status of each.

mod read;
mod rules;
mod window;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use olm_api::{
    policy::{HeldSubscription, UpgradePolicy, UpgradePolicyStatus, VALID},
    subscription::{ConditionType, Reason},
    text,
};

use self::read::Policy;
pub(crate) use self::rules::{RollbackRule, Rules};
use crate::{context::Context, key::Identity, timing, write::Write};

const NAMED_SUBSCRIPTIONS: usize = 50;
const MESSAGE_CHARS: usize = 2_000;

/// Decides on the status of a policy.
pub fn plan(context: &Context, object: &UpgradePolicy) {
    let policy = Policy::read(object);
    let stored = object.status.clone().unwrap_or_default();
    let mut status = UpgradePolicyStatus {
        observed_generation: object.metadata.generation.unwrap_or_default(),
        conditions: stored.conditions.clone(),
        ..UpgradePolicyStatus::default()
    };
    for subscription in context.cluster.subscriptions(None) {
        let id = Identity::from(&subscription.metadata);
        let namespace = context.cluster.namespace(id.namespace()).unwrap_or_default();
        if !policy.selects_package(&subscription.spec.name) || !policy.selects_namespace(&namespace.labels) {
            continue;
        }
        status.selected += 1;
        let reason = subscription.condition(ConditionType::UpgradeWithheld).and_then(|it| it.known_reason());
        if let Some(reason) = reason.filter(|reason| has_a_rule_for(&policy, *reason)) {
            status.held += 1;
            let namespace = id.namespace().into();
            status.held_subscriptions.push(HeldSubscription {
                namespace,
                name: id.name().into(),
                reason: reason.to_string(),
            });
        }
    }
    status.held_subscriptions.truncate(NAMED_SUBSCRIPTIONS);

    let valid = Condition {
        type_: VALID.into(),
        status: conditions::Status::from(policy.fault.is_none()).to_string(),
        reason: if policy.fault.is_none() { VALID.into() } else { Reason::InvalidPolicy.to_string() },
        message: text::message(policy.fault.as_deref().unwrap_or_default(), MESSAGE_CHARS),
        last_transition_time: timing::stored(context.now),
        observed_generation: object.metadata.generation,
    };
    conditions::set(&mut status.conditions, valid);
    if status != stored {
        context.report(Write::status::<UpgradePolicy>(&Identity::from(&object.metadata), &status));
    }
}

fn has_a_rule_for(policy: &Policy, reason: Reason) -> bool {
    match reason {
        Reason::Denied => !policy.denials.is_empty(),
        Reason::TooNew => policy.minimum_age.is_some(),
        Reason::OutsideWindow => !policy.windows.is_empty(),
        Reason::RequiresApproval => !policy.approval_for.is_empty(),
        Reason::InvalidPolicy => policy.fault.is_some(),
        _ => false,
    }
}
