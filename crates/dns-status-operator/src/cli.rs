//! The command line.

use std::{path::PathBuf, time::Duration};

use annotations::AnnotationsSpec;
use clap::{Args, Parser, Subcommand, ValueEnum};
use operator_runtime::{ElectionArgs, ListenAddress, LogFormat, Settings, TlsFiles, parse_duration};

use crate::{
    agent::AgentArgs,
    check::CheckArgs,
    discovery::Overrides,
    explain::ExplainArgs,
    flag_values::{object_name, positive_duration},
    openshift,
    plan::Pace,
    probe::{ProbeArgs, ThresholdArgs},
    program,
    report::{self, Delays},
};

/// Reports whether cluster DNS works. Without a command it keeps doing so, as a controller.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub controller: ControllerArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Probe once and print the results, writing nothing to the cluster
    #[command(after_help = "Exit status: 0 if DNS works, 1 if it is faulty, 2 for wrong usage, 3 if it cannot tell.")]
    Check(Box<CheckArgs>),
    /// Say whether a pod can use cluster DNS, and why not, from the API alone
    #[command(after_help = "Exit status: 0 if it can, 1 if it cannot, 2 for wrong usage, 3 if the API does not tell.")]
    Explain(Box<ExplainArgs>),
    /// Probe from this node what the operator plans, and keep its DNSNodeReport
    Agent(Box<AgentArgs>),
    /// Print the CustomResourceDefinitions
    Crds,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Profile {
    /// Query the DNS servers of any cluster, and keep the DNSReport "cluster"
    #[default]
    Kubernetes,
    /// Stand in for OpenShift's DNS status controller, and keep its ClusterOperator
    Openshift,
}

#[derive(Args)]
pub struct ControllerArgs {
    /// What to judge DNS by, and where to report
    #[arg(long, value_enum, default_value_t)]
    pub profile: Profile,

    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// Time from the start of one round of probes to the next
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = positive_duration)]
    probe_interval: Duration,

    /// How long a fault must last before it sets Degraded
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = parse_duration)]
    degraded_after: Duration,

    /// How long a rollout may go without starting a pod [default: five times --degraded-after, at least 1m]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    rollout_deadline: Option<Duration>,

    /// How long a watch may fail before the conditions that rest on it become Unknown
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = positive_duration)]
    stale_after: Duration,

    /// Plan the probes of the agents in this namespace, and join their views into the report
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    agent_namespace: Option<String>,

    /// The ClusterOperator that the openshift profile keeps
    #[arg(long, value_name = "NAME", default_value = "dns", value_parser = object_name)]
    cluster_operator_name: String,

    /// Annotations by component (all, dnsreport, clusteroperator) for the object that is kept
    #[arg(long, value_name = "FILE")]
    annotations: Option<PathBuf>,

    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:60000")]
    metrics_bind_addr: ListenAddress,

    /// Serve TLS from tls.crt and tls.key in this folder, and authorise scrapes
    #[arg(long, value_name = "DIR")]
    metrics_cert_dir: Option<PathBuf>,

    /// Serve TLS and authorise scrapes even without --metrics-cert-dir, with a self-signed certificate
    #[arg(long)]
    metrics_secure: bool,

    /// How log lines are written
    #[arg(long, value_enum, default_value_t)]
    log_format: LogFormat,

    /// Log at debug level
    #[arg(long)]
    debug: bool,

    #[command(flatten)]
    zap: ZapArgs,
    #[command(flatten)]
    pub discovery: Overrides,
    #[command(flatten)]
    pub probes: ProbeArgs,
    #[command(flatten)]
    thresholds: ThresholdArgs,
    #[command(flatten)]
    election: ElectionArgs,
}

/// The stock operator's logging flags, so that its Deployment works unchanged.
#[derive(Args)]
struct ZapArgs {
    #[arg(long, hide = true)]
    zap_encoder: Option<String>,
    #[arg(long, hide = true)]
    zap_log_level: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    zap_devel: Option<bool>,
    #[arg(long, hide = true)]
    zap_stacktrace_level: Option<String>,
    #[arg(long, hide = true)]
    zap_time_encoding: Option<String>,
}

