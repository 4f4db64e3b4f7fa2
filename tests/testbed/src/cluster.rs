//! A handle on a running cluster.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use tokio::{
    process::Command,
    sync::{OnceCell, oneshot},
};

use crate::{
    Audit, Operator, Sandbox, Tool, Workloads, client,
    control_plane::{ControlPlane, Network},
    output, paths,
    pki::MASTERS,
};

/// A cluster and an administrator's client for it. A local cluster ends when its last handle is dropped.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    site: Arc<Site>,
}

/// What the handles of one cluster share. There is no client here, since each test has a runtime of its own.
pub(crate) struct Site {
    _stand_in: Option<oneshot::Sender<()>>,
    /// `None` for a cluster that somebody else runs.
    plane: Option<ControlPlane>,
    kubeconfig: PathBuf,
    sandbox: Arc<Sandbox>,
}

impl Site {
    pub fn new(plane: ControlPlane, workloads: Workloads) -> Result<Arc<Self>> {
        let kubeconfig = plane.admin.clone();
        let sandbox = plane.sandbox.clone();
        Ok(Arc::new(Self {
            _stand_in: workloads.stand_in(kubeconfig.clone())?,
            plane: Some(plane),
            kubeconfig,
            sandbox,
        }))
    }

    pub async fn handle(self: Arc<Self>) -> Result<Cluster> {
        Ok(Cluster { client: client(&self.kubeconfig).await?, site: self })
    }
}

impl Cluster {
    /// Starts a private cluster with no CRDs and no operator. This costs several seconds of CPU, so prefer
    /// [`shared`](Self::shared).
    pub async fn start() -> Result<Self> {
        Self::start_with(Workloads::Pods).await
    }

    /// [`start`](Self::start), choosing what becomes of Deployments.
    pub async fn start_with(workloads: Workloads) -> Result<Self> {
        Self::start_named(&paths::caller(), Network::Loopback, workloads).await
    }

    /// Starts a private cluster that is [prepared for catalogs](Self::prepare_for_catalogs), and whose API server can
    /// reach a package API on loopback.
    pub async fn start_for_packages(workloads: Workloads) -> Result<Self> {
        let cluster = Self::start_named(&paths::caller(), Network::LoopbackByService, workloads).await?;
        cluster.prepare_for_catalogs().await?;
        Ok(cluster)
    }

    async fn start_named(name: &str, network: Network, workloads: Workloads) -> Result<Self> {
        let sandbox = Arc::new(Sandbox::new(name)?);
        let plane = ControlPlane::start(sandbox, network, &workloads.controllers()).await?;
        Site::new(plane, workloads)?.handle().await
    }

    /// The cluster that all tests of this program share, with OLM's CRDs and `olm-operator` running as the user
    /// `olm-operator`. Keep to a namespace and an API group of your own, and leave the API server alone.
    pub async fn shared() -> Result<Self> {
        static SHARED: OnceCell<Result<(Arc<Site>, Operator)>> = OnceCell::const_new();
        let start = async || {
            let cluster = Self::start_named("shared", Network::Loopback, Workloads::Pods).await?;
            cluster.apply_crds("deploy/crds/olm").await?;
            let operator = cluster.olm_operator().start().await?;
            Ok((cluster.site, operator))
        };
        let (site, _) = SHARED.get_or_init(start).await.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        site.clone().handle().await
    }

    /// Uses a cluster that is already running. It has no audit log, and every program runs as this kubeconfig's user.
    pub async fn connect(kubeconfig: &Path) -> Result<Self> {
        let kubeconfig = std::path::absolute(kubeconfig)?;
        let sandbox = Arc::new(Sandbox::new("external")?);
        Arc::new(Site { _stand_in: None, plane: None, kubeconfig, sandbox }).handle().await
    }

    /// The administrator's client.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.site.kubeconfig
    }

    /// A kubeconfig with every right, whose requests are audited under `user`.
    pub fn kubeconfig_for(&self, user: &str) -> Result<PathBuf> {
        self.site.plane.as_ref().map_or(Ok(self.kubeconfig().into()), |plane| plane.kubeconfig(user, MASTERS))
    }

    /// A kubeconfig whose `user` has only the rights that the test binds to it.
    pub fn kubeconfig_without_rights(&self, user: &str) -> Result<PathBuf> {
        self.plane()?.kubeconfig(user, "testbed")
    }

    /// A bearer token of a ServiceAccount.
    pub async fn token(&self, namespace: &str, account: &str) -> Result<String> {
        let request = http::Request::post(format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"))
            .header("content-type", "application/json")
            .body(json!({"spec": {}}).to_string().into_bytes())?;
        Ok(crate::text(&self.client.request(request).await?, "/status/token").to_owned())
    }

    /// Follows a user's requests from now on. A ServiceAccount is `system:serviceaccount:<namespace>:<name>`.
    pub fn audit(&self, user: &str) -> Result<Audit> {
        Audit::open(&self.plane()?.sandbox.dir().join("audit.log"), user)
    }

    /// The cluster's scratch folder and process group, for files and programs that should go with it.
    pub fn sandbox(&self) -> &Arc<Sandbox> {
        &self.site.sandbox
    }

    /// A command that acts as the administrator and sees none of the user's own kubectl or Helm settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("KUBECONFIG", self.kubeconfig()).env("KUBERC", "off").kill_on_drop(true);
        for variable in ["KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            command.env(variable, self.sandbox().dir().join(variable));
        }
        command
    }

    /// Runs kubectl and returns what it printed.
    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        output(self.command(Tool::Kubectl.path().await?).args(args)).await
    }

    /// The user and system time of the API server so far.
    pub fn api_server_cpu(&self) -> Result<std::time::Duration> {
        self.plane()?.api_server_cpu()
    }

    /// Kills the API server.
    pub fn stop_api_server(&self) -> Result<()> {
        self.plane().map(ControlPlane::stop_api_server)
    }

    /// Starts the API server again at the same address, and waits until it is ready.
    pub async fn start_api_server(&self) -> Result<()> {
        self.plane()?.start_api_server().await
    }

    /// Kills the API server and starts it again.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.stop_api_server()?;
        self.start_api_server().await
    }

    /// Restarts the API server so that no watch can resume, and every client has to list again.
    pub async fn lose_watch_history(&self) -> Result<()> {
        self.stop_api_server()?;
        self.plane()?.compact().await?;
        self.start_api_server().await
    }

    /// Takes a snapshot of etcd.
    pub async fn back_up_etcd(&self) -> Result<()> {
        self.plane()?.back_up_etcd().await
    }

    /// Stops the control plane and starts it again from the snapshot, so that revisions go back.
    pub async fn restore_etcd(&self) -> Result<()> {
        self.plane()?.restore_etcd().await
    }

    pub(crate) fn plane(&self) -> Result<&ControlPlane> {
        self.site.plane.as_ref().context("this needs a local cluster")
    }
}
