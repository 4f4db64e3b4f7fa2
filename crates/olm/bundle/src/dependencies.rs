//! Collects what a bundle needs from the cluster, and what it offers to others.
//!
//! Each dependency becomes the property that a catalog would list, and is judged by the code that reads catalogs. So
//! `check` refuses exactly those that the resolver would refuse.

use std::collections::HashSet;

use olm_api::properties::{self, Property};
use olm_catalog::{Api, Meaning, Requirement};
use serde_json::{Value, json};

use crate::{bundle::Bundle, finding::Finding, place::Place};

const INLINE_PROPERTIES: &str = "/metadata/annotations/olm.properties";

/// Fills in the bundle's needs and properties from its CSV and the documents of `metadata/`.
pub fn collect(bundle: &mut Bundle, metadata: &[(Value, Place)], findings: &mut Vec<Finding>) {
    let mut declared = Declared::of_csv(bundle);
    for (document, place) in metadata {
        for (index, entry) in document["dependencies"].as_array().into_iter().flatten().enumerate() {
            let kind = entry["type"].as_str().unwrap_or_default();
            declared.add_dependency(kind, &entry["value"], &place.within(&format!("/dependencies/{index}")), findings);
        }
        for (index, entry) in document["properties"].as_array().into_iter().flatten().enumerate() {
            declared.add_property(entry, &place.within(&format!("/properties/{index}")), findings);
        }
    }
    let inline = bundle.csv_manifest.text(INLINE_PROPERTIES);
    let place = bundle.csv_manifest.place.within(INLINE_PROPERTIES);
    match olm_catalog::stated_properties(inline) {
        Ok(entries) => entries.iter().for_each(|entry| declared.add_property(entry, &place, findings)),
        Err(_) if inline.is_empty() => {}
        Err(error) => findings.push(place.warning("", format!("olm.properties is not a JSON list: {error}"))),
    }

    // What the bundle brings itself is no need, and neither is a need that is repeated.
    let mut seen: HashSet<_> = bundle.provided_apis().map(|api| Requirement::Api(api).to_string()).collect();
    for need in declared.needs {
        if !seen.insert(need.to_string()) {
            continue;
        }
        if let Requirement::Package { name, range } = &need {
            if **name == bundle.package && range.contains(&bundle.version) {
                continue;
            }
            declared.properties.push(json!(Property::required_package(name, &range.to_string())));
        }
        bundle.needs.push(need);
    }
    bundle.properties = declared.properties;
    bundle.requirement_properties = declared.requirement_properties;
}

/// What a bundle's files declare.
#[derive(Default)]
struct Declared {
    needs: Vec<Requirement>,
    requirement_properties: Vec<Property>,
    properties: Vec<Value>,
    /// The properties as text, to find repeats.
    listed: HashSet<String>,
}

impl Declared {
    fn of_csv(bundle: &Bundle) -> Self {
        let spec = &bundle.csv.spec;
        let mut declared = Self::default();
        let crds = spec.custom_resource_definitions.required.iter();
        let crds = crds.filter_map(|crd| Some(Api::new(crd.plural_and_group()?.1, &crd.version, &crd.kind)));
        let services = spec.api_service_definitions.required.iter();
        for api in crds.chain(services.map(|api| Api::new(&api.group, &api.version, &api.kind))) {
            declared.requirement_properties.push(Property::new(properties::GVK_REQUIRED, json!(api)));
            declared.needs.push(Requirement::Api(api));
        }
        for api in &spec.native_apis {
            declared.needs.push(Requirement::Api(Api::new(&api.group, &api.version, &api.kind)));
        }
        for api in bundle.provided_apis() {
            declared.list(json!(Property::gvk(&api.group, &api.version, &api.kind)));
        }
        declared.list(json!(Property::package(&bundle.package, &bundle.version.to_string())));
        declared
    }

    fn list(&mut self, property: Value) {
        if self.listed.insert(property.to_string()) {
            self.properties.push(property);
        }
    }

    fn add_property(&mut self, entry: &Value, place: &Place, findings: &mut Vec<Finding>) {
        let kind = entry["type"].as_str().unwrap_or_default();
        match kind {
            properties::PACKAGE => {}
            properties::GVK_REQUIRED
            | properties::PACKAGE_REQUIRED
            | properties::LABEL_REQUIRED
            | properties::CONSTRAINT => {
                self.add_dependency(kind.trim_end_matches(".required"), &entry["value"], place, findings);
            }
            _ => {
                let mut entry = entry.clone();
                // As a number, OpenShift 4.10 would become 4.1.
                if let Some(spelling) = place.spelling("/value")
                    && kind == properties::MAX_OPENSHIFT_VERSION
                {
                    entry["value"] = spelling.into();
                }
                self.list(entry);
            }
        }
    }

    fn add_dependency(&mut self, kind: &str, value: &Value, place: &Place, findings: &mut Vec<Finding>) {
        let property = match required_property(kind, value, place) {
            Ok(property) => property,
            Err(finding) => return findings.push(finding),
        };
        match olm_catalog::Property::from(&property).meaning() {
            Meaning::Requires { requirement, .. } => match **requirement {
                Requirement::Api(_) | Requirement::Package { .. } => self.needs.push(Requirement::clone(requirement)),
                _ => findings.push(place.warning("/type", takes_a_catalog(kind))),
            },
            Meaning::UnreadableRequirement(cause) => findings.push(place.error("/value/version", &**cause)),
            _ => {}
        }
        self.requirement_properties.push(property);
    }
}

/// The property by which a catalog lists a dependency.
fn required_property(kind: &str, value: &Value, place: &Place) -> Result<Property, Finding> {
    let text = |key: &str| {
        let at = format!("/value/{key}");
        let text = value.get(key).and_then(|field| field.as_str().or_else(|| place.spelling(&at)));
        text.ok_or_else(|| place.error(&at, format!("a dependency of type {kind} needs value.{key}")))
    };
    match kind {
        properties::GVK => {
            let api = Api::new(text("group")?, text("version")?, text("kind")?);
            Ok(Property::new(properties::GVK_REQUIRED, json!(api)))
        }
        properties::PACKAGE => {
            let range = text("versionRange").or_else(|_| text("version"))?;
            Ok(Property::required_package(text("packageName")?, range))
        }
        properties::LABEL => Ok(Property::new(properties::LABEL_REQUIRED, json!({"label": text("label")?}))),
        properties::CONSTRAINT => Ok(Property::new(kind, value.clone())),
        _ => Err(place.warning("/type", format!("OLM knows no dependency of type {kind:?}, and passes over it"))),
    }
}

fn takes_a_catalog(kind: &str) -> String {
    format!("a dependency of type {kind:?} takes a catalog, and is not checked")
}
