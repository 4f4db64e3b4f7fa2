//! The command line. The controller takes every flag of upstream's three processes, spelt as there.

use std::{collections::BTreeSet, ffi::OsString, path::PathBuf, time::Duration};

use annotations::AnnotationsSpec;
use anyhow::bail;
use clap::{Arg, ArgAction, Args, Parser, builder::BoolishValueParser};
use operator_runtime::{ElectionArgs, ListenAddress, LogFormat, TlsFiles};

use crate::{
    catalog_flags::CatalogFlags,
    package_flags::PackageFlags,
    pull_flags::PullFlags,
    roles::{Role, Roles},
};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Flags of upstream's and of its logging library that mean nothing here.
const IGNORED_SWITCHES: [&str; 11] = [
    "authentication-skip-lookup",
    "authentication-tolerate-lookup-failure",
    "contention-profiling",
    "profiling",
    "add_dir_header",
    "alsologtostderr",
    "legacy_stderr_threshold_behavior",
    "logtostderr",
    "one_output",
    "skip_headers",
    "skip_log_headers",
];
const IGNORED_VALUES: [&str; 13] = [
    "authentication-kubeconfig",
    "authorization-kubeconfig",
    "authentication-token-webhook-cache-ttl",
    "authorization-webhook-cache-authorized-ttl",
    "authorization-webhook-cache-unauthorized-ttl",
    "feature-gates",
    "alsologtostderrthreshold",
    "log_backtrace_at",
    "log_dir",
    "log_file",
    "log_file_max_size",
    "stderrthreshold",
    "vmodule",
];
const CSV_INTERVAL: Duration = Duration::from_secs(5 * 60);

/// The klog level from which Kubernetes components log for debugging.
const DEBUG_VERBOSITY: i32 = 4;

/// Runs operators from their ClusterServiceVersions. With flags and no subcommand, this is the controller.
#[derive(Parser)]
#[command(name = "olm-operator", args_conflicts_with_subcommands = true, args_override_self = true, args = ignored())]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Option<olm_cli::Command>,
    #[command(flatten)]
    pub controller: Controller,
}

/// Moves kubectl's flags for choosing a cluster from before a subcommand, where aliases put them, to just after it. A
/// subcommand that uses no cluster does without them. `--namespace` is not among them, since it is the controller's.
pub fn subcommand_first(mut words: Vec<OsString>, root: &clap::Command) -> Vec<OsString> {
    let mut end = 1;
    while let Some(word) = words.get(end).map(|word| word.to_string_lossy()) {
        if matches!(&*word, "--kubeconfig" | "--context" | "-n") {
            end += 2;
        } else if ["--kubeconfig=", "--context=", "-n"].iter().any(|flag| word.starts_with(flag)) {
            end += 1;
        } else {
            break;
        }
    }
    if let Some(subcommand) = words.get(end).and_then(|name| root.find_subcommand(name)) {
        if subcommand.get_arguments().any(|flag| flag.get_long() == Some("kubeconfig")) {
            words[1..=end].rotate_right(1);
        } else {
            words.drain(1..end);
        }
    }
    words
}

/// Turns the command line of upstream's `catalog` or `package-server` into the command line of that role.
pub fn as_role(role: &str, mut words: Vec<OsString>, root: &clap::Command) -> Vec<OsString> {
    // Upstream's older manifests give long flags one dash.
    for word in &mut words {
        let name = word.to_str().and_then(|word| word.strip_prefix('-')?.split('=').next());
        if name.is_some_and(|name| name.len() > 1 && root.get_arguments().any(|flag| flag.get_long() == Some(name))) {
            *word = format!("-{}", word.display()).into();
        }
    }
    let mut own = vec![format!("--roles={role}").into()];
    if role == "packages" {
        // That program has only its secure port, where its probes and metrics are too.
        own.extend(["--listen-address=127.0.0.1:0".into(), "--secure-port=443".into()]);
    }
    words.splice(1..1, own);
    words
}

