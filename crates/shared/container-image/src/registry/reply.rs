//! Replies that cannot go on for ever, in length or in time.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use reqwest::{RequestBuilder, Response, StatusCode, header::RETRY_AFTER};
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

use crate::{Error, Memory, Reservation, limits::PARSED_GROWTH};

/// How long we wait for a reply to start, and then for each [`PROGRESS_BYTES`] of it. A limit on the whole download
/// would refuse a large image on a slow link, and a limit on each read would let a trickle go on for ever.
const PATIENCE: Duration = Duration::from_secs(30);
pub(super) const PROGRESS_BYTES: usize = 256 << 10;
/// A token or an error reply.
pub(super) const SHORT_REPLY_BYTES: u64 = 1 << 20;

/// The waits after a reply of 429, where the registry names no time itself.
const WAITS: [Duration; 3] = [Duration::from_millis(250), Duration::from_millis(500), Duration::from_secs(1)];
/// A registry that asks for a longer wait fails the pull, and the caller decides whether to come back.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A registry's reply, whose body has yet to be read.
pub struct Reply {
    /// Its status and headers.
    pub response: Response,
    /// How long we have waited for the current [`PROGRESS_BYTES`]. Time that our caller spends does not count.
    waited: Duration,
    received: usize,
}

/// A whole body, with the memory that it takes once it has been parsed.
#[derive(Debug)]
pub(super) struct Document {
    pub(super) bytes: Vec<u8>,
    pub(super) memory: Reservation,
}

#[derive(Deserialize)]
struct Errors {
    errors: Vec<ErrorEntry>,
}

#[derive(Deserialize)]
struct ErrorEntry {
    message: String,
}

impl Reply {
    pub(super) async fn to(request: RequestBuilder) -> Result<Self, Error> {
        match timeout(PATIENCE, request.send()).await {
            Ok(response) => Ok(Self::new(response.map_err(Error::from_request)?)),
            Err(_) => Err(Error::Pull(format!("the registry did not answer within {PATIENCE:?}"))),
        }
    }

    /// Sends a request, and again while the registry asks us to slow down. The reply to an upload starts only when the
    /// whole body has been sent, so an upload has no time limit.
    pub(super) async fn patiently(request: impl Fn() -> RequestBuilder, is_upload: bool) -> Result<Self, Error> {
        let mut waits = WAITS.into_iter();
        loop {
            let reply = if is_upload {
                Self::new(request().send().await.map_err(Error::from_request)?)
            } else {
                Self::to(request()).await?
            };
            let wait = match reply.response.status() {
                StatusCode::TOO_MANY_REQUESTS => waits.next().map(|own| reply.retry_after().unwrap_or(own)),
                StatusCode::SERVICE_UNAVAILABLE => waits.next().and(reply.retry_after()),
                _ => None,
            };
            let Some(wait) = wait.filter(|wait| *wait <= LONGEST_WAIT) else { return Ok(reply) };
            drop(reply);
            sleep(wait).await;
        }
    }

    /// The value of a header, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// Who has answered, after any redirects.
    pub(super) fn host(&self) -> String {
        crate::error::host_of(self.response.url())
    }

    /// How long the registry asks us to wait. It may give seconds or a date.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        let value = self.header(RETRY_AFTER.as_str())?;
        if let Ok(seconds) = value.parse() {
            return Some(Duration::from_secs(seconds));
        }
        httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok()
    }

    fn new(response: Response) -> Self {
        Self { response, waited: Duration::ZERO, received: 0 }
    }

    /// The next piece of the body, or none at its end.
    pub(super) async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let start = Instant::now();
        let Ok(chunk) = timeout(PATIENCE.saturating_sub(self.waited), self.response.chunk()).await else {
            return Err(Error::Pull(format!(
                "the registry sent less than {} KiB in {PATIENCE:?}",
                PROGRESS_BYTES >> 10
            )));
        };
        let chunk = chunk.map_err(|error| Error::Cut(crate::error::causes_of(error)))?;
        self.waited += start.elapsed();
        self.received += chunk.as_ref().map_or(0, Bytes::len);
        if self.received >= PROGRESS_BYTES {
            self.waited = Duration::ZERO;
            self.received = 0;
        }
        Ok(chunk)
    }

    /// The body, unless it is longer than `limit`.
    pub(super) async fn whole(mut self, what: &'static str, limit: u64, memory: &Memory) -> Result<Document, Error> {
        let mut document = Document { bytes: Vec::new(), memory: memory.reservation() };
        while let Some(chunk) = self.chunk().await? {
            if (document.bytes.len() + chunk.len()) as u64 > limit {
                return Err(Error::TooLarge { what, limit });
            }
            document.memory.grow(chunk.len() as u64 * PARSED_GROWTH)?;
            document.bytes.extend_from_slice(&chunk);
        }
        Ok(document)
    }

    /// The first message of a body in the format that registries have for errors. Any other body is not quoted.
    pub(super) async fn error_message(self, memory: &Memory) -> Option<String> {
        let body = self.whole("the reply", SHORT_REPLY_BYTES, memory).await.ok()?;
        let first = serde_json::from_slice::<Errors>(&body.bytes).ok()?.errors.into_iter().next()?;
        Some(first.message)
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::{StreamExt, stream};

    use super::*;

    /// A reply that brings `bytes` every second, a hundred times.
    fn dripping(bytes: usize) -> Reply {
        let chunks = stream::iter(0..100).then(move |_| async move {
            sleep(Duration::from_secs(1)).await;
            Ok::<_, Infallible>(vec![0; bytes])
        });
        Reply::new(http::Response::new(reqwest::Body::wrap_stream(chunks)).into())
    }

    #[tokio::test(start_paused = true)]
    async fn a_trickle_is_given_up_and_a_slow_link_is_not() {
        let start = Instant::now();
        let error = dripping(1).whole("it", u64::MAX, &Memory::default()).await.unwrap_err();
        assert_eq!(error.to_string(), "cannot pull the image: the registry sent less than 256 KiB in 30s");
        assert_eq!(start.elapsed(), PATIENCE);

        assert_eq!(dripping(10_000).whole("it", u64::MAX, &Memory::default()).await.unwrap().bytes.len(), 1_000_000);
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_reader_is_not_held_against_the_registry() {
        let mut reply = dripping(1);
        for _ in 0..5 {
            reply.chunk().await.unwrap().unwrap();
            sleep(PATIENCE).await;
        }
    }
}
