//! The subcommands of `olm-operator`, run as a user runs them.

mod catalogs;
mod crds;
mod extremes;
mod habits;
mod install;
mod mirroring;
mod real_bundles;
mod refusals;
mod registry;
mod status;
mod transcript;
mod uninstall;
mod upgrades;

use std::process::{Output, Stdio};

use anyhow::Result;
use serde_json::{Value, json};
use testbed::olm::{self, Csv};
use testbed::{Cluster, Requests, paths};

const FAILED: i32 = 1;
const BAD_BUNDLE: i32 = 3;
const REFUSED: i32 = 4;
const TIMED_OUT: i32 = 5;

/// A user who works in one namespace, and whose requests are audited under its name.
struct User {
    cluster: Cluster,
    namespace: String,
}

/// A finished command.
struct Run {
    status: Option<i32>,
    stdout: String,
    /// The standard output and then the standard error.
    text: String,
    /// The command's writes to the API server, without dry runs.
    writes: Requests,
}

impl User {
    async fn of(namespace: &str) -> Result<Self> {
        Ok(Self { cluster: Cluster::shared().await?, namespace: namespace.to_owned() })
    }

    fn in_namespace(&self, namespace: &str) -> Self {
        Self { cluster: self.cluster.clone(), namespace: namespace.to_owned() }
    }

    /// Saves a bundle, and returns its folder.
    fn bundle(&self, csv: Csv, others: &[Value]) -> Result<String> {
        let folder = tempfile::tempdir_in(self.cluster.sandbox().dir())?.keep();
        std::fs::create_dir(folder.join("manifests"))?;
        for (index, object) in [&csv.body].into_iter().chain(others).enumerate() {
            std::fs::write(folder.join(format!("manifests/{index}.json")), format!("{object:#}"))?;
        }
        Ok(folder.display().to_string())
    }

    /// The plain bundle of the app that is named like the namespace.
    fn version(&self, version: &str) -> Result<String> {
        self.bundle(olm::csv(&self.namespace, version), &[olm::crd(&self.namespace, &["v1"])])
    }

    fn command(&self, args: &[&str]) -> Result<tokio::process::Command> {
        let mut command = self.cluster.command(paths::binary("olm-operator")?);
        command
            .args(args)
            .args(["-n", &self.namespace, "--kubeconfig"])
            .arg(self.cluster.kubeconfig_for(&self.name())?);
        command.stdin(Stdio::null());
        Ok(command)
    }

    async fn run(&self, args: &[&str]) -> Result<Run> {
        self.finish(self.command(args)?).await
    }

    async fn finish(&self, mut command: tokio::process::Command) -> Result<Run> {
        let mut audit = self.cluster.audit(&self.name())?;
        let output = command.output().await?;
        let writes = audit.take()?.only(|request| request.is_write() && !request.uri.contains("dryRun=All"));
        Ok(Run { writes, ..output.into() })
    }

    fn name(&self) -> String {
        format!("user-of-{}", self.namespace)
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let text = format!("{stdout}{}", String::from_utf8_lossy(&output.stderr));
        Self { status: output.status.code(), stdout, text, writes: Requests::default() }
    }
}

impl Run {
    /// Asserts the exit status, and that each of these was printed.
    #[track_caller]
    fn ends(self, status: i32, saying: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.text);
        for words in saying {
            assert!(self.text.contains(words), "no {words:?} in:\n{}", self.text);
        }
        self
    }

    #[track_caller]
    fn succeeds(self) -> Self {
        self.ends(0, &[])
    }

    #[track_caller]
    fn without_writing(self) {
        assert_eq!(self.writes.count(), 0, "{}\n{}", self.writes, self.text);
    }
}

fn example(version: &str) -> String {
    paths::workspace("deploy/examples/hello-operator").join(version).display().to_string()
}

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "placeholder"}, "data": {"a": "b"}})
}

fn widget(app: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{app}.example.com/v1"), "kind": "Widget", "metadata": {"name": "one"}, "spec": spec})
}
