//! One pass over a CSV: follow the phases in memory until the phase no longer changes, and then say what to write.

mod phases;
mod succession;

use std::{cell::OnceCell, sync::Arc};

use jiff::SignedDuration;
use olm_api::csv::{Phase, Reason};

use self::{phases::unchecked, succession::replaced};
use super::{
    ReplacementChain, conflicts, health,
    install::{self, Certificates, Installation},
    requirements::Requirements,
};
use crate::{
    Blocker, Inputs, Plan, Write,
    group::{self, Membership, MembershipCheck},
    plan::{CsvState, StatusUpdate},
    timing::after,
    view::{API_SERVICE, Csv, DEPLOYMENT, Group, View},
};

/// A CSV is created before its CRDs and roles. It gets this long, in the whole seconds of its creation time, before
/// we spend a status and an Event on saying that they are missing.
const NEWCOMER_GRACE: SignedDuration = SignedDuration::from_secs(2);
/// More than the longest way through the phases.
const MOST_STEPS: usize = 16;

pub(super) fn run(inputs: &Inputs<'_>, csv: &View<Csv>, membership: Membership) -> Plan {
    let far_back = match membership {
        Membership::Member(_) => ReplacementChain::of_far_back(inputs, csv),
        _ => None,
    };
    let chain = far_back.unwrap_or_else(|| ReplacementChain::of(inputs, csv));
    let mut progress = StatusUpdate::new(inputs, csv);
    let group = match membership {
        Membership::Member(group) => group,
        // A newer version may be admitted where this CSV is refused, as when it adds an install mode. Let the upgrade
        // go ahead.
        Membership::Refused(state) => match chain.descendants.iter().find_map(|next| group_admitting(inputs, next)) {
            Some(group) => return PhaseMachine::new(inputs, csv, &group, &chain, progress).give_way(),
            None => {
                progress.enter(&state);
                let writes = evictions(inputs, csv, state.reason).into_iter().chain(progress.into_write());
                return Plan { blockers: state.blockers, ..Plan::of(writes) };
            }
        },
        Membership::Claiming(_) | Membership::Unsettled => return Plan::default(),
    };
    PhaseMachine::new(inputs, csv, &group, &chain, progress).run()
}

fn group_admitting(inputs: &Inputs<'_>, csv: &View<Csv>) -> Option<Arc<View<Group>>> {
    match MembershipCheck::check(inputs, csv).membership {
        Membership::Member(group) => Some(group),
        _ => None,
    }
}

/// An operator that has lost its APIs to another operator must stop reconciling those APIs.
fn evictions(inputs: &Inputs<'_>, csv: &View<Csv>, reason: Reason) -> Vec<Write> {
    if !matches!(reason, Reason::InterOperatorGroupOwnerConflict | Reason::CannotModifyStaticOperatorGroupProvidedApis)
    {
        return Vec::new();
    }
    // Without pods, the webhooks and APIServices would fail requests that are meant for the operator that stays.
    let webhooks = install::webhook_configurations(inputs, &csv.meta);
    let api_services = inputs.labelled_for(API_SERVICE, &csv.meta);
    let mut deployments = inputs.labelled_for(DEPLOYMENT, &csv.meta);
    deployments.retain(|live| live.namespace() == csv.namespace());
    let routes = webhooks.iter().map(|live| &live.meta).chain(api_services.iter().map(|live| &live.meta));
    routes.chain(deployments.iter().map(|live| &live.meta)).filter_map(Write::delete).collect()
}

struct PhaseMachine<'a> {
    inputs: &'a Inputs<'a>,
    csv: &'a View<Csv>,
    group: &'a View<Group>,
    chain: &'a ReplacementChain,
    progress: StatusUpdate,
    plan: Plan,
    requirements: OnceCell<Requirements>,
    installation: OnceCell<Installation>,
    /// Whether this pass has gone through an install.
    installed: bool,
}

impl<'a> PhaseMachine<'a> {
    fn new(
        inputs: &'a Inputs<'a>,
        csv: &'a View<Csv>,
        group: &'a View<Group>,
        chain: &'a ReplacementChain,
        progress: StatusUpdate,
    ) -> Self {
        let requirements = OnceCell::new();
        let installation = OnceCell::new();
        Self {
            inputs,
            csv,
            group,
            chain,
            progress,
            plan: Plan::default(),
            requirements,
            installation,
            installed: false,
        }
    }

