//! How catalogs are read.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc, time::Duration};

use olm_images::{Capacity, Mirror, Policy};
use queueinformer::ObjectKey;

/// How catalogs are read.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How often a server that somebody else runs is read again, since its content can change with no other sign.
    pub interval: Duration,
    /// Whether [`Sources::set_pod`](crate::Sources::set_pod) will be called. A source's Service is then tried only
    /// while its pod is ready.
    pub follows_pods: bool,
    /// How images are pulled.
    pub pull: PullSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self { interval: Duration::from_secs(15 * 60), follows_pods: false, pull: PullSettings::default() }
    }
}

/// How images are pulled.
#[derive(Clone, Debug, Default)]
pub struct PullSettings {
    /// Whether the process pulls images itself. If not, it still pulls those that a signature policy asks something of.
    pub is_direct: bool,
    /// The namespace whose sources are the admin's.
    pub global_namespace: String,
    /// A pull secret that counts after a source's own, in the global namespace and in the `secret_namespaces`.
    pub global_secret: Option<ObjectKey>,
    /// The other namespaces whose sources may use the global pull secret.
    pub secret_namespaces: BTreeSet<String>,
    /// The admin's signature policy.
    pub signature_policy: Option<Arc<Policy>>,
    /// A PEM file of authorities to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// Mirrors, which are tried before those of OpenShift's mirror sets.
    pub mirrors: Vec<Mirror>,
    /// The registries that speak HTTP without TLS.
    pub plain_http_registries: Vec<String>,
    /// The cache and the budget of memory.
    pub capacity: Capacity,
}
