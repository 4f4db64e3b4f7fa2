//! Making and deleting InstallPlans.
//!
//! A plan is made in three passes, each of which can be the first after a crash: it is created without steps, the
//! Subscriptions are pointed at it, and then it gets its steps. So no plan runs that its Subscriptions do not know of.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use kube_core::ResourceExt;
use olm_api::{
    hash,
    install_plan::{Approval, InstallPlan, InstallPlanSpec, InstallPlanStatus, PlanPhase, PlanRecord, RECORD, Step},
    subscription::{ConditionType, Reason, Subscription},
};
use serde_json::json;

use super::draft::{Draft, plan_of};
use crate::{
    bundle::{self, Age},
    cluster::Steps,
    key::Target,
    namespace::Namespace,
    view::PlanView,
    write::Write,
};

const KEPT_PLANS: usize = 5;

/// A plan that should exist.
pub struct Proposal {
    /// The index of each Subscription that is to follow the plan, with the bundle that becomes its goal.
    pub goals: Vec<(usize, String)>,
    pub record: PlanRecord,
    pub approval: Approval,
    pub bundles: Vec<Arc<Steps>>,
    /// The steps that subscribe to new dependencies.
    pub subscription_steps: Vec<Step>,
}

/// Takes the next of the three passes. Returns the plan, once it exists.
pub fn make<'a>(namespace: &'a Namespace, drafts: &mut [Draft], proposal: &Proposal) -> Option<&'a PlanView> {
    let is_half_made = |plan: &&Arc<PlanView>| {
        plan.is_empty()
            && plan.id.deleted.is_none()
            && plan.record.as_ref() == Some(&proposal.record)
            && plan.spec.approval == proposal.approval
    };
    let Some(plan) = namespace.plans.iter().filter(is_half_made).max_by_key(|plan| plan.spec.generation) else {
        create(namespace, drafts, proposal);
        return None;
    };

    let mut is_known = true;
    for (index, goal) in &proposal.goals {
        let draft = &mut drafts[*index];
        if draft.status.plan_name() != Some(plan.name()) || draft.status.current_csv != *goal {
            draft.follow(plan, goal);
            is_known = false;
        }
        is_known &= draft.is_history_stored();
    }
    if is_known {
        let write = Write::status::<InstallPlan>(&plan.id, &first_status(plan, proposal));
        report_refusal(drafts, proposal, namespace.context.attempt(write));
    }
    Some(plan)
}

fn create(namespace: &Namespace, drafts: &mut [Draft], proposal: &Proposal) {
    let generations = namespace.plans.iter().map(|plan| plan.spec.generation);
    let latest = generations.chain(drafts.iter().map(|draft| draft.status.install_plan_generation)).max();
    let spec = InstallPlanSpec {
        cluster_service_version_names: proposal.bundles.iter().map(|bundle| bundle.csv.clone()).collect(),
        approval: proposal.approval,
        approved: proposal.approval == Approval::Automatic,
        generation: latest.unwrap_or(0).saturating_add(1),
        ..InstallPlanSpec::default()
    };
    let owners: Vec<_> = proposal.goals.iter().map(|(index, _)| drafts[*index].id.as_owner::<Subscription>()).collect();

    // The name follows from the content, so a request that is repeated after a lost reply makes no second plan.
    let suffix: String = hash::fnv(&json!([spec, owners]).to_string()).chars().rev().take(5).collect();
    let mut name = format!("install-{suffix}");
    while namespace.plan(&name).is_some() {
        name.push('0');
    }
    let mut plan = InstallPlan::new(&name, spec);
    plan.metadata.owner_references = Some(owners);
    plan.annotations_mut().insert(RECORD.into(), json!(proposal.record).to_string());
    let refusal =
        namespace.context.attempt(Write::Create(Target::of::<InstallPlan>(namespace.name, &name), json!(plan)));
    for (index, _) in &proposal.goals {
        drafts[*index].is_in_flux = refusal.is_none();
    }
    report_refusal(drafts, proposal, refusal);
}

fn report_refusal(drafts: &mut [Draft], proposal: &Proposal, refusal: Option<&str>) {
    let Some(cause) = refusal else { return };
    for (index, _) in &proposal.goals {
        let message = format!("error ensuring InstallPlan: {cause}");
        drafts[*index].set(ConditionType::BundleUnpackFailed, Reason::EnsureInstallPlanFailed, &message);
    }
}

