//! A bundle as a ConfigMap holds it once it has been unpacked: one entry for each file of its manifests.

use std::collections::BTreeMap;
use std::io::{self, Read};

use base64::{Engine, engine::general_purpose::STANDARD, read::DecoderReader};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use olm_documents::{MAX_VALUES, is_hidden, is_manifest};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Error, limits, manifests};

/// The annotation that says how the entries are encoded. Without it they are plain text.
pub const ENCODING: &str = "olm.contentEncoding";
/// The only value of [`ENCODING`].
pub const GZIP_BASE64: &str = "gzip+base64";
/// The annotation that names the bundle's image. It is written together with the content.
pub const SOURCE_IMAGE: &str = "olm.sourceImage";
/// The annotation that says over how many ConfigMaps a bundle is spread, if one will not do.
pub const PARTS: &str = "steward.dev/parts";
/// The annotation that has the fingerprint of the signature rule which the bundle met when it was pulled.
pub const VERIFIED_BY: &str = "steward.dev/verified-by";
/// The type of the Secrets that hold a bundle's own Secrets. A plan reads no Secret of another type. Otherwise whoever
/// may write a plan could have any Secret copied.
pub const SECRET_TYPE: &str = "steward.dev/bundle";
/// The most ConfigMaps that one bundle takes.
pub const MOST_PARTS: usize = 16;
/// The most that one ConfigMap holds.
pub const MAX_BYTES: usize = 1 << 20;
/// The most that a bundle's files may come to. The largest published bundles have a third of it.
const MAX_UNPACKED_BYTES: u64 = 64 << 20;
/// One object as JSON, which is the most that the API server takes in a request.
const MAX_OBJECT_BYTES: usize = 3 << 20;

/// The content of one file as an entry holds it.
pub fn pack(mut file: impl Read) -> io::Result<Vec<u8>> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    io::copy(&mut file, &mut packed)?;
    Ok(STANDARD.encode(packed.finish()?).into_bytes())
}

/// The entries for packed files, which are given by their names.
pub fn keyed(files: BTreeMap<String, Vec<u8>>) -> BTreeMap<String, Vec<u8>> {
    let mut entries = BTreeMap::new();
    for (index, (name, packed)) in files.into_iter().enumerate() {
        let mut key = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "-");
        // Two names can come to one key, and neither file may be lost. The ending says how the file is read.
        while entries.contains_key(&key) {
            key.insert_str(key.rfind('.').filter(|dot| *dot > 0).unwrap_or(key.len()), &format!("_{index}"));
        }
        entries.insert(key, packed);
    }
    entries
}

/// The annotations of a bundle's first ConfigMap. `metadata` is the content of its `metadata/annotations.yaml`.
pub fn annotations(image: &str, parts: usize, metadata: &[u8]) -> BTreeMap<String, String> {
    let stated = crate::documents("annotations.yaml", metadata).into_iter().flatten().next().unwrap_or_default();
    let mut annotations = BTreeMap::new();
    for name in ["mediatype", "manifests", "metadata", "package", "channels", "channel.default"] {
        let key = format!("operators.operatorframework.io.bundle.{name}.v1");
        annotations.extend(stated["annotations"][&key].as_str().map(|value| (key.clone(), value.to_owned())));
    }
    let own = [(ENCODING, GZIP_BASE64), (SOURCE_IMAGE, image), (PARTS, &parts.to_string())];
    annotations.extend(own.map(|(key, value)| (key.to_owned(), value.to_owned())));
    annotations
}

/// Reads a count of a bundle's ConfigMaps, such as the value of [`PARTS`]. The text comes from the cluster, so the
/// count is kept between one and [`MOST_PARTS`].
pub fn part_count(text: &str) -> Option<usize> {
    Some(text.parse::<usize>().ok()?.clamp(1, MOST_PARTS))
}

/// How many ConfigMaps the annotations of a bundle's first ConfigMap, or of its unpack Job, state.
pub fn stated_parts(annotations: &BTreeMap<String, String>) -> usize {
    annotations.get(PARTS).and_then(|text| part_count(text)).unwrap_or(1)
}

/// The name of a bundle's ConfigMap with this index. The first has the bundle's own name.
pub fn part_name(name: &str, index: usize) -> String {
    if index == 0 { name.to_owned() } else { format!("{name}-{index}") }
}

/// Spreads entries over as few ConfigMaps as will hold them. An entry that does not fit is cut, and continues in the
/// next ConfigMap under the same key. [`join`] puts the pieces together again.
pub fn split(entries: BTreeMap<String, Vec<u8>>) -> Result<Vec<BTreeMap<String, Vec<u8>>>, Error> {
    if entries.values().map(Vec::len).sum::<usize>() > MOST_PARTS * MAX_BYTES {
        return Err(Error::Malformed(format!("the bundle has more than {MOST_PARTS} MiB when compressed")));
    }
    let mut parts = Vec::new();
    let mut part = BTreeMap::new();
    let mut room = MAX_BYTES;
    for (key, entry) in entries {
        let mut rest = &entry[..];
        while rest.len() > room {
            let (piece, tail) = rest.split_at(room);
            part.insert(key.clone(), piece.to_vec());
            parts.push(std::mem::take(&mut part));
            rest = tail;
            room = MAX_BYTES;
        }
        room -= rest.len();
        part.insert(key, rest.to_vec());
    }
    parts.push(part);
    Ok(parts)
}

