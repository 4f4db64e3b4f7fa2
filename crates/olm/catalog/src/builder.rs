//! Gathers the parts of a catalog in any order and from any format, and joins them at the end.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use olm_documents::count_values;

use crate::catalog::Format;
use crate::content::Record;
use crate::joining::join;
use crate::problem::{Origin, Problems};
use crate::property::canonical;
use crate::store::{Store, Stored};
use crate::{
    Bundle, Catalog, Channel, Entry, Error, Impact, Keep, Meaning, Package, Problem, Property, Requirement, limits,
};

/// What an allocation and its place in a table take, beyond the content. Only the limit on memory uses this.
const OVERHEAD: usize = 64;
/// A `BTreeMap` makes room for this many entries at once.
const MAP_ROOM: usize = 11;
/// How much text the table of recent properties may hold.
const RECENT_BYTES: usize = limits::MIB;

/// The object that says that a package exists.
pub(crate) struct Declaration {
    pub origin: Origin,
    pub default_channel: Arc<str>,
    pub content: Option<Stored>,
}

/// A channel whose entries do not point to their bundles yet.
pub(crate) struct ChannelDraft {
    pub origin: Origin,
    pub entries: Vec<Entry>,
}

/// What a deprecation is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Package,
    Channel(Arc<str>),
    Bundle(Arc<str>),
}

/// A package, as far as it has been read.
#[derive(Default)]
pub(crate) struct Draft {
    pub declaration: Option<Declaration>,
    pub channels: BTreeMap<Arc<str>, ChannelDraft>,
    pub bundles: BTreeMap<Arc<str>, Bundle>,
    pub deprecations: BTreeMap<Subject, (Origin, Arc<str>)>,
    pub fault: Option<Problem>,
}

pub(crate) struct Builder {
    format: Format,
    keep: Keep,
    drafts: BTreeMap<Arc<str>, Draft>,
    texts: HashSet<Arc<str>>,
    properties: HashSet<Property>,
    /// The properties of the package being read, by their type and text as written, which saves parsing most of them.
    recent: HashMap<Arc<str>, HashMap<Box<str>, Property>>,
    recent_package: String,
    recent_bytes: usize,
    store: Store,
    problems: Problems,
    read_bytes: u64,
    kept_bytes: usize,
    memory_limit: usize,
    /// The packages that the objects of the current file name. An object that names none counts under an empty name.
    noted: BTreeSet<Arc<str>>,
}

impl Builder {
    pub fn new(format: Format, keep: Keep) -> Self {
        Self {
            format,
            keep,
            drafts: BTreeMap::new(),
            texts: HashSet::new(),
            properties: HashSet::new(),
            recent: HashMap::new(),
            recent_package: String::new(),
            recent_bytes: 0,
            store: Store::default(),
            problems: Problems::default(),
            read_bytes: 0,
            kept_bytes: 0,
            memory_limit: limits::KEPT_BYTES,
            noted: BTreeSet::new(),
        }
    }

    /// Refuses the catalog as soon as it takes more memory than this.
    pub fn within(self, memory_limit: usize) -> Self {
        Self { memory_limit, ..self }
    }

    /// The memory that the catalog takes so far, by the estimate.
    #[cfg(feature = "grpc")]
    pub fn kept_bytes(&self) -> usize {
        self.kept_bytes
    }

    /// Counts memory that the catalog keeps beside its packages.
    pub fn keep_beside(&mut self, bytes: usize) {
        self.kept_bytes += bytes + OVERHEAD;
    }

    pub fn note(&mut self, package: &str) {
        if !self.noted.contains(package) {
            let package = self.text(package);
            self.noted.insert(package);
        }
    }

    /// The packages that have been noted since the last call.
    pub fn take_noted(&mut self) -> BTreeSet<Arc<str>> {
        std::mem::take(&mut self.noted)
    }

    /// Counts what was read, and refuses a catalog that has passed a limit.
    pub fn count(&mut self, bytes: usize) -> Result<(), Error> {
        self.read_bytes += bytes as u64;
        if self.read_bytes > limits::TOTAL_BYTES {
            return Err(Error::TooLarge(format!("{} GiB", limits::TOTAL_BYTES >> 30)));
        }
        if self.kept_bytes > self.memory_limit {
            return Err(Error::TooMuchToKeep { limit: self.memory_limit });
        }
        Ok(())
    }

