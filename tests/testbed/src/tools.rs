//! Pinned conda-forge builds of Kubernetes and its neighbours, downloaded once into the user's cache.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use rattler_package_streaming::{DownloadReporter, reqwest::tokio::extract};

/// A program that the testbed can fetch.
#[derive(Clone, Copy, Debug, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs, reason = "each variant is the program of that name")]
pub enum Tool {
    Etcd,
    Etcdctl,
    KubeApiserver,
    KubeControllerManager,
    KubeScheduler,
    Kubelet,
    KubeProxy,
    Kubectl,
    Helm,
    Prometheus,
    #[strum(serialize = "coredns")]
    CoreDns,
    Crane,
    Cosign,
}

impl Tool {
    /// Where the program is, downloading it first if need be. Safe to call from several processes at once.
    pub async fn path(self) -> Result<PathBuf> {
        let path = self.package()?.unpacked().await?.join("bin").join(self.to_string());
        if matches!(self, Self::Etcd) && env::var_os("STEWARD_STREAMED_LISTS").is_some() {
            streaming_etcd(&path)
        } else {
            Ok(path)
        }
    }

    fn package(self) -> Result<Package> {
        let is_older = |variable: &str, older: &str, usual: &str| match env::var(variable) {
            Ok(version) if version != older && version != usual => bail!("{variable} can be {older} or {usual}"),
            version => Ok(version.is_ok_and(|version| version == older)),
        };
        let has_older_kubernetes = is_older("STEWARD_KUBERNETES", "1.30", "1.34")?;
        let has_older_helm = is_older("STEWARD_HELM", "3", "4")?;
        let (file, sha256) = match self {
            Self::KubeApiserver | Self::KubeControllerManager | Self::KubeScheduler if has_older_kubernetes => (
                "kubernetes-server-1.30.3-haa56f51_0.conda",
                "f56586392571c56af013cdf364167ae8dc7d7ab93acc06bab90d5133f62a60f6",
            ),
            Self::Kubelet | Self::KubeProxy if has_older_kubernetes => (
                "kubernetes-node-1.30.3-haa56f51_0.conda",
                "f68ae0e802d5db2bdbdb46b512a7b64fcf3eac339c10330ce77e48ec2581595e",
            ),
            Self::Kubectl if has_older_kubernetes => (
                "kubernetes-client-1.30.3-haa56f51_0.conda",
                "88b0ac855600f255ae60a4c58a11ceee2258e520e3f9d2a90dead86ffe89f1a5",
            ),
            Self::Helm if has_older_helm => (
                "kubernetes-helm-3.15.1-h519d9b9_0.conda",
                "f1de1c92ba2ffd965496b3eb74c0194f7607cb354279d570865485ff35c8b188",
            ),
            Self::Etcd | Self::Etcdctl => {
                ("etcd-3.4.16-ha8f183a_0.tar.bz2", "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4")
            }
            Self::KubeApiserver | Self::KubeControllerManager | Self::KubeScheduler => (
                "kubernetes-server-1.34.3-h6950dcc_0.conda",
                "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
            ),
            Self::Kubelet | Self::KubeProxy => (
                "kubernetes-node-1.34.3-h6950dcc_0.conda",
                "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
            ),
            Self::Kubectl => (
                "kubernetes-client-1.34.3-h6950dcc_0.conda",
                "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
            ),
            Self::Helm => (
                "kubernetes-helm-4.2.0-h519d9b9_0.conda",
                "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
            ),
            Self::Prometheus => (
                "prometheus-2.34.0-ha8f183a_0.tar.bz2",
                "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
            ),
            Self::CoreDns => {
                ("coredns-1.8.4-ha8f183a_0.tar.bz2", "c08a38880c25d4e5ac2be81f308530d3be55a25b7ee6cbeea67552a449273c7e")
            }
            Self::Cosign => {
                ("cosign-3.0.4-ha1ccbab_0.conda", "047e710de2ebe65c847d811f9f9d8cc39fec1ecca160ef2d38522bd5e825793b")
            }
            Self::Crane => {
                ("crane-0.21.6-hfc2019e_0.conda", "9ea6c7b64f5599813539a0c28f8a1359efe8fc05ac32fdc30793e0d5927d6ae9")
            }
        };
        Ok(Package { file, sha256 })
    }
}

/// The API server streams lists only from an etcd that calls itself 3.4.31 or later, and conda-forge has none. The
/// pinned etcd has all that streaming needs, so this makes a copy of the program with a later version number.
fn streaming_etcd(original: &Path) -> Result<PathBuf> {
    let copy = original.with_file_name("etcd-streaming");
    if !copy.exists() {
        let mut program = fs::read(original)?;
        let own = b"3.4.16";
        let later = b"3.4.36";
        while let Some(place) = program.windows(own.len()).position(|window| window == own) {
            program[place..place + own.len()].copy_from_slice(later);
        }
        let partial = tempfile::NamedTempFile::new_in(original.with_file_name(""))?.into_temp_path();
        fs::write(&partial, program)?;
        fs::set_permissions(&partial, fs::metadata(original)?.permissions())?;
        partial.persist(&copy)?;
    }
    Ok(copy)
}

struct Package {
    file: &'static str,
    sha256: &'static str,
}

impl Package {
    async fn unpacked(&self) -> Result<PathBuf> {
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64")),
            "the local cluster is built for Linux on x86-64 only, and this is {} on {}. To see the demo here, make a \
             throwaway cluster, with kind for example, and run `cargo xtask demo --kubeconfig FILE`",
            env::consts::OS,
            env::consts::ARCH,
        );
        let cache = cache_dir()?;
        let home = cache.join(self.file);
        if home.exists() {
            return Ok(home);
        }
        let lock = File::create(cache.join(format!("{}.lock", self.file)))?;
        let _held = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        if !home.exists() {
            // A package gets its final name only when it is whole and checked, so an interrupted run leaves no trap.
            let partial = cache.join(format!("{}.partial", self.file));
            if partial.exists() {
                fs::remove_dir_all(&partial)?;
            }
            self.download(&partial).await.with_context(|| format!("downloading {} from conda-forge", self.file))?;
            fs::rename(partial, &home)?;
        }
        Ok(home)
    }

    async fn download(&self, into: &Path) -> Result<()> {
        let channel = Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir(into.into()));
        let url = channel.platform_url(Subdir::Linux64).join(self.file)?;
        crate::install_tls_provider();
        let client = reqwest::Client::builder().read_timeout(Duration::from_secs(120)).build()?;
        let style = ProgressStyle::with_template("{msg:44} {bar:24} {bytes}/{total_bytes}")?;
        let bar = Progress(ProgressBar::no_length().with_style(style).with_message(self.file));
        let got = hex::encode(extract(client.into(), url, into, None, Some(Arc::new(bar))).await?.sha256);
        ensure!(got == self.sha256, "its SHA-256 is {got}, but {} is pinned", self.sha256);
        Ok(())
    }
}

fn cache_dir() -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let base = base.or_else(|| Some(env::home_dir()?.join(".cache"))).context("set HOME or XDG_CACHE_HOME")?;
    let dir = base.join("steward");
    fs::create_dir_all(&dir).with_context(|| format!("creating {}", dir.display()))?;
    Ok(dir)
}

struct Progress(ProgressBar);

impl DownloadReporter for Progress {
    fn on_download_start(&self) {}

    fn on_download_progress(&self, done: u64, total: Option<u64>) {
        self.0.set_length(total.unwrap_or(done));
        self.0.set_position(done);
    }

    fn on_download_complete(&self) {
        self.0.finish();
    }
}
