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
    description: Description,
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
        for channel in package.channels() {
            let Some(head) = channel.head() else { continue };
            let content = catalog.content(package, package.bundle_of(head)).ok().and_then(|content| content.csv);
            let Some(mut csv) = content.and_then(decode) else {
                continue;
            };
            if default.is_none() || channel.name() == package.default_channel() {
                let icon = std::mem::take(&mut csv.spec.icon).into_iter().next();
                default = Some((channel.name(), csv.labels().clone(), csv.spec.provider.clone(), icon));
            }
            channels.push(PackageChannel {
                name: channel.name().into(),
                current_csv: head.name().into(),
                description: describe(csv),
                deprecation: deprecation(channel.deprecation()),
                entries: entries(package, channel),
            });
        }
        let (default_channel, mut labels, provider, icon) = default?;

        labels.entry("provider".into()).or_insert_with(|| provider.name.clone());
        labels.entry("provider-url".into()).or_insert_with(|| provider.url.clone());
        for (prefix, default) in [("operatorframework.io/os.", "linux"), ("operatorframework.io/arch.", "amd64")] {
            if !labels.keys().any(|key| key.starts_with(prefix)) {
                labels.insert(format!("{prefix}{default}"), "supported".into());
            }
        }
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

/// Most CSVs decode as they are, and to mend one takes far longer.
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