/// The entries of a bundle, from those of its ConfigMaps in their order.
pub fn join(entries: impl IntoIterator<Item = (String, Vec<u8>)>) -> BTreeMap<String, Vec<u8>> {
    let mut joined = BTreeMap::<_, Vec<u8>>::new();
    for (key, piece) in entries {
        joined.entry(key).or_default().extend(piece);
    }
    joined
}

/// Takes the files that may hold a Secret out of the entries of a bundle's ConfigMaps, and leaves an empty entry for
/// each.
pub fn take_secret_files(parts: &mut [BTreeMap<String, Vec<u8>>], parse: Parse) -> BTreeMap<String, Vec<u8>> {
    let mut taken = BTreeMap::new();
    for (key, entry) in join(parts.iter().flatten().map(|(key, entry)| (key.clone(), entry.clone()))) {
        let mut file = BTreeMap::from([(key, entry)]);
        let may_hold_a_secret = match decode(&file, true, parse) {
            Ok(manifests) => manifests.objects.iter().any(|object| object["kind"] == "Secret"),
            Err(_) => true,
        };
        if may_hold_a_secret {
            taken.append(&mut file);
        }
    }
    for (_, entry) in parts.iter_mut().flatten().filter(|(key, _)| taken.contains_key(*key)) {
        entry.clear();
    }
    taken
}

/// What a bundle's files hold.
#[derive(Clone, Debug, Default)]
pub struct Manifests {
    /// Every object, in the order of the keys and then of the documents.
    pub objects: Vec<Value>,
    /// The files that are left out, which are neither named as manifests nor hold any.
    pub warnings: Vec<String>,
}

/// Reads one object from its JSON.
pub type Parse = fn(&str) -> serde_json::Result<Value>;

/// Reads the entries of a ConfigMap. `is_encoded` says whether it has the annotation [`ENCODING`].
///
/// A bundle is installed whole or not at all, so a manifest that cannot be read is an error, which names its file.
pub fn decode(entries: &BTreeMap<String, Vec<u8>>, is_encoded: bool, parse: Parse) -> Result<Manifests, Error> {
    let mut manifests = Manifests::default();
    let mut bytes_left = MAX_UNPACKED_BYTES;
    let mut values_left = limits::OBJECT_VALUES;
    for (key, entry) in entries {
        let file: Box<dyn Read> = if is_encoded {
            Box::new(GzDecoder::new(DecoderReader::new(&entry[..], &STANDARD)))
        } else {
            Box::new(&entry[..])
        };
        let mut file = file.take(bytes_left + 1);
        let mut objects = Vec::new();
        let outcome = manifests::for_each_document(key, &mut file, MAX_VALUES, |json| {
            add_document(json, parse, &mut objects, &mut values_left)
        });
        let Some(left) = file.limit().checked_sub(1) else {
            return Err(Error::Malformed(format!("the bundle has more than {} MiB", MAX_UNPACKED_BYTES >> 20)));
        };
        bytes_left = left;
        match outcome {
            Ok(()) => manifests.objects.append(&mut objects),
            Err(Error::Read { source, .. }) => {
                return Err(Error::Malformed(format!("{key} cannot be unpacked: {source}")));
            }
            Err(error) if is_manifest(key) && !is_hidden(key) => return Err(error),
            Err(error) if objects.iter().any(|object| object["kind"].is_string()) => return Err(error),
            Err(_) => manifests.warnings.push(format!("the file {key} is left out, since it is no manifest")),
        }
    }
    Ok(manifests)
}

/// Adds the object of a document, or the items of a List.
fn add_document(json: &str, parse: Parse, objects: &mut Vec<Value>, values_left: &mut usize) -> Result<(), String> {
    #[derive(Default, Deserialize)]
    struct Head<'a> {
        kind: String,
        #[serde(borrow)]
        items: Option<Vec<&'a RawValue>>,
    }

    let head: Head = serde_json::from_str(json).unwrap_or_default();
    let listed = match head.items {
        Some(items) if head.kind.ends_with("List") => items.into_iter().map(RawValue::get).collect(),
        _ if head.kind == "Kustomization" => Vec::new(),
        _ => vec![json],
    };
    for json in listed {
        let object = parse(json).map_err(|error| error.to_string())?;
        let too_many =
            || format!("the bundle has more than {} values outside its CRDs' schemas", limits::OBJECT_VALUES);
        *values_left = values_left.checked_sub(values_outside_schemas(&object)).ok_or_else(too_many)?;
        if json.len() > MAX_OBJECT_BYTES && compact_length(json) > MAX_OBJECT_BYTES {
            return Err(format!("this object is larger than the limit of {} MiB", MAX_OBJECT_BYTES >> 20));
        }
        objects.push(object);
    }
    Ok(())
}

