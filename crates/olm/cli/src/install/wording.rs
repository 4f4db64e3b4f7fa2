//! A plan in words.

use olm_install::{Action, Bundle, Change, Flaw, Lack, ObjectId, Refusal, Revision, Step};

use crate::installed::subscribed;
use crate::terminal;

pub fn headline(plan: &Revision, bundle: &Bundle, namespace: &str) -> String {
    let Bundle { package, version, .. } = bundle;
    let what = match &plan.change {
        Change::Downgrade(from) => format!("Downgrading {package} from {from} to"),
        Change::Upgrade(from) => format!("Upgrading {package} from {from} to"),
        Change::Install => format!("Installing {package}"),
    };
    format!("{what} {version} in namespace {namespace}, watching {}", plan.targets)
}

/// The verb for a step, before and after it is taken. A step that is only bookkeeping has no verb.
fn verbs(step: &Step) -> Option<[&'static str; 2]> {
    match step.action {
        Action::Create => Some(["create", "created"]),
        Action::Update => Some(["update", "updated"]),
        Action::Recreate => Some(["recreate", "recreated"]),
        Action::Keep => Some(["keep", "kept"]),
        Action::Delete => Some(["delete", "deleted"]),
        Action::Relink => None,
    }
}

fn print(verb: &str, object: &ObjectId) {
    terminal::print(format_args!("  {verb:<9} {object}"));
}

/// Prints what would be done.
pub fn print_steps(plan: &Revision) {
    let print_step = |step: &Step| verbs(step).into_iter().for_each(|[verb, _]| print(verb, &step.object.id()));
    plan.steps.iter().for_each(print_step);
    if let Some(predecessor) = &plan.replaces {
        print("replace", predecessor);
    }
    plan.after_success.iter().for_each(print_step);
}

pub fn print_done(step: &Step) {
    if let Some([_, verb]) = verbs(step) {
        print(verb, &step.object.id());
    }
}

/// A refusal, and what to do about it. `locate` puts the file and line of a flaw before a message.
pub fn refusal(refusal: &Refusal, bundle: &Bundle, locate: impl Fn(&Flaw, &str) -> String) -> String {
    let cause = refusal.describe(bundle);
    let remedy = match refusal {
        Refusal::Subscribed(subscription) => return subscribed(subscription, &bundle.package),
        Refusal::Rejected(_, flaw) => return locate(flaw, &cause),
        Refusal::Overlaps(other) => &format!(
            "upgrade that one with -n {}, or give each its own --watch-namespaces and use --allow-shared",
            other.namespace.as_deref().unwrap_or_default()
        ),
        Refusal::BeingDeleted(_) => "try again once it is gone",
        Refusal::NotUpgradeable(..) => "try again later, or add Upgradeable=True to its OperatorCondition's overrides",
        Refusal::UnsupportedTargets(_) => "change --watch-namespaces",
        Refusal::TargetsRequired => "name what it should watch with --watch-namespaces",
        Refusal::NoCommonTargets => "give it a namespace of its own",
        Refusal::SeveralGroups(_) => "delete all but one",
        Refusal::GroupUnsuitable { can_change: true, .. } => "change that with --watch-namespaces",
        Refusal::GroupUnsuitable { .. } | Refusal::GroupDiffers { .. } => "edit it, or use another namespace",
        Refusal::Downgrade(_) | Refusal::UnknownVersion(_) => "--allow-downgrade does it anyway",
        Refusal::SharesCrds { already: false, .. } => "--allow-shared installs it here too, on the same CRDs",
        Refusal::SharesCrds { already: true, .. } => "--allow-shared changes them for both",
        Refusal::Unmet(..) => "add its bundle, or use --skip-needs",
        Refusal::KindMissing(_, Lack::NotServed) => "install that API, or use --skip-needs",
        Refusal::LosesFields { .. } => "take these fields out of the objects, or use --skip-crd-check",
        Refusal::ResourcesFail { .. } | Refusal::ResourcesUnreadable { .. } => "--skip-crd-check goes on regardless",
        Refusal::NotOurs(..) => "--take-ownership overwrites it",
        Refusal::CarriedTwice(..) => "--take-ownership lets them share it",
        Refusal::ModeMissing(_)
        | Refusal::Paused(_)
        | Refusal::OwnerMissing(_)
        | Refusal::KubernetesTooOld(_)
        | Refusal::KindMissing(..)
        | Refusal::DropsStoredVersion { .. }
        | Refusal::ChangesIdentity { .. }
        | Refusal::CrdWouldGoBack { .. }
        | Refusal::NameTaken(..) => return cause,
    };
    format!("{cause}; {remedy}")
}
