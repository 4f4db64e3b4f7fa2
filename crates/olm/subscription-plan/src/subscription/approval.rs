//! Whether a bundle needs a person's approval, and why.

use kube_core::ResourceExt;
use olm_api::{install_plan::Approval, names, policy::ApprovalFor};
use olm_install::{Review, Risk};
use olm_resolve::Install;

use super::draft::Draft;
use crate::namespace::Namespace;

/// Why a Subscription's next bundle needs an approval. `reviews` are those of the bundle and of its new dependencies.
pub fn cause(
    namespace: &Namespace,
    drafts: &[Draft],
    draft: &Draft,
    install: &Install,
    reviews: &[&Review],
) -> Option<String> {
    if draft.options.approval == Approval::Manual {
        return Some(format!("Subscription {} is Manual", draft.name()));
    }
    if draft.history.frozen_at.is_some() {
        return Some(format!("Subscription {} was waiting for an approval when this release took over", draft.name()));
    }
    if let Some(manual) = manual_dependent(namespace, drafts, draft) {
        return Some(format!("it was installed for Subscription {}, which is Manual", manual.name()));
    }
    let installed = namespace.csv(&draft.status.installed_csv).filter(|_| install.is_upgrade)?;
    let version = install.version.as_deref().and_then(|version| versions::parse_lenient(version).ok());
    let has_risk = |risk| reviews.iter().any(|review| review.risks.contains(&risk));
    for (kind, applies, what) in [
        (ApprovalFor::Any, true, "every upgrade"),
        (ApprovalFor::NewRights, has_risk(Risk::NewRights), "an upgrade that gains rights"),
        (
            ApprovalFor::MajorVersion,
            version.is_none_or(|it| it.major != installed.version().major),
            "another major version",
        ),
        (ApprovalFor::NoWayBack, has_risk(Risk::NoWayBack), "an upgrade that cannot be undone"),
    ] {
        if applies && let Some(policy) = namespace.rules.wants_approval(draft.package(), kind) {
            return Some(format!("UpgradePolicy {policy} wants an approval for {what}"));
        }
    }
    None
}

/// A Manual Subscription that needs the operator of `draft`, directly or through other generated Subscriptions. Nobody
/// chose the approval mode of a generated Subscription, so it inherits the mode of its dependents.
fn manual_dependent<'a>(namespace: &Namespace, drafts: &'a [Draft], draft: &'a Draft) -> Option<&'a Draft> {
    let mut reached = vec![draft];
    let mut next = 0;
    while let Some(&dependency) = reached.get(next) {
        next += 1;
        if dependency.options.approval == Approval::Manual {
            return Some(dependency);
        }
        let is_generated = dependency.object.annotations().contains_key(names::GENERATED_BY);
        let Some(provider) = namespace.csv(&dependency.status.installed_csv).filter(|_| is_generated) else { continue };
        for other in drafts {
            let needs_it = namespace.csv(&other.status.installed_csv).is_some_and(|csv| csv.depends_on(provider));
            if needs_it && reached.iter().all(|seen| seen.id != other.id) {
                reached.push(other);
            }
        }
    }
    None
}
