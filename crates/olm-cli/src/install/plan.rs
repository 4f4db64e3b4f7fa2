//! Everything that installing one bundle would write, and everything that speaks against it. Making a plan only reads
//! and rehearses.

use anyhow::Result;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Namespace};
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::{ResourceExt, api::DynamicObject, core::TypeMeta};
use olm_api::{group::OperatorGroup, names, subscription::Subscription};
use olm_bundle::{Bundle, Finding, Manifest, Need};
use serde_json::json;

use super::execute::{self, Action, Step};
use super::group::{Situation, Targets};
use super::ownership::{Claims, Owner};
use super::render::{self, Renderer};
use super::{Args, Overrides, crd_change, lineage::Lineage};
use crate::cluster::{Cluster, Mode, Rejection, Title, kind, named, types};
use crate::installed::{CREATED_BY, Installed, subscribed};

pub struct Plan<'a> {
    pub bundle: &'a Bundle,
    pub lineage: Lineage,
    pub targets: Targets,
    /// The namespace and the OperatorGroup, where they have to be made or changed.
    pub groundwork: Vec<Step>,
    /// The bundle's objects in the order of writing, the CSV first.
    pub steps: Vec<Step>,
    /// Whether objects were left out because their kind comes with a CRD of this bundle.
    pub waits_for_own_crds: bool,
    pub warnings: Vec<String>,
    /// Why this cluster should not get the bundle.
    pub refusals: Vec<String>,
    /// What the API server finds wrong with the bundle itself.
    pub flaws: Vec<Finding>,
}

struct Planner<'a, 'c> {
    cluster: &'c Cluster,
    overrides: Overrides,
    installed: Vec<Installed>,
    namespace_exists: bool,
    plan: Plan<'a>,
}

impl<'a> Plan<'a> {
    /// The plan for `bundles[index]`, counting on the bundles before it.
    pub async fn make(cluster: &Cluster, args: &Args, bundles: &'a [Bundle], index: usize) -> Result<Self> {
        cluster.rediscover();
        let bundle = &bundles[index];
        let installed = Installed::list(cluster, "").await?;
        let plan = Plan {
            bundle,
            lineage: Lineage::of(bundle, &cluster.namespace, &installed),
            targets: Targets::default(),
            groundwork: Vec::new(),
            steps: Vec::new(),
            waits_for_own_crds: false,
            warnings: Vec::new(),
            refusals: Vec::new(),
            flaws: Vec::new(),
        };
        let mut planner = Planner { cluster, overrides: args.overrides, installed, namespace_exists: false, plan };
        planner.groundwork(&args.watch_namespaces, bundles).await?;
        planner.package().await?;
        planner.needs(&bundles[..index]).await?;
        planner.objects().await?;
        planner.controller_objects().await?;
        Ok(planner.plan)
    }

    pub fn headline(&self, namespace: &str) -> String {
        let Bundle { package, version, .. } = self.bundle;
        let what = match self.lineage.latest().filter(|latest| latest.name != self.bundle.name()) {
            Some(latest) if self.lineage.is_downgrade => format!("Downgrading {package} from {} to", latest.version),
            Some(latest) => format!("Upgrading {package} from {} to", latest.version),
            None => format!("Installing {package}"),
        };
        format!("{what} {version} in namespace {namespace}, watching {}", self.targets)
    }
}

impl Planner<'_, '_> {
    async fn groundwork(&mut self, asked: &[String], bundles: &[Bundle]) -> Result<()> {
        let (cluster, plan) = (self.cluster, &mut self.plan);
        let namespace = cluster.namespace.as_str();
        let ours = |mut object: DynamicObject| {
            object.labels_mut().insert(CREATED_BY.0.into(), CREATED_BY.1.into());
            Step { object, action: Action::Create, patch: None }
        };
        let wanted = named(types::<Namespace>(), "", namespace);
        match cluster.get(&wanted).await? {
            Some(live) if live.metadata.deletion_timestamp.is_some() => plan.refusals.push(being_deleted(&live)),
            Some(_) => self.namespace_exists = true,
            None => plan.groundwork.push(ours(wanted)),
        }

        let groups = cluster.list::<OperatorGroup>(namespace, "").await?;
        let has_neighbours = self.installed.iter().any(|it| it.namespace == namespace && !plan.lineage.includes(it));
        let situation = Situation { namespace, asked, groups: &groups, has_neighbours, bundles };
        let Ok(targets) = situation.targets(plan.bundle).map_err(|why| plan.refusals.push(why)) else { return Ok(()) };
        let listed = (!targets.is_all()).then_some(&targets.0);
        let name = groups.first().map_or(namespace.to_owned(), ResourceExt::name_any);
        let group = named(types::<OperatorGroup>(), namespace, &name);
        let spec = json!({"spec": {"targetNamespaces": listed, "selector": null}});
        match groups.first() {
            None => plan.groundwork.push(ours(group.data(spec))),
            Some(live) if Targets::of(live) == targets => {}
            Some(_) => plan.groundwork.push(Step { object: group, action: Action::Update, patch: Some(spec) }),
        }
        for target in listed.into_iter().flatten().filter(|target| *target != namespace) {
            if cluster.get(&named(types::<Namespace>(), "", target)).await?.is_none() {
                plan.warnings.push(format!("the watched namespace {target} does not exist"));
            }
        }
        plan.targets = targets;
        Ok(())
    }

