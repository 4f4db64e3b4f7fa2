//! The worker of `cargo xtask bench --only catalog`. It prints its figures as one JSON object.
//!
//! ```text
//! measure load CATALOG   the CPU seconds that reading takes, and the memory that the process has gained once it is done
//! measure cases FOLDER   the CPU time of one resolution, over the real cases in that folder
//! ```

#[path = "../tests/resolving/cases.rs"]
mod cases;

use std::path::Path;
use std::{env, fs, hint};

use anyhow::{Context, Result, bail};
use cpu_time::ProcessTime;
use olm_catalog::{Catalog, Keep};
use serde_json::{Value, json};

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let figures = match &args[..] {
        [mode, path] if mode == "load" => load(Path::new(path))?,
        [mode, path] if mode == "cases" => resolve_cases(Path::new(path))?,
        _ => bail!("usage: measure load CATALOG | measure cases FOLDER"),
    };
    println!("{figures}");
    Ok(())
}

/// In user and system mode, over all threads.
fn cpu_seconds() -> f64 {
    ProcessTime::now().as_duration().as_secs_f64()
}

fn mebibytes(field: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    Ok(line.with_context(|| format!("no {field} in /proc/self/status"))?.trim().parse::<f64>()? / 1024.0)
}

fn load(path: &Path) -> Result<Value> {
    let memory = mebibytes("RssAnon:")?;
    let cpu = cpu_seconds();
    let catalog = Catalog::open(path, Keep::Listings)?;
    let cpu = cpu_seconds() - cpu;
    let memory = mebibytes("RssAnon:")? - memory;
    if let Some(problem) = catalog.problems().iter().find(|it| it.impact == olm_catalog::Impact::Unusable) {
        bail!("part of the catalog was not read: {problem}");
    }
    let bundles: usize = catalog.packages().iter().map(|package| package.bundles().len()).sum();
    Ok(json!({"bundles": bundles, "cpuSeconds": cpu, "mib": memory, "peakMib": mebibytes("VmHWM:")?}))
}

/// Each case runs once, so it finds no cache warmed by itself.
fn resolve_cases(folder: &Path) -> Result<Value> {
    let community = cases::catalog(cases::unpacked(&folder.join("community.jsonl.gz"))?)?;
    let mut ours = Vec::new();
    let mut upstreams = Vec::new();
    for case in cases::read(&folder.join("cases-real.jsonl.gz"))? {
        let request = cases::request(&case, &community)?;
        let start = cpu_seconds();
        hint::black_box(olm_resolve::resolve(&request));
        ours.push((cpu_seconds() - start) * 1e3);
        upstreams.push(case["upstreamCpuMs"].as_f64().context("a case has no upstreamCpuMs")?);
    }
    let summary = |mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        json!({"medianMs": times.get(times.len() / 2), "worstMs": times.last()})
    };
    Ok(json!({"cases": ours.len(), "ours": summary(ours), "upstream": summary(upstreams)}))
}
