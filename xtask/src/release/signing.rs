//! Signing what a release has pushed.

use std::path::Path;

use anyhow::{Context, Result};
use testbed::{Tool, output};
use tokio::process::Command;

/// Signs an image or a chart with cosign, and each platform's image if it is an index. cosign takes the key's password
/// from `COSIGN_PASSWORD`.
///
/// The signature goes under the tag `sha256-HEX.sig`, which CRI-O, Podman and Steward's own policy all read. Nothing is
/// sent to a transparency log, since the key alone is what users verify with.
pub async fn sign(key: &Path, reference: &str) -> Result<()> {
    sign_with(Command::new(Tool::Cosign.path().await?), key, reference).await
}

async fn sign_with(mut cosign: Command, key: &Path, reference: &str) -> Result<()> {
    cosign.args([
        "sign",
        "--yes",
        "--recursive",
        "--new-bundle-format=false",
        "--use-signing-config=false",
        "--tlog-upload=false",
    ]);
    output(cosign.arg("--key").arg(key).arg(reference)).await.with_context(|| format!("signing {reference}"))?;
    println!("signed {reference}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use container_image::{Image, Limits, Policy, RegistryOptions, parse_reference};
    use serde_json::json;
    use testbed::{Sandbox, catalog::Registry};

    use super::*;

    #[tokio::test]
    async fn a_signed_release_meets_a_policy_with_its_key() -> Result<()> {
        testbed::install_tls_provider();
        let sandbox = Sandbox::new("signing")?;
        let registry = Registry::start(&sandbox).await?;
        let name = format!("{}/olm-operator:1", registry.address);
        let images = [image_builder::Recipe::new().data("/program", "").build()?];
        let digest = image_builder::push_index(&images, &parse_reference(&name)?, &RegistryOptions::default()).await?;

        let program = Tool::Cosign.path().await?;
        let cosign = || {
            let mut cosign = Command::new(&program);
            cosign.current_dir(sandbox.dir()).env("COSIGN_PASSWORD", "");
            cosign
        };
        output(cosign().arg("generate-key-pair")).await?;
        let key = sandbox.dir().join("cosign.pub");
        let signed = json!({"type": "sigstoreSigned", "keyPath": key, "signedIdentity": {"type": "matchRepository"}});
        let policy = Policy::read(&sandbox.write("policy.json", json!({"default": [signed]}).to_string())?)?;
        let options = RegistryOptions { policies: vec![policy.into()], ..RegistryOptions::default() };
        let pull = async || Image::pull(&name, &options, Limits::new(1 << 20, 10)).await.map(drop);

        assert!(matches!(pull().await, Err(container_image::Error::Refused(_))));
        sign_with(cosign(), Path::new("cosign.key"), &format!("{name}@{digest}")).await?;
        Ok(pull().await?)
    }
}
