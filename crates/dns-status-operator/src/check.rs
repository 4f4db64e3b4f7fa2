//! `check`: one round of probes, printed.

use std::{net::SocketAddr, process::ExitCode, time::Duration};

use anyhow::{Context, Result, anyhow};
use clap::{Args, ValueEnum};
use dns_api::{Failure, TargetKind, Transport};
use dns_probe::{Outcome, QuestionKind, Round, Thresholds};
use jiff::Timestamp;
use kube::{Client, api::ListParams, core::Request};
use queueinformer::{Informers, Metrics};
use serde::Serialize;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{
    discovery::{Observer, Overrides, Snapshot, Undiscovered},
    probe::{self, ProbeArgs},
    program,
    report::wording,
};

pub const CANNOT_TELL: u8 = 3;

const API_WAIT: Duration = Duration::from_secs(20);
/// There is no later round to tell a lost packet from a fault.
const TRIES: u8 = 2;
/// The usual 30 s for which CoreDNS caches, and a little for it to hear of a Service.
const CACHE_TIME: Duration = Duration::from_secs(35);

#[derive(Args)]
pub struct CheckArgs {
    /// How to print the results
    #[arg(short, long, value_enum, default_value_t)]
    output: Output,
    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    #[command(flatten)]
    discovery: Overrides,
    #[command(flatten)]
    probes: ProbeArgs,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Output {
    #[default]
    Table,
    Json,
}

pub fn run(args: &CheckArgs) -> Result<ExitCode> {
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let report = executor.block_on(async {
        let vantage_point = args.probes.vantage_point();
        match discover(args).await {
            Ok(snapshot) => {
                let mut prober = args.probes.prober(TRIES, Thresholds::default());
                let mut round = probe::round(&mut prober, &snapshot, &args.probes).await;
                probe::excuse_hidden_service(&mut round, &snapshot);
                Report::new(&snapshot, &round, vantage_point, Timestamp::now())
            }
            Err(error) => Report { findings: vec![format!("{error:#}")], vantage_point, ..Report::default() },
        }
    });
    // A name lookup that hangs must not hold up the exit.
    executor.shutdown_background();
    program::print(&match args.output {
        Output::Table => report.table(),
        Output::Json => serde_json::to_string_pretty(&report)? + "\n",
    })?;
    Ok(match report.verdict {
        Health::Healthy => ExitCode::SUCCESS,
        Health::Faulty => ExitCode::FAILURE,
        Health::Unknown => CANNOT_TELL.into(),
    })
}

async fn discover(args: &CheckArgs) -> Result<Snapshot> {
    let client = Client::try_from(operator_runtime::credentials_for(args.context.as_deref()).await?)
        .map_err(|error| anyhow!("Cannot use the credentials: {error}"))?;
    // Watches retry for ever, so one plain request goes first and fails at once if it has to.
    let one_service = Request::new("/api/v1/services").list_metadata(&ListParams::default().limit(1))?;
    timeout(API_WAIT, client.request_text(one_service)).await.context("The API server does not answer")?.map_err(
        |error| match error {
            kube::Error::Api(status) => anyhow!("Cannot list Services: {}", status.message),
            other => anyhow!("Cannot reach the API server: {other}"),
        },
    )?;
    let informers = Informers::new(client.clone(), &Metrics::new(&Default::default())?, CancellationToken::new());
    let mut observer = Observer::new(client, &informers, &args.discovery);
    let snapshot = timeout(API_WAIT, observer.snapshot()).await;
    snapshot.map_err(|_| anyhow!("Cannot find the DNS servers: {}", informers.ready().err().unwrap_or_default()))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, strum::Display)]
enum Health {
    Healthy,
    Faulty,
    #[default]
    Unknown,
}

