//! A folder that is read again with the help of its earlier catalog.

use std::fs;

use olm_catalog::{Catalog, Error, Keep};
use serde_json::json;

use crate::{lines, outline, package};

const ROOM: usize = 8 << 20;

fn after_a_restart(catalog: &Catalog) -> Catalog {
    let mut saved = Vec::new();
    catalog.save(&mut saved).unwrap();
    Catalog::load(&saved[..]).unwrap()
}

#[test]
fn an_update_gives_what_a_first_reading_gives() {
    let mut objects: Vec<_> = ["a", "b", "c", "d"].into_iter().flat_map(package).collect();
    let deprecated = |schema, name| json!({"reference": {"schema": schema, "name": name}, "message": "old"});
    let entries = [deprecated("olm.package", ""), deprecated("olm.bundle", "v1"), deprecated("olm.channel", "none")];
    objects.push(json!({"schema": "olm.deprecations", "package": "a", "entries": entries}));
    objects.push(json!({"schema": "olm.channel", "package": "b", "name": 4.5, "entries": [{"name": "v1"}]}));
    objects.push(json!({"schema": "olm.channel", "package": "c", "name": "empty", "entries": []}));
    objects.push(json!({"schema": "olm.package", "name": "d", "defaultChannel": "again"}));
    objects.push(json!({"schema": "notes", "package": "a"}));
    objects.push(json!({"no": "schema"}));

    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let folder = tempfile::tempdir().unwrap();
        // The file of each object. At first each package has its own, and file 8 stands for none.
        let mut files: Vec<_> = (0..objects.len()).map(|index| if index < 16 { index / 4 } else { 8 }).collect();
        let mut earlier = None;
        for _ in 0..25 {
            for file in 0..8 {
                let held = objects.iter().zip(&files).filter(|(_, place)| **place == file);
                let held: Vec<_> = held.map(|(object, _)| object.clone()).collect();
                let path = folder.path().join(format!("{file}.json"));
                fs::write(&path, lines(&held)).unwrap();
                if held.is_empty() {
                    fs::remove_file(path).unwrap();
                }
            }
            let updated = Catalog::update(folder.path(), ROOM, earlier.as_ref()).unwrap();
            let first = Catalog::open_as(folder.path(), "", Keep::Listings).unwrap();
            assert_eq!(outline(&updated), outline(&first), "seed {seed}");
            assert_eq!(updated.problems(), first.problems(), "seed {seed}");
            earlier = Some(if random.bool() { updated } else { after_a_restart(&updated) });
            files[random.usize(..objects.len())] = random.usize(..=8);
        }
    }
}

#[test]
fn an_unchanged_package_is_taken_over_and_not_parsed_again() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, end| fs::write(folder.path().join(name), lines(&package(name)) + end).unwrap();
    write("a", "");
    write("b", "");
    let earlier = Catalog::update(folder.path(), ROOM, None).unwrap();
    write("b", "\n");
    let updated = Catalog::update(folder.path(), ROOM, Some(&earlier)).unwrap();

    let address = |catalog: &Catalog, name| catalog.package(name).unwrap().bundles()[0].properties()[0].address();
    assert_eq!(address(&updated, "a"), address(&earlier, "a"));
    assert_ne!(address(&updated, "b"), address(&earlier, "b"));
    // What is taken over counts against the limit too.
    let refused = Catalog::update(folder.path(), updated.memory_bytes() / 2, Some(&updated));
    assert!(matches!(refused, Err(Error::TooMuchToKeep { .. })));
}

#[test]
fn a_link_to_a_folder_is_reported_and_not_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(crate::workspace("deploy/examples/catalog"), folder.path().join("linked")).unwrap();
    let catalog = Catalog::update(folder.path(), ROOM, None).unwrap();
    assert_eq!(catalog.problems()[0].to_string(), "linked: cannot read it: it is not a regular file");
}
