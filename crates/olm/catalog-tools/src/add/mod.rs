//! `catalog add`: lists bundles in a file-based catalog.
//!
//! The changes are made in memory and checked as `check` would check them. Only then is any file written.

mod edges;
mod file;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use olm_bundle::Bundle;
use olm_catalog::{Impact, Keep, Object, Reader};
use serde_json::{Value, json};

use self::{
    edges::{Newcomer, Rank},
    file::CatalogFile,
};
use crate::Refusal;
use crate::files::{CatalogFiles, package_folder};

/// A bundle, and the image by which the catalog is to name it.
pub struct BundleImage {
    /// The image.
    pub image: String,
    /// What it holds.
    pub bundle: Bundle,
}

/// What to do where the catalog has another bundle of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnClash {
    /// Refuse, since clusters that run the old bundle would never get the new one.
    Refuse,
    /// List the new bundle in its place.
    Replace,
}

/// One change to the catalog.
#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    /// A channel has a new entry, or a new bundle for an entry.
    Listed {
        /// The bundle.
        bundle: String,
        /// The channel.
        channel: String,
        /// The bundle that it replaces.
        replaces: Option<String>,
    },
    /// An entry that was there now replaces the new bundle.
    Relinked {
        /// The entry.
        entry: String,
        /// The channel.
        channel: String,
        /// The new bundle.
        replaces: String,
    },
    /// A package has another default channel.
    DefaultChannel {
        /// The package.
        package: String,
        /// The channel.
        channel: String,
    },
}

/// What [`add`] has done.
#[derive(Debug)]
pub struct Added {
    /// The changes to the catalog.
    pub changes: Vec<Change>,
    /// Where the catalog departs from what a bundle asks for. These quote the bundle, so escape them before they reach
    /// a terminal.
    pub warnings: Vec<String>,
}

/// Adds bundles to the catalog in a folder, which is made if it is missing. Adding a bundle twice changes nothing. A
/// result that `check` would refuse is a [`Refusal`].
pub fn add(folder: &Path, mut bundles: Vec<BundleImage>, on_clash: OnClash) -> Result<Added> {
    if folder.exists() && !folder.is_dir() {
        bail!("{} is no folder", folder.display());
    }
    let known = if folder.exists() { Some(CatalogFiles::open(folder, &folder.display().to_string())?) } else { None };
    let mut editor = Editor { folder, files: BTreeMap::new(), versions: HashMap::new(), changes: Vec::new(), on_clash };
    bundles.sort_by_cached_key(|image| Rank::of(&image.bundle));
    for BundleImage { bundle, .. } in &bundles {
        editor.open_package(&bundle.package, known.as_ref())?;
    }
    // For each package, the highest new bundle that names a default channel, and that channel.
    let mut named_defaults = BTreeMap::new();
    for BundleImage { image, bundle } in &bundles {
        let is_new = editor.add_bundle(bundle, image)?;
        if is_new && let Some(channel) = bundle.default_channel() {
            named_defaults.insert(&bundle.package, (bundle, channel));
        }
    }
    editor.check()?;
    let mut warnings = Vec::new();
    for (bundle, channel) in named_defaults.into_values() {
        warnings.extend(editor.default_channel_warning(bundle, channel)?);
    }
    for file in editor.files.values().filter(|file| file.is_changed) {
        file.save()?;
    }
    Ok(Added { changes: editor.changes, warnings })
}

struct Editor<'a> {
    folder: &'a Path,
    /// The files of the packages that get bundles.
    files: BTreeMap<PathBuf, CatalogFile>,
    /// By package and by bundle.
    versions: HashMap<String, HashMap<String, Rank>>,
    changes: Vec<Change>,
    on_clash: OnClash,
}