/// Nearly the length of some JSON without its indentation.
fn compact_length(json: &str) -> usize {
    json.lines().map(|line| line.trim().len()).sum()
}

/// Schemas are most of a bundle, and the controller keeps them as text.
fn values_outside_schemas(object: &Value) -> usize {
    fn count(value: &Value) -> usize {
        1 + match value {
            Value::Array(items) => items.iter().map(count).sum(),
            Value::Object(fields) => fields.values().map(|field| 1 + count(field)).sum(),
            _ => 0,
        }
    }

    let versions = object["spec"]["versions"].as_array().filter(|_| object["kind"] == "CustomResourceDefinition");
    let schemas = versions.into_iter().flatten().filter_map(|version| version.get("schema"));
    count(object) - schemas.map(count).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_is_split_only_if_it_must_be() {
        for (sizes, count) in [([MAX_BYTES - 1, 1], 1), ([MAX_BYTES, 1], 2), ([10, 3 * MAX_BYTES], 4)] {
            let entries = BTreeMap::from([("a".to_owned(), vec![1; sizes[0]]), ("b".to_owned(), vec![2; sizes[1]])]);
            let parts = split(entries.clone()).unwrap();
            assert_eq!(parts.len(), count);
            assert!(parts.iter().all(|part| part.values().map(Vec::len).sum::<usize>() <= MAX_BYTES));
            assert!(join(parts.into_iter().flatten()) == entries);
        }
        assert!(split([("a".to_owned(), vec![0; MOST_PARTS * MAX_BYTES + 1])].into()).is_err());
    }

    fn decode_files(files: &[(&str, &str)]) -> Result<Manifests, Error> {
        let packed = files.iter().map(|(name, text)| (name.to_string(), pack(text.as_bytes()).unwrap()));
        decode(&keyed(packed.collect()), true, |json| serde_json::from_str(json))
    }

    #[test]
    fn every_object_of_every_file_comes_back() {
        let manifests = decode_files(&[
            ("._a.yaml", "\0\u{5}"),
            ("README", "Read: this: first"),
            ("a b.yaml", "\u{feff}kind: One\r\ndata: {version: 1.10}\r\n"),
            ("a:b.yaml", "kind: Two\n---\n---\nkind: Three\n"),
            ("c.json", r#"{"kind": "List", "items": [{"kind": "Four"}, {"kind": "Five"}]}"#),
            ("d", "kind: Six"),
            ("kustomization.yaml", "kind: Kustomization"),
        ])
        .unwrap();
        let kinds: Vec<_> = manifests.objects.iter().map(|object| object["kind"].as_str().unwrap()).collect();
        assert_eq!(kinds, ["One", "Two", "Three", "Four", "Five", "Six"]);
        assert_eq!(manifests.objects[0]["data"]["version"], "1.10");
        assert_eq!(manifests.warnings.len(), 2);
        assert!(manifests.warnings[1].starts_with("the file README is left out"), "{:?}", manifests.warnings);
    }

    #[test]
    fn a_manifest_that_cannot_be_read_refuses_the_bundle_by_its_name() {
        let variables = |count| format!(r#"{{"kind": "CSV", "env": [{}{{}}]}}"#, r#"{"name":"A"},"#.repeat(count));
        let cases = [
            ("extra.yaml", "kind: One\n---\nkind: a: b\n".to_owned(), "extra.yaml:3: invalid YAML"),
            ("extra", "kind: One\n---\nkind: a: b\n".to_owned(), "extra:3: invalid YAML"),
            ("csv.json", variables(40_000), "csv.json:1: the bundle has more than 100000 values"),
            ("csv.json", variables(100_000), "csv.json:1: past the limit of 250000 values"),
            ("map.json", format!(r#"{{"data": "{}"}}"#, "x".repeat(3 << 20)), "map.json:1: this object is larger"),
        ];
        for (name, text, start) in cases {
            let error = decode_files(&[(name, &text)]).unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
    }

    #[test]
    fn a_file_with_a_secret_is_taken_whole_even_if_it_was_cut() {
        let packed = |text: &str| pack(text.as_bytes()).unwrap();
        let mixed = packed("kind: ConfigMap\n---\nkind: Secret\n");
        let mention = packed("kind: ClusterServiceVersion\nresources: [{kind: Secret}]\n");
        let (start, end) = mixed.split_at(8);
        let mut parts = [
            BTreeMap::from([("a.yaml".into(), mention.clone()), ("b.yaml".into(), start.to_vec())]),
            BTreeMap::from([("b.yaml".into(), end.to_vec())]),
        ];
        assert_eq!(
            take_secret_files(&mut parts, |json| serde_json::from_str(json)),
            BTreeMap::from([("b.yaml".into(), mixed.clone())])
        );
        let left = join(parts.into_iter().flatten());
        assert_eq!(left, BTreeMap::from([("a.yaml".into(), mention), ("b.yaml".into(), Vec::new())]));
    }
}
