//! What an upgrade through a Subscription keeps, and what it leaves alone.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::catalog::{Bundle, bundle};
use testbed::{Kind, items, kind, paths, text};

use super::{App, Site, chain, manual_approval, object};

#[tokio::test]
async fn an_upgrade_loses_nothing_and_takes_nothing_from_others() -> Result<()> {
    let site = Site::start().await?;
    tokio::try_join!(
        edits_stay_and_a_binding_changes_its_role(&site),
        somebody_elses_secret_holds_the_install_and_a_prepared_account_is_used(&site),
        a_refused_crd_leaves_the_running_version_in_charge(&site),
        crds_wait_until_the_operator_allows_its_upgrade(&site),
        questions_are_answered_before_a_change(&site),
        harm_that_arises_after_the_review_stops_an_approved_plan(&site),
        an_account_that_lacks_a_right_leaves_no_half_of_an_upgrade(&site),
        a_secret_in_a_finished_plan_of_upstreams_is_moved_out(&site),
    )?;
    Ok(())
}

fn secret(name: &str, values: Value) -> Value {
    let mut secret = object("v1", "Secret", name);
    secret["stringData"] = values;
    secret
}

fn with_schema(mut bundle: Bundle, size: Value) -> Bundle {
    let spec = json!({"type": "object", "properties": {"size": size}});
    bundle.objects[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": spec}});
    bundle
}

impl App<'_> {
    /// Waits until any condition of the app's Subscription has these words, and returns the Subscription.
    async fn mentions(&self, words: &str) -> Result<Value> {
        let has_words =
            |it: &Value| items(it, "/status/conditions").iter().any(|it| text(it, "/message").contains(words));
        self.cluster.wait_for(kind::SUBSCRIPTION, self.name, self.name, has_words).await
    }

    async fn crd_generation(&self) -> Result<Value> {
        let crd = self.cluster.get(kind::CRD, "", &format!("widgets.{}.example.com", self.name)).await?;
        Ok(crd["metadata"]["generation"].clone())
    }
}

async fn edits_stay_and_a_binding_changes_its_role(site: &Site) -> Result<()> {
    let release = |version, placeholder, role| {
        let mut binding = object(kind::CLUSTER_ROLE.0, "ClusterRoleBinding", "edits");
        binding["roleRef"] = json!({"kind": "ClusterRole", "name": role});
        binding["subjects"] = json!([{"kind": "ServiceAccount", "name": "edits", "namespace": "author-system"}]);
        bundle("edits", version)
            .with(secret("login", json!({"password": placeholder, "mode": placeholder})))
            .with(binding)
    };
    let first = release("1.0.0", "1", "view");
    let app = site.app("edits", std::slice::from_ref(&first)).await?;
    app.subscribe("edits", json!({}), &[("on-delete", "uninstall")]).await?;
    app.runs("edits", "1.0.0").await?;
    site.cluster.patch(kind::SECRET, "edits", "login", json!({"stringData": {"password": "9"}})).await?;

    app.publish(&[first, release("1.1.0", "2", "edit")]).await?;
    app.runs("edits", "1.1.0").await?;
    // In base64, 9 and 2 are OQ== and Mg==.
    assert_eq!(
        site.cluster.get(kind::SECRET, "edits", "login").await?["data"],
        json!({"password": "OQ==", "mode": "Mg=="})
    );
    let binding = site.cluster.get(kind::CLUSTER_ROLE_BINDING, "", "edits").await?;
    assert_eq!([text(&binding, "/roleRef/name"), text(&binding, "/subjects/0/namespace")], ["edit", "edits"]);

    // What the role `view` can read has an empty entry where the bundle has its Secret.
    let unpacked = site.cluster.list(kind::CONFIG_MAP, "edits", "olm.managed").await?;
    assert!(!unpacked.is_empty());
    for config_map in unpacked {
        let entries = config_map["binaryData"].as_object().into_iter().flatten();
        assert_eq!(entries.filter(|(_, entry)| *entry == "").count(), 1, "{config_map}");
    }

    // Both versions have carried the binding, so neither CSV takes it along.
    site.cluster.delete(kind::SUBSCRIPTION, "edits", "edits").await?;
    site.cluster.wait_gone(kind::CLUSTER_ROLE_BINDING, "", "edits").await?;
    site.cluster.wait_gone(kind::CSV, "edits", "edits.v1.1.0").await?;
    let login = site.cluster.get(kind::SECRET, "edits", "login").await?;
    assert_eq!((text(&login, "/data/password"), items(&login, "/metadata/ownerReferences").len()), ("OQ==", 0));
    Ok(())
}

