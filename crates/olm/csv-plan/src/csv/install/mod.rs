//! Everything that a CSV installs: what is wanted, how what is there differs, and the writes that close the gap.

mod api_services;
mod conversion;
mod deployment;
mod serving;
mod template;
mod webhooks;

use jiff::{SignedDuration, Timestamp};

pub(super) use self::{
    api_services::old_style_removals,
    conversion::{hold_conversions, release_conversions},
};
use self::{serving::Serving, template::Overrides};
pub(crate) use self::{template::pod_selector, webhooks::webhook_configurations};
use super::ReplacementChain;
use crate::{
    Action, Blocker, Inputs, Kind, Write,
    access::{Grants, ScopedAccount},
    rbac::delegation,
    view::{Csv, DEPLOYMENT, Group, Readiness, View},
};

#[derive(Default)]
pub(super) struct Installation {
    /// Ordered so that stopping after any write is safe.
    pub writes: Vec<Write>,
    /// The differences that call for an install. Any other write is a repair, made without a change of phase, so
    /// that nothing which admission or another controller does to our objects can set the phases spinning.
    pub drift: Vec<Drift>,
    pub certificates: Certificates,
    /// The parts of owned APIServices that are missing or wrong.
    pub api_faults: Vec<String>,
    pub deployments: Vec<(String, Readiness)>,
    /// The first Deployment whose spec the writes change.
    pub rolling: Option<String>,
    /// What an admin should know, although it fails nothing.
    pub notes: Vec<Blocker>,
    /// The longest `progressDeadlineSeconds` that the CSV asks for.
    pub longest_deadline: SignedDuration,
    /// When the first of its certificates expires, once the writes are made.
    pub first_expiry: Option<Timestamp>,
    pub wake: Option<Timestamp>,
}

/// In the order in which they are reported.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Drift {
    Missing(InstallKind, String),
    Outdated(String),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum InstallKind {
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

/// Goes through the parts of a CSV, comparing each with what is there.
struct Installer<'a> {
    inputs: &'a Inputs<'a>,
    csv: &'a View<Csv>,
    group: &'a View<Group>,
    chain: &'a ReplacementChain,
    overrides: Overrides,
    found: Installation,
    /// Writes that send requests to a Service, which wait until its Deployment is there.
    routes: Vec<Write>,
}

impl Installation {
    pub fn compare(inputs: &Inputs<'_>, csv: &View<Csv>, group: &View<Group>, chain: &ReplacementChain) -> Self {
        let overrides = Overrides::of(inputs, csv, chain);
        let mut installer =
            Installer { inputs, csv, group, chain, overrides, found: Self::default(), routes: Vec::new() };
        let servings: Vec<_> = csv.serving_deployments().map(|entry| Serving::of(&mut installer, entry)).collect();
        for serving in &servings {
            // A new CA must be trusted before any pod can get the certificate that it signed.
            installer.api_services(serving);
            installer.webhooks(serving);
            installer.conversions(serving);
            installer.serve(serving);
        }
        for entry in &csv.strategy().deployments {
            match installer.overrides.fault.clone() {
                Some(fault) => installer.found.deployments.push((entry.name.clone(), Readiness::Waiting(fault, None))),
                None => installer.deployment(entry, servings.iter().find(|serving| serving.deployment == entry.name)),
            }
        }
        installer.finish()
    }

    pub fn is_due(&self) -> bool {
        !self.drift.is_empty() || self.certificates != Certificates::Fresh
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.wake = Some(self.wake.map_or(time, |earlier| earlier.min(time)));
    }
}

impl Installer<'_> {
    fn finish(mut self) -> Installation {
        self.found.writes.append(&mut self.routes);
        self.found.writes.extend(conversion::abandoned(self.inputs, self.csv, self.chain));
        use_scoped_account(self.inputs, self.csv.namespace(), &mut self.found.writes);

        // The removals below use our own rights. They touch only objects marked as this CSV's, and must not depend on
        // the scoped account's right to delete.
        self.remove_stale_webhooks();
        self.remove_stale_api_services();
        self.remove_stale_secret_access();
        for live in self.inputs.labelled_for(DEPLOYMENT, &self.csv.meta) {
            if live.meta.is_owned_by(self.csv.meta.uid()) && self.csv.deployment(live.name()).is_none() {
                self.found.writes.extend(Write::delete(&live.meta));
            }
        }
        self.found
    }

    /// Adds a write to a webhook, APIService or conversion. Unless that object already points at the Service, the write
    /// comes after the Deployments' writes.
    fn route(&mut self, is_in_place: bool, write: Option<Write>) {
        if is_in_place { &mut self.found.writes } else { &mut self.routes }.extend(write);
    }
}

/// Under a group with a service account, an install is written with that account's rights.
fn use_scoped_account(inputs: &Inputs<'_>, namespace: &str, writes: &mut [Write]) {
    if writes.is_empty() {
        return;
    }
    let Some(scoped) = ScopedAccount::of(inputs, namespace) else { return };
    let account = scoped.account();
    // Read the account's rights, so that a change to them wakes a CSV whose install was refused.
    for place in [namespace, delegation::SYSTEM] {
        Grants::in_namespace(inputs, (namespace, &account.name), place, |_| true);
    }
    for write in writes {
        // These writes may use our own rights. A Deployment is patched only for our own labels, and deleted only after
        // the account has shown that it may create the replacement.
        let is_bookkeeping =
            write.target.kind == Kind::Deployment && matches!(write.action, Action::Patch(_) | Action::Delete { .. });
        if !is_bookkeeping {
            write.account = Some(account.clone());
        }
    }
}
