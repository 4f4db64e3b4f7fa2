//! `install`: what the catalog operator does for a bundle, with every check made before the first write.

mod crd_change;
mod execute;
mod group;
mod lineage;
mod order;
mod ownership;
mod plan;
mod render;
mod rights;

use std::collections::HashMap;

use olm_bundle::{Bundle, Finding};

use self::plan::Plan;
use crate::check::Sources;
use crate::cluster::{self, Connection, Title};
use crate::failure::{Exit, Failure};
use crate::terminal::{self, Tone};
use crate::waiting::Patience;

pub const EXAMPLES: &str = "Examples:
  olm-operator install ./bundle -n shop
  olm-operator install registry.example/shop-bundle:v2 -n shop --dry-run
  olm-operator install shop.tar.gz database.zip -n shop --watch-namespaces shop,staging";

/// The arguments of `install`.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    /// The namespaces for the operator to watch, or '*' for all [default: all if it can, else its own]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = watched_namespace)]
    watch_namespaces: Vec<String>,
    /// Print what would be done and which rights would be granted, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    connection: Connection,
}

/// The refusals that the user may set aside.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Overrides")]
struct Overrides {
    /// Replace a newer version, or go back from an upgrade that has not finished
    #[arg(long)]
    allow_downgrade: bool,
    /// Install a package that another namespace has too, sharing its CRDs
    #[arg(long)]
    allow_shared: bool,
    /// Overwrite objects that belong to someone else; uninstall then removes them
    #[arg(long)]
    take_ownership: bool,
    /// Change a CRD although existing objects would fail its new schema
    #[arg(long)]
    skip_crd_check: bool,
    /// Install although a required API or package is missing
    #[arg(long)]
    skip_needs: bool,
}

/// An OperatorGroup writes "all namespaces" as an empty name.
fn watched_namespace(text: &str) -> Result<String, &'static str> {
    if matches!(text.trim(), "*" | "") { Ok(String::new()) } else { cluster::namespace_name(text.trim()) }
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let bundles = order::by_needs(read(&args.sources).await?);
    let cluster = args.connection.open().await?;

    let mut plans = Vec::new();
    for index in 0..bundles.len() {
        let plan = Plan::make(&cluster, args, &bundles, index).await?;
        // Running `install v1 v2` a second time is no downgrade.
        let overtaken =
            plan.lineage.is_downgrade && bundles[index + 1..].iter().any(|it| it.package == plan.bundle.package);
        if !overtaken {
            plan.warnings.iter().for_each(terminal::warn);
            plans.push((index, plan));
        }
    }
    admit(plans.iter().map(|(_, plan)| plan), args.overrides)?;

    for (turn, (index, mut plan)) in plans.into_iter().enumerate() {
        if turn > 0 && !args.dry_run {
            plan = Plan::make(&cluster, args, &bundles, index).await?;
            admit([&plan], args.overrides)?;
        }
        terminal::print_parts(&[(Tone::Heading, &plan.headline(&cluster.namespace))]);
        if args.dry_run {
            execute::describe(&plan);
            rights::print(&plan, &cluster.namespace);
            continue;
        }
        let deadline = args.patience.start();
        execute::write(&cluster, &plan, deadline).await?;
        execute::settle(&cluster, &plan, deadline).await?;
        if plan.waits_for_own_crds {
            let rest = Plan::make(&cluster, args, &bundles, index).await?;
            admit([&rest], args.overrides)?;
            execute::write(&cluster, &rest, deadline).await?;
        }
        let done = format!(" {} is running in namespace {}", plan.bundle.name(), cluster.namespace);
        terminal::print_parts(&[(Tone::Good, "Succeeded:"), (Tone::Plain, &done)]);
    }
    if args.dry_run {
        terminal::print("Dry run: nothing was changed.");
    }
    Ok(())
}

async fn read(sources: &Sources) -> Result<Vec<Bundle>, Failure> {
    let (mut bundles, mut errors) = (Vec::new(), Vec::new());
    for source in sources.iter() {
        let report = olm_bundle::read_with(&source, &sources.registry.options()).await;
        let (fatal, warnings): (Vec<_>, Vec<_>) = report.findings.into_iter().partition(Finding::is_error);
        warnings.iter().for_each(terminal::warn);
        errors.extend(fatal);
        bundles.extend(report.bundle);
    }
    sound(&errors).map(|()| bundles)
}

fn sound<'a>(errors: impl IntoIterator<Item = &'a Finding>) -> Result<(), Failure> {
    let errors: Vec<_> = errors.into_iter().map(Finding::to_string).collect();
    if errors.is_empty() {
        Ok(())
    } else {
        Err(Failure::new(Exit::BadBundle, "cannot install this bundle").because(errors))
    }
}

/// Fails with everything that speaks against these plans, alone or together.
fn admit<'a>(plans: impl IntoIterator<Item = &'a Plan<'a>>, overrides: Overrides) -> Result<(), Failure> {
    let (mut reasons, mut names, mut carriers) = (Vec::new(), Vec::new(), HashMap::new());
    for plan in plans {
        sound(&plan.flaws)?;
        let before = reasons.len();
        reasons.extend(plan.refusals.iter().cloned());
        for step in &plan.steps {
            let (title, package) = (Title(&step.object).to_string(), &plan.bundle.package);
            let other = carriers.entry(title.clone()).or_insert(package);
            if *other != package && !overrides.take_ownership {
                reasons.push(format!("both {other} and {package} carry {title}; --take-ownership lets them share it"));
            }
        }
        names.extend((reasons.len() > before).then(|| plan.bundle.name()));
    }
    Failure::refuse(&format!("install {}", names.join(", ")), reasons)
}

#[cfg(test)]
mod fixtures {
    use olm_api::csv::ClusterServiceVersion;
    use olm_bundle::{Bundle, Source};
    use serde_json::json;

    use crate::installed::Installed;

    pub async fn hello(version: &str) -> Bundle {
        let folder = format!("{}/../../deploy/examples/hello-operator/{version}", env!("CARGO_MANIFEST_DIR"));
        olm_bundle::read(&Source::Path(folder.into())).await.bundle.unwrap()
    }

    pub fn installed(namespace: &str, name: &str, replaces: &str) -> Installed {
        let metadata = json!({"name": name, "namespace": namespace, "uid": format!("{namespace}/{name}")});
        let spec = json!({"version": name.rsplit_once(".v").unwrap().1, "replaces": replaces});
        Installed::new(
            serde_json::from_value::<ClusterServiceVersion>(json!({"metadata": metadata, "spec": spec})).unwrap(),
        )
    }
}
