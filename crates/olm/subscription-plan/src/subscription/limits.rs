//! The question to the resolver: a namespace as it is stored, and all that narrows the choice beyond that.

use std::collections::{BTreeMap, BTreeSet};

use olm_api::{
    csv::Phase,
    install_plan::{Approval, PlanPhase},
    policy::ApprovalFor,
    subscription::{ConditionType, OptionKey, Reason},
};
use olm_catalog::{Api, Meaning, Property};
use olm_resolve::{ForeignApi, Installed, Request, Source, SourceId};

use super::{
    draft::{Cause, Draft},
    rollback,
};
use crate::{
    namespace::Namespace,
    timing,
    view::{CrdOrigin, CsvView},
};

/// Bounds the size of a Subscription's history.
const TIMED_VERSIONS: usize = 100;

/// What narrows the choice in a namespace.
pub struct Limits {
    /// In the order of the drafts.
    pub subscriptions: Vec<SubscriptionLimits>,
    denied: BTreeMap<(String, String), String>,
    foreign_apis: BTreeMap<Api, ForeignApi>,
}

/// What narrows the choice of one Subscription. The keys are the names of bundles.
#[derive(Default)]
pub struct SubscriptionLimits {
    /// Whether it stays at what it has installed.
    pub is_held: bool,
    pub passed_over: BTreeMap<String, Cause>,
    postponed: BTreeMap<String, Cause>,
    /// The CSVs that the resolver is not shown, so that it goes on from the failed CSV that was to replace them.
    hidden: Vec<String>,
}

impl SubscriptionLimits {
    /// Why a bundle is not chosen, if that is for one of these limits.
    pub fn reason_for(&self, bundle: &str) -> Option<Reason> {
        self.passed_over.get(bundle).or(self.postponed.get(bundle)).map(|cause| cause.reason)
    }
}

impl Limits {
    /// The limits that follow from options, policies and rollbacks. Reviews add more.
    pub fn new(namespace: &Namespace, drafts: &mut [Draft]) -> Self {
        let denied = denied_bundles(namespace);
        let mut subscriptions = Vec::new();
        for draft in drafts {
            let mut limits = SubscriptionLimits {
                is_held: must_stand_still(namespace, draft),
                passed_over: rollback::failed_versions(namespace, draft),
                ..SubscriptionLimits::default()
            };
            for ((_, bundle), denial) in denied.iter().filter(|((package, _), _)| package == draft.package()) {
                limits.passed_over.insert(bundle.clone(), Cause::new(Reason::Denied, denial));
            }
            postpone_young_versions(namespace, draft, &mut limits);
            if draft.needs_a_fix {
                allow_only_a_fix(namespace, draft, &mut limits);
            }
            subscriptions.push(limits);
        }
        Self { subscriptions, denied, foreign_apis: BTreeMap::new() }
    }

    /// Looks for CRDs from outside OLM that serve the APIs which these properties require. Returns whether it has found
    /// anything new, or None while a question is open.
    pub fn add_foreign_apis<'a>(
        &mut self,
        namespace: &Namespace,
        properties: impl Iterator<Item = &'a Property>,
    ) -> Option<bool> {
        let cluster = namespace.context.cluster;
        let groups: BTreeSet<_> = properties.filter_map(Property::required_api).map(|api| &*api.group).collect();
        let known = self.foreign_apis.len();
        let mut is_answered = true;
        for crd in groups.into_iter().flat_map(|group| cluster.crds(group)) {
            let origin = match crd.origin {
                CrdOrigin::Olm => continue,
                CrdOrigin::Tool => ForeignApi::Managed,
                CrdOrigin::Unmarked => ForeignApi::Unmarked,
            };
            let apis = cluster.served_apis(&crd);
            is_answered &= apis.is_some();
            self.foreign_apis.extend(apis.into_iter().flatten().map(|api| (api, origin)));
        }
        is_answered.then_some(self.foreign_apis.len() > known)
    }

    pub fn request(&self, namespace: &Namespace, drafts: &[Draft]) -> Request {
        let mut request = Request::new(namespace.name, &namespace.context.settings.global_namespace);
        request.groups = namespace.groups.iter().map(|group| group.resolution.clone()).collect();
        for source in &namespace.sources {
            let feed = source.feed.as_ref().ok_or("it has just been created");
            request.sources.push(Source {
                id: SourceId::new(source.id.namespace(), source.id.name()),
                priority: source.object.spec.priority,
                catalog: feed.and_then(|feed| feed.current()).cloned().map_err(str::to_owned),
            });
        }
        let messages = |causes: &BTreeMap<String, Cause>| {
            causes.iter().map(|(bundle, cause)| (bundle.clone(), cause.message.clone())).collect()
        };
        for (draft, limits) in drafts.iter().zip(&self.subscriptions) {
            request.subscriptions.push(olm_resolve::Subscription {
                installed_csv: draft.status.installed_csv.clone(),
                current_csv: draft.status.current_csv.clone(),
                is_held: limits.is_held,
                passed_over: messages(&limits.passed_over),
                postponed: messages(&limits.postponed),
                starts_afresh: has_never_run(namespace, draft),
                ..olm_resolve::Subscription::from(&*draft.object)
            });
        }
        let hidden: BTreeSet<_> = self.subscriptions.iter().flat_map(|limits| &limits.hidden).collect();
        let shown = namespace.csvs.iter().filter(|csv| !hidden.contains(&csv.installed.name));
        request.installed = shown.map(|csv| csv.installed.clone()).collect();
        request.installed.extend(serving_from_elsewhere(namespace));
        request.denied.clone_from(&self.denied);
        request.foreign_apis.clone_from(&self.foreign_apis);
        request
    }
}

