//! A CatalogSource's status. It starts as it is stored, and only what has changed is changed.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use olm_api::catalog_source::{
    CATALOG_UNAVAILABLE, CatalogSource, CatalogSourceStatus, ConfigMapReference, Connection, ConnectionState,
    GRPC_PORT, RegistryService, SourceReason,
};
use olm_api::text;
use olm_catalog::{Catalog, Impact};

use crate::{
    context::Context,
    key::{Identity, Key},
    timing,
    view::ConfigMapView,
};

// These two conditions are present, and True, only while something is wrong.
pub const POD_RESTARTED: &str = "RegistryPodRestarted";
const BROKEN_PACKAGES: &str = "PackagesBroken";

/// For this long after a start, the state that the last process stored stands in for the unknown present state.
const START_GRACE: Duration = Duration::from_secs(30);
const MESSAGE_CHARS: usize = 2_000;
const NAMED_PROBLEMS: usize = 5;

pub struct Report {
    pub status: CatalogSourceStatus,
    now: Timestamp,
}

impl Report {
    pub fn new(source: &CatalogSource, now: Timestamp) -> Self {
        let mut status = source.status.clone().unwrap_or_default();
        status.reason = None;
        status.message.clear();
        Self { status, now }
    }

    pub fn fault(&mut self, reason: SourceReason, message: &str) {
        self.status.reason = Some(reason);
        self.status.message = text::message(message, MESSAGE_CHARS);
    }

    /// Sets a condition to True with this message, or removes the condition if there is no message.
    pub fn condition(&mut self, type_: &str, reason: &str, message: Option<&str>) {
        match message {
            Some(message) => self.set(type_, true, reason, message),
            None => self.clear(type_),
        }
    }

    pub fn clear(&mut self, type_: &str) {
        self.status.conditions.retain(|condition| condition.type_ != type_);
    }

    pub fn set(&mut self, type_: &str, holds: bool, reason: &str, message: &str) {
        let condition = Condition {
            type_: type_.into(),
            status: conditions::Status::from(holds).to_string(),
            reason: reason.into(),
            message: text::message(message, MESSAGE_CHARS),
            last_transition_time: timing::stored(self.now),
            observed_generation: None,
        };
        conditions::set(&mut self.status.conditions, condition);
    }

    pub fn since(&self, type_: &str) -> Option<Timestamp> {
        self.status.conditions.iter().find(|it| it.type_ == type_).map(|it| it.last_transition_time.0)
    }

    /// Records the namespace and name of the source's Service, or that it needs none.
    pub fn service(&mut self, service: Option<&Key>) {
        let mut new = RegistryService { protocol: "grpc".into(), ..RegistryService::default() };
        if let Some(service) = service {
            new.service_namespace = service.namespace().into();
            new.service_name = service.name().into();
            new.port = GRPC_PORT.to_string();
        }
        let same = self.status.registry_service.take().filter(|stored| stored.address() == new.address());
        new.created_at = same.and_then(|stored| stored.created_at).or(Some(timing::stored(self.now)));
        self.status.registry_service = Some(new);
    }

    pub fn config_map(&mut self, config_map: Option<&ConfigMapView>) {
        let stored = self.status.config_map_reference.take().unwrap_or_default();
        let Some(ConfigMapView { id, .. }) = config_map else { return };
        let mut new = ConfigMapReference {
            namespace: id.namespace().into(),
            name: id.name().into(),
            uid: id.uid.clone(),
            resource_version: id.revision.to_string(),
            last_update_time: stored.last_update_time.clone(),
        };
        if new != stored {
            // Clients tell new content by a later time, so two edits within a second must not get the same time.
            let next = stored.last_update_time.map(|time| timing::after(time.0, Duration::from_secs(1)));
            new.last_update_time = Some(timing::stored(next.map_or(self.now, |next| next.max(self.now))));
        }
        self.status.config_map_reference = Some(new);
    }

    pub fn polled_at(&mut self, time: Timestamp) {
        let stored = self.status.latest_image_registry_poll.take();
        self.status.latest_image_registry_poll = stored.max(Some(timing::stored(time)));
    }

    /// Reports an interval that cannot be read. The default then counts.
    pub fn check_poll_interval(&mut self, source: &CatalogSource) {
        let Some(text) = source.spec.poll_interval() else { return };
        if timing::parse_duration(text).is_err() && !text.is_empty() {
            let message = format!(
                "error parsing spec.updateStrategy.registryPoll.interval. Using the default value of 15m0s instead. Error: {}",
                duration_error(text)
            );
            self.fault(SourceReason::InvalidIntervalError, &message);
        }
    }

    pub fn connection(&mut self, context: &Context, source: &CatalogSource, id: &Identity) {
        let Some(feed) = context.cluster.feed(&id.key) else { return };
        let service = self.status.registry_service.as_ref().and_then(RegistryService::address);
        let image = context.cluster.reading(source).pulls_catalog.then_some(source.spec.image.as_str());
        let Some(address) = image.or(source.spec.given_address()).map(str::to_owned).or(service) else { return };
        let is_known = self.status.connection_state.as_ref().is_some_and(|stored| stored.address == address);
        if feed.is_untried() && is_known && !context.has_come(timing::after(feed.since, START_GRACE)) {
            return;
        }
        let last_connect = Some(timing::stored(feed.since));
        self.status.connection_state = Some(Connection { address, last_observed_state: feed.state, last_connect });
        if feed.state != ConnectionState::Connecting {
            self.condition(CATALOG_UNAVAILABLE, "ReadFailed", feed.failure.as_deref());
        }
        if let Some(catalog) = &feed.catalog {
            self.condition(BROKEN_PACKAGES, "InvalidContent", problems(catalog).as_deref());
        }
    }
}

fn problems(catalog: &Catalog) -> Option<String> {
    let all: Vec<_> = catalog.problems().iter().filter(|problem| problem.impact == Impact::Unusable).collect();
    let mut named: Vec<_> = all.iter().take(NAMED_PROBLEMS).map(ToString::to_string).collect();
    if all.len() > NAMED_PROBLEMS {
        named.push(format!("and {} more", all.len() - NAMED_PROBLEMS));
    }
    (!named.is_empty()).then(|| named.join("; "))
}

/// What Go says of a text that is no duration. Clients match on it.
fn duration_error(text: &str) -> String {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return format!("time: invalid duration {text:?}");
    }
    let is_unknown = |unit: &&str| !unit.is_empty() && timing::parse_duration(&format!("1{unit}")).is_err();
    match text.split(is_numeric).find(is_unknown) {
        Some(unit) => format!("time: unknown unit {unit:?} in duration {text:?}"),
        None if text.ends_with(is_numeric) => format!("time: missing unit in duration {text:?}"),
        None => format!("time: invalid duration {text:?}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bad_interval_is_described_as_go_describes_it() {
        for (text, error) in [
            ("45mError.code", r#"time: unknown unit "mError" in duration "45mError.code""#),
            ("1h30", r#"time: missing unit in duration "1h30""#),
            ("daily", r#"time: invalid duration "daily""#),
        ] {
            assert_eq!(super::duration_error(text), error);
        }
    }
}
