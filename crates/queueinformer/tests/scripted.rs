//! Watches against a scripted HTTP service, for the failures that a real API server will not produce on request.
#![allow(clippy::unwrap_used)]

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::StreamBody;
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use queueinformer::{Cache, Informers, Metrics, ObjectKey, Projection, Queue, Unreadable, Watch};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Stream,
    List,
    Watch,
}

enum Reply {
    Refuse(u16),
    List(Vec<Value>),
    /// Sends these and then stays open.
    Events(Vec<String>),
}

struct Rig {
    informers: Informers,
    metrics: Metrics,
    registry: prometheus::Registry,
    calls: Arc<Mutex<Vec<Call>>>,
}

/// `script` is told each call, and how many of its kind came before.
fn rig(script: impl Fn(Call, usize) -> Reply + Send + 'static) -> Rig {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let log = calls.clone();
    let service = tower::service_fn(move |request: Request<kube::client::Body>| {
        let query = request.uri().query().unwrap_or("");
        let call = match (query.contains("sendInitialEvents=true"), query.contains("watch=true")) {
            (true, _) => Call::Stream,
            (_, true) => Call::Watch,
            _ => Call::List,
        };
        let earlier = log.lock().iter().filter(|other| **other == call).count();
        log.lock().push(call);
        let (code, lines, stays_open) = match script(call, earlier) {
            Reply::Refuse(code) => (code, vec![status(code).to_string()], false),
            Reply::List(items) => {
                (200, vec![json!({"metadata": {"resourceVersion": "10"}, "items": items}).to_string()], false)
            }
            Reply::Events(events) => (200, events, true),
        };
        let frames = lines.into_iter().map(|line| hyper::body::Frame::data(Bytes::from(format!("{line}\n"))));
        let body = stream::iter(frames).chain(stream::pending().take(stays_open.into())).map(Ok::<_, Infallible>);
        async move { Response::builder().status(code).body(StreamBody::new(body)) }
    });
    let registry = prometheus::Registry::new();
    let metrics = Metrics::new(&registry).unwrap();
    let informers = Informers::new(kube::Client::new(service, "default"), &metrics, CancellationToken::new());
    Rig { informers, metrics, registry, calls }
}

impl Rig {
    fn watch(&self, watch: Watch) -> Cache<u32> {
        #[derive(serde::Deserialize)]
        struct Counter {
            count: u32,
        }
        self.informers.cache(watch, Projection::new(|counter: Counter| Some(counter.count)))
    }

    fn cache(&self) -> Cache<u32> {
        self.watch(Watch::of::<ConfigMap>())
    }

    fn count(&self, call: Call) -> usize {
        self.calls.lock().iter().filter(|other| **other == call).count()
    }
}

fn status(code: u16) -> Value {
    json!({"kind": "Status", "status": "Failure", "code": code, "reason": "Scripted", "message": "scripted"})
}

fn object(name: &str, revision: u32, count: impl Into<Value>) -> Value {
    json!({"metadata": {"name": name, "uid": name, "resourceVersion": revision.to_string()}, "count": count.into()})
}