/// As in Go, a switch takes a value only after `=`.
pub fn switch(flag: Arg) -> Arg {
    let flag = flag.action(ArgAction::Set).num_args(0..=1).require_equals(true).value_name("BOOL").required(false);
    flag.default_value("false")
        .default_missing_value("true")
        .value_parser(BoolishValueParser::new())
        .hide_possible_values(true)
        .hide_default_value(true)
}

fn ignored() -> impl Iterator<Item = Arg> {
    let flag = |name| Arg::new(name).long(name).hide(true);
    IGNORED_SWITCHES.into_iter().map(move |name| switch(flag(name))).chain(IGNORED_VALUES.map(flag))
}

#[derive(Args)]
#[command(next_help_heading = "Controller", mut_args = |flag| if matches!(flag.get_action(), ArgAction::SetTrue) { switch(flag) } else { flag })]
pub struct Controller {
    /// The jobs that this process does [default: csv]
    #[arg(long, value_enum, value_delimiter = ',', value_name = "A,B")]
    pub roles: Vec<Role>,
    /// The kubeconfig to use, in place of KUBECONFIG and the pod's credentials
    #[arg(long, value_name = "FILE", default_value = "", hide_default_value = true)]
    kubeconfig: String,
    /// Manage only these namespaces; an empty entry means all
    #[arg(long = "watchedNamespaces", value_name = "A,B", default_value = "", hide_default_value = true)]
    watched_namespaces: String,
    /// Namespaces that keep their copied CSVs while the OLMConfig disables copying
    #[arg(long = "protectedCopiedCSVNamespaces", value_name = "A,B", default_value = "", hide_default_value = true)]
    protected_namespaces: String,
    /// Leave the marks by which Argo CD, Flux and Helm track an object off the copies of a CSV [default: true]
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, value_name = "BOOL")]
    #[arg(default_value = "true", default_missing_value = "true", value_parser = BoolishValueParser::new())]
    #[arg(hide_default_value = true, hide_possible_values = true)]
    copies_without_tracking: bool,
    /// Annotations, by component, for the objects that it creates
    #[arg(long, value_name = "FILE")]
    annotations: Option<PathBuf>,
    /// How often to ask again for what nothing announces: the server's version, and the catalog at a source's address
    /// [default: 5m for CSVs, 15m for catalogs]
    #[arg(long, value_name = "DURATION", value_parser = operator_runtime::parse_duration)]
    interval: Option<Duration>,
    /// On OpenShift, the ClusterOperator to report our own status in
    #[arg(long = "writeStatusName", value_name = "NAME", default_value = "", hide_default_value = true)]
    status_name: String,
    /// On OpenShift, the ClusterOperator to report the package server's status in
    #[arg(long = "writePackageServerStatusName", value_name = "NAME", default_value = "", hide_default_value = true)]
    package_status_name: String,
    /// The namespace whose CatalogSources all namespaces see, and whose CSVs our ClusterOperator lists [default: olm]
    #[arg(long, default_value = "", hide_default_value = true)]
    namespace: String,
    /// Where to serve probes and metrics [default: :8080, or :8443 with TLS]
    #[arg(long, value_name = "ADDRESS")]
    listen_address: Option<ListenAddress>,
    /// Serve TLS with this certificate, and ask for a token at /metrics
    #[arg(long, value_name = "FILE", default_value = "", hide_default_value = true)]
    tls_cert: String,
    /// The key of --tls-cert
    #[arg(long, value_name = "FILE", default_value = "", hide_default_value = true)]
    tls_key: String,
    /// CAs by which to verify those clients that present a certificate
    #[arg(long, value_name = "FILE", default_value = "", hide_default_value = true)]
    client_ca: String,
    /// Serve TLS and ask for a token at /metrics even without --tls-cert, with a self-signed certificate
    #[arg(long)]
    metrics_secure: bool,
    /// How to write log lines
    #[arg(long, value_enum, default_value_t)]
    log_format: LogFormat,
    /// Log each write and each retry
    #[arg(long)]
    debug: bool,
    /// From 4 on, the same as --debug
    #[arg(short = 'v', long = "v", value_name = "LEVEL", default_value_t = 0, hide_default_value = true)]
    verbosity: i32,
    /// Start no controller, but fail if any object could not be deleted without one. The chart runs this as a hook
    #[arg(long, hide = true)]
    pub check_unused: bool,
    /// Print the version
    #[arg(long)]
    pub version: bool,
    #[command(flatten)]
    election: ElectionArgs,
    #[command(flatten)]
    catalog: CatalogFlags,
    #[command(flatten)]
    packages: PackageFlags,
    #[command(flatten)]
    pull: PullFlags,
}