fn first_status(plan: &PlanView, proposal: &Proposal) -> InstallPlanStatus {
    let (inline, unpacked): (Vec<_>, Vec<_>) = proposal.bundles.iter().partition(|bundle| bundle.lookup.is_none());
    let mut steps: Vec<_> = inline.iter().flat_map(|bundle| bundle.steps.clone()).collect();
    steps.extend(proposal.subscription_steps.iter().cloned());
    // What a CSV owns needs the CSV's UID, so CSVs come first.
    steps.sort_by_key(|step| match step.resource.kind.as_str() {
        "ClusterServiceVersion" => 0,
        "CustomResourceDefinition" => 1,
        _ => 2,
    });
    steps.extend(unpacked.iter().flat_map(|bundle| bundle.steps.clone()));
    let sources: BTreeSet<_> = steps.iter().map(|step| step.resource.source_name.clone()).collect();
    InstallPlanStatus {
        phase: if plan.spec.approved { PlanPhase::Installing } else { PlanPhase::RequiresApproval },
        catalog_sources: sources.into_iter().collect(),
        bundle_lookups: unpacked.iter().filter_map(|bundle| bundle.lookup.clone()).collect(),
        plan: steps,
        ..InstallPlanStatus::default()
    }
}

/// A plan that has yet to finish needs its bundles, even if their ConfigMaps have been deleted since it was made.
pub fn keep_unpacked(namespace: &Namespace, drafts: &[Draft]) {
    let Some(group) = namespace.group() else { return };
    for plan in drafts.iter().filter_map(|draft| plan_of(namespace, draft)) {
        if !plan.has_steps_to_run || (plan.phase() == PlanPhase::Failed && !plan.may_retry) {
            continue;
        }
        for lookup in &plan.status.bundle_lookups {
            let reference = &lookup.catalog_source_ref;
            let source_namespace = reference.namespace.as_deref().unwrap_or_default();
            if let Some(source) = namespace.source(source_namespace, reference.name.as_deref().unwrap_or_default()) {
                bundle::unpack(namespace.context, &source.object, &lookup.path, group, Age::Any);
            }
        }
    }
}

/// Keeps the newest plans, those that Subscriptions refer to, and those that a rollback would take its steps from.
pub fn collect_garbage(namespace: &Namespace, drafts: &[Draft]) {
    let mut needed = BTreeSet::new();
    for draft in drafts {
        needed.extend(draft.status.plan_name());
        needed.extend(draft.object.status.as_ref().and_then(|stored| stored.plan_name()));
        let installed = draft.status.installed_csv.as_str();
        let last_good = draft.history.last_good(installed).map(|run| run.csv.as_str());
        for csv in last_good.into_iter().chain([installed]) {
            needed.extend(namespace.plan_that_completed(csv).map(PlanView::name));
        }
    }
    let mut plans: Vec<_> = namespace.plans.iter().filter(|plan| plan.id.deleted.is_none()).collect();
    plans.sort_by_key(|plan| Reverse((plan.spec.generation, plan.id.created)));
    let our_latest = plans.iter().find(|plan| plan.record.is_some()).map(|plan| plan.spec.generation);
    for (place, plan) in plans.into_iter().enumerate().filter(|(_, plan)| !needed.contains(plan.name())) {
        // A plan that nobody follows any more must not be there to be approved. Upstream's plans are left alone until
        // we have made a later plan, so that a hand-over changes nothing.
        let is_superseded = plan.is_generated && plan.awaits_approval() && Some(plan.spec.generation) < our_latest;
        if (plan.record.is_some() || is_superseded) && namespace.is_idle(plan) {
            namespace.context.attempt(Write::delete::<InstallPlan>(&plan.id));
        } else if place >= KEPT_PLANS
            && (plan.is_generated || matches!(plan.phase(), PlanPhase::Complete | PlanPhase::Failed))
        {
            for (_, config_map) in plan.unpacked_bundles() {
                bundle::delete_if_unused(namespace.context, &config_map, &plan.id.key);
            }
            namespace.context.attempt(Write::delete::<InstallPlan>(&plan.id));
        }
    }
}
