//! `status`: what is installed, and why it is in the state that it is in. It only reads.

use kube::ResourceExt;
use olm_api::{csv::Phase, names};
use serde::Serialize;
use serde_json::json;

use crate::cluster::{Cluster, Connection};
use crate::failure::{Exit, Failure};
use crate::installed::Installed;
use crate::terminal::{self, Format, Tone};

pub const EXAMPLES: &str = "Examples:
  olm-operator status -A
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
    /// Print the result for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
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
}

impl Summary {
    fn of(it: &Installed) -> Self {
        let targets = it.csv.annotations().get(names::TARGET_NAMESPACES).into_iter().flat_map(|list| list.split(','));
        Self {
            namespace: it.namespace.clone(),
            name: it.name.clone(),
            package: it.package.clone(),
            version: it.csv.spec.version.clone(),
            watches: targets.map(|name| if name.is_empty() { "*" } else { name }.to_owned()).collect(),
            phase: it.csv.phase(),
            reason: it.csv.reason().to_string(),
            message: it.csv.status.as_ref().map(|status| status.message.clone()).unwrap_or_default(),
        }
    }

    fn phase(&self) -> (Tone, &'static str) {
        match self.phase {
            Phase::None => (Tone::Waiting, "New"),
            Phase::Succeeded => (Tone::Good, self.phase.as_str()),
            Phase::Failed => (Tone::Bad, self.phase.as_str()),
            _ => (Tone::Waiting, self.phase.as_str()),
        }
    }
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let cluster = args.connection.open().await?;
    let (namespace, place) = match args.all_namespaces {
        true => ("", "any namespace".to_owned()),
        false => (cluster.namespace.as_str(), format!("namespace {}", cluster.namespace)),
    };
    let mut operators = Installed::list(&cluster, namespace).await?;
    operators.sort_by(|a, b| (&a.namespace, &a.package).cmp(&(&b.namespace, &b.package)));
    if let Some(name) = &args.name {
        operators.retain(|it| it.name == *name || it.package == *name);
        if operators.is_empty() {
            return Err(Failure::new(
                Exit::Failed,
                format!("{name} is not installed in {place}; `status -A` lists all"),
            ));
        }
    }
    let summaries: Vec<_> = operators.iter().map(Summary::of).collect();
    match args.output {
        Some(format) => format.print(&json!({"operators": summaries}))?,
        None if summaries.is_empty() => terminal::print(format_args!("No operator is installed in {place}.")),
        None => list(&summaries, args.all_namespaces),
    }
    Ok(())
}

fn list(summaries: &[Summary], with_namespace: bool) {
    let header = ["NAMESPACE", "PACKAGE", "NAME", "VERSION", "WATCHES", "PHASE", "MESSAGE"];
    let rows = summaries.iter().map(|it| {
        let plain = |text: &str| (Tone::Plain, text.to_owned());
        let (tone, phase) = it.phase();
        let message = if it.phase == Phase::Succeeded { "" } else { &it.message };
        let [namespace, package, name, version] =
            [&it.namespace, &it.package, &it.name, &it.version].map(|it| plain(it));
        [namespace, package, name, version, plain(&it.watches.join(",")), (tone, phase.to_owned()), plain(message)]
    });
    let rows = [header.map(|title| (Tone::Heading, title.to_owned()))].into_iter().chain(rows);
    let rows: Vec<_> = rows.map(|row| row[usize::from(!with_namespace)..].to_vec()).collect();
    terminal::print_table("", &rows);
}

/// Why a CSV of the chosen namespace is not running, for the end of a failed install.
pub async fn causes(cluster: &Cluster, name: &str) -> Vec<String> {
    let all = Installed::list(cluster, &cluster.namespace).await.unwrap_or_default();
    let statuses = all.into_iter().filter(|it| it.name == name).filter_map(|it| it.csv.status);
    let requirements = statuses.flat_map(|status| status.requirement_status);
    requirements.map(|it| format!("{} {} is {}: {}", it.kind, it.name, it.status, it.message)).collect()
}
