//! Reading and checking operator bundles.
//!
//! A [`Source`] is a folder, a file, an archive or an image. [`read`] loads one into memory, never onto the disk,
//! parses it as Kubernetes would, and checks it for what would fail on any cluster.
//!
//! ```no_run
//! # async fn example() {
//! let source = olm_bundle::Source::Path("deploy/examples/hello-operator/0.1.0".into());
//! let report = olm_bundle::read(&source).await;
//! for finding in &report.findings {
//!     println!("{finding}");
//! }
//! # }
//! ```
//!
//! A controller takes the two steps apart: [`Files`] loads, from a source or from memory, and fails with a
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

pub use bundle::{Bundle, Manifest, package_of, required_packages};
pub use conform::forgive;
pub use container_image::RegistryOptions;
pub use finding::{Finding, Severity};
pub use kinds::{KINDS, Kind};
pub use olm_catalog::Requirement;
pub use source::{Files, LoadError, Source};

/// What reading a bundle gave.
#[derive(Debug)]
pub struct Report {
    /// The bundle, unless a finding is an error.
    pub bundle: Option<Bundle>,
    /// Errors and warnings, by file and line.
    pub findings: Vec<Finding>,
}

/// Loads and checks a bundle. Pulling an image needs a tokio runtime and an installed rustls provider.
pub async fn read(source: &Source) -> Report {
    read_with(source, &RegistryOptions::default()).await
}

/// Like [`read`], with a say in how a registry is reached.
pub async fn read_with(source: &Source, registry: &RegistryOptions) -> Report {
    match Files::load(source, registry).await {
        Ok(files) => check(files),
        Err(error) => {
            let finding = Finding::new(Severity::Error, source.to_string(), None, error.to_string());
            Report { bundle: None, findings: vec![finding] }
        }
    }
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
