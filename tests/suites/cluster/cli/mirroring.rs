//! The subcommands that make and mirror images, against real registries and as `crane` sees the result.

use std::fs;
use std::process::Command;

use anyhow::Result;
use container_image::push::{MANIFEST_TYPE, ManifestText, Target, digest_of};
use container_image::{Access, RegistryOptions, Repository, parse_reference};
use image_builder::Recipe;
use serde_json::{Value, json};
use testbed::{Process, Sandbox, Tool, eventually, free_address, http_get, olm, output, paths};

use super::{BAD_BUNDLE, FAILED, Run};

struct Workshop {
    sandbox: Sandbox,
}

impl Workshop {
    fn new(name: &str) -> Result<Self> {
        testbed::install_tls_provider();
        Ok(Self { sandbox: Sandbox::new(name)? })
    }

    async fn registry(&self) -> Result<(String, Process)> {
        let address = free_address()?.to_string();
        let mut serve = Command::new(Tool::Crane.path().await?);
        let name = address.replace(':', "-");
        let process = self.sandbox.spawn(&name, serve.args(["registry", "serve", "--address", &address]))?;
        eventually("the registry", async || http_get(&format!("http://{address}/v2/")).await).await?;
        Ok((address, process))
    }

    fn run(&self, line: &str) -> Result<Run> {
        let mut command = Command::new(paths::binary("olm-operator")?);
        Ok(command.env_clear().current_dir(self.sandbox.dir()).args(line.split(' ')).output()?.into())
    }

    /// Writes the folder of a bundle that runs this image, and has no metadata.
    fn bundle(&self, version: &str, image: &str) -> Result<()> {
        let folder = self.sandbox.dir().join(version).join("manifests");
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("csv.json"), olm::csv("shop", version).image(image).body.to_string())?;
        Ok(fs::write(folder.join("crd.json"), olm::crd("shop", &["v1"]).to_string())?)
    }
}

async fn crane(line: &str) -> Result<String> {
    let mut command = tokio::process::Command::new(Tool::Crane.path().await?);
    Ok(output(command.args(line.split(' '))).await?.trim().to_owned())
}

#[tokio::test]
async fn bundle_folders_become_a_catalog_image() -> Result<()> {
    let workshop = Workshop::new("authoring")?;
    let (registry, _process) = workshop.registry().await?;
    for version in ["1.0.0", "1.1.0"] {
        workshop.bundle(version, "registry.example/shop:1")?;
        let push = format!("bundle push {version} {registry}/shop-bundle:{version}");
        let pushed = workshop.run(&push)?.succeeds().stdout;
        // An editor's leftovers change nothing.
        fs::write(workshop.sandbox.dir().join(version).join("manifests/.csv.json.swp"), "")?;
        assert_eq!(workshop.run(&push)?.succeeds().stdout, pushed);
        workshop.run(&format!("catalog add catalog {}", pushed.trim()))?.ends(0, &["added shop.v", "channel stable"]);
    }
    let config: Value = serde_json::from_str(&crane(&format!("config {registry}/shop-bundle:1.1.0")).await?)?;
    assert_eq!(config["config"]["Labels"]["operators.operatorframework.io.bundle.package.v1"], "shop");

    workshop.run(&format!("catalog push catalog {registry}/catalog:1"))?.succeeds();
    crane(&format!("validate --remote {registry}/catalog:1")).await?;
    crane(&format!("pull --format=oci {registry}/catalog:1 {}/layout", workshop.sandbox.dir().display())).await?;
    for catalog in ["catalog:1", "shop-bundle:1.1.0"]
        .map(|image| format!("{registry}/{image}"))
        .into_iter()
        .chain(["layout".into()])
    {
        workshop.run(&format!("resolve shop --catalog {catalog}"))?.ends(0, &["shop.v1.1.0"]);
    }

    workshop.sandbox.write("catalog/notes.txt", "not a catalog")?;
    workshop.run(&format!("catalog push catalog {registry}/catalog:2"))?.ends(BAD_BUNDLE, &["notes.txt"]);
    workshop.sandbox.write("1.0.0/manifests/more.yaml", "a: b: c")?;
    workshop.run(&format!("bundle push 1.0.0 {registry}/shop-bundle:2"))?.ends(BAD_BUNDLE, &["more.yaml:1"]);
    Ok(())
}

