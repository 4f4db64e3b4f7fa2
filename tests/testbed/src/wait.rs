//! Waiting on conditions. A check passes with `Ok`, and its `Err` says what it saw instead.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::time::{Instant, sleep, timeout_at};

/// How long [`eventually`] waits. It is generous because it only bounds failures.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Repeats `check` until it passes, or fails with what it last saw.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> anyhow::Result<()> {
/// let mut tries = 0;
/// testbed::eventually("the third try", async || {
///     tries += 1;
///     anyhow::ensure!(tries == 3, "this is try {tries}");
///     Ok(())
/// })
/// .await
/// # }
/// ```
pub async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    within(PATIENCE, what, check).await
}

/// [`eventually`] with a limit of the caller's.
pub async fn within<T>(limit: Duration, what: &str, mut check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + limit;
    let mut pause = Duration::from_millis(20);
    let mut last = anyhow!("the check never returned");
    while Instant::now() < deadline {
        match timeout_at(deadline, check()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(seen)) => last = seen,
            Err(_) => break,
        }
        sleep(pause).await;
        pause = (pause * 3 / 2).min(Duration::from_millis(250));
    }
    Err(last.context(format!("gave up after {limit:?} of waiting for {what}")))
}

/// Repeats `check` for `period`, and fails the first time that it does.
pub async fn consistently(period: Duration, what: &str, mut check: impl AsyncFnMut() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    loop {
        check().await.with_context(|| format!("{what} held for only {:?}", start.elapsed()))?;
        if start.elapsed() >= period {
            return Ok(());
        }
        sleep(Duration::from_millis(100)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_failed_wait_tells_the_last_state() {
        let failure = eventually("rain", async || Err::<(), _>(anyhow!("it is dry"))).await.unwrap_err();
        assert_eq!(format!("{failure:#}"), "gave up after 90s of waiting for rain: it is dry");
    }
}
