//! What a namespace's Subscriptions install or upgrade, or why they cannot.
//!
//! [`resolve`] is a pure function of a [`Request`]: the catalogs, the Subscriptions and what is installed. Wherever
//! upstream's resolver finds an answer, this resolver finds the same answer, since any other would install something
//! when a cluster is handed over. Where upstream gives up on the namespace, this resolver holds the Subscriptions
//! concerned and resolves the rest.
//!
//! ```text
//! installed   which CSVs count, and whose they are
//! options     what a pin and the other options of a Subscription leave of its candidates
//! graph       the entries within reach, what each needs, and which exclude each other
//! facts       that as rules for the solver, and upstream's order of choices
//! solver      rules out the choices that lead nowhere, and finds the facts that a conflict rests on
//! search      holds the Subscriptions in a conflict, and tries again
//! coupling    which of the chosen bundles cannot be installed without which others
//! explain     turns a conflict into a sentence
//! ```
//!
//! ```
//! use std::sync::Arc;
//!
//! use olm_catalog::{Keep, Reader};
//! use olm_resolve::{Group, Request, Source, SourceId, Subscription, resolve};
//!
//! let text = r#"
//!     {"schema": "olm.package", "name": "shop", "defaultChannel": "stable"}
//!     {"schema": "olm.channel", "package": "shop", "name": "stable", "entries": [{"name": "shop.v1"}]}
//!     {"schema": "olm.bundle", "package": "shop", "name": "shop.v1", "image": "registry.example/shop:v1",
//!      "properties": [{"type": "olm.package", "value": {"packageName": "shop", "version": "1.0.0"}}]}"#;
//! let mut reader = Reader::new(Keep::Graph);
//! reader.read("catalog.json", text.as_bytes())?;
//!
//! let mut request = Request::new("team", "olm");
//! request.groups.push(Group::default());
//! request.sources.push(Source::new(SourceId::new("olm", "main"), Ok(Arc::new(reader.finish()?))));
//! request.subscriptions.push(Subscription::new("first", "shop"));
//! request.subscriptions.push(Subscription::new("second", "shpo"));
//!
//! let resolution = resolve(&request);
//! assert_eq!(resolution.install[0].bundle, "shop.v1");
//! assert!(resolution.blocked[0].message.ends_with("did you mean shop?"));
//! # Ok::<(), olm_catalog::Error>(())
//! ```

mod coupling;
mod explain;
mod facts;
mod graph;
mod hints;
mod installed;
mod objects;
mod offers;
mod options;
mod request;
mod resolution;
mod search;
mod solver;

pub use hints::closest;
pub use objects::BadObject;
pub use options::is_patch_release;
pub use request::{ForeignApi, Group, Installed, Request, Source, SourceId, Subscription};
pub use resolution::{Adopted, Blocked, Cause, Install, NeededBy, Resolution, Withheld};

use crate::graph::Graph;
use crate::installed::Namespace;

/// Resolves one namespace. The order of the request's lists does not matter.
///
/// It usually takes well under a millisecond. The work is bounded, but a hard problem or a new CEL rule can take
/// seconds, so call it on a thread that may block.
pub fn resolve(request: &Request) -> Resolution {
    let mut resolution = Resolution::default();
    let subscriptions = request::by_name(&request.subscriptions, |subscription| &subscription.name);
    if let [group] = &request.groups[..] {
        let sources = request.visible_sources(group);
        let namespace = Namespace::new(request, group, &sources, subscriptions, &mut resolution);
        let graph = Graph::new(request, &namespace, &sources, &mut resolution.warnings);
        search::run(&graph, &namespace, &mut resolution);
    } else {
        let message = match request.groups.len() {
            0 => "no operator group found that is managing this namespace; create one".to_owned(),
            count => format!("more than one operator group(s) are managing this namespace count={count}; keep one"),
        };
        let block = |it: &Subscription| Blocked::new(&it.name, Cause::OperatorGroup, &message);
        resolution.blocked.extend(subscriptions.into_iter().map(block));
    }
    resolution.tidy();
    resolution
}
