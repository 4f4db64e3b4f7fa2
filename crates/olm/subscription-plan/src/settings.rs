//! What the command line decides.

use std::time::Duration;

/// What the command line decides. The defaults are upstream's.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The namespace whose CatalogSources every namespace sees.
    pub global_namespace: String,
    /// The image that serves ConfigMap sources.
    pub config_map_server_image: String,
    /// The image that unpacks bundles and serves extracted catalogs.
    pub opm_image: String,
    /// The image that has `cp`, `cpb` and `copy-content`.
    pub util_image: String,
    /// Whether restricted pods and unpack Jobs run as user 1001.
    pub sets_workload_user: bool,
    /// How often the server's version is asked for while an image template needs it.
    pub interval: Duration,
    /// How long an unpack Job may take, or zero for no limit.
    pub unpack_timeout: Duration,
    /// How long a plan retries before it shows as Failed.
    pub retry_timeout: Duration,
    /// Further kinds that bundles may carry.
    pub allowed_kinds: Vec<String>,
    /// On OpenShift, the ClusterOperator to report in. Empty for none.
    pub status_name: String,
    /// The version of the OpenShift release, or empty.
    pub release_version: String,
    /// The namespace and name of our own pod. With it, we hold still beside another catalog operator.
    pub pod: Option<(String, String)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            global_namespace: "olm".into(),
            config_map_server_image: "quay.io/operator-framework/configmap-operator-registry:latest".into(),
            opm_image: "quay.io/operator-framework/opm:latest".into(),
            util_image: "quay.io/operator-framework/olm:latest".into(),
            sets_workload_user: false,
            interval: Duration::from_secs(15 * 60),
            unpack_timeout: Duration::from_secs(10 * 60),
            retry_timeout: Duration::from_secs(60),
            allowed_kinds: Vec::new(),
            status_name: String::new(),
            release_version: String::new(),
            pod: None,
        }
    }
}
