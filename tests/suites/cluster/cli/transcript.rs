//! The life of one operator, with all that is printed and stored on the way compared with `transcript.txt`.

use std::fmt::Write;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Kind, items, kind, olm, paths, text};

use super::{User, config_map, install::install};

const APP: &str = "golden";
const PRIORITY_CLASS: Kind<'_> = Kind("scheduling.k8s.io/v1", "PriorityClass");

/// One object of each sort that the installer treats in a way of its own.
fn objects() -> Vec<Value> {
    let object = |kind: Kind<'_>, name: &str, mut body: Value| {
        body["apiVersion"] = json!(kind.0);
        body["kind"] = json!(kind.1);
        body["metadata"]["name"] = json!(name);
        body
    };
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    let aggregated = json!({"labels": {"rbac.authorization.k8s.io/aggregate-to-golden": "true"}});
    let subjects = json!([{"kind": "ServiceAccount", "name": APP, "namespace": "placeholder"}]);
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "golden-reader"}, "subjects": subjects});
    let ports = json!([{"name": "webhook", "port": 443}, {"name": "metrics", "port": 8080}]);
    vec![
        olm::crd(APP, &["v1"]),
        config_map("settings"),
        object(kind::SECRET, "password", json!({"stringData": {"word": "open"}})),
        object(kind::SERVICE, "golden-service", json!({"spec": {"ports": ports, "selector": {"app": APP}}})),
        object(kind::SERVICE_ACCOUNT, "default", json!({})),
        object(kind::CLUSTER_ROLE, "golden-reader", json!({"metadata": aggregated, "rules": rules})),
        object(kind::CLUSTER_ROLE_BINDING, "golden-reader", binding),
        object(Kind("console.openshift.io/v1", "ConsoleLink"), APP, json!({"spec": {}})),
        object(PRIORITY_CLASS, APP, json!({"value": 1})),
    ]
}

struct Transcript {
    user: User,
    text: String,
}

impl Transcript {
    fn add(&mut self, title: &str, run: super::Run) -> Result<()> {
        writeln!(self.text, "\n## {title}: exit status {:?}", run.status)?;
        // What is waited for depends on timing.
        for line in run.text.lines().filter(|line| !line.starts_with("  waiting")) {
            writeln!(self.text, "{line}")?;
        }
        Ok(())
    }

    async fn install(&mut self, title: &str, args: &[&str]) -> Result<()> {
        let run = install(&self.user, args).await?;
        self.add(title, run)
    }

    /// Adds what is stored of the objects that the controller does not change afterwards.
    async fn stored(&mut self) -> Result<()> {
        let objects = [
            (kind::CONFIG_MAP, APP, "settings"),
            (kind::SECRET, APP, "password"),
            (kind::CLUSTER_ROLE, "", "golden-reader"),
            (kind::CLUSTER_ROLE_BINDING, "", "golden-reader"),
            (PRIORITY_CLASS, "", APP),
        ];
        for (kind, namespace, name) in objects {
            let Some(mut object) = self.user.cluster.find(kind, namespace, name).await? else { continue };
            let metadata = object["metadata"].take();
            // The garbage collector takes a while to forget a predecessor, which is listed after its successor.
            let owner = items(&metadata, "/ownerReferences").iter().map(|it| text(it, "/name")).max();
            object["metadata"] = json!({"name": name, "labels": metadata["labels"], "annotations": metadata["annotations"], "owner": owner});
            object.sort_all_objects();
            writeln!(self.text, "stored: {object}")?;
        }
        Ok(())
    }
}

#[tokio::test]
async fn what_is_printed_and_stored_is_as_recorded() -> Result<()> {
    let user = User::of(APP).await?;
    let csv = |version| {
        let rules = json!([{"apiGroups": [""], "resources": ["nodes"], "verbs": ["*"], "resourceNames": ["one"]}]);
        olm::csv(APP, version).webhook("MutatingAdmissionWebhook").cluster_rules(rules)
    };
    let objects = objects();
    let first = user.bundle(csv("1.0.0"), &objects)?;
    let second = user.bundle(csv("2.0.0"), &objects[..objects.len() - 1])?;
    let mut transcript = Transcript { user, text: String::new() };

    transcript.install("A first install, rehearsed", &[&first, "--dry-run"]).await?;
    transcript.install("A first install", &[&first]).await?;
    transcript.stored().await?;
    transcript.install("An upgrade, rehearsed", &[&second, "--dry-run"]).await?;
    transcript.install("An upgrade", &[&second]).await?;
    transcript.stored().await?;
    transcript.install("A downgrade", &[&first]).await?;
    let elsewhere = transcript.user.in_namespace("golden-too").run(&["install", &first]).await?;
    transcript.add("A second install", elsewhere)?;
    let removal = transcript.user.run(&["uninstall", APP, "--delete-crds", "--dry-run"]).await?;
    transcript.add("An uninstall, rehearsed", removal)?;

    let recorded = paths::workspace("tests/suites/cluster/cli/transcript.txt");
    let actual = paths::target("testbed")?.join("transcript.txt");
    std::fs::write(&actual, &transcript.text)?;
    let recorded_name = recorded.display();
    let actual_name = actual.display();
    let same = std::fs::read_to_string(&recorded)? == transcript.text;
    assert!(same, "see `diff {recorded_name} {actual_name}`, and copy the second over the first if it is right");
    Ok(())
}