/// Attaches a made-up signature to an image in each of cosign's two forms, and returns the referrer's digest.
async fn attach_signatures(repository: &str, digest: &str) -> Result<String> {
    let tag = digest.replace(':', "-");
    Recipe::new().data("/signature", "old form").compressed().build()?.push(&format!("{repository}:{tag}.sig")).await?;
    let repository =
        Repository::connect(parse_reference(repository)?, &RegistryOptions::default(), Access::Push).await?;
    let target = Target::Registry(&repository);
    let blob = json!({"mediaType": "application/vnd.oci.empty.v1+json", "digest": digest_of(b"{}"), "size": 2});
    target.put_blob(&digest_of(b"{}"), "{}".into()).await?;
    let subject = json!({"mediaType": MANIFEST_TYPE, "digest": digest, "size": 1});
    let referrer =
        json!({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": blob, "layers": [blob], "subject": subject});
    let referrer = ManifestText::new(referrer.to_string(), MANIFEST_TYPE);
    target.put_manifest(&referrer, None).await?;
    let entry = json!({"mediaType": MANIFEST_TYPE, "digest": referrer.digest, "size": referrer.bytes.len()});
    let index = json!({"schemaVersion": 2, "manifests": [entry]}).to_string();
    target.put_manifest(&ManifestText::new(index, container_image::push::INDEX_TYPE), Some(&tag)).await?;
    Ok(referrer.digest)
}

#[tokio::test]
async fn a_mirror_keeps_digests_platforms_and_signatures_and_carries_on_after_a_failure() -> Result<()> {
    let workshop = Workshop::new("mirroring")?;
    let ((source, source_process), (mirror, _process)) = tokio::try_join!(workshop.registry(), workshop.registry())?;
    let platforms = ["x86_64", "aarch64"]
        .map(|it| Recipe::new().data("/program", it.repeat(200_000)).architecture(it).compressed().build());
    let platforms = platforms.into_iter().collect::<Result<Vec<_>>>()?;
    let digest = image_builder::push_index(
        &platforms,
        &parse_reference(&format!("{source}/shop:1"))?,
        &RegistryOptions::default(),
    )
    .await?;
    let referrer = attach_signatures(&format!("{source}/shop"), &digest).await?;
    for (version, image) in [("1.0.0", format!("{source}/shop@{digest}")), ("1.1.0", format!("{source}/late:1"))] {
        workshop.bundle(version, &image)?;
        workshop.run(&format!("bundle push {version} {source}/shop-bundle:{version}"))?.succeeds();
        workshop.run(&format!("catalog add shops {source}/shop-bundle:{version}"))?.succeeds();
    }

    workshop.sandbox.write("policy.json", r#"{"default": [{"type": "reject"}]}"#)?;
    let to_disk = "mirror shop --catalog shops --to oci:disk";
    workshop
        .run(&format!("{to_disk} --signature-policy policy.json"))?
        .ends(FAILED, &["4 image(s) could not", "signature policy"]);
    workshop.run(to_disk)?.ends(FAILED, &["1 image(s) could not be copied", "/late:1"]);
    workshop.run(&format!("mirror --from oci:disk --to {mirror}/in"))?.ends(FAILED, &["has no catalog"]);
    platforms[0].push(&format!("{source}/late:1")).await?;
    workshop.run(to_disk)?.ends(0, &["4 image(s)", ": 0 B copied"]);
    workshop.run("search --catalog oci:disk")?.ends(0, &["shop", "1.1.0"]);
    workshop.run(&format!("mirror shop --catalog shops --to {mirror}/direct"))?.succeeds();
    drop(source_process);

    let path = source.replace(':', "-");
    let from_disk = format!("mirror --from oci:disk --to {mirror}/in");
    workshop.run(&from_disk)?.ends(
        0,
        &["kind: CatalogSource", &format!("{mirror}/in/catalogs/shops:latest"), &format!("{mirror}/in/{path}")],
    );
    for prefix in ["direct", "in"] {
        let shop = format!("{mirror}/{prefix}/{path}/shop");
        crane(&format!("validate --remote {shop}@{digest}")).await?;
        assert_eq!(crane(&format!("digest --platform=linux/arm64 {shop}@{digest}")).await?, platforms[1].digest());
        crane(&format!("validate --remote {shop}:{}.sig", digest.replace(':', "-"))).await?;
        let repository =
            Repository::connect(parse_reference(&shop)?, &RegistryOptions::default(), Access::Pull).await?;
        assert_eq!(Vec::from_iter(repository.referrers(&digest).await?.into_iter().map(|it| it.digest)), [&*referrer]);
        workshop
            .run(&format!("check {mirror}/{prefix}/catalogs/shops {mirror}/{prefix}/{path}/shop-bundle:1.1.0"))?
            .succeeds();
    }
    workshop.run(&from_disk)?.ends(0, &[": 0 B copied"]);

    let blobs = fs::read_dir(workshop.sandbox.dir().join("disk/blobs/sha256"))?.flatten();
    let layer = blobs.max_by_key(|blob| blob.metadata().map_or(0, |metadata| metadata.len())).map(|blob| blob.path());
    fs::write(layer.unwrap_or_default(), "damaged on the way")?;
    workshop.run("mirror --from oci:disk --to oci:copy")?.ends(FAILED, &["the file is damaged"]);
    Ok(())
}
