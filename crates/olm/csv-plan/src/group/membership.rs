//! Whether a CSV is a valid member of an OperatorGroup, which comes before anything else in every phase.

use std::collections::BTreeMap;

use olm_api::{
    Targets,
    csv::{InstallModeType, Phase, Reason},
    names, validity,
};

use super::{claims, targets};
use crate::{
    Blocker, Inputs, Write,
    plan::CsvState,
    view::{Cached, Csv, GROUP, Group, View},
};

pub(crate) struct MembershipCheck {
    /// What the CSV's membership annotations should be. `None` removes the annotation.
    pub annotations: BTreeMap<&'static str, Option<String>>,
    pub membership: Membership,
}

pub(crate) enum Membership {
    Member(Cached<Group>),
    /// The group's list of APIs has to change first.
    Claiming(Box<Write>),
    /// The group's status, or our cache of groups, is about to catch up.
    Unsettled,
    Refused(CsvState),
}

impl MembershipCheck {
    pub fn check(inputs: &Inputs<'_>, csv: &View<Csv>) -> Self {
        let group = match sole_group(inputs, csv) {
            Ok(group) => group,
            Err(membership) => return Self { annotations: BTreeMap::new(), membership },
        };
        let mut annotations = BTreeMap::from([
            (names::OPERATOR_GROUP, Some(group.name().to_owned())),
            (names::OPERATOR_NAMESPACE, Some(group.namespace().to_owned())),
        ]);
        if group.targets.is_empty() {
            let membership = without_targets(inputs, &group);
            if matches!(membership, Membership::Refused(CsvState { reason: Reason::NoTargetNamespaces, .. })) {
                // An empty list would mean all namespaces.
                annotations.insert(names::TARGET_NAMESPACES, None);
            }
            return Self { annotations, membership };
        }
        annotations.insert(names::TARGET_NAMESPACES, Some(group.targets.to_wire().join(",")));
        let membership = match install_modes(csv, &group) {
            Ok(()) => claims::check(inputs, csv, group),
            Err(state) => Membership::Refused(state),
        };
        Self { annotations, membership }
    }
}

/// Whether a CSV with this reason was refused membership.
pub(crate) fn is_membership_failure(reason: Reason) -> bool {
    recovery(reason).is_some()
}

/// What to say when a CSV that was refused for `reason` becomes a member after all.
pub(crate) fn recovery(reason: Reason) -> Option<&'static str> {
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

fn failed(reason: Reason, message: impl Into<String>) -> CsvState {
    CsvState::new(Phase::Failed, reason, message)
}

fn sole_group(inputs: &Inputs<'_>, csv: &View<Csv>) -> Result<Cached<Group>, Membership> {
    let namespace = format!("Namespace {}", csv.namespace());
    if let Some(fault) = unusable(csv) {
        let blocker = Blocker::new(csv.meta.target(), format!("is invalid: {fault}"), "correct its spec");
        let state = failed(Reason::InvalidInstallStrategy, format!("install strategy invalid: {fault}"));
        return Err(Membership::Refused(state.meaning(blocker)));
    }
    let state = match &inputs.within(GROUP, csv.namespace())[..] {
        [group] => return Ok(group.clone()),
        // A group and a CSV are often created together, and their watches keep no common order.
        [] if csv.reason != Reason::NoOperatorGroup && inputs.cluster.has_group_live(csv.namespace()) => {
            return Err(Membership::Unsettled);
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
    Err(Membership::Refused(state))
}

/// The fault in a CSV's spec that keeps us from telling which APIs the CSV provides.
fn unusable(csv: &Csv) -> Option<String> {
    if csv.malformed.is_some() {
        return csv.malformed.clone();
    }
    if let Some(crd) = csv.spec.crds.owned.iter().chain(&csv.spec.crds.required).find(|crd| !crd.name.contains('.')) {
        return Some(format!("the CRD name {:?} is not <plural>.<group>", crd.name));
    }
    // The group's annotation would not read back as it was written, so the claim would be made again and again.
    let unlistable = csv.provided_apis().into_iter().find(|api| api.contains(',') || api.trim() != api)?;
    Some(format!("the owned API {unlistable:?} has a stray space or comma in its name, version or kind"))
}

fn without_targets(inputs: &Inputs<'_>, group: &View<Group>) -> Membership {
    match targets(inputs, group) {
        Ok(targets) if targets.is_empty() => {
            let message = "no targetNamespaces are matched operatorgroups namespace selection";
            let step = "label a namespace to match its selector, or change the selector";
            let blocker = Blocker::new(group.meta.target(), "selects no namespace", step);
            Membership::Refused(failed(Reason::NoTargetNamespaces, message).because([blocker]))
        }
        Ok(_) => Membership::Unsettled,
        Err(blocker) => Membership::Refused(
            CsvState::new(Phase::Pending, Reason::RequirementsUnknown, "requirements not yet checked")
                .because([blocker]),
        ),
    }
}

fn install_modes(csv: &View<Csv>, group: &View<Group>) -> Result<(), CsvState> {
    let modes = &csv.spec.install_modes;
    if let Some(mode) = validity::repeated_install_mode(modes).map(|at| &modes[at]) {
        let message = format!("InstallMode list contains duplicates, cannot make set: {} is listed twice", mode.type_);
        let blocker =
            Blocker::new(csv.meta.target(), format!("lists the install mode {} twice", mode.type_), "list each once");
        return Err(failed(Reason::InvalidInstallModes, message).meaning(blocker));
    }

    let Some(mode) = group.targets.unsupported_mode(csv.namespace(), modes) else { return Ok(()) };
    let scope = match mode {
        _ if group.targets == Targets::All => "all namespaces".into(),
        InstallModeType::OwnNamespace => "own namespace".into(),
        InstallModeType::SingleNamespace => "one namespace".into(),
        _ => format!("{} namespaces", group.targets.named().count()),
    };
    let supported: Vec<_> = modes.iter().filter(|mode| mode.supported).map(|mode| mode.type_.as_str()).collect();
    let supported = supported.join(", ");
    let supported = if supported.is_empty() { "no mode" } else { &supported };
    let problem = format!("needs {mode}, and the CSV supports {supported}");
    let step = "change the group's targets to fit, or install into another namespace";
    let message = format!("{mode} InstallModeType not supported, cannot configure to watch {scope}");
    Err(failed(Reason::UnsupportedOperatorGroup, message).because([Blocker::new(group.meta.target(), problem, step)]))
}
