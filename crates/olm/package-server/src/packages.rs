//! Getting and listing PackageManifests, and their icons.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, stream};
use http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{CONTENT_SECURITY_POLICY, ETAG, IF_NONE_MATCH, X_CONTENT_TYPE_OPTIONS},
};
use serde_json::{Value, json};

use crate::{
    API_VERSION, GROUP, PLURAL,
    listings::{Item, Listings, content_version},
    manifest::PackageManifest,
    query::{Form, Query},
    replies::{self, Response, encode, failure},
};

const META: &str = "meta.k8s.io/v1";
const PLAIN_ICON: &str = r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 64 64"><path d="M32 6 56 19v26L32 58 8 45V19zM8 19l24 13 24-13M32 32v26" fill="#e8eaed" stroke="#5f6368" stroke-width="3" stroke-linejoin="round"/></svg>"##;

/// The resourceVersion of a list of these.
pub fn list_version(items: &[Item]) -> String {
    content_version(&encode(&items.iter().map(Item::version).collect::<Vec<_>>())).to_string()
}

pub async fn selected(listings: &Listings, namespace: &str, query: &Query) -> Vec<Item> {
    let mut items = listings.items(namespace).await;
    items.retain(|item| query.selects(item));
    items
}

pub async fn list(listings: &Listings, namespace: &str, query: &Query) -> Response {
    let mut items = selected(listings, namespace, query).await;
    let version = list_version(&items);
    if !query.continue_token.is_empty() {
        let place = query.continue_token.strip_prefix(&format!("{version}-")).and_then(|place| place.parse().ok());
        let Some(place) = place.filter(|place| *place <= items.len()) else {
            return failure(StatusCode::GONE, "the catalogs have changed since this list was begun; list again");
        };
        items.drain(..place);
        return page(items, place, version, namespace, query);
    }
    page(items, 0, version, namespace, query)
}

fn page(mut items: Vec<Item>, skipped: usize, version: String, namespace: &str, query: &Query) -> Response {
    let mut metadata = json!({"resourceVersion": version});
    if query.limit > 0 && items.len() > query.limit {
        metadata["continue"] = json!(format!("{version}-{}", skipped + query.limit));
        metadata["remainingItemCount"] = json!(items.len() - query.limit);
        items.truncate(query.limit);
    }
    let (mut head, field) = match query.form {
        Form::Whole | Form::WithGraph => (json!({"apiVersion": API_VERSION, "kind": "PackageManifestList"}), "items"),
        Form::Metadata => (json!({"apiVersion": META, "kind": "PartialObjectMetadataList"}), "items"),
        Form::Table { .. } => (table(), "rows"),
    };
    head["metadata"] = metadata;
    let mut opening = head.to_string();
    opening.pop();
    opening += &format!(",\"{field}\":[");

    let (namespace, form) = (namespace.to_owned(), query.form);
    let elements =
        stream::iter(items).enumerate().then(move |(index, item)| {
            let namespace = namespace.clone();
            async move {
                format!("{}{}", if index > 0 { "," } else { "" }, element(&read(&item, &namespace, form).await, form))
            }
        });
    replies::streamed(stream::iter([opening]).chain(elements).chain(stream::iter(["]}\n".to_owned()])))
}

/// As much of a manifest as this form shows.
pub async fn read(item: &Item, namespace: &str, form: Form) -> PackageManifest {
    match form {
        Form::Whole | Form::Table { has_objects: true } => item.manifest(namespace).await,
        Form::WithGraph => PackageManifest { graph: item.graph(), ..item.manifest(namespace).await },
        _ => item.outline(namespace),
    }
}

fn table() -> Value {
    let column = |name, format, description| json!({"name": name, "type": "string", "format": format, "description": description, "priority": 0});
    let columns = [
        column("Name", "name", "The package."),
        column("Catalog", "", "Its catalog."),
        column("Age", "", "The catalog's age."),
    ];
    json!({"apiVersion": META, "kind": "Table", "columnDefinitions": columns})
}

/// A manifest as one element of a list.
fn element(manifest: &PackageManifest, form: Form) -> String {
    let metadata = || json!({"apiVersion": META, "kind": "PartialObjectMetadata", "metadata": manifest.metadata});
    match form {
        Form::Whole | Form::WithGraph => encode(manifest),
        Form::Metadata => encode(&metadata()),
        Form::Table { has_objects } => {
            let created = manifest.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
            let cells = json!([manifest.metadata.name, manifest.status.catalog_source_display_name, age(created)]);
            encode(&json!({"cells": cells, "object": if has_objects { json!(manifest) } else { metadata() }}))
        }
    }
}

/// A manifest on its own.
pub fn single(manifest: &PackageManifest, form: Form) -> String {
    let element = element(manifest, form);
    if !matches!(form, Form::Table { .. }) {
        return element;
    }
    let mut table = table();
    table["metadata"] = json!({"resourceVersion": manifest.metadata.resource_version});
    table["rows"] = json!([serde_json::from_str::<Value>(&element).unwrap_or_default()]);
    table.to_string()
}

fn age(since: jiff::Timestamp) -> String {
    match jiff::Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..10_800 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

async fn find(listings: &Listings, namespace: &str, name: &str) -> Option<Item> {
    listings.items(namespace).await.into_iter().find(|item| item.name() == name)
}

fn not_found(name: &str) -> Response {
    failure(StatusCode::NOT_FOUND, &format!("{PLURAL}.{GROUP} {name:?} not found"))
}

pub async fn get(listings: &Listings, namespace: &str, name: &str, query: &Query) -> Response {
    let Some(item) = find(listings, namespace, name).await else { return not_found(name) };
    replies::streamed(stream::iter([single(&read(&item, namespace, query.form).await, query.form)]))
}

pub async fn icon(listings: &Listings, namespace: &str, name: &str, query: &Query, headers: &HeaderMap) -> Response {
    let Some(item) = find(listings, namespace, name).await else { return not_found(name) };
    let PackageManifest { icon, status, .. } = item.manifest(namespace).await;
    // A catalog's author chooses the type, and must not get a page of theirs served from the API server's origin.
    let decoded = icon.filter(|icon| icon.media_type.starts_with("image/")).and_then(|icon| {
        let data: String = icon.data.split_whitespace().collect();
        Some((HeaderValue::try_from(icon.media_type).ok()?, BASE64_STANDARD.decode(data).ok()?))
    });
    let (type_, data) = decoded.unwrap_or((HeaderValue::from_static("image/svg+xml"), PLAIN_ICON.into()));
    let is_cached = headers.contains_key(IF_NONE_MATCH) && !query.resource_version.is_empty();
    let (code, data) = if is_cached { (StatusCode::NOT_MODIFIED, Vec::new()) } else { (StatusCode::OK, data) };

    let mut response = replies::bytes(code, type_, data);
    let head =
        status.channels.iter().find(|channel| channel.name == status.default_channel).map_or("", |it| &it.current_csv);
    let headers = response.headers_mut();
    headers
        .extend(HeaderValue::try_from(format!("\"{name}.{}.{head}\"", status.default_channel)).map(|tag| (ETAG, tag)));
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
