//! Keeps one flapping object from flooding the cluster with Events.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash},
    time::Duration,
};

use tokio::time::Instant;

const BURST: u32 = 10;
/// The time in which one more Event is earned; client-go's rate.
const REFILL: Duration = Duration::from_secs(300);
const MAX_KEYS: usize = 4096;

/// A token bucket per key, each stored as the time at which it is full again.
#[derive(Default)]
pub(super) struct Throttle {
    full_at: HashMap<u64, Instant>,
}

impl Throttle {
    pub(super) fn admit(&mut self, key: impl Hash, now: Instant) -> bool {
        if self.full_at.len() >= MAX_KEYS {
            self.forget_the_quieter_half();
        }
        let full_at = self.full_at.entry(self.full_at.hasher().hash_one(key)).or_insert(now);
        let after = now.max(*full_at) + REFILL;
        let admitted = after <= now + REFILL * BURST;
        if admitted {
            *full_at = after;
        }
        admitted
    }

    fn forget_the_quieter_half(&mut self) {
        let mut times: Vec<Instant> = self.full_at.values().copied().collect();
        let (_, median, _) = times.select_nth_unstable(MAX_KEYS / 2);
        self.full_at.retain(|_, full_at| full_at > median);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(throttle: &mut Throttle, key: &str, now: Instant) -> usize {
        (0..100).filter(|_| throttle.admit(key, now)).count()
    }

    #[test]
    fn admits_a_burst_per_key_then_refills_slowly() {
        let mut throttle = Throttle::default();
        let start = Instant::now();
        assert_eq!(admitted(&mut throttle, "a", start), 10);
        assert_eq!(admitted(&mut throttle, "b", start), 10);
        assert_eq!(admitted(&mut throttle, "a", start + REFILL * 2), 2);
        assert_eq!(admitted(&mut throttle, "a", start + REFILL * 100), 10);
    }

    #[test]
    fn stays_small_and_remembers_the_noisy() {
        let mut throttle = Throttle::default();
        let now = Instant::now();
        admitted(&mut throttle, "noisy", now);
        assert!((0..3 * MAX_KEYS).all(|key| throttle.admit(key, now)));
        assert!(throttle.full_at.len() <= MAX_KEYS);
        assert_eq!(admitted(&mut throttle, "noisy", now), 0);
    }
}
