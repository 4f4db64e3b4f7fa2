//! Picks one writer among replicas, with a Lease.
//!
//! No clocks are compared. The leader counts its term from before it sent a renewal, and a standby counts the
//! longer lease from after it saw that renewal, so the term has ended well before anyone else may claim the Lease.

mod args;
mod candidate;
mod elector;
mod leadership;
mod marks;
mod observer;

pub use args::ElectionArgs;
pub(crate) use elector::Elector;
pub use leadership::Leadership;
pub(crate) use leadership::Term;
pub(crate) use marks::LeaseMarks;
pub(crate) use observer::Observer;
