//! The subcommands that read, make and mirror catalogs. `docs/olm/catalogs.md` and `docs/olm/catalog-tools.md` are their manual.

pub mod authoring;
pub mod compare;
mod filter;
pub mod images;
mod load;
pub mod mirror;
mod question;
pub mod resolve;
pub mod search;
pub mod served;
pub mod show;

pub use self::load::Loaded;

use olm_catalog::{Bundle, Catalog, Content, Package};

use crate::failure::{Exit, Failure};
use crate::terminal;

/// A bundle's content. What cannot be decoded is worth a warning, and should not hide the rest of a list.
fn content_or_warning(catalog: &Catalog, package: &Package, bundle: &Bundle) -> Content {
    catalog.content(package, bundle).unwrap_or_else(|error| {
        terminal::warn(format_args!("package {}: {:#}", package.name(), anyhow::Error::from(error)));
        Content::default()
    })
}

/// Does some work on another thread, so that Ctrl-C is heard.
async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// A bundle or a catalog that `check` would refuse ends a command with the status that `check` has.
fn failure_of(error: anyhow::Error) -> Failure {
    match error.downcast::<olm_catalog_tools::Refusal>() {
        Ok(refusal) => Failure::new(Exit::BadBundle, refusal.headline).because(refusal.causes),
        Err(error) => error.into(),
    }
}

/// Text from a catalog as one line.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
