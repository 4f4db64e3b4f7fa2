//! Reads the catalogs that the command line names: folders, files and images.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use olm_catalog::{Catalog, Impact, Keep};
use olm_images::Place;

use crate::cluster::Connection;
use crate::failure::{Exit, Failure};
use crate::registry::RegistryArgs;
use crate::terminal;

const PROBLEMS_SHOWN: usize = 5;

/// Where the catalogs are.
#[derive(Debug, clap::Args)]
pub struct Catalogs {
    /// A catalog's folder, file or image. NAMESPACE/NAME= in front says which CatalogSource it is. May be repeated
    #[arg(long = "catalog", value_name = "CATALOG", env = "OLM_CATALOG", value_parser = Argument::parse)]
    #[arg(value_hint = clap::ValueHint::AnyPath)]
    arguments: Vec<Argument>,
    #[command(flatten)]
    registry: RegistryArgs,
}

#[derive(Clone, Debug)]
struct Argument {
    namespace: Option<String>,
    name: Option<String>,
    place: PathBuf,
}

impl Argument {
    fn parse(text: &str) -> Result<Self, String> {
        // A folder may have an equals sign in its name.
        let named = if Path::new(text).exists() { None } else { text.split_once('=') };
        let Some((id, place)) = named else {
            return Ok(Self { namespace: None, name: None, place: text.into() });
        };
        let (namespace, name) = id.split_once('/').map_or((None, id), |(namespace, name)| (Some(namespace), name));
        if name.is_empty() || name.contains('/') || namespace == Some("") || place.is_empty() {
            return Err("write it as PLACE, NAME=PLACE or NAMESPACE/NAME=PLACE".into());
        }
        Ok(Self { namespace: namespace.map(str::to_owned), name: Some(name.to_owned()), place: place.into() })
    }
}

/// A catalog that was read.
pub struct Loaded {
    pub namespace: Option<String>,
    /// As given, or else the last part of its path or repository.
    pub name: String,
    pub is_named: bool,
    pub catalog: Arc<Catalog>,
}

impl Catalogs {
    /// How registries are reached.
    pub fn registry(&self) -> &RegistryArgs {
        &self.registry
    }

    /// The name and the place of the catalog, for a command that takes exactly one.
    pub fn only(&self) -> anyhow::Result<(String, Place)> {
        let [Argument { name, place, .. }] = &self.arguments[..] else {
            anyhow::bail!("this command takes one --catalog; run it once for each");
        };
        let place = Place::from_argument(place);
        Ok((name.clone().unwrap_or_else(|| default_name(&place)), place))
    }

    /// Reads them all, or if none is named, those that the cluster serves.
    pub async fn load_or_ask(&self, keep: Keep, connection: &Connection) -> Result<Vec<Loaded>, Failure> {
        if !self.arguments.is_empty() {
            return self.load(keep).await;
        }
        let cluster = connection.open().await.context("without --catalog, a cluster's catalogs are read")?;
        Ok(super::served::load(&cluster).await?)
    }

    /// Reads them all, and warns of what in them cannot be used.
    pub async fn load(&self, keep: Keep) -> Result<Vec<Loaded>, Failure> {
        let options = self.registry.options();
        let mut loaded = Vec::new();
        for Argument { namespace, name, place } in &self.arguments {
            let place = Place::from_argument(place);
            let catalog = olm_images::read_catalog(&place, &options, keep).await;
            let catalog = catalog.map_err(|error| Failure::new(Exit::BadBundle, format!("{error:#}")))?;
            let unusable: Vec<_> = catalog.problems().iter().filter(|it| it.impact == Impact::Unusable).collect();
            let shown = unusable.iter().take(PROBLEMS_SHOWN).map(ToString::to_string);
            if catalog.packages().iter().all(|package| package.fault().is_some()) && !unusable.is_empty() {
                return Err(Failure::new(Exit::BadBundle, format!("{place} has no usable package")).because(shown));
            }
            shown.for_each(terminal::warn);
            if unusable.len() > PROBLEMS_SHOWN {
                terminal::warn(format_args!("`check {place}` lists {} more", unusable.len() - PROBLEMS_SHOWN));
            } else if catalog.packages().is_empty() {
                terminal::warn(format_args!("{place} has no package"));
            } else if catalog.problems().iter().any(|it| it.impact == Impact::Refused) {
                terminal::warn(format_args!("{place} has faults that were passed over; `check {place}` lists them"));
            }
            let is_named = name.is_some();
            let name = name.clone().unwrap_or_else(|| default_name(&place));
            loaded.push(Loaded { namespace: namespace.clone(), name, is_named, catalog: Arc::new(catalog) });
        }
        Ok(loaded)
    }
}

fn default_name(place: &Place) -> String {
    let whole = match place {
        Place::Path(path) => fs::canonicalize(path).unwrap_or_else(|_| path.clone()).display().to_string(),
        Place::Image(reference) => reference.clone(),
    };
    let last = whole.rsplit(std::path::is_separator).next().unwrap_or_default();
    last.split([':', '@', '.']).find(|part| !part.is_empty()).unwrap_or("catalog").to_owned()
}
