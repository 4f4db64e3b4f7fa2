//! What keeps an approved plan from running. A plan can wait for long, so what held when it was made is checked again.

use std::sync::Arc;

use olm_api::{
    csv::Phase,
    names,
    subscription::{Options, Subscription},
};

use crate::{
    bundle,
    namespace::Namespace,
    view::{GroupView, PlanView},
};

/// The single OperatorGroup that manages the namespace, or upstream's words for why no group does.
pub fn managing_group<'a>(namespace: &str, groups: &'a [Arc<GroupView>]) -> Result<&'a GroupView, String> {
    if groups.len() > 1 {
        return Err(format!("more than one operator group(s) are managing this namespace count={}", groups.len()));
    }
    let Some(group) = groups.first().filter(|group| !group.targets.is_empty()) else {
        return Err("no operator group found that is managing this namespace".into());
    };
    if let Some(account) = &group.account_name
        && group.account.as_ref().and_then(|found| found.name.as_ref()) != Some(account)
    {
        let group = &group.name;
        return Err(format!(
            "please make sure the service account exists. sa={account} operatorgroup={namespace}/{group}"
        ));
    }
    Ok(group)
}

/// Why a plan must not run now.
pub fn objection(namespace: &Namespace, plan: &PlanView) -> Option<String> {
    let context = namespace.context;
    for (image, key) in plan.unpacked_bundles() {
        if !bundle::is_verified(context, image, &key) {
            return Some(format!("{image} has not met the signature policy"));
        }
    }
    // To stop halfway would leave the operator broken. A person answers for a plan that is written by hand.
    let may_stop = namespace.is_idle(plan) || has_only_shown_its_csvs(namespace, plan);
    if !may_stop || !plan.is_generated || plan.is_rollback() {
        return None;
    }
    if let Some(bundle) = unwanted_bundle(namespace, plan) {
        return Some(format!("no Subscription wants {bundle} any more"));
    }
    let bundles = plan.bundles();
    let mut upgraded = Vec::new();
    for subscription in &namespace.subscriptions {
        let Some(status) = subscription.status.as_ref().filter(|status| bundles.contains(&*status.current_csv)) else {
            continue;
        };
        if let Some(mistake) = Options::of(subscription).mistakes.into_iter().next() {
            return Some(mistake);
        }
        let Some(installed) = namespace.csv(&status.installed_csv) else { continue };
        if let Some(paused) =
            namespace.predecessors(installed).into_iter().chain([installed]).find(|csv| csv.is_paused())
        {
            let resume = format!("kubectl annotate csv -n {} {} {}-", namespace.name, paused.name(), names::PAUSED);
            return Some(format!("{} is paused; `{resume}` resumes it", paused.name()));
        }
        upgraded.push(subscription.spec.name.as_str());
    }
    let rules = &namespace.rules;
    denial(namespace, plan)
        .or_else(|| upgraded.iter().find_map(|package| rules.fault(package)))
        .or_else(|| Some(format!("the upgrade waits for {}", rules.closed_window(context, &upgraded)?)))
}

/// Whether the plan has said that it waits, and the operators that it upgrades still report `Upgradeable=False`.
pub fn is_held_by_its_operators(namespace: &Namespace, plan: &PlanView) -> bool {
    let is_held = |name: &String| namespace.csv(name).is_some_and(|csv| csv.is_held_by_predecessor);
    !plan.status.message.is_empty() && has_only_shown_its_csvs(namespace, plan) && plan.created_csvs.iter().any(is_held)
}

/// A plan that an operator or a refused CRD holds up makes its CSVs and nothing else. Its upgrade has not begun.
fn has_only_shown_its_csvs(namespace: &Namespace, plan: &PlanView) -> bool {
    let waits_behind_its_predecessor = |name: &String| {
        let Some(csv) = namespace.csv(name) else { return false };
        namespace.predecessors(csv).first().is_some_and(|older| older.phase() == Phase::Succeeded)
    };
    !plan.has_other_steps_done
        && !plan.created_csvs.is_empty()
        && plan.created_csvs.iter().all(waits_behind_its_predecessor)
}

/// A bundle of the plan that is neither a Subscription's goal nor a new dependency, and that is not there yet.
pub fn unwanted_bundle<'a>(namespace: &Namespace, plan: &'a PlanView) -> Option<&'a str> {
    let is_goal = |subscription: &Subscription, bundle: &str| {
        subscription.metadata.deletion_timestamp.is_none()
            && subscription.status.as_ref().is_some_and(|status| status.current_csv == bundle)
    };
    plan.bundles().into_iter().find(|bundle| {
        !plan.created_csvs.contains(*bundle)
            && !plan.new_dependencies.contains(*bundle)
            && !namespace.subscriptions.iter().any(|subscription| is_goal(subscription, bundle))
    })
}

fn denial(namespace: &Namespace, plan: &PlanView) -> Option<String> {
    for package in namespace.rules.denied_packages() {
        for key in plan.sources.values() {
            // A source that has been deleted can never say which version a bundle is.
            let Some(catalog) = namespace.source(key.namespace(), key.name()).and_then(|it| it.last_catalog()) else {
                return Some(format!("an UpgradePolicy denies some versions, and catalog {key} cannot be read"));
            };
            for name in plan.bundles() {
                let version = catalog.package(package).and_then(|package| package.bundle(name)?.version());
                if let Some(denial) = version.and_then(|version| namespace.rules.denial(package, name, version, false))
                {
                    return Some(denial);
                }
            }
        }
    }
    None
}
