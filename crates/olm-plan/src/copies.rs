//! The copies of a CSV, which tell each target namespace that an operator serves it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::SignedDuration;
use olm_api::{
    csv::{ClusterServiceVersionStatus, Phase, Reason},
    names,
};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    Action, Index, Kind, Plan, Scope, Target, World, Write, config,
    csv::is_gate,
    fields::digest,
    view::{COPY, CSV, Csv, NAMESPACE, View, Wire, parse},
};

/// The most writes in one plan, which keeps it short enough to stay true.
const BATCH: usize = 256;
/// Up to this many copies follow every step of an install.
const FEW: usize = 16;
/// More wait this long for the install to come to rest, so that each is written once.
const SETTLE: SignedDuration = SignedDuration::from_secs(5);

type Labels = BTreeMap<String, String>;

pub(crate) fn copied_labels(labels: &Labels, origin: &str) -> Labels {
    let mut labels = labels.clone();
    labels.retain(|key, _| !key.starts_with(names::COMPONENT_LABEL_PREFIX));
    labels.insert(names::COPIED_FROM.into(), origin.into());
    labels
}

fn copied_annotations(annotations: &Labels) -> Labels {
    let is_copied = |key: &str| key != names::TARGET_NAMESPACES && key != names::LAST_APPLIED;
    annotations.iter().filter(|(key, _)| is_copied(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn copied_status(original: ClusterServiceVersionStatus, origin: &str) -> ClusterServiceVersionStatus {
    let message = format!("The operator is running in {origin} but is managing this namespace");
    ClusterServiceVersionStatus { reason: Reason::Copied, message, ..original }
}

/// What a copy holds, as two hashes: all that we remember of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CopyContent {
    /// Of its spec, labels and annotations.
    pub body: u64,
    /// Of its status.
    pub status: u64,
}

impl CopyContent {
    fn new(spec_and_labels: u64, annotations: &Labels, status: &ClusterServiceVersionStatus) -> Self {
        Self { body: digest((spec_and_labels, annotations)), status: digest(serde_json::to_string(status).ok()) }
    }

    /// The content of a copy as the server returned it.
    pub fn of_copy(json: &str) -> serde_json::Result<Self> {
        let wire: Wire<'_> = serde_json::from_str(json)?;
        let spec_and_labels = digest((wire.spec.map(RawValue::get), &wire.metadata.labels));
        Ok(Self::new(spec_and_labels, &wire.metadata.annotations()?, &parse(wire.status).unwrap_or_default()))
    }
}

/// An original, read in full once for all the copies of a plan.
pub struct CopySource {
    name: String,
    labels: Labels,
    annotations: Labels,
    spec: Option<Box<RawValue>>,
    status: ClusterServiceVersionStatus,
    content: CopyContent,
}

impl CopySource {
    /// From the JSON of the original.
    pub fn new(json: &str) -> serde_json::Result<Self> {
        let wire: Wire<'_> = serde_json::from_str(json)?;
        let origin = &wire.metadata.namespace;
        let labels = copied_labels(&wire.metadata.labels, origin);
        let annotations = copied_annotations(&wire.metadata.annotations()?);
        let status = copied_status(parse(wire.status).unwrap_or_default(), origin);
        let content = CopyContent::new(digest((wire.spec.map(RawValue::get), &labels)), &annotations, &status);
        Ok(Self {
            name: wire.metadata.name,
            labels,
            annotations,
            spec: wire.spec.map(RawValue::to_owned),
            status,
            content,
        })
    }

    /// What its copies should hold.
    pub fn content(&self) -> CopyContent {
        self.content
    }

    /// The status of its copies.
    pub fn status(&self) -> &impl Serialize {
        &self.status
    }

    /// The copy for `namespace`, less its status. With a revision it replaces the copy that has it.
    pub fn body(&self, namespace: &str, revision: Option<u64>) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Body<'a> {
            api_version: &'a str,
            kind: &'a str,
            metadata: Metadata<'a>,
            spec: Option<&'a RawValue>,
        }
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata<'a> {
            namespace: String,
            name: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            resource_version: Option<String>,
            labels: &'a Labels,
            annotations: &'a Labels,
        }
        let Self { name, labels, annotations, .. } = self;
        let resource_version = revision.map(|revision| revision.to_string());
        let metadata = Metadata { namespace: namespace.into(), name, resource_version, labels, annotations };
        Body { api_version: Kind::Copy.api_version(), kind: Kind::Copy.name(), metadata, spec: self.spec.as_deref() }
    }
}

