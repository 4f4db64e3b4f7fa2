//! Catalog images: where their files are, and unpacking those into a folder.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use container_image::{Image, Limits, Link, RegistryOptions, push::Layout};
use olm_catalog::{Catalog, DATABASE_LABEL, FOLDER_LABEL, Keep};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::{
    Place, Unusable,
    blocking::{Stoppable, abandonable},
    bundle::{self, Download},
};

/// An image holds its catalog, a cache of about that size, and a base system.
pub(crate) const LIMITS: Limits = Limits::new(2 * olm_catalog::MAX_BYTES, 500_000);
/// A saved image that is compressed as a whole has to be unpacked into memory.
const COMPRESSED_LIMITS: Limits = Limits::new(256 << 20, 500_000);
const ARCHIVE_ENDINGS: [&str; 4] = [".tar", ".tar.gz", ".tgz", ".tar.zst"];
/// What a file or a folder costs on the disk beyond its content.
pub(crate) const FILE_OVERHEAD: u64 = 4096;
/// How many links in a row are followed. Each takes another pass over the image.
const LINK_DEPTH: usize = 3;

/// In a layout that `mirror` has filled, the names of the catalogs begin with this. No registry has that name, since it
/// has neither a dot nor a port.
pub const MIRRORED_CATALOGS: &str = "catalogs/";

/// What an image's labels say that it holds.
pub(crate) enum Content {
    /// A file-based catalog, in this folder of the image.
    Files(String),
    Sqlite,
    Unknown,
}

impl Content {
    /// Reads the image's labels. This blocks.
    pub(crate) fn of(image: &Image) -> Result<Self> {
        let labels = image.labels()?;
        match labels.get(FOLDER_LABEL) {
            Some(folder) => Ok(Self::Files(container_image::relative_path(folder)?)),
            None if labels.contains_key(DATABASE_LABEL) => Ok(Self::Sqlite),
            None => Ok(Self::Unknown),
        }
    }
}

/// A catalog's files on the disk. Those of an image are removed when this is dropped.
pub struct CatalogFolder {
    path: PathBuf,
    /// What to call the path in a problem.
    name: String,
    _temporary: Option<TempDir>,
}

impl CatalogFolder {
    /// The folder, or the catalog's only file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the catalog on another thread, so that Ctrl-C is heard.
    async fn read(&self, keep: Keep) -> Result<Catalog> {
        let path = self.path.clone();
        let name = self.name.clone();
        abandonable(move |_| Ok(Catalog::open_as(&path, &name, keep)?)).await
    }
}

/// Reads a catalog.
pub async fn read_catalog(place: &Place, options: &RegistryOptions, keep: Keep) -> Result<Catalog> {
    unpack_catalog(place, options).await?.read(keep).await
}

/// Reads all of a catalog, or nothing if the place holds none and so may hold a bundle.
pub async fn read_if_catalog(place: &Place, options: &RegistryOptions) -> Result<Option<Catalog>> {
    let folder = match plain_path(place) {
        Some(path) if olm_catalog::is_catalog(path) => unpack_catalog(place, options).await?,
        Some(_) => return Ok(None),
        None => match open_image(place, options).await {
            // Reading the place as a bundle will say what is wrong.
            Ok((_, Content::Unknown)) | Err(_) => return Ok(None),
            Ok((image, content)) => unpack_image(place, image, content).await?,
        },
    };
    folder.read(Keep::Everything).await.map(Some)
}

/// A catalog's files: those of an image in a temporary folder, and any others where they are.
pub async fn unpack_catalog(place: &Place, options: &RegistryOptions) -> Result<CatalogFolder> {
    if let Some(path) = plain_path(place) {
        return Ok(CatalogFolder { path: path.to_owned(), name: place.to_string(), _temporary: None });
    }
    let (image, content) = open_image(place, options).await.with_context(|| place.to_string())?;
    unpack_image(place, image, content).await
}

/// None for an image: in a registry, in an archive or in a layout.
fn plain_path(place: &Place) -> Option<&Path> {
    let Place::Path(path) = place else { return None };
    let is_archive = path.is_file() && ARCHIVE_ENDINGS.iter().any(|ending| path.to_string_lossy().ends_with(ending));
    (!is_archive && !Layout::is_at(path)).then_some(path)
}

