//! The API of PackageManifests, through the API server and past it.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use hyper_util::rt::TokioIo;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde_json::{Value, json};
use testbed::catalog::{GLOBAL, bundle};
use testbed::{Kind, eventually, items, kind, text};
use tokio_tungstenite::{WebSocketStream, tungstenite::protocol::Role};

use super::{Site, chain};

const MANIFEST: Kind = Kind("packages.operators.coreos.com/v1", "PackageManifest");
const PATH: &str = "/apis/packages.operators.coreos.com/v1/namespaces/team/packagemanifests";

#[tokio::test]
async fn packages_are_served_as_an_aggregated_api_to_those_who_may_see_them() -> Result<()> {
    let site = Site::start().await?;
    let cluster = &site.cluster;
    let app = site.app("team", &chain("both", &["2.0.0"])).await?;
    let global = site
        .registry
        .publish("global", &[chain("both", &["1.0.0", "1.1.0"]), chain("only", &["1.0.0"])].concat())
        .await?;
    cluster.offer(GLOBAL, "main", &global).await?;

    let head = |manifest: &Value| text(manifest, "/status/channels/0/currentCSV").to_owned();
    assert_eq!(head(&cluster.get(MANIFEST, "team", "both").await?), "both.v2.0.0", "the local source comes first");
    let elsewhere = cluster.get(MANIFEST, "default", "both").await?;
    assert_eq!((head(&elsewhere).as_str(), items(&elsewhere, "/status/channels/0/entries").len()), ("both.v1.1.0", 2));
    assert_eq!(cluster.list(MANIFEST, "team", "catalog-namespace in (olm)").await?.len(), 2);
    let table = cluster.kubectl(&["get", "packagemanifests", "-n", "team", "--chunk-size=1"]).await?;
    assert_eq!(
        table.lines().filter_map(|line| line.split(' ').next()).collect::<Vec<_>>(),
        ["NAME", "both", "both", "only"]
    );
    assert!(cluster.kubectl(&["get", "--raw", &format!("{PATH}/only/icon")]).await?.starts_with("<svg"));
    let explained =
        eventually("OpenAPI", async || cluster.kubectl(&["explain", "packagemanifests.status"]).await).await?;
    assert!(explained.contains("defaultChannel"), "{explained}");

    let api = cluster.api(MANIFEST, "team");
    let page = api.list(&ListParams::default().limit(1)).await?.metadata;
    let mut events =
        api.watch(&WatchParams::default(), &page.resource_version.context("it has no version")?).await?.boxed();
    app.publish(&[bundle("both", "2.0.0"), bundle("new", "1.0.0")]).await?;
    while !matches!(events.try_next().await?.context("the watch ended")?, WatchEvent::Added(new) if new.metadata.name.as_deref() == Some("new"))
    {
    }
    let continued = api.list(&ListParams { continue_token: page.continue_, ..ListParams::default() }).await;
    assert!(matches!(&continued, Err(kube::Error::Api(status)) if status.code == 410), "{continued:?}");

    app.publish(&[bundle("both", "2.0.0")]).await?;
    let gone = loop {
        if let WatchEvent::Deleted(gone) = events.try_next().await?.context("the watch ended")? {
            break gone;
        }
    };
    let status = &gone.data["status"];
    assert_eq!([&status["packageName"], &status["catalogSourceNamespace"]], ["new", "team"]);
    let version = gone.metadata.resource_version.context("the event has no version")?;
    assert!(version.parse::<u64>().is_err(), "clients expect a number to rise, which {version} need not");

    a_metadata_watch_has_a_metadata_bookmark(&site).await?;
    a_watch_can_use_a_websocket(&site).await?;
    lists_work_beside_more_watches_than_the_limit(&site).await?;
    a_caller_without_rights_gets_nothing(&site).await?;
    cluster.delete(kind::NAMESPACE, "", "team").await?;
    cluster.wait_gone(kind::NAMESPACE, "", "team").await?;
    cluster.delete(kind::CLUSTER_ROLE, "", "packages").await?;
    cluster.wait_gone(kind::API_SERVICE, "", "v1.packages.operators.coreos.com").await
}

async fn a_metadata_watch_has_a_metadata_bookmark(site: &Site) -> Result<()> {
    let query = "watch=true&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan";
    let request = http::Request::get(format!("{PATH}?{query}&timeoutSeconds=1"))
        .header("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1");
    let lines = site.cluster.client().request_text(request.body(Vec::new())?).await?;
    let bookmark: Value = lines.lines().last().context("there is no event")?.parse()?;
    assert_eq!([&bookmark["type"], &bookmark["object"]["kind"]], ["BOOKMARK", "PartialObjectMetadata"]);
    Ok(())
}

