//! Getting and listing PackageManifests, and their icons.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, stream};
use http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{CONTENT_SECURITY_POLICY, ETAG, IF_NONE_MATCH, X_CONTENT_TYPE_OPTIONS},
};
use serde_json::json;

use crate::{
    API_VERSION, GROUP, PLURAL,
    forms::{self, META},
    index::content_version,
    listings::{Item, Listings, Visible, resource_version},
    query::{Form, Query},
    replies::{self, Response, encode, failure},
};

const PLAIN_ICON: &str = r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 64 64"><path d="M32 6 56 19v26L32 58 8 45V19zM8 19l24 13 24-13M32 32v26" fill="#e8eaed" stroke="#5f6368" stroke-width="3" stroke-linejoin="round"/></svg>"##;

/// The resourceVersion of a list of these.
pub fn list_version(items: &[Item]) -> String {
    resource_version(content_version(&encode(&items.iter().map(Item::version).collect::<Vec<_>>())))
}

pub fn selected(visible: &Visible, query: &Query) -> Vec<Item> {
    let mut items = visible.items();
    items.retain(|item| query.selects(item));
    items
}

pub async fn list(listings: &Listings, namespace: &str, query: &Query) -> Response {
    let mut items = selected(&listings.visible_in(namespace).await, query);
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
        Form::Table { .. } => (forms::table(), "rows"),
    };
    head["metadata"] = metadata;
    let opening = forms::open_list(&head, field);

    let namespace = namespace.to_owned();
    let form = query.form;
    let elements = stream::iter(items).enumerate().then(move |(index, item)| {
        let outline = item.outline(&namespace);
        async move {
            let element = forms::element(&item, outline, form).await;
            if index == 0 { element } else { format!(",{element}") }
        }
    });
    replies::streamed(stream::iter([opening]).chain(elements).chain(stream::iter(["]}\n".to_owned()])))
}

async fn find(listings: &Listings, namespace: &str, name: &str) -> Option<Item> {
    listings.visible_in(namespace).await.items().into_iter().find(|item| item.name() == name)
}

fn not_found(name: &str) -> Response {
    failure(StatusCode::NOT_FOUND, &format!("{PLURAL}.{GROUP} {name:?} not found"))
}

pub async fn get(listings: &Listings, namespace: &str, name: &str, query: &Query) -> Response {
    let Some(item) = find(listings, namespace, name).await else { return not_found(name) };
    replies::streamed(stream::iter([forms::single(&item, item.outline(namespace), query.form).await]))
}

pub async fn icon(listings: &Listings, namespace: &str, name: &str, query: &Query, headers: &HeaderMap) -> Response {
    let Some(item) = find(listings, namespace, name).await else { return not_found(name) };
    let (icon, status) = item.details().await.map(|details| (details.icon, details.status)).unwrap_or_default();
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
