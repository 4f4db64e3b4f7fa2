//! `status`: what is installed, and why it is in the state that it is in. It only reads.

mod kube_version;
mod tree;

use std::time::Duration;

use anyhow::{Context, ensure};
use olm_api::Targets;
use olm_api::csv::{ClusterServiceVersion, Phase, RequirementStatus};
use olm_csv_plan::{Blocker, CertificateReport, DeploymentReport, Explanation, WebhookReport};
use olm_install::Installed;
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use crate::cluster::{Cluster, Connection};
use crate::failure::{Exit, Failure};
use crate::installed;
use crate::subscription::outdated;
use crate::subscription::overview::{self, Line};
use crate::terminal::{self, Format, Tone};

pub const EXAMPLES: &str = "Examples:
  olm-operator status -A
  olm-operator status -A --outdated
  olm-operator status shop-operator -n shop
  olm-operator status shop-operator -n shop -o json";

/// The arguments of `status`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A package or ClusterServiceVersion to explain [default: list them all]
    name: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Say which operators stand in the way of this version of Kubernetes
    #[arg(long, value_name = "VERSION", value_parser = kube_version::parse)]
    kube_version: Option<versions::Version>,
    /// Print the result for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// List only the Subscriptions whose channel has a newer version
    #[arg(long, conflicts_with = "kube_version")]
    outdated: bool,
    #[command(flatten)]
    connection: Connection,
}

/// One operator in a line.
#[derive(Serialize)]
struct Summary {
    namespace: String,
    name: String,
    package: String,
    version: String,
    /// The watched namespaces, with `*` for all. Empty until the OperatorGroup is settled.
    watches: Vec<String>,
    phase: Phase,
    reason: String,
    message: String,
    paused: bool,
}

impl Summary {
    fn of(it: &Installed) -> Self {
        Self {
            namespace: it.namespace.clone(),
            name: it.name.clone(),
            package: it.package.clone(),
            version: it.csv.spec.version.clone(),
            watches: match it.targets() {
                Some(Targets::All) => vec!["*".to_owned()],
                Some(listed) => listed.to_wire(),
                None => Vec::new(),
            },
            phase: it.csv.phase(),
            reason: it.csv.reason().to_string(),
            message: it.csv.status.as_ref().map(|status| status.message.clone()).unwrap_or_default(),
            paused: it.is_paused(),
        }
    }

    /// The phase as people are shown it. A paused CSV keeps its phase, whatever becomes of its operator.
    fn state(&self) -> (Tone, String) {
        let (tone, name) = phase(self.phase);
        if self.paused { (Tone::Waiting, format!("{name} (paused)")) } else { (tone, name.to_owned()) }
    }
}

/// One operator in depth.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    requirements: &'a [RequirementStatus],
    deployments: &'a [DeploymentReport],
    api_services: Vec<Value>,
    webhooks: &'a [WebhookReport],
    certificates: &'a [CertificateReport],
    chain: Vec<Value>,
    blockers: &'a [Blocker],
}

impl<'a> Report<'a> {
    fn new(summary: &'a Summary, details: &'a Explanation) -> Self {
        let api_services = details.api_services.iter().map(|(name, is)| json!({"name": name, "available": is}));
        Self {
            summary,
            requirements: &details.requirements,
            deployments: &details.deployments,
            api_services: api_services.collect(),
            webhooks: &details.webhooks,
            certificates: &details.summary.certificates,
            chain: details.chain.iter().map(|(name, phase)| json!({"name": name, "phase": phase})).collect(),
            blockers: &details.blockers,
        }
    }
}

fn phase(phase: Phase) -> (Tone, &'static str) {
    match phase {
        Phase::None => (Tone::Waiting, "New"),
        Phase::Succeeded => (Tone::Good, phase.as_str()),
        Phase::Failed => (Tone::Bad, phase.as_str()),
        _ => (Tone::Waiting, phase.as_str()),
    }
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let cluster = args.connection.open().await?;
    if args.outdated {
        let namespace = (!args.all_namespaces).then(|| cluster.namespace.clone());
        return Ok(outdated::run(cluster, namespace.as_deref(), args.name.as_deref(), args.output).await?);
    }
    let (namespace, place) = if args.all_namespaces {
        (None, "any namespace".to_owned())
    } else {
        (Some(cluster.namespace.as_str()), format!("namespace {}", cluster.namespace))
    };
    let is_asked_for = |it: &Installed| args.name.as_ref().is_none_or(|name| it.name == *name || it.package == *name);
    if let Some(version) = &args.kube_version {
        return kube_version::run(&cluster, namespace, is_asked_for, version, args.output).await;
    }
    let warn_if_odd = |it: &Installed, raw: &RawValue| {
        if is_asked_for(it)
            && let Err(error) = serde_json::from_str::<ClusterServiceVersion>(raw.get())
        {
            terminal::warn(format_args!("{it} cannot be read in full: {error}"));
        }
    };
    let mut operators = installed::list_and_inspect(&cluster, namespace, warn_if_odd).await?;
    operators.retain(is_asked_for);
    operators.sort_by(|a, b| (&a.namespace, &a.package).cmp(&(&b.namespace, &b.package)));
    let subscriptions = overview::lines(&cluster, namespace, args.name.as_deref()).await?;
    if let Some(name) = &args.name
        && operators.is_empty()
        && subscriptions.is_empty()
    {
        return Err(Failure::new(Exit::Failed, format!("{name} is not installed in {place}; `status -A` lists all")));
    }

    let summaries: Vec<_> = operators.iter().map(Summary::of).collect();
    let is_explained = args.name.is_some() && !summaries.is_empty() && may_explain(&cluster).await?;
    match args.output {
        _ if is_explained => explain(&cluster, &summaries, &subscriptions, args.output).await?,
        Some(format) => format.print(&document(json!(summaries), &subscriptions))?,
        None if summaries.is_empty() => terminal::print(format_args!("No operator is installed in {place}.")),
        None => list(&summaries, args.all_namespaces),
    }
    if args.output.is_none() {
        overview::print(&subscriptions, args.all_namespaces);
    }
    Ok(())
}

