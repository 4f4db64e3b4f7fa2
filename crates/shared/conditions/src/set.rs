//! The one rule by which a condition of any shape enters a list.

use crate::Condition;

/// What [`set`] needs to know of a condition. Kubernetes' standard condition has it with the feature `k8s-openapi`.
pub trait AnyCondition {
    /// The aspect that the condition is about, which is its key in a list.
    fn type_(&self) -> &str;

    /// `True`, `False` or `Unknown`.
    fn status(&self) -> &str;

    /// Takes over the `lastTransitionTime` of `stored`.
    fn keep_transition_time(&mut self, stored: &Self);
}

/// Replaces the condition of the update's type in place, or appends the update.
///
/// The transition time moves only with the status. Conditions of other types stay.
pub fn set<C: AnyCondition>(conditions: &mut Vec<C>, mut update: C) {
    let Some(stored) = conditions.iter_mut().find(|stored| stored.type_() == update.type_()) else {
        conditions.push(update);
        return;
    };
    if stored.status() == update.status() {
        update.keep_transition_time(stored);
    }
    *stored = update;
}

impl AnyCondition for Condition {
    fn type_(&self) -> &str {
        &self.type_
    }

    fn status(&self) -> &str {
        self.status.as_str()
    }

    fn keep_transition_time(&mut self, stored: &Self) {
        self.last_transition_time = stored.last_transition_time;
    }
}

#[cfg(feature = "k8s-openapi")]
impl AnyCondition for k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition {
    fn type_(&self) -> &str {
        &self.type_
    }

    fn status(&self) -> &str {
        &self.status
    }

    fn keep_transition_time(&mut self, stored: &Self) {
        self.last_transition_time.clone_from(&stored.last_transition_time);
    }
}

#[cfg(test)]
#[cfg(feature = "k8s-openapi")]
mod tests {
    use jiff::Timestamp;
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

    fn ready(status: &str, generation: i64, second: i64) -> Condition {
        Condition {
            type_: "Ready".into(),
            status: status.into(),
            reason: String::new(),
            message: String::new(),
            observed_generation: Some(generation),
            last_transition_time: Time(Timestamp::from_second(second).unwrap()),
        }
    }

    #[test]
    fn a_standard_condition_keeps_its_time_until_its_status_moves() {
        let mut list = Vec::new();
        super::set(&mut list, ready("True", 1, 10));
        super::set(&mut list, ready("True", 2, 20));
        assert_eq!(list, [ready("True", 2, 10)]);
        super::set(&mut list, ready("False", 3, 30));
        assert_eq!(list, [ready("False", 3, 30)]);
    }
}
