//! Projecting indexed caches and keyed work queues on `kube`.
//!
//! ```text
//! watch -> small view in a Cache -> key in a Queue -> reconcile
//! ```
//!
//! * [`Informers`] runs one watch per [`Cache`], and is the barrier and the readiness check over all of them.
//! * A [`Cache`] keeps a view of each object, and wakes nobody while that view stays the same. An object that cannot
//!   be decoded stays in it as unreadable. Replies to our own writes go straight in, so a reconciler reads its writes.
//! * A [`Queue`] runs each key once at a time, with bounded concurrency, backoff and timers.
//! * [`Wakeups`] remembers what each key last read, so that a change to any of it wakes the key.
//!
//! ```no_run
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use queueinformer::{Informers, Metrics, Projection, Queue, Watch};
//! use tokio_util::sync::CancellationToken;
//!
//! # async fn run(client: kube::Client) -> Result<(), Box<dyn std::error::Error>> {
//! let metrics = Metrics::new(&prometheus::Registry::new())?;
//! let stop = CancellationToken::new();
//! let informers = Informers::new(client, &metrics, stop.clone());
//! let sizes = informers.cache(
//!     Watch::of::<ConfigMap>().namespace("default"),
//!     Projection::new(|map: ConfigMap| Some(map.data.unwrap_or_default().len())),
//! );
//! let queue = Queue::new("sizes", &metrics);
//! sizes.on_change({
//!     let queue = queue.clone();
//!     move |change| queue.add(change.key.clone())
//! });
//! informers.synced().await;
//! queue
//!     .run(4, &stop, async |key| {
//!         println!("{key} has {:?} entries", sizes.get(&key)?);
//!         Ok::<_, queueinformer::Unreadable>(None)
//!     })
//!     .await;
//! # Ok(())
//! # }
//! ```

mod backoff;
mod cache;
mod informers;
mod item;
mod key;
mod list;
mod metrics;
mod projection;
mod queue;
mod reflector;
mod store;
mod wakeups;
mod watch;

pub use backoff::Backoff;
pub use cache::{Cache, Change};
pub use informers::Informers;
pub use key::ObjectKey;
pub use metrics::Metrics;
pub use projection::{Projection, Term};
pub use queue::Queue;
pub use store::Unreadable;
pub use wakeups::{Topic, Wakeups};
pub use watch::Watch;