/// What `-o json` prints.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    verdict: Health,
    /// What is wrong, or why nobody can tell.
    findings: Vec<String>,
    vantage_point: String,
    service: Option<String>,
    workloads: Vec<String>,
    cluster_domain: Option<String>,
    probes: Vec<Row>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    kind: TargetKind,
    address: SocketAddr,
    pod: Option<String>,
    node: Option<String>,
    transport: Transport,
    name_kind: QuestionKind,
    name: String,
    result: &'static str,
    latency_seconds: Option<f64>,
}

impl Report {
    fn new(snapshot: &Snapshot, round: &Round, vantage_point: String, now: Timestamp) -> Self {
        let young = snapshot.newest.as_ref().and_then(|newest| newest.created.checked_add(CACHE_TIME).ok()) > Some(now);
        let may_be_cached = |outcome: &Outcome| {
            let outdated = outcome
                .reply
                .result
                .is_err_and(|fault| wording::is_stale(outcome.question.kind, fault.failure) && !fault.ttl.is_zero());
            young && outdated
        };
        let faults = round.outcomes.iter().filter(|outcome| !outcome.inconclusive && !may_be_cached(outcome));
        let mut faults: Vec<_> = faults
            .filter_map(|o| Some(wording::sentence(&o.target, &[o.target.transport], &o.question, o.failure()?)))
            .collect();
        // A lost query is repeated, and any reply then counts as its answer, which would hide even heavy loss.
        for outcome in &round.outcomes {
            let lost = outcome.replies().filter(|reply| reply.is_lost()).count();
            if outcome.failure().is_none() && lost > 1 {
                faults.push(format!("{} loses queries over {}", outcome.target, outcome.target.transport));
            }
        }
        let (verdict, findings) = match &snapshot.service {
            Err(why @ Undiscovered::Missing(_)) => (Health::Faulty, vec![why.to_string()]),
            Err(why) if *why != Undiscovered::NotFound || round.outcomes.is_empty() => {
                (Health::Unknown, vec![why.to_string()])
            }
            Ok(Some(service))
                if snapshot.has_no_ready_replica() && (round.outcomes.is_empty() || !faults.is_empty()) =>
            {
                (Health::Faulty, vec![format!("Service {service} has no ready endpoints.")])
            }
            _ if round.outcomes.is_empty() => (Health::Unknown, vec![wording::NOTHING_TO_PROBE.into()]),
            _ if round.cut_off => (Health::Unknown, vec![wording::cut_off(&vantage_point)]),
            _ if faults.is_empty() => (Health::Healthy, faults),
            _ => (Health::Faulty, domain_doubt(snapshot, round).into_iter().chain(faults).collect()),
        };
        let row = |outcome: &Outcome| Row {
            kind: outcome.target.kind,
            address: outcome.target.address,
            pod: outcome.target.pod.as_deref().map(str::to_owned),
            node: outcome.target.node.as_deref().map(str::to_owned),
            transport: outcome.target.transport,
            name_kind: outcome.question.kind,
            name: outcome.question.name.to_ascii(),
            result: if may_be_cached(outcome) { "MayBeCached" } else { outcome.reply.label() },
            latency_seconds: outcome.reply.latency.map(|latency| latency.as_secs_f64()),
        };
        Self {
            verdict,
            findings,
            vantage_point,
            service: snapshot.service.clone().ok().flatten().map(|key| key.to_string()),
            workloads: snapshot.workloads.iter().map(ToString::to_string).collect(),
            cluster_domain: Some(snapshot.domain_text()),
            probes: round.outcomes.iter().map(row).collect(),
        }
    }

