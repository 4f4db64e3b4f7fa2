//! A file-based catalog as it is after reading, in a form that loads without parsing its files again.
//!
//! The form is a cache and no format: only the release that wrote it reads it. It is a row of frames, each after its
//! length. First comes the header, and then each package, followed by its records from the store.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::catalog::Format;
use crate::folder::FileSummary;
use crate::problem::Origin;
use crate::store::{Store, Stored};
use crate::{Bundle, Catalog, Channel, Entry, Package, Problem, Property};

/// Another release may read the same files otherwise.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
struct Header {
    release: String,
    packages: usize,
    memory_bytes: usize,
    problems: Vec<Problem>,
    files: Vec<FileSummary>,
}

/// A file and a line.
type SavedOrigin = (Arc<str>, u32);

#[derive(Serialize, Deserialize)]
struct SavedPackage {
    name: Arc<str>,
    default_channel: Arc<str>,
    /// The type and the value of each property that no earlier package has. Properties are numbered in this order.
    new_properties: Vec<(String, String)>,
    channels: Vec<SavedChannel>,
    bundles: Vec<SavedBundle>,
    deprecation: Option<Arc<str>>,
    fault: Option<Problem>,
    has_content: bool,
    origin: SavedOrigin,
}

#[derive(Serialize, Deserialize)]
struct SavedChannel {
    name: Arc<str>,
    deprecation: Option<Arc<str>>,
    origin: SavedOrigin,
    entries: Vec<SavedEntry>,
}

#[derive(Serialize, Deserialize)]
struct SavedEntry {
    bundle: usize,
    replaces: Option<Arc<str>>,
    skips: Box<[Arc<str>]>,
    skip_range: Option<Arc<str>>,
}

#[derive(Serialize, Deserialize)]
struct SavedBundle {
    name: Arc<str>,
    version: Option<String>,
    image: Box<str>,
    properties: Vec<usize>,
    declared: usize,
    deprecation: Option<Arc<str>>,
    has_content: bool,
    origin: SavedOrigin,
}

impl Catalog {
    /// Writes a file-based catalog for [`load`](Self::load), with as much content as it has kept.
    pub fn save(&self, mut output: impl Write) -> io::Result<()> {
        if self.format != Format::Files {
            return Err(io::Error::other("only a file-based catalog can be saved"));
        }
        let header = Header {
            release: RELEASE.into(),
            packages: self.packages().len(),
            memory_bytes: self.memory_bytes,
            problems: self.problems().to_vec(),
            files: self.files.clone(),
        };
        write_frame(&mut output, &serde_json::to_vec(&header)?)?;
        let mut numbers = HashMap::new();
        for package in self.packages() {
            write_frame(&mut output, &serde_json::to_vec(&saved_package(package, &mut numbers))?)?;
            for stored in package.bundles.iter().map(|bundle| bundle.content).chain([package.content]).flatten() {
                write_frame(&mut output, &self.store.read(stored).map_err(io::Error::other)?)?;
            }
        }
        output.flush()
    }

    /// Reads what [`save`](Self::save) wrote. It holds the input to no limit, so the caller must know it to be intact.
    pub fn load(input: impl Read) -> io::Result<Self> {
        let mut loader = Loader { input, texts: HashSet::new(), properties: Vec::new(), store: Store::default() };
        let header: Header = serde_json::from_slice(&loader.frame()?)?;
        if header.release != RELEASE {
            return Err(io::Error::other(format!("it was saved by release {}", header.release)));
        }
        let packages = (0..header.packages).map(|_| loader.package()).collect::<io::Result<_>>()?;
        let mut catalog = Self::new(Format::Files, packages, loader.store, header.problems);
        catalog.files = header.files;
        catalog.memory_bytes = header.memory_bytes;
        Ok(catalog)
    }
}

fn write_frame(output: &mut impl Write, frame: &[u8]) -> io::Result<()> {
    output.write_all(&(frame.len() as u64).to_le_bytes())?;
    output.write_all(frame)
}

