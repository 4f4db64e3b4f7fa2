//! An operator's built binary, running as a child process against a cluster.

use std::{
    ffi::OsStr,
    net::SocketAddr,
    ops::{Deref, DerefMut},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Result, ensure};

use crate::{Cluster, Process, Sandbox, eventually, free_address, paths};

/// The environment that the image gives `olm-operator`.
///
/// By default glibc gives each thread a heap of its own, and keeps what is freed there. Catalogs and bundles are parsed
/// on whichever thread is free, so every heap would grow to the size of the largest parse. With these settings there is
/// one heap, and large buffers go back to the kernel when they are freed.
pub const OLM_IMAGE_ENV: [(&str, &str); 2] = [("MALLOC_ARENA_MAX", "1"), ("MALLOC_MMAP_THRESHOLD_", "131072")];

impl Cluster {
    /// Prepares to run `olm-operator`.
    pub fn olm_operator(&self) -> Launch<'_> {
        let launch = Launch::new(self, "olm-operator", Some("--listen-address"));
        OLM_IMAGE_ENV.into_iter().fold(launch, |launch, (name, value)| launch.env(name, value))
    }

    /// Prepares to run `dns-status-operator`.
    pub fn dns_operator(&self) -> Launch<'_> {
        Launch::new(self, "dns-status-operator", Some("--metrics-bind-addr"))
    }

    /// Prepares to run somebody else's operator, which is given no address to listen on.
    pub fn peer_operator(&self, program: &Path) -> Launch<'_> {
        Launch::new(self, "peer", None).program(program)
    }
}

/// How to run an operator. By default it has every right, and its user and its log are named after the binary.
#[must_use]
pub struct Launch<'a> {
    cluster: &'a Cluster,
    binary: &'static str,
    address_flag: Option<&'static str>,
    user: String,
    program: Option<PathBuf>,
    kubeconfig: Option<PathBuf>,
    args: Vec<std::ffi::OsString>,
    env: Vec<(String, String)>,
}

impl<'a> Launch<'a> {
    fn new(cluster: &'a Cluster, binary: &'static str, address_flag: Option<&'static str>) -> Self {
        let user = binary.to_owned();
        Self { cluster, binary, address_flag, user, program: None, kubeconfig: None, args: vec![], env: vec![] }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Names the operator's user and log, to tell replicas apart.
    pub fn user(mut self, user: &str) -> Self {
        user.clone_into(&mut self.user);
        self
    }

    /// Uses these credentials.
    pub fn kubeconfig(mut self, path: &Path) -> Self {
        self.kubeconfig = Some(path.into());
        self
    }

    /// Runs another build of the program.
    pub fn program(mut self, path: &Path) -> Self {
        self.program = Some(path.into());
        self
    }

    /// Starts the operator and waits until it is ready.
    pub async fn start(self) -> Result<Operator> {
        let mut operator = self.spawn()?;
        operator.ready().await?;
        Ok(operator)
    }

    /// Starts the operator and does not wait.
    pub fn spawn(self) -> Result<Operator> {
        let program = self.program.map_or_else(|| paths::binary(self.binary), |path| Ok(std::path::absolute(path)?))?;
        let kubeconfig = self.kubeconfig.map_or_else(|| self.cluster.kubeconfig_for(&self.user), Ok)?;
        let address = free_address()?;
        let mut command = Command::new(program);
        // Tests may themselves run in a pod, whose cluster is not the one to manage.
        command.env_remove("KUBERNETES_SERVICE_HOST").env("KUBECONFIG", kubeconfig).envs(self.env).args(self.args);
        command.args(self.address_flag.map(|flag| format!("{flag}={address}")));
        let sandbox = self.cluster.sandbox().clone();
        Ok(Operator { process: sandbox.spawn(&self.user, &mut command)?, command, user: self.user, address, sandbox })
    }
}

/// A running operator. Signals, the log, CPU and memory are those of [`Process`].
pub struct Operator {
    process: Process,
    command: Command,
    user: String,
    address: SocketAddr,
    sandbox: Arc<Sandbox>,
}

impl Operator {
    /// The user under which the operator's requests are audited.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// Where the operator serves health and metrics.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Kills the operator if it is running, and starts it again without waiting.
    pub fn respawn(&mut self) -> Result<()> {
        self.process.kill();
        self.process = self.sandbox.spawn(&self.user, &mut self.command)?;
        Ok(())
    }

    /// [`respawn`](Self::respawn), then waits until the operator is ready.
    pub async fn restart(&mut self) -> Result<()> {
        self.respawn()?;
        self.ready().await
    }

    /// Waits for `/readyz` to pass.
    pub async fn ready(&mut self) -> Result<()> {
        eventually(&format!("{} to be ready", self.user), async || {
            if let Err(ended) = self.process.ensure_running() {
                return Ok(Err(ended));
            }
            let (code, body) = self.http("/readyz").await?;
            ensure!(code == 200, "/readyz says {code}: {body}; see {}", self.log_path().display());
            Ok(Ok(()))
        })
        .await?
    }

    /// Waits until the log contains `needle`.
    pub async fn logged(&self, needle: &str) -> Result<()> {
        eventually(&format!("{needle:?} in {}", self.log_path().display()), async || {
            ensure!(self.log().contains(needle), "it is not there");
            Ok(())
        })
        .await
    }

    /// The status and body of one of the operator's routes.
    pub async fn http(&self, path: &str) -> Result<(u16, String)> {
        http_get(&format!("http://{}{path}", self.address)).await
    }

    /// The text of `/metrics`.
    pub async fn metrics(&self) -> Result<String> {
        let (code, body) = self.http("/metrics").await?;
        ensure!(code == 200, "/metrics says {code}: {body}");
        Ok(body)
    }

    /// The sum of the series of this name that have all these labels, or `None` if there is none.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Result<Option<f64>> {
        let metrics = self.metrics().await?;
        let values = metrics.lines().filter_map(|line| {
            let (series, value) = line.rsplit_once(' ')?;
            let (found, rest) = series.split_once('{').unwrap_or((series, ""));
            let has = |(key, value): &(&str, &str)| format!(",{rest}").contains(&format!(",{key}={value:?}"));
            (found == name && labels.iter().all(has)).then(|| value.parse::<f64>().ok())?
        });
        Ok(values.reduce(|sum, value| sum + value))
    }
}

impl Deref for Operator {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Operator {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

/// The status and body of a plain HTTP request, sent past any proxy.
pub async fn http_get(url: &str) -> Result<(u16, String)> {
    crate::install_tls_provider();
    // With no roots to trust, the client does not spend time loading the system's.
    let reply = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?.get(url).send().await?;
    Ok((reply.status().as_u16(), reply.text().await?))
}
