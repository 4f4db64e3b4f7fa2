//! Offers a catalog to catalog operators and package servers, upstream's included.

use std::convert::Infallible;
use std::sync::Arc;

use futures::{Stream, StreamExt, future, stream};
use olm_api::properties::{self as types, Property as Wire};
use prost::Message;
use tokio::net::TcpListener;
use tonic::body::Body;
use tonic::server::Grpc;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;
use tower::service_fn;

use super::messages::{self, BundleRequest, Empty, Health, Name};
use super::{CHECK_HEALTH, GET_BUNDLE, GET_BUNDLE_FOR_CHANNEL, GET_PACKAGE, LIST_BUNDLES, LIST_PACKAGES};
use crate::{Api, Bundle, Catalog, Channel, Entry, Error, Package, Property};

const SERVING: i32 = 1;

/// Serves the calls that OLM makes, `GetBundle` and health checks, until `shutdown` completes.
///
/// Unusable packages and broken channels are left out, since upstream's resolver would fail whole namespaces on them.
pub async fn serve(
    catalog: Arc<Catalog>,
    listener: TcpListener,
    shutdown: impl Future<Output = ()>,
) -> Result<(), tonic::transport::Error> {
    let service = service_fn(move |request| {
        let catalog = catalog.clone();
        async move { Ok::<_, Infallible>(route(catalog, request).await) }
    });
    let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
    Server::builder().serve_with_incoming_shutdown(service, connections, shutdown).await
}

async fn route(catalog: Arc<Catalog>, request: http::Request<Body>) -> http::Response<Body> {
    match request.uri().path() {
        CHECK_HEALTH => unary(request, |Empty {}| Ok(Health { status: SERVING })).await,
        GET_PACKAGE => unary(request, |Name { name }| Ok(package_message(find_package(&catalog, &name)?))).await,
        GET_BUNDLE | GET_BUNDLE_FOR_CHANNEL => unary(request, |wanted| find_bundle(&catalog, &wanted)).await,
        LIST_PACKAGES => {
            let offered = catalog.packages().iter().filter(|package| is_offered(package));
            let names: Vec<_> = offered.map(|package| Ok(Name { name: package.name().to_owned() })).collect();
            streaming(request, stream::iter(names)).await
        }
        LIST_BUNDLES => {
            // One package at a time, so that a slow reader holds little memory.
            let packages = stream::iter(0..catalog.packages().len());
            let bundles =
                packages.flat_map(move |index| stream::iter(list_bundles(&catalog, &catalog.packages()[index])));
            streaming(request, bundles).await
        }
        other => Status::unimplemented(format!("{other} is not served")).into_http(),
    }
}

pub(super) async fn unary<Q, R>(
    request: http::Request<Body>,
    answer: impl Fn(Q) -> Result<R, Status>,
) -> http::Response<Body>
where
    Q: Message + Default + Send + 'static,
    R: Message + Send + 'static,
{
    let service = service_fn(|request: Request<Q>| future::ready(answer(request.into_inner()).map(Response::new)));
    Grpc::new(ProstCodec::default()).unary(service, request).await
}

pub(super) async fn streaming<R: Message + Send + 'static>(
    request: http::Request<Body>,
    replies: impl Stream<Item = Result<R, Status>> + Send + 'static,
) -> http::Response<Body> {
    let mut replies = Some(replies);
    let service = service_fn(move |_: Request<Empty>| {
        future::ready(replies.take().map(Response::new).ok_or_else(|| Status::internal("one request was read twice")))
    });
    Grpc::new(ProstCodec::default()).server_streaming(service, request).await
}

fn is_offered(package: &Package) -> bool {
    package.fault().is_none() && offered_channels(package).next().is_some()
}

fn offered_channels(package: &Package) -> impl Iterator<Item = (&Channel, &Entry)> {
    package.channels().iter().filter_map(|channel| Some((channel, channel.head()?)))
}

fn find_package<'a>(catalog: &'a Catalog, name: &str) -> Result<&'a Package, Status> {
    let package = catalog.package(name).filter(|package| is_offered(package));
    package.ok_or_else(|| Status::not_found(format!("package {name:?} not found")))
}

