//! What a controller is given to carry out one plan.

use std::time::Duration;

use futures::{StreamExt, future::BoxFuture, stream};
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    clients::{Account, Reader},
    error::{Cause, Error},
    writer::{Session, Writer, noticing_stall},
};

/// Writes in flight for all large batches together. More would only lengthen the API server's queue.
const BULK_WRITES: usize = 8;
/// How many more may be in flight because they have stalled.
const STALLED_BULK_WRITES: usize = 64;
/// A batch of up to this many writes is part of something that a user waits for, and gives way to nothing.
const SMALL_BATCH: usize = 16;
/// The longest that urgent tasks hold up one write of a large batch.
const GIVE_WAY: Duration = Duration::from_millis(500);
/// Urgent work has gaps while it waits for others. It counts as finished only after a gap of this length.
pub(crate) const LULL: Duration = Duration::from_millis(100);

/// The limits that the large batches of one engine share.
pub(crate) struct BulkLimits {
    in_flight: Semaphore,
    stalled: Semaphore,
}

impl Default for BulkLimits {
    fn default() -> Self {
        Self { in_flight: Semaphore::new(BULK_WRITES), stalled: Semaphore::new(STALLED_BULK_WRITES) }
    }
}

/// Makes the requests of one plan. While a request is stalled, the task holds no worker.
pub struct Applier<'a> {
    pub(crate) session: Session<'a>,
    pub(crate) bulk: &'a BulkLimits,
    /// Waits for a lull in the first queue.
    pub(crate) lull: &'a (dyn Fn() -> BoxFuture<'static, ()> + Sync),
    pub(crate) stop: &'a CancellationToken,
}

impl Applier<'_> {
    /// The only way to write: with the rights of `account`, or not at all.
    pub fn acting_as(&self, account: Account) -> Writer<'_> {
        Writer::new(&self.session, account)
    }

    /// Reads from the API server with the controller's own rights.
    pub async fn read<'a, F: Future>(&'a self, request: impl FnOnce(&'a Reader) -> F) -> F::Output {
        noticing_stall(request(&self.session.clients.own), self.session.on_stall).await
    }

    /// Makes writes that do not depend on each other, so that a write which fails or stalls holds up no other write.
    /// Returns the outcomes in the order of `writes`.
    ///
    /// A large batch gives way to the tasks of the first queue. Once the engine stops, no more of it is begun.
    pub async fn side_by_side<'w, W, T, F: Future<Output = Result<T, Error>>>(
        &self,
        writes: &'w [W],
        write: impl Fn(&'w W) -> F,
    ) -> Vec<Result<T, Error>> {
        let is_large = writes.len() > SMALL_BATCH;
        let write = &write;
        let take_turn = |at: usize| async move {
            // The semaphore is never closed.
            (at, if is_large { self.bulk.in_flight.acquire().await.ok() } else { None })
        };
        let started = stream::iter(0..writes.len()).then(take_turn).map(|(at, mut turn)| async move {
            if is_large {
                let _ = timeout(GIVE_WAY, (self.lull)()).await;
            }
            if self.stop.is_cancelled() {
                return (at, Err(Error::new(Cause::Unavailable, "the controller is stopping")));
            }
            let make_room = || {
                if let Some(turn) = &mut turn
                    && let Ok(stalled) = self.bulk.stalled.try_acquire()
                {
                    *turn = stalled;
                }
            };
            (at, noticing_stall(write(&writes[at]), make_room).await)
        });
        let most = if is_large { BULK_WRITES + STALLED_BULK_WRITES } else { SMALL_BATCH };
        let mut outcomes: Vec<_> = started.buffer_unordered(most).collect().await;
        outcomes.sort_unstable_by_key(|(at, _)| *at);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }
}
