//! A channel: an upgrade graph over some of a package's bundles.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use versions::{Range, Version};

use crate::problem::Origin;

/// One bundle in one channel, with the edges that lead to it.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub(crate) name: Arc<str>,
    pub(crate) bundle: usize,
    pub(crate) replaces: Option<Arc<str>>,
    pub(crate) skips: Box<[Arc<str>]>,
    /// Kept as text, which is a tenth of the size, since few are ever looked at.
    pub(crate) skip_range: Option<Arc<str>>,
}

impl Entry {
    /// The bundle's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// An index into the package's [`bundles`](crate::Package::bundles).
    pub fn bundle(&self) -> usize {
        self.bundle
    }

    /// The bundle before this one, which need not be in the catalog.
    pub fn replaces(&self) -> Option<&str> {
        self.replaces.as_deref()
    }

    /// The bundles that can be upgraded to this one, and that are never installed afresh.
    pub fn skips(&self) -> impl Iterator<Item = &str> {
        self.skips.iter().map(|name| &**name)
    }

    /// The versions that can be upgraded to this one, as written.
    pub fn skip_range(&self) -> Option<&str> {
        self.skip_range.as_deref()
    }

    /// Whether an edge leads here from an installed CSV. As upstream, a range that does not parse is no edge.
    pub fn upgrades(&self, name: &str, version: &Version) -> bool {
        self.upgrade_test()(name, version)
    }

    /// [`upgrades`](Self::upgrades) as a function to ask about many CSVs, which parses the range at most once.
    pub fn upgrade_test(&self) -> impl Fn(&str, &Version) -> bool {
        let range = LazyCell::new(|| Range::parse_strict(self.skip_range()?).ok());
        move |name, version| {
            self.replaces() == Some(name)
                || self.skips().any(|skipped| skipped == name)
                || range.as_ref().is_some_and(|range| range.contains(version))
        }
    }
}

/// Why a channel has no order. It displays as what follows the channel's name in a sentence.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BrokenChannel {
    /// It lists nothing.
    #[error("has no entries")]
    Empty,
    /// Each entry is replaced or skipped.
    #[error("has no head, since each of its entries is replaced or skipped")]
    NoHead,
    /// More than one entry is neither replaced nor skipped.
    #[error("has {count} heads, such as {first} and {second}; all entries but one must be replaced or skipped")]
    SeveralHeads {
        /// How many there are.
        count: usize,
        /// The first by name.
        first: String,
        /// The second by name.
        second: String,
    },
    /// Following `replaces` from the head comes back to this entry.
    #[error("has a cycle: following replaces from {0} leads back to it")]
    Cycle(String),
}

/// A stream of upgrades.
#[derive(Debug)]
pub struct Channel {
    pub(crate) name: Arc<str>,
    pub(crate) deprecation: Option<Arc<str>>,
    pub(crate) origin: Origin,
    /// The chain first, and then the others by name.
    entries: Box<[Entry]>,
    chain_length: Result<usize, BrokenChannel>,
}

