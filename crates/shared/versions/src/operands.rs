//! The versions that an operator reports for itself and for what it runs.

use std::collections::BTreeMap;

/// What is reported for an operand that has never been seen running at a wanted version.
pub const UNKNOWN: &str = "unknown";

/// The three versions of one operand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operand {
    /// What the stored status says, if it has an entry.
    pub old: Option<String>,
    /// What to report now: the wanted version once that is running everywhere, and until then the old one.
    pub current: String,
    /// What it is being brought to.
    pub wanted: String,
}

impl Operand {
    /// Whether the wanted version is still to be reached.
    pub fn is_upgrading(&self) -> bool {
        self.current != self.wanted
    }

    /// Whether this is the pass in which the reported version moves.
    pub fn just_upgraded(&self) -> bool {
        self.old.as_ref().is_some_and(|old| *old != self.current)
    }
}

/// A set of operands, sorted by name. A version is never claimed before [`reach`](Self::reach) says that it runs.
///
/// ```
/// use versions::Operands;
///
/// let mut operands = Operands::new([("dns", "1"), ("retired", "7")], [("dns", "2"), ("proxy", "2")]);
/// assert_eq!(operands.current().collect::<Vec<_>>(), [("dns", "1"), ("proxy", "unknown")]);
///
/// operands.reach("dns");
/// assert!(operands.is_upgrading());
/// operands.reach("proxy");
/// assert!(!operands.is_upgrading());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Operands(BTreeMap<String, Operand>);

impl Operands {
    /// Pairs stored `(name, version)` entries with wanted ones. Names that are not wanted are dropped, and an empty
    /// stored version is no version.
    pub fn new<'a>(
        old: impl IntoIterator<Item = (&'a str, &'a str)>,
        wanted: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let old: BTreeMap<_, _> = old.into_iter().filter(|(_, version)| !version.is_empty()).collect();
        let operand = |(name, wanted): (&str, &str)| {
            let old = old.get(name).copied();
            let current = old.unwrap_or(UNKNOWN).to_owned();
            (name.to_owned(), Operand { old: old.map(str::to_owned), current, wanted: wanted.to_owned() })
        };
        Self(wanted.into_iter().map(operand).collect())
    }

    /// Records that an operand now runs its wanted version everywhere.
    pub fn reach(&mut self, name: &str) {
        if let Some(operand) = self.0.get_mut(name) {
            operand.current.clone_from(&operand.wanted);
        }
    }

    /// Whether any operand is short of its wanted version.
    pub fn is_upgrading(&self) -> bool {
        self.0.values().any(Operand::is_upgrading)
    }

    /// The `(name, version)` entries to report.
    pub fn current(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter().map(|(name, operand)| (name, operand.current.as_str()))
    }

    /// Every operand with its name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Operand)> {
        self.0.iter().map(|(name, operand)| (name.as_str(), operand))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_moves_only_when_reached() {
        // stored, reached; then current, upgrading, just upgraded
        let cases = [
            (None, false, UNKNOWN, true, false),
            (Some(""), false, UNKNOWN, true, false),
            (None, true, "2", false, false),
            (Some("1"), false, "1", true, false),
            (Some("1"), true, "2", false, true),
            (Some("2"), false, "2", false, false),
        ];
        for (stored, reached, current, upgrading, upgraded) in cases {
            let mut operands = Operands::new(stored.map(|version| ("dns", version)), [("dns", "2")]);
            operands.reach(if reached { "dns" } else { "other" });
            let (_, dns) = operands.iter().next().unwrap();
            let seen = (dns.current.as_str(), operands.is_upgrading(), dns.just_upgraded());
            assert_eq!(seen, (current, upgrading, upgraded), "{stored:?}, reached: {reached}");
        }
    }
}