fn names(list: &str) -> BTreeSet<String> {
    list.split(',').map(|name| name.trim().to_owned()).collect()
}

impl Controller {
    /// Empty for all namespaces.
    pub fn watched_namespaces(&self) -> BTreeSet<String> {
        Some(names(&self.watched_namespaces)).filter(|names| !names.contains("")).unwrap_or_default()
    }

    pub fn into_settings(self) -> anyhow::Result<(operator_runtime::Settings, Roles)> {
        let watched_namespaces = self.watched_namespaces();
        let path = |text: String| (!text.is_empty()).then(|| PathBuf::from(text));
        let mut process = operator_runtime::Settings::new("olm-operator", VERSION);
        process.tls = match (path(self.tls_cert), path(self.tls_key)) {
            (Some(cert), Some(key)) => Some(TlsFiles { cert, key, client_ca: path(self.client_ca) }),
            (None, None) => None,
            _ => bail!("--tls-cert and --tls-key go together: give both or neither"),
        };
        process.secure_metrics = self.metrics_secure;
        process.listen = self.listen_address;
        process.log_format = self.log_format;
        process.debug = self.debug || self.verbosity >= DEBUG_VERBOSITY;
        process.election = self.election;
        process.event_source = olm_api::names::EVENT_SOURCE;

        process.kubeconfig = path(self.kubeconfig);

        let has = |role| self.roles.contains(&role) || self.roles.contains(&Role::All);
        let has_csv = self.roles.is_empty() || has(Role::Csv);
        let interval = self.interval.map(|interval| interval.max(Duration::from_secs(1)));
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let mut roles = Roles { pod: variable("POD_NAMESPACE").zip(variable("POD_NAME")), ..Roles::default() };
        let release_version = variable("RELEASE_VERSION").unwrap_or_default();
        let namespaces = [
            variable("GLOBAL_CATALOG_NAMESPACE"),
            self.packages.global_namespace.clone(),
            Some(self.namespace.clone()),
        ];
        let global_namespace = namespaces.into_iter().flatten().find(|name| !name.is_empty());
        let global_namespace = global_namespace.unwrap_or_else(|| "olm".into());

        roles.sources.interval = interval.unwrap_or(roles.sources.interval);
        roles.sources.pull = self.pull.into_settings(&global_namespace)?;
        if has(Role::Catalog) {
            process.roles.push("catalog");
            let catalog = roles.catalog.insert(self.catalog.into_settings());
            catalog.global_namespace.clone_from(&global_namespace);
            catalog.interval = roles.sources.interval;
            catalog.pod.clone_from(&roles.pod);
            catalog.release_version.clone_from(&release_version);
            if !has_csv && catalog.status_name.is_empty() {
                catalog.status_name.clone_from(&self.status_name);
            }
            roles.sources.follows_pods = true;
        }
        roles.tls_profile = self.packages.tls_profile()?;
        if has(Role::Packages) {
            process.roles.push("packages");
            roles.packages = Some(self.packages.into_settings(global_namespace));
        }
        if has_csv {
            process.roles.push("csv");
            let settings = roles.csv.insert(olm_csv_plan::Settings::default());
            settings.watched_namespaces = watched_namespaces;
            settings.protected_namespaces = names(&self.protected_namespaces);
            settings.annotations = self.annotations.map(AnnotationsSpec::load).transpose()?.unwrap_or_default();
            settings.copies_without_tracking = self.copies_without_tracking;
            settings.started = jiff::Timestamp::now();
            settings.interval = interval.unwrap_or(CSV_INTERVAL).try_into()?;
            settings.namespace = self.namespace;
            settings.status_name = self.status_name;
            settings.package_status_name = self.package_status_name;
            settings.release_version = release_version;
            settings.version = VERSION.into();
        }
        Ok((process, roles))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> anyhow::Result<(operator_runtime::Settings, olm_csv_plan::Settings)> {
        let words = line.split(' ').map(|word| word.trim_matches('\''));
        let command_line = CommandLine::try_parse_from(["olm"].into_iter().chain(words))?;
        let (process, roles) = command_line.controller.into_settings()?;
        Ok((process, roles.csv.unwrap()))
    }

    #[test]
    fn upstreams_arguments_are_taken_as_they_are() {
        let (process, settings) = parse(
            "--namespace olm --writeStatusName '' --writePackageServerStatusName=ps --interval 1h30m --tls-cert c \
             --tls-key=k --client-ca '' --protectedCopiedCSVNamespaces openshift --profiling --feature-gates A=true \
             --logtostderr=false --stderrthreshold INFO --vmodule a=1 -v=2 --debug=false --namespace last",
        )
        .unwrap();
        assert_eq!((&*settings.namespace, &*settings.status_name, &*settings.package_status_name), ("last", "", "ps"));
        assert_eq!((settings.interval.as_mins(), process.debug), (90, false));
        assert_eq!(process.tls.map(|tls| (tls.key, tls.client_ca)), Some(("k".into(), None)));
    }

    #[test]
    fn copies_lose_their_tracking_marks_unless_the_admin_says_otherwise() {
        for (line, loses) in
            [("--debug", true), ("--copies-without-tracking", true), ("--copies-without-tracking=false", false)]
        {
            assert_eq!(parse(line).unwrap().1.copies_without_tracking, loses, "{line}");
        }
    }

    #[test]
    fn a_mistyped_tls_version_is_refused_with_the_right_spelling() {
        for typed in ["VersionTLS1.3", "TLS13", "versiontls13", "1.3"] {
            let refusal = parse(&format!("--tls-min-version={typed}")).unwrap_err().to_string();
            assert!(refusal.contains("VersionTLS13"), "{refusal}");
        }
        for line in ["--tls-min-version=VersionTLS10", "--tls-min-version=VersionTLS13", "--tls-min-version="] {
            assert!(parse(line).is_ok(), "{line}");
        }
    }

    #[test]
    fn an_empty_value_of_a_package_servers_flag_means_its_default() {
        let line = CommandLine::parse_from(["olm", "--tls-cipher-suites=", "--global-namespace=", "--namespace=ours"]);
        let (_, roles) = line.controller.into_settings().unwrap();
        assert_eq!((roles.tls_profile, &*roles.sources.pull.global_namespace), (None, "ours"));
    }

    #[test]
    fn debugging_has_three_spellings() {
        for line in ["--debug", "--debug=true", "-v 4", "--v=9"] {
            assert!(parse(line).unwrap().0.debug, "{line}");
        }
    }

    #[test]
    fn an_empty_entry_among_the_watched_namespaces_means_all() {
        for (list, watches_c) in [("a,b", false), ("a,,b", true), ("''", true)] {
            let settings = parse(&format!("--watchedNamespaces {list}")).unwrap().1;
            assert_eq!((settings.watches("a"), settings.watches("c")), (true, watches_c), "{list}");
        }
    }

    #[test]
    fn the_cluster_can_be_chosen_before_the_subcommand() {
        let cases = [
            (
                "olm --kubeconfig k --context=c -n status status -A",
                "olm status --kubeconfig k --context=c -n status -A",
            ),
            ("olm -nshop uninstall shop", "olm uninstall -nshop shop"),
            ("olm --context c check bundle", "olm check bundle"),
            ("olm --kubeconfig", "olm --kubeconfig"),
            ("olm --debug status", "olm --debug status"),
        ];
        for (typed, expected) in cases {
            let root = <CommandLine as clap::CommandFactory>::command();
            let words = subcommand_first(typed.split(' ').map(OsString::from).collect(), &root);
            assert_eq!(words.join(" ".as_ref()), expected);
        }
    }

    #[test]
    fn half_a_key_pair_or_a_controllers_flag_before_a_subcommand_is_refused() {
        assert!(parse("--tls-cert c").unwrap_err().to_string().contains("go together"));
        assert!(parse("--namespace x status").is_err());
    }
}
