//! Waiting for the cluster, in view of the user and within `--timeout`.

use std::time::Duration;

use olm_install::Object;
use tokio::time::{Instant, sleep};

use crate::cluster::Cluster;
use crate::failure::{Exit, Failure};
use crate::terminal::Progress;

/// How long a subcommand waits.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Patience {
    /// How long to wait for each operator, such as 90s or 10m
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = operator_runtime::parse_duration)]
    timeout: Duration,
}

impl Patience {
    pub fn start(self) -> Deadline {
        Deadline(Instant::now() + self.timeout)
    }
}

/// What one look at the cluster found.
pub enum Seen<T> {
    Done(T),
    /// What is still outstanding.
    Waiting(String),
}

#[derive(Clone, Copy)]
pub struct Deadline(Instant);

impl Deadline {
    /// Looks until done. A failed look counts as waiting, so that a restart of the API server is survived.
    pub async fn wait<T>(self, mut look: impl AsyncFnMut() -> anyhow::Result<Seen<T>>) -> Result<T, Failure> {
        let mut progress = Progress::new();
        let mut pause = Duration::from_millis(50);
        loop {
            // The last look gets a moment to finish, as it is what explains the timeout.
            let limit = self.0.max(Instant::now()) + Duration::from_secs(5);
            let state = match tokio::time::timeout_at(limit, look()).await {
                Ok(Ok(Seen::Done(value))) => return Ok(value),
                Ok(Ok(Seen::Waiting(state))) => state,
                Ok(Err(error)) => format!("{error:#}"),
                Err(_) => "the API server does not answer".to_owned(),
            };
            if Instant::now() >= self.0 {
                return Err(Failure::new(Exit::TimedOut, format!("timed out: {state}")));
            }
            progress.show(&state);
            sleep(pause.min(self.0 - Instant::now())).await;
            pause = (pause * 5 / 4).min(Duration::from_secs(1));
        }
    }
}

/// Waits until these objects, which have been deleted, are gone.
pub async fn until_gone(cluster: &Cluster, objects: &[Object], deadline: Deadline) -> Result<(), Failure> {
    let look = async || Ok(cluster.survivor(objects).await?.map_or(Seen::Done(()), |left| lingering(&left)));
    deadline.wait(look).await
}

/// Says why a deleted object is still there.
pub fn lingering<T>(object: &Object) -> Seen<T> {
    Seen::Waiting(match object.metadata.finalizers.as_deref().unwrap_or_default() {
        [] => format!("{} is still there", object.id()),
        [only] if only == olm_api::names::FINALIZER => format!("{} waits for olm-operator to clean up", object.id()),
        finalizers => format!("{} is held by the finalizer {}", object.id(), finalizers.join(", ")),
    })
}
