//! Runs the steps of a plan: has the installer decide on all of them, and only then writes.

mod verdict;
mod writing;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
};

use kube::api::ApiResource;
use olm_api::{
    Targets,
    install_plan::{Step, StepStatus},
};
use olm_install::{Action, Api, Bundle, Facts, Object, ObstacleKind, Origin, Overrides, Permits, Request, Revision};
use olm_install_client::Cluster;
use olm_subscription_plan::{install_plan::StepFailure, view::PlanView};
use queueinformer::Term;
use reconciler::Account;

use self::verdict::{conclude, failure, shows_its_csv};
use super::{
    Runner,
    manifests::{self, CRD, CSV, StepGroup},
};
use crate::bundle::{self, ReadError, budget};

/// How often a pass decides anew because an object has changed between its reading and its writing.
const ATTEMPTS: usize = 4;

pub struct StepRunner<'a> {
    pub runner: &'a Runner<'a>,
    pub plan: &'a PlanView,
    pub account: Account,
    /// By the name of a CSV, the package that a Subscription of this plan wants it for.
    pub packages: BTreeMap<String, String>,
    pub permits: &'a BTreeMap<String, Permits>,
    /// Set once a revision has left something to be done when its CSV has succeeded.
    pub has_steps_after_success: AtomicBool,
}

/// One bundle of the plan, and what the installer has decided for it.
struct Decided {
    bundle: Bundle,
    revision: Revision,
    /// By the kind and name of each object, the places of its steps in the plan.
    places: BTreeMap<(String, String), Vec<usize>>,
}

/// Why an attempt ended early.
enum Stop {
    /// An object is no longer as it was read.
    Stale(StepFailure),
    Failed(StepFailure),
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Failed(message.into())
    }
}

pub fn is_due(step: &Step) -> bool {
    !step.status.is_done() && step.status != StepStatus::WaitingForApi
}

