//! What a bundle needs from the cluster.

use std::fmt;

use crate::Range;

/// Something that has to be on the cluster before a bundle can run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// An API that has to be served.
    Api {
        /// The group and version, as in an object.
        api_version: String,
        /// The kind.
        kind: String,
    },
    /// Another package.
    Package {
        /// Its name.
        name: String,
        /// The versions that will do.
        range: Range,
    },
}

impl Need {
    pub(crate) fn api(group: &str, version: &str, kind: &str) -> Self {
        let api_version = if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") };
        Self::Api { api_version, kind: kind.to_owned() }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Api { api_version, kind } => write!(f, "the API {kind} ({api_version})"),
            Self::Package { name, range } => write!(f, "the package {name} {range}"),
        }
    }
}
