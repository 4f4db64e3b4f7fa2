//! What a Subscription's status says of the catalogs that it sees.

use olm_api::{
    catalog_source::{Backing, CatalogSource, SourceReason},
    subscription::SubscriptionCatalogHealth,
};

use super::{
    Scene,
    tracked::{Aspect, Tracked},
};
use crate::timing;

/// Upstream's sense of the word: the spec is valid and the objects exist. Whether it answers is not asked.
fn is_healthy(source: &CatalogSource) -> bool {
    let is_served = source.status.as_ref().is_some_and(|status| {
        status.registry_service.is_some() && status.reason.is_none_or(|it| it == SourceReason::InvalidIntervalError)
    });
    source.spec.backing().is_ok_and(|backing| backing == Backing::Address || is_served)
}

pub fn update(scene: &Scene, subscription: &mut Tracked) {
    let stored = std::mem::take(&mut subscription.status.catalog_health);
    for visible in &scene.sources {
        let healthy = is_healthy(&visible.source);
        let is_same = |item: &&SubscriptionCatalogHealth| {
            item.healthy == healthy
                && item.catalog_source_ref.as_ref().is_some_and(|it| it.uid.as_ref() == Some(&visible.id.uid))
        };
        subscription.status.catalog_health.push(stored.iter().find(is_same).cloned().unwrap_or_else(|| {
            SubscriptionCatalogHealth {
                catalog_source_ref: Some(visible.id.reference::<CatalogSource>()),
                last_updated: Some(timing::stored(scene.world.now())),
                healthy,
            }
        }));
    }

    let (namespace, name) = (&subscription.object.spec.source_namespace, &subscription.object.spec.source);
    let unhealthy = scene.sources.iter().find(|visible| !is_healthy(&visible.source));
    let found = "UnhealthyCatalogSourceFound";
    let (holds, reason, message) = match (scene.source(namespace, name), unhealthy) {
        _ if scene.sources.is_empty() => {
            (true, "NoCatalogSourcesFound", "dependency resolution requires at least one catalogsource".into())
        }
        (None, _) if !name.is_empty() => (true, found, format!("targeted catalogsource {namespace}/{name} missing")),
        (Some(targeted), _) if !is_healthy(&targeted.source) => {
            (true, found, format!("targeted catalogsource {namespace}/{name} unhealthy"))
        }
        (_, Some(other)) => (true, found, format!("catalogsource {} unhealthy", other.id.key)),
        (_, None) => (false, "AllCatalogSourcesHealthy", "all available catalogsources are healthy".into()),
    };
    subscription.set(Aspect::CatalogSourcesUnhealthy, holds, reason, &message);
}

/// While the catalog has never been read, what is stored stays.
pub fn describe_deprecations(scene: &Scene, subscription: &mut Tracked) {
    let object = subscription.object.clone();
    let source = scene.source(&object.spec.source_namespace, &object.spec.source);
    let Some(catalog) = source.and_then(|source| source.feed.as_ref()?.catalog.as_ref()) else { return };
    let (package, csv) = (catalog.package(&object.spec.name), subscription.status.installed_csv.clone());
    let channel = package.and_then(|package| package.channel(&object.spec.channel));
    let bundle = package.and_then(|package| package.bundle(&csv));

    let mut all = Vec::new();
    for (aspect, schema, name, message) in [
        (Aspect::PackageDeprecated, "olm.package", &object.spec.name, package.and_then(|it| it.deprecation())),
        (Aspect::ChannelDeprecated, "olm.channel", &object.spec.channel, channel.and_then(|it| it.deprecation())),
        (Aspect::BundleDeprecated, "olm.bundle", &csv, bundle.and_then(|it| it.deprecation())),
    ] {
        subscription.clear(aspect);
        if let Some(message) = message.map(|message| format!("{schema}/{name}: {message}")) {
            subscription.set(aspect, true, "", &message);
            all.push(message);
        }
    }
    subscription.clear(Aspect::Deprecated);
    if !all.is_empty() {
        subscription.set(Aspect::Deprecated, true, "", &all.join("; "));
    }
}
