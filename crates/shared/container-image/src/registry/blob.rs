//! A download that is verified as it passes, and resumed if it is cut.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use reqwest::{
    Method, StatusCode,
    header::{CONTENT_RANGE, RANGE},
};
use sha2::{Digest, Sha256, Sha512};
use tokio::runtime::Handle;

use super::{
    Repository,
    reply::{PROGRESS_BYTES, Reply},
};
use crate::Error;

/// How many connections in a row may end after less than [`PROGRESS_BYTES`] before a download is given up.
const FRUITLESS_TRIES: u32 = 3;

/// Computes a digest in one of the algorithms that OCI registers.
#[derive(Clone)]
pub(crate) enum Digester {
    Sha256(Sha256),
    Sha512(Sha512),
}

impl Default for Digester {
    fn default() -> Self {
        Self::Sha256(Sha256::new())
    }
}

impl Digester {
    /// A digester for the algorithm of this digest. Fails if the digest is malformed.
    pub(crate) fn for_digest(digest: &str) -> Result<Self, Error> {
        match digest.split_once(':').map(|(algorithm, value)| (algorithm, hex::decode(value).unwrap_or_default().len()))
        {
            Some(("sha256", 32)) => Ok(Self::Sha256(Sha256::new())),
            Some(("sha512", 64)) => Ok(Self::Sha512(Sha512::new())),
            _ => Err(Error::Pull(format!("{digest:.140} is no SHA-256 or SHA-512 digest"))),
        }
    }

    pub(crate) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha256(hasher) => hasher.update(bytes),
            Self::Sha512(hasher) => hasher.update(bytes),
        }
    }

    pub(crate) fn digest(&self) -> String {
        match self.clone() {
            Self::Sha256(hasher) => format!("sha256:{}", hex::encode(hasher.finalize())),
            Self::Sha512(hasher) => format!("sha512:{}", hex::encode(hasher.finalize())),
        }
    }
}

/// The content of a blob. Reading fails as soon as it is too long, or at its end if it has another digest.
pub struct Blob<'a> {
    repository: &'a Repository,
    digest: String,
    size: u64,
    digester: Digester,
    reply: Reply,
    received: u64,
    /// What had been received when the present reply began.
    resumed_at: u64,
    /// How much of the reply we have already, because the registry has ignored the range that we asked for.
    repeated: u64,
    fruitless_tries: u32,
}

impl Repository {
    /// Starts to download the blob of this digest and size.
    pub async fn blob(&self, digest: &str, size: u64) -> Result<Blob<'_>, Error> {
        let digester = Digester::for_digest(digest)?;
        let reply = self.send(Method::GET, self.url(&format!("blobs/{digest}"))?, |request| request).await?;
        if reply.response.status() != StatusCode::OK {
            return Err(self.refusal(reply).await);
        }
        Ok(Blob {
            repository: self,
            digest: digest.to_owned(),
            size,
            digester,
            reply,
            received: 0,
            resumed_at: 0,
            repeated: 0,
            fruitless_tries: 0,
        })
    }
}

impl Blob<'_> {
    /// The next piece, or none once the whole has been verified.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        loop {
            let cut = match self.reply.chunk().await {
                Ok(Some(bytes)) => return self.take(bytes).map(Some),
                Ok(None) | Err(Error::Cut(_)) if self.received == self.size => {
                    return if self.digester.digest() == self.digest { Ok(None) } else { Err(self.not_genuine()) };
                }
                Ok(None) => self.not_genuine(),
                Err(error @ Error::Cut(_)) => error,
                Err(error) => return Err(error),
            };
            let has_progressed = self.received - self.resumed_at >= PROGRESS_BYTES as u64;
            self.fruitless_tries = if has_progressed { 0 } else { self.fruitless_tries + 1 };
            if self.fruitless_tries >= FRUITLESS_TRIES {
                return Err(cut);
            }
            self.resume().await?;
        }
    }

    fn take(&mut self, mut bytes: Bytes) -> Result<Bytes, Error> {
        let known = self.repeated.min(bytes.len() as u64);
        self.repeated -= known;
        bytes.advance(known as usize);
        self.digester.update(&bytes);
        self.received += bytes.len() as u64;
        if self.received > self.size { Err(self.not_genuine()) } else { Ok(bytes) }
    }

    async fn resume(&mut self) -> Result<(), Error> {
        let url = self.repository.url(&format!("blobs/{}", self.digest))?;
        let start = self.received;
        let reply = self.repository.send(Method::GET, url, |request| request.header(RANGE, format!("bytes={start}-")));
        let reply = reply.await?;
        let range = reply.header(CONTENT_RANGE.as_str()).unwrap_or_default();
        self.repeated = match reply.response.status() {
            StatusCode::PARTIAL_CONTENT if range.starts_with(&format!("bytes {start}-")) => 0,
            StatusCode::OK => start,
            _ => return Err(self.repository.refusal(reply).await),
        };
        self.reply = reply;
        self.resumed_at = start;
        Ok(())
    }

    fn not_genuine(&self) -> Error {
        Error::Pull(format!("what the registry sent does not have the size and digest of {}", self.digest))
    }
}

/// A blob that is read like a file, on a thread that may block.
pub(super) struct BlobReader<'a> {
    runtime: &'a Handle,
    blob: Blob<'a>,
    unread: Bytes,
}

impl<'a> BlobReader<'a> {
    pub(super) fn new(runtime: &'a Handle, blob: Blob<'a>) -> Self {
        Self { runtime, blob, unread: Bytes::new() }
    }
}

impl Read for BlobReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            match self.runtime.block_on(self.blob.chunk()).map_err(io::Error::other)? {
                Some(chunk) => self.unread = chunk,
                None => return Ok(0),
            }
        }
        let count = buffer.len().min(self.unread.len());
        self.unread.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}