async fn open_image(place: &Place, options: &RegistryOptions) -> Result<(Image, Content)> {
    let image = match place.clone() {
        Place::Image(reference) => Image::pull(&reference, options, LIMITS).await?,
        Place::Path(path) if Layout::is_at(&path) => catalog_in_layout(&path)?,
        Place::Path(path) => {
            let limits = if path.extension().is_some_and(|it| it == "tar") { LIMITS } else { COMPRESSED_LIMITS };
            abandonable(move |_| Ok(Image::open(&path, limits)?)).await?
        }
    };
    abandonable(move |_| Content::of(&image).map(|content| (image, content))).await
}

/// The only image of a layout, or the only catalog of a mirror.
fn catalog_in_layout(folder: &Path) -> Result<Image> {
    let layout = Layout::open(folder)?;
    let mut images = layout.images();
    if images.keys().any(|name| name.starts_with(MIRRORED_CATALOGS)) {
        images.retain(|name, _| name.starts_with(MIRRORED_CATALOGS));
    }
    let digests: Vec<_> = images.values().collect();
    let [digest] = digests[..] else {
        bail!("the layout has {} images that could be the catalog, and not one", images.len())
    };
    Ok(Image::in_layout(layout, digest, LIMITS)?)
}

/// A catalog of the one bundle that an image holds, or None if the image is no bundle.
async fn bundle_as_catalog(place: &Place, image: Image) -> Result<Option<CatalogFolder>> {
    let name = place.to_string();
    // The catalog has to name the bundle by an image that can be pulled.
    let (Place::Image(reference), Some(digest)) = (place, image.digest()) else { return Ok(None) };
    let pinned = bundle::pinned(reference, digest);
    let download = abandonable(move |stop| Download::of(&image, stop)).await?;
    if !download.is_bundle() {
        return Ok(None);
    }
    let temporary = temporary_folder()?;
    let path = temporary.path().join("catalog.json");
    fs::write(&path, download.into_catalog(&pinned, None)?)?;
    Ok(Some(CatalogFolder { path, name, _temporary: Some(temporary) }))
}

async fn unpack_image(place: &Place, image: Image, content: Content) -> Result<CatalogFolder> {
    let folder = match (content, place) {
        (Content::Files(folder), _) => folder,
        (Content::Sqlite, _) => {
            bail!("{place} is an SQLite catalog, the older format; `opm migrate` turns it into a folder of files")
        }
        (Content::Unknown, Place::Path(_)) => {
            bail!("{place} is no saved image with the label {FOLDER_LABEL}; unpack it, and name the catalog's folder")
        }
        (Content::Unknown, Place::Image(_)) => {
            let catalog = bundle_as_catalog(place, image).await.with_context(|| place.to_string())?;
            return catalog.with_context(|| {
                format!("{place} is no catalog, since it lacks the label {FOLDER_LABEL}, and no bundle")
            });
        }
    };
    // The folder belongs to this future and not to the thread, so that Ctrl-C removes it.
    let temporary = temporary_folder()?;
    let path = temporary.path().to_owned();
    let name = format!("{place}/{folder}").trim_end_matches('/').to_owned();
    let root = path.clone();
    let unpacking = abandonable(move |stop| unpack(&image, &folder, &root, stop, |_| Ok(true)));
    unpacking.await.with_context(|| place.to_string())?;
    Ok(CatalogFolder { path, name, _temporary: Some(temporary) })
}

fn temporary_folder() -> Result<TempDir> {
    tempfile::tempdir().context("cannot make a temporary folder; TMPDIR says where")
}

/// Writes the files of an image's `folder` into `root`. They are all unpacked before any is read, since an
/// `.indexignore` may come after the files that it excludes.
///
/// `has_room` is told what each file will cost on the disk. If it says no, the file is only counted.
pub(crate) fn unpack(
    image: &Image,
    folder: &str,
    root: &Path,
    stop: &CancellationToken,
    mut has_room: impl FnMut(u64) -> Result<bool>,
) -> Result<()> {
    let mut make_room = |path: &Path, size: u64| {
        let new_entries = 1 + path.ancestors().skip(1).take_while(|folder| !folder.exists()).count() as u64;
        let is_written = has_room(size.saturating_add(new_entries * FILE_OVERHEAD))?;
        if is_written {
            fs::create_dir_all(path.parent().unwrap_or(root))?;
        }
        anyhow::Ok(is_written)
    };
    let mut has_files = false;
    let mut links = BTreeMap::new();
    let mut link_memory = image.memory().reservation();
    image.for_each_file(|file| {
        ensure!(!stop.is_cancelled(), "abandoned");
        let name = file.path().to_owned();
        let Ok(within) = Path::new(&name).strip_prefix(folder) else { return Ok(()) };
        // The label may name the catalog's only file.
        let path = root.join(if within.as_os_str().is_empty() { Path::new("catalog") } else { within });
        has_files = true;
        links.remove(&path);
        if let Some(link) = file.link() {
            link_memory.grow(2 * (path.as_os_str().len() + link.path.len() + size_of::<Link>()) as u64)?;
            links.insert(path, link);
        } else if file.is_regular() && make_room(&path, file.size())? {
            let copied = File::create(&path).and_then(|mut copy| io::copy(&mut Stoppable(file, stop), &mut copy));
            copied.with_context(|| format!("cannot unpack /{name}"))?;
        }
        Ok(())
    })?;
    ensure!(has_files, Unusable(format!("it has no files in /{folder}, where its catalog should be")));

    for path in copy_link_targets(image, links.into_iter().collect(), stop, &mut make_room)? {
        // The catalog's reader will name this file as one that it cannot read, unless an `.indexignore` excludes it.
        if make_room(&path, 0)? {
            let _ = fs::remove_file(&path);
            std::os::unix::fs::symlink("/dev/null/outside-the-image", &path)?;
        }
    }
    Ok(())
}

