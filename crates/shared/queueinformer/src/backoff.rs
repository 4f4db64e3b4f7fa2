use std::time::Duration;

/// A delay that doubles with each failure.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The delay after the first failure.
    pub first: Duration,
    /// The longest delay.
    pub most: Duration,
}

impl Backoff {
    /// The delay after this many failures in a row, spread so that callers who failed together do not retry together.
    pub fn after(self, failures: u32) -> Duration {
        self.exactly_after(failures).mul_f64(0.75 + fastrand::f64() / 4.0)
    }

    /// The same without the spread, for a plan that must give the same deadline each time that it is made.
    pub fn exactly_after(self, failures: u32) -> Duration {
        self.first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(self.most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_limit() {
        let backoff = Backoff { first: Duration::from_secs(1), most: Duration::from_secs(30) };
        for (failures, full) in [(1, 1.0), (2, 2.0), (5, 16.0), (6, 30.0), (u32::MAX, 30.0)] {
            assert_eq!(backoff.exactly_after(failures).as_secs_f64(), full);
            let delay = backoff.after(failures).as_secs_f64();
            assert!((full * 0.75..=full).contains(&delay), "{failures}: {delay}");
        }
    }
}
