//! The Subscriptions of one namespace. They are decided together, since what one installs bears on the others.

mod advice;
mod health;
mod plans;
mod progress;
mod ready;
mod resolution;
mod tracked;
mod uninstall;

use std::sync::Arc;

use olm_api::{catalog_source::CatalogSource, subscription::Subscription};
use olm_sources::Feed;

use self::tracked::Tracked;
pub use self::{ready::READY, uninstall::Removal};
use crate::{
    options::OWN_APPROVAL,
    views::{CsvView, GroupView, Identity, PlanView},
    world::World,
    writes::Writes,
};

/// What the Subscriptions of a namespace are decided among.
pub struct Scene<'a> {
    pub world: &'a World<'a>,
    pub namespace: &'a str,
    pub groups: Vec<Arc<GroupView>>,
    /// Its own and the global ones, by namespace and name.
    pub sources: Vec<Visible>,
    pub csvs: Vec<Arc<CsvView>>,
    pub plans: Vec<Arc<PlanView>>,
}

pub struct Visible {
    pub id: Identity,
    pub source: Arc<CatalogSource>,
    pub feed: Option<Arc<Feed>>,
}

impl<'a> Scene<'a> {
    fn new(world: &'a World<'a>, namespace: &'a str, plans: Vec<Arc<PlanView>>) -> Self {
        let (snapshot, caches, global) = (world.snapshot, world.caches, &world.settings.global_namespace);
        let mut sources = Vec::new();
        for namespace in std::collections::BTreeSet::from([namespace, global]) {
            for source in snapshot.in_namespace(caches.sources.cache(), namespace) {
                let id = Identity::from(&source.metadata);
                sources.push(Visible { feed: world.feed(&id.key), id, source });
            }
        }
        let (groups, csvs) =
            (snapshot.in_namespace(&caches.groups, namespace), snapshot.in_namespace(&caches.csvs, namespace));
        Self { world, namespace, groups, sources, csvs, plans }
    }

    fn source(&self, namespace: &str, name: &str) -> Option<&Visible> {
        self.sources.iter().find(|source| source.id.namespace() == namespace && source.id.name() == name)
    }

    fn csv(&self, name: &str) -> Option<&CsvView> {
        self.csvs.iter().find(|csv| csv.id.name() == name).map(Arc::as_ref)
    }

    fn plan(&self, name: &str) -> Option<&PlanView> {
        self.plans.iter().find(|plan| plan.id.name() == name).map(Arc::as_ref)
    }

    fn plan_of(&self, subscription: &Tracked) -> Option<&PlanView> {
        self.plan(subscription.plan_name()?)
    }

    fn fails_forward(&self) -> bool {
        self.groups.iter().any(|group| group.policy.fail_forward)
    }
}

/// The writes for a namespace, and whether it has neither Subscriptions nor plans.
pub fn plan(world: &World, namespace: &str) -> (Writes, bool) {
    let subscriptions: Vec<Arc<Subscription>> = world.snapshot.in_namespace(&world.caches.subscriptions, namespace);
    let plans = world.snapshot.in_namespace(&world.caches.plans, namespace);
    let (mut writes, is_empty) = (Writes::default(), subscriptions.is_empty() && plans.is_empty());
    if is_empty || world.is_terminating(namespace) {
        writes.attempts.extend(subscriptions.iter().filter_map(|it| uninstall::with_namespace(it, namespace)));
        return (writes, is_empty);
    }
    let scene = Scene::new(world, namespace, plans);
    let mut all: Vec<_> = subscriptions.into_iter().map(|it| Tracked::new(it, world.now())).collect();
    plans::collect_garbage(&scene, &all, &mut writes);
    if uninstall::attend(&scene, &all, &mut writes) {
        return (writes, false);
    }
    all.retain(|subscription| !uninstall::is_leaving(subscription));

    for subscription in &mut all {
        health::update(&scene, subscription);
        progress::update(&scene, subscription, &mut writes);
    }
    // Those that share their plans come first, and then each that has plans of its own.
    let (own, shared): (Vec<_>, Vec<_>) = (0..all.len()).partition(|index| OWN_APPROVAL.is_set_on(&all[*index].object));
    for members in std::iter::once(shared).chain(own.into_iter().map(|index| vec![index])) {
        if !members.is_empty() {
            resolution::advance(&scene, &mut all, &members, &mut writes);
        }
    }
    for mut subscription in all {
        progress::describe_plan(&scene, &mut subscription);
        health::describe_deprecations(&scene, &mut subscription);
        ready::update(&scene, &mut subscription);
        subscription.report(&scene, &mut writes);
    }
    (writes, false)
}
