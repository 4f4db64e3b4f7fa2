//! What the caches keep of a ClusterServiceVersion.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use jiff::Timestamp;
use kube_core::ResourceExt;
use olm_api::{
    csv::{ApiServiceDescription, ClusterServiceVersion, ClusterServiceVersionStatus, CrdDescription, Phase, Reason},
    names, tuning,
};
use olm_catalog::{Meaning, Requirement};
use versions::Version;

use crate::{key::Identity, timing};

/// A CSV's status holds this many past states, and older states are dropped.
const KEPT_STATES: usize = 20;
/// A pod in a crash loop can look healthy for a moment at each start. Health that ends sooner than this does not count.
const SHORTEST_RECOVERY: Duration = Duration::from_secs(60);

/// Something that one operator provides and another can need.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Capability {
    /// An API, in any version.
    Api {
        /// Its group.
        group: String,
        /// Its kind.
        kind: String,
    },
    /// A package, in any version.
    Package(String),
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Api { group, kind } => write!(f, "the API {kind}.{group}"),
            Self::Package(name) => write!(f, "the package {name}"),
        }
    }
}

/// One version of a CRD.
#[derive(Debug, PartialEq)]
pub struct CrdVersion {
    /// The CRD's name.
    pub name: String,
    /// The version.
    pub version: String,
}

impl From<&CrdDescription> for CrdVersion {
    fn from(crd: &CrdDescription) -> Self {
        Self { name: crd.name.clone(), version: crd.version.clone() }
    }
}

/// A ClusterServiceVersion that is no copy.
#[derive(Debug, PartialEq)]
pub struct CsvView {
    /// Which CSV it is.
    pub id: Identity,
    /// What the resolver needs to know of it.
    pub installed: olm_resolve::Installed,
    /// The CRDs that it owns.
    pub owned_crds: Vec<CrdVersion>,
    /// The CRDs that it requires.
    pub required_crds: Vec<CrdVersion>,
    /// Those of its annotations by which an admin tells an installer something.
    pub instructions: BTreeMap<String, String>,
    /// What it needs from other operators.
    pub needs: BTreeSet<Capability>,
    /// The namespaces that it serves. One empty name stands for all, and there is none until it has joined a group.
    pub targets: Vec<String>,
    pub(crate) provides: BTreeSet<Capability>,
    /// The message of its status.
    pub(crate) message: String,
    /// Whether its predecessor reports `Upgradeable=False`.
    pub(crate) is_held_by_predecessor: bool,
    /// When it first succeeded, at the earliest.
    pub(crate) first_success: Option<Timestamp>,
    /// Since when it has not been healthy. None while it is, and while a person or its predecessor holds it back.
    pub(crate) unhealthy_since: Option<Timestamp>,
}

impl CsvView {
    /// The view of a CSV, unless it is a copy.
    pub fn of(csv: ClusterServiceVersion) -> Option<Self> {
        let installed = olm_resolve::Installed::from(&csv);
        if installed.is_copy {
            return None;
        }
        let id = Identity::from(&csv.metadata);
        let crds = &csv.spec.custom_resource_definitions;
        let services = &csv.spec.api_service_definitions;
        let mut provides = apis(&crds.owned, &services.owned);
        let mut needs = apis(&crds.required, &services.required);
        for property in &installed.properties {
            match property.meaning() {
                Meaning::Api(api) => provides.extend([api_capability(&api.group, &api.kind)]),
                Meaning::Package { name, .. } => provides.extend([Capability::Package(name.to_string())]),
                Meaning::Requires { requirement, .. } => needs.extend(needed_capability(requirement)),
                _ => {}
            }
        }
        needs.retain(|need| !provides.contains(need));

        let targets = csv.annotations().get(names::TARGET_NAMESPACES);
        let mut instructions = csv.annotations().clone();
        instructions.retain(|key, _| key == names::PAUSED || key == tuning::CONFIG);
        let status = csv.status.clone().unwrap_or_default();
        Some(Self {
            owned_crds: crds.owned.iter().map(Into::into).collect(),
            required_crds: crds.required.iter().map(Into::into).collect(),
            is_held_by_predecessor: status.reason == Reason::OperatorConditionNotUpgradeable,
            targets: targets.iter().flat_map(|joined| joined.split(',')).map(str::to_owned).collect(),
            first_success: first_success(&status, id.created),
            unhealthy_since: if is_paused(&instructions) { None } else { unhealthy_since(&status, id.created) },
            message: status.message,
            instructions,
            id,
            installed,
            needs,
            provides,
        })
    }

