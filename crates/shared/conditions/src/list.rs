//! Lists of conditions, keyed by type.

use jiff::Timestamp;

use crate::{Condition, set, whole_seconds};

/// The first condition of a type.
pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// Brings `conditions` up to date: each update replaces the condition of its type in place, or is appended.
///
/// The transition time moves only with the status. Types that no update names, such as another writer's, stay.
///
/// ```
/// use conditions::{Condition, Status};
/// use jiff::Timestamp;
///
/// let then = Timestamp::from_second(100)?;
/// let now = Timestamp::from_second(200)?;
/// let mut list = vec![Condition::new("Degraded", Status::True, "OneDown", "", then)];
/// conditions::merge(&mut list, [Condition::new("Degraded", Status::True, "TwoDown", "", now)]);
/// assert_eq!((list[0].reason.as_str(), list[0].last_transition_time), ("TwoDown", then));
/// # Ok::<(), jiff::Error>(())
/// ```
pub fn merge(conditions: &mut Vec<Condition>, updates: impl IntoIterator<Item = Condition>) {
    for update in updates {
        set(conditions, update);
    }
}

/// The rule of [`merge`] for state that is not a [`Condition`], such as a phase: the stored time while the state is
/// unchanged, and otherwise `now` in whole seconds.
///
/// ```
/// use jiff::Timestamp;
///
/// let then = Timestamp::from_second(100)?;
/// let now = Timestamp::from_second(200)?;
/// assert_eq!(conditions::transition_time(Some(("Pending", then)), "Pending", now), then);
/// assert_eq!(conditions::transition_time(Some(("Pending", then)), "Failed", now), now);
/// assert_eq!(conditions::transition_time(None, "Pending", now), now);
/// # Ok::<(), jiff::Error>(())
/// ```
pub fn transition_time<S: PartialEq>(stored: Option<(S, Timestamp)>, state: S, now: Timestamp) -> Timestamp {
    match stored {
        Some((before, since)) if before == state => since,
        _ => whole_seconds(now),
    }
}

/// Whether two lists hold the same items, each as often, whatever their order.
///
/// It serves any list in a status whose order means nothing: conditions, versions, related objects.
///
/// ```
/// assert!(conditions::equal_in_any_order(&["a", "b"], &["b", "a"]));
/// assert!(!conditions::equal_in_any_order(&["a", "a", "b"], &["a", "b", "b"]));
/// ```
pub fn equal_in_any_order<T: Ord>(left: &[T], right: &[T]) -> bool {
    fn sorted<T: Ord>(items: &[T]) -> Vec<&T> {
        let mut items: Vec<_> = items.iter().collect();
        items.sort_unstable();
        items
    }
    left.len() == right.len() && sorted(left) == sorted(right)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::Status;

    fn at(second: i64, type_: &str, status: Status, reason: &str) -> Condition {
        Condition::new(type_, status, reason, "", Timestamp::from_second(second).unwrap())
    }

    #[test]
    fn merging_moves_the_time_only_with_the_status_and_keeps_foreign_types() {
        let mut list =
            vec![at(1, "Theirs", Status::True, ""), at(1, "A", Status::True, ""), at(1, "B", Status::True, "")];
        merge(
            &mut list,
            [at(2, "C", Status::True, ""), at(2, "B", Status::False, ""), at(2, "A", Status::True, "New")],
        );
        let expected = [
            at(1, "Theirs", Status::True, ""),
            at(1, "A", Status::True, "New"),
            at(2, "B", Status::False, ""),
            at(2, "C", Status::True, ""),
        ];
        assert_eq!(list, expected);
    }

    #[test]
    fn times_reasons_and_duplicates_all_count_as_differences() {
        let one = at(1, "A", Status::True, "");
        for other in [vec![at(2, "A", Status::True, "")], vec![at(1, "A", Status::True, "Why")], vec![one.clone(); 2]] {
            assert!(!equal_in_any_order(std::slice::from_ref(&one), &other), "{other:?}");
        }
    }

    fn lists(second: i64) -> impl Strategy<Value = Vec<Condition>> {
        prop::collection::btree_map("[A-E]", (any::<bool>(), "[xy]"), 0..5).prop_map(move |by_type| {
            by_type.iter().map(|(type_, (holds, reason))| at(second, type_, (*holds).into(), reason)).collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn merging_the_same_news_later_changes_nothing(mut stored in lists(1), news in lists(2)) {
            merge(&mut stored, news.clone());
            let mut again = stored.clone();
            merge(&mut again, news.iter().map(|c| at(3, &c.type_, c.status, &c.reason)));
            again.reverse();
            prop_assert!(equal_in_any_order(&stored, &again));
        }
    }
}
