//! Installs and upgrades that go through, or that start and then fail.

use std::process::Stdio;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Kind, items, kind, olm, text};

use super::{FAILED, REFUSED, TIMED_OUT, User, config_map, example};

const PRIORITY_CLASS: Kind<'_> = Kind("scheduling.k8s.io/v1", "PriorityClass");

#[tokio::test]
async fn the_example_installs_upgrades_and_is_then_left_alone() -> Result<()> {
    let user = User::of("hello").await?;
    let old = example("0.1.0");
    let new = example("0.2.0");
    let install = async |args: &[&str]| user.run(&[&["install", "--watch-namespaces", "hello"], args].concat()).await;
    let rights = ["ServiceAccount hello/hello-operator, cluster-wide:", "greetings/status.hello.example.com"];
    install(&[&old, "--dry-run"]).await?.ends(0, &["create    Namespace hello"]).ends(0, &rights).without_writing();

    install(&[&old]).await?.ends(0, &["Succeeded: hello-operator.v0.1.0"]);
    let groups = user.cluster.list(kind::OPERATOR_GROUP, "hello", "").await?;
    assert_eq!(groups.iter().map(|it| &it["spec"]["targetNamespaces"]).collect::<Vec<_>>(), [&json!(["hello"])]);
    install(&[&old]).await?.succeeds().without_writing();

    install(&[&new]).await?.ends(0, &["Upgrading hello-operator from 0.1.0 to 0.2.0"]);
    let csvs = user.cluster.list(kind::CSV, "hello", "!olm.copiedFrom").await?;
    assert_eq!(csvs.iter().map(|it| text(it, "/metadata/name")).collect::<Vec<_>>(), ["hello-operator.v0.2.0"]);
    user.cluster
        .wait_for(kind::SERVICE_ACCOUNT, "hello", "hello-operator", |it| {
            items(it, "/metadata/ownerReferences").len() == 1
        })
        .await?;
    install(&[&old, &new]).await?.succeeds().without_writing();

    install(&[&old]).await?.ends(REFUSED, &["would be downgraded to 0.1.0", "--allow-downgrade"]).without_writing();
    install(&[&old, "--allow-downgrade"]).await?.ends(0, &["Succeeded: hello-operator.v0.1.0"]);
    assert_eq!(user.cluster.find(kind::CSV, "hello", "hello-operator.v0.2.0").await?, None);
    Ok(())
}

/// Installs watching only the user's own namespace, so that other tests see no copies.
pub async fn install(user: &User, args: &[&str]) -> Result<super::Run> {
    user.run(&[&["install", "--watch-namespaces", &user.namespace], args].concat()).await
}

