//! How much of an image is read before it is refused.

use crate::{Error, Memory};

/// A manifest, an index or an image's configuration. Registries take no larger manifest.
pub(crate) const DOCUMENT_BYTES: u64 = 4 << 20;
/// How many times its own length a document of tiny values takes once it has been parsed.
pub(crate) const PARSED_GROWTH: u64 = 16;
/// Container engines stop at 127 or 128 layers, and some builders at 500.
pub(crate) const LAYERS: usize = 512;

/// How large an image may be, with all of its layers together.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub(crate) bytes: u64,
    entries: usize,
}

impl Limits {
    /// At most `bytes`, both as sent and as unpacked, in at most `entries` files, folders and links.
    pub const fn new(bytes: u64, entries: usize) -> Self {
        Self { bytes, entries }
    }
}

/// What has been read of one image.
pub(crate) struct Budget {
    limits: Limits,
    bytes: u64,
    entries: usize,
    pub(crate) memory: Memory,
}

impl Budget {
    pub(crate) fn new(limits: Limits, memory: Memory) -> Self {
        Self { limits, bytes: 0, entries: 0, memory }
    }

    /// Counts one entry of this size.
    pub(crate) fn spend(&mut self, bytes: u64) -> Result<(), Error> {
        self.bytes = self.bytes.saturating_add(bytes);
        self.entries += 1;
        if self.entries > self.limits.entries {
            return Err(Error::TooMany { what: "entries", limit: self.limits.entries });
        }
        if self.bytes > self.limits.bytes {
            return Err(Error::TooLarge { what: "its content", limit: self.limits.bytes });
        }
        Ok(())
    }
}
