//! Undoing an upgrade that has failed.
//!
//! Before an upgrade starts, the version that is left goes into the Subscription's history. `judge` decides that the
//! new version has failed, and notes that in the history too. From then on all follows from what is stored: `undo`
//! makes a plan from the steps that installed the last good version, and `memory` keeps the failed version away.

mod judge;
mod memory;
mod undo;

pub use self::memory::{describe, failed_versions, fixes_for, note_last_good, undoing, version_if_patched};
use super::draft::Draft;
use crate::namespace::Namespace;

pub fn advance(namespace: &Namespace, drafts: &mut [Draft]) {
    for draft in drafts.iter_mut() {
        if draft.options.mistakes.is_empty() && draft.id.deleted.is_none() {
            memory::allow_retry(draft);
            judge::judge(namespace, draft);
            judge::give_way_to_a_patch(namespace, draft);
        }
    }
    judge::take_partners_along(namespace, drafts);
    undo::advance(namespace, drafts);
}
