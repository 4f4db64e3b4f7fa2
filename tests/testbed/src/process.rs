//! Child processes that cannot outlive this one, however it ends.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::{eventually, paths};

/// Runs when its input closes, which the kernel sees to even if we are killed. Destructors would not do: they run
/// neither on a signal nor for a cluster that is kept in a static.
const JANITOR: &str = r#"read -r _; kill -KILL "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#;

/// A process group and a scratch folder, both of which go when this is dropped or the program ends.
pub struct Sandbox {
    /// Leads the process group, so that the group's id stays ours for as long as the janitor may signal that id.
    leader: Child,
    janitor: Child,
    dir: PathBuf,
    logs: PathBuf,
}

impl Sandbox {
    /// Makes an empty sandbox. Logs go to `target/testbed/`, under `name`, and stay.
    pub fn new(name: &str) -> Result<Self> {
        let private = fs::Permissions::from_mode(0o700);
        let dir = tempfile::Builder::new().prefix("steward-").permissions(private).tempdir()?.keep();
        let logs = paths::target("testbed")?.join(format!("{name}-{:04x}", fastrand::u16(..)));
        fs::create_dir_all(&logs)?;
        let detached = |command: &mut Command| {
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()
        };
        let leader = detached(&mut Command::new("cat"))?;
        let janitor =
            detached(Command::new("sh").args(["-c", JANITOR, "janitor", &leader.id().to_string()]).arg(&dir))?;
        Ok(Self { leader, janitor, dir, logs })
    }

    /// The scratch folder, which is also each child's working directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The folder of the children's logs.
    pub fn logs(&self) -> &Path {
        &self.logs
    }

    /// Writes a file into the scratch folder.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.dir))?;
        fs::write(&path, content)?;
        Ok(path)
    }

    /// Starts a child whose output is appended to `<name>.log`.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        let log = self.logs.join(format!("{name}.log"));
        let file = File::options().create(true).append(true).open(&log)?;
        command.current_dir(&self.dir).stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        for variable in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
            command.env_remove(variable);
        }
        let child = command.process_group(self.leader.id().try_into()?).spawn();
        Ok(Process { child: child.with_context(|| format!("starting {}", command.get_program().display()))?, log })
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // `wait` closes the child's input first.
        let _ = self.janitor.wait();
        let _ = self.leader.wait();
    }
}

/// A running child, killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Sends SIGKILL and waits for the end.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(&mut self) -> Result<ExitStatus> {
        self.signal(Signal::TERM)?;
        self.exited().await
    }

    /// Waits for the process to end by itself.
    pub async fn exited(&mut self) -> Result<ExitStatus> {
        eventually("the process to end", async || self.child.try_wait()?.context("it is running")).await
    }

    /// Stops the process where it is. Its sockets stay open and answer nothing.
    pub fn freeze(&mut self) -> Result<()> {
        self.signal(Signal::STOP)
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn thaw(&mut self) -> Result<()> {
        self.signal(Signal::CONT)
    }

    /// Fails, with the end of the log, if the process has ended.
    pub fn ensure_running(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let end = lines[lines.len().saturating_sub(15)..].join("\n");
        bail!("the process ended with {status}. {} ends:\n{end}", self.log.display())
    }

    /// All that the process has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Where the log is.
    pub fn log_path(&self) -> &Path {
        &self.log
    }

    /// User and system time so far.
    pub fn cpu(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let after_name = stat.rsplit_once(')').context("unreadable process statistics")?.1;
        let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u64>).sum::<Result<u64, _>>()?;
        // Linux reports hundredths of a second, whatever its timer's frequency.
        Ok(Duration::from_millis(ticks * 10))
    }

    /// The most resident memory that the process has had, in MiB.
    pub fn peak_mib(&self) -> Result<f64> {
        self.memory("VmHWM:")
    }

    /// Resident memory now, in MiB.
    pub fn resident_mib(&self) -> Result<f64> {
        self.memory("VmRSS:")
    }

    /// The resident memory that is mapped from files, in MiB. Most of that is the program's code.
    pub fn mapped_mib(&self) -> Result<f64> {
        self.memory("RssFile:")
    }

    fn memory(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix(field)).context("the process has ended")?;
        Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    fn signal(&mut self, signal: Signal) -> Result<()> {
        // Once the child has been reaped, another process may have its id.
        self.ensure_running()?;
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs a command to its end and returns its output, or fails with all that it printed.
pub async fn output(command: &mut tokio::process::Command) -> Result<String> {
    let shown = command.as_std().get_program().display().to_string();
    let done = command.kill_on_drop(true).output().await.with_context(|| format!("starting {shown}"))?;
    let stdout = String::from_utf8_lossy(&done.stdout);
    ensure!(
        done.status.success(),
        "{shown} {:?} ended with {}:\n{stdout}{}",
        command.as_std().get_args().collect::<Vec<_>>(),
        done.status,
        String::from_utf8_lossy(&done.stderr)
    );
    Ok(stdout.into_owned())
}

/// A loopback address that is free for both TCP and UDP.
pub fn free_address() -> Result<SocketAddr> {
    // Below the kernel's ephemeral range, so no outgoing connection takes the port while its server restarts.
    const PORTS: std::ops::Range<u32> = 10_500..30_000;
    static NEXT: std::sync::LazyLock<AtomicU32> = std::sync::LazyLock::new(|| fastrand::u32(PORTS).into());
    PORTS
        .map(|_| PORTS.start + NEXT.fetch_add(1, Ordering::Relaxed) % (PORTS.end - PORTS.start))
        .map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port as u16)))
        .find(|address| TcpListener::bind(address).is_ok() && UdpSocket::bind(address).is_ok())
        .context("no free port on loopback")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn children_and_files_go_with_their_sandbox() -> Result<()> {
        let sandbox = Sandbox::new("sandbox")?;
        let mut child = sandbox.spawn("sleep", Command::new("sleep").arg("600"))?;
        let file = sandbox.write("secret", "x")?;
        drop(sandbox);
        assert!(!child.exited().await?.success());
        assert!(!file.exists());
        Ok(())
    }
}
