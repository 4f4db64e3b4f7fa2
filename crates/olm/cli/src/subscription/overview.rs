//! The part of `status` that is about Subscriptions and their catalogs.

use std::collections::BTreeSet;

use anyhow::Result;
use kube::ResourceExt;
use olm_api::catalog_source::{CATALOG_UNAVAILABLE, CatalogSource, ConnectionState, POLL_FAILED};
use olm_api::install_plan::Approval;
use olm_api::subscription::{ConditionType, Options, Reason, Subscription};
use serde::Serialize;

use super::NOT_SERVED;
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
    let manual = subscriptions.iter().filter(|it| Options::of(it).approval == Approval::Manual);
    let manual_namespaces: BTreeSet<_> = manual.map(ResourceExt::namespace).collect();
    subscriptions.retain(|it| super::is_meant(it, name));
    let mut sources = Vec::new();
    let namespaces: BTreeSet<_> = subscriptions.iter().map(|it| it.spec.source_namespace.as_str()).collect();
    for namespace in namespaces.into_iter().filter(|namespace| olm_api::validity::is_dns_label(namespace)) {
        // A tenant may not read global CatalogSources, but the Subscription's conditions also report a dead source.
        sources.extend(
            unless_forbidden(cluster.list::<CatalogSource>(Some(namespace), &["status"]).await)?.unwrap_or_default(),
        );
    }
    let mut lines = Vec::new();
    for subscription in &subscriptions {
        let mut line = line(subscription, &sources);
        // Upstream makes a whole namespace Manual, and people have come to rely on that.
        let is_automatic = Options::of(subscription).approval == Approval::Automatic;
        if is_automatic && manual_namespaces.contains(&subscription.namespace()) {
            line.notes.push("it upgrades by itself, although another Subscription of its namespace is Manual".into());
        }
        lines.push(line);
    }
    Ok(lines)
}

fn line(subscription: &Subscription, sources: &[CatalogSource]) -> Line {
    let spec = &subscription.spec;
    let status = subscription.status.clone().unwrap_or_default();
    let waiting_plan = subscription.waiting_plan();
    let catalog = format!("{}/{}", spec.source_namespace, spec.source);
    let mut notes = notes(subscription);
    let is_its =
        |it: &&CatalogSource| it.name_any() == spec.source && it.namespace().as_ref() == Some(&spec.source_namespace);
    if let Some(trouble) = sources.iter().find(is_its).and_then(source_trouble) {
        notes.push(format!("catalog {catalog} does not answer: {trouble}"));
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
        pin: Options::of(subscription).pin,
        ready: subscription.condition(ConditionType::Ready).map(|ready| ready.is_true()),
        notes,
    }
}

/// What the conditions say that a person should know. Their messages give the next step.
fn notes(subscription: &Subscription) -> Vec<String> {
    if subscription.status.is_none() {
        return vec![NOT_SERVED.to_owned()];
    }
    let mut notes = Vec::<String>::new();
    if let Some(plan) = subscription.waiting_plan() {
        notes.push(format!(
            "InstallPlan {plan} waits for approval; `diff` shows what it changes, and `upgrade` gives it"
        ));
    }
    let unready = subscription.condition(ConditionType::Ready).filter(|ready| !ready.is_true());
    let others = [
        ConditionType::ResolutionFailed,
        ConditionType::BundleUnpackFailed,
        ConditionType::RolledBack,
        ConditionType::UpgradeWithheld,
        ConditionType::DeniedVersionRunning,
        ConditionType::UninstallBlocked,
        ConditionType::ObjectsLeftOut,
        ConditionType::UnknownOptions,
    ];
    for condition in unready.into_iter().chain(others.into_iter().filter_map(|type_| subscription.condition(type_))) {
        let is_said = notes.iter().any(|note| note.contains(&condition.message));
        let is_the_wait =
            condition.has_type(ConditionType::Ready) && condition.known_reason() == Some(Reason::RequiresApproval);
        if !is_said && !is_the_wait {
            notes.push(condition.message.clone());
        }
    }
    if let Some(deprecated) = subscription.condition(ConditionType::Deprecated) {
        notes.push(format!("deprecated: {}", deprecated.message.trim_end()));
    }
    notes
}

fn source_trouble(source: &CatalogSource) -> Option<&str> {
    let status = source.status.as_ref()?;
    let is_down = status.connection_state.as_ref().is_none_or(|it| it.last_observed_state != ConnectionState::Ready);
    let trouble = status.conditions.iter().find(|it| [CATALOG_UNAVAILABLE, POLL_FAILED].contains(&it.type_.as_str()));
    trouble.map(|condition| condition.message.as_str()).or(is_down.then_some(&status.message))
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
