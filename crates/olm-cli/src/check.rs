//! `check`: what would fail in a bundle.

use std::path::PathBuf;

use olm_bundle::{Finding, Source};
use serde_json::json;

use crate::failure::{Exit, Failure};
use crate::registry::RegistryArgs;
use crate::terminal::{self, Format, Tone};

pub const EXAMPLES: &str = "Examples:
  olm-operator check ./bundle
  olm-operator check --strict -o json bundle.tar.gz";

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
    pub fn iter(&self) -> impl Iterator<Item = Source> {
        self.bundles.iter().map(|argument| Source::from_argument(argument, self.registry.options().plain_http))
    }
}

/// The arguments of `check`.
#[derive(Debug, clap::Args)]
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
    for source in args.sources.iter() {
        let report = olm_bundle::read_with(&source, &args.sources.registry.options()).await;
        if args.output.is_none() {
            report.findings.iter().for_each(print);
            if let Some(bundle) = &report.bundle {
                let objects = 1 + bundle.crds.len() + bundle.objects.len();
                let summary = format!(" {source}: {} {}, {objects} object(s)", bundle.package, bundle.version);
                terminal::print_parts(&[(Tone::Good, "ok"), (Tone::Plain, &summary)]);
                bundle.needs.iter().for_each(|need| terminal::print(format_args!("  needs {need}")));
            }
        }
        findings.extend(report.findings);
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

fn print(finding: &Finding) {
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let severity = if finding.is_error() { (Tone::Bad, "error: ") } else { (Tone::Waiting, "warning: ") };
    let place = format!("{}{line}: ", finding.file);
    terminal::print_parts(&[(Tone::Heading, &place), severity, (Tone::Plain, &finding.message)]);
}
