//! `history`: the versions that a Subscription has run, and how each ended.

use jiff::Timestamp;
use kube::ResourceExt;
use olm_api::csv::ClusterServiceVersion;
use olm_api::subscription::{History, UndoCause};
use serde::Serialize;
use serde_json::json;

use super::rollback::history_of;
use crate::cluster::Connection;
use crate::failure::Failure;
use crate::terminal::{self, Format, Tone};

pub const EXAMPLES: &str = "Examples:
  olm-operator history shop-operator -n shop
  olm-operator history shop-operator -n shop -o json";

/// The arguments of `history`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A Subscription or its package
    name: String,
    /// Print the result for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    connection: Connection,
}

/// One version's time as the installed version.
#[derive(Serialize)]
struct Line {
    csv: String,
    version: String,
    since: Timestamp,
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<UndoCause>,
    #[serde(skip_serializing_if = "String::is_empty")]
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
enum Outcome {
    Upgraded,
    RolledBack,
    Installed,
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let cluster = args.connection.open().await?;
    let subscription = super::find(&cluster, &args.name).await?;
    let name = subscription.status.as_ref().map_or("", |status| &status.installed_csv);
    let fields = ["metadata.creationTimestamp", "spec.version"];
    let csvs = cluster.list::<ClusterServiceVersion>(Some(&cluster.namespace), &fields).await?;
    let lines = lines(history_of(&subscription)?, csvs.iter().find(|csv| csv.name_any() == name));
    match args.output {
        Some(format) => format.print(&json!({"versions": lines}))?,
        None if lines.is_empty() => terminal::print(format_args!("{} has installed nothing yet.", args.name)),
        None => print(&lines),
    }
    Ok(())
}

fn lines(mut history: History, installed: Option<&ClusterServiceVersion>) -> Vec<Line> {
    // The history already has a version that is about to be left, or that could not be undone.
    let same = history.runs.pop_if(|last| installed.is_some_and(|installed| installed.name_any() == last.csv));
    // A CSV that has taken over again is older than the rollback.
    let mut last_rollback = Timestamp::MIN;
    let mut lines = Vec::new();
    for run in history.runs {
        let since = if run.undone.is_some() { run.since } else { run.since.max(last_rollback) };
        last_rollback = run.undone.as_ref().map_or(last_rollback, |undone| undone.at);
        lines.push(Line {
            csv: run.csv,
            version: run.version,
            since,
            outcome: if run.undone.is_some() { Outcome::RolledBack } else { Outcome::Upgraded },
            cause: run.undone.as_ref().map(|undone| undone.cause),
            message: run.undone.map(|undone| undone.message).unwrap_or_default(),
        });
    }
    let Some(installed) = installed else { return lines };
    let created = installed.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
    let refusal = same.and_then(|run| run.undone?.refusal);
    lines.push(Line {
        csv: installed.name_any(),
        version: installed.spec.version.clone(),
        since: created.max(last_rollback),
        outcome: Outcome::Installed,
        cause: None,
        message: refusal.map(|refusal| format!("it cannot be undone: {refusal}")).unwrap_or_default(),
    });
    lines
}

fn print(lines: &[Line]) {
    let mut rows = vec![["VERSION", "SINCE", "OUTCOME", "WHY"].map(|title| (Tone::Heading, title.to_owned())).to_vec()];
    for line in lines {
        let tone = if line.outcome == Outcome::RolledBack { Tone::Bad } else { Tone::Plain };
        rows.push(vec![
            (Tone::Plain, line.version.clone()),
            (Tone::Plain, line.since.to_string()),
            (tone, line.outcome.to_string()),
            (Tone::Plain, line.message.clone()),
        ]);
    }
    terminal::print_table("", &rows);
}
