//! The subcommands of `olm-operator` that people run. `docs/olm/cli.md` and `docs/olm/catalogs.md` are their manual.

mod catalog;
mod check;
mod cluster;
pub mod completion;
mod config_file;
mod failure;
mod install;
mod installed;
mod registry;
mod status;
mod subscription;
mod terminal;
mod uninstall;
mod waiting;

use std::path::Path;
use std::process::ExitCode;

use crate::failure::{Exit, Failure};

/// A subcommand.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Subscribe to a package, or install or upgrade operators from their bundles, and wait until they run
    #[command(after_help = install::EXAMPLES)]
    Install(install::Args),
    /// Remove an operator, and wait until it is gone
    #[command(after_help = uninstall::EXAMPLES)]
    Uninstall(uninstall::Args),
    /// List operators, or explain the state of one
    #[command(after_help = status::EXAMPLES)]
    Status(status::Args),
    /// Find what would fail in a bundle or a catalog, without a cluster
    #[command(after_help = check::EXAMPLES)]
    Check(check::Args),
    /// Find packages in catalogs
    #[command(after_help = catalog::search::EXAMPLES)]
    Search(catalog::search::Args),
    /// Show a package's channels, versions, upgrades and dependencies
    #[command(after_help = catalog::show::EXAMPLES)]
    Show(catalog::show::Args),
    /// Say what Subscriptions would install or upgrade, and why, without a cluster
    #[command(after_help = catalog::resolve::EXAMPLES)]
    Resolve(catalog::resolve::Args),
    /// List the images that packages or Subscriptions need, for mirroring
    #[command(after_help = catalog::images::EXAMPLES)]
    Images(catalog::images::Args),
    /// Copy packages, with their dependencies, images and signatures, to another registry or into a folder
    #[command(after_help = catalog::mirror::EXAMPLES)]
    Mirror(catalog::mirror::Args),
    /// Make and push the image of a bundle
    #[command(subcommand)]
    Bundle(catalog::authoring::BundleCommand),
    /// Make, trim and push file-based catalogs
    #[command(subcommand)]
    Catalog(catalog::authoring::CatalogCommand),
    /// Show what the waiting InstallPlans, or the upgrades between two versions, would change
    #[command(after_help = subscription::review::DIFF_EXAMPLES)]
    Diff(subscription::review::DiffArgs),
    /// Show the waiting InstallPlans, approve them, and wait until the operators run
    #[command(after_help = subscription::review::UPGRADE_EXAMPLES)]
    Upgrade(subscription::review::UpgradeArgs),
    /// Go back to the last version that ran, and stay there until a fix is published
    #[command(after_help = subscription::rollback::EXAMPLES)]
    Rollback(subscription::rollback::Args),
    /// List the versions that a Subscription has run, and how each ended
    #[command(after_help = subscription::history::EXAMPLES)]
    History(subscription::history::Args),
    /// Print the CustomResourceDefinitions that the controller needs
    #[command(after_help = "Example:\n  olm-operator crds | kubectl apply --server-side -f -")]
    Crds,
    /// Print a completion script for a shell
    #[command(alias = "completion", after_help = "Example:\n  source <(olm-operator completions bash)")]
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
    /// `crds`, with those of the catalog and packages roles.
    #[command(skip)]
    AllCrds,
}

/// Runs a subcommand and reports its outcome.
pub async fn run(command: Command) -> ExitCode {
    let outcome = tokio::select! {
        outcome = dispatch(command) => outcome,
        Ok(()) = tokio::signal::ctrl_c() => {
            Err(Failure::new(Exit::Interrupted, "interrupted; run the same command again to carry on"))
        }
    };
    outcome.and_then(|()| Ok(terminal::all_printed()?)).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn print_crds(crds: Vec<impl serde::Serialize>) -> Result<(), Failure> {
    crds.iter().try_for_each(|crd| {
        terminal::print("---");
        Ok(terminal::Format::Yaml.print(crd)?)
    })
}

async fn dispatch(command: Command) -> Result<(), Failure> {
    match command {
        Command::Install(args) => install::run(&args).await,
        Command::Uninstall(args) => uninstall::run(&args).await,
        Command::Status(args) => status::run(&args).await,
        Command::Check(args) => check::run(&args).await,
        Command::Search(args) => catalog::search::run(&args).await,
        Command::Show(args) => catalog::show::run(&args).await,
        Command::Resolve(args) => catalog::resolve::run(&args).await,
        Command::Images(args) => catalog::images::run(&args).await,
        Command::Mirror(args) => catalog::mirror::run(&args).await,
        Command::Bundle(command) => catalog::authoring::run_bundle(&command).await,
        Command::Catalog(command) => catalog::authoring::run_catalog(&command).await,
        Command::Diff(args) => subscription::review::diff(&args).await,
        Command::Upgrade(args) => subscription::review::upgrade(&args).await,
        Command::Rollback(args) => subscription::rollback::run(&args).await,
        Command::History(args) => subscription::history::run(&args).await,
        Command::Crds => print_crds(olm_api::crds()),
        Command::AllCrds => print_crds([olm_api::crds(), olm_api::catalog_crds()].concat()),
        Command::Completions { shell } => {
            // A shell picks the script by the name that was typed, which may be `kubectl-olm`.
            let typed = std::env::args_os().next().unwrap_or_default();
            let name = Path::new(&typed).file_stem().and_then(|name| name.to_str()).unwrap_or("olm-operator");
            terminal::print_trusted(&completion::script(shell, name)?);
            Ok(())
        }
    }
}
