//! A property, as its text and as what it means to resolution.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use olm_api::properties as types;
use serde::Serialize;
use serde_json::{Value, value::RawValue};
use versions::Version;

use crate::Requirement;
use crate::fields::Fields;

/// A kind of object in one version of one API group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Api {
    /// The API group.
    pub group: Box<str>,
    /// The kind.
    pub kind: Box<str>,
    /// The version.
    pub version: Box<str>,
}

impl Api {
    /// The API of these three names.
    pub fn new(group: &str, version: &str, kind: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), version: version.into() }
    }

    /// The group and the version, as an object's `apiVersion` has them.
    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.to_string() } else { format!("{}/{}", self.group, self.version) }
    }

    pub(crate) fn parse(fields: &Fields) -> Result<Self, String> {
        let text = |key| fields.text(key).map(Box::from);
        Ok(Self { group: text("group")?, kind: text("kind")?, version: text("version")? })
    }
}

/// `Kind (group/version)`, as upstream's messages have it.
impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.kind, self.api_version())
    }
}

/// What a property says.
#[derive(Debug)]
pub enum Meaning {
    /// The bundle provides this API.
    Api(Api),
    /// The bundle belongs to a package.
    Package {
        /// The package.
        name: Box<str>,
        /// The bundle's version, if it is strict semver.
        version: Option<Version>,
    },
    /// The bundle has this label.
    Label(Box<str>),
    /// The bundle needs another.
    Requires {
        /// What the other must be like.
        requirement: Box<Requirement>,
        /// What the author wants said if there is none.
        failure_message: Option<Box<str>>,
    },
    /// The bundle needs something, but it cannot be told what. The text says why.
    UnreadableRequirement(Box<str>),
    /// The bundle must never be chosen.
    Deprecated,
    /// Nothing, except to a CEL rule.
    Other,
}

/// One property of a bundle. Clones share their content, and a catalog holds each distinct property once.
#[derive(Clone, Debug)]
pub struct Property(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    type_: Arc<str>,
    value: Box<str>,
    meaning: Meaning,
}

impl Property {
    /// `value` is JSON text.
    pub(crate) fn new(type_: Arc<str>, value: String) -> Self {
        let meaning = match meaning(&type_, &value) {
            Ok(meaning) => meaning,
            // Upstream's resolver passes over what a bundle offers in a form that it cannot read.
            Err(_) if [types::GVK, types::PACKAGE, types::LABEL].contains(&&*type_) => Meaning::Other,
            Err(cause) => Meaning::UnreadableRequirement(format!("{type_}: {cause}").into()),
        };
        Self(Arc::new(Shared { type_, value: value.as_str().into(), meaning }))
    }

    /// Its type, such as `olm.gvk`.
    pub fn type_(&self) -> &str {
        &self.0.type_
    }

    /// Its value, as compact JSON with sorted keys.
    pub fn value(&self) -> &str {
        &self.0.value
    }

    /// What it says.
    pub fn meaning(&self) -> &Meaning {
        &self.0.meaning
    }

    /// The API that the bundle provides, if the property states that.
    pub fn api(&self) -> Option<&Api> {
        match self.meaning() {
            Meaning::Api(api) => Some(api),
            _ => None,
        }
    }

    /// The API that the bundle requires, if the property states that. An API within a compound constraint does not
    /// count.
    pub fn required_api(&self) -> Option<&Api> {
        let Meaning::Requires { requirement, .. } = self.meaning() else { return None };
        match &**requirement {
            Requirement::Api(api) => Some(api),
            _ => None,
        }
    }

    /// A number that all clones of the property share while any clone lives. It is quicker to hash than the text.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// The form that [`olm_api::properties::to_annotation`] takes.
    pub fn to_wire(&self) -> types::Property {
        types::Property::new(self.type_(), serde_json::from_str(self.value()).unwrap_or_default())
    }
}

impl From<&types::Property> for Property {
    fn from(property: &types::Property) -> Self {
        Self::new(property.type_.as_str().into(), canonical(property.value.clone()))
    }
}

impl PartialEq for Property {
    fn eq(&self, other: &Self) -> bool {
        self.type_() == other.type_() && self.value() == other.value()
    }
}

impl Eq for Property {}

impl Hash for Property {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.type_(), self.value()).hash(state);
    }
}

/// Whether this is a bare number such as 4.10, which would be served as 4.1.
pub(crate) fn loses_a_zero(value: &RawValue) -> bool {
    value.get().contains('.') && value.get().ends_with('0')
}

/// The list in a CSV's annotation `olm.properties`. A version of OpenShift that has no quotes stays as it was typed.
///
/// ```
/// let stated = olm_catalog::stated_properties(r#"[{"type": "olm.maxOpenShiftVersion", "value": 4.20}]"#)?;
/// assert_eq!(stated[0]["value"], "4.20");
/// # Ok::<(), serde_json::Error>(())
/// ```
pub fn stated_properties(json: &str) -> serde_json::Result<Vec<Value>> {
    let mut properties = Vec::new();
    for text in serde_json::from_str::<Vec<&RawValue>>(json)? {
        let mut property: Value = serde_json::from_str(text.get())?;
        if property["type"] == types::MAX_OPENSHIFT_VERSION
            && let Some(number) = serde_json::from_str::<Fields>(text.get())?.raw("value")
            && loses_a_zero(number)
        {
            property["value"] = number.get().into();
        }
        properties.push(property);
    }
    Ok(properties)
}

/// Compact JSON with sorted keys, which is how registries serve a value.
pub(crate) fn canonical(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

fn meaning(type_: &str, value: &str) -> Result<Meaning, String> {
    let fields = || Fields::parse(value, "the value");
    let requires = |requirement| Meaning::Requires { requirement: Box::new(requirement), failure_message: None };
    Ok(match type_ {
        types::GVK => Meaning::Api(Api::parse(&fields()?)?),
        types::PACKAGE => {
            let fields = fields()?;
            Meaning::Package { name: fields.text("packageName")?.into(), version: fields.text("version")?.parse().ok() }
        }
        types::LABEL => Meaning::Label(fields()?.text("label")?.into()),
        types::GVK_REQUIRED => requires(Requirement::Api(Api::parse(&fields()?)?)),
        types::PACKAGE_REQUIRED => requires(Requirement::package(&fields()?)?),
        types::LABEL_REQUIRED => requires(Requirement::Label(fields()?.text("label")?.into())),
        types::CONSTRAINT => {
            let (requirement, failure_message) = Requirement::constraint(value)?;
            Meaning::Requires { requirement: Box::new(requirement), failure_message }
        }
        types::DEPRECATED => Meaning::Deprecated,
        _ => Meaning::Other,
    })
}
