//! Where the checkout, the built programs and the optional outside material are.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

/// A path inside the checkout.
pub fn workspace(relative: impl AsRef<Path>) -> PathBuf {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).unwrap_or(manifest).join(relative)
}

/// A path inside Cargo's target folder.
pub fn target(relative: impl AsRef<Path>) -> Result<PathBuf> {
    Ok(profile_dir()?.parent().context("this program is not in a target folder")?.join(relative))
}

/// A program of this workspace, built with the same profile as the caller.
pub fn binary(name: &str) -> Result<PathBuf> {
    let path = profile_dir()?.join(name);
    ensure!(path.exists(), "{} is missing: run `cargo build` first, or use `cargo xtask test`", path.display());
    Ok(path)
}

/// The variable that names the folder of [`image_programs`].
pub const IMAGE_PROGRAMS: &str = "STEWARD_IMAGE_PROGRAMS";

/// The folder of the programs that go into the node's images. By default they are those of [`binary`].
pub fn image_programs() -> Result<PathBuf> {
    env::var_os(IMAGE_PROGRAMS).map_or_else(profile_dir, |folder| Ok(folder.into()))
}

/// The folder of real bundles in `STEWARD_BUNDLES`, for what also works without it.
pub fn bundles() -> Option<PathBuf> {
    outside("STEWARD_BUNDLES").ok()
}

/// The folder in `STEWARD_REFERENCE_CRDS`, which holds `olm/` and `openshift/`, for what also works without it.
pub fn reference_crds() -> Option<PathBuf> {
    outside("STEWARD_REFERENCE_CRDS").ok()
}

/// The folder of real catalogs in `STEWARD_CATALOGS`.
pub fn catalogs() -> Result<PathBuf> {
    outside("STEWARD_CATALOGS")
}

/// The folder that a variable names, for a test that is ignored without it.
pub fn outside(variable: &str) -> Result<PathBuf> {
    env::var_os(variable).map(workspace).with_context(|| format!("{variable} is not set; see CONTRIBUTING.md"))
}

/// The name of the running test, which the harness gives to its thread.
pub(crate) fn caller() -> String {
    std::thread::current().name().unwrap_or("main").replace("::", "-")
}

fn profile_dir() -> Result<PathBuf> {
    let mut dir = env::current_exe()?;
    dir.pop();
    if dir.ends_with("deps") {
        dir.pop();
    }
    Ok(dir)
}
