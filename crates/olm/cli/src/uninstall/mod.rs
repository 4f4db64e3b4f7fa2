//! `uninstall`: removes what `install` made. Each step finds its work by labels, so a second run finishes the first.

mod incidental;
mod namespace;
mod resources;

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use olm_api::{names, operator::Operator, subscription::Subscription};
use olm_install::{Api, Disposal, Installed, Object};

use crate::cluster::{Cluster, Connection, Mode, unless_forbidden};
use crate::failure::{Exit, Failure};
use crate::installed::{self, subscribed};
use crate::subscription::{self, unsubscribe};
use crate::terminal::{self, Tone};
use crate::waiting::{Deadline, Patience, until_gone};

pub const EXAMPLES: &str = "Examples:
  olm-operator uninstall shop-operator -n shop
  olm-operator uninstall shop-operator -n shop --delete-crds --dry-run";

/// The arguments of `uninstall`.
#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The package, or the name of one of its ClusterServiceVersions
    #[arg(value_parser = object_name)]
    name: String,
    /// Also delete its CRDs and, before anything else, all their objects in every namespace
    #[arg(long)]
    delete_crds: bool,
    /// Do not ask before deleting CRDs
    #[arg(short, long)]
    yes: bool,
    /// Uninstall although another operator requires it or its APIs
    #[arg(long)]
    ignore_dependents: bool,
    /// Also delete a Subscription to it that `install` did not make
    #[arg(long)]
    unsubscribe: bool,
    /// Also remove the operators that were installed as its dependencies, unless another needs them
    #[arg(long)]
    with_dependencies: bool,
    /// Print what would be deleted, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    connection: Connection,
}

/// The name goes into label selectors, where other characters have meanings.
fn object_name(text: &str) -> Result<String, &'static str> {
    let fits = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_'));
    fits.then(|| text.to_owned()).ok_or("expected the name of a package; `status` lists them")
}

/// One package in one namespace, and what there is of it.
struct Removal<'a> {
    cluster: &'a Cluster,
    package: String,
    own: Vec<Installed>,
    others: Vec<Installed>,
    subscriptions: Vec<Subscription>,
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let cluster = &args.connection.open().await?;
    let (mut installed, reach) = match unless_forbidden(installed::list(cluster, None).await)? {
        Some(all) => (all, Reach::Cluster),
        None => (installed::list(cluster, Some(&cluster.namespace)).await?, Reach::Namespace),
    };
    let subscriptions = subscription::list(cluster, Some(&cluster.namespace)).await?;
    let mut due = vec![args.clone()];
    while let Some(args) = due.pop() {
        let package = uninstall(cluster, &args, installed.clone(), reach, &subscriptions).await?;
        let is_removed = |it: &mut Installed| it.namespace == cluster.namespace && it.package == package;
        let removed: Vec<_> = installed.extract_if(.., is_removed).collect();
        for name in unsubscribe::needless(&subscriptions, &removed, &installed) {
            if args.with_dependencies {
                // A dependency's CRDs may hold objects that have nothing to do with the operator being removed.
                due.push(Args { name, unsubscribe: true, delete_crds: false, ..args.clone() });
            } else {
                terminal::print(format_args!(
                    "  kept      {name}, which nothing else needs; `uninstall {name} --unsubscribe` removes it"
                ));
            }
        }
    }
    if args.dry_run {
        terminal::print("Dry run: nothing was changed.");
    }
    Ok(())
}

/// How much of the cluster the user may read.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Cluster,
    Namespace,
}

