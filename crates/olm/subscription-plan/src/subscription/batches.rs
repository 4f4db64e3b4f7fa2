//! Which bundles share a plan.
//!
//! An approval should be for one operator and what it cannot do without, and an operator that needs no approval should
//! not wait for a neighbour's. So a bundle's *batch* is the bundle with all that it requires. Batches that need no
//! approval are joined where they overlap, since two plans must not install one bundle at the same time.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use olm_api::{
    install_plan::{Approval, InstallPlan, PlanPhase, PlanRecord, Step, StepResource},
    subscription::{ConditionType, Reason, Subscription, SubscriptionSpec},
};
use olm_install::Review;
use olm_resolve::{Install, Resolution};
use serde_json::json;

use super::{
    advice, approval, content,
    draft::{Draft, plan_of},
    plans::{self, Proposal},
};
use crate::{namespace::Namespace, view::PlanView, write::Write};

/// The reviews of the bundles that nothing stands in the way of, by each bundle's place in the resolution.
pub type Reviews = BTreeMap<usize, Arc<Review>>;

/// The content of one plan.
struct Batch {
    /// The places of its bundles in the resolution.
    places: BTreeSet<usize>,
    /// The index of each Subscription that is to follow the plan, with the bundle that becomes its goal.
    goals: Vec<(usize, String)>,
    /// Why the plan needs an approval, if it does.
    approval: Option<String>,
}

/// The place in the resolution of what has been chosen for a Subscription, if that is not installed yet.
pub fn choice_of(resolution: &Resolution, draft: &Draft) -> Option<usize> {
    resolution.install.iter().position(|install| install.subscriptions.iter().any(|name| name == draft.name()))
}

/// Whether it is still open which plan installs a Subscription's choice. A CSV that somebody has deleted is not put
/// back while its plan is there, since that is also how people begin to uninstall.
pub fn is_open(namespace: &Namespace, draft: &Draft, choice: &Install) -> bool {
    draft.status.current_csv != choice.bundle || plan_of(namespace, draft).is_none_or(|plan| namespace.is_idle(plan))
}

/// The places of a bundle and of all that it requires.
pub fn closure(resolution: &Resolution, place: usize) -> BTreeSet<usize> {
    let mut found = BTreeSet::from([place]);
    let mut pending = vec![place];
    while let Some(next) = pending.pop() {
        for name in &resolution.install[next].requires {
            let required = resolution.install.iter().position(|install| install.bundle == *name);
            pending.extend(required.filter(|required| found.insert(*required)));
        }
    }
    found
}

/// Makes the plans that are missing, and deletes those that no longer have what would be chosen.
pub fn advance(namespace: &Namespace, drafts: &mut [Draft], resolution: &Resolution, reviews: &Reviews) {
    let mut kept = BTreeSet::new();
    let mut batches = Vec::<Batch>::new();
    let choices: Vec<_> = drafts.iter().map(|draft| choice_of(resolution, draft)).collect();
    for (index, draft) in drafts.iter().enumerate() {
        match batch_of(namespace, drafts, &choices, index, resolution, reviews) {
            Standing::Batch(batch) => join(&mut batches, batch),
            Standing::NeedsNoPlan if draft.is_history_stored() => {}
            Standing::NeedsNoPlan | Standing::Undecided => kept.extend(plan_of(namespace, draft).map(PlanView::name)),
        }
    }
    for batch in &batches {
        // An automatic batch goes before an overlapping batch that needs approval, so that less is left to approve.
        let first = batches.iter().filter(|other| other.approval.is_none() && batch.approval.is_some());
        let awaited = first.flat_map(|other| other.places.intersection(&batch.places)).next();
        if let Some(plan) = current_plan(namespace, drafts, resolution, batch) {
            kept.insert(plan.name());
            describe(namespace, drafts, resolution, reviews, batch, plan);
        } else if let Some(awaited) = awaited {
            let awaited = &resolution.install[*awaited].bundle;
            for (index, goal) in &batch.goals {
                drafts[*index]
                    .withhold(Reason::NewerVersionExists, format!("{goal} waits until {awaited} is installed"));
            }
        } else {
            kept.extend(propose(namespace, drafts, resolution, batch).map(PlanView::name));
        }
        // A freeze that is not stored yet would be lost with its plan.
        let unstored = batch.goals.iter().map(|(index, _)| &drafts[*index]).filter(|draft| !draft.is_history_stored());
        kept.extend(unstored.filter_map(|draft| plan_of(namespace, draft)).map(PlanView::name));
    }

    for plan in drafts.iter().filter_map(|draft| plan_of(namespace, draft)) {
        // Under fail-forward, a Failed plan stays until there is something newer to try.
        let is_a_signal = plan.phase() == PlanPhase::Failed && namespace.fails_forward();
        let may_go = plan.is_generated && !plan.is_rollback() && plan.id.deleted.is_none() && !is_a_signal;
        if may_go && namespace.is_idle(plan) && !kept.contains(plan.name()) {
            namespace.context.attempt(Write::delete::<InstallPlan>(&plan.id));
        }
    }
}

