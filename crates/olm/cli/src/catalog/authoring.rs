//! `bundle push`, `catalog add` and `catalog push`: from bundle folders to a catalog's image.

use std::path::{Path, PathBuf};

use container_image::{Reference, parse_reference};
use olm_catalog_tools::add::{self, Added, BundleImage, Change, OnClash};
use olm_catalog_tools::images::{self, Built};
use olm_images::Place;

use super::{failure_of, filter, in_background};
use crate::failure::{Exit, Failure};
use crate::registry::RegistryArgs;
use crate::terminal::{self, Tone};

/// A subcommand of `bundle`.
#[derive(Debug, clap::Subcommand)]
pub enum BundleCommand {
    /// Check a bundle's folder, make its image and push that
    #[command(after_help = "Example:\n  olm-operator bundle push ./bundle registry.example/shop-bundle:1.2.0")]
    Push(PushArgs),
}

/// A subcommand of `catalog`.
#[derive(Debug, clap::Subcommand)]
pub enum CatalogCommand {
    /// Add bundles to a file-based catalog, and make the catalog if it is missing
    #[command(after_help = "Example:\n  olm-operator catalog add ./catalog registry.example/shop-bundle:1.2.0")]
    Add(AddArgs),
    /// Write a smaller catalog of some packages and of what they depend on
    #[command(after_help = filter::EXAMPLES)]
    Filter(filter::Args),
    /// Check a catalog's folder, make its image and push that
    #[command(after_help = "Example:\n  olm-operator catalog push ./catalog registry.example/catalog:latest")]
    Push(PushArgs),
}

/// The arguments of `bundle push` and `catalog push`.
#[derive(Debug, clap::Args)]
pub struct PushArgs {
    /// The folder to make an image of
    folder: PathBuf,
    /// The image's name, with its registry and a tag
    #[arg(value_parser = tagged_image)]
    image: Reference,
    #[command(flatten)]
    registry: RegistryArgs,
}

/// The arguments of `catalog add`.
#[derive(Debug, clap::Args)]
pub struct AddArgs {
    /// The catalog's folder
    folder: PathBuf,
    /// The images of the bundles
    #[arg(value_name = "IMAGE", required = true, value_parser = image_name)]
    images: Vec<String>,
    /// Put a bundle in the place of another of the same name. Clusters that run the old bundle keep it
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    registry: RegistryArgs,
}

/// A name without a registry would mean Docker Hub, and is more likely a folder in the wrong place.
fn image_name(text: &str) -> Result<String, String> {
    match Place::from_argument(Path::new(text)) {
        Place::Image(name) => parse_reference(&name).map(|_| name).map_err(|error| error.to_string()),
        Place::Path(_) => Err("an image's name begins with its registry, as in registry.example/shop:1.2.0".into()),
    }
}

fn tagged_image(text: &str) -> Result<Reference, String> {
    let reference = parse_reference(&image_name(text)?).map_err(|error| error.to_string())?;
    match reference.digest() {
        Some(_) => Err("the digest follows from the content, so give a tag".into()),
        None => Ok(reference),
    }
}

pub async fn run_bundle(command: &BundleCommand) -> Result<(), Failure> {
    let BundleCommand::Push(args) = command;
    push(args, images::bundle).await
}

pub async fn run_catalog(command: &CatalogCommand) -> Result<(), Failure> {
    match command {
        CatalogCommand::Add(args) => add(args).await,
        CatalogCommand::Filter(args) => filter::run(args).await,
        CatalogCommand::Push(args) => push(args, images::catalog).await,
    }
}

/// Prints only the image's name with its digest, so that a script can sign it or pass it on.
async fn push(args: &PushArgs, build: fn(&Path) -> anyhow::Result<Built>) -> Result<(), Failure> {
    let folder = args.folder.clone();
    let built = in_background(move || build(&folder)).await.map_err(failure_of)?;
    built.warnings.iter().for_each(terminal::warn);
    built.image.push_to(&args.image, &args.registry.options()).await?;
    terminal::print(format_args!("{}@{}", args.image, built.image.digest()));
    Ok(())
}

async fn add(args: &AddArgs) -> Result<(), Failure> {
    let options = args.registry.options();
    let mut bundles = Vec::new();
    for image in &args.images {
        let report = olm_images::read_bundle(&Place::Image(image.clone()), &options).await.report;
        let errors = report.findings.iter().filter(|finding| finding.is_error()).map(ToString::to_string);
        let refused = || Failure::new(Exit::BadBundle, format!("cannot add {image}")).because(errors);
        bundles.push(BundleImage { image: image.clone(), bundle: report.bundle.ok_or_else(refused)? });
    }
    let on_clash = if args.replace { OnClash::Replace } else { OnClash::Refuse };
    // Not in the background, since Ctrl-C must not come between two files.
    let Added { changes, warnings } = add::add(&args.folder, bundles, on_clash).map_err(failure_of)?;
    warnings.iter().for_each(terminal::warn);
    if changes.is_empty() {
        terminal::print("the catalog has all of these already");
    }
    for change in changes {
        let (verb, words) = match change {
            Change::Listed { bundle, channel, replaces } => {
                let edge = replaces.map(|name| format!(", where it replaces {name}")).unwrap_or_default();
                ("added", format!(" {bundle} to channel {channel}{edge}"))
            }
            Change::Relinked { entry, channel, replaces } => {
                ("changed", format!(" {entry} in channel {channel} to replace {replaces}"))
            }
            Change::DefaultChannel { package, channel } => {
                ("changed", format!(" the default channel of {package} to {channel}"))
            }
        };
        terminal::print_parts(&[(Tone::Good, verb), (Tone::Plain, &words)]);
    }
    Ok(())
}
