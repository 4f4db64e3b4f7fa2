//! Gathers the parts of a catalog in any order and from any format, and joins them at the end.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use olm_documents::count_values;

use crate::catalog::Format;
use crate::content::Record;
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
    fault: Option<Problem>,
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
        }
    }

    /// Counts what was read, and refuses a catalog that has passed a limit.
    pub fn count(&mut self, bytes: usize) -> Result<(), Error> {
        self.read_bytes += bytes as u64;
        if self.read_bytes > limits::TOTAL_BYTES {
            return Err(Error::TooLarge(format!("{} GiB", limits::TOTAL_BYTES >> 30)));
        }
        if self.kept_bytes > limits::KEPT_BYTES {
            return Err(Error::TooLarge(format!("{} MiB of names and properties", limits::KEPT_BYTES / limits::MIB)));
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
        if self.kept_bytes > limits::KEPT_BYTES {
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
        let mut property = Property::new(type_.clone(), canonical(value));
        match self.properties.get(&property) {
            Some(known) => property = known.clone(),
            None => {
                self.kept_bytes += property.value().len() * growth(property.meaning()) + 3 * OVERHEAD;
                self.properties.insert(property.clone());
            }
        }
        self.recent_bytes += json.len() + OVERHEAD;
        self.recent.entry(type_).or_default().insert(json.into(), property.clone());
        Ok(property)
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
            self.kept_bytes += problem.message.len() + problem.file.len() + 3 * OVERHEAD;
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
        catalog.memory_bytes = kept_bytes;
        Ok(catalog)
    }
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

fn join(name: Arc<str>, draft: Draft, format: Format, problems: &mut Problems) -> Package {
    let Draft { declaration, channels: drafted, bundles, deprecations, fault } = draft;
    let bundles: Box<[Bundle]> = bundles.into_values().collect();
    let mut faults = Vec::new();

    let mut channels = Vec::new();
    for (channel, ChannelDraft { origin, mut entries }) in drafted {
        entries.retain_mut(|entry| {
            let found = bundles.binary_search_by(|bundle| bundle.name.cmp(&entry.name));
            match found {
                Ok(index) => entry.bundle = index,
                Err(_) => {
                    let message = format!("channel {channel} lists {}, but there is no such bundle", entry.name);
                    faults.push((origin.clone(), message));
                }
            }
            found.is_ok()
        });
        channels.push(Channel::new(channel, origin, entries));
    }

    let is_declared = declaration.is_some();
    let Declaration { origin, default_channel, content } = declaration.unwrap_or_else(|| {
        let origins = channels.iter().map(|it| &it.origin).chain(bundles.iter().map(|it| &it.origin));
        let origin = origins.chain(deprecations.values().map(|(origin, _)| origin)).next();
        Declaration { origin: origin.cloned().unwrap_or_default(), default_channel: Arc::default(), content: None }
    });
    let channels = channels.into();
    let mut package =
        Package { name, default_channel, channels, bundles, deprecation: None, fault: None, content, origin };
    if let Some(message) = incompleteness(&package, is_declared, format) {
        faults.insert(0, (package.origin.clone(), message));
    }

    // What follows from an object that could not be read is no news.
    package.fault = fault.map(Box::new);
    if package.fault.is_none() {
        for (origin, message) in faults {
            let problem = origin.problem(Impact::Unusable, Some(&package.name), message);
            package.fault.get_or_insert_with(|| Box::new(problem.clone()));
            problems.push(problem);
        }
    }
    if package.fault.is_none() {
        for channel in &package.channels {
            if let Err(broken) = channel.chain() {
                let message = format!("channel {} {broken}", channel.name);
                problems.push(channel.origin.problem(Impact::Unusable, Some(&package.name), message));
            }
        }
        for (subject, (origin, message)) in deprecations {
            if let Err(cause) = deprecate(&mut package, &subject, message) {
                problems.push(origin.problem(Impact::Refused, Some(&package.name), cause));
            }
        }
    }
    package
}

fn incompleteness(package: &Package, is_declared: bool, format: Format) -> Option<String> {
    if !is_declared {
        return Some("no olm.package object has this name; add one, or correct the field package".into());
    }
    if package.channels.is_empty() {
        let mut properties = package.bundles.iter().flat_map(Bundle::properties);
        return Some(if properties.any(|property| property.type_() == "olm.channel") {
            "its bundles name their channels in olm.channel properties, an obsolete form that opm no longer reads \
             either; list the bundles in olm.channel objects instead"
                .into()
        } else {
            "it has no channel".into()
        });
    }
    // Upstream's resolver does without a default channel, so a server need not name one.
    if format != Format::Grpc && package.channel(&package.default_channel).is_none() {
        let names: Vec<_> = package.channels.iter().map(Channel::name).collect();
        return Some(format!(
            "defaultChannel is {:?}, but must be one of {}",
            package.default_channel,
            names.join(", ")
        ));
    }
    None
}

fn deprecate(package: &mut Package, subject: &Subject, message: Arc<str>) -> Result<(), String> {
    let missing = |kind, name| format!("olm.deprecations names the {kind} {name}, which does not exist");
    let slot = match subject {
        Subject::Package => &mut package.deprecation,
        Subject::Channel(name) => {
            let index = package.channels.binary_search_by(|channel| channel.name.cmp(name));
            &mut package.channels[index.map_err(|_| missing("channel", name))?].deprecation
        }
        Subject::Bundle(name) => {
            let index = package.bundles.binary_search_by(|bundle| bundle.name.cmp(name));
            &mut package.bundles[index.map_err(|_| missing("bundle", name))?].deprecation
        }
    };
    *slot = Some(message);
    Ok(())
}

/// Heads are known only once all files are read, so their records are copied to a new store then.
fn listings_only(packages: &mut [Package], old: &Store) -> Result<Store, Error> {
    let mut new = Store::default();
    let mut copy = |stored: Option<Stored>| stored.map(|stored| new.append(&old.read(stored)?)).transpose();
    for package in packages {
        package.content = copy(package.content)?;
        let heads: HashSet<_> = package.channels.iter().filter_map(Channel::head).map(Entry::bundle).collect();
        for (index, bundle) in package.bundles.iter_mut().enumerate() {
            let is_needed = heads.contains(&index) || bundle.image().is_none();
            bundle.content = if is_needed { copy(bundle.content)? } else { None };
        }
    }
    Ok(new)
}