impl Editor<'_> {
    fn open_package(&mut self, name: &str, known: Option<&CatalogFiles>) -> Result<()> {
        let paths = known.and_then(|known| known.files.get(name)).into_iter().flatten().cloned();
        for path in paths.chain([self.own_file(name)?]) {
            if !self.files.contains_key(&path) {
                self.files.insert(path.clone(), CatalogFile::open(&path)?);
            }
        }
        let bundles = known.and_then(|known| known.catalog.package(name)).map_or(&[][..], |package| package.bundles());
        let versions = bundles.iter().filter_map(|bundle| Some((bundle.name().to_owned(), Rank::of_listed(bundle)?)));
        self.versions.insert(name.to_owned(), versions.collect());
        Ok(())
    }

    fn own_file(&self, package: &str) -> Result<PathBuf> {
        Ok(package_folder(self.folder, package)?.join("catalog.yaml"))
    }

    /// Returns whether the bundle is new to the catalog, or replaces a bundle of its name.
    fn add_bundle(&mut self, bundle: &Bundle, image: &str) -> Result<bool> {
        let package = &bundle.package;
        let entry = bundle.catalog_entry(image);
        let listed = self.get(package, Object::BUNDLE, bundle.name())?;
        let is_new = listed.as_ref() != Some(&entry);
        if is_new && listed.is_some() && self.on_clash == OnClash::Refuse {
            let advice = "give the new bundle a new version, or pass --replace if no cluster runs the old one";
            let headline = format!("the catalog lists {} already, with another image or other content", bundle.name());
            return Err(Refusal { headline, causes: vec![advice.into()] }.into());
        }
        let versions = self.versions.entry(package.clone()).or_default();
        let rank = Rank::of(bundle);
        let is_highest = versions.iter().all(|(name, other)| name == bundle.name() || *other <= rank);
        versions.insert(bundle.name().to_owned(), rank);

        if self.get(package, Object::PACKAGE, package)?.is_none() {
            self.put(package, &bundle.package_entry(bundle.channels()[0]))?;
        }
        for channel in bundle.channels() {
            self.add_to_channel(bundle, channel, is_new)?;
        }
        if is_new {
            self.put(package, &entry)?;
            if is_highest {
                self.follow_newest(bundle)?;
            }
        }
        Ok(is_new)
    }

    fn add_to_channel(&mut self, bundle: &Bundle, name: &str, is_new: bool) -> Result<()> {
        let package = &bundle.package;
        let empty = || json!({"schema": Object::CHANNEL, "package": package, "name": name});
        let mut channel = self.get(package, Object::CHANNEL, name)?.unwrap_or_else(empty);
        let mut entries = channel["entries"].as_array().cloned().unwrap_or_default();
        if !is_new && entries.iter().any(|entry| entry["name"] == bundle.name()) {
            return Ok(());
        }
        let spec = &bundle.csv.spec;
        let newcomer = Newcomer {
            name: bundle.name(),
            version: &Rank::of(bundle),
            replaces: (!spec.replaces.is_empty()).then_some(&spec.replaces),
            skips: &spec.skips,
            skip_range: bundle.skip_range(),
        };
        let relinked = edges::insert(&mut entries, &newcomer, &self.versions[package]);
        let own_entry = entries.iter().find(|entry| entry["name"] == bundle.name());
        let replaces = own_entry.and_then(|entry| entry["replaces"].as_str()).map(str::to_owned);
        self.changes.push(Change::Listed { bundle: bundle.name().into(), channel: name.into(), replaces });
        if let Some(entry) = relinked {
            self.changes.push(Change::Relinked { entry, channel: name.into(), replaces: bundle.name().into() });
        }
        channel["entries"] = entries.into();
        self.put(package, &channel)
    }

    /// The newest bundle of a package decides its default channel and its icon.
    fn follow_newest(&mut self, bundle: &Bundle) -> Result<()> {
        let name = &bundle.package;
        let before = self.get(name, Object::PACKAGE, name)?.context("the package has gone")?;
        let mut package = before.clone();
        if let Some(channel) = bundle.default_channel()
            && package["defaultChannel"] != channel
            && self.get(name, Object::CHANNEL, channel)?.is_some()
        {
            package["defaultChannel"] = channel.into();
            self.changes.push(Change::DefaultChannel { package: name.clone(), channel: channel.into() });
        }
        if let Some(icon) = bundle.package_entry("").get("icon") {
            package["icon"] = icon.clone();
        }
        if package == before { Ok(()) } else { self.put(name, &package) }
    }

    /// Says why the channel that a new bundle names has not become the default, if it has not.
    ///
    /// A catalog does not record which default channel each bundle named, or whether a person chose the default. A
    /// later run therefore cannot tell whether the default should change, and leaves that decision to the user.
    fn default_channel_warning(&self, bundle: &Bundle, named: &str) -> Result<Option<String>> {
        let package = &bundle.package;
        let (path, object) = self.find(package, Object::PACKAGE, package).context("the package has gone")?;
        let object: Value = serde_json::from_str(&object.json)?;
        let Some(default) = object["defaultChannel"].as_str().filter(|default| *default != named) else {
            return Ok(None);
        };
        let cause = match self.find(package, Object::CHANNEL, named) {
            Some(_) => format!("{package} has a higher version"),
            None => format!("{package} has no channel {named} yet"),
        };
        Ok(Some(format!(
            "{} names {named} as the default channel, but the default is {default}, since {cause}; \
             to change the default, edit defaultChannel in {}",
            bundle.name(),
            path.display()
        )))
    }

    fn find(&self, package: &str, schema: &str, name: &str) -> Option<(&PathBuf, &Object)> {
        let mut objects = self.files.iter().flat_map(|(path, file)| file.objects().map(move |object| (path, object)));
        objects.find(|(_, object)| object.package == package && object.schema == schema && object.name == name)
    }

    fn get(&self, package: &str, schema: &str, name: &str) -> Result<Option<Value>> {
        let Some((path, object)) = self.find(package, schema, name) else { return Ok(None) };
        serde_json::from_str(&object.json).with_context(|| format!("cannot read {schema} {name} in {}", path.display()))
    }

    /// An object stays in its file. A new object joins the `olm.package` of its package.
    fn put(&mut self, package: &str, object: &Value) -> Result<()> {
        let text = |key| object[key].as_str().unwrap_or_default();
        let found = self.find(package, text("schema"), text("name")).or(self.find(package, Object::PACKAGE, package));
        let path = match found {
            Some((path, _)) => path.clone(),
            None => self.own_file(package)?,
        };
        self.files.get_mut(&path).context("the package's file has gone")?.put(object)
    }

    fn check(&self) -> Result<()> {
        let mut reader = Reader::new(Keep::Everything);
        for (path, file) in &self.files {
            reader.read(&path.display().to_string(), &file.content()[..])?;
        }
        let mut problems = reader.finish()?.check()?;
        // These files may also hold a part of another package, which is not judged without the rest.
        problems.retain(|it| {
            it.impact != Impact::Warning && it.package.as_ref().is_none_or(|name| self.versions.contains_key(name))
        });
        let causes = problems.iter().map(|it| format!("{}: {}", it.package.as_ref().unwrap_or(&it.file), it.message));
        Ok(Refusal::if_any("nothing was added, since the catalog would not be valid", causes.collect())?)
    }
}

#[cfg(test)]
mod tests;
