//! What one user asked of the API server, as the server logged it.

use std::{
    fmt,
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
    time::Duration,
};

use anyhow::{Result, ensure};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use crate::wait::PATIENCE;

/// A cursor into the audit log.
pub struct Audit {
    log: BufReader<File>,
    /// The start of a line that the server has not finished writing.
    partial: Vec<u8>,
    user: String,
}

/// One request.
#[derive(Clone, Debug)]
pub struct Request {
    /// `get`, `list`, `watch`, `create`, `patch` and so on.
    pub verb: String,
    /// The path and query.
    pub uri: String,
    /// The plural resource name; empty for discovery.
    pub resource: String,
    /// The namespace, if any.
    pub namespace: String,
    /// The object's name, if any.
    pub name: String,
    /// The HTTP status of the reply.
    pub code: u16,
}

impl Request {
    /// Whether the request asked for a change.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
    }
}

/// Requests in the order in which they were answered. Prints as one line each.
#[derive(Clone, Debug, Default)]
pub struct Requests(pub Vec<Request>);

impl Requests {
    /// The number of requests.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// How many requests asked for a change.
    pub fn writes(&self) -> usize {
        self.0.iter().filter(|request| request.is_write()).count()
    }

    /// How many requests were refused or failed.
    pub fn failed(&self) -> usize {
        self.0.iter().filter(|request| request.code >= 400).count()
    }

    /// The requests that match.
    pub fn only(&self, keep: impl Fn(&Request) -> bool) -> Self {
        Self(self.0.iter().filter(|request| keep(request)).cloned().collect())
    }
}

impl fmt::Display for Requests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 100;
        write!(f, "{} requests", self.count())?;
        self.0.iter().take(SHOWN).try_for_each(|r| write!(f, "\n  {} {} {}", r.code, r.verb, r.uri))
    }
}

impl Audit {
    pub(crate) fn open(log: &Path, user: &str) -> Result<Self> {
        let mut audit = Self { log: BufReader::new(File::open(log)?), partial: Vec::new(), user: user.to_owned() };
        audit.take_all()?;
        Ok(audit)
    }

    /// The requests since the last call, without watches and leases, which go on at rest.
    pub fn take(&mut self) -> Result<Requests> {
        Ok(self.take_all()?.only(|request| request.verb != "watch" && request.resource != "leases"))
    }

    /// Every request since the last call. A watch counts when it starts.
    pub fn take_all(&mut self) -> Result<Requests> {
        let mut requests = Vec::new();
        while self.log.read_until(b'\n', &mut self.partial)? > 0 && self.partial.ends_with(b"\n") {
            // An API server that was killed may have left half a line.
            let event = serde_json::from_slice::<Event>(&self.partial);
            self.partial.clear();
            requests.extend(event.ok().and_then(|event| event.request_of(&self.user)));
        }
        Ok(Requests(requests))
    }

    /// Like [`take`](Self::take), but goes on until the user has been silent for `gap`. Fails if that never happens.
    pub async fn until_quiet(&mut self, gap: Duration) -> Result<Requests> {
        let start = Instant::now();
        let mut all = self.take()?;
        let mut last = start;
        while last.elapsed() < gap {
            sleep(Duration::from_millis(100)).await;
            let more = self.take()?;
            if more.count() > 0 {
                ensure!(start.elapsed() < 2 * PATIENCE, "{} never fell silent; the latest were {more}", self.user);
                last = Instant::now();
                all.0.extend(more.0);
            }
        }
        Ok(all)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    stage: String,
    verb: String,
    #[serde(rename = "requestURI")]
    uri: String,
    user: User,
    #[serde(default)]
    object_ref: Target,
    response_status: Option<Status>,
}

#[derive(Deserialize)]
struct User {
    username: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    resource: String,
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
struct Status {
    code: u16,
}

impl Event {
    fn request_of(self, user: &str) -> Option<Request> {
        let end_of_watch = self.verb == "watch" && self.stage != "ResponseStarted";
        let Target { resource, namespace, name } = self.object_ref;
        let code = self.response_status.map_or(200, |status| status.code);
        (self.user.username? == user && !end_of_watch).then_some(Request {
            verb: self.verb,
            uri: self.uri,
            resource,
            namespace,
            name,
            code,
        })
    }
}
