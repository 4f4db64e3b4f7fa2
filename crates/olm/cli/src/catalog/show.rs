//! `show`: one package, with its channels, versions, upgrade graph, dependencies and deprecations.

use std::collections::HashSet;

use olm_catalog::{Api, Channel, Keep, Listing, Meaning, Package};
use serde::Serialize;

use super::load::{Catalogs, Loaded};
use super::{content_or_warning, one_line};
use crate::failure::{Exit, Failure};
use crate::terminal::{self, Format, Tone};

pub const EXAMPLES: &str = "Examples:
  olm-operator show shop-operator --catalog ./catalog
  olm-operator show shop-operator/fast --catalog registry.example/catalog:v1 -o yaml";

/// Some entries skip dozens of others, and some operators have hundreds of APIs.
const SKIPS_SHOWN: usize = 2;
const APIS_SHOWN: usize = 10;

/// The arguments of `show`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The package, or PACKAGE/CHANNEL for another channel than the default
    package: String,
    #[command(flatten)]
    catalogs: Catalogs,
    /// Print all channels and versions in full, for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    connection: crate::cluster::Connection,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PackageReport<'a> {
    name: &'a str,
    catalog: &'a str,
    default_channel: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecation: Option<&'a str>,
    /// The listing of the head of the channel that was asked for.
    #[serde(flatten)]
    listing: Listing,
    channels: Vec<ChannelReport<'a>>,
}

#[derive(Serialize)]
struct ChannelReport<'a> {
    name: &'a str,
    head: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecation: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    entries: Vec<EntryReport<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EntryReport<'a> {
    name: &'a str,
    version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replaces: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skips: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skip_range: Option<&'a str>,
    /// Whether a Subscription or a dependency can get it without naming it.
    is_candidate: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecation: Option<&'a str>,
    provides: Vec<&'a Api>,
    needs: Vec<String>,
}

impl<'a> ChannelReport<'a> {
    fn new(package: &'a Package, channel: &'a Channel) -> Self {
        let on_chain = channel.chain().map_or(0, <[_]>::len);
        let mut entries = Vec::new();
        for (position, entry) in channel.entries().iter().enumerate() {
            let bundle = package.bundle_of(entry);
            let mut provides = Vec::new();
            let mut needs = Vec::new();
            let mut seen = HashSet::new();
            for property in bundle.properties().iter().filter(|property| seen.insert(property.address())) {
                match property.meaning() {
                    Meaning::Api(api) => provides.push(api),
                    Meaning::Requires { requirement, .. } => needs.push(requirement.to_string()),
                    Meaning::UnreadableRequirement(cause) => needs.push(format!("something unreadable ({cause})")),
                    _ => {}
                }
            }
            entries.push(EntryReport {
                name: entry.name(),
                version: bundle.version().map(ToString::to_string).unwrap_or_default(),
                image: bundle.image(),
                replaces: entry.replaces(),
                skips: entry.skips().collect(),
                skip_range: entry.skip_range(),
                is_candidate: position < on_chain && !bundle.is_withdrawn(),
                deprecation: bundle.deprecation().or(bundle.is_withdrawn().then_some("it can never be installed")),
                provides,
                needs,
            });
        }
        entries[on_chain..]
            .sort_by_key(|entry| std::cmp::Reverse(package.bundle(entry.name).and_then(|it| it.version())));
        Self {
            name: channel.name(),
            head: channel.head().map(|head| head.name()),
            deprecation: channel.deprecation(),
            problem: channel.chain().err().map(|broken| format!("it {broken}")),
            entries,
        }
    }
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let catalogs = args.catalogs.load_or_ask(Keep::Listings, &args.connection).await?;
    let (name, channel) = args.package.split_once('/').map_or((&*args.package, None), |(name, it)| (name, Some(it)));
    let (loaded, package) = find(&catalogs, name)?;
    let wanted = channel.unwrap_or(package.default_channel());
    let Some(index) = package.channels().iter().position(|channel| channel.name() == wanted) else {
        let names: Vec<_> = package.channels().iter().map(Channel::name).collect();
        return Err(Failure::new(Exit::Failed, format!("{name} has no channel {wanted}; it has {}", names.join(", "))));
    };
    let head = package.channels()[index].head().map(|head| package.bundle_of(head));
    let report = PackageReport {
        name,
        catalog: &loaded.name,
        default_channel: package.default_channel(),
        deprecation: package.deprecation(),
        listing: head.map(|head| content_or_warning(&loaded.catalog, package, head).listing()).unwrap_or_default(),
        channels: package.channels().iter().map(|channel| ChannelReport::new(package, channel)).collect(),
    };
    match args.output {
        Some(format) => format.print(&report)?,
        None => {
            print_package(&report, &report.channels[index]);
            print_channels(&report);
            print_graph(&report.channels[index]);
        }
    }
    Ok(())
}

