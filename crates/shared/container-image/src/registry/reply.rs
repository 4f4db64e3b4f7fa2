//! Replies that cannot go on for ever, in length or in time.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{RequestBuilder, Response};
use serde::Deserialize;
use tokio::time::{Instant, timeout};

use crate::Error;

/// How long we wait for a reply to start, and then for each [`PROGRESS_BYTES`] of it. A limit on the whole download
/// would refuse a large image on a slow link, and one on each read would let a trickle go on for ever.
const PATIENCE: Duration = Duration::from_secs(30);
const PROGRESS_BYTES: usize = 256 << 10;
/// A token or an error reply.
pub(super) const SHORT_REPLY_BYTES: u64 = 1 << 20;

pub(super) struct Reply {
    pub(super) response: Response,
    /// How long we have waited for the current [`PROGRESS_BYTES`]. Time that our caller spends does not count.
    waited: Duration,
    received: usize,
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
        let chunk = chunk.map_err(Error::from_request)?;
        self.waited += start.elapsed();
        self.received += chunk.as_ref().map_or(0, Bytes::len);
        if self.received >= PROGRESS_BYTES {
            (self.waited, self.received) = (Duration::ZERO, 0);
        }
        Ok(chunk)
    }

    /// The body, unless it is longer than `limit`.
    pub(super) async fn whole(mut self, what: &'static str, limit: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if (bytes.len() + chunk.len()) as u64 > limit {
                return Err(Error::TooLarge { what, limit });
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// The error that this unsuccessful reply stands for, with the start of the registry's own words.
    pub(super) async fn into_error(self) -> Error {
        let status = self.response.status();
        let body = self.whole("the reply", SHORT_REPLY_BYTES).await.unwrap_or_default();
        let first = serde_json::from_slice::<Errors>(&body).ok().and_then(|body| body.errors.into_iter().next());
        match first {
            Some(ErrorEntry { message }) => Error::Pull(format!("the registry answered {status}: {message:.300}")),
            None => Error::Pull(format!("the registry answered {status}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::{StreamExt, stream};
    use tokio::time::sleep;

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
        let error = dripping(1).whole("it", u64::MAX).await.unwrap_err();
        assert_eq!(error.to_string(), "cannot pull the image: the registry sent less than 256 KiB in 30s");
        assert_eq!(start.elapsed(), PATIENCE);

        assert_eq!(dripping(10_000).whole("it", u64::MAX).await.unwrap().len(), 1_000_000);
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
