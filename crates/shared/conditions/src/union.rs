//! Folding many fine-grained conditions into the one that people watch.

use std::time::Duration;

use jiff::Timestamp;

use crate::{Condition, Status};

/// Folds every condition whose type ends in a given word, such as `EndpointsDegraded`, into one of that type.
///
/// With [inertia](Self::with_inertia), an unhealthy input counts only once it has lasted. Recovery is immediate.
///
/// ```
/// use std::time::Duration;
/// use conditions::{Condition, Status, Union};
/// use jiff::Timestamp;
///
/// let degraded = Union::new("Degraded", Status::False).with_inertia(Duration::from_secs(120));
/// let inputs = [Condition::new("PodsDegraded", Status::True, "Crashing", "one is down", Timestamp::from_second(0)?)];
///
/// let early = degraded.fold(&inputs, Timestamp::from_second(60)?);
/// assert_eq!(early.condition.status, Status::False);
/// assert_eq!(early.changes_at, Some(Timestamp::from_second(120)?));
///
/// let late = degraded.fold(&inputs, Timestamp::from_second(120)?).condition;
/// assert_eq!((late.status, late.reason.as_str()), (Status::True, "Pods_Crashing"));
/// assert_eq!(late.message, "PodsDegraded: one is down");
/// # Ok::<(), jiff::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Union<'a> {
    type_: &'a str,
    healthy: Status,
    inertia: Duration,
}

/// The outcome of [`Union::fold`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folded {
    /// The one condition, stamped with the time of the fold and ready for [`merge`](crate::merge).
    pub condition: Condition,
    /// When the next unhealthy input outlasts the inertia, so that the same inputs give another result.
    pub changes_at: Option<Timestamp>,
}

impl<'a> Union<'a> {
    /// A union for `type_`, whose inputs are well when their status is `healthy`.
    pub fn new(type_: &'a str, healthy: Status) -> Self {
        Self { type_, healthy, inertia: Duration::ZERO }
    }

    /// Overlooks an unhealthy input until this long after its own transition.
    #[must_use]
    pub fn with_inertia(self, inertia: Duration) -> Self {
        Self { inertia, ..self }
    }

    /// Folds the inputs of this union's type and ignores the rest. The order of the inputs does not matter.
    ///
    /// | Inputs | Status | Reason |
    /// |---|---|---|
    /// | none | Unknown | `NoData` |
    /// | none that counts as unhealthy | the healthy one | `AsExpected` |
    /// | the unhealthy ones are all Unknown | Unknown | `<Prefix>_<Reason>`, sorted and joined by `::` |
    /// | otherwise | the unhealthy one | the same |
    ///
    /// An input that inertia still hides adds nothing to the message, so a passing fault causes no write.
    pub fn fold(&self, inputs: &[Condition], now: Timestamp) -> Folded {
        let mut inputs: Vec<_> = inputs.iter().filter(|input| input.type_.ends_with(self.type_)).collect();
        inputs.sort_unstable();
        let (well, unwell): (Vec<&Condition>, Vec<&Condition>) =
            inputs.iter().copied().partition(|input| input.status == self.healthy);
        let (lasting, young): (Vec<_>, Vec<_>) =
            unwell.into_iter().partition(|input| self.inertia.is_zero() || self.counts_from(input) <= now);

        let (status, reason, message) = if inputs.is_empty() {
            (Status::Unknown, "NoData".to_owned(), String::new())
        } else if lasting.is_empty() {
            let message = Some(lines(&well)).filter(|lines| !lines.is_empty());
            (self.healthy, "AsExpected".to_owned(), message.unwrap_or_else(|| "All is well".to_owned()))
        } else {
            let known = lasting.iter().map(|input| input.status).find(|status| *status != Status::Unknown);
            (known.unwrap_or(Status::Unknown), self.reasons(&lasting), lines(&lasting))
        };
        Folded {
            condition: Condition::new(self.type_, status, reason, message, now),
            changes_at: young.iter().map(|input| self.counts_from(input)).min(),
        }
    }

    fn counts_from(&self, input: &Condition) -> Timestamp {
        input.last_transition_time.checked_add(self.inertia).unwrap_or(Timestamp::MAX)
    }

    fn reasons(&self, inputs: &[&Condition]) -> String {
        let reason = |input: &&Condition| {
            let prefix = input.type_.strip_suffix(self.type_).unwrap_or_default();
            let joint = if prefix.is_empty() || input.reason.is_empty() { "" } else { "_" };
            format!("{prefix}{joint}{}", input.reason)
        };
        let mut reasons: Vec<_> = inputs.iter().map(reason).collect();
        reasons.sort_unstable();
        reasons.dedup();
        reasons.join("::")
    }
}

fn lines(inputs: &[&Condition]) -> String {
    let lines = inputs.iter().flat_map(|input| input.message.lines().map(|line| format!("{}: {line}", input.type_)));
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Status::{False, True, Unknown};

    fn time(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn input(type_: &str, status: Status, reason: &str, message: &str) -> Condition {
        Condition::new(type_, status, reason, message, time(0))
    }

    #[test]
    fn folds_in_any_order() {
        let cases = [
            (vec![input("PodsAvailable", False, "X", "x")], Unknown, "NoData", ""),
            (vec![input("ADegraded", False, "", "")], False, "AsExpected", "All is well"),
            (vec![input("ADegraded", False, "", "fine")], False, "AsExpected", "ADegraded: fine"),
            (vec![input("ADegraded", Unknown, "Old", ""), input("BDegraded", False, "", "fine")], Unknown, "A_Old", ""),
            (vec![input("ADegraded", True, "", ""), input("Degraded", True, "Bare", "")], True, "A::Bare", ""),
            (
                vec![input("BDegraded", True, "Down", "one\ntwo"), input("ADegraded", Unknown, "Old", "stale")],
                True,
                "A_Old::B_Down",
                "ADegraded: stale\nBDegraded: one\nBDegraded: two",
            ),
        ];
        for (mut inputs, status, reason, message) in cases {
            for _ in 0..2 {
                let folded = Union::new("Degraded", False).fold(&inputs, time(9));
                assert_eq!(folded.condition, Condition::new("Degraded", status, reason, message, time(9)));
                inputs.reverse();
            }
        }
    }

    #[test]
    fn each_input_waits_out_the_inertia_from_its_own_transition() {
        let union = Union::new("Available", True).with_inertia(Duration::from_secs(10));
        let inputs = [input("AAvailable", False, "X", ""), Condition::new("BAvailable", False, "Y", "", time(5))];
        let at = |second| {
            let folded = union.fold(&inputs, time(second));
            (folded.condition.status, folded.condition.reason, folded.changes_at)
        };
        assert_eq!(at(9), (True, "AsExpected".into(), Some(time(10))));
        assert_eq!(at(10), (False, "A_X".into(), Some(time(15))));
        assert_eq!(at(15), (False, "A_X::B_Y".into(), None));
    }

    #[test]
    fn without_inertia_a_writers_fast_clock_hides_nothing() {
        let ahead = [Condition::new("ADegraded", True, "X", "", time(100))];
        assert_eq!(Union::new("Degraded", False).fold(&ahead, time(0)).condition.status, True);
    }
}
