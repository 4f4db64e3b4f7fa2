//! A catalog role that is killed, whose replies are lost, whose catalogs misbehave, or that has a rival.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::FutureExt;
use olm_catalog::{Keep, Reader};
use serde_json::{Value, json};
use testbed::catalog::{self, GLOBAL, bundle};
use testbed::{Cluster, Kind, Mishap, Workloads, condition, consistently, eventually, items, kind, olm, text};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

const ROLE: [&str; 2] = ["--roles=catalog", "--pull=direct"];

/// Serves a shop and its database over gRPC, and returns the address.
async fn serve(cluster: &Cluster) -> Result<(String, catalog::Registry)> {
    let registry = cluster.registry(Ipv4Addr::LOCALHOST).await?;
    let bundles = [bundle("database", "1.0.0"), bundle("shop", "1.0.0").needs("database")];
    registry.publish("unused", &bundles).await?;
    let mut reader = Reader::new(Keep::Everything);
    reader.read("catalog.json", catalog::catalog(&registry.address, &bundles).as_bytes())?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string();
    tokio::spawn(olm_catalog::grpc::serve(Arc::new(reader.finish()?), listener, std::future::pending()));
    Ok((address, registry))
}

async fn subscribe(cluster: &Cluster, namespace: &str) -> Result<()> {
    cluster.namespace_with_group(namespace, json!({"targetNamespaces": [namespace]})).await?;
    cluster.wait_for(kind::OPERATOR_GROUP, namespace, "group", |group| group["status"].is_object()).await?;
    cluster.subscribe(namespace, "shop", json!({})).await
}

async fn is_installed_once(cluster: &Cluster, namespace: &str) -> Result<()> {
    let subscription = cluster.wait_ready(namespace, "shop", "1.0.0").await?;
    let is_ready = |it: &Value| condition(it, "Ready")["status"] == "True";
    cluster.wait_for(kind::SUBSCRIPTION, namespace, "database-stable-main-olm", is_ready).await?;
    let plans = cluster.list(kind::INSTALL_PLAN, namespace, "").await?;
    ensure!(plans.len() == 1, "{namespace} has {} plans", plans.len());
    assert_eq!(plans[0]["metadata"]["name"], subscription["status"]["installPlanRef"]["name"]);
    let steps = items(&plans[0], "/status/plan");
    assert!(
        steps.len() == 11 && steps.iter().all(|step| matches!(text(step, "/status"), "Created" | "Present")),
        "{steps:?}"
    );
    Ok(())
}

#[tokio::test]
async fn a_kill_or_a_lost_reply_at_any_write_makes_no_second_plan_and_loses_no_step() -> Result<()> {
    let cluster = Cluster::start_for_packages(Workloads::StatusOnly).await?;
    let ((address, _registry), proxy) = tokio::try_join!(serve(&cluster), cluster.proxy("catalog"))?;
    let _csv_role = cluster.olm_operator().start().await?;
    let mut operator = cluster.olm_operator().user("catalog").kubeconfig(&proxy.kubeconfig).args(ROLE).start().await?;
    cluster.source(GLOBAL, "main", json!({"address": address})).await?;
    let mut audit = cluster.audit("catalog")?;

    // The plan, its Subscription and its steps, the eleven steps, and the plan's end take at least 15 writes.
    for writes in 1..=15 {
        let namespace = format!("killed{writes}");
        audit.until_quiet(Duration::from_millis(300)).await?;
        tokio::try_join!(proxy.halt_after(writes).map(anyhow::Ok), subscribe(&cluster, &namespace))?;
        operator.kill();
        proxy.clear();
        operator.restart().await?;
        is_installed_once(&cluster, &namespace).await?;
    }

    let mut random = fastrand::Rng::with_seed(1);
    proxy.set_weather(move |method, _| (!method.is_safe() && random.u8(..6) == 0).then_some(Mishap::ReplyLost));
    for namespace in ["lost1", "lost2", "lost3"] {
        subscribe(&cluster, namespace).await?;
        is_installed_once(&cluster, namespace).await?;
    }
    assert!(proxy.mishaps() > 0);
    audit.until_quiet(Duration::from_secs(5)).await.map(drop)
}

