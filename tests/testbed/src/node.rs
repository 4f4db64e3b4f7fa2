//! A cluster with a real node: containerd, kubelet, kube-proxy and a registry.

use std::{ops::Deref, path::Path, process::Command, sync::Arc};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};

use crate::{
    Cluster, Sandbox, Tool, Workloads,
    cluster::Site,
    condition,
    control_plane::{ControlPlane, Network},
    eventually, http_get,
    image::Recipe,
    isolate, kind, output, paths,
};

const PODS: &str = "10.244.0.0/24";
const PLUGINS: &str = "/usr/lib/cni";
const BUSYBOX: &str = "/bin/busybox";
const SANDBOX_IMAGE: &str = "example.test/pause:sandbox";

/// Gives the node an address, and removes the last test's packet filter rules, as all tests share one network
/// namespace.
const NETWORK: &str = r#"
set -e
ip link delete node0 || true
ip link add node0 type bridge
ip address add "$1/24" dev node0
ip link set node0 up
ip route add default dev node0
iptables --table filter --flush
iptables --table nat --flush
iptables --table raw --flush
nft delete table inet test 2>/dev/null || true
"#;

/// Runs containerd and the kubelet in process and mount namespaces that end with them, and take every pod along.
/// The kubelet must not change the host, so it gets folders of its own, and private copies of the kernel settings that
/// it insists on.
const MACHINE: &str = r#"
set -e
for folder in /run/containerd /run/netns /var/lib/kubelet /var/lib/cni /var/log/containers /var/log/pods; do
    mkdir -p $folder
    mount -t tmpfs tmpfs $folder
done
for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1; do
    copy=$(mktemp -p .)
    echo "${setting#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${setting%=*}"
done
mount --make-rshared /
containerd --config containerd.toml &
until [ -S containerd.sock ]; do
    kill -0 $!
    sleep 0.1
done
"$@"
"#;

/// A cluster with a real node, for one test. The test runs on the node itself, so it reaches every pod and Service.
pub struct Node {
    cluster: Cluster,
    _turn: MutexGuard<'static, ()>,
}

impl Node {
    /// The node's name.
    pub const NAME: &str = "node";
    /// The node's address, at which pods reach the test.
    pub const ADDRESS: &str = "10.250.0.1";
    /// The name server that pods are given. Nothing answers there before [`install_coredns`](Self::install_coredns).
    pub const CLUSTER_DNS: &str = "10.96.0.10";
    /// A plain HTTP registry. The node looks here for every image, whichever host its name starts with.
    pub const REGISTRY: &str = "127.0.0.1:5000";

    /// Waits until no other test has a node, as two kubelets would remove each other's pods, and starts a cluster with
    /// no CRD and no operator. This calls [`isolate`], so make it the test's first step.
    pub async fn turn() -> Result<Self> {
        static TURN: Mutex<()> = Mutex::const_new(());
        let turn = TURN.lock().await;
        Ok(Self { cluster: start().await?, _turn: turn })
    }

    /// Uploads an image that does nothing until it is stopped, and has BusyBox at `/bin/busybox`.
    pub async fn push_pause(&self, image: &str) -> Result<()> {
        push_pause(image).await
    }

    /// Uploads both operators' images under the names that the charts use in
    /// [`Release::deploy`](crate::Release::deploy).
    pub async fn push_operators(&self) -> Result<()> {
        let mut xtask = tokio::process::Command::new(paths::binary("xtask")?);
        xtask.args(["image", "--push", Self::REGISTRY, "--prebuilt"]).arg(paths::image_programs()?);
        output(&mut xtask).await.map(drop)
    }

    /// Uploads an image that runs a program of this machine, with any shared libraries that the program needs.
    pub async fn push_program(&self, image: &str, program: &Path) -> Result<()> {
        push(image, program, &[]).await
    }
}

