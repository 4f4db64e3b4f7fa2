//! From Subscriptions to the bundles that they should install next.
//!
//! The resolver chooses from the catalogs alone. Each bundle that it chooses is then unpacked and reviewed against the
//! cluster. What a review finds narrows the choice, and the resolver is asked again until nothing new is found.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use olm_api::{
    install_plan::PlanPhase,
    subscription::{ConditionType, OptionKey, Reason},
};
use olm_install::{ObstacleKind, Review};
use olm_resolve::{Install, Resolution};

use super::{
    batches::{self, Reviews},
    content::{self, Missing},
    draft::{Cause, Draft, plan_of},
    limits::Limits,
    plans, rollback,
};
use crate::{
    namespace::Namespace,
    timing::{self, Backoff},
};

/// For this long, a source that cannot be read holds up every Subscription that sees it, as it does upstream. Most
/// sources are back by then. After that it holds only the Subscriptions whose answer it could change.
const SOURCE_GRACE: Duration = Duration::from_secs(30);
/// For an obstacle whose end no watch shows, such as a conversion webhook that is down.
const REVIEW_AGAIN: Backoff = Backoff::seconds(5, 600);

pub fn advance(namespace: &Namespace, drafts: &mut [Draft]) {
    plans::keep_unpacked(namespace, drafts);
    if let Some(message) = source_in_grace(namespace) {
        return wait_for_source(drafts, &message);
    }
    for draft in drafts.iter_mut() {
        draft.clear(ConditionType::ResolutionFailed);
        draft.clear(ConditionType::BundleUnpacking);
        // A rollback's plan is not made here, so what has been said of that plan stays.
        if rollback::undoing(namespace, draft).is_none() {
            draft.clear(ConditionType::BundleUnpackFailed);
        }
        draft.clear(ConditionType::InstallPlanReview);
        draft.withheld = Some(Vec::new());
        draft.history.held_bundles.clear();
    }
    let mut limits = Limits::new(namespace, drafts);
    // Each round that does not end the loop holds a Subscription, passes a bundle over or finds an API.
    loop {
        let Some(resolution) = namespace.context.cluster.resolve(limits.request(namespace, drafts)) else { return };
        match find_foreign_apis(namespace, drafts, &resolution, &mut limits) {
            None => return,
            Some(true) => continue,
            Some(false) => {}
        }
        if let Some(reviews) = review_all(namespace, drafts, &resolution, &mut limits) {
            record(namespace, drafts, &resolution, &limits);
            return batches::advance(namespace, drafts, &resolution, &reviews);
        }
    }
}

fn source_in_grace(namespace: &Namespace) -> Option<String> {
    let excludes_global = namespace.groups.iter().any(|group| group.resolution.excludes_global);
    for source in namespace.sources.iter().filter(|it| !excludes_global || it.id.namespace() == namespace.name) {
        if let Some(feed) = &source.feed
            && let Err(cause) = feed.current()
            && let Some(since) = feed.unavailable_since
            && !namespace.context.has_come(timing::after(since, SOURCE_GRACE))
        {
            return Some(format!("error using catalogsource {}: {cause}", source.id.key));
        }
    }
    None
}

fn wait_for_source(drafts: &mut [Draft], message: &str) {
    for draft in drafts {
        // An earlier failure is left standing. Otherwise each restart would overwrite that failure and then restore it.
        let failures = [ConditionType::ResolutionFailed, ConditionType::BundleUnpackFailed];
        let has_failed = failures.into_iter().any(|type_| draft.status.condition(type_).is_some());
        if draft.status.current_csv.is_empty() && !has_failed {
            draft.set(ConditionType::ResolutionFailed, Reason::ErrorPreventedResolution, message);
        }
        draft.waits_for = Some(Cause::new(Reason::WaitingForCatalog, message));
    }
}

