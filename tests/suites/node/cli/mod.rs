//! The subcommands of `olm-operator`, with a real registry and real pods.

use anyhow::Result;
use testbed::{Node, image::Recipe, kind, output, paths, text};

#[tokio::test]
async fn a_bundle_image_installs_upgrades_and_uninstalls() -> Result<()> {
    let node = Node::turn().await?;
    node.apply_crds("deploy/crds/olm").await?;
    let _controller = node.olm_operator().start().await?;
    node.push_pause("registry.k8s.io/pause:3.10").await?;
    let cli = async |args: &[&str]| {
        output(node.command(paths::binary("olm-operator")?).args(args).args(["-n", "hello"])).await
    };

    for version in ["0.1.0", "0.2.0"] {
        let folder = paths::workspace("deploy/examples/hello-operator").join(version);
        let mut recipe = Recipe::new();
        for file in [
            "manifests/hello-operator.clusterserviceversion.yaml",
            "manifests/greetings.crd.yaml",
            "metadata/annotations.yaml",
        ] {
            recipe = recipe.file(&format!("/{file}"), folder.join(file))?;
        }
        let image = format!("{}/hello-bundle:{version}", Node::REGISTRY);
        recipe.build()?.push(&image).await?;

        cli(&["install", &image]).await?;
        let pods = node.list(kind::POD, "hello", &format!("app.kubernetes.io/version={version}")).await?;
        assert_eq!(pods.iter().map(|pod| text(pod, "/status/phase")).collect::<Vec<_>>(), ["Running"]);
        let status = cli(&["status", "hello-operator"]).await?;
        assert!(status.contains(text(&pods[0], "/metadata/name")), "{status}");
    }

    let missing = cli(&["install", &format!("{}/hello-bundle:9", Node::REGISTRY)]).await.unwrap_err();
    assert!(format!("{missing:#}").contains("hello-bundle:9: cannot pull the image"), "{missing:#}");

    cli(&["uninstall", "hello-operator", "--delete-crds", "--yes"]).await?;
    assert_eq!(node.find(kind::NAMESPACE, "", "hello").await?, None);
    Ok(())
}
