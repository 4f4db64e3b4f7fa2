//! The one way from a reference to a bundle or a catalog.
//!
//! ```text
//! a command --> read_bundle, read_catalog ---+
//!                                            +--> which files of an image count --> container_image::Image::pull
//! a source ---> Puller: budget, cache -------+                                      credentials, mirrors, signatures
//! ```
//!
//! A command reads one [`Place`] and ends. A controller serves many owners for a long time, so its [`Puller`] adds a
//! cache on the disk, one copy of each catalog, and a budget of memory. Both take the same [`RegistryOptions`], and
//! neither has a way to a registry that passes by the signature policies in them.

mod blocking;
mod bundle;
mod catalog;
mod place;
mod puller;

pub use bundle::{BundleRead, DIGEST, PulledBundle, load_bundle, read_bundle};
pub use catalog::{CatalogFolder, MIRRORED_CATALOGS, read_catalog, read_if_catalog, unpack_catalog};
pub use container_image::{Mirror, Policy, RegistryOptions, SignatureRule};
pub use place::Place;
pub use puller::{Capacity, CatalogRequest, Holder, MEMORY_ADVICE, Outcome, Owner, PulledCatalog, Puller};

/// Says that an image's content is at fault, so that pulling the same digest again is of no use.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unusable(String);
