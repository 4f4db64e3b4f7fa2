//! etcd, the API server and the controller manager, as child processes.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Process, Sandbox, Tool, eventually, free_address, output,
    pki::{Authority, MASTERS},
};

/// The user of the tests themselves and of Kubernetes' own components. Its requests are not audited.
const ADMIN: &str = "admin";

/// Where the API server listens and how it reaches Services.
#[derive(Clone, Copy)]
pub(crate) enum Network {
    /// Service addresses are loopback ones too, so that nothing sent to a Service can leave the machine.
    Loopback,
    /// The same, but an aggregated API is called by its Service, which can name a program on loopback.
    LoopbackByService,
    /// Inside a network namespace of our own, with kube-proxy.
    Node { address: &'static str },
}

pub(crate) struct ControlPlane {
    etcd_server: Mutex<Option<Process>>,
    api_server: Mutex<Option<Process>>,
    controller_manager: Mutex<Option<Process>>,
    components: Mutex<Vec<Process>>,
    controllers: String,
    network: Network,
    authority: Authority,
    api: SocketAddr,
    etcd: String,
    pub admin: PathBuf,
    pub sandbox: Arc<Sandbox>,
}

impl ControlPlane {
    pub async fn start(sandbox: Arc<Sandbox>, network: Network, controllers: &str) -> Result<Self> {
        let authority = Authority::new()?;
        let api = free_address()?;
        let admin =
            sandbox.write("admin.kubeconfig", authority.kubeconfig(&format!("https://{api}"), ADMIN, MASTERS)?)?;
        let plane = Self {
            etcd_server: Mutex::default(),
            api_server: Mutex::default(),
            controller_manager: Mutex::default(),
            components: Mutex::default(),
            controllers: controllers.to_owned(),
            etcd: format!("http://{}", free_address()?),
            network,
            authority,
            api,
            admin,
            sandbox,
        };
        plane.write_configuration()?;
        plane.start_etcd().await?;
        plane.start_api_server().await?;
        Ok(plane)
    }

    async fn start_etcd(&self) -> Result<()> {
        let etcd = &self.etcd;
        let peer = free_address()?;
        // This etcd cannot report watch progress on request; without the interval, a watch from "now" times out.
        let flags = format!(
            "--data-dir=etcd --listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls=http://{peer}
             --unsafe-no-fsync --quota-backend-bytes=8589934592 --heartbeat-interval=20 --election-timeout=200
             --experimental-watch-progress-notify-interval=1s"
        );
        let process = self.spawn(Tool::Etcd, &flags).await?;
        *self.etcd_server.lock() = Some(process);
        Ok(())
    }

    pub async fn back_up_etcd(&self) -> Result<()> {
        self.etcdctl(&["snapshot", "save", "etcd.backup"]).await.map(drop)
    }

    pub async fn restore_etcd(&self) -> Result<()> {
        self.stop_api_server();
        *self.etcd_server.lock() = None;
        std::fs::remove_dir_all(self.sandbox.dir().join("etcd"))?;
        self.etcdctl(&["snapshot", "restore", "etcd.backup", "--data-dir=etcd"]).await?;
        self.start_etcd().await?;
        self.start_api_server().await
    }

    async fn etcdctl(&self, args: &[&str]) -> Result<String> {
        let mut command = tokio::process::Command::new(Tool::Etcdctl.path().await?);
        output(command.current_dir(self.sandbox.dir()).args(["--endpoints", &self.etcd, "--write-out=json"]).args(args))
            .await
    }

    /// Starts the controller manager afresh. Left alone, its garbage collector takes up to 30 seconds to learn of a
    /// new kind, and its watches as long to come back after an outage.
    pub async fn restart_controllers(&self) -> Result<()> {
        let flags = format!(
            "--kubeconfig=admin.kubeconfig --leader-elect=false --secure-port=0 --root-ca-file=ca.crt
             --service-account-private-key-file=accounts.key --kube-api-qps=500 --kube-api-burst=1000
             --controllers={}",
            self.controllers
        );
        let process = self.spawn(Tool::KubeControllerManager, &flags).await?;
        *self.controller_manager.lock() = Some(process);
        Ok(())
    }

    /// Runs a component for as long as the cluster lives.
    pub async fn run(&self, tool: Tool, flags: &str) -> Result<()> {
        self.keep(self.spawn(tool, flags).await?);
        Ok(())
    }

    pub fn keep(&self, component: Process) {
        self.components.lock().push(component);
    }

    async fn spawn(&self, tool: Tool, flags: &str) -> Result<Process> {
        self.sandbox.spawn(&tool.to_string(), Command::new(tool.path().await?).args(flags.split_whitespace()))
    }

