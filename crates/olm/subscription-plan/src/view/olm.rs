//! What the caches keep of OperatorGroups and InstallPlans.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ObjectReference;
use kube_core::ResourceExt;
use olm_api::{
    group::OperatorGroup,
    install_plan::{
        InstallPlan, InstallPlanSpec, InstallPlanStatus, PlanPhase, PlanRecord, RECORD, RETRY, Step, StepStatus,
    },
};
use serde::{Deserialize, de::IgnoredAny};

use super::metadata::config_map_of;
use crate::key::{Identity, Key};

/// Annotation on a plan that has something left to do when its CSVs have succeeded.
pub const AWAITS_SUCCESS: &str = "steward.dev/awaits-success";
pub const UNPACK_TIMEOUT: &str = "operatorframework.io/bundle-unpack-timeout";
pub const UNPACK_RETRY: &str = "operatorframework.io/bundle-unpack-min-retry-interval";

/// An OperatorGroup.
#[derive(Debug, PartialEq)]
pub struct GroupView {
    pub(crate) name: String,
    pub(crate) resolution: olm_resolve::Group,
    /// The namespaces that it targets; one empty name stands for all. None until the CSV controller has seen it.
    pub targets: Vec<String>,
    /// The ServiceAccount that its spec names.
    pub(crate) account_name: Option<String>,
    /// The ServiceAccount that its status names.
    pub(crate) account: Option<ObjectReference>,
    pub(crate) unpack_timeout: Option<String>,
    pub(crate) unpack_retry: Option<String>,
}

impl From<OperatorGroup> for GroupView {
    fn from(group: OperatorGroup) -> Self {
        let status = group.status.clone().unwrap_or_default();
        Self {
            name: group.name_any(),
            resolution: (&group).into(),
            targets: status.namespaces,
            account: status.service_account_ref,
            unpack_timeout: group.annotations().get(UNPACK_TIMEOUT).cloned(),
            unpack_retry: group.annotations().get(UNPACK_RETRY).cloned(),
            account_name: Some(group.spec.service_account_name).filter(|name| !name.is_empty()),
        }
    }
}

/// An InstallPlan without its steps, which can come to a megabyte.
#[derive(Clone, Debug, PartialEq)]
pub struct PlanView {
    /// Which plan it is.
    pub id: Identity,
    /// Its spec.
    pub spec: InstallPlanSpec,
    /// Its status, with neither steps nor the properties of lookups.
    pub status: InstallPlanStatus,
    /// Whether it is tried again after it has failed.
    pub may_retry: bool,
    /// Whether something is left to be done when its CSVs have succeeded.
    pub awaits_success: bool,
    /// What we noted when we made it. A plan by upstream, by release 0.1 or by hand has no record.
    pub(crate) record: Option<PlanRecord>,
    /// Whether a catalog operator made it for Subscriptions, as against a person by hand.
    pub is_generated: bool,
    pub(crate) has_steps: bool,
    pub(crate) has_steps_to_run: bool,
    pub(crate) has_steps_done: bool,
    /// Whether it has run any step but those of its CSVs.
    pub(crate) has_other_steps_done: bool,
    /// The source of each bundle, by the name of its CSV.
    pub(crate) sources: BTreeMap<String, Key>,
    /// The CSVs whose step has run.
    pub(crate) created_csvs: BTreeSet<String>,
    /// The CSVs whose Subscription it has yet to create.
    pub(crate) new_dependencies: BTreeSet<String>,
    pub(crate) left_out: Vec<LeftOut>,
    /// The sources of the steps that [show a Secret](shows_a_secret).
    pub(crate) secret_sources: BTreeSet<Key>,
}

/// Whether a step has a Secret's manifest itself, and not a reference to it. Upstream and release 0.1 make such steps.
pub fn shows_a_secret(step: &Step) -> bool {
    #[derive(Deserialize)]
    struct Manifest {
        metadata: Option<IgnoredAny>,
    }
    let is_an_object = |json| serde_json::from_str::<Manifest>(json).is_ok_and(|it| it.metadata.is_some());
    step.resource.kind == "BundleSecret" && is_an_object(&step.resource.manifest)
}

