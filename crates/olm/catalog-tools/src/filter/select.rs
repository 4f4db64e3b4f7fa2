//! Decides what a smaller catalog keeps. This is a pure function of the catalog and of what is asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use olm_catalog::{Bundle, Catalog, Channel, Matcher, Meaning, Package};
use olm_resolve::{Group, Install, Request, Source, SourceId, Subscription};

use super::{KeptPackage, Wanted, connect::connect};

/// The names of the entries that are kept, by package and by channel.
type Entries<'a> = BTreeMap<&'a str, BTreeMap<&'a str, BTreeSet<&'a str>>>;

/// What is kept of each package, and warnings.
pub(super) fn select(
    catalog: &Arc<Catalog>,
    wanted: &[Wanted],
) -> Result<(BTreeMap<String, KeptPackage>, Vec<String>)> {
    let mut selector = Selector {
        catalog,
        asked: wanted.iter().map(|wanted| wanted.package.as_str()).collect(),
        entries: Entries::new(),
        needed_by: BTreeMap::new(),
        warnings: BTreeMap::new(),
    };
    for wanted in wanted {
        selector.keep_wanted(wanted)?;
    }
    // Operators that share a namespace may get other dependencies than each would get alone.
    let together: BTreeMap<_, _> = wanted.iter().filter(|it| it.range.is_none()).map(|it| (&it.package, it)).collect();
    let together = together.values().map(|wanted| subscription(&wanted.package, wanted.channel.as_deref(), None));
    let resolution = selector.resolve(together.collect());
    selector.keep_dependencies(&resolution.install);

    // Versions differ in what they depend on, and so do the versions of each dependency.
    let mut resolved = BTreeSet::new();
    loop {
        let before = selector.entries.clone();
        for (package, channels) in &before {
            for (channel, names) in channels {
                for name in names.iter().filter(|name| resolved.insert((*package, **name))) {
                    selector.keep_dependencies_of(package, channel, name);
                }
            }
        }
        selector.connect_channels();
        if selector.entries == before {
            return Ok(selector.finish());
        }
    }
}

struct Selector<'a> {
    catalog: &'a Arc<Catalog>,
    asked: BTreeSet<&'a str>,
    entries: Entries<'a>,
    /// For each dependency, the first bundle that needed it.
    needed_by: BTreeMap<&'a str, String>,
    /// By what they are about, so that a package does not get a warning for each of its versions.
    warnings: BTreeMap<String, String>,
}

impl<'a> Selector<'a> {
    fn keep_wanted(&mut self, wanted: &Wanted) -> Result<()> {
        let name = &wanted.package;
        let Some(package) = self.catalog.package(name) else {
            let nearest = olm_resolve::closest(name, self.catalog.packages().iter().map(Package::name));
            let hint = nearest.map_or("`search` lists them".into(), |nearest| format!("did you mean {nearest}?"));
            bail!("the catalog has no package {name}; {hint}");
        };
        if let Some(fault) = package.fault() {
            bail!("{name} cannot be used: {fault}");
        }
        let is_named = |channel: &&Channel| wanted.channel.as_ref().is_none_or(|name| name == channel.name());
        let channels: Vec<_> = package.channels().iter().filter(is_named).collect();
        if let Some(channel) = &wanted.channel {
            let names: Vec<_> = package.channels().iter().map(Channel::name).collect();
            ensure!(!channels.is_empty(), "{name} has no channel {channel}; it has {}", names.join(", "));
        }
        let mut is_any_kept = false;
        for channel in channels {
            if let Err(broken) = channel.chain() {
                let warning = format!("channel {} of {name} is left out: it {broken}", channel.name());
                ensure!(wanted.channel.is_none(), warning);
                self.warnings.insert(format!("{name}/{}", channel.name()), warning);
                continue;
            }
            for entry in channel.entries() {
                let version = package.bundle_of(entry).version();
                if wanted.range.as_ref().is_none_or(|range| version.is_some_and(|version| range.contains(version))) {
                    self.names_in(package, channel).insert(entry.name());
                    is_any_kept = true;
                }
            }
        }
        match &wanted.range {
            _ if is_any_kept => Ok(()),
            Some(range) => bail!("{name} has no version in {range}; `show {name}` lists its versions"),
            None => bail!("{name} has no channel that can be used"),
        }
    }

