//! `check`: one round of probes, printed.

use std::{net::SocketAddr, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Args;
use dns_api::{DnsReportStatus, Failure, Forwarding, Symptom, TargetKind, Transport};
use dns_probe::{Outcome, QuestionKind, Round, Thresholds};
use jiff::Timestamp;
use openshift_api::{DEGRADED, UPGRADEABLE};
use serde::Serialize;

use crate::{
    discovery::{Overrides, Snapshot, Undiscovered},
    one_shot::{self, Health, Output},
    probe::{self, ProbeArgs},
    program,
    report::wording,
};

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

pub fn run(args: &CheckArgs) -> Result<ExitCode> {
    let report = one_shot::block_on(probe_once(args))?.unwrap_or_else(|error| Report {
        findings: vec![format!("{error:#}")],
        vantage_point: args.probes.vantage_point(),
        ..Report::default()
    });
    program::print(&match args.output {
        Output::Table => report.table(),
        Output::Json => serde_json::to_string_pretty(&report)? + "\n",
    })?;
    Ok(report.verdict.into())
}

async fn probe_once(args: &CheckArgs) -> Result<Report> {
    let client = one_shot::connect(args.context.as_deref()).await?;
    let snapshot = one_shot::discover(&client, &args.discovery).await?;
    let stored = one_shot::stored_report(&client).await.unwrap_or_default();
    let mut prober = args.probes.prober(TRIES, Thresholds::default());
    prober.expect_forwarding(expected_forwarding(&stored));
    let mut round = probe::round(&mut prober, &snapshot, &args.probes).await;
    probe::excuse_hidden_service(&mut round, &snapshot);
    // A port that has been used once cannot be stale.
    round.outcomes.retain(|outcome| outcome.question.kind != QuestionKind::KeptPort);

    let mut report = Report::new(&snapshot, &round, args.probes.vantage_point(), Timestamp::now());
    if report.verdict == Health::Healthy {
        report.notes = notes(&round, &stored);
    }
    Ok(report)
}

/// One round cannot tell broken forwarding from an air gap, but the operator's report can.
fn expected_forwarding(stored: &DnsReportStatus) -> Forwarding {
    let answered = stored.forwarding.unwrap_or_default();
    // The operator tests names of its own, or is of a version that does not store what was answered.
    let fails_otherwise = stored.findings.iter().any(|finding| finding.symptom == Symptom::Forwarding);
    if answered == Forwarding::default() && fails_otherwise { Forwarding::PROVEN } else { answered }
}

/// What a round without a fault leaves unsaid.
fn notes(round: &Round, stored: &DnsReportStatus) -> Vec<String> {
    let mut notes =
        Vec::from_iter(wording::forwarding_never_worked(round).then(|| wording::FORWARDING_NEVER_WORKED.into()));
    for (type_, bad) in [(DEGRADED, conditions::Status::True), (UPGRADEABLE, conditions::Status::False)] {
        if let Some(condition) = conditions::find(&stored.conditions, type_).filter(|found| found.status == bad) {
            let reason = condition.reason.escape_default();
            notes.push(format!("The DNSReport, which sees more than one round does, says {type_}={bad} ({reason})."));
        }
    }
    notes
}

/// What `-o json` prints.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    verdict: Health,
    /// What is wrong, or why nobody can tell.
    findings: Vec<String>,
    /// What is no fault of this round, but worth knowing.
    notes: Vec<String>,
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
            notes: Vec::new(),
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
                if row.name_kind == QuestionKind::OtherFamily {
                    format!("{} (other family)", row.name)
                } else {
                    row.name.clone()
                },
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
        lines.extend(self.findings.iter().chain(&self.notes).map(|line| format!("- {line}")));
        lines.join("\n") + "\n"
    }
}

/// A hint if every server denies the basic name. The cluster domain is a guess where the servers' configuration cannot
/// be read, and all servers deny a wrong domain.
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
