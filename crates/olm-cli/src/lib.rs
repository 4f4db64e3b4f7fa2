//! The subcommands of `olm-operator` that people run.

use std::process::ExitCode;

/// A subcommand.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Print a completion script for a shell
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
}

/// Runs a subcommand. `root` is the whole command line's definition, for completions.
pub async fn run(command: Command, mut root: clap::Command) -> ExitCode {
    let Command::Completions { shell } = command;
    let name = root.get_name().to_owned();
    clap_complete::generate(shell, &mut root, name, &mut std::io::stdout());
    ExitCode::SUCCESS
}
