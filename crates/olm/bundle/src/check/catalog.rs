//! What installs well enough, but would keep a bundle out of a catalog or misplace it there.
//!
//! Upstream's validators refuse most of this. Published bundles have all of it, so here it is a warning.

use std::collections::HashSet;

use olm_api::{names, validity};
use serde::Deserialize;
use versions::Range;

use super::checker::Checker;
use crate::{bundle::Bundle, schema::child};

const ANNOTATIONS: &str = "/metadata/annotations";
const CAPABILITIES: [&str; 5] = ["Basic Install", "Seamless Upgrades", "Full Lifecycle", "Deep Insights", "Auto Pilot"];
const ICON_TYPES: [&str; 4] = ["image/gif", "image/jpeg", "image/png", "image/svg+xml"];
/// OLM reads these only as they are spelt here.
const OLM_ANNOTATIONS: [&str; 5] = [
    names::SKIP_RANGE,
    names::OPERATOR_GROUP,
    names::OPERATOR_NAMESPACE,
    names::TARGET_NAMESPACES,
    names::PROVIDED_APIS,
];

pub fn check(bundle: &Bundle, check: &mut Checker<'_>) {
    annotations(bundle, check);
    examples(bundle, check);
    lineage(bundle, check);
    icon(bundle, check);
    for index in 0..bundle.csv.spec.related_images.len() {
        check.image(&format!("/spec/relatedImages/{index}/image"));
    }
}

fn annotations(bundle: &Bundle, check: &mut Checker<'_>) {
    for (key, value) in bundle.csv.metadata.annotations.iter().flatten() {
        let at = child(ANNOTATIONS, key);
        if let Some(known) = OLM_ANNOTATIONS.iter().find(|known| known.eq_ignore_ascii_case(key)) {
            check.advise(known == key, &at, format_args!("OLM ignores {key}; spell it {known}"));
        }
        if key == names::SKIP_RANGE
            && !value.is_empty()
            && let Err(error) = Range::parse_strict(value)
        {
            check.warn(&at, format_args!("OLM ignores this {key}: {error}"));
        }
        if key == "capabilities" && !CAPABILITIES.contains(&value.as_str()) {
            check.warn(&at, format_args!("capabilities is {value:?}, but must be one of {}", CAPABILITIES.join(", ")));
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Example {
    api_version: String,
    kind: String,
}

/// Consoles offer these objects as templates.
fn examples(bundle: &Bundle, check: &mut Checker<'_>) {
    let spec = &bundle.csv.spec;
    let mut owned = HashSet::new();
    for crd in &spec.custom_resource_definitions.owned {
        owned.extend(crd.plural_and_group().map(|(_, group)| (format!("{group}/{}", crd.version), &crd.kind)));
    }
    for api in &spec.api_service_definitions.owned {
        owned.insert((format!("{}/{}", api.group, api.version), &api.kind));
    }
    for key in ["alm-examples", "olm.examples"] {
        let at = child(ANNOTATIONS, key);
        let text = check.manifest.text(&at);
        if text.is_empty() {
            continue;
        }
        match serde_json::from_str::<Option<Vec<Example>>>(text) {
            Err(error) => check.warn(&at, format_args!("{key} is not a JSON list of objects: {error}")),
            Ok(examples) => {
                for Example { api_version, kind } in examples.iter().flatten() {
                    let is_owned = owned.contains(&(api_version.clone(), kind));
                    let message = format_args!("{key} has a {kind} of {api_version}, which is not an owned API");
                    check.advise(is_owned, &at, message);
                }
            }
        }
    }
}

fn lineage(bundle: &Bundle, check: &mut Checker<'_>) {
    let name = bundle.name();
    let spec = &bundle.csv.spec;
    let replaces = &spec.replaces;
    check.advise(replaces != name, "/spec/replaces", "the CSV replaces itself");
    check.advise(!spec.skips.iter().any(|skipped| skipped == name), "/spec/skips", "the CSV skips itself");
    let is_name = replaces.is_empty() || (validity::is_dns_subdomain(replaces) && validity::is_label_value(replaces));
    check.advise(is_name, "/spec/replaces", format_args!("it replaces {replaces:?}, which no CSV can be named"));
    if !spec.release.is_empty() {
        let expected = format!("{}-v{}-{}", bundle.package, bundle.version, spec.release);
        check.advise(
            name == expected,
            "/metadata/name",
            format_args!("with spec.release, the name must be {expected}"),
        );
    }
}

fn icon(bundle: &Bundle, check: &mut Checker<'_>) {
    let icons = &bundle.csv.spec.icon;
    check.advise(icons.len() <= 1, "/spec/icon/1", "only the first icon is shown");
    let Some(icon) = icons.first() else { return };
    if icon.data.is_empty() || icon.media_type.is_empty() {
        return check
            .warn("/spec/icon/0", "an icon needs both base64data and mediatype; leave it out if there is none");
    }
    let is_known = ICON_TYPES.contains(&icon.media_type.as_str());
    let message = format_args!("an icon's mediatype must be one of {}", ICON_TYPES.join(", "));
    check.advise(is_known, "/spec/icon/0/mediatype", message);
    let is_base64 = olm_catalog::is_icon_data(&icon.data);
    check.advise(is_base64, "/spec/icon/0/base64data", "the icon's base64data is not base64");
}
