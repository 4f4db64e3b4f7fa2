//! The catalog and packages roles. Each test has a cluster of its own, on which its scenarios run side by side.

mod command_line;
mod faults;
mod manual;
mod options;
mod packages;
mod safety;
mod signatures;
mod sources;
mod subscriptions;
mod unattended;

use std::net::Ipv4Addr;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::catalog::{Bundle, Registry};
use testbed::{Cluster, Operator, Workloads, condition, eventually, kind, text};

/// A cluster with all roles, and a registry.
struct Site {
    cluster: Cluster,
    registry: Registry,
    operator: Operator,
}

/// One app, with a namespace and a CatalogSource of its own.
struct App<'a> {
    cluster: &'a Cluster,
    registry: &'a Registry,
    name: &'a str,
}

impl Site {
    async fn start() -> Result<Self> {
        let cluster = Cluster::start_for_packages(Workloads::StatusOnly).await?;
        let (registry, operator) =
            tokio::try_join!(cluster.registry(Ipv4Addr::LOCALHOST), cluster.start_all_roles(None))?;
        Ok(Self { cluster, registry, operator })
    }

    /// Makes the app's namespace and group, and offers these bundles there.
    async fn app<'a>(&'a self, name: &'a str, bundles: &[Bundle]) -> Result<App<'a>> {
        let app = App { cluster: &self.cluster, registry: &self.registry, name };
        self.cluster.namespace_with_group(name, json!({"targetNamespaces": [name]})).await?;
        app.publish(bundles).await?;
        Ok(app)
    }
}

impl App<'_> {
    /// Returns once the source has read the new catalog. Each catalog is a new image, so no poll is needed.
    async fn publish(&self, bundles: &[Bundle]) -> Result<()> {
        let image = self.registry.publish(&format!("{}-{}", self.name, fastrand::u32(..)), bundles).await?;
        self.cluster.source(self.name, "main", json!({"image": image})).await?;
        let is_read = |source: &Value| {
            let connection = &source["status"]["connectionState"];
            connection["address"] == image && connection["lastObservedState"] == "READY"
        };
        self.cluster.wait_for(kind::CATALOG_SOURCE, self.name, "main", is_read).await.map(drop)
    }

    /// Creates or replaces the Subscription to a package. `options` are annotations, less `steward.dev/`.
    async fn subscribe(&self, package: &str, mut spec: Value, options: &[(&str, &str)]) -> Result<()> {
        spec["sourceNamespace"] = json!(self.name);
        let annotations: Value = options.iter().map(|(key, value)| (format!("steward.dev/{key}"), *value)).collect();
        self.cluster
            .subscribe(self.name, package, json!({"metadata": {"annotations": annotations}, "spec": spec}))
            .await
    }

    /// Gives the app's group a ServiceAccount, and waits until the group's status has it.
    async fn scope_to(&self, account: &str) -> Result<()> {
        let scope = json!({"spec": {"serviceAccountName": account}});
        self.cluster.patch(kind::OPERATOR_GROUP, self.name, "group", scope).await?;
        let is_scoped = |group: &Value| group["status"]["serviceAccountRef"].is_object();
        self.cluster.wait_for(kind::OPERATOR_GROUP, self.name, "group", is_scoped).await.map(drop)
    }

    async fn runs(&self, package: &str, version: &str) -> Result<Value> {
        self.cluster.wait_ready(self.name, package, version).await
    }

    /// Waits until this version runs, and is the namespace's only CSV.
    async fn runs_alone(&self, package: &str, version: &str) -> Result<()> {
        self.runs(package, version).await?;
        eventually("one CSV", async || {
            let names = self.names(kind::CSV).await?;
            ensure!(names == [format!("{package}.v{version}")], "{names:?}");
            Ok(())
        })
        .await
    }

    /// Waits until a condition of a Subscription has these words in its message, and returns the Subscription.
    async fn says(&self, package: &str, type_: &str, words: &str) -> Result<Value> {
        self.cluster
            .wait_for(kind::SUBSCRIPTION, self.name, package, |it| {
                text(condition(it, type_), "/message").contains(words)
            })
            .await
    }

    /// Waits until a Subscription's plan for this version needs approval, and returns the plan's name.
    async fn waiting_plan(&self, package: &str, version: &str) -> Result<String> {
        let waits = |it: &Value| {
            it["status"]["currentCSV"] == format!("{package}.v{version}")
                && condition(it, "InstallPlanPending")["reason"] == "RequiresApproval"
        };
        let subscription = self.cluster.wait_for(kind::SUBSCRIPTION, self.name, package, waits).await?;
        Ok(text(&subscription, "/status/installPlanRef/name").to_owned())
    }

    async fn approve(&self, plan: &str) -> Result<()> {
        self.cluster.patch(kind::INSTALL_PLAN, self.name, plan, json!({"spec": {"approved": true}})).await.map(drop)
    }

    async fn names(&self, kind: testbed::Kind<'_>) -> Result<Vec<String>> {
        let objects = self.cluster.list(kind, self.name, "!olm.copiedFrom").await?;
        Ok(objects.iter().map(|object| text(object, "/metadata/name").to_owned()).collect())
    }
}

fn manual_approval() -> Value {
    json!({"installPlanApproval": "Manual"})
}

/// These versions of one app.
fn chain(app: &str, versions: &[&str]) -> Vec<Bundle> {
    versions.iter().map(|version| testbed::catalog::bundle(app, version)).collect()
}

fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}
