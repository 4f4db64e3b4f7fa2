//! `install PACKAGE`: subscribes, with a namespace and an OperatorGroup where there is none.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use olm_api::csv::{ClusterServiceVersion, InstallModeType};
use olm_api::group::OperatorGroup;
use olm_api::subscription::{HISTORY, OptionKey, Subscription, SubscriptionSpec};
use olm_api::{Targets, names};
use olm_install::{Api, Object};
use olm_resolve::{Group, Request, Source, SourceId};
use serde_json::json;

use super::changes::Changes;
use crate::catalog::{Loaded, served};
use crate::cluster::{Cluster, Mode, unless_forbidden};
use crate::failure::{Exit, Failure};
use crate::install::{Args, print_objects, read_bundle};
use crate::terminal::{self, Tone};

const SUGGESTED_NAMESPACE: &str = "operatorframework.io/suggested-namespace";

/// The flags of `install` that are for a package.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "For a package")]
pub struct PackageArgs {
    /// The channel to follow [default: the package's]
    #[arg(long)]
    channel: Option<String>,
    /// A version or range to go to and stay in, such as 1.2.3 or ^1.2
    #[arg(long = "version", value_name = "RANGE", value_parser = versions::Range::parse_pin)]
    pin: Option<versions::Range>,
    /// Have each install and upgrade wait for `upgrade`
    #[arg(long)]
    manual: bool,
    /// The CatalogSource, if several offer the package
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    source: Option<String>,
}

impl PackageArgs {
    pub fn are_given(&self) -> bool {
        self.channel.is_some() || self.pin.is_some() || self.manual || self.source.is_some()
    }
}

pub async fn run(args: &Args, package: &str) -> Result<(), Failure> {
    if let Some((flag, advice)) = args.overrides.only_for_bundles() {
        let headline = format!("{flag} is for a bundle, and {package} is a package");
        return Err(Failure::new(Exit::Refused, headline).because([advice]));
    }
    let unknown = |cause: String| {
        Failure::new(Exit::BadBundle, format!("cannot read {package}: it is neither a path nor a package"))
            .because([cause])
    };
    let mut cluster = args.connection.open().await.map_err(|error| unknown(format!("{error:#}")))?;
    let catalogs = served::load(&cluster).await.map_err(|error| unknown(format!("{error:#}")))?;
    let mut existing = subscription_to(&cluster, package).await?;
    let offer = find(&catalogs, package, args.package.source.as_deref(), existing.as_ref()).map_err(unknown)?;
    let (channel, head) = head(offer, package, args.package.channel.as_deref())?;
    let suggested = head.annotations().get(SUGGESTED_NAMESPACE).filter(|name| olm_api::validity::is_dns_label(name));
    // A catalog in the current namespace cannot serve the suggested namespace.
    let is_global = offer.namespace.as_ref() != Some(&cluster.namespace);
    if let Some(suggested) = suggested
        && !cluster.has_chosen_namespace
        && is_global
    {
        cluster.namespace.clone_from(suggested);
        existing = subscription_to(&cluster, package).await?;
    }

    let subscription = subscription(args, &cluster.namespace, existing.as_ref(), offer, package, channel)?;
    let mut objects = surroundings(&cluster, args, &head).await?;
    objects.push(serde_json::from_value(json!(subscription)).map_err(anyhow::Error::from)?);
    if let Some(format) = args.output {
        return Ok(print_objects(format, &objects)?);
    }
    // Printed objects go into Git, and `uninstall` must not delete them, so only objects that are written get the mark.
    // A dependency that is installed by name gets the mark too, so that `--with-dependencies` no longer removes it.
    let is_claimed = existing.as_ref().is_none_or(|it| it.annotations().contains_key(names::GENERATED_BY));
    for object in objects.iter_mut().filter(|object| object.kind() != "Subscription" || is_claimed) {
        olm_install::mark_as_created_by_install(&mut object.metadata);
    }
    let heading = format!(
        "Subscribing to {package} from catalog {} in namespace {}",
        subscription.spec.source, cluster.namespace
    );
    terminal::print_parts(&[(Tone::Heading, &heading)]);
    let is_update = |object: &Object| object.kind() == "Subscription" && existing.is_some();
    if args.dry_run {
        for object in &objects {
            terminal::print(format_args!(
                "  {}    {}",
                if is_update(object) { "update" } else { "create" },
                object.id()
            ));
        }
        preview(&cluster, args, &catalogs, Subscription { status: existing.and_then(|it| it.status), ..subscription })
            .await?;
        terminal::print("Dry run: nothing was changed.");
        return Ok(());
    }
    for object in &objects {
        if is_update(object) {
            cluster.merge(&object.id(), &json!(object), Mode::Real).await?;
        } else {
            cluster.create(object, Mode::Real).await?;
        }
        terminal::print(format_args!("  {}   {}", if is_update(object) { "updated" } else { "created" }, object.id()));
    }
    super::settle(&cluster, existing.as_ref().unwrap_or(&subscription), None, args.patience.start()).await
}

