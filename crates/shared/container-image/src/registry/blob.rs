//! A download that is read like a file, and verified as it passes.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use sha2::{Digest, Sha256, Sha512};
use tokio::runtime::Handle;

use super::reply::Reply;
use crate::{Error, manifest::Descriptor};

/// Computes a digest in one of the algorithms that OCI registers.
#[derive(Clone)]
pub(super) enum Digester {
    Sha256(Sha256),
    Sha512(Sha512),
}

impl Default for Digester {
    fn default() -> Self {
        Self::Sha256(Sha256::new())
    }
}

impl Digester {
    /// One that can verify this digest, if it is well formed.
    pub(super) fn for_digest(digest: &str) -> Result<Self, Error> {
        match digest.split_once(':').map(|(algorithm, value)| (algorithm, hex::decode(value).unwrap_or_default().len()))
        {
            Some(("sha256", 32)) => Ok(Self::Sha256(Sha256::new())),
            Some(("sha512", 64)) => Ok(Self::Sha512(Sha512::new())),
            _ => Err(Error::Pull(format!("{digest:.140} is no SHA-256 or SHA-512 digest"))),
        }
    }

    pub(super) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha256(hasher) => hasher.update(bytes),
            Self::Sha512(hasher) => hasher.update(bytes),
        }
    }

    pub(super) fn digest(&self) -> String {
        match self.clone() {
            Self::Sha256(hasher) => format!("sha256:{}", hex::encode(hasher.finalize())),
            Self::Sha512(hasher) => format!("sha512:{}", hex::encode(hasher.finalize())),
        }
    }
}

/// The content of a blob. Reading fails as soon as it is too long, or at its end if it has another digest.
pub(super) struct Blob<'a> {
    runtime: &'a Handle,
    reply: Reply,
    expected: Descriptor,
    digester: Digester,
    received: u64,
    unread: Bytes,
}

impl<'a> Blob<'a> {
    pub(super) fn new(runtime: &'a Handle, reply: Reply, expected: Descriptor, digester: Digester) -> Self {
        Self { runtime, reply, expected, digester, received: 0, unread: Bytes::new() }
    }

    fn next_chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let chunk = self.runtime.block_on(self.reply.chunk())?;
        let is_genuine = match &chunk {
            Some(bytes) => {
                self.digester.update(bytes);
                self.received += bytes.len() as u64;
                self.received <= self.expected.size
            }
            None => self.digester.digest() == self.expected.digest,
        };
        if !is_genuine {
            let digest = &self.expected.digest;
            return Err(Error::Pull(format!("what the registry sent does not have the size and digest of {digest}")));
        }
        Ok(chunk)
    }
}

impl Read for Blob<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            match self.next_chunk().map_err(io::Error::other)? {
                Some(chunk) => self.unread = chunk,
                None => return Ok(0),
            }
        }
        let count = buffer.len().min(self.unread.len());
        self.unread.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}