enum Standing {
    Batch(Batch),
    NeedsNoPlan,
    /// It is not known what the Subscription would get, so its plan is left alone.
    Undecided,
}

/// Whether the CatalogSource that a Subscription's plan came from is gone. Tools replace a source by deleting it first.
fn has_lost_its_source(namespace: &Namespace, draft: &Draft) -> bool {
    let Some(plan) = plan_of(namespace, draft) else { return false };
    let Some(source) = plan.sources.get(&draft.status.current_csv) else { return false };
    source.name() == draft.object.spec.source && namespace.source(source.namespace(), source.name()).is_none()
}

/// What the Subscription at `index` needs by way of a plan. `choices` has the [`choice_of`] each draft.
fn batch_of(
    namespace: &Namespace,
    drafts: &[Draft],
    choices: &[Option<usize>],
    index: usize,
    resolution: &Resolution,
    reviews: &Reviews,
) -> Standing {
    let draft = &drafts[index];
    let Some(choice) = choices[index] else {
        let blocked = resolution.blocked.iter().find(|blocked| blocked.subscription == draft.name());
        let is_known = match blocked.map(|blocked| blocked.cause) {
            None => true,
            Some(olm_resolve::Cause::Unsatisfiable) => !has_lost_its_source(namespace, draft),
            // A review has turned its bundle down, as against a failure to read that bundle.
            Some(olm_resolve::Cause::Held) => draft.waits_for.is_some(),
            Some(_) => false,
        };
        return if is_known { Standing::NeedsNoPlan } else { Standing::Undecided };
    };
    let places = closure(resolution, choice);
    if !is_open(namespace, draft, &resolution.install[choice]) || places.iter().any(|it| !reviews.contains_key(it)) {
        return Standing::Undecided;
    }
    let mut approval = None;
    for (other, choice) in drafts.iter().zip(choices) {
        let Some(place) = choice.filter(|place| places.contains(place)) else { continue };
        // Each version is installed whole before the next is planned.
        if plan_of(namespace, other).is_some_and(|it| it.phase() == PlanPhase::Installing && !namespace.is_idle(it)) {
            return Standing::Undecided;
        }
        let mut own = closure(resolution, place);
        own.retain(|it| *it == place || resolution.install[*it].subscriptions.is_empty());
        let own: Vec<_> = own.iter().filter_map(|place| reviews.get(place)).map(Arc::as_ref).collect();
        approval = approval.or_else(|| approval::cause(namespace, drafts, other, &resolution.install[place], &own));
    }
    Standing::Batch(Batch { places, goals: vec![(index, resolution.install[choice].bundle.clone())], approval })
}

fn join(batches: &mut Vec<Batch>, mut new: Batch) {
    let is_automatic = new.approval.is_none();
    let places = new.places.clone();
    let shares_a_plan = |other: &mut Batch| {
        other.places == places || (is_automatic && other.approval.is_none() && !other.places.is_disjoint(&places))
    };
    for other in batches.extract_if(.., shares_a_plan) {
        new.places.extend(other.places);
        new.goals.extend(other.goals);
    }
    new.goals.sort();
    batches.push(new);
}

/// The plan that all of a batch's Subscriptions follow, if it still has what would be chosen. A plan from upstream may
/// have the bundles of other batches too.
fn current_plan<'a>(
    namespace: &'a Namespace,
    drafts: &[Draft],
    resolution: &Resolution,
    batch: &Batch,
) -> Option<&'a PlanView> {
    let plan = plan_of(namespace, &drafts[batch.goals.first()?.0]).filter(|plan| plan.has_steps)?;
    let follows = |(index, goal): &(usize, String)| {
        drafts[*index].status.plan_name() == Some(plan.name()) && drafts[*index].status.current_csv == *goal
    };
    let bundles = plan.bundles();
    let is_chosen = |name: &&str| resolution.install.iter().any(|install| install.bundle == *name);
    let is_in_plan = |place: &usize| {
        let install = &resolution.install[*place];
        let source = plan.sources.get(&install.bundle);
        let has_the_source =
            source.is_none_or(|it| it.namespace() == install.catalog.namespace && it.name() == install.catalog.name);
        bundles.contains(install.bundle.as_str()) && has_the_source
    };
    let is_manual = plan.spec.approval == Approval::Manual;
    let has_the_approval = is_manual == batch.approval.is_some() || (is_manual && plan.spec.approved);
    let has_the_content = batch.places.iter().all(is_in_plan) && bundles.iter().all(is_chosen);
    (batch.goals.iter().all(follows) && has_the_content && (has_the_approval || !plan.is_generated)).then_some(plan)
}

