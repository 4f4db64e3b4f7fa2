//! Which of a namespace's CSVs count, what they are known to be, and which Subscription each belongs to.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};

use olm_api::csv::Phase;
use olm_api::properties::Property as Wire;
use olm_catalog::{Meaning, Property};
use versions::Version;

use crate::{Adopted, Group, Installed, Request, Resolution, Source, Subscription, request};

/// An installed CSV that takes part in the resolution.
pub struct Csv<'a> {
    pub installed: &'a Installed,
    /// With the package that its Subscription implies, if it has no annotation.
    pub properties: Cow<'a, [Property]>,
    /// Whether some Subscription has this CSV installed. A CSV without a Subscription must stay.
    pub is_subscribed: bool,
}

pub struct Namespace<'a> {
    /// By name.
    pub csvs: Vec<Csv<'a>>,
    /// By name, each with the index of the CSV that it has installed.
    pub subscriptions: Vec<(&'a Subscription, Option<usize>)>,
    /// The names of all CSVs, those that do not count included.
    pub existing: HashSet<&'a str>,
}

impl<'a> Namespace<'a> {
    pub fn new(
        request: &'a Request,
        group: &Group,
        sources: &[&Source],
        subscriptions: Vec<&'a Subscription>,
        resolution: &mut Resolution,
    ) -> Self {
        let mut all = request::by_name(&request.installed, |csv| &csv.name);
        let existing = all.iter().map(|csv| csv.name.as_str()).collect();
        all.retain(|csv| !csv.is_copy);
        let originals: HashSet<_> = all.iter().map(|csv| csv.name.as_str()).collect();
        if group.fail_forward {
            let given_up = replaced_by_a_failure(&all, &mut resolution.warnings);
            all.retain(|csv| !given_up.contains(csv.name.as_str()));
        }

        let index_of = |name: &str| all.binary_search_by(|csv| csv.name.as_str().cmp(name)).ok();
        let subscriptions: Vec<_> = subscriptions.into_iter().map(|it| (it, index_of(&it.installed_csv))).collect();
        let mut packages = vec![BTreeSet::new(); all.len()];
        for (subscription, index) in &subscriptions {
            if let Some(index) = index {
                packages[*index].insert(subscription.package.as_str());
            }
        }
        let csvs = all.iter().zip(packages).map(|(csv, packages)| Csv::new(csv, &packages, resolution)).collect();

        let mut namespace = Self { csvs, subscriptions, existing };
        namespace.adopt(sources, &originals, resolution);
        namespace
    }

    /// A Subscription that was made again, or restored without its status, would clash with its own CSV for ever. A
    /// name alone does not identify a bundle, so the CSV must state the package, and the source must have that very
    /// version.
    fn adopt(&mut self, sources: &[&Source], originals: &HashSet<&str>, resolution: &mut Resolution) {
        let replaced: HashSet<_> = self.csvs.iter().map(|csv| csv.installed.replaces.as_str()).collect();
        let mut orphans = HashMap::<&str, Vec<usize>>::new();
        for (index, Csv { installed, is_subscribed, .. }) in self.csvs.iter().enumerate() {
            let is_leaving = installed.is_terminating || replaced.contains(installed.name.as_str());
            if !is_subscribed && installed.is_annotated && !is_leaving {
                orphans.entry(package_of(&installed.properties).unwrap_or_default()).or_default().push(index);
            }
        }
        for (subscription, installed) in &mut self.subscriptions {
            let Some(&[index]) = orphans.get(subscription.package.as_str()).map(Vec::as_slice) else { continue };
            let csv = &mut self.csvs[index];
            let catalogs = sources.iter().filter(|it| subscription.takes_source(it)).flat_map(|it| &it.catalog);
            let mut bundles = catalogs.filter_map(|it| it.package(&subscription.package)?.bundle(&csv.installed.name));
            if !originals.contains(subscription.installed_csv.as_str())
                && bundles.any(|bundle| bundle.version() == Some(&csv.installed.version))
            {
                *installed = Some(index);
                csv.is_subscribed = true;
                resolution
                    .adopted
                    .push(Adopted { subscription: subscription.name.clone(), csv: csv.installed.name.clone() });
            }
        }
    }
}

impl<'a> Csv<'a> {
    /// `packages` are those of the Subscriptions that have it installed.
    fn new(installed: &'a Installed, packages: &BTreeSet<&str>, resolution: &mut Resolution) -> Self {
        if let Some(error) = &installed.annotation_error {
            resolution.warnings.push(format!(
                "the properties annotation of the installed {} cannot be read ({error}), so only its APIs are known",
                installed.name
            ));
        }
        let mut properties = Cow::Borrowed(&installed.properties[..]);
        if !installed.is_annotated
            && packages.len() == 1
            && let Some(package) = packages.first()
        {
            let has_version = installed.version != Version::new(0, 0, 0);
            let version = if has_version { installed.version.to_string() } else { String::new() };
            properties.to_mut().push(Property::from(&Wire::package(package, &version)));
        }
        Self { installed, properties, is_subscribed: !packages.is_empty() }
    }
}

pub fn package_of(properties: &[Property]) -> Option<&str> {
    properties.iter().find_map(|property| match property.meaning() {
        Meaning::Package { name, .. } => Some(&**name),
        _ => None,
    })
}

/// Under fail-forward, the Replacing CSVs that lead up to a Failed CSV are left out, so that the Failed CSV can be
/// upgraded.
fn replaced_by_a_failure<'a>(csvs: &[&'a Installed], warnings: &mut Vec<String>) -> HashSet<&'a str> {
    let by_name: HashMap<_, _> = csvs.iter().map(|csv| (csv.name.as_str(), *csv)).collect();
    let replaced: HashSet<_> = csvs.iter().map(|csv| csv.replaces.as_str()).collect();
    for csv in csvs.iter().filter(|csv| replaced.contains(csv.name.as_str()) && csv.phase != Phase::Replacing) {
        warnings.push(format!("fail-forward cannot pass {}, which is {} instead of Replacing", csv.name, csv.phase));
    }
    let mut given_up = HashSet::new();
    for failed in csvs.iter().filter(|csv| csv.phase == Phase::Failed && !replaced.contains(csv.name.as_str())) {
        let mut successor = *failed;
        while let Some(csv) = by_name.get(successor.replaces.as_str())
            && csv.phase == Phase::Replacing
            && given_up.insert(csv.name.as_str())
        {
            successor = csv;
        }
    }
    given_up
}
