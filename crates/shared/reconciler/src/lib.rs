//! An engine for Kubernetes controllers whose decisions are pure functions. It knows no kind of its own.
//!
//! ```text
//!    watched caches --> Snapshot --> Controller::plan --> Controller::apply --> Applier --> API server
//!    ^     |               |                                                                   |
//!    |     +-- wake a task +-- by what its last plan read                                      |
//!    +-----------------------------------------------------------------------------------------+ each reply
//! ```
//!
//! A [`Controller`] brings its tasks, a function that plans one of them, and a way to carry a plan out. The [`Engine`]
//! does the rest:
//!
//! * **A task is woken by what it read.** The [`Snapshot`] records each read of a cache, found or not.
//! * **Unknown is not absent.** A plan that read a failing cache or an undecodable object is thrown away. If that
//!   lasts, the controller is asked to tell the user.
//! * **A plan never waits.** For what no cache holds it asks a question, [`Lookups`] answers, and the plan is made again.
//! * **Plans that could contradict each other take [`Lock`]s.** A task that has to wait for one holds no worker, and
//!   neither does a task whose request has stalled.
//! * **Every write names the [`Account`] that makes it**, has an outcome of its own, and is seen by the next plan.
//!
//! This controller keeps a label on every ConfigMap:
//!
//! ```no_run
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use queueinformer::{Cache, Informers, Metrics, ObjectKey, Projection, Watch};
//! use reconciler::{Account, Applier, Clients, Controller, Engine, NoLookups, Plan, QueueSpec, Snapshot, Target};
//! use serde_json::json;
//!
//! #[derive(PartialEq)]
//! struct View {
//!     key: ObjectKey,
//!     is_labelled: bool,
//! }
//!
//! fn view(map: ConfigMap) -> Option<View> {
//!     let key = ObjectKey::new(&map.metadata.namespace?, &map.metadata.name?);
//!     Some(View { key, is_labelled: map.metadata.labels.is_some_and(|labels| labels.contains_key("seen")) })
//! }
//!
//! struct Labeller(Cache<View>);
//!
//! impl Controller for Labeller {
//!     type Task = ObjectKey;
//!     type Lookups = NoLookups;
//!     type Writes = Option<Target>;
//!     const QUEUES: &[QueueSpec] = &[QueueSpec::new("labels", 4)];
//!
//!     fn lookups(&self) -> &NoLookups {
//!         &NoLookups
//!     }
//!
//!     fn plan(&self, key: &ObjectKey, snapshot: &Snapshot<'_, NoLookups>) -> Plan<Option<Target>> {
//!         match snapshot.get(&self.0, key) {
//!             None => Plan::new(None).retire(true),
//!             Some(map) if map.is_labelled => Plan::new(None),
//!             Some(_) => Plan::new(Some(Target::of::<ConfigMap>(key.namespace(), key.name()))),
//!         }
//!     }
//!
//!     async fn apply(&self, _: &ObjectKey, unlabelled: &Option<Target>, applier: &Applier<'_>) -> anyhow::Result<()> {
//!         if let Some(target) = unlabelled {
//!             let patch = json!({"metadata": {"labels": {"seen": "true"}}});
//!             applier.acting_as(Account::Controller).merge_patch(target, &patch).await?;
//!         }
//!         Ok(())
//!     }
//! }
//!
//! # async fn run(client: kube::Client, stop: tokio_util::sync::CancellationToken) -> anyhow::Result<()> {
//! let metrics = Metrics::new(&prometheus::Registry::new())?;
//! let informers = Informers::new(client.clone(), &metrics, stop.clone());
//! let maps = informers.cache(Watch::of::<ConfigMap>(), Projection::new(view));
//! let mut engine = Engine::new(Clients::new(client, "labeller"), &metrics);
//! engine.follow(&maps, |map| vec![map.key.clone()]);
//! informers.synced().await;
//! engine.run(&Labeller(maps), &stop).await;
//! # Ok(())
//! # }
//! ```

mod applier;
mod clients;
mod controller;
mod damper;
mod engine;
mod error;
mod locks;
mod queues;
mod replies;
mod snapshot;
mod target;
mod writer;

pub use applier::Applier;
pub use clients::{Account, Clients, Reader};
pub use controller::{Controller, Plan};
pub use engine::Engine;
pub use error::{Cause, Error, found};
pub use locks::Lock;
pub use queues::{QueueSpec, Waker};
pub use replies::Reply;
pub use snapshot::{Lookups, NoLookups, Snapshot, Unknown, decide, peek};
pub use target::Target;
pub use writer::Writer;
