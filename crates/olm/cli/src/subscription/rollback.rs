//! `rollback` and `upgrade --retry`. Each sets an option that the controller acts on and then removes.

use anyhow::{Context, Result};
use kube::ResourceExt;
use olm_api::csv::Phase;
use olm_api::subscription::{History, OptionKey, Options, Subscription};
use olm_install::ObjectId;

use crate::cluster::{Cluster, Connection};
use crate::failure::{Exit, Failure};
use crate::terminal::{self, Tone};
use crate::waiting::{Patience, Seen};

pub const EXAMPLES: &str = "Examples:
  olm-operator rollback shop-operator -n shop
  olm-operator rollback shop-operator -n shop --yes";

/// The arguments of `rollback`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A Subscription or its package
    name: String,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let cluster = &args.connection.open().await?;
    let subscription = super::find(cluster, &args.name).await?;
    let id = &super::id(&subscription);
    let bad = subscription.status.as_ref().map_or("", |status| &status.installed_csv);
    let history = history_of(&subscription)?;
    let Some(good) = history.last_good(bad) else {
        let advice = "`install PACKAGE --version V --allow-downgrade` goes back to a version of the catalog";
        let headline = format!("{id} knows of no earlier version that has run");
        return Err(Failure::new(Exit::Refused, headline).because([advice.to_owned()]));
    };
    terminal::print_parts(&[(Tone::Heading, &format!("Going back from {bad} to {}.", good.csv))]);
    terminal::print("  What the newer version has done to its own data is not undone.");
    if !args.yes && !terminal::confirm("Go back?").await {
        return Err(Failure::new(Exit::Refused, "not confirmed, so nothing was changed; --yes answers the question"));
    }
    super::set_option(cluster, id, OptionKey::Rollback, bad).await?;
    let outcome = args.patience.start().wait(async || look(cluster, id, bad, &good.csv).await).await?;
    outcome.map_err(|refusal| Failure::new(Exit::Refused, format!("{bad} cannot be undone")).because([refusal]))?;
    let retry = format!("`olm-operator upgrade {} --retry -n {}`", subscription.name_any(), cluster.namespace);
    let text = format!(" {} is running again; {retry} tries {bad} once more", good.csv);
    terminal::print_parts(&[(Tone::Good, "Succeeded:"), (Tone::Plain, &text)]);
    Ok(())
}

/// The inner error is the controller's refusal.
async fn look(cluster: &Cluster, id: &ObjectId, bad: &str, good: &str) -> Result<Seen<Result<(), String>>> {
    let subscription = super::read(cluster, id).await?;
    let options = Options::of(&subscription);
    if let Some(mistake) = options.mistakes.into_iter().next() {
        return Ok(Seen::Waiting(mistake));
    }
    if options.rollback.is_some() {
        return Ok(Seen::Waiting(format!("{id} waits for the catalog role")));
    }
    let history = history_of(&subscription)?;
    let undone = history.undone().find(|(run, _)| run.csv == bad);
    if let Some(refusal) = undone.and_then(|(_, undone)| undone.refusal.clone()) {
        return Ok(Seen::Done(Err(refusal)));
    }
    let installed = crate::installed::list(cluster, Some(&cluster.namespace)).await?;
    let runs = installed.iter().any(|operator| operator.name == good && operator.csv.phase() == Phase::Succeeded);
    if runs && installed.iter().all(|operator| operator.name != bad) {
        return Ok(Seen::Done(Ok(())));
    }
    Ok(Seen::Waiting(format!("{good} is being installed")))
}

/// Has the version that was last undone tried again, and waits for what comes of that.
pub async fn retry(cluster: &Cluster, name: &str, patience: Patience) -> Result<(), Failure> {
    let subscription = super::find(cluster, name).await?;
    let id = super::id(&subscription);
    let history = history_of(&subscription)?;
    let Some((run, _)) = history.undone().find(|(_, undone)| undone.refusal.is_none()) else {
        return Err(Failure::new(Exit::Refused, format!("no version of {id} has been rolled back")));
    };
    super::set_option(cluster, &id, OptionKey::RetryUpgrade, &run.csv).await?;
    terminal::print_parts(&[(Tone::Heading, &format!("Trying {} again.", run.csv))]);
    super::settle(cluster, &subscription, None, patience.start()).await
}

pub(super) fn history_of(subscription: &Subscription) -> Result<History> {
    History::of(subscription).with_context(|| format!("the history of {} cannot be read", super::id(subscription)))
}