/// An object that a plan did not create, because the cluster did not serve its kind.
#[derive(Clone, Debug, PartialEq)]
pub struct LeftOut {
    /// The CSV whose bundle has the object.
    pub(crate) csv: String,
    pub(crate) group: String,
    pub(crate) kind: String,
    pub(crate) name: String,
}

impl From<InstallPlan> for PlanView {
    fn from(mut plan: InstallPlan) -> Self {
        let mut status = plan.status.take().unwrap_or_default();
        let steps = std::mem::take(&mut status.plan);
        for lookup in &mut status.bundle_lookups {
            lookup.properties = String::new();
        }
        let mut view = Self {
            id: (&plan.metadata).into(),
            may_retry: plan.annotations().get(RETRY).is_some_and(|value| value == "true"),
            awaits_success: plan.annotations().contains_key(AWAITS_SUCCESS),
            record: plan.annotations().get(RECORD).and_then(|json| serde_json::from_str(json).ok()),
            is_generated: plan.owner_references().iter().any(|owner| owner.kind == "Subscription"),
            has_steps: !steps.is_empty() || !status.bundle_lookups.is_empty(),
            has_steps_to_run: steps.iter().any(|step| !step.status.is_done()),
            has_steps_done: steps.iter().any(|step| step.status.is_done()),
            has_other_steps_done: steps
                .iter()
                .any(|step| step.status.is_done() && step.resource.kind != "ClusterServiceVersion"),
            sources: BTreeMap::new(),
            created_csvs: BTreeSet::new(),
            new_dependencies: BTreeSet::new(),
            left_out: Vec::new(),
            secret_sources: BTreeSet::new(),
            spec: plan.spec,
            status,
        };
        for step in steps {
            if shows_a_secret(&step) {
                view.secret_sources.insert(Key::new(&step.resource.source_namespace, &step.resource.source_name));
            }
            let resource = step.resource;
            if resource.kind == "ClusterServiceVersion" {
                view.created_csvs.extend(step.status.is_done().then(|| resource.name.clone()));
                view.sources.insert(resource.name, Key::new(&resource.source_namespace, &resource.source_name));
            } else if resource.kind == "Subscription" && !step.status.is_done() {
                view.new_dependencies.insert(step.resolving);
            } else if step.status == StepStatus::NotCreated {
                let csv = step.resolving;
                view.left_out.push(LeftOut { csv, group: resource.group, kind: resource.kind, name: resource.name });
            }
        }
        view
    }
}

impl PlanView {
    /// The image and the ConfigMap of each bundle that was unpacked.
    pub fn unpacked_bundles(&self) -> impl Iterator<Item = (&str, Key)> {
        self.status.bundle_lookups.iter().map(|lookup| {
            let namespace = lookup.catalog_source_ref.namespace.as_deref().unwrap_or_default();
            (lookup.path.as_str(), config_map_of(namespace, &lookup.path))
        })
    }

    pub(crate) fn name(&self) -> &str {
        self.id.name()
    }

    pub(crate) fn phase(&self) -> PlanPhase {
        self.status.phase
    }

    /// Whether it has been created and has yet to get its steps.
    pub(crate) fn is_empty(&self) -> bool {
        self.phase() == PlanPhase::Unset && !self.has_steps
    }

    pub(crate) fn awaits_approval(&self) -> bool {
        self.phase() == PlanPhase::RequiresApproval && !self.spec.approved
    }

    /// Whether it undoes an upgrade.
    pub fn is_rollback(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.is_rollback)
    }

    /// The names under which the catalogs list its bundles. These are nearly always the names of their CSVs.
    pub(crate) fn bundles(&self) -> BTreeSet<&str> {
        let csvs = &self.spec.cluster_service_version_names;
        let lookups = &self.status.bundle_lookups;
        match &self.record {
            Some(record) => record.bundles.keys().map(String::as_str).collect(),
            None if lookups.len() == csvs.len() => lookups.iter().map(|lookup| lookup.identifier.as_str()).collect(),
            None => csvs.iter().map(String::as_str).collect(),
        }
    }
}
