//! `cargo xtask test`.

use std::{env, num::NonZero, process::Command, thread, time::Instant};

use anyhow::{Result, ensure};
use testbed::paths;

use crate::{cargo, crds, image};

/// The variables that name the folders of other people's files. The tests that read those files are `#[ignore]`d.
const OUTSIDE_FOLDERS: [&str; 3] = ["STEWARD_BUNDLES", "STEWARD_REFERENCE_CRDS", "STEWARD_CATALOGS"];
/// A cluster test mostly waits, so a small machine runs more tests at once than it has cores.
const FEWEST_THREADS: usize = 4;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Suite {
    /// The tests against an API server.
    Cluster,
    /// The tests that need root and real pods.
    Node,
}

#[derive(clap::Args)]
pub struct Args {
    /// Add the tests that need root and real pods.
    #[arg(long)]
    node: bool,
    /// Build and run this suite alone, with no unit or doc tests.
    #[arg(long, value_enum, value_name = "SUITE", conflicts_with = "node")]
    only: Option<Suite>,
    /// Give the node the optimized, static programs of a release, in place of the debug builds.
    #[arg(long)]
    release_images: bool,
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
    let has_node = args.node || args.only == Some(Suite::Node);
    ensure!(!has_node || rustix::process::geteuid().is_root(), "the node tests run a kubelet, which needs root");
    ensure!(has_node || !args.release_images, "--release-images is for the node tests: add --node");
    crds::run(&crds::Args { check: true })?;
    timed("building the programs", cargo::build_programs)?;

    let outcome = match args.only {
        None => build_and_run("the unit, doc and cluster tests", &[], &args),
        Some(Suite::Cluster) => build_and_run("the cluster tests", &["--test=cluster"], &args),
        Some(Suite::Node) => Ok(()),
    };
    if has_node {
        if args.release_images {
            image::run(&image::Args::default()).await?;
        }
        // A call of its own, because the feature would make Cargo build the cluster tests a second time.
        build_and_run("the node tests", &["--features=suites/node", "--test=node"], &args)?;
    }
    outcome
}

/// `targets` are Cargo's flags that select the tests.
fn build_and_run(tests: &str, targets: &[&str], args: &Args) -> Result<()> {
    timed(&format!("building {tests}"), || cargo::run(cargo_test(targets).arg("--no-run")))?;

    let mut test = cargo_test(targets);
    test.env("STEWARD_KUBERNETES", &args.kubernetes).env("STEWARD_HELM", &args.helm);
    test.envs(args.streamed_lists.then_some(("STEWARD_STREAMED_LISTS", "true")));
    test.envs(args.seeds.map(|seeds| ("STEWARD_SEEDS", seeds.to_string())));
    if args.release_images {
        test.env(paths::IMAGE_PROGRAMS, image::build_static()?);
    }
    // Most of the time goes to API servers, which by default spend much of theirs on collecting garbage.
    test.env("GOGC", "400").env("GOMEMLIMIT", "2GiB");
    // A failed wait says what it saw; a trace through the async runtime would only bury that.
    test.env("RUST_LIB_BACKTRACE", "0");
    if env::var_os("RUST_TEST_THREADS").is_none() {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        test.env("RUST_TEST_THREADS", cores.max(FEWEST_THREADS).to_string());
    }
    test.arg("--").args(&args.filters);
    if OUTSIDE_FOLDERS.iter().all(|variable| env::var_os(variable).is_some()) {
        test.arg("--include-ignored");
    }
    timed(&format!("running {tests}"), || cargo::run(&mut test))
}

/// Always for the whole workspace, so that dependencies keep the features with which they were built.
fn cargo_test(targets: &[&str]) -> Command {
    let mut command = cargo::command();
    command.args(["test", "--workspace", "--no-fail-fast"]).args(targets);
    command
}

fn timed(phase: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    let outcome = work();
    eprintln!("time: {:>4} s  {phase}", start.elapsed().as_secs());
    outcome
}
