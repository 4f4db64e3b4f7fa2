//! From a request to its reply: who is calling, whether they may, and what they ask for.

use std::sync::Arc;

use http::{HeaderValue, Method, StatusCode, header::RETRY_AFTER, request::Parts};
use k8s_openapi::api::{authentication::v1::UserInfo, authorization::v1::ResourceAttributes};
use operator_runtime::AccessReviews;
use prometheus::{Registry, TextEncoder};
use tokio::sync::Semaphore;

use crate::{
    GROUP, PLURAL,
    access::{self, Peer},
    discovery,
    listings::Listings,
    packages,
    query::Query,
    replies::{self, Response, failure},
    watch, websocket,
};

pub struct Routes {
    pub listings: Arc<Listings>,
    pub reviews: AccessReviews,
    pub registry: Registry,
    /// A permit for each watch that may still begin.
    pub watch_room: Arc<Semaphore>,
}

/// The parts of a path to PackageManifests. Each is empty where the path lacks it.
#[derive(Default)]
struct Place<'a> {
    namespace: &'a str,
    name: &'a str,
    subresource: &'a str,
}

fn place<'a>(path: &[&'a str]) -> Option<Place<'a>> {
    let ["apis", GROUP, "v1", rest @ ..] = path else { return None };
    match *rest {
        [PLURAL] => Some(Place::default()),
        ["namespaces", namespace, PLURAL] => Some(Place { namespace, ..Place::default() }),
        ["namespaces", namespace, PLURAL, name] => Some(Place { namespace, name, subresource: "" }),
        ["namespaces", namespace, PLURAL, name, subresource @ "icon"] => Some(Place { namespace, name, subresource }),
        _ => None,
    }
}

impl Routes {
    pub async fn answer(&self, peer: &Peer, request: &Parts) -> Response {
        self.try_answer(peer, request).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot have a caller of the package API reviewed");
            failure(StatusCode::SERVICE_UNAVAILABLE, "the caller's rights cannot be checked")
        })
    }

    async fn try_answer(&self, peer: &Peer, request: &Parts) -> kube::Result<Response> {
        let segments = request.uri.path().split('/').filter(|segment| !segment.is_empty());
        let segments: Vec<_> =
            segments.map(|it| percent_encoding::percent_decode_str(it).decode_utf8_lossy()).collect();
        let path: Vec<_> = segments.iter().map(AsRef::as_ref).collect();
        if let ["healthz" | "readyz" | "livez"] = path[..] {
            return Ok(replies::text("ok"));
        }
        let Some(user) = self.caller(peer, request).await? else {
            return Ok(failure(StatusCode::UNAUTHORIZED, "Unauthorized"));
        };
        if !matches!(request.method, Method::GET | Method::HEAD) {
            return Ok(failure(StatusCode::METHOD_NOT_ALLOWED, "PackageManifests can only be read"));
        }
        let is_master = user.groups.iter().flatten().any(|group| group == "system:masters");
        let is_proxied = matches!(peer, Peer::FrontProxy(_));
        let who = format!("User {:?}", user.username.as_deref().unwrap_or_default());

        let Some(Place { namespace, name, subresource }) = place(&path) else {
            let whole = format!("/{}", path.join("/"));
            let document = discovery::document(&path);
            // The API server polls these documents itself, and passes on only what it has allowed a caller to ask.
            let is_allowed = is_master || (document.is_some() && is_proxied);
            if !is_allowed && !self.reviews.may_get_path(user, &whole).await? {
                return Ok(failure(StatusCode::FORBIDDEN, &format!("forbidden: {who} cannot get path {whole:?}")));
            }
            return Ok(match document {
                Some(document) => replies::json(&document),
                None if path == ["metrics"] => {
                    replies::text(TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default())
                }
                None => failure(StatusCode::NOT_FOUND, "the server could not find the requested resource"),
            });
        };
        let query = match Query::parse(request.uri.query().unwrap_or_default(), &request.headers) {
            Ok(query) => query,
            Err(message) => return Ok(failure(StatusCode::BAD_REQUEST, &message)),
        };
        let verb = match name {
            "" if query.watches => "watch",
            "" => "list",
            _ => "get",
        };
        let attributes = ResourceAttributes {
            verb: Some(verb.into()),
            group: Some(GROUP.into()),
            version: Some("v1".into()),
            resource: Some(PLURAL.into()),
            subresource: Some(subresource.into()),
            namespace: Some(namespace.into()),
            name: if name.is_empty() { query.only_name() } else { Some(name) }.map(str::to_owned),
            ..ResourceAttributes::default()
        };
        if !is_master && !self.reviews.may_use_resource(user, attributes).await? {
            let scope = if namespace.is_empty() {
                "at the cluster scope".into()
            } else {
                format!("in the namespace {namespace:?}")
            };
            let message = format!(
                "{PLURAL}.{GROUP} is forbidden: {who} cannot {verb} resource {PLURAL:?} in API group {GROUP:?} {scope}"
            );
            return Ok(failure(StatusCode::FORBIDDEN, &message));
        }
        Ok(match (verb, subresource) {
            ("watch", _) => self.watch(namespace, query, request).await,
            ("list", _) => packages::list(&self.listings, namespace, &query).await,
            (_, "icon") => packages::icon(&self.listings, namespace, name, &query, &request.headers).await,
            _ => packages::get(&self.listings, namespace, name, &query).await,
        })
    }

    async fn watch(&self, namespace: &str, query: Query, request: &Parts) -> Response {
        let Ok(room) = self.watch_room.clone().try_acquire_owned() else {
            let message = format!("{} watches of PackageManifests are open already", watch::MOST_WATCHES);
            let mut response = failure(StatusCode::TOO_MANY_REQUESTS, &message);
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("30"));
            return response;
        };
        let events = watch::events(self.listings.clone(), namespace, query, room).await;
        if websocket::is_requested(request) { websocket::accept(request, events) } else { replies::streamed(events) }
    }

    /// None if the token is invalid. A caller with neither a certificate nor a token is anonymous.
    async fn caller(&self, peer: &Peer, request: &Parts) -> kube::Result<Option<UserInfo>> {
        let proved = match peer {
            Peer::FrontProxy(authorities) => authorities.user(&request.headers),
            Peer::User(user) => Some(user.clone()),
            Peer::Unknown => None,
        };
        if proved.is_none() && request.headers.contains_key(http::header::AUTHORIZATION) {
            return self.reviews.authenticate(&request.headers).await;
        }
        Ok(Some(proved.unwrap_or_else(access::anonymous)))
    }
}
