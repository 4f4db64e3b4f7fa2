//! What a catalog keeps on disk: manifests, descriptions, icons and related images.

use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use base64::{Engine, alphabet};
use olm_api::csv::RelatedImage;
use olm_documents::count_values;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::fields::Fields;
use crate::manifests::items;
use crate::store::Stored;
use crate::{Bundle, Catalog, Error, Package, limits, manifests};

const CSV_KIND: &str = "ClusterServiceVersion";

/// The fields of `olm.csv.metadata`, each with the part and the key of a CSV that it stands for.
pub const METADATA_FIELDS: [(&str, &str, &str); 14] = [
    ("annotations", "metadata", "annotations"),
    ("labels", "metadata", "labels"),
    ("apiServiceDefinitions", "spec", "apiservicedefinitions"),
    ("crdDescriptions", "spec", "customresourcedefinitions"),
    ("description", "spec", "description"),
    ("displayName", "spec", "displayName"),
    ("installModes", "spec", "installModes"),
    ("keywords", "spec", "keywords"),
    ("links", "spec", "links"),
    ("maintainers", "spec", "maintainers"),
    ("maturity", "spec", "maturity"),
    ("minKubeVersion", "spec", "minKubeVersion"),
    ("nativeAPIs", "spec", "nativeAPIs"),
    ("provider", "spec", "provider"),
];

/// A record of the store. Its parts are as the source gave them, since most are never decoded.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record<'a> {
    #[serde(borrow)]
    pub related_images: Option<&'a RawValue>,
    /// The value of `olm.csv.metadata`.
    pub metadata: Option<&'a RawValue>,
    /// The values of `olm.bundle.object`.
    pub encoded_objects: Vec<&'a RawValue>,
    /// Manifests as JSON text, from a server or a ConfigMap.
    pub objects: Vec<String>,
    /// The CSV as JSON text, from a server.
    pub csv: String,
    /// A package's description.
    pub description: Option<&'a RawValue>,
    /// A package's icon.
    pub icon: Option<&'a RawValue>,
}

/// The large parts of a bundle.
#[derive(Debug, Default)]
pub struct Content {
    /// Its ClusterServiceVersion. Where the catalog does not hold that, it is made up from `olm.csv.metadata` and from
    /// what else the catalog knows, and is fit for listings only.
    pub csv: Option<Value>,
    /// Its manifests as JSON text, the CSV included, if the catalog holds them.
    pub objects: Vec<String>,
    /// The related images that the catalog lists for it.
    pub related_images: Vec<RelatedImage>,
}

/// How a bundle presents itself to people.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    /// The operator's name for people.
    pub display_name: String,
    /// Who publishes it.
    pub provider: String,
    /// What it does, in a sentence.
    pub summary: String,
    /// What it does, in Markdown.
    pub description: String,
    /// Words to find it by.
    pub keywords: Vec<String>,
    /// The install modes that it supports.
    pub install_modes: Vec<String>,
    /// The oldest Kubernetes that it runs on.
    pub min_kube_version: String,
}

impl Content {
    /// What the CSV says about the operator. A field of the wrong type counts as absent.
    pub fn listing(&self) -> Listing {
        let Some(csv) = &self.csv else { return Listing::default() };
        let text = |value: &Value| value.as_str().unwrap_or_default().trim().to_owned();
        let spec = &csv["spec"];
        Listing {
            display_name: text(&spec["displayName"]),
            provider: text(&spec["provider"]["name"]),
            summary: text(&csv["metadata"]["annotations"]["description"]),
            description: text(&spec["description"]),
            keywords: items(&spec["keywords"]).iter().map(text).filter(|word| !word.is_empty()).collect(),
            install_modes: items(&spec["installModes"])
                .iter()
                .filter(|mode| mode["supported"] == true)
                .map(|mode| text(&mode["type"]))
                .collect(),
            min_kube_version: text(&spec["minKubeVersion"]),
        }
    }

    /// The images that the operator runs or names, as far as the catalog tells, in order and without repeats.
    pub fn images(&self) -> Vec<&str> {
        let mut images: Vec<_> = self.related_images.iter().map(|related| related.image.as_str()).collect();
        if let Some(csv) = &self.csv {
            let deployments = items(&csv["spec"]["install"]["spec"]["deployments"]);
            let pods = deployments.iter().map(|deployment| &deployment["spec"]["template"]["spec"]);
            let containers = pods.flat_map(|pod| items(&pod["containers"]).iter().chain(items(&pod["initContainers"])));
            images.extend(containers.chain(items(&csv["spec"]["relatedImages"])).filter_map(|it| it["image"].as_str()));
        }
        images.retain(|image| !image.is_empty());
        images.sort_unstable();
        images.dedup();
        images
    }
}

impl Catalog {
    /// Reads the content of one of this catalog's bundles from the disk, so it blocks.
    pub fn content(&self, package: &Package, bundle: &Bundle) -> Result<Content, Error> {
        let stored = bundle.content.ok_or_else(|| Error::NotKept(bundle.name().to_owned()))?;
        let malformed = |cause| Error::Malformed(format!("bundle {}: {cause}", bundle.name()));
        self.with_record(stored, |record| {
            let metadata = record.metadata;
            let mut content = decode(record).map_err(malformed)?;
            if content.csv.is_none() && (metadata.is_some() || bundle.image().is_some()) {
                let mut csv = made_up_csv(metadata, bundle, &content.related_images).map_err(malformed)?;
                self.fill_in_from_package(&mut csv, package)?;
                content.csv = Some(csv);
            }
            Ok(content)
        })
    }