/// The Subscription to a package in the cluster's chosen namespace.
async fn subscription_to(cluster: &Cluster, package: &str) -> Result<Option<Subscription>> {
    let subscriptions = super::list(cluster, Some(&cluster.namespace)).await?;
    Ok(subscriptions.into_iter().find(|subscription| subscription.spec.name == package))
}

/// The catalog that `source` names. Without `source`, a Subscription that exists stays with its catalog.
fn find<'a>(
    catalogs: &'a [Loaded],
    package: &str,
    source: Option<&str>,
    existing: Option<&Subscription>,
) -> Result<&'a Loaded, String> {
    let full_name = |it: &Loaded| format!("{}/{}", it.namespace.as_deref().unwrap_or_default(), it.name);
    let mut offers: Vec<_> = catalogs.iter().filter(|it| it.catalog.package(package).is_some()).collect();
    offers.retain(|it| source.is_none_or(|source| source == it.name || source == full_name(it)));
    if let Some(Subscription { spec, .. }) = existing {
        let followed = format!("{}/{}", spec.source_namespace, spec.source);
        if let Some(offer) = offers.iter().find(|offer| full_name(offer) == followed) {
            return Ok(offer);
        }
    }
    match offers[..] {
        [only] => Ok(only),
        [] => {
            let names = catalogs.iter().flat_map(|it| it.catalog.packages()).map(|package| package.name());
            let nearest = olm_resolve::closest(package, names.filter(|name| *name != package));
            let hint = nearest.map_or("`search` lists what they offer".into(), |name| format!("did you mean {name}?"));
            Err(format!(
                "{} offers it; {hint}",
                source.map_or("no catalog".into(), |name| format!("no catalog called {name}"))
            ))
        }
        _ => Err(format!(
            "choose among {} with --source",
            offers.into_iter().map(full_name).collect::<Vec<_>>().join(" and ")
        )),
    }
}

/// The channel to follow, and what its head says of itself.
fn head(offer: &Loaded, name: &str, channel: Option<&str>) -> Result<(String, ClusterServiceVersion)> {
    let package = offer.catalog.package(name).context("the package has gone")?;
    let wanted = channel.unwrap_or(package.default_channel());
    let others = || package.channels().iter().map(|channel| channel.name()).collect::<Vec<_>>().join(", ");
    let channel =
        package.channel(wanted).with_context(|| format!("{name} has no channel {wanted}; it has {}", others()))?;
    let head = channel.head().with_context(|| format!("channel {wanted} of {name} has no head"))?;
    let csv = offer.catalog.content(package, package.bundle_of(head))?.csv;
    Ok((wanted.into(), csv.map(serde_json::from_value).transpose()?.unwrap_or_default()))
}

/// Of a Subscription that exists, only what the flags name is changed.
fn subscription(
    args: &Args,
    namespace: &str,
    existing: Option<&Subscription>,
    offer: &Loaded,
    package: &str,
    channel: String,
) -> Result<Subscription> {
    let mut subscription = match existing {
        Some(existing) => Subscription::new(&existing.name_any(), existing.spec.clone()),
        None => {
            let spec =
                SubscriptionSpec { name: package.into(), channel: channel.clone(), ..SubscriptionSpec::default() };
            Subscription::new(&package.to_lowercase(), spec)
        }
    };
    subscription.metadata.namespace = Some(namespace.into());
    if let Some(existing) = existing {
        subscription.metadata.annotations.clone_from(&existing.metadata.annotations);
        // The controller may add to the history at any moment, and what is printed goes into Git.
        subscription.annotations_mut().remove(HISTORY);
    }
    if existing.is_none() || args.package.source.is_some() {
        subscription.spec.source_namespace = offer.namespace.clone().unwrap_or_default();
        subscription.spec.source.clone_from(&offer.name);
    }
    if args.package.channel.is_some() {
        subscription.spec.channel = channel;
    }
    let mut annotations = Vec::from_iter(args.package.pin.as_ref().map(|pin| (OptionKey::Version, pin.to_string())));
    annotations.extend(args.config()?.map(|config| (OptionKey::Config, config)));
    annotations.extend(args.overrides.allow_downgrade.then(|| (OptionKey::AllowDowngrade, "true".into())));
    if args.package.manual {
        subscription.spec.install_plan_approval = "Manual".into();
    }
    for (key, value) in annotations {
        subscription.annotations_mut().insert(key.to_string(), value);
    }
    Ok(subscription)
}

