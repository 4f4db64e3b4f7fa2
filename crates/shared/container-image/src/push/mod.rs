//! Writing images: to a registry or to an OCI layout, from memory or as a copy of another image.

mod copy;
mod layout;
mod upload;

use bytes::Bytes;
use sha2::{Digest, Sha256};

pub(crate) use self::layout::LaidOut;
pub use self::{
    copy::{Copier, Progress, Source},
    layout::Layout,
};
use crate::{Error, Repository};

/// The media type of an OCI image's manifest.
pub const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
/// The media type of an OCI index.
pub const INDEX_TYPE: &str = "application/vnd.oci.image.index.v1+json";

/// The SHA-256 digest of some content, as registries write it.
pub fn digest_of(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}

/// The text of a manifest or an index. It is never written anew, since that would change its digest.
#[derive(Clone, Debug)]
pub struct ManifestText {
    /// The text.
    pub bytes: Bytes,
    /// The digest of the text.
    pub digest: String,
    /// Its format, such as [`MANIFEST_TYPE`].
    pub media_type: String,
}

impl ManifestText {
    /// A manifest of this format.
    pub fn new(bytes: impl Into<Bytes>, media_type: &str) -> Self {
        let bytes = bytes.into();
        Self { digest: digest_of(&bytes), bytes, media_type: media_type.to_owned() }
    }
}

/// Where an image is written.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// A repository that was opened with [`Access::Push`](crate::Access::Push).
    Registry(&'a Repository),
    /// A layout, which can hold the images of many repositories.
    Layout {
        /// The layout.
        layout: &'a Layout,
        /// What the names of the images in the layout's index begin with.
        repository: &'a str,
    },
}

impl Target<'_> {
    /// Writes a blob that is in memory, unless the target has it.
    pub async fn put_blob(self, digest: &str, content: Bytes) -> Result<(), Error> {
        if self.has_blob(digest, content.len() as u64).await? {
            return Ok(());
        }
        match self {
            Self::Registry(repository) => {
                let location = repository.start_upload().await?;
                repository.finish_upload(location, digest, content.len() as u64, || content.clone().into()).await
            }
            Self::Layout { layout, .. } => layout.write_blob(digest, &content),
        }
    }

    /// Writes a manifest, whose blobs and whose listed manifests must be there already.
    pub async fn put_manifest(self, manifest: &ManifestText, tag: Option<&str>) -> Result<(), Error> {
        match self {
            Self::Registry(repository) => repository.push_manifest(tag.unwrap_or(&manifest.digest), manifest).await,
            Self::Layout { layout, repository } => {
                layout.write_blob(&manifest.digest, &manifest.bytes)?;
                if let Some(tag) = tag {
                    layout.name(format!("{repository}:{tag}"), manifest);
                }
                Ok(())
            }
        }
    }

    async fn has_blob(self, digest: &str, size: u64) -> Result<bool, Error> {
        match self {
            Self::Registry(repository) => repository.has_blob(digest).await,
            Self::Layout { layout, .. } => Ok(layout.blob_size(digest)? == Some(size)),
        }
    }
}
