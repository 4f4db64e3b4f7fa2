//! `resolve`: what some Subscriptions would install or upgrade, and why.

use olm_catalog::Keep;
use olm_resolve::{Install, Resolution};

use super::question::Question;
use crate::failure::{Exit, Failure};
use crate::terminal::{self, Format, Tone};

pub const EXAMPLES: &str = "Examples:
  olm-operator resolve shop-operator/stable --catalog ./catalog
  olm-operator resolve -f subscriptions.yaml --catalog olm/main=registry.example/catalog:v1
  kubectl get sub,csv,og -n shop -o json | olm-operator resolve -f - --catalog ./catalog";

/// The arguments of `resolve`.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    question: Question,
    /// Print the result for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let (request, assumptions) = args.question.request(Keep::Graph).await?;
    let mut resolution = olm_resolve::resolve(&request);
    resolution.warnings.extend(assumptions);
    match args.output {
        Some(format) => format.print(&resolution)?,
        None => print(&resolution),
    }
    fail_if_blocked(&resolution)
}

pub(super) fn fail_if_blocked(resolution: &Resolution) -> Result<(), Failure> {
    if resolution.blocked.is_empty() {
        return Ok(());
    }
    let causes = resolution.blocked.iter().map(|blocked| format!("{}: {}", blocked.subscription, blocked.message));
    Err(Failure::new(Exit::Refused, format!("{} Subscription(s) are blocked", resolution.blocked.len()))
        .because(causes))
}

fn print(resolution: &Resolution) {
    resolution.warnings.iter().for_each(terminal::warn);
    if resolution.install.is_empty() {
        terminal::print("nothing to install or upgrade");
    } else {
        let mut rows = vec![["BUNDLE", "CHANNEL", "CATALOG", "WHY"].map(|it| (Tone::Heading, it.to_owned())).to_vec()];
        for install in &resolution.install {
            let cells = [install.bundle.clone(), install.channel.clone(), install.catalog.to_string(), why(install)];
            rows.push(cells.map(|cell| (Tone::Plain, cell)).to_vec());
        }
        terminal::print_table("", &rows);
    }
    for adopted in &resolution.adopted {
        let text = format!("subscription {} takes over the installed {}", adopted.subscription, adopted.csv);
        terminal::print_parts(&[(Tone::Good, "adopted: "), (Tone::Plain, &text)]);
    }
    for withheld in &resolution.withheld {
        let text =
            format!("subscription {} does not get {}: {}", withheld.subscription, withheld.bundle, withheld.message);
        terminal::print_parts(&[(Tone::Waiting, "withheld: "), (Tone::Plain, &text)]);
    }
}

fn why(install: &Install) -> String {
    let subscriptions = install.subscriptions.join(", ");
    match (&install.needed_by, &install.replaces) {
        (Some(needed_by), _) => format!("{} needs {}", needed_by.bundle, needed_by.requirement),
        (None, Some(replaced)) if install.is_upgrade => format!("subscription {subscriptions} upgrades {replaced}"),
        (None, _) => format!("subscription {subscriptions}"),
    }
}
