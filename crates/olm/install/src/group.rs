//! Which namespaces the operator will watch, and what that takes of the OperatorGroup.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use olm_api::{Targets, group::OperatorGroup};

use crate::bundle::Bundle;
use crate::object::Api;
use crate::refusal::Refusal;
use crate::request::Request;

/// The label on a namespace or OperatorGroup that an install made.
pub(crate) const CREATED_BY: (&str, &str) = ("steward.dev/created-by", "olm-cli");

/// Whether an install made this namespace or OperatorGroup, so that an uninstall may remove it.
pub fn is_created_by_install(metadata: &ObjectMeta) -> bool {
    metadata.labels.as_ref().and_then(|labels| labels.get(CREATED_BY.0)).is_some_and(|creator| creator == CREATED_BY.1)
}

/// Marks a namespace, OperatorGroup or Subscription as one that an install made.
pub fn mark_as_created_by_install(metadata: &mut ObjectMeta) {
    metadata.labels.get_or_insert_default().insert(CREATED_BY.0.into(), CREATED_BY.1.into());
}

/// The targets for a request, given the namespace's groups and whether another package lives there.
pub(crate) fn targets(
    request: &Request<'_>,
    groups: &[OperatorGroup],
    has_neighbours: bool,
) -> Result<Targets, Box<Refusal>> {
    if let Some(asked) = &request.targets
        && !suit(asked, request.bundle, request.namespace)
    {
        return Err(Refusal::UnsupportedTargets(asked.clone()).into());
    }
    match groups {
        [] => for_new_group(request),
        [group] => for_group(request, group, is_created_by_install(&group.metadata) && !has_neighbours),
        _ => Err(Refusal::SeveralGroups(groups.iter().filter_map(|it| it.metadata.name.clone()).collect()).into()),
    }
}

fn for_new_group(request: &Request<'_>) -> Result<Targets, Box<Refusal>> {
    if let Some(asked) = &request.targets {
        return Ok(asked.clone());
    }
    let mut refusal = Refusal::TargetsRequired;
    for usual in [Targets::All, Targets::from_wire([request.namespace])] {
        if suit(&usual, request.bundle, request.namespace) {
            if request.earlier.iter().chain(request.later).all(|other| suit(&usual, other, request.namespace)) {
                return Ok(usual);
            }
            refusal = Refusal::NoCommonTargets;
        }
    }
    Err(refusal.into())
}

fn for_group(request: &Request<'_>, group: &OperatorGroup, can_change: bool) -> Result<Targets, Box<Refusal>> {
    let current = Targets::of(group);
    let name = group.metadata.name.as_deref().unwrap_or_default();
    let group = Api::of::<OperatorGroup>().named(Some(request.namespace), name);
    match request.targets.clone() {
        Some(asked) if asked == current || can_change => Ok(asked),
        Some(asked) => Err(Refusal::GroupDiffers { group, current, asked }.into()),
        None if !current.is_empty() && suit(&current, request.bundle, request.namespace) => Ok(current),
        None => Err(Refusal::GroupUnsuitable { group, current, can_change }.into()),
    }
}

fn suit(targets: &Targets, bundle: &Bundle, namespace: &str) -> bool {
    targets.unsupported_mode(namespace, &bundle.csv.spec.install_modes).is_none()
}

#[cfg(test)]
mod tests {
    use olm_api::csv::InstallModeType::{AllNamespaces, MultiNamespace, OwnNamespace, SingleNamespace};
    use serde_json::json;

    use super::*;
    use crate::fixtures::hello;

    #[test]
    fn targets_follow_the_request_the_group_and_the_modes() {
        let group = |labels, targets: &[&str]| -> OperatorGroup {
            let object = json!({"metadata": {"name": "g", "labels": labels}, "spec": {"targetNamespaces": targets}});
            serde_json::from_value(object).unwrap()
        };
        let theirs = group(json!({}), &["ns"]);
        let ours = group(json!({CREATED_BY.0: CREATED_BY.1}), &["ns"]);
        let list = |names: &str| Targets::from_wire(names.split(','));
        let id = Api::of::<OperatorGroup>().named(Some("ns"), "g");
        let unsuitable = Refusal::GroupUnsuitable { group: id.clone(), current: list("ns"), can_change: true };
        let differs = Refusal::GroupDiffers { group: id, current: list("ns"), asked: list("a") };
        let both = vec![OwnNamespace, AllNamespaces];
        let cases = [
            (both.clone(), None, vec![], Ok(Targets::All)),
            (vec![OwnNamespace], None, vec![], Ok(list("ns"))),
            (vec![SingleNamespace], None, vec![], Err(Refusal::TargetsRequired)),
            (vec![SingleNamespace], Some("a"), vec![], Ok(list("a"))),
            (vec![MultiNamespace], Some("a,ns"), vec![], Err(Refusal::UnsupportedTargets(list("a,ns")))),
            (both.clone(), None, vec![theirs.clone()], Ok(list("ns"))),
            (vec![AllNamespaces], None, vec![ours.clone()], Err(unsuitable)),
            (vec![AllNamespaces], Some("a,"), vec![ours.clone()], Ok(Targets::All)),
            (vec![SingleNamespace], Some("a"), vec![theirs.clone()], Err(differs)),
            (both, None, vec![theirs, ours], Err(Refusal::SeveralGroups(vec!["g".into(), "g".into()]))),
        ];
        let mut bundle = hello("0.1.0");
        for (modes, asked, groups, expected) in cases {
            bundle.csv.spec.install_modes.iter_mut().for_each(|mode| mode.supported = modes.contains(&mode.type_));
            let request = Request { targets: asked.map(list), ..Request::new(&bundle, "ns") };
            assert_eq!(targets(&request, &groups, false).map_err(|it| *it), expected, "{modes:?} {asked:?}");
        }
    }
}
