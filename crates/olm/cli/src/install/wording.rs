//! A plan in words.

// The enums may grow, so each match ends in a wildcard. This keeps a variant that exists from falling into it.
#![warn(clippy::wildcard_enum_match_arm)]

use olm_api::names;
use olm_install::{Action, Bundle, Change, Flaw, Lack, Need, ObjectId, Owner, Plan, Refusal, Step, Warning};

use crate::installed::subscribed;
use crate::terminal;

pub fn headline(plan: &Plan, bundle: &Bundle, namespace: &str) -> String {
    let Bundle { package, version, .. } = bundle;
    let what = match &plan.change {
        Change::Downgrade(from) => format!("Downgrading {package} from {from} to"),
        Change::Upgrade(from) => format!("Upgrading {package} from {from} to"),
        Change::Install => format!("Installing {package}"),
        other => format!("{other:?} {package}"),
    };
    format!("{what} {version} in namespace {namespace}, watching {}", plan.targets)
}

/// The verb for a step, before and after it is taken. One that is only bookkeeping has none.
fn verbs(step: &Step) -> Option<[&'static str; 2]> {
    match step.action {
        Action::Create => Some(["create", "created"]),
        Action::Update => Some(["update", "updated"]),
        Action::Keep => Some(["keep", "kept"]),
        Action::Delete => Some(["delete", "deleted"]),
        Action::Relink => None,
        _ => Some(["change", "changed"]),
    }
}

fn print(verb: &str, object: &ObjectId) {
    terminal::print(format_args!("  {verb:<9} {object}"));
}

