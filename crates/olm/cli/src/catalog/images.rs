//! `images`: every image that some packages or a resolution need, for mirroring.

use std::collections::{BTreeMap, BTreeSet};

use olm_catalog::Keep;
use olm_resolve::{Install, Request, SourceId};
use serde_json::json;

use super::question::Question;
use super::{content_or_warning, resolve};
use crate::failure::Failure;
use crate::terminal::{self, Format};

pub const EXAMPLES: &str = "Examples:
  olm-operator images shop-operator --catalog ./catalog
  olm-operator images shop-operator/stable --all-versions --catalog ./catalog
  olm-operator images -f subscriptions.yaml --catalog registry.example/catalog:v1 -o json";

/// The arguments of `images`.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    question: Question,
    /// Include every version in the channels that are followed, with what each depends on
    #[arg(long)]
    all_versions: bool,
    /// Print the images, each with the bundles that need it, for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// A bundle's source, package and name.
type BundleId = (SourceId, String, String);

fn bundle_id(install: &Install) -> BundleId {
    (install.catalog.clone(), install.package.clone(), install.bundle.clone())
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let (request, assumptions) = args.question.request(Keep::Everything).await?;
    let resolution = olm_resolve::resolve(&request);
    resolution.warnings.iter().chain(&assumptions).for_each(terminal::warn);
    let mut bundles: BTreeSet<_> = resolution.install.iter().map(bundle_id).collect();
    if args.all_versions {
        add_all_versions(&request, &mut bundles);
    }

    let mut images = BTreeMap::<String, BTreeSet<&str>>::new();
    let mut without_list = Vec::new();
    for (source, package, name) in &bundles {
        let catalog = request.sources.iter().filter(|it| it.id == *source).flat_map(|it| &it.catalog).next();
        let Some((catalog, package)) = catalog.and_then(|it| Some((it, it.package(package)?))) else { continue };
        let Some(bundle) = package.bundle(name) else { continue };
        let content = content_or_warning(catalog, package, bundle);
        let listed = content.images();
        if listed.iter().all(|image| Some(*image) == bundle.image()) {
            without_list.push(name.as_str());
        }
        for image in listed.into_iter().chain(bundle.image()) {
            images.entry(image.to_owned()).or_default().insert(name);
        }
    }
    if !without_list.is_empty() {
        terminal::warn(format_args!("the catalog does not say which images these run: {}", without_list.join(", ")));
    }

    match args.output {
        Some(format) => {
            let images: Vec<_> =
                images.iter().map(|(image, bundles)| json!({"image": image, "bundles": bundles})).collect();
            format.print(&json!({"images": images}))?;
        }
        None => images.keys().for_each(terminal::print),
    }
    resolve::fail_if_blocked(&resolution)
}

/// Resolves each version alone in an empty namespace, since versions differ in what they depend on.
fn add_all_versions(request: &Request, bundles: &mut BTreeSet<BundleId>) {
    let mut alone = request.clone();
    alone.installed.clear();
    for subscription in &request.subscriptions {
        for source in request.sources.iter().filter(|it| subscription.source.as_ref().is_none_or(|id| *id == it.id)) {
            let Some(package) = source.catalog.iter().find_map(|it| it.package(&subscription.package)) else {
                continue;
            };
            let followed =
                package.channels().iter().filter(|it| ["", it.name()].contains(&subscription.channel.as_str()));
            let names: BTreeSet<_> = followed.flat_map(|channel| channel.entries()).map(|entry| entry.name()).collect();
            for name in names {
                let mut pinned = subscription.clone();
                pinned.source = Some(source.id.clone());
                name.clone_into(&mut pinned.starting_csv);
                alone.subscriptions = vec![pinned];
                let resolution = olm_resolve::resolve(&alone);
                for blocked in &resolution.blocked {
                    terminal::warn(format_args!("{name} is listed without its dependencies: {}", blocked.message));
                }
                bundles.insert((source.id.clone(), package.name().to_owned(), name.to_owned()));
                bundles.extend(resolution.install.iter().map(bundle_id));
            }
        }
    }
}
