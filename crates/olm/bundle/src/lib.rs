//! Reading and checking operator bundles.
//!
//! [`read`] loads a folder, a file or an archive into memory, never onto the disk, parses the bundle as Kubernetes
//! would, and checks it for what would fail on any cluster. The crate olm-images does that for an image in a registry.
//!
//! ```no_run
//! let report = olm_bundle::read("deploy/examples/hello-operator/0.1.0".as_ref());
//! for finding in &report.findings {
//!     println!("{finding}");
//! }
//! ```
//!
//! A controller takes the two steps apart: [`Files`] loads, from a path or from memory, and fails with a
//! [`LoadError`]; [`check()`] does the rest.

mod assemble;
mod bundle;
mod check;
mod conform;
mod dependencies;
mod finding;
mod kinds;
mod limits;
mod metadata;
mod place;
mod render;
pub mod schema;
mod source;

pub use bundle::{Bundle, Manifest, package_of};
pub use conform::forgive;
pub use finding::{Finding, Severity};
pub use kinds::{KINDS, Kind};
pub use olm_catalog::Requirement;
pub use source::{Files, LoadError};

/// What reading a bundle gave.
#[derive(Debug)]
pub struct Report {
    /// The bundle, unless a finding is an error.
    pub bundle: Option<Bundle>,
    /// Errors and warnings, by file and line.
    pub findings: Vec<Finding>,
}

impl Report {
    /// The report on a bundle whose files could not be loaded.
    pub fn unloadable(name: String, cause: String) -> Self {
        Self { bundle: None, findings: vec![Finding::new(Severity::Error, name, None, cause)] }
    }
}

/// Loads and checks a bundle.
pub fn read(path: &std::path::Path) -> Report {
    Files::open(path).map_or_else(|error| Report::unloadable(path.display().to_string(), error.to_string()), check)
}

/// Parses and checks a bundle's files. It does no I/O, and takes up to seconds of CPU for a large bundle.
pub fn check(files: Files) -> Report {
    let mut findings = Vec::new();
    let bundle = assemble::bundle(files, &mut findings);
    if let Some(bundle) = &bundle {
        check::bundle(bundle, &mut findings);
    }
    findings.sort();
    findings.dedup();
    let is_valid = !findings.iter().any(Finding::is_error);
    Report { bundle: if is_valid { bundle } else { None }, findings }
}
