//! Making and deleting InstallPlans.
//!
//! A plan is made in three passes, each of which can be the first after a crash: it is created without steps, the
//! Subscriptions are pointed at it, and then it gets its steps. So no plan runs that its Subscriptions do not know of.

use std::collections::BTreeSet;

use olm_api::{
    hash,
    install_plan::{Approval, InstallPlan, InstallPlanSpec, InstallPlanStatus, PlanPhase},
    names,
    subscription::Subscription,
};
use olm_resolve::{Install, Resolution};
use reconciler::Target;
use serde_json::json;

use super::{
    Scene,
    tracked::{Aspect, State, Tracked},
};
use crate::{
    bundle::{Steps, subscription_step},
    options::{OWN_APPROVAL, REPLACE_OUTDATED},
    views::PlanView,
    writes::{Write, Writes},
};

const KEPT_PLANS: usize = 5;

/// A chosen bundle with its steps.
pub struct Prepared<'a> {
    pub install: &'a Install,
    pub steps: &'a Steps,
}

fn is_empty(plan: &PlanView) -> bool {
    plan.status.phase == PlanPhase::Unset && !plan.has_steps
}

/// What the resolver has chosen for a Subscription, if that is not installed yet.
pub fn chosen_for<'a>(resolution: &'a Resolution, subscription: &Tracked) -> Option<&'a Install> {
    resolution.install.iter().find(|install| install.subscriptions.iter().any(|name| name == subscription.name()))
}

/// Whether there is a plan to make or to finish making. As upstream has it, that takes a Subscription whose goal
/// changes, and one that is not already waiting for a plan.
pub fn is_due(scene: &Scene, all: &[Tracked], members: &[usize], resolution: &Resolution) -> bool {
    let members = || members.iter().map(|index| &all[*index]);
    let changes =
        members().any(|it| chosen_for(resolution, it).is_some_and(|next| next.bundle != it.status.current_csv));
    let all_wait = members().all(|it| it.is_in(State::UpgradePending) && it.plan_name().is_some());
    let is_half_made = members().any(|it| scene.plan_of(it).is_some_and(is_empty));
    !resolution.install.is_empty() && (is_half_made || (changes && !all_wait))
}

/// The Subscriptions whose approval a plan for the `members` needs: any of them, and any other that it touches.
pub fn manual_ones<'a>(all: &'a [Tracked], members: &[usize], installs: &[&Install]) -> Vec<&'a Tracked> {
    let is_touched =
        |it: &Tracked| installs.iter().any(|install| install.subscriptions.iter().any(|name| name == it.name()));
    let concerned = all.iter().enumerate().filter(|(index, it)| members.contains(index) || is_touched(it));
    concerned.map(|(_, it)| it).filter(|it| it.is_manual()).collect()
}

pub fn make(scene: &Scene, all: &mut [Tracked], members: &[usize], bundles: &[Prepared], writes: &mut Writes) {
    let mut spec = InstallPlanSpec::default();
    spec.cluster_service_version_names = bundles.iter().map(|bundle| bundle.steps.csv.clone()).collect();
    spec.approved = manual_ones(all, members, &bundles.iter().map(|it| it.install).collect::<Vec<_>>()).is_empty();
    spec.approval = if spec.approved { Approval::Automatic } else { Approval::Manual };
    let Some(plan) =
        scene.plans.iter().filter(|plan| is_reusable(plan, &spec, bundles)).max_by_key(|it| it.spec.generation)
    else {
        return create(scene, all, members, spec, writes);
    };

    let mut is_known = true;
    for bundle in bundles {
        for subscription in
            all.iter_mut().filter(|it| bundle.install.subscriptions.iter().any(|name| name == it.name()))
        {
            let has_an_empty_plan = scene.plan_of(subscription).is_some_and(|own| is_empty(own) && own.id != plan.id);
            if subscription.status.current_csv != bundle.install.bundle || has_an_empty_plan {
                subscription.follow(plan, &bundle.install.bundle);
                is_known = false;
            }
        }
    }
    if is_known && is_empty(plan) {
        writes.attempts.push(Write::status::<InstallPlan>(&plan.id, &first_status(scene, plan, bundles)));
        report_refusal(scene, all, members);
    }
}

/// Whether an unfinished plan has the same content, as it has when a write was lost.
fn is_reusable(plan: &PlanView, spec: &InstallPlanSpec, bundles: &[Prepared]) -> bool {
    let [theirs, ours] = [&plan.spec, spec].map(|it| BTreeSet::from_iter(&it.cluster_service_version_names));
    let has_the_source = |bundle: &Prepared| {
        let source = &bundle.install.catalog;
        plan.sources
            .get(&bundle.steps.csv)
            .is_some_and(|key| key.namespace() == source.namespace && key.name() == source.name)
    };
    let is_open = matches!(plan.status.phase, PlanPhase::RequiresApproval | PlanPhase::Installing);
    let has_the_content =
        (is_empty(plan) && plan.spec.generation > 0) || (is_open && bundles.iter().all(has_the_source));
    plan.id.deleted.is_none() && theirs == ours && plan.spec.approval == spec.approval && has_the_content
}

