//! Where a new bundle goes in a channel.

use std::collections::HashMap;

use olm_catalog::Meaning;
use serde_json::{Value, json};
use versions::Version;

/// The place of a bundle in the order of its package: by version, and then by release.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    version: Version,
    /// Releases compare as the pre-release parts of versions do. A bundle with no release comes first.
    release: Option<Version>,
}

impl Rank {
    pub fn new(version: &Version, release: &str) -> Self {
        Self { version: version.clone(), release: format!("0.0.0-{release}").parse().ok() }
    }

    pub fn of(bundle: &olm_bundle::Bundle) -> Self {
        Self::new(&bundle.version, &bundle.csv.spec.release)
    }

    pub fn of_listed(bundle: &olm_catalog::Bundle) -> Option<Self> {
        let stated =
            bundle.properties().iter().find(|property| matches!(property.meaning(), Meaning::Package { .. }))?;
        Some(Self::new(bundle.version()?, stated.to_wire().value["release"].as_str().unwrap_or_default()))
    }
}

/// A bundle, and the edges that its CSV states.
pub(super) struct Newcomer<'a> {
    pub name: &'a str,
    pub version: &'a Rank,
    pub replaces: Option<&'a str>,
    pub skips: &'a [String],
    pub skip_range: Option<&'a str>,
}

/// Puts a bundle among the entries of a channel, in the place of any entry of its name. `versions` has the version of
/// each bundle of the package.
///
/// If the CSV has no `spec.replaces`, the new bundle replaces the next lower version, and the next higher version
/// replaces the new bundle. Returns the name of that higher entry, if the entry had to change.
pub(super) fn insert(entries: &mut Vec<Value>, new: &Newcomer, versions: &HashMap<String, Rank>) -> Option<String> {
    entries.retain(|entry| entry["name"] != new.name);
    let version_of = |entry: &Value| versions.get(entry["name"].as_str()?);
    let skipped = |entry: &Value| {
        new.skips.iter().any(|name| entry["name"] == *name) || entries.iter().any(|other| skips(other, &entry["name"]))
    };
    let chain = || entries.iter().enumerate().filter(|(_, entry)| !skipped(entry));
    let versioned = || chain().filter_map(|(index, entry)| Some((version_of(entry)?, index)));
    let lower = versioned().filter(|(version, _)| *version < new.version).max().map(|(_, index)| index);
    let higher = versioned().filter(|(version, _)| *version > new.version).min().map(|(_, index)| index);

    let mut entry = json!({"name": new.name});
    let lower_name = lower.map(|index| entries[index]["name"].clone());
    if let Some(replaces) = new.replaces.map(Value::from).or(lower_name.clone()) {
        entry["replaces"] = replaces;
    }
    if !new.skips.is_empty() {
        entry["skips"] = json!(new.skips);
    }
    if let Some(range) = new.skip_range {
        entry["skipRange"] = range.into();
    }

    let is_reached = entries.iter().any(|other| other["replaces"] == new.name || skips(other, &entry["name"]));
    let mut changed = None;
    if !is_reached && let Some(higher) = higher {
        let higher = &mut entries[higher];
        let replaces_nothing = higher["replaces"].as_str().is_none_or(str::is_empty);
        let passes_over_new = new.replaces.is_none() && Some(&higher["replaces"]) == lower_name.as_ref();
        if replaces_nothing || passes_over_new {
            higher["replaces"] = new.name.into();
            changed = higher["name"].as_str().map(str::to_owned);
        }
    }
    let is_higher = |other: &Value| version_of(other).is_some_and(|version| version > new.version);
    entries.insert(entries.iter().position(is_higher).unwrap_or(entries.len()), entry);
    changed
}

fn skips(entry: &Value, name: &Value) -> bool {
    entry["skips"].as_array().is_some_and(|skipped| skipped.contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a version of one digit, then the version that it replaces or a dash, then those that it skips.
    fn after_adding(words: &str) -> String {
        let versions = (0..10)
            .map(|major| (major.to_string(), Rank::new(&Version::new(major, 0, 0), "")))
            .collect::<HashMap<_, _>>();
        let mut entries = Vec::new();
        for word in words.split(' ') {
            let skips: Vec<_> = word.chars().skip(2).map(String::from).collect();
            let name = &word[..1];
            let replaces = word.get(1..2).filter(|name| *name != "-");
            insert(
                &mut entries,
                &Newcomer { name, version: &versions[name], replaces, skips: &skips, skip_range: None },
                &versions,
            );
        }
        let word = |entry: &Value| {
            let skips = entry["skips"].as_array().into_iter().flatten();
            [&entry["name"], &entry["replaces"]]
                .into_iter()
                .chain(skips)
                .map(|it| it.as_str().unwrap_or("-"))
                .collect::<String>()
        };
        entries.iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn releases_of_one_version_are_in_the_order_of_their_numbers() {
        let ranks = [(1, ""), (1, "2"), (1, "10"), (2, "")];
        let ranks = ranks.map(|(major, release)| Rank::new(&Version::new(major, 0, 0), release));
        assert!(ranks.is_sorted_by(|lower, higher| lower < higher));
    }

    #[test]
    fn edges_come_from_the_csv_and_otherwise_from_the_order_of_versions() {
        for (added, expected) in [
            ("1 2 3", "1- 21 32"),
            ("3 1 2", "1- 21 32"),
            ("2 3 1 2", "1- 21 32"),
            ("10 21", "10 21"),
            ("32 21 1", "1- 21 32"),
            // A skipped version is not on the way.
            ("1 2 3-2", "1- 21 312"),
            ("1 3-2 2", "1- 21 312"),
            // What the CSVs state is never changed, even where the channel then has two heads.
            ("1 32", "1- 32"),
            ("1 31 21", "1- 21 31"),
        ] {
            assert_eq!(after_adding(added), expected, "{added}");
        }
    }
}
