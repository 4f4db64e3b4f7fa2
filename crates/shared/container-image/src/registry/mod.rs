//! Pulls manifests and blobs by the OCI distribution protocol.
//!
//! The oci-client crate would do this too, but it reads manifests, tokens and error replies whole, however long they
//! are, and takes no HTTP client through which we could stop it.

mod blob;
mod credentials;
mod mirror;
mod options;
mod reference;
mod reply;
mod repository;

use std::io::Read;

use oci_spec::distribution::Reference;
use tokio::runtime::Handle;

use self::{
    blob::{Blob, Digester},
    repository::Repository,
};
pub use self::{
    credentials::Logins,
    mirror::Mirror,
    options::{RegistryOptions, is_loopback},
};
use crate::{
    Error,
    limits::DOCUMENT_BYTES,
    manifest::{Descriptor, INDEX_DEPTH, Manifest},
};

/// Says whether a container engine would take this as the name of an image, and why not.
///
/// ```
/// assert!(container_image::check_reference("registry.example/team/app:v1").is_ok());
/// assert!(container_image::check_reference("registry.example/team/app:").is_err());
/// ```
pub fn check_reference(reference: &str) -> Result<(), Error> {
    parse_reference(reference).map(drop)
}

fn parse_reference(text: &str) -> Result<Reference, Error> {
    reference::parse(text).map_err(|error| Error::InvalidReference(format!("{error}")))
}

/// An image in a registry.
pub(crate) struct Remote {
    repository: Repository,
    runtime: Handle,
    pub(crate) digest: String,
    pub(crate) config: Option<Descriptor>,
    /// The lowest first.
    pub(crate) layers: Vec<Descriptor>,
}

impl Remote {
    pub(crate) async fn find(reference: &str, options: &RegistryOptions) -> Result<Self, Error> {
        let mut failures = Vec::new();
        for place in mirror::places(&parse_reference(reference)?, &options.mirrors) {
            match Self::find_at(&place, options).await {
                Ok(remote) => return Ok(remote),
                Err(error) => failures.push((place, error)),
            }
        }
        match <[_; 1]>::try_from(failures) {
            Ok([(_, only)]) => Err(only),
            Err(all) => Err(Error::Pull(
                all.iter().map(|(place, error)| format!("at {place}: {error}")).collect::<Vec<_>>().join("; "),
            )),
        }
    }

    async fn find_at(reference: &str, options: &RegistryOptions) -> Result<Self, Error> {
        let reference = parse_reference(reference)?;
        let name = reference.digest().or(reference.tag()).unwrap_or("latest").to_owned();
        let repository = Repository::connect(reference, options).await?;
        let (mut manifest, digest) = fetch_manifest(&repository, &name).await?;
        for _ in 0..INDEX_DEPTH {
            if let Some(entry) = manifest.entry() {
                // Only a digest may follow here: any other text would go unverified, and into the address.
                Digester::for_digest(&entry.digest)?;
                manifest = fetch_manifest(&repository, &entry.digest).await?.0;
            }
        }
        let Some(layers) = manifest.layers else {
            return Err(Error::Pull("its manifest lists no layers; it may be of Docker's retired schema 1".into()));
        };
        Ok(Self { repository, runtime: Handle::current(), digest, config: manifest.config, layers })
    }

    /// Starts to download a blob. This blocks, and so does reading.
    pub(crate) fn read(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>, Error> {
        let digester = Digester::for_digest(&blob.digest)?;
        let reply = self.runtime.block_on(self.repository.get(&format!("blobs/{}", blob.digest)))?;
        Ok(Box::new(Blob::new(&self.runtime, reply, blob.clone(), digester)))
    }
}

/// The manifest under a tag or a digest, and its digest.
async fn fetch_manifest(repository: &Repository, name: &str) -> Result<(Manifest, String), Error> {
    let is_digest = name.contains(':');
    let mut digester = if is_digest { Digester::for_digest(name)? } else { Digester::default() };
    let bytes = repository.get(&format!("manifests/{name}")).await?.whole("the manifest", DOCUMENT_BYTES).await?;
    digester.update(&bytes);
    let digest = digester.digest();
    if is_digest && digest != name {
        return Err(Error::Pull(format!("the manifest that the registry sent does not have the digest {name}")));
    }
    match serde_json::from_slice(&bytes) {
        Ok(manifest) => Ok((manifest, digest)),
        Err(error) => Err(Error::Pull(format!("what the registry sent is no manifest: {error}"))),
    }
}
