//! Runs one step. All but CRDs are written with the account of the namespace's OperatorGroup, if it names one, and so
//! is a change that a tenant's own content makes to somebody else's CRD.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::{
    api::core::v1::Secret, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::api::ApiResource;
use olm_api::{
    csv::{ClusterServiceVersion, WebhookType},
    install_plan::{InstallPlan, Step, StepStatus},
    names,
    subscription::Subscription,
};
use olm_install::{Api, Object, Permits, catalog};
use operator_runtime::EventType;
use queueinformer::{ObjectKey, Term};
use reconciler::{Account, Cause, Reader, Reply, Target, found};
use serde_json::json;

use super::{Runner, check_crd, kinds, outcome::Failure, wants};
use crate::{
    bundle::{self, Content, Reference, folded},
    options::{OptIn, SKIP_OPTIONAL},
    views::{CsvView, PlanView},
};

const CSV: &str = "ClusterServiceVersion";
const CRD: &str = "CustomResourceDefinition";

pub struct StepRunner<'a> {
    runner: &'a Runner<'a>,
    plan: &'a PlanView,
    account: Account,
    subscriptions: &'a [Arc<Subscription>],
    permits: &'a BTreeMap<String, Permits>,
    /// The steps of one unpacked bundle follow each other, so only the last that was read is kept.
    unpacked: Option<(Reference, Content)>,
}

impl<'a> StepRunner<'a> {
    pub fn new(
        runner: &'a Runner<'a>,
        plan: &'a PlanView,
        account: Account,
        subscriptions: &'a [Arc<Subscription>],
        permits: &'a BTreeMap<String, Permits>,
    ) -> Self {
        Self { runner, plan, account, subscriptions, permits, unpacked: None }
    }

    /// Whether the Subscription of this CSV has the option. A new dependency has none, and follows the others.
    fn asks(&self, option: OptIn, csv: &str) -> bool {
        match self.subscriptions.iter().find(|subscription| wants(subscription, csv)) {
            Some(subscription) => option.is_set_on(subscription),
            None => self.subscriptions.iter().any(|subscription| option.is_set_on(subscription)),
        }
    }

