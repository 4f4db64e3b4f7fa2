//! Upgrades that nobody watches: their rollback, and UpgradePolicies.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::FutureExt;
use serde_json::{Value, json};
use testbed::catalog::{Bundle, bundle};
use testbed::{Cluster, Kind, Workloads, condition, eventually, items, kind, text};

use super::command_line::{has, run};
use super::{App, Site, chain, object};

fn with_setting(bundle: Bundle, value: &str) -> Bundle {
    let mut settings = object("v1", "ConfigMap", "settings");
    settings["data"] = json!({"shipped": value, "edited": value});
    bundle.with(settings)
}

#[tokio::test]
async fn a_failed_upgrade_is_undone_and_a_policy_holds_what_it_says() -> Result<()> {
    let site = Site::start().await?;
    tokio::try_join!(
        all_that_a_bundle_shipped_goes_back_and_a_fix_follows(&site),
        the_command_line_goes_back_and_tries_again(&site),
        a_newer_crd_stays_if_objects_need_it(&site),
        a_denied_version_is_passed_and_a_new_right_waits(&site),
    )?;

    // A window that is two days away is closed in every time zone.
    let day = (k8s_openapi::jiff::Timestamp::now() + Duration::from_secs(48 * 3600)).strftime("%a").to_string();
    let app = site.app("night", &chain("night", &["1.0.0"])).await?;
    site.cluster.policy("night", json!({"windows": [{"days": [day], "from": "02:00", "to": "03:00"}]})).await?;
    app.subscribe("night", json!({}), &[]).await?;
    app.runs("night", "1.0.0").await?;
    app.publish(&chain("night", &["1.0.0", "1.1.0"])).await?;
    app.says("night", "UpgradeWithheld", "the window of UpgradePolicy night").await?;
    site.cluster.audit(site.operator.user())?.until_quiet(Duration::from_secs(6)).await?;
    site.cluster.delete(kind::UPGRADE_POLICY, "", "night").await?;
    app.runs("night", "1.1.0").await.map(drop)
}

async fn all_that_a_bundle_shipped_goes_back_and_a_fix_follows(site: &Site) -> Result<()> {
    let cluster = &site.cluster;
    let good = with_setting(bundle("undone", "1.0.0"), "old");
    let bad = with_setting(bundle("undone", "1.1.0").broken(), "new").with(object("v1", "ConfigMap", "added"));
    let app = site.app("undone", std::slice::from_ref(&good)).await?;
    cluster.policy("undone", json!({"rollback": {"after": "3s"}})).await?;
    app.subscribe("undone", json!({}), &[]).await?;
    app.runs("undone", "1.0.0").await?;
    cluster.patch(kind::CONFIG_MAP, "undone", "settings", json!({"data": {"edited": "mine"}})).await?;

    app.publish(&[good.clone(), bad.clone()]).await?;
    app.says("undone", "RolledBack", "undone.v1.1.0 was undone").await?;
    app.runs_alone("undone", "1.0.0").await?;
    let settings = cluster.get(kind::CONFIG_MAP, "undone", "settings").await?;
    assert_eq!(settings["data"], json!({"shipped": "old", "edited": "mine"}));
    cluster.wait_gone(kind::CONFIG_MAP, "undone", "added").await?;
    app.says("undone", "UpgradeWithheld", "upgrade --retry undone -n undone").await?;

    app.publish(&[good, bad, bundle("undone", "1.1.1")]).await?;
    let subscription = app.runs("undone", "1.1.1").await?;
    assert!(condition(&subscription, "RolledBack").is_null());
    Ok(())
}

async fn the_command_line_goes_back_and_tries_again(site: &Site) -> Result<()> {
    let cluster = &site.cluster;
    let app = site.app("manual", &chain("manual", &["1.0.0"])).await?;
    app.subscribe("manual", json!({}), &[]).await?;
    app.runs("manual", "1.0.0").await?;
    has(run(cluster, "rollback manual -n manual --yes", 4).await?, &["knows of no earlier version"]);
    app.publish(&chain("manual", &["1.0.0", "1.1.0"])).await?;
    app.runs_alone("manual", "1.1.0").await?;

    has(run(cluster, "rollback manual -n manual", 4).await?, &["not confirmed"]);
    has(run(cluster, "rollback manual -n manual --yes", 0).await?, &["manual.v1.0.0 is running again"]);
    let history: Value = run(cluster, "history manual -n manual -o json", 0).await?.parse()?;
    let outcomes: Vec<_> =
        items(&history, "/versions").iter().map(|it| (text(it, "/version"), text(it, "/outcome"))).collect();
    assert_eq!(outcomes, [("1.0.0", "Upgraded"), ("1.1.0", "RolledBack"), ("1.0.0", "Installed")]);
    app.says("manual", "UpgradeWithheld", "was rolled back").await?;
    let outdated: Value = run(cluster, "status --outdated -n manual -o json", 0).await?.parse()?;
    assert_eq!(
        (text(&outdated, "/subscriptions/0/latest"), text(&outdated, "/subscriptions/0/reason")),
        ("1.1.0", "RolledBack")
    );

    has(run(cluster, "upgrade manual -n manual --retry", 0).await?, &["manual.v1.1.0 is running"]);
    has(run(cluster, "status --outdated -n manual", 0).await?, &["No Subscription has a newer version"]);
    Ok(())
}

