//! The namespaces that an operator watches, and the install modes that it needs for them.

use std::collections::BTreeSet;
use std::fmt;

use crate::csv::{InstallMode, InstallModeType};
use crate::group::OperatorGroup;

/// How "all namespaces" is spelt in a group's status and in the annotation `olm.targetNamespaces`.
const ALL_ON_THE_WIRE: &str = "";

/// The namespaces that an OperatorGroup's members watch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Targets {
    /// The whole cluster, with any namespace that is created later.
    All,
    /// These and no others. A group whose selector matches nothing has none.
    Namespaces(BTreeSet<String>),
}

impl Targets {
    /// Reads a list as OLM stores it, where an empty name stands for all namespaces.
    pub fn from_wire<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Self {
        let names: BTreeSet<_> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
        if names.contains(ALL_ON_THE_WIRE) { Self::All } else { Self::Namespaces(names) }
    }

    /// Reads the annotation [`TARGET_NAMESPACES`](crate::names::TARGET_NAMESPACES).
    pub fn from_annotation(value: &str) -> Self {
        if value == ALL_ON_THE_WIRE {
            return Self::All;
        }
        // A stray comma must not widen a list to the whole cluster.
        Self::from_wire(value.split(',').filter(|name| !name.is_empty()))
    }

    /// What a group's spec asks for. Only a selector's result has to be taken from its status.
    pub fn of(group: &OperatorGroup) -> Self {
        if !group.spec.target_namespaces.is_empty() {
            return Self::from_wire(&group.spec.target_namespaces);
        }
        let selector = group.spec.selector.clone().unwrap_or_default();
        if selector.match_labels.unwrap_or_default().is_empty()
            && selector.match_expressions.unwrap_or_default().is_empty()
        {
            return Self::All;
        }
        Self::from_wire(group.status.iter().flat_map(|status| &status.namespaces))
    }

    /// The sorted list for a group's status. Joined by commas, it is the annotation.
    pub fn to_wire(&self) -> Vec<String> {
        match self {
            Self::All => vec![ALL_ON_THE_WIRE.to_owned()],
            Self::Namespaces(names) => names.iter().cloned().collect(),
        }
    }

    /// The namespaces that are named, which for [`Targets::All`] are none.
    pub fn named(&self) -> impl Iterator<Item = &str> {
        let names = match self {
            Self::All => None,
            Self::Namespaces(names) => Some(names),
        };
        names.into_iter().flatten().map(String::as_str)
    }

    /// Whether there is no namespace to watch.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Namespaces(names) if names.is_empty())
    }

    /// Whether this namespace is watched.
    pub fn contains(&self, namespace: &str) -> bool {
        match self {
            Self::All => true,
            Self::Namespaces(names) => names.contains(namespace),
        }
    }

    /// Whether some namespace could be watched by both.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Namespaces(ours), Self::Namespaces(theirs)) => !ours.is_disjoint(theirs),
            _ => true,
        }
    }

    /// The first install mode that an operator in `namespace` needs to watch these, and that `modes` does not support.
    pub fn unsupported_mode(&self, namespace: &str, modes: &[InstallMode]) -> Option<InstallModeType> {
        use InstallModeType::{AllNamespaces, MultiNamespace, OwnNamespace, SingleNamespace};

        let needed: &[_] = match self {
            Self::All => &[AllNamespaces],
            Self::Namespaces(names) => match (names.len(), names.contains(namespace)) {
                (1, true) => &[OwnNamespace],
                (1, false) => &[SingleNamespace],
                (_, true) => &[MultiNamespace, OwnNamespace],
                (_, false) => &[MultiNamespace],
            },
        };
        needed.iter().copied().find(|needed| !modes.iter().any(|mode| mode.supported && mode.type_ == *needed))
    }
}

impl fmt::Display for Targets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.named().collect();
        match (self, &names[..]) {
            (Self::All, _) => f.write_str("all namespaces"),
            (_, []) => f.write_str("no namespace"),
            (_, [one]) => write!(f, "namespace {one}"),
            _ => write!(f, "namespaces {}", names.join(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use InstallModeType::{AllNamespaces, MultiNamespace, OwnNamespace, SingleNamespace};

    #[test]
    fn each_shape_of_targets_needs_its_modes() {
        let cases: [(&[&str], &[InstallModeType], _); 7] = [
            (&[""], &[OwnNamespace], Some(AllNamespaces)),
            (&["own"], &[SingleNamespace], Some(OwnNamespace)),
            (&["a"], &[OwnNamespace], Some(SingleNamespace)),
            (&["a", "b"], &[SingleNamespace], Some(MultiNamespace)),
            (&["a", "b"], &[MultiNamespace], None),
            (&["a", "own"], &[MultiNamespace], Some(OwnNamespace)),
            (&["a", "own"], &[MultiNamespace, OwnNamespace], None),
        ];
        for (names, supported, missing) in cases {
            let modes: Vec<_> = supported.iter().map(|&type_| InstallMode { type_, supported: true }).collect();
            assert_eq!(Targets::from_wire(names).unsupported_mode("own", &modes), missing, "{names:?}");
        }
    }

    #[test]
    fn only_an_empty_annotation_means_all_namespaces() {
        assert_eq!(Targets::from_annotation(""), Targets::All);
        assert_eq!(Targets::All.to_wire().join(","), "");
        assert_eq!(Targets::from_annotation("b,a,").to_wire(), ["a", "b"]);
    }
}
