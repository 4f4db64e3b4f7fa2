//! A PackageManifest, and how it follows from a package of a catalog. Clients compare its status whole, so it has
//! exactly upstream's fields.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use olm_api::{
    catalog_source::CatalogSource,
    csv::{AppLink, ClusterServiceVersion, GroupVersionKind, Icon, InstallMode, Maintainer},
};
use olm_catalog::{Catalog, Channel, Package};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

/// Many channels can share one large head, so a small catalog could give a huge manifest. Past these sizes, the
/// remaining channels of a package are left out: what is shown of all channels, and what is read for all.
const SHOWN_BYTES: usize = 8 << 20;
const READ_BYTES: usize = 256 << 20;
/// A head that is larger is not decoded.
const HEAD_BYTES: usize = 16 << 20;
/// The labels of each package stay in memory. Those that do not fit into this are left out.
const LABEL_BYTES: usize = 3 << 10;
/// What a label or a channel's entry takes beyond its text.
const OVERHEAD: usize = 64;

/// A package that a catalog offers.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackageManifest {
    pub api_version: &'static str,
    pub kind: &'static str,
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub metadata: ObjectMeta,
    /// Always empty.
    pub spec: BTreeMap<String, String>,
    /// Only for a client that asks with `includeGraph`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub graph: Vec<serde_json::Value>,
    /// What the catalog says of the package.
    #[schemars(with = "Status")]
    pub status: SourceStatus,
}

/// The two halves of a status. They are encoded apart, so this type only gives the schema.
#[derive(JsonSchema)]
#[expect(dead_code)]
struct Status {
    #[serde(flatten)]
    source: SourceStatus,
    #[serde(flatten)]
    package: PackageStatus,
}

/// The half of a status that comes from the CatalogSource.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceStatus {
    /// The CatalogSource that offers it.
    pub catalog_source: String,
    /// That CatalogSource's display name.
    pub catalog_source_display_name: String,
    /// That CatalogSource's publisher.
    pub catalog_source_publisher: String,
    /// That CatalogSource's namespace.
    pub catalog_source_namespace: String,
}

/// The half of a status that comes from the catalog, and is the same for every source of that catalog.
#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackageStatus {
    /// Who makes the operator.
    pub provider: AppLink,
    /// The name to subscribe to.
    pub package_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecation: Option<Deprecation>,
    /// Its channels, by name.
    pub channels: Vec<PackageChannel>,
    /// The channel of a Subscription that names none.
    pub default_channel: String,
}

/// All that a catalog says of a package.
pub struct PackageDetails {
    pub status: PackageStatus,
    /// These win over the labels that come from the source.
    pub labels: BTreeMap<String, String>,
    pub icon: Option<Icon>,
}

/// Says that something should no longer be used.
#[derive(Serialize, JsonSchema)]
pub struct Deprecation {
    /// What to use instead.
    message: String,
}

#[derive(Serialize, JsonSchema)]
pub struct PackageChannel {
    /// The name to follow it by.
    pub name: String,
    /// Its head.
    #[serde(rename = "currentCSV")]
    pub current_csv: String,
    /// What the head says of itself.
    #[serde(rename = "currentCSVDesc")]
    // Kept as JSON, because each description has to be encoded anyway to be measured.
    #[schemars(with = "Description")]
    description: Box<RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecation: Option<Deprecation>,
    /// Its versions, highest first.
    entries: Vec<Entry>,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    /// The name of its ClusterServiceVersion.
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecation: Option<Deprecation>,
}

/// Each field is that of the ClusterServiceVersion.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Description {
    #[serde(skip_serializing_if = "String::is_empty")]
    display_name: String,
    version: String,
    provider: AppLink,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    keywords: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    links: Vec<AppLink>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    maintainers: Vec<Maintainer>,
    #[serde(skip_serializing_if = "String::is_empty")]
    maturity: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    install_modes: Vec<InstallMode>,
    customresourcedefinitions: Apis,
    apiservicedefinitions: Apis,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    native_apis: Vec<GroupVersionKind>,
    #[serde(skip_serializing_if = "String::is_empty")]
    min_kube_version: String,
    /// The images of its containers, and its related images.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    related_images: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Apis {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    owned: Vec<Api>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    required: Vec<Api>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Api {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    version: String,
    kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    display_name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
}