    fn table(&self) -> String {
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
        let heading = ["TARGET", "ADDRESS", "NODE", "TRANSPORT", "NAME", "RESULT", "TIME"].map(String::from);
        let cells = self.probes.iter().map(|row| {
            [
                row.pod.clone().unwrap_or_else(|| row.kind.to_string()),
                row.address.to_string(),
                or_dash(row.node.clone()),
                row.transport.to_string(),
                row.name.clone(),
                row.result.to_owned(),
                or_dash(row.latency_seconds.map(|seconds| format!("{:.1}ms", seconds * 1000.0))),
            ]
        });
        let rows: Vec<_> = std::iter::once(heading).chain(cells).collect();
        let widths: [_; 7] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
        let mut lines = Vec::new();
        if !self.probes.is_empty() {
            for row in &rows {
                let padded: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
                lines.push(padded.join("  ").trim_end().to_owned());
            }
            lines.push(String::new());
        }
        let service = self.service.as_ref().map(|service| format!("Service {service}, ")).unwrap_or_default();
        lines.push(format!("{}: {service}seen from {}", self.verdict, self.vantage_point));
        lines.extend(self.findings.iter().map(|finding| format!("- {finding}")));
        lines.join("\n") + "\n"
    }
}

/// The domain is a guess where the servers' configuration cannot be read, and a wrong one is denied by all of them.
fn domain_doubt(snapshot: &Snapshot, round: &Round) -> Option<String> {
    let mut basic = round.outcomes.iter().filter(|outcome| outcome.question.kind == QuestionKind::Cluster).peekable();
    (basic.peek().is_some() && basic.all(|outcome| outcome.failure() == Some(Failure::NameNotFound))).then(|| {
        format!(
            "No server knows the domain {}. If the cluster has another, give --cluster-domain.",
            snapshot.domain_text()
        )
    })
}

#[cfg(test)]
mod tests {
    use dns_probe::Fault;

    use super::*;
    use crate::fixtures::{Layout, at, cut_off_round, scripted_round};

    #[test]
    fn a_young_service_may_still_be_denied_by_a_cache() {
        let mut layout = Layout::kubeadm();
        layout.add_service("shop", "cart", "10.96.3.3", at(0));
        let denial = Fault::new(Failure::NameNotFound, Duration::from_secs(20), None);
        for (age, verdict) in [(10, Health::Healthy), (40, Health::Faulty)] {
            let snapshot = layout.snapshot(at(age));
            let round = scripted_round(&snapshot, |_, kind| (kind == QuestionKind::Newest).then_some(denial));
            assert_eq!(Report::new(&snapshot, &round, "here".into(), at(age)).verdict, verdict);
        }
    }

    #[test]
    fn one_lost_query_is_forgiven_and_two_are_not() {
        let snapshot = Layout::kubeadm().snapshot(at(0));
        for (lost, verdict) in [(1, Health::Healthy), (2, Health::Faulty)] {
            let mut round = scripted_round(&snapshot, |_, _| None);
            round.outcomes[0].repeats = (0..lost).map(|_| Failure::Timeout.into()).collect();
            assert_eq!(Report::new(&snapshot, &round, "here".into(), at(0)).verdict, verdict);
        }
    }

    #[test]
    fn a_domain_that_every_server_denies_is_called_into_doubt() {
        let snapshot = Layout::kubeadm().snapshot(at(0));
        for (spared, doubted) in [("nobody", true), ("dns-1", false)] {
            let denies = |target: &dns_probe::Target, _| {
                (target.pod.as_deref() != Some(spared)).then_some(Failure::NameNotFound.into())
            };
            let report = Report::new(&snapshot, &scripted_round(&snapshot, denies), "here".into(), at(0));
            assert_eq!(report.table().contains("--cluster-domain"), doubted, "{}", report.table());
        }
    }

    #[test]
    fn silence_is_not_blamed_on_dns_unless_the_api_shows_no_replica() {
        let mut layout = Layout::kubeadm();
        for (verdict, finding) in [(Health::Unknown, "pod network"), (Health::Faulty, "no ready endpoints")] {
            let snapshot = layout.snapshot(at(0));
            let round = cut_off_round(&snapshot);
            let report = Report::new(&snapshot, &round, "here".into(), at(0));
            assert_eq!(report.verdict, verdict);
            assert!(report.table().contains(finding), "{}", report.table());
            layout.pods.clear();
        }
    }
}