    fn names_in(&mut self, package: &'a Package, channel: &'a Channel) -> &mut BTreeSet<&'a str> {
        self.entries.entry(package.name()).or_default().entry(channel.name()).or_default()
    }

    fn resolve(&self, subscriptions: Vec<Subscription>) -> olm_resolve::Resolution {
        let mut request = Request::new("default", "olm");
        request.groups.push(Group::default());
        request.sources.push(Source::new(SourceId::new("olm", "catalog"), Ok(self.catalog.clone())));
        request.subscriptions = subscriptions;
        olm_resolve::resolve(&request)
    }

    /// Keeps what the resolver would install with this bundle.
    fn keep_dependencies_of(&mut self, package: &str, channel: &str, name: &str) {
        let Some(bundle) = self.bundle(package, name) else { return };
        if bundle.is_withdrawn()
            || !bundle.properties().iter().any(|it| matches!(it.meaning(), Meaning::Requires { .. }))
        {
            return;
        }
        let resolution = self.resolve(vec![subscription(package, Some(channel), Some(name))]);
        self.keep_dependencies(&resolution.install);
        if let Some(blocked) = resolution.blocked.first() {
            let warning = format!("{name} cannot be installed from this catalog alone: {}", blocked.message);
            self.warnings.entry(package.to_owned()).or_insert(warning);
            self.keep_first_providers(bundle);
        }
    }

    fn keep_dependencies(&mut self, installs: &[Install]) {
        let installed: Vec<_> = installs.iter().filter_map(|it| self.bundle(&it.package, &it.bundle)).collect();
        for install in installs {
            let Some(needed_by) = &install.needed_by else { continue };
            let Some(package) = self.catalog.package(&install.package) else { continue };
            if let (Some(channel), Some(bundle)) = (package.channel(&install.channel), package.bundle(&install.bundle))
            {
                self.keep_dependency(package, channel, bundle, &installed);
                self.needed_by.entry(package.name()).or_insert_with(|| needed_by.bundle.clone());
            }
        }
    }

    /// The rest of what a bundle needs may be in another catalog, or on the cluster. So what this catalog has is kept.
    fn keep_first_providers(&mut self, bundle: &'a Bundle) {
        let catalog: &'a Catalog = self.catalog;
        for property in bundle.properties() {
            let found = Matcher::default().find(catalog, property).unwrap_or_default();
            let mut providers = Vec::new();
            for position in found.iter() {
                let package = &catalog.packages()[position.package];
                for channel in package.channels().iter().filter(|_| package.fault().is_none()) {
                    let depth =
                        channel.chain().unwrap_or_default().iter().position(|it| it.bundle() == position.bundle);
                    let rank =
                        depth.map(|depth| (channel.name() != package.default_channel(), position.package, depth));
                    providers.extend(rank.map(|rank| (rank, package, channel, &package.bundles()[position.bundle])));
                }
            }
            if let Some((_, package, channel, provider)) = providers.into_iter().min_by_key(|(rank, ..)| *rank) {
                self.keep_dependency(package, channel, provider, &[bundle]);
                self.needed_by.entry(package.name()).or_insert_with(|| bundle.name().to_owned());
            }
        }
    }

    /// A dependency keeps its whole channel, so that whichever version a cluster runs can still upgrade. Of a package
    /// that was asked for by name, only what is lacking is added.
    fn keep_dependency(
        &mut self,
        package: &'a Package,
        channel: &'a Channel,
        chosen: &'a Bundle,
        dependents: &[&Bundle],
    ) {
        if !self.asked.contains(package.name()) {
            self.names_in(package, channel).extend(channel.entries().iter().map(|entry| entry.name()));
        } else if !self.has_stand_in(package, chosen, dependents) {
            self.names_in(package, channel).insert(chosen.name());
        }
    }

    /// Whether a bundle that is kept already meets all that the chosen bundle of its package was needed for.
    fn has_stand_in(&self, package: &Package, chosen: &Bundle, dependents: &[&Bundle]) -> bool {
        let mut matcher = Matcher::default();
        let mut meets = |bundle: &Bundle, requirement| {
            matcher.is_met(requirement, bundle.properties(), bundle.version()) == Ok(true)
        };
        let mut requirements = Vec::new();
        for property in dependents.iter().flat_map(|dependent| dependent.properties()) {
            if let Meaning::Requires { requirement, .. } = property.meaning()
                && meets(chosen, requirement)
            {
                requirements.push(&**requirement);
            }
        }
        self.kept_channels(package).any(|channel| {
            let mut candidates = channel.chain().unwrap_or_default().iter().map(|entry| package.bundle_of(entry));
            candidates.any(|bundle| !bundle.is_withdrawn() && requirements.iter().all(|it| meets(bundle, it)))
        })
    }

    fn kept_channels(&self, package: &Package) -> impl Iterator<Item = Channel> {
        let channels = self.entries.get(package.name()).into_iter().flatten();
        channels
            .filter_map(|(name, kept)| Some(package.channel(name)?.restricted_to(|entry| kept.contains(entry.name()))))
    }

    fn bundle(&self, package: &str, name: &str) -> Option<&'a Bundle> {
        self.catalog.package(package)?.bundle(name)
    }

    fn connect_channels(&mut self) {
        for (package, channels) in &mut self.entries {
            for (channel, kept) in channels {
                if let Some(channel) = self.catalog.package(package).and_then(|package| package.channel(channel)) {
                    connect(channel, kept);
                }
            }
        }
    }

    fn finish(self) -> (BTreeMap<String, KeptPackage>, Vec<String>) {
        let mut packages = BTreeMap::new();
        for (name, channels) in &self.entries {
            let Some(package) = self.catalog.package(name) else { continue };
            // Without its default channel, a package defaults to the channel that has its newest version.
            let preference = |channel: &Channel| {
                (
                    channel.name() == package.default_channel(),
                    channel.head().and_then(|head| package.bundle_of(head).version()),
                )
            };
            let default = self.kept_channels(package).max_by_key(preference);
            let owned = |names: &BTreeSet<&str>| names.iter().map(ToString::to_string).collect();
            let kept = KeptPackage {
                default_channel: default.map(|channel| channel.name().to_owned()).unwrap_or_default(),
                channels: channels.iter().map(|(channel, names)| (channel.to_string(), owned(names))).collect(),
                needed_by: self.needed_by.get(name).filter(|_| !self.asked.contains(name)).cloned(),
            };
            packages.insert(name.to_string(), kept);
        }
        (packages, self.warnings.into_values().collect())
    }
}

fn subscription(package: &str, channel: Option<&str>, starting_csv: Option<&str>) -> Subscription {
    let mut subscription = Subscription::new(package, package);
    subscription.channel = channel.unwrap_or_default().to_owned();
    subscription.starting_csv = starting_csv.unwrap_or_default().to_owned();
    subscription
}
