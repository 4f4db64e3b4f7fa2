//! A CSV whose management an admin has paused.

use olm_api::names::PAUSED;

use crate::{
    Blocker, Inputs, Plan,
    plan::StatusUpdate,
    view::{Csv, View},
};

/// Leaves the phase as it is, and reports that the CSV is paused.
pub(super) fn plan(inputs: &Inputs<'_>, csv: &View<Csv>) -> Plan {
    let note = format!("management is paused by the annotation {PAUSED}");
    let mut update = StatusUpdate::new(inputs, csv);
    // The history never holds the note, so planning again does not add the note twice.
    update.status.message = match update.status.conditions.last() {
        Some(last) if !last.message.is_empty() => format!("{}; {note}", last.message),
        _ => note,
    };
    let resume = format!("resume it with `kubectl annotate csv -n {} {} {PAUSED}-`", csv.namespace(), csv.name());
    Plan { blockers: vec![Blocker::new(csv.meta.target(), "is paused", resume)], ..Plan::of(update.into_write()) }
}
