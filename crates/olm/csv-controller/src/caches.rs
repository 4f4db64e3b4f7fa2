//! One cache for each kind that a plan reads.

use std::{collections::BTreeMap, sync::Arc};

use kube::core::{Expression, Selector};
use olm_api::names;
use olm_csv_plan::{Index, Inputs, Kind, Object, Target};
use queueinformer::{Cache, Informers, ObjectKey, Projection, Term, Watch};
use tokio::sync::{Notify, watch};

pub(crate) type Views = Cache<dyn Object>;

/// Kinds that a cluster may lack, and gain or lose while we run. Each is watched only while it is wanted.
const OPTIONAL: [Kind; 6] =
    [Kind::Config, Kind::Operator, Kind::InstallPlan, Kind::Proxy, Kind::ClusterOperator, Kind::Notice];

pub(crate) struct Caches {
    by_kind: BTreeMap<Kind, Views>,
    gates: BTreeMap<Kind, watch::Sender<Option<bool>>>,
}

pub(crate) fn projection(kind: Kind) -> Projection<dyn Object> {
    let projection = Projection::from_json(move |json| olm_csv_plan::decode(kind, json));
    projection.indexed(terms_of).unreadable_under(move |json| possible_terms(kind, json))
}

fn terms_of(view: &(dyn Object + 'static)) -> Vec<Term> {
    let mut terms = Vec::new();
    view.indexes(&mut |index| terms.push(Term::of(index)));
    terms
}

/// Where an object that cannot be decoded might belong: under what its metadata says, and under any content.
///
/// This keeps such an object from holding up the plans that it cannot concern.
fn possible_terms(kind: Kind, json: &str) -> Option<Vec<Term>> {
    // The view of a ConfigMap is its metadata alone, so any object can be read as one.
    let metadata = olm_csv_plan::decode(Kind::ConfigMap, json).ok()??;
    let scope = match kind {
        Kind::RoleBinding => metadata.meta().namespace(),
        Kind::Crd => metadata.meta().name().split_once('.')?.1,
        _ => "",
    };
    let mut terms = terms_of(&*metadata);
    terms.push(any_content(scope));
    Some(terms)
}

fn any_content(scope: &str) -> Term {
    Term::of(("any content", scope))
}

/// For an index that goes by content and not by metadata, the term of the undecodable objects that might be in it.
pub(crate) fn unreadable_candidates(index: Index<'_>) -> Option<Term> {
    let scope = match index {
        Index::LabelledOwner(..) | Index::OwnedByCsv(_) | Index::Component(_) | Index::CopiedFrom(..) => return None,
        // A plan that finds no successor under this index goes on to list the whole namespace.
        Index::Replaces(..) => return None,
        Index::User(namespace, _) | Index::UserGroup(namespace, _) => namespace,
        Index::Defines(group, _) => group,
        Index::Covers(_)
        | Index::Claims(_)
        | Index::ClaimsGlobally(_)
        | Index::ServesThrough(_)
        | Index::ReportsTo(_)
        | Index::Global
        | Index::OlmOperator => "",
    };
    Some(any_content(scope))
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
        Kind::Notice => all.fields(Inputs::NOTICES),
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

    /// Is notified when any of these kinds, or just this index entry of one, changes in content or in health.
    pub fn changes_to(&self, reads: &[(Kind, Option<Index<'_>>)]) -> Arc<Notify> {
        let changed = Arc::new(Notify::new());
        for (kind, index) in reads {
            let Some(cache) = self.of(*kind) else { continue };
            let changed = changed.clone();
            let content = index.map_or_else(|| cache.topic_of_all(), |index| cache.topic_of_term(Term::of(index)));
            let health = cache.topic_of_health();
            cache.on_topics(move |topics| {
                if topics.contains(&content) || topics.contains(&health) {
                    changed.notify_one();
                }
            });
        }
        changed
    }
}

pub(crate) fn key(target: &Target) -> ObjectKey {
    ObjectKey::new(&target.namespace, &target.name)
}

/// Where the API server has the object.
pub(crate) fn address(target: &Target) -> reconciler::Target {
    reconciler::Target::new(target.kind.resource(), &target.namespace, &target.name)
}