    /// Its package, if its properties name one.
    pub fn package(&self) -> Option<&str> {
        self.provides.iter().find_map(|capability| match capability {
            Capability::Package(name) => Some(name.as_str()),
            Capability::Api { .. } => None,
        })
    }

    pub(crate) fn name(&self) -> &str {
        self.id.name()
    }

    pub(crate) fn version(&self) -> &Version {
        &self.installed.version
    }

    pub(crate) fn phase(&self) -> Phase {
        self.installed.phase
    }

    pub(crate) fn is_paused(&self) -> bool {
        is_paused(&self.instructions)
    }

    pub(crate) fn has_run(&self) -> bool {
        self.first_success.is_some()
    }

    pub(crate) fn serves(&self, namespace: &str) -> bool {
        self.targets.iter().any(|target| target.is_empty() || target == namespace)
    }

    pub(crate) fn depends_on(&self, provider: &Self) -> bool {
        !self.needs.is_disjoint(&provider.provides)
    }
}

fn is_paused(annotations: &BTreeMap<String, String>) -> bool {
    annotations.get(names::PAUSED).is_some_and(|value| value == "true")
}

fn api_capability(group: &str, kind: &str) -> Capability {
    Capability::Api { group: group.into(), kind: kind.into() }
}

fn needed_capability(requirement: &Requirement) -> Option<Capability> {
    match requirement {
        Requirement::Api(api) => Some(api_capability(&api.group, &api.kind)),
        Requirement::Package { name, .. } => Some(Capability::Package(name.to_string())),
        _ => None,
    }
}

fn apis(crds: &[CrdDescription], services: &[ApiServiceDescription]) -> BTreeSet<Capability> {
    let crds = crds.iter().filter_map(|crd| Some(api_capability(crd.plural_and_group()?.1, &crd.kind)));
    crds.chain(services.iter().map(|service| api_capability(&service.group, &service.kind))).collect()
}

fn first_success(status: &ClusterServiceVersionStatus, created: Timestamp) -> Option<Timestamp> {
    let Some(first) = status.conditions.iter().find(|state| state.phase == Phase::Succeeded) else {
        return (status.phase == Phase::Succeeded).then_some(created);
    };
    // Once states have been dropped, an earlier success may have been among them.
    let is_whole = status.conditions.len() < KEPT_STATES;
    Some(first.last_transition_time.as_ref().filter(|_| is_whole).map_or(created, |time| time.0))
}

fn unhealthy_since(status: &ClusterServiceVersionStatus, created: Timestamp) -> Option<Timestamp> {
    let is_held = |reason| reason == Reason::OperatorConditionNotUpgradeable;
    if status.phase == Phase::Succeeded || is_held(status.reason) {
        return None;
    }
    let mut since = created;
    let mut has_succeeded = false;
    for (state, next) in status.conditions.iter().zip(status.conditions.iter().skip(1)) {
        let began = state.last_transition_time.as_ref().map_or(created, |time| time.0);
        let ended = next.last_update_time.as_ref().map_or(created, |time| time.0);
        let is_success = state.phase == Phase::Succeeded;
        if is_held(state.reason)
            || (is_success && (!has_succeeded || timing::elapsed(began, ended) >= SHORTEST_RECOVERY))
        {
            since = ended;
        }
        has_succeeded |= is_success;
    }
    Some(since)
}