/// In a container, opm reads a link as it reads any file. So each link gets a copy of the file that it leads to in the
/// image. Returns the links that lead to no file.
fn copy_link_targets(
    image: &Image,
    mut links: Vec<(PathBuf, Link)>,
    stop: &CancellationToken,
    make_room: &mut impl FnMut(&Path, u64) -> Result<bool>,
) -> Result<Vec<PathBuf>> {
    let mut dangling = Vec::new();
    for _ in 0..LINK_DEPTH {
        if links.is_empty() {
            break;
        }
        let mut by_target = BTreeMap::<String, Vec<_>>::new();
        for (path, link) in links.drain(..) {
            by_target.entry(link.path.clone()).or_default().push((path, link));
        }
        image.for_each_file(|mut file| {
            ensure!(!stop.is_cancelled(), "abandoned");
            let mut first_copy: Option<PathBuf> = None;
            for (path, link) in by_target.remove(file.path()).unwrap_or_default() {
                if !file.is_target_of(&link) {
                    dangling.push(path);
                } else if let Some(next) = file.link() {
                    links.push((path, next));
                } else if !file.is_regular() {
                    dangling.push(path);
                } else if make_room(&path, file.size())? {
                    match &first_copy {
                        Some(first) => fs::copy(first, &path)?,
                        None => io::copy(&mut Stoppable(&mut file, stop), &mut File::create(&path)?)?,
                    };
                    first_copy.get_or_insert(path);
                }
            }
            Ok(())
        })?;
        dangling.extend(by_target.into_values().flatten().map(|(path, _)| path));
    }
    dangling.extend(links.into_iter().map(|(path, _)| path));
    Ok(dangling)
}

#[cfg(test)]
mod tests {
    use tar::EntryType;

    use super::*;

    #[test]
    fn a_link_is_read_as_in_a_container_or_named_as_unreadable() {
        let mut archive = tar::Builder::new(tempfile::NamedTempFile::new().unwrap());
        let mut header = tar::Header::new_gnu();
        header.set_size(2);
        archive.append_data(&mut header, "store/file", &b"{}"[..]).unwrap();
        for (kind, path, target) in [
            (EntryType::Link, "configs/hard", "store/file"),
            (EntryType::Symlink, "configs/absolute", "/store/file"),
            (EntryType::Symlink, "configs/deep/chained", "../absolute"),
            (EntryType::Symlink, "configs/of-the-host", "../../../etc/passwd"),
            (EntryType::Symlink, "configs/circle", "circle"),
        ] {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_size(0);
            archive.append_link(&mut header, path, target).unwrap();
        }
        let archive = archive.into_inner().unwrap();
        let root = tempfile::tempdir().unwrap();
        let image = Image::open(archive.path(), LIMITS).unwrap();
        unpack(&image, "configs", root.path(), &CancellationToken::new(), |_| Ok(true)).unwrap();

        for name in ["hard", "absolute", "deep/chained"] {
            assert_eq!(fs::read_to_string(root.path().join(name)).unwrap(), "{}", "{name}");
        }
        let catalog = Catalog::open_as(root.path(), "", Keep::Graph).unwrap();
        let unreadable = catalog.problems().iter().filter(|problem| problem.message.starts_with("cannot read it"));
        assert_eq!(unreadable.map(|problem| &*problem.file).collect::<Vec<_>>(), ["circle", "of-the-host"]);
    }
}
