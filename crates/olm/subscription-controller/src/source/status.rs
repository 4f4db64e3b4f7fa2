//! A CatalogSource's status. It starts as it is stored, and only what has changed is changed.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use olm_api::catalog_source::{
    CatalogSource, CatalogSourceStatus, ConfigMapReference, Connection, ConnectionState, RegistryService, SourceReason,
};
use olm_catalog::{Catalog, Impact};

use crate::{
    timing,
    views::{ConfigMapView, Identity},
    world::World,
};

/// The conditions that are there, and True, only while something is wrong.
pub const POD_RESTARTED: &str = "RegistryPodRestarted";
pub const POLL_FAILED: &str = "PollFailed";
const UNAVAILABLE: &str = "CatalogUnavailable";
const BROKEN_PACKAGES: &str = "PackagesBroken";

/// For this long after a start, the state that the last process stored stands in for one that is not known yet.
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
        (status.reason, status.message) = (None, String::new());
        Self { status, now }
    }

    pub fn fault(&mut self, reason: SourceReason, message: String) {
        (self.status.reason, self.status.message) = (Some(reason), message);
    }

    /// Sets a condition to True with this message, or removes it.
    pub fn condition(&mut self, type_: &str, reason: &str, message: Option<String>) {
        match message {
            Some(message) => self.set(type_, true, reason, &message),
            None => self.status.conditions.retain(|condition| condition.type_ != type_),
        }
    }

    pub fn set(&mut self, type_: &str, holds: bool, reason: &str, message: &str) {
        let mut new = Condition {
            type_: type_.into(),
            status: conditions::Status::from(holds).to_string(),
            reason: reason.into(),
            message: message.chars().take(MESSAGE_CHARS).collect(),
            last_transition_time: timing::stored(self.now),
            observed_generation: None,
        };
        match self.status.conditions.iter_mut().find(|stored| stored.type_ == type_) {
            Some(stored) => {
                if stored.status == new.status {
                    new.last_transition_time = stored.last_transition_time.clone();
                }
                *stored = new;
            }
            None => self.status.conditions.push(new),
        }
    }

    pub fn since(&self, type_: &str) -> Option<Timestamp> {
        self.status.conditions.iter().find(|it| it.type_ == type_).map(|it| it.last_transition_time.0)
    }

    /// Records the namespace and name of the source's Service, or that it needs none.
    pub fn service(&mut self, service: Option<(&str, &str)>) {
        let mut new = RegistryService::default();
        new.protocol = "grpc".into();
        if let Some((namespace, name)) = service {
            (new.service_namespace, new.service_name) = (namespace.into(), name.into());
            new.port = olm_catalog::grpc::PORT.to_string();
        }
        let same = self.status.registry_service.take().filter(|stored| stored.address() == new.address());
        new.created_at = same.and_then(|stored| stored.created_at).or(Some(timing::stored(self.now)));
        self.status.registry_service = Some(new);
    }

    pub fn config_map(&mut self, config_map: Option<&ConfigMapView>) {
        let stored = self.status.config_map_reference.take().unwrap_or_default();
        let Some(ConfigMapView { id, .. }) = config_map else { return };
        let mut new = ConfigMapReference::default();
        (new.namespace, new.name) = (id.namespace().into(), id.name().into());
        (new.uid, new.resource_version) = (id.uid.clone(), id.revision.to_string());
        new.last_update_time.clone_from(&stored.last_update_time);
        if new != stored {
            // Clients tell new content by a later time, so two edits within a second must not get the same one.
            let next = stored.last_update_time.map(|time| timing::after(time.0, Duration::from_secs(1)));
            new.last_update_time = Some(timing::stored(next.map_or(self.now, |next| next.max(self.now))));
        }
        self.status.config_map_reference = Some(new);
    }

    pub fn polled_at(&mut self, time: Timestamp) {
        let stored = self.status.latest_image_registry_poll.take();
        self.status.latest_image_registry_poll = stored.max(Some(timing::stored(time)));
    }

    /// How often the source is polled, if at all. An interval that cannot be read is reported, and the default counts.
    pub fn poll_interval(&mut self, source: &CatalogSource) -> Option<Duration> {
        let text = source.spec.poll_interval()?;
        if operator_runtime::parse_duration(text).is_err() && !text.is_empty() {
            let message = format!(
                "error parsing spec.updateStrategy.registryPoll.interval. Using the default value of 15m0s instead. Error: {}",
                duration_error(text)
            );
            self.fault(SourceReason::InvalidIntervalError, message);
        }
        olm_sources::poll_interval(source)
    }

    pub fn connection(&mut self, world: &World, source: &CatalogSource, id: &Identity) {
        let Some(feed) = world.feed(&id.key) else { return };
        let service = self.status.registry_service.as_ref().and_then(RegistryService::address);
        let image = world.caches.sources.pulls_catalog(source).then_some(source.spec.image.as_str());
        let Some(address) = image.or(source.spec.given_address()).map(str::to_owned).or(service) else { return };
        let is_known = self.status.connection_state.as_ref().is_some_and(|stored| stored.address == address);
        if feed.is_untried() && is_known && !world.has_come(timing::after(feed.since, START_GRACE)) {
            return;
        }
        let mut connection = Connection::default();
        (connection.address, connection.last_observed_state) = (address, feed.state);
        connection.last_connect = Some(timing::stored(feed.since));
        self.status.connection_state = Some(connection);
        if feed.state != ConnectionState::Connecting {
            self.condition(UNAVAILABLE, "ReadFailed", feed.failure.clone());
        }
        if let Some(catalog) = &feed.catalog {
            self.condition(BROKEN_PACKAGES, "InvalidContent", problems(catalog));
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
    let is_unknown = |unit: &&str| !unit.is_empty() && operator_runtime::parse_duration(&format!("1{unit}")).is_err();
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
