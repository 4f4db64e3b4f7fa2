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
    /// The version of Kubernetes to run the tests on.
    #[arg(long, value_name = "VERSION", value_parser = ["1.30", "1.34"], default_value = "1.34")]
    kubernetes: String,
    /// The major version of Helm to use.
    #[arg(long, value_name = "VERSION", value_parser = ["3", "4"], default_value = "4")]
    helm: String,
    /// Have the API server stream lists, which 1.34 can, in place of paging them.
    #[arg(long)]
    streamed_lists: bool,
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
    test.env("STEWARD_KUBERNETES", &args.kubernetes).env("STEWARD_HELM", &args.helm);
    test.envs(args.streamed_lists.then_some(("STEWARD_STREAMED_LISTS", "true")));
    // Most of the time goes to API servers, which by default spend much of theirs on collecting garbage.
    test.env("GOGC", "400").env("GOMEMLIMIT", "2GiB");
    // A failed wait says what it saw; a trace through the async runtime would only bury that.
    test.env("RUST_LIB_BACKTRACE", "0").envs(args.seeds.map(|seeds| ("STEWARD_SEEDS", seeds.to_string())));
    cargo::run(test.arg("--").args(args.filters).args(outside::harness_flags()?))
}
