//! Finds the files of a catalog on the disk.

mod ignored;
mod update;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use ignore::{DirEntry, WalkBuilder};
use olm_documents::{as_utf8, pattern};
use regex::bytes::Regex;

use self::ignored::Ignored;
pub(crate) use self::update::FileSummary;
use crate::files::Reader;
use crate::problem::Origin;
use crate::{Catalog, Error, Impact, Keep, config_map, limits};

/// How much [`is_catalog`] reads before it says no.
const SNIFFED_FILES: usize = 50;
const SNIFFED_BYTES: u64 = 16 << 20;

/// Files are ordered by their size in steps of this, so that small files stay in the order of their names.
const LARGE_STEP: u64 = 256 << 10;

static SCHEMA_FIELD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:(?m:^)schema|"schema")\s*:\s*["']?olm\.(?:package|channel|bundle|deprecations)\b"#));

impl Catalog {
    /// Reads a folder of a file-based catalog, one file of such a catalog, or a file that holds a ConfigMap catalog.
    pub fn open(path: &Path, keep: Keep) -> Result<Self, Error> {
        Self::open_as(path, &path.display().to_string(), keep)
    }

    /// Does what [`open`](Self::open) does, and calls the path `name` in problems, as suits an unpacked image.
    pub fn open_as(path: &Path, name: &str, keep: Keep) -> Result<Self, Error> {
        Self::open_noting(path, name, keep, &mut |_, _| {})
    }

    /// Does what [`open_as`](Self::open_as) does, and tells `note` the file and the package of each object, so that a
    /// tool need not read every file again. The package is empty for an object that names none.
    pub fn open_noting(path: &Path, name: &str, keep: Keep, note: &mut dyn FnMut(&Path, &str)) -> Result<Self, Error> {
        let unreadable = |source| Error::Read { path: name.to_owned(), source };
        let mut reader = Reader::new(keep);
        if !fs::metadata(path).map_err(unreadable)?.is_dir() {
            if let Some(data) = config_map::in_file(path) {
                return Self::from_config_map(&data, keep);
            }
            reader.read(name, File::open(path).map_err(unreadable)?)?;
            for package in reader.builder.take_noted() {
                note(path, &package);
            }
            return reader.finish();
        }
        for within in files_in_order(path, name)? {
            let file = path.join(&within);
            for package in reader.read_file(&file, &Path::new(name).join(within).display().to_string())? {
                note(&file, &package);
            }
        }
        reader.finish()
    }
}

impl Reader {
    /// Reads one file of a folder, and returns the packages that its objects name. A file that cannot be opened is a
    /// problem of the catalog, and no error.
    fn read_file(&mut self, path: &Path, name: &str) -> Result<BTreeSet<Arc<str>>, Error> {
        let cause = match open_regular(path).map(|file| self.read(name, file)) {
            Ok(Ok(())) => return Ok(self.builder.take_noted()),
            Ok(Err(Error::Read { source, .. })) if source.kind() == io::ErrorKind::FileTooLarge => source,
            Ok(Err(error)) => return Err(error),
            Err(source) => source,
        };
        let origin = Origin { file: name.into(), line: 0 };
        self.builder.report(origin.problem(Impact::Unusable, None, format!("cannot read it: {cause}")));
        Ok(self.builder.take_noted())
    }
}

/// Opening a pipe would wait for ever.
fn open_regular(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

/// Large files come first. The allocator keeps the memory that parsing a large file has freed, and the rest of the
/// catalog can then reuse that memory.
fn files_in_order(folder: &Path, name: &str) -> Result<Vec<PathBuf>, Error> {
    let size = |within: &PathBuf| fs::metadata(folder.join(within)).map_or(0, |metadata| metadata.len());
    let mut files = files_in(folder, name)?;
    files.sort_by_cached_key(|within| Reverse(size(within) / LARGE_STEP));
    Ok(files)
}

/// Whether a folder or file holds a catalog, and so is no bundle.
pub fn is_catalog(path: &Path) -> bool {
    if path.join("manifests").is_dir() {
        return false;
    }
    let has_schema = |file: &Path| {
        let mut start = Vec::new();
        let file = File::open(file).map(as_utf8);
        file.and_then(|file| file.take(SNIFFED_BYTES).read_to_end(&mut start)).is_ok() && SCHEMA_FIELD.is_match(&start)
    };
    if path.is_file() {
        return has_schema(path) || config_map::in_file(path).is_some();
    }
    let files = files_in(path, "").unwrap_or_default().into_iter().map(|within| path.join(within));
    files.filter(|file| file.is_file()).take(SNIFFED_FILES).any(|file| has_schema(&file))
}

/// The paths within a folder of all its files, by name, less those that `.indexignore` files exclude. `name` stands
/// for the folder in an error.
pub fn files_in(folder: &Path, name: &str) -> Result<Vec<PathBuf>, Error> {
    let unreadable = |source| Error::Read { path: name.to_owned(), source };
    let root = fs::canonicalize(folder).map_err(unreadable)?;
    let mut walk = WalkBuilder::new(&root);
    walk.standard_filters(false).filter_entry(|entry| !is_bookkeeping(entry)).sort_by_file_name(Ord::cmp);

    let mut files = Vec::new();
    let mut ignored = Ignored::default();
    for (count, entry) in walk.build().enumerate() {
        if count > limits::FILES {
            return Err(Error::TooLarge(format!("{} files", limits::FILES)));
        }
        let entry = entry.map_err(|error| unreadable(io::Error::other(error)))?;
        let within = entry.path().strip_prefix(&root).unwrap_or(entry.path());
        ignored.move_to(entry.depth());
        // A link to a folder is not followed, as in opm. It counts as a file, so that the reader reports it.
        if entry.file_type().is_some_and(|type_| type_.is_dir()) {
            let path = || Path::new(name).join(within).join(ignored::FILE_NAME).display().to_string();
            ignored.enter(entry.path(), entry.depth()).map_err(|source| Error::Read { path: path(), source })?;
        } else if entry.file_name() != ignored::FILE_NAME && !ignored.excludes(entry.path()) {
            files.push(within.to_owned());
        }
    }
    Ok(files)
}

/// `.git` holds no catalog, and the folders of a mounted ConfigMap, which begin with two dots, hold each file again.
fn is_bookkeeping(entry: &DirEntry) -> bool {
    entry.file_name() == ".git" || entry.file_name().as_encoded_bytes().starts_with(b"..")
}