impl StepRunner<'_> {
    pub fn namespace(&self) -> &str {
        self.plan.id.namespace()
    }

    /// Runs the steps that are due. The steps that are done count for the decision, and are not written again.
    pub async fn run_due(&self, steps: &mut [Step]) -> Result<(), StepFailure> {
        if let Some(step) = steps.iter_mut().find(|step| is_due(step) && !self.is_allowed(&step.resource.kind)) {
            step.status = StepStatus::UnsupportedResource;
            let kind = &step.resource.kind;
            let name = &step.resource.name;
            let advice = format!("a bundle cannot carry the {kind} {name}, unless --allow-kind={kind} is given");
            return Err(format!("the InstallPlan contains invalid data: {advice}").into());
        }
        let is_open = |step: &Step| {
            let mut siblings = steps.iter().filter(|other| other.resolving == step.resolving);
            siblings.any(|other| is_due(other) && manifests::is_of_a_bundle(other))
        };
        let counts =
            |step: &Step| manifests::is_of_a_bundle(step) && self.is_allowed(&step.resource.kind) && is_open(step);
        let indexes: Vec<_> = (0..steps.len()).filter(|index| counts(&steps[*index])).collect();
        self.run(steps, &indexes).await
    }

    /// Creates the objects that were left out, as far as the cluster now serves their kinds.
    pub async fn run_left_out(&self, steps: &mut [Step]) -> Result<(), StepFailure> {
        let has_its_csv = |step: &Step| {
            let key = queueinformer::ObjectKey::new(self.namespace(), &step.resolving);
            self.runner.caches.csvs.get(&key).is_ok_and(|csv| csv.is_some())
        };
        let is_left_out = |step: &Step| {
            step.status == StepStatus::NotCreated && self.is_allowed(&step.resource.kind) && has_its_csv(step)
        };
        let indexes: Vec<_> = (0..steps.len()).filter(|index| is_left_out(&steps[*index])).collect();
        self.run(steps, &indexes).await
    }

    /// Writes the cluster-scoped objects of these CSVs again, now that no earlier version needs them for a rollback.
    pub async fn run_after_success(&self, steps: &[Step], csvs: &[String]) -> Result<(), StepFailure> {
        let mut again = steps.to_vec();
        for step in again.iter_mut().filter(|step| csvs.contains(&step.resolving)) {
            if matches!(step.resource.kind.as_str(), CRD | "ClusterRole" | "ClusterRoleBinding") {
                step.status = StepStatus::Unknown;
            }
        }
        self.run_due(&mut again).await
    }

    fn is_allowed(&self, kind: &str) -> bool {
        matches!(kind, "Subscription" | "BundleSecret")
            || olm_bundle::KINDS.iter().any(|known| known.name == kind)
            || self.runner.settings.allowed_kinds.iter().any(|allowed| allowed == kind)
    }

    async fn run(&self, steps: &mut [Step], indexes: &[usize]) -> Result<(), StepFailure> {
        if indexes.is_empty() {
            return Ok(());
        }
        let mut attempt = 1;
        loop {
            match self.attempt(steps, indexes).await {
                Ok(()) => return Ok(()),
                Err(Stop::Stale(_)) if attempt < ATTEMPTS => attempt += 1,
                Err(Stop::Stale(failure) | Stop::Failed(failure)) => return Err(failure),
            }
        }
    }

    async fn attempt(&self, steps: &mut [Step], indexes: &[usize]) -> Result<(), Stop> {
        let namespace = self.namespace();
        let global = &self.runner.settings.global_namespace;
        let stored = &*steps;
        let visible = |there: &str| there == namespace || there == global;
        let size_of = |groups: &Vec<StepGroup>| budget::size_of(groups.iter().flat_map(|group| &group.objects));
        let loading = self.runner.applier.read(|reader| {
            budget::admit(move || manifests::groups(reader, stored, indexes, namespace, visible), size_of)
        });
        // A rollback is given up once its plan has failed, which must not happen because of an outage.
        let outage = |message| Stop::Failed(StepFailure { message, can_wait: self.plan.is_rollback() });
        let (groups, _share) = loading.await.map_err(|error| match error {
            ReadError::InvalidBundle(fault) => fault.into(),
            ReadError::Transient(error) => outage(format!("{error:#}")),
        })?;
        let (mut all, resources) = self.decide(groups).await.map_err(outage)?;

        // If two packages carry such an object, the second finds the object written, and the rules for existing
        // objects apply.
        let can_share = |first: &Object, second: &Object| {
            matches!(first.kind(), CRD | "ServiceAccount") || first.data == second.data
        };
        let clashes = olm_install::carried_twice(all.iter().map(|decided| &decided.revision), can_share);
        for (decided, clashes) in all.iter_mut().zip(clashes) {
            decided.revision.refusals.extend(clashes);
            if !decided.revision.after_success.is_empty() {
                self.has_steps_after_success.store(true, Ordering::Relaxed);
            }
            // With no running version to spare, the CSV itself can say why it does not start.
            if decided.revision.replaces.is_none() {
                decided.revision.refusals.retain(|it| it.obstacle_kind() != Some(ObstacleKind::CannotRun));
            }
            self.check_csv(decided, steps)?;
        }
        if let Some(failure) = failure(&all, steps) {
            all.retain(|decided| shows_its_csv(decided, steps));
            for mut decided in all {
                decided.revision.steps.retain(|step| step.action == Action::Create && step.object.kind() == CSV);
                self.execute(&mut decided, &resources, steps).await?;
            }
            return Err(Stop::Failed(failure));
        }
        // A first install has no running version to spare.
        for decided in all.iter().filter(|decided| decided.revision.replaces.is_some()) {
            self.check_rights(decided, &resources, steps).await?;
        }
        for mut decided in all {
            self.execute(&mut decided, &resources, steps).await?;
            conclude(&decided, steps);
            self.report_departures(&decided);
        }
        Ok(())
    }

    /// The revision of each group, and where the API server serves the kinds that these write.
    async fn decide(&self, groups: Vec<StepGroup>) -> Result<(Vec<Decided>, BTreeMap<Api, ApiResource>), String> {
        let mut bundles = Vec::new();
        let mut details = Vec::new();
        for group in groups {
            let mut places = BTreeMap::<_, Vec<_>>::new();
            for (index, object) in group.indexes.iter().zip(&group.objects) {
                places.entry((object.kind().to_owned(), object.name().to_owned())).or_default().push(*index);
            }
            let package = match self.packages.get(&group.csv) {
                Some(package) => package.clone(),
                None if self.packages.is_empty() && !self.plan.is_generated => String::new(),
                None => manifests::recorded_package(&group),
            };
            details.push((places, Overrides::from(self.permits.get(&group.csv).copied().unwrap_or_default())));
            bundles.push(manifests::bundle_of(&package, &group.csv, group.objects)?);
        }
        let caches = self.runner.caches;
        let installed = bundle::installed(&caches.csvs);
        let group = caches.groups.in_namespace(self.namespace()).into_iter().flatten().next();
        let targets = group.map(|group| Targets::from_wire(&group.targets));

        let deciding = Cluster::apart(self.runner.client.clone(), self.namespace().to_owned(), async move |cluster| {
            let mut revisions = Vec::new();
            let mut resources = BTreeMap::new();
            for (bundle, (_, overrides)) in bundles.iter().zip(&details) {
                let request = Request {
                    origin: Origin::InstallPlan,
                    targets: targets.clone(),
                    earlier: &bundles,
                    overrides: *overrides,
                    ..Request::new(bundle, &cluster.namespace)
                };
                let facts = Facts { installed: installed.clone(), ..Facts::default() };
                let revision = olm_install_client::revise(cluster, &request, facts).await?;
                for api in revision.steps.iter().map(|step| &step.object.api) {
                    resources.insert(api.clone(), cluster.must_serve(api).await?.resource());
                }
                revisions.push(revision);
            }
            let parts = bundles.into_iter().zip(revisions).zip(details);
            let all = parts.map(|((bundle, revision), (places, _))| Decided { bundle, revision, places });
            Ok((all.collect(), resources))
        });
        self.runner.applier.read(|_| deciding).await.map_err(|error| format!("{error:#}"))
    }

    /// What speaks against creating a bundle's CSV, by the rules of plans.
    fn check_csv(&self, decided: &Decided, steps: &[Step]) -> Result<(), String> {
        let is_new_csv = |step: &&olm_install::Step| step.action == Action::Create && step.object.kind() == CSV;
        let Some(csv) = decided.revision.steps.iter().find(is_new_csv) else { return Ok(()) };
        let name = csv.object.name();
        if decided.places_of(&csv.object).iter().any(|index| steps[*index].status.is_done()) {
            return Err(format!("{CSV} {name} has been deleted since this plan created it"));
        }
        if !self.plan.spec.cluster_service_version_names.iter().any(|listed| listed == name) {
            let crds = decided.bundle.csv.spec.custom_resource_definitions.owned.iter();
            let mut owners = crds.flat_map(|crd| self.runner.caches.csvs.find(Term::of(&crd.name)));
            if owners.any(|owner| owner.id.namespace() == self.namespace() && owner.id.name() != name) {
                return Err(format!("pre-existing CRD owners found for owned CRD(s) of dependent CSV {name}"));
            }
        }
        Ok(())
    }
}

impl Decided {
    /// A write that only removes or relinks an object stands for no step of the plan.
    fn places_of_write(&self, write: &olm_install::Step) -> &[usize] {
        if matches!(write.action, Action::Relink | Action::Delete) { &[] } else { self.places_of(&write.object) }
    }

    fn places_of(&self, object: &Object) -> &[usize] {
        self.places.get(&(object.kind().to_owned(), object.name().to_owned())).map_or(&[], Vec::as_slice)
    }
}