    fn namespace(&self) -> &'a str {
        self.plan.id.namespace()
    }

    fn csv(&self, namespace: &str, name: &str) -> Option<Arc<CsvView>> {
        self.runner.caches.csvs.get(&ObjectKey::new(namespace, name)).ok().flatten()
    }

    async fn get<T: serde::de::DeserializeOwned>(&self, target: &Target) -> Result<Option<T>, reconciler::Error> {
        let json = found(self.runner.applier.read(|reader| reader.get(target)).await)?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    pub async fn run(&mut self, index: usize, step: &mut Step) -> Result<(), Failure> {
        let (kind, name) = (step.resource.kind.clone(), step.resource.name.clone());
        if !kinds::is_allowed(&kind, &self.runner.settings.allowed_kinds) {
            step.status = StepStatus::UnsupportedResource;
            let advice = format!("a bundle cannot carry the {kind} {name}, unless --allow-kind={kind} is given");
            return Err(format!("the InstallPlan contains invalid data: {advice}").into());
        }
        let mut object = self.manifest(step).await?;
        let Some((resource, is_namespaced)) = self.resource_of(step, &object).await? else {
            if self.asks(SKIP_OPTIONAL, &step.resolving) && kinds::is_optional(&kind) {
                step.status = StepStatus::NotCreated;
                return Ok(());
            }
            let api = [&step.resource.group, &step.resource.version].map(String::as_str).join("/");
            return Err(format!(
                "api-server resource not found installing {kind} {name}: GroupVersionKind {api}, Kind={kind} not found on \
                 the cluster. Install what serves that API, and the plan goes on by itself"
            )
            .into());
        };
        object.api = Api::new(&resource.api_version, &resource.kind);
        // Upstream takes the name from the manifest, and a plan that is written by hand may give the step another.
        object.metadata.name.get_or_insert(name);

        let (namespace, csv) = (self.namespace(), step.resolving.as_str());
        let owner = if kind == "Secret" { "" } else { csv };
        let uid_of = |name: &str| Some(self.csv(namespace, name)?.id.uid.clone());
        let mut object = catalog::render(object, namespace, is_namespaced, owner, uid_of).map_err(|owner| {
            format!("error generating ownerrefs for {kind} {}: {CSV} {owner} not found", step.resource.name)
        })?;
        if let Some(package) = self.csv(namespace, csv).as_deref().and_then(CsvView::package) {
            catalog::record_install(&mut object, package, namespace);
        }
        let target = Target::new(resource, object.namespace().unwrap_or_default(), object.name());
        let (status, reply) = match kind.as_str() {
            CRD => self.write_crd(&target, object, step).await?,
            CSV => self
                .create_csv(&target, &object)
                .await
                .map_err(|it| it.context(&format!("error creating csv {}", target.name)))?,
            _ => self
                .write(&target, object, &kind, csv)
                .await
                .map_err(|it| it.context(&format!("error creating {target}")))?,
        };
        step.status = status;
        self.report_warnings(index, step, reply.map(|reply| reply.warnings).unwrap_or_default());
        Ok(())
    }

    async fn manifest(&mut self, step: &Step) -> Result<Object, Failure> {
        let resource = &step.resource;
        if resource.kind == "Secret" {
            return self.global_secret(&resource.name).await;
        }
        let Some(reference) = Reference::of(&resource.manifest) else {
            let mut manifest = folded::parse(&resource.manifest).unwrap_or_default();
            if let Some(fields) = manifest.as_object_mut() {
                fields.entry("metadata").or_insert(json!({}));
            }
            return serde_json::from_value(manifest)
                .map_err(|error| format!("error parsing step manifest of {}: {error}", resource.name).into());
        };
        // Else whoever may write a plan could have any ConfigMap of the cluster read for them.
        if ![self.namespace(), &self.runner.settings.global_namespace].contains(&reference.namespace.as_str()) {
            return Err(
                format!("the step {} refers to a ConfigMap that its namespace cannot see", resource.name).into()
            );
        }
        if self.unpacked.as_ref().is_none_or(|(read, _)| *read != reference) {
            self.unpacked = None;
            let content =
                self.runner.applier.read(|reader| bundle::unpacked(reader, &reference, self.namespace())).await;
            self.unpacked = Some((reference, content.map_err(|error| format!("{error:#}"))??));
        }
        let mut objects = self.unpacked.iter().flat_map(|(_, content)| &content.objects);
        let object =
            objects.find(|object| bundle::step_kind(object) == resource.kind && object.name() == resource.name);
        object
            .cloned()
            .ok_or_else(|| format!("the unpacked bundle no longer has the {} {}", resource.kind, resource.name).into())
    }

    /// Old plans have a step that copies a pull secret from the global namespace.
    async fn global_secret(&self, name: &str) -> Result<Object, Failure> {
        let target = Target::of::<Secret>(&self.runner.settings.global_namespace, name);
        if self.account != Account::Controller {
            return Err(
                format!("secret {name} is not copied into a namespace whose OperatorGroup has an account").into()
            );
        }
        let original: Object = self.get(&target).await?.ok_or_else(|| format!("secret {name} does not exist"))?;
        let mut copy = Object::from(original.id());
        copy.data = original.data;
        Ok(copy)
    }

    async fn resource_of(&self, step: &Step, object: &Object) -> Result<Option<(ApiResource, bool)>, Failure> {
        let kind = &step.resource.kind;
        // The fields of that version are others, so it cannot be sent as today's.
        let is_old_crd = kind == CRD && object.api.api_version == "apiextensions.k8s.io/v1beta1";
        if let (Some(known), false) = (kinds::built_in_kind(kind), is_old_crd) {
            return Ok(Some(known));
        }
        // It is the step's kind that has been allowed, so the manifest cannot name another.
        let api = Api::new(&object.api.api_version, kind);
        Ok(self
            .runner
            .applier
            .read(|_| kinds::discover(self.runner.client, &api))
            .await
            .map_err(reconciler::Error::from)?)
    }

    async fn write(
        &self,
        target: &Target,
        mut object: Object,
        kind: &str,
        csv: &str,
    ) -> Result<(StepStatus, Option<Reply>), Failure> {
        if kind == "Subscription" {
            object
                .metadata
                .annotations
                .get_or_insert_default()
                .insert(names::GENERATED_BY.into(), self.plan.id.name().into());
        }
        let writer = self.runner.applier.acting_as(self.account.clone());
        match writer.create(target, &object).await {
            Ok(reply) => return Ok((StepStatus::Created, Some(reply))),
            Err(error) if error.cause == Cause::AlreadyExists => {}
            // The API server finds a Service's fixed address or port taken before it finds the name taken.
            Err(error)
                if kind == "Service"
                    && error.cause == Cause::Invalid
                    && self.get::<Object>(target).await?.is_some() => {}
            Err(error) => return Err(error.into()),
        }
        if matches!(kind, "Subscription" | "Secret") {
            return Ok((StepStatus::Present, None));
        }
        let live = self.get(target).await?.ok_or_else(|| "it was deleted while it was being updated".to_owned())?;
        catalog::keep_additions(&mut object, &live, csv);
        Ok((StepStatus::Present, Some(writer.replace(target, &object).await?)))
    }

    async fn create_csv(&self, target: &Target, object: &Object) -> Result<(StepStatus, Option<Reply>), Failure> {
        let (name, namespace) = (object.name(), self.namespace());
        if !self.plan.spec.cluster_service_version_names.iter().any(|listed| listed == name) {
            let crds =
                object.items("/spec/customresourcedefinitions/owned").iter().filter_map(|crd| crd["name"].as_str());
            let mut owners = crds.flat_map(|crd| self.runner.caches.csvs.find(Term::of(crd)));
            if owners.any(|owner| owner.id.namespace() == namespace && owner.id.name() != name) {
                return Err(format!("pre-existing CRD owners found for owned CRD(s) of dependent CSV {name}").into());
            }
        }
        let writer = self.runner.applier.acting_as(self.account.clone());
        // In a rollback the two would otherwise replace each other, and neither would run.
        if let Some(newer) =
            self.csv(namespace, object.text("/spec/replaces")).filter(|newer| newer.installed.replaces == name)
            && self.csv(namespace, name).is_none()
        {
            let target = Target::of::<ClusterServiceVersion>(namespace, newer.id.name());
            writer.merge_patch(&target, &json!({"spec": {"replaces": null}})).await?;
        }
        match writer.create(target, object).await {
            Ok(reply) => Ok((StepStatus::Created, Some(reply))),
            Err(error) if error.cause == Cause::AlreadyExists => Ok((StepStatus::Present, None)),
            Err(error) => Err(error.into()),
        }
    }

    async fn write_crd(
        &self,
        target: &Target,
        mut crd: Object,
        step: &Step,
    ) -> Result<(StepStatus, Option<Reply>), Failure> {
        let csv = step.resolving.as_str();
        let annotations = crd.metadata.annotations.get_or_insert_default();
        annotations.retain(|key, _| !key.starts_with(names::ALONGSIDE_PREFIX));
        if !csv.is_empty() {
            annotations.extend([names::alongside(self.namespace(), csv)]);
        }
        let writer = self.runner.applier.acting_as(Account::Controller);
        let failed = |error: reconciler::Error| Failure::from(error).context(&format!("error writing {target}"));
        let is_known =
            self.runner.caches.crds.get(&ObjectKey::cluster(&target.name)).is_ok_and(|known| known.is_some());
        if !is_known {
            match writer.clone().metadata_only().create(target, &folded::whole(&json!(crd))).await {
                Ok(reply) => return Ok((StepStatus::WaitingForApi, Some(reply))),
                Err(error) if error.cause == Cause::AlreadyExists => {}
                Err(error) => return Err(failed(error)),
            }
        }
        let live = self.get_crd(target).await?.ok_or_else(|| format!("{target} is being deleted"))?;
        if live.metadata.deletion_timestamp.is_some() {
            return Err(format!("{target} is being deleted, and is created again once it has gone").into());
        }
        let verdict = self.runner.applier.read(|reader: &Reader| check_crd(reader, &live, &crd)).await;
        if let Some(refusal) = verdict.refusal {
            return Err(refusal.into());
        }
        if let Some(loss) = verdict.loss
            && !self.permits.get(csv).is_some_and(|permits| permits.data_loss)
        {
            return Err(loss.into());
        }
        // Only an admin can put a bundle into the global namespace. Any other content may be a tenant's own.
        let global = &self.runner.settings.global_namespace;
        let is_vetted = Reference::of(&step.resource.manifest).is_some_and(|it| it.namespace == *global);
        let is_own = names::installed_alongside(live.annotations()).any(|(there, _)| there == self.namespace());
        let writer = if is_vetted || is_own { writer } else { self.runner.applier.acting_as(self.account.clone()) };

        catalog::keep_conversion(&mut crd, &live, self.describes_conversion(csv, &live).await?);
        catalog::keep_additions(&mut crd, &live, "");
        let annotations = crd.metadata.annotations.get_or_insert_default();
        annotations.retain(|key, _| !key.starts_with(names::ALONGSIDE_PREFIX));
        let still_there = names::installed_alongside(live.annotations())
            .filter(|(namespace, name)| self.csv(namespace, name).is_some());
        let own = (!csv.is_empty()).then_some((self.namespace(), csv));
        annotations.extend(still_there.chain(own).map(|(namespace, name)| names::alongside(namespace, name)));
        let reply = writer.metadata_only().replace(target, &folded::whole(&json!(crd))).await.map_err(failed)?;
        if let Some(message) = verdict.doubt {
            self.runner.events.record(
                self.plan.id.reference::<InstallPlan>(),
                EventType::Warning,
                "CRDValidation",
                &message,
            );
        }
        Ok((StepStatus::Present, Some(reply)))
    }

    async fn get_crd(&self, target: &Target) -> Result<Option<Object>, reconciler::Error> {
        let json = found(self.runner.applier.read(|reader| reader.get(target)).await)?;
        Ok(json.map(|json| folded::parse(&json).and_then(serde_json::from_value)).transpose()?)
    }

    async fn describes_conversion(&self, csv: &str, crd: &Object) -> Result<bool, Failure> {
        if csv.is_empty() || crd.text("/spec/conversion/strategy") != "Webhook" {
            return Ok(false);
        }
        let csv: Option<ClusterServiceVersion> =
            self.get(&Target::of::<ClusterServiceVersion>(self.namespace(), csv)).await?;
        let mut webhooks = csv.iter().flat_map(|csv| &csv.spec.webhook_definitions);
        Ok(webhooks
            .any(|it| it.type_ == WebhookType::Conversion && it.conversion_crds.iter().any(|name| name == crd.name())))
    }

    /// Moves a step on whose CRD has been created, once that is served.
    pub async fn look_at_crd(&mut self, step: &mut Step) -> Result<(), Failure> {
        // A step that refers to a bundle has the name of its object, so the bundle need not be read again.
        let is_inline = Reference::of(&step.resource.manifest).is_none();
        let name = if is_inline { self.manifest(step).await?.metadata.name } else { None };
        let name = name.unwrap_or_else(|| step.resource.name.clone());
        let Some(crd) = self.get_crd(&Target::of::<CustomResourceDefinition>("", &name)).await? else {
            step.status = StepStatus::Unknown;
            return Ok(());
        };
        let condition = |type_: &str| crd.items("/status/conditions").iter().find(|it| it["type"] == type_);
        if let Some(clash) = condition("NamesAccepted").filter(|it| it["status"] == "False") {
            return Err(format!(
                "the names of {CRD} {name} are not accepted: {}",
                clash["message"].as_str().unwrap_or_default()
            )
            .into());
        }
        if condition("Established").is_some_and(|it| it["status"] == "True") {
            step.status = StepStatus::Created;
        }
        Ok(())
    }

    fn report_warnings(&self, index: usize, step: &Step, warnings: Vec<String>) {
        if warnings.is_empty() {
            return;
        }
        self.runner.series.warned(warnings.len());
        let during = match step.resolving.as_str() {
            "" => "operator installation".to_owned(),
            csv => format!("installation of operator {csv:?}"),
        };
        let (count, kind, name) = (warnings.len(), &step.resource.kind, &step.resource.name);
        let message =
            format!("{count} warning(s) generated during {during} ({kind} {name:?}): {}", warnings.join(", "));
        let mut plan = self.plan.id.reference::<InstallPlan>();
        plan.field_path = Some(format!("status.plan[{index}]"));
        self.runner.events.record(plan, EventType::Warning, "AppliedWithWarnings", &message);
    }
}
