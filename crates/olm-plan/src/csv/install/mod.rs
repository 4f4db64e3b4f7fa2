//! Everything that a CSV installs: what is wanted, how what is there differs, and the writes that close the gap.

mod api_services;
mod conversion;
mod deployment;
mod rollout;
mod serving;
mod template;
mod webhooks;

use jiff::{SignedDuration, Timestamp};

pub use self::rollout::Rollout;
pub(super) use self::{
    api_services::old_style_removals,
    conversion::{hold_conversions, release_conversions},
};
use self::{serving::Serving, template::Overrides};
pub(crate) use self::{template::pod_selector, webhooks::webhook_configurations};
use super::Lineage;
use crate::{
    Account, Action, Blocker, World, Write,
    rules::Grants,
    view::{Csv, DEPLOYMENT, Group, Readiness, View},
};

#[derive(Default)]
pub(super) struct Installation {
    /// In an order that is safe to stop anywhere in.
    pub writes: Vec<Write>,
    /// The differences that call for an install. Any other write is a repair, made without a change of phase, so
    /// that nothing which admission or another controller does to our objects can set the phases spinning.
    pub gaps: Vec<Gap>,
    pub certificates: Certificates,
    /// The parts of owned APIServices that are missing or wrong.
    pub api_faults: Vec<String>,
    pub deployments: Vec<(String, Readiness)>,
    /// The first Deployment whose spec the writes change.
    pub rolling: Option<String>,
    pub kept_edits: Vec<Blocker>,
    /// The longest `progressDeadlineSeconds` that the CSV asks for.
    pub longest_deadline: SignedDuration,
    /// When the first of its certificates expires, once the writes are made.
    pub first_expiry: Option<Timestamp>,
    pub wake: Option<Timestamp>,
}

/// In the order in which they are reported.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    Missing(Part, String),
    Outdated(String),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    ApiService,
    Webhook,
    Deployment,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certificates {
    #[default]
    Fresh,
    Missing,
    Due,
}

/// A survey in progress.
struct Survey<'a> {
    world: &'a World<'a>,
    csv: &'a View<Csv>,
    group: &'a View<Group>,
    lineage: &'a Lineage,
    overrides: Overrides,
    found: Installation,
    /// Writes that send requests to a Service, which wait until its Deployment is there.
    routes: Vec<Write>,
}

impl Installation {
    pub fn survey(world: &World<'_>, csv: &View<Csv>, group: &View<Group>, lineage: &Lineage) -> Self {
        let overrides = Overrides::of(world, csv, lineage);
        let mut survey = Survey { world, csv, group, lineage, overrides, found: Self::default(), routes: Vec::new() };
        let servings: Vec<_> = csv.serving_deployments().map(|entry| Serving::of(&mut survey, entry)).collect();
        for serving in &servings {
            // A new CA must be trusted before any pod can get the certificate that it signed.
            survey.api_services(serving);
            survey.webhooks(serving);
            survey.conversions(serving);
            survey.serve(serving);
        }
        for entry in &csv.strategy().deployments {
            survey.deployment(entry, servings.iter().find(|serving| serving.deployment == entry.name));
        }
        survey.finish()
    }

    pub fn is_due(&self) -> bool {
        !self.gaps.is_empty() || self.certificates != Certificates::Fresh
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.wake = Some(self.wake.map_or(time, |earlier| earlier.min(time)));
    }
}

impl Survey<'_> {
    fn finish(mut self) -> Installation {
        self.found.writes.append(&mut self.routes);
        self.remove_stale_webhooks();
        self.remove_stale_api_services();
        self.found.writes.extend(conversion::abandoned(self.world, self.csv, self.lineage));
        self.remove_stale_secret_access();
        let owned = self.world.labelled_for(DEPLOYMENT, &self.csv.meta).into_iter();
        let stale = owned
            .filter(|live| live.meta.is_owned_by(self.csv.meta.uid()) && self.csv.deployment(live.name()).is_none());
        self.found.writes.extend(stale.filter_map(|live| Write::delete(&live.meta)));
        scope(self.world, self.group, &mut self.found.writes);
        self.found
    }

    /// Adds a write to something that routes requests: at once if it already goes to this Service.
    fn route(&mut self, is_in_place: bool, write: Option<Write>) {
        if is_in_place { &mut self.found.writes } else { &mut self.routes }.extend(write);
    }
}

/// Under a group with a service account, all that an install creates or changes is done with that account's rights.
fn scope(world: &World<'_>, group: &View<Group>, writes: &mut [Write]) {
    let (namespace, name) = (group.namespace(), group.spec.service_account_name.as_str());
    if name.is_empty() || writes.is_empty() {
        return;
    }
    // Read so that a change to its rights wakes a CSV that was refused.
    for scope in ["", namespace, crate::delegation::SYSTEM] {
        Grants::of(world, (namespace, name), scope, |_| true);
    }
    let is_bookkeeping = |write: &Write| match &write.action {
        Action::Delete { .. } => true,
        Action::Patch(_) => write.target.kind == crate::Kind::Deployment,
        _ => false,
    };
    for write in writes.iter_mut().filter(|write| !is_bookkeeping(write)) {
        write.account = Some(Account { namespace: namespace.into(), name: name.into() });
    }
}
