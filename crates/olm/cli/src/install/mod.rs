//! `install`: what the catalog operator does for a bundle, with every check made before the first write.
//!
//! The decisions are `olm_install`'s. Here, `wording` and `rights` print its revision, and `execute` carries that out.

mod bundles;
mod execute;
mod rights;
mod scope;
mod wording;

use anyhow::Context;
use olm_api::{Targets, subscription::OptionKey};
use olm_install::{Action, Change, Facts, Object, Request, Revision};

use self::bundles::Bundles;
use crate::check::Sources;
use crate::cluster::{self, Cluster, Connection};
use crate::failure::{Exit, Failure};
use crate::installed;
use crate::subscription::{
    changes::Changes,
    subscribe::{self, PackageArgs},
};
use crate::terminal::{self, Format, Tone};
use crate::waiting::Patience;

pub const EXAMPLES: &str = "Examples:
  olm-operator install shop-operator --version ^1.2 --manual
  olm-operator install ./bundle -n shop
  olm-operator install registry.example/shop-bundle:v2 -n shop --dry-run
  olm-operator install shop.tar.gz database.zip -n shop --watch-namespaces shop,staging";

const WHAT: &str = "A package of the cluster's catalogs, or bundles: folders, archives (tar, tar.gz, zip) or images";

/// The arguments of `install`.
#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(mut_arg("bundles", |it| it.value_name("PACKAGE|BUNDLE").help(WHAT)))]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    /// The namespaces for the operator to watch, or '*' for all [default: all if it can, else its own]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = watched_namespace)]
    pub(crate) watch_namespaces: Vec<String>,
    /// Print what would be done and which rights would be granted, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Print the objects that would be created or updated, and change nothing
    #[arg(short, long, value_name = "FORMAT")]
    pub(crate) output: Option<Format>,
    /// A file of resources, variables, tolerations or pull secrets for the operator's pods. Upgrades keep them
    #[arg(long, value_name = "FILE")]
    config: Option<std::path::PathBuf>,
    #[command(flatten)]
    pub(crate) patience: Patience,
    #[command(flatten)]
    pub(crate) package: PackageArgs,
    #[command(flatten)]
    pub(crate) overrides: Overrides,
    #[command(flatten)]
    pub(crate) connection: Connection,
}

/// The refusals that the user may set aside.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Overrides")]
pub(crate) struct Overrides {
    /// Replace a newer version, or go back from an upgrade that has not finished
    #[arg(long)]
    pub(crate) allow_downgrade: bool,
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

impl Overrides {
    /// A flag that has been given and that a Subscription cannot follow, and what to do instead.
    pub(crate) fn only_for_bundles(self) -> Option<(&'static str, String)> {
        let by_name = |key| format!("a Subscription that is held says which CSV to name in the annotation {key}");
        if self.take_ownership {
            Some(("--take-ownership", by_name(OptionKey::TakeOwnership)))
        } else if self.skip_crd_check {
            Some(("--skip-crd-check", by_name(OptionKey::AcceptDataLoss)))
        } else if self.skip_needs {
            Some(("--skip-needs", "a Subscription installs what its operator needs".into()))
        } else if self.allow_shared {
            Some(("--allow-shared", "a Subscription shares CRDs wherever that harms no other operator".into()))
        } else {
            None
        }
    }
}

/// An OperatorGroup writes "all namespaces" as an empty name.
fn watched_namespace(text: &str) -> Result<String, &'static str> {
    if matches!(text.trim(), "*" | "") { Ok(String::new()) } else { cluster::namespace_name(text.trim()) }
}

impl Args {
    /// The value of the annotation that `--config` asks for.
    pub(crate) fn config(&self) -> anyhow::Result<Option<String>> {
        self.config.as_deref().map(crate::config_file::read).transpose()
    }
}

pub(crate) fn print_objects(format: Format, objects: &[Object]) -> anyhow::Result<()> {
    format.print(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects}))
}

/// Pulls one bundle, with the user's own credentials.
pub(crate) async fn read_bundle(image: &str, args: &Args) -> anyhow::Result<olm_install::Bundle> {
    pull_bundle(image, &args.sources.registry).await
}