fn document(operators: Value, subscriptions: &[Line]) -> Value {
    let mut document = json!({"operators": operators});
    if !subscriptions.is_empty() {
        document["subscriptions"] = json!(subscriptions);
    }
    document
}

/// To explain an operator takes reading across the cluster, which a tenant may not.
async fn may_explain(cluster: &Cluster) -> anyhow::Result<bool> {
    let groups = cluster.names(&olm_install::Api::of::<olm_api::group::OperatorGroup>(), None, "").await;
    let may = crate::cluster::unless_forbidden(groups)?.is_some();
    if !may {
        terminal::warn(
            "requirements, Deployments and webhooks are left out, since you may not read across the cluster",
        );
    }
    Ok(may)
}

fn list(summaries: &[Summary], with_namespace: bool) {
    let header = ["NAMESPACE", "PACKAGE", "NAME", "VERSION", "WATCHES", "PHASE", "MESSAGE"];
    let rows = summaries.iter().map(|it| {
        let plain = |text: &str| (Tone::Plain, text.to_owned());
        let message = if it.phase == Phase::Succeeded { "" } else { &it.message };
        let [namespace, package, name, version] =
            [&it.namespace, &it.package, &it.name, &it.version].map(|it| plain(it));
        [namespace, package, name, version, plain(&it.watches.join(",")), it.state(), plain(message)]
    });
    let rows = [header.map(|title| (Tone::Heading, title.to_owned()))].into_iter().chain(rows);
    let rows: Vec<_> = rows.map(|row| row[usize::from(!with_namespace)..].to_vec()).collect();
    terminal::print_table("", &rows);
}

async fn explain(
    cluster: &Cluster,
    summaries: &[Summary],
    subscriptions: &[Line],
    output: Option<Format>,
) -> anyhow::Result<()> {
    let only = |field: fn(&Summary) -> &str| {
        summaries.first().map(field).filter(|one| summaries.iter().all(|it| field(it) == *one))
    };
    let found =
        olm_csv_controller::inspect(cluster.client.clone(), only(|it| &it.namespace), only(|it| &it.name)).await;
    let found = found.context("explaining an operator takes reading all that the controller reads")?;
    let details =
        |of: &Summary| found.iter().find(|it| it.summary.namespace == of.namespace && it.summary.name == of.name);
    let explained: Vec<_> = summaries.iter().filter_map(|summary| Some((summary, details(summary)?))).collect();
    ensure!(!explained.is_empty(), "its ClusterServiceVersion has just been deleted, or cannot be decoded");
    if let Some(format) = output {
        let reports: Vec<_> = explained.iter().map(|(summary, details)| Report::new(summary, details)).collect();
        return format.print(&document(json!(reports), subscriptions));
    }
    for (index, (summary, details)) in explained.into_iter().enumerate() {
        if index > 0 {
            terminal::print("");
        }
        tree::print(summary, details);
    }
    Ok(())
}

/// Why a CSV of the chosen namespace is not running, for the end of a failed install.
pub async fn causes(cluster: &Cluster, name: &str) -> Vec<String> {
    let inspect = olm_csv_controller::inspect(cluster.client.clone(), Some(&cluster.namespace), Some(name));
    match tokio::time::timeout(Duration::from_secs(20), inspect).await {
        Ok(Ok(found)) => {
            found.iter().flat_map(|it| &it.blockers).map(|it| format!("{it}; next, {}", it.next_step)).collect()
        }
        Ok(Err(error)) => vec![format!("the cause could not be looked up: {error:#}")],
        Err(_) => vec![format!("`status {name} -n {}` tells the cause", cluster.namespace)],
    }
}
