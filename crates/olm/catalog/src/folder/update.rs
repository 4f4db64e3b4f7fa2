//! Reads a folder whose catalog is mostly known. A new image of a large catalog usually changes one package, so only
//! the files of the changed packages are parsed, and the other packages are taken over from the earlier catalog.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{files_in_order, open_regular};
use crate::builder::Builder;
use crate::catalog::Format;
use crate::{Catalog, Error, Keep, Reader, limits};

type Packages = BTreeSet<Arc<str>>;

/// What one file of a catalog held.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileSummary {
    /// Its path within the folder.
    name: String,
    /// None if it could not be read.
    digest: Option<[u8; 32]>,
    /// The packages that its objects name.
    packages: Packages,
}

/// One file of the folder as it is now.
struct Found<'a> {
    path: PathBuf,
    name: String,
    digest: Option<[u8; 32]>,
    /// What the earlier catalog has recorded of the file, if the file is unchanged.
    unchanged: Option<&'a FileSummary>,
}

impl Catalog {
    /// Reads the folder of a file-based catalog with [`Keep::Listings`], within a limit of memory. The result does not
    /// depend on `earlier`, which only spares work if an earlier call has returned it.
    pub fn update(folder: &Path, memory_limit: usize, earlier: Option<&Catalog>) -> Result<Self, Error> {
        // A list of problems that has been cut short cannot be taken over.
        let earlier = earlier.filter(|catalog| catalog.problems().len() < limits::PROBLEMS);
        let recorded = earlier.map_or(&[][..], |catalog| &catalog.files);
        let files = find_files(folder, recorded)?;

        let unchanged: HashSet<_> = files.iter().filter_map(|file| Some(&file.unchanged?.name)).collect();
        let mut stale = Packages::new();
        for file in recorded.iter().filter(|file| !unchanged.contains(&file.name)) {
            stale.extend(file.packages.iter().cloned());
        }
        // A package with a fault has lost a part of what its files hold.
        let packages = earlier.map_or(&[][..], Catalog::packages);
        stale.extend(packages.iter().filter(|package| package.fault().is_some()).map(|package| package.name.clone()));

        // A changed file may add to a package that has other files. That shows only in reading, and takes a second round.
        loop {
            let skipped = files_to_skip(&files, &mut stale);
            let mut reader = Reader { builder: Builder::new(Format::Files, Keep::Listings).within(memory_limit) };
            let mut summaries = Vec::new();
            for (file, is_skipped) in files.iter().zip(&skipped) {
                let packages = match file.unchanged {
                    Some(summary) if *is_skipped => summary.packages.clone(),
                    _ => {
                        let named = reader.read_file(&file.path, &file.name)?;
                        stale.extend(named.iter().cloned());
                        named
                    }
                };
                reader.builder.keep_beside(size_of::<FileSummary>() + file.name.len());
                for package in &packages {
                    reader.builder.keep_beside(package.len());
                }
                summaries.push(FileSummary { name: file.name.clone(), digest: file.digest, packages });
            }
            if files_to_skip(&files, &mut stale) != skipped {
                continue;
            }
            if let Some(earlier) = earlier {
                let skipped = files.iter().zip(skipped).filter(|(_, is_skipped)| *is_skipped).map(|(file, _)| file);
                take_over(&mut reader.builder, earlier, skipped)?;
            }
            let mut catalog = reader.finish()?;
            catalog.files = summaries;
            return Ok(catalog);
        }
    }
}

fn find_files<'a>(folder: &Path, recorded: &'a [FileSummary]) -> Result<Vec<Found<'a>>, Error> {
    let recorded: HashMap<_, _> = recorded.iter().map(|file| (&file.name, file)).collect();
    let mut files = Vec::new();
    for within in files_in_order(folder, "")? {
        let name = within.display().to_string();
        let path = folder.join(within);
        let digest = digest_of(&path).ok();
        let unchanged = recorded.get(&name).copied().filter(|known| digest.is_some() && known.digest == digest);
        files.push(Found { path, name, digest, unchanged });
    }
    Ok(files)
}

fn digest_of(path: &Path) -> io::Result<[u8; 32]> {
    let mut file = BufReader::with_capacity(64 << 10, open_regular(path)?);
    let mut digest = Sha256::new();
    loop {
        let bytes = file.fill_buf()?;
        if bytes.is_empty() {
            return Ok(digest.finalize().into());
        }
        digest.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
}

/// Says of each file whether it need not be read. A package is read whole or not at all, so a file that holds a part of
/// a stale package makes its other packages stale too.
fn files_to_skip(files: &[Found], stale: &mut Packages) -> Vec<bool> {
    let mut files_of = HashMap::<_, Vec<_>>::new();
    for (index, file) in files.iter().enumerate() {
        // The empty name stands for objects that belong to no package.
        for package in file.unchanged.iter().flat_map(|summary| &summary.packages).filter(|name| !name.is_empty()) {
            files_of.entry(package).or_default().push(index);
        }
    }
    let mut skipped: Vec<_> = files.iter().map(|file| file.unchanged.is_some()).collect();
    let mut to_follow: Vec<_> = stale.iter().cloned().collect();
    while let Some(package) = to_follow.pop() {
        for &index in files_of.get(&package).into_iter().flatten() {
            if !std::mem::take(&mut skipped[index]) {
                continue;
            }
            for other in files[index].unchanged.iter().flat_map(|summary| &summary.packages) {
                if stale.insert(other.clone()) {
                    to_follow.push(other.clone());
                }
            }
        }
    }
    skipped
}

/// Adds the packages and the problems that the earlier catalog has from the files that were not read.
fn take_over<'a>(
    builder: &mut Builder,
    earlier: &Catalog,
    skipped: impl Iterator<Item = &'a Found<'a>>,
) -> Result<(), Error> {
    let mut names = HashSet::new();
    let mut packages = BTreeSet::new();
    for summary in skipped.filter_map(|file| file.unchanged) {
        names.insert(&summary.name);
        packages.extend(&summary.packages);
    }
    for package in packages.into_iter().filter_map(|name| earlier.package(name)) {
        builder.adopt(package, &earlier.store)?;
    }
    for problem in earlier.problems().iter().filter(|problem| names.contains(&problem.file)) {
        builder.report(problem.clone());
    }
    Ok(())
}