#[tokio::test]
async fn further_objects_are_placed_skipped_and_pruned() -> Result<()> {
    let user = User::of("extras").await?;
    let app = "extras";
    let object = |api_version: &str, kind: &str, mut body: Value| {
        body["apiVersion"] = json!(api_version);
        body["kind"] = json!(kind);
        body["metadata"] = json!({"name": app});
        body
    };
    let subjects = json!([{"kind": "ServiceAccount", "name": app, "namespace": "placeholder"}]);
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": subjects});
    let objects = [
        olm::crd(app, &["v1"]),
        config_map("settings"),
        object(kind::CLUSTER_ROLE_BINDING.0, "ClusterRoleBinding", binding),
        object(PRIORITY_CLASS.0, "PriorityClass", json!({"value": 1})),
        object("networking.k8s.io/v1", "NetworkPolicy", json!({"spec": {"podSelector": {}}})),
        object("console.openshift.io/v1", "ConsoleLink", json!({"spec": {}})),
    ];
    // Published bundles have both of these flaws, and a catalog installs them.
    let container = format!("{}/template/spec/containers/0", olm::DEPLOYMENT_SPEC);
    let csv = olm::csv(app, "1.0.0")
        .set(&format!("{container}/env"), json!([{"name": "A", "value": 1}, {"name": "A", "value": 2}]))
        .set(&format!("{container}/colour"), json!("red"));
    let first = user.bundle(csv, &objects)?;
    install(&user, &[&first, "--timeout", "90s"])
        .await?
        .ends(0, &["warning: skipping ConsoleLink extras", "colour is not a known"]);
    install(&user, &[&first]).await?.succeeds().without_writing();
    let binding = user.cluster.get(kind::CLUSTER_ROLE_BINDING, "", app).await?;
    assert_eq!(binding["subjects"][0]["namespace"], app);
    let edited = user.cluster.patch(kind::CONFIG_MAP, app, "settings", json!({"data": {"mine": "too"}})).await?;

    install(&user, &[&user.bundle(olm::csv(app, "2.0.0"), &objects[..3])?]).await?.succeeds();
    assert_eq!(user.cluster.find(PRIORITY_CLASS, "", app).await?, None);
    user.cluster.wait_gone(Kind("networking.k8s.io/v1", "NetworkPolicy"), app, app).await?;
    assert_eq!(
        user.cluster.get(kind::CLUSTER_ROLE_BINDING, "", app).await?["metadata"]["uid"],
        binding["metadata"]["uid"]
    );
    assert_eq!(user.cluster.get(kind::CONFIG_MAP, app, "settings").await?["data"], edited["data"]);
    Ok(())
}

