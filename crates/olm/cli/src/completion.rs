//! Completion in a shell: of subcommands and flags, and of the names of namespaces and packages on the cluster.
//!
//! The shell's script runs this program again for each Tab, and so does kubectl through `kubectl_complete-olm`.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Arg, Command, FromArgMatches};
use clap_complete::engine::{ArgValueCompleter, CompletionCandidate, PathCompleter, ValueCompleter};
use clap_complete::env::{CompleteEnv, Shells};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use olm_api::{csv::ClusterServiceVersion, subscription::Subscription};
use olm_install::Api;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::catalog::served::package_manifests;
use crate::cluster::{Connection, Detail};
use crate::terminal;

/// The variable by which a shell's script asks for completions. Its value names the shell.
pub const VARIABLE: &str = "OLM_COMPLETE";
/// A cluster that takes longer has no names to offer.
const PATIENCE: Duration = Duration::from_secs(3);
/// In kubectl's protocol, the last line says whether the shell may fall back on file names. This value says no.
const NO_FILE_NAMES: &str = ":4";

/// What an argument names.
#[derive(Clone, Copy, PartialEq)]
enum Names {
    Namespaces,
    /// The packages that the cluster's catalogs offer.
    Offered,
    /// An offered package, or the path of a bundle.
    OfferedOrPath,
    /// The packages that are installed or subscribed to in the namespace.
    Installed,
}

/// The script that turns completion on in a shell, for the program of this name.
pub(crate) fn script(shell: clap_complete::Shell, program: &str) -> Result<String> {
    let shells = Shells::builtins();
    let completer = shells.completer(&shell.to_string()).context("there is no completion for this shell")?;
    let mut script = Vec::new();
    completer.write_registration(VARIABLE, program, program, program, &mut script)?;
    Ok(String::from_utf8(script)?)
}

/// Answers a shell's script, and ends the process. The line that is being typed follows `--` in the arguments.
pub fn answer_shell(root: Command) {
    let line: Vec<_> = std::env::args_os().skip_while(|word| word != "--").skip(1).collect();
    CompleteEnv::with_factory(|| with_names(root.clone(), &line)).var(VARIABLE).complete();
}

/// Answers kubectl. The last word of the line is the one to complete.
pub fn answer_kubectl(root: Command, line: Vec<OsString>) {
    let mut root = with_names(root, &line);
    let last = line.len().saturating_sub(1);
    let folder = std::env::current_dir().ok();
    for candidate in clap_complete::engine::complete(&mut root, line, last, folder.as_deref()).unwrap_or_default() {
        terminal::print(candidate.get_value().display());
    }
    terminal::print(NO_FILE_NAMES);
}

fn with_names(root: Command, line: &[OsString]) -> Command {
    let connection = connection_in(&root, line);
    root.mut_subcommands(|subcommand| {
        let name = subcommand.get_name().to_owned();
        subcommand.mut_args(|argument| {
            let Some(names) = names_for(&name, &argument) else { return argument };
            let connection = connection.clone();
            argument.add(ArgValueCompleter::new(move |start: &OsStr| candidates(names, &connection, start)))
        })
    })
}

/// The flags for the cluster that have been typed so far.
fn connection_in(root: &Command, line: &[OsString]) -> Connection {
    let finished_words = &line[..line.len().saturating_sub(1)];
    let matches = root.clone().ignore_errors(true).try_get_matches_from(finished_words).ok();
    let matches = matches.as_ref().and_then(|matches| matches.subcommand());
    let connected = matches.filter(|(_, matches)| matches.try_contains_id("kubeconfig").is_ok());
    connected.and_then(|(_, matches)| Connection::from_arg_matches(matches).ok()).unwrap_or_default()
}

fn names_for(subcommand: &str, argument: &Arg) -> Option<Names> {
    if !argument.is_positional() {
        let is_a_namespace = argument.get_long().is_some_and(|flag| flag.ends_with("namespace"));
        return (is_a_namespace && argument.get_action().takes_values()).then_some(Names::Namespaces);
    }
    match subcommand {
        "install" => Some(Names::OfferedOrPath),
        "show" | "resolve" | "images" | "mirror" => Some(Names::Offered),
        "uninstall" | "status" | "diff" | "upgrade" | "rollback" | "history" => Some(Names::Installed),
        _ => None,
    }
}

fn candidates(names: Names, connection: &Connection, start: &OsStr) -> Vec<CompletionCandidate> {
    // Nobody could read an error in the middle of typing.
    let mut found = ask_the_cluster(names, connection).unwrap_or_default();
    // A catalog's author chooses a package's name, and the shell must not take a part of that for a command.
    found.retain(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)));
    found.retain(|name| name.as_bytes().starts_with(start.as_encoded_bytes()));
    let mut candidates: Vec<_> = found.into_iter().map(CompletionCandidate::new).collect();
    if names == Names::OfferedOrPath {
        candidates.extend(PathCompleter::any().complete(start));
    }
    candidates
}

fn ask_the_cluster(names: Names, connection: &Connection) -> Result<BTreeSet<String>> {
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let found = executor.block_on(async { tokio::time::timeout(PATIENCE, list(names, connection)).await });
    executor.shutdown_background();
    found?
}

#[derive(Deserialize)]
struct Listed {
    metadata: ObjectMeta,
}

async fn list(names: Names, connection: &Connection) -> Result<BTreeSet<String>> {
    let cluster = connection.open().await?;
    let mut found = BTreeSet::new();
    let mut collect = async |api: Api, detail, name_of: fn(&str) -> Option<String>| {
        let Some(served) = cluster.served(&api).await? else { return Ok(()) };
        let namespace = (names != Names::Namespaces).then_some(cluster.namespace.as_str());
        let visit = |raw: &RawValue| {
            found.extend(name_of(raw.get()));
            Ok(())
        };
        cluster.each(&served, namespace, "", detail, visit).await
    };
    match names {
        Names::Namespaces => collect(Api::new("v1", "Namespace"), Detail::Metadata, own_name).await?,
        Names::Offered | Names::OfferedOrPath => collect(package_manifests(), Detail::Metadata, own_name).await?,
        Names::Installed => {
            collect(Api::of::<ClusterServiceVersion>(), Detail::Metadata, package_of_csv).await?;
            collect(Api::of::<Subscription>(), Detail::Whole, package_of_subscription).await?;
        }
    }
    Ok(found)
}

fn own_name(json: &str) -> Option<String> {
    serde_json::from_str::<Listed>(json).ok()?.metadata.name
}

fn package_of_csv(json: &str) -> Option<String> {
    Some(olm_bundle::package_of(&serde_json::from_str::<Listed>(json).ok()?.metadata))
}

fn package_of_subscription(json: &str) -> Option<String> {
    Some(serde_json::from_str::<Subscription>(json).ok()?.spec.name)
}
