//! Status conditions: merging them by type, comparing them in any order, and folding many into one.
//!
//! Nothing here reads a clock. A freshly computed [`Condition`] carries the time at which it was computed, and
//! [`merge`] keeps that time only if the status moved, so a pass over unchanged input changes nothing:
//!
//! ```
//! use conditions::{Condition, Status};
//! use jiff::Timestamp;
//!
//! let available = |now| Condition::new("Available", Status::True, "AsExpected", "", now);
//! let stored = vec![available(Timestamp::from_second(100)?)];
//!
//! let mut next = stored.clone();
//! conditions::merge(&mut next, [available(Timestamp::from_second(200)?)]);
//! assert!(conditions::equal_in_any_order(&stored, &next), "so there is nothing to write");
//! # Ok::<(), jiff::Error>(())
//! ```
//!
//! [`set`] is the same rule for a condition of any shape, such as Kubernetes' standard one.

mod condition;
mod list;
mod set;
mod time;
mod union;

pub use condition::{Condition, Status};
pub use list::{equal_in_any_order, find, merge, transition_time};
pub use set::{AnyCondition, set};
pub use time::{deserialize_optional_time, deserialize_time, parse_time, whole_seconds};
pub use union::{Folded, Union};
