//! The readers of bundles and catalogs, on the examples with seeded damage. `PROPTEST_CASES` and `PROPTEST_RNG_SEED`
//! give more cases and other cases, as for the property tests.

use std::collections::BTreeMap;

use fastrand::Rng;
use olm_catalog::{Catalog, Keep, Reader, unpacked};

use super::*;

/// What means something to YAML, to JSON or to the readers.
const TOKENS: [&str; 26] = [
    "\n---\n",
    "\n...\n",
    "{",
    "}",
    "[",
    "]",
    ": ",
    "- ",
    "? ",
    ",",
    "\"",
    "'",
    "#",
    "&a ",
    "*a",
    "<<: ",
    "|\n",
    "null",
    "1.10",
    "1e999",
    "!!binary ",
    "\u{feff}",
    "\r",
    "\t",
    "\0",
    "é",
];

fn seeds() -> std::ops::Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = setting("PROPTEST_RNG_SEED", 0);
    first..first + setting("PROPTEST_CASES", 200)
}

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..60));
        let end_of_line = bytes[start..].iter().position(|byte| *byte == b'\n').map_or(bytes.len(), |at| start + at);
        let token = TOKENS[random.usize(..TOKENS.len())].bytes();
        match random.u8(..5) {
            0 => drop(bytes.drain(start..end)),
            1 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
            2 => drop(bytes.splice(start..start, token)),
            3 => drop(bytes.splice(start..end_of_line, token)),
            _ => bytes.insert(start, random.u8(..)),
        }
    }
}

/// Reads a catalog, and then all that can be asked of it.
fn read_catalog(files: &[&[u8]]) -> Catalog {
    let mut reader = Reader::new(Keep::Everything);
    for (index, file) in files.iter().enumerate() {
        reader.read(&index.to_string(), *file).unwrap();
    }
    let catalog = reader.finish().unwrap();
    catalog.check().unwrap();
    catalog
}

#[test]
fn a_damaged_bundle_is_read_whole_or_refused_with_a_reason() {
    let mut accepted = 0;
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let mut files = example();
        let damaged = random.usize(..files.len());
        damage(&mut files[damaged].1, &mut random);

        let manifests = files.iter().filter_map(|(name, bytes)| Some((name.strip_prefix("manifests/")?, bytes)));
        let entries: BTreeMap<_, _> = manifests.map(|(name, bytes)| (name.to_owned(), bytes.clone())).collect();
        let for_a_plan = unpacked::decode(&entries, false, |json| serde_json::from_str(json));
        let report = olm_bundle::check(olm_bundle::Files::from_memory("hello", files).unwrap());
        assert_eq!(report.bundle.is_none(), report.findings.iter().any(|it| it.is_error()), "seed {seed}");
        if let Some(bundle) = report.bundle {
            accepted += 1;
            assert!(for_a_plan.is_ok(), "seed {seed}: `check` passes what a Subscription cannot read: {for_a_plan:?}");
            let catalog = read_catalog(&[bundle.as_catalog("registry.example/hello:1").as_bytes()]);
            assert_eq!(catalog.packages()[0].fault(), None, "seed {seed}");
        }
    }
    assert!(accepted > 0, "no case got past the parser");
}

#[test]
fn a_damaged_catalog_file_costs_only_its_own_package() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../deploy/examples/catalog");
    let examples = [("shop-operator", "catalog.yaml"), ("database-operator", "catalog.json")];
    let files = examples.map(|(package, name)| fs::read(folder.join(package).join(name)).unwrap());
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let index = random.usize(..2);
        let mut damaged = files[index].clone();
        damage(&mut damaged, &mut random);
        let catalog = read_catalog(&[&damaged, &files[1 - index]]);
        let other = catalog.package(examples[1 - index].0).unwrap();
        assert!(other.fault().is_none() && other.default_head().is_some(), "seed {seed}");
    }
}
