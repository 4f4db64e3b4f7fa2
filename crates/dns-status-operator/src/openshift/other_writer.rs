//! Noticing another writer of the ClusterOperator, and giving way to it.
//!
//! `managedFields` alone cannot tell: a stock operator that was stopped long ago is still listed there. A running
//! operator shows itself by undoing our writes. A stray edit by a person is repaired.

use std::time::Duration;

use jiff::Timestamp;
use openshift_api::{ClusterOperatorStatus, STANDARD_TYPES};

use crate::publish::{FIELD_MANAGER, Stored};

/// Being overwritten this often within [`WINDOW`] is no accident.
const OVERWRITES: usize = 3;
const WINDOW: Duration = Duration::from_secs(10 * 60);
/// Without leader election, two of our own replicas overlap in a rolling update. The old replica is about to stop, so
/// both only pause and neither gives up.
const TWIN_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// What is stored needs no write.
    Agreed,
    Write,
    WaitUntil(Timestamp),
    /// Stop writing from now on, and say so.
    GiveUp,
    GivenUp,
}

#[derive(Default)]
pub struct Overwrites {
    uid: String,
    /// Our part of the status as we last wrote it or agreed with it.
    left: Option<ClusterOperatorStatus>,
    times: Vec<Timestamp>,
    paused_until: Option<Timestamp>,
    given_up: bool,
}

impl Overwrites {
    pub fn turn(
        &mut self,
        stored: &Stored<ClusterOperatorStatus>,
        wanted: &ClusterOperatorStatus,
        now: Timestamp,
    ) -> Turn {
        if self.uid != stored.uid {
            *self = Self { uid: stored.uid.clone(), ..Self::default() };
        }
        // After the clock has been set back, times in the future would be remembered for too long.
        self.times.retain(|time| *time <= now);
        self.paused_until = self.paused_until.min(now.checked_add(TWIN_PAUSE).ok());
        if self.given_up {
            return Turn::GivenUp;
        }
        if stored.status.says_the_same_as(wanted) {
            self.wrote(wanted.clone());
            return Turn::Agreed;
        }
        // `take` makes an overwrite count once, however often our write has to be retried.
        if self.left.take().is_some_and(|left| !left.says_the_same_as(&own_part(stored.status.clone()))) {
            self.times.retain(|time| time.checked_add(WINDOW).is_ok_and(|forgotten| now < forgotten));
            self.times.push(now);
        }
        if self.times.len() >= OVERWRITES {
            self.times.clear();
            if stored.last_writer.as_deref() != Some(FIELD_MANAGER) {
                self.given_up = true;
                return Turn::GiveUp;
            }
            self.paused_until = now.checked_add(TWIN_PAUSE).ok();
        }
        self.paused_until.filter(|end| now < *end).map_or(Turn::Write, Turn::WaitUntil)
    }

    pub fn wrote(&mut self, status: ClusterOperatorStatus) {
        self.left = Some(own_part(status));
    }

    /// What the leader writes meanwhile overwrites nothing of ours.
    pub fn stand_by(&mut self) {
        self.left = None;
    }
}

fn own_part(mut status: ClusterOperatorStatus) -> ClusterOperatorStatus {
    status.conditions.retain(|condition| STANDARD_TYPES.contains(&condition.type_.as_str()));
    status
}

#[cfg(test)]
mod tests {
    use conditions::{Condition, Status};
    use openshift_api::OperandVersion;

    use super::{Turn::*, *};
    use crate::fixtures::at;

    fn status(version: &str) -> ClusterOperatorStatus {
        ClusterOperatorStatus { versions: vec![OperandVersion::new("operator", version)], ..Default::default() }
    }

    /// At each of the times, `writer` has put its own status over ours.
    fn duel(overwrites: &mut Overwrites, uid: &str, writer: &str, times: &[i64]) -> Vec<Turn> {
        let last_writer = Some(writer.to_owned());
        let stored = Stored { uid: uid.into(), last_writer, status: status("theirs"), ..Stored::default() };
        let take_turn = |time: &i64| {
            let turn = overwrites.turn(&stored, &status("ours"), at(*time));
            if turn == Write {
                overwrites.wrote(status("ours"));
            }
            turn
        };
        times.iter().map(take_turn).collect()
    }

    #[test]
    fn gives_up_on_a_persistent_rival_until_the_object_is_recreated() {
        let mut overwrites = Overwrites::default();
        assert_eq!(duel(&mut overwrites, "a", "stock", &[0, 1, 2, 3, 9999]), [Write, Write, Write, GiveUp, GivenUp]);
        assert_eq!(duel(&mut overwrites, "b", "stock", &[10_000]), [Write]);
    }

    #[test]
    fn occasional_edits_are_repaired() {
        assert_eq!(duel(&mut Overwrites::default(), "a", "kubectl", &[0, 400, 800, 1200, 1600]), [Write; 5]);
    }

    #[test]
    fn a_replica_of_our_own_gets_only_a_pause() {
        let turns = duel(&mut Overwrites::default(), "a", FIELD_MANAGER, &[0, 0, 0, 0, 29, 30]);
        assert_eq!(turns[3..], [WaitUntil(at(30)), WaitUntil(at(30)), Write]);
    }

    #[test]
    fn a_clock_that_is_set_back_does_not_stretch_the_pause() {
        let turns = duel(&mut Overwrites::default(), "a", FIELD_MANAGER, &[600, 600, 600, 600, 0, 30]);
        assert_eq!(turns[3..], [WaitUntil(at(630)), WaitUntil(at(30)), Write]);
    }

    #[test]
    fn a_writer_of_other_conditions_is_no_rival() {
        let mut overwrites = Overwrites::default();
        let mut stored = Stored::<ClusterOperatorStatus>::default();
        for round in 0..9 {
            stored.status.conditions = vec![Condition::new("Theirs", Status::True, "", "", at(round))];
            let wanted =
                ClusterOperatorStatus { versions: status(&round.to_string()).versions, ..stored.status.clone() };
            assert_eq!(overwrites.turn(&stored, &wanted, at(round)), Write);
            overwrites.wrote(wanted.clone());
            stored.status = wanted;
        }
    }
}
