//! A drop-in for the ClusterServiceVersion controller of Operator Lifecycle Manager v0, and its command line.

mod flags;

use std::{path::Path, process::ExitCode};

use anyhow::Context;
use clap::{CommandFactory, FromArgMatches};

use crate::flags::{CommandLine, VERSION};

fn main() -> ExitCode {
    let mut root = CommandLine::command();
    // As a kubectl plugin it is run by people, who never mean to start a controller.
    let program = std::env::args_os().next().unwrap_or_default();
    if Path::new(&program).file_stem().is_some_and(|name| name == "kubectl-olm") {
        root = root.bin_name("kubectl olm").subcommand_required(true).arg_required_else_help(true);
        root = root.mut_args(|flag| if flag.get_id() == "version" { flag } else { flag.hide(true) });
        if std::env::args_os().nth(1).is_some_and(|first| first == "--version") {
            return print_version();
        }
    }
    let matches = root.clone().get_matches_from(flags::subcommand_first(std::env::args_os().collect(), &root));
    let line = CommandLine::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let outcome = match line.command {
        Some(command) => run_subcommand(command, root),
        None if line.controller.version => Ok(print_version()),
        None => line.controller.into_settings().map(|(process, settings)| run_controller(process, settings)),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// In upstream's two lines, which scripts parse.
fn print_version() -> ExitCode {
    println!("OLM version: {VERSION}\ngit commit: {}", option_env!("STEWARD_GIT_COMMIT").unwrap_or("unknown"));
    ExitCode::SUCCESS
}

fn run_subcommand(command: olm_cli::AnyCommand, root: clap::Command) -> anyhow::Result<ExitCode> {
    // This fails only if a provider is installed already.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but the alternative is far larger")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    let status = executor.block_on(olm_cli::run_any(command, root));
    // A prompt or a name lookup that is still waiting must not hold up the exit.
    executor.shutdown_background();
    Ok(status)
}

fn run_controller(process: operator_runtime::Settings, settings: olm_plan::Settings) -> ExitCode {
    let pod = std::env::var("POD_NAMESPACE").ok().zip(std::env::var("POD_NAME").ok());
    operator_runtime::run(process, async |runtime| {
        for unknown in settings.annotations.unknown_components(&olm_plan::COMPONENTS) {
            tracing::warn!("--annotations: {unknown:?} is none of all, {}", olm_plan::COMPONENTS.join(", "));
        }
        olm_controller::run(runtime, settings, pod).await
    })
}