/// `numbers` has the number of each property that has been saved, by its address.
fn saved_package(package: &Package, numbers: &mut HashMap<usize, usize>) -> SavedPackage {
    let origin = |origin: &Origin| (origin.file.clone(), origin.line);
    let mut new_properties = Vec::new();
    let mut number_of = |property: &Property| {
        let next = numbers.len();
        *numbers.entry(property.address()).or_insert_with(|| {
            new_properties.push((property.type_().to_owned(), property.value().to_owned()));
            next
        })
    };
    let bundles = package.bundles.iter().map(|bundle| SavedBundle {
        name: bundle.name.clone(),
        version: bundle.version.as_ref().map(ToString::to_string),
        image: bundle.image.clone(),
        properties: bundle.properties.iter().map(&mut number_of).collect(),
        declared: bundle.declared,
        deprecation: bundle.deprecation.clone(),
        has_content: bundle.content.is_some(),
        origin: origin(&bundle.origin),
    });
    let bundles = bundles.collect();
    let entry = |entry: &Entry| SavedEntry {
        bundle: entry.bundle,
        replaces: entry.replaces.clone(),
        skips: entry.skips.clone(),
        skip_range: entry.skip_range.clone(),
    };
    let channel = |channel: &Channel| SavedChannel {
        name: channel.name.clone(),
        deprecation: channel.deprecation.clone(),
        origin: origin(&channel.origin),
        entries: channel.entries().iter().map(entry).collect(),
    };
    SavedPackage {
        name: package.name.clone(),
        default_channel: package.default_channel.clone(),
        new_properties,
        channels: package.channels.iter().map(channel).collect(),
        bundles,
        deprecation: package.deprecation.clone(),
        fault: package.fault().cloned(),
        has_content: package.content.is_some(),
        origin: origin(&package.origin),
    }
}

struct Loader<R> {
    input: R,
    texts: HashSet<Arc<str>>,
    properties: Vec<Property>,
    store: Store,
}

