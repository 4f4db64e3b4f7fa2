//! Follows one gRPC registry server: reads its catalog, and reads it again whenever the connection has broken.

use std::{io, time::Duration};

use anyhow::{Context, anyhow, bail};
use http::Uri;
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::SocksV5},
        proxy::matcher::Matcher,
    },
    rt::TokioIo,
};
use olm_catalog::{Error, Keep};
use olm_images::{Holder, Puller};
use queueinformer::Backoff;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, duplex, split},
    net::TcpStream,
    time::{Instant, sleep, timeout},
};
use tonic::transport::Endpoint;
use tower::{ServiceExt, service_fn};

use crate::{feed::Event, meter::Meter};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// A server that sends nothing for this long while its catalog is being read has stalled.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
/// The largest catalogs take half a minute.
const READ_LIMIT: Duration = Duration::from_secs(600);
const ROUTING: Duration = Duration::from_secs(5);
const RETRY: Backoff = Backoff { first: Duration::from_millis(200), most: Duration::from_secs(15) };
/// How often a reading starts again for lack of shared memory before the failure shows on its source.
const QUIET_TRIES: u32 = 6;
const KEEPALIVE: Duration = Duration::from_secs(30);
const BUFFER_BYTES: usize = 64 << 10;

/// Whose budget of memory a server's catalog counts against.
pub(crate) struct Account<'a> {
    pub puller: &'a Puller,
    pub holder: Holder,
}

/// Never returns. With a `refresh`, the catalog is also read again at that interval.
pub(crate) async fn follow(address: &str, refresh: Option<Duration>, account: Account<'_>, report: impl Fn(Event)) {
    let first_try = Instant::now();
    let mut failures = 0;
    loop {
        let started = Instant::now();
        match session(address, refresh, &account, &report).await {
            Ok(()) => report(Event::Connecting),
            // A Service leads to its pod only a moment after the pod has become ready.
            Err(_) if refresh.is_none() && first_try.elapsed() < ROUTING => {}
            Err(error) if matches!(error.downcast_ref(), Some(Error::Busy)) && failures < QUIET_TRIES => {}
            Err(error) => report(Event::Failed(format!("{address}: {error:#}"))),
        }
        // A server that answers and hangs up at once must not be read in a tight loop either.
        failures = if started.elapsed() > RETRY.most { 1 } else { failures + 1 };
        sleep(RETRY.after(failures)).await;
    }
}

/// Lasts as long as one connection. It ends well if the catalog was read before the connection closed.
async fn session(
    address: &str,
    refresh: Option<Duration>,
    account: &Account<'_>,
    report: &impl Fn(Event),
) -> anyhow::Result<()> {
    let uri: Uri = format!("http://{address}").parse().context("this is no host and port")?;
    let socket = connect(&uri).await?;

    // tonic would reconnect in silence, but a new connection may reach a new pod with new content. So it gets one end
    // of a pipe, and the socket stays here, where its closing is seen.
    let (ours, theirs) = duplex(BUFFER_BYTES);
    let (mut from_server, mut to_server) = socket.into_split();
    let (mut from_client, mut to_client) = split(ours);
    let (memory, limit) = account.puller.room_for_a_server(&account.holder.owner);
    let meter = Meter::new(memory, limit);
    let closed = async {
        tokio::select! {
            ending = pass_on(&mut from_server, &mut to_client, &meter) => ending,
            _ = copy(&mut from_client, &mut to_server) => Ok(()),
        }
    };
    let mut closed = std::pin::pin!(closed);
    let mut pipe = Some(TokioIo::new(theirs));
    let connector = service_fn(move |_| std::future::ready(pipe.take().ok_or(io::Error::other("connection closed"))));
    let channel = Endpoint::from(uri).timeout(SILENCE_LIMIT).connect_with_connector_lazy(connector);

    loop {
        meter.start();
        let reading = timeout(READ_LIMIT, olm_catalog::grpc::snapshot(channel.clone(), Keep::Listings, &meter));
        let catalog = tokio::select! {
            biased;
            read = reading => read.map_err(|_| anyhow!("the catalog was not read within {READ_LIMIT:?}"))??,
            ending = &mut closed => {
                ending?;
                bail!("the server closed the connection before its catalog was read")
            }
        };
        meter.stop();
        report(Event::Read(account.puller.admit(&account.holder, catalog)?));
        if timeout(refresh.unwrap_or(Duration::MAX), &mut closed).await.is_ok() {
            return Ok(());
        }
    }
}

/// Copies until either end closes, and fails only if the meter does.
async fn pass_on(
    from: &mut (impl AsyncRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
    meter: &Meter,
) -> anyhow::Result<()> {
    let mut buffer = vec![0; 8 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer).await {
        meter.receive(length)?;
        if to.write_all(&buffer[..length]).await.is_err() {
            break;
        }
    }
    Ok(())
}

async fn connect(uri: &Uri) -> anyhow::Result<TcpStream> {
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    direct.set_nodelay(true);
    // gRPC servers punish HTTP/2 pings on an idle connection, so a lost peer is found by TCP.
    direct.set_keepalive(Some(KEEPALIVE));
    direct.set_keepalive_interval(Some(KEEPALIVE / 3));
    direct.set_keepalive_retries(Some(3));

    let variable = |names: [&str; 2]| names.into_iter().find_map(|name| std::env::var(name).ok()).unwrap_or_default();
    let proxies = Matcher::builder().all(variable(["GRPC_PROXY", "grpc_proxy"])).no(variable(["NO_PROXY", "no_proxy"]));
    let connecting = async {
        let Some(proxy) = proxies.build().intercept(uri) else { return Ok(direct.oneshot(uri.clone()).await?) };
        let mut socks = SocksV5::new(proxy.uri().clone(), direct);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        socks.oneshot(uri.clone()).await.context("through GRPC_PROXY")
    };
    let socket = timeout(CONNECT_LIMIT, connecting).await.map_err(|_| anyhow!("no answer within {CONNECT_LIMIT:?}"))?;
    Ok(socket?.into_inner())
}
