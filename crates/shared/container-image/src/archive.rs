//! Reads one tar archive as a stream. No entry ever becomes a path on the disk.

use std::{
    cell::Cell,
    io::{self, BufReader, Cursor, Read},
};

use flate2::read::MultiGzDecoder;

use crate::{Error, Reservation, limits::Budget};

/// What may lie between two entries' contents, and after the last: headers, long names and padding.
const HEADER_BYTES: u64 = 1 << 20;
/// The longest path that Linux takes.
const PATH_BYTES: usize = 4096;
/// The longest header of a zstd frame.
const FRAME_HEADER_BYTES: u64 = 18;
/// The window that a zstd frame may always have, and the most that the `zstd` command takes unasked, as powers of two.
const USUAL_WINDOW_LOG: u32 = 23;
const LARGEST_WINDOW_LOG: u32 = 27;

/// One file of an image. Read it for its content; what is left unread is skipped.
pub struct File<'a> {
    path: String,
    size: u64,
    kind: tar::EntryType,
    link_name: Option<String>,
    pub(crate) layer: usize,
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

    /// False for a link or a device, which has no content here. [`link`](Self::link) says where a link leads.
    pub fn is_regular(&self) -> bool {
        self.kind.is_file()
    }

    /// Where this leads, if it is a link.
    pub fn link(&self) -> Option<Link> {
        let name = self.link_name.as_deref().filter(|name| name.len() <= PATH_BYTES)?;
        let is_relative = self.kind.is_symlink() && !name.starts_with('/');
        let mut parts: Vec<_> = if is_relative { self.path.split('/').collect() } else { Vec::new() };
        parts.pop();
        for part in name.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                part => parts.push(part),
            }
        }
        Some(Link { path: parts.join("/"), layer: self.kind.is_hard_link().then_some(self.layer) })
    }

    /// Whether a link leads to this file.
    pub fn is_target_of(&self, link: &Link) -> bool {
        self.path == link.path && link.layer.is_none_or(|layer| layer == self.layer)
    }

    pub(crate) fn is_folder(&self) -> bool {
        self.kind.is_dir()
    }
}

/// Where a link of an image leads, within that image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    /// The path from the image's root.
    pub path: String,
    /// A hard link keeps the content that its own layer gave it, whatever a later layer puts at that path.
    layer: Option<usize>,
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
pub(crate) fn decompress<'a>(
    mut stream: impl Read + 'a,
    memory: &mut Reservation,
) -> Result<(Box<dyn Read + 'a>, Compression), Error> {
    let mut start = Vec::new();
    stream.by_ref().take(FRAME_HEADER_BYTES).read_to_end(&mut start).map_err(Error::from_read)?;
    let stream = Cursor::new(start.clone()).chain(stream);
    Ok(match start[..] {
        [0x1f, 0x8b, ..] => (Box::new(MultiGzDecoder::new(stream)), Compression::Gzip),
        // The second is a skippable frame, with which a zstd stream may start.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let window_log = window_log(&start).clamp(USUAL_WINDOW_LOG, LARGEST_WINDOW_LOG);
            memory.grow(1 << window_log)?;
            let mut decoder = zstd::Decoder::new(stream).map_err(Error::from_read)?;
            decoder.window_log_max(window_log).map_err(Error::from_read)?;
            (Box::new(decoder), Compression::Zstd)
        }
        _ => (Box::new(BufReader::new(stream)), Compression::None),
    })
}

/// The power of two that holds the window of a zstd frame (RFC 8878, 3.1.1.1). The decoder keeps a window in memory.
fn window_log(frame: &[u8]) -> u32 {
    const SINGLE_SEGMENT: u8 = 1 << 5;
    match frame {
        [0x28, _, _, _, flags, window, ..] if flags & SINGLE_SEGMENT == 0 => {
            10 + u32::from(window >> 3) + u32::from(window & 7 != 0)
        }
        // The window is then the whole content.
        _ => zstd::zstd_safe::get_frame_content_size(frame).ok().flatten().map_or(0, |size| size.max(1).ilog2() + 1),
    }
}

/// Visits every entry, folders included, and then reads to the end of the stream, which is what verifies checksums.
pub(crate) fn for_each_entry<E: From<Error>>(
    stream: impl Read,
    budget: &mut Budget,
    mut visit: impl FnMut(File<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let mut window = budget.memory.reservation();
    let (stream, _) = decompress(stream, &mut window)?;
    // The tar crate reads a long name into memory before we see its entry, so the stream needs a bound of its own.
    let allowance = Cell::new(HEADER_BYTES);
    let mut archive = tar::Archive::new(Metered { stream, allowance: &allowance });
    let mut previous_end = 0;
    for entry in archive.entries().map_err(Error::from_read)? {
        let mut entry = entry.map_err(Error::from_read)?;
        let offset = entry.raw_file_position();
        let size = entry.size();
        budget.spend(size.saturating_add(offset.saturating_sub(previous_end)))?;
        let stored_size = entry.header().entry_size().map_err(Error::from_read)?.min(size);
        previous_end = offset.saturating_add(stored_size);
        allowance.set(stored_size.saturating_add(HEADER_BYTES));
        let path = relative_path(&String::from_utf8_lossy(&entry.path_bytes()))?;
        let link_name = entry.link_name_bytes().map(|name| String::from_utf8_lossy(&name).into_owned());
        visit(File {
            path,
            size,
            kind: entry.header().entry_type(),
            link_name,
            layer: 0,
            offset,
            content: &mut entry,
        })?;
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
