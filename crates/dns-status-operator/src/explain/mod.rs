//! `explain`: whether one pod can use cluster DNS, answered from the API alone.
//!
//! A NetworkPolicy or a `dnsPolicy` cuts off one pod while every probe succeeds. `gather` reads the objects into a
//! `Cluster`, and `verdict` decides from that with no I/O. Nothing here bears on the report, so a pod that is isolated on
//! purpose never makes the cluster Degraded.

mod answer;
mod cluster;
mod gather;
mod lookup;
mod pod;
mod policy;
mod resolver;
mod route;
#[cfg(test)]
mod tests;
mod verdict;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

use self::{
    answer::{Answer, Cause},
    lookup::HostName,
};
use crate::{
    discovery::Overrides,
    flag_values::object_name,
    one_shot::{self, Output},
    program,
};

#[derive(Args)]
pub struct ExplainArgs {
    /// The pod. Without one, the workloads that are cut off are listed
    #[arg(value_parser = pod_name)]
    pod: Option<String>,
    /// A name that the pod looks up, as its program writes it
    #[arg(value_parser = HostName::parse)]
    name: Option<HostName>,
    /// The namespace of the pod or the workloads [default: that of the context]
    #[arg(short, long, value_parser = object_name)]
    namespace: Option<String>,
    /// List the workloads of all namespaces that are cut off
    #[arg(short = 'A', long, conflicts_with_all = ["pod", "namespace"])]
    all_namespaces: bool,
    /// How to print the answer
    #[arg(short, long, value_enum, default_value_t)]
    output: Output,
    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    #[command(flatten)]
    discovery: Overrides,
}

/// Also takes the form that `kubectl get -o name` prints.
fn pod_name(text: &str) -> Result<String, String> {
    object_name(text.strip_prefix("pod/").unwrap_or(text))
}

pub fn run(args: &ExplainArgs) -> Result<ExitCode> {
    let answer = one_shot::block_on(explain(args))?.unwrap_or_else(|error| {
        let next_step = "Check the names, the kubeconfig, and your right to list and watch these objects.";
        Answer::of(vec![Cause::unknown("API server", format!("{error:#}"), next_step)])
    });
    program::print(&match args.output {
        Output::Table => answer.text(),
        Output::Json => serde_json::to_string_pretty(&answer)? + "\n",
    })?;
    Ok(answer.verdict.into())
}

async fn explain(args: &ExplainArgs) -> Result<Answer> {
    let client = one_shot::connect(args.context.as_deref()).await?;
    let namespace = args.namespace.as_deref().unwrap_or(client.default_namespace());
    let scope = Some(namespace).filter(|_| !args.all_namespaces);
    let pods = gather::pods(&client, scope, args.pod.as_deref()).await?;
    let Some(name) = &args.pod else {
        return Ok(verdict::of_workloads(&pods, &gather::cluster(&client, &args.discovery, scope, None).await?));
    };
    let pod = pods.first().with_context(|| format!("There is no pod {name} in namespace {namespace}."))?;
    let cluster = gather::cluster(&client, &args.discovery, scope, args.name.as_ref()).await?;
    Ok(verdict::of_pod(pod, args.name.as_ref(), &cluster))
}
