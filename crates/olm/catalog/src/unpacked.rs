//! A bundle as a ConfigMap holds it once it has been unpacked: one entry for each file of its manifests.

use std::collections::BTreeMap;
use std::io::{self, Read};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;

use crate::Error;

/// The annotation that says how the entries are encoded. Without it they are plain text.
pub const ENCODING: &str = "olm.contentEncoding";
/// Its one value.
pub const GZIP_BASE64: &str = "gzip+base64";
/// The annotation that names the bundle's image. It is written together with the content.
pub const SOURCE_IMAGE: &str = "olm.sourceImage";
/// The annotation that says over how many ConfigMaps a bundle is spread, if one will not do.
pub const PARTS: &str = "steward.dev/parts";
/// The most ConfigMaps that one bundle takes.
pub const MOST_PARTS: usize = 16;
/// The most that one ConfigMap holds.
pub const MAX_BYTES: usize = 1 << 20;
/// The most that a bundle's files may come to. The largest published bundles have a tenth of it.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

/// The content of one file as an entry holds it.
pub fn pack(mut file: impl Read) -> io::Result<Vec<u8>> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    io::copy(&mut file, &mut packed)?;
    Ok(STANDARD.encode(packed.finish()?).into_bytes())
}

/// The entries for packed files, which are given by their names.
pub fn keyed(files: BTreeMap<String, Vec<u8>>) -> BTreeMap<String, Vec<u8>> {
    let mut entries = BTreeMap::new();
    for (name, packed) in files {
        let mut key = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "-");
        // Two names can come to one key, and neither file may be lost.
        while entries.contains_key(&key) {
            key.push('_');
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

/// The name of a bundle's ConfigMap with this index. The first has the bundle's own name.
pub fn part_name(name: &str, index: usize) -> String {
    if index == 0 { name.to_owned() } else { format!("{name}-{index}") }
}

/// Spreads entries over as few ConfigMaps as will hold them. Those of the later ones continue an entry that was cut,
/// under the same key, so [`join`] puts them together again.
pub fn split(entries: BTreeMap<String, Vec<u8>>) -> Result<Vec<BTreeMap<String, Vec<u8>>>, Error> {
    let (mut parts, mut part, mut room) = (Vec::new(), BTreeMap::new(), MAX_BYTES);
    for (key, mut rest) in entries {
        while rest.len() > room {
            let tail = rest.split_off(room);
            part.insert(key.clone(), std::mem::replace(&mut rest, tail));
            parts.push(std::mem::take(&mut part));
            room = MAX_BYTES;
            if parts.len() == MOST_PARTS {
                return Err(Error::TooLarge(format!("the bundle has more than {MOST_PARTS} MiB when compressed")));
            }
        }
        room -= rest.len();
        part.insert(key, rest);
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

/// What a bundle's files hold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Manifests {
    /// The first object of each file, in the order of the keys.
    pub objects: Vec<Value>,
    /// What is left out, as upstream leaves it out: later documents, and files that do not decode.
    pub warnings: Vec<String>,
}

/// Reads the entries of a ConfigMap. `is_encoded` says whether it has the annotation [`ENCODING`], and `parse` reads
/// each document from its JSON.
pub fn decode(
    entries: &BTreeMap<String, Vec<u8>>,
    is_encoded: bool,
    parse: fn(&str) -> serde_json::Result<Value>,
) -> Result<Manifests, Error> {
    let (mut manifests, mut room) = (Manifests::default(), MAX_UNPACKED_BYTES);
    for (key, entry) in entries {
        let mut content = Vec::new();
        if is_encoded {
            let broken = |cause: &dyn std::fmt::Display| Error::Malformed(format!("{key} cannot be unpacked: {cause}"));
            let packed = STANDARD.decode(entry).map_err(|error| broken(&error))?;
            GzDecoder::new(&packed[..]).take(room + 1).read_to_end(&mut content).map_err(|error| broken(&error))?;
            let too_large = || Error::TooLarge(format!("the bundle has more than {} MiB", MAX_UNPACKED_BYTES >> 20));
            room = room.checked_sub(content.len() as u64).ok_or_else(too_large)?;
        }
        let mut documents =
            match crate::stream::documents_as(key, if is_encoded { &content[..] } else { &entry[..] }, parse) {
                Ok(documents) => documents.into_iter(),
                Err(error) => {
                    manifests.warnings.push(format!("the file {key} is left out: {error}"));
                    continue;
                }
            };
        manifests.objects.extend(documents.next());
        if documents.len() > 0 {
            manifests.warnings.push(format!("only the first of the documents in the file {key} is installed"));
        }
    }
    Ok(manifests)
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

    #[test]
    fn files_come_back_and_what_is_left_out_is_said() {
        let files: [(&str, &[u8]); 4] = [
            ("a b.yaml", b"\xef\xbb\xbfkind: One\r\n"),
            ("a:b.yaml", b"kind: Two\n---\nkind: Hidden\n"),
            ("broken.yaml", b"kind: [\n"),
            ("c.json", br#"{"kind": "Three"}"#),
        ];
        let manifests =
            decode(&keyed(files.map(|(name, text)| (name.into(), pack(text).unwrap())).into()), true, |it| {
                serde_json::from_str(it)
            })
            .unwrap();
        let kinds: Vec<_> = manifests.objects.iter().map(|object| object["kind"].as_str().unwrap()).collect();
        assert_eq!(kinds, ["One", "Two", "Three"]);
        assert!(manifests.warnings[0].contains("only the first"), "{:?}", manifests.warnings);
        assert!(manifests.warnings[1].starts_with("the file broken.yaml is left out"), "{:?}", manifests.warnings);
    }
}
