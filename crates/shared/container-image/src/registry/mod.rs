//! Pulls manifests and blobs by the OCI distribution protocol.
//!
//! The oci-client crate would do this too, but it reads manifests, tokens and error replies whole, however long they
//! are, and takes no HTTP client through which we could stop it.

mod blob;
mod credentials;
mod login;
mod manifests;
mod mirror;
mod options;
mod proxy;
pub(crate) mod reference;
mod remote;
mod reply;
mod repository;
mod tls;

pub use self::{
    blob::Blob,
    credentials::Logins,
    manifests::RawManifest,
    mirror::Mirror,
    options::RegistryOptions,
    reference::{check_reference, is_loopback, is_registry, parse_reference},
    reply::Reply,
    repository::{Access, Repository},
};
pub(crate) use self::{blob::Digester, remote::Remote};
