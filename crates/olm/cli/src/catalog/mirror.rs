//! `mirror`: copies some packages, with all that they need, to another registry or into a folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use indicatif::HumanBytes;
use kube::ResourceExt;
use olm_catalog::Catalog;
use olm_catalog_tools::filter::Wanted;
use olm_catalog_tools::mirror::{Location, Mirror, Mirrored, OnMissing, Progress, Settings};

use super::{filter::Original, load::Catalogs};
use crate::cluster::Connection;
use crate::failure::{Exit, Failure};
use crate::terminal::{self, Tone};

pub const EXAMPLES: &str = "Examples:
  olm-operator mirror 'shop-operator/stable@>=1.1' --catalog main=registry.example/catalog:v1 --to mirror.example/olm
  olm-operator mirror --subscriptions -A --catalog main=registry.example/catalog:v1 --to oci:./disk
  olm-operator mirror --from oci:./disk --to mirror.example/olm --save-settings ./settings";

/// The arguments of `mirror`.
#[derive(Debug, clap::Args)]
#[command(mut_arg("arguments", |catalog| {
    catalog.required_unless_present("from").help("The catalog's folder, file or image. NAME= in front names its CatalogSource")
}))]
pub struct Args {
    /// What to copy. A range is written as for `install --version`
    #[arg(value_name = "PACKAGE[/CHANNEL][@RANGE]", required_unless_present_any = ["from", "subscriptions"])]
    wanted: Vec<Wanted>,
    /// Also copy what the cluster's Subscriptions follow, each from its installed version on
    #[arg(long)]
    subscriptions: bool,
    /// Take the Subscriptions of all namespaces
    #[arg(short = 'A', long, requires = "subscriptions")]
    all_namespaces: bool,
    /// Copy all that an earlier `mirror` has put into this folder
    #[arg(long, value_name = "oci:FOLDER", conflicts_with_all = ["wanted", "subscriptions"], value_parser = layout)]
    from: Option<PathBuf>,
    /// A registry or a path in it, or a folder
    #[arg(long, value_name = "PREFIX|oci:FOLDER")]
    to: Location,
    /// Write the catalog even if some images cannot be copied
    #[arg(long)]
    allow_missing: bool,
    /// Also write the CatalogSource and the mirror settings into this folder, as files to apply
    #[arg(long, value_name = "FOLDER")]
    save_settings: Option<PathBuf>,
    #[command(flatten)]
    catalogs: Catalogs,
    #[command(flatten)]
    connection: Connection,
}

fn layout(text: &str) -> Result<PathBuf, String> {
    match text.parse() {
        Ok(Location::Layout(folder)) => Ok(folder),
        _ => Err("write it as oci:FOLDER".into()),
    }
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let options = args.catalogs.registry().options();
    if args.from.is_some() && !options.policies.is_empty() {
        return Err(
            anyhow!("a signature policy counts where images are pulled, so give it when you fill the folder").into()
        );
    }
    if args.save_settings.is_some() && matches!(args.to, Location::Layout(_)) {
        return Err(
            anyhow!("the settings name the mirror's registry, so give --save-settings when you copy to that").into()
        );
    }
    let on_missing = if args.allow_missing { OnMissing::Continue } else { OnMissing::HoldCatalog };
    let progress = Progress::default();
    let mirror = || Mirror::to(&args.to, &options, on_missing, &progress);

    let mirrored = match &args.from {
        Some(folder) => with_progress(&progress, mirror()?.layout(folder)).await?,
        None => {
            let original = Original::open(&args.catalogs).await?;
            let name = original.name.clone();
            let mut wanted = args.wanted.clone();
            if args.subscriptions {
                wanted.extend(subscribed(args, original.whole.catalog()).await?);
            }
            let small = tempfile::tempdir().context("cannot make a temporary folder; TMPDIR says where")?;
            original.filter(wanted, small.path()).await?;
            with_progress(&progress, mirror()?.catalog(small.path(), &name)).await?
        }
    };
    report(args, &mirrored, &progress)
}