    /// Whether the package is ours to change, and in this direction.
    async fn package(&mut self) -> Result<()> {
        let (plan, namespace) = (&mut self.plan, &self.cluster.namespace);
        let Bundle { package, version, .. } = plan.bundle;
        if let Some(latest) =
            plan.lineage.latest().filter(|_| plan.lineage.is_downgrade && !self.overrides.allow_downgrade)
        {
            plan.refusals.push(format!("{latest} would be downgraded to {version}; --allow-downgrade does it anyway"));
        }
        let own: Vec<_> = plan.lineage.own.iter().collect();
        for subscription in self.cluster.list::<Subscription>("", "").await? {
            if !self.overrides.allow_shared || subscription.namespace().as_ref() == Some(namespace) {
                plan.refusals.extend(subscribed(&subscription, package, &own));
            }
        }
        let mut reach = plan.targets.clone();
        reach.0.insert(namespace.clone());
        for other in self.installed.iter().filter(|it| it.package == *package && it.namespace != *namespace) {
            let watched = other.csv.annotations().get(names::TARGET_NAMESPACES).unwrap_or(&other.namespace);
            let theirs = Targets::new(watched.split(',').chain([other.namespace.as_str()]));
            let taken = format!("the package {package} is already installed as {other}");
            if theirs.overlaps(&reach) {
                let there = &other.namespace;
                plan.refusals.push(format!(
                    "{taken}, and the two would watch the same namespaces; upgrade that one with -n {there}, or give \
                     each its own --watch-namespaces and use --allow-shared"
                ));
            } else if !self.overrides.allow_shared && own.is_empty() {
                plan.refusals.push(format!("{taken}; --allow-shared installs it here too, on the same CRDs"));
            } else if !self.overrides.allow_shared {
                plan.refusals.push(format!("{taken}, on the same CRDs; --allow-shared changes them for both"));
            }
        }
        Ok(())
    }

    async fn needs(&mut self, earlier: &[Bundle]) -> Result<()> {
        let (name, plan) = (self.plan.bundle.name(), &mut self.plan);
        let minimum = &plan.bundle.csv.spec.min_kube_version;
        let server = self.cluster.version().await?;
        if !minimum.is_empty() && versions::check_min_kube_version(minimum, &server).is_err() {
            plan.refusals.push(format!("{name} needs Kubernetes {minimum} or later, and the cluster runs {server}"));
        }
        for need in plan.bundle.needs.iter().filter(|need| !earlier.iter().any(|bundle| need.is_met_by(bundle))) {
            let lack = match need {
                Need::Api { api_version, kind } => {
                    match self.cluster.served(&TypeMeta { api_version: api_version.clone(), kind: kind.clone() }).await
                    {
                        Ok(Some(_)) => continue,
                        Ok(None) => "which the cluster does not serve".to_owned(),
                        Err(error) => format!("which does not answer ({error:#})"),
                    }
                }
                Need::Package { name, range } => {
                    let found: Vec<_> = self.installed.iter().filter(|it| it.package == *name).collect();
                    if found.iter().any(|it| range.contains(&it.version)) {
                        continue;
                    }
                    found.last().map_or("which is not installed".to_owned(), |it| format!("but the cluster has {it}"))
                }
            };
            match self.overrides.skip_needs {
                true => plan.warnings.push(format!("{name} needs {need}, {lack}")),
                false => {
                    plan.refusals.push(format!("{name} needs {need}, {lack}; add its bundle, or use --skip-needs"))
                }
            }
        }
        Ok(())
    }

