//! One cache for each kind that a plan reads.

use std::{collections::BTreeMap, sync::Arc};

use kube::core::{Expression, Selector};
use olm_api::names;
use olm_plan::{Kind, Object, Target, World};
use queueinformer::{Cache, Informers, ObjectKey, Projection, Term, Watch};
use serde::{Deserialize, de::IgnoredAny};
use tokio::sync::watch;

pub(crate) type Views = Cache<dyn Object>;

/// Kinds that a cluster may lack, and gain or lose while we run. Each is watched only while it is wanted.
const OPTIONAL: [Kind; 6] =
    [Kind::Config, Kind::Operator, Kind::InstallPlan, Kind::Proxy, Kind::ClusterOperator, Kind::Notice];

pub(crate) struct Caches {
    by_kind: BTreeMap<Kind, Views>,
    gates: BTreeMap<Kind, watch::Sender<Option<bool>>>,
}

pub(crate) fn projection(kind: Kind) -> Projection<dyn Object> {
    Projection::from_json(move |json| olm_plan::decode(kind, json)).indexed(|view| {
        let mut terms = Vec::new();
        view.indexes(&mut |index| terms.push(Term::of(index)));
        terms
    })
}

/// Pages are sized so that even the largest objects of a kind come to a few megabytes.
fn watch_of(kind: Kind) -> Watch {
    let all = Watch::resource(kind.resource());
    let managed = Selector::from_iter([(names::MANAGED, "true")]);
    match kind {
        Kind::Csv => all.labels(Expression::DoesNotExist(names::COPIED_FROM.into())).page_size(8),
        Kind::Copy => {
            all.named("copiedcsvs").labels(Expression::Exists(names::COPIED_FROM.into())).metadata_only().page_size(50)
        }
        Kind::Crd => all.page_size(2),
        Kind::InstallPlan => all.page_size(5),
        Kind::Deployment => all.page_size(40),
        Kind::Secret => all.labels(managed).page_size(20),
        Kind::Service => all.labels(managed),
        Kind::ConfigMap => all.labels(managed).metadata_only(),
        Kind::ServiceAccount => all.metadata_only(),
        Kind::Config | Kind::Proxy => all.fields("metadata.name=cluster"),
        Kind::Notice => all.fields(World::NOTICES),
        _ => all,
    }
}

impl Caches {
    pub fn start(informers: &Informers, is_wanted: impl Fn(Kind) -> bool) -> Self {
        let kinds = || Kind::ALL.iter().copied().filter(|kind| *kind != Kind::Pod && is_wanted(*kind));
        let gates: BTreeMap<_, _> =
            kinds().filter(|kind| OPTIONAL.contains(kind)).map(|kind| (kind, watch::Sender::new(None))).collect();
        let start = |kind| {
            let watch =
                gates.get(&kind).into_iter().fold(watch_of(kind), |watch, gate| watch.only_while(gate.subscribe()));
            (kind, informers.cache(watch, projection(kind)))
        };
        Self { by_kind: kinds().map(start).collect(), gates }
    }

    pub fn of(&self, kind: Kind) -> Option<&Views> {
        self.by_kind.get(&kind)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Views> {
        self.by_kind.values()
    }

    pub fn get(&self, target: &Target) -> Option<Arc<dyn Object>> {
        self.of(target.kind)?.get(&key(target)).ok()?
    }

    pub fn optional_kinds(&self) -> impl Iterator<Item = Kind> {
        self.gates.keys().copied()
    }

    pub fn is_watched(&self, kind: Kind) -> bool {
        self.gates.get(&kind).is_some_and(|gate| *gate.borrow() == Some(true))
    }

    /// Returns whether that is a change.
    pub fn set_watched(&self, kind: Kind, watched: bool) -> bool {
        self.gates.get(&kind).is_some_and(|gate| gate.send_replace(Some(watched)) != Some(watched))
    }

    /// Takes in what the server has just said of an object, so that the next plan sees it. Returns its UID and revision.
    pub fn record(&self, target: &Target, json: &str) -> serde_json::Result<(String, u64)> {
        #[derive(Deserialize)]
        struct Reply {
            metadata: Metadata,
        }
        #[derive(Deserialize, Default)]
        #[serde(default, rename_all = "camelCase")]
        struct Metadata {
            uid: String,
            resource_version: String,
            deletion_timestamp: Option<IgnoredAny>,
            finalizers: Vec<IgnoredAny>,
        }
        let Metadata { uid, resource_version, deletion_timestamp, finalizers } =
            serde_json::from_str::<Reply>(json)?.metadata;
        // A namespace keeps its finalizers in its spec.
        if deletion_timestamp.is_some() && finalizers.is_empty() && target.kind != Kind::Namespace {
            self.record_gone(target, &uid);
        } else if let Some(cache) = self.of(target.kind) {
            cache.record(json)?;
        }
        Ok((uid, resource_version.parse().unwrap_or(0)))
    }

    pub fn record_gone(&self, target: &Target, uid: &str) {
        self.of(target.kind).into_iter().for_each(|cache| cache.record_gone(&key(target), uid));
    }
}

fn key(target: &Target) -> ObjectKey {
    ObjectKey::new(&target.namespace, &target.name)
}