fn denied_bundles(namespace: &Namespace) -> BTreeMap<(String, String), String> {
    let mut denied = BTreeMap::new();
    for name in namespace.rules.denied_packages() {
        let packages = namespace.sources.iter().filter_map(|source| source.last_catalog()?.package(name));
        for bundle in packages.flat_map(|package| package.bundles()) {
            let denial = bundle.version().and_then(|it| namespace.rules.denial(name, bundle.name(), it, false));
            denied.extend(denial.map(|denial| ((name.to_owned(), bundle.name().to_owned()), denial)));
        }
    }
    denied
}

/// Whether a Subscription may choose nothing at all for now. If that needs a person, the draft says why.
fn must_stand_still(namespace: &Namespace, draft: &mut Draft) -> bool {
    if !draft.options.mistakes.is_empty() {
        let message = draft.options.mistakes.join("; ");
        draft.set(ConditionType::ResolutionFailed, Reason::InvalidOption, &message);
        return true;
    }
    if namespace.csv(&draft.status.installed_csv).is_some()
        && let Some(fault) = namespace.rules.fault(draft.package())
    {
        draft.withhold(Reason::InvalidPolicy, fault);
        return true;
    }
    draft.id.deleted.is_some() || rollback::undoing(namespace, draft).is_some()
}

/// Notes when each newer version was first seen, and postpones those that a policy finds too young.
fn postpone_young_versions(namespace: &Namespace, draft: &mut Draft, limits: &mut SubscriptionLimits) {
    let context = namespace.context;
    let Some((minimum_age, policy)) = namespace.rules.minimum_age(draft.package()) else {
        return draft.history.first_seen.clear();
    };
    let Some(installed) = namespace.csv(&draft.status.installed_csv) else { return };
    let mut newer = BTreeSet::new();
    for (_, bundle) in namespace.entries_of(&draft.object) {
        newer.extend(bundle.version().filter(|it| *it > installed.version()).map(|it| (it, bundle.name())));
    }
    // While the catalog cannot be read, what is stored stays.
    if !namespace.packages_of(&draft.object).is_empty() {
        draft.history.first_seen.retain(|seen, _| newer.iter().any(|(_, bundle)| bundle == seen));
    }

    // A person answers for a version that they approve, or that they have named.
    let needs_approval = draft.options.approval == Approval::Manual
        || namespace.rules.wants_approval(draft.package(), ApprovalFor::Any).is_some();
    let is_pinned_exactly = draft
        .options
        .pin
        .as_deref()
        .is_some_and(|pin| pin.trim_start_matches(['=', 'v']).parse::<versions::Version>().is_ok());
    for (place, (_, bundle)) in newer.into_iter().enumerate() {
        let mut cause = format!("{bundle} waits until the versions before it have been installed");
        if place < TIMED_VERSIONS {
            let seen = *draft.history.first_seen.entry(bundle.into()).or_insert(conditions::whole_seconds(context.now));
            let ready = timing::after(seen, minimum_age);
            if context.has_come(ready) {
                continue;
            }
            cause = format!("{bundle} is younger than UpgradePolicy {policy} allows, until {ready}");
        }
        if !needs_approval && !is_pinned_exactly {
            limits.postponed.insert(bundle.into(), Cause::new(Reason::TooNew, cause));
        }
    }
}

