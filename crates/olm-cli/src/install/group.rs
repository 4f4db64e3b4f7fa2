//! Which namespaces the operator will watch, and what that takes of the OperatorGroup.

use std::collections::BTreeSet;

use kube::ResourceExt;
use olm_api::csv::InstallModeType::{self, AllNamespaces, MultiNamespace, OwnNamespace, SingleNamespace};
use olm_api::group::OperatorGroup;
use olm_bundle::Bundle;

use crate::installed::is_ours;

/// The watched namespaces. An empty name stands for all, and then stands alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Targets(pub BTreeSet<String>);

impl Targets {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: BTreeSet<_> = names.into_iter().map(str::to_owned).collect();
        Self(if names.contains("") { [String::new()].into() } else { names })
    }

    pub fn of(group: &OperatorGroup) -> Self {
        let selects = group.spec.selector.iter().any(|it| {
            it.match_labels.iter().flatten().next().is_some() || it.match_expressions.iter().flatten().next().is_some()
        });
        match &group.spec.target_namespaces[..] {
            [] if selects => Self::new(group.status.iter().flat_map(|status| &status.namespaces).map(String::as_str)),
            [] => Self::new([""]),
            names => Self::new(names.iter().map(String::as_str)),
        }
    }

    pub fn is_all(&self) -> bool {
        self.0.contains("")
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.is_all() || other.is_all() || !self.0.is_disjoint(&other.0)
    }

    /// The install modes that an operator in `namespace` needs to watch these.
    fn modes(&self, namespace: &str) -> Vec<InstallModeType> {
        match (self.0.len(), self.0.contains(namespace)) {
            _ if self.is_all() => vec![AllNamespaces],
            (1, true) => vec![OwnNamespace],
            (1, false) => vec![SingleNamespace],
            (_, true) => vec![MultiNamespace, OwnNamespace],
            (_, false) => vec![MultiNamespace],
        }
    }

    fn suit(&self, bundle: &Bundle, namespace: &str) -> bool {
        self.modes(namespace).into_iter().all(|mode| bundle.supports(mode))
    }
}

impl std::fmt::Display for Targets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<_> = self.0.iter().map(String::as_str).collect();
        match names[..] {
            [""] => f.write_str("all namespaces"),
            [one] => write!(f, "namespace {one}"),
            _ => write!(f, "namespaces {}", names.join(", ")),
        }
    }
}

/// What the user asked for and what is there.
pub struct Situation<'a> {
    pub namespace: &'a str,
    /// `--watch-namespaces`; empty if not given.
    pub asked: &'a [String],
    pub groups: &'a [OperatorGroup],
    /// Whether another package lives in the namespace.
    pub has_neighbours: bool,
    /// Every bundle of the command, since they will share the group.
    pub bundles: &'a [Bundle],
}

impl Situation<'_> {
    /// The targets for a bundle, or why there are none.
    pub fn targets(&self, bundle: &Bundle) -> Result<Targets, String> {
        let Self { namespace, groups, .. } = *self;
        let asked = (!self.asked.is_empty()).then(|| Targets::new(self.asked.iter().map(String::as_str)));
        let modes = bundle.csv.spec.install_modes.iter().filter(|mode| mode.supported).map(|mode| mode.type_.as_str());
        let supported = format!("{} supports only {}", bundle.name(), modes.collect::<Vec<_>>().join(", "));
        if let Some(asked) = asked.as_ref().filter(|asked| !asked.suit(bundle, namespace)) {
            return Err(format!("{supported}, so it cannot watch {asked}; change --watch-namespaces"));
        }
        let group = match groups {
            [] => {
                let suits_all = |it: &Targets| self.bundles.iter().all(|bundle| it.suit(bundle, namespace));
                let usual = [Targets::new([""]), Targets::new([namespace])];
                let fits_alone = usual.iter().any(|it| it.suit(bundle, namespace));
                return asked.or(usual.into_iter().find(suits_all)).ok_or_else(|| match fits_alone {
                    true => {
                        format!("{supported}, which does not suit the other bundles; give it a namespace of its own")
                    }
                    false => format!("{supported}; name what it should watch with --watch-namespaces"),
                });
            }
            [group] => group,
            _ => {
                let names = groups.iter().map(ResourceExt::name_any).collect::<Vec<_>>().join(", ");
                return Err(format!("namespace {namespace} has several OperatorGroups ({names}); delete all but one"));
            }
        };

        let (current, name) = (Targets::of(group), format!("the OperatorGroup {namespace}/{}", group.name_any()));
        let may_change = is_ours(group) && !self.has_neighbours;
        let advice =
            if may_change { "change that with --watch-namespaces" } else { "edit it, or use another namespace" };
        match asked {
            Some(asked) if asked == current || may_change => Ok(asked),
            Some(asked) => {
                Err(format!("{name} watches {current}, not {asked}, and is not this package's alone; {advice}"))
            }
            None if current.0.is_empty() => Err(format!("{name} selects no namespace; {advice}")),
            None if current.suit(bundle, namespace) => Ok(current),
            None => Err(format!("{name} watches {current}, but {supported}; {advice}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::install::fixtures::hello;
    use crate::installed::CREATED_BY;

    #[tokio::test]
    async fn targets_follow_the_flag_the_group_and_the_modes() {
        let group = |labels, targets: &[&str]| -> OperatorGroup {
            let object = json!({"metadata": {"name": "g", "labels": labels}, "spec": {"targetNamespaces": targets}});
            serde_json::from_value(object).unwrap()
        };
        let (theirs, ours) = (group(json!({}), &["ns"]), group(json!({CREATED_BY.0: CREATED_BY.1}), &["ns"]));
        let both = vec![OwnNamespace, AllNamespaces];
        let cases = [
            (both.clone(), "", vec![], "all namespaces"),
            (vec![OwnNamespace], "", vec![], "namespace ns"),
            (vec![SingleNamespace], "", vec![], "name what it should watch with --watch-namespaces"),
            (vec![SingleNamespace], "a", vec![], "namespace a"),
            (vec![MultiNamespace], "a,ns", vec![], "cannot watch namespaces a, ns; change --watch-namespaces"),
            (both.clone(), "", vec![theirs.clone()], "namespace ns"),
            (vec![AllNamespaces], "", vec![ours.clone()], "change that with --watch-namespaces"),
            (vec![AllNamespaces], "a,", vec![ours.clone()], "all namespaces"),
            (vec![SingleNamespace], "a", vec![theirs.clone()], "edit it, or use another namespace"),
            (both, "", vec![theirs, ours], "delete all but one"),
        ];
        let mut bundles = [hello("0.1.0").await];
        for (modes, asked, groups, expected) in cases {
            bundles[0].csv.spec.install_modes.iter_mut().for_each(|mode| mode.supported = modes.contains(&mode.type_));
            let asked: Vec<_> = asked.split(',').filter(|_| !asked.is_empty()).map(str::to_owned).collect();
            let situation =
                Situation { namespace: "ns", asked: &asked, groups: &groups, has_neighbours: false, bundles: &bundles };
            let outcome = situation.targets(&bundles[0]).map_or_else(|why| why, |targets| targets.to_string());
            assert!(outcome.ends_with(expected), "{modes:?} {asked:?}: {outcome}");
        }
    }
}
