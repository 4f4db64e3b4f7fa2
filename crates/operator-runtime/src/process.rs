//! Starts the parts of an operator's process, and stops them in order.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::Context;
use kube::Client;
use prometheus::{IntGauge, Opts, PullingGauge, Registry};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use crate::{
    ElectionArgs, Leadership, ListenAddress, LogFormat, Recorder, TlsFiles, TlsSecurityProfile,
    client::{self, Clients},
    election::Elector,
    events, logging,
    server::{self, Access, Readiness, Routes, Tls},
};

// With the time to release the Lease, these stay inside a pod's default grace period of 30 s.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);
const FLUSH_LIMIT: Duration = Duration::from_millis(500);

/// How to run the process. Start from [`Settings::new`] and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The operator's name: its User-Agent, and the default name of its Lease.
    pub name: &'static str,
    /// The operator's version.
    pub version: &'static str,
    /// How log lines are written.
    pub log_format: LogFormat,
    /// Whether to log at debug level.
    pub debug: bool,
    /// Where to serve probes and metrics. By default port 8080, or 8443 with TLS.
    pub listen: Option<ListenAddress>,
    /// Serve TLS, and ask for a token at `/metrics`.
    pub tls: Option<TlsFiles>,
    /// Whether and where to elect a leader.
    pub election: ElectionArgs,
    /// The source component of Events. By default the operator's name.
    pub event_source: &'static str,
}

impl Settings {
    /// Text logs, plain HTTP and no election.
    pub fn new(name: &'static str, version: &'static str) -> Self {
        Self {
            name,
            version,
            log_format: LogFormat::default(),
            debug: false,
            listen: None,
            tls: None,
            election: ElectionArgs::default(),
            event_source: name,
        }
    }
}

/// What the process offers its operator. Cheap to clone.
#[derive(Clone)]
pub struct Runtime {
    client: Client,
    clients: Arc<Clients>,
    registry: Registry,
    events: Recorder,
    leadership: Leadership,
    shutdown: CancellationToken,
    readiness: watch::Sender<Readiness>,
    tls_profile: watch::Sender<TlsSecurityProfile>,
}

impl Runtime {
    /// The API client. Calls other than watches end within 30 s, and writes fail unless this replica leads.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Like [`Runtime::client`], but with a bearer token as its only credential and with connections of its own.
    pub fn client_for_token(&self, token: &str) -> kube::Result<Client> {
        self.clients.for_token(token, self.leadership.clone())
    }

    /// The registry that `/metrics` serves.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The recorder of Events.
    pub fn events(&self) -> &Recorder {
        &self.events
    }

    /// Whether this replica may write.
    pub fn leadership(&self) -> &Leadership {
        &self.leadership
    }

    /// Waits until this replica leads. False if the process is told to stop first.
    pub async fn leading(&self) -> bool {
        self.shutdown.run_until_cancelled(self.leadership.acquired()).await.is_some()
    }

    /// Cancelled on SIGTERM or SIGINT. The operator then has 10 s to finish what it has begun, and return.
    pub fn shutdown(&self) -> &CancellationToken {
        &self.shutdown
    }

    /// Sets what `/readyz` asks; an error says why not. Until this is called the process is not ready.
    pub fn set_readiness(&self, check: impl Fn() -> Result<(), String> + Send + Sync + 'static) {
        drop(self.readiness.send_replace(Box::new(check)));
    }

    /// Applies a TLS profile to connections from now on.
    pub fn set_tls_profile(&self, profile: TlsSecurityProfile) {
        self.tls_profile.send_replace(profile);
    }
}