async fn a_watch_can_use_a_websocket(site: &Site) -> Result<()> {
    let request = http::Request::get(format!("{PATH}?watch=true"))
        .header("Connection", "Upgrade")
        .header("Upgrade", "websocket")
        .header("Sec-WebSocket-Version", "13")
        .header("Sec-WebSocket-Key", "MDEyMzQ1Njc4OWFiY2RlZg==");
    let response = site.cluster.client().send(request.body(Vec::new().into())?).await?;
    assert_eq!(response.status(), 101);
    let upgraded = TokioIo::new(hyper::upgrade::on(response).await?);
    let mut socket = WebSocketStream::from_raw_socket(upgraded, Role::Client, None).await;
    let event: Value = socket.try_next().await?.context("there is no event")?.to_text()?.parse()?;
    assert_eq!([&event["type"], &event["object"]["metadata"]["name"]], ["ADDED", "both"]);
    Ok(socket.close(None).await?)
}

/// Argo CD opens a watch in each namespace that it manages. No namespace can be deleted while this API is down.
async fn lists_work_beside_more_watches_than_the_limit(site: &Site) -> Result<()> {
    let mut open_files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    open_files.current = open_files.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, open_files)?;
    let client = site.cluster.client();
    let mut watches = Vec::new();
    loop {
        let request = http::Request::get(format!("{PATH}?watch=true&fieldSelector=metadata.name%3Dnone"));
        let response = client.send(request.body(Vec::new().into())?).await?;
        if response.status() == 429 {
            break;
        }
        assert!(response.status() == 200 && watches.len() < 2000, "{} after {}", response.status(), watches.len());
        watches.push(response);
    }
    assert!(watches.len() > 1000, "only {} watches were taken", watches.len());
    assert_eq!(site.cluster.list(MANIFEST, "team", "").await?.len(), 3);
    Ok(())
}

/// The API server would stop such a caller itself, so these requests go straight to our port.
async fn a_caller_without_rights_gets_nothing(site: &Site) -> Result<()> {
    let cluster = &site.cluster;
    let registered = cluster.get(kind::API_SERVICE, "", "v1.packages.operators.coreos.com").await?;
    let url = format!("https://127.0.0.1:{}{PATH}", registered["spec"]["service"]["port"]);
    let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build()?;
    let claiming = || client.get(&url).header("X-Remote-User", "admin").header("X-Remote-Group", "system:masters");
    assert_eq!(claiming().send().await?.status(), 403, "only the front proxy may say who is calling");
    let discovery = url.replace("/namespaces/team/packagemanifests", "");
    assert_eq!(client.get(discovery).send().await?.status(), 403, "discovery is reviewed unless it is proxied");
    assert_eq!(claiming().bearer_auth("made-up").send().await?.status(), 401);

    for account in ["nobody", "viewer"] {
        cluster.create("team", super::object("v1", "ServiceAccount", account)).await?;
    }
    let mut role = super::object(kind::ROLE.0, "Role", "viewer");
    role["rules"] =
        json!([{"apiGroups": ["packages.operators.coreos.com"], "resources": ["packagemanifests"], "verbs": ["list"]}]);
    cluster.create("team", role).await?;
    cluster
        .kubectl(&["create", "rolebinding", "viewer", "-n", "team", "--role=viewer", "--serviceaccount=team:viewer"])
        .await?;
    let viewer = cluster.token("team", "viewer").await?;
    eventually("the viewer's list", async || {
        Ok(client.get(&url).bearer_auth(&viewer).send().await?.error_for_status()?)
    })
    .await?;
    assert_eq!(claiming().bearer_auth(cluster.token("team", "nobody").await?).send().await?.status(), 403);
    assert_eq!(client.get(url.replace("/namespaces/team", "")).bearer_auth(&viewer).send().await?.status(), 403);

    // A user's certificate comes from the same authority as the front proxy's here, and has only another name.
    let user = testbed::client(&cluster.kubeconfig_without_rights("user")?).await?;
    let mut audit = cluster.audit("olm-operator")?;
    user.list_api_group_resources(MANIFEST.0).await?;
    let reviews = audit.take()?.only(|request| request.resource == "subjectaccessreviews");
    assert_eq!(reviews.count(), 0, "the API server has allowed this discovery already: {reviews}");
    let refused = user.request_text(http::Request::get(PATH).body(Vec::new())?).await;
    assert!(matches!(&refused, Err(kube::Error::Api(status)) if status.code == 403), "{refused:?}");
    Ok(())
}
