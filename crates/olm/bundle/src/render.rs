//! A bundle as a file-based catalog lists it.

use std::collections::{BTreeMap, BTreeSet};

use olm_api::names;
use olm_api::properties::{self, Property};
use olm_catalog::METADATA_FIELDS;
use serde_json::{Value, json};

use crate::Bundle;

const CHANNELS: &str = "operators.operatorframework.io.bundle.channels.v1";
const DEFAULT_CHANNEL: &str = "operators.operatorframework.io.bundle.channel.default.v1";
/// The channel of a bundle that names none.
const FALLBACK_CHANNEL: &str = "stable";

impl Bundle {
    /// The channel that its annotations name as the package's default.
    pub fn default_channel(&self) -> Option<&str> {
        self.annotations.get(DEFAULT_CHANNEL).map(|name| name.trim()).filter(|name| !name.is_empty())
    }

    /// The channels that its annotations put it in. There is at least one.
    pub fn channels(&self) -> Vec<&str> {
        let mut channels = Vec::new();
        for name in self.annotations.get(CHANNELS).into_iter().flat_map(|list| list.split(',')).map(str::trim) {
            if !name.is_empty() && !channels.contains(&name) {
                channels.push(name);
            }
        }
        if channels.is_empty() {
            channels.push(self.default_channel().unwrap_or(FALLBACK_CHANNEL));
        }
        channels
    }

    /// The `olm.skipRange` of its CSV.
    pub fn skip_range(&self) -> Option<&str> {
        let range = self.csv.metadata.annotations.as_ref()?.get(names::SKIP_RANGE)?;
        (!range.is_empty()).then_some(range)
    }

    /// The `olm.bundle` object that lists it in a catalog, with the properties and related images that opm renders.
    pub fn catalog_entry(&self, image: &str) -> Value {
        json!({
            "schema": "olm.bundle",
            "package": self.package,
            "name": self.name(),
            "image": image,
            "properties": self.catalog_properties(),
            "relatedImages": self.related_images(image),
        })
    }

    /// A catalog of this bundle alone, as JSON text.
    pub fn as_catalog(&self, image: &str) -> String {
        let mut channels = self.channels();
        let default = self.default_channel().unwrap_or(channels[0]);
        if !channels.contains(&default) {
            channels.push(default);
        }
        // When the image's tag moves on, the new bundle is the only bundle, so it has to take over from any older one.
        let entry = json!({"name": self.name(), "skipRange": format!("<{}", self.version)});
        let mut objects = vec![self.package_entry(default)];
        for name in channels {
            objects.push(json!({"schema": "olm.channel", "package": self.package, "name": name, "entries": [entry]}));
        }
        objects.push(self.catalog_entry(image));
        objects.iter().map(|object| format!("{object}\n")).collect()
    }

    /// The `olm.package` object of its package, with its icon.
    pub fn package_entry(&self, default_channel: &str) -> Value {
        let mut package = json!({"schema": "olm.package", "name": self.package, "defaultChannel": default_channel});
        if let Some(icon) = self.csv.spec.icon.first()
            && !icon.media_type.is_empty()
            && olm_catalog::is_icon_data(&icon.data)
        {
            let data: String = icon.data.split_whitespace().collect();
            package["icon"] = json!({"base64data": data, "mediatype": icon.media_type});
        }
        package
    }

    /// In order of type and value, with no repeats, and with the metadata last.
    fn catalog_properties(&self) -> Vec<Value> {
        let mut package = Property::package(&self.package, &self.version.to_string());
        if !self.csv.spec.release.is_empty() {
            package.value["release"] = self.csv.spec.release.clone().into();
        }
        let is_offer = |it: &&Value| it["type"] != properties::PACKAGE && it["type"] != properties::PACKAGE_REQUIRED;
        let offers = self.properties.iter().filter(is_offer).cloned();
        let others = self.requirement_properties.iter().chain([&package]).map(|property| json!(property));
        let mut sorted = BTreeMap::new();
        for property in offers.chain(others) {
            sorted.insert((property["type"].as_str().map(str::to_owned), property["value"].to_string()), property);
        }

        let mut metadata = json!({});
        for (field, part, key) in METADATA_FIELDS {
            if let Some(value) = self.csv_manifest.object[part].get(key) {
                metadata[field] = value.clone();
            }
        }
        sorted.into_values().chain([json!(Property::new(properties::CSV_METADATA, metadata))]).collect()
    }

    /// The images of its containers, and those that its CSV lists as related.
    pub fn images(&self) -> BTreeSet<&str> {
        let mut images: BTreeSet<_> = self.csv.spec.related_images.iter().map(|it| it.image.as_str()).collect();
        for deployment in self.csv_manifest.items("/spec/install/spec/deployments") {
            let pod = &deployment["spec"]["template"]["spec"];
            let containers = ["containers", "initContainers"].into_iter().filter_map(|list| pod[list].as_array());
            images.extend(containers.flatten().filter_map(|container| container["image"].as_str()));
        }
        images.remove("");
        images
    }

    /// Each image with each name that the CSV gives it, or with an empty name, in order.
    fn related_images(&self, own_image: &str) -> Vec<Value> {
        let mut names: BTreeMap<_, _> =
            self.images().into_iter().chain([own_image]).map(|it| (it, BTreeSet::new())).collect();
        for related in &self.csv.spec.related_images {
            if let Some(names) = names.get_mut(related.image.as_str()) {
                names.insert(related.name.as_str());
            }
        }
        let mut related = Vec::new();
        for (image, mut names) in names {
            if names.is_empty() {
                names.insert("");
            }
            related.extend(names.into_iter().map(|name| json!({"name": name, "image": image})));
        }
        related
    }
}
