use http::{Request, Response};
use kube::client::Body;

use super::*;

/// Runs `record` and then shuts down, against a server that gives `statuses` and then 201s.
async fn received(statuses: &[u16], record: impl FnOnce(&Recorder)) -> (Vec<Event>, [u64; 3]) {
    let events = Arc::new(Mutex::new(Vec::new()));
    let log = events.clone();
    let statuses = statuses.to_vec();
    let server = tower::service_fn(move |request: Request<Body>| {
        let log = log.clone();
        let status = statuses.get(log.lock().len()).copied().unwrap_or(201);
        async move {
            let body = request.into_body().collect_bytes().await.unwrap();
            log.lock().push(serde_json::from_slice(&body).unwrap());
            Response::builder().status(status).body(Body::empty())
        }
    });
    let (recorder, publisher) = channel(Client::new(server, "x"), "tester".into(), &Registry::new()).unwrap();
    record(&recorder);
    let finish = CancellationToken::new();
    finish.cancel();
    publisher.run(finish).await;
    let outcomes =
        ["sent", "throttled", "dropped"].map(|outcome| recorder.outcomes.with_label_values(&[outcome]).get());
    (events.lock().clone(), outcomes)
}

fn object(name: &str) -> ObjectReference {
    ObjectReference { name: Some(name.into()), ..ObjectReference::default() }
}

#[tokio::test(start_paused = true)]
async fn a_burst_is_flushed_in_order_with_one_request_each() {
    let (events, outcomes) = received(&[], |recorder| {
        (0..12).for_each(|n| recorder.record(object("a"), EventType::Normal, "Flapped", &n.to_string()));
        recorder.record(object("a"), EventType::Warning, "Failed", "last");
    })
    .await;
    let messages: Vec<_> = events.iter().filter_map(|event| event.message.as_deref()).collect();
    assert_eq!(messages, ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "last"]);
    assert!(events.is_sorted_by(|a, b| a.metadata.name < b.metadata.name));
    assert_eq!(outcomes, [11, 2, 0]);
    let last = &events[10];
    assert_eq!((last.type_.as_deref(), last.metadata.namespace.as_deref()), (Some("Warning"), Some("default")));
    assert_eq!(last.source.as_ref().unwrap().component.as_deref(), Some("tester"));
}

#[tokio::test(start_paused = true)]
async fn long_names_and_messages_are_cut_to_fit() {
    let record =
        |recorder: &Recorder| recorder.record(object(&"n".repeat(253)), EventType::Normal, "R", &"é".repeat(900));
    let (events, _) = received(&[], record).await;
    assert_eq!(events[0].metadata.name.as_ref().unwrap().len(), 253);
    assert_eq!(events[0].message, Some(format!("{}...", "é".repeat(510))));
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_retried_but_a_refusal_is_not() {
    let (events, outcomes) = received(&[500, 201, 403], |recorder| {
        ["a", "b", "c"].into_iter().for_each(|name| recorder.record(object(name), EventType::Normal, "R", name));
    })
    .await;
    assert_eq!(events.iter().filter_map(|event| event.message.as_deref()).collect::<String>(), "aabc");
    assert_eq!(outcomes, [2, 0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_drops_instead_of_blocking() {
    let (_, outcomes) = received(&[], |recorder| {
        (0..QUEUE_LENGTH + 5).for_each(|n| recorder.record(object(&n.to_string()), EventType::Normal, "R", ""));
    })
    .await;
    assert_eq!(outcomes, [QUEUE_LENGTH as u64, 0, 5]);
}