    /// Fails, with its log, if a component has ended.
    pub fn ensure_running(&self) -> Result<()> {
        for restartable in [&self.etcd_server, &self.api_server, &self.controller_manager] {
            restartable.lock().iter_mut().try_for_each(Process::ensure_running)?;
        }
        self.components.lock().iter_mut().try_for_each(Process::ensure_running)
    }

    fn write_configuration(&self) -> Result<()> {
        let mut hosts = vec!["127.0.0.1", "kubernetes.default.svc"];
        if let Network::Node { address } = self.network {
            hosts.extend([address, "10.96.0.1"]);
        }
        let server = self.authority.issue("kube-apiserver", "testbed", &hosts)?;
        let accounts = rcgen::KeyPair::generate()?;
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [{"level": "None", "users": [ADMIN, "system:apiserver"]}, {"level": "Metadata"}],
        });
        for (name, content) in [
            ("ca.crt", self.authority.certificate()),
            ("api.crt", server.certificate),
            ("api.key", server.key),
            ("accounts.key", accounts.serialize_pem()),
            ("accounts.pub", accounts.public_key_pem()),
            ("audit.json", policy.to_string()),
            ("audit.log", String::new()),
        ] {
            self.sandbox.write(name, content)?;
        }
        Ok(())
    }

    pub async fn start_api_server(&self) -> Result<()> {
        let network = match self.network {
            // Routing by endpoints makes a call to a webhook with no pod fail at once.
            Network::Loopback | Network::LoopbackByService => format!(
                "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --enable-aggregator-routing={}
                 --endpoint-reconciler-type=none --service-cluster-ip-range=127.96.0.0/16",
                matches!(self.network, Network::Loopback)
            ),
            Network::Node { address } => format!(
                "--advertise-address={address} --service-cluster-ip-range=10.96.0.0/16
                 --kubelet-preferred-address-types=InternalIP"
            ),
        };
        let flags = format!(
            "{network} --secure-port={} --etcd-servers={} --authorization-mode=RBAC --allow-privileged
             --tls-cert-file=api.crt --tls-private-key-file=api.key --client-ca-file=ca.crt
             --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key
             --service-account-issuer=https://kubernetes.default.svc
             --proxy-client-cert-file=api.crt --proxy-client-key-file=api.key
             --requestheader-client-ca-file=ca.crt --requestheader-allowed-names=kube-apiserver
             --requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group
             --requestheader-extra-headers-prefix=X-Remote-Extra-
             --audit-policy-file=audit.json --audit-log-path=audit.log --audit-log-maxsize=10000",
            self.api.port(),
            self.etcd,
        );
        let process = self.spawn(Tool::KubeApiserver, &flags).await?;
        *self.api_server.lock() = Some(process);
        let client = client(&self.admin).await?;
        eventually("the API server", async || {
            if let Err(ended) = self.ensure_running() {
                return Ok(Err(ended));
            }
            client.request_text(http::Request::get("/readyz").body(Vec::new())?).await?;
            Ok(Ok(()))
        })
        .await??;
        self.restart_controllers().await
    }

    pub fn api_server_cpu(&self) -> Result<std::time::Duration> {
        self.api_server.lock().as_ref().context("the API server is stopped")?.cpu()
    }

    pub fn stop_api_server(&self) {
        *self.controller_manager.lock() = None;
        *self.api_server.lock() = None;
    }

    /// Moves etcd on by one revision and discards every older one.
    pub async fn compact(&self) -> Result<()> {
        let put: Value = serde_json::from_str(&self.etcdctl(&["put", "/testbed/compacted", "yes"]).await?)?;
        self.etcdctl(&["compact", &put["header"]["revision"].to_string()]).await.map(drop)
    }

    pub fn kubeconfig(&self, user: &str, group: &str) -> Result<PathBuf> {
        let config = self.authority.kubeconfig(&format!("https://{}", self.api), user, group)?;
        self.sandbox.write(&format!("users/{user}-{:08x}.kubeconfig", fastrand::u32(..)), config)
    }
}

/// A client for the given kubeconfig. It belongs to the runtime on which it is made.
pub async fn client(kubeconfig: &Path) -> Result<kube::Client> {
    crate::install_tls_provider();
    let file = Kubeconfig::read_from(kubeconfig).with_context(|| format!("reading {}", kubeconfig.display()))?;
    let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    // A test should see a refusal, not wait minutes for it to pass.
    config.default_retry = false;
    if config.cluster_url.host() == Some("127.0.0.1") {
        config.proxy_url = None;
    }
    Ok(config.try_into()?)
}