/// What becomes of a catalog's stream after its first bytes.
#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Stalled,
    Cut,
    Garbage,
    /// The list ends in an error after the database, and the server goes on answering other calls.
    Reset,
    Whole,
}

/// Forwards HTTP/2 frames, but resets the first call where its reply comes to the shop.
async fn reset_at_the_shop(from: &mut OwnedReadHalf, to: &mut OwnedWriteHalf) -> std::io::Result<()> {
    const DATA_OF_FIRST_CALL: [u8; 6] = [0, 0, 0, 0, 0, 1];
    const RESET_FIRST_CALL: [u8; 13] = [0, 0, 4, 3, 0, 0, 0, 0, 1, 0, 0, 0, 2];
    let mut is_reset = false;
    loop {
        let mut header = [0; 9];
        from.read_exact(&mut header).await?;
        let mut payload = vec![0; usize::from_be_bytes([0, 0, 0, 0, 0, header[0], header[1], header[2]])];
        from.read_exact(&mut payload).await?;
        let is_of_the_list = header[3..] == DATA_OF_FIRST_CALL;
        match payload.windows(4).position(|bytes| bytes == b"shop") {
            _ if is_of_the_list && is_reset => {}
            Some(end) if is_of_the_list => {
                let length = (end as u32).to_be_bytes();
                to.write_all(&[&length[1..], &header[3..], &payload[..end], &RESET_FIRST_CALL].concat()).await?;
                is_reset = true;
            }
            _ => to.write_all(&[&header[..], &payload].concat()).await?,
        }
    }
}

/// Forwards connections to `server`, each as `fate` says. A change of fate cuts them.
async fn meddle(server: String, fate: watch::Receiver<Stream>) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string();
    let forward = async move |client: TcpStream, server: String, mut fate: watch::Receiver<Stream>| {
        let (mut from_client, mut to_client) = client.into_split();
        let now = *fate.borrow_and_update();
        let (mut from_server, mut to_server) = TcpStream::connect(server).await?.into_split();
        let replies = async {
            if now == Stream::Reset {
                return reset_at_the_shop(&mut from_server, &mut to_client).await;
            }
            // 600 bytes reach past the first bundle and stop short of the last.
            copy(&mut (&mut from_server).take(if now == Stream::Whole { u64::MAX } else { 600 }), &mut to_client)
                .await?;
            match now {
                Stream::Stalled => std::future::pending().await,
                Stream::Garbage => to_client.write_all(&[0xff; 4096]).await,
                Stream::Cut | Stream::Reset | Stream::Whole => Ok(()),
            }
        };
        tokio::select! {
            outcome = replies => outcome,
            outcome = copy(&mut from_client, &mut to_server) => outcome.map(drop),
            _ = fate.changed() => Ok(()),
        }
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(forward(client, server.clone(), fate.clone()));
        }
    });
    Ok(address)
}

