//! A time limit on API calls. kube has none, so one stalled connection would hold its worker for good.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http::Response;
use hyper::body::Frame;
use kube::client::Body;
use tokio::time::{Instant, Sleep, sleep_until, timeout_at};
use tower::BoxError;

/// The limit on a read, with its retries and its body. A watch has this long to start.
pub(super) const READ_LIMIT: Duration = Duration::from_secs(30);
/// The API server gives a write 34 s, of which a dead webhook may take 30 before it is ignored. Giving up sooner would
/// cancel a write that was about to land, every time.
pub(super) const WRITE_LIMIT: Duration = Duration::from_secs(40);

pub(super) async fn enforce(
    limit: Duration,
    is_watch: bool,
    response: impl Future<Output = Result<Response<Body>, BoxError>>,
) -> Result<Response<LimitedBody>, BoxError> {
    let deadline = Instant::now() + limit;
    let response = timeout_at(deadline, response).await.map_err(|_| timed_out(limit))??;
    let deadline = (!is_watch).then(|| Box::pin(sleep_until(deadline)));
    Ok(response.map(|body| LimitedBody { body, limit, deadline }))
}

fn timed_out(limit: Duration) -> BoxError {
    io::Error::new(io::ErrorKind::TimedOut, format!("the API server did not answer within {limit:?}")).into()
}

/// A response body that fails if it is still waiting for data at its deadline.
pub(super) struct LimitedBody {
    body: Body,
    limit: Duration,
    deadline: Option<Pin<Box<Sleep>>>,
}

impl hyper::body::Body for LimitedBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        if frame.is_pending() && self.deadline.as_mut().is_some_and(|sleep| sleep.as_mut().poll(cx).is_ready()) {
            return Poll::Ready(Some(Err(timed_out(self.limit))));
        }
        // kube wraps body errors again, and tells a cut watch from a broken one by what is directly inside.
        frame.map_err(|error| match error {
            kube::Error::Service(cause) => cause,
            other => other.into(),
        })
    }
}
