//! What somebody probably meant, when what they named does not exist.

use olm_catalog::{Bundle, Channel, Impact, Package, Requirement};

use crate::{Request, Source, Subscription};

/// Longer names are not compared, since that takes the product of their lengths. Kubernetes allows none.
const NAME_BYTES: usize = 253;
const NAMES_LISTED: usize = 8;

/// The name that `typed` is most likely a typo for: a name within a few keystrokes, or else a name that contains
/// `typed`.
///
/// ```
/// let names = ["argocd-operator", "cert-manager", "keda"];
/// assert_eq!(olm_resolve::closest("cert-manger", names), Some("cert-manager"));
/// assert_eq!(olm_resolve::closest("ArgoCD", names), Some("argocd-operator"));
/// assert_eq!(olm_resolve::closest("etcd", names), None);
/// ```
pub fn closest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.trim().to_lowercase();
    let tolerance = (typed.len() / 4).clamp(1, 3);
    let score = |name: &'a str| {
        let lower = name.to_lowercase();
        let contains = typed.len() > 2 && lower.contains(&typed) || lower.len() > 3 && typed.contains(&lower);
        if typed.len().max(name.len()) > NAME_BYTES || !contains && typed.len().abs_diff(lower.len()) > tolerance {
            return None;
        }
        let distance = strsim::osa_distance(&typed, &lower);
        (contains || distance <= tolerance).then_some((distance, name))
    };
    names.into_iter().filter_map(score).min().map(|(_, name)| name)
}

fn did_you_mean<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    closest(typed, names).map(|name| format!("did you mean {name}?"))
}

fn listed(mut names: Vec<&str>) -> String {
    names.sort_unstable();
    names.dedup();
    let more = names.len().saturating_sub(NAMES_LISTED);
    names.truncate(NAMES_LISTED);
    if more == 0 { names.join(", ") } else { format!("{} and {more} more", names.join(", ")) }
}

/// Says which of a Subscription's names leads nowhere, in upstream's words, and adds a hint.
pub fn not_found(request: &Request, visible: &[&Source], subscription: &Subscription) -> String {
    let Subscription { name, package, channel, starting_csv, .. } = subscription;
    let referenced = format!("referenced by subscription {name}");
    let catalogs: Vec<_> =
        visible.iter().filter(|it| subscription.takes_source(it)).flat_map(|it| &it.catalog).collect();
    let packages: Vec<_> = catalogs.iter().filter_map(|catalog| catalog.package(package)).collect();
    let all_channels = || packages.iter().flat_map(|package| package.channels());
    let channels: Vec<_> = all_channels().filter(|it| subscription.takes_channel(it.name())).collect();

    if catalogs.iter().all(|catalog| catalog.packages().is_empty()) {
        let (catalog, namespace) = subscription.source.as_ref().map_or(("", ""), |id| (&id.name, &id.namespace));
        let hint =
            if catalogs.is_empty() { no_source(request, visible, subscription) } else { "the catalog is empty".into() };
        format!("no operators found from catalog {catalog} in namespace {namespace} {referenced}; {hint}")
    } else if packages.is_empty() {
        let elsewhere = visible.iter().find(|it| it.catalog.as_ref().is_ok_and(|it| it.package(package).is_some()));
        let mut problems = catalogs.iter().flat_map(|catalog| catalog.problems());
        let lost_file = problems.find(|problem| problem.impact == Impact::Unusable && problem.package.is_none());
        let hint = elsewhere
            .map(|source| format!("catalog {} has it", source.id))
            .or_else(|| did_you_mean(package, catalogs.iter().flat_map(|it| it.packages()).map(Package::name)))
            .or_else(|| lost_file.map(|problem| format!("it may be in what could not be read: {problem}")))
            .unwrap_or_else(|| "check spec.name".into());
        format!("no operators found in package {package} in the catalog {referenced}; {hint}")
    } else if channels.is_empty() {
        let names = || all_channels().map(Channel::name);
        let hint =
            did_you_mean(channel, names()).unwrap_or_else(|| format!("its channels are {}", listed(names().collect())));
        format!("no operators found in channel {channel} of package {package} in the catalog {referenced}; {hint}")
    } else {
        let has_it = |channel: &&Channel| channel.entries().iter().any(|entry| entry.name() == starting_csv);
        let hint = match all_channels().filter(has_it).map(Channel::name).collect::<Vec<_>>() {
            others if others.is_empty() => {
                let names = channels.iter().flat_map(|channel| channel.entries()).map(|entry| entry.name());
                did_you_mean(starting_csv, names).unwrap_or_else(|| "check or remove spec.startingCSV".into())
            }
            others => format!("it is in channel {}", listed(others)),
        };
        format!(
            "no operators found with name {starting_csv} in channel {channel} of package {package} in the catalog \
             {referenced}; {hint}"
        )
    }
}

fn no_source(request: &Request, visible: &[&Source], subscription: &Subscription) -> String {
    if let Some(id) = &subscription.source {
        if request.sources.iter().any(|source| source.id == *id) {
            return if id.namespace == request.global_namespace {
                "the OperatorGroup excludes global catalogs".into()
            } else {
                format!("a namespace sees only its own catalogs and those in {}", request.global_namespace)
            };
        }
        let name = closest(&id.name, visible.iter().map(|source| source.id.name.as_str()));
        if let Some(source) = visible.iter().find(|source| Some(source.id.name.as_str()) == name) {
            return format!("did you mean {} in namespace {}?", source.id.name, source.id.namespace);
        }
    }
    let ids: Vec<_> = visible.iter().map(|source| source.id.to_string()).collect();
    if ids.is_empty() {
        "this namespace sees no catalog".into()
    } else {
        format!("this namespace sees {}", listed(ids.iter().map(String::as_str).collect()))
    }
}

/// What comes nearest to a requirement that nothing meets.
pub fn nearly_met(visible: &[&Source], requirement: &Requirement) -> Option<String> {
    let catalogs = || visible.iter().flat_map(|source| &source.catalog);
    match requirement {
        Requirement::Package { name, .. } => {
            let bundles = catalogs().filter_map(|catalog| catalog.package(name)).flat_map(Package::bundles);
            let versions: Vec<_> = bundles.filter_map(Bundle::version).collect();
            match versions.iter().min().zip(versions.iter().max()) {
                Some((oldest, newest)) if oldest == newest => Some(format!("its only version is {newest}")),
                Some((oldest, newest)) => Some(format!("its versions run from {oldest} to {newest}")),
                None => closest(name, catalogs().flat_map(|it| it.packages()).map(Package::name))
                    .map(|near| format!("the nearest name is {near}")),
            }
        }
        Requirement::Api(wanted) => {
            let same_kind =
                catalogs().flat_map(|it| it.apis()).filter(|(api, _)| api.kind.eq_ignore_ascii_case(&wanted.kind));
            let (api, package) = same_kind
                .filter(|(api, _)| api.group == wanted.group || closest(&wanted.group, [&*api.group]).is_some())
                .min_by_key(|(api, _)| api.group != wanted.group)?;
            Some(format!("package {} provides {api}", package.name()))
        }
        _ => None,
    }
}
