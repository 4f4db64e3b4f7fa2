//! Finds, without a cluster, what would fail on one.

mod crd;
mod csv;
mod deployment;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{Bundle, Finding, Manifest, schema};

/// etcd's default limit on one object.
const OBJECT_BYTES: usize = 1536 * 1024;
const ANNOTATION_BYTES: usize = 256 * 1024;

pub fn bundle(bundle: &Bundle, findings: &mut Vec<Finding>) {
    for manifest in [&bundle.csv_manifest].into_iter().chain(&bundle.crds).chain(&bundle.objects) {
        object(&mut Checker { manifest, findings });
    }
    for manifest in &bundle.crds {
        crd::check(&mut Checker { manifest, findings });
    }
    csv::check(bundle, &mut Checker { manifest: &bundle.csv_manifest, findings });
}

/// Collects the findings about one object. Fields are given as JSON pointers.
struct Checker<'a> {
    manifest: &'a Manifest,
    findings: &'a mut Vec<Finding>,
}

impl Checker<'_> {
    fn require(&mut self, holds: bool, at: &str, message: impl std::fmt::Display) {
        if !holds {
            self.findings.push(self.manifest.place.error(at, message.to_string()));
        }
    }

    fn advise(&mut self, holds: bool, at: &str, message: impl std::fmt::Display) {
        if !holds {
            self.findings.push(self.manifest.place.warning(at, message.to_string()));
        }
    }

    fn name(&mut self, at: &str, form: Form) {
        let name = self.manifest.text(at);
        self.require(
            form.fits(name),
            at,
            format_args!("{} is {name:?}, but must be {}", schema::dotted(at), form.rule()),
        );
    }

    fn labels(&mut self, at: &str) {
        for (key, value) in self.manifest.object.pointer(at).and_then(Value::as_object).into_iter().flatten() {
            self.key(at, key);
            if value != "" {
                self.name(&schema::child(at, key), Form::LabelValue);
            }
        }
    }

    fn key(&mut self, at: &str, key: &str) {
        let (prefix, name) = key.split_once('/').unwrap_or(("a", key));
        let fits = Form::Subdomain.fits(&prefix.to_lowercase()) && Form::LabelValue.fits(name);
        self.require(fits, &schema::child(at, key), format_args!("{key:?} is not a valid label or annotation key"));
    }
}

/// The forms that Kubernetes demands of names.
#[derive(Clone, Copy)]
enum Form {
    Label,
    Subdomain,
    LabelValue,
    PathSegment,
}

impl Form {
    fn fits(self, name: &str) -> bool {
        static WORD: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new("^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$").ok());
        let word = |text: &str| WORD.as_ref().is_some_and(|word| word.is_match(text));
        let label = |text: &str| word(text) && !text.contains(|c: char| c.is_ascii_uppercase() || c == '_' || c == '.');
        match self {
            Self::Label => name.len() <= 63 && label(name),
            Self::Subdomain => name.len() <= 253 && name.split('.').all(label),
            Self::LabelValue => name.len() <= 63 && word(name),
            Self::PathSegment => !matches!(name, "" | "." | "..") && !name.contains(['/', '%', '?', '#', ' ']),
        }
    }

    fn rule(self) -> &'static str {
        match self {
            Self::Label => "up to 63 lowercase letters, digits and inner hyphens",
            Self::Subdomain => "up to 253 lowercase letters, digits, and inner hyphens and dots",
            Self::LabelValue => "up to 63 letters, digits, and inner hyphens, dots and underscores",
            Self::PathSegment => "usable in a URL path",
        }
    }
}

fn object(check: &mut Checker<'_>) {
    let manifest = check.manifest;
    let form = match manifest.kind.name {
        "Service" => Form::Label,
        _ if manifest.kind.api_version.starts_with("rbac.") => Form::PathSegment,
        _ => Form::Subdomain,
    };
    check.name("/metadata/name", form);
    check.labels("/metadata/labels");
    let annotations = &manifest.object["metadata"]["annotations"];
    let mut bytes = 0;
    for (key, value) in annotations.as_object().into_iter().flatten() {
        check.key("/metadata/annotations", key);
        bytes += key.len() + value.as_str().map_or(0, str::len);
    }
    check.require(bytes <= ANNOTATION_BYTES, "/metadata/annotations", "annotations may total at most 256 KiB");
    let fits = manifest.object.to_string().len() <= OBJECT_BYTES;
    check.advise(fits, "", "the object is over 1.5 MiB as JSON, which is more than etcd stores by default");
}
