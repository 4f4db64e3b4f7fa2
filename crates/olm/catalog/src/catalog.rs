//! The compact form: a catalog and its packages.

use std::sync::Arc;

use crate::folder::FileSummary;
use crate::matcher::Remembered;
use crate::problem::Origin;
use crate::store::{Store, Stored};
use crate::{Api, Bundle, Channel, Entry, Problem, Property};

/// Where a catalog came from. Only files are held to opm's rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Files,
    ConfigMap,
    Grpc,
}

/// Everything that one CatalogSource offers.
#[derive(Debug)]
pub struct Catalog {
    pub(crate) format: Format,
    pub(crate) store: Store,
    pub(crate) remembered: Remembered,
    packages: Box<[Package]>,
    /// Each `olm.gvk` property with the index of a package that has it, ordered by API and then by package.
    providers: Box<[(Property, usize)]>,
    problems: Box<[Problem]>,
    pub(crate) memory_bytes: usize,
    /// The files that [`Catalog::update`] has made it from.
    pub(crate) files: Vec<FileSummary>,
}

impl Catalog {
    /// The packages must be in the order of their names.
    pub(crate) fn new(format: Format, packages: Vec<Package>, store: Store, problems: Vec<Problem>) -> Self {
        let mut providers = Vec::new();
        for (index, package) in packages.iter().enumerate() {
            let properties = package.bundles.iter().flat_map(Bundle::properties);
            let mut apis: Vec<_> = properties.filter(|property| property.api().is_some()).collect();
            apis.sort_unstable_by_key(|property| property.address());
            apis.dedup_by_key(|property| property.address());
            providers.extend(apis.into_iter().map(|property| (property.clone(), index)));
        }
        providers.sort_by(|(a, _), (b, _)| a.api().cmp(&b.api()));
        providers.dedup_by(|(a, a_package), (b, b_package)| a.api() == b.api() && a_package == b_package);
        Self {
            format,
            store,
            remembered: Remembered::default(),
            packages: packages.into(),
            providers: providers.into(),
            problems: problems.into(),
            memory_bytes: 0,
            files: Vec::new(),
        }
    }

    /// An estimate of the memory that the catalog keeps, which errs on the high side.
    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// All packages by name, with those that have a [fault](Package::fault).
    pub fn packages(&self) -> &[Package] {
        &self.packages
    }

    /// The package of this name.
    pub fn package(&self, name: &str) -> Option<&Package> {
        self.package_index(name).map(|index| &self.packages[index])
    }

    /// The index in [`packages`](Self::packages) of the package with this name.
    pub fn package_index(&self, name: &str) -> Option<usize> {
        self.packages.binary_search_by(|package| package.name().cmp(name)).ok()
    }

    /// Every API that some bundle provides, in order, once for each package that has it.
    pub fn apis(&self) -> impl Iterator<Item = (&Api, &Package)> {
        self.providers.iter().filter_map(|(property, index)| Some((property.api()?, &self.packages[*index])))
    }

    /// What went wrong in reading, by file and line. [`check`](Self::check) looks further.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The indexes of the packages in which some bundle provides an API.
    pub(crate) fn providers(&self, wanted: &Api) -> impl Iterator<Item = usize> {
        let first = self.providers.partition_point(|(property, _)| property.api() < Some(wanted));
        self.providers[first..].iter().take_while(move |(it, _)| it.api() == Some(wanted)).map(|(_, index)| *index)
    }
}

/// An operator in all of its versions.
#[derive(Debug)]
pub struct Package {
    pub(crate) name: Arc<str>,
    pub(crate) default_channel: Arc<str>,
    pub(crate) channels: Box<[Channel]>,
    pub(crate) bundles: Box<[Bundle]>,
    pub(crate) deprecation: Option<Arc<str>>,
    pub(crate) fault: Option<Box<Problem>>,
    /// Its description and icon.
    pub(crate) content: Option<Stored>,
    pub(crate) origin: Origin,
}

impl Package {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Why nothing may be installed from it. Its channels and bundles are then only those that could be read.
    pub fn fault(&self) -> Option<&Problem> {
        self.fault.as_deref()
    }

    /// The name of the channel that comes first for a Subscription that names none.
    pub fn default_channel(&self) -> &str {
        &self.default_channel
    }

    /// Its channels, by name.
    pub fn channels(&self) -> &[Channel] {
        &self.channels
    }

    /// The channel of this name.
    pub fn channel(&self, name: &str) -> Option<&Channel> {
        self.channels.binary_search_by(|channel| channel.name().cmp(name)).ok().map(|index| &self.channels[index])
    }

    /// Its bundles, by name.
    pub fn bundles(&self) -> &[Bundle] {
        &self.bundles
    }

    /// The bundle of this name.
    pub fn bundle(&self, name: &str) -> Option<&Bundle> {
        self.bundles.binary_search_by(|bundle| bundle.name().cmp(name)).ok().map(|index| &self.bundles[index])
    }

    /// The bundle of an entry, which must be in one of this package's channels.
    pub fn bundle_of(&self, entry: &Entry) -> &Bundle {
        &self.bundles[entry.bundle]
    }

    /// The head of the default channel, which speaks for the package in lists.
    pub fn default_head(&self) -> Option<&Bundle> {
        Some(self.bundle_of(self.channel(&self.default_channel)?.head()?))
    }

    /// The message that `olm.deprecations` has for it.
    pub fn deprecation(&self) -> Option<&str> {
        self.deprecation.as_deref()
    }
}