impl<R: Read> Loader<R> {
    fn frame(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; size_of::<u64>()];
        self.input.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        let mut frame = Vec::new();
        if self.input.by_ref().take(length).read_to_end(&mut frame)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(frame)
    }

    /// The one copy of a text, as the catalog had it before it was saved.
    fn text(&mut self, text: Arc<str>) -> Arc<str> {
        if let Some(known) = self.texts.get(&text) {
            return known.clone();
        }
        self.texts.insert(text.clone());
        text
    }

    fn origin(&mut self, (file, line): SavedOrigin) -> Origin {
        Origin { file: self.text(file), line }
    }

    fn content(&mut self, has_content: bool) -> io::Result<Option<Stored>> {
        if !has_content {
            return Ok(None);
        }
        let record = self.frame()?;
        self.store.append(&record).map(Some).map_err(io::Error::other)
    }

    fn package(&mut self) -> io::Result<Package> {
        let saved: SavedPackage = serde_json::from_slice(&self.frame()?)?;
        for (type_, value) in saved.new_properties {
            let type_ = self.text(type_.into());
            self.properties.push(Property::new(type_, value));
        }
        let bundles: Box<[_]> = saved.bundles.into_iter().map(|it| self.bundle(it)).collect::<io::Result<_>>()?;
        Ok(Package {
            name: self.text(saved.name),
            default_channel: self.text(saved.default_channel),
            channels: saved.channels.into_iter().map(|it| self.channel(it, &bundles)).collect::<io::Result<_>>()?,
            bundles,
            deprecation: saved.deprecation.map(|text| self.text(text)),
            fault: saved.fault.map(Box::new),
            content: self.content(saved.has_content)?,
            origin: self.origin(saved.origin),
        })
    }

    fn bundle(&mut self, saved: SavedBundle) -> io::Result<Bundle> {
        let properties = saved.properties.iter().map(|&number| self.properties.get(number).cloned());
        let properties = properties.collect::<Option<_>>().ok_or(io::ErrorKind::InvalidData)?;
        Ok(Bundle {
            name: self.text(saved.name),
            version: saved.version.map(|text| text.parse()).transpose().map_err(io::Error::other)?,
            image: saved.image,
            properties,
            declared: saved.declared,
            deprecation: saved.deprecation.map(|text| self.text(text)),
            content: self.content(saved.has_content)?,
            origin: self.origin(saved.origin),
        })
    }

    fn channel(&mut self, saved: SavedChannel, bundles: &[Bundle]) -> io::Result<Channel> {
        let mut entries = Vec::with_capacity(saved.entries.len());
        for entry in saved.entries {
            entries.push(Entry {
                name: bundles.get(entry.bundle).ok_or(io::ErrorKind::InvalidData)?.name.clone(),
                bundle: entry.bundle,
                replaces: entry.replaces.map(|text| self.text(text)),
                skips: entry.skips.into_iter().map(|text| self.text(text)).collect(),
                skip_range: entry.skip_range.map(|text| self.text(text)),
            });
        }
        let mut channel = Channel::new(self.text(saved.name), self.origin(saved.origin), entries);
        channel.deprecation = saved.deprecation.map(|text| self.text(text));
        Ok(channel)
    }
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;
    use crate::{Keep, Reader};

    const FILE: &str = r#"
        {"schema": "olm.package", "name": "shop", "defaultChannel": "stable", "description": "Runs shops."}
        {"schema": "olm.channel", "package": "shop", "name": "stable", "entries": [{"name": "shop.v1"},
            {"name": "shop.v2", "replaces": "shop.v1", "skips": ["shop.v0"], "skipRange": "<1.0.0"}]}
        {"schema": "olm.channel", "package": "shop", "name": "forked", "entries": [{"name": "shop.v1"}, {"name": "shop.v2"}]}
        {"schema": "olm.bundle", "package": "shop", "name": "shop.v1", "image": "a.example/shop:1", "properties": [
            {"type": "olm.package", "value": {"packageName": "shop", "version": "1.0.0-rc.1+build"}},
            {"type": "olm.gvk", "value": {"group": "a.example", "version": "v1", "kind": "Shop"}}]}
        {"schema": "olm.bundle", "package": "shop", "name": "shop.v2", "image": "a.example/shop:2", "properties": [
            {"type": "olm.package", "value": {"packageName": "shop", "version": "2.0.0"}},
            {"type": "olm.gvk", "value": {"group": "a.example", "version": "v1", "kind": "Shop"}},
            {"type": "olm.package.required", "value": {"packageName": "bank", "versionRange": ">=1.0.0"}},
            {"type": "olm.csv.metadata", "value": {"displayName": "Shop"}}]}
        {"schema": "olm.deprecations", "package": "shop", "entries": [
            {"reference": {"schema": "olm.package"}, "message": "of the package"},
            {"reference": {"schema": "olm.channel", "name": "stable"}, "message": "of the channel"},
            {"reference": {"schema": "olm.bundle", "name": "shop.v1"}, "message": "of the bundle"}]}
        {"schema": "olm.package", "name": "broken"}"#;

    /// Every field of every package, with each record in place of where the store has it.
    fn described(catalog: &Catalog) -> String {
        let fields = format!("{:?} {:?} {}", catalog.packages(), catalog.problems(), catalog.memory_bytes());
        let mut text = Regex::new("offset: [0-9]+").unwrap().replace_all(&fields, "").into_owned();
        for package in catalog.packages() {
            for stored in package.bundles.iter().map(|bundle| bundle.content).chain([package.content]).flatten() {
                text += &String::from_utf8(catalog.store.read(stored).unwrap()).unwrap();
            }
        }
        text
    }

    #[test]
    fn a_catalog_is_the_same_after_saving_and_loading_and_a_part_does_not_load() {
        let mut reader = Reader::new(Keep::Listings);
        reader.read("catalog.json", FILE.as_bytes()).unwrap();
        let catalog = reader.finish().unwrap();
        let mut saved = Vec::new();
        catalog.save(&mut saved).unwrap();

        let loaded = described(&Catalog::load(&saved[..]).unwrap());
        assert_eq!(loaded, described(&catalog));
        for expected in ["Runs shops.", "displayName", "of the channel", "shop.v0", "SeveralHeads", "it has no channel"]
        {
            assert!(loaded.contains(expected), "{expected}");
        }
        assert!(Catalog::load(&saved[..saved.len() - 1]).is_err());
    }
}
