//! A proxy in front of the API server that misbehaves on request.

use std::{
    io,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, bail};
use http::{Method, Request, Response, header::HOST};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    net::TcpListener,
    sync::{Notify, watch},
    task::JoinSet,
    time::sleep,
};

use crate::{Cluster, client, pki};

/// Something that goes wrong with one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// The request is answered with this status and never forwarded.
    Refused(u16),
    /// The request is forwarded late.
    Delayed(Duration),
    /// The request is neither forwarded nor answered, and the connection stays open until [`Proxy::clear`].
    Stalled,
    /// The connection is cut before the request is forwarded.
    Cut,
    /// The request takes effect, but its connection is cut before the reply.
    ReplyLost,
    /// Every connection is cut, watches included.
    AllCut,
}

const REFUSAL: &str = "refused by the test's proxy";
const DENIAL: &str = r#"admission webhook "proxy.example.com" denied the request: not today"#;

/// Decides what happens to a request, given its method, path and body.
type Weather = Box<dyn FnMut(&Method, &str, &str) -> Option<Mishap> + Send>;

/// The proxy. It runs on the current runtime until it is dropped.
pub struct Proxy {
    /// A kubeconfig that leads through the proxy.
    pub kubeconfig: PathBuf,
    shared: Arc<Shared>,
    _server: JoinSet<io::Result<()>>,
}

struct Shared {
    upstream: kube::Client,
    weather: Mutex<Weather>,
    /// The message of each refusal.
    refusal: Mutex<&'static str>,
    /// How many more writes may pass, if there is a limit.
    writes_left: Mutex<Option<u32>>,
    exhausted: Notify,
    cut: watch::Sender<()>,
    mishaps: AtomicUsize,
    /// Each stalled request holds a receiver.
    cleared: watch::Sender<()>,
}

impl Cluster {
    /// Starts a proxy on loopback that forwards requests as `user`.
    pub async fn proxy(&self, user: &str) -> Result<Proxy> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let config = pki::kubeconfig(json!({"server": format!("http://{address}")}), json!({}));
        let shared = Arc::new(Shared {
            upstream: client(&self.kubeconfig_for(user)?).await?,
            weather: Mutex::new(Box::new(|_, _, _| None)),
            refusal: Mutex::new(REFUSAL),
            writes_left: Mutex::default(),
            exhausted: Notify::new(),
            cut: watch::Sender::new(()),
            mishaps: AtomicUsize::new(0),
            cleared: watch::Sender::new(()),
        });
        let mut server = JoinSet::new();
        server.spawn(serve(listener, shared.clone()));
        let kubeconfig = self.sandbox().write(&format!("proxy-{}.kubeconfig", address.port()), config)?;
        Ok(Proxy { kubeconfig, shared, _server: server })
    }
}

impl Proxy {
    /// Lets `weather` decide the fate of each request from now on.
    pub fn set_weather(&self, mut weather: impl FnMut(&Method, &str) -> Option<Mishap> + Send + 'static) {
        self.set_weather_by_body(move |method, path, _| weather(method, path));
    }

    /// As [`set_weather`](Self::set_weather), but also given the body, which alone names an object to be created.
    pub fn set_weather_by_body(&self, weather: impl FnMut(&Method, &str, &str) -> Option<Mishap> + Send + 'static) {
        *self.shared.weather.lock() = Box::new(weather);
        *self.shared.refusal.lock() = REFUSAL;
    }

    /// Answers the requests that `matches` picks as if an admission webhook had denied them with this status.
    pub fn deny(&self, code: u16, matches: impl Fn(&Method, &str) -> bool + Send + 'static) {
        *self.shared.refusal.lock() = DENIAL;
        *self.shared.weather.lock() =
            Box::new(move |method, path, _| matches(method, path).then_some(Mishap::Refused(code)));
    }

    /// How many requests have met a mishap so far.
    pub fn mishaps(&self) -> usize {
        self.shared.mishaps.load(Ordering::Relaxed)
    }

    /// How many stalled requests their client still waits for.
    pub fn stalled(&self) -> usize {
        self.shared.cleared.receiver_count()
    }

    /// Lets this many writes through and returns once the last has taken effect. Its reply and all later writes are
    /// withheld until [`clear`](Self::clear), so a client that is killed now has died at exactly that write.
    pub async fn halt_after(&self, writes: u32) {
        let exhausted = self.shared.exhausted.notified();
        *self.shared.writes_left.lock() = Some(writes);
        exhausted.await;
    }

    /// Goes back to forwarding everything, and cuts the requests that are stalled.
    pub fn clear(&self) {
        self.set_weather(|_, _| None);
        self.shared.cleared.send_replace(());
        if self.shared.writes_left.lock().take() == Some(0) {
            self.shared.cut.send_replace(());
        }
    }
}

async fn serve(listener: TcpListener, shared: Arc<Shared>) -> io::Result<()> {
    let mut connections = JoinSet::new();
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        while connections.try_join_next().is_some() {}
        let mut cut = shared.cut.subscribe();
        let shared = shared.clone();
        connections.spawn(async move {
            let service = service_fn(|request| shared.clone().answer(request));
            tokio::select! {
                _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service) => {}
                _ = cut.changed() => {}
            }
        });
    }
}

impl Shared {
    /// An error cuts the connection.
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        head.headers.remove(HOST);
        let mishap = self.weather.lock()(&head.method, head.uri.path(), &String::from_utf8_lossy(&body));
        self.mishaps.fetch_add(mishap.is_some().into(), Ordering::Relaxed);
        match mishap {
            Some(Mishap::Refused(code)) => return refusal(code, *self.refusal.lock()),
            Some(Mishap::Delayed(delay)) => sleep(delay).await,
            Some(Mishap::Stalled) => {
                self.cleared.subscribe().changed().await?;
                bail!("cut");
            }
            Some(Mishap::AllCut) => {
                self.cut.send_replace(());
                bail!("cut");
            }
            Some(Mishap::Cut) => bail!("cut"),
            Some(Mishap::ReplyLost) | None => {}
        }
        let writes_left = if head.method == Method::GET { None } else { self.spend_a_write() };
        if writes_left == Some(0) {
            std::future::pending::<()>().await;
        }
        // A task, since this future is dropped when the client hangs up, and the write is made all the same.
        let forward = tokio::spawn(async move {
            let reply = self.upstream.send(Request::from_parts(head, body.into())).await;
            if writes_left == Some(1) {
                self.exhausted.notify_waiters();
            }
            reply
        });
        let reply = forward.await?;
        if writes_left == Some(1) {
            std::future::pending::<()>().await;
        }
        if mishap == Some(Mishap::ReplyLost) {
            bail!("cut");
        }
        Ok(reply?)
    }

    /// Counts a write against the limit, if there is a limit, and returns how many writes were left before.
    fn spend_a_write(&self) -> Option<u32> {
        self.writes_left.lock().as_mut().map(|left| std::mem::replace(left, left.saturating_sub(1)))
    }
}

fn refusal(code: u16, message: &str) -> Result<Response<Body>> {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message,
    });
    let reply = Response::builder().status(code).header("content-type", "application/json");
    let reply = if code == 429 { reply.header("retry-after", "1") } else { reply };
    Ok(reply.body(status.to_string().into_bytes().into())?)
}
