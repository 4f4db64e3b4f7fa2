//! `dns-status-operator` against a real API server, with DNS servers on loopback.

mod agents;
mod check;
mod explain;
mod openshift;
mod report;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Cluster, Kind, condition, eventually, kind, text};

/// The last time that the API server stores.
const FAR: &str = "9999-12-31T23:59:59Z";

/// The cluster-scoped object that a profile reports in.
#[derive(Clone, Copy)]
struct Subject<'a>(&'a Cluster, Kind<'static>, &'static str);

impl Subject<'_> {
    /// Waits for a condition to have this status and reason, and gives its message.
    async fn says(self, type_: &str, status: &str, reason: &str) -> Result<String> {
        let holds = |object: &Value| {
            let found = condition(object, type_);
            found["status"] == status && found["reason"] == reason
        };
        Ok(text(condition(&self.wait(holds).await?, type_), "/message").to_owned())
    }

    async fn wait(self, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        self.0.wait_for(self.1, "", self.2, holds).await
    }

    async fn has_event(self, reason: &str, words: &str) -> Result<()> {
        eventually(&format!("an Event {reason} with {words:?}"), async || {
            let events = self.0.list(kind::EVENT, "default", "").await?;
            let fits = |event: &Value| {
                event["involvedObject"]["name"] == self.2
                    && event["reason"] == reason
                    && text(event, "/message").contains(words)
            };
            ensure!(events.iter().any(fits), "there are {}", json!(events));
            Ok(())
        })
        .await
    }
}

fn version<'a>(object: &'a Value, name: &str) -> &'a str {
    let entry = testbed::items(object, "/status/versions").iter().find(|entry| entry["name"] == name);
    entry.map_or("", |entry| text(entry, "/version"))
}

/// A hundred changes that mean nothing for DNS.
async fn make_noise(cluster: &Cluster, objects: &[(Kind<'_>, &str, &str)]) -> Result<()> {
    for (count, (kind, namespace, name)) in objects.iter().cycle().take(100).enumerate() {
        cluster.patch(*kind, namespace, name, json!({"metadata": {"labels": {"noise": count.to_string()}}})).await?;
    }
    Ok(())
}