impl PackageManifest {
    /// The manifest as JSON. `package_status` is an encoded [`PackageStatus`], which is most of the text. It is pasted
    /// in, since to decode and encode it again would be most of the cost of a list.
    pub fn encode_with(&self, package_status: &str) -> String {
        let encoded = crate::replies::encode(self);
        // The status is the last field, so the text ends with its brace and with that of the manifest.
        let unclosed = encoded.strip_suffix("}}").unwrap_or_default();
        let rest_of_status = package_status.strip_prefix('{').unwrap_or_default();
        [unclosed, ",", rest_of_status, "}"].concat()
    }
}

impl SourceStatus {
    pub fn of(source: &CatalogSource) -> Self {
        Self {
            catalog_source: source.name_any(),
            catalog_source_display_name: source.spec.display_name.clone(),
            catalog_source_publisher: source.spec.publisher.clone(),
            catalog_source_namespace: source.namespace().unwrap_or_default(),
        }
    }
}

impl PackageDetails {
    /// None if no channel has a head that can be described. This reads from the disk.
    pub fn of(catalog: &Catalog, package: &Package) -> Option<Self> {
        let mut channels = Vec::new();
        let mut default = None;
        let mut shown_bytes = 0;
        let mut read_bytes = 0;
        let mut default_first: Vec<_> = package.channels().iter().collect();
        default_first.sort_by_key(|channel| channel.name() != package.default_channel());
        for channel in default_first {
            let Some(head) = channel.head() else { continue };
            let head_bytes = catalog.content_bytes(package, package.bundle_of(head));
            read_bytes += head_bytes;
            if head_bytes > HEAD_BYTES || read_bytes > READ_BYTES {
                continue;
            }
            let content = catalog.content(package, package.bundle_of(head)).ok().and_then(|content| content.csv);
            let Some(mut csv) = content.and_then(decode) else {
                continue;
            };
            if default.is_none() {
                let icon = std::mem::take(&mut csv.spec.icon).into_iter().next();
                default = Some((channel.name(), csv.labels().clone(), csv.spec.provider.clone(), icon));
            }
            let description = to_raw_value(&describe(csv)).ok()?;
            shown_bytes += description.get().len() + bytes_beside_description(package, channel);
            if shown_bytes > SHOWN_BYTES {
                break;
            }
            channels.push(PackageChannel {
                name: channel.name().into(),
                current_csv: head.name().into(),
                description,
                deprecation: deprecation(channel.deprecation()),
                entries: entries(package, channel),
            });
        }
        if channels.is_empty() {
            return None;
        }
        channels.sort_by(|a, b| a.name.cmp(&b.name));
        let (default_channel, mut labels, provider, icon) = default?;

        labels.entry("provider".into()).or_insert_with(|| provider.name.clone());
        labels.entry("provider-url".into()).or_insert_with(|| provider.url.clone());
        for (prefix, default) in [("operatorframework.io/os.", "linux"), ("operatorframework.io/arch.", "amd64")] {
            if !labels.keys().any(|key| key.starts_with(prefix)) {
                labels.insert(format!("{prefix}{default}"), "supported".into());
            }
        }
        keep_those_that_fit(&mut labels);
        let status = PackageStatus {
            provider,
            package_name: package.name().into(),
            deprecation: deprecation(package.deprecation()),
            channels,
            default_channel: default_channel.into(),
        };
        Some(Self { status, labels, icon: icon.filter(|icon| !icon.data.is_empty()) })
    }
}

fn bytes_beside_description(package: &Package, channel: &Channel) -> usize {
    let mut bytes = channel.name().len() + channel.deprecation().map_or(0, str::len);
    for bundle in channel.entries().iter().map(|entry| package.bundle_of(entry)) {
        bytes += OVERHEAD + bundle.name().len() + bundle.deprecation().map_or(0, str::len);
        bytes += bundle.version().map_or(0, |version| version.pre.len() + version.build.len());
    }
    bytes
}

fn keep_those_that_fit(labels: &mut BTreeMap<String, String>) {
    let mut room = LABEL_BYTES;
    labels.retain(|key, value| {
        let left = room.checked_sub(OVERHEAD + key.len() + value.len());
        room = left.unwrap_or(room);
        left.is_some()
    });
}

/// Most CSVs decode as they are, and to mend a CSV takes far longer.
fn decode(mut csv: serde_json::Value) -> Option<ClusterServiceVersion> {
    ClusterServiceVersion::deserialize(&csv).ok().or_else(|| {
        csv.as_object_mut()?.insert("kind".into(), "ClusterServiceVersion".into());
        olm_bundle::forgive(&mut csv);
        serde_json::from_value(csv).ok()
    })
}

