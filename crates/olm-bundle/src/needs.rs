//! What a bundle needs from the cluster, and what it offers to others.

use std::fmt;

use serde_json::{Value, json};

use crate::{Bundle, Finding, Range, yaml::Place};

pub(crate) const REQUIRED_PACKAGE: &str = "olm.package.required";

/// Something that has to be on the cluster before a bundle can run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// An API that has to be served.
    Api {
        /// The group and version, as in an object.
        api_version: String,
        /// The kind.
        kind: String,
    },
    /// Another package.
    Package {
        /// Its name.
        name: String,
        /// The versions that will do.
        range: Range,
    },
}

impl Need {
    fn api(group: &str, version: &str, kind: &str) -> Self {
        let api_version = if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") };
        Self::Api { api_version, kind: kind.to_owned() }
    }

    /// Whether installing this bundle satisfies the need.
    pub fn is_met_by(&self, bundle: &Bundle) -> bool {
        match self {
            Self::Package { name, range } => *name == bundle.package && range.contains(&bundle.version),
            Self::Api { .. } => provided(bundle).any(|[group, version, kind]| Self::api(group, version, kind) == *self),
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Api { api_version, kind } => write!(f, "the API {kind} ({api_version})"),
            Self::Package { name, range } => write!(f, "the package {name} {range}"),
        }
    }
}

/// The group, version and kind of every API that a bundle brings.
fn provided(bundle: &Bundle) -> impl Iterator<Item = [&str; 3]> {
    let crds = bundle.crds.iter().flat_map(|crd| {
        let served = crd.items("/spec/versions").iter().filter(|version| version["served"] == true);
        served.filter_map(|it| Some([crd.text("/spec/group"), it["name"].as_str()?, crd.text("/spec/names/kind")]))
    });
    let aggregated = &bundle.csv.spec.api_service_definitions.owned;
    crds.chain(aggregated.iter().map(|api| [api.group.as_str(), &api.version, &api.kind]))
}

/// Fills in the bundle's needs and properties from its CSV and the documents of `metadata/`.
pub(crate) fn collect(bundle: &mut Bundle, metadata: &[(Value, Place)], findings: &mut Vec<Finding>) {
    let spec = &bundle.csv.spec;
    let crds = spec.custom_resource_definitions.required.iter();
    let mut needs: Vec<_> = crds
        .filter_map(|crd| Some(Need::api(crd.plural_and_group()?.1, &crd.version, &crd.kind)))
        .chain(spec.api_service_definitions.required.iter().map(|api| Need::api(&api.group, &api.version, &api.kind)))
        .chain(spec.native_apis.iter().map(|api| Need::api(&api.group, &api.version, &api.kind)))
        .collect();

    let gvk = |[group, version, kind]: [&str; 3]| json!({"group": group, "kind": kind, "version": version});
    let mut properties: Vec<_> = provided(bundle).map(|api| json!({"type": "olm.gvk", "value": gvk(api)})).collect();
    let package = json!({"packageName": bundle.package, "version": bundle.version.to_string()});
    properties.push(json!({"type": "olm.package", "value": package}));

    let mut declare = |list: &str, entry: &Value, place: Place| {
        let kind = entry["type"].as_str().unwrap_or_default();
        let needed = if list == "dependencies" { Some(kind) } else { kind.strip_suffix(".required") };
        if let Some(kind) = needed.or((kind == "olm.constraint").then_some(kind)) {
            needs.extend(need(kind, &entry["value"], &place).map_err(|finding| findings.push(finding)));
        } else if kind != "olm.package" && !properties.contains(entry) {
            properties.push(entry.clone());
        }
    };
    for (document, place) in metadata {
        for list in ["dependencies", "properties"] {
            for (index, entry) in document[list].as_array().into_iter().flatten().enumerate() {
                declare(list, entry, place.within(&format!("/{list}/{index}")));
            }
        }
    }
    let at = "/metadata/annotations/olm.properties";
    let inline = serde_json::from_str::<Vec<Value>>(bundle.csv_manifest.text(at));
    for entry in inline.iter().flatten() {
        declare("properties", entry, bundle.csv_manifest.place.within(at));
    }
    if let Some(error) = inline.err().filter(|_| !bundle.csv_manifest.text(at).is_empty()) {
        findings.push(bundle.csv_manifest.place.warning(at, format!("olm.properties is not a JSON list: {error}")));
    }

    bundle.properties = properties;
    for need in needs {
        if !need.is_met_by(bundle) && !bundle.needs.contains(&need) {
            if let Need::Package { name, range } = &need {
                let value = json!({"packageName": name, "versionRange": range.to_string()});
                bundle.properties.push(json!({"type": REQUIRED_PACKAGE, "value": value}));
            }
            bundle.needs.push(need);
        }
    }
}

fn need(kind: &str, value: &Value, place: &Place) -> Result<Need, Finding> {
    let text = |key: &str| {
        let at = format!("/value/{key}");
        let text = value.get(key).and_then(|field| field.as_str().or_else(|| place.spelling(&at)));
        text.ok_or_else(|| place.error(&at, format!("a dependency of type {kind} needs value.{key}")))
    };
    match kind {
        "olm.gvk" => Ok(Need::api(text("group")?, text("version")?, text("kind")?)),
        "olm.package" => {
            let range = text("versionRange").or_else(|_| text("version"))?;
            let range = range.parse().map_err(|error| place.error("/value/version", format!("{error}")))?;
            Ok(Need::Package { name: text("packageName")?.to_owned(), range })
        }
        _ => Err(place.warning("/type", format!("a dependency of type {kind:?} takes a catalog, and is not checked"))),
    }
}
