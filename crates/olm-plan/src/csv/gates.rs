//! Whether a CSV is a valid member of an OperatorGroup, which comes before anything else in every phase.

use std::collections::BTreeMap;

use olm_api::{
    csv::{InstallModeType, Phase, Reason},
    names,
};

use super::{claims, progress::Verdict};
use crate::{
    Blocker, World, Write, group,
    view::{Csv, GROUP, Group, Seen, View},
};

pub(crate) struct Gates {
    /// What its membership annotations should be; `None` removes one.
    pub annotations: BTreeMap<&'static str, Option<String>>,
    pub standing: Standing,
}

pub(crate) enum Standing {
    Member(Seen<Group>),
    /// The group's list of APIs has to change first.
    Claiming(Box<Write>),
    /// The group's status, or our cache of groups, is about to catch up.
    Unsettled,
    Refused(Verdict),
}

impl Gates {
    pub fn check(world: &World<'_>, csv: &View<Csv>) -> Self {
        let mut annotations = BTreeMap::new();
        let standing = sole_group(world, csv).and_then(|group| {
            annotations.insert(names::OPERATOR_GROUP, Some(group.name().to_owned()));
            annotations.insert(names::OPERATOR_NAMESPACE, Some(group.namespace().to_owned()));
            if group.targets().is_empty() {
                let standing = without_targets(world, &group);
                if matches!(standing, Standing::Refused(Verdict { reason: Reason::NoTargetNamespaces, .. })) {
                    // An empty list would mean all namespaces.
                    annotations.insert(names::TARGET_NAMESPACES, None);
                }
                return Err(standing);
            }
            let mut targets = group.targets().to_vec();
            targets.sort_unstable();
            annotations.insert(names::TARGET_NAMESPACES, Some(targets.join(",")));
            install_modes(csv, &group).map_err(Standing::Refused)?;
            Ok(claims::check(world, csv, group))
        });
        Self { annotations, standing: standing.unwrap_or_else(|standing| standing) }
    }
}

/// Whether a CSV with this reason was turned away at a gate.
pub(crate) fn is_gate(reason: Reason) -> bool {
    recovery(reason).is_some()
}

/// What to say when a CSV that was turned away for `reason` gets through.
pub(super) fn recovery(reason: Reason) -> Option<&'static str> {
    match reason {
        Reason::NoOperatorGroup
        | Reason::TooManyOperatorGroups
        | Reason::NoTargetNamespaces
        | Reason::InvalidInstallModes
        | Reason::UnsupportedOperatorGroup => Some("InstallModes now support target namespaces"),
        Reason::InterOperatorGroupOwnerConflict => Some("OperatorGroup no longer intersecting with conflicting owner"),
        Reason::CannotModifyStaticOperatorGroupProvidedApis => {
            Some("static OperatorGroup and intersecting groups now support providedAPIs")
        }
        _ => None,
    }
}

fn failed(reason: Reason, message: impl Into<String>) -> Verdict {
    Verdict::new(Phase::Failed, reason, message)
}

fn sole_group(world: &World<'_>, csv: &View<Csv>) -> Result<Seen<Group>, Standing> {
    let namespace = format!("Namespace {}", csv.namespace());
    if let Some(fault) = unusable(csv) {
        let blocker = Blocker::new(csv.meta.target(), format!("is invalid: {fault}"), "correct its spec");
        let verdict = failed(Reason::InvalidInstallStrategy, format!("install strategy invalid: {fault}"));
        return Err(Standing::Refused(verdict.meaning(blocker)));
    }
    let verdict = match &world.within(GROUP, csv.namespace())[..] {
        [group] => return Ok(group.clone()),
        // A group and a CSV are often created together, and their watches keep no common order.
        [] if csv.reason != Reason::NoOperatorGroup && world.cluster.has_group_live(csv.namespace()) => {
            return Err(Standing::Unsettled);
        }
        [] => failed(Reason::NoOperatorGroup, "csv in namespace with no operatorgroups").because([Blocker::new(
            namespace,
            "needs an OperatorGroup",
            "create one OperatorGroup there, with the namespaces that the operator should watch",
        )]),
        groups => {
            let names = groups.iter().map(|group| group.name()).collect::<Vec<_>>().join(", ");
            let message = "csv created in namespace with multiple operatorgroups, can't pick one automatically";
            let blocker = Blocker::new(namespace, format!("has OperatorGroups {names}"), "delete all but one of them");
            failed(Reason::TooManyOperatorGroups, message).because([blocker])
        }
    };
    Err(Standing::Refused(verdict))
}

/// Why we cannot even tell which APIs it provides.
fn unusable(csv: &Csv) -> Option<String> {
    let dotless = csv.spec.crds.owned.iter().chain(&csv.spec.crds.required).find(|crd| !crd.name.contains('.'));
    csv.malformed.clone().or_else(|| Some(format!("the CRD name {:?} is not <plural>.<group>", dotless?.name)))
}

fn without_targets(world: &World<'_>, group: &View<Group>) -> Standing {
    match group::targets(world, group) {
        Ok(targets) if targets.is_empty() => {
            let message = "no targetNamespaces are matched operatorgroups namespace selection";
            let step = "label a namespace to match its selector, or change the selector";
            let blocker = Blocker::new(group.meta.target(), "selects no namespace", step);
            Standing::Refused(failed(Reason::NoTargetNamespaces, message).because([blocker]))
        }
        Ok(_) => Standing::Unsettled,
        Err(blocker) => Standing::Refused(
            Verdict::new(Phase::Pending, Reason::RequirementsUnknown, "requirements not yet checked")
                .because([blocker]),
        ),
    }
}

fn install_modes(csv: &View<Csv>, group: &View<Group>) -> Result<(), Verdict> {
    use InstallModeType::{AllNamespaces, MultiNamespace, OwnNamespace, SingleNamespace, Unknown};

    let modes = &csv.spec.install_modes;
    let repeats = |kind| kind != Unknown && modes.iter().filter(|mode| mode.type_ == kind).count() > 1;
    if let Some(mode) = modes.iter().find(|mode| repeats(mode.type_)) {
        let message = format!("InstallMode list contains duplicates, cannot make set: {} is listed twice", mode.type_);
        let blocker =
            Blocker::new(csv.meta.target(), format!("lists the install mode {} twice", mode.type_), "list each once");
        return Err(failed(Reason::InvalidInstallModes, message).meaning(blocker));
    }

    let targets = group.targets();
    let own = targets.iter().any(|target| target == csv.namespace()).then(|| (OwnNamespace, "own namespace".into()));
    let others: Option<(_, String)> = match targets {
        _ if group.is_global() => Some((AllNamespaces, "all namespaces".into())),
        [_] if own.is_some() => None,
        [_] => Some((SingleNamespace, "one namespace".into())),
        _ => Some((MultiNamespace, format!("{} namespaces", targets.len()))),
    };
    let supported: Vec<_> = modes.iter().filter(|mode| mode.supported).map(|mode| mode.type_).collect();
    let Some((mode, scope)) = others.into_iter().chain(own).find(|(mode, _)| !supported.contains(mode)) else {
        return Ok(());
    };
    let supported = supported.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let supported = if supported.is_empty() { "no mode" } else { &supported };
    let problem = format!("needs {mode}, and the CSV supports {supported}");
    let step = "change the group's targets to fit, or install into another namespace";
    let message = format!("{mode} InstallModeType not supported, cannot configure to watch {scope}");
    Err(failed(Reason::UnsupportedOperatorGroup, message).because([Blocker::new(group.meta.target(), problem, step)]))
}
