//! The bundles on the command line, read, checked and put in order.

use olm_api::properties::Property;
use olm_bundle::{Finding, Manifest};
use olm_install::{Api, Bundle, Flaw, Need};
use serde::Deserialize;

use crate::check::Sources;
use crate::failure::{Exit, Failure};
use crate::terminal;

/// Bundles in the order in which they go in.
pub struct Bundles {
    pub all: Vec<Bundle>,
    /// The same bundles as they were read. This form knows the file and line of each object.
    read: Vec<olm_bundle::Bundle>,
}

impl Bundles {
    pub async fn read(sources: &Sources) -> Result<Self, Failure> {
        let mut read = Vec::new();
        let mut digests = Vec::new();
        let mut errors = Vec::new();
        for source in sources.iter() {
            let olm_images::BundleRead { report, digest } =
                olm_images::read_bundle(&source, &sources.registry.options()).await;
            digests.extend(report.bundle.is_some().then_some(digest));
            let (fatal, warnings): (Vec<_>, Vec<_>) = report.findings.into_iter().partition(Finding::is_error);
            warnings.iter().for_each(terminal::warn);
            errors.extend(fatal.iter().map(Finding::to_string));
            read.extend(report.bundle);
        }
        reject(errors)?;
        let mut all = read.iter().map(plain).collect::<anyhow::Result<Vec<_>>>()?;
        for (bundle, digest) in all.iter_mut().zip(digests) {
            if let Some(digest) = digest {
                bundle.annotate(olm_images::DIGEST, &digest);
            }
        }
        let order = olm_install::install_order(&all);
        let mut pairs: Vec<_> = all.into_iter().zip(read).map(Some).collect();
        let (all, read) = order.into_iter().filter_map(|index| pairs[index].take()).unzip();
        Ok(Self { all, read })
    }

    /// A message about a flaw of the bundle at this index, after the file and line that it is in.
    pub fn locate(&self, index: usize, flaw: &Flaw, message: &str) -> String {
        let bundle = &self.read[index];
        let is_meant = |it: &&Manifest| it.kind.name == flaw.manifest.api.kind && it.name() == flaw.manifest.name;
        manifests(bundle).find(is_meant).unwrap_or(&bundle.csv_manifest).error(&flaw.pointer, message).to_string()
    }
}

/// Passes if nothing is wrong with the bundles.
pub fn reject(errors: Vec<String>) -> Result<(), Failure> {
    if errors.is_empty() {
        Ok(())
    } else {
        Err(Failure::new(Exit::BadBundle, "cannot install this bundle").because(errors))
    }
}

fn manifests(bundle: &olm_bundle::Bundle) -> impl Iterator<Item = &Manifest> {
    [&bundle.csv_manifest].into_iter().chain(&bundle.crds).chain(&bundle.objects)
}

pub fn plain(read: &olm_bundle::Bundle) -> anyhow::Result<Bundle> {
    let mut bundle = Bundle::new(&read.package, manifests(read).map(|manifest| &manifest.object))?;
    bundle.properties = read.properties.iter().map(Property::deserialize).collect::<Result<_, _>>()?;
    bundle.optional_kinds = olm_install_client::optional_kinds();
    for need in &read.needs {
        match need {
            olm_bundle::Requirement::Api(api) => bundle.needs.push(Need::Api(Api::new(&api.api_version(), &api.kind))),
            olm_bundle::Requirement::Package { name, range } => {
                bundle.needs.push(Need::Package(name.to_string(), range.clone()))
            }
            // The others take a catalog, and reading the bundle has warned of them.
            _ => {}
        }
    }
    Ok(bundle)
}
