//! Reads a bundle's objects, from its catalog or from the ConfigMap that it was unpacked into.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use olm_api::{names, properties};
use olm_catalog::{Property, unpacked};
use olm_install::{Bundle, Object};
use reconciler::{Reader, Target};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::{Chosen, folded};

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
    /// Of the bundle's objects as they were when the plan was made. Upstream neither writes nor reads it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub content_hash: String,
}

impl Reference {
    /// The reference that a step's manifest is, if it is one.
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
    /// How many of those were in its files.
    shipped: usize,
    pub reference: Option<Reference>,
    /// What of its files is left out.
    pub warnings: Vec<String>,
}

impl Content {
    /// Its own objects in full, to be compared with what is installed.
    pub fn bundle(&self) -> anyhow::Result<Bundle> {
        let whole = |object| serde_json::to_value(folded::whole(&json!(object)));
        let manifests: Vec<_> = self.objects.iter().take(self.shipped).map(whole).collect::<Result<_, _>>()?;
        Ok(Bundle::new("", &manifests)?)
    }
}

/// The outer error may pass. The inner one says what is wrong with the bundle.
pub async fn load(reader: &Reader, chosen: &Chosen) -> anyhow::Result<Result<Content, String>> {
    let (install, catalog, namespace) = (chosen.install.clone(), chosen.catalog.clone(), chosen.namespace.clone());
    let Some(entry) = catalog.package(&install.package).and_then(|package| package.bundle(&install.bundle)) else {
        return Ok(Err(format!("catalog {} has no bundle {}", install.catalog, install.bundle)));
    };
    let listed = if chosen.config_map.is_some() { entry.properties() } else { entry.declared_properties() };
    let properties = properties::to_annotation(&listed.iter().map(Property::to_wire).collect::<Vec<_>>());
    let replaces = install.replaces.clone().unwrap_or_default();

    if let Some(key) = &chosen.config_map {
        let reference = Reference {
            kind: "ConfigMap".into(),
            name: key.name().into(),
            namespace: key.namespace().into(),
            catalog_source_name: install.catalog.name,
            catalog_source_namespace: install.catalog.namespace,
            replaces,
            properties,
            content_hash: String::new(),
        };
        return unpacked(reader, &reference, &namespace).await;
    }
    let read = move || {
        let package = catalog.package(&install.package).ok_or("the package has gone")?;
        let entry = package.bundle(&install.bundle).ok_or("the bundle has gone")?;
        let content = catalog.content(package, entry).map_err(|error| error.to_string())?;
        let mut csv = content.csv.ok_or_else(|| format!("bundle {} has no {CSV}", install.bundle))?;
        // Catalogs may leave these out of a CSV, since its place says what it is.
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
        assemble(manifests, &namespace, &replaces, &properties)
    };
    Ok(spawn_blocking(read).await?)
}

/// Reads the bundle that a reference names. The errors are as those of [`load`].
pub async fn unpacked(
    reader: &Reader,
    reference: &Reference,
    namespace: &str,
) -> anyhow::Result<Result<Content, String>> {
    let (mut config_maps, mut count) = (Vec::new(), 1);
    while config_maps.len() < count {
        let target =
            Target::of::<ConfigMap>(&reference.namespace, &unpacked::part_name(&reference.name, config_maps.len()));
        let Some(json) = reconciler::found(reader.get(&target).await)? else {
            return Ok(Err(format!("error finding unpacked bundle configmap: there is no {target}")));
        };
        let config_map: ConfigMap = serde_json::from_str(&json)?;
        let stated = config_map.annotations().get(unpacked::PARTS).and_then(|count| count.parse().ok());
        count = stated.unwrap_or(count).min(unpacked::MOST_PARTS);
        config_maps.push(config_map);
    }

    let (mut reference, namespace) = (reference.clone(), namespace.to_owned());
    let read = move || {
        let is_encoded = config_maps.iter().any(|it| it.annotations().contains_key(unpacked::ENCODING));
        let mut entries = Vec::new();
        for config_map in config_maps {
            entries.extend(config_map.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes())));
            entries.extend(config_map.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)));
        }
        let unpacked::Manifests { mut objects, mut warnings, .. } =
            unpacked::decode(&unpacked::join(entries), is_encoded, folded::parse).map_err(|error| error.to_string())?;
        let has_text = |object: &Value, key: &str| object[key].as_str().is_some_and(|text| !text.is_empty());
        let is_csv = |object: &Value| {
            object["kind"] == CSV || (!has_text(object, "kind") && object["spec"].get("install").is_some())
        };
        objects.sort_by_key(|object| !is_csv(object));
        let csv = objects.first().filter(|first| is_csv(first)).ok_or(format!("the bundle has no {CSV}"))?;
        if let Some((_, field)) =
            [("apiVersion", "APIVersion"), ("kind", "Kind")].iter().find(|(key, _)| !has_text(csv, key))
        {
            return Err(format!("bundle CSV {} missing {field}", csv["metadata"]["name"].as_str().unwrap_or_default()));
        }
        let before = objects.len();
        objects.retain(|object| has_text(object, "kind"));
        if objects.len() < before {
            warnings.push(format!("{} file(s) with no kind are left out", before - objects.len()));
        }
        let hash = olm_api::hash::base62_sha224(
            objects.iter().map(|it| olm_api::hash::base62_sha224(it.to_string())).collect::<String>(),
        );
        if !reference.content_hash.is_empty() && reference.content_hash != hash {
            return Err(
                "the bundle's image has changed since this plan was made; delete the plan to get a new one".into()
            );
        }
        reference.content_hash = hash;
        let content = assemble(objects, &namespace, &reference.replaces, &reference.properties)?;
        Ok(Content { reference: Some(reference), warnings, ..content })
    };
    Ok(spawn_blocking(read).await?)
}

/// The first of the `manifests` is the CSV.
fn assemble(mut manifests: Vec<Value>, namespace: &str, replaces: &str, properties: &str) -> Result<Content, String> {
    manifests.iter_mut().filter(|it| it["kind"] != "CustomResourceDefinition").for_each(olm_bundle::forgive);
    let bundle = Bundle::new("", &manifests).map_err(|error| format!("{:#}", anyhow::Error::new(error)))?;
    let objects: Result<Vec<Object>, _> = manifests.into_iter().map(serde_json::from_value).collect();
    let mut objects = objects.map_err(|error| format!("an object cannot be decoded: {error}"))?;
    if let Some(csv) = objects.first_mut() {
        csv.metadata.namespace = Some(namespace.into());
        if !properties.is_empty() {
            csv.metadata.annotations.get_or_insert_default().insert(names::PROPERTIES.into(), properties.into());
        }
        match csv.data.get_mut("spec").and_then(Value::as_object_mut) {
            Some(spec) if replaces.is_empty() => drop(spec.remove("replaces")),
            Some(spec) => drop(spec.insert("replaces".into(), json!(replaces))),
            None => return Err(format!("bundle CSV {} has no spec", csv.name())),
        }
    }
    let shipped = objects.len();
    objects.extend(olm_install::catalog::generated(&bundle, namespace));
    Ok(Content { name: bundle.name().into(), objects, shipped, reference: None, warnings: Vec::new() })
}
