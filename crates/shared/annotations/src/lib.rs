//! Annotations by component, in the format and with the rules of Rook's `spec.annotations`.
//!
//! - What stands under `all` goes to every component, and **wins a clash** with the component's own entry.
//! - `clusterMetadata` stands alone: `all` is not added to it.
//! - Applying never overwrites an annotation that an object already has.
//!
//! ```
//! use std::collections::BTreeMap;
//!
//! let spec: annotations::AnnotationsSpec = "
//! all: {team: platform}
//! service: {team: network, scrape: true}
//! ".parse()?;
//!
//! let mut on_object = Some(BTreeMap::from([("scrape".to_owned(), "false".to_owned())]));
//! spec.component("service").apply_to(&mut on_object);
//!
//! let on_object = on_object.unwrap();
//! assert_eq!((on_object["team"].as_str(), on_object["scrape"].as_str()), ("platform", "false"));
//! # Ok::<(), annotations::ParseError>(())
//! ```

mod file;
pub mod keys;
mod spec;

pub use file::{LoadError, MAX_FILE_BYTES, ParseError};
pub use spec::{Annotations, AnnotationsSpec};
