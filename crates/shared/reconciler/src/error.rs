//! Why a request failed, in the terms that a controller branches on.

use kube::core::Status;

/// The failure of one request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What kind of failure it is.
    pub cause: Cause,
    /// The HTTP status, if the server answered. Admission may choose any, so branch on the cause.
    pub code: Option<u16>,
    /// The server's own words, if it answered.
    pub message: String,
}

/// What kind of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The object, its namespace or its kind does not exist.
    NotFound,
    /// The name is taken.
    AlreadyExists,
    /// The object has changed since it was read.
    Conflict,
    /// The account lacks the right, or a quota is used up.
    Forbidden,
    /// An admission webhook or policy turned the request down, or a webhook could not be called.
    Denied,
    /// The object is not valid.
    Invalid,
    /// The object is too large to be stored.
    TooLarge,
    /// The namespace is being deleted.
    NamespaceTerminating,
    /// We have written the object so often that we hold back, since somebody seems to undo each write.
    Contested,
    /// The server did not get to the request, or its reply was lost.
    Unavailable,
}

impl Error {
    /// A failure that did not come from the server.
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, code: None, message: message.into() }
    }

    /// Whether the server turned the request down, so that a retry will fail too until somebody changes something.
    pub fn is_refusal(&self) -> bool {
        matches!(self.cause, Cause::Forbidden | Cause::Denied | Cause::Invalid | Cause::TooLarge)
    }
}

/// Turns [`Cause::NotFound`], and nothing else, into `None`.
pub fn found<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if error.cause == Cause::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => (*status).into(),
            kube::Error::BuildRequest(error) => error.into(),
            other => Self::new(Cause::Unavailable, other.to_string()),
        }
    }
}

impl From<kube::core::request::Error> for Error {
    fn from(error: kube::core::request::Error) -> Self {
        Self::new(Cause::Invalid, error.to_string())
    }
}

/// For a reply that cannot be decoded. serde's own text quotes the offending value, which may be a Secret's.
impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new(Cause::Unavailable, format!("the reply cannot be decoded, at byte {}", error.column()))
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self { cause: cause_of(&status), code: Some(status.code), message: status.message }
    }
}

fn cause_of(status: &Status) -> Cause {
    let says = |words| status.message.contains(words);
    // A webhook chooses its own code and reason. Only the message, which the server begins, gives it away.
    let is_denied = status.message.starts_with("admission webhook ") || says("ValidatingAdmissionPolicy '");
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    match status.code {
        _ if is_denied => Cause::Denied,
        400 | 422 => Cause::Invalid,
        403 if causes.any(|cause| cause.reason == "NamespaceTerminating") => Cause::NamespaceTerminating,
        403 => Cause::Forbidden,
        404 => Cause::NotFound,
        409 if status.reason == "AlreadyExists" => Cause::AlreadyExists,
        409 => Cause::Conflict,
        413 => Cause::TooLarge,
        // The limits of etcd and of its client come through as internal errors.
        500 if says("request is too large") || says("message larger than max") => Cause::TooLarge,
        500 if says("webhook") => Cause::Denied,
        _ => Cause::Unavailable,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_is_known_under_any_code_and_the_rest_by_theirs() {
        let cause = |code, reason, message| Error::from(Status::failure(message, reason).with_code(code)).cause;
        for (code, reason) in [(400, ""), (403, ""), (404, "NotFound"), (409, "AlreadyExists"), (429, ""), (503, "")] {
            assert_eq!(cause(code, reason, r#"admission webhook "a.test" denied the request: no"#), Cause::Denied);
        }
        let policy = r#"roles "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"#;
        for (code, reason, message, expected) in [
            (401, "Unauthorized", policy, Cause::Denied),
            (500, "InternalError", r#"Internal error occurred: failed calling webhook "a.test""#, Cause::Denied),
            (409, "AlreadyExists", r#"validatingwebhookconfigurations "a" already exists"#, Cause::AlreadyExists),
            (409, "Conflict", "the object has been modified", Cause::Conflict),
            (404, "NotFound", r#"roles "webhook" not found"#, Cause::NotFound),
            (500, "", "etcdserver: request is too large", Cause::TooLarge),
            (500, "", "rpc error: trying to send message larger than max (2200000 vs. 2097152)", Cause::TooLarge),
            (500, "", "etcdserver: leader changed", Cause::Unavailable),
            (401, "Unauthorized", "Unauthorized", Cause::Unavailable),
        ] {
            assert_eq!(cause(code, reason, message), expected, "{message}");
        }
    }
}
