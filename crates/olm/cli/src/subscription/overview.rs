//! The part of `status` that is about Subscriptions and their catalogs.

use std::collections::BTreeSet;

use anyhow::Result;
use kube::ResourceExt;
use olm_api::catalog_source::{CatalogSource, ConnectionState};
use olm_api::{names, subscription::Subscription};
use serde::Serialize;

use super::{NOT_SERVED, condition, waiting_plan};
use crate::cluster::{Cluster, unless_forbidden};
use crate::terminal::{self, Tone};

/// One Subscription in a line.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    namespace: String,
    name: String,
    package: String,
    channel: String,
    catalog: String,
    installed: String,
    /// The CSV that a waiting plan would install.
    update: Option<String>,
    waiting_plan: Option<String>,
    pin: Option<String>,
    /// None where upstream's catalog operator serves it, or nothing does.
    ready: Option<bool>,
    notes: Vec<String>,
}

/// The Subscriptions of one namespace or of all, or those with this name or package.
pub async fn lines(cluster: &Cluster, namespace: Option<&str>, name: Option<&str>) -> Result<Vec<Line>> {
    let Some(mut subscriptions) = unless_forbidden(super::list(cluster, namespace).await)? else {
        terminal::warn("Subscriptions are left out, since you may not read them");
        return Ok(Vec::new());
    };
    subscriptions.retain(|it| name.is_none_or(|name| it.name_any() == name || it.spec.name == name));
    let mut sources = Vec::new();
    let namespaces: BTreeSet<_> = subscriptions.iter().map(|it| it.spec.source_namespace.as_str()).collect();
    for namespace in namespaces.into_iter().filter(|namespace| olm_api::validity::is_dns_label(namespace)) {
        // A tenant may not read the global ones. Its Subscription says so too if its own source is down.
        sources.extend(
            unless_forbidden(cluster.list::<CatalogSource>(Some(namespace), &["status"]).await)?.unwrap_or_default(),
        );
    }
    Ok(subscriptions.iter().map(|subscription| line(subscription, &sources)).collect())
}

fn line(subscription: &Subscription, sources: &[CatalogSource]) -> Line {
    let (spec, status) = (&subscription.spec, subscription.status.clone().unwrap_or_default());
    let (ready, waiting_plan) = (condition(subscription, "Ready"), waiting_plan(subscription));
    let catalog = format!("{}/{}", spec.source_namespace, spec.source);

    let mut notes = Vec::new();
    if subscription.status.is_none() {
        notes.push(NOT_SERVED.to_owned());
    }
    match (waiting_plan, ready.filter(|ready| ready.status != "True")) {
        (Some(plan), _) => notes.push(format!("InstallPlan {plan} waits for approval; `diff` shows what it changes")),
        (None, Some(ready)) => notes.push(ready.message.clone()),
        (None, None) => notes.extend(condition(subscription, "ResolutionFailed").map(|it| it.message.clone())),
    }
    notes.extend(condition(subscription, "UpgradeWithheld").map(|it| it.message.clone()));
    notes.extend(condition(subscription, "Deprecated").map(|it| format!("deprecated: {}", it.message.trim_end())));
    let is_its =
        |it: &&CatalogSource| it.name_any() == spec.source && it.namespace().as_ref() == Some(&spec.source_namespace);
    if let Some(source) = sources.iter().find(is_its).and_then(|source| source.status.as_ref()) {
        let is_down =
            source.connection_state.as_ref().is_none_or(|it| it.last_observed_state != ConnectionState::Ready);
        let trouble =
            source.conditions.iter().find(|it| matches!(it.type_.as_str(), "CatalogUnavailable" | "PollFailed"));
        if is_down || trouble.is_some() {
            notes.push(format!(
                "catalog {catalog} does not answer: {}",
                trouble.map_or(&source.message, |it| &it.message)
            ));
        }
    }
    Line {
        namespace: subscription.namespace().unwrap_or_default(),
        name: subscription.name_any(),
        package: spec.name.clone(),
        channel: spec.channel.clone(),
        catalog,
        update: waiting_plan.and(Some(status.current_csv)),
        installed: status.installed_csv,
        waiting_plan: waiting_plan.map(str::to_owned),
        pin: subscription.annotations().get(names::VERSION).cloned(),
        ready: ready.map(|ready| ready.status == "True"),
        notes,
    }
}

pub fn print(lines: &[Line], with_namespace: bool) {
    if lines.is_empty() {
        return;
    }
    let header = ["NAMESPACE", "SUBSCRIPTION", "CATALOG", "CHANNEL", "PIN", "INSTALLED", "UPDATE", "READY"];
    let mut rows = vec![header.map(|title| (Tone::Heading, title.to_owned())).to_vec()];
    for line in lines {
        let [pin, update] = [&line.pin, &line.update].map(|text| text.clone().unwrap_or_default());
        let cells = [&line.namespace, &line.name, &line.catalog, &line.channel, &pin, &line.installed, &update];
        let (tone, ready) = line
            .ready
            .map_or((Tone::Plain, "unknown"), |is| if is { (Tone::Good, "yes") } else { (Tone::Waiting, "no") });
        rows.push(cells.into_iter().map(|cell| (Tone::Plain, cell.clone())).chain([(tone, ready.into())]).collect());
    }
    terminal::print("");
    terminal::print_table("", &rows.iter().map(|row| row[usize::from(!with_namespace)..].to_vec()).collect::<Vec<_>>());
    for line in lines {
        let name = if with_namespace { format!("{}/{}", line.namespace, line.name) } else { line.name.clone() };
        line.notes.iter().for_each(|note| terminal::print(format_args!("  {name}: {note}")));
    }
}
