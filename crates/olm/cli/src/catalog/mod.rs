//! The subcommands that read catalogs. `docs/catalogs.md` is their manual.

pub mod compare;
pub mod images;
mod load;
mod question;
pub mod resolve;
pub mod search;
pub mod served;
pub mod show;

pub use self::load::Loaded;

use olm_catalog::{Bundle, Catalog, Content, Package};

use crate::terminal;

/// A bundle's content. What cannot be decoded is worth a warning, and should not hide the rest of a list.
fn content_or_warning(catalog: &Catalog, package: &Package, bundle: &Bundle) -> Content {
    catalog.content(package, bundle).unwrap_or_else(|error| {
        terminal::warn(format_args!("package {}: {:#}", package.name(), anyhow::Error::from(error)));
        Content::default()
    })
}

/// Text from a catalog as one line.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