/// Removes one package, and returns its name.
async fn uninstall(
    cluster: &Cluster,
    args: &Args,
    installed: Vec<Installed>,
    reach: Reach,
    subscriptions: &[Subscription],
) -> Result<String, Failure> {
    let namespace = &cluster.namespace;
    let package = match installed
        .iter()
        .find(|it| it.namespace == *namespace && (it.name == args.name || it.package == args.name))
    {
        Some(found) => found.package.clone(),
        None => olm_bundle::package_of(&ObjectMeta { name: Some(args.name.clone()), ..ObjectMeta::default() }),
    };
    let (own, others) = installed.into_iter().partition(|it| it.namespace == *namespace && it.package == package);
    let mut removal = Removal { cluster, package, own, others, subscriptions: subscriptions.to_vec() };
    removal.subscriptions.retain(|it| olm_install::manages(it, &removal.package, &removal.own));
    // A mistyped version must not take another version's package with it.
    if !removal.own.is_empty() && removal.package != args.name && removal.own.iter().all(|it| it.name != args.name) {
        return Err(not_installed(&args.name, namespace, &removal.own));
    }

    if reach == Reach::Namespace {
        removal.as_tenant(args).await?;
        return Ok(removal.package);
    }

    let operator = Api::of::<Operator>().named(None, &names::operator(&removal.package, namespace));
    let operator = cluster.get_part(&operator, &[]).await?;
    let parts = removal.parts().await?;
    let (crds, shared_crds) = removal.crds().await?;
    if removal.own.is_empty()
        && parts.is_empty()
        && crds.is_empty()
        && operator.is_none()
        && removal.subscriptions.is_empty()
    {
        let elsewhere: Vec<_> = removal.others.into_iter().filter(|it| it.package == removal.package).collect();
        return Err(not_installed(&args.name, namespace, &elsewhere));
    }
    Failure::refuse(&format!("uninstall {}", removal.package), removal.objections(args, &crds))?;

    terminal::print_parts(&[(Tone::Heading, &format!("Uninstalling {} from namespace {namespace}", removal.package))]);
    let doomed = if args.delete_crds { &crds[..] } else { &[] };
    let resources = resources::count(cluster, doomed).await?;
    let csvs: Vec<_> = removal.own.iter().map(Installed::handle).collect();
    if args.dry_run {
        removal.spare_edited(&parts, args).await?;
        let unshared = parts.iter().filter(|part| removal.disposal(part) == Disposal::Delete);
        let listing = if crds.len() == doomed.len() { operator.as_ref() } else { None };
        removal.unsubscribe(args).await?;
        for object in csvs.iter().chain(unshared).chain(doomed).chain(listing) {
            terminal::print(format_args!("  delete    {}", object.id()));
        }
        if removal.others.iter().all(|other| other.namespace != *namespace) {
            namespace::rehearse(cluster).await?;
        }
        return Ok(removal.package);
    }
    let question = format!("Delete {} CRD(s) and their {resources}, in all namespaces?", doomed.len());
    if !doomed.is_empty() && !args.yes && !terminal::confirm(&question).await {
        return Err(Failure::new(Exit::Refused, "not confirmed, so nothing was deleted; --yes answers the question"));
    }

    let deadline = args.patience.start();
    resources::delete(cluster, doomed, deadline).await?;
    let runtime = removal.runtime().await?;
    removal.spare_edited(&parts, args).await?;
    removal.unsubscribe(args).await?;
    // Oldest first: a predecessor that outlived its successor would start again.
    delete(cluster, &csvs, deadline).await?;
    removal.release(&parts, deadline).await?;
    until_gone(cluster, &runtime, deadline).await?;
    delete(cluster, doomed, deadline).await?;
    removal.release(&shared_crds, deadline).await?;
    namespace::tidy(cluster, deadline).await?;
    if crds.len() == doomed.len() {
        delete(cluster, operator.as_slice(), deadline).await?;
    } else {
        terminal::print(format_args!(
            "  kept      {} CRD(s) and their objects; --delete-crds removes them",
            crds.len()
        ));
    }
    terminal::print_parts(&[(Tone::Good, "Uninstalled "), (Tone::Plain, &removal.package)]);
    Ok(removal.package)
}

fn not_installed(name: &str, namespace: &str, similar: &[Installed]) -> Failure {
    Failure::new(Exit::Failed, format!("{name} is not installed in namespace {namespace}"))
        .because(similar.iter().map(|it| format!("there is {it}")))
}

/// Deletes objects and waits until they are gone.
async fn delete(cluster: &Cluster, objects: &[Object], deadline: Deadline) -> Result<(), Failure> {
    for object in objects {
        cluster.delete(object).await?;
    }
    until_gone(cluster, objects, deadline).await?;
    objects.iter().for_each(|object| terminal::print(format_args!("  deleted   {}", object.id())));
    Ok(())
}