/// Says what a plan that has not begun waits for.
fn describe(
    namespace: &Namespace,
    drafts: &mut [Draft],
    resolution: &Resolution,
    reviews: &Reviews,
    batch: &Batch,
    plan: &PlanView,
) {
    if !plan.awaits_approval() {
        withhold_until_window(namespace, drafts, resolution, batch);
        return;
    }
    let own = batch.places.iter().filter_map(|place| Some((&resolution.install[*place], &**reviews.get(place)?)));
    let own: Vec<_> = own.collect();
    for (index, goal) in &batch.goals {
        let draft = &mut drafts[*index];
        let (reason, message) = advice::summary(namespace, plan, goal, &own);
        if !message.is_empty() {
            draft.set(ConditionType::InstallPlanReview, reason, &message);
        }
        if namespace.csv(&draft.status.installed_csv).is_some() {
            let cause = batch.approval.as_ref().map(|cause| format!(", because {cause}")).unwrap_or_default();
            let command = draft.command("upgrade");
            let message =
                format!("{goal} waits for the approval of InstallPlan {}{cause}; {command} gives it", plan.name());
            draft.withhold(Reason::RequiresApproval, message);
        }
    }
}

/// Returns whether the batch has an upgrade that a window holds back.
fn withhold_until_window(namespace: &Namespace, drafts: &mut [Draft], resolution: &Resolution, batch: &Batch) -> bool {
    let installs = || batch.places.iter().map(|place| &resolution.install[*place]);
    let upgraded: Vec<_> = installs().filter(|it| it.is_upgrade).map(|install| install.package.as_str()).collect();
    let Some(window) = namespace.rules.closed_window(namespace.context, &upgraded) else { return false };
    for (index, goal) in &batch.goals {
        let draft = &mut drafts[*index];
        draft.withhold(Reason::OutsideWindow, format!("{goal} waits for {window}"));
        for install in installs() {
            draft.keep_unpacked(install);
        }
    }
    true
}

/// A plan that needs approval is made at any time, so that it can be approved by day and run at night.
fn propose<'a>(
    namespace: &'a Namespace,
    drafts: &mut [Draft],
    resolution: &Resolution,
    batch: &Batch,
) -> Option<&'a PlanView> {
    if batch.approval.is_none() && withhold_until_window(namespace, drafts, resolution, batch) {
        return None;
    }
    let mut proposal = Proposal {
        goals: batch.goals.clone(),
        record: PlanRecord::default(),
        approval: if batch.approval.is_some() { Approval::Manual } else { Approval::Automatic },
        bundles: Vec::new(),
        subscription_steps: Vec::new(),
    };
    for install in batch.places.iter().map(|place| &resolution.install[*place]) {
        match content::steps(namespace, drafts, install) {
            Ok(steps) => proposal.bundles.push(steps),
            Err(missing) => batch.goals.iter().for_each(|(index, _)| missing.report(&mut drafts[*index])),
        }
        proposal.record.bundles.insert(install.bundle.clone(), install.requires.clone());
        proposal.subscription_steps.extend(subscription_step(install, namespace.name));
    }
    if proposal.bundles.len() < batch.places.len() {
        return None;
    }
    plans::make(namespace, drafts, &proposal)
}

/// The step that subscribes to a dependency, if the dependency has no Subscription yet.
fn subscription_step(install: &Install, namespace: &str) -> Option<Step> {
    let name = install.new_subscription.as_ref()?;
    let spec = SubscriptionSpec {
        source: install.catalog.name.clone(),
        source_namespace: install.catalog.namespace.clone(),
        name: install.package.clone(),
        channel: install.channel.clone(),
        starting_csv: install.bundle.clone(),
        install_plan_approval: Approval::Automatic.to_string(),
        config: None,
    };
    let mut subscription = Subscription::new(name, spec);
    subscription.metadata.namespace = Some(namespace.into());
    let resource = StepResource {
        source_name: install.catalog.name.clone(),
        source_namespace: install.catalog.namespace.clone(),
        group: olm_api::GROUP.into(),
        version: "v1alpha1".into(),
        kind: "Subscription".into(),
        name: name.clone(),
        manifest: json!(subscription).to_string(),
    };
    Some(Step { resolving: install.bundle.clone(), resource, ..Step::default() })
}
