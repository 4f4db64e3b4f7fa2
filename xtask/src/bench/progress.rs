//! Following CSVs and their copies by watch, since polling would load the API server that is being timed.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use anyhow::{Context, Result};
use futures::StreamExt;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, PartialObjectMeta},
    runtime::{WatchStreamExt, watcher},
};
use testbed::{Cluster, kind};
use tokio::{sync::watch, task::JoinSet, time::timeout};

const LIMIT: Duration = Duration::from_secs(30 * 60);

/// A namespace and a name.
type Key = (String, String);

#[derive(Default)]
pub struct Seen {
    /// Whether each CSV has succeeded.
    csvs: HashMap<Key, bool>,
    copies: HashSet<Key>,
}

impl Seen {
    /// `None` if there is no such CSV.
    pub fn succeeded(&self, namespace: &str, name: &str) -> Option<bool> {
        self.csvs.get(&(namespace.to_owned(), name.to_owned())).copied()
    }

    pub fn all_succeeded(&self, count: usize) -> bool {
        self.csvs.len() == count && self.csvs.values().all(|succeeded| *succeeded)
    }

    pub fn csvs(&self) -> usize {
        self.csvs.len()
    }

    pub fn copies(&self) -> usize {
        self.copies.len()
    }
}

pub struct Progress {
    seen: watch::Receiver<Seen>,
    _watches: JoinSet<()>,
}

impl Progress {
    pub fn follow(cluster: &Cluster) -> Self {
        let (sender, seen) = watch::channel(Seen::default());
        let mut watches = JoinSet::new();
        let copies = Api::<PartialObjectMeta<DynamicObject>>::all_with(cluster.client(), &kind::CSV.resource());
        watches.spawn(follow(copies, "olm.copiedFrom", sender.clone(), |seen, key, copy| {
            let _ = if copy.is_some() { seen.copies.insert(key) } else { seen.copies.remove(&key) };
        }));
        watches.spawn(follow(cluster.api(kind::CSV, ""), "!olm.copiedFrom", sender, |seen, key, csv| {
            match csv {
                Some(csv) => seen.csvs.insert(key, csv.data["status"]["phase"] == "Succeeded"),
                None => seen.csvs.remove(&key),
            };
        }));
        Self { seen, _watches: watches }
    }

    pub fn now(&self) -> watch::Ref<'_, Seen> {
        self.seen.borrow()
    }

    pub async fn until(&self, done: impl FnMut(&Seen) -> bool) -> Result<()> {
        timeout(LIMIT, self.seen.clone().wait_for(done)).await.context("the workload did not finish")??;
        Ok(())
    }
}

async fn follow<K>(api: Api<K>, selector: &str, sender: watch::Sender<Seen>, update: fn(&mut Seen, Key, Option<K>))
where
    K: kube::Resource + Clone + std::fmt::Debug + serde::de::DeserializeOwned + Send + 'static,
{
    let key = |object: &K| (object.namespace().unwrap_or_default(), object.name_any());
    let mut events = watcher(api, watcher::Config::default().labels(selector)).default_backoff().boxed();
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Apply(object) | watcher::Event::InitApply(object)) => {
                sender.send_modify(|seen| update(seen, key(&object), Some(object)));
            }
            Ok(watcher::Event::Delete(object)) => sender.send_modify(|seen| update(seen, key(&object), None)),
            _ => {}
        }
    }
}
