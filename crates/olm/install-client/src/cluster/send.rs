//! Sending one request, and telling the API server's "no" from a failure to reach it.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, anyhow};

/// The API server's answer to a request that it did not carry out.
#[derive(Debug)]
pub struct Rejection {
    /// The HTTP status.
    pub code: u16,
    /// The API server's words.
    pub message: String,
}

impl Rejection {
    /// The rejection inside an error, if the error came from the API server.
    pub fn of(error: &anyhow::Error) -> Option<&Self> {
        error.downcast_ref()
    }

    /// Whether it is the object itself that the API server finds fault with.
    pub fn is_invalid(&self) -> bool {
        self.code == 422 || (self.code == 400 && self.message.contains("cannot be handled"))
    }

    /// Whether the fault is a change to a field that cannot change. The API server has no reason code for that.
    pub fn is_about_an_immutable_field(&self) -> bool {
        let phrases = ["field is immutable", "cannot change roleRef", "may not change once set", "may not be changed"];
        self.code == 422 && phrases.iter().any(|phrase| self.message.contains(phrase))
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Rejection {}

/// Turns a refusal for lack of rights, and nothing else, into `None`.
pub fn unless_forbidden<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if Rejection::of(&error).is_some_and(|rejection| rejection.code == 403) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Sends a request, and repeats the request while the API server is too busy, as happens after a large CRD arrives.
pub async fn send<T>(mut request: impl AsyncFnMut() -> kube::Result<T>) -> Result<T> {
    let mut pause = Duration::from_millis(100);
    let mut timeouts = 0;
    loop {
        match request().await {
            Ok(answer) => return Ok(answer),
            Err(kube::Error::Api(status)) if status.code == 504 && timeouts < 4 => timeouts += 1,
            Err(kube::Error::Api(status)) if status.code == 429 && pause.as_secs() < 10 => {
                tokio::time::sleep(pause).await
            }
            Err(kube::Error::Api(status)) => {
                return Err(Rejection { code: status.code, message: status.message }.into());
            }
            // Each layer of a transport error repeats the next, so the innermost says it all.
            Err(error) => return Err(anyhow!("{}", anyhow::Error::from(error).root_cause())),
        }
        pause *= 2;
    }
}

/// Turns a 404, and nothing else, into `None`.
pub fn unless_missing<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if Rejection::of(&error).is_some_and(|it| it.code == 404) => Ok(None),
        other => other.map(Some),
    }
}
