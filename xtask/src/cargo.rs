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

/// Runs a command with its output on our terminal, and fails if the command fails.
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

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }

    #[derive(Deserialize)]
    struct Package {
        name: String,
        dependencies: Vec<Dependency>,
    }

    #[derive(Deserialize)]
    struct Dependency {
        name: String,
        req: String,
        kind: Option<String>,
        path: Option<String>,
    }

    /// Otherwise `cargo package` builds against a newer public crate that happens to have the name of one of ours.
    #[test]
    fn members_ask_for_each_other_by_exact_version() -> Result<()> {
        let output = command().args(["metadata", "--no-deps", "--format-version=1"]).output()?;
        let Metadata { packages } = serde_json::from_slice(&output.stdout)?;
        let mut checked = 0;
        for Package { name: member, dependencies } in packages {
            for Dependency { name, req, kind, path } in dependencies {
                // A package leaves out a dev-dependency that has no version.
                let is_left_out = kind.as_deref() == Some("dev") && req == "*";
                if path.is_some() && !is_left_out {
                    assert_eq!(req, concat!("=", env!("CARGO_PKG_VERSION")), "{member} asks for {name}");
                    checked += 1;
                }
            }
        }
        assert!(checked > 0);
        Ok(())
    }
}
