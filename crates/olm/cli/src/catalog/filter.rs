//! `catalog filter`: a smaller catalog of some packages and of what they depend on.

use std::path::{Path, PathBuf};

use olm_catalog_tools::filter::{Kept, Wanted, Whole};
use olm_images::CatalogFolder;

use super::{in_background, load::Catalogs};
use crate::failure::{Exit, Failure};
use crate::terminal::{self, Tone};

pub const EXAMPLES: &str = "Examples:
  olm-operator catalog filter shop-operator --catalog registry.example/catalog:v1 --to ./small
  olm-operator catalog filter 'shop-operator/stable@>=1.1' database-operator@4.10 --catalog ./catalog --to ./small";

/// The arguments of `catalog filter`.
#[derive(Debug, clap::Args)]
#[command(mut_arg("arguments", |catalog| catalog.required(true).help("The catalog's folder, file or image")))]
pub struct Args {
    /// What to keep. A range is written as for `install --version`
    #[arg(value_name = "PACKAGE[/CHANNEL][@RANGE]", required = true)]
    wanted: Vec<Wanted>,
    /// The folder to write, which must be missing or empty
    #[arg(long, value_name = "FOLDER")]
    to: PathBuf,
    #[command(flatten)]
    catalogs: Catalogs,
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let catalog = Original::open(&args.catalogs).await?;
    catalog.filter(args.wanted.clone(), &args.to).await
}

/// The catalog that a smaller catalog is made from.
pub(super) struct Original {
    /// As given, or else the last part of its path or repository.
    pub name: String,
    pub whole: Whole,
    /// An image's files are read again for the smaller catalog.
    _files: CatalogFolder,
}

impl Original {
    pub async fn open(catalogs: &Catalogs) -> Result<Self, Failure> {
        let unreadable = |error: anyhow::Error| Failure::new(Exit::BadBundle, format!("{error:#}"));
        let (name, place) = catalogs.only()?;
        let files = olm_images::unpack_catalog(&place, &catalogs.registry().options()).await.map_err(unreadable)?;
        let path = files.path().to_owned();
        let whole = in_background(move || Whole::open(&path, &place.to_string())).await.map_err(unreadable)?;
        Ok(Self { name, whole, _files: files })
    }

    /// Writes the smaller catalog, and prints what it has.
    pub async fn filter(self, wanted: Vec<Wanted>, folder: &Path) -> Result<(), Failure> {
        let folder = folder.to_owned();
        let whole = self.whole;
        let kept = in_background(move || whole.filter(&wanted, &folder)).await?;
        kept.warnings.iter().for_each(terminal::warn);
        print(&kept);
        Ok(())
    }
}

fn print(kept: &Kept) {
    let mut rows = vec![["PACKAGE", "BUNDLES", "CHANNELS", "WHY"].map(|it| (Tone::Heading, it.to_owned())).to_vec()];
    for (name, package) in &kept.packages {
        let mut channels = vec![format!("{} (default)", package.default_channel)];
        channels.extend(package.channels.keys().filter(|channel| **channel != package.default_channel).cloned());
        let why = package.needed_by.as_ref().map_or("asked for".into(), |bundle| format!("{bundle} needs it"));
        let cells = [name.clone(), package.bundles().len().to_string(), channels.join(", "), why];
        rows.push(cells.map(|cell| (Tone::Plain, cell)).to_vec());
    }
    terminal::print_table("", &rows);
}