/// The API server writes the type first, and `json!` would sort it last.
fn event(kind: &str, object: Value) -> String {
    format!(r#"{{"type":"{kind}","object":{object}}}"#)
}

fn get(cache: &Cache<u32>, name: &str) -> Result<Option<u32>, Unreadable> {
    cache.get(&ObjectKey::cluster(name)).map(|view| view.map(|view| *view))
}

#[tokio::test(start_paused = true)]
async fn one_bad_object_stalls_nothing_and_is_not_taken_for_absent() {
    let rig = rig(|call, _| match call {
        Call::Stream => Reply::Refuse(500),
        Call::List => Reply::List(vec![object("bad", 1, "many"), object("good", 2, 1)]),
        Call::Watch => {
            Reply::Events(vec![event("ADDED", object("worse", 11, -1)), event("MODIFIED", object("good", 12, 2))])
        }
    });
    let cache = rig.cache();
    sleep(MINUTE).await;
    assert_eq!(get(&cache, "good"), Ok(Some(2)));
    assert_eq!(get(&cache, "bad"), Err(Unreadable(ObjectKey::cluster("bad"))));
    assert_eq!(get(&cache, "worse"), Err(Unreadable(ObjectKey::cluster("worse"))));
    assert_eq!((rig.count(Call::List), rig.informers.ready()), (1, Ok(())));
}

#[tokio::test(start_paused = true)]
async fn a_relist_reports_what_vanished_and_nothing_that_stayed() {
    let rig = rig(|call, earlier| match (call, earlier) {
        (Call::Stream, _) => Reply::Refuse(500),
        (Call::List, 0) => Reply::List(vec![object("goes", 1, 1), object("stays", 2, 2)]),
        (Call::List, _) => Reply::List(vec![object("stays", 9, 2)]),
        (Call::Watch, 0) => Reply::Events(vec![event("ERROR", status(410))]),
        (Call::Watch, _) => Reply::Events(vec![]),
    });
    let (cache, told) = (rig.cache(), Arc::new(Mutex::new(Vec::new())));
    let log = told.clone();
    cache.on_change(move |change| log.lock().push((change.key.to_string(), change.new.copied())));
    sleep(MINUTE).await;
    assert_eq!(*told.lock(), [("goes".into(), Some(1)), ("stays".into(), Some(2)), ("goes".into(), None)]);
}

#[tokio::test(start_paused = true)]
async fn the_barrier_waits_for_every_cache_and_an_absent_key_is_reconciled() {
    let rig = rig(|call, earlier| match call {
        Call::Stream => Reply::Refuse(500),
        Call::List if (1..8).contains(&earlier) => Reply::Refuse(403),
        Call::List => Reply::List(vec![]),
        Call::Watch => Reply::Events(vec![]),
    });
    let (first, second) = (rig.cache(), rig.watch(Watch::of::<ConfigMap>().named("second")));
    assert!(timeout(Duration::from_secs(2), rig.informers.synced()).await.is_err());
    assert_ne!(first.is_synced(), second.is_synced());
    rig.informers.synced().await;

    let (queue, stop, seen) = (Queue::new("test", &rig.metrics), CancellationToken::new(), Mutex::new(None));
    queue.add("missing");
    let reconcile = async |name| {
        *seen.lock() = Some(get(&first, name)?);
        stop.cancel();
        Ok::<_, Unreadable>(None)
    };
    queue.run(1, &stop, reconcile).await;
    assert_eq!(*seen.lock(), Some(None));
}

#[tokio::test(start_paused = true)]
async fn a_failing_list_backs_off_and_says_what_to_do() {
    for (code, advice) in [(403, "grant the operator's account"), (404, "install its CustomResourceDefinition")] {
        let rig = rig(move |call, _| Reply::Refuse(if call == Call::Stream { 500 } else { code }));
        let cache = rig.cache();
        sleep(MINUTE * 10).await;
        assert!((40..62).contains(&rig.count(Call::List)), "{}", rig.count(Call::List));
        assert!(rig.informers.ready().unwrap_err().contains(advice));
        assert!(cache.failing_for().unwrap() > MINUTE * 9);
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_streams_is_never_asked_for_pages() {
    let end = json!({"kind": "ConfigMap", "apiVersion": "v1",
        "metadata": {"resourceVersion": "5", "annotations": {"k8s.io/initial-events-end": "true"}}});
    let rig = rig(move |_, _| Reply::Events(vec![event("ADDED", object("a", 1, 1)), event("BOOKMARK", end.clone())]));
    let cache = rig.cache();
    rig.informers.synced().await;
    assert_eq!((get(&cache, "a"), rig.count(Call::List)), (Ok(Some(1)), 0));
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_never_shows_our_write_is_replaced() {
    let rig = rig(|call, _| match call {
        Call::Stream => Reply::Refuse(500),
        Call::List => Reply::List(vec![]),
        Call::Watch => Reply::Events(vec![]),
    });
    let cache = rig.cache();
    rig.informers.synced().await;
    cache.record(&object("a", 11, 1).to_string()).unwrap();
    assert_eq!(get(&cache, "a"), Ok(Some(1)));
    sleep(MINUTE).await;
    assert_eq!((get(&cache, "a"), rig.count(Call::List)), (Ok(None), 2));
}

#[tokio::test(start_paused = true)]
async fn an_optional_kind_costs_no_request_until_it_is_served() {
    let rig = rig(|call, _| match call {
        Call::Stream => Reply::Refuse(500),
        Call::List => Reply::List(vec![object("a", 1, 1)]),
        Call::Watch => Reply::Events(vec![]),
    });
    let served = tokio::sync::watch::Sender::new(Some(false));
    let cache = rig.watch(Watch::of::<ConfigMap>().only_while(served.subscribe()));
    for (is_served, held, lists) in [(false, None, 0), (true, Some(1), 1), (false, None, 1)] {
        served.send_replace(Some(is_served));
        sleep(MINUTE).await;
        assert_eq!((cache.is_synced(), get(&cache, "a"), rig.count(Call::List)), (true, Ok(held), lists));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failing_cache_that_is_dropped_no_longer_shows_as_failing() {
    let rig = rig(|_, _| Reply::Refuse(403));
    let has_series = || rig.registry.gather().iter().any(|family| family.name() == "steward_cache_synced");
    let cache = rig.watch(Watch::of::<ConfigMap>());
    sleep(MINUTE).await;
    assert!(has_series() && rig.informers.ready().is_err());
    drop(cache);
    assert!(!has_series() && rig.informers.ready().is_ok());
}
