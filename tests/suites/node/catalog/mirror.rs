//! An air gap: operators install and upgrade from a mirror, after the registry that they came from has stopped.

use anyhow::Result;
use serde_json::json;
use testbed::catalog::{self, GLOBAL};
use testbed::{Node, Tool, kind, output, paths, text};

#[tokio::test]
async fn an_operator_and_its_dependency_install_and_upgrade_from_the_mirror_alone() -> Result<()> {
    let node = Node::turn().await?;
    node.prepare_for_catalogs().await?;
    let source = node.registry(std::net::Ipv4Addr::LOCALHOST).await?;
    // The node looks for every image in its own registry, where these repositories do not exist.
    let mut bundles = catalog::example();
    node.push_pause("example.test/pause:mirrored").await?;
    for bundle in &mut bundles {
        let image = format!("{}/outside/{}", source.address, bundle.tag().replace("-bundle", ""));
        let pause = format!("{}/pause:mirrored", Node::REGISTRY);
        output(node.command(Tool::Crane.path().await?).args(["copy", &pause, &image])).await?;
        bundle.csv["spec"]["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"]["containers"][0]["image"] =
            image.into();
    }
    let catalog = format!("main={}", source.publish("catalog", &bundles).await?);
    let prefix = format!("{}/inside", Node::REGISTRY);
    let mirror = format!("{}={prefix}/{}", source.address, source.address.replace(':', "-"));
    let program = paths::binary("olm-operator")?;
    let run = async |args: &[&str]| output(node.command(&program).current_dir(node.sandbox().dir()).args(args)).await;
    run(&["mirror", "shop", "--catalog", &catalog, "--to", "oci:disk"]).await?;
    drop(source);
    run(&["mirror", "--from", "oci:disk", "--to", &prefix, "--save-settings", "settings"]).await?;

    let settings = node.sandbox().dir().join("settings");
    let cache = format!("--cache-dir={}", node.sandbox().dir().join("catalogs").display());
    let args = ["--roles=csv,catalog", "--pull=direct", "--registry-mirror", &mirror, &cache];
    let _operator = node.olm_operator().args(args).start().await?;
    node.kubectl(&["apply", "-n", GLOBAL, "-f", &settings.join("catalog-source.yaml").display().to_string()]).await?;
    node.wait_connection(GLOBAL, "main", "READY").await?;

    let config: serde_json::Value = serde_saphyr::from_str(&std::fs::read_to_string(settings.join("config.yaml"))?)?;
    node.namespace_with_group("inside", json!({"targetNamespaces": ["inside"]})).await?;
    for (app, version) in [("database", "2.0.0"), ("shop", "1.0.0"), ("shop", "1.1.0")] {
        let annotations = json!({"steward.dev/config": config.to_string(), "steward.dev/version": version});
        node.subscribe("inside", app, json!({"metadata": {"annotations": annotations}})).await?;
        node.wait_ready("inside", app, version).await?;
        let deployment = node.get(kind::DEPLOYMENT, "inside", app).await?;
        let image = text(&deployment, "/spec/template/spec/containers/0/image");
        assert!(image.starts_with(&prefix) && image.ends_with(&format!("/outside/{app}:{version}")), "{image}");
    }
    Ok(())
}
