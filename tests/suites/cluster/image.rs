//! The image builder's work, as another tool sees it.

use std::{fs, process::Command};

use anyhow::Result;
use image_builder::{Image, Recipe};
use testbed::{Sandbox, Tool, eventually, free_address, http_get, output};

fn recipe(paths: [&str; 2]) -> Recipe {
    let recipe = Recipe::new().link("/bin/alias", "app").label("a", "1").label("b", "2").compressed();
    paths.into_iter().fold(recipe, |recipe, path| recipe.data(path, path))
}

#[tokio::test]
async fn an_image_is_reproducible_and_valid_after_an_archive_and_a_registry() -> Result<()> {
    let sandbox = Sandbox::new("image")?;
    let [first, second] = ["first.tar", "second.tar"].map(|name| sandbox.dir().join(name));
    let image = recipe(["/bin/app", "/etc/app/config"]).build()?;
    image.save(&first, "localhost/app", "1")?;
    recipe(["/etc/app/config", "/bin/app"]).build()?.save(&second, "localhost/app", "1")?;
    assert!(fs::read(&first)? == fs::read(&second)?);

    let crane = Tool::Crane.path().await?;
    let address = free_address()?.to_string();
    let _registry =
        sandbox.spawn("registry", Command::new(&crane).args(["registry", "serve", "--address", &address]))?;
    eventually("the registry", async || http_get(&format!("http://{address}/v2/")).await).await?;
    let reference = format!("{address}/app:1");
    testbed::install_tls_provider();
    Image::load(&first)?.push(&reference).await?;

    let crane = async |args: &[&str]| output(tokio::process::Command::new(&crane).args(args)).await;
    assert_eq!(crane(&["digest", &reference]).await?.trim(), image.digest());
    crane(&["validate", "--remote", &reference]).await?;
    crane(&["validate", "--tarball", &first.to_string_lossy()]).await?;
    Ok(())
}