/// Most resolutions need nothing from outside the catalogs, so the cluster's CRDs are looked at only if a dependency
/// is missing or is about to be installed. Returns whether an API has been found that the resolver did not know of, or
/// None while a question is open.
fn find_foreign_apis(
    namespace: &Namespace,
    drafts: &[Draft],
    resolution: &Resolution,
    limits: &mut Limits,
) -> Option<bool> {
    let mut bundles = Vec::new();
    if resolution.install.iter().any(|install| install.needed_by.is_some()) {
        for install in &resolution.install {
            let source = namespace.source(&install.catalog.namespace, &install.catalog.name);
            bundles.extend(source.and_then(|it| it.last_catalog()?.package(&install.package)?.bundle(&install.bundle)));
        }
    }
    let blocked = resolution.blocked.iter().filter(|blocked| blocked.cause == olm_resolve::Cause::Unsatisfiable);
    let withheld = resolution.withheld.iter().map(|withheld| &withheld.subscription);
    let troubled: BTreeSet<_> =
        blocked.map(|blocked| &blocked.subscription).chain(withheld).map(String::as_str).collect();
    for draft in drafts.iter().filter(|draft| troubled.contains(draft.name())) {
        bundles.extend(namespace.entries_of(&draft.object).into_iter().map(|(_, bundle)| bundle));
    }
    if bundles.is_empty() {
        return Some(false);
    }
    let installed = namespace.csvs.iter().flat_map(|csv| &csv.installed.properties);
    limits.add_foreign_apis(namespace, bundles.into_iter().flat_map(|bundle| bundle.properties()).chain(installed))
}

/// Reviews the bundles that may need a plan. Returns None if that has narrowed the choice.
fn review_all(
    namespace: &Namespace,
    drafts: &mut [Draft],
    resolution: &Resolution,
    limits: &mut Limits,
) -> Option<Reviews> {
    // By the place of each bundle in the resolution, the Subscriptions that cannot go on without it.
    let mut askers = BTreeMap::<usize, Vec<usize>>::new();
    for (index, draft) in drafts.iter().enumerate() {
        if let Some(choice) = batches::choice_of(resolution, draft)
            && batches::is_open(namespace, draft, &resolution.install[choice])
        {
            for place in batches::closure(resolution, choice) {
                askers.entry(place).or_default().push(index);
            }
        }
    }

    let mut reviews = Reviews::new();
    let mut unpacking = Vec::new();
    let mut is_narrowed = false;
    for (place, askers) in askers {
        let install = &resolution.install[place];
        // If the bundle has a Subscription of its own, only that Subscription is kept from the bundle. The resolver
        // then works out what follows for the Subscriptions that depend on the bundle.
        let mut owners = askers.clone();
        owners.retain(|index| install.subscriptions.iter().any(|name| name == drafts[*index].name()));
        let concerned = if owners.is_empty() { &askers } else { &owners };
        match content::review(namespace, drafts, install) {
            Ok(review) => {
                let mut is_clear = true;
                for &index in concerned {
                    let Some(cause) = obstacle(namespace, &drafts[index], install, &review) else { continue };
                    await_change(namespace, &drafts[index], &review, cause.reason);
                    is_narrowed |= turn_down(namespace, &mut drafts[index], install, cause, limits, index);
                    is_clear = false;
                }
                reviews.extend(is_clear.then_some((place, review)));
            }
            Err(Missing::Soon) => unpacking.extend(askers),
            Err(stuck) => {
                for &index in concerned {
                    let draft = &mut drafts[index];
                    let limits = &mut limits.subscriptions[index];
                    draft.keep_unpacked(install);
                    if let Missing::Broken(cause) = &stuck
                        && install.is_upgrade
                        && rollback::version_if_patched(namespace, draft, &install.bundle).is_some()
                    {
                        let cause =
                            Cause::new(cause.reason, format!("{} cannot be read: {}", install.bundle, cause.message));
                        is_narrowed |= limits.passed_over.insert(install.bundle.clone(), cause).is_none();
                    } else {
                        stuck.report(draft);
                        is_narrowed |= !std::mem::replace(&mut limits.is_held, true);
                    }
                }
            }
        }
    }
    if is_narrowed {
        return None;
    }
    for index in unpacking {
        Missing::Soon.report(&mut drafts[index]);
    }
    Some(reviews)
}

