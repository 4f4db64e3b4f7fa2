//! Loading a real catalog, and resolving on it. Each figure comes from a fresh process of olm-resolve's `measure`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use testbed::paths;

use super::figures::{Figures, Metric};
use crate::cargo;

const COPIES: usize = 10;

pub struct Bench {
    worker: PathBuf,
    cases: PathBuf,
    /// The real catalog.
    once: PathBuf,
    /// Ten renamed copies of the real catalog.
    tenfold: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Load {
    bundles: usize,
    cpu_seconds: f64,
    mib: f64,
    peak_mib: f64,
}

#[derive(Deserialize)]
struct Resolutions {
    cases: usize,
    ours: Times,
    upstream: Times,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Times {
    median_ms: f64,
    worst_ms: f64,
}

/// Unpacks the real catalog somewhere in `folder`, and returns the folder of its packages.
pub fn unpack_real_catalog(folder: &Path) -> Result<PathBuf> {
    let archive = paths::catalogs()?.join("community-full.tar.xz");
    let status = Command::new("tar").arg("-xf").arg(archive).current_dir(folder).status();
    ensure!(status.context("starting tar")?.success(), "cannot unpack the catalog; this needs tar and xz");
    Ok(folder.join("community"))
}

impl Bench {
    /// Builds the worker, and unpacks the catalogs into the target folder.
    pub fn prepare() -> Result<Self> {
        let cases = paths::catalogs()?;
        cargo::run(cargo::command().args(["build", "--release", "--package=olm-resolve", "--example=measure"]))?;
        let folder = paths::target("bench-catalogs")?;
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        let once = unpack_real_catalog(&folder)?;
        let tenfold = folder.join("tenfold");
        for package in fs::read_dir(&once)? {
            copy_renamed(&package?.path(), &tenfold)?;
        }
        Ok(Self { worker: paths::target("release/examples/measure")?, cases, once, tenfold })
    }

    pub fn measure(&self, figures: &mut Figures) -> Result<()> {
        let once: Load = self.run("load", &self.once)?;
        let tenfold: Load = self.run("load", &self.tenfold)?;
        ensure!(tenfold.bundles == COPIES * once.bundles, "the copies have {} bundles", tenfold.bundles);
        for load in [once, tenfold] {
            let catalog = format!("a catalog of {} bundles", load.bundles);
            figures.record(
                &format!("loading {catalog}"),
                &[(Metric::Cpu, load.cpu_seconds), (Metric::Peak, load.peak_mib)],
            );
            figures.note(&format!("MiB for {catalog}, once loaded"), load.mib);
        }
        let Resolutions { cases, ours, upstream } = self.run("cases", &self.cases)?;
        for (whose, times) in [("our", ours), ("upstream's recorded", upstream)] {
            figures.note(&format!("CPU ms for {whose} median of {cases} resolutions"), times.median_ms);
            figures.note(&format!("CPU ms for {whose} worst"), times.worst_ms);
        }
        Ok(())
    }

    fn run<T: DeserializeOwned>(&self, mode: &str, path: &Path) -> Result<T> {
        let output = Command::new(&self.worker).arg(mode).arg(path).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "`measure {mode}` ended with {}", output.status);
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

/// Copies a package's folder ten times. Each copy has another name for the package, wherever that
/// stands in its files, and other API groups. Plain copies would share their names and properties, and cost too little.
fn copy_renamed(package: &Path, catalog: &Path) -> Result<()> {
    let name = package.file_name().and_then(|name| name.to_str()).context("a package's folder has no name")?;
    for file in fs::read_dir(package)? {
        let file = file?;
        let text = fs::read_to_string(file.path())?;
        for copy in 0..COPIES {
            let new_name = format!("{name}{copy}");
            let mut renamed = text.replace(name, &new_name);
            for key in ["\"group\": \"", "\"group\":\"", " group: "] {
                renamed = renamed.replace(key, &format!("{key}g{copy}"));
            }
            fs::create_dir_all(catalog.join(&new_name))?;
            fs::write(catalog.join(&new_name).join(file.file_name()), renamed)?;
        }
    }
    Ok(())
}
