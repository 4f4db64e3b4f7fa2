//! The range of a bundle's dependency. The rule is that of [`versions::Range`]. These types wrap it and are no
//! re-export, since `cargo semver-checks` cannot follow a released name into another crate.

use std::{fmt, str::FromStr};

use versions::Version;

/// A set of versions, such as `>=1.2.0 <2.0.0 || 3.x`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range(versions::Range);

/// Text that is not a range.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct InvalidRange(versions::InvalidRange);

impl Range {
    /// Whether the version is in the range.
    pub fn contains(&self, version: &Version) -> bool {
        self.0.contains(version)
    }
}

impl From<Range> for versions::Range {
    fn from(range: Range) -> Self {
        range.0
    }
}

impl FromStr for Range {
    type Err = InvalidRange;

    fn from_str(text: &str) -> Result<Self, InvalidRange> {
        text.parse().map(Self).map_err(InvalidRange)
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
