//! Making, trimming and mirroring operator catalogs, with no container engine.
//!
//! ```text
//! bundle folders --images::bundle--> bundle images --add--> a catalog's folder --images::catalog--> a catalog's image
//! any file-based catalog --filter--> a smaller catalog --mirror--> another registry, or an OCI layout on the way there
//! ```
//!
//! Nothing here prints. Each function returns what it did, and `olm-cli` puts that into words.

pub mod add;
mod files;
pub mod filter;
pub mod images;
pub mod mirror;

/// The input would not pass `check`, so nothing was written.
#[derive(Debug, thiserror::Error)]
#[error("{headline}")]
pub struct Refusal {
    /// What was refused.
    pub headline: String,
    /// Each thing that is wrong. These quote the input, so escape them before they reach a terminal.
    pub causes: Vec<String>,
}

impl Refusal {
    /// A refusal that needs no causes.
    fn new(headline: String) -> Self {
        Self { headline, causes: Vec::new() }
    }

    /// Passes if there is no cause.
    fn if_any(headline: impl Into<String>, causes: Vec<String>) -> Result<(), Self> {
        if causes.is_empty() { Ok(()) } else { Err(Self { headline: headline.into(), causes }) }
    }
}

#[cfg(test)]
mod made_up;