fn find_bundle(catalog: &Catalog, wanted: &BundleRequest) -> Result<messages::Bundle, Status> {
    let package = find_package(catalog, &wanted.package)?;
    let found = offered_channels(package).find(|(channel, _)| channel.name() == wanted.channel);
    let (channel, head) = found.ok_or_else(|| Status::not_found(format!("channel {:?} not found", wanted.channel)))?;
    let name = if wanted.name.is_empty() { head.name() } else { &wanted.name };
    let entry = channel.entries().iter().find(|entry| entry.name() == name);
    let entry = entry.ok_or_else(|| Status::not_found(format!("bundle {name:?} not found")))?;
    let mut message = bundle_message(package, channel, entry);
    add_content(&mut message, catalog, package, package.bundle_of(entry))?;
    Ok(message)
}

fn list_bundles(catalog: &Catalog, package: &Package) -> Vec<Result<messages::Bundle, Status>> {
    let mut messages = Vec::new();
    if package.fault().is_some() {
        return messages;
    }
    for (channel, _) in offered_channels(package) {
        for entry in channel.entries() {
            let mut message = bundle_message(package, channel, entry);
            message.replaces = entry.replaces().unwrap_or_default().to_owned();
            message.skips = entry.skips().map(str::to_owned).collect();
            let bundle = package.bundle_of(entry);
            let added =
                if bundle.image().is_none() { add_content(&mut message, catalog, package, bundle) } else { Ok(()) };
            messages.push(added.map(|()| message));
        }
    }
    messages
}

/// Content that cannot be decoded is left out, which costs only those who install or list this bundle.
fn add_content(
    message: &mut messages::Bundle,
    catalog: &Catalog,
    package: &Package,
    bundle: &Bundle,
) -> Result<(), Status> {
    let content = match catalog.content(package, bundle) {
        Ok(content) => content,
        Err(Error::Malformed(_) | Error::NotKept(_)) => return Ok(()),
        Err(error) => return Err(Status::internal(error.to_string())),
    };
    message.objects = content.objects;
    if let Some(csv) = content.csv {
        message.csv = csv.to_string();
        if message.objects.is_empty() {
            message.objects.push(message.csv.clone());
        }
    }
    Ok(())
}

fn deprecation(message: Option<&str>) -> Option<messages::Deprecation> {
    message.map(|message| messages::Deprecation { message: message.to_owned() })
}

fn package_message(package: &Package) -> messages::Package {
    let channel = |(channel, head): (&Channel, &Entry)| messages::Channel {
        name: channel.name().to_owned(),
        head: head.name().to_owned(),
        deprecation: deprecation(channel.deprecation()),
    };
    messages::Package {
        name: package.name().to_owned(),
        channels: offered_channels(package).map(channel).collect(),
        default_channel: package.default_channel().to_owned(),
        deprecation: deprecation(package.deprecation()),
    }
}

fn bundle_message(package: &Package, channel: &Channel, entry: &Entry) -> messages::Bundle {
    let bundle = package.bundle_of(entry);
    let (own, served_as_dependencies) = bundle.properties().split_at(bundle.declared);
    messages::Bundle {
        name: bundle.name().to_owned(),
        package: package.name().to_owned(),
        channel: channel.name().to_owned(),
        image: bundle.image().unwrap_or_default().to_owned(),
        version: bundle.version().map(ToString::to_string).unwrap_or_default(),
        skip_range: entry.skip_range().unwrap_or_default().to_owned(),
        properties: own.iter().map(|it| property_message(it.type_(), it.value())).collect(),
        dependencies: served_as_dependencies.iter().filter_map(dependency_message).collect(),
        provided_apis: own.iter().filter_map(Property::api).map(api_message).collect(),
        required_apis: served_as_dependencies.iter().filter_map(Property::required_api).map(api_message).collect(),
        deprecation: deprecation(bundle.deprecation()),
        ..Default::default()
    }
}

fn api_message(api: &Api) -> messages::Api {
    messages::Api { group: api.group.to_string(), version: api.version.to_string(), kind: api.kind.to_string() }
}

fn property_message(type_: &str, value: &str) -> messages::Property {
    messages::Property { type_: type_.to_owned(), value: value.to_owned() }
}

fn dependency_message(required: &Property) -> Option<messages::Property> {
    match required.type_() {
        types::GVK_REQUIRED => Some(property_message(types::GVK, required.value())),
        types::LABEL_REQUIRED => Some(property_message(types::LABEL, required.value())),
        types::CONSTRAINT => Some(property_message(types::CONSTRAINT, required.value())),
        types::PACKAGE_REQUIRED => {
            let value = required.to_wire().value;
            let dependency = Wire::package(value["packageName"].as_str()?, value["versionRange"].as_str()?);
            Some(property_message(types::PACKAGE, &dependency.value.to_string()))
        }
        _ => None,
    }
}
