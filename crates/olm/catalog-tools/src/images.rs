//! The images of bundles and catalogs. The same files give the same digest, on any machine.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use image_builder::{Image, Recipe};
use olm_bundle::Finding;
use olm_catalog::{Catalog, FOLDER_LABEL, Impact, Keep};
use walkdir::WalkDir;

use crate::Refusal;

/// Where a catalog's image has its files.
pub const CATALOG_FOLDER: &str = "/configs";
const LABEL_PREFIX: &str = "operators.operatorframework.io.bundle";
const ANNOTATIONS: &str = "metadata/annotations.yaml";

/// An image, and what `check` warns of in its files.
pub struct Built {
    /// The image.
    pub image: Image,
    /// The warnings. They quote the files, so escape them before they reach a terminal.
    pub warnings: Vec<String>,
}

/// These images hold no program, so any architecture will do, as long as it is the same on every machine.
fn recipe() -> Recipe {
    Recipe::new().architecture("x86_64").compressed()
}

/// The image of the bundle in a folder. A bundle that `check` refuses is a [`Refusal`].
pub fn bundle(folder: &Path) -> Result<Built> {
    ensure!(folder.is_dir(), Refusal::new(format!("{} is no folder", folder.display())));
    ensure!(
        folder.join("manifests").is_dir(),
        Refusal::new(format!("{} is no bundle's folder: it lacks manifests/", folder.display()))
    );
    let report = olm_bundle::read(folder);
    let (errors, warnings): (Vec<_>, Vec<_>) = report.findings.into_iter().partition(Finding::is_error);
    let words = |findings: Vec<Finding>| findings.iter().map(ToString::to_string).collect();
    Refusal::if_any(format!("{} would not install", folder.display()), words(errors))?;
    let bundle = report.bundle.context("the bundle cannot be read")?;

    let mut recipe = recipe();
    // `tests` holds the settings of the Operator SDK's scorecard.
    for part in ["manifests", "metadata", "tests"].map(|part| folder.join(part)).iter().filter(|part| part.is_dir()) {
        let is_shown = |entry: &walkdir::DirEntry| !olm_documents::is_hidden(&entry.file_name().to_string_lossy());
        for entry in WalkDir::new(part).follow_links(true).into_iter().filter_entry(is_shown) {
            let entry = entry?;
            let within = path_in_image(entry.path().strip_prefix(folder)?)?;
            // A Subscription would install an editor's backup, which `check` has passed over with a warning.
            let is_ignored = within.starts_with("manifests/") && !olm_documents::is_manifest(&within);
            if entry.file_type().is_file() && !is_ignored {
                recipe = recipe.data_from(&within, entry.path());
            }
        }
    }

    let labels = labels(&bundle);
    if labels != bundle.annotations {
        let annotations = BTreeMap::from([("annotations", &labels)]);
        recipe = recipe.data(ANNOTATIONS, serde_saphyr::to_string(&annotations)?);
    }
    for (key, value) in &labels {
        recipe = recipe.label(key, value);
    }
    Ok(Built { image: recipe.build()?, warnings: words(warnings) })
}

/// The bundle's annotations, with those filled in that OLM and opm need.
fn labels(bundle: &olm_bundle::Bundle) -> BTreeMap<String, String> {
    let key = |name: &str| format!("{LABEL_PREFIX}.{name}.v1");
    let mut labels = bundle.annotations.clone();
    labels.entry(key("mediatype")).or_insert_with(|| "registry+v1".into());
    labels.entry(key("channels")).or_insert_with(|| bundle.channels().join(","));
    labels.insert(key("package"), bundle.package.clone());
    labels.insert(key("manifests"), "manifests/".into());
    labels.insert(key("metadata"), "metadata/".into());
    labels
}

/// The image of the catalog in a folder. A catalog that `check` refuses is a [`Refusal`].
pub fn catalog(folder: &Path) -> Result<Built> {
    ensure!(folder.is_dir(), Refusal::new(format!("{} is no folder", folder.display())));
    let unreadable = |error| Refusal::new(format!("{:#}", anyhow::Error::from(error)));
    let catalog = Catalog::open(folder, Keep::Everything).map_err(unreadable)?;
    let (warnings, errors): (Vec<_>, Vec<_>) =
        catalog.check()?.into_iter().partition(|it| it.impact == Impact::Warning);
    Refusal::if_any(
        format!("{} is no valid catalog", folder.display()),
        errors.iter().map(ToString::to_string).collect(),
    )?;
    ensure!(!catalog.packages().is_empty(), Refusal::new(format!("{} has no package", folder.display())));
    Ok(Built { image: unchecked_catalog(folder)?, warnings: warnings.iter().map(ToString::to_string).collect() })
}

pub(crate) fn unchecked_catalog(folder: &Path) -> Result<Image> {
    let mut recipe = recipe().label(FOLDER_LABEL, CATALOG_FOLDER);
    for within in olm_catalog::files_in(folder, &folder.display().to_string())? {
        recipe = recipe.data_from(&format!("{CATALOG_FOLDER}/{}", path_in_image(&within)?), folder.join(&within));
    }
    recipe.build()
}

fn path_in_image(path: &Path) -> Result<String> {
    let parts: Option<Vec<_>> = path.iter().map(|part| part.to_str()).collect();
    Ok(parts.with_context(|| format!("the name of {} is not UTF-8", path.display()))?.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_is_missing_or_empty_is_refused_as_check_refuses_it() -> Result<()> {
        let empty = tempfile::tempdir()?;
        for folder in [empty.path(), &empty.path().join("missing")] {
            for built in [bundle(folder), catalog(folder)] {
                let error = built.err().context("an image was made")?;
                assert!(error.is::<Refusal>(), "{error:#}");
            }
        }
        Ok(())
    }
}
