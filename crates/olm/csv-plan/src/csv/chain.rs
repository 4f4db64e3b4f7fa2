//! A CSV's place among the others in its namespace.

use std::collections::{BTreeMap, BTreeSet};

use olm_api::{condition::UPGRADEABLE, csv::Phase, names};
use semver::Version;
use versions::Chains;

use crate::{
    Blocker, Index, Inputs, Kind, Scope, Target,
    view::{CONDITION, Cached, Csv, SUBSCRIPTION, Subscription, View},
};

/// A CSV is far back in line if this many of its nearest ancestors wait in the same phase as it does.
const FAR_BACK: usize = 3;

pub(crate) struct ReplacementChain {
    /// The CSVs that this CSV replaces, directly or not, nearest first.
    pub ancestors: Vec<Cached<Csv>>,
    /// The CSVs that replace this CSV, directly or not, nearest first.
    pub descendants: Vec<Cached<Csv>>,
    /// The other CSVs of the namespace, such as the other side of a fork.
    pub unrelated: Vec<Cached<Csv>>,
    /// The CSVs that replace each other in a cycle, if this CSV is among them. Their `replaces` links are ignored.
    pub cycle: Option<Vec<String>>,
    /// Whether only the nearest relatives are listed. Such a chain shows that the CSV must wait, and nothing more.
    pub is_partial: bool,
}

impl ReplacementChain {
    pub fn of(inputs: &Inputs<'_>, csv: &View<Csv>) -> Self {
        let mut others = inputs.live_csvs(Scope::Namespace(csv.namespace()));
        others.retain(|other| other.name() != csv.name());
        let links = || others.iter().map(|other| &**other).chain([csv]).map(|csv| (csv.name(), &*csv.spec.replaces));
        let mut chains = Chains::new(links().map(|(name, replaces)| (name, Some(replaces))));
        let cycle = chains.cycle(csv.name()).map(|names| names.into_iter().map(String::from).collect());
        let in_cycles: BTreeSet<_> = chains.cycles().into_iter().flatten().collect();
        if !in_cycles.is_empty() {
            chains = Chains::new(links().map(|(name, old)| (name, (!in_cycles.contains(name)).then_some(old))));
        }

        // Once the ancestors and descendants are taken out of this map, the unrelated CSVs remain.
        let mut by_name: BTreeMap<_, _> = others.iter().map(|other| (other.name(), other.clone())).collect();
        let mut take = |names: Vec<&str>| names.into_iter().filter_map(|name| by_name.remove(name)).collect();
        let ancestors = take(chains.ancestors(csv.name()));
        let descendants = take(chains.descendants(csv.name()));
        Self { ancestors, descendants, unrelated: by_name.into_values().collect(), cycle, is_partial: false }
    }

    /// The nearest relatives of a CSV that can only wait, because it is far back in line to be installed or deleted.
    ///
    /// A task is woken by what it read. If each CSV of a long chain read all the others, every step at the front would
    /// have the whole chain planned again, and the cost would grow with the cube of its length.
    pub fn of_far_back(inputs: &Inputs<'_>, csv: &View<Csv>) -> Option<Self> {
        let line = Line::of(csv)?;
        let mut ancestors: Vec<Cached<Csv>> = Vec::new();
        while ancestors.len() < FAR_BACK {
            let newer = ancestors.last().map_or(csv, |last| last);
            let older = inputs.live_csv(csv.namespace(), &newer.spec.replaces)?;
            // Versions cannot rise all the way round a cycle. So some member of a cycle always returns here, reads the
            // whole chain and finds the cycle.
            if Line::of(&older) != Some(line) || release_order(&older) >= release_order(newer) {
                return None;
            }
            ancestors.push(older);
        }
        if inputs.is_installed(csv) {
            return None;
        }
        // A CSV that waits to be installed gets no descendants here, so it gives way to a successor only once it is
        // near the front of the chain.
        let mut descendants = Vec::new();
        if line == Line::ToBeDeleted {
            descendants = inputs.live_csvs(Scope::Index(Index::Replaces(csv.namespace(), csv.name())));
            descendants.retain(|next| next.namespace() == csv.namespace() && next.spec.replaces == csv.name());
            if descendants.is_empty() {
                return None;
            }
        }
        Some(Self { ancestors, descendants, unrelated: Vec::new(), cycle: None, is_partial: true })
    }

