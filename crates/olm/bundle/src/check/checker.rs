//! Collects the findings about one object.

use std::fmt::Display;

use olm_api::validity;
use serde_json::Value;

use crate::{bundle::Manifest, finding::Finding, schema};

/// Collects the findings about one object. Fields are given as JSON pointers.
pub struct Checker<'a> {
    pub manifest: &'a Manifest,
    pub findings: &'a mut Vec<Finding>,
}

impl Checker<'_> {
    pub fn require(&mut self, holds: bool, at: &str, message: impl Display) {
        if !holds {
            self.error(at, message);
        }
    }

    pub fn error(&mut self, at: &str, message: impl Display) {
        self.findings.push(self.manifest.place.error(at, message.to_string()));
    }

    pub fn advise(&mut self, holds: bool, at: &str, message: impl Display) {
        if !holds {
            self.warn(at, message);
        }
    }

    pub fn warn(&mut self, at: &str, message: impl Display) {
        self.findings.push(self.manifest.place.warning(at, message.to_string()));
    }

    /// Only a warning, since an admission webhook may put a real image in a placeholder's stead.
    pub fn image(&mut self, at: &str) {
        let image = self.manifest.text(at);
        if let Err(error) = container_image::check_reference(image) {
            self.warn(at, format_args!("{image:?} is {error}"));
        }
    }

    pub fn name(&mut self, at: &str, form: Form) {
        let name = self.manifest.text(at);
        self.require(
            form.fits(name),
            at,
            format_args!("{} is {name:?}, but must be {}", schema::dotted(at), form.rule()),
        );
    }

    pub fn labels(&mut self, at: &str) {
        for (key, value) in self.manifest.object.pointer(at).and_then(Value::as_object).into_iter().flatten() {
            self.key(at, key);
            if value != "" {
                self.name(&schema::child(at, key), Form::LabelValue);
            }
        }
    }

    pub fn key(&mut self, at: &str, key: &str) {
        let (prefix, name) = key.split_once('/').unwrap_or(("a", key));
        let fits = Form::Subdomain.fits(&prefix.to_lowercase()) && Form::LabelValue.fits(name);
        self.require(fits, &schema::child(at, key), format_args!("{key:?} is not a valid label or annotation key"));
    }
}

/// The forms that Kubernetes demands of names.
#[derive(Clone, Copy)]
pub enum Form {
    Label,
    Subdomain,
    LabelValue,
    PathSegment,
}

impl Form {
    pub fn fits(self, name: &str) -> bool {
        match self {
            Self::Label => validity::is_dns_label(name),
            Self::Subdomain => validity::is_dns_subdomain(name),
            Self::LabelValue => validity::is_label_value(name),
            Self::PathSegment => !matches!(name, "" | "." | "..") && !name.contains(['/', '%', '?', '#', ' ']),
        }
    }

    pub fn rule(self) -> &'static str {
        match self {
            Self::Label => "up to 63 lowercase letters, digits and inner hyphens",
            Self::Subdomain => "up to 253 lowercase letters, digits, and inner hyphens and dots",
            Self::LabelValue => "up to 63 letters, digits, and inner hyphens, dots and underscores",
            Self::PathSegment => "usable in a URL path",
        }
    }
}
