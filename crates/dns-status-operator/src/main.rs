//! `dns-status-operator` says whether cluster DNS works.
//!
//! ```text
//! kubernetes profile:  discovery -> probe -> report -> publish (DNSReport)
//! openshift profile:   openshift ----------------> publish (ClusterOperator)
//! check:               discovery -> probe -> standard output
//! ```

mod check;
mod cli;
mod condition_metrics;
mod discovery;
#[cfg(test)]
mod fixtures;
mod openshift;
mod probe;
mod publish;
mod report;
mod workload;

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use clap::Parser;

use crate::cli::{Cli, Command, ControllerArgs, Profile};

const NAME: &str = env!("CARGO_PKG_NAME");
const VERSION: &str = env!("CARGO_PKG_VERSION");

fn main() -> ExitCode {
    let cli = Cli::parse();
    let (outcome, on_error) = match cli.command {
        Some(Command::Check(args)) => (check::run(&args), check::CANNOT_TELL),
        Some(Command::Crds) => (print_crds(), 1),
        None => (run_controller(&cli.controller), 1),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        on_error.into()
    })
}

fn run_controller(args: &ControllerArgs) -> Result<ExitCode> {
    let annotations = args.annotations()?;
    Ok(match args.profile {
        Profile::Kubernetes => {
            operator_runtime::run(args.process(), async |runtime| report::run(runtime, args, &annotations).await)
        }
        Profile::Openshift => {
            let release = openshift::Release::from_env()?;
            operator_runtime::run(args.process(), async |runtime| {
                openshift::run(runtime, args, &release, &annotations).await
            })
        }
    })
}

fn print_crds() -> Result<ExitCode> {
    for crd in dns_api::crds() {
        print(&format!("---\n{}", serde_saphyr::to_string(&crd)?))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> std::io::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}
