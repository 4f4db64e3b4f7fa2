//! The thread that keeps the Lease and answers probes and scrapes, however busy the operator's own thread is.

use std::thread;

use anyhow::Context;
use tokio::sync::{oneshot, watch};
use tracing::info;

use crate::{
    election::{Elector, Leadership, LeaseMarks, Observer, Term},
    runtime::Runtime,
    server::{self, AccessReviews, ListenAddress, Routes},
    settings::Settings,
    watchdog::Watchdog,
};

pub(crate) struct Keeper {
    stop: oneshot::Sender<()>,
    stopped: oneshot::Receiver<()>,
}

impl Keeper {
    /// Starts the thread, and waits until it serves. Call this on the operator's thread.
    pub(crate) async fn start(settings: Settings, runtime: Runtime, term: watch::Sender<Term>) -> anyhow::Result<Self> {
        let watchdog = Watchdog::new(tokio::runtime::Handle::current());
        let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (report_start, started) = oneshot::channel();
        let (stop, told_to_stop) = oneshot::channel();
        let (report_stop, stopped) = oneshot::channel();
        let keep = async move {
            match begin(settings, runtime, term, watchdog) {
                Ok(election) => {
                    let _ = report_start.send(Ok(()));
                    election.run(told_to_stop).await;
                }
                Err(error) => drop(report_start.send(Err(error))),
            }
            let _ = report_stop.send(());
        };
        thread::Builder::new().name("keeper".into()).spawn(move || executor.block_on(keep))?;
        started.await.context("the thread for the Lease and the probes has ended")??;
        Ok(Self { stop, stopped })
    }

    /// Releases the Lease, and stops serving.
    pub(crate) async fn stop(self) {
        let _ = self.stop.send(());
        let _ = self.stopped.await;
    }
}

/// Starts the server, and prepares what decides whether the process may write.
fn begin(
    settings: Settings,
    runtime: Runtime,
    term: watch::Sender<Term>,
    watchdog: Watchdog,
) -> anyhow::Result<Election> {
    // A connection is driven by the thread that made it, so this thread shares none with the operator's.
    let connect = || runtime.clients.with_own_connections(Leadership::uncontested());

    let tls = match settings.tls.clone() {
        Some(files) => Some(runtime.server_tls(files)?),
        None if settings.secure_metrics => {
            let pair = rcgen::generate_simple_self_signed([settings.name.to_owned()])?;
            Some(runtime.server_tls_from(pair.cert.pem().into(), pair.signing_key.serialize_pem().into())?)
        }
        None => None,
    };
    let address = settings.listen.unwrap_or(ListenAddress::Port(if tls.is_some() { 8443 } else { 8080 }));
    let listener = address.bind().with_context(|| format!("cannot serve probes and metrics on {address}"))?;
    info!(address = %listener.local_addr()?, tls = tls.is_some(), "serving /healthz, /readyz and /metrics");
    let routes = Routes {
        registry: runtime.registry.clone(),
        readiness: runtime.readiness.clone(),
        watchdog: watchdog.clone(),
        access: if tls.is_some() { Some(AccessReviews::new(connect()?)) } else { None },
    };
    tokio::spawn(server::serve(listener, tls, routes));

    let marks = LeaseMarks { operator: settings.name, roles: settings.roles };
    Ok(if settings.election.leader_elect {
        Election::Competing(Box::new(Elector::new(connect()?, settings.election, marks, term, watchdog)))
    } else if marks.roles.is_empty() {
        Election::Off
    } else {
        Election::Observing(Box::new(Observer::new(connect()?, marks, term)))
    })
}

enum Election {
    Competing(Box<Elector>),
    Observing(Box<Observer>),
    Off,
}

impl Election {
    async fn run(self, told_to_stop: oneshot::Receiver<()>) {
        match self {
            Self::Competing(mut elector) => {
                tokio::select! {
                    _ = told_to_stop => {}
                    never = elector.campaign() => match never {},
                }
                elector.resign().await;
            }
            Self::Observing(observer) => tokio::select! {
                _ = told_to_stop => {}
                never = observer.observe() => match never {},
            },
            Self::Off => drop(told_to_stop.await),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Read, Write},
        net::{TcpListener, TcpStream},
        sync::{Arc, mpsc},
        time::Duration,
    };

    use super::*;
    use crate::{client::Clients, events};

    /// An API server whose Lease is always free. It reports the first line of each request.
    fn api_server() -> (kube::Config, mpsc::Receiver<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        let (report, requests) = mpsc::channel();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let _ = report.send(BufReader::new(&stream).lines().next().unwrap().unwrap());
                let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{}");
                let _ = stream.read_to_end(&mut Vec::new());
            }
        });
        (config, requests)
    }

    #[tokio::test]
    async fn the_lease_is_renewed_and_probes_answered_while_the_operators_thread_is_busy() {
        let _ = server::crypto_provider().install_default();
        let (mut config, requests) = api_server();
        config.root_cert = Some(Vec::new());
        let registry = prometheus::Registry::new();
        let clients = Arc::new(Clients::new(config, "test", &registry).unwrap());
        let (term, leadership) = Leadership::contested();
        let client = clients.own(leadership.clone());
        let runtime = Runtime {
            events: events::channel(client.clone(), "test".into(), &registry).unwrap().0,
            client,
            clients,
            registry,
            leadership: leadership.clone(),
            shutdown: Default::default(),
            readiness: Default::default(),
            tls_profile: Default::default(),
        };
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut settings = Settings::new("test", "1");
        settings.listen = Some(ListenAddress::Socket(address));
        settings.election.leader_elect = true;
        let keeper = Keeper::start(settings, runtime, term).await.unwrap();

        // Nothing from here to the stop yields this thread.
        let patience = Duration::from_secs(60);
        for expected in ["GET", "PATCH", "PATCH"] {
            assert!(requests.recv_timeout(patience).unwrap().starts_with(expected));
        }
        assert!(leadership.is_leader());
        let mut probe = TcpStream::connect(address).unwrap();
        probe.set_read_timeout(Some(patience)).unwrap();
        probe.write_all(b"GET /healthz HTTP/1.1\r\n\r\n").unwrap();
        assert!(std::io::read_to_string(probe).unwrap().starts_with("HTTP/1.1 200"));

        keeper.stop().await;
        assert!(!leadership.is_leader());
    }
}
