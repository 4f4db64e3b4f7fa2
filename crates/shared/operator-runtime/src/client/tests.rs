use std::{convert::Infallible, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::Response;
use http_body_util::StreamBody;
use hyper::body::Frame;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::*;
use crate::election::Term;

/// A server that answers with `status` after `head`, and ends its body after a further `body`.
struct Server {
    client: Client,
    received: Arc<Mutex<Vec<Instant>>>,
    requests: IntCounterVec,
}

impl Server {
    fn new(status: u16, head: Duration, body: Duration, leadership: Leadership) -> Self {
        let received = Arc::new(Mutex::new(Vec::new()));
        let log = received.clone();
        let service = service_fn(move |_: Request<Body>| {
            log.lock().push(Instant::now());
            async move {
                sleep(head).await;
                let frames = stream::once(sleep(body)).map(|()| Ok::<_, Infallible>(Frame::data(Bytes::from("{}"))));
                Response::builder().status(status).header("Retry-After", "4").body(StreamBody::new(frames))
            }
        });
        let requests = request_counter(&Registry::new()).unwrap();
        let config = Config::new("https://unused.invalid".parse().unwrap());
        let transport = Transport::with_client(Client::new(service, "default"), config);
        Self { client: guard(transport, requests.clone(), leadership), received, requests }
    }

    async fn call(&self, method: &str, uri: &str) -> kube::Result<String> {
        self.client.request_text(Request::builder().method(method).uri(uri).body(Vec::new()).unwrap()).await
    }
}

const NOW: Duration = Duration::ZERO;
const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test(start_paused = true)]
async fn a_call_that_stalls_at_any_point_fails_at_the_deadline() {
    for (head, body, uri) in [(HOUR, NOW, "/api"), (NOW, HOUR, "/api"), (HOUR, NOW, "/api?watch=true")] {
        let start = Instant::now();
        let error = Server::new(200, head, body, Leadership::uncontested()).call("GET", uri).await.unwrap_err();
        assert!(error.to_string().contains("did not answer within 30s"), "{error}");
        assert_eq!(start.elapsed(), deadline::READ_LIMIT);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_outlasts_the_servers_own_limit_and_no_more() {
    let write = async |head| Server::new(200, head, NOW, Leadership::uncontested()).call("PUT", "/api").await;
    write(Duration::from_secs(35)).await.unwrap();
    assert!(write(HOUR).await.unwrap_err().to_string().contains("did not answer within 40s"));
}

#[tokio::test(start_paused = true)]
async fn a_watch_may_stay_quiet() {
    let server = Server::new(200, NOW, HOUR, Leadership::uncontested());
    assert_eq!(server.call("GET", "/api/v1/pods?&watch=true&timeoutSeconds=290").await.unwrap(), "{}");
    assert_eq!(server.requests.with_label_values(&["WATCH", "200"]).get(), 1);
}

#[tokio::test(start_paused = true)]
async fn throttling_is_retried_a_few_times_and_each_attempt_counted() {
    let server = Server::new(429, NOW, NOW, Leadership::uncontested());
    server.call("GET", "/api").await.unwrap_err();
    assert_eq!(server.requests.with_label_values(&["GET", "429"]).get(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_standby_reads_and_reviews_but_does_not_write() {
    let (_term, leadership) = Leadership::contested();
    let server = Server::new(200, NOW, NOW, leadership);
    for method in ["POST", "PUT", "PATCH", "DELETE"] {
        assert!(is_not_leader(&server.call(method, "/api/v1/namespaces").await.unwrap_err()), "{method}");
    }
    assert!(server.received.lock().is_empty());
    server.call("GET", "/api/v1/namespaces").await.unwrap();
    server.call("POST", "/apis/authentication.k8s.io/v1/tokenreviews").await.unwrap();
    server.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_write_is_neither_retried_nor_awaited_past_the_term() {
    for (status, head, attempts) in [(503, NOW, 2), (200, HOUR, 1)] {
        let (term, leadership) = Leadership::contested();
        let end = Instant::now() + Duration::from_secs(6);
        term.send_replace(Term::Until(end));
        let server = Server::new(status, head, NOW, leadership);
        assert!(is_not_leader(&server.call("PATCH", "/api/v1/namespaces/a").await.unwrap_err()));
        assert_eq!(Instant::now(), end);
        sleep(HOUR).await;
        assert_eq!(server.received.lock().len(), attempts);
    }
}