impl ControllerArgs {
    pub fn process(&self) -> Settings {
        let mut settings = Settings::new(program::NAME, program::VERSION);
        let json = self.zap.zap_encoder.as_deref() == Some("json");
        settings.log_format = if json { LogFormat::Json } else { self.log_format };
        settings.debug =
            self.debug || self.zap.zap_devel == Some(true) || self.zap.zap_log_level.as_deref() == Some("debug");
        settings.listen = Some(self.metrics_bind_addr);
        settings.tls = self.metrics_cert_dir.as_ref().map(|folder| TlsFiles {
            cert: folder.join("tls.crt"),
            key: folder.join("tls.key"),
            client_ca: None,
        });
        settings.secure_metrics = self.metrics_secure;
        settings.context.clone_from(&self.context);
        settings.election = self.election.clone();
        settings
    }

    pub fn for_report(&self) -> Result<report::Options, annotations::LoadError> {
        Ok(report::Options {
            discovery: self.discovery.clone(),
            probes: self.probes.clone(),
            pace: Pace {
                interval: self.probe_interval,
                timeout: self.probes.probe_timeout,
                thresholds: self.thresholds.thresholds(),
            },
            agent_namespace: self.agent_namespace.clone(),
            delays: self.delays(),
            annotations: self.annotations()?,
        })
    }

    pub fn for_openshift(&self) -> anyhow::Result<openshift::Options> {
        Ok(openshift::Options {
            annotations: self.annotations()?,
            release: openshift::Release::from_env()?,
            cluster_operator_name: self.cluster_operator_name.clone(),
            stale_after: self.stale_after,
        })
    }

    fn annotations(&self) -> Result<AnnotationsSpec, annotations::LoadError> {
        self.annotations.as_ref().map_or_else(|| Ok(AnnotationsSpec::default()), AnnotationsSpec::load)
    }

    pub fn delays(&self) -> Delays {
        let by_default = self.degraded_after.saturating_mul(5).max(Duration::from_secs(60));
        Delays {
            degraded_after: self.degraded_after,
            rollout_deadline: self.rollout_deadline.unwrap_or(by_default),
            stale_after: self.stale_after,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Cli, clap::Error> {
        Cli::try_parse_from(["dns-status-operator"].into_iter().chain(line.split_whitespace()))
    }

    #[test]
    fn takes_the_stock_operators_flags() {
        let line = "--metrics-bind-addr=:9393 --metrics-cert-dir /tls --zap-devel --zap-encoder=json";
        let settings = parse(line).unwrap().controller.process();
        assert_eq!(settings.listen, Some(ListenAddress::Port(9393)));
        assert_eq!((settings.debug, settings.log_format), (true, LogFormat::Json));
        assert_eq!(settings.tls.unwrap().key, PathBuf::from("/tls/tls.key"));
    }

    #[test]
    fn the_rollout_deadline_follows_the_other_timing_unless_given() {
        for (line, seconds) in [("", 600), ("--degraded-after 2s", 60), ("--rollout-deadline 5s", 5)] {
            assert_eq!(parse(line).unwrap().controller.delays().rollout_deadline.as_secs(), seconds);
        }
    }

    #[test]
    fn the_default_thresholds_are_those_that_the_statistics_are_tested_with() {
        assert_eq!(parse("").unwrap().controller.thresholds.thresholds(), dns_probe::Thresholds::default());
    }

    #[test]
    fn bad_values_are_refused_with_what_is_expected() {
        for (line, expected) in [
            ("--probe-interval 0s", "longer than zero"),
            ("--degraded-after 5", "such as 30s"),
            ("--max-loss-percent 101", "1..=100"),
            ("--cluster-operator-name a/b", "Kubernetes name"),
            ("check --dns-service kube-dns", "NAMESPACE/NAME"),
            ("check --workload StatefulSet/dns", "Deployment/NAME"),
            ("check --probe-server dns.example", "IP address"),
            ("check --cluster-domain a..b", "domain name"),
            ("check --external-name .", "domain name"),
            ("check --redirect 10.0.0.1", "IP=ADDRESS:PORT"),
            ("explain web -A", "cannot be used with"),
            ("explain web a..b", "host name"),
            ("check --probe-rate 0", "1..="),
        ] {
            let message = parse(line).err().unwrap().to_string();
            assert!(message.contains(expected), "{line}: {message}");
        }
    }
}
