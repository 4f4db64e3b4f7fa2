//! `dns-status-operator` says whether cluster DNS works.
//!
//! ```text
//! kubernetes profile:  discovery -> probe -> report -> publish (DNSReport)
//! openshift profile:   openshift ----------------> publish (ClusterOperator)
//! check:               discovery -> probe -> standard output
//! explain:             discovery -> explain -> standard output
//! agent:               DNSProbePlan -> agent -> DNSNodeReport, which `report` joins with the others
//! ```

mod agent;
mod check;
mod cli;
mod condition_metrics;
mod coredns_metrics;
mod discovery;
mod explain;
#[cfg(test)]
mod fixtures;
mod flag_values;
mod gauges;
mod one_shot;
mod openshift;
mod plan;
mod probe;
mod program;
mod publish;
mod report;
mod spec_writer;
mod workload;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::cli::{Cli, Command, ControllerArgs, Profile};

fn main() -> ExitCode {
    let cli = Cli::parse();
    let (outcome, on_error) = match cli.command {
        Some(Command::Check(args)) => (check::run(&args), one_shot::CANNOT_TELL),
        Some(Command::Explain(args)) => (explain::run(&args), one_shot::CANNOT_TELL),
        Some(Command::Agent(args)) => {
            return operator_runtime::run(args.process(), async |runtime| agent::run(runtime, &args).await);
        }
        Some(Command::Crds) => (print_crds(), 1),
        None => (run_controller(&cli.controller), 1),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        on_error.into()
    })
}

fn run_controller(args: &ControllerArgs) -> Result<ExitCode> {
    Ok(match args.profile {
        Profile::Kubernetes => {
            let options = args.for_report()?;
            operator_runtime::run(args.process(), async |runtime| report::run(runtime, &options).await)
        }
        Profile::Openshift => {
            let options = args.for_openshift()?;
            operator_runtime::run(args.process(), async |runtime| openshift::run(runtime, &options).await)
        }
    })
}

fn print_crds() -> Result<ExitCode> {
    for crd in dns_api::crds() {
        program::print(&format!("---\n{}", serde_saphyr::to_string(&crd)?))?;
    }
    Ok(ExitCode::SUCCESS)
}
