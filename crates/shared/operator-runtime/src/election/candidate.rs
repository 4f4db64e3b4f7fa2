//! The decisions of an election, free of I/O and of the clock.

use std::time::Duration;

use k8s_openapi::{api::coordination::v1::LeaseSpec, apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use tokio::time::Instant;

/// How long others wait after the last renewal that they saw.
const LEASE_SECONDS: i32 = 15;
/// How long a renewal lets the leader write. The rest of the lease is for writes in flight to land or fail.
pub(super) const TERM: Duration = Duration::from_secs(10);
/// The pause after a successful renewal.
pub(super) const RENEW_EVERY: Duration = Duration::from_secs(3);
/// The pause after any other attempt, which bounds how long a released Lease lies unclaimed.
pub(super) const RETRY_EVERY: Duration = Duration::from_secs(1);

/// One replica's knowledge of the Lease.
pub(super) struct Candidate {
    identity: String,
    /// Another replica's latest claim, and when we first saw it.
    rival: Option<(LeaseSpec, Instant)>,
}

/// What to do about the Lease as just read.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Decision {
    Claim,
    Follow { leader: String },
}

impl Candidate {
    pub(super) fn new(identity: String) -> Self {
        Self { identity, rival: None }
    }

    pub(super) fn holds(&self, lease: &LeaseSpec) -> bool {
        holder(lease) == Some(&self.identity)
    }

    /// Decides on `lease`, which is `None` if there is no such object, and was read no later than `now`.
    pub(super) fn decide(&mut self, lease: Option<&LeaseSpec>, now: Instant) -> Decision {
        match lease {
            Some(lease) if holder(lease).is_none() || self.holds(lease) => self.rival = None,
            Some(lease) if self.rival.as_ref().is_none_or(|(seen, _)| seen != lease) => {
                self.rival = Some((lease.clone(), now));
            }
            // Deleting the Lease does not end its holder's term, so that is waited out like an unchanged claim.
            Some(_) | None => {}
        }
        match &self.rival {
            Some((claim, since)) if now.duration_since(*since) < duration(claim) => {
                Decision::Follow { leader: holder(claim).cloned().unwrap_or_default() }
            }
            _ => Decision::Claim,
        }
    }

    /// The spec that claims or renews `previous`.
    pub(super) fn claim(&self, previous: Option<&LeaseSpec>, time: Timestamp) -> LeaseSpec {
        let transitions = previous.map(|lease| lease.lease_transitions.unwrap_or(0));
        let (acquire_time, lease_transitions) = match previous {
            Some(lease) if self.holds(lease) => (lease.acquire_time.clone(), transitions),
            _ => (Some(MicroTime(time)), Some(transitions.map_or(0, |count| count.saturating_add(1)))),
        };
        LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS),
            renew_time: Some(MicroTime(time)),
            acquire_time,
            lease_transitions,
            ..LeaseSpec::default()
        }
    }
}

pub(super) fn holder(lease: &LeaseSpec) -> Option<&String> {
    lease.holder_identity.as_ref().filter(|name| !name.is_empty())
}

pub(super) fn duration(lease: &LeaseSpec) -> Duration {
    Duration::from_secs(lease.lease_duration_seconds.unwrap_or(LEASE_SECONDS).unsigned_abs().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim_by(name: &str, second: i64) -> LeaseSpec {
        Candidate::new(name.into()).claim(None, Timestamp::from_second(second).unwrap())
    }

    #[test]
    fn claims_only_what_is_free_its_own_or_run_out() {
        let mine = claim_by("me", 0);
        let theirs = claim_by("other", 0);
        let renewed = claim_by("other", 3);
        let released = LeaseSpec { holder_identity: Some(String::new()), ..theirs.clone() };
        let longer = LeaseSpec { lease_duration_seconds: Some(60), ..theirs.clone() };
        let mine = Some(&mine);
        let theirs = Some(&theirs);
        let renewed = Some(&renewed);
        let histories = [
            ("absent", vec![(0, None, true)]),
            ("its own", vec![(0, mine, true)]),
            ("released", vec![(0, theirs, false), (1, Some(&released), true)]),
            ("abandoned, whatever its date", vec![(0, theirs, false), (14, theirs, false), (15, theirs, true)]),
            ("renewed", vec![(0, theirs, false), (14, renewed, false), (28, renewed, false), (29, renewed, true)]),
            ("deleted under its holder", vec![(0, theirs, false), (1, None, false), (15, None, true)]),
            ("taken from it", vec![(0, mine, true), (20, theirs, false)]),
            ("with a longer duration", vec![(0, Some(&longer), false), (59, Some(&longer), false)]),
        ];
        let start = Instant::now();
        for (case, reads) in histories {
            let mut candidate = Candidate::new("me".into());
            for (second, lease, claims) in reads {
                let expected = if claims { Decision::Claim } else { Decision::Follow { leader: "other".into() } };
                assert_eq!(candidate.decide(lease, start + Duration::from_secs(second)), expected, "{case}, {second}s");
            }
        }
    }

    #[test]
    fn only_a_change_of_holder_counts_as_a_transition() {
        let first = claim_by("a", 0);
        let later = Timestamp::from_second(9).unwrap();
        let renewed = Candidate::new("a".into()).claim(Some(&first), later);
        assert_eq!(renewed, LeaseSpec { renew_time: Some(MicroTime(later)), ..first.clone() });
        let taken = Candidate::new("b".into()).claim(Some(&first), later);
        assert_eq!((taken.lease_transitions, taken.acquire_time), (Some(1), Some(MicroTime(later))));
    }

    /// Three replicas read and write a compare-and-swap cell, with stalls of any length between the two.
    #[test]
    fn terms_never_overlap_however_replicas_stall() {
        let mut failovers = 0;
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut now = Instant::now();
            let mut stored: Option<LeaseSpec> = None;
            let mut replicas = ["a", "b", "c"].map(|name| (Candidate::new(name.into()), None, now));
            for step in 0..300 {
                now += Duration::from_millis(random.u64(..4000));
                let (candidate, pending, term_end) = &mut replicas[random.usize(..3)];
                match pending.take() {
                    Some((read, sent)) if read == stored => {
                        stored = Some(candidate.claim(stored.as_ref(), Timestamp::from_second(step).unwrap()));
                        *term_end = sent + TERM;
                    }
                    Some(_conflict) => {}
                    None if candidate.decide(stored.as_ref(), now) == Decision::Claim => {
                        *pending = Some((stored.clone(), now));
                    }
                    None => {}
                }
                assert!(replicas.iter().filter(|(.., end)| now < *end).count() <= 1, "seed {seed}, step {step}");
            }
            failovers += stored.unwrap().lease_transitions.unwrap();
        }
        assert!(failovers > 200, "only {failovers} failovers were tried");
    }
}
