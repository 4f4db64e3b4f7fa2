//! One CatalogSource: the pod that serves it, what that pod needs, and the source's status.

mod direct;
mod objects;
pub(crate) mod pod;
mod serving;
mod status;
mod template;

use k8s_openapi::api::core::v1::ConfigMap;
use olm_api::{
    catalog_source::{Backing, CatalogSource, SourceReason},
    names,
};
use serde_json::json;

use self::status::Report;
use crate::{
    context::Context,
    key::{Identity, Key},
    timing::Backoff,
    view::ConfigMapView,
    write::Write,
};

const LOOK_FOR_CONFIG_MAP: Backoff = Backoff::seconds(1, 60);

/// Decides what a source needs, and what its status says.
pub fn plan(context: &Context, source: &CatalogSource) {
    let id = Identity::from(&source.metadata);
    if id.deleted.is_some() || context.is_terminating(id.namespace()) {
        return;
    }
    let mut report = Report::new(source, context.now);
    if let Some(image) = template::resolve(context, source, &mut report) {
        // The pod waits for the image that the template comes to.
        context.attempt(Write::Patch(id.target::<CatalogSource>(), json!({"spec": {"image": image}})));
    } else if context.cluster.reading(source).pulls_catalog {
        direct::report_pull(context, source, &id, &mut report);
    } else {
        direct::clear_report(context, source, &mut report);
        serve(context, source, &id, &mut report);
    }
    if report.status.reason.is_none()
        && let Some(cause) = context.first_refusal()
    {
        report.fault(SourceReason::RegistryServerError, &format!("couldn't ensure registry server - {cause}"));
    }
    report.connection(context, source, &id);
    if source.status.as_ref() != Some(&report.status) {
        context.report(Write::status::<CatalogSource>(&id, &report.status));
    }
}

fn serve(context: &Context, source: &CatalogSource, id: &Identity, report: &mut Report) {
    let config_map = match source.spec.backing() {
        Err(cause) => return report.fault(SourceReason::SpecInvalidError, &cause),
        Ok(Backing::Image(image)) if context.cluster.signature_rule(id.namespace(), image).is_none() => None,
        Ok(Backing::ConfigMap(name)) => match claim_config_map(context, id, name, report) {
            Some(config_map) => Some(config_map),
            None => return,
        },
        // A source can name an address beside its image. A pod of that image would pass by the signature policy.
        Ok(Backing::Address | Backing::Image(_)) => {
            serving::stop(context, id);
            report.config_map(None);
            return report.service(None);
        }
    };
    report.config_map(config_map.as_ref());

    let objects = objects::wanted(context, source, id, config_map.as_ref());
    let mut is_complete = true;
    for part in objects.parts {
        if !context.cluster.part(&part.target).is_some_and(|live| part.is_met_by(&live)) {
            is_complete = false;
            context.attempt(Write::Ensure(part));
        }
    }
    // Until then the Service of this name may be somebody else's, and the pod would start without its rights.
    if is_complete {
        report.service(Some(&Key::new(id.namespace(), &objects.service)));
        let wanted = pod::wanted(context, source, id, config_map.as_ref(), &objects.account);
        serving::keep_up(context, source, id, &wanted, report);
    }
}

/// The source's ConfigMap, once it has the owner and the label by which it is watched. Its revision is then final.
fn claim_config_map(context: &Context, source: &Identity, name: &str, report: &mut Report) -> Option<ConfigMapView> {
    let key = Key::new(source.namespace(), name);
    let live = match context.cluster.config_map(&key) {
        Some(watched) => Some((*watched).clone()),
        None => context.cluster.unlabelled_config_map(&key)?,
    };
    let Some(config_map) = live else {
        let message = format!("failed to get catalog config map {name}: configmaps \"{name}\" not found");
        report.fault(SourceReason::ConfigMapError, &message);
        // No watch sees a ConfigMap without our label.
        context.wake_at(LOOK_FOR_CONFIG_MAP.next_try(source.created, context.now));
        return None;
    };
    if config_map.is_labelled && config_map.owners.iter().any(|owner| owner.uid == source.uid) {
        return Some(config_map);
    }
    let mut owners = config_map.owners.clone();
    owners.retain(|owner| owner.kind != "CatalogSource" || owner.name != source.name());
    owners.push(source.as_owner::<CatalogSource>());
    let labels = if config_map.is_labelled { json!({}) } else { json!({names::MANAGED: "false"}) };
    let claim = Write::metadata::<ConfigMap>(&config_map.id, json!({"ownerReferences": owners, "labels": labels}));
    if let Some(cause) = context.attempt(claim) {
        let message = format!("unable to write owner onto catalog source configmap - {cause}");
        report.fault(SourceReason::ConfigMapError, &message);
    }
    None
}
