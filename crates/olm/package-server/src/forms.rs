//! A PackageManifest as JSON, in each form that a client can ask for.

use serde_json::{Value, json};

use crate::{listings::Item, manifest::PackageManifest, query::Form};

pub const META: &str = "meta.k8s.io/v1";

/// A Table that lacks its rows.
pub fn table() -> Value {
    let column = |name, format, description| json!({"name": name, "type": "string", "format": format, "description": description, "priority": 0});
    let columns = [
        column("Name", "name", "The package."),
        column("Catalog", "", "Its catalog."),
        column("Age", "", "The catalog's age."),
    ];
    json!({"apiVersion": META, "kind": "Table", "columnDefinitions": columns})
}

/// The text of an object with one more field, a list, up to the first element of that list. `]}` ends it.
pub fn open_list(object: &Value, field: &str) -> String {
    let text = object.to_string();
    format!("{},\"{field}\":[", text.strip_suffix('}').unwrap_or_default())
}

/// One element of a list. `outline` is the item's.
pub async fn element(item: &Item, outline: PackageManifest, form: Form) -> String {
    let metadata = || json!({"apiVersion": META, "kind": "PartialObjectMetadata", "metadata": outline.metadata});
    match form {
        Form::Whole => outline.encode_with(&item.package_status().await),
        Form::WithGraph => PackageManifest { graph: item.graph(), ..outline }.encode_with(&item.package_status().await),
        Form::Metadata => metadata().to_string(),
        Form::Table { has_objects } => {
            let created = outline.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
            let cells = json!([item.name(), outline.status.catalog_source_display_name, age(created)]);
            let object =
                if has_objects { outline.encode_with(&item.package_status().await) } else { metadata().to_string() };
            format!(r#"{{"cells":{cells},"object":{object}}}"#)
        }
    }
}

/// A manifest on its own.
pub async fn single(item: &Item, outline: PackageManifest, form: Form) -> String {
    if !matches!(form, Form::Table { .. }) {
        return element(item, outline, form).await;
    }
    let mut table = table();
    table["metadata"] = json!({"resourceVersion": outline.metadata.resource_version});
    open_list(&table, "rows") + &element(item, outline, form).await + "]}"
}

fn age(since: jiff::Timestamp) -> String {
    match jiff::Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..10_800 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
