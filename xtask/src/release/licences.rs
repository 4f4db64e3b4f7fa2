//! The crates that go into the programs, with their licences.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::Build;
use crate::{cargo, image::OPERATORS};

/// A table with tabs between its columns.
pub fn list(builds: &[Build]) -> Result<String> {
    let mut tree = cargo::command();
    tree.args(["tree", "--locked", "--edges=normal", "--prefix=none", "--format={p}\t{l}\t"]);
    tree.args(builds.iter().map(|build| format!("--target={}-unknown-linux-gnu", build.target)));
    let output = tree.args(OPERATORS.map(|name| format!("--package={name}"))).output()?;
    ensure!(output.status.success(), "`cargo tree` failed: {}", String::from_utf8_lossy(&output.stderr));

    let mut rows = BTreeSet::new();
    for line in String::from_utf8(output.stdout)?.lines() {
        // Our own crates are named with their path.
        if let [package, licence, _] = line.split('\t').collect::<Vec<_>>()[..]
            && let [name, version, ..] = package.split(' ').collect::<Vec<_>>()[..]
            && !package.contains("(/")
        {
            let licence = if licence.is_empty() { "see the crate's licence file" } else { licence };
            rows.insert(format!("{name}\t{}\t{licence}\n", version.trim_start_matches('v')));
        }
    }
    let rows: String = rows.into_iter().collect();
    Ok(format!(
        "name\tversion\tlicence\n{rows}glibc\tthat of the build machine, linked statically\tLGPL-2.1-or-later\n"
    ))
}