impl Channel {
    /// The entries must have distinct names.
    pub(crate) fn new(name: Arc<str>, origin: Origin, mut entries: Vec<Entry>) -> Self {
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        let chain_length = chain(&entries).map(|chain| {
            let ranks: HashMap<_, _> = chain.into_iter().zip(0..).collect();
            entries.sort_by_cached_key(|entry| ranks.get(&entry.name).copied().unwrap_or(usize::MAX));
            ranks.len()
        });
        Self { name, deprecation: None, origin, entries: entries.into(), chain_length }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The message that `olm.deprecations` has for it.
    pub fn deprecation(&self) -> Option<&str> {
        self.deprecation.as_deref()
    }

    /// All entries: those of the [chain](Self::chain), and then the others by name.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entries that can be chosen, best first: the head and what it replaces, and so on, less those that some entry
    /// skips. Versions play no part in the order.
    pub fn chain(&self) -> Result<&[Entry], &BrokenChannel> {
        self.chain_length.as_ref().map(|length| &self.entries[..*length])
    }

    /// The entry that no other replaces or skips, unless the channel is broken.
    pub fn head(&self) -> Option<&Entry> {
        self.chain().ok()?.first()
    }

    /// The channel as it would be with only some of its entries, each with its edges as they are.
    pub fn restricted_to(&self, is_kept: impl Fn(&Entry) -> bool) -> Self {
        let entries = self.entries.iter().filter(|entry| is_kept(entry)).cloned().collect();
        Self::new(self.name.clone(), self.origin.clone(), entries)
    }

    /// The entries that opm calls stranded: not skipped, and not reached before the first skipped entry.
    pub fn stranded(&self) -> Vec<&str> {
        let Ok(chain) = self.chain() else { return Vec::new() };
        let unbroken = 1 + chain.windows(2).take_while(|pair| pair[0].replaces() == Some(pair[1].name())).count();
        let skipped: HashSet<_> = self.entries.iter().flat_map(Entry::skips).collect();
        self.entries.iter().skip(unbroken).map(Entry::name).filter(|name| !skipped.contains(name)).collect()
    }
}

fn chain(entries: &[Entry]) -> Result<Vec<Arc<str>>, BrokenChannel> {
    let skipped: HashSet<_> = entries.iter().flat_map(Entry::skips).collect();
    let replaced: HashSet<_> = entries.iter().filter_map(Entry::replaces).collect();
    let is_head = |entry: &&Entry| !skipped.contains(entry.name()) && !replaced.contains(entry.name());
    let heads: Vec<_> = entries.iter().filter(is_head).collect();
    let mut next = match heads[..] {
        [] if entries.is_empty() => return Err(BrokenChannel::Empty),
        [] => return Err(BrokenChannel::NoHead),
        [head] => Some(head),
        [first, second, ..] => {
            let first = first.name().to_owned();
            let second = second.name().to_owned();
            return Err(BrokenChannel::SeveralHeads { count: heads.len(), first, second });
        }
    };
    let by_name: HashMap<_, _> = entries.iter().map(|entry| (entry.name(), entry)).collect();
    let mut chain = Vec::new();
    let mut visited = HashSet::new();
    while let Some(entry) = next {
        if !visited.insert(entry.name()) {
            return Err(BrokenChannel::Cycle(entry.name().to_owned()));
        }
        if !skipped.contains(entry.name()) {
            chain.push(entry.name.clone());
        }
        next = entry.replaces().and_then(|name| by_name.get(name).copied());
    }
    Ok(chain)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is an entry of one letter, then the one that it replaces or a dash, then those that it skips.
    fn channel(words: &str) -> Channel {
        let entry = |word: &str| Entry {
            name: word[..1].into(),
            replaces: word.get(1..2).filter(|name| *name != "-").map(Into::into),
            skips: word.chars().skip(2).map(|name| name.to_string().into()).collect(),
            ..Entry::default()
        };
        Channel::new("stable".into(), Origin::default(), words.split_whitespace().map(entry).collect())
    }

    #[test]
    fn the_chain_follows_replaces_and_leaves_out_what_is_skipped() {
        let cases = [
            ("a ba cb", "cba", ""),
            ("cb ba", "cb", ""),
            ("a b cab", "ca", ""),
            // The resolver goes on past a skipped entry, where opm stops.
            ("a ba cbb", "ca", "a"),
            ("a ba c-b", "c", "a"),
        ];
        for (words, chain, stranded) in cases {
            let channel = channel(words);
            assert_eq!(channel.chain().unwrap().iter().map(Entry::name).collect::<String>(), chain, "{words}");
            assert_eq!(channel.stranded().concat(), stranded, "{words}");
        }
    }

    #[test]
    fn a_channel_without_one_order_is_broken() {
        let cases = [
            ("", BrokenChannel::Empty),
            ("ab ba", BrokenChannel::NoHead),
            ("a ca ba", BrokenChannel::SeveralHeads { count: 2, first: "b".into(), second: "c".into() }),
            ("ab ba cb", BrokenChannel::Cycle("b".into())),
        ];
        for (words, broken) in cases {
            assert_eq!(channel(words).chain().unwrap_err(), &broken, "{words}");
        }
    }
}
