//! Filtering a real catalog, and mirroring large images beside `skopeo copy`. GNU time measures each command.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use image_builder::Recipe;
use testbed::{
    Sandbox,
    catalog::{self, Registry},
    output,
};
use tokio::process::Command;

use super::figures::{Figures, Metric};

/// A package of the real catalog that has dependencies.
const PACKAGE: &str = "kuadrant-operator";
const IMAGES: usize = 8;
const IMAGE_BYTES: f64 = 125e6;

pub async fn measure(program: &Path, scale: f64, figures: &mut Figures) -> Result<()> {
    let sandbox = Sandbox::new("bench-catalog-tools")?;
    let folder = sandbox.dir();
    let program = std::path::absolute(program)?.display().to_string();
    let real_catalog = super::catalog::unpack_real_catalog(folder)?.display().to_string();
    let filter = [&program, "catalog", "filter", PACKAGE, "--catalog", &real_catalog, "--to", "small"];
    figures.record("filtering the real catalog", &timed(folder, &filter).await?);

    let registry = Registry::start(&sandbox).await?;
    let images = publish(&registry.address, (IMAGE_BYTES * scale) as usize, folder).await?;

    let size = format!("{:.0} MB of images", IMAGES as f64 * IMAGE_BYTES * scale / 1e6);
    let mirror = [&program, "mirror", "shop", "--catalog", "main=catalog.json", "--to", "oci:ours"];
    figures.record(&format!("mirroring {size}"), &timed(folder, &mirror).await?);
    if output(Command::new("skopeo").arg("--version")).await.is_ok() {
        let copy = |(index, image)| {
            format!(
                "skopeo --insecure-policy copy -q --all --preserve-digests --src-tls-verify=false docker://{image} oci:theirs:{index}"
            )
        };
        let script = images.iter().enumerate().map(copy).collect::<Vec<_>>().join(" && ");
        figures.record(&format!("`skopeo copy` of the same {size}"), &timed(folder, &["sh", "-c", &script]).await?);
        fs::remove_dir_all(folder.join("theirs"))?;
    } else {
        eprintln!("  leaving `skopeo copy` out, since it is not on the path");
    }
    Ok(fs::remove_dir_all(folder.join("ours"))?)
}

/// Pushes versions of one operator whose images share nothing, writes `catalog.json`, and returns the images' names.
async fn publish(registry: &str, image_bytes: usize, folder: &Path) -> Result<Vec<String>> {
    let mut bundles = Vec::new();
    let mut images = Vec::new();
    for index in 0..IMAGES {
        let image = format!("{registry}/shop:{index}");
        Recipe::new().data("/program", vec![index as u8; image_bytes]).build()?.push(&image).await?;
        let bundle = catalog::bundle("shop", &format!("1.{index}.0")).running(&image);
        let bundle_image = format!("{registry}/{}", bundle.tag());
        bundle.recipe().build()?.push(&bundle_image).await?;
        images.extend([image, bundle_image]);
        bundles.push(bundle);
    }
    fs::write(folder.join("catalog.json"), catalog::catalog(registry, &bundles))?;
    Ok(images)
}

async fn timed(folder: &Path, command: &[&str]) -> Result<[(Metric, f64); 3]> {
    let mut time = Command::new("time");
    time.args(["--format=%e %U %S %M", "--output=time.txt"]).args(command).current_dir(folder);
    output(&mut time).await.context("this needs GNU time, which is the Debian package `time`")?;
    let numbers = fs::read_to_string(folder.join("time.txt"))?
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<Vec<f64>, _>>()?;
    let [seconds, user, system, kib] = numbers[..] else { anyhow::bail!("`time` has printed {numbers:?}") };
    Ok([(Metric::Seconds, seconds), (Metric::Cpu, user + system), (Metric::Peak, kib / 1024.0)])
}