#[tokio::test]
async fn nothing_is_planned_from_part_of_a_catalog_or_beside_a_rival() -> Result<()> {
    let cluster = Cluster::start_for_packages(Workloads::StatusOnly).await?;
    let (server, _registry) = serve(&cluster).await?;
    let fate = watch::Sender::new(Stream::Stalled);
    let launch = cluster.olm_operator().args(["--roles=csv,catalog", "--pull=direct"]);
    let operator = launch.env("POD_NAMESPACE", GLOBAL).env("POD_NAME", "steward-1-1").start().await?;
    cluster.source(GLOBAL, "main", json!({"address": meddle(server, fate.subscribe()).await?})).await?;
    subscribe(&cluster, "partial").await?;
    let has_no_plan = async |namespace| {
        let none = async || {
            ensure!(cluster.list(kind::INSTALL_PLAN, namespace, "").await?.is_empty(), "there is a plan");
            Ok(())
        };
        consistently(Duration::from_secs(2), "no plan", none).await
    };
    for stream in [Stream::Stalled, Stream::Cut, Stream::Garbage] {
        fate.send_replace(stream);
        has_no_plan("partial").await?;
    }
    // The part that arrives now has all that this Subscription needs.
    cluster.namespace_with_group("modest", json!({"targetNamespaces": ["modest"]})).await?;
    cluster.subscribe("modest", "database", json!({})).await?;
    fate.send_replace(Stream::Reset);
    let was_reset = |source: &Value| {
        text(condition(source, "CatalogUnavailable"), "/message").contains("unexpected internal error")
    };
    cluster.wait_for(kind::CATALOG_SOURCE, GLOBAL, "main", was_reset).await?;
    has_no_plan("modest").await?;
    let source = cluster.wait_connection(GLOBAL, "main", "TRANSIENT_FAILURE").await?;
    assert_eq!(condition(&source, "CatalogUnavailable")["status"], "True");
    fate.send_replace(Stream::Whole);
    is_installed_once(&cluster, "partial").await?;
    cluster.wait_ready("modest", "database", "1.0.0").await?;

    cluster
        .kubectl(&[
            "create",
            "clusterrolebinding",
            "rival",
            "--clusterrole=cluster-admin",
            "--serviceaccount=olm:default",
        ])
        .await?;
    let metadata = json!({"name": "catalog-operator", "labels": {"app": "catalog-operator"}});
    let spec = olm::deployment_spec("catalog-operator", "example.test/olm:1");
    let rival = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec});
    // The Deployment in a tenant's namespace has no rights, and so never counts as a rival.
    tokio::try_join!(cluster.create(GLOBAL, rival.clone()), cluster.create("partial", rival))?;
    operator.logged("leaving Subscriptions to the catalog operator in Deployment olm/catalog-operator").await?;
    subscribe(&cluster, "rivalled").await?;
    has_no_plan("rivalled").await?;
    cluster.delete(kind::DEPLOYMENT, GLOBAL, "catalog-operator").await?;
    is_installed_once(&cluster, "rivalled").await
}

#[tokio::test]
async fn an_unknown_kind_or_a_garbled_object_holds_up_only_what_has_it() -> Result<()> {
    let cluster = Cluster::start_for_packages(Workloads::StatusOnly).await?;
    let registry = cluster.registry(Ipv4Addr::LOCALHOST).await?;
    let bundles = [
        bundle("quota", "1.0.0").with(super::object("v1", "ResourceQuota", "quota")),
        bundle("range", "1.0.0").with(super::object("v1", "LimitRange", "range")),
    ];
    let launch = cluster.olm_operator().args(["--roles=csv,catalog", "--pull=direct", "--allow-kind=ResourceQuota"]);
    let _operator = launch.start().await?;
    cluster.offer(GLOBAL, "main", &registry.publish("main", &bundles).await?).await?;
    for namespace in ["garbled", "quota", "range"] {
        cluster.namespace_with_group(namespace, json!({"targetNamespaces": [namespace]})).await?;
    }

    // With no schema the server takes anything, as it did for objects that were stored under older CRDs.
    let crd = "clusterserviceversions.operators.coreos.com";
    let mut versions = cluster.get(kind::CRD, "", crd).await?["spec"]["versions"].take();
    versions[0]["schema"]["openAPIV3Schema"] = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    cluster.patch(kind::CRD, "", crd, json!({"spec": {"versions": versions}})).await?;
    let garbled = olm::csv("garbled", "1.0.0").set("/spec/replaces", json!(["several"])).body;
    eventually("the schema to be dropped", async || cluster.create("garbled", garbled.clone()).await).await?;

    for (namespace, app, words) in [("garbled", "quota", "garbled.v1.0.0"), ("range", "range", "LimitRange")] {
        cluster.subscribe(namespace, app, json!({})).await?;
        let says_why = |it: &Value| it["status"]["conditions"].to_string().contains(words);
        cluster.wait_for(kind::SUBSCRIPTION, namespace, app, says_why).await?;
    }
    cluster.subscribe("quota", "quota", json!({})).await?;
    cluster.wait_ready("quota", "quota", "1.0.0").await?;
    cluster.get(Kind("v1", "ResourceQuota"), "quota", "quota").await?;
    assert_eq!(cluster.find(Kind("v1", "LimitRange"), "range", "range").await?, None);
    Ok(())
}
