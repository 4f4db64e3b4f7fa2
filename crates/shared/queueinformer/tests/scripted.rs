//! Watches against a scripted HTTP service, for the failures that a real API server will not produce on request.
#![allow(clippy::unwrap_used)]

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::StreamBody;
use k8s_openapi::api::core::v1::{ConfigMap, Event};
use parking_lot::Mutex;
use queueinformer::{Cache, Informers, Metrics, ObjectKey, Projection, Queue, Term, Unreadable, Watch};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Stream,
    List,
    Watch,
    /// The list of one object that asks for the server's revision.
    Revision,
}

enum Reply {
    Refuse(u16),
    List(Vec<Value>),
    ListAt(u32, Vec<Value>),
    /// Sends no event, and ends after this long or else at the timeout that was asked for.
    Ends(Option<Duration>),
    /// Sends these and then stays open.
    Events(Vec<String>),
}

struct Rig {
    informers: Informers,
    metrics: Metrics,
    registry: prometheus::Registry,
    /// Each with its query.
    calls: Arc<Mutex<Vec<(Call, String)>>>,
}

/// `script` is told each call, and how many of its kind came before.
fn rig(script: impl Fn(Call, usize) -> Reply + Send + 'static) -> Rig {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let log = calls.clone();
    let service = tower::service_fn(move |request: Request<kube::client::Body>| {
        let query = request.uri().query().unwrap_or("");
        let call = if query.contains("sendInitialEvents=true") {
            Call::Stream
        } else if query.contains("watch=true") {
            Call::Watch
        } else if parameter(query, "limit") == Some("1") {
            Call::Revision
        } else {
            Call::List
        };
        let earlier = log.lock().iter().filter(|(other, _)| *other == call).count();
        log.lock().push((call, query.to_owned()));
        let list =
            |revision: u32, items| json!({"metadata": {"resourceVersion": revision.to_string()}, "items": items});
        let asked = Duration::from_secs(parameter(query, "timeoutSeconds").map_or(0, |text| text.parse().unwrap()));
        let (code, lines, lasts) = match script(call, earlier) {
            Reply::Refuse(code) => (code, vec![status(code).to_string()], None),
            Reply::List(items) => (200, vec![list(10, items).to_string()], None),
            Reply::ListAt(revision, items) => (200, vec![list(revision, items).to_string()], None),
            Reply::Events(events) => (200, events, Some(HOUR * 24 * 365)),
            Reply::Ends(after) => (200, vec![], Some(after.unwrap_or(asked))),
        };
        let frames = lines.into_iter().map(|line| hyper::body::Frame::data(Bytes::from(format!("{line}\n"))));
        let silence = stream::iter(lasts).then(sleep).filter_map(|()| async { None });
        let body = stream::iter(frames).chain(silence).map(Ok::<_, Infallible>);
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
        self.calls.lock().iter().filter(|(other, _)| *other == call).count()
    }

    /// The `resourceVersion` and `limit` of each list.
    fn lists(&self) -> Vec<String> {
        let calls = self.calls.lock();
        let shown = |query, name| parameter(query, name).unwrap_or("-");
        let lists = calls.iter().filter(|(call, _)| *call == Call::List);
        lists
            .map(|(_, query)| format!("at {} limit {}", shown(query, "resourceVersion"), shown(query, "limit")))
            .collect()
    }
}

fn parameter<'a>(query: &'a str, name: &str) -> Option<&'a str> {
    query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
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
        Call::Stream | Call::Revision => Reply::Refuse(500),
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
        (Call::Stream | Call::Revision, _) => Reply::Refuse(500),
        (Call::List, 0) => Reply::List(vec![object("goes", 1, 1), object("stays", 2, 2)]),
        (Call::List, _) => Reply::List(vec![object("stays", 9, 2)]),
        (Call::Watch, 0) => Reply::Events(vec![event("ERROR", status(410))]),
        (Call::Watch, _) => Reply::Events(vec![]),
    });
    let cache = rig.cache();
    let told = Arc::new(Mutex::new(Vec::new()));
    let log = told.clone();
    cache.on_change(move |change| log.lock().push((change.key.to_string(), change.new.copied())));
    sleep(MINUTE).await;
    assert_eq!(*told.lock(), [("goes".into(), Some(1)), ("stays".into(), Some(2)), ("goes".into(), None)]);
}

