//! `cargo xtask demo`: both operators at work, step by step.

use std::{path::PathBuf, time::Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{
    Cluster, Tool, condition,
    dns::{FakeClusterDns, Fault},
    kind, paths, text,
};

use crate::cargo;

const NAMESPACE: &str = "hello";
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
        None => step("Start etcd, an API server and controllers on loopback", Cluster::start()).await?,
    };
    step("Build the operators", async { cargo::build_programs() }).await?;
    let _olm = step("Apply the CRDs and start olm-operator", async {
        for crd in olm_api::crds().iter().chain(&dns_api::crds()) {
            cluster.apply_crd(json!(crd)).await?;
        }
        cluster.olm_operator().start().await
    })
    .await?;
    step("Install hello-operator 0.1.0 from its bundle", install(&cluster, "0.1.0")).await?;
    step("Upgrade it to 0.2.0", async {
        install(&cluster, "0.2.0").await?;
        cluster.wait_gone(kind::CSV, NAMESPACE, "hello-operator.v0.1.0").await
    })
    .await?;

    let (dns, _watchman) = step("Start two DNS replicas and dns-status-operator", async {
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
        let kubectl = if args.kubeconfig.is_some() { "kubectl".into() } else { Tool::Kubectl.path().await? };
        println!("\nBoth operators run until Ctrl-C. In another terminal:\n");
        println!("    export KUBECONFIG='{}'", cluster.kubeconfig().display());
        println!("    '{}' get clusterserviceversions,pods,dnsreports --namespace {NAMESPACE}", kubectl.display());
        println!("    '{}' status hello-operator --namespace {NAMESPACE}", paths::binary("olm-operator")?.display());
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

async fn install(cluster: &Cluster, version: &str) -> Result<()> {
    let bundle = format!("deploy/examples/hello-operator/{version}");
    println!("    $ olm-operator install {bundle} -n {NAMESPACE}");
    let mut command = cluster.command(paths::binary("olm-operator")?);
    let status = command.current_dir(paths::workspace("")).args(["install", &bundle, "-n", NAMESPACE]).status().await?;
    ensure!(status.success(), "it ended with {status}");
    cluster.wait_phase(NAMESPACE, &format!("hello-operator.v{version}"), "Succeeded").await.map(drop)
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
