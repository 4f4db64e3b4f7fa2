//! Values that the API server stores, but that ordinary types cannot hold, in every kind that the commands read.

use anyhow::Result;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::core::Request;
use serde_json::{Value, json};
use testbed::{Cluster, Kind, Workloads, kind, olm};

use super::{REFUSED, User, config_map, install::install, widget};

const FAR: &str = "9999-12-31T23:59:59Z";
const HOSTILE: &str = "a\u{1b}[2J\u{7}\u{202e}b";

fn deep() -> Value {
    (0..200).fold(json!(1), |inner, _| json!({"a": inner}))
}

/// A patch that leaves an object with one field manager, whose last write is far in the future.
fn far_manager(kind: Kind<'_>) -> Value {
    let manager = json!({
        "manager": "m", "operation": "Update", "apiVersion": kind.0, "time": FAR,
        "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:labels": {"f:any": {}}}},
    });
    json!({"metadata": {"managedFields": [manager]}})
}

/// Creates an object, or with a name patches it or its status, without decoding the answer.
async fn write(cluster: &Cluster, kind: Kind<'_>, namespace: &str, name: Option<&str>, body: Value) -> Result<()> {
    let requests = Request::new(cluster.api(kind, namespace).resource_url());
    let params = PatchParams::default();
    let is_status = body.get("status").is_some();
    let request = match name {
        Some(name) if is_status => requests.patch_subresource("status", name, &params, &Patch::Merge(body))?,
        Some(name) => requests.patch(name, &params, &Patch::Merge(body))?,
        None => requests.create(&PostParams::default(), body.to_string().into_bytes())?,
    };
    cluster.client().request_text(request).await?;
    Ok(())
}