#[tokio::test(start_paused = true)]
async fn the_barrier_waits_for_every_cache_and_an_absent_key_is_reconciled() {
    let rig = rig(|call, earlier| match call {
        Call::Stream | Call::Revision => Reply::Refuse(500),
        Call::List if (1..8).contains(&earlier) => Reply::Refuse(403),
        Call::List => Reply::List(vec![]),
        Call::Watch => Reply::Events(vec![]),
    });
    let first = rig.cache();
    let second = rig.watch(Watch::of::<ConfigMap>().named("second"));
    assert!(timeout(Duration::from_secs(2), rig.informers.synced()).await.is_err());
    assert_ne!(first.is_synced(), second.is_synced());
    rig.informers.synced().await;

    let queue = Queue::new("test", &rig.metrics);
    let stop = CancellationToken::new();
    let seen = Mutex::new(None);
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
        Call::Stream | Call::Revision => Reply::Refuse(500),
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
        Call::Stream | Call::Revision => Reply::Refuse(500),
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

#[tokio::test(start_paused = true)]
async fn an_unreadable_object_fails_the_reads_that_it_could_belong_to() {
    let rig = rig(|call, _| match call {
        Call::Stream | Call::Revision => Reply::Refuse(500),
        Call::List => Reply::List(vec![object("bad", 1, "many"), object("good", 2, 1)]),
        Call::Watch => Reply::Events(vec![]),
    });
    let counts = || {
        let decode = |json: &str| serde_json::from_value(serde_json::from_str::<Value>(json)?["count"].take());
        Projection::<u32>::from_json(decode).indexed(|count| vec![Term::of(count)])
    };
    let anywhere = rig.informers.cache(Watch::of::<ConfigMap>(), counts());
    let under_seven =
        rig.informers.cache(Watch::of::<ConfigMap>(), counts().unreadable_under(|_| Some(vec![Term::of(7u32)])));
    rig.informers.synced().await;
    let bad = Err(Unreadable(ObjectKey::cluster("bad")));
    assert_eq!((&anywhere.try_all(), &anywhere.try_find(Term::of(1u32))), (&bad, &bad));
    assert_eq!((&under_seven.try_all(), &under_seven.try_find(Term::of(7u32))), (&bad, &bad));
    assert_eq!(under_seven.try_find(Term::of(1u32)), Ok(vec![Arc::new(1)]));

    anywhere.record(&object("bad", 11, 7).to_string()).unwrap();
    assert_eq!(anywhere.try_find(Term::of(7u32)), Ok(vec![Arc::new(7)]));
}

#[tokio::test(start_paused = true)]
async fn watches_that_end_on_time_cost_no_other_request() {
    let rig = rig(|call, _| match call {
        Call::Stream | Call::Revision => Reply::Refuse(500),
        Call::List => Reply::List(vec![]),
        Call::Watch => Reply::Ends(None),
    });
    let _cache = rig.cache();
    sleep(HOUR).await;
    assert_eq!((rig.count(Call::List), rig.count(Call::Revision)), (1, 0));
    assert!(rig.count(Call::Watch) > 30);
}

#[tokio::test(start_paused = true)]
async fn a_cut_watch_resumes_unless_the_server_has_gone_back_and_then_every_cache_lists_again() {
    for (revision, held, lists) in [(10, Some(1), 2), (9, None, 4)] {
        let rig = rig(move |call, earlier| match (call, earlier) {
            (Call::Stream, _) => Reply::Refuse(500),
            (Call::List, 0 | 1) => Reply::List(vec![object("lost", 10, 1)]),
            (Call::List | Call::Revision, _) => Reply::ListAt(revision, vec![]),
            (Call::Watch, 0) => Reply::Ends(Some(Duration::from_secs(20))),
            (Call::Watch, _) => Reply::Ends(None),
        });
        let caches = [rig.cache(), rig.watch(Watch::of::<ConfigMap>().named("second"))];
        sleep(MINUTE).await;
        assert_eq!(caches.each_ref().map(|cache| get(cache, "lost")), [Ok(held), Ok(held)]);
        assert_eq!((rig.count(Call::List), rig.count(Call::Revision), rig.informers.ready()), (lists, 1, Ok(())));
    }
}

#[tokio::test(start_paused = true)]
async fn a_restore_behind_a_silent_connection_is_noticed_within_two_minutes_and_ends_readiness() {
    let rig = rig(|call, earlier| match (call, earlier) {
        (Call::List, 0) => Reply::List(vec![]),
        (Call::Revision, _) => Reply::ListAt(9, vec![]),
        (Call::Stream | Call::List, _) => Reply::Refuse(500),
        (Call::Watch, _) => Reply::Events(vec![]),
    });
    let cache = rig.cache();
    rig.informers.synced().await;
    sleep(MINUTE * 2).await;
    assert!(!cache.is_synced() && rig.informers.ready().is_err());
}

#[tokio::test(start_paused = true)]
async fn a_filtered_list_comes_from_the_watch_cache_and_never_goes_back() {
    let rig = rig(|call, earlier| match (call, earlier) {
        (Call::Stream, _) => Reply::Refuse(500),
        (Call::List, 1) => Reply::Refuse(504),
        (Call::List, 0) => Reply::List(vec![]),
        (Call::List | Call::Revision, _) => Reply::ListAt(20, vec![]),
        (Call::Watch, 0) => Reply::Events(vec![event("ADDED", object("a", 12, 1)), event("ERROR", status(410))]),
        (Call::Watch, _) => Reply::Ends(None),
    });
    let _cache = rig.watch(Watch::of::<ConfigMap>().labels(kube::core::Expression::DoesNotExist("copy".into())));
    sleep(MINUTE).await;
    // The last is the way out when the server's cache lags.
    assert_eq!(rig.lists(), ["at 0 limit -", "at 12 limit -", "at - limit 100"]);
}

#[tokio::test(start_paused = true)]
async fn a_list_from_the_watch_cache_includes_our_writes_unless_a_restore_has_undone_them() {
    for (revision, relist) in [(20, "at 15 limit -"), (9, "at 0 limit -")] {
        let rig = rig(move |call, earlier| match (call, earlier) {
            (Call::Stream, _) => Reply::Refuse(500),
            (Call::List, 0) => Reply::List(vec![]),
            (Call::List | Call::Revision, _) => Reply::ListAt(revision, vec![]),
            (Call::Watch, _) => Reply::Ends(None),
        });
        let cache = rig.watch(Watch::of::<ConfigMap>().fields("metadata.name=a"));
        rig.informers.synced().await;
        cache.record(&object("a", 15, 1).to_string()).unwrap();
        sleep(MINUTE).await;
        assert_eq!(rig.lists(), ["at 0 limit -", relist]);
    }
}

#[tokio::test(start_paused = true)]
async fn events_are_listed_once_or_hourly_if_their_watch_is_cut() {
    for (is_cut, lists) in [(false, 1), (true, 10)] {
        let rig = rig(move |call, earlier| match call {
            Call::Stream | Call::Revision => Reply::Refuse(500),
            Call::List => Reply::List(vec![]),
            // With no bookmarks, a watch cannot resume once etcd has been compacted.
            Call::Watch if earlier % 2 == 1 => Reply::Events(vec![event("ERROR", status(410))]),
            Call::Watch => Reply::Ends(is_cut.then_some(MINUTE * 6)),
        });
        let _cache = rig.watch(Watch::of::<Event>().fields("reason=Rare"));
        sleep(HOUR * 9 + MINUTE * 30).await;
        assert_eq!((rig.lists(), rig.count(Call::Revision)), (vec!["at - limit 100".to_owned(); lists], 0));
    }
}