    /// How many bytes [`content`](Self::content) would read.
    pub fn content_bytes(&self, package: &Package, bundle: &Bundle) -> usize {
        [package.content, bundle.content].into_iter().flatten().map(|stored| stored.length).sum()
    }

    pub(crate) fn with_record<T>(
        &self,
        stored: Stored,
        read: impl FnOnce(Record) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let bytes = self.store.read(stored)?;
        read(serde_json::from_slice(&bytes).map_err(|error| Error::Store(error.into()))?)
    }

    fn fill_in_from_package(&self, csv: &mut Value, package: &Package) -> Result<(), Error> {
        let Some(stored) = package.content else { return Ok(()) };
        self.with_record(stored, |record| {
            let spec = &mut csv["spec"];
            if let Some(Ok((data, media_type))) = record.icon.map(icon) {
                spec["icon"] = json!([{"base64data": data, "mediatype": media_type}]);
            }
            if let Some(Ok(description)) = record.description.map(|text| serde_json::from_str::<String>(text.get()))
                && spec["description"].as_str().is_none_or(str::is_empty)
            {
                spec["description"] = description.into();
            }
            Ok(())
        })
    }
}

/// An icon's data, in base64, and its media type.
pub(crate) fn icon(json: &RawValue) -> Result<(String, String), String> {
    let fields = Fields::parse(json.get(), "icon")?;
    let data = from_base64(&fields.text("base64data")?).map_err(|cause| format!("icon: {cause}"))?;
    Ok((STANDARD.encode(data), fields.text("mediatype")?.into()))
}

/// Whether a catalog takes this as the `base64data` of an icon.
pub fn is_icon_data(text: &str) -> bool {
    from_base64(text).is_ok_and(|data| !data.is_empty())
}

/// Go's decoder passes over line breaks, which YAML's block scalars bring along, and does not mind spare bits.
fn from_base64(text: &str) -> Result<Vec<u8>, String> {
    let decoder = GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    decoder.decode(text.replace(['\r', '\n'], "")).map_err(|error| format!("the data is not base64: {error}"))
}

fn decode(record: Record) -> Result<Content, String> {
    #[derive(Deserialize)]
    struct Typed {
        kind: Option<String>,
    }

    let mut content = Content { objects: record.objects, ..Content::default() };
    for encoded in record.encoded_objects {
        content.objects.push(manifest(encoded).map_err(|cause| format!("olm.bundle.object: {cause}"))?);
    }
    let is_csv =
        |json: &&String| serde_json::from_str(json).is_ok_and(|it: Typed| it.kind.as_deref() == Some(CSV_KIND));
    let csv = if record.csv.is_empty() { content.objects.iter().find(is_csv) } else { Some(&record.csv) };
    if let Some(csv) = csv {
        if count_values(csv) > limits::OBJECT_VALUES {
            return Err(format!("its CSV has more than the limit of {} values", limits::OBJECT_VALUES));
        }
        content.csv = Some(serde_json::from_str(csv).map_err(|error| format!("its CSV is not JSON: {error}"))?);
    }
    if let Some(list) = record.related_images {
        let list: Vec<Fields> =
            serde_json::from_str(list.get()).map_err(|_| "relatedImages must be a list of objects")?;
        for related in list {
            let name = related.text("name")?.into();
            let image = related.text("image")?.into();
            content.related_images.push(RelatedImage { name, image });
        }
    }
    Ok(content)
}

/// The manifest in an `olm.bundle.object`, which may be YAML, as JSON text.
fn manifest(value: &RawValue) -> Result<String, String> {
    let fields = Fields::parse(value.get(), "the value")?;
    if fields.raw("data").is_none() && fields.raw("ref").is_some() {
        return Err("ref is no longer supported; put the manifest in data, in base64".into());
    }
    let text = String::from_utf8(from_base64(&fields.name("data")?)?).map_err(|_| "the manifest is not UTF-8 text")?;
    if text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(&text).is_ok() {
        return Ok(text);
    }
    manifests::as_json(&text).map_err(|invalid| invalid.message)
}

fn made_up_csv(metadata: Option<&RawValue>, bundle: &Bundle, related_images: &[RelatedImage]) -> Result<Value, String> {
    let fields = Fields::parse(metadata.map_or("{}", RawValue::get), "olm.csv.metadata")?;
    let mut csv = json!({
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": CSV_KIND,
        "metadata": {"name": bundle.name()},
        // Upstream's package server panics on a CSV that names no strategy.
        "spec": {"install": {"strategy": "deployment"}, "version": bundle.version().map(ToString::to_string)},
    });
    for (field, part, key) in METADATA_FIELDS {
        if let Some(value) = fields.raw(field) {
            csv[part][key] = serde_json::from_str(value.get()).map_err(|error| format!("{field}: {error}"))?;
        }
    }
    if !related_images.is_empty() {
        csv["spec"]["relatedImages"] = json!(related_images);
    }
    Ok(csv)
}
