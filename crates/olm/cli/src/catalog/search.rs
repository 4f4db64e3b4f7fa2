//! `search`: the packages of some catalogs, or those that match some words.

use olm_catalog::{Catalog, Keep, Package};
use serde::Serialize;
use serde_json::json;

use super::load::Catalogs;
use super::{content_or_warning, one_line};
use crate::failure::Failure;
use crate::terminal::{self, Format, Tone};

pub const EXAMPLES: &str = "Examples:
  olm-operator search postgres
  olm-operator search postgres --catalog registry.example/catalog:v1
  olm-operator search --catalog ./catalog -o json";

const SUMMARY_COLUMNS: usize = 60;

/// The arguments of `search`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Words that must all be in a package's names, keywords, provider or summary [default: list all]
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    #[command(flatten)]
    catalogs: Catalogs,
    /// Print the result for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    connection: crate::cluster::Connection,
}

/// One package in a line, as the head of its default channel describes it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Found<'a> {
    name: &'a str,
    catalog: &'a str,
    default_channel: &'a str,
    version: String,
    display_name: String,
    provider: String,
    summary: String,
    keywords: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecation: Option<&'a str>,
}

impl<'a> Found<'a> {
    fn new(catalog_name: &'a str, catalog: &Catalog, package: &'a Package) -> Self {
        let head = package.default_head();
        let listing = head.map(|head| content_or_warning(catalog, package, head).listing()).unwrap_or_default();
        Self {
            name: package.name(),
            catalog: catalog_name,
            default_channel: package.default_channel(),
            version: head.and_then(|head| head.version()).map(ToString::to_string).unwrap_or_default(),
            display_name: listing.display_name,
            provider: listing.provider,
            summary: one_line(&listing.summary),
            keywords: listing.keywords,
            deprecation: package.deprecation(),
        }
    }

    fn has(&self, word: &str) -> bool {
        let texts = [&self.display_name, &self.provider, &self.summary].into_iter().chain(&self.keywords);
        texts.map(String::as_str).chain([self.name]).any(|text| text.to_lowercase().contains(word))
    }
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let catalogs = args.catalogs.load_or_ask(Keep::Listings, &args.connection).await?;
    let words: Vec<_> = args.words.iter().flat_map(|words| words.split_whitespace()).map(str::to_lowercase).collect();
    let mut found = Vec::new();
    for loaded in &catalogs {
        let usable = loaded.catalog.packages().iter().filter(|package| package.fault().is_none());
        found.extend(usable.map(|package| Found::new(&loaded.name, &loaded.catalog, package)));
    }
    let nearest = olm_resolve::closest(&words.join("-"), found.iter().map(|it| it.name));
    found.retain(|package| words.iter().all(|word| package.has(word)));
    // Those that are named for what was asked come first.
    found.sort_by_key(|package| (!words.iter().all(|word| package.name.contains(word)), package.name));

    match args.output {
        Some(format) => format.print(&json!({"packages": found}))?,
        None if found.is_empty() => {
            let hint = nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
            terminal::print(format_args!("no package matches{hint}"));
        }
        None => print(&found, catalogs.len() > 1),
    }
    Ok(())
}

fn print(found: &[Found], with_catalog: bool) {
    let headings = ["PACKAGE", "VERSION", "CHANNEL", "CATALOG", "SUMMARY"];
    let mut rows = vec![headings.map(|heading| (Tone::Heading, heading.to_owned())).to_vec()];
    for package in found {
        let summary = if package.summary.is_empty() { &package.display_name } else { &package.summary };
        let (tone, mark) =
            if package.deprecation.is_some() { (Tone::Waiting, "(deprecated) ") } else { (Tone::Plain, "") };
        let summary = console::truncate_str(&format!("{mark}{summary}"), SUMMARY_COLUMNS, "...").into_owned();
        let cells = [package.name, &package.version, package.default_channel, package.catalog];
        rows.push(cells.into_iter().map(|cell| (Tone::Plain, cell.to_owned())).chain([(tone, summary)]).collect());
    }
    if !with_catalog {
        rows.iter_mut().for_each(|row| drop(row.remove(3)));
    }
    terminal::print_table("", &rows);
}
