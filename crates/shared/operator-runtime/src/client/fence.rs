//! Keeps a process that does not lead from writing, whatever its reconcilers believe.

use std::{future::poll_fn, pin::pin, task::Poll};

use http::Request;
use tower::BoxError;

use crate::election::Leadership;

#[derive(Debug, thiserror::Error)]
#[error("write refused: this replica does not hold the Lease")]
struct NotLeader;

/// Whether a call failed because this replica does not lead.
pub fn is_not_leader(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Service(cause) if cause.is::<NotLeader>())
}

/// Reviews are sent with POST, but are questions: nothing in these groups is stored.
const REVIEW_GROUPS: [&str; 2] = ["/apis/authentication.k8s.io/", "/apis/authorization.k8s.io/"];

pub(super) fn is_write<B>(request: &Request<B>) -> bool {
    !request.method().is_safe() && !REVIEW_GROUPS.iter().any(|group| request.uri().path().starts_with(group))
}

/// Drives `call` only while `leadership`, if given, holds. So a write is neither retried nor left in flight past
/// the end of the term: dropping it closes its connection, which cancels it in the API server. The exception is a
/// process frozen with a request already handed to its connection, whose task may run first when the process wakes.
pub(super) async fn enforce<T>(
    leadership: Option<Leadership>,
    call: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, BoxError> {
    let mut call = pin!(call);
    let Some(leadership) = leadership else { return call.await };
    let mut lost = pin!(leadership.lost());
    poll_fn(|cx| {
        // The clock is read as well because a process that was frozen may run this before its timers fire.
        if !leadership.is_leader() || lost.as_mut().poll(cx).is_ready() {
            return Poll::Ready(Err(NotLeader.into()));
        }
        call.as_mut().poll(cx)
    })
    .await
}