impl Deref for Node {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

async fn start() -> Result<Cluster> {
    ensure!(rustix::process::geteuid().is_root(), "the tests with a node need root");
    ensure!(
        Path::new(PLUGINS).exists() && Path::new(BUSYBOX).exists(),
        "the tests with a node need Debian's containerd, runc, containernetworking-plugins, conntrack, iptables, \
         nftables, iproute2 and busybox-static"
    );
    isolate().await?;
    output(tokio::process::Command::new("sh").args(["-c", NETWORK, "network", Node::ADDRESS])).await?;
    let sandbox = Arc::new(Sandbox::new(&paths::caller())?);
    configure(&sandbox)?;
    let plane = ControlPlane::start(sandbox, Network::Node { address: Node::ADDRESS }, "*").await?;
    plane.run(Tool::Crane, &format!("registry serve --address={}", Node::REGISTRY)).await?;
    plane.run(Tool::KubeScheduler, "--kubeconfig=admin.kubeconfig --leader-elect=false --secure-port=0").await?;
    eventually("the registry", async || http_get(&format!("http://{}/v2/", Node::REGISTRY)).await).await?;
    push_pause(SANDBOX_IMAGE).await?;

    let identity = format!("--kubeconfig=admin.kubeconfig --hostname-override={}", Node::NAME);
    let mut machine = Command::new("unshare");
    machine.args(["--mount-proc", "--pid", "--fork", "--kill-child", "sh", "-c", MACHINE, "machine"]);
    machine.arg(Tool::Kubelet.path().await?).args(identity.split(' '));
    plane.keep(plane.sandbox.spawn("kubelet", machine.args(["--config=kubelet.json", "--node-ip", Node::ADDRESS]))?);
    // Zeros leave the host's connection tracking as it is.
    let flags = format!(
        "{identity} --cluster-cidr={PODS} --iptables-min-sync-period=0 --conntrack-max-per-core=0
         --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0"
    );
    plane.run(Tool::KubeProxy, &flags).await?;

    let cluster = Site::new(plane, Workloads::Untouched)?.handle().await?;
    let is_ready = |node: &Value| condition(node, "Ready")["status"] == "True" && node["spec"]["taints"].is_null();
    let ready = cluster.wait_for(kind::NODE, "", Node::NAME, is_ready).await;
    // The log of a component that has ended explains more than the failed wait does.
    cluster.plane()?.ensure_running()?;
    ready.map(|_| cluster)
}

fn configure(sandbox: &Sandbox) -> Result<()> {
    let dir = sandbox.dir().display();
    let registry = Node::REGISTRY;
    // Point-to-point links send all traffic between pods through the node's packet filter, where Services work.
    let network = json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [{
        "type": "ptp", "ipam": {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]},
    }]});
    let containerd = format!(
        r#"
        version = 2
        root = "{dir}/containerd"
        grpc.address = "{dir}/containerd.sock"
        disabled_plugins = ["io.containerd.internal.v1.opt"]

        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{SANDBOX_IMAGE}"
        restrict_oom_score_adj = true
        cni = {{ bin_dir = "{PLUGINS}", conf_dir = "{dir}/cni" }}
        registry.mirrors."*".endpoint = ["http://{registry}"]
        "#
    );
    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": format!("unix://{dir}/containerd.sock"),
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "clusterDNS": [Node::CLUSTER_DNS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "protectKernelDefaults": true,
        "failSwapOn": false,
        "cgroupRoot": "/",
        "registryPullQPS": 0,
        "evictionHard": {"memory.available": "10Mi"},
        "imageGCHighThresholdPercent": 100,
    });
    sandbox.write("cni/pods.conflist", network.to_string())?;
    sandbox.write("containerd.toml", containerd)?;
    sandbox.write("kubelet.json", kubelet.to_string()).map(drop)
}

async fn push_pause(image: &str) -> Result<()> {
    push(image, Path::new(BUSYBOX), &["sh", "-c", "trap exit TERM; /bin/busybox sleep inf & wait"]).await
}

async fn push(image: &str, program: &Path, args: &[&str]) -> Result<()> {
    let (_, name) = image.split_once('/').context("an image's name starts with a host")?;
    let path = format!("/bin/{}", program.file_name().context("a program has a name")?.display());
    let recipe = Recipe::new().file(&path, program)?.entrypoint(&[&[path.as_str()], args].concat());
    with_shared_libraries(recipe, program)?.build()?.push(&format!("{}/{name}", Node::REGISTRY)).await
}

/// Adds the shared libraries of this machine that `program` needs to run in the image.
pub fn with_shared_libraries(mut recipe: Recipe, program: &Path) -> Result<Recipe> {
    // ldd fails for a static program, and then lists nothing.
    let libraries = Command::new("ldd").arg(program).output().context("starting ldd")?.stdout;
    for library in String::from_utf8(libraries)?.split_whitespace().filter(|word| word.starts_with('/')) {
        recipe = recipe.file(library, library)?;
    }
    Ok(recipe)
}
