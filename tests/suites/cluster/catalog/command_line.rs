//! The commands that work through Subscriptions. The manual's own commands are run in `manual`.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::catalog::{self, GLOBAL, bundle};
use testbed::{Cluster, items, kind, olm, paths, text};

use super::Site;

/// Runs a command line, asserts its exit status, and returns all that it printed.
pub async fn run(cluster: &Cluster, line: &str, status: i32) -> Result<String> {
    let output = cluster
        .command(paths::binary("olm-operator")?)
        .args(line.split(' '))
        .stdin(std::process::Stdio::null())
        .output()
        .await?;
    let text = String::from_utf8([output.stdout, output.stderr].concat())?;
    assert_eq!(output.status.code(), Some(status), "{line}: {text}");
    Ok(text)
}

#[track_caller]
pub fn has(text: String, words: &[&str]) {
    assert!(words.iter().all(|words| text.contains(words)), "not all of {words:?} are in:\n{text}");
}

#[tokio::test]
async fn a_package_is_previewed_installed_reviewed_and_removed() -> Result<()> {
    let site = Site::start().await?;
    let cluster = &site.cluster;
    let mut bundles = catalog::example();
    bundles[2].csv["metadata"]["annotations"]["operatorframework.io/suggested-namespace"] = json!("shops");
    cluster.offer(GLOBAL, "main", &site.registry.publish("main", &bundles).await?).await?;

    has(run(cluster, "install shpo", 3).await?, &["neither a path nor a package", "did you mean shop?"]);
    has(run(cluster, "install shop --take-ownership", 4).await?, &["is for a bundle", "steward.dev/take-ownership"]);
    has(run(cluster, "install shop --version 9", 4).await?, &["no such version"]);
    run(cluster, "uninstall shop -n shops", 0).await?;
    cluster.wait_gone(kind::NAMESPACE, "", "shops").await?;
    let printed: Value = run(cluster, "install shop --manual -o json", 0).await?.parse()?;
    let kinds: Vec<_> = items(&printed, "/items").iter().map(|object| text(object, "/kind")).collect();
    assert_eq!(kinds, ["Namespace", "OperatorGroup", "Subscription"]);
    assert!(!printed.to_string().contains("created-by"), "what goes into Git is not for `uninstall` to delete");
    has(
        run(cluster, "install shop --dry-run", 0).await?,
        &["database.v2.0.0, which is new", "gains get, list, watch on secrets"],
    );
    assert_eq!(cluster.find(kind::NAMESPACE, "", "shops").await?, None);

    has(run(cluster, "install shop --version 1.0", 0).await?, &["shop.v1.0.0 is running in namespace shops"]);
    has(run(cluster, "status -n shops", 0).await?, &["shop.v1.1.0 is available"]);
    has(run(cluster, "install shop --version ^1 --manual -n shops", 0).await?, &["needs approval"]);
    let diff: Value = run(cluster, "diff -n shops -o json", 0).await?.parse()?;
    let differences: Vec<_> =
        items(&diff, "/plans/0/changes/0/differences").iter().map(|it| text(it, "/text")).collect();
    let right = "gains get, list, watch on secrets in its namespaces";
    assert_eq!(differences, [right, "runs example.test/pause:1.1.0", "no longer runs example.test/pause:1.0.0"]);
    has(run(cluster, "upgrade -n shops", 4).await?, &["not confirmed"]);
    has(run(cluster, "upgrade shop --yes -n shops", 0).await?, &["shop.v1.1.0 is running"]);

    has(
        run(cluster, "uninstall database --unsubscribe -n shops", 4).await?,
        &["requires widgets.database.example.com"],
    );
    has(
        run(cluster, "uninstall shop --with-dependencies -n shops", 0).await?,
        &["Uninstalled shop", "Uninstalled database"],
    );
    assert_eq!(cluster.list(kind::CSV, "shops", "").await?, [] as [Value; 0]);
    a_bundle_keeps_its_config_through_an_upgrade(&site).await
}

async fn a_bundle_keeps_its_config_through_an_upgrade(site: &Site) -> Result<()> {
    let cluster = &site.cluster;
    let config = cluster
        .sandbox()
        .write("config.yaml", "\u{feff}env:\r\n  - {name: PORT, value: 8080}\r\npullSecrets: [mine]\r\n")?;
    cluster.namespace_with_group("kept", json!({"targetNamespaces": ["kept"]})).await?;
    for (version, flag) in [("1.0.0", format!(" --config {}", config.display())), ("1.1.0", String::new())] {
        let image = site.registry.push(&format!("kept:{version}"), bundle("kept", version).recipe()).await?;
        run(cluster, &format!("install {image} -n kept{flag}"), 0).await?;
        let deployment = cluster.get(kind::DEPLOYMENT, "kept", "kept").await?;
        let pod = &deployment["spec"]["template"]["spec"];
        assert_eq!((text(pod, "/containers/0/env/0/value"), text(pod, "/imagePullSecrets/0/name")), ("8080", "mine"));
    }

    cluster.create_namespace("narrow").await?;
    cluster
        .create("narrow", olm::group(json!({"targetNamespaces": ["narrow"], "serviceAccountName": "default"})))
        .await?;
    let image = site.registry.push("narrow:1", bundle("narrow", "1.0.0").recipe()).await?;
    has(
        run(cluster, &format!("install {image} -n narrow --dry-run"), 0).await?,
        &["goes beyond the group's account default"],
    );
    Ok(())
}
