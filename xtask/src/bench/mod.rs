//! `cargo xtask bench`: what the operators cost, beside a peer. `docs/operating/performance.md` gives the method.

mod agents;
mod catalog;
mod catalog_tools;
mod chart;
mod dns;
mod figures;
mod meter;
mod neighbours;
mod olm;
mod plain_client;
mod progress;
mod sources;
mod subscriptions;
mod versus;

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use testbed::paths;

use self::{figures::Figures, olm::Subject};
use crate::image;

#[derive(clap::Args)]
pub struct Args {
    /// Another olm-operator binary to measure on the core workloads, such as upstream's `olm`. The group
    /// `subscriptions` runs the programs `catalog` and `package-server` of the same folder.
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    /// The CRDs to run the peer on, if not ours.
    #[arg(long, value_name = "DIR", requires = "peer")]
    peer_crds: Option<PathBuf>,
    /// The peer's arguments.
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, default_value = "--namespace olm --writeStatusName=")]
    peer_args: String,
    /// Multiplies the number of objects. At 1 there are 50 tenants and 2,000 copies.
    #[arg(long, value_name = "N", default_value_t = 1.0)]
    scale: f64,
    /// How often to measure. Each figure is the median.
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Which workloads to run.
    #[arg(long, value_delimiter = ',', default_value = "core,growth,neighbours,dns,agents")]
    only: Vec<Group>,
    /// How long the churn workload lasts.
    #[arg(long, value_name = "N", default_value_t = 60)]
    churn_minutes: u32,
    /// Measure the binaries in this folder, in place of a fresh static release build.
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// Where to draw the comparison with the peer. [default: docs/operating/benchmark.svg]
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    /// Installs, an upgrade, the fan-out of copies, rest, a restart and a stuck upgrade.
    Core,
    /// Tenants and the fan-out at the scale and at ten times the scale.
    Growth,
    /// Other people's objects.
    Neighbours,
    /// dns-status-operator on a small cluster and with many endpoints.
    Dns,
    /// One DNS agent, and dns-status-operator with the agents of many nodes.
    Agents,
    /// Installs, upgrades and uninstalls without end, to show that nothing builds up.
    Churn,
    /// Loading the real catalog in STEWARD_CATALOGS, and resolving on it. This starts no cluster.
    Catalog,
    /// Filtering that catalog, and mirroring large images. This starts no cluster.
    Tools,
    /// All roles with direct pulls, as that catalog is read, listed and changed.
    Sources,
    /// All roles with many Subscriptions to that catalog, and the catalog and packages roles beside the peer's.
    Subscriptions,
}

/// How large the workloads are.
#[derive(Clone, Copy)]
struct Scale(f64);

impl Scale {
    fn of(self, count: u32) -> usize {
        (f64::from(count) * self.0).ceil() as usize
    }
}

pub async fn run(args: Args) -> Result<()> {
    ensure!(args.scale.is_finite() && args.scale > 0.0, "--scale must be above 0");
    let catalog = if args.only.contains(&Group::Catalog) { Some(catalog::Bench::prepare()?) } else { None };
    let binaries = match &args.binaries {
        Some(folder) => folder.clone(),
        // After `isolate` has started us again, this finds the build done.
        None => image::build_static()?,
    };
    if let Some(peer) = &args.peer {
        ensure!(peer.is_file(), "--peer {} is not a file", peer.display());
        // Upstream listens on port 8080 of every address, and has no flag to change that.
        testbed::isolate().await?;
    }
    let our_crds = paths::workspace("deploy/crds/olm");
    let peer_crds = std::path::absolute(args.peer_crds.as_ref().unwrap_or(&our_crds))?;
    let peer = args.peer.map(|program| Subject { program, crds: peer_crds, peer_args: Some(args.peer_args) });
    let ours = Subject { program: binaries.join("olm-operator"), crds: our_crds, peer_args: None };

    let scale = Scale(args.scale);
    let mut our_figures = Figures::default();
    let mut peer_figures = Figures::default();
    for run in 1..=args.runs {
        eprintln!("run {run} of {}", args.runs);
        for group in &args.only {
            let figures = &mut our_figures;
            match group {
                Group::Core => {
                    olm::core(&ours, scale, figures).await?;
                    if let Some(peer) = &peer {
                        eprintln!("the peer");
                        olm::core(peer, scale, &mut peer_figures).await?;
                    }
                }
                Group::Growth => olm::growth(&ours, scale, figures).await?,
                Group::Neighbours => neighbours::measure(&ours, scale, figures).await?,
                Group::Dns => dns::measure(&binaries.join("dns-status-operator"), scale, figures).await?,
                Group::Agents => agents::measure(&binaries.join("dns-status-operator"), scale, figures).await?,
                Group::Churn => olm::churn(&ours, Duration::from_secs(60) * args.churn_minutes, figures).await?,
                Group::Sources => sources::measure(&ours.program, scale, figures).await?,
                Group::Subscriptions => {
                    subscriptions::measure(&ours.program, scale, figures).await?;
                    if let Some(folder) = peer.as_ref().and_then(|peer| peer.program.parent()) {
                        versus::measure(&ours.program, None, scale, figures).await?;
                        eprintln!("the peer");
                        versus::measure(&ours.program, Some(folder), scale, &mut peer_figures).await?;
                    }
                }
                Group::Tools => catalog_tools::measure(&ours.program, args.scale, figures).await?,
                Group::Catalog => {
                    if let Some(bench) = &catalog {
                        bench.measure(figures)?;
                    }
                }
            }
        }
    }

    let caption =
        format!("Scale {}, median of {}, on {} cores.", args.scale, args.runs, std::thread::available_parallelism()?);
    println!("{caption}\n\n{}", our_figures.table(&peer_figures));
    if let Some(svg) = chart::draw(&our_figures, &peer_figures, &caption) {
        let path = args.chart.unwrap_or_else(|| paths::workspace("docs/operating/benchmark.svg"));
        fs::write(&path, svg)?;
        eprintln!("drew {}", path.display());
    }
    Ok(())
}