    /// The one copy of a text.
    pub fn text(&mut self, text: &str) -> Arc<str> {
        self.kept_bytes += size_of::<Arc<str>>();
        if let Some(known) = self.texts.get(text) {
            return known.clone();
        }
        self.kept_bytes += text.len() + OVERHEAD;
        let text = Arc::<str>::from(text);
        self.texts.insert(text.clone());
        text
    }

    /// The one copy of a property of a bundle of `package`.
    pub fn property(&mut self, package: &str, type_: &str, json: &str) -> Result<Property, String> {
        self.kept_bytes += size_of::<Property>();
        // A few requirements can grow a great deal, so this cannot wait until the object ends.
        if self.kept_bytes > self.memory_limit {
            return Err("the catalog is too large".into());
        }
        if self.recent_package != package || self.recent_bytes > RECENT_BYTES {
            package.clone_into(&mut self.recent_package);
            self.recent.clear();
            self.recent_bytes = 0;
        }
        if let Some(known) = self.recent.get(type_).and_then(|values| values.get(json)) {
            return Ok(known.clone());
        }
        // Indentation can make the text several times larger than what is kept of it.
        if json.len() > 4 * limits::PROPERTY_BYTES || count_values(json) > limits::OBJECT_VALUES {
            return Err(too_many_properties());
        }
        let value = serde_json::from_str(json).map_err(|error| format!("the value of {type_}: {error}"))?;
        let type_ = self.text(type_);
        let property = self.only_copy(Property::new(type_.clone(), canonical(value)));
        self.recent_bytes += json.len() + OVERHEAD;
        self.recent.entry(type_).or_default().insert(json.into(), property.clone());
        Ok(property)
    }

    fn only_copy(&mut self, property: Property) -> Property {
        if let Some(known) = self.properties.get(&property) {
            return known.clone();
        }
        self.kept_bytes += property.value().len() * growth(property.meaning()) + 3 * OVERHEAD;
        self.properties.insert(property.clone());
        property
    }

    /// Takes over a sound package of another catalog, as if its files had been read again.
    pub fn adopt(&mut self, package: &Package, store: &Store) -> Result<(), Error> {
        let name = package.name();
        let mut deprecations = vec![(Subject::Package, &package.deprecation)];
        let default_channel = self.text(&package.default_channel);
        let content = self.store.copy(package.content, store)?;
        self.draft(name).declaration = Some(Declaration { origin: package.origin.clone(), default_channel, content });
        for channel in &package.channels {
            let mut entries = Vec::with_capacity(channel.entries().len());
            for entry in channel.entries() {
                let replaces = entry.replaces().unwrap_or_default();
                entries.push(self.entry(entry.name(), replaces, &entry.skips, entry.skip_range().unwrap_or_default()));
            }
            let channel_name = self.text(&channel.name);
            deprecations.push((Subject::Channel(channel_name.clone()), &channel.deprecation));
            self.add_channel(name, channel_name, ChannelDraft { origin: channel.origin.clone(), entries });
        }
        for bundle in &package.bundles {
            self.kept_bytes += size_of_val(&*bundle.properties);
            let copy = Bundle {
                name: self.text(&bundle.name),
                version: bundle.version.clone(),
                image: bundle.image.clone(),
                properties: bundle.properties.iter().map(|property| self.only_copy(property.clone())).collect(),
                declared: bundle.declared,
                deprecation: None,
                content: self.store.copy(bundle.content, store)?,
                origin: bundle.origin.clone(),
            };
            deprecations.push((Subject::Bundle(copy.name.clone()), &bundle.deprecation));
            self.add_bundle(name, copy).map_err(Error::Malformed)?;
        }
        for (subject, message) in deprecations {
            if let Some(message) = message {
                let message = self.text(message);
                self.draft(name).deprecations.insert(subject, (package.origin.clone(), message));
            }
        }
        self.count(0)
    }

    pub fn entry<T: AsRef<str>>(&mut self, name: &str, replaces: &str, skips: &[T], skip_range: &str) -> Entry {
        self.kept_bytes += size_of::<Entry>();
        Entry {
            name: self.text(name),
            bundle: 0,
            replaces: (!replaces.is_empty()).then(|| self.text(replaces)),
            skips: skips.iter().map(|skipped| self.text(skipped.as_ref())).collect(),
            skip_range: (!skip_range.is_empty()).then(|| self.text(skip_range)),
        }
    }

