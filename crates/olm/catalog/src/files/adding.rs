//! The four kinds of object in a file-based catalog.

use std::collections::HashSet;

use olm_api::properties as types;
use serde_json::value::RawValue;

use crate::builder::{Builder, ChannelDraft, Declaration, Subject};
use crate::content::Record;
use crate::fields::Fields;
use crate::problem::Origin;
use crate::property::loses_a_zero;
use crate::{Bundle, Error, Impact, Meaning, Object};

const PACKAGE: &str = Object::PACKAGE;
const CHANNEL: &str = Object::CHANNEL;
const BUNDLE: &str = Object::BUNDLE;
const DEPRECATIONS: &str = Object::DEPRECATIONS;

/// An object that cannot be used.
pub struct Broken {
    pub message: String,
    /// The package that it belongs to, if that can be told.
    pub package: Option<String>,
}

/// Why an object was not added.
enum NotAdded {
    /// The object is wrong, which makes its package unusable.
    Object(String),
    /// The catalog cannot be read any further.
    Catalog(Error),
}

impl From<String> for NotAdded {
    fn from(message: String) -> Self {
        Self::Object(message)
    }
}

/// Adds one object, or says what is wrong with it.
pub fn add(
    builder: &mut Builder,
    origin: &Origin,
    json: &str,
    has_unquoted: bool,
) -> Result<Result<(), Broken>, Error> {
    let stray = |message: &str| Ok(Err(Broken { message: message.to_owned(), package: None }));
    let Ok(fields) = Fields::parse(json, "") else {
        return stray("this is no object; list a file that is not part of the catalog in .indexignore");
    };
    let Ok(schema) = fields.name("schema") else {
        return stray("this object has no schema; list a file that is not part of the catalog in .indexignore");
    };
    builder.note(&fields.text(Object::package_key(&schema)).unwrap_or_default());
    if let Some(key) = fields.in_two_cases() {
        builder.report(origin.problem(
            Impact::Refused,
            None,
            format!("the field {key} is there again in another case"),
        ));
    }
    if !Object::SCHEMAS.contains(&&*schema) {
        if let Some(meant) = Object::SCHEMAS.iter().find(|known| known.eq_ignore_ascii_case(schema.trim())) {
            let message = format!("this object is passed over, since its schema is {schema:?} and not {meant}");
            builder.report(origin.problem(Impact::Warning, None, message));
        }
        return Ok(Ok(()));
    }
    let package = match fields.name(Object::package_key(&schema)) {
        Ok(package) => package,
        Err(cause) => return stray(&format!("{schema}: {cause}")),
    };

    let mut object = Adder { builder, origin, package: &package, fields: &fields, has_unquoted };
    let outcome = match &*schema {
        PACKAGE => object.add_package(),
        CHANNEL => object.add_channel(),
        BUNDLE => object.add_bundle(),
        _ => {
            // Deprecations only inform, so the package can do without them.
            if let Err(cause) = object.add_deprecations() {
                object.report(Impact::Refused, format!("{DEPRECATIONS}: {cause}"));
            }
            Ok(())
        }
    };
    if object.has_unquoted || fields.met_unquoted() {
        let message = "a name, version or annotation has no quotes and looks like a number or a boolean; it is read as \
                       it was typed, but opm refuses or changes it, so put it in quotes";
        object.report(Impact::Warning, message.to_owned());
    }
    match outcome {
        Ok(()) => Ok(Ok(())),
        Err(NotAdded::Catalog(error)) => Err(error),
        Err(NotAdded::Object(cause)) => {
            let name = fields.text("name").unwrap_or_default();
            let message = format!("{}: {cause}", format!("{schema} {name}").trim_end());
            Ok(Err(Broken { message, package: Some(package.into()) }))
        }
    }
}

/// Adds one object to its package.
struct Adder<'a> {
    builder: &'a mut Builder,
    origin: &'a Origin,
    package: &'a str,
    fields: &'a Fields<'a>,
    has_unquoted: bool,
}

