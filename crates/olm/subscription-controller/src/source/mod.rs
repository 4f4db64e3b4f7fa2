//! One CatalogSource: the pod that serves it, what that needs, and its status.

mod direct;
mod objects;
mod pod;
mod serving;
mod status;
mod template;

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use olm_api::{
    catalog_source::{Backing, CatalogSource, SourceReason},
    names,
};
use queueinformer::ObjectKey;
use serde_json::json;

use self::status::Report;
pub use self::{
    pod::{pull_policy, restrict},
    serving::registry_pod,
};
use crate::{
    questions::{Answer, Question},
    timing,
    views::{ConfigMapView, Identity},
    world::World,
    writes::{Write, Writes, target},
};

pub fn plan(world: &World, source: &CatalogSource) -> Writes {
    let id = Identity::from(&source.metadata);
    let mut writes = Writes::default();
    if id.deleted.is_some() || world.is_terminating(id.namespace()) {
        return writes;
    }
    let mut report = Report::new(source, world.now());
    match template::resolve(world, source, &mut report) {
        // The pod waits for the image that the template comes to.
        Some(image) => {
            writes.attempts.push(Write::Patch(target::<CatalogSource>(&id), json!({"spec": {"image": image}})))
        }
        None => serve(world, source, &id, &mut report, &mut writes.attempts),
    }
    if let (Some(cause), false, None) = (&world.refusal, writes.attempts.is_empty(), report.status.reason) {
        report.fault(SourceReason::RegistryServerError, format!("couldn't ensure registry server - {cause}"));
    }
    report.connection(world, source, &id);
    if source.status.as_ref() != Some(&report.status) {
        writes.reports.push(Write::status::<CatalogSource>(&id, &report.status));
    }
    writes
}

fn serve(world: &World, source: &CatalogSource, id: &Identity, report: &mut Report, attempts: &mut Vec<Write>) {
    if direct::attend(world, source, id, report, attempts) {
        return;
    }
    let config_map = match source.spec.backing() {
        Err(cause) => return report.fault(SourceReason::SpecInvalidError, cause),
        Ok(Backing::Image(_)) => None,
        Ok(Backing::ConfigMap(name)) => match claim_config_map(world, id, name, report, attempts) {
            Some(config_map) => Some(config_map),
            None => return,
        },
        Ok(_) => {
            serving::stop(world, id, attempts);
            report.config_map(None);
            return report.service(None);
        }
    };
    report.config_map(config_map.as_ref());

    let objects = objects::wanted(world, source, id, config_map.as_ref());
    let mut is_complete = true;
    for part in objects.parts {
        if !world.part(&part.target).is_some_and(|live| part.is_met_by(&live)) {
            is_complete = false;
            attempts.push(Write::Ensure(part));
        }
    }
    // Until then the Service of this name may be somebody else's, and the pod would start without its rights.
    if is_complete {
        report.service(Some((id.namespace(), &objects.service)));
        let wanted = pod::wanted(world, source, id, config_map.as_ref(), &objects.account);
        serving::keep_up(world, source, id, &wanted, report, attempts);
    }
}

/// The source's ConfigMap, once it has the owner and the label by which it is watched. Its revision is then final.
fn claim_config_map(
    world: &World,
    source: &Identity,
    name: &str,
    report: &mut Report,
    attempts: &mut Vec<Write>,
) -> Option<ConfigMapView> {
    let key = ObjectKey::new(source.namespace(), name);
    let config_map = match world.snapshot.get(&world.caches.config_maps, &key) {
        Some(watched) => (*watched).clone(),
        None => match world.ask(Question::ConfigMap(key))? {
            Answer::ConfigMap(Some(live)) => live.clone(),
            _ => {
                let message = format!("failed to get catalog config map {name}: configmaps \"{name}\" not found");
                report.fault(SourceReason::ConfigMapError, message);
                // No watch sees a ConfigMap without our label.
                let (least, most) = (Duration::from_secs(1), Duration::from_secs(60));
                world.wake_at(timing::next_try(source.created, world.now(), least, most));
                return None;
            }
        },
    };
    if config_map.is_labelled && config_map.owners.iter().any(|owner| owner.uid == source.uid) {
        return Some(config_map);
    }
    let mut owners = config_map.owners.clone();
    owners.retain(|owner| owner.kind != "CatalogSource" || owner.name != source.name());
    owners.push(source.as_owner::<CatalogSource>());
    let labels = if config_map.is_labelled { json!({}) } else { json!({names::MANAGED: "false"}) };
    attempts.push(Write::metadata::<ConfigMap>(&config_map.id, json!({"ownerReferences": owners, "labels": labels})));
    if let Some(cause) = &world.refusal {
        report.fault(
            SourceReason::ConfigMapError,
            format!("unable to write owner onto catalog source configmap - {cause}"),
        );
    }
    None
}
