//! `cargo xtask test`.

use anyhow::{Result, ensure};

use crate::{cargo, crds, image, outside};

#[derive(clap::Args)]
pub struct Args {
    /// Add the tests that need root and real pods.
    #[arg(long)]
    node: bool,
    /// How many seeds the fault tests run.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    seeds: Option<u64>,
    /// Run only the tests whose names contain one of these.
    filters: Vec<String>,
}

pub async fn run(args: Args) -> Result<()> {
    ensure!(!args.node || rustix::process::geteuid().is_root(), "--node runs a kubelet, which needs root");
    crds::run(&crds::Args { check: true })?;
    cargo::build_programs()?;
    let mut test = cargo::command();
    test.args(["test", "--workspace", "--no-fail-fast"]);
    if args.node {
        image::run(&image::Args::default()).await?;
        test.args(["--features", "suites/node"]);
    }
    // Most of the time goes to API servers, which by default spend much of theirs on collecting garbage.
    test.env("GOGC", "400").env("GOMEMLIMIT", "2GiB");
    // A failed wait says what it saw; a trace through the async runtime would only bury that.
    test.env("RUST_LIB_BACKTRACE", "0").envs(args.seeds.map(|seeds| ("STEWARD_SEEDS", seeds.to_string())));
    cargo::run(test.arg("--").args(args.filters).args(outside::harness_flags()?))
}
