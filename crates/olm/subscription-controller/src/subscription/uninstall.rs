//! Removal with the Subscription, for those that ask for it. CRDs and their objects always stay.

use kube::{ResourceExt, api::ListParams};
use olm_api::{csv::ClusterServiceVersion, names, subscription::Subscription};
use reconciler::{Account, Applier, Error, Target};
use serde_json::json;

use super::{Scene, tracked::Tracked};
use crate::{
    install_plan::account_of,
    options::UNINSTALL,
    views::{Identity, Metadata},
    writes::{Write, Writes, target},
};

fn is_held(subscription: &Subscription) -> bool {
    subscription.finalizers().iter().any(|finalizer| finalizer == names::UNINSTALL_FINALIZER)
}

pub fn is_leaving(subscription: &Tracked) -> bool {
    subscription.id.deleted.is_some() && is_held(&subscription.object)
}

/// The write that takes our finalizer off, if it is on.
fn release(subscription: &Subscription) -> Option<Write> {
    let others: Vec<_> =
        subscription.finalizers().iter().filter(|finalizer| *finalizer != names::UNINSTALL_FINALIZER).collect();
    is_held(subscription)
        .then(|| Write::metadata::<Subscription>(&(&subscription.metadata).into(), json!({"finalizers": others})))
}

/// In a namespace that is being deleted, all that is left to remove is what lies outside it. The group's account may be
/// gone by now, and only those who may write a cluster-scoped object can have given it the label.
pub fn with_namespace(subscription: &Subscription, namespace: &str) -> Option<Write> {
    let (release, label) = (release(subscription)?, names::installed_for(&subscription.spec.name, namespace));
    let (namespace, account) = (namespace.into(), Account::Controller);
    Some(Write::Uninstall(Box::new(Removal { namespace, account, plan: None, csvs: Vec::new(), label, release })))
}

/// Keeps the finalizers in step with the annotations, and removes the operators of Subscriptions that are being
/// deleted. Returns whether nothing else should be decided until those writes have been made.
pub fn attend(scene: &Scene, all: &[Tracked], writes: &mut Writes) -> bool {
    let before = writes.attempts.len();
    for subscription in all {
        let object = &*subscription.object;
        match (UNINSTALL.is_set_on(object), is_held(object), subscription.id.deleted.is_some()) {
            (false, true, _) => writes.attempts.extend(release(object)),
            (true, false, false) => {
                let finalizers = [object.finalizers(), &[names::UNINSTALL_FINALIZER.to_owned()]].concat();
                writes
                    .attempts
                    .push(Write::metadata::<Subscription>(&subscription.id, json!({"finalizers": finalizers})));
            }
            (true, true, true) => writes.attempts.extend(remove(scene, all, subscription)),
            _ => {}
        }
    }
    writes.attempts.len() > before && scene.world.refusal.is_none()
}

fn remove(scene: &Scene, all: &[Tracked], subscription: &Tracked) -> Option<Write> {
    let (package, status) = (&subscription.object.spec.name, &subscription.status);
    let release = release(&subscription.object)?;
    if all.iter().any(|other| other.id.deleted.is_none() && other.object.spec.name == *package) {
        return Some(release);
    }
    // During an upgrade there are two, and the old one would take over again.
    let mut csvs = Vec::<Identity>::new();
    for first in [&status.current_csv, &status.installed_csv] {
        let mut next = scene.csv(first);
        while let Some(csv) = next.filter(|csv| !csvs.contains(&csv.id)) {
            csvs.push(csv.id.clone());
            next = scene.csv(&csv.installed.replaces);
        }
    }
    // A plan that is still open would put it back. One that others wait for too is made again without it.
    let plan = scene.plan_of(subscription).filter(|plan| plan.has_steps_to_run).map(|plan| plan.id.clone());
    let account = match &scene.groups[..] {
        [] => Account::Controller,
        [group] => account_of(scene.namespace, group),
        // Whose rights count is not known, and ours must not stand in for a tenant's.
        _ => return None,
    };
    let label = names::installed_for(package, scene.namespace);
    Some(Write::Uninstall(Box::new(Removal { namespace: scene.namespace.into(), account, plan, csvs, label, release })))
}

/// The removal of one operator. Each part can be repeated, and the finalizer goes last.
#[derive(Debug)]
pub struct Removal {
    namespace: String,
    account: Account,
    plan: Option<Identity>,
    csvs: Vec<Identity>,
    /// On what its plans created and no CSV owns.
    label: String,
    pub release: Write,
}

impl Removal {
    pub async fn make(&self, applier: &Applier<'_>) -> Result<(), Error> {
        if let Some(plan) = &self.plan {
            let target = target::<olm_api::install_plan::InstallPlan>(plan);
            applier
                .acting_as(Account::Controller)
                .delete(&target, &plan.uid, plan.revision, Default::default())
                .await?;
        }
        let writer = applier.acting_as(self.account.clone());
        for csv in &self.csvs {
            writer.delete(&target::<ClusterServiceVersion>(csv), &csv.uid, csv.revision, Default::default()).await?;
        }
        #[derive(serde::Deserialize)]
        struct List {
            items: Vec<Metadata>,
        }
        let kinds = ["ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role", "ServiceAccount"];
        for (resource, is_namespaced) in
            kinds.into_iter().filter_map(olm_install_client::built_in).map(|it| (it.resource(), it.namespaced))
        {
            let namespace = if is_namespaced { self.namespace.as_str() } else { "" };
            let params = ListParams::default().labels(&self.label);
            let list: List = serde_json::from_str(&applier.read(|it| it.list(&resource, namespace, &params)).await?)?;
            for Metadata { metadata } in list.items {
                let id = Identity::from(&metadata);
                let target = Target::new(resource.clone(), namespace, id.name());
                let labels = metadata.labels.unwrap_or_default();
                let has_owner = metadata.owner_references.is_some_and(|owners| !owners.is_empty());
                if has_owner
                    || labels.keys().any(|key| key.starts_with(names::INSTALLED_FOR_PREFIX) && *key != self.label)
                {
                    writer.merge_patch(&target, &json!({"metadata": {"labels": {&self.label: null}}})).await?;
                } else {
                    writer.delete(&target, &id.uid, id.revision, Default::default()).await?;
                }
            }
        }
        Ok(())
    }
}
