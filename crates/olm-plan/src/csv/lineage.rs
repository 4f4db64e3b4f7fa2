//! A CSV's place among the others in its namespace.

use std::collections::BTreeSet;

use olm_api::{condition::UPGRADEABLE, csv::Phase, names};
use versions::Chains;

use crate::{
    Blocker, Kind, Scope, Target, World,
    view::{CONDITION, Csv, DEPLOYMENT, SUBSCRIPTION, Seen, Subscription, View},
};

pub(crate) struct Lineage {
    /// From its predecessor back.
    pub ancestors: Vec<Seen<Csv>>,
    /// From its successors on.
    pub descendants: Vec<Seen<Csv>>,
    /// Those that are neither, such as the other side of a fork.
    pub strangers: Vec<Seen<Csv>>,
    /// The CSVs that replace each other in a ring, if it is one of them. None of them replaces any.
    pub cycle: Option<Vec<String>>,
}

impl Lineage {
    pub fn of(world: &World<'_>, csv: &View<Csv>) -> Self {
        let mut others = world.live_csvs(Scope::Namespace(csv.namespace()));
        others.retain(|other| other.name() != csv.name());
        let links = || others.iter().map(|other| &**other).chain([csv]).map(|csv| (csv.name(), &*csv.spec.replaces));
        let declared = Chains::new(links().map(|(name, replaces)| (name, Some(replaces))));
        let in_cycles: BTreeSet<_> = declared.cycles().into_iter().flatten().collect();
        let chains = Chains::new(links().map(|(name, old)| (name, Some(old).filter(|_| !in_cycles.contains(name)))));
        let (ancestors, descendants) = (chains.ancestors(csv.name()), chains.descendants(csv.name()));
        let views = |names: &[&str]| {
            names.iter().filter_map(|name| others.iter().find(|other| other.name() == *name)).cloned().collect()
        };
        let is_stranger =
            |other: &&Seen<Csv>| !ancestors.contains(&other.name()) && !descendants.contains(&other.name());
        Self {
            strangers: others.iter().filter(is_stranger).cloned().collect(),
            ancestors: views(&ancestors),
            descendants: views(&descendants),
            cycle: declared.cycle(csv.name()).map(|names| names.into_iter().map(String::from).collect()),
        }
    }

    pub fn relatives(&self) -> impl Iterator<Item = &Seen<Csv>> {
        self.ancestors.iter().chain(&self.descendants)
    }

    /// Upstream's message and the cause, if some ancestor's OperatorCondition holds the upgrade.
    pub fn upgrade_hold(&self, world: &World<'_>) -> Option<(String, Blocker)> {
        self.ancestors.iter().find_map(|ancestor| {
            let condition = world.get(CONDITION, ancestor.namespace(), ancestor.name())?;
            let (spec, status) = (condition.spec.unpack(), condition.status.unpack());
            let refusal = |message: &str| format!("the operator is not upgradeable: {message}");
            let message = match spec.overrides.iter().find(|entry| entry.type_ == UPGRADEABLE) {
                Some(entry) => (entry.status != "True").then(|| refusal(&entry.message)),
                None => match status.conditions.iter().find(|entry| entry.type_ == UPGRADEABLE) {
                    Some(entry) if entry.observed_generation != Some(condition.generation) => {
                        Some(format!("the operatorcondition status {UPGRADEABLE:?}={:?} is outdated", entry.status))
                    }
                    // One that is not mirrored yet counts as well, or the upgrade would win a race against it.
                    entry => entry
                        .or_else(|| spec.conditions.iter().find(|entry| entry.type_ == UPGRADEABLE))
                        .filter(|entry| entry.status == "False")
                        .map(|entry| refusal(&entry.message)),
                },
            }?;
            let step = "wait for the operator to allow it, or add an Upgradeable=True entry to spec.overrides";
            Some((message, Blocker::new(condition.meta.target(), "holds the upgrade", step)))
        })
    }

    /// The Subscription whose config applies. Its status lags behind a new CSV, so the package counts as well.
    pub fn subscription(&self, world: &World<'_>, csv: &View<Csv>) -> Option<Seen<Subscription>> {
        let all = world.within(SUBSCRIPTION, csv.namespace());
        let is_of_package = |subscription: &Subscription| {
            let packages = csv.properties("olm.package").unwrap_or_default();
            packages.iter().any(|package| package["packageName"] == *subscription.package)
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
    pub fn rollback_note(&self, world: &World<'_>, csv: &View<Csv>) -> Option<Blocker> {
        let subscription = self.subscription(world, csv)?;
        let named = &subscription.installed_csv;
        let was_replaced = || csv.status.unpack().conditions.iter().any(|entry| entry.phase == Phase::Replacing);
        (!named.is_empty() && world.live_csv(csv.namespace(), named).is_none() && was_replaced()).then(|| {
            let object = Target::new(Kind::Subscription, csv.namespace(), subscription.name());
            let step = "recreate the Subscription, so that it follows this CSV again";
            Blocker::new(object, format!("still names the deleted CSV {named}"), step)
        })
    }
}

/// Whether it has, or is about to have, an operator running.
pub(super) fn is_installed(world: &World<'_>, csv: &View<Csv>) -> bool {
    matches!(csv.phase, Phase::InstallReady | Phase::Installing | Phase::Succeeded)
        || world.labelled_for(DEPLOYMENT, &csv.meta).iter().any(|deployment| !deployment.meta.is_deleting())
}

/// The lower of two contenders is the incumbent.
pub(super) fn rank<'a>(world: &World<'_>, csv: &'a View<Csv>) -> impl Ord + use<'a> {
    (!is_installed(world, csv), csv.meta.seniority())
}