/// The package in the first catalog that has it.
pub(super) fn find<'a>(catalogs: &'a [Loaded], name: &str) -> Result<(&'a Loaded, &'a Package), Failure> {
    let mut found = catalogs.iter().filter_map(|loaded| Some((loaded, loaded.catalog.package(name)?)));
    let Some((loaded, package)) = found.next() else {
        let names = catalogs.iter().flat_map(|loaded| loaded.catalog.packages()).map(Package::name);
        let hint =
            olm_resolve::closest(name, names).map_or("`search` lists them".into(), |it| format!("did you mean {it}?"));
        return Err(Failure::new(Exit::Failed, format!("there is no package {name}; {hint}")));
    };
    for (other, _) in found {
        terminal::warn(format_args!("catalog {} has {name} too", other.name));
    }
    match package.fault() {
        Some(fault) => {
            Err(Failure::new(Exit::BadBundle, format!("{name} cannot be used")).because([fault.to_string()]))
        }
        None => Ok((loaded, package)),
    }
}

/// The first few of some names.
fn some_of(names: &[impl ToString], most: usize) -> Vec<String> {
    let more = (names.len() > most).then(|| format!("and {} more", names.len() - most));
    names.iter().take(most).map(ToString::to_string).chain(more).collect()
}

fn print_package(report: &PackageReport, channel: &ChannelReport) {
    let Listing { display_name, provider, summary, install_modes, min_kube_version, .. } = &report.listing;
    let head = if channel.head.is_some() { channel.entries.first() } else { None };
    let facts = [
        ("Package", vec![report.name.to_owned()]),
        ("Deprecated", report.deprecation.map(one_line).into_iter().collect()),
        ("Name", vec![display_name.clone()]),
        ("Provider", vec![provider.clone()]),
        ("Summary", vec![one_line(summary)]),
        ("Latest", head.map(|head| format!("{} in channel {}", head.version, channel.name)).into_iter().collect()),
        ("Install modes", vec![install_modes.join(", ")]),
        (
            "Kubernetes",
            (!min_kube_version.is_empty()).then(|| format!("{min_kube_version} or later")).into_iter().collect(),
        ),
        ("Provides", head.map(|head| some_of(&head.provides, APIS_SHOWN)).unwrap_or_default()),
        ("Needs", head.map(|head| head.needs.clone()).unwrap_or_default()),
    ];
    let mut rows = Vec::new();
    for (label, values) in facts {
        for (index, value) in values.into_iter().filter(|value| !value.is_empty()).enumerate() {
            let tone = if label == "Deprecated" { Tone::Waiting } else { Tone::Plain };
            rows.push(vec![(Tone::Heading, if index == 0 { label.to_owned() } else { String::new() }), (tone, value)]);
        }
    }
    terminal::print_table("", &rows);
}

fn print_rows<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) {
    let headings = headings.map(|heading| (Tone::Heading, heading.to_owned())).to_vec();
    let rows = rows.map(|row| row.map(|cell| (Tone::Plain, cell)).to_vec());
    terminal::print("");
    terminal::print_table("", &[headings].into_iter().chain(rows).collect::<Vec<_>>());
}

fn notes(notes: [Option<String>; 3]) -> String {
    notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

fn deprecated(message: Option<&str>) -> Option<String> {
    message.map(|message| format!("deprecated: {}", one_line(message)))
}

fn print_channels(report: &PackageReport) {
    let row = |channel: &ChannelReport| {
        let default = (channel.name == report.default_channel).then(|| "default".to_owned());
        let notes = notes([default, deprecated(channel.deprecation), channel.problem.clone()]);
        [channel.name.to_owned(), channel.head.unwrap_or_default().to_owned(), channel.entries.len().to_string(), notes]
    };
    print_rows(["CHANNEL", "HEAD", "ENTRIES", "NOTES"], report.channels.iter().map(row));
}

fn print_graph(channel: &ChannelReport) {
    let row = |entry: &EntryReport| {
        let mut from: Vec<_> = entry.replaces.into_iter().chain(entry.skip_range).map(str::to_owned).collect();
        from.extend(some_of(&entry.skips, SKIPS_SHOWN));
        let passed_over = (!entry.is_candidate && channel.head.is_some()).then(|| "passed over".to_owned());
        let head_needs = channel.entries.first().map(|head| &head.needs);
        let needs = (Some(&entry.needs) != head_needs).then(|| {
            if entry.needs.is_empty() {
                "needs nothing".to_owned()
            } else {
                format!("needs {}", some_of(&entry.needs, SKIPS_SHOWN).join(", "))
            }
        });
        [
            entry.name.to_owned(),
            entry.version.clone(),
            from.join(", "),
            notes([passed_over, deprecated(entry.deprecation), needs]),
        ]
    };
    print_rows(
        [&format!("BUNDLE IN {}", channel.name), "VERSION", "UPGRADES FROM", "NOTES"],
        channel.entries.iter().map(row),
    );
}
