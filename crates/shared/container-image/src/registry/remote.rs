//! Finds an image in its registry or in a mirror, and holds it to the signature policy.

use std::io::Read;

use tokio::runtime::Handle;

use super::{Access, RegistryOptions, Repository, blob::BlobReader, mirror, parse_reference};
use crate::{Descriptor, Error, limits::LAYERS, manifest::INDEX_DEPTH, signature::Demands};

/// An image in a registry, which has met the policy.
pub(crate) struct Remote {
    pub(crate) repository: Repository,
    runtime: Handle,
    pub(crate) digest: String,
    pub(crate) config: Option<Descriptor>,
    /// The lowest first.
    pub(crate) layers: Vec<Descriptor>,
}

impl Remote {
    /// None if the reference still stands for the digest `known`.
    pub(crate) async fn find(
        reference: &str,
        options: &RegistryOptions,
        known: Option<&str>,
    ) -> Result<Option<Self>, Error> {
        let reference = parse_reference(reference)?;
        // The policy goes by the name that was asked for, so a mirror changes nothing about it.
        let demands = Demands::on(&reference, &options.policies)?;
        let mut failures = Vec::new();
        for place in mirror::places(&reference, &options.mirrors) {
            match Self::find_at(&place, options, &demands, known).await {
                Ok(found) => return Ok(found),
                // Every other place would need the same memory, and the caller tries again only after this very error.
                Err(Error::Busy) => return Err(Error::Busy),
                Err(error) => failures.push((place, error)),
            }
        }
        match <[_; 1]>::try_from(failures) {
            Ok([(_, only)]) => Err(only),
            Err(all) => Err(Error::Everywhere(all)),
        }
    }

    async fn find_at(
        place: &str,
        options: &RegistryOptions,
        demands: &Demands<'_>,
        known: Option<&str>,
    ) -> Result<Option<Self>, Error> {
        let reference = parse_reference(place)?;
        let name = reference.digest().or(reference.tag()).unwrap_or("latest").to_owned();
        let repository = Repository::connect(reference, options, Access::Pull).await?;
        if let Some(known) = known
            && repository.still_has(&name, known).await?
        {
            return Ok(None);
        }
        let mut raw = repository.manifest(&name).await?;
        let digest = raw.digest.clone();
        if known == Some(&digest) {
            return Ok(None);
        }

        let mut digests = vec![digest.clone()];
        let mut manifest = raw.parse()?;
        for _ in 0..INDEX_DEPTH {
            let Some(entry) = manifest.entry() else { break };
            raw = repository.listed_manifest(entry).await?;
            digests.push(raw.digest.clone());
            manifest = raw.parse()?;
        }
        let Some(layers) = manifest.layers else {
            return Err(Error::Pull("its manifest lists no layers; it may be of Docker's retired schema 1".into()));
        };
        if layers.len() > LAYERS {
            return Err(Error::TooMany { what: "layers", limit: LAYERS });
        }
        demands.check(&repository, &digests).await?;
        let config = manifest.config.map(Descriptor::without_annotations);
        let layers = layers.into_iter().map(Descriptor::without_annotations).collect();
        Ok(Some(Self { repository, runtime: Handle::current(), digest, config, layers }))
    }

    /// Starts to download a blob. This blocks, and so does reading.
    pub(crate) fn read(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>, Error> {
        let blob = self.runtime.block_on(self.repository.blob(&blob.digest, blob.size))?;
        Ok(Box::new(BlobReader::new(&self.runtime, blob)))
    }
}