async fn a_newer_crd_stays_if_objects_need_it(site: &Site) -> Result<()> {
    let mut versions = chain("wider", &["1.0.0", "1.1.0"]);
    versions[0].objects[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = json!({"type": "object"});
    let app = site.app("wider", &versions[..1]).await?;
    app.subscribe("wider", json!({}), &[]).await?;
    app.runs("wider", "1.0.0").await?;
    app.publish(&versions).await?;
    app.runs_alone("wider", "1.1.0").await?;
    let widget = Kind("wider.example.com/v1", "Widget");
    let mut body = object(widget.0, widget.1, "one");
    body["spec"] = json!({"size": 1});
    site.cluster.create("wider", body).await?;

    run(&site.cluster, "rollback wider -n wider --yes", 0).await?;
    let touched = site.cluster.patch(widget, "wider", "one", json!({"metadata": {"labels": {"a": "b"}}})).await?;
    assert_eq!(touched["spec"], json!({"size": 1}));
    Ok(())
}

async fn a_denied_version_is_passed_and_a_new_right_waits(site: &Site) -> Result<()> {
    let mut versions = chain("ruled", &["1.0.0", "1.1.0", "1.1.1", "1.2.0"]);
    versions[3].csv["spec"]["install"]["spec"]["permissions"][0]["rules"][0]["resources"] = json!(["secrets"]);
    let deny = json!([{"package": "ruled", "versions": "1.1.0", "reason": "it loses orders"}]);
    site.cluster.policy("ruled", json!({"deny": deny, "approvalFor": ["NewRights"]})).await?;
    let app = site.app("ruled", &versions[..2]).await?;
    app.subscribe("ruled", json!({}), &[]).await?;
    app.runs("ruled", "1.0.0").await?;
    app.says("ruled", "UpgradeWithheld", "it loses orders").await?;
    let is_reported = |policy: &Value| text(policy, "/status/heldSubscriptions/0/reason") == "Denied";
    site.cluster.wait_for(kind::UPGRADE_POLICY, "", "ruled", is_reported).await?;

    app.publish(&versions).await?;
    let plan = app.waiting_plan("ruled", "1.2.0").await?;
    app.runs("ruled", "1.1.1").await?;
    let plans = site.cluster.list(kind::INSTALL_PLAN, "ruled", "").await?;
    assert!(plans.iter().all(|plan| text(plan, "/spec/clusterServiceVersionNames/0") != "ruled.v1.1.0"));
    app.approve(&plan).await?;
    app.runs("ruled", "1.2.0").await.map(drop)
}

#[tokio::test]
async fn after_a_kill_at_any_write_of_a_rollback_exactly_one_version_runs() -> Result<()> {
    let cluster = &Cluster::start_for_packages(Workloads::StatusOnly).await?;
    let (registry, proxy) = tokio::try_join!(cluster.registry(Ipv4Addr::LOCALHOST), cluster.proxy("catalog"))?;
    let _csv_role = cluster.olm_operator().start().await?;
    let launch = cluster.olm_operator().user("catalog").kubeconfig(&proxy.kubeconfig);
    let mut operator = launch.args(["--roles=catalog", "--pull=direct"]).start().await?;
    let mut audit = cluster.audit("catalog")?;

    // The loop ends with the first rollback that needs fewer writes than it is allowed.
    for writes in 1.. {
        let name = &format!("killed{writes}");
        let app = App { cluster, registry: &registry, name };
        cluster.namespace_with_group(name, json!({"targetNamespaces": [name]})).await?;
        app.publish(&[with_setting(bundle(name, "1.0.0"), "old"), with_setting(bundle(name, "1.1.0").broken(), "new")])
            .await?;
        app.subscribe(name, json!({"startingCSV": format!("{name}.v1.0.0")}), &[]).await?;
        cluster.wait_phase(name, &format!("{name}.v1.1.0"), "Installing").await?;
        audit.until_quiet(Duration::from_millis(300)).await?;

        let request = json!({"metadata": {"annotations": {"steward.dev/rollback": format!("{name}.v1.1.0")}}});
        let undoing = async {
            cluster.patch(kind::SUBSCRIPTION, name, name, request).await?;
            app.runs_alone(name, "1.0.0").await
        };
        let was_killed = tokio::select! {
            biased;
            () = proxy.halt_after(writes).boxed_local() => true,
            undone = undoing => undone.map(|()| false)?,
        };
        operator.kill();
        proxy.clear();
        operator.restart().await?;
        app.runs_alone(name, "1.0.0").await?;
        eventually("the old setting", async || {
            ensure!(cluster.get(kind::CONFIG_MAP, name, "settings").await?["data"]["shipped"] == "old");
            Ok(())
        })
        .await?;
        app.says(name, "UpgradeWithheld", "was rolled back").await?;
        if !was_killed {
            assert!(writes > 5, "a rollback of only {writes} writes cannot have had a plan");
            break;
        }
    }
    Ok(())
}
