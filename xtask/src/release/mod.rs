//! `cargo xtask release`: all that a user needs without Rust.

mod chart;
mod command_line;
mod licences;
mod signing;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use container_image::RegistryOptions;
use flate2::Compression;
use sha2::{Digest, Sha256};
use testbed::paths;

use crate::image::{self, OPERATORS};

/// Each architecture's name in Rust and in Kubernetes.
const ARCHITECTURES: [(&str, &str); 2] = [("x86_64", "amd64"), ("aarch64", "arm64")];

#[derive(clap::Args)]
pub struct Args {
    /// Where the images go, as PREFIX/<operator>, and the charts, as PREFIX/charts/<operator>.
    #[arg(long, value_name = "PREFIX")]
    registry: String,
    /// Where you will publish the files, which the krew manifest has to name. [default: the output folder]
    #[arg(long, value_name = "URL")]
    download_url: Option<String>,
    /// The folder for the files, which must be empty. [default: target/release-files, emptied first]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Sign the images and the charts with this cosign key. Its password comes from COSIGN_PASSWORD.
    #[arg(long, value_name = "FILE")]
    sign_key: Option<PathBuf>,
    #[command(flatten)]
    programs: image::Programs,
}

/// The programs for one architecture.
pub struct Build {
    /// The architecture's name in Rust.
    target: &'static str,
    /// The architecture's name in Kubernetes.
    architecture: &'static str,
    folder: PathBuf,
}

pub async fn run(args: &Args) -> Result<()> {
    // A mistake in the destination should not cost a build.
    let destinations = OPERATORS.into_iter().map(|name| image::destination(&args.registry, name));
    let destinations = destinations.collect::<Result<Vec<_>>>()?;
    if let Some(key) = &args.sign_key {
        ensure!(key.is_file(), "--sign-key {} is not a file", key.display());
    }
    let output = match &args.output {
        Some(folder) => std::path::absolute(folder)?,
        None => paths::target("release-files")?,
    };
    if args.output.is_none() && output.exists() {
        fs::remove_dir_all(&output)?;
    }
    fs::create_dir_all(&output)?;
    ensure!(fs::read_dir(&output)?.next().is_none(), "{} is not empty", output.display());

    let mut builds = Vec::new();
    for (target, architecture) in ARCHITECTURES {
        if target == env::consts::ARCH || (!args.programs.are_prebuilt() && is_installed(target)?) {
            builds.push(Build { target, architecture, folder: args.programs.folder(target)? });
        } else {
            println!(
                "leaving {architecture} out: it takes `rustup target add {target}-unknown-linux-gnu` and {target}-linux-gnu-gcc"
            );
        }
    }

    let licences = licences::list(&builds)?;
    fs::write(output.join("dependencies.tsv"), &licences)?;
    for (name, destination) in OPERATORS.into_iter().zip(destinations) {
        let images = builds.iter().map(|build| args.programs.assemble(name, build.folder.join(name), build.target));
        let images = images.collect::<Result<Vec<_>>>()?;
        let digest = image_builder::push_index(&images, &destination, &RegistryOptions::default()).await?;
        println!("pushed {destination}@{digest}");
        chart::release(name, &destination, &digest, &builds, &output).await?;
        if let Some(key) = &args.sign_key {
            signing::sign(key, &format!("{destination}@{digest}")).await?;
            let chart = image::destination(&args.registry, &format!("charts/{name}"))?;
            signing::sign(key, &chart.to_string()).await?;
        }
    }
    let url = args.download_url.clone().unwrap_or_else(|| format!("file://{}", output.display()));
    let compression = if args.programs.are_prebuilt() { Compression::none() } else { Compression::default() };
    command_line::release(&builds, &licences, url.trim_end_matches('/'), &output, compression)?;

    let mut sums = Vec::new();
    for entry in fs::read_dir(&output)? {
        let entry = entry?;
        sums.push((entry.file_name().display().to_string(), checksum(&entry.path())?));
    }
    sums.sort();
    fs::write(
        output.join("SHA256SUMS"),
        sums.iter().map(|(name, sum)| format!("{sum}  {name}\n")).collect::<String>(),
    )?;
    println!("the files to publish are in {}", output.display());
    Ok(())
}

fn is_installed(architecture: &str) -> Result<bool> {
    let target = format!("--target={architecture}-unknown-linux-gnu");
    let libraries =
        Command::new("rustc").args(["--print=target-libdir", &target]).output().context("starting rustc")?;
    let has_compiler = Command::new(format!("{architecture}-linux-gnu-gcc")).arg("--version").output().is_ok();
    Ok(has_compiler && Path::new(String::from_utf8(libraries.stdout)?.trim()).is_dir())
}

fn checksum(file: &Path) -> Result<String> {
    Ok(hex::encode(Sha256::digest(fs::read(file)?)))
}