    fn run(mut self) -> Plan {
        for _ in 0..MOST_STEPS {
            let state = self.step();
            let has_moved = self.progress.enter(&state);
            self.plan.blockers = state.blockers;
            if !has_moved {
                break;
            }
        }
        self.finish()
    }

    fn give_way(mut self) -> Plan {
        if !matches!(self.csv.phase, Phase::Replacing | Phase::Deleting) {
            self.progress.enter(&self.being_replaced());
        }
        self.run()
    }

    fn step(&mut self) -> CsvState {
        let phase = self.progress.status.phase;
        if !matches!(phase, Phase::Replacing | Phase::Deleting) && self.yields() {
            return self.being_replaced();
        }
        match phase {
            Phase::None | Phase::Unknown => unchecked(),
            Phase::Pending => self.pending(),
            Phase::InstallReady => self.install(),
            Phase::Installing => self.installing(),
            Phase::Succeeded => self.succeeded(),
            Phase::Failed => self.failed(),
            Phase::Replacing => self.replacing(),
            Phase::Deleting => replaced(),
        }
    }

    fn finish(mut self) -> Plan {
        let inputs = self.inputs;
        let csv = self.csv;
        let phase = self.progress.status.phase;
        if let Some(requirements) = self.requirements.take() {
            self.progress.status.requirement_status = requirements.statuses;
            requirements.recheck.into_iter().for_each(|period| self.plan.wake_at(after(inputs.now, period)));
        }
        if self.progress.status.reason == Reason::OwnerConflict && csv.serving_deployments().next().is_some() {
            self.plan.wake_at(after(inputs.now, conflicts::RECHECK));
        }
        // If the server's clock were far ahead of ours, the grace would last as long as the difference.
        let clocks_agree = inputs.now.duration_until(csv.meta.created()) < NEWCOMER_GRACE;
        let is_newcomer = csv.phase == Phase::None && clocks_agree;
        if is_newcomer
            && phase == Phase::Pending
            && !self.plan.has_elapsed(csv.meta.created(), NEWCOMER_GRACE, inputs.now)
        {
            return self.plan;
        }
        let in_place = self.installation.get().filter(|all| self.installed || all.certificates == Certificates::Fresh);
        if let Some(expires) = in_place.and_then(|installation| installation.first_expiry) {
            self.progress.set_certificate_times(expires);
        }
        if self.plan.writes.is_empty() {
            self.progress.forget_round_trip();
        }
        self.plan.writes.extend(self.progress.into_write());

        // Repairs change no phase, so they come after the status, which a refusal must not hold up.
        if let Some(installation) = self.installation.take() {
            installation.wake.into_iter().for_each(|time| self.plan.wake_at(time));
            let is_running = matches!(phase, Phase::Installing | Phase::Succeeded | Phase::Failed);
            if is_running
                && !self.installed
                && !installation.is_due()
                && group::missing_account(inputs, self.group).is_none()
            {
                self.plan.writes.extend(installation.writes);
            }
        }
        match phase {
            Phase::Replacing if !self.chain.is_partial => {
                self.plan.writes.extend(install::hold_conversions(inputs, csv, self.chain));
            }
            Phase::Deleting if csv.phase == phase => self.plan.writes = Vec::from_iter(Write::delete(&csv.meta)),
            _ => {}
        }
        self.plan
    }

    fn unmet(&self) -> Vec<Blocker> {
        self.requirements.get_or_init(|| Requirements::check(self.inputs, self.csv, self.chain)).unmet.clone()
    }

    fn installation(&self) -> &Installation {
        self.installation.get_or_init(|| Installation::compare(self.inputs, self.csv, self.group, self.chain))
    }

    /// Pods are watched only for a wait that lasts, so a quick install costs no request for them.
    fn pod_trouble(&mut self) -> Vec<Blocker> {
        const AFTER: SignedDuration = SignedDuration::from_secs(3);
        let is_brief = self.progress.status.phase == Phase::Installing
            && !self.plan.has_elapsed(self.progress.since(), AFTER, self.inputs.now);
        if is_brief { Vec::new() } else { health::pod_trouble(self.inputs, self.csv, self.installation()) }
    }
}
