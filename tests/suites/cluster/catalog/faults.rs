//! A catalog role that is killed, whose replies are lost, whose catalogs misbehave, or that has a rival.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::FutureExt;
use olm_catalog::{Keep, Reader};
use serde_json::{Value, json};
use testbed::catalog::{self, GLOBAL, bundle};
use testbed::{Cluster, Mishap, Workloads, condition, consistently, items, kind, olm, text};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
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

    // The plan, its Subscription and its steps, the eleven steps, and the plan's end come to at least this many.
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
    Whole,
}

/// Forwards connections to `server`, each as `fate` says. A change of fate cuts them.
async fn meddle(server: String, fate: watch::Receiver<Stream>) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string();
    let forward = async move |client: TcpStream, server: String, mut fate: watch::Receiver<Stream>| {
        let ((mut from_client, mut to_client), now) = (client.into_split(), *fate.borrow_and_update());
        let (mut from_server, mut to_server) = TcpStream::connect(server).await?.into_split();
        let replies = async {
            // This is past the first bundle and short of the last.
            copy(&mut (&mut from_server).take(if now == Stream::Whole { u64::MAX } else { 600 }), &mut to_client)
                .await?;
            match now {
                Stream::Stalled => std::future::pending().await,
                Stream::Garbage => to_client.write_all(&[0xff; 4096]).await,
                Stream::Cut | Stream::Whole => Ok(()),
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
    let ((server, _registry), fate) = (serve(&cluster).await?, watch::Sender::new(Stream::Stalled));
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
    let source = cluster.wait_connection(GLOBAL, "main", "TRANSIENT_FAILURE").await?;
    assert_eq!(condition(&source, "CatalogUnavailable")["status"], "True");
    fate.send_replace(Stream::Whole);
    is_installed_once(&cluster, "partial").await?;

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
    // The one in a tenant's namespace has no rights, and so never counts.
    tokio::try_join!(cluster.create(GLOBAL, rival.clone()), cluster.create("partial", rival))?;
    operator.logged("leaving Subscriptions to the catalog operator in Deployment olm/catalog-operator").await?;
    subscribe(&cluster, "rivalled").await?;
    has_no_plan("rivalled").await?;
    cluster.delete(kind::DEPLOYMENT, GLOBAL, "catalog-operator").await?;
    is_installed_once(&cluster, "rivalled").await
}
