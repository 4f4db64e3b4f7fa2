//! Watches the objects that hold a bundle back, so that a held upgrade costs no request and goes on as soon as it can.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use kube::{Client, api::ApiResource};
use olm_install::Blocker;
use olm_install_client::Cluster;
use olm_subscription_plan::view::Metadata;
use parking_lot::Mutex;
use queueinformer::{Backoff, Cache, Informers, Projection, Topic, Watch};
use reconciler::Waker;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tokio_util::sync::{CancellationToken, DropGuard};

/// A review reads every object of a CRD. So while the objects keep changing, the reviews get ever further apart.
const PAUSE: Backoff = Backoff { first: Duration::from_secs(1), most: Duration::from_secs(120) };
/// After so long without a change, the next review comes at once again.
const QUIET: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Blockers {
    client: Client,
    informers: Informers,
    waker: Waker,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    watched: BTreeMap<Blocker, Watched>,
    /// For each namespace that is held up, the number of the latest change to any of its blockers.
    latest_changes: HashMap<String, u64>,
    changes: u64,
}

/// One watch, which all namespaces with the same blocker share.
struct Watched {
    namespaces: BTreeSet<String>,
    changed: Arc<Notify>,
    _watching: DropGuard,
}

impl Blockers {
    pub fn new(client: Client, informers: Informers, waker: Waker) -> Self {
        Self { client, informers, waker, state: Arc::default() }
    }

    /// Announced when a blocker of this namespace has changed.
    pub fn topic(namespace: &str) -> Topic {
        Topic::of(("blockers", namespace))
    }

    /// A review that was made under another number is outdated.
    pub fn latest_change(&self, namespace: &str) -> u64 {
        self.state.lock().latest_changes.get(namespace).copied().unwrap_or_default()
    }

    /// Watches these blockers for a namespace, and no others.
    pub async fn watch(&self, namespace: &str, blockers: &BTreeSet<Blocker>) -> Result<()> {
        self.release(namespace, blockers);
        for blocker in blockers {
            if !self.join(namespace, blocker) {
                let resource = self.resource_of(blocker).await?;
                self.start(blocker, resource);
                self.join(namespace, blocker);
            }
        }
        Ok(())
    }

    fn release(&self, namespace: &str, kept: &BTreeSet<Blocker>) {
        let mut state = self.state.lock();
        for (blocker, watched) in &mut state.watched {
            if !kept.contains(blocker) {
                watched.namespaces.remove(namespace);
            }
        }
        state.watched.retain(|_, watched| !watched.namespaces.is_empty());
        if kept.is_empty() {
            state.latest_changes.remove(namespace);
        }
    }

    /// Returns whether the blocker has a watch.
    fn join(&self, namespace: &str, blocker: &Blocker) -> bool {
        let mut state = self.state.lock();
        let Some(watched) = state.watched.get_mut(blocker) else { return false };
        // The blocker may have changed since the namespace's review read it.
        if watched.namespaces.insert(namespace.to_owned()) {
            watched.changed.notify_one();
        }
        true
    }

    async fn resource_of(&self, blocker: &Blocker) -> Result<ApiResource> {
        let api = match blocker {
            Blocker::Object(id) => id.api.clone(),
            Blocker::ObjectsOf(api) => api.clone(),
        };
        let discover = async move |cluster: &Cluster| Ok(cluster.must_serve(&api).await?.resource());
        Cluster::apart(self.client.clone(), String::new(), discover).await
    }

    fn start(&self, blocker: &Blocker, resource: ApiResource) {
        let mut state = self.state.lock();
        if state.watched.contains_key(blocker) {
            return;
        }
        let cache = self.informers.temporary(watch_of(blocker, resource), version_of(blocker));
        let changed = Arc::new(Notify::new());
        let stop = CancellationToken::new();
        let announcing = self.clone().announce_changes(blocker.clone(), cache, changed.clone());
        tokio::spawn(stop.clone().run_until_cancelled_owned(announcing));
        let watched = Watched { namespaces: BTreeSet::new(), changed, _watching: stop.drop_guard() };
        state.watched.insert(blocker.clone(), watched);
    }

    async fn announce_changes(self, blocker: Blocker, cache: Cache<Version>, changed: Arc<Notify>) {
        cache.synced().await;
        cache.on_change({
            let changed = changed.clone();
            move |_| changed.notify_one()
        });
        let mut changes_in_a_row = 0;
        loop {
            let quiet_since = Instant::now();
            changed.notified().await;
            if quiet_since.elapsed() > QUIET {
                changes_in_a_row = 0;
            }
            changes_in_a_row += 1;
            self.announce(&blocker);
            sleep(PAUSE.exactly_after(changes_in_a_row)).await;
        }
    }

    fn announce(&self, blocker: &Blocker) {
        let mut state = self.state.lock();
        state.changes += 1;
        let change = state.changes;
        let namespaces = state.watched.get(blocker).map(|watched| watched.namespaces.clone()).unwrap_or_default();
        let topics: Vec<_> = namespaces.iter().map(|namespace| Self::topic(namespace)).collect();
        state.latest_changes.extend(namespaces.into_iter().map(|namespace| (namespace, change)));
        drop(state);
        self.waker.wake(&topics);
    }
}

/// What tells one state of an object from the next.
#[derive(PartialEq)]
enum Version {
    /// Changes with every write.
    Revision(Option<String>),
    /// Stays the same when an operator writes the object's status.
    Generation(Option<i64>),
}

fn version_of(blocker: &Blocker) -> Projection<Version> {
    match blocker {
        Blocker::Object(_) => Projection::new(|it: Metadata| Some(Version::Revision(it.metadata.resource_version))),
        Blocker::ObjectsOf(_) => Projection::new(|it: Metadata| Some(Version::Generation(it.metadata.generation))),
    }
}

fn watch_of(blocker: &Blocker, resource: ApiResource) -> Watch {
    let mut watch = Watch::resource(resource).metadata_only();
    if let Blocker::Object(id) = blocker {
        // The name of a role may have the characters that mean something in a selector.
        let name = id.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        watch = watch.fields(&format!("metadata.name={name}"));
        if let Some(namespace) = &id.namespace {
            watch = watch.namespace(namespace);
        }
    }
    watch
}
