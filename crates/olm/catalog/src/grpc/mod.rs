//! The gRPC API of registry pods, from both ends: [`snapshot`] reads a catalog through it, and [`serve`] offers one.

mod bounded;
mod client;
mod messages;
mod server;
#[cfg(test)]
mod tests;

pub use self::client::{Meter, snapshot};
pub use self::server::serve;

const LIST_PACKAGES: &str = "/api.Registry/ListPackages";
const GET_PACKAGE: &str = "/api.Registry/GetPackage";
const LIST_BUNDLES: &str = "/api.Registry/ListBundles";
const GET_BUNDLE: &str = "/api.Registry/GetBundle";
const GET_BUNDLE_FOR_CHANNEL: &str = "/api.Registry/GetBundleForChannel";
const CHECK_HEALTH: &str = "/grpc.health.v1.Health/Check";
