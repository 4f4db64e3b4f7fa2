//! What the operators serve, against `docs/operating/metrics.md` and against promtool's conventions.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use anyhow::Result;
use testbed::{Node, paths};

/// The type and the label names of each series.
type Catalogue<'a> = BTreeMap<&'a str, (&'a str, BTreeSet<&'a str>)>;

pub fn match_the_docs(operator: &str, metrics: &str) -> Result<()> {
    let docs = fs::read_to_string(paths::workspace("docs/operating/metrics.md"))?;
    let documented = documented(&docs, operator);
    let served = served(metrics);
    let names: BTreeSet<_> = documented.keys().chain(served.keys()).collect();
    let differences = names.into_iter().map(|name| (name, documented.get(name), served.get(name)));
    let differences: Vec<_> = differences.filter(|(_, documented, served)| documented != served).collect();
    assert!(differences.is_empty(), "{operator}'s series as documented, then as served: {differences:#?}");
    Ok(())
}

/// The rows of the tables under "Both operators" and under the operator's name.
fn documented<'a>(docs: &'a str, operator: &str) -> Catalogue<'a> {
    let applies = |section: &&str| [Some("Both operators"), Some(operator)].contains(&section.lines().next());
    let rows = docs.split("\n## ").filter(applies).flat_map(str::lines).filter(|line| line.starts_with("| `"));
    let quoted = |cell: &'a str| cell.split('`').skip(1).step_by(2);
    rows.flat_map(|row| {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        quoted(cells[1]).map(move |name| (name, (cells[2], quoted(cells[3]).collect())))
    })
    .collect()
}

fn served(metrics: &str) -> Catalogue<'_> {
    let families = metrics.split("# TYPE ").skip(1).filter_map(|family| {
        let mut lines = family.lines();
        let (name, kind) = lines.next()?.split_once(' ')?;
        let labels = lines.next()?.split(['{', ',']).skip(1).filter_map(|pair| Some(pair.split_once("=\"")?.0));
        Some((name, (kind, labels.filter(|label| *label != "le").collect())))
    });
    families.collect()
}

pub async fn satisfy_promtool(node: &Node, metrics: &str) -> Result<()> {
    let scrape = fs::File::open(node.sandbox().write("scrape.txt", metrics)?)?;
    let checked = node.command("promtool").args(["check", "metrics"]).stdin(scrape).output().await?;
    let objections = String::from_utf8(checked.stderr)?;
    let names = ["csv_count", "csv_upgrade_count", "catalog_source_count", "subscription_count", "install_plan_count"];
    let upstreams = |line: &str| line.split_once(' ').is_some_and(|(name, _)| names.contains(&name));
    assert!(objections.lines().all(upstreams), "{objections}");
    assert_eq!(checked.status.success(), objections.is_empty());
    Ok(())
}