async fn somebody_elses_secret_holds_the_install_and_a_prepared_account_is_used(site: &Site) -> Result<()> {
    let app = site.app("theirs", &[bundle("theirs", "1.0.0").with(secret("login", json!({"a": "1"})))]).await?;
    let login = site.cluster.create("theirs", secret("login", json!({"a": "9"}))).await?;
    let account = site.cluster.create("theirs", object("v1", "ServiceAccount", "theirs")).await?;
    app.subscribe("theirs", json!({}), &[]).await?;
    app.mentions("Secret theirs/login exists, and is not part of this operator").await?;
    assert_eq!(app.names(kind::CSV).await?, [] as [&str; 0]);
    assert_eq!(site.cluster.get(kind::SECRET, "theirs", "login").await?, login);

    app.subscribe("theirs", json!({}), &[("take-ownership", "theirs.v1.0.0")]).await?;
    app.runs("theirs", "1.0.0").await?;
    assert_eq!(site.cluster.get(kind::SECRET, "theirs", "login").await?["data"]["a"], "MQ==");
    assert_eq!(site.cluster.get(kind::SERVICE_ACCOUNT, "theirs", "theirs").await?, account);
    Ok(())
}

async fn a_refused_crd_leaves_the_running_version_in_charge(site: &Site) -> Result<()> {
    let cluster = &site.cluster;
    let first = with_schema(bundle("refused", "1.0.0"), json!({"type": "integer"}));
    let app = site.app("refused", std::slice::from_ref(&first)).await?;
    app.subscribe("refused", json!({}), &[]).await?;
    app.runs("refused", "1.0.0").await?;
    let widget = Kind("refused.example.com/v1", "Widget");
    let mut body = object(widget.0, widget.1, "merger-plans");
    body["spec"] = json!({"size": 100});
    cluster.create_namespace("finance").await?;
    cluster.create("finance", body).await?;

    let strict = with_schema(bundle("refused", "1.1.0"), json!({"type": "integer", "maximum": 10}));
    app.publish(&[first, strict.with(object("v1", "ConfigMap", "new"))]).await?;
    let subscription =
        app.mentions("1 object(s) outside this namespace: updated validation is too restrictive").await?;
    assert!(!subscription.to_string().contains("merger-plans"));
    assert_eq!(app.names(kind::CSV).await?, ["refused.v1.0.0"]);
    assert_eq!(cluster.find(kind::CONFIG_MAP, "refused", "new").await?, None);
    assert_eq!(app.crd_generation().await?, 1);
    let before = cluster.get(kind::DEPLOYMENT, "refused", "refused").await?;
    cluster.delete(kind::DEPLOYMENT, "refused", "refused").await?;
    let is_another = |it: &Value| it["metadata"]["uid"] != before["metadata"]["uid"];
    cluster.wait_for(kind::DEPLOYMENT, "refused", "refused", is_another).await?;
    cluster.wait_phase("refused", "refused.v1.0.0", "Succeeded").await?;

    cluster.delete(widget, "finance", "merger-plans").await?;
    app.runs("refused", "1.1.0").await.map(drop)
}