fn deprecation(message: Option<&str>) -> Option<Deprecation> {
    message.map(|message| Deprecation { message: message.into() })
}

fn entries(package: &Package, channel: &Channel) -> Vec<Entry> {
    let mut bundles: Vec<_> = channel.entries().iter().map(|entry| package.bundle_of(entry)).collect();
    bundles.retain(|bundle| !bundle.is_withdrawn());
    bundles.sort_by(|a, b| b.version().cmp(&a.version()));
    let entry = |bundle: &olm_catalog::Bundle| Entry {
        name: bundle.name().into(),
        version: bundle.version().map(ToString::to_string),
        deprecation: deprecation(bundle.deprecation()),
    };
    bundles.into_iter().map(entry).collect()
}

fn describe(csv: ClusterServiceVersion) -> Description {
    let spec = csv.spec;
    let mut related_images: BTreeSet<_> = spec.related_images.into_iter().map(|related| related.image).collect();
    for deployment in serde_json::json!(spec.install.spec.deployments).as_array().into_iter().flatten() {
        let pod = &deployment["spec"]["template"]["spec"];
        let containers = ["initContainers", "containers"].into_iter().filter_map(|key| pod[key].as_array()).flatten();
        related_images.extend(containers.filter_map(|container| container["image"].as_str()).map(str::to_owned));
    }
    let cut_down = |apis| serde_json::from_value(apis).unwrap_or_default();
    Description {
        display_name: spec.display_name,
        version: if spec.version.is_empty() { "0.0.0".into() } else { spec.version },
        provider: spec.provider,
        annotations: csv.metadata.annotations.unwrap_or_default(),
        keywords: spec.keywords,
        links: spec.links,
        maintainers: spec.maintainers,
        maturity: spec.maturity,
        description: spec.description,
        install_modes: spec.install_modes,
        customresourcedefinitions: cut_down(serde_json::json!(spec.custom_resource_definitions)),
        apiservicedefinitions: cut_down(serde_json::json!(spec.api_service_definitions)),
        native_apis: spec.native_apis,
        min_kube_version: spec.min_kube_version,
        related_images,
    }
}

#[cfg(test)]
mod tests {
    use olm_catalog::{Keep, Reader};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_small_catalog_cannot_make_a_huge_manifest() {
        let metadata =
            json!({"description": "d".repeat(1 << 20), "labels": {"long": "l".repeat(1 << 20), "tier": "web"}});
        let properties = json!([
            {"type": "olm.package", "value": {"packageName": "shop", "version": "1.0.0"}},
            {"type": "olm.csv.metadata", "value": metadata},
        ]);
        let mut objects = vec![
            json!({"schema": "olm.package", "name": "shop", "defaultChannel": "c99"}),
            json!({"schema": "olm.bundle", "package": "shop", "name": "v1", "image": "i", "properties": properties}),
        ];
        for index in 10..100 {
            let name = format!("c{index}");
            objects
                .push(json!({"schema": "olm.channel", "package": "shop", "name": name, "entries": [{"name": "v1"}]}));
        }
        let mut reader = Reader::new(Keep::Listings);
        reader.read("file", objects.iter().map(ToString::to_string).collect::<String>().as_bytes()).unwrap();
        let catalog = reader.finish().unwrap();

        let details = PackageDetails::of(&catalog, &catalog.packages()[0]).unwrap();
        let names: Vec<_> = details.status.channels.iter().map(|channel| channel.name.as_str()).collect();
        assert_eq!(names, ["c10", "c11", "c12", "c13", "c14", "c15", "c99"]);
        assert!(details.labels.contains_key("tier") && !details.labels.contains_key("long"));
        let shown = &json!(details.status)["channels"][0]["currentCSVDesc"];
        assert_eq!(shown["description"].as_str().map(str::len), Some(1 << 20));
    }

    #[test]
    fn the_schema_has_the_fields_of_a_description() {
        let document = crate::discovery::document(&["openapi", "v2"]).unwrap();
        let manifest = document["definitions"].as_object().unwrap().values().next().unwrap();
        let channel = &manifest["properties"]["status"]["properties"]["channels"]["items"];
        assert_eq!(channel["properties"]["currentCSVDesc"]["properties"]["displayName"]["type"], "string");
    }
}
