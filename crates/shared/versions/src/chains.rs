//! Which release replaces which.

use std::collections::{BTreeMap, BTreeSet};

/// The replacement graph of a set of named releases, each of which may name one other that it replaces.
///
/// Users write these links, so the graph can fork and can loop; every walk ends all the same. A link to oneself, or
/// to a name outside the set, is no link. Results depend on the set alone and never on the order it was given in.
///
/// ```
/// use versions::Chains;
///
/// let chains = Chains::new([("v1", Some("gone")), ("v2", Some("v1")), ("v3", Some("v2"))]);
/// assert_eq!(chains.predecessor("v1"), None);
/// assert_eq!(chains.ancestors("v3"), ["v2", "v1"]);
/// assert_eq!(chains.descendants("v1"), ["v2", "v3"]);
/// assert_eq!(chains.heads(), ["v3"]);
///
/// let looped = Chains::new([("a", Some("b")), ("b", Some("a"))]);
/// assert_eq!(looped.cycle("b"), Some(vec!["a", "b"]));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Chains<'a> {
    releases: BTreeMap<&'a str, Links<'a>>,
}

#[derive(Clone, Debug, Default)]
struct Links<'a> {
    predecessor: Option<&'a str>,
    successors: Vec<&'a str>,
}

impl<'a> Chains<'a> {
    /// Builds the graph from `(name, replaces)` pairs with distinct names.
    pub fn new(releases: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) -> Self {
        let declared: BTreeMap<_, _> = releases.into_iter().collect();
        let mut releases = BTreeMap::<_, Links>::new();
        for (&name, replaces) in &declared {
            let predecessor = replaces.filter(|other| *other != name && declared.contains_key(other));
            releases.entry(name).or_default().predecessor = predecessor;
            if let Some(predecessor) = predecessor {
                releases.entry(predecessor).or_default().successors.push(name);
            }
        }
        Self { releases }
    }

    /// The release that `name` replaces.
    pub fn predecessor(&self, name: &str) -> Option<&'a str> {
        self.releases.get(name)?.predecessor
    }

    /// The releases that replace `name`, sorted. More than one is a fork.
    pub fn successors(&self, name: &str) -> &[&'a str] {
        self.releases.get(name).map_or(&[], |links| &links.successors)
    }

    /// Everything that `name` replaces, directly or not, nearest first. It never includes `name`.
    pub fn ancestors(&self, name: &str) -> Vec<&'a str> {
        let mut seen = BTreeSet::from([name]);
        std::iter::successors(self.predecessor(name), |release| self.predecessor(release))
            .take_while(|release| seen.insert(release))
            .collect()
    }

    /// Everything that replaces `name`, directly or not, nearest first. It never includes `name`.
    pub fn descendants(&self, name: &str) -> Vec<&'a str> {
        // A release has one predecessor, so `name` is the only release that this walk can reach twice.
        let mut found = self.successors(name).to_vec();
        let mut visited = 0;
        while let Some(&release) = found.get(visited) {
            found.extend(self.successors(release).iter().filter(|next| **next != name));
            visited += 1;
        }
        found
    }

    /// The releases that nothing replaces, sorted.
    pub fn heads(&self) -> Vec<&'a str> {
        self.releases.keys().copied().filter(|name| self.successors(name).is_empty()).collect()
    }

    /// The members of the cycle that `name` is on, each replacing the next, starting with the least name.
    /// A release that merely leads into a cycle is not on it.
    pub fn cycle(&self, name: &str) -> Option<Vec<&'a str>> {
        let mut members = self.ancestors(name);
        members.push(self.predecessor(members.last()?).filter(|next| *next == name)?);
        let (least, _) = members.iter().enumerate().min_by_key(|(_, member)| **member)?;
        members.rotate_left(least);
        Some(members)
    }

    /// Every cycle, once, as [`cycle`](Self::cycle) gives it.
    pub fn cycles(&self) -> Vec<Vec<&'a str>> {
        // Each walk stops at the first release that any walk has passed, so no link is followed twice. A walk that
        // stops at a release which it passed itself has found a cycle.
        let mut passed_by = BTreeMap::new();
        let mut cycles = Vec::new();
        for &start in self.releases.keys() {
            let mut next = Some(start);
            while let Some(release) = next {
                if let Some(&walk) = passed_by.get(release) {
                    if walk == start {
                        cycles.extend(self.cycle(release));
                    }
                    break;
                }
                passed_by.insert(release, start);
                next = self.predecessor(release);
            }
        }
        cycles.sort_unstable();
        cycles
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_self_reference_is_no_link() {
        let chains = Chains::new([("a", Some("a"))]);
        assert_eq!((chains.predecessor("a"), chains.cycle("a"), chains.heads()), (None, None, vec!["a"]));
    }

    #[test]
    fn a_fork_has_two_heads() {
        let chains = Chains::new([("c", Some("a")), ("d", Some("b")), ("b", Some("a")), ("a", None)]);
        assert_eq!(chains.successors("a"), ["b", "c"]);
        assert_eq!(chains.descendants("a"), ["b", "c", "d"]);
        assert_eq!(chains.heads(), ["c", "d"]);
    }

    #[test]
    fn a_tail_is_not_on_the_cycle_that_it_leads_into() {
        let chains = Chains::new([("a", Some("c")), ("b", Some("a")), ("c", Some("b")), ("tail", Some("b"))]);
        assert_eq!(chains.cycles(), [["a", "c", "b"]]);
        assert_eq!(chains.cycle("tail"), None);
        assert_eq!(chains.ancestors("tail"), ["b", "a", "c"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_cycle_is_found_once(links in prop::collection::btree_map("[a-f]", "[a-g]", 0..7)) {
            let chains = Chains::new(links.iter().map(|(name, replaces)| (name.as_str(), Some(replaces.as_str()))));
            let expected: BTreeSet<_> = links.keys().filter_map(|name| chains.cycle(name)).collect();
            prop_assert_eq!(chains.cycles(), Vec::from_iter(expected));
        }

        #[test]
        fn ancestors_and_descendants_mirror_each_other(links in prop::collection::btree_map("[a-f]", "[a-g]", 0..7)) {
            let chains = Chains::new(links.iter().map(|(name, replaces)| (name.as_str(), Some(replaces.as_str()))));
            for one in links.keys() {
                for other in links.keys() {
                    let up = chains.ancestors(one).iter().filter(|name| *name == other).count();
                    let down = chains.descendants(other).iter().filter(|name| *name == one).count();
                    prop_assert!(up == down && up <= usize::from(one != other));
                }
            }
        }
    }
}