async fn harm_that_arises_after_the_review_stops_an_approved_plan(site: &Site) -> Result<()> {
    let first = with_schema(bundle("late", "1.0.0"), json!({"type": "integer"}));
    let app = site.app("late", std::slice::from_ref(&first)).await?;
    app.subscribe("late", json!({}), &[]).await?;
    app.runs("late", "1.0.0").await?;
    app.subscribe("late", manual_approval(), &[]).await?;
    let ruled = json!({"type": "integer", "x-kubernetes-validations": [{"rule": "self < 10"}]});
    app.publish(&[first, with_schema(bundle("late", "1.1.0"), ruled)]).await?;
    let plan = app.waiting_plan("late", "1.1.0").await?;

    let widget = Kind("late.example.com/v1", "Widget");
    let mut body = object(widget.0, widget.1, "large");
    body["spec"] = json!({"size": 100});
    site.cluster.create("late", body).await?;
    app.approve(&plan).await?;
    app.mentions("must meet the rule self < 10").await?;
    assert_eq!(app.crd_generation().await?, 1);
    site.cluster.wait_phase("late", "late.v1.0.0", "Succeeded").await.map(drop)
}

async fn an_account_that_lacks_a_right_leaves_no_half_of_an_upgrade(site: &Site) -> Result<()> {
    let cluster = &site.cluster;
    let release = |version| {
        let mut settings = object("v1", "ConfigMap", "settings");
        settings["data"] = json!({"release": version});
        bundle("scoped", version).with(settings)
    };
    let app = site.app("scoped", &[release("1.0.0")]).await?;
    let grant = async |resources: &[&str]| {
        let groups = ["operators.coreos.com", "apiextensions.k8s.io", "rbac.authorization.k8s.io", "apps"];
        let mut role = object(kind::CLUSTER_ROLE.0, "ClusterRole", "scoped-installer");
        role["rules"] = json!([
            {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
            {"apiGroups": [""], "resources": resources, "verbs": ["*"]},
        ]);
        cluster.apply("", role).await
    };
    grant(&["configmaps", "serviceaccounts"]).await?;
    cluster.create("scoped", object("v1", "ServiceAccount", "installer")).await?;
    let bind =
        "create clusterrolebinding scoped-installer --clusterrole=scoped-installer --serviceaccount=scoped:installer";
    cluster.kubectl(&bind.split(' ').collect::<Vec<_>>()).await?;
    app.scope_to("installer").await?;
    app.subscribe("scoped", json!({}), &[]).await?;
    app.runs("scoped", "1.0.0").await?;

    let mut service = object("v1", "Service", "web");
    service["spec"] = json!({"ports": [{"port": 80}]});
    app.publish(&[release("1.0.0"), release("1.1.0").with(service)]).await?;
    app.mentions("services").await?;
    assert_eq!(cluster.get(kind::CONFIG_MAP, "scoped", "settings").await?["data"]["release"], "1.0.0");
    cluster.wait_phase("scoped", "scoped.v1.0.0", "Succeeded").await?;
    grant(&["configmaps", "serviceaccounts", "services"]).await?;
    app.runs("scoped", "1.1.0").await.map(drop)
}

async fn a_secret_in_a_finished_plan_of_upstreams_is_moved_out(site: &Site) -> Result<()> {
    let app = site.app("inherited", &chain("inherited", &["1.0.0"])).await?;
    app.subscribe("inherited", json!({}), &[]).await?;
    let subscription = app.runs("inherited", "1.0.0").await?;
    let name = text(&subscription, "/status/installPlanRef/name");
    let is_complete = |plan: &Value| plan["status"]["phase"] == "Complete";
    let plan = site.cluster.wait_for(kind::INSTALL_PLAN, "inherited", name, is_complete).await?;

    let mut steps = items(&plan, "/status/plan").to_vec();
    let manifest = secret("login", json!({"password": "hunter2"})).to_string();
    let resource = json!({
        "group": "", "version": "v1", "kind": "BundleSecret", "name": "login", "manifest": manifest,
        "sourceName": "main", "sourceNamespace": "inherited",
    });
    steps.push(json!({"resolving": "inherited.v1.0.0", "status": "Created", "resource": resource}));
    site.cluster.set_status(kind::INSTALL_PLAN, "inherited", name, json!({"plan": steps})).await?;
    let hides_it =
        |plan: &Value| items(plan, "/status/plan").len() == steps.len() && !plan.to_string().contains("hunter2");
    site.cluster.wait_for(kind::INSTALL_PLAN, "inherited", name, hides_it).await.map(drop)
}

async fn crds_wait_until_the_operator_allows_its_upgrade(site: &Site) -> Result<()> {
    let app = site.app("busy", &chain("busy", &["1.0.0"])).await?;
    app.subscribe("busy", json!({}), &[]).await?;
    app.runs("busy", "1.0.0").await?;
    let condition = Kind("operators.coreos.com/v2", "OperatorCondition");
    let hold = json!([{"type": "Upgradeable", "status": "False", "reason": "Busy", "message": "migrating"}]);
    site.cluster.wait_for(condition, "busy", "busy.v1.0.0", |_| true).await?;
    site.cluster.patch(condition, "busy", "busy.v1.0.0", json!({"spec": {"overrides": hold}})).await?;

    app.publish(&[bundle("busy", "1.0.0"), with_schema(bundle("busy", "1.1.0"), json!({"type": "integer"}))]).await?;
    let is_held = |csv: &Value| csv["status"]["reason"] == "OperatorConditionNotUpgradeable";
    site.cluster.wait_for(kind::CSV, "busy", "busy.v1.1.0", is_held).await?;
    assert_eq!(app.crd_generation().await?, 1);

    site.cluster.patch(condition, "busy", "busy.v1.0.0", json!({"spec": {"overrides": null}})).await?;
    app.runs("busy", "1.1.0").await?;
    assert_eq!(app.crd_generation().await?, 2);
    Ok(())
}

async fn questions_are_answered_before_a_change(site: &Site) -> Result<()> {
    let run = async |line: &str| {
        let output = site.cluster.command(paths::binary("olm-operator")?).args(line.split(' ')).output().await?;
        anyhow::ensure!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    };
    let mut versions = chain("asked", &["1.0.0", "1.1.0", "1.2.0"]);
    versions[0].csv["metadata"]["annotations"]["operatorhub.io/ui-metadata-max-k8s-version"] = json!("1.40");
    versions[1].objects.push(object("v1", "ConfigMap", "passing"));
    let image = site.registry.publish("asked", &versions).await?;
    let between = format!("diff asked --catalog {image} --from 1.0 --to asked.v1.2.0 -o");
    let diff: Value = run(&format!("{between} json")).await?.parse()?;
    let steps: Vec<_> = items(&diff, "/steps").iter().map(|step| text(step, "/differences/0/text")).collect();
    assert_eq!(steps, ["adds ConfigMap passing", "removes ConfigMap passing"]);
    assert_eq!(text(&diff, "/differences/0/text"), "runs example.test/pause:1.2.0");
    assert!(run(&format!("{between} markdown")).await?.contains("| images | runs `example.test/pause:1.2.0` |"));

    let app = site.app("asked", &versions[..1]).await?;
    app.subscribe("asked", json!({}), &[]).await?;
    app.runs("asked", "1.0.0").await?;
    let status: Value = run("status -A --kube-version 1.41 -o json").await?.parse()?;
    assert_eq!(items(&status, "/operators").iter().map(|it| text(it, "/name")).collect::<Vec<_>>(), ["asked.v1.0.0"]);

    let completer = site.cluster.sandbox().dir().join("kubectl_complete-olm");
    std::os::unix::fs::symlink(paths::binary("olm-operator")?, &completer)?;
    for line in ["status -n aske", "install -n asked aske", "rollback --namespace=asked "] {
        let offered = testbed::output(site.cluster.command(&completer).args(line.split(' '))).await?;
        assert_eq!(
            offered.lines().filter(|line| !line.starts_with('-')).collect::<Vec<_>>(),
            ["asked", ":4"],
            "{line}"
        );
    }

    app.subscribe("asked", manual_approval(), &[]).await?;
    app.publish(&versions).await?;
    let waits = |it: &Value| {
        items(it, "/status/conditions")
            .iter()
            .any(|it| it["type"] == "InstallPlanPending" && it["reason"] == "RequiresApproval")
    };
    site.cluster.wait_for(kind::SUBSCRIPTION, "asked", "asked", waits).await?;
    let diff: Value = run("diff -A -o json").await?.parse()?;
    assert_eq!(text(&diff, "/plans/0/namespace"), "asked");
    assert_eq!(text(&diff, "/plans/0/changes/0/differences/0/text"), "adds ConfigMap passing");
    Ok(())
}
