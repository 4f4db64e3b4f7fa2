//! Makes a valid channel of some entries of a channel.
//!
//! No edge is ever made up, since an operator may have a migration in any version. Where entries do not hang together,
//! the entries on the way between them are kept too.

use std::collections::{BTreeSet, HashMap};

use olm_catalog::{Channel, Entry};

/// Adds the entries without which `kept` would not have one head that all of them lead to.
pub(super) fn connect<'a>(channel: &'a Channel, kept: &mut BTreeSet<&'a str>) {
    let part = channel.restricted_to(|entry| kept.contains(entry.name()));
    if kept.len() == channel.entries().len() || (part.chain().is_ok() && part.stranded().is_empty()) {
        return;
    }
    // The successors make a tree whose root is the head. Each entry is joined to the lowest entry that is above all.
    let successors = successors(channel);
    let mut at_or_below: HashMap<&str, usize> = kept.iter().map(|name| (*name, 1)).collect();
    let total = kept.len();
    for (name, successor) in successors.into_iter().rev() {
        let count = at_or_below.get(name).copied().unwrap_or(0);
        if count > 0 && count < total {
            kept.insert(successor);
            *at_or_below.entry(successor).or_default() += count;
        }
    }
}

/// For each entry that leads to the head, the entry that it is upgraded to. A successor is listed before its entries.
fn successors(channel: &Channel) -> Vec<(&str, &str)> {
    let Some(head) = channel.head() else { return Vec::new() };
    let mut unreached: HashMap<&str, &Entry> = channel.entries().iter().map(|entry| (entry.name(), entry)).collect();
    unreached.remove(head.name());
    let mut reached = vec![head];
    let mut successors = Vec::new();

    // The chain of `replaces` comes first. An entry on it that another skips is upgraded to that other.
    let skipped: BTreeSet<_> = channel.entries().iter().flat_map(Entry::skips).collect();
    let mut last = head;
    while let Some(entry) =
        last.replaces().filter(|name| !skipped.contains(name)).and_then(|name| unreached.remove(name))
    {
        successors.push((entry.name(), last.name()));
        reached.push(entry);
        last = entry;
    }
    // The oldest entry that skips another is the nearest to it.
    while let Some(successor) = reached.pop() {
        let replaced = successor.replaces().filter(|name| !skipped.contains(name));
        for entry in successor.skips().chain(replaced).filter_map(|name| unreached.remove(name)) {
            successors.push((entry.name(), successor.name()));
            reached.push(entry);
        }
    }
    successors
}
