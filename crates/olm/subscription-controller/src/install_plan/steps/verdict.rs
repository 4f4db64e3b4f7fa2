//! What the installer's decision means for the steps and the status of a plan.

use olm_api::{
    install_plan::{Step, StepStatus},
    subscription::OptionKey,
};
use olm_install::{Change, Lack, ObstacleKind, Refusal, Warning};
use olm_subscription_plan::install_plan::StepFailure;

use super::{Decided, is_due};
use crate::bundle::Reference;

/// Gives a status to the steps that needed no write.
pub(super) fn conclude(decided: &Decided, steps: &mut [Step]) {
    let revision = &decided.revision;
    for ((kind, name), places) in &decided.places {
        let is_it = |id: &olm_install::ObjectId| id.api.kind == *kind && id.name == *name;
        if revision.deferred.iter().any(is_it) {
            continue;
        }
        let is_skipped = revision.warnings.iter().any(|it| matches!(it, Warning::Skipped(id) if is_it(id)));
        for &index in places {
            if is_due(&steps[index]) {
                // What is neither written nor skipped is made by Kubernetes or by the CSV's controller.
                steps[index].status = if is_skipped { StepStatus::NotCreated } else { StepStatus::Present };
            }
        }
    }
}

/// Whether the new CSV is created although its bundle is refused. It cannot start without the rest of its bundle, so its
/// predecessor stays in charge.
///
/// Upstream's clients look at that CSV to see that the operator holds its upgrade. Upstream's suite also wants it after a
/// refused CRD, for bundles that are inline. A bundle from an image leaves nothing behind then.
pub(super) fn shows_its_csv(decided: &Decided, steps: &[Step]) -> bool {
    let Decided { revision, places, .. } = decided;
    let is_inline = places.values().flatten().all(|index| Reference::of(&steps[*index].resource.manifest).is_none());
    let is_expected = |refusal: &Refusal| {
        let is_refused_crd = refusal.obstacle_kind() == Some(ObstacleKind::RefusedCrd);
        matches!(refusal, Refusal::NotUpgradeable(..)) || (is_refused_crd && is_inline)
    };
    let goes_back = matches!(revision.change, Change::Downgrade(_));
    !revision.refusals.is_empty() && revision.refusals.iter().all(is_expected) && !goes_back
}

/// Everything that speaks against the plan's bundles, if anything does.
pub(super) fn failure(all: &[Decided], steps: &[Step]) -> Option<StepFailure> {
    let mut messages = Vec::new();
    let mut is_only_waiting = true;
    for Decided { bundle, revision, places } in all {
        for refusal in &revision.refusals {
            is_only_waiting &= matches!(refusal, Refusal::NotUpgradeable(..));
            let Refusal::KindMissing(id, Lack::NotServed) = refusal else {
                let mut message = refusal.describe(bundle);
                if matches!(refusal, Refusal::ResourcesFail { .. } | Refusal::ResourcesUnreadable { .. }) {
                    let option = format!("{}={}", OptionKey::AcceptDataLoss, bundle.name());
                    message += &format!("; the annotation {option} on the Subscription goes on regardless");
                }
                messages.push(message);
                continue;
            };
            // Upstream's words have the step's group and version, and not the manifest's.
            for index in places.get(&(id.api.kind.clone(), id.name.clone())).into_iter().flatten() {
                let olm_api::install_plan::StepResource { group, version, kind, name, .. } = &steps[*index].resource;
                messages.push(format!(
                    "api-server resource not found installing {kind} {name}: GroupVersionKind {group}/{version}, \
                     Kind={kind} not found on the cluster. Install what serves that API, and the plan goes on by itself"
                ));
            }
        }
        is_only_waiting &= revision.flaws.is_empty();
        messages
            .extend(revision.flaws.iter().map(|flaw| format!("error creating {}: {}", flaw.manifest, flaw.message)));
    }
    // An operator may hold its upgrade for as long as it likes. Like a missing right, that never fails the plan.
    (!messages.is_empty()).then(|| StepFailure { message: messages.join("; "), can_wait: is_only_waiting })
}