/// Runs `operator` on a single-threaded runtime, and gives the status for `main` to return.
///
/// When `operator` returns, or overstays a shutdown, pending Events are sent and the Lease is released.
/// An error is logged once, with its causes.
pub fn run(settings: Settings, operator: impl AsyncFnOnce(Runtime) -> anyhow::Result<()>) -> ExitCode {
    // Each of these fails only if the caller has already made its own choice, which then stands.
    let _ = server::crypto_provider().install_default();
    let _ = tracing::subscriber::set_global_default(logging::subscriber(
        settings.log_format,
        settings.debug,
        std::io::stderr,
    ));

    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = executor.context("cannot start the async runtime").and_then(|executor| {
        let result = executor.block_on(host(settings, operator));
        // A name lookup that hangs must not hold up the exit.
        executor.shutdown_background();
        result
    });
    result.map_or_else(
        |failure| {
            error!("{failure:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn host(settings: Settings, operator: impl AsyncFnOnce(Runtime) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let shutdown = cancel_on_signal().context("cannot listen for signals")?;
    let config = client::credentials().await?;
    info!(version = settings.version, cluster = %config.cluster_url, "starting {}", settings.name);

    let (term, leadership) = Leadership::contested();
    let leadership = if settings.election.leader_elect { leadership } else { Leadership::uncontested() };
    let registry = process_registry(&settings, leadership.clone())?;
    let clients = Arc::new(Clients::new(config, &format!("{}/{}", settings.name, settings.version), &registry)?);
    let client = clients.own(leadership.clone());
    let (events, publisher) = events::channel(client.clone(), settings.event_source.into(), &registry)?;
    let runtime = Runtime {
        client,
        clients: clients.clone(),
        registry,
        events,
        leadership,
        shutdown: shutdown.clone(),
        readiness: watch::Sender::new(Box::new(|| Err("starting".into()))),
        tls_profile: watch::Sender::default(),
    };
    start_server(&settings, &runtime)?;

    let work = async {
        let finish = CancellationToken::new();
        let publishing = tokio::spawn(publisher.run(finish.clone()));
        let result = drain(operator(runtime), &shutdown).await;
        shutdown.cancel();
        finish.cancel();
        if timeout(FLUSH_LIMIT, publishing).await.is_err() {
            warn!("stopping with Events unsent");
        }
        result
    };
    if !settings.election.leader_elect {
        return work.await;
    }
    let mut elector =
        Elector::new(clients.own(Leadership::uncontested()), settings.election.clone(), settings.name, term);
    let result = tokio::select! {
        result = work => result,
        never = elector.campaign() => match never {},
    };
    elector.resign().await;
    result
}

/// Awaits `operator`, but only for so long after `shutdown`.
async fn drain(operator: impl Future<Output = anyhow::Result<()>>, shutdown: &CancellationToken) -> anyhow::Result<()> {
    let overdue = async {
        shutdown.cancelled().await;
        sleep(DRAIN_LIMIT).await;
    };
    tokio::select! {
        result = operator => result,
        () = overdue => {
            warn!("stopping with work unfinished after {DRAIN_LIMIT:?}; the next leader resumes it");
            Ok(())
        }
    }
}

fn cancel_on_signal() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = CancellationToken::new();
    let trigger = shutdown.clone();
    tokio::spawn(async move {
        let signal = tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        };
        info!(signal, "shutting down");
        trigger.cancel();
    });
    Ok(shutdown)
}

fn process_registry(settings: &Settings, leadership: Leadership) -> prometheus::Result<Registry> {
    let registry = Registry::new();
    #[cfg(target_os = "linux")]
    registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;

    let build = Opts::new("steward_build_info", "Always 1; the labels name the operator and its version.");
    let build =
        IntGauge::with_opts(build.const_label("operator", settings.name).const_label("version", settings.version))?;
    build.set(1);
    registry.register(Box::new(build))?;

    let leads = Box::new(move || f64::from(leadership.is_leader()));
    let leader = PullingGauge::new("steward_leader", "1 while this replica may write, 0 while it stands by.", leads)?;
    registry.register(Box::new(leader))?;
    Ok(registry)
}

fn start_server(settings: &Settings, runtime: &Runtime) -> anyhow::Result<()> {
    let tls = settings.tls.clone().map(|files| Tls::load(files, runtime.tls_profile.subscribe())).transpose()?;
    let address = settings.listen.unwrap_or(ListenAddress::Port(if tls.is_some() { 8443 } else { 8080 }));
    let listener = address.bind().with_context(|| format!("cannot serve probes and metrics on {address}"))?;
    info!(address = %listener.local_addr()?, tls = tls.is_some(), "serving /healthz, /readyz and /metrics");
    let routes = Routes {
        registry: runtime.registry.clone(),
        readiness: runtime.readiness.subscribe(),
        access: tls.is_some().then(|| Access::new(runtime.client())),
    };
    tokio::spawn(server::serve(listener, tls, routes));
    Ok(())
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn work_may_finish_after_a_shutdown_but_not_hang() {
        let shutdown = CancellationToken::new();
        let work = async |duration| {
            sleep(duration).await;
            anyhow::bail!("finished")
        };
        assert!(drain(work(DRAIN_LIMIT * 9), &shutdown).await.is_err());
        shutdown.cancel();
        assert!(drain(work(DRAIN_LIMIT / 2), &shutdown).await.is_err());
        let start = Instant::now();
        assert!(drain(work(DRAIN_LIMIT * 9), &shutdown).await.is_ok());
        assert_eq!(start.elapsed(), DRAIN_LIMIT);
    }
}