    async fn objects(&mut self) -> Result<()> {
        let (bundle, cluster) = (self.plan.bundle, self.cluster);
        let renderer = Renderer { bundle, namespace: &cluster.namespace };
        let lineage = &self.plan.lineage;
        let replaces =
            lineage.same.as_ref().map(|it| &it.csv.spec.replaces).or(lineage.predecessor.as_ref().map(|it| &it.name));
        let csv = renderer.csv(replaces.map(String::as_str).filter(|name| !name.is_empty()))?;

        // The CSV goes first, as it does from a catalog: its predecessor then steps aside before the CRDs change.
        let mut wanted = vec![(csv, &bundle.csv_manifest)];
        for manifest in &bundle.crds {
            wanted.push((renderer.crd(manifest)?, manifest));
        }
        for manifest in &bundle.objects {
            let (api_version, kind) = (manifest.text("/apiVersion").to_owned(), manifest.kind.name.to_owned());
            let lack = format!("{kind} {}: the cluster does not serve {kind} ({api_version})", manifest.name());
            match cluster.served(&TypeMeta { api_version: api_version.clone(), kind: kind.clone() }).await? {
                Some(served) => wanted.extend(renderer.object(manifest, served.namespaced)?.map(|it| (it, manifest))),
                None if (Need::Api { api_version, kind }).is_met_by(bundle) => self.plan.waits_for_own_crds = true,
                None if manifest.kind.is_optional() || self.overrides.skip_needs => {
                    self.plan.warnings.push(format!("skipping {lack}"));
                }
                None => self.plan.refusals.push(format!("{lack}; install that API, or use --skip-needs")),
            }
        }
        wanted.extend(renderer.rbac().into_iter().map(|object| (object, &bundle.csv_manifest)));
        // The controller holds a CSV back until it has its ServiceAccounts, so they go last: by then, everything that
        // the predecessor's deletion would take along has changed hands.
        wanted.sort_by_key(|(object, _)| match kind(object) {
            "RoleBinding" | "ClusterRoleBinding" => 1,
            "ServiceAccount" => 2,
            // Kubernetes deletes a token whose account does not exist.
            "Secret" if object.data["type"] == "kubernetes.io/service-account-token" => 3,
            _ => 0,
        });
        for (object, origin) in wanted {
            self.object(object, origin).await?;
        }
        Ok(())
    }

    async fn object(&mut self, mut object: DynamicObject, origin: &Manifest) -> Result<()> {
        let Some(live) = self.cluster.get(&object).await? else {
            self.rehearse_creation(object.clone(), origin, "").await?;
            self.plan.steps.push(Step { object, action: Action::Create, patch: None });
            return Ok(());
        };
        let plan = &mut self.plan;
        let claims = Claims { package: &plan.bundle.package, lineage: &plan.lineage, installed: &self.installed };
        let is_csv = kind(&live) == "ClusterServiceVersion";
        // A CSV of this name is from an earlier run, or a copy, whose original has been objected to already.
        let mut owner = if is_csv { Owner::Us } else { claims.owner(&live) };
        let deleted = live.metadata.deletion_timestamp.is_some().then(|| being_deleted(&live));
        if let Some(refusal) = deleted.or_else(|| crd_change::dropped_version(&live, &object)) {
            plan.refusals.push(refusal);
            return Ok(());
        }
        if !is_csv {
            claims.keep_marks(&mut object, &live);
        }
        if let Some(same) = &plan.lineage.same {
            render::add_owner(&mut object, &same.handle());
        }
        let patch = (is_csv || kind(&live) == "CustomResourceDefinition").then(|| render::patch(&live, &object));

        let mut step = Step { object, action: Action::Update, patch };
        match execute::send(self.cluster, &step, Mode::DryRun).await {
            Ok(result) => {
                if kind(&live) == "CustomResourceDefinition" {
                    // Nothing is taken from anybody by adopting the very CRD that was put there by hand.
                    if owner == Owner::Unmarked && result.data["spec"] == live.data["spec"] {
                        owner = Owner::Us;
                    }
                    if !self.overrides.skip_crd_check {
                        let mut webhooks = plan.bundle.csv.spec.webhook_definitions.iter();
                        let converts = origin.text("/spec/conversion/strategy") == "Webhook"
                            || webhooks.any(|it| it.conversion_crds.contains(&live.name_any()));
                        let impact = crd_change::impact(self.cluster, &live, &result, converts).await;
                        plan.refusals.extend(impact.refusals);
                        plan.warnings.extend(impact.warnings);
                    }
                }
                let gains_owner = plan.lineage.same.is_none() && live.namespace().is_some();
                if !gains_owner && plan.lineage.abandoned.is_empty() && is_same(&result, &live) {
                    step.action = Action::Keep;
                }
            }
            Err(error) if is_invalid(&error) => plan.refusals.push(origin.error("", format!("{error:#}")).to_string()),
            Err(error) => return Err(error),
        }
        let whose = match owner {
            Owner::Other(other) => Some(format!("belongs to {other}")),
            Owner::Unmarked => Some("exists, and is not part of this operator".to_owned()),
            Owner::Us | Owner::Sibling => None,
        };
        if let Some(whose) = whose.filter(|_| !self.overrides.take_ownership) {
            plan.refusals.push(format!("{} {whose}; --take-ownership overwrites it", Title(&live)));
        }
        plan.steps.push(step);
        Ok(())
    }