/// What the cluster's Subscriptions follow in this catalog.
async fn subscribed(args: &Args, catalog: &Catalog) -> Result<Vec<Wanted>> {
    let cluster = args.connection.open().await?;
    let namespace = (!args.all_namespaces).then_some(cluster.namespace.as_str());
    let mut wanted = Vec::new();
    for subscription in crate::subscription::list(&cluster, namespace).await? {
        match Wanted::by_subscription(&subscription, catalog) {
            Ok(followed) => wanted.push(followed),
            Err(cause) => {
                let namespace = subscription.namespace().unwrap_or_default();
                terminal::warn(format_args!(
                    "Subscription {namespace}/{} is left out: {cause}",
                    subscription.name_any()
                ));
            }
        }
    }
    let place = namespace.map_or("the cluster".into(), |namespace| format!("namespace {namespace}"));
    anyhow::ensure!(!wanted.is_empty() || !args.wanted.is_empty(), "no Subscription in {place} follows this catalog");
    Ok(wanted)
}

async fn with_progress(progress: &Progress, work: impl Future<Output = Result<Mirrored>>) -> Result<Mirrored> {
    let mut line = terminal::Progress::new();
    // A log gets a line each time, where a terminal has one line that changes.
    let pause = if console::Term::stderr().is_term() { Duration::from_millis(250) } else { Duration::from_secs(10) };
    let show = async {
        loop {
            tokio::time::sleep(pause).await;
            let copied = HumanBytes(progress.blobs.copied_bytes.load(Relaxed));
            line.show(&format!(
                "{} of {} images, {copied}",
                progress.finished.load(Relaxed),
                progress.images.load(Relaxed)
            ));
        }
    };
    tokio::select! {
        outcome = work => outcome,
        never = show => never,
    }
}

fn report(args: &Args, mirrored: &Mirrored, progress: &Progress) -> Result<(), Failure> {
    let failures: Vec<_> = mirrored.failures.iter().map(|(image, cause)| format!("{image}: {cause}")).collect();
    if mirrored.catalogs.is_empty() {
        let headline = format!(
            "{} image(s) could not be copied, so the catalog was not written; run the same command again to carry on, \
             or pass --allow-missing",
            failures.len()
        );
        return Err(Failure::new(Exit::Failed, headline).because(failures));
    }
    failures.iter().for_each(terminal::warn);

    let summary = format!(
        " {} image(s) to {}: {} copied, {} there already",
        progress.images.load(Relaxed).saturating_sub(failures.len()),
        args.to,
        HumanBytes(progress.blobs.copied_bytes.load(Relaxed)),
        HumanBytes(progress.blobs.present_bytes.load(Relaxed)),
    );
    terminal::print_parts(&[(Tone::Good, "mirrored"), (Tone::Plain, &summary)]);
    for catalog in &mirrored.catalogs {
        terminal::print(format_args!("the catalog is {}@{}", catalog.image, catalog.digest));
    }
    if let Location::Layout(_) = args.to {
        terminal::print(format_args!(
            "Next, where the registry is: olm-operator mirror --from {} --to PREFIX",
            args.to
        ));
        return Ok(());
    }
    let settings = Settings::of(mirrored)?;
    for (heading, text) in [
        ("Add this to the values of the olm-operator chart:", &settings.chart_values),
        ("Apply this in the global catalog namespace:", &settings.catalog_sources),
    ] {
        terminal::print("");
        terminal::print_parts(&[(Tone::Heading, &format!("# {heading}"))]);
        text.lines().for_each(terminal::print);
    }
    if let Some(folder) = &args.save_settings {
        save(&settings, folder).with_context(|| format!("cannot write to {}", folder.display()))?;
    }
    Ok(())
}

fn save(settings: &Settings, folder: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join("catalog-source.yaml"), &settings.catalog_sources)?;
    fs::write(folder.join("values.yaml"), &settings.chart_values)?;
    fs::write(folder.join("config.yaml"), &settings.operator_config)?;
    fs::write(folder.join("openshift.yaml"), &settings.mirror_sets)
}
