//! The rules of opm that reading does not need, and so leaves for when they are asked for.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use olm_api::csv::ClusterServiceVersion;
use olm_api::properties as types;
use olm_documents::pattern;
use regex::bytes::Regex;
use serde_json::Value;
use versions::{Range, Version};

use crate::catalog::Format;
use crate::fields::Fields;
use crate::problem::{Origin, Problems};
use crate::{Api, Bundle, Catalog, Error, Impact, Meaning, Package, Problem, Property, content};

const RELEASE_CHARS: usize = 20;

static IMAGE: LazyLock<Regex> = LazyLock::new(|| {
    let host = r"(?:[a-zA-Z0-9](?:[-a-zA-Z0-9.]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(?::[0-9]+)?";
    let part = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    let digest = r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}";
    pattern(&format!(r"\A(?:{host}/)?{part}(?:/{part})*(?::\w[\w.-]{{0,127}})?(?:@(?:{digest}))?\z"))
});

impl Catalog {
    /// All [problems](Self::problems), and all else that opm would refuse or the resolver would trip over. It decodes
    /// whatever content was kept, so read the catalog with [`Keep::Everything`](crate::Keep::Everything).
    pub fn check(&self) -> Result<Vec<Problem>, Error> {
        let mut problems = Problems::default();
        for package in self.packages() {
            let mut check = Check { catalog: self, package, problems: &mut problems };
            for bundle in package.bundles() {
                check.requirements(bundle);
            }
            if self.format == Format::Files {
                check.package()?;
            }
        }
        let mut all = [self.problems().to_vec(), problems.sorted()].concat();
        all.sort();
        Ok(all)
    }
}

struct Check<'a> {
    catalog: &'a Catalog,
    package: &'a Package,
    problems: &'a mut Problems,
}

impl Check<'_> {
    fn report(&mut self, impact: Impact, origin: &Origin, message: String) {
        self.problems.push(origin.problem(impact, Some(self.package.name()), message));
    }

    fn refuse(&mut self, bundle: &Bundle, cause: &str) {
        self.report(Impact::Refused, &bundle.origin, format!("bundle {}: {cause}", bundle.name()));
    }

    /// opm does not look into requirements, so a bad requirement shows only when somebody subscribes.
    fn requirements(&mut self, bundle: &Bundle) {
        for property in bundle.properties() {
            if let Meaning::UnreadableRequirement(cause) = property.meaning() {
                let message = format!("bundle {} can never be installed: {cause}", bundle.name());
                self.report(Impact::Warning, &bundle.origin, message);
            }
        }
    }

    fn package(&mut self) -> Result<(), Error> {
        let package = self.package;
        if !olm_api::validity::is_dns_label(package.name()) {
            let message = "its name must be a DNS label: at most 63 lower-case letters, digits and inner dashes";
            self.report(Impact::Refused, &package.origin, message.into());
        }
        if let Some(stored) = package.content
            && let Some(Err(cause)) = self.catalog.with_record(stored, |record| Ok(record.icon.map(content::icon)))?
        {
            self.report(Impact::Refused, &package.origin, cause);
        }
        self.channels();

        let listed: HashSet<_> = package.channels().iter().flat_map(|it| it.entries()).map(|it| it.name()).collect();
        let mut versions = HashMap::new();
        for bundle in package.bundles() {
            if !listed.contains(bundle.name()) && package.fault().is_none() {
                self.refuse(bundle, "it is in no channel");
            }
            let version = self.version_and_release(bundle);
            if let Some(first) = versions.insert(version.clone(), bundle.name()) {
                self.refuse(bundle, &format!("{first} has the version {version} too"));
            }
            for cause in bundle.declared_properties().iter().filter_map(|property| malformed(property).err()) {
                self.refuse(bundle, &cause);
            }
            self.content(bundle)?;
        }
        Ok(())
    }

    fn channels(&mut self) {
        for channel in self.package.channels() {
            let mut causes = Vec::new();
            // In a package with a fault, the entries that lack a bundle are gone, which strands others.
            let stranded = channel.stranded();
            if !stranded.is_empty() && self.package.fault().is_none() {
                causes.push(format!(
                    "no chain of replaces leads from the head to {}, and no entry skips them",
                    stranded.join(", ")
                ));
            }
            for entry in channel.entries() {
                if let Some(Err(error)) = entry.skip_range().map(Range::parse_strict) {
                    causes.push(format!("the skipRange of {} is ignored: {error}", entry.name()));
                }
                if entry.skips().any(str::is_empty) {
                    causes.push(format!("{} skips an empty name", entry.name()));
                }
            }
            for cause in causes {
                self.report(Impact::Refused, &channel.origin, format!("channel {}: {cause}", channel.name()));
            }
        }
    }

    /// Checks a bundle's release, and gives the text that must be unique within the package.
    fn version_and_release(&mut self, bundle: &Bundle) -> String {
        let version = bundle.version().map(Version::to_string).unwrap_or_default();
        let stated = bundle.properties().iter().find(|property| property.type_() == types::PACKAGE);
        let release =
            stated.and_then(|it| Fields::parse(it.value(), "").ok()?.text("release").ok()).unwrap_or_default();
        if release.is_empty() {
            return version;
        }
        let name = format!("{}-v{version}-{release}", self.package.name());
        if release.len() > RELEASE_CHARS
            || release.contains('+')
            || Version::parse(&format!("0.0.0-{release}")).is_err()
        {
            self.refuse(
                bundle,
                &format!("its release must be a semver pre-release of at most {RELEASE_CHARS} characters"),
            );
        } else if version.contains('+') {
            self.refuse(bundle, "a version with build metadata cannot have a release too");
        } else if bundle.name() != name {
            self.refuse(bundle, &format!("it has a release, so its name must be {name}"));
        }
        format!("{version}-{release}")
    }

    fn content(&mut self, bundle: &Bundle) -> Result<(), Error> {
        let content = match self.catalog.content(self.package, bundle) {
            Ok(content) => content,
            Err(Error::NotKept(_)) => content::Content::default(),
            Err(Error::Malformed(message)) => {
                self.report(Impact::Refused, &bundle.origin, message);
                content::Content::default()
            }
            Err(error) => return Err(error),
        };
        for image in bundle.image().into_iter().chain(content.related_images.iter().map(|it| it.image.as_str())) {
            if !image.is_empty() && !IMAGE.is_match(image.as_bytes()) {
                self.refuse(bundle, &format!("{image:?} is no image reference"));
            }
        }
        // opm decodes the metadata into a CSV's types, but passes a whole CSV through.
        if content.objects.is_empty()
            && let Some(mut csv) = content.csv
        {
            drop_nulls(&mut csv);
            if let Err(error) = serde_path_to_error::deserialize::<_, ClusterServiceVersion>(csv) {
                self.refuse(bundle, &format!("olm.csv.metadata, as a CSV: {error}"));
            }
        }
        Ok(())
    }
}

/// opm decodes these types of property when it loads a catalog.
fn malformed(property: &Property) -> Result<(), String> {
    let fields = || Fields::parse(property.value(), "the value");
    let outcome = match property.type_() {
        _ if property.value() == "null" => Ok(()),
        types::GVK | types::GVK_REQUIRED => fields().and_then(|fields| Api::parse(&fields)).map(drop),
        types::PACKAGE_REQUIRED => {
            fields().and_then(|it| it.text("packageName").and(it.text("versionRange"))).map(drop)
        }
        _ => Ok(()),
    };
    outcome.map_err(|cause| format!("{}: {cause}", property.type_()))
}

/// Go takes null for any type.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}
