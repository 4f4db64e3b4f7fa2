//! A brake on fights: if another controller undoes each of our writes, we slow down rather than race it.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use queueinformer::Term;
use tokio::time::Instant;

use crate::target::Target;

/// Well above what an install, an upgrade and a rollback in a row write to any one object.
const BURST: u32 = 40;
const PACE: Duration = Duration::from_secs(1);

/// For each object written lately, the time at which it is owed its whole burst again.
#[derive(Default)]
pub(crate) struct Damper(Mutex<HashMap<Term, Instant>>);

impl Damper {
    pub fn allows(&self, target: &Target) -> bool {
        let now = Instant::now();
        let mut rested = self.0.lock();
        if rested.len() == rested.capacity() {
            rested.retain(|_, at| *at > now);
        }
        let at = rested.entry(Term::of(target)).or_insert(now);
        let next = (*at).max(now) + PACE;
        let is_allowed = next <= now + PACE * BURST;
        if is_allowed {
            *at = next;
        }
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Namespace;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_object_gets_a_burst_and_then_a_write_a_second() {
        let (damper, [one, other]) =
            (Damper::default(), ["one", "other"].map(|name| Target::of::<Namespace>("", name)));
        let allowed = |target| (0..100).filter(|_| damper.allows(target)).count();
        assert_eq!((allowed(&one), allowed(&other)), (40, 40));
        tokio::time::sleep(PACE * 3).await;
        assert_eq!(allowed(&one), 3);
    }
}