fn create(scene: &Scene, all: &mut [Tracked], members: &[usize], mut spec: InstallPlanSpec, writes: &mut Writes) {
    let generations = scene.plans.iter().map(|plan| plan.spec.generation);
    let latest = generations.chain(all.iter().map(|it| it.status.install_plan_generation)).max().unwrap_or(0);
    spec.generation = latest.saturating_add(1);
    let owners: Vec<_> = members.iter().map(|index| all[*index].id.as_owner::<Subscription>()).collect();

    // The name follows from the content, so a request that is repeated after a lost reply makes no second plan.
    let suffix: String = hash::fnv(&json!([spec, owners]).to_string()).chars().rev().take(5).collect();
    let mut name = format!("install-{suffix}");
    while scene.plan(&name).is_some() {
        name.push('0');
    }
    let mut plan = InstallPlan::new(&name, spec);
    plan.metadata.owner_references = Some(owners);
    writes.attempts.push(Write::Create(Target::of::<InstallPlan>(scene.namespace, &name), json!(plan)));
    members.iter().for_each(|index| all[*index].is_in_flux = scene.world.refusal.is_none());
    report_refusal(scene, all, members);
}

fn report_refusal(scene: &Scene, all: &mut [Tracked], members: &[usize]) {
    let Some(cause) = &scene.world.refusal else { return };
    for index in members {
        let message = format!("error ensuring InstallPlan: {cause}");
        all[*index].set(Aspect::BundleUnpackFailed, true, "EnsureInstallPlanFailed", &message);
    }
}

fn first_status(scene: &Scene, plan: &PlanView, bundles: &[Prepared]) -> InstallPlanStatus {
    let mut status = InstallPlanStatus::default();
    status.phase = if plan.spec.approved { PlanPhase::Installing } else { PlanPhase::RequiresApproval };
    let (inline, unpacked): (Vec<_>, Vec<_>) = bundles.iter().partition(|bundle| bundle.steps.lookup.is_none());
    status.plan.extend(inline.iter().flat_map(|bundle| bundle.steps.steps.clone()));
    status.plan.extend(bundles.iter().filter_map(|bundle| subscription_step(bundle.install, scene.namespace)));
    // What a CSV owns needs its UID, so CSVs come first.
    status.plan.sort_by_key(|step| match step.resource.kind.as_str() {
        "ClusterServiceVersion" => 0,
        "CustomResourceDefinition" => 1,
        _ => 2,
    });
    for bundle in unpacked {
        status.plan.extend(bundle.steps.steps.iter().cloned());
        status.bundle_lookups.extend(bundle.steps.lookup.clone());
    }
    let sources: BTreeSet<_> = bundles.iter().map(|bundle| bundle.install.catalog.name.clone()).collect();
    status.catalog_sources = sources.into_iter().collect();
    for warning in bundles.iter().flat_map(|bundle| &bundle.steps.warnings) {
        tracing::warn!(plan = %plan.id.key, "{warning}");
    }
    status
}

/// Whether a Subscription waits for a plan that no longer has what the resolver would choose.
pub fn is_outdated(scene: &Scene, subscription: &Tracked, resolution: &Resolution) -> bool {
    let blocked = resolution.blocked.iter().find(|blocked| blocked.subscription == subscription.name());
    // While a source is down, say, nothing is known of what it would choose.
    let is_known = blocked.is_none_or(|blocked| blocked.cause == olm_resolve::Cause::Unsatisfiable);
    let waits = scene.plan_of(subscription).is_some() && scene.csv(&subscription.status.current_csv).is_none();
    let next = chosen_for(resolution, subscription);
    waits && is_known && next.is_none_or(|next| next.bundle != subscription.status.current_csv)
}

/// Deletes the plans that can no longer be finished or that their Subscriptions have asked to have replaced. The next
/// pass finds them missing, and starts afresh.
pub fn drop_outdated(
    scene: &Scene,
    all: &[Tracked],
    members: &[usize],
    resolution: &Resolution,
    held: &BTreeSet<String>,
    writes: &mut Writes,
) {
    for subscription in members.iter().map(|index| &all[*index]).filter(|it| !held.contains(it.name())) {
        let Some(plan) = scene.plan_of(subscription) else { continue };
        let object = &subscription.object;
        // A waiting plan that a pin excludes could otherwise still be approved.
        let asks = REPLACE_OUTDATED.is_set_on(object)
            || kube::ResourceExt::annotations(&**object).contains_key(names::VERSION);
        let is_idle = matches!(plan.status.phase, PlanPhase::RequiresApproval | PlanPhase::Failed)
            && plan.created_csvs.is_empty();
        // Its approval has become its own, and does not need the one that its neighbours forced on it. They get a new plan.
        let is_released = OWN_APPROVAL.is_set_on(object)
            && !subscription.is_manual()
            && !plan.spec.approved
            && chosen_for(resolution, subscription).is_some()
            && manual_ones(all, members, &resolution.install.iter().collect::<Vec<_>>()).is_empty();
        let is_outdated = is_outdated(scene, subscription, resolution);
        if plan.id.deleted.is_none()
            && ((is_idle && is_released) || (is_outdated && (is_empty(plan) || (asks && is_idle))))
        {
            writes.attempts.push(Write::delete::<InstallPlan>(&plan.id, None));
        }
    }
}

/// Keeps the newest plans, and any that a Subscription still waits for.
pub fn collect_garbage(scene: &Scene, all: &[Tracked], writes: &mut Writes) {
    let mut plans: Vec<_> = scene.plans.iter().filter(|plan| plan.id.deleted.is_none()).collect();
    plans.sort_by_key(|plan| std::cmp::Reverse((plan.spec.generation, plan.id.created)));
    for plan in plans.into_iter().skip(KEPT_PLANS) {
        let is_referred_to = all.iter().any(|subscription| subscription.plan_name() == Some(plan.id.name()));
        if plan.status.phase == PlanPhase::Complete || !is_referred_to {
            writes.attempts.push(Write::delete::<InstallPlan>(&plan.id, None));
        }
    }
}
