//! `diff` and `upgrade`: show what the waiting InstallPlans would change, and approve them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use kube::ResourceExt;
use olm_api::{
    install_plan::InstallPlan,
    subscription::{ConditionType, Reason, Subscription},
};
use olm_install::{Api, Object};
use serde::Serialize;
use serde_json::json;

use super::{
    changes::{Changes, markdown_text},
    is_meant,
};
use crate::catalog::compare::{self, Comparison, Versions};
use crate::cluster::{Cluster, Connection, Mode};
use crate::failure::{Exit, Failure};
use crate::terminal::{self, Format, Tone};
use crate::waiting::Patience;

pub const DIFF_EXAMPLES: &str = "Examples:
  olm-operator diff -n shop
  olm-operator diff -A -o json
  olm-operator diff shop-operator --catalog ./catalog --from 1.0.0 --to 1.2.0 -o markdown";
pub const UPGRADE_EXAMPLES: &str = "Examples:
  olm-operator upgrade -n shop
  olm-operator upgrade shop-operator -n shop --yes
  olm-operator upgrade shop-operator -n shop --retry";

/// The arguments of `diff`.
#[derive(Debug, clap::Args)]
pub struct DiffArgs {
    /// A Subscription or its package [default: all in the namespace]. With --from, a PACKAGE or PACKAGE/CHANNEL
    name: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Print the result for a program to read, or for a pull request
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<DiffFormat>,
    #[command(flatten)]
    versions: Versions,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum DiffFormat {
    Json,
    Yaml,
    Markdown,
}

/// The arguments of `upgrade`.
#[derive(Debug, clap::Args)]
pub struct UpgradeArgs {
    /// A Subscription or its package [default: all in the namespace]
    name: Option<String>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Try the version that was rolled back once more
    #[arg(long, requires = "name")]
    retry: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    connection: Connection,
}

/// One plan that waits for approval.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Waiting {
    namespace: String,
    install_plan: String,
    changes: Vec<Changes>,
    /// What the controller has to say of it, where that is more than the changes.
    notes: Vec<String>,
    #[serde(skip)]
    plan: Object,
    #[serde(skip)]
    subscriptions: Vec<Subscription>,
}

pub async fn diff(args: &DiffArgs) -> Result<(), Failure> {
    if let Some(package) = args.name.as_deref().filter(|_| args.versions.from.is_some()) {
        return print_comparison(&compare::compare(package, &args.versions).await?, args.output);
    }
    let mut cluster = args.connection.open().await?;
    let name = args.name.as_deref();
    let mut place = format!("namespace {}", cluster.namespace);
    let mut namespaces = BTreeSet::from([cluster.namespace.clone()]);
    if args.all_namespaces {
        place = "any namespace".into();
        let subscriptions = super::list(&cluster, None).await?;
        namespaces = subscriptions.iter().filter(|it| is_meant(it, name)).filter_map(ResourceExt::namespace).collect();
    }
    let mut all = Vec::new();
    for namespace in namespaces {
        cluster.namespace = namespace;
        all.extend(waiting(&cluster, name).await?);
    }
    match args.output {
        Some(DiffFormat::Json) => Format::Json.print(&json!({"plans": all}))?,
        Some(DiffFormat::Yaml) => Format::Yaml.print(&json!({"plans": all}))?,
        Some(DiffFormat::Markdown) if !all.is_empty() => all.iter().for_each(print_markdown),
        Some(DiffFormat::Markdown) | None => print(&all, &place),
    }
    Ok(())
}

fn print_comparison(comparison: &Comparison, format: Option<DiffFormat>) -> Result<(), Failure> {
    let Comparison { overall, steps } = comparison;
    if steps.is_empty() && overall.from.as_ref() != Some(&overall.to) {
        terminal::warn(format_args!("no upgrades lead to {}, so only the two versions are compared", overall.to));
    }
    // A right that one step gains and a later one loses shows only in the steps.
    let sections = [overall].into_iter().chain(steps.iter().filter(|_| steps.len() > 1));
    match format {
        Some(DiffFormat::Json) => Format::Json.print(comparison)?,
        Some(DiffFormat::Yaml) => Format::Yaml.print(comparison)?,
        Some(DiffFormat::Markdown) => sections.for_each(Changes::print_markdown),
        None => sections.for_each(Changes::print),
    }
    Ok(())
}

