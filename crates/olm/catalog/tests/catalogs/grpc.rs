//! Our client against our server, on loopback.

use std::sync::Arc;

use anyhow::Result;
use olm_catalog::{Catalog, Keep, grpc};
use tokio::net::TcpListener;
use tonic::transport::Endpoint;

use crate::{config_map, example, lines, outline, package, read};

pub async fn through_a_server(catalog: Arc<Catalog>) -> Result<Catalog> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let endpoint = Endpoint::from_shared(format!("http://{}", listener.local_addr()?))?;
    tokio::spawn(grpc::serve(catalog, listener, std::future::pending()));
    Ok(grpc::snapshot(endpoint.connect().await?, Keep::Listings, &()).await?)
}

#[tokio::test]
async fn a_served_catalog_arrives_as_it_was() -> Result<()> {
    for catalog in [example(Keep::Listings), Catalog::from_config_map(&config_map::data(""), Keep::Listings)?] {
        let expected = outline(&catalog);
        assert_eq!(outline(&through_a_server(catalog.into()).await?), expected);
    }
    Ok(())
}

#[tokio::test]
async fn what_is_broken_is_not_served() -> Result<()> {
    let mut two_heads = package("heads");
    two_heads[1]["entries"][1]["replaces"].take();
    let catalog = read(lines(&[package("cart"), package("shop")[..3].to_vec(), two_heads].concat()));
    assert_eq!(outline(&through_a_server(catalog.into()).await?), outline(&read(lines(&package("cart")))));
    Ok(())
}