/// The namespaces that should hold a copy. Those that are terminating are left to it.
pub(crate) fn destinations(world: &World<'_>, csv: &View<Csv>) -> BTreeSet<String> {
    let candidates: Vec<_> = match csv.annotation(names::TARGET_NAMESPACES) {
        _ if csv.reason == Reason::InterOperatorGroupOwnerConflict => Vec::new(),
        None => Vec::new(),
        Some("") if config::copies_disabled(world) => {
            world.settings.protected_namespaces.iter().filter_map(|name| world.get(NAMESPACE, "", name)).collect()
        }
        Some("") => world.list(NAMESPACE, Scope::All),
        Some(listed) => listed
            .split(',')
            .filter(|name| *name != csv.namespace())
            .filter_map(|name| world.get(NAMESPACE, "", name))
            .collect(),
    };
    let open = candidates.iter().filter(|namespace| !namespace.meta.is_deleting()).map(|namespace| namespace.name());
    open.filter(|name| *name != csv.namespace() && world.settings.watches(name)).map(String::from).collect()
}

pub(crate) fn plan(world: &World<'_>, namespace: &str, name: &str) -> Plan {
    let mut copies = world.find(COPY, Index::CopiedFrom(namespace, name));
    copies.retain(|copy| world.settings.watches(copy.namespace()));
    let original = world.get(CSV, namespace, name);
    let Some(csv) = original.as_ref().filter(|csv| csv.is_live()) else {
        let mut plan = Plan::of(copies.iter().filter_map(|copy| Write::delete(&copy.meta)).take(BATCH));
        plan.assumed_absent.extend(original.is_none().then(|| Target::new(Kind::Csv, namespace, name)));
        return Plan { retired: copies.is_empty(), ..plan };
    };

    let mut missing = destinations(world, csv);
    let (due, stale): (Vec<_>, Vec<_>) = copies.iter().partition(|copy| missing.remove(copy.namespace()));
    let stale = stale.into_iter().filter(|copy| !world.is_terminating(copy.namespace()));
    let mut plan = Plan::of(stale.filter_map(|copy| Write::delete(&copy.meta)).take(BATCH));
    let count = due.len() + missing.len();
    let is_moving = matches!(csv.phase, Phase::Pending | Phase::InstallReady | Phase::Installing | Phase::Replacing);
    let waits = count > FEW
        && is_moving
        && !plan.has_elapsed(csv.updated.unwrap_or_default().min(world.now), SETTLE, world.now);
    if count == 0 || waits || matches!(csv.phase, Phase::None | Phase::Deleting) {
        return plan;
    }

    let status = copied_status(csv.status.unpack(), namespace);
    let wanted = CopyContent::new(csv.copied_digest, &copied_annotations(&csv.annotations), &status);
    let source: Arc<str> = namespace.into();
    let copy_to = |namespace: &str, existing| {
        Write::new(Target::new(Kind::Copy, namespace, name), Action::Copy { source: source.clone(), wanted, existing })
    };
    let creations = missing.iter().filter(|_| !is_gate(csv.reason)).filter_map(|target| {
        match (world.get(CSV, target, name), world.get(COPY, target, name)) {
            // A copy that has lost its label is out of the copies' sight, so it is made anew.
            (Some(other), _) if other.reason == Reason::Copied => Write::delete(&other.meta),
            (None, None) => Some(copy_to(target, None)),
            _ => None,
        }
    });
    let updates = due.iter().filter(|copy| !copy.meta.is_deleting()).filter_map(|copy| {
        let content = world.cluster.copy_content(&copy.meta);
        (content != wanted).then(|| copy_to(copy.namespace(), Some((copy.meta.revision(), content))))
    });
    plan.writes.extend(creations.chain(updates).take(BATCH));
    plan
}