impl Removal<'_> {
    async fn unsubscribe(&self, args: &Args) -> Result<(), Failure> {
        for subscription in &self.subscriptions {
            if args.dry_run {
                let name = subscription.metadata.name.as_deref().unwrap_or_default();
                terminal::print(format_args!("  delete    Subscription {}/{name}", self.cluster.namespace));
            } else {
                unsubscribe::remove(self.cluster, subscription, args.ignore_dependents, args.patience.start()).await?;
            }
        }
        Ok(())
    }

    /// With rights in one namespace, the Subscription and the CSVs can be deleted. The controller removes what they
    /// own.
    async fn as_tenant(&self, args: &Args) -> Result<(), Failure> {
        let package = &self.package;
        let namespace = &self.cluster.namespace;
        if self.own.is_empty() && self.subscriptions.is_empty() {
            return Err(not_installed(&args.name, namespace, &[]));
        }
        let owned = self.own.iter().flat_map(|it| &it.csv.spec.custom_resource_definitions.owned);
        let crds: Vec<Object> =
            owned.map(|crd| Api::of::<CustomResourceDefinition>().named(None, &crd.name).into()).collect();
        let mut reasons = self.objections(args, &crds);
        reasons.extend(args.delete_crds.then(|| "--delete-crds takes rights to the whole cluster".into()));
        Failure::refuse(&format!("uninstall {package}"), reasons)?;

        terminal::warn("operators in other namespaces that need it are not looked for, since you may not read them");
        terminal::print_parts(&[(Tone::Heading, &format!("Uninstalling {package} from namespace {namespace}"))]);
        let csvs: Vec<_> = self.own.iter().map(Installed::handle).collect();
        // Whoever may not read the ConfigMaps and Secrets may not change them either.
        let parts = unless_forbidden(olm_install_client::parts_with_data(self.cluster, package).await)?;
        self.spare_edited(&parts.unwrap_or_default(), args).await?;
        self.unsubscribe(args).await?;
        if args.dry_run {
            csvs.iter().for_each(|csv| terminal::print(format_args!("  delete    {}", csv.id())));
            return Ok(());
        }
        delete(self.cluster, &csvs, args.patience.start()).await?;
        terminal::print_parts(&[(Tone::Good, "Uninstalled "), (Tone::Plain, package)]);
        Ok(())
    }

    fn label(&self) -> String {
        names::component_label(&self.package, &self.cluster.namespace)
    }

    /// The objects that came with the bundle, other than the CSV and the CRDs.
    async fn parts(&self) -> Result<Vec<Object>> {
        let mut parts = olm_install_client::parts(self.cluster, &self.package).await?;
        parts.retain(|part| self.disposal(part) != Disposal::Leave);
        Ok(parts)
    }

    /// The CRDs that only this package owns, and the CRDs that another operator owns too. CRDs that a tool such as Helm
    /// manages are in neither list.
    async fn crds(&self) -> Result<(Vec<Object>, Vec<Object>)> {
        let api = Api::of::<CustomResourceDefinition>();
        let labelled = self.cluster.names(&api, None, &self.label()).await?;
        let owned = self.own.iter().flat_map(|it| &it.csv.spec.custom_resource_definitions.owned);
        let names: BTreeSet<_> = labelled.iter().map(Object::name).chain(owned.map(|crd| crd.name.as_str())).collect();
        let mut crds = Vec::new();
        // A CSV can name anything as its CRD, and the name becomes part of a path.
        for name in names.into_iter().filter(|name| object_name(name).is_ok()) {
            crds.extend(self.cluster.get_part(&api.clone().named(None, name), resources::CRD_FIELDS).await?);
        }
        crds.retain(|crd| olm_install::tool_behind(crd, None).is_none());
        Ok(crds.into_iter().partition(|crd| !self.others.iter().any(|other| other.claims(crd))))
    }

    fn objections(&self, args: &Args, crds: &[Object]) -> Vec<String> {
        let here = Some(self.cluster.namespace.as_str());
        let mut reasons = Vec::new();
        // A Subscription that `install` did not make may come from Git, and would then be created again.
        for subscription in self
            .subscriptions
            .iter()
            .filter(|it| !args.unsubscribe && !olm_install::is_created_by_install(&it.metadata))
        {
            let id = Api::of::<Subscription>().named(here, subscription.metadata.name.as_deref().unwrap_or_default());
            reasons.push(format!("{}; --unsubscribe removes both", subscribed(&id, &self.package)));
        }
        if !args.ignore_dependents && (args.delete_crds || !self.own.is_empty()) {
            for other in &self.others {
                if let Some(need) = self.need_of(other, crds) {
                    reasons.push(format!("{other} requires {need}; uninstall that first, or use --ignore-dependents"));
                }
            }
        }
        reasons
    }

    /// What another operator would lose with this package. `crds` are those that no other operator owns.
    fn need_of(&self, other: &Installed, crds: &[Object]) -> Option<String> {
        let is_last_install = self.others.iter().all(|it| it.package != self.package);
        if is_last_install && other.needs_package(&self.package) {
            return Some(self.package.clone());
        }
        let spec = &other.csv.spec;
        for crd in crds {
            let is_listed = spec.custom_resource_definitions.required.iter().any(|it| it.name == crd.name());
            if is_listed || other.needs_kind(crd.text("/spec/group"), crd.text("/spec/names/kind")) {
                return Some(crd.name().to_owned());
            }
        }
        for api in self.own.iter().flat_map(|it| &it.csv.spec.api_service_definitions.owned) {
            let name = api.api_service_name();
            let is_listed = spec.api_service_definitions.required.iter().any(|it| it.api_service_name() == name);
            if is_listed || other.needs_kind(&api.group, &api.kind) {
                return Some(name);
            }
        }
        None
    }

    /// What runs the operator. The garbage collector and the controller remove these, and we wait for that.
    async fn runtime(&self) -> Result<Vec<Object>> {
        let cluster = self.cluster;
        let namespace = &cluster.namespace;
        let owned = format!("{}={namespace}", names::OWNER_NAMESPACE);
        let mut objects = cluster.names(&Api::of::<Deployment>(), Some(namespace), &owned).await?;
        objects.extend(cluster.names(&Api::of::<APIService>(), None, &owned).await?);
        objects.retain(|object| self.own.iter().any(|csv| csv.claims(object)));
        // A ReplicaSet is named after its Deployment and a hash.
        let deployment = |pod: &Object| {
            let owner = pod.owners().iter().find(|owner| owner.kind == "ReplicaSet")?;
            Some(owner.name.rsplit_once('-')?.0.to_owned())
        };
        let mut pods = cluster.names(&Api::of::<Pod>(), Some(namespace), "pod-template-hash").await?;
        pods.retain(|pod| objects.iter().any(|object| object.metadata.name == deployment(pod)));
        objects.extend(pods);
        Ok(objects)
    }

    fn disposal(&self, object: &Object) -> Disposal {
        olm_install::disposal(object, &self.package, &self.cluster.namespace, &self.others)
    }

    /// Takes the objects with edited data from the operator, so that they do not go with its CSVs.
    async fn spare_edited(&self, parts: &[Object], args: &Args) -> Result<()> {
        for part in parts {
            let Disposal::Spare(patch) = self.disposal(part) else { continue };
            if !args.dry_run {
                self.cluster.merge(&part.id(), &patch, Mode::Real).await?;
            }
            terminal::print(format_args!("  kept      {}, since its data has been edited", part.id()));
        }
        Ok(())
    }

    /// Deletes these objects. An object that another operator uses stays, and only loses this package's label.
    async fn release(&self, objects: &[Object], deadline: Deadline) -> Result<(), Failure> {
        let mut unused = Vec::new();
        for object in objects {
            match self.disposal(object) {
                Disposal::Release { user, patch } => {
                    self.cluster.merge(&object.id(), &patch, Mode::Real).await?;
                    let there = user.namespace.unwrap_or_default();
                    let user = format!("{} in namespace {there}", user.name);
                    terminal::print(format_args!("  kept      {}, which {user} uses", object.id()));
                }
                Disposal::Delete => unused.push(object.clone()),
                Disposal::Leave | Disposal::Spare(_) => {}
            }
        }
        delete(self.cluster, &unused, deadline).await
    }
}
