//! The engine against a scripted HTTP service, on a paused clock.
#![allow(clippy::unwrap_used)]

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Method, Request, Response};
use http_body_util::StreamBody;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Client, client::Body};
use parking_lot::Mutex;
use queueinformer::{Cache, Informers, Metrics, ObjectKey, Projection, Term, Topic, Watch};
use reconciler::{
    Account, Applier, Cause, Clients, Controller, Engine, Lock, Lookups, Plan, QueueSpec, Snapshot, Target, Unknown,
    Waker,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

const SECOND: Duration = Duration::from_secs(1);

/// Something that happened, and after how many whole seconds.
#[derive(Clone)]
struct Log(Instant, Arc<Mutex<Vec<(String, u64)>>>);

impl Log {
    fn add(&self, entry: String) {
        self.1.lock().push((entry, self.0.elapsed().as_secs()));
    }

    fn times(&self, entry: &str) -> Vec<u64> {
        self.1.lock().iter().filter(|(other, _)| other == entry).map(|(_, time)| *time).collect()
    }
}

/// A server with no objects, which accepts each write. What becomes of one depends on how its name begins.
fn server(user: &str, log: &Log) -> Client {
    let user = user.to_owned();
    let log = log.clone();
    let service = tower::service_fn(move |request: Request<Body>| {
        let user = user.clone();
        let log = log.clone();
        async move {
            let (head, body) = request.into_parts();
            let path = head.uri.path();
            let query = head.uri.query().unwrap_or("");
            let (code, reply) = if query.contains("sendInitialEvents") {
                (500, Some(json!({"code": 500})))
            } else if query.contains("watch=true") {
                (200, None)
            } else if head.method == Method::GET {
                (200, Some(json!({"metadata": {"resourceVersion": "1"}, "items": []})))
            } else if let Some(account) = path.strip_suffix("/token").and_then(|path| path.rsplit('/').next()) {
                let status = json!({"token": account, "expirationTimestamp": "2030-01-01T00:00:00Z"});
                if account == "missing" {
                    (404, Some(json!({"code": 404})))
                } else {
                    (201, Some(json!({"spec": {}, "status": status})))
                }
            } else {
                let mut object: Value = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap();
                let name = object["metadata"]["name"].as_str().unwrap().to_owned();
                log.add(format!("{user} creates {name}"));
                if name.starts_with("slow") {
                    sleep(SECOND * 30).await;
                }
                object["metadata"]["resourceVersion"] = json!("2");
                if name.starts_with("bad") { (422, Some(json!({"code": 422}))) } else { (201, Some(object)) }
            };
            let silence = stream::pending().take(reply.is_none().into());
            let frames = stream::iter(reply).map(|reply| hyper::body::Frame::data(Bytes::from(reply.to_string())));
            let body = StreamBody::new(frames.chain(silence).map(Ok::<_, Infallible>));
            Response::builder().status(code).header("warning", "299 - \"old\"").body(body)
        }
    });
    Client::new(service, "default")
}

fn object(name: &str, count: impl Into<Value>) -> Value {
    json!({"metadata": {"namespace": "ns", "name": name, "uid": name, "resourceVersion": "2"}, "count": count.into()})
}

/// The names of the ConfigMaps to create, and as whom.
type Writes = Vec<(Account, String)>;
type Planner = fn(&Rig, &str, &Snapshot<'_, Rig>) -> Plan<Writes>;

struct Rig {
    tasks: Vec<String>,
    planner: Planner,
    counts: Cache<u32>,
    /// State that no watch fills.
    unwatched: Mutex<u32>,
    waker: Waker,
    log: Log,
}

impl Lookups for Rig {
    type Question = u32;
    type Answer = u32;

    async fn answer(&self, questions: Vec<u32>) -> anyhow::Result<Vec<(u32, u32)>> {
        self.log.add(format!("asked {questions:?}"));
        Ok(questions.into_iter().map(|number| (number, number * 2)).collect())
    }
}

impl Controller for Rig {
    type Task = String;
    type Lookups = Self;
    type Writes = Writes;
    const QUEUES: &[QueueSpec] = &[QueueSpec::new("only", 1)];

    fn initial_tasks(&self) -> Vec<String> {
        self.tasks.clone()
    }

    fn lookups(&self) -> &Self {
        self
    }

    fn plan(&self, task: &String, snapshot: &Snapshot<'_, Self>) -> Plan<Writes> {
        self.log.add(format!("planned {task}"));
        (self.planner)(self, task, snapshot)
    }

    async fn apply(&self, _: &String, writes: &Writes, applier: &Applier<'_>) -> anyhow::Result<()> {
        let create = async |(account, name): &(Account, String)| {
            // No cache follows Secrets.
            let target = if name.ends_with("secret") {
                Target::of::<Secret>("ns", name)
            } else {
                Target::of::<ConfigMap>("ns", name)
            };
            applier.acting_as(account.clone()).create(&target, &object(name, 1)).await
        };
        for ((_, name), outcome) in writes.iter().zip(applier.side_by_side(writes, &create).await) {
            self.log
                .add(format!("{name}: {:?}", outcome.map(|reply| reply.warnings.len()).map_err(|error| error.cause)));
        }
        Ok(())
    }

    async fn report_unknown(&self, task: &String, unknown: &Unknown, _: &Applier<'_>) -> anyhow::Result<()> {
        self.log.add(format!("{task}: {unknown}"));
        Ok(())
    }
}

/// Runs the engine beside `script`. A ConfigMap whose count is over 100 gives rise to a task.
async fn run(tasks: &[&str], planner: Planner, script: impl AsyncFnOnce(&Rig)) -> Log {
    let log = Log(Instant::now(), Arc::default());
    let stop = CancellationToken::new();
    let client = server("controller", &log);
    let metrics = Metrics::new(&prometheus::Registry::new()).unwrap();
    let decode = |json: &str| serde_json::from_value(serde_json::from_str::<Value>(json)?["count"].take());
    let projection = Projection::<u32>::from_json(decode).indexed(|count| vec![Term::of(count)]);
    // The scripted watch never shows a write, and must not be replaced for that.
    let watching = CancellationToken::new();
    let informers = Informers::new(client.clone(), &metrics, watching.clone());
    let counts = informers.cache(Watch::of::<ConfigMap>(), projection);
    let for_token = log.clone();
    let mut engine =
        Engine::new(Clients::new(client, "test").with_tokens(move |token| Ok(server(token, &for_token))), &metrics);
    engine.follow(&counts, |count| if *count > 100 { vec![format!("task-{count}")] } else { Vec::new() });
    informers.synced().await;
    watching.cancel();
    let tasks = tasks.iter().map(|task| task.to_string()).collect();
    let rig = Rig { tasks, planner, counts, unwatched: Mutex::new(0), waker: engine.waker(), log: log.clone() };
    tokio::join!(engine.run(&rig, &stop), async {
        script(&rig).await;
        sleep(SECOND * 300).await;
        stop.cancel();
    });
    log
}

fn own(name: impl ToString) -> (Account, String) {
    (Account::Controller, name.to_string())
}

/// Creates the ConfigMap with the task's name, if it is missing.
fn ensure(rig: &Rig, task: &str, snapshot: &Snapshot<'_, Rig>) -> Plan<Writes> {
    let exists = snapshot.get(&rig.counts, &ObjectKey::new("ns", task)).is_some();
    Plan::new(if exists { Vec::new() } else { vec![own(task)] })
}

#[tokio::test(start_paused = true)]
async fn a_task_reads_its_own_write_and_is_woken_only_by_what_it_read() {
    let log = run(&["a"], ensure, async |rig| {
        sleep(SECOND * 5).await;
        rig.counts.record(&object("other", 101).to_string()).unwrap();
        sleep(SECOND * 5).await;
        rig.counts.record_gone(&ObjectKey::new("ns", "task-101"), "task-101");
    });
    let log = log.await;
    assert_eq!((log.times("planned a"), log.times("controller creates a")), (vec![0, 0], vec![0]));
    assert_eq!(log.times("controller creates task-101"), [5, 10]);
}

#[tokio::test(start_paused = true)]
async fn a_plan_is_carried_out_only_once_its_questions_are_answered() {
    let planner: Planner = |_, _, snapshot| {
        let second = snapshot.ask(1).and_then(|first| snapshot.ask(*first));
        Plan::new(vec![own(second.copied().unwrap_or(0))])
    };
    let log = run(&["a"], planner, async |_| {}).await;
    assert_eq!((log.times("asked [1]"), log.times("asked [2]")), (vec![0], vec![0]));
    assert_eq!((log.times("controller creates 0"), log.times("controller creates 4")), (vec![], vec![0]));
}

#[tokio::test(start_paused = true)]
async fn an_undecodable_object_stops_every_kind_of_read_and_is_reported_if_it_stays() {
    let planner: Planner = |rig, task, snapshot| {
        snapshot.depend_on(Topic::of("go"));
        if *rig.unwatched.lock() == 0 {
            return Plan::new(Vec::new());
        }
        match task {
            "get" => drop(snapshot.get(&rig.counts, &ObjectKey::new("ns", "odd"))),
            "namespace" => drop(snapshot.in_namespace(&rig.counts, "ns")),
            "index" => drop(snapshot.find(&rig.counts, Term::of(7u32))),
            "all" => drop(snapshot.all(&rig.counts)),
            _ => drop(snapshot.in_namespace(&rig.counts, "elsewhere")),
        }
        Plan::new(vec![own(format!("{task}-secret"))])
    };
    let reads = ["get", "namespace", "index", "all", "unrelated"];
    let log = run(&reads, planner, async |rig| {
        rig.counts.record(&object("odd", "many").to_string()).unwrap();
        *rig.unwatched.lock() = 1;
        rig.waker.wake(&[Topic::of("go")]);
        sleep(SECOND * 60).await;
        rig.counts.record_gone(&ObjectKey::new("ns", "odd"), "odd");
    });
    let log = log.await;
    for read in &reads[..4] {
        assert_eq!(log.times(&format!("{read}: ConfigMap ns/odd cannot be decoded")), [16], "{read}");
        assert_eq!(log.times(&format!("controller creates {read}-secret")), [60], "{read}");
    }
    assert_eq!(log.times("controller creates unrelated-secret"), [0]);
}

#[tokio::test(start_paused = true)]
async fn a_waker_wakes_just_the_tasks_that_depend_on_the_topic() {
    let planner: Planner = |rig, task, snapshot| {
        snapshot.depend_on(Topic::of(task));
        Plan::new(vec![own(format!("{task}-{}", rig.unwatched.lock()))])
    };
    let log = run(&["a", "b"], planner, async |rig| {
        for value in [1, 2] {
            sleep(SECOND * 5).await;
            *rig.unwatched.lock() = value;
            rig.waker.wake(&[Topic::of("a")]);
        }
    });
    let log = log.await;
    let created = ["a-0", "a-1", "a-2"].map(|name| log.times(&format!("controller creates {name}")));
    assert_eq!(created, [vec![0], vec![5], vec![10]]);
    assert_eq!(log.times("planned b"), [0]);
}

#[tokio::test(start_paused = true)]
async fn a_stalled_write_holds_up_only_the_tasks_that_want_its_lock() {
    let planner: Planner = |rig, task, snapshot| {
        let key = if task == "stranger" { "another" } else { "one" };
        let is_done = snapshot.get(&rig.counts, &ObjectKey::new("ns", task)).is_some();
        if is_done { Plan::new(Vec::new()) } else { Plan::new(vec![own(task)]).locks([Lock::exclusive(key)]) }
    };
    let log = run(&["slow", "rival-1", "rival-2", "stranger"], planner, async |_| {}).await;
    let created =
        ["slow", "rival-1", "rival-2", "stranger"].map(|name| log.times(&format!("controller creates {name}")));
    assert_eq!(created, [[0], [30], [30], [1]]);
}

#[tokio::test(start_paused = true)]
async fn tasks_that_are_always_due_again_cannot_keep_another_from_its_lock() {
    let planner: Planner = |rig, task, snapshot| {
        if task != "waiter" {
            return Plan::new(vec![own(task)]).locks([Lock::shared("key")]).wake_at(Some(snapshot.now()));
        }
        let is_done = snapshot.get(&rig.counts, &ObjectKey::new("ns", task)).is_some();
        if is_done { Plan::new(Vec::new()) } else { Plan::new(vec![own(task)]).locks([Lock::exclusive("key")]) }
    };
    let log = run(&["slow-1-secret", "slow-2-secret", "waiter"], planner, async |_| {}).await;
    assert_eq!(log.times("controller creates waiter"), [31]);
    assert_eq!(log.times("controller creates slow-1-secret")[..2], [0, 31]);
}

#[tokio::test(start_paused = true)]
async fn each_write_of_a_batch_has_its_own_outcome_and_stalled_ones_make_room() {
    let planner: Planner = |_, _, _| {
        let slow = (0..20).map(|number| format!("slow-{number}"));
        Plan::new(slow.chain(["bad".into(), "good-secret".into()]).map(own).collect())
    };
    let log = run(&["batch"], planner, async |_| {}).await;
    assert!(matches!(log.times("controller creates good-secret")[..], [..=4]));
    for outcome in ["slow-19: Ok(1)", "bad: Err(Invalid)", "good-secret: Ok(1)"] {
        assert_eq!(log.times(outcome).len(), 1, "{outcome}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_is_made_as_its_own_account_or_not_at_all() {
    let planner: Planner = |_, _, _| {
        let service =
            |name: &str| (Account::Service { namespace: "ns".into(), name: name.into() }, format!("by-{name}"));
        Plan::new(vec![service("alice"), own("by-us"), service("bob"), service("missing")])
    };
    let log = run(&["a"], planner, async |_| {}).await;
    let mut created: Vec<_> = log.1.lock().iter().map(|(entry, _)| entry.clone()).collect();
    created.retain(|entry| entry.contains(" creates "));
    created.sort();
    assert_eq!(created, ["alice creates by-alice", "bob creates by-bob", "controller creates by-us"]);
    assert_eq!(log.times(&format!("by-missing: Err({:?})", Cause::Unavailable)), [0]);
}
