//! The jobs that one process can do, which upstream has a process each for.

use futures::future::{FutureExt, try_join_all};
use olm_sources::Sources;
use operator_runtime::{Runtime, TlsSecurityProfile};
use queueinformer::{Informers, Metrics};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Role {
    /// Run operators from their ClusterServiceVersions
    Csv,
    /// Serve CatalogSources, Subscriptions and InstallPlans
    Catalog,
    /// Serve the API of PackageManifests
    Packages,
    /// All three
    All,
}

/// The settings of each role that the process has.
#[derive(Default)]
pub struct Roles {
    pub csv: Option<olm_csv_plan::Settings>,
    pub catalog: Option<olm_subscription_controller::Settings>,
    pub packages: Option<olm_package_server::Settings>,
    pub sources: olm_sources::Settings,
    pub tls_profile: Option<TlsSecurityProfile>,
    /// The namespace and name of our own pod.
    pub pod: Option<(String, String)>,
}

impl Roles {
    /// Runs them side by side until the process is told to stop, or one of them fails.
    pub async fn run(self, runtime: Runtime) -> anyhow::Result<()> {
        let series = Metrics::new(runtime.registry())?;
        let mut roles = Vec::new();
        if let Some(profile) = self.tls_profile {
            runtime.set_tls_profile(profile);
        }
        if let Some(settings) = self.csv {
            for unknown in settings.annotations.unknown_components(&olm_csv_plan::COMPONENTS) {
                tracing::warn!("--annotations: {unknown:?} is none of all, {}", olm_csv_plan::COMPONENTS.join(", "));
            }
            roles.push(olm_csv_controller::run(runtime.clone(), &series, settings, self.pod).boxed_local());
        }
        if self.catalog.is_some() || self.packages.is_some() {
            let informers = Informers::new(runtime.client(), &series, runtime.shutdown().clone());
            let sources = Sources::start(runtime.client(), &informers, self.sources)?;
            if let Some(settings) = self.catalog {
                roles.push(
                    olm_subscription_controller::run(runtime.clone(), &series, sources.clone(), settings).boxed_local(),
                );
            }
            if let Some(settings) = self.packages {
                roles.push(olm_package_server::run(runtime.clone(), &series, sources, settings).boxed_local());
            }
        }
        try_join_all(roles).await.map(drop)
    }
}
