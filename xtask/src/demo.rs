//! `cargo xtask demo`: both operators at work, step by step.

use std::{net::Ipv4Addr, path::PathBuf, time::Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{
    Cluster, Tool, Workloads,
    catalog::{self, GLOBAL},
    condition,
    dns::{FakeClusterDns, Fault},
    kind, paths, text,
};

use crate::cargo;

const NAMESPACE: &str = "demo";
/// An image that a real node can pull.
const PAUSE: &str = "registry.k8s.io/pause:3.10";
const REPORT: &str = "cluster";

#[derive(clap::Args)]
pub struct Args {
    /// Leave at the end, with status 0 only if every step held.
    #[arg(long)]
    exit: bool,
    /// Use this throwaway cluster, such as kind's, in place of the local one. What the demo makes there stays.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<()> {
    let cluster = match &args.kubeconfig {
        Some(kubeconfig) => step("Connect to your cluster", connect(kubeconfig)).await?,
        None => {
            step("Start etcd, an API server and controllers on loopback", Cluster::start_for_packages(Workloads::Pods))
                .await?
        }
    };
    // The API server of another cluster cannot reach a package API on this machine's loopback.
    let lists_packages = args.kubeconfig.is_none();
    step("Build the operators", async { cargo::build_programs() }).await?;
    let _olm = step("Start olm-operator, as all of OLM in one process", async {
        for crd in dns_api::crds() {
            cluster.apply_crd(json!(crd)).await?;
        }
        if lists_packages {
            return cluster.start_all_roles(None).await;
        }
        for crd in [olm_api::crds(), olm_api::catalog_crds()].concat() {
            cluster.apply_crd(json!(crd)).await?;
        }
        cluster.apply("", json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": GLOBAL}})).await?;
        cluster.olm_operator().args(["--roles=csv,catalog", "--pull=direct"]).start().await
    })
    .await?;

    let mut bundles = catalog::example();
    let [broken, mut fix] = catalog::example_sequel();
    if !lists_packages {
        bundles = bundles.map(|bundle| bundle.running(PAUSE));
        fix = fix.running(PAUSE);
    }
    let registry = cluster.registry(Ipv4Addr::LOCALHOST).await?;
    let image = step("Publish a catalog, and offer it to the cluster", async {
        let image = registry.publish("catalog", &bundles[..2]).await?;
        cluster.offer(GLOBAL, "main", &image).await?;
        Ok(image)
    })
    .await?;
    let search = if lists_packages { "search shop".into() } else { format!("search shop --catalog {image}") };
    step("Search it", olm_operator(&cluster, &search)).await?;
    step("Subscribe to the shop, which needs a database, and approve that", async {
        if lists_packages {
            olm_operator(&cluster, &format!("install shop --manual --watch-namespaces {NAMESPACE}")).await?;
        } else {
            cluster.namespace_with_group(NAMESPACE, json!({"targetNamespaces": [NAMESPACE]})).await?;
            cluster.subscribe(NAMESPACE, "shop", json!({"spec": {"installPlanApproval": "Manual"}})).await?;
        }
        waiting_plan(&cluster, "1.0.0").await?;
        olm_operator(&cluster, "upgrade --yes").await?;
        cluster.wait_phase(NAMESPACE, "database.v2.0.0", "Succeeded").await
    })
    .await?;
    step("Publish an update, and see what it would change", async {
        registry.publish("catalog", &bundles).await?;
        waiting_plan(&cluster, "1.1.0").await?;
        olm_operator(&cluster, "status").await?;
        olm_operator(&cluster, "diff").await
    })
    .await?;
    step("Approve it", async {
        olm_operator(&cluster, "upgrade --yes").await?;
        cluster.wait_ready(NAMESPACE, "shop", "1.1.0").await
    })
    .await?;

    step("Switch to automatic upgrades, publish a broken release, and watch it undone", async {
        println!("    An UpgradePolicy shortens the wait from five minutes to ten seconds.");
        cluster.policy("shop", json!({"rollback": {"after": "10s"}})).await?;
        let automatic = json!({"spec": {"installPlanApproval": "Automatic"}});
        cluster.patch(kind::SUBSCRIPTION, NAMESPACE, "shop", automatic).await?;
        registry.publish("catalog", &[&bundles[..], std::slice::from_ref(&broken)].concat()).await?;
        let is_undone = |it: &Value| condition(it, "UpgradeWithheld")["reason"] == "RolledBack";
        cluster.wait_for(kind::SUBSCRIPTION, NAMESPACE, "shop", is_undone).await?;
        cluster.wait_ready(NAMESPACE, "shop", "1.1.0").await?;
        olm_operator(&cluster, "status").await
    })
    .await?;
    step("Publish the fix, which follows by itself", async {
        registry.publish("catalog", &[&bundles[..], &[broken.clone(), fix.clone()]].concat()).await?;
        cluster.wait_ready(NAMESPACE, "shop", "1.2.1").await?;
        olm_operator(&cluster, "history shop").await?;
        // The tutorial starts from the catalog as it was.
        cluster.delete(kind::UPGRADE_POLICY, "", "shop").await?;
        registry.publish_sequel(&bundles, [broken, fix]).await?;
        registry.publish("catalog", &bundles).await
    })
    .await?;

    let (dns, _dns_operator) = step("Start two DNS replicas and dns-status-operator", async {
        println!("    The replicas are small servers on loopback that the API lists as Ready. The queries are real.");
        let dns = match args.kubeconfig {
            Some(_) => FakeClusterDns::beside(cluster.client(), NAMESPACE).await?,
            None => FakeClusterDns::install(cluster.client()).await?,
        };
        let pace = ["--probe-interval=500ms", "--degraded-after=3s"];
        let operator = cluster.dns_operator().args(dns.operator_args()).args(pace).start().await?;
        report(&cluster, None).await?;
        Ok((dns, operator))
    })
    .await?;
    let victim = &dns.replicas[1];
    step(&format!("Make {} deaf, while Kubernetes still calls it Ready", victim.pod), async {
        victim.server.set(Fault::Deaf);
        report(&cluster, Some(&victim.pod)).await
    })
    .await?;
    step("Heal it", async {
        victim.server.set(Fault::None);
        report(&cluster, None).await
    })
    .await?;

    println!("\nEvery step held. The logs are in {}", cluster.sandbox().logs().display());
    if !args.exit {
        let programs = [paths::binary("olm-operator")?, Tool::Kubectl.path().await?, Tool::Crane.path().await?];
        let folders: Vec<_> = programs.iter().filter_map(|it| it.parent()).map(|it| it.display().to_string()).collect();
        println!(
            "\nBoth operators run until Ctrl-C. To follow docs/learn/tutorial.md, paste this into another terminal:\n"
        );
        println!("    export KUBECONFIG='{}' REGISTRY={}", cluster.kubeconfig().display(), registry.address);
        println!("    export PATH='{}':$PATH", folders.join(":"));
        tokio::signal::ctrl_c().await?;
    }
    Ok(())
}

async fn step<T>(title: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    println!("\n==> {title}");
    let start = Instant::now();
    let outcome = work.await.with_context(|| format!("this step failed: {title}"))?;
    println!("    done in {:.1} s", start.elapsed().as_secs_f64());
    Ok(outcome)
}

async fn connect(kubeconfig: &std::path::Path) -> Result<Cluster> {
    let cluster = Cluster::connect(kubeconfig).await?;
    for (label, what) in [("app=olm-operator", "an olm-operator"), ("app.kubernetes.io/part-of=steward", "Steward")] {
        let others = cluster.list(kind::DEPLOYMENT, "", label).await?;
        ensure!(others.is_empty(), "this cluster already runs {what}; the demo needs a throwaway one");
    }
    Ok(cluster)
}

async fn olm_operator(cluster: &Cluster, line: &str) -> Result<()> {
    println!("    $ olm-operator {line} -n {NAMESPACE}");
    let mut command = cluster.command(paths::binary("olm-operator")?);
    let status = command.args(line.split(' ')).args(["-n", NAMESPACE]).status().await?;
    ensure!(status.success(), "`olm-operator {line}` ended with {status}");
    Ok(())
}

async fn waiting_plan(cluster: &Cluster, version: &str) -> Result<()> {
    let waits = |it: &Value| {
        it["status"]["currentCSV"] == format!("shop.v{version}")
            && condition(it, "InstallPlanPending")["reason"] == "RequiresApproval"
    };
    cluster.wait_for(kind::SUBSCRIPTION, NAMESPACE, "shop", waits).await.map(drop)
}

/// Waits for DNS to be available, and degraded by this pod or not at all, and shows the conditions.
async fn report(cluster: &Cluster, culprit: Option<&str>) -> Result<()> {
    let settled = |report: &Value| {
        let degraded = condition(report, "Degraded");
        condition(report, "Available")["status"] == "True"
            && match culprit {
                Some(pod) => degraded["status"] == "True" && text(degraded, "/message").contains(pod),
                None => degraded["status"] == "False",
            }
    };
    let report = cluster.wait_for(kind::DNS_REPORT, "", REPORT, settled).await?;
    for kind in ["Available", "Degraded"] {
        let condition = condition(&report, kind);
        println!(
            "    {kind}={} {}",
            text(condition, "/status"),
            text(condition, "/message").replace('\n', "\n        ")
        );
    }
    Ok(())
}
