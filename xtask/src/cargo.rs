//! Running Cargo from within a task.

use std::{env, process::Command};

use anyhow::{Context, Result, ensure};

/// Cargo, at the root of the checkout.
pub fn command() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(testbed::paths::workspace(""));
    // `cargo run` describes this package to us. ring's build script watches those variables, so passing them on
    // would rebuild it and all that depends on it.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command
}

/// Runs a command with its output on our terminal, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().context("starting cargo")?;
    let args: Vec<_> = command.get_args().map(|arg| arg.to_string_lossy()).collect();
    ensure!(status.success(), "`cargo {}` ended with {status}", args.join(" "));
    Ok(())
}

/// Builds every program next to this one. Cargo picks features for the packages that are selected, so selecting
/// them all, as the `xtask` alias and the tests do too, compiles each dependency once.
pub fn build_programs() -> Result<()> {
    run(command().args(["build", "--workspace", "--bins"]))
}
