//! What one bundle asks of another.

use std::fmt;

use versions::Range;

use crate::fields::Fields;
use crate::{Api, Rule, limits};

/// A test that one other bundle must pass. Even a compound is judged against a single bundle, so `All` of two packages
/// can never be met, and a lone `Not` forbids nothing.
#[derive(Clone, Debug)]
pub enum Requirement {
    /// It provides this API.
    Api(Api),
    /// It is one of some versions of a package.
    Package {
        /// The package.
        name: Box<str>,
        /// The versions that will do.
        range: Range,
    },
    /// It has this label.
    Label(Box<str>),
    /// Its properties make this CEL rule true.
    Rule(Rule),
    /// It meets all of these.
    All(Vec<Requirement>),
    /// It meets at least one of these.
    Any(Vec<Requirement>),
    /// It meets none of these.
    Not(Vec<Requirement>),
}

impl Requirement {
    pub(crate) fn package(fields: &Fields) -> Result<Self, String> {
        let range = Range::parse_strict(&fields.text("versionRange")?).map_err(|error| error.to_string())?;
        Ok(Self::Package { name: fields.text("packageName")?.into(), range })
    }

    /// Reads the value of an `olm.constraint`, and gives its failure message too: the outermost, if it has several.
    pub(crate) fn constraint(value: &str) -> Result<(Self, Option<Box<str>>), String> {
        if value.len() > limits::CONSTRAINT_BYTES {
            return Err(format!("it is larger than the limit of {} bytes", limits::CONSTRAINT_BYTES));
        }
        let mut message = None;
        let requirement = Self::nested(&Fields::parse(value, "the value")?, 1, &mut message)?;
        Ok((requirement, message))
    }

    fn nested(fields: &Fields, depth: usize, message: &mut Option<Box<str>>) -> Result<Self, String> {
        // Where a constraint has several of these, upstream takes the first in this order.
        const FORMS: [&str; 6] = ["gvk", "package", "all", "any", "not", "cel"];

        if depth > limits::CONSTRAINT_DEPTH {
            return Err(format!("it is nested deeper than the limit of {} levels", limits::CONSTRAINT_DEPTH));
        }
        fields.allow_only(&[&FORMS[..], &["failureMessage"]].concat())?;
        let own_message = fields.text("failureMessage")?;
        if message.is_none() && !own_message.is_empty() {
            *message = Some(own_message.into());
        }
        let Some(form) = FORMS.into_iter().find(|form| fields.raw(form).is_some()) else {
            return Err(format!("a constraint needs one of {}", FORMS.join(", ")));
        };
        let inner = fields.object(form)?;
        let mut parts = || -> Result<Vec<Self>, String> {
            inner.allow_only(&["constraints"])?;
            inner.objects("constraints")?.iter().map(|part| Self::nested(part, depth + 1, message)).collect()
        };
        match form {
            "gvk" => inner.allow_only(&["group", "version", "kind"]).and_then(|()| Api::parse(&inner)).map(Self::Api),
            "package" => inner.allow_only(&["packageName", "versionRange"]).and_then(|()| Self::package(&inner)),
            "all" => parts().map(Self::All),
            "any" => parts().map(Self::Any),
            "not" => parts().map(Self::Not),
            _ => inner.allow_only(&["rule"]).and_then(|()| Rule::compile(&inner.text("rule")?)).map(Self::Rule),
        }
    }

    pub(crate) fn has_rule(&self) -> bool {
        match self {
            Self::Rule(_) => true,
            Self::All(parts) | Self::Any(parts) | Self::Not(parts) => parts.iter().any(Self::has_rule),
            Self::Api(_) | Self::Package { .. } | Self::Label(_) => false,
        }
    }

    /// Writes what follows "an operator that".
    fn write_test(&self, f: &mut fmt::Formatter<'_>, is_nested: bool) -> fmt::Result {
        let (parts, opening, joint) = match self {
            Self::Api(api) => return write!(f, "provides {api}"),
            Self::Package { name, range } => return write!(f, "is {name} {range}"),
            Self::Label(label) => return write!(f, "has the label {label}"),
            Self::Rule(rule) => return write!(f, "passes the rule `{}`", rule.text()),
            Self::All(parts) | Self::Not(parts) if parts.is_empty() => return f.write_str("exists"),
            Self::Any(parts) if parts.is_empty() => return f.write_str("meets one of no conditions"),
            Self::All(parts) => (parts, "", " and "),
            Self::Any(parts) => (parts, "", " or "),
            Self::Not(parts) if parts.len() == 1 => (parts, "in no way ", ""),
            Self::Not(parts) => (parts, "neither ", " nor "),
        };
        let brackets = if is_nested && parts.len() > 1 { ["(", ")"] } else { ["", ""] };
        f.write_str(brackets[0])?;
        f.write_str(opening)?;
        for (index, part) in parts.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { joint })?;
            part.write_test(f, true)?;
        }
        f.write_str(brackets[1])
    }
}

/// What follows "needs" in a sentence.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Api(api) => write!(f, "the API {api}"),
            Self::Package { name, range } => write!(f, "the package {name} {range}"),
            _ => {
                f.write_str("an operator that ")?;
                self.write_test(f, false)
            }
        }
    }
}