pub(crate) async fn pull_bundle(
    image: &str,
    registry: &crate::registry::RegistryArgs,
) -> anyhow::Result<olm_install::Bundle> {
    let source = olm_images::Place::Image(image.into());
    let report = olm_images::read_bundle(&source, &registry.options()).await.report;
    let errors = report.findings.iter().filter(|finding| finding.is_error()).map(ToString::to_string);
    bundles::plain(&report.bundle.with_context(|| errors.collect::<Vec<_>>().join("; "))?)
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    if let Some(package) = args.sources.package() {
        return subscribe::run(args, package).await;
    }
    if args.package.are_given() {
        return Err(Failure::new(
            Exit::Refused,
            "--channel, --version, --manual and --source are for a package, and this is a bundle",
        ));
    }
    let bundles = Bundles::read(&args.sources).await?;
    let install = Install { args, bundles, config: args.config()?, cluster: args.connection.open().await? };
    let bundles = &install.bundles.all;
    let namespace = &install.cluster.namespace;

    let mut plans = Vec::new();
    for (index, bundle) in bundles.iter().enumerate() {
        let plan = install.plan(index).await?;
        // Running `install v1 v2` a second time is no downgrade.
        let has_successor = bundles[index + 1..].iter().any(|later| later.package == bundle.package);
        if !(has_successor && matches!(plan.change, Change::Downgrade(_))) {
            plan.warnings.iter().for_each(|warning| terminal::warn(warning.describe(bundle, namespace)));
            plans.push((index, plan));
        }
    }
    install.admit(&plans)?;
    for (_, plan) in &plans {
        scope::warn_of_excess(&install.cluster, plan).await?;
    }
    if let Some(format) = args.output {
        let steps = plans.into_iter().flat_map(|(_, plan)| plan.steps);
        let written: Vec<_> = steps
            .filter(|it| matches!(it.action, Action::Create | Action::Update | Action::Recreate))
            .map(|it| it.object)
            .collect();
        return Ok(print_objects(format, &written)?);
    }

    for (turn, (index, mut plan)) in plans.into_iter().enumerate() {
        if turn > 0 && !args.dry_run {
            plan = install.plan_again(index, &plan).await?;
        }
        terminal::print_parts(&[(Tone::Heading, &wording::headline(&plan, &bundles[index], namespace))]);
        if args.dry_run {
            wording::print_steps(&plan);
            rights::print(&plan.grants, namespace);
            if plan.change != Change::Install {
                Changes::in_revision(&plan, &bundles[index]).print();
            }
        } else {
            install.execute(index, &plan).await?;
        }
    }
    if args.dry_run {
        terminal::print("Dry run: nothing was changed.");
    }
    Ok(())
}

/// One run of the command. A bundle is known by its index.
struct Install<'a> {
    args: &'a Args,
    bundles: Bundles,
    config: Option<String>,
    cluster: Cluster,
}

impl Install<'_> {
    async fn plan(&self, index: usize) -> anyhow::Result<Revision> {
        let bundles = &self.bundles.all;
        let Args { watch_namespaces, overrides, .. } = self.args;
        let mut request = Request::new(&bundles[index], &self.cluster.namespace);
        request.earlier = &bundles[..index];
        request.later = &bundles[index + 1..];
        request.targets = (!watch_namespaces.is_empty()).then(|| Targets::from_wire(watch_namespaces));
        request.config = self.config.as_deref();
        request.overrides.allow_downgrade = overrides.allow_downgrade;
        request.overrides.allow_shared = overrides.allow_shared;
        request.overrides.take_ownership = overrides.take_ownership;
        request.overrides.skip_crd_check = overrides.skip_crd_check;
        request.overrides.skip_needs = overrides.skip_needs;
        request.compares = self.args.dry_run;

        let cluster = &self.cluster;
        cluster.rediscover();
        let targets = ["spec.targetNamespaces", "spec.selector", "status.namespaces"];
        let facts = Facts {
            installed: installed::list(cluster, None).await?,
            groups: cluster.list(Some(request.namespace), &targets).await?,
            subscriptions: installed::subscriptions(cluster, None).await?,
            ..Facts::default()
        };
        olm_install_client::revise(cluster, &request, facts).await
    }

    /// Plans a bundle anew, since this run has changed the cluster, and warns of what the `earlier` plan did not.
    async fn plan_again(&self, index: usize, earlier: &Revision) -> Result<Revision, Failure> {
        let planned = [(index, self.plan(index).await?)];
        for warning in planned[0].1.warnings.iter().filter(|warning| !earlier.warnings.contains(warning)) {
            terminal::warn(warning.describe(&self.bundles.all[index], &self.cluster.namespace));
        }
        self.admit(&planned)?;
        let [(_, plan)] = planned;
        Ok(plan)
    }

    /// Fails with everything that speaks against these plans, alone or together.
    fn admit(&self, plans: &[(usize, Revision)]) -> Result<(), Failure> {
        let mut reasons = Vec::new();
        let mut names = Vec::new();
        let carried_twice = olm_install::carried_twice(plans.iter().map(|(_, plan)| plan), |_, _| false);
        for (&(index, ref plan), mut shared) in plans.iter().zip(carried_twice) {
            bundles::reject(plan.flaws.iter().map(|flaw| self.bundles.locate(index, flaw, &flaw.message)).collect())?;
            if self.args.overrides.take_ownership {
                shared.clear();
            }
            let bundle = &self.bundles.all[index];
            for refusal in plan.refusals.iter().chain(&shared) {
                let locate = |flaw: &_, message: &str| self.bundles.locate(index, flaw, message);
                reasons.push(wording::refusal(refusal, bundle, locate));
                names.push(bundle.name());
            }
        }
        names.dedup();
        Failure::refuse(&format!("install {}", names.join(", ")), reasons)
    }

    async fn execute(&self, index: usize, plan: &Revision) -> Result<(), Failure> {
        let cluster = &self.cluster;
        let name = self.bundles.all[index].name();
        let deadline = self.args.patience.start();
        execute::steps(cluster, &plan.steps, deadline).await?;
        execute::settle(cluster, plan, name, deadline).await?;
        execute::steps(cluster, &plan.after_success, deadline).await?;
        if !plan.deferred.is_empty() {
            execute::steps(cluster, &self.plan_again(index, plan).await?.steps, deadline).await?;
        }
        let done = format!(" {name} is running in namespace {}", cluster.namespace);
        terminal::print_parts(&[(Tone::Good, "Succeeded:"), (Tone::Plain, &done)]);
        Ok(())
    }
}