pub async fn upgrade(args: &UpgradeArgs) -> Result<(), Failure> {
    let cluster = args.connection.open().await?;
    if let Some(name) = args.name.as_deref().filter(|_| args.retry) {
        return super::rollback::retry(&cluster, name, args.patience).await;
    }
    let all = waiting(&cluster, args.name.as_deref()).await?;
    print(&all, &format!("namespace {}", cluster.namespace));
    if !all.is_empty() && !args.yes && !terminal::confirm("Approve?").await {
        return Err(Failure::new(Exit::Refused, "not confirmed, so nothing was approved; --yes answers the question"));
    }
    for Waiting { install_plan, plan, subscriptions, .. } in &all {
        // What is approved must be what was shown.
        let patch =
            json!({"metadata": {"resourceVersion": plan.metadata.resource_version}, "spec": {"approved": true}});
        cluster.merge(&plan.id(), &patch, Mode::Real).await?;
        terminal::print(format_args!("  approved  {}", plan.id()));
        for subscription in subscriptions {
            super::settle(&cluster, subscription, Some(install_plan), args.patience.start()).await?;
        }
    }
    Ok(())
}

async fn waiting(cluster: &Cluster, name: Option<&str>) -> Result<Vec<Waiting>, Failure> {
    let mut subscriptions = super::list(cluster, Some(&cluster.namespace)).await?;
    subscriptions.retain(|it| is_meant(it, name));
    if let Some(name) = name
        && subscriptions.is_empty()
    {
        let message =
            format!("namespace {} has no Subscription to {name}; `install` upgrades a bundle", cluster.namespace);
        return Err(Failure::new(Exit::Failed, message));
    }
    let mut by_plan = BTreeMap::<String, Vec<_>>::new();
    for subscription in subscriptions {
        match (subscription.waiting_plan(), subscription.condition(ConditionType::UpgradeWithheld)) {
            (Some(plan), _) => by_plan.entry(plan.into()).or_default().push(subscription),
            (None, Some(withheld)) => terminal::warn(&withheld.message),
            (None, None) => {}
        }
    }
    let mut all = Vec::new();
    for (install_plan, subscriptions) in by_plan {
        let id = Api::of::<InstallPlan>().named(Some(&cluster.namespace), &install_plan);
        let Some(plan) = cluster.get_part(&id, &["metadata.resourceVersion", "spec", "status"]).await? else {
            continue;
        };
        let changes = changes(cluster, &plan).await.unwrap_or_else(|error| {
            terminal::warn(format_args!("only the controller's summary of {id} is shown: {error:#}"));
            Vec::new()
        });
        let reviews = subscriptions.iter().filter_map(|it| it.condition(ConditionType::InstallPlanReview));
        let notes = reviews
            .filter(|it| it.known_reason() == Some(Reason::Warnings) || changes.is_empty())
            .map(|it| it.message.clone())
            .collect();
        all.push(Waiting { namespace: cluster.namespace.clone(), install_plan, changes, notes, plan, subscriptions });
    }
    Ok(all)
}

async fn changes(cluster: &Cluster, plan: &Object) -> Result<Vec<Changes>> {
    let mut all = Vec::new();
    for bundle in
        olm_subscription_controller::bundles_of(cluster.client.clone(), &serde_json::from_value(json!(plan))?).await?
    {
        all.push(Changes::of(cluster, &bundle, &bundle.csv.spec.replaces).await?);
    }
    Ok(all)
}

fn print(all: &[Waiting], place: &str) {
    if all.is_empty() {
        terminal::print(format_args!("No plan waits for approval in {place}."));
    }
    for waiting in all {
        terminal::print_parts(&[(Tone::Heading, &format!("{} waits for approval.", waiting.plan.id()))]);
        waiting.changes.iter().for_each(Changes::print);
        waiting.notes.iter().for_each(terminal::warn);
    }
}

fn print_markdown(waiting: &Waiting) {
    terminal::print(format_args!("## {} waits for approval", markdown_text(&waiting.plan.id().to_string())));
    terminal::print("");
    waiting.changes.iter().for_each(Changes::print_markdown);
    for note in &waiting.notes {
        terminal::print(format_args!("> Note: {}", markdown_text(note)));
        terminal::print("");
    }
}
