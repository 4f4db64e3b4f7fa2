//! `check`: what would fail in a bundle or a catalog.

use std::path::PathBuf;

use olm_bundle::{Finding, Severity};
use olm_catalog::{Impact, Problem};
use olm_images::{Place, RegistryOptions};
use serde_json::json;

use crate::failure::{Exit, Failure};
use crate::registry::RegistryArgs;
use crate::terminal::{self, Format, Tone};

pub const EXAMPLES: &str = "Examples:
  olm-operator check ./bundle
  olm-operator check ./catalog
  olm-operator check --strict -o json bundle.tar.gz";

const BUNDLE_OR_CATALOG: &str = "A bundle or a catalog: a folder, an archive (tar, tar.gz, zip), or an image such as registry.example/shop-bundle:v1";

/// Where the bundles are.
#[derive(Debug, clap::Args)]
pub struct Sources {
    /// A bundle folder, an archive (tar, tar.gz, zip), or an image such as registry.example/shop-bundle:v1
    #[arg(value_name = "BUNDLE", required = true)]
    bundles: Vec<PathBuf>,
    #[command(flatten)]
    pub registry: RegistryArgs,
}

impl Sources {
    /// The one argument, if it is a bare name that no file or folder has.
    pub fn package(&self) -> Option<&str> {
        let [only] = &self.bundles[..] else { return None };
        let is_bare = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') && !name.is_empty();
        only.to_str().filter(is_bare).filter(|name| std::fs::symlink_metadata(name).is_err())
    }

    pub fn iter(&self) -> impl Iterator<Item = Place> {
        self.bundles.iter().map(|argument| Place::from_argument(argument))
    }
}

/// The arguments of `check`.
#[derive(Debug, clap::Args)]
#[command(mut_arg("bundles", |argument| argument.help(BUNDLE_OR_CATALOG)))]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Print the findings for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let mut findings = Vec::new();
    let options = args.sources.registry.options();
    for source in args.sources.iter() {
        let checked = match check_catalog(&source, &options).await {
            Ok(Some(checked)) => checked,
            Ok(None) => check_bundle(&source, &options).await,
            Err(error) => {
                let finding = Finding {
                    file: source.to_string(),
                    line: None,
                    severity: Severity::Error,
                    message: format!("{error:#}"),
                };
                Checked { findings: vec![finding], summary: String::new(), needs: Vec::new() }
            }
        };
        if args.output.is_none() {
            checked.findings.iter().for_each(print);
            if !checked.findings.iter().any(Finding::is_error) {
                terminal::print_parts(&[(Tone::Good, "ok"), (Tone::Plain, &format!(" {source}: {}", checked.summary))]);
                checked.needs.iter().for_each(|need| terminal::print(format_args!("  needs {need}")));
            }
        }
        findings.extend(checked.findings);
    }
    if let Some(format) = args.output {
        format.print(&json!({"findings": findings}))?;
    }
    let errors = findings.iter().filter(|finding| finding.is_error()).count();
    if errors > 0 || (args.strict && !findings.is_empty()) {
        let summary = format!("found {errors} error(s) and {} warning(s)", findings.len() - errors);
        return Err(Failure::new(Exit::BadBundle, summary));
    }
    Ok(())
}

/// What was found in one bundle or catalog, and what to say of it if none of that is an error.
struct Checked {
    findings: Vec<Finding>,
    summary: String,
    needs: Vec<String>,
}

async fn check_bundle(source: &Place, options: &RegistryOptions) -> Checked {
    let report = olm_images::read_bundle(source, options).await.report;
    let mut checked = Checked { findings: report.findings, summary: String::new(), needs: Vec::new() };
    if let Some(bundle) = report.bundle {
        let objects = 1 + bundle.crds.len() + bundle.objects.len();
        checked.summary = format!("{} {}, {objects} object(s)", bundle.package, bundle.version);
        checked.needs = bundle.needs.iter().map(ToString::to_string).collect();
    }
    checked
}

/// Gives nothing if the source is no catalog.
async fn check_catalog(source: &Place, options: &RegistryOptions) -> anyhow::Result<Option<Checked>> {
    let Some(catalog) = olm_images::read_if_catalog(source, options).await? else { return Ok(None) };
    let bundles: usize = catalog.packages().iter().map(|package| package.bundles().len()).sum();
    let summary = format!("a catalog of {} package(s) and {bundles} bundle(s)", catalog.packages().len());
    let problems = tokio::task::spawn_blocking(move || catalog.check()).await??;
    Ok(Some(Checked { findings: problems.into_iter().map(finding).collect(), summary, needs: Vec::new() }))
}

fn finding(Problem { file, line, package, impact, message, .. }: Problem) -> Finding {
    Finding {
        file,
        line: line.map(u64::from),
        severity: if impact == Impact::Warning { Severity::Warning } else { Severity::Error },
        message: package.map_or(String::new(), |name| format!("package {name}: ")) + &message,
    }
}

fn print(finding: &Finding) {
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let severity = if finding.is_error() { (Tone::Bad, "error: ") } else { (Tone::Waiting, "warning: ") };
    let place = format!("{}{line}: ", finding.file);
    terminal::print_parts(&[(Tone::Heading, &place), severity, (Tone::Plain, &finding.message)]);
}
