//! The client against servers that are old or that fail.

use std::convert::Infallible;

use futures::stream;
use tokio::net::TcpListener;
use tonic::body::Body;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Code, Status};

use super::messages::{Api, Bundle, Name, Package};
use super::server::{streaming, unary};
use super::{LIST_BUNDLES, snapshot};
use crate::{Catalog, Error, Keep};

fn bundle(package: &str) -> Bundle {
    let name = format!("{package}.v1");
    let channel = "stable".into();
    let version = "1.0.0".into();
    Bundle { name, package: package.into(), channel, version, image: "image".into(), ..Bundle::default() }
}

/// Reads from a server that lists these, and that answers with `refusal` when asked for the package `shop`.
async fn read(listed: Vec<Result<Bundle, Status>>, refusal: Code) -> Result<Catalog, Error> {
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let listed = stream::iter(listed.clone());
        let describe = move |Name { name }| match &*name {
            "shop" => Err(Status::new(refusal, "no")),
            _ => Ok(Package { name, default_channel: "stable".into(), ..Package::default() }),
        };
        async move {
            let is_list = request.uri().path() == LIST_BUNDLES;
            Ok::<_, Infallible>(if is_list { streaming(request, listed).await } else { unary(request, describe).await })
        }
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = Endpoint::from_shared(format!("http://{}", listener.local_addr().unwrap())).unwrap();
    tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));
    snapshot(endpoint.connect_lazy(), Keep::Graph, &()).await
}

#[tokio::test]
async fn a_catalog_that_is_only_partly_read_is_no_catalog() {
    let cut = read(vec![Ok(bundle("cart")), Err(Status::internal("cut"))], Code::NotFound).await;
    assert_eq!(cut.unwrap_err().to_string(), "failed to list bundles: cut");
    let gone = read(vec![Ok(bundle("cart")), Ok(bundle("shop"))], Code::Unavailable).await;
    assert_eq!(gone.unwrap_err().to_string(), "failed to get a package: no");
}

#[tokio::test]
async fn a_package_that_cannot_be_described_costs_only_itself() {
    let catalog = read(vec![Ok(bundle("cart")), Ok(bundle("shop"))], Code::Unknown).await.unwrap();
    assert!(catalog.package("cart").unwrap().fault().is_none());
    let fault = catalog.package("shop").unwrap().fault().unwrap();
    assert_eq!(fault.to_string(), "package shop: the server cannot describe it: no");
}

#[tokio::test]
async fn an_old_servers_lists_of_apis_become_properties() {
    let apis = |kind: &str| vec![Api { group: "example.com".into(), version: "v1".into(), kind: kind.into() }];
    let old = Bundle { provided_apis: apis("Cart"), required_apis: apis("Db"), ..bundle("cart") };
    let catalog = read(vec![Ok(old)], Code::NotFound).await.unwrap();
    let properties = catalog.packages()[0].bundles()[0].properties();
    let types: Vec<_> = properties.iter().map(|property| property.type_()).collect();
    assert_eq!(types, ["olm.gvk", "olm.gvk.required", "olm.package"]);
    assert_eq!(properties[1].value(), r#"{"group":"example.com","kind":"Db","version":"v1"}"#);
}

#[tokio::test]
async fn a_message_of_countless_empty_fields_is_refused() {
    let hollow = Bundle { provided_apis: vec![Api::default(); 20_000], ..bundle("cart") };
    let error = read(vec![Ok(hollow)], Code::NotFound).await.unwrap_err();
    assert_eq!(error.to_string(), "failed to list bundles: a message has more than 10000 fields");
}
