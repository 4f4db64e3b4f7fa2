//! Starts the parts of an operator's process, and stops them in order.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::Context;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use crate::{
    client::{self, Clients},
    election::Leadership,
    events,
    keeper::Keeper,
    logging, metrics,
    runtime::Runtime,
    server::{self, Readiness},
    settings::Settings,
};

// With the time to release the Lease, these stay inside a pod's default grace period of 30 s.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);
const FLUSH_LIMIT: Duration = Duration::from_millis(500);

/// Runs `operator` on a single-threaded runtime, and gives the status for `main` to return.
///
/// The Lease, the probes and the metrics have a thread of their own, so heavy work in `operator` costs none of them.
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
    let config = match &settings.kubeconfig {
        Some(file) => client::kubectl_credentials(Some(file), settings.context.as_deref()).await?,
        None => client::credentials_for(settings.context.as_deref()).await?,
    };
    info!(version = settings.version, cluster = %config.cluster_url, "starting {}", settings.name);

    let (term, leadership) = Leadership::contested();
    let heeds_leases = settings.election.leader_elect || !settings.roles.is_empty();
    let leadership = if heeds_leases { leadership } else { Leadership::uncontested() };
    let registry = metrics::registry(settings.name, settings.version, leadership.clone())?;
    let clients = Arc::new(Clients::new(config, &format!("{}/{}", settings.name, settings.version), &registry)?);
    let client = clients.own(leadership.clone());
    let (events, publisher) = events::channel(client.clone(), settings.event_source.into(), &registry)?;
    let runtime = Runtime {
        client,
        clients,
        registry,
        events,
        leadership,
        shutdown: shutdown.clone(),
        readiness: Readiness::default(),
        tls_profile: watch::Sender::default(),
    };
    let keeper = Keeper::start(settings, runtime.clone(), term).await?;

    let finish = CancellationToken::new();
    let publishing = tokio::spawn(publisher.run(finish.clone()));
    let result = drain(operator(runtime), &shutdown).await;
    shutdown.cancel();
    finish.cancel();
    if timeout(FLUSH_LIMIT, publishing).await.is_err() {
        warn!("stopping with Events unsent");
    }
    keeper.stop().await;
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
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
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
