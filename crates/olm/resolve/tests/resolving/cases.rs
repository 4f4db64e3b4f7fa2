//! Reads recorded questions and upstream's answers to them. The benchmark uses this file too.
//!
//! The folder has `community.jsonl.gz`, a real catalog, and files of cases with one JSON object on each line. A case has
//! a namespace, its objects, its catalogs (that one, or its own `blobs`), and each answer that upstream was seen to give.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use flate2::read::GzDecoder;
use olm_catalog::{Catalog, Keep, Reader};
use olm_resolve::{Request, Source, SourceId};
use serde_json::Value;

pub fn unpacked(path: &Path) -> Result<impl BufRead + use<>> {
    Ok(BufReader::new(GzDecoder::new(File::open(path).with_context(|| path.display().to_string())?)))
}

pub fn catalog(text: impl Read) -> Result<Arc<Catalog>> {
    let mut reader = Reader::new(Keep::Graph);
    reader.read("catalog.json", text)?;
    Ok(Arc::new(reader.finish()?))
}

pub fn read(path: &Path) -> Result<Vec<Value>> {
    unpacked(path)?.lines().map(|line| Ok(serde_json::from_str(&line?)?)).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn request(case: &Value, community: &Arc<Catalog>) -> Result<Request> {
    let mut request = Request::new(text(&case["namespace"]), text(&case["globalNamespace"]));
    for source in items(&case["catalogs"]) {
        let content = match source["blobs"].as_array() {
            Some(blobs) => catalog(blobs.iter().map(Value::to_string).collect::<String>().as_bytes())?,
            None => community.clone(),
        };
        request
            .sources
            .push(Source::new(SourceId::new(text(&source["namespace"]), text(&source["name"])), Ok(content)));
    }
    for object in items(&case["objects"]) {
        request.add_object(object)?;
    }
    Ok(request)
}
