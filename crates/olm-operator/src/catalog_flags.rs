//! The flags of the catalog role.

use std::time::Duration;

use clap::Args;
use olm_subscription_controller::Settings;
use operator_runtime::parse_duration;

#[derive(Args)]
#[command(next_help_heading = "Catalog role")]
pub struct CatalogFlags {
    /// The image that serves ConfigMap sources
    #[arg(long = "configmapServerImage", value_name = "IMAGE", default_value_t = Settings::default().config_map_server_image)]
    config_map_server_image: String,
    /// The image that unpacks bundles and serves extracted catalogs
    #[arg(long = "opmImage", value_name = "IMAGE", default_value_t = Settings::default().opm_image)]
    opm_image: String,
    /// The image that has cp, cpb and copy-content
    #[arg(long, value_name = "IMAGE", default_value_t = Settings::default().util_image)]
    util_image: String,
    /// Run restricted registry pods and unpack Jobs as user 1001
    #[arg(long)]
    set_workload_user_id: bool,
    /// How long the unpacking of a bundle may take; 0 means no limit
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    bundle_unpack_timeout: Duration,
    /// How long an InstallPlan retries before it shows as Failed
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    install_plan_retry_timeout: Duration,
    /// A further kind that bundles may carry; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    allow_kind: Vec<String>,
    /// On OpenShift, the ClusterOperator of this role, where --writeStatusName is that of the csv role
    #[arg(long = "writeCatalogStatusName", value_name = "NAME", default_value = "", hide_default_value = true)]
    catalog_status_name: String,
}

impl CatalogFlags {
    pub fn into_settings(self) -> Settings {
        Settings {
            config_map_server_image: self.config_map_server_image,
            opm_image: self.opm_image,
            util_image: self.util_image,
            sets_workload_user: self.set_workload_user_id,
            unpack_timeout: self.bundle_unpack_timeout,
            retry_timeout: self.install_plan_retry_timeout,
            allowed_kinds: self.allow_kind,
            status_name: self.catalog_status_name,
            ..Settings::default()
        }
    }
}
