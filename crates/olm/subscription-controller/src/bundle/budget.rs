//! A bound on the memory that bundles take while they are reviewed and installed.
//!
//! The queues' workers are no such bound, since a task whose request stalls gives its worker up and keeps its bundle.

use olm_install::Object;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};

/// How many bytes of manifests each of the two pools admits. A bundle takes about four times its size.
const POOL_BYTES: usize = 8 << 20;
/// Bundles above this size have a pool of their own, so that a few stalled large bundles hold up no small bundle.
const LARGE_BYTES: usize = 512 << 10;

static SMALL: Semaphore = Semaphore::const_new(POOL_BYTES);
static LARGE: Semaphore = Semaphore::const_new(POOL_BYTES);

/// A share of the budget, which is given back when it is dropped.
pub struct Share(#[expect(dead_code, reason = "it is only held")] Option<SemaphorePermit<'static>>);

/// Loads a value, and returns the value with its share. A value that has to wait for its share is dropped meanwhile,
/// and loaded again.
pub async fn admit<T, E, F: Future<Output = Result<T, E>>>(
    load: impl Fn() -> F,
    size_of: impl Fn(&T) -> usize,
) -> Result<(T, Share), E> {
    let loaded = load().await?;
    let bytes = size_of(&loaded).min(POOL_BYTES);
    let pool = if bytes > LARGE_BYTES { &LARGE } else { &SMALL };
    let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
    if let Ok(permit) = pool.try_acquire_many(bytes) {
        return Ok((loaded, Share(Some(permit))));
    }
    drop(loaded);
    let share = Share(pool.acquire_many(bytes).await.ok());
    Ok((load().await?, share))
}

/// About how many bytes these objects take.
pub fn size_of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> usize {
    fn size(value: &Value) -> usize {
        let inner = match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size).sum(),
            Value::Object(fields) => fields.iter().map(|(key, value)| key.len() + size(value)).sum(),
            _ => 0,
        };
        std::mem::size_of::<Value>() + inner
    }
    objects.into_iter().map(|object| size(&object.data)).sum()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_large_bundle_waits_unloaded_for_its_share_and_holds_up_no_small_one() {
        let loads = Cell::new(0);
        let admit = |bytes: usize| {
            let load = || {
                loads.update(|count| count + 1);
                std::future::ready(Ok::<_, ()>(()))
            };
            Box::pin(admit(load, move |()| bytes))
        };
        let first = admit(POOL_BYTES * 2).now_or_never().expect("a bundle above the budget runs alone");
        let mut second = admit(LARGE_BYTES + 1);
        assert!((&mut second).now_or_never().is_none());
        assert!(admit(1).now_or_never().is_some());
        drop(first);
        assert!(second.now_or_never().is_some());
        assert_eq!(loads.get(), 4);
    }
}
