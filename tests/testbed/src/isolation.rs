//! Moving this program into network, mount and process namespaces of its own.

use std::{env, fs, os::unix::process::CommandExt, process::Command};

use anyhow::{Context, Result, ensure};
use strum::VariantArray;

use crate::Tool;

/// Holds the network namespace that we left, which tells the second start from the first.
const LEFT: &str = "STEWARD_OUTER_NETWORK";

/// The first process of the namespaces. When it ends, the kernel kills the rest and drops their mounts and files.
/// The kernel sends a first process only the signals that the process handles, hence the trap.
const INIT: &str = r#"
set -e
trap 'exit 130' INT TERM HUP
mount -t tmpfs tmpfs /run
ip link set lo up
TMPDIR=/run "$@" &
wait $!
"#;

/// Starts this program again, with the same arguments, where only loopback exists and no child can outlive it.
/// It returns in the second start, so call it before doing anything that should happen once.
pub async fn isolate() -> Result<()> {
    let network = fs::read_link("/proc/self/ns/net").context("this needs Linux's network namespaces")?;
    if let Some(left) = env::var_os(LEFT) {
        ensure!(left != network, "{LEFT} is for the testbed's own use; unset it");
        return Ok(());
    }
    for tool in Tool::VARIANTS {
        tool.path().await?;
    }
    let mut unshare = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        unshare.arg("--map-root-user");
    }
    unshare.args(["--net", "--mount-proc", "--pid", "--fork", "--kill-child", "sh", "-c", INIT, "init"]);
    unshare.arg(env::current_exe()?).args(env::args_os().skip(1)).env(LEFT, network);
    // Debian keeps `ip` and `iptables` where a plain user's path does not look.
    unshare.env("PATH", format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap_or_default()));
    Err(unshare.exec()).context("running unshare, which is part of util-linux")
}
