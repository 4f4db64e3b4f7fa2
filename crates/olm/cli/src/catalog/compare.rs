//! `diff PACKAGE --from A --to B`: what the upgrades between two versions change, with no cluster.

use anyhow::{Context, Result};
use olm_catalog::{Catalog, Channel, Entry, Keep, Package};
use olm_install::{Bundle, diff};
use serde::Serialize;
use serde_json::Value;

use super::load::Catalogs;
use crate::failure::{Exit, Failure};
use crate::subscription::changes::Changes;

/// The two versions, and where they are.
#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Two versions of a catalog")]
pub struct Versions {
    /// The version or bundle to start from. The cluster is then not asked
    #[arg(long, value_name = "VERSION", requires_all = ["to", "name", "arguments"], conflicts_with = "all_namespaces")]
    pub from: Option<String>,
    /// The version or bundle to end at
    #[arg(long, value_name = "VERSION", requires = "from")]
    to: Option<String>,
    #[command(flatten)]
    catalogs: Catalogs,
}

/// What changes from the first version to the last, and in each upgrade on the way.
#[derive(Serialize)]
pub struct Comparison {
    #[serde(flatten)]
    pub overall: Changes,
    /// Empty if no upgrades lead from the one version to the other.
    pub steps: Vec<Changes>,
}

/// `wanted` is a package, or PACKAGE/CHANNEL.
pub async fn compare(wanted: &str, versions: &Versions) -> Result<Comparison, Failure> {
    let catalogs = versions.catalogs.load(Keep::Everything).await?;
    let (name, channel) = wanted.split_once('/').map_or((wanted, None), |(name, channel)| (name, Some(channel)));
    let (loaded, package) = super::show::find(&catalogs, name)?;
    let from = find(package, versions.from.as_deref().unwrap_or_default())?;
    let to = find(package, versions.to.as_deref().unwrap_or_default())?;

    let mut channels: Vec<_> =
        package.channels().iter().filter(|it| channel.is_none_or(|name| it.name() == name)).collect();
    if channels.is_empty() {
        return Err(Failure::new(Exit::Failed, format!("there is no channel {wanted}")));
    }
    channels.sort_by_key(|channel| channel.name() != package.default_channel());
    let path = channels.iter().find_map(|channel| path(package, channel, from, to)).unwrap_or_default();

    let read = async |bundle| {
        let read = read(&loaded.catalog, package, bundle, &versions.catalogs).await;
        read.map_err(|error| Failure::new(Exit::BadBundle, format!("{error:#}")))
    };
    let first = read(from).await?;
    let mut last = None;
    let mut steps = Vec::new();
    for next in path {
        let next = read(next).await?;
        steps.push(changes(last.as_ref().unwrap_or(&first), &next));
        last = Some(next);
    }
    let last = match last {
        Some(last) => last,
        None => read(to).await?,
    };
    Ok(Comparison { overall: changes(&first, &last), steps })
}

fn changes(old: &Bundle, new: &Bundle) -> Changes {
    let differences = diff::between_bundles(old, new);
    Changes { from: Some(old.name().into()), to: new.name().into(), differences, unread: Vec::new() }
}

fn find<'a>(package: &'a Package, wanted: &str) -> Result<&'a olm_catalog::Bundle, Failure> {
    let version = versions::parse_lenient(wanted).ok();
    let has_the_version = |bundle: &&olm_catalog::Bundle| version.is_some() && bundle.version() == version.as_ref();
    let found = package.bundle(wanted).or_else(|| package.bundles().iter().find(has_the_version));
    let name = package.name();
    found.ok_or_else(|| Failure::new(Exit::Failed, format!("{name} has no version {wanted}; `show {name}` lists them")))
}

/// The bundles that a Subscription would install on its way, ending with `to`. Each step goes as far as it can.
fn path<'a>(
    package: &'a Package,
    channel: &'a Channel,
    from: &'a olm_catalog::Bundle,
    to: &olm_catalog::Bundle,
) -> Option<Vec<&'a olm_catalog::Bundle>> {
    let chain = channel.chain().ok()?;
    let target = channel.entries().iter().find(|entry| entry.name() == to.name())?;
    let is_before_target = |entry: &&Entry| package.bundle_of(entry).version() < to.version();
    let mut candidates: Vec<_> = [target].into_iter().chain(chain.iter().filter(is_before_target)).collect();
    let mut path = Vec::new();
    let mut current = from;
    while current.name() != to.name() {
        let version = current.version()?;
        let next = candidates.iter().position(|entry| entry.upgrades(current.name(), version))?;
        current = package.bundle_of(candidates[next]);
        path.push(current);
        // The candidates are newest first, so this only moves forward, and ends.
        candidates.truncate(next);
    }
    Some(path)
}

async fn read(
    catalog: &Catalog,
    package: &Package,
    bundle: &olm_catalog::Bundle,
    catalogs: &Catalogs,
) -> Result<Bundle> {
    let content = catalog.content(package, bundle)?;
    // Beside an image, a catalog may hold only the CSV.
    if let Some(image) = bundle.image().filter(|_| content.objects.len() < 2) {
        return crate::install::pull_bundle(image, catalogs.registry()).await;
    }
    let mut csv = content.csv.with_context(|| format!("{} has no ClusterServiceVersion", bundle.name()))?;
    csv.as_object_mut()
        .context("a ClusterServiceVersion is no object")?
        .insert("kind".into(), "ClusterServiceVersion".into());
    let mut manifests = vec![csv];
    for text in &content.objects {
        let object: Value = serde_json::from_str(text)?;
        if object["kind"].as_str().is_some_and(|kind| kind != "ClusterServiceVersion") {
            manifests.push(object);
        }
    }
    Ok(Bundle::new(package.name(), &manifests)?)
}
