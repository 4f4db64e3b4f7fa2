//! The commands of the tutorial and the how-tos, run as they are printed, on what the demo leaves running.

use std::net::Ipv4Addr;

use anyhow::{Context, Result, ensure};
use testbed::catalog::{self, GLOBAL};
use testbed::{Cluster, Tool, Workloads, output, paths, text};

#[tokio::test]
async fn the_commands_of_the_manual_work() -> Result<()> {
    let cluster = Cluster::start_for_packages(Workloads::StatusOnly).await?;
    let (registry, mirror) =
        tokio::try_join!(cluster.registry(Ipv4Addr::LOCALHOST), cluster.registry(Ipv4Addr::LOCALHOST))?;
    let _operator = cluster.start_all_roles(None).await?;
    // The air gap copies the operators' images too, so they have to exist.
    let mut bundles = catalog::example();
    let mut sequel = catalog::example_sequel();
    for bundle in bundles.iter_mut().chain(&mut sequel) {
        let image = text(&bundle.csv, "/spec/install/spec/deployments/0/spec/template/spec/containers/0/image");
        let tag = image.trim_start_matches("example.test/").replace("pause", &bundle.app);
        let image = registry.push(&tag, image_builder::Recipe::new()).await?;
        *bundle = bundle.clone().running(&image);
    }
    registry.publish_sequel(&bundles, sequel).await?;
    cluster.offer(GLOBAL, "main", &registry.publish("catalog", &bundles).await?).await?;
    let roles = cluster
        .release("olm-operator")
        .deploy("template", &serde_json::json!({}), &["--show-only=templates/user-roles.yaml"])
        .await?;
    cluster.kubectl(&["apply", "-f", &cluster.sandbox().write("roles.yaml", roles)?.display().to_string()]).await?;

    // Some pages use the examples, from the root of the checkout.
    std::os::unix::fs::symlink(paths::workspace("deploy"), cluster.sandbox().dir().join("deploy"))?;

    let programs = [paths::binary("olm-operator")?, Tool::Kubectl.path().await?, Tool::Crane.path().await?];
    let folders = programs.iter().filter_map(|program| program.parent()).chain(["/usr/bin".as_ref(), "/bin".as_ref()]);
    let path = std::env::join_paths(folders)?;
    for page in [
        "learn/tutorial",
        "how-to/move",
        "how-to/unattended",
        "how-to/gitops",
        "how-to/air-gap",
        "how-to/publish",
        "how-to/tenants",
        "how-to/backup",
    ] {
        let source = std::fs::read_to_string(paths::workspace(format!("docs/{page}.md")))?;
        let script: String =
            source.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix("sh\n")).collect();
        ensure!(!script.is_empty(), "{page} has no commands");
        let mut shell = cluster.command("bash");
        shell.env("PATH", &path).env("REGISTRY", &registry.address).env("MIRROR", &mirror.address);
        shell.current_dir(cluster.sandbox().dir()).args(["-euxo", "pipefail", "-c", &script]);
        output(&mut shell).await.with_context(|| format!("docs/{page}.md"))?;
    }
    Ok(())
}