/// The namespace and the OperatorGroup, where they are missing.
async fn surroundings(cluster: &Cluster, args: &Args, head: &ClusterServiceVersion) -> Result<Vec<Object>> {
    let namespace = &cluster.namespace;
    let mut objects = Vec::<Object>::new();
    let id = Api::of::<Namespace>().named(None, namespace);
    if let Some(None) = unless_forbidden(cluster.get_part(&id, &[]).await)? {
        objects.push(id.into());
    }
    let groups = cluster.list::<OperatorGroup>(Some(namespace), &["spec", "status"]).await?;
    let suits = |targets: &Targets| {
        head.spec.install_modes.is_empty() || targets.unsupported_mode(namespace, &head.spec.install_modes).is_none()
    };
    if let Some(group) = groups.first() {
        let targets = Targets::of(group);
        if !args.watch_namespaces.is_empty() && Targets::from_wire(&args.watch_namespaces) != targets {
            anyhow::bail!(
                "OperatorGroup {} decides what operators in {namespace} watch; use another namespace",
                group.name_any()
            );
        }
        if !targets.is_empty() && !suits(&targets) {
            terminal::warn(format_args!(
                "{} cannot watch what OperatorGroup {} targets",
                head.name_any(),
                group.name_any()
            ));
        }
    } else {
        let supports_all =
            head.spec.install_modes.iter().any(|mode| mode.type_ == InstallModeType::AllNamespaces && mode.supported);
        let targets = match &args.watch_namespaces[..] {
            [] if supports_all => Targets::All,
            [] => Targets::from_wire([namespace]),
            listed => Targets::from_wire(listed),
        };
        anyhow::ensure!(
            suits(&targets),
            "{} cannot watch those namespaces; --watch-namespaces chooses others",
            head.name_any()
        );
        let mut group = Object::from(Api::of::<OperatorGroup>().named(Some(namespace), namespace));
        group.data["spec"] =
            if targets == Targets::All { json!({}) } else { json!({"targetNamespaces": targets.to_wire()}) };
        objects.push(group);
    }
    Ok(objects)
}

/// Resolves here what the controller would resolve, and shows what each bundle would change.
async fn preview(
    cluster: &Cluster,
    args: &Args,
    catalogs: &[Loaded],
    subscription: Subscription,
) -> Result<(), Failure> {
    let id = |it: &Loaded| SourceId::new(it.namespace.as_deref().unwrap_or_default(), &it.name);
    let global = catalogs.iter().filter_map(|it| it.namespace.as_deref()).find(|it| *it != cluster.namespace);
    let mut request = Request::new(&cluster.namespace, global.unwrap_or(&cluster.namespace));
    request.groups.push(Group::default());
    request.sources = catalogs.iter().map(|it| Source::new(id(it), Ok(it.catalog.clone()))).collect();
    for other in super::list(cluster, Some(&cluster.namespace)).await? {
        let mut held = olm_resolve::Subscription::from(&other);
        held.is_held = true;
        request.subscriptions.extend((held.name != subscription.name_any()).then_some(held));
    }
    request.subscriptions.push((&subscription).into());
    let csvs = cluster.list::<ClusterServiceVersion>(Some(&cluster.namespace), &["spec", "status"]).await?;
    request.installed = csvs.iter().map(Into::into).collect();

    let resolution = olm_resolve::resolve(&request);
    let blocked = resolution.blocked.iter().filter(|it| it.subscription == subscription.name_any());
    Failure::refuse(&format!("install {}", subscription.spec.name), blocked.map(|it| it.message.clone()).collect())?;
    for install in &resolution.install {
        let image = install.image.as_deref().context("its catalog has it inline");
        match async { read_bundle(image?, args).await }.await {
            Ok(bundle) => Changes::of(cluster, &bundle, install.replaces.as_deref().unwrap_or_default()).await?.print(),
            Err(error) => {
                terminal::print(format_args!("{} would be installed, but cannot be shown: {error:#}", install.bundle))
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use olm_catalog::{Keep, Reader};

    use super::*;

    fn catalog_with_shop(name: &str) -> Loaded {
        let mut reader = Reader::new(Keep::Listings);
        reader.read("shop.json", json!({"schema": "olm.package", "name": "shop"}).to_string().as_bytes()).unwrap();
        let catalog = reader.finish().unwrap().into();
        Loaded { namespace: Some("olm".into()), name: name.into(), is_named: true, catalog }
    }

    #[test]
    fn a_subscription_stays_with_its_catalog_unless_another_is_named() {
        let catalogs = [catalog_with_shop("first"), catalog_with_shop("second")];
        let spec = SubscriptionSpec { source: "second".into(), source_namespace: "olm".into(), ..Default::default() };
        let existing = Subscription::new("shop", spec);
        let found = |source, existing| find(&catalogs, "shop", source, existing).map(|offer| offer.name.as_str());

        assert_eq!(found(None, Some(&existing)), Ok("second"));
        assert_eq!(found(Some("first"), Some(&existing)), Ok("first"));
        assert_eq!(found(None, None), Err("choose among olm/first and olm/second with --source".into()));
    }
}