    /// The objects that the controller will make must be valid, and their names free.
    async fn controller_objects(&mut self) -> Result<()> {
        let (bundle, namespace) = (self.plan.bundle, &self.cluster.namespace);
        let apis = bundle.csv.spec.api_service_definitions.owned.iter();
        let mut made: Vec<_> = apis.map(|api| named(types::<APIService>(), "", &api.api_service_name())).collect();
        made.dedup();
        for (index, entry) in bundle.csv.spec.install.spec.deployments.iter().enumerate() {
            let mut deployment = named(types::<Deployment>(), namespace, &entry.name).data(json!({"spec": entry.spec}));
            let pod = &mut deployment.data["spec"]["template"]["spec"];
            let mut volumes = pod["volumes"].as_array().cloned().unwrap_or_default();
            for name in ["apiservice-cert", "webhook-cert"] {
                volumes.retain(|volume| volume["name"] != name);
                volumes.push(json!({"name": name, "emptyDir": {}}));
            }
            pod["volumes"] = volumes.into();
            let at = format!("/spec/install/spec/deployments/{index}");
            self.rehearse_creation(deployment.clone(), &bundle.csv_manifest, &at).await?;
            made.push(deployment);
        }
        let claims = Claims { package: &bundle.package, lineage: &self.plan.lineage, installed: &self.installed };
        for object in made {
            let whose = match self.cluster.get(&object).await?.map(|live| claims.owner(&live)) {
                None | Some(Owner::Us) => continue,
                Some(Owner::Other(other)) => format!("belongs to {other}"),
                Some(Owner::Sibling | Owner::Unmarked) => "exists, and is not part of this operator".to_owned(),
            };
            self.plan.refusals.push(format!("{} {whose}; remove it first", Title(&object)));
        }
        Ok(())
    }

    /// Lets the API server judge a new object, in `default` if its own namespace has yet to be made.
    async fn rehearse_creation(&mut self, mut object: DynamicObject, origin: &Manifest, at: &str) -> Result<()> {
        let stands_in = !self.namespace_exists && object.namespace().is_some();
        if stands_in {
            object.metadata.namespace = Some("default".into());
        }
        let Err(error) = self.cluster.create(&object, Mode::DryRun).await else { return Ok(()) };
        match Rejection::of(&error) {
            Some(rejection) if is_invalid(&error) => self.plan.flaws.push(origin.error(at, &rejection.message)),
            // A 404 is for the role of a binding, which comes first in earnest. A Deployment is not ours to create.
            Some(rejection) if stands_in || rejection.code == 404 || kind(&object) == "Deployment" => {}
            _ => return Err(error),
        }
        Ok(())
    }
}

fn is_invalid(error: &anyhow::Error) -> bool {
    Rejection::of(error)
        .is_some_and(|it| it.code == 422 || (it.code == 400 && it.message.contains("cannot be handled")))
}

fn is_same(a: &DynamicObject, b: &DynamicObject) -> bool {
    let content = |object: &DynamicObject| {
        let mut fields = object.data.as_object().cloned().unwrap_or_default();
        fields.remove("status");
        fields
    };
    (a.labels(), a.annotations(), a.owner_references()) == (b.labels(), b.annotations(), b.owner_references())
        && content(a) == content(b)
}

fn being_deleted(object: &DynamicObject) -> String {
    format!("{} is being deleted; try again once it is gone", Title(object))
}
