//! `status --outdated`: the Subscriptions whose channel has a newer version, whatever holds that version back.

use std::collections::BTreeMap;

use anyhow::Result;
use kube::ResourceExt;
use olm_api::subscription::{ConditionType, Options, Subscription};
use olm_install::Installed;
use serde::Serialize;
use serde_json::json;
use versions::Version;

use crate::catalog::{Loaded, served};
use crate::cluster::Cluster;
use crate::terminal::{self, Format, Tone};

#[derive(Serialize)]
struct Line {
    namespace: String,
    name: String,
    package: String,
    channel: String,
    installed: String,
    latest: String,
    pin: Option<String>,
    /// The reason and the message of `UpgradeWithheld`.
    reason: Option<String>,
    message: Option<String>,
}

pub async fn run(
    mut cluster: Cluster,
    namespace: Option<&str>,
    name: Option<&str>,
    format: Option<Format>,
) -> Result<()> {
    let mut subscriptions = super::list(&cluster, namespace).await?;
    subscriptions.retain(|subscription| super::is_meant(subscription, name));
    let operators = crate::installed::list(&cluster, namespace).await?;
    let operators: BTreeMap<_, _> =
        operators.iter().map(|it| ((it.namespace.as_str(), it.name.as_str()), it)).collect();
    let mut catalogs = Vec::new();
    let mut catalogs_are_of = None;
    let mut lines = Vec::new();
    for subscription in &subscriptions {
        let Some(status) = &subscription.status else { continue };
        let namespace = subscription.metadata.namespace.as_deref().unwrap_or_default();
        // The status follows a new CSV only once that CSV's plan has finished.
        let mut names = [&status.installed_csv, &status.current_csv].into_iter();
        let Some(installed) = names.find_map(|name| operators.get(&(namespace, name.as_str()))) else { continue };
        let mut latest = status.latest_version.as_ref().and_then(|version| version.parse().ok());
        // Upstream's CRD has no place for the latest version, and upstream's catalog operator does not write it.
        if status.observed_generation.is_none() {
            if catalogs_are_of.replace(namespace) != Some(namespace) {
                cluster.namespace = namespace.into();
                catalogs = served::load(&cluster).await?;
            }
            latest = latest_in(&catalogs, subscription);
        }
        if let Some(latest) =
            latest.filter(|latest| versions::parse_lenient(&installed.csv.spec.version).is_ok_and(|it| *latest > it))
        {
            lines.push(line(subscription, installed, latest.to_string()));
        }
    }
    match format {
        Some(format) => format.print(&json!({"subscriptions": lines}))?,
        None if lines.is_empty() => terminal::print("No Subscription has a newer version in its channel."),
        None => print(&lines),
    }
    Ok(())
}

fn latest_in(catalogs: &[Loaded], subscription: &Subscription) -> Option<Version> {
    let spec = &subscription.spec;
    let is_its = |it: &&Loaded| it.name == spec.source && it.namespace.as_ref() == Some(&spec.source_namespace);
    let package = catalogs.iter().find(is_its)?.catalog.package(&spec.name)?;
    let channel = package.channel(if spec.channel.is_empty() { package.default_channel() } else { &spec.channel })?;
    channel.entries().iter().filter_map(|entry| package.bundle_of(entry).version()).max().cloned()
}

fn line(subscription: &Subscription, installed: &Installed, latest: String) -> Line {
    let withheld = subscription.condition(ConditionType::UpgradeWithheld);
    Line {
        namespace: installed.namespace.clone(),
        name: subscription.name_any(),
        package: subscription.spec.name.clone(),
        channel: subscription.spec.channel.clone(),
        installed: installed.csv.spec.version.clone(),
        latest,
        pin: Options::of(subscription).pin,
        reason: withheld.map(|condition| condition.reason.clone()),
        message: withheld.map(|condition| condition.message.clone()),
    }
}

fn print(lines: &[Line]) {
    let header = ["NAMESPACE", "SUBSCRIPTION", "CHANNEL", "INSTALLED", "LATEST", "PIN", "HELD BY"];
    let mut rows = vec![header.map(|title| (Tone::Heading, title.to_owned())).to_vec()];
    for line in lines {
        let [pin, reason] = [&line.pin, &line.reason].map(|text| text.clone().unwrap_or_default());
        let cells = [&line.namespace, &line.name, &line.channel, &line.installed, &line.latest, &pin, &reason];
        rows.push(cells.into_iter().map(|cell| (Tone::Plain, cell.clone())).collect());
    }
    terminal::print_table("", &rows);
}
