//! Downloads a source's image into the cache, as the files of a catalog.

use std::{fs, sync::Arc};

use anyhow::{Result, ensure};
use container_image::Image;
use olm_catalog::FOLDER_LABEL;

use super::{
    CatalogRequest, Owner, Puller,
    disk::{Disk, Unpacking},
};
use crate::{
    blocking::abandonable,
    bundle::{self, Download},
    catalog::{self, Content, FILE_OVERHEAD},
};

impl Puller {
    pub(super) async fn download(&self, image: Image, request: &CatalogRequest, digest: &str) -> Result<Unpacked> {
        let turn = self.budget.turn_to_pull(&request.holder.owner).await?;
        let disk = self.disk.clone();
        let is_tenants = request.holder.owner != Owner::Admin;
        let named_folder = request.folder.clone();
        let downloaded = abandonable(move |stop| {
            let _turn = turn;
            let content = match named_folder {
                Some(folder) => Content::Files(container_image::relative_path(&folder)?),
                None => Content::of(&image)?,
            };
            match content {
                Content::Files(folder) => {
                    let unpacking = fill(&disk, is_tenants, |unpacking| {
                        catalog::unpack(&image, &folder, &unpacking.files(), stop, |bytes| unpacking.has_room(bytes))
                    });
                    unpacking.map(Downloaded::Catalog)
                }
                Content::Sqlite => Ok(Downloaded::Sqlite),
                Content::Unknown => Download::of(&image, stop).map(Downloaded::Other),
            }
        });
        match downloaded.await? {
            Downloaded::Catalog(unpacking) => Ok(Unpacked::Files(unpacking)),
            Downloaded::Sqlite => Ok(Unpacked::NeedsPod("the image is an SQLite catalog".into())),
            Downloaded::Other(files) if files.is_bundle() => {
                let pinned = bundle::pinned(&request.image, digest);
                self.bundle_as_catalog(files, pinned, &request.holder.owner).await.map(Unpacked::Files)
            }
            Downloaded::Other(_) => {
                Ok(Unpacked::NeedsPod(format!("the image is no bundle, and lacks the label {FOLDER_LABEL}")))
            }
        }
    }

    async fn bundle_as_catalog(&self, files: Download, pinned: String, owner: &Owner) -> Result<Unpacking> {
        let turn = self.budget.turn_to_parse(owner).await?;
        let memory_limit = self.budget.most_for_a_catalog(owner);
        let is_tenants = *owner != Owner::Admin;
        let disk = self.disk.clone();
        abandonable(move |_| {
            let _turn = turn;
            let text = files.into_catalog(&pinned, Some(memory_limit))?;
            fill(&disk, is_tenants, |unpacking| {
                if unpacking.has_room(text.len() as u64 + FILE_OVERHEAD)? {
                    fs::write(unpacking.files().join("catalog.json"), &text)?;
                }
                Ok(())
            })
        })
        .await
    }
}

enum Downloaded {
    Catalog(Unpacking),
    Sqlite,
    /// The files of what may be a bundle.
    Other(Download),
}

pub(super) enum Unpacked {
    Files(Unpacking),
    NeedsPod(String),
}

/// Writes a catalog into the cache, a second time if room has to be made for it.
fn fill(disk: &Arc<Disk>, is_tenants: bool, write: impl Fn(&mut Unpacking) -> Result<()>) -> Result<Unpacking> {
    let mut first = disk.begin(is_tenants, None)?;
    write(&mut first)?;
    let Some(size) = first.missed_size() else { return Ok(first) };
    drop(first);
    let mut second = disk.begin(is_tenants, Some(size))?;
    write(&mut second)?;
    ensure!(second.missed_size().is_none(), "its catalog has outgrown the room that was made for it in the cache");
    Ok(second)
}
