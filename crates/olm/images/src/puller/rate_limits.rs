//! Remembers the registries that have asked us to wait, so that no retry or edit of a source asks them too early.

use std::{collections::HashMap, time::Duration};

use anyhow::{Result, bail};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Owner;

/// A registry that asks for a longer wait is more likely wrong than right.
const LONGEST_WAIT: Duration = Duration::from_hours(6);

/// By owner and image, since a limit may be that of one owner's credentials.
#[derive(Default)]
pub struct RateLimits(Mutex<HashMap<(Owner, String), Wait>>);

struct Wait {
    until: Instant,
    cause: String,
}

impl RateLimits {
    /// Fails as the last pull did, for as long as its registry has asked us to wait.
    pub fn check(&self, owner: &Owner, image: &str) -> Result<()> {
        let mut waits = self.0.lock();
        waits.retain(|_, wait| wait.until > Instant::now());
        if let Some(wait) = waits.get(&(owner.clone(), image.to_owned())) {
            bail!("{}", wait.cause);
        }
        Ok(())
    }

    /// Takes note of a failed pull.
    pub fn note(&self, owner: &Owner, image: &str, error: &anyhow::Error) {
        let Some(wait) = error.downcast_ref().and_then(container_image::Error::retry_after) else { return };
        let wait = Wait { until: Instant::now() + wait.min(LONGEST_WAIT), cause: format!("{error:#}") };
        self.0.lock().insert((owner.clone(), image.to_owned()), wait);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_holds_one_owners_image_until_it_is_over() {
        let retry_after = Some(Duration::from_secs(600));
        let error =
            container_image::Error::TooManyRequests { host: "a.example".into(), words: String::new(), retry_after };
        let limits = RateLimits::default();
        limits.note(&Owner::Admin, "app", &error.into());
        tokio::time::advance(Duration::from_secs(599)).await;
        assert!(limits.check(&Owner::Admin, "app").unwrap_err().to_string().contains("a.example answered 429"));
        assert!(limits.check(&Owner::Tenant("shop".into()), "app").is_ok());
        tokio::time::advance(Duration::from_secs(1)).await;
        assert!(limits.check(&Owner::Admin, "app").is_ok());
    }
}
