//! Notices that the operator's thread has stopped for good.
//!
//! The Lease and the probes have a thread of their own so that seconds of heavy work cost neither. Without this they
//! would also go on vouching for an operator that hangs, and no standby would take over.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{runtime::Handle, time::Instant};

/// Far longer than any plan should take.
pub(crate) const STALL_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Watchdog {
    operator: Handle,
    /// When we gave that thread the task that it has yet to run.
    asked_at: Arc<Mutex<Option<Instant>>>,
}

impl Watchdog {
    pub(crate) fn new(operator: Handle) -> Self {
        Self { operator, asked_at: Arc::default() }
    }

    /// Whether the watched thread has left our probe task waiting for too long. Spawns a probe task if none is waiting.
    pub(crate) fn is_stalled(&self) -> bool {
        let mut asked_at = self.asked_at.lock();
        if let Some(since) = *asked_at {
            return since.elapsed() > STALL_LIMIT;
        }
        *asked_at = Some(Instant::now());
        let answer = self.asked_at.clone();
        self.operator.spawn(async move { *answer.lock() = None });
        false
    }
}

#[cfg(test)]
mod tests {
    use tokio::{runtime::Builder, task::yield_now, time::sleep};

    use super::*;

    #[test]
    fn a_thread_is_stalled_from_a_minute_without_a_turn_until_its_next() {
        let operator = Builder::new_current_thread().build().unwrap();
        let probes = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let watchdog = Watchdog::new(operator.handle().clone());
        let is_stalled_after = |seconds| {
            probes.block_on(async {
                sleep(Duration::from_secs(seconds)).await;
                watchdog.is_stalled()
            })
        };
        assert_eq!([3600, 59, 2].map(is_stalled_after), [false, false, true]);
        operator.block_on(yield_now());
        assert!(!is_stalled_after(1));
    }
}
