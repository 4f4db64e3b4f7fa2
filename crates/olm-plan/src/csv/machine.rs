//! The phases of a CSV. Each has a function that says where to go from it; a pass follows them until it rests.

use std::{cell::OnceCell, sync::Arc};

use jiff::SignedDuration;
use olm_api::{
    csv::{Phase, Reason},
    group::UpgradeStrategy,
};

use super::{
    Fallback, Gates, Lineage, Standing, gates,
    health::{self, Health},
    install::{self, Certificates, Installation},
    lineage, objections,
    progress::{Progress, Verdict},
    requirements::Requirements,
};
use crate::{
    Blocker, Plan, World, Write, group,
    plan::after,
    view::{API_SERVICE, Csv, DEPLOYMENT, Group, INSTALL_PLAN, View},
};

/// A CSV is created before its CRDs and roles. It gets this long, in the whole seconds of its creation time, before
/// we spend a status and an Event on saying that they are missing.
const NEWCOMER_GRACE: SignedDuration = SignedDuration::from_secs(2);
const INSTALL_TIMEOUT: SignedDuration = SignedDuration::from_mins(5);
/// How long an install holds up a successor that a person, and not a Subscription, asked for.
const PATIENCE: SignedDuration = SignedDuration::from_secs(10);
/// More than the longest way through the phases.
const MOST_STEPS: usize = 16;

pub(super) fn run(world: &World<'_>, csv: &View<Csv>, standing: Standing) -> Plan {
    let lineage = Lineage::of(world, csv);
    let mut progress = Progress::new(world, csv);
    let group = match standing {
        Standing::Member(group) => group,
        // A newer version is one way out of a gate, as when it adds an install mode.
        Standing::Refused(verdict) => match lineage.descendants.iter().find_map(|next| group_admitting(world, next)) {
            Some(group) => return Pass::new(world, csv, &group, &lineage, progress).give_way(),
            None => {
                progress.enter(&verdict);
                let writes = evictions(world, csv, verdict.reason).into_iter().chain(progress.into_write());
                return Plan { blockers: verdict.blockers, ..Plan::of(writes) };
            }
        },
        Standing::Claiming(_) | Standing::Unsettled => return Plan::default(),
    };
    Pass::new(world, csv, &group, &lineage, progress).run()
}

fn group_admitting(world: &World<'_>, csv: &View<Csv>) -> Option<Arc<View<Group>>> {
    match Gates::check(world, csv).standing {
        Standing::Member(group) => Some(group),
        _ => None,
    }
}

/// An operator that has lost its APIs to another must stop reconciling them.
fn evictions(world: &World<'_>, csv: &View<Csv>, reason: Reason) -> Vec<Write> {
    if !matches!(reason, Reason::InterOperatorGroupOwnerConflict | Reason::CannotModifyStaticOperatorGroupProvidedApis)
    {
        return Vec::new();
    }
    // With no pods behind them, these would fail the requests that are meant for the operator that stays.
    let webhooks = install::webhook_configurations(world, &csv.meta);
    let api_services = world.labelled_for(API_SERVICE, &csv.meta);
    let mut deployments = world.labelled_for(DEPLOYMENT, &csv.meta);
    deployments.retain(|live| live.namespace() == csv.namespace());
    let routes = webhooks.iter().map(|live| &live.meta).chain(api_services.iter().map(|live| &live.meta));
    routes.chain(deployments.iter().map(|live| &live.meta)).filter_map(Write::delete).collect()
}

struct Pass<'a> {
    world: &'a World<'a>,
    csv: &'a View<Csv>,
    group: &'a View<Group>,
    lineage: &'a Lineage,
    progress: Progress,
    plan: Plan,
    requirements: OnceCell<Requirements>,
    installation: OnceCell<Installation>,
    /// Whether this pass has gone through an install.
    installed: bool,
}

fn pending(reason: Reason, message: impl Into<String>) -> Verdict {
    Verdict::new(Phase::Pending, reason, message)
}