/// An upgrade normally waits for the upgrade before it. If that has failed for good, a fix for it need not wait.
fn allow_only_a_fix(namespace: &Namespace, draft: &Draft, limits: &mut SubscriptionLimits) {
    let Some(failed) = namespace.csv(&draft.status.installed_csv) else { return };
    limits.hidden = namespace.predecessors(failed).iter().map(|csv| csv.name().to_owned()).collect();
    if draft.options.allows_jump {
        return;
    }
    let fixes = rollback::fixes_for(namespace, draft, failed);
    for (entry, _) in namespace.entries_of(&draft.object) {
        if !fixes.contains(entry.name()) {
            let command = draft.annotate_command(OptionKey::AllowJump, "true");
            let message = format!(
                "{} may rely on what {} has failed to do; {command} goes there anyway",
                entry.name(),
                failed.name()
            );
            limits.postponed.entry(entry.name().into()).or_insert(Cause::new(Reason::NewerVersionExists, message));
        }
    }
}

/// Whether a first install has failed before any of its code could run. It then has no data to migrate.
fn has_never_run(namespace: &Namespace, draft: &Draft) -> bool {
    let Some(csv) = namespace.csv(&draft.status.installed_csv) else { return false };
    let has_failed = namespace.plan_that_created(csv.name()).is_some_and(|plan| plan.phase() == PlanPhase::Failed);
    let is_the_first = draft.history.runs.is_empty() && namespace.predecessors(csv).is_empty();
    has_failed && is_the_first && !csv.has_run() && csv.phase() == Phase::Pending && !namespace.fails_forward()
}

/// The operators of other namespaces that serve this namespace, as if they were installed here and needed nothing.
fn serving_from_elsewhere(namespace: &Namespace) -> Vec<Installed> {
    let mut candidates = namespace.context.cluster.csvs_serving(namespace.name);
    candidates.retain(|csv| csv.id.namespace() != namespace.name && namespace.csv(csv.name()).is_none());
    candidates.retain(|csv| csv.id.deleted.is_none() && (csv.has_run() || csv.phase() != Phase::Failed));
    if candidates.is_empty() {
        return Vec::new();
    }
    // Of two versions of one operator, the version that has run counts.
    candidates.sort_by_key(|csv| !csv.has_run());

    let mut claimed: BTreeSet<_> = namespace.csvs.iter().flat_map(|csv| csv.provides.clone()).collect();
    // Leave out an operator that clashes with what this namespace has installed or subscribes to. Otherwise the
    // resolver would block the namespace's own Subscription.
    let awaited = awaited_apis(namespace);
    let is_wanted_here = |csv: &CsvView| {
        let is_subscribed = namespace.subscriptions.iter().any(|it| csv.package() == Some(&it.spec.name));
        is_subscribed || csv.installed.properties.iter().filter_map(Property::api).any(|api| awaited.contains(api))
    };
    let mut serving = Vec::new();
    for csv in candidates {
        if is_wanted_here(&csv) || !claimed.is_disjoint(&csv.provides) {
            continue;
        }
        claimed.extend(csv.provides.iter().cloned());
        let mut installed = Installed { phase: Phase::Succeeded, replaces: String::new(), ..csv.installed.clone() };
        let is_offer =
            |it: &Property| matches!(it.meaning(), Meaning::Api(_) | Meaning::Package { .. } | Meaning::Label(_));
        installed.properties.retain(is_offer);
        serving.push(installed);
    }
    serving
}

/// The APIs of the versions that the namespace's Subscriptions are about to start with.
fn awaited_apis<'a>(namespace: &'a Namespace) -> BTreeSet<&'a Api> {
    let mut apis = BTreeSet::new();
    for subscription in &namespace.subscriptions {
        if subscription.status.as_ref().is_some_and(|status| !status.installed_csv.is_empty()) {
            continue;
        }
        let entries = namespace.entries_of(subscription);
        let starting = entries.iter().find(|(entry, _)| entry.name() == subscription.spec.starting_csv);
        if let Some((_, bundle)) = starting.or(entries.first()) {
            apis.extend(bundle.properties().iter().filter_map(Property::api));
        }
    }
    apis
}
