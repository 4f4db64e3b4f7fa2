//! The registry server, for a folder or for a ConfigMap.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use olm_catalog::{Catalog, Impact, Keep, grpc};
use operator_runtime::ListenAddress;
use tokio::signal::unix::{SignalKind, signal};

#[derive(clap::Args)]
pub struct ServerArgs {
    #[arg(short, long, default_value_t = olm_api::catalog_source::GRPC_PORT)]
    port: u16,
    /// Has no effect, since the pod takes the last line of output
    #[arg(short, long)]
    termination_log: Option<PathBuf>,
    /// Has no effect
    #[arg(long)]
    debug: bool,
}

#[derive(clap::Args)]
pub struct FolderArgs {
    folder: PathBuf,
    /// A folder for a temporary file. No cache is read, since the catalog loads in seconds
    #[arg(long)]
    cache_dir: Option<PathBuf>,
    /// Check that the catalog loads, and exit
    #[arg(long)]
    cache_only: bool,
    /// Has no effect
    #[arg(long, num_args = 0..=1, require_equals = true)]
    cache_enforce_integrity: Option<String>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Args)]
pub struct ConfigMapArgs {
    #[arg(short = 'c', long = "configMapName")]
    name: String,
    #[arg(short = 'n', long = "configMapNamespace")]
    namespace: String,
    #[command(flatten)]
    server: ServerArgs,
}

/// A catalog keeps its bundles in a temporary file. Registry pods differ in where one can be made, and an image may
/// have no `/tmp` at all, but every pod has `/dev/shm`.
fn choose_temporary_folder(preferred: Option<PathBuf>) {
    let mut folders = preferred.into_iter().chain([std::env::temp_dir(), "/dev/shm".into()]);
    if let Some(folder) = folders.find(|folder| tempfile::tempfile_in(folder).is_ok()) {
        // This fails only if it has been called before.
        let _ = tempfile::env::override_temp_dir(&folder);
    }
}

pub async fn folder(args: FolderArgs) -> Result<()> {
    if args.cache_only
        && let Some(folder) = &args.cache_dir
    {
        // A registry pod copies this folder out of the image, and a build may leave out an empty folder.
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(folder.join("no-cache"), ""));
        written.with_context(|| format!("cannot write to {}", folder.display()))?;
    }
    choose_temporary_folder(args.cache_dir);
    let catalog = Catalog::open(&args.folder, Keep::Everything)?;
    if args.cache_only { Ok(()) } else { serve(catalog, &args.server).await }
}

pub async fn config_map(args: ConfigMapArgs) -> Result<()> {
    choose_temporary_folder(None);
    let config_map = Api::<ConfigMap>::namespaced(super::client().await?, &args.namespace).get(&args.name).await;
    let config_map = config_map.with_context(|| format!("cannot read ConfigMap {}/{}", args.namespace, args.name))?;
    serve(Catalog::from_config_map(&config_map.data.unwrap_or_default(), Keep::Everything)?, &args.server).await
}

async fn serve(catalog: Catalog, args: &ServerArgs) -> Result<()> {
    for problem in catalog.problems().iter().filter(|problem| problem.impact == Impact::Unusable) {
        eprintln!("left out: {}", problem.to_string().escape_debug());
    }
    let listener =
        ListenAddress::Port(args.port).bind().with_context(|| format!("cannot listen on port {}", args.port))?;
    let mut terminate = signal(SignalKind::terminate())?;
    eprintln!("serving {} packages on port {}", catalog.packages().len(), args.port);
    // Clients keep their connections open, so there is no use in waiting for them to end.
    tokio::select! {
        served = grpc::serve(Arc::new(catalog), listener, std::future::pending()) => Ok(served?),
        _ = terminate.recv() => Ok(()),
    }
}
