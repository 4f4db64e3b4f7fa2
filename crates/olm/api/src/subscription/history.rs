//! What the controller remembers of a Subscription. It is an annotation, since upstream's CRD would prune a new field
//! of the status.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Subscription;
use crate::kind::is_default;

/// The annotation that holds a [`History`] as JSON.
pub const HISTORY: &str = "steward.dev/history";
const KEPT_RUNS: usize = 20;

/// The past of one Subscription.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct History {
    /// The versions that the Subscription has left or is about to leave, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<Run>,
    /// When each newer bundle was first seen. It is kept only under a policy with a minimum age.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub first_seen: BTreeMap<String, Timestamp>,
    /// The ConfigMaps, as `namespace/name`, of bundles that are held back with no plan. These are not collected.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub held_bundles: BTreeSet<String>,
    /// Set when we find a waiting plan that another catalog operator made. Names the CSV that was installed then, and
    /// is empty if no CSV was. The next step from that CSV needs an approval, whatever the Subscription says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frozen_at: Option<String>,
    /// The UID of a failing CSV whose code has run with no older pod beside it. Its pods may no longer show that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ran_alone: Option<String>,
}

/// A period in which one version was installed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The name of its CSV.
    pub csv: String,
    /// Its version.
    pub version: String,
    /// When it was installed.
    pub since: Timestamp,
    /// How it was undone, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undone: Option<Undone>,
}

/// The decision to go back from a version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Undone {
    /// When it was made.
    pub at: Timestamp,
    /// Why, for programs.
    pub cause: UndoCause,
    /// Why, for people.
    pub message: String,
    /// The CSV that failed. This is another Subscription's if the cause is [`UndoCause::MovedTogether`].
    pub failed: String,
    /// The bundle's image at the time, if it had one. With another image the version is tried again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Why going back turned out to be impossible.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// Whether somebody has asked for another try.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_retry: bool,
}

/// Why a version was undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UndoCause {
    /// None of its containers ever started. The cause is then usually local, so the version is tried again later.
    NeverStarted,
    /// It did not become healthy, or did not stay so.
    Unhealthy,
    /// Somebody asked for the rollback.
    Requested,
    /// The pin was moved back before the upgrade had finished.
    Pinned,
    /// A policy denied the version before the upgrade had finished.
    Denied,
    /// It cannot run without a version that was undone.
    MovedTogether,
}

impl History {
    /// Reads the history of a Subscription, which is empty until its first upgrade.
    pub fn of(subscription: &Subscription) -> serde_json::Result<Self> {
        match subscription.metadata.annotations.as_ref().and_then(|annotations| annotations.get(HISTORY)) {
            Some(json) => serde_json::from_str(json),
            None => Ok(Self::default()),
        }
    }

    /// Adds a run, and forgets the oldest if there are too many.
    pub fn push(&mut self, run: Run) {
        self.runs.push(run);
        self.runs.drain(..self.runs.len().saturating_sub(KEPT_RUNS));
    }

    /// The version to go back to from `csv`: the latest other version that has not been undone since it ran.
    pub fn last_good(&self, csv: &str) -> Option<&Run> {
        let mut excluded = BTreeSet::from([csv]);
        for run in self.runs.iter().rev() {
            if run.undone.is_some() {
                excluded.insert(&run.csv);
            } else if !excluded.contains(run.csv.as_str()) {
                return Some(run);
            }
        }
        None
    }

    /// The runs that were undone, newest first.
    pub fn undone(&self) -> impl Iterator<Item = (&Run, &Undone)> {
        self.runs.iter().rev().filter_map(|run| Some((run, run.undone.as_ref()?)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A name that ends in `!` was undone.
    fn history(names: &str) -> History {
        let time = "2026-01-01T00:00:00Z";
        let mut runs = Vec::new();
        for name in names.split_whitespace() {
            let undone = json!({"at": time, "cause": "Unhealthy", "message": "", "failed": name});
            let csv = name.trim_end_matches('!');
            runs.push(
                json!({"csv": csv, "version": "1.0.0", "since": time, "undone": (csv != name).then_some(undone)}),
            );
        }
        serde_json::from_value(json!({"runs": runs})).unwrap()
    }

    #[test]
    fn the_way_back_never_leads_to_a_version_that_was_undone() {
        for (names, installed, expected) in [
            ("", "a", None),
            ("a", "a", None),
            ("a b", "c", Some("b")),
            ("a b c!", "b", Some("a")),
            ("a b c! b!", "b", Some("a")),
            ("a b! a", "b", Some("a")),
            ("a b! a b", "c", Some("b")),
            ("a b!", "a", None),
        ] {
            let history = history(names);
            assert_eq!(history.last_good(installed).map(|run| run.csv.as_str()), expected, "{names} at {installed}");
        }
    }
}