    pub fn relatives(&self) -> impl Iterator<Item = &Cached<Csv>> {
        self.ancestors.iter().chain(&self.descendants)
    }

    /// Upstream's message and the cause, if some ancestor's OperatorCondition holds the upgrade.
    pub fn upgrade_hold(&self, inputs: &Inputs<'_>) -> Option<(String, Blocker)> {
        self.ancestors.iter().find_map(|ancestor| {
            let condition = inputs.get(CONDITION, ancestor.namespace(), ancestor.name())?;
            let spec = condition.spec.unpack();
            let status = condition.status.unpack();
            let is_overridden = spec.overrides.iter().any(|entry| entry.type_ == UPGRADEABLE);
            let message = match status.conditions.iter().find(|entry| entry.type_ == UPGRADEABLE) {
                Some(entry) if !is_overridden && entry.observed_generation != Some(condition.generation) => {
                    format!("the operatorcondition status {UPGRADEABLE:?}={:?} is outdated", entry.status)
                }
                _ => format!("the operator is not upgradeable: {}", spec.upgrade_refusal(&status)?),
            };
            let step = "wait for the operator to allow it, or add an Upgradeable=True entry to spec.overrides";
            Some((message, Blocker::new(condition.meta.target(), "holds the upgrade", step)))
        })
    }

    /// The Subscription whose config applies. Its status lags behind a new CSV, so the package counts as well.
    pub fn subscription(&self, inputs: &Inputs<'_>, csv: &View<Csv>) -> Option<Cached<Subscription>> {
        let all = inputs.within(SUBSCRIPTION, csv.namespace());
        let is_of_package = |subscription: &Subscription| {
            let properties = csv.properties().unwrap_or_default();
            properties.iter().any(|property| property.package_name() == Some(&subscription.package))
                || csv.meta.label(&names::component_label(&subscription.package, csv.namespace())).is_some()
        };
        let tests: [&dyn Fn(&Subscription) -> bool; 4] = [
            &|subscription| subscription.installed_csv == csv.name(),
            &|subscription| subscription.current_csv == csv.name(),
            &is_of_package,
            &|subscription| self.relatives().any(|relative| relative.name() == subscription.installed_csv),
        ];
        tests.iter().find_map(|test| all.iter().find(|subscription| test(subscription))).cloned()
    }

    /// Says so if the CSV was restored while its Subscription still names the successor that was deleted.
    pub fn rollback_note(&self, inputs: &Inputs<'_>, csv: &View<Csv>) -> Option<Blocker> {
        let subscription = self.subscription(inputs, csv)?;
        let named = &subscription.installed_csv;
        let was_replaced = || csv.status.unpack().conditions.iter().any(|entry| entry.phase == Phase::Replacing);
        (!named.is_empty() && inputs.live_csv(csv.namespace(), named).is_none() && was_replaced()).then(|| {
            let object = Target::new(Kind::Subscription, csv.namespace(), subscription.name());
            let step = "`olm-operator status` with its name says what the Subscription does next";
            Blocker::new(object, format!("still names the deleted CSV {named}"), step)
        })
    }
}

/// What the CSVs of a chain wait in line for, oldest first.
#[derive(Clone, Copy, PartialEq)]
enum Line {
    ToBeInstalled,
    ToBeDeleted,
}

impl Line {
    fn of(csv: &Csv) -> Option<Self> {
        match csv.phase {
            Phase::None | Phase::Pending => Some(Self::ToBeInstalled),
            Phase::Replacing => Some(Self::ToBeDeleted),
            _ => None,
        }
    }
}

fn release_order(csv: &View<Csv>) -> (Option<Version>, &str) {
    (Version::parse(&csv.spec.version).ok(), csv.name())
}
