//! The OLMConfig, whose status says whether the copies of global operators are as it asks.

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use olm_api::{
    config::{NAME, OlmConfigStatus},
    hash, names,
};

use super::destinations;
use crate::{
    Index, Inputs, Kind, Plan, Scope, Write,
    group::is_membership_failure,
    plan::Desired,
    view::{CONFIG, COPY, CSV, Csv, NOTICE, View},
};

/// The type of the condition, and the reason of the Event on each CSV concerned.
const DISABLED_COPIES: &str = "DisabledCopiedCSVs";
const DISABLED: &str = "CopiedCSVsDisabled";

impl Inputs<'_> {
    /// The field selector for [`Kind::Notice`].
    pub const NOTICES: &'static str = "reason=DisabledCopiedCSVs";

    /// Whether there are notices to make or to remove, and so to watch.
    pub fn needs_notices(&self) -> bool {
        let config = self.get(CONFIG, "", NAME);
        config.is_some_and(|config| config.copies_disabled || config.conditions.iter().any(|c| c.reason == DISABLED))
    }
}

pub(crate) fn plan(inputs: &Inputs<'_>) -> Plan {
    let Some(config) = inputs.get(CONFIG, "", NAME) else { return Plan::retired() };
    let mut globals = inputs.live_csvs(Scope::Index(Index::Global));
    globals.retain(|csv| inputs.settings.watches(csv.namespace()) && !is_membership_failure(csv.reason));
    let is_as_asked = globals.iter().all(|csv| {
        let mut due = destinations(inputs, csv);
        let mut copies = inputs.find(COPY, Index::CopiedFrom(csv.namespace(), csv.name()));
        copies.retain(|copy| !due.remove(copy.namespace()));
        if config.copies_disabled {
            copies.is_empty()
        } else {
            due.iter().all(|ns| inputs.get(CSV, ns, csv.name()).is_some() || inputs.get(COPY, ns, csv.name()).is_some())
        }
    });
    let (reason, message) = match (config.copies_disabled, is_as_asked) {
        (false, true) => ("CopiedCSVsEnabled", "Copied CSVs are enabled and present across the cluster"),
        (false, false) => ("CopiedCSVsEnabled", "Copied CSVs are enabled and at least one copied CSVs is missing"),
        (true, true) => (
            DISABLED,
            "Copied CSVs are disabled and no unexpected copied CSVs were found for operators installed in AllNamespace mode",
        ),
        (true, false) => (
            DISABLED,
            "Copied CSVs are disabled and at least one unexpected copied CSV was found for an operator installed in AllNamespace mode",
        ),
    };

    let notices = inputs.list(NOTICE, Scope::All);
    let mut plan = if config.copies_disabled {
        globals.retain(|csv| {
            !notices.iter().any(|notice| notice.subject == csv.meta.uid()) && !inputs.is_terminating(csv.namespace())
        });
        Plan::of(globals.iter().map(|csv| notice(inputs, csv)))
    } else {
        Plan::of(notices.iter().filter_map(|notice| Write::delete(&notice.meta)))
    };
    let mut conditions = config.conditions.clone();
    let holds = config.copies_disabled && is_as_asked;
    conditions::set(&mut conditions, inputs.condition(DISABLED_COPIES, holds, reason, message));
    if conditions != config.conditions {
        plan.writes.push(Write::status(&config.meta, &OlmConfigStatus { conditions }));
    }
    plan
}

fn notice(inputs: &Inputs<'_>, csv: &View<Csv>) -> Write {
    let event = Event {
        involved_object: ObjectReference {
            api_version: Some(Kind::Csv.api_version().into()),
            kind: Some(Kind::Csv.name().into()),
            namespace: Some(csv.namespace().into()),
            name: Some(csv.name().into()),
            uid: Some(csv.meta.uid().into()),
            ..ObjectReference::default()
        },
        type_: Some("Warning".into()),
        reason: Some(DISABLED_COPIES.into()),
        message: Some(format!("CSV copying disabled for {}/{}", csv.namespace(), csv.name())),
        source: Some(EventSource { component: Some(names::EVENT_SOURCE.into()), host: None }),
        first_timestamp: Some(inputs.time()),
        last_timestamp: Some(inputs.time()),
        count: Some(1),
        ..Event::default()
    };
    let name = format!("disabled-copies.{}", hash::fnv(csv.meta.uid()));
    Desired::unmanaged(Kind::Notice, csv.namespace(), &name).create(inputs, &event)
}
