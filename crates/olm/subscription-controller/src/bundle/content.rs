//! A bundle's objects as they go into one namespace, from its catalog or from the ConfigMap that it was unpacked into.

use olm_api::{names, properties};
use olm_catalog::Property;
use olm_install::{Bundle, Object, folded};
use olm_subscription_plan::Chosen;
use reconciler::Reader;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::budget::{self, Share};
use super::stored::{self, Manifests, ReadError};

const CSV: &str = "ClusterServiceVersion";

/// What each step of an unpacked bundle has in place of a manifest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub catalog_source_name: String,
    pub catalog_source_namespace: String,
    pub replaces: String,
    /// The value of the CSV's properties annotation.
    pub properties: String,
    /// A hash of the bundle's objects as they were when the plan was made. Upstream neither writes nor reads this
    /// field.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub content_hash: String,
}

impl Reference {
    /// Parses a step's manifest as a reference. Returns None for the manifest of an object.
    pub fn of(manifest: &str) -> Option<Self> {
        let reference: Self = serde_json::from_str(manifest).ok()?;
        let is_complete = !reference.name.is_empty() && !reference.catalog_source_name.is_empty();
        (reference.kind == "ConfigMap" && is_complete).then_some(reference)
    }
}

/// A bundle as it goes into one namespace.
pub struct Content {
    /// The name of its CSV.
    pub name: String,
    /// Its CSV, its other objects, and those that its permissions call for. CRDs are [folded].
    pub objects: Vec<Object>,
    pub reference: Option<Reference>,
    /// Which of the bundle's files are left out.
    pub warnings: Vec<String>,
    /// The bundle's share of the memory for bundles.
    pub share: Option<Share>,
}

/// Reads a chosen bundle.
pub async fn load(client: &kube::Client, chosen: &Chosen) -> Result<Content, ReadError> {
    let reader = &Reader::new(client.clone());
    if let Some(key) = &chosen.config_map {
        let exposed_in = stored::read(reader, key.namespace(), key.name()).await?.exposed_in;
        if let Some(count) = exposed_in {
            let _turn = stored::turn().await;
            super::secrets::move_files(client, key.namespace(), key.name(), count).await?;
        }
    }
    let (content, share) = budget::admit(|| read(reader, chosen), |content| budget::size_of(&content.objects)).await?;
    Ok(Content { share: Some(share), ..content })
}

async fn read(reader: &Reader, chosen: &Chosen) -> Result<Content, ReadError> {
    let install = &chosen.install;
    let entry = chosen.catalog.package(&install.package).and_then(|package| package.bundle(&install.bundle));
    let entry = entry.ok_or_else(|| format!("catalog {} has no bundle {}", install.catalog, install.bundle))?;
    let listed = if chosen.config_map.is_some() { entry.properties() } else { entry.declared_properties() };
    let properties = properties::to_annotation(&listed.iter().map(Property::to_wire).collect::<Vec<_>>());
    let replaces = install.replaces.clone().unwrap_or_default();
    let Some(key) = &chosen.config_map else {
        let _turn = stored::turn().await;
        let catalog = chosen.catalog.clone();
        let install = install.clone();
        let objects = spawn_blocking(move || inline(&catalog, &install)).await??;
        return assemble(objects, &chosen.namespace, &replaces, &properties);
    };
    let reference = Reference {
        kind: "ConfigMap".into(),
        name: key.name().into(),
        namespace: key.namespace().into(),
        catalog_source_name: install.catalog.name.clone(),
        catalog_source_namespace: install.catalog.namespace.clone(),
        replaces,
        properties,
        content_hash: String::new(),
    };
    unpacked(reader, &reference, &chosen.namespace).await
}

fn inline(catalog: &olm_catalog::Catalog, install: &olm_resolve::Install) -> Result<Vec<Object>, String> {
    let package = catalog.package(&install.package).ok_or("the package has gone")?;
    let entry = package.bundle(&install.bundle).ok_or("the bundle has gone")?;
    let content = catalog.content(package, entry).map_err(|error| error.to_string())?;
    let mut csv = content.csv.ok_or_else(|| format!("bundle {} has no {CSV}", install.bundle))?;
    // Catalogs may leave the apiVersion and the kind out of a CSV.
    if let Some(fields) = csv.as_object_mut() {
        fields.insert("apiVersion".into(), json!("operators.coreos.com/v1alpha1"));
        fields.insert("kind".into(), json!(CSV));
    }
    let mut manifests = vec![csv];
    for text in &content.objects {
        let object = folded::parse(text).map_err(|error| format!("an object is no JSON: {error}"))?;
        if object["kind"].as_str().is_some_and(|kind| kind != CSV && !kind.is_empty()) {
            manifests.push(object);
        }
    }
    stored::decode(manifests)
}

/// Reads the bundle that a reference names.
pub async fn unpacked(reader: &Reader, reference: &Reference, namespace: &str) -> Result<Content, ReadError> {
    let manifests = stored::read(reader, &reference.namespace, &reference.name).await?;
    let Manifests { objects, hash, digest, warnings, .. } = &*manifests;
    if !reference.content_hash.is_empty() && reference.content_hash != *hash {
        let fault = "the bundle's image has changed since this plan was made; delete the plan to get a new one";
        return Err(fault.to_owned().into());
    }
    let mut content = assemble(objects.clone(), namespace, &reference.replaces, &reference.properties)?;
    if let (Some(csv), Some(digest)) = (content.objects.first_mut(), digest) {
        csv.metadata.annotations.get_or_insert_default().insert(olm_sources::DIGEST.into(), digest.clone());
    }
    let reference = Reference { content_hash: hash.clone(), ..reference.clone() };
    Ok(Content { reference: Some(reference), warnings: warnings.clone(), ..content })
}

/// The first of the `objects` is the CSV.
fn assemble(mut objects: Vec<Object>, namespace: &str, replaces: &str, properties: &str) -> Result<Content, ReadError> {
    let without_crds = objects.iter().filter(|it| matches!(it.kind(), CSV | "ServiceAccount")).cloned().collect();
    let bundle = Bundle::of_objects("", without_crds).map_err(|error| format!("{:#}", anyhow::Error::new(error)))?;
    if let Some(csv) = objects.first_mut() {
        csv.metadata.namespace = Some(namespace.into());
        if !properties.is_empty() {
            csv.metadata.annotations.get_or_insert_default().insert(names::PROPERTIES.into(), properties.into());
        }
        match csv.data.get_mut("spec").and_then(Value::as_object_mut) {
            Some(spec) if replaces.is_empty() => drop(spec.remove("replaces")),
            Some(spec) => drop(spec.insert("replaces".into(), json!(replaces))),
            None => return Err(format!("bundle CSV {} has no spec", csv.name()).into()),
        }
    }
    objects.extend(bundle.rbac_steps(namespace));
    Ok(Content { name: bundle.name().into(), objects, reference: None, warnings: Vec::new(), share: None })
}
