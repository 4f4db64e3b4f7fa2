//! A catalog operator and a package server, ours or a peer's, under upstream's names and flags.
//!
//! Both sides read the real catalog from the same gRPC server, and both have our csv role beside them. Neither of those
//! is measured. The packages that are subscribed to have their manifests in the catalog, so that no Job is needed.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::try_join_all;
use serde_json::{Value, json};
use testbed::{Cluster, Workloads, catalog::GLOBAL, free_address, kind, within};

use super::{
    Scale,
    catalog::unpack_real_catalog,
    figures::Figures,
    meter::Meter,
    subscriptions::{PATIENCE, list_packages, without_crd},
};

/// As many as the average package of the real catalog has. Upstream's time grows with the length of a channel.
const VERSIONS: usize = 20;

/// With no `peer`, which is a folder of programs, this measures ours.
pub async fn measure(ours: &Path, peer: Option<&Path>, scale: Scale, figures: &mut Figures) -> Result<()> {
    let cluster = Cluster::start_for_packages(Workloads::StatusOnly).await?;
    let links = cluster.sandbox().dir();
    for name in ["opm", "catalog", "package-server"] {
        symlink(std::path::absolute(ours)?, links.join(name))?;
    }
    let programs = std::path::absolute(peer.unwrap_or(links))?;
    let real = unpack_real_catalog(links)?;
    let apps: Vec<_> = (0..scale.of(50)).map(|number| format!("app{number}")).collect();
    for app in &apps {
        fs::write(real.join(format!("{app}.json")), inline_package(app))?;
        cluster.namespace_with_group(app, json!({"targetNamespaces": [app]})).await?;
    }
    let address = free_address()?;
    let mut serve = Command::new(links.join("opm"));
    let _server =
        cluster.sandbox().spawn("opm", serve.arg("serve").arg(&real).arg(format!("--port={}", address.port())))?;
    within(PATIENCE, "the gRPC server", async || Ok(std::net::TcpStream::connect(address)?)).await?;
    let _csv_role = cluster.olm_operator().program(ours).start().await?;
    cluster.source(GLOBAL, "main", json!({"address": address})).await?;

    let launch = cluster.peer_operator(&programs.join("catalog")).args(["--namespace", GLOBAL, "--writeStatusName="]);
    let mut meter = Meter::start(&cluster, launch, figures)?;
    cluster.wait_connection(GLOBAL, "main", "READY").await?;
    meter.settle().await?;
    let installing = async {
        try_join_all(apps.iter().map(|app| cluster.subscribe(app, app, json!({})))).await?;
        within(PATIENCE, "every CSV", async || {
            let csvs = cluster.list(kind::CSV, "", "").await?;
            ensure!(csvs.iter().filter(|csv| csv["status"]["phase"] == "Succeeded").count() == apps.len());
            Ok(())
        })
        .await
    };
    meter.timed("the catalog role: Subscriptions in many namespaces", installing).await?;
    drop(meter);
    package_server(&cluster, &programs.join("package-server"), figures).await
}

fn inline_package(app: &str) -> String {
    let mut objects = vec![json!({"schema": "olm.package", "name": app, "defaultChannel": "stable"})];
    let mut entries = Vec::<Value>::new();
    for minor in 0..VERSIONS {
        let csv = without_crd(app, &format!("1.{minor}.0")).csv;
        let name = &csv["metadata"]["name"];
        let properties = json!([
            {"type": "olm.package", "value": {"packageName": app, "version": csv["spec"]["version"]}},
            {"type": "olm.bundle.object", "value": {"data": BASE64_STANDARD.encode(csv.to_string())}},
        ]);
        objects.push(json!({"schema": "olm.bundle", "package": app, "name": name, "properties": properties}));
        entries.push(json!({"name": name, "replaces": entries.last().map(|entry| entry["name"].clone())}));
    }
    objects.push(json!({"schema": "olm.channel", "package": app, "name": "stable", "entries": entries}));
    objects.iter().map(|object| format!("{object}\n")).collect()
}

async fn package_server(cluster: &Cluster, program: &Path, figures: &mut Figures) -> Result<()> {
    let port = free_address()?.port();
    let service = json!({"type": "ExternalName", "externalName": "127.0.0.1"});
    let metadata = json!({"name": "packages"});
    cluster
        .apply(GLOBAL, json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service}))
        .await?;
    let spec = json!({
        "group": "packages.operators.coreos.com", "version": "v1", "groupPriorityMinimum": 2000, "versionPriority": 15,
        "insecureSkipTLSVerify": true, "service": {"namespace": GLOBAL, "name": "packages", "port": port},
    });
    let metadata = json!({"name": "v1.packages.operators.coreos.com"});
    cluster
        .apply("", json!({"apiVersion": kind::API_SERVICE.0, "kind": "APIService", "metadata": metadata, "spec": spec}))
        .await?;

    // Upstream authorizes only with the credentials of a pod, so the program gets a token and a CA in a mount
    // namespace.
    let bind =
        format!("create clusterrolebinding packages --clusterrole=cluster-admin --serviceaccount={GLOBAL}:default");
    cluster.kubectl(&bind.split(' ').collect::<Vec<_>>()).await?;
    let kubeconfig = kube::config::Kubeconfig::read_from(cluster.kubeconfig())?;
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
    let authority = config.root_cert.iter().flatten().next().context("the cluster has no authority")?;
    let secrets = cluster.sandbox().dir().join("secrets");
    let account = secrets.join("kubernetes.io/serviceaccount");
    fs::create_dir_all(&account)?;
    fs::write(account.join("ca.crt"), pem::encode(&pem::Pem::new("CERTIFICATE", authority.clone())))?;
    fs::write(account.join("token"), cluster.token(GLOBAL, "default").await?)?;
    let in_a_pod = r#"mount -t tmpfs tmpfs /var && mkdir /var/run && ln -s "$0" /var/run/secrets && exec "$@""#;
    let launch = cluster.peer_operator(Path::new("/usr/bin/unshare")).args(["--mount", "sh", "-c", in_a_pod]);
    let launch = launch.args([secrets.as_path(), program]).args([
        format!("--secure-port={port}"),
        format!("--global-namespace={GLOBAL}"),
        format!("--kubeconfig={}", cluster.kubeconfig().display()),
        format!("--cert-dir={}", cluster.sandbox().dir().display()),
    ]);
    let launch = launch.env("KUBERNETES_SERVICE_HOST", config.cluster_url.host().unwrap_or_default());
    let launch = launch.env("KUBERNETES_SERVICE_PORT", &config.cluster_url.port_u16().unwrap_or_default().to_string());
    let mut meter = Meter::start(cluster, launch, figures)?;
    within(PATIENCE, "the packages", async || {
        if let Err(ended) = meter.operator.ensure_running() {
            return Ok(Err(ended));
        }
        ensure!(list_packages(cluster).await?.contains("\"app0\""));
        Ok(Ok(()))
    })
    .await??;
    meter.settle().await?;
    let listing = async {
        for _ in 0..10 {
            list_packages(cluster).await?;
        }
        Ok(())
    };
    meter.timed("the packages role: ten lists of all packages", listing).await.map(drop)
}
