//! `agent`: the prober on each node.
//!
//! The agent watches two objects, the operator's plan and its own report, so that an agent costs the same in any
//! cluster. The agent needs no DNS, and sends no request while its verdict stands.

mod node_prober;
mod verdict;

use std::{
    cell::Cell,
    convert::Infallible,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use clap::Args;
use dns_api::{DnsNodeReport, DnsNodeReportSpec, DnsProbePlan, DnsProbePlanSpec, REPORT_NAME};
use dns_probe::{SocketOptions, Sockets};
use jiff::Timestamp;
use operator_runtime::{ListenAddress, LogFormat, Runtime, Settings};
use parking_lot::Mutex;
use queueinformer::{Cache, Informers, Metrics, ObjectKey};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

pub use self::{node_prober::NodeProber, verdict::Verdict};
use crate::{
    discovery::PodResolver,
    flag_values::{object_name, redirect},
    plan::{self, Pace},
    program,
    spec_writer::{SpecWriter, watch_spec},
};

/// How often to look into the cache for a plan that is not there yet.
const PLAN_POLL: Duration = Duration::from_millis(500);
/// How late a round may end before the agent stops vouching for its report, on top of the time for its timeouts.
const ROUND_SLACK: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct AgentArgs {
    /// The node that this agent runs on, and reports for
    #[arg(long, value_name = "NAME", env = "NODE_NAME", value_parser = object_name)]
    node_name: String,

    /// The name of this agent's pod, which owns the report
    #[arg(long, value_name = "NAME", env = "POD_NAME", value_parser = object_name)]
    pod_name: String,

    /// The UID of that pod. The report counts while the pod is Ready
    #[arg(long, value_name = "UID", env = "POD_UID")]
    pod_uid: String,

    /// Where the plan and the reports are [default: the pod's namespace]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    namespace: Option<String>,

    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// Dial ADDRESS:PORT in place of a planned IP; may be repeated. Once this is given, an IP of the Service or of a
    /// replica without a redirect is not dialled at all
    #[arg(long, value_name = "IP=ADDRESS:PORT", value_parser = redirect)]
    redirect: Vec<(IpAddr, SocketAddr)>,

    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:60000")]
    metrics_bind_addr: ListenAddress,

    /// How log lines are written
    #[arg(long, value_enum, default_value_t)]
    log_format: LogFormat,

    /// Log at debug level
    #[arg(long)]
    debug: bool,
}

impl AgentArgs {
    pub fn process(&self) -> Settings {
        let mut settings = Settings::new(program::AGENT_NAME, program::VERSION);
        settings.log_format = self.log_format;
        settings.debug = self.debug;
        settings.listen = Some(self.metrics_bind_addr);
        settings.context.clone_from(&self.context);
        settings
    }
}

pub async fn run(runtime: Runtime, args: &AgentArgs) -> Result<()> {
    let client = runtime.client();
    let informers = Informers::new(client.clone(), &Metrics::new(runtime.registry())?, runtime.shutdown().clone());
    let namespace = args.namespace.as_deref().unwrap_or(client.default_namespace());
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": args.pod_name, "uid": args.pod_uid});
    let plan_key = ObjectKey::new(namespace, REPORT_NAME);
    let report_key = ObjectKey::new(namespace, &args.node_name);
    let agent = Agent {
        args,
        plans: watch_spec::<DnsProbePlan, _>(&informers, &plan_key),
        plan_key,
        report: SpecWriter::new::<DnsNodeReport>(client.clone(), &informers, report_key, Some(owner)),
        spread: Cell::default(),
        vouches_until: Arc::default(),
    };

    let stored = agent.report.stored_unless_failing();
    let vouches_until = agent.vouches_until.clone();
    let uid = args.pod_uid.clone();
    runtime.add_readiness_check("agent", move || {
        informers.ready()?;
        if vouches_until.lock().is_none_or(|end| end < Instant::now()) {
            return Err("no current verdict: the agent needs the operator's DNSProbePlan, and a few rounds".into());
        }
        match stored() {
            Some(report) if report.pod_uid == uid => Ok(()),
            _ => Err("the verdict is not stored in the DNSNodeReport; the log says why".into()),
        }
    });

    tokio::select! {
        () = runtime.shutdown().cancelled() => Ok(()),
        never = agent.keep_probing() => match never {},
        never = agent.report.keep(|| agent.spread.get().mul_f64(fastrand::f64())) => match never {},
    }
}

struct Agent<'a> {
    args: &'a AgentArgs,
    plans: Cache<DnsProbePlanSpec>,
    plan_key: ObjectKey,
    report: SpecWriter<DnsNodeReportSpec>,
    spread: Cell<Duration>,
    /// Until when the latest verdict counts as current.
    vouches_until: Arc<Mutex<Option<Instant>>>,
}

impl Agent<'_> {
    async fn keep_probing(&self) -> Infallible {
        let nameservers = PodResolver::of_this_process().nameservers;
        let mut verdict = Verdict::default();
        loop {
            let Some(pace) = self.plan().as_deref().map(Pace::of) else {
                sleep(PLAN_POLL).await;
                continue;
            };
            let redirects = self.args.redirect.clone();
            let options = SocketOptions { timeout: pace.timeout, redirects, ..SocketOptions::default() };
            let mut prober = NodeProber::new(Sockets::new(options), pace.thresholds, nameservers.clone());

            // What has been counted by other thresholds says nothing, so a change of them starts afresh.
            while let Some(plan) = self.plan().filter(|plan| Pace::of(plan) == pace) {
                let started = Instant::now();
                let faults = prober.round(&plan, Timestamp::now()).await;
                self.spread.set(plan::spread_of(&plan));
                if let Some(faults) = verdict.weigh(faults, prober.is_calm()) {
                    let pod_uid = self.args.pod_uid.clone();
                    self.report.want(Some(DnsNodeReportSpec { pod_uid, faults: faults.to_vec() }));
                    let allowed = pace.interval + pace.timeout * 10 + ROUND_SLACK;
                    *self.vouches_until.lock() = Some(Instant::now() + allowed);
                }
                sleep_until(started + pace.interval).await;
            }
        }
    }

    fn plan(&self) -> Option<Arc<DnsProbePlanSpec>> {
        self.plans.get(&self.plan_key).ok().flatten()
    }
}
