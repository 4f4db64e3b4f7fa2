//! Project automation, run as `cargo xtask`.

mod bench;
mod cargo;
mod crds;
mod demo;
mod image;
mod manifests;
mod release;
mod test;

use anyhow::Result;
use clap::Parser;

/// Project automation.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Start a local cluster and show both operators at work.
    Demo(demo::Args),
    /// Run the unit, doc and cluster tests.
    Test(test::Args),
    /// Write the CRDs in deploy/crds and in the charts from the Rust types.
    GenerateCrds(crds::Args),
    /// Render the plain manifests in deploy from the charts.
    Manifests(manifests::Args),
    /// Build the operators' images into target/images.
    Image(image::Args),
    /// Make all that a user needs without Rust, and push the images and charts.
    Release(release::Args),
    /// Measure time, CPU, memory and requests, beside a peer if one is named.
    Bench(bench::Args),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    testbed::install_tls_provider();
    match Task::parse() {
        Task::Demo(args) => demo::run(args).await,
        Task::Bench(args) => bench::run(args).await,
        Task::Test(args) => test::run(args).await,
        Task::GenerateCrds(args) => crds::run(&args),
        Task::Manifests(args) => manifests::run(&args).await,
        Task::Release(args) => release::run(&args).await,
        Task::Image(args) => image::run(&args).await,
    }
}
