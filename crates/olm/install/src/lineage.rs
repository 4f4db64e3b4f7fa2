//! Where a bundle goes in the chain of versions that its namespace has.
//!
//! After an install, the package is one chain that ends in the bundle's CSV. Whatever else is there of it has to go:
//! the successors of a version that is being returned to, and the other side of a fork, which two upgrades leave when
//! they start at once.

use std::cmp::Reverse;

use olm_api::csv::Phase;
use versions::Chains;

use crate::bundle::Bundle;
use crate::installed::Installed;

#[derive(Clone, Debug, Default)]
pub(crate) struct Lineage<'a> {
    /// The package's ClusterServiceVersions in this namespace.
    pub own: Vec<&'a Installed>,
    /// The CSV with the bundle's own name, from an earlier run.
    pub same: Option<&'a Installed>,
    /// The CSV that the bundle replaces.
    pub predecessor: Option<&'a Installed>,
    /// The CSVs that have to be deleted, successors before their predecessors.
    pub abandoned: Vec<&'a Installed>,
    pub is_downgrade: bool,
}

impl<'a> Lineage<'a> {
    pub fn of(bundle: &Bundle, namespace: &str, installed: &'a [Installed]) -> Self {
        let own = related(bundle, namespace, installed);
        let chains = Chains::new(own.iter().map(|it| (it.name.as_str(), Some(it.csv.spec.replaces.as_str()))));
        let find = |name: &str| own.iter().copied().find(|it| it.name == name);
        let is_newer = |it: &Installed| it.is_newer_than(&bundle.version);

        let same = find(bundle.name());
        let heads: Vec<_> = chains.heads().into_iter().filter_map(find).collect();
        let Some(current) = same.or_else(|| heads.iter().copied().max_by_key(|it| &it.version)) else {
            return Self { own, ..Self::default() };
        };
        // Two branches of a fork still show as such after the CSV that both replace is gone.
        let origin = |it: &'a Installed| {
            let first = chains.ancestors(&it.name).last().and_then(|name| find(name)).unwrap_or(it);
            if first.csv.spec.replaces.is_empty() { &first.name } else { &first.csv.spec.replaces }
        };
        let successors = chains.descendants(&current.name);
        let current_origin = origin(current);
        let is_family = |it: &&'a Installed| {
            successors.contains(&it.name.as_str()) || origin(it) == current_origin || share_a_deployment(it, current)
        };
        let family: Vec<_> = own.iter().copied().filter(is_family).collect();

        // If the CSV on the other side of a fork is running, that CSV is upgraded rather than deleted.
        let running_rival = family.iter().copied().find(|it| {
            let is_head = chains.successors(&it.name).is_empty() && !successors.contains(&it.name.as_str());
            is_head && it.csv.phase() == Phase::Succeeded && current.csv.phase() != Phase::Succeeded && !is_newer(it)
        });
        let predecessor = match same {
            Some(same) => running_rival.or_else(|| chains.predecessor(&same.name).and_then(find)),
            None => running_rival.or(Some(current)),
        };

        let mut kept = vec![bundle.name()];
        if let Some(predecessor) = predecessor {
            kept.push(&predecessor.name);
            kept.extend(chains.ancestors(&predecessor.name));
        }
        let mut abandoned: Vec<_> = family.into_iter().filter(|it| !kept.contains(&it.name.as_str())).collect();
        abandoned.sort_by_cached_key(|it| Reverse(chains.ancestors(&it.name).len()));
        let is_downgrade = !successors.is_empty() || is_newer(current) || abandoned.iter().any(|it| is_newer(it));
        Self { own, same, predecessor, abandoned, is_downgrade }
    }

    /// The place that an InstallPlan states for its CSV. An allowed downgrade is placed as `install` would place it.
    pub fn of_plan(bundle: &Bundle, namespace: &str, installed: &'a [Installed], may_go_back: bool) -> Self {
        if may_go_back && bundle.has_csv {
            let lineage = Self::of(bundle, namespace, installed);
            if lineage.is_downgrade {
                return lineage;
            }
        }
        let own = related(bundle, namespace, installed);
        let find = |name: &str| own.iter().copied().find(|it| it.name == name);
        let same = find(bundle.name());
        let predecessor = find(&bundle.csv.spec.replaces).filter(|it| it.name != bundle.name());
        // An upgrade that was refused has left a CSV that never started. That CSV and the new CSV would make a fork.
        let is_refused_attempt = |it: &&Installed| {
            let has_successor = own.iter().any(|other| other.csv.spec.replaces == it.name);
            let is_waiting = matches!(it.csv.phase(), Phase::None | Phase::Pending);
            let follows_a_running_one =
                predecessor.is_some_and(|old| old.name == it.csv.spec.replaces && old.csv.phase() == Phase::Succeeded);
            same.is_none() && follows_a_running_one && is_waiting && !has_successor
        };
        let abandoned = own.iter().copied().filter(is_refused_attempt).collect();
        Self { own, same, predecessor, abandoned, is_downgrade: false }
    }

    /// The ClusterServiceVersion that the package is at or on its way to.
    pub fn latest(&self) -> Option<&'a Installed> {
        let replaced = if self.same.is_none() { self.predecessor } else { None };
        self.abandoned.iter().copied().chain(replaced).max_by_key(|it| &it.version).or(self.same)
    }

    pub fn includes(&self, other: &Installed) -> bool {
        self.own.iter().any(|it| it.is(other))
    }

    pub fn abandons(&self, other: &Installed) -> bool {
        self.abandoned.iter().any(|it| it.is(other))
    }
}

