//! Reads one tar archive as a stream. No entry ever becomes a path on the disk.

use std::{
    cell::Cell,
    io::{self, BufReader, Cursor, Read},
};

use flate2::read::MultiGzDecoder;

use crate::{Error, limits::Budget};

/// What may lie between two entries' contents, and after the last: headers, long names and padding.
const HEADER_BYTES: u64 = 1 << 20;
/// The longest path that Linux takes.
const PATH_BYTES: usize = 4096;

/// One file of an image. Read it for its content; what is left unread is skipped.
pub struct File<'a> {
    path: String,
    size: u64,
    kind: tar::EntryType,
    /// Where the content starts in the uncompressed archive.
    pub(crate) offset: u64,
    content: &'a mut dyn Read,
}

impl File<'_> {
    /// The path from the image's root, separated by `/` and with none in front.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The length of the content.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// False for a link or a device, which has no content here. Links are not followed.
    pub fn is_regular(&self) -> bool {
        self.kind.is_file()
    }

    pub(crate) fn is_folder(&self) -> bool {
        self.kind.is_dir()
    }
}

impl Read for File<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.content.read(buffer)
    }
}

/// The name of an archive's entry as a path from its root. A name that could lead outside is refused.
///
/// ```
/// assert_eq!(container_image::relative_path("./a//b/")?, "a/b");
/// assert!(container_image::relative_path("a/../../b").is_err());
/// # Ok::<(), container_image::Error>(())
/// ```
pub fn relative_path(name: &str) -> Result<String, Error> {
    if name.len() > PATH_BYTES {
        return Err(Error::TooMany { what: "bytes in a path", limit: PATH_BYTES });
    }
    let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.contains(&"..") {
        return Err(Error::OutsideEntry(name.to_owned()));
    }
    Ok(parts.join("/"))
}

/// How a stream is compressed. As in container engines, the content decides: saved images name no media type.
#[derive(PartialEq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Zstd,
}

/// The uncompressed content of a stream, and how it was compressed.
pub(crate) fn decompress<'a>(mut stream: impl Read + 'a) -> io::Result<(Box<dyn Read + 'a>, Compression)> {
    let mut magic = Vec::new();
    stream.by_ref().take(4).read_to_end(&mut magic)?;
    let stream = Cursor::new(magic.clone()).chain(stream);
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => (Box::new(MultiGzDecoder::new(stream)), Compression::Gzip),
        // The second is a skippable frame, with which a zstd stream may start.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            (Box::new(zstd::Decoder::new(stream)?), Compression::Zstd)
        }
        _ => (Box::new(BufReader::new(stream)), Compression::None),
    })
}

/// Visits every entry, folders included, and then reads to the end of the stream, which is what verifies checksums.
pub(crate) fn for_each_entry<E: From<Error>>(
    stream: impl Read,
    budget: &mut Budget,
    mut visit: impl FnMut(File<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let (stream, _) = decompress(stream).map_err(Error::from_read)?;
    // The tar crate reads a long name into memory before we see its entry, so the stream needs a bound of its own.
    let allowance = Cell::new(HEADER_BYTES);
    let mut archive = tar::Archive::new(Metered { stream, allowance: &allowance });
    let mut previous_end = 0;
    for entry in archive.entries().map_err(Error::from_read)? {
        let mut entry = entry.map_err(Error::from_read)?;
        let (offset, size) = (entry.raw_file_position(), entry.size());
        budget.spend(size.saturating_add(offset.saturating_sub(previous_end)))?;
        let stored_size = entry.header().entry_size().map_err(Error::from_read)?.min(size);
        previous_end = offset.saturating_add(stored_size);
        allowance.set(stored_size.saturating_add(HEADER_BYTES));
        let path = relative_path(&String::from_utf8_lossy(&entry.path_bytes()))?;
        visit(File { path, size, kind: entry.header().entry_type(), offset, content: &mut entry })?;
    }
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(Error::from_read)?;
    Ok(())
}

/// A stream that fails once it has given more than its allowance.
struct Metered<'a, R> {
    stream: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        let Some(left) = self.allowance.get().checked_sub(count as u64) else {
            return Err(io::Error::other(Error::TooLarge { what: "a header or its padding", limit: HEADER_BYTES }));
        };
        self.allowance.set(left);
        Ok(count)
    }
}