#[tokio::test]
async fn odd_objects_neither_stop_a_command_nor_hide_from_it() -> Result<()> {
    // Other tests could not list these objects.
    let cluster = &Cluster::start_with(Workloads::StatusOnly).await?;
    cluster.apply_crds("deploy/crds/olm").await?;
    let _controller = cluster.olm_operator().start().await?;
    let user = User { cluster: cluster.clone(), namespace: "plain".into() };
    let app = "plain";
    let bundle = |version, crd| user.bundle(olm::csv(app, version), &[crd, config_map("settings")]);
    let widgets = Kind("plain.example.com/v1", "Widget");
    install(&user, &[&bundle("1.0.0", olm::crd(app, &["v1"]))?]).await?.succeeds();

    // A neighbour that needs the operator's API, and whose CSV is odd in every way.
    cluster.create_namespace("odd").await?;
    let required = json!([{"name": "widgets.plain.example.com", "version": "v1", "kind": "Widget"}]);
    let odd = olm::csv("odd", "1.0.0")
        .set("/spec/version", json!(format!("99999999999999999999.0.0{HOSTILE}")))
        .set("/spec/customresourcedefinitions", json!({"required": required}))
        .set(&format!("{}/template/metadata/deep", olm::DEPLOYMENT_SPEC), deep())
        .set(&format!("{}/template/spec/huge", olm::DEPLOYMENT_SPEC), json!(1e308));
    write(cluster, kind::CSV, "odd", None, odd.body).await?;
    let status = json!({"status": {"phase": "Sideways", "reason": HOSTILE, "message": HOSTILE, "lastUpdateTime": FAR}});
    write(cluster, kind::CSV, "odd", Some("odd.v1.0.0"), status).await?;
    let listed = user.run(&["status", "-A"]).await?;
    let listed =
        listed.ends(0, &["plain.v1.0.0", r"0.0a\u{1b}[2J", "warning: odd.v1.0.0 in namespace odd cannot be read"]);
    assert!(!listed.text.contains(['\u{1b}', '\u{7}', '\u{202e}']), "{:?}", listed.text);
    assert_eq!(listed.text.matches("warning").count(), 1, "{}", listed.text);
    user.run(&["status", app]).await?.ends(0, &["Nothing blocks it."]);
    user.run(&["uninstall", app]).await?.ends(REFUSED, &["odd.v1.0.0 in namespace odd requires widgets."]);

    // A Subscription and a group keep their meaning with a far date in their status.
    let spec = json!({"name": app, "source": "catalog", "sourceNamespace": "olm"});
    let subscription =
        json!({"apiVersion": kind::SUBSCRIPTION.0, "kind": "Subscription", "metadata": {"name": "s"}, "spec": spec});
    cluster.create(app, subscription).await?;
    write(cluster, kind::SUBSCRIPTION, app, Some("s"), json!({"status": {"lastUpdated": FAR}})).await?;
    write(cluster, kind::OPERATOR_GROUP, app, Some("plain"), json!({"status": {"lastUpdated": FAR}})).await?;
    let second = bundle("2.0.0", olm::crd(app, &["v1"]))?;
    let rehearsed = user.run(&["install", &second, "--dry-run"]).await?;
    rehearsed.ends(REFUSED, &["the Subscription plain/s manages"]);
    user.run(&["uninstall", app, "--ignore-dependents"]).await?.ends(REFUSED, &["the Subscription plain/s manages"]);
    let subscriptions = Request::new(cluster.api(kind::SUBSCRIPTION, app).resource_url());
    cluster.client().request_text(subscriptions.delete("s", &DeleteParams::default())?).await?;
    user.run(&["install", &second, "--dry-run"]).await?.ends(0, &["watching namespace plain"]);

    // The operator's own objects, with a far date among their field managers and a name that is no path.
    let objects = [
        (kind::CONFIG_MAP, app, "settings"),
        (kind::SERVICE_ACCOUNT, app, app),
        (kind::NAMESPACE, "", app),
        (kind::CRD, "", "widgets.plain.example.com"),
        (kind::OPERATOR, "", "plain.plain"),
    ];
    for (kind, namespace, name) in objects {
        write(cluster, kind, namespace, Some(name), far_manager(kind)).await?;
    }
    let labels = json!({"olm.managed": "true", "operators.coreos.com/plain.plain": ""});
    let metadata = json!({"name": format!("what? #{HOSTILE}"), "labels": labels});
    cluster.create(app, json!({"apiVersion": kind::ROLE.0, "kind": "Role", "metadata": metadata})).await?;
    write(cluster, widgets, app, None, widget(app, json!({"deep": deep(), "huge": u64::MAX, "when": FAR}))).await?;
    install(&user, &[&second, "--timeout", "90s"]).await?.succeeds();
    // This comes after the last rollout, since the testbed could not make such a Deployment ready.
    write(cluster, kind::DEPLOYMENT, app, Some(app), far_manager(kind::DEPLOYMENT)).await?;
    user.run(&["status", app]).await?.ends(0, &["plain.v2.0.0 in namespace plain: Succeeded", "Nothing blocks it."]);

    let mut stricter = olm::crd(app, &["v1"]);
    stricter["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["required"] = json!(["spec"]);
    let said = ["cannot be checked (reading Widget plain/one: recursion limit"];
    install(&user, &[&bundle("3.0.0", stricter)?]).await?.ends(REFUSED, &said).without_writing();

    let said = [r"deleted   Role plain/what? #a\u{1b}", "kept      Namespace plain, as it holds Widget plain/one"];
    user.run(&["uninstall", app, "--ignore-dependents"]).await?.ends(0, &said);
    let rest = user.run(&["uninstall", app, "--ignore-dependents", "--delete-crds", "--yes"]).await?;
    rest.ends(0, &["  1 object(s) of widgets.plain.example.com", "deleted   Namespace plain"]);
    user.in_namespace("odd").run(&["uninstall", "odd"]).await?.ends(0, &["deleted   ClusterServiceVersion odd/"]);
    Ok(())
}
