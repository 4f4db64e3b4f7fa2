//! Semaphores by key, which last only while somebody holds a permit or waits for a permit.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

/// Limits how many callers work under the same key at once.
pub struct TurnsByKey {
    at_once: usize,
    semaphores: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl TurnsByKey {
    pub fn new(at_once: usize) -> Self {
        Self { at_once, semaphores: Mutex::default() }
    }

    /// Waits for a turn under `key`. The turn ends when the permit is dropped.
    pub async fn wait(&self, key: &str) -> Result<OwnedSemaphorePermit, AcquireError> {
        self.semaphore(key).acquire_owned().await
    }

    fn semaphore(&self, key: &str) -> Arc<Semaphore> {
        let mut semaphores = self.semaphores.lock();
        semaphores.retain(|_, semaphore| semaphore.strong_count() > 0);
        if let Some(semaphore) = semaphores.get(key).and_then(Weak::upgrade) {
            return semaphore;
        }
        let semaphore = Arc::new(Semaphore::new(self.at_once));
        semaphores.insert(key.to_owned(), Arc::downgrade(&semaphore));
        semaphore
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::timeout;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_turn_holds_up_only_its_own_key_and_an_unused_key_is_forgotten() {
        let turns = TurnsByKey::new(1);
        let first = turns.wait("a").await.unwrap();
        assert!(timeout(Duration::from_secs(1), turns.wait("a")).await.is_err());
        drop(turns.wait("b").await.unwrap());
        drop(first);
        let _second = turns.wait("a").await.unwrap();
        assert_eq!(turns.semaphores.lock().len(), 1);
    }
}