/// What keeps a bundle from getting a plan, and the command that lifts it.
fn obstacle(namespace: &Namespace, draft: &Draft, install: &Install, review: &Review) -> Option<Cause> {
    let bundle = &install.bundle;
    let lift = |key| format!("; {} goes on regardless", draft.annotate_command(key, bundle));
    for (kind, reason, remedy) in [
        (ObstacleKind::CannotRun, Reason::CannotRun, String::new()),
        (ObstacleKind::SharedCrd, Reason::SharedCrd, String::new()),
        (ObstacleKind::DataLoss, Reason::DataLoss, lift(OptionKey::AcceptDataLoss)),
        (ObstacleKind::ForeignObject, Reason::ForeignObject, lift(OptionKey::TakeOwnership)),
        (ObstacleKind::RefusedCrd, Reason::DataLoss, String::new()),
    ] {
        // Upstream's clients expect a refused CRD to fail a plan. Upstream knows no step back, so that is held instead.
        if kind == ObstacleKind::RefusedCrd && !content::is_downgrade(namespace, install) {
            continue;
        }
        let found = review.obstacles_of(kind);
        if !found.is_empty() {
            return Some(Cause::new(reason, format!("{bundle} is not installed: {}{remedy}", found.join("; "))));
        }
    }
    None
}

/// Sees to it that a bundle which has been turned down is reviewed again once its obstacles may have gone.
fn await_change(namespace: &Namespace, draft: &Draft, review: &Review, reason: Reason) {
    let context = namespace.context;
    if reason == Reason::CannotRun {
        // Nothing announces an upgrade of the cluster.
        return context.wake_at(timing::after(context.now, context.settings.interval));
    }
    for blocker in review.obstacles.iter().flat_map(|obstacle| &obstacle.blockers) {
        context.watch(blocker);
    }
    if review.can_change_unseen() {
        let withheld = draft.object.condition(ConditionType::UpgradeWithheld);
        let since = withheld.and_then(|condition| condition.last_transition_time.as_ref());
        context.wake_at(REVIEW_AGAIN.next_try(since.map_or(context.now, |time| time.0), context.now));
    }
}

/// Keeps a Subscription from a bundle. Returns whether that is news to the resolver.
fn turn_down(
    namespace: &Namespace,
    draft: &mut Draft,
    install: &Install,
    cause: Cause,
    limits: &mut Limits,
    index: usize,
) -> bool {
    draft.keep_unpacked(install);

    // An upgrade may have a fix, and a version that cannot run may have an older version that can. Nobody would want an
    // older version installed only because some object is in the way.
    let limits = &mut limits.subscriptions[index];
    let is_own = install.subscriptions.iter().any(|name| name == draft.name());
    let is_an_upgrade = install.is_upgrade && !content::is_downgrade(namespace, install);
    if is_own && (is_an_upgrade || cause.reason == Reason::CannotRun) {
        return limits.passed_over.insert(install.bundle.clone(), cause).is_none();
    }
    draft.withhold(cause.reason, cause.message.clone());
    draft.waits_for = Some(cause);
    !std::mem::replace(&mut limits.is_held, true)
}

/// Puts what the resolver has found into the drafts.
fn record(namespace: &Namespace, drafts: &mut [Draft], resolution: &Resolution, limits: &Limits) {
    for (draft, limits) in drafts.iter_mut().zip(&limits.subscriptions) {
        let name = draft.name().to_owned();
        if let Some(adopted) = resolution.adopted.iter().find(|adopted| adopted.subscription == name) {
            draft.status.installed_csv.clone_from(&adopted.csv);
            if plan_of(namespace, draft).is_none_or(|it| matches!(it.phase(), PlanPhase::Complete | PlanPhase::Failed))
            {
                draft.forget_plan();
                draft.settle_at(&adopted.csv);
            }
        }
        if let Some(blocked) = resolution.blocked.iter().find(|blocked| blocked.subscription == name) {
            if let Some(reason) = blocked.cause.reason() {
                draft.set(ConditionType::ResolutionFailed, reason, &blocked.message);
            } else if blocked.cause == olm_resolve::Cause::OperatorGroup {
                draft.waits_for = Some(Cause::new(Reason::NoSingleOperatorGroup, &blocked.message));
            }
        }
        if let Some(withheld) = resolution.withheld.iter().find(|withheld| withheld.subscription == name) {
            let reason = limits.reason_for(&withheld.bundle).unwrap_or(Reason::NewerVersionExists);
            // The resolver shortens long messages, and the end of a review's has the command.
            let whole =
                limits.passed_over.get(&withheld.bundle).filter(|it| !withheld.message.starts_with(&it.message));
            draft.withhold(reason, whole.map_or(&withheld.message, |cause| &cause.message));
        }
    }
}