#[tokio::test]
async fn an_upgrade_keeps_the_live_conversion() -> Result<()> {
    let user = User::of("converting").await?;
    let app = "converting";
    let mut crd = olm::crd(app, &["v1", "v2"]);
    let client = json!({"service": {"name": "placeholder", "namespace": "system"}});
    crd["spec"]["conversion"] =
        json!({"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}});
    install(&user, &[&user.bundle(olm::csv(app, "1.0.0"), &[crd.clone()])?]).await?.succeeds();
    let name = "widgets.converting.example.com";
    let moved =
        json!({"spec": {"conversion": {"webhook": {"clientConfig": {"service": {"name": "real", "namespace": app}}}}}});
    let live = user.cluster.patch(kind::CRD, "", name, moved).await?;

    install(&user, &[&user.bundle(olm::csv(app, "2.0.0"), &[crd])?]).await?.succeeds();
    assert_eq!(user.cluster.get(kind::CRD, "", name).await?["spec"]["conversion"], live["spec"]["conversion"]);
    Ok(())
}

#[tokio::test]
async fn needs_are_listed_and_several_bundles_go_in_order() -> Result<()> {
    let user = User::of("needy").await?;
    let required = json!([{"name": "widgets.giving.example.com", "version": "v1", "kind": "Widget"}]);
    let csv = olm::csv("needy", "1.0.0").set("/spec/customresourcedefinitions/required", required);
    let needy = user.bundle(csv, &[olm::crd("needy", &["v1"])])?;
    std::fs::create_dir(format!("{needy}/metadata"))?;
    let dependency = json!({"type": "olm.package", "value": {"packageName": "giving", "version": ">=2.0.0"}});
    std::fs::write(format!("{needy}/metadata/dependencies.yaml"), json!({"dependencies": [dependency]}).to_string())?;
    let giving = |version| user.bundle(olm::csv("giving", version), &[olm::crd("giving", &["v1"])]);

    let api = "needs the API Widget (giving.example.com/v1)";
    let package = "needs the package giving >=2.0.0";
    install(&user, &[&needy]).await?.ends(REFUSED, &[api, package]).without_writing();
    install(&user, &[&needy, &giving("1.0.0")?]).await?.ends(REFUSED, &[package]).without_writing();
    let run = install(&user, &[&needy, &giving("2.0.0")?]).await?.ends(0, &["Succeeded: giving"]);
    assert!(run.text.find("Succeeded: giving") < run.text.find("Installing needy"), "{}", run.text);

    user.run(&["uninstall", "giving"])
        .await?
        .ends(REFUSED, &["needy.v1.0.0 in namespace needy requires giving;", "--ignore-dependents"])
        .without_writing();
    Ok(())
}

#[tokio::test]
async fn a_stuck_upgrade_ends_with_its_cause_and_can_be_taken_back() -> Result<()> {
    let user = User::of("stuck").await?;
    let app = "stuck";
    let good = user.version("1.0.0")?;
    install(&user, &[&good]).await?.succeeds();
    let bad = olm::csv(app, "2.0.0").image("example.test/broken:2");
    let bad = user.bundle(bad, &[olm::crd(app, &["v1"])])?;
    install(&user, &[&bad, "--timeout", "1s"]).await?.ends(TIMED_OUT, &["timed out"]);
    super::status::blocked_by(&user, "stuck.v2.0.0", "Pod", "broken:2").await?;
    install(&user, &[&bad, "--timeout", "1s"]).await?.ends(TIMED_OUT, &["ImagePullBackOff", "example.test/broken:2"]);

    install(&user, &[&good]).await?.ends(REFUSED, &["--allow-downgrade"]).without_writing();
    install(&user, &[&good, "--allow-downgrade"])
        .await?
        .ends(0, &["deleted   ClusterServiceVersion stuck/stuck.v2.0.0"]);
    let deployment = user.cluster.get(kind::DEPLOYMENT, app, app).await?;
    assert_eq!(text(&deployment, "/spec/template/spec/containers/0/image"), "example.test/pause:1.0.0");
    Ok(())
}

#[tokio::test]
async fn a_failed_operator_ends_the_wait_and_a_mended_bundle_replaces_it() -> Result<()> {
    let user = User::of("failing").await?;
    let app = "failing";
    let bundle = |image: &str| {
        let csv = olm::csv(app, "1.0.0").image(image).set(
            &format!("{}/progressDeadlineSeconds", olm::DEPLOYMENT_SPEC),
            json!(if image.contains("broken") { 1 } else { 600 }),
        );
        user.bundle(csv, &[olm::crd(app, &["v1"])])
    };
    install(&user, &[&bundle("example.test/broken:1")?]).await?.ends(FAILED, &["failing.v1.0.0 failed", "deadline"]);
    install(&user, &[&bundle("example.test/pause:1")?]).await?.ends(0, &["updated   ClusterServiceVersion"]);
    Ok(())
}

#[tokio::test]
async fn an_interrupted_install_resumes() -> Result<()> {
    let user = User::of("resumed").await?;
    let app = "resumed";
    let maps = (0..40).map(|index| config_map(&format!("part-{index}")));
    let objects: Vec<_> = [olm::crd(app, &["v1"])].into_iter().chain(maps).collect();
    // However far the first run gets, it cannot finish: the operator needs a CRD that only comes later.
    let required = json!([{"name": "widgets.late.example.com", "version": "v1", "kind": "Widget"}]);
    let bundle =
        user.bundle(olm::csv(app, "1.0.0").set("/spec/customresourcedefinitions/required", required), &objects)?;

    let mut first = user.command(&["install", &bundle, "--watch-namespaces", app, "--skip-needs"])?;
    let first = first.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    user.cluster.wait_for(kind::CSV, app, "resumed.v1.0.0", |_| true).await?;
    let pid = first.id().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed())).expect("it is running");
    rustix::process::kill_process(pid, rustix::process::Signal::INT)?;
    super::Run::from(first.wait_with_output().await?).ends(130, &["run the same command again"]);

    user.cluster.apply_crd(olm::crd("late", &["v1"])).await?;
    install(&user, &[&bundle, "--skip-needs"]).await?.succeeds();
    assert_eq!(user.cluster.list(kind::CONFIG_MAP, app, "olm.managed").await?.len(), 40);
    Ok(())
}
