//! Operator catalogs: their formats, their gRPC API, and one compact form of them.
//!
//! ```text
//! files, in a folder or a stream --+
//! a ConfigMap ---------------------+--> Catalog --> resolution, listings, grpc::serve
//! grpc::snapshot ------------------+
//! ```
//!
//! A [`Catalog`] never changes, so share it in an `Arc` and replace it whole. It holds the upgrade graphs and the
//! properties in memory, each distinct name and property once. Descriptions, icons and manifests are a dozen times
//! larger and seldom read, so they go to a nameless temporary file, as far as [`Keep`] asks for them.
//!
//! Reading fails only if the catalog cannot be had at all. Any other fault costs the file, package or channel that it
//! is in, and is listed in [`Catalog::problems`].
//!
//! ```
//! use olm_catalog::{Keep, Reader};
//!
//! let text = r#"
//!     {"schema": "olm.package", "name": "shop", "defaultChannel": "stable"}
//!     {"schema": "olm.channel", "package": "shop", "name": "stable", "entries": [{"name": "shop.v1"}]}
//!     {"schema": "olm.bundle", "package": "shop", "name": "shop.v1", "image": "registry.example/shop:v1",
//!      "properties": [{"type": "olm.package", "value": {"packageName": "shop", "version": "1.0.0"}}]}"#;
//! let mut reader = Reader::new(Keep::Graph);
//! reader.read("catalog.json", text.as_bytes())?;
//! let catalog = reader.finish()?;
//!
//! let head = catalog.package("shop").and_then(|shop| shop.default_head());
//! assert_eq!(head.map(|bundle| bundle.name()), Some("shop.v1"));
//! # Ok::<(), olm_catalog::Error>(())
//! ```

mod builder;
mod bundle;
mod catalog;
mod channel;
mod check;
mod config_map;
mod content;
mod feed;
mod fields;
mod files;
mod folder;
#[cfg(feature = "grpc")]
pub mod grpc;
mod joining;
mod limits;
mod manifests;
mod matcher;
mod problem;
mod property;
mod requirement;
mod rule;
mod saved;
mod store;
pub mod unpacked;

pub use bundle::Bundle;
pub use catalog::{Catalog, Package};
pub use channel::{BrokenChannel, Channel, Entry};
pub use content::{Content, Listing, METADATA_FIELDS, is_icon_data};
pub use feed::Feed;
pub use files::{Object, Reader};
pub use folder::{files_in, is_catalog};
pub use manifests::documents;
pub use matcher::{Matcher, Position, TooCostly};
pub use problem::{Error, Impact, Problem};
pub use property::{Api, Meaning, Property, stated_properties};
pub use requirement::Requirement;
pub use rule::{BrokenRule, NewValidations, Rule};
pub use store::Keep;

/// The label of a catalog image that names the folder of its files.
pub const FOLDER_LABEL: &str = "operators.operatorframework.io.index.configs.v1";
/// The label of an image that holds an SQLite catalog, which can be read only through its gRPC server.
pub const DATABASE_LABEL: &str = "operators.operatorframework.io.index.database.v1";
/// The most that is read of one catalog, in bytes.
pub const MAX_BYTES: u64 = limits::TOTAL_BYTES;
