//! Setting the server up, and accepting connections until the process stops.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::Context;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use k8s_openapi::api::core::v1::ConfigMap;
use olm_sources::Sources;
use operator_runtime::{AccessReviews, ListenAddress, Runtime, TlsFiles};
use queueinformer::{Informers, ObjectKey, Projection, Watch};
use reconciler::{Clients, Engine};
use rustix::process::{Resource, getrlimit, setrlimit};
use rustls::crypto::CryptoProvider;
use tokio::{
    net::TcpStream,
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use crate::{
    access::{Authorities, Peer},
    certificates::KeyPossession,
    listings::Listings,
    registration::{Certificate, Registration},
    routes::Routes,
    watch::MOST_WATCHES,
};

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// The API server closes a connection that has been idle for 90 s, and must be the first to.
const IDLE_LIMIT: Duration = Duration::from_secs(120);
/// Each watch has a connection of its own. The rest are for the API server's health checks and for lists.
const MOST_CONNECTIONS: usize = MOST_WATCHES + 256;
/// Bounds a request's head, and what is buffered for a client that reads slowly.
const BUFFER_BYTES: usize = 64 << 10;

/// What the command line decides.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The namespace whose CatalogSources every namespace sees.
    pub global_namespace: String,
    /// Where to serve.
    pub listen: ListenAddress,
    /// With which certificate.
    pub identity: Identity,
}

/// Where the server's certificate comes from.
#[derive(Clone, Debug)]
pub enum Identity {
    /// It is made at each start, and nobody has reason to trust it.
    SelfSigned,
    /// From these files. Whoever put them there has registered the API.
    Files(TlsFiles),
    /// We make it, keep it in a Secret, and register the API.
    Registered {
        /// The Service in front of our pods, with the same port as the server.
        service: ObjectKey,
        /// The ClusterRole whose deletion takes the APIService with it.
        owner: String,
    },
}

/// Serves until the process is told to stop.
pub async fn run(
    runtime: Runtime,
    series: &queueinformer::Metrics,
    sources: Sources,
    settings: Settings,
) -> anyhow::Result<()> {
    let informers = Informers::new(runtime.client(), series, runtime.shutdown().clone());
    let watch =
        Watch::of::<ConfigMap>().namespace("kube-system").fields("metadata.name=extension-apiserver-authentication");
    let authorities = informers.cache(watch.named("packages/configmaps"), Projection::new(Authorities::of));
    let distrust = watch::Sender::new(());
    authorities.on_change({
        let distrust = distrust.clone();
        move |_| distrust.send_modify(|()| {})
    });
    let listener =
        settings.listen.bind().with_context(|| format!("cannot serve the package API on {}", settings.listen))?;
    let mut engine = Engine::new(Clients::new(runtime.client(), "package-server"), series);
    let mut registration = None;
    if let Identity::Registered { service, owner } = &settings.identity {
        let registration =
            registration.insert(Registration::start(&informers, service.clone(), listener.local_addr()?.port(), owner));
        engine.follow(&registration.secret, |_| Vec::new());
        engine.follow(&registration.api_service, |_| Vec::new());
        engine.follow(&registration.owner, |_| Vec::new());
    }
    runtime.add_readiness_check("packages", {
        let informers = informers.clone();
        let sources = sources.clone();
        move || informers.ready().and_then(|()| sources.ready())
    });

    let tls = match settings.identity {
        Identity::Files(files) => runtime.server_tls(files)?,
        _ => {
            let Certificate { chain, key } = Certificate::self_signed("localhost", jiff::Timestamp::now())?;
            runtime.server_tls_from(chain, key)?
        }
    };
    let algorithms = CryptoProvider::get_default().context("TLS is not set up")?.signature_verification_algorithms;
    let mut tls = tls.with_client_verifier(Arc::new(KeyPossession(algorithms)))?;
    let listings = Arc::new(Listings::new(sources, settings.global_namespace));
    let routes = Arc::new(Routes {
        listings,
        reviews: AccessReviews::new(runtime.client()),
        registry: runtime.registry().clone(),
        watch_room: Arc::new(Semaphore::new(MOST_WATCHES)),
    });
    allow_more_open_files();
    let room = Arc::new(Semaphore::new(MOST_CONNECTIONS));

    let serving = async {
        // Without the authorities, the API server's certificate would prove nothing for as long as its connection
        // lasts.
        authorities.synced().await;
        while let Ok(place) = room.clone().acquire_owned().await {
            let Ok((socket, _)) = listener.accept().await else {
                // The process is out of file descriptors, most likely, and some will be closed.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            // Subscribe before reading the authorities, or a change in between would not end this connection.
            let mut distrust = distrust.subscribe();
            let trusted = authorities.all().pop().unwrap_or_default();
            if let Some(stored) = registration.as_ref().and_then(|it| it.secret.all().pop()) {
                tls.set_identity(stored.certificate.chain.clone(), stored.certificate.key.clone());
            }
            let serving = serve(socket, tls.acceptor(), trusted, routes.clone());
            tokio::spawn(async move {
                // What a connection has proved holds only as long as the authorities stay the same.
                tokio::select! {
                    () = serving => {}
                    _ = distrust.changed() => {}
                }
                drop(place);
            });
        }
    };
    let registering = async {
        let Some(registration) = &registration else { return std::future::pending().await };
        informers.synced().await;
        let (_nobody, rivals) = watch::channel(Vec::<()>::new());
        runtime.while_leading(rivals, async |stop: &_| engine.run(registration, stop).await).await;
    };
    tokio::select! {
        () = serving => {}
        () = registering => {}
        () = runtime.shutdown().cancelled() => {}
    }
    Ok(())
}

/// Some container runtimes start a process with a soft limit of 1,024, and expect it to ask for more, as Go does.
fn allow_more_open_files() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}

async fn serve(socket: TcpStream, acceptor: TlsAcceptor, authorities: Arc<Authorities>, routes: Arc<Routes>) {
    let _ = socket.set_nodelay(true);
    let Ok(Ok(stream)) = timeout(HANDSHAKE_LIMIT, acceptor.accept(socket)).await else { return };
    let peer = authorities.peer(stream.get_ref().1.peer_certificates().unwrap_or_default());
    // A caller without a certificate gets one request, so that idle strangers cannot use up the API server's room.
    let is_known = !matches!(peer, Peer::Unknown);
    let service = service_fn(move |request: http::Request<_>| {
        let routes = routes.clone();
        let peer = peer.clone();
        let (head, _body) = request.into_parts();
        async move { Ok::<_, Infallible>(routes.answer(&peer, &head).await) }
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).max_buf_size(BUFFER_BYTES);
    server.keep_alive(is_known);
    server.header_read_timeout(if is_known { IDLE_LIMIT } else { HANDSHAKE_LIMIT });
    if let Err(error) = server.serve_connection(TokioIo::new(stream), service).with_upgrades().await {
        tracing::debug!(%error, "a connection to the package API ended");
    }
}