    pub fn store(&mut self, record: &Record) -> Result<Option<Stored>, Error> {
        if self.keep == Keep::Graph {
            return Ok(None);
        }
        self.store.append(&serde_json::to_vec(record).map_err(|error| Error::Store(error.into()))?).map(Some)
    }

    pub fn draft(&mut self, package: &str) -> &mut Draft {
        if !self.drafts.contains_key(package) {
            let maps = MAP_ROOM * (size_of::<Bundle>() + size_of::<ChannelDraft>() + 2 * OVERHEAD);
            self.kept_bytes += 2 * size_of::<Draft>() + size_of::<Package>() + maps;
        }
        let name = self.text(package);
        self.drafts.entry(name).or_default()
    }

    pub fn add_channel(&mut self, package: &str, name: Arc<str>, channel: ChannelDraft) -> Option<ChannelDraft> {
        self.kept_bytes += 2 * size_of::<ChannelDraft>() + size_of::<Channel>() + OVERHEAD;
        self.draft(package).channels.insert(name, channel)
    }

    pub fn add_bundle(&mut self, package: &str, bundle: Bundle) -> Result<(), String> {
        self.kept_bytes += 2 * size_of::<Bundle>() + bundle.image.len() + OVERHEAD;
        let size = |property: &Property| property.type_().len() + property.value().len();
        if bundle.properties.iter().map(size).sum::<usize>() > limits::PROPERTY_BYTES {
            self.fault(package, &bundle.origin, format!("bundle {}: {}", bundle.name, too_many_properties()));
            return Ok(());
        }
        let bundles = &mut self.draft(package).bundles;
        if let Some(first) = bundles.get(&bundle.name) {
            return Err(format!("it is defined twice; the first is at {}", first.origin));
        }
        bundles.insert(bundle.name.clone(), bundle);
        Ok(())
    }

    pub fn report(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    /// Makes a package unusable.
    pub fn fault(&mut self, package: &str, origin: &Origin, message: impl Display) {
        let problem = origin.problem(Impact::Unusable, Some(package), message);
        self.problems.push(problem.clone());
        if self.draft(package).fault.is_none() {
            self.kept_bytes += memory_of(&problem);
            self.draft(package).fault = Some(problem);
        }
    }

    pub fn finish(mut self) -> Result<Catalog, Error> {
        self.count(0)?;
        let Self { format, keep, drafts, mut store, mut problems, texts, properties, recent, kept_bytes, .. } = self;
        // The packages can then take the place of these tables.
        drop((texts, properties, recent));
        let mut packages: Vec<_> = drafts.into_iter().map(|(name, it)| join(name, it, format, &mut problems)).collect();
        if keep == Keep::Listings && format == Format::Files {
            store = listings_only(&mut packages, &store)?;
        }
        let mut catalog = Catalog::new(format, packages, store, problems.sorted());
        catalog.memory_bytes = kept_bytes + catalog.problems().iter().map(memory_of).sum::<usize>();
        Ok(catalog)
    }
}

fn memory_of(problem: &Problem) -> usize {
    problem.file.len() + problem.package.as_ref().map_or(0, String::len) + problem.message.len() + 3 * OVERHEAD
}

/// How many times larger than its text a property can be, once its meaning has been worked out.
fn growth(meaning: &Meaning) -> usize {
    match meaning {
        Meaning::Requires { requirement, .. } => match **requirement {
            Requirement::Api(_) | Requirement::Label(_) => 2,
            _ if requirement.has_rule() => 200,
            _ => 32,
        },
        Meaning::Package { .. } => 3,
        _ => 2,
    }
}

fn too_many_properties() -> String {
    format!("its properties are larger than the limit of {} KiB", limits::PROPERTY_BYTES >> 10)
}

/// Heads are known only once all files are read, so their records are copied to a new store then.
fn listings_only(packages: &mut [Package], old: &Store) -> Result<Store, Error> {
    let mut new = Store::default();
    for package in packages {
        package.content = new.copy(package.content, old)?;
        let heads: HashSet<_> = package.channels.iter().filter_map(Channel::head).map(Entry::bundle).collect();
        for (index, bundle) in package.bundles.iter_mut().enumerate() {
            let is_needed = heads.contains(&index) || bundle.image().is_none();
            bundle.content = if is_needed { new.copy(bundle.content, old)? } else { None };
        }
    }
    Ok(new)
}
