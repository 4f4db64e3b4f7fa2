//! A drop-in for Operator Lifecycle Manager v0, and its command line.

mod catalog_flags;
mod flags;
mod helpers;
mod in_use;
mod package_flags;
mod pull_flags;
mod roles;

use std::{
    io::{self, IsTerminal},
    path::Path,
    process::ExitCode,
};

use anyhow::Context;
use clap::{Arg, ArgMatches, CommandFactory, FromArgMatches, value_parser};
use olm_cli::completion;

use crate::{
    flags::{CommandLine, VERSION},
    roles::Role,
};

fn main() -> ExitCode {
    let mut words: Vec<_> = std::env::args_os().collect();
    let program =
        words.first().and_then(|program| Path::new(program).file_stem()).unwrap_or_default().display().to_string();
    if helpers::PROGRAMS.contains(&program.as_str()) {
        return helpers::main();
    }
    let roles =
        Arg::new("roles").long("roles").value_name("A,B").value_delimiter(',').value_parser(value_parser!(Role));
    let roles = roles.help("Print those of these roles [default: csv]");
    let mut root = CommandLine::command().mut_subcommand("crds", |crds| crds.arg(roles));
    if program == "kubectl_complete-olm" {
        install_tls_provider();
        completion::answer_kubectl(as_plugin(root), words);
        return ExitCode::SUCCESS;
    }
    if std::env::var_os(completion::VARIABLE).is_some() {
        install_tls_provider();
        completion::answer_shell(if program == "kubectl-olm" { as_plugin(root.clone()) } else { root.clone() });
    }
    // Somebody who types the bare name wants to know what it does, and not a controller with their own rights.
    if words.len() == 1 && (io::stdout().is_terminal() || io::stderr().is_terminal()) && program != "kubectl-olm" {
        let _ = root.print_help();
        return ExitCode::from(2);
    }
    match program.as_str() {
        "catalog" => words = flags::as_role("catalog", words, &root),
        "package-server" => words = flags::as_role("packages", words, &root),
        _ => {}
    }
    if program == "kubectl-olm" {
        root = as_plugin(root);
        if std::env::args_os().nth(1).is_some_and(|first| first == "--version") {
            return print_version();
        }
    }
    let matches = root.clone().get_matches_from(flags::subcommand_first(words, &root));
    let line = CommandLine::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let outcome = match line.command {
        Some(_) if matches.subcommand_matches("crds").is_some_and(wants_catalog_crds) => {
            block_on(olm_cli::run(olm_cli::Command::AllCrds))
        }
        Some(command) => block_on(olm_cli::run(command)),
        None if line.controller.version => Ok(print_version()),
        None if line.controller.check_unused => {
            let namespaces = line.controller.watched_namespaces();
            block_on(in_use::ensure_unused(&namespaces)).flatten().map(|()| ExitCode::SUCCESS)
        }
        None => line
            .controller
            .into_settings()
            .map(|(process, roles)| operator_runtime::run(process, async |it| roles.run(it).await)),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// As a kubectl plugin the program is run by people, who never mean to start a controller.
fn as_plugin(root: clap::Command) -> clap::Command {
    let root = root.bin_name("kubectl olm").subcommand_required(true).arg_required_else_help(true);
    root.mut_args(|flag| if flag.get_id() == "version" { flag } else { flag.hide(true) })
}

fn wants_catalog_crds(crds: &ArgMatches) -> bool {
    crds.get_many::<Role>("roles").into_iter().flatten().any(|role| *role != Role::Csv)
}

/// In upstream's two lines, which scripts parse.
fn print_version() -> ExitCode {
    println!("OLM version: {VERSION}\ngit commit: {}", option_env!("STEWARD_GIT_COMMIT").unwrap_or("unknown"));
    ExitCode::SUCCESS
}

/// Runs a command, as opposed to a controller.
fn block_on<T>(command: impl Future<Output = T>) -> anyhow::Result<T> {
    install_tls_provider();
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    let outcome = executor.block_on(command);
    // A prompt or a name lookup that is still waiting must not hold up the exit.
    executor.shutdown_background();
    Ok(outcome)
}

fn install_tls_provider() {
    // This fails only if a provider is installed already.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but the alternative is far larger")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