/// Prints what would be done.
pub fn print_steps(plan: &Plan) {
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
pub fn refusal(refusal: &Refusal, bundle: &Bundle, namespace: &str, locate: impl Fn(&Flaw, &str) -> String) -> String {
    let (name, Bundle { package, version, .. }) = (bundle.name(), bundle);
    let modes = bundle.csv.spec.install_modes.iter().filter(|mode| mode.supported).map(|mode| mode.type_.as_str());
    let supported = format!("{name} supports only {}", modes.collect::<Vec<_>>().join(", "));
    let taken = |other| format!("the package {package} is already installed as {}", csv(other));
    match refusal {
        Refusal::BeingDeleted(object) => format!("{object} is being deleted; try again once it is gone"),

        Refusal::UnsupportedTargets(asked) => {
            format!("{supported}, so it cannot watch {asked}; change --watch-namespaces")
        }
        Refusal::TargetsRequired => format!("{supported}; name what it should watch with --watch-namespaces"),
        Refusal::NoCommonTargets => {
            format!("{supported}, which does not suit the other bundles; give it a namespace of its own")
        }
        Refusal::SeveralGroups(names) => {
            format!("namespace {namespace} has several OperatorGroups ({}); delete all but one", names.join(", "))
        }
        Refusal::GroupDiffers { group, current, asked } => format!(
            "the {group} watches {current}, not {asked}, and is not this package's alone; {}",
            group_advice(false)
        ),
        Refusal::GroupUnsuitable { group, current, can_change } if current.is_empty() => {
            format!("the {group} selects no namespace; {}", group_advice(*can_change))
        }
        Refusal::GroupUnsuitable { group, current, can_change } => {
            format!("the {group} watches {current}, but {supported}; {}", group_advice(*can_change))
        }

        Refusal::Downgrade(newer) => {
            format!("{} would be downgraded to {version}; --allow-downgrade does it anyway", csv(newer))
        }
        Refusal::UnknownVersion(other) => format!(
            "the version of {} cannot be read, so {version} may be a downgrade; --allow-downgrade does it anyway",
            csv(other)
        ),
        Refusal::Paused(paused) => format!(
            "{} is paused; `kubectl annotate csv -n {} {} {}-` resumes it",
            csv(paused),
            paused.namespace.as_deref().unwrap_or_default(),
            paused.name,
            names::PAUSED
        ),
        Refusal::Subscribed(subscription) => subscribed(subscription, package),
        Refusal::Overlaps(other) => format!(
            "{}, and the two would watch the same namespaces; upgrade that one with -n {}, or give each its own \
             --watch-namespaces and use --allow-shared",
            taken(other),
            other.namespace.as_deref().unwrap_or_default()
        ),
        Refusal::SharesCrds { with, already: false } => {
            format!("{}; --allow-shared installs it here too, on the same CRDs", taken(with))
        }
        Refusal::SharesCrds { with, .. } => {
            format!("{}, on the same CRDs; --allow-shared changes them for both", taken(with))
        }

        Refusal::KubernetesTooOld(server) => {
            let minimum = &bundle.csv.spec.min_kube_version;
            format!("{name} needs Kubernetes {minimum} or later, and the cluster runs {server}")
        }
        Refusal::Unmet(need, lack) => format!("{}; add its bundle, or use --skip-needs", unmet(name, need, lack)),
        Refusal::KindMissing(object, Lack::Unavailable(error)) => {
            format!("{object}: its API does not answer ({error})")
        }
        Refusal::KindMissing(object, _) => format!("{}; install that API, or use --skip-needs", unserved(object)),

        Refusal::DropsStoredVersion { crd, version } => format!(
            "the new CRD {crd} drops the stored version {version}; first rewrite its objects in a version that stays, \
             and remove {version} from the CRD's status.storedVersions"
        ),
        Refusal::ResourceFails { crd, version, object, violation } => {
            let loss = if violation.is_pruned { " any more, so its value would be lost" } else { "" };
            format!(
                "{object} would fail version {version} of the new CRD {crd}: {}{loss}; fix it, or use --skip-crd-check",
                violation.message
            )
        }
        Refusal::MoreResourcesFail { crd, count } => format!("{count} more objects would fail the new CRD {crd}"),
        Refusal::ResourcesUnreadable { crd, lack } => {
            let why = if let Lack::Unavailable(error) = lack { error } else { "their stored version is not served" };
            format!("the objects of {crd} cannot be checked ({why}); --skip-crd-check goes on")
        }

        Refusal::NotOurs(object, owner) => format!("{object} {}; --take-ownership overwrites it", whose(owner)),
        Refusal::NameTaken(object, owner) => format!("{object} {}; remove it first", whose(owner)),
        Refusal::Rejected(object, flaw) => locate(flaw, &format!("writing {object}: {}", flaw.message)),
        Refusal::CarriedTwice(object, [first, second]) => {
            format!("both {first} and {second} carry {object}; --take-ownership lets them share it")
        }
        other => format!("{other:?}"),
    }
}

pub fn warning(warning: &Warning, bundle: &Bundle, namespace: &str) -> String {
    match warning {
        Warning::TargetMissing(target) => format!("the watched namespace {target} does not exist"),
        Warning::Unmet(need, lack) => unmet(bundle.name(), need, lack),
        Warning::Skipped(object) => format!("skipping {}", unserved(object)),
        Warning::UncheckedRules { crd, objects } => {
            format!("the CRD {crd} gains CEL rules, which its {objects} object(s) were not checked against")
        }
        Warning::SubjectMoved { binding, account } => {
            format!("{binding} names the {account}; it is bound to the operator's own in namespace {namespace} instead")
        }
        Warning::SubjectElsewhere { binding, account } => {
            format!(
                "{binding} names the {account}, so the operator's own in namespace {namespace} does not get its role"
            )
        }
        Warning::EditOverwritten(object, path) => {
            format!("{} of {object} was edited, but the bundle changes it too, and its value is used", path.join("."))
        }
        Warning::EditKept(object, path) => format!(
            "{} of {object} was edited, and stays; what the previous bundle had is not known, so compare it with this one",
            path.join(".")
        ),
        other => format!("{other:?}"),
    }
}

fn csv(id: &ObjectId) -> String {
    format!("{} in namespace {}", id.name, id.namespace.as_deref().unwrap_or_default())
}

fn group_advice(can_change: bool) -> &'static str {
    if can_change { "change that with --watch-namespaces" } else { "edit it, or use another namespace" }
}

fn unmet(name: &str, need: &Need, lack: &Lack) -> String {
    let need = match need {
        Need::Api(api) => format!("the API {} ({})", api.kind, api.api_version),
        Need::Package(package, range) => format!("the package {package} {range}"),
        other => format!("{other:?}"),
    };
    let lack = match lack {
        Lack::NotServed => "which the cluster does not serve".to_owned(),
        Lack::Unavailable(error) => format!("which does not answer ({error})"),
        Lack::NotInstalled => "which is not installed".to_owned(),
        Lack::OtherVersion(other) => format!("but the cluster has {}", csv(other)),
        other => format!("{other:?}"),
    };
    format!("{name} needs {need}, {lack}")
}

fn unserved(object: &ObjectId) -> String {
    format!("{object}: the cluster does not serve {} ({})", object.api.kind, object.api.api_version)
}

fn whose(owner: &Owner) -> String {
    match owner {
        Owner::Operator(other) => format!("belongs to {}", csv(other)),
        Owner::Object(other) => format!("belongs to {other}"),
        Owner::HelmRelease(release) => format!("belongs to the Helm release {release}"),
        Owner::Tool(tool) => format!("belongs to {tool}"),
        Owner::Unknown => "exists, and is not part of this operator".to_owned(),
        other => format!("belongs to {other:?}"),
    }
}
