//! Reads the catalogs that the command line names: folders, files and images.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use container_image::{Image, Limits, RegistryOptions};
use olm_bundle::Source as Place;
use olm_catalog::{Catalog, DATABASE_LABEL, FOLDER_LABEL, Impact, Keep};
use tokio::task::spawn_blocking;

use crate::cluster::Connection;
use crate::failure::{Exit, Failure};
use crate::registry::RegistryArgs;
use crate::terminal;

/// An image holds its catalog, a cache of about that size, and a base system.
const IMAGE_LIMITS: Limits = Limits::new(2 * olm_catalog::MAX_BYTES, 500_000);
/// A saved image that is compressed as a whole has to be unpacked into memory.
const COMPRESSED_LIMITS: Limits = Limits::new(256 << 20, 500_000);
const ARCHIVE_ENDINGS: [&str; 4] = [".tar", ".tar.gz", ".tgz", ".tar.zst"];
const PROBLEMS_SHOWN: usize = 5;

/// Where the catalogs are.
#[derive(Debug, clap::Args)]
pub struct Catalogs {
    /// A catalog's folder, file or image. NAMESPACE/NAME= in front says which CatalogSource it is. May be repeated
    #[arg(long = "catalog", value_name = "CATALOG", env = "OLM_CATALOG", value_parser = Argument::parse)]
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
            let place = Place::from_argument(place, options.plain_http);
            let catalog = read(&place, &options, keep).await;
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
            let (is_named, name) = (name.is_some(), name.clone().unwrap_or_else(|| default_name(&place)));
            loaded.push(Loaded { namespace: namespace.clone(), name, is_named, catalog: Arc::new(catalog) });
        }
        Ok(loaded)
    }
}

fn default_name(place: &Place) -> String {
    let whole = match place {
        Place::Path(path) => fs::canonicalize(path).unwrap_or_else(|_| path.clone()).display().to_string(),
        Place::Image { reference, .. } => reference.clone(),
    };
    let last = whole.rsplit(std::path::is_separator).next().unwrap_or_default();
    last.split([':', '@', '.']).find(|part| !part.is_empty()).unwrap_or("catalog").to_owned()
}

async fn read(place: &Place, options: &RegistryOptions, keep: Keep) -> Result<Catalog> {
    match place {
        Place::Path(path) if !is_archive(path) => read_path(path.clone(), keep).await,
        _ => {
            let image = open_image(place, options).await.with_context(|| place.to_string())?;
            read_image(place, image, keep).await
        }
    }
}

/// Reads all of a catalog, or nothing if this is none and so may be a bundle.
pub async fn read_if_catalog(place: &Place, options: &RegistryOptions) -> Result<Option<Catalog>> {
    match place {
        Place::Path(path) if is_archive(path) => {}
        Place::Path(path) if olm_catalog::is_catalog(path) => {
            return read_path(path.clone(), Keep::Everything).await.map(Some);
        }
        Place::Path(_) => return Ok(None),
        Place::Image { .. } => {}
    }
    match open_image(place, options).await {
        Ok(image) if image.folder.is_some() || image.is_sqlite => {
            read_image(place, image, Keep::Everything).await.map(Some)
        }
        // Reading it as a bundle will say what is wrong.
        _ => Ok(None),
    }
}

fn is_archive(path: &Path) -> bool {
    path.is_file() && ARCHIVE_ENDINGS.iter().any(|ending| path.to_string_lossy().ends_with(ending))
}

/// On another thread, so that Ctrl-C is heard.
async fn read_path(path: PathBuf, keep: Keep) -> Result<Catalog> {
    Ok(spawn_blocking(move || Catalog::open(&path, keep)).await??)
}

/// An image, and what its labels say that it holds.
struct Labelled {
    image: Image,
    folder: Option<String>,
    is_sqlite: bool,
}

async fn open_image(place: &Place, options: &RegistryOptions) -> Result<Labelled> {
    let image = match place {
        Place::Image { reference, .. } => Image::pull(reference, options, IMAGE_LIMITS).await?,
        Place::Path(path) => {
            let path = path.clone();
            let limits = if path.extension().is_some_and(|it| it == "tar") { IMAGE_LIMITS } else { COMPRESSED_LIMITS };
            spawn_blocking(move || Image::open(&path, limits)).await??
        }
    };
    spawn_blocking(move || {
        let mut labels = image.labels()?;
        Ok(Labelled { image, folder: labels.remove(FOLDER_LABEL), is_sqlite: labels.contains_key(DATABASE_LABEL) })
    })
    .await?
}

/// The files are unpacked first, since an `.indexignore` may come after those that it excludes.
async fn read_image(place: &Place, Labelled { image, folder, is_sqlite }: Labelled, keep: Keep) -> Result<Catalog> {
    let folder = match (folder, place) {
        (Some(folder), _) => container_image::relative_path(folder.trim_matches('/'))?,
        (None, _) if is_sqlite => {
            bail!("{place} is an SQLite catalog, the older format; `opm migrate` turns it into a folder of files")
        }
        (None, Place::Path(_)) => {
            bail!("{place} is no saved image with the label {FOLDER_LABEL}; unpack it, and name the catalog's folder")
        }
        (None, Place::Image { .. }) => bail!("{place} is no catalog: it lacks the label {FOLDER_LABEL}"),
    };
    // It belongs to this future and not to the thread, so that Ctrl-C removes it.
    let scratch = tempfile::tempdir().context("cannot make a temporary folder; TMPDIR says where")?;
    let (root, name) = (scratch.path().to_owned(), place.to_string());
    spawn_blocking(move || {
        unpack(&image, &folder, &root).with_context(|| name.clone())?;
        let unpacked = root.join(&folder);
        if !unpacked.exists() {
            bail!("{name} has no files in /{folder}, where its catalog should be");
        }
        Ok(Catalog::open_as(&unpacked, format!("{name}/{folder}").trim_end_matches('/'), keep)?)
    })
    .await?
}

fn unpack(image: &Image, folder: &str, root: &Path) -> Result<()> {
    image.for_each_file(|mut file| {
        let name = file.path().to_owned();
        if !Path::new(&name).starts_with(folder) {
            return Ok(());
        }
        if !file.is_regular() {
            terminal::warn(format_args!("/{name} is left out, since links in an image are not followed"));
            return Ok(());
        }
        let path = root.join(&name);
        let mut copy = || {
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            io::copy(&mut file, &mut File::create(&path)?)
        };
        copy().map(drop).with_context(|| format!("cannot unpack /{name}"))
    })
}