impl Adder<'_> {
    fn report(&mut self, impact: Impact, message: String) {
        self.builder.report(self.origin.problem(impact, Some(self.package), message));
    }

    fn add_package(&mut self) -> Result<(), NotAdded> {
        if let Some(first) = &self.builder.draft(self.package).declaration {
            return Err(format!("it is defined twice; the first is at {}", first.origin).into());
        }
        let default_channel = self.builder.text(&self.fields.text("defaultChannel")?);
        if let Err(cause) = self.fields.text("description") {
            self.report(Impact::Refused, cause);
        }
        let description = self.fields.raw("description");
        let icon = self.fields.raw("icon");
        let content =
            self.builder.store(&Record { description, icon, ..Record::default() }).map_err(NotAdded::Catalog)?;
        let declaration = Declaration { origin: self.origin.clone(), default_channel, content };
        self.builder.draft(self.package).declaration = Some(declaration);
        Ok(())
    }

    fn add_channel(&mut self) -> Result<(), NotAdded> {
        let name = self.builder.text(&self.fields.name("name")?);
        if let Some(first) = self.builder.draft(self.package).channels.get(&name) {
            return Err(format!("it is defined twice; the first is at {}", first.origin).into());
        }
        let listed = self.fields.objects("entries")?;
        let mut entries = Vec::with_capacity(listed.len());
        let mut names = HashSet::new();
        for fields in listed {
            let name = fields.name("name").map_err(|cause| format!("in an entry, {cause}"))?;
            let within = |cause| format!("in the entry {name}, {cause}");
            let replaces = fields.text("replaces").map_err(within)?;
            let skip_range = fields.text("skipRange").map_err(within)?;
            let entry = self.builder.entry(&name, &replaces, &fields.texts("skips").map_err(within)?, &skip_range);
            if !names.insert(entry.name.clone()) {
                return Err(format!("it lists {name} twice").into());
            }
            self.has_unquoted |= fields.met_unquoted();
            entries.push(entry);
        }
        self.builder.add_channel(self.package, name, ChannelDraft { origin: self.origin.clone(), entries });
        Ok(())
    }

    fn add_bundle(&mut self) -> Result<(), NotAdded> {
        let name = self.builder.text(&self.fields.name("name")?);
        let mut record = Record { related_images: self.fields.raw("relatedImages"), ..Record::default() };
        let mut properties = Vec::new();
        for fields in self.fields.objects("properties")? {
            let type_ = fields.text("type")?;
            let value = fields.raw("value").unwrap_or(RawValue::NULL);
            match &*type_ {
                types::BUNDLE_OBJECT => record.encoded_objects.push(value),
                types::CSV_METADATA if record.metadata.is_some() => {
                    self.report(Impact::Refused, format!("bundle {name} has more than one {type_}"));
                }
                types::CSV_METADATA => record.metadata = Some(value),
                types::MAX_OPENSHIFT_VERSION if loses_a_zero(value) => {
                    self.has_unquoted = true;
                    properties.push(self.builder.property(self.package, &type_, &format!("\"{value}\""))?);
                }
                _ => properties.push(self.builder.property(self.package, &type_, value.get())?),
            }
        }

        let packages: Vec<_> = properties.iter().filter(|property| property.type_() == types::PACKAGE).collect();
        let [stated] = packages[..] else {
            return Err(format!("it must have one olm.package property, and has {}", packages.len()).into());
        };
        let version = match stated.meaning() {
            Meaning::Package { name, .. } if **name != *self.package => {
                return Err(format!("its olm.package property names the package {name:?}").into());
            }
            Meaning::Package { version: Some(version), .. } => version.clone(),
            _ => {
                let value = stated.value();
                return Err(format!("its olm.package property needs a version such as 1.2.3, but is {value}").into());
            }
        };
        let image = self.fields.text("image")?;
        if image.is_empty() && record.encoded_objects.is_empty() {
            return Err("it has neither an image nor olm.bundle.object properties".to_owned().into());
        }

        // A registry serves these as dependencies too, and upstream's resolver turns them back into properties.
        let declared = properties.len();
        let is_dependency =
            |it: &&crate::Property| [types::GVK_REQUIRED, types::PACKAGE_REQUIRED].contains(&it.type_());
        let properties = properties.iter().chain(properties.iter().filter(is_dependency)).cloned().collect();
        let bundle = Bundle {
            name,
            version: Some(version),
            image: image.into(),
            properties,
            declared,
            deprecation: None,
            content: self.builder.store(&record).map_err(NotAdded::Catalog)?,
            origin: self.origin.clone(),
        };
        Ok(self.builder.add_bundle(self.package, bundle)?)
    }

    fn add_deprecations(&mut self) -> Result<(), String> {
        if let Some((first, _)) = self.builder.draft(self.package).deprecations.values().next() {
            return Err(format!("a package may have only one; the first is at {first}"));
        }
        for entry in self.fields.objects("entries")? {
            let reference = entry.object("reference")?;
            let subject = match &*reference.text("schema")? {
                PACKAGE if reference.text("name")?.is_empty() => Subject::Package,
                PACKAGE => return Err("a reference to the package must have no name".into()),
                CHANNEL => Subject::Channel(self.builder.text(&reference.name("name")?)),
                BUNDLE => Subject::Bundle(self.builder.text(&reference.name("name")?)),
                other => {
                    return Err(format!("a reference has the schema {other:?}, not {PACKAGE}, {CHANNEL} or {BUNDLE}"));
                }
            };
            let message = self.builder.text(&entry.name("message")?);
            let deprecations = &mut self.builder.draft(self.package).deprecations;
            if deprecations.insert(subject, (self.origin.clone(), message)).is_some() {
                return Err("two entries have the same reference".into());
            }
        }
        Ok(())
    }
}
