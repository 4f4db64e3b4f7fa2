//! What a Subscription's status says of its catalogs, its options and the version that it has installed.

use olm_api::{
    catalog_source::{Backing, CatalogSource, SourceReason},
    subscription::{ConditionType, Reason, SubscriptionCatalogHealth},
};

use super::draft::{Draft, plan_of};
use crate::{namespace::Namespace, timing};

/// Upstream's sense of the word: the spec is valid and the objects exist. Whether the source answers is not asked.
fn is_healthy(source: &CatalogSource) -> bool {
    let is_served = source.status.as_ref().is_some_and(|status| {
        status.registry_service.is_some() && status.reason.is_none_or(|it| it == SourceReason::InvalidIntervalError)
    });
    source.spec.backing().is_ok_and(|backing| backing == Backing::Address || is_served)
}

pub fn describe_sources(namespace: &Namespace, draft: &mut Draft) {
    let stored = std::mem::take(&mut draft.status.catalog_health);
    for source in &namespace.sources {
        let healthy = is_healthy(&source.object);
        let is_the_same = |item: &&SubscriptionCatalogHealth| {
            item.healthy == healthy
                && item.catalog_source_ref.as_ref().is_some_and(|it| it.uid.as_ref() == Some(&source.id.uid))
        };
        let item = stored.iter().find(is_the_same).cloned().unwrap_or_else(|| SubscriptionCatalogHealth {
            catalog_source_ref: Some(source.id.reference::<CatalogSource>()),
            last_updated: Some(timing::stored(namespace.context.now)),
            healthy,
        });
        draft.status.catalog_health.push(item);
    }

    let type_ = ConditionType::CatalogSourcesUnhealthy;
    if namespace.sources.is_empty() {
        let message = "dependency resolution requires at least one catalogsource";
        return draft.set(type_, Reason::NoCatalogSourcesFound, message);
    }
    let spec = &draft.object.spec;
    let targeted = format!("targeted catalogsource {}/{}", spec.source_namespace, spec.source);
    let trouble = match namespace.source_of(&draft.object) {
        None if !spec.source.is_empty() => Some(format!("{targeted} missing")),
        Some(source) if !is_healthy(&source.object) => Some(format!("{targeted} unhealthy")),
        _ => {
            let other = namespace.sources.iter().find(|source| !is_healthy(&source.object));
            other.map(|source| format!("catalogsource {} unhealthy", source.id.key))
        }
    };
    match trouble {
        Some(message) => draft.set(type_, Reason::UnhealthyCatalogSourceFound, &message),
        None => draft.set_false(type_, Reason::AllCatalogSourcesHealthy, "all available catalogsources are healthy"),
    }
}

/// Sets the conditions that only inform.
pub fn describe_installed(namespace: &Namespace, draft: &mut Draft) {
    describe_deprecations(namespace, draft);

    let installed = namespace.csv(&draft.status.installed_csv);
    // While the catalog cannot be read, what is stored stays.
    let entries = namespace.entries_of(&draft.object);
    if let Some(latest) = entries.into_iter().filter_map(|(_, bundle)| bundle.version()).max() {
        draft.latest_version = Some(latest.to_string());
    }
    let denial = installed.and_then(|csv| namespace.rules.denial(draft.package(), csv.name(), csv.version(), true));
    set_or_clear(draft, ConditionType::DeniedVersionRunning, Reason::Denied, denial);

    let mut left_out = Vec::new();
    if let Some(plan) = plan_of(namespace, draft) {
        let own = plan.left_out.iter().filter(|object| object.csv == draft.status.installed_csv);
        left_out.extend(own.map(|object| format!("{} {}", object.kind, object.name)));
    }
    let message = format!("{} will be created when the cluster serves that kind", left_out.join(", "));
    set_or_clear(
        draft,
        ConditionType::ObjectsLeftOut,
        Reason::KindNotServed,
        (!left_out.is_empty()).then_some(message),
    );

    let keys = &draft.options.unknown_keys;
    let message = (!keys.is_empty()).then(|| format!("these annotations mean nothing: {}", keys.join(", ")));
    set_or_clear(draft, ConditionType::UnknownOptions, Reason::NotAnOption, message);
}

/// While the catalog has never been read, what is stored stays.
fn describe_deprecations(namespace: &Namespace, draft: &mut Draft) {
    let object = draft.object.clone();
    let Some(catalog) = namespace.source_of(&object).and_then(|source| source.last_catalog()) else { return };
    let csv = draft.status.installed_csv.clone();
    let package = catalog.package(&object.spec.name);
    let channel = package.and_then(|package| package.channel(&object.spec.channel));
    let bundle = package.and_then(|package| package.bundle(&csv));

    let mut all = Vec::new();
    for (type_, schema, name, message) in [
        (ConditionType::PackageDeprecated, "olm.package", &object.spec.name, package.and_then(|it| it.deprecation())),
        (
            ConditionType::ChannelDeprecated,
            "olm.channel",
            &object.spec.channel,
            channel.and_then(|it| it.deprecation()),
        ),
        (ConditionType::BundleDeprecated, "olm.bundle", &csv, bundle.and_then(|it| it.deprecation())),
    ] {
        let message = message.map(|message| format!("{schema}/{name}: {message}"));
        all.extend(message.clone());
        set_or_clear(draft, type_, Reason::Unstated, message);
    }
    set_or_clear(draft, ConditionType::Deprecated, Reason::Unstated, (!all.is_empty()).then(|| all.join("; ")));
}

fn set_or_clear(draft: &mut Draft, type_: ConditionType, reason: Reason, message: Option<String>) {
    match message {
        Some(message) => draft.set(type_, reason, &message),
        None => draft.clear(type_),
    }
}