fn related<'a>(bundle: &Bundle, namespace: &str, installed: &'a [Installed]) -> Vec<&'a Installed> {
    let is_related = |it: &&Installed| {
        it.package == bundle.package || it.name == bundle.name() || it.name == bundle.csv.spec.replaces
    };
    installed.iter().filter(|it| it.namespace == namespace).filter(is_related).collect()
}

/// Two CSVs that name the same Deployment cannot both run, even if neither has a predecessor.
fn share_a_deployment(one: &Installed, other: &Installed) -> bool {
    let [ours, theirs] = [one, other].map(|it| &it.csv.spec.install.spec.deployments);
    ours.iter().any(|deployment| theirs.iter().any(|it| it.name == deployment.name))
}

#[cfg(test)]
mod tests {
    use olm_api::csv::{ClusterServiceVersionStatus, StrategyDeploymentSpec};

    use super::*;
    use crate::fixtures::{hello, installed};

    fn name(version: &str) -> String {
        if version.is_empty() { String::new() } else { format!("hello-operator.v{version}") }
    }

    /// The versions of the predecessor and of the abandoned CSVs when 0.2.0 goes in, and whether that is a downgrade.
    fn place(all: &[Installed]) -> (Option<&str>, Vec<&str>, bool) {
        let lineage = Lineage::of(&hello("0.2.0"), "ns", all);
        let abandoned = lineage.abandoned.iter().map(|it| it.csv.spec.version.as_str()).collect();
        (lineage.predecessor.map(|it| it.csv.spec.version.as_str()), abandoned, lineage.is_downgrade)
    }

    fn chain(links: &[(&str, &str)]) -> Vec<Installed> {
        let mut all: Vec<_> = links.iter().map(|(it, old)| installed("ns", &name(it), &name(old))).collect();
        all.extend([installed("elsewhere", &name("9.0.0"), ""), installed("ns", "other.v9.0.0", "")]);
        all
    }

    #[test]
    fn a_bundle_finds_its_place() {
        // What is installed, as version and replaced version; then the predecessor, the abandoned, and a downgrade.
        let cases: [(&[_], _, &[&str], _); 11] = [
            (&[], None, &[], false),
            (&[("0.0.1", "")], Some("0.0.1"), &[], false),
            (&[("0.0.1", ""), ("0.1.0", "0.0.1")], Some("0.1.0"), &[], false),
            (&[("0.1.0", ""), ("0.2.0", "0.1.0")], Some("0.1.0"), &[], false),
            (&[("0.3.0", "0.2.0")], Some("0.3.0"), &[], true),
            (&[("0.2.0", ""), ("0.3.0", "0.2.0"), ("0.4.0", "0.3.0")], None, &["0.4.0", "0.3.0"], true),
            // Forks.
            (&[("0.0.1", ""), ("0.1.0", "0.0.1"), ("0.2.0", "0.0.1")], Some("0.0.1"), &["0.1.0"], false),
            (&[("0.1.0", "0.0.1"), ("0.2.0", "0.0.1")], None, &["0.1.0"], false),
            (&[("0.0.1", ""), ("0.2.0", "0.0.1"), ("0.3.0", "0.0.1")], Some("0.0.1"), &["0.3.0"], true),
            (&[("0.0.1", ""), ("0.0.2", "0.0.1"), ("0.1.0", "0.0.1")], Some("0.1.0"), &["0.0.2"], false),
            // Two that were put side by side, and have nothing in common.
            (&[("0.1.0", ""), ("0.2.0", "")], None, &[], false),
        ];
        for (links, predecessor, abandoned, is_downgrade) in cases {
            assert_eq!(place(&chain(links)), (predecessor, abandoned.to_vec(), is_downgrade), "{links:?}");
        }
    }

    #[test]
    fn the_side_of_a_fork_that_runs_is_upgraded_and_not_deleted() {
        let mut all = chain(&[("0.1.0", "0.0.1"), ("0.2.0", "0.0.1")]);
        all[0].csv.status = Some(ClusterServiceVersionStatus { phase: Phase::Succeeded, ..Default::default() });
        assert_eq!(place(&all), (Some("0.1.0"), vec![], false));
    }

    #[test]
    fn two_first_installs_of_one_deployment_are_a_fork() {
        let mut all = chain(&[("0.1.0", ""), ("0.2.0", "")]);
        for it in &mut all {
            it.csv.spec.install.spec.deployments =
                vec![StrategyDeploymentSpec { name: "d".into(), ..Default::default() }];
        }
        assert_eq!(place(&all), (None, vec!["0.1.0"], false));
    }
}