fn failed(reason: Reason, message: impl Into<String>) -> Verdict {
    Verdict::new(Phase::Failed, reason, message)
}

fn unchecked() -> Verdict {
    pending(Reason::RequirementsUnknown, "requirements not yet checked")
}

fn bad_install() -> Verdict {
    pending(Reason::NeedsReinstall, "calculated deployment install is bad")
}

impl<'a> Pass<'a> {
    fn new(
        world: &'a World<'a>,
        csv: &'a View<Csv>,
        group: &'a View<Group>,
        lineage: &'a Lineage,
        progress: Progress,
    ) -> Self {
        let (requirements, installation) = (OnceCell::new(), OnceCell::new());
        Self {
            world,
            csv,
            group,
            lineage,
            progress,
            plan: Plan::default(),
            requirements,
            installation,
            installed: false,
        }
    }

    fn run(mut self) -> Plan {
        for _ in 0..MOST_STEPS {
            let verdict = self.step();
            let has_moved = self.progress.enter(&verdict);
            self.plan.blockers = verdict.blockers;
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

    fn step(&mut self) -> Verdict {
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
        let (world, csv, phase) = (self.world, self.csv, self.progress.status.phase);
        if let Some(requirements) = self.requirements.take() {
            self.progress.status.requirement_status = requirements.statuses;
            requirements.recheck.into_iter().for_each(|period| self.plan.wake_at(after(world.now, period)));
        }
        let is_newcomer = csv.phase == Phase::None && world.now.duration_until(csv.meta.created()) < NEWCOMER_GRACE;
        if is_newcomer
            && phase == Phase::Pending
            && !self.plan.has_elapsed(csv.meta.created(), NEWCOMER_GRACE, world.now)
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
                && group::missing_account(world, self.group).is_none()
            {
                self.plan.writes.extend(installation.writes);
            }
        }
        match phase {
            Phase::Replacing => {
                self.plan.writes.extend(install::hold_conversions(world, csv, self.group, self.lineage))
            }
            Phase::Deleting if csv.phase == phase => self.plan.writes = Vec::from_iter(Write::delete(&csv.meta)),
            _ => {}
        }
        self.plan
    }

    fn unmet(&self) -> Vec<Blocker> {
        self.requirements.get_or_init(|| Requirements::check(self.world, self.csv, self.lineage)).unmet.clone()
    }

    fn installation(&self) -> &Installation {
        self.installation.get_or_init(|| Installation::survey(self.world, self.csv, self.group, self.lineage))
    }

    /// What bars an install in any phase.
    fn objection(&self) -> Option<Verdict> {
        objections::strategy(self.csv)
            .or_else(|| objections::webhooks(self.world, self.csv))
            .or_else(|| objections::taken_names(self.world, self.csv, self.lineage))
    }

    /// What bars an install once requirements are met, in upstream's order.
    fn admission(&self) -> Option<Verdict> {
        objections::webhooks(self.world, self.csv)
            .or_else(|| objections::crd_conflict(self.world, self.csv, self.lineage))
            .or_else(|| objections::taken_names(self.world, self.csv, self.lineage))
    }

    /// Whether to let a successor take over now.
    ///
    /// A version that is on its way up gets its turn, since it may have data to migrate. One that cannot get there
    /// does not, since the next is often the fix.
    fn yields(&mut self) -> bool {
        let (world, csv, lineage) = (self.world, self.csv, self.lineage);
        if lineage.descendants.is_empty() {
            return false;
        }
        if csv.has_run || lineage.descendants.iter().any(|next| lineage::is_installed(world, next)) {
            return true;
        }
        match self.progress.status.phase {
            Phase::Succeeded | Phase::Failed => true,
            Phase::Pending => {
                let is_blocked = csv.phase == Phase::Pending
                    && (lineage.cycle.is_some()
                        || group::missing_account(world, self.group).is_some()
                        || (objections::strategy(csv).is_none() && !self.unmet().is_empty()));
                is_blocked && self.running_install_plan().is_none()
            }
            Phase::Installing if !self.installed => {
                !self.pod_trouble().is_empty()
                    || (lineage.subscription(world, csv).is_none()
                        && self.plan.has_elapsed(self.progress.since(), PATIENCE, world.now))
            }
            _ => false,
        }
    }

    /// The InstallPlan that is still creating this CSV's objects, and would create the CSV again if it went.
    fn running_install_plan(&self) -> Option<Blocker> {
        let plans = self.world.within(INSTALL_PLAN, self.csv.namespace());
        let plan = plans.iter().find(|plan| plan.installing.iter().any(|name| name == self.csv.name()))?;
        Some(Blocker::new(
            plan.meta.target(),
            "is still installing it",
            "see what the catalog operator reports on that plan",
        ))
    }

    fn is_fail_forward(&self) -> bool {
        self.group.spec.upgrade_strategy == UpgradeStrategy::TechPreviewUnsafeFailForward
    }

    fn being_replaced(&self) -> Verdict {
        const FAIL_FORWARD: &str = "Fail Forward is enabled, allowing Failed csv to be replaced by csv";
        let status = &self.progress.status;
        let fails_forward =
            self.is_fail_forward() && (status.phase == Phase::Failed || status.message.starts_with(FAIL_FORWARD));
        let successors = self.lineage.descendants.iter().filter(|next| next.spec.replaces == self.csv.name());
        let names = successors.map(|next| next.name()).collect::<Vec<_>>().join(", ");
        let message = format!("{}: {names}", if fails_forward { FAIL_FORWARD } else { "being replaced by csv" });
        let verdict = Verdict::new(Phase::Replacing, Reason::BeingReplaced, message);
        self.lineage.descendants.last().into_iter().fold(verdict, |verdict, last| {
            let step = "see what that CSV waits for, or delete it to go back to this one";
            verdict.meaning(Blocker::new(last.meta.target(), "has yet to succeed", step))
        })
    }

    fn pending(&mut self) -> Verdict {
        let (world, csv, lineage) = (self.world, self.csv, self.lineage);
        // Once it has taken over, the operator that set the condition is gone and cannot lift it.
        let is_newcomer = !lineage::is_installed(world, csv);
        if is_newcomer && let Some((message, blocker)) = lineage.upgrade_hold(world) {
            let message = format!("operator is not upgradeable: {message}");
            return pending(Reason::OperatorConditionNotUpgradeable, message).because([blocker]);
        }
        if let Some(verdict) = objections::strategy(csv) {
            return verdict;
        }
        let unmet = self.unmet();
        if !unmet.is_empty() {
            return pending(Reason::RequirementsNotMet, "one or more requirements couldn't be found").because(unmet);
        }
        if is_newcomer && let Some(cycle) = &lineage.cycle {
            let problem = format!("is in a cycle of spec.replaces with {}", cycle.join(", "));
            return unchecked().because([Blocker::new(
                csv.meta.target(),
                problem,
                "remove spec.replaces from the oldest",
            )]);
        }
        if let Some(verdict) = self.admission() {
            return verdict;
        }
        let in_the_way = lineage.ancestors.iter().find(|old| !matches!(old.phase, Phase::Replacing | Phase::Deleting));
        if is_newcomer && let Some(old) = in_the_way {
            let state = if old.is_paused() { "is paused" } else { "has yet to finish its own install" };
            let blocker =
                Blocker::new(old.meta.target(), format!("comes first and {state}"), "see what that CSV waits for");
            return unchecked().because([blocker]);
        }
        if let Some(blocker) = group::missing_account(world, self.group) {
            return unchecked().because([blocker]);
        }
        Verdict::new(Phase::InstallReady, Reason::AllRequirementsMet, "all requirements found, attempting install")
    }

    fn install(&mut self) -> Verdict {
        if let Some(verdict) = self.objection() {
            return verdict;
        }
        if group::missing_account(self.world, self.group).is_some() {
            return unchecked();
        }
        let mut writes = self.installation().writes.clone();
        writes.extend(install::old_style_removals(self.world, self.csv));
        // Two CSVs that want the same CRD or name must not both find it free.
        self.plan.exclusive = !writes.is_empty() && objections::is_contested(self.csv, self.lineage);
        self.unmet();
        let mut before = self.progress.clone();
        before.status.requirement_status = self.requirements.get().map(|all| all.statuses.clone()).unwrap_or_default();
        self.plan.fallback = Some(Fallback { progress: before, writes: writes.len() });

        self.installed = !writes.is_empty();
        self.plan.writes = writes;
        started()
    }

    fn installing(&mut self) -> Verdict {
        let waiting = |message: String| Verdict::new(Phase::Installing, Reason::InstallWaiting, message);
        if self.installed {
            // What we have just written is not in this snapshot. Our status write brings us back to look at it.
            return self
                .installation()
                .rolling
                .as_deref()
                .map_or_else(started, |name| waiting(health::unobserved(name)));
        }
        if let Some(verdict) = self.objection() {
            return verdict;
        }
        let unmet = self.unmet();
        match self.installation().certificates {
            Certificates::Missing => return bad_install(),
            Certificates::Due => return needs_rotation("CSV owns resources that require a cert refresh"),
            Certificates::Fresh => {}
        }
        match self.health() {
            Health::Healthy => self.success(),
            Health::Outdated(message) | Health::Incomplete(message) => {
                Verdict::new(Phase::InstallReady, Reason::InstallWaiting, message)
            }
            Health::Broken(verdict) => verdict,
            Health::Waiting(wait) | Health::Undecided(wait) => {
                let causes: Vec<_> = self.pod_trouble().into_iter().chain(unmet).collect();
                let start = self.progress.since().max(self.world.settings.started);
                let timeout = self.installation().longest_deadline.max(INSTALL_TIMEOUT);
                match self.plan.has_elapsed(start, timeout, self.world.now) {
                    true => timed_out(wait, causes),
                    false => wait.explain(waiting(wait.message.clone()), causes),
                }
            }
        }
    }

    fn succeeded(&mut self) -> Verdict {
        if let Some(verdict) = self.objection() {
            return verdict;
        }
        let (unmet, installation) = (self.unmet(), self.installation());
        if !installation.api_faults.is_empty() {
            return failed(Reason::ApiServiceResourceIssue, installation.api_faults.join(", "));
        }
        if installation.certificates == Certificates::Due {
            return needs_rotation("CSV owns resources that require a cert refresh");
        }
        if !unmet.is_empty() {
            return failed(Reason::RequirementsNotMet, "requirements no longer met").because(unmet);
        }
        if installation.certificates == Certificates::Missing {
            return bad_install();
        }
        match self.health() {
            Health::Healthy | Health::Undecided(_) => self.success(),
            Health::Outdated(message) => Verdict::new(Phase::InstallReady, Reason::ComponentUnhealthy, message),
            Health::Broken(verdict) => verdict,
            Health::Incomplete(message) => failed(Reason::ComponentUnhealthy, message),
            Health::Waiting(wait) if wait.is_api && health::is_disrupted(self.world, self.csv, &mut self.plan) => {
                self.success()
            }
            Health::Waiting(wait) => failed(Reason::ComponentUnhealthy, wait.message),
        }
    }

    fn failed(&mut self) -> Verdict {
        let reason = self.progress.status.reason;
        if let Some(message) = gates::recovery(reason) {
            return pending(Reason::RequirementsUnknown, message);
        }
        if let Some(verdict) = objections::strategy(self.csv) {
            return verdict;
        }
        let unmet = self.unmet();
        if !unmet.is_empty() {
            return pending(Reason::RequirementsNotMet, "requirements not met").because(unmet);
        }
        if let Some(verdict) = self.admission() {
            return verdict;
        }
        if reason == Reason::InstallComponentFailedNoRetry {
            return pending(Reason::DetectedClusterChange, "Cluster resources changed state");
        }
        let installation = self.installation();
        if !installation.api_faults.is_empty() {
            return pending(Reason::ApiServiceResourcesNeedReinstall, installation.api_faults.join(", "));
        }
        match installation.certificates {
            Certificates::Due => return needs_rotation("owned APIServices need cert refresh"),
            Certificates::Missing => return bad_install(),
            Certificates::Fresh => {}
        }
        match self.health() {
            Health::Healthy => self.success(),
            Health::Outdated(message) => Verdict::new(Phase::InstallReady, Reason::NeedsReinstall, message),
            Health::Broken(verdict) => verdict,
            // Installing the same again would only start the same wait.
            Health::Waiting(wait) | Health::Undecided(wait) if reason == Reason::InstallCheckFailed => {
                timed_out(wait, self.pod_trouble())
            }
            Health::Waiting(wait) | Health::Undecided(wait) => pending(Reason::NeedsReinstall, wait.message),
            Health::Incomplete(message) => pending(Reason::NeedsReinstall, message),
        }
    }

    fn replacing(&self) -> Verdict {
        let Lineage { ancestors, descendants, .. } = self.lineage;
        let is_last = |csv: &View<Csv>| !descendants.iter().any(|next| next.spec.replaces == csv.name());
        let is_superseded = descendants.iter().any(|next| next.has_run && (!self.is_fail_forward() || is_last(next)));
        match (descendants.is_empty(), ancestors.first()) {
            (true, _) => unchecked(),
            // The oldest goes first, so that the chain never breaks in the middle.
            (false, None) if is_superseded => match self.running_install_plan() {
                Some(plan) => Verdict { blockers: Vec::new(), ..self.being_replaced() }.because([plan]),
                None => replaced(),
            },
            (false, _) => self.being_replaced(),
        }
    }

    fn health(&mut self) -> Health {
        let (health, recheck) = health::check(self.world, self.csv, self.installation());
        recheck.into_iter().for_each(|period| self.plan.wake_at(after(self.world.now, period)));
        match health {
            Health::Broken(verdict) => Health::Broken(verdict.because(self.pod_trouble())),
            other => other,
        }
    }

    /// Pods are watched only for a wait that lasts, so a quick install costs no request for them.
    fn pod_trouble(&mut self) -> Vec<Blocker> {
        const AFTER: SignedDuration = SignedDuration::from_secs(3);
        let is_brief = self.progress.status.phase == Phase::Installing
            && !self.plan.has_elapsed(self.progress.since(), AFTER, self.world.now);
        if is_brief { Vec::new() } else { health::pod_trouble(self.world, self.csv, self.installation()) }
    }

    fn success(&self) -> Verdict {
        let notes =
            self.installation().kept_edits.iter().cloned().chain(self.lineage.rollback_note(self.world, self.csv));
        Verdict::new(Phase::Succeeded, Reason::InstallSucceeded, "install strategy completed with no errors")
            .because(notes)
    }
}

fn started() -> Verdict {
    Verdict::new(Phase::Installing, Reason::InstallSucceeded, "waiting for install components to report healthy")
}

fn needs_rotation(message: &str) -> Verdict {
    pending(Reason::NeedsCertRotation, message)
}

fn timed_out(wait: health::Wait, causes: Vec<Blocker>) -> Verdict {
    failed(Reason::InstallCheckFailed, "install timeout").because([wait.blocker].into_iter().chain(causes))
}

fn replaced() -> Verdict {
    let message = "has been replaced by a newer ClusterServiceVersion that has successfully installed.";
    Verdict::new(Phase::Deleting, Reason::Replaced, message)
}
