//! The answer. Its messages quote catalogs and objects, so escape them before they reach a terminal.

use std::collections::BTreeSet;

use olm_api::subscription::Reason;
use serde::Serialize;

use crate::SourceId;

/// A message has to fit into a condition and an Event, whatever it quotes.
const MESSAGE_CHARS: usize = 1_000;

/// What to do in a namespace. It is the same for the same request, down to the order of each list.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Resolution {
    /// The bundles to install, each before the dependencies that it brings in.
    pub install: Vec<Install>,
    /// The Subscriptions that stay at what they have installed, by name.
    pub blocked: Vec<Blocked>,
    /// The Subscriptions that work, but do not get the newest that their channel has.
    pub withheld: Vec<Withheld>,
    /// The CSVs that a Subscription should record as its `installedCSV`. The rest of the answer assumes that it has.
    pub adopted: Vec<Adopted>,
    /// Trouble that is no Subscription's own, any of which would have stopped upstream's resolver.
    pub warnings: Vec<String>,
}

impl Resolution {
    pub(crate) fn tidy(&mut self) {
        self.blocked.sort_by(|a, b| a.subscription.cmp(&b.subscription));
        self.withheld.sort_by(|a, b| a.subscription.cmp(&b.subscription));
        self.warnings.sort();
        self.warnings.dedup();
        let blocked = self.blocked.iter_mut().map(|it| &mut it.message);
        for message in blocked.chain(self.withheld.iter_mut().map(|it| &mut it.message)).chain(&mut self.warnings) {
            if let Some((end, _)) = message.char_indices().nth(MESSAGE_CHARS) {
                message.replace_range(end.., "...");
            }
        }
    }
}

/// One bundle to install.
#[derive(Clone, Debug, PartialEq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Install {
    /// Its name.
    pub bundle: String,
    /// Its package.
    pub package: String,
    /// The channel in which it was chosen.
    pub channel: String,
    /// The source that has it.
    pub catalog: SourceId,
    /// Its version, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Its image, unless it is inline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// What its CSV's `spec.replaces` becomes: the installed CSV in an upgrade, and otherwise the entry's `replaces`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
    /// Whether it takes the place of an installed CSV.
    pub is_upgrade: bool,
    /// The Subscriptions whose `currentCSV` it becomes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subscriptions: Vec<String>,
    /// The name of the Subscription to create for it, where there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_subscription: Option<String>,
    /// The requirement that brought it in, if no Subscription did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needed_by: Option<NeededBy>,
    /// The other bundles of the resolution that must be installed before this one, or together with it.
    #[serde(skip)]
    pub requires: BTreeSet<String>,
}

/// Why a dependency is installed.
#[derive(Clone, Debug, PartialEq, Hash, Serialize)]
pub struct NeededBy {
    /// The bundle or installed CSV that needs it.
    pub bundle: String,
    /// What that needs, in words.
    pub requirement: String,
}

/// Why a Subscription is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Cause {
    /// What it asks for does not exist, lacks a dependency, or clashes with another operator.
    Unsatisfiable,
    /// Its last upgrade has not finished. This passes by itself unless the new CSV fails.
    UpgradeInProgress,
    /// A source that could change its answer cannot be read.
    SourceUnavailable,
    /// Its package, its channel or its next bundle is malformed.
    BrokenCatalog,
    /// The namespace does not have exactly one OperatorGroup.
    OperatorGroup,
    /// The search reached its limit.
    TooHard,
    /// The request asked for that.
    Held,
}

impl Cause {
    /// The reason of the condition `ResolutionFailed`, or none where nothing has failed to resolve.
    pub fn reason(self) -> Option<Reason> {
        match self {
            Self::Unsatisfiable => Some(Reason::ConstraintsNotSatisfiable),
            Self::SourceUnavailable | Self::BrokenCatalog | Self::TooHard => Some(Reason::ErrorPreventedResolution),
            Self::UpgradeInProgress | Self::OperatorGroup | Self::Held => None,
        }
    }
}

/// A Subscription that stays at what it has installed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Blocked {
    /// Its name.
    pub subscription: String,
    /// The kind of trouble.
    pub cause: Cause,
    /// What is wrong and what to do. The message begins as upstream's would, for scripts that match on that beginning.
    pub message: String,
}

impl Blocked {
    pub(crate) fn new(subscription: &str, cause: Cause, message: &str) -> Self {
        let prefix = if cause == Cause::Unsatisfiable { "constraints not satisfiable: " } else { "" };
        Self { subscription: subscription.to_owned(), cause, message: format!("{prefix}{message}") }
    }
}

/// A bundle that a Subscription would rather have.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Withheld {
    /// The Subscription.
    pub subscription: String,
    /// The bundle.
    pub bundle: String,
    /// Why the Subscription cannot have the bundle.
    pub message: String,
}

/// An installed CSV that belongs to a Subscription whose status does not say so, as after a restore.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Adopted {
    /// The Subscription.
    pub subscription: String,
    /// The CSV.
    pub csv: String,
}
