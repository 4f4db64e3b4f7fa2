//! Files of Kubernetes objects.

use std::io::Read;

use olm_documents::{Invalid, MAX_VALUES, Stream, Texts, count_values};
use serde_json::Value;

use crate::Error;

/// The keys and values of a whole file, which may list all CSVs of a namespace.
const FILE_VALUES: usize = 2_000_000;

/// What is text in the objects of a bundle, in Subscriptions, and in the packages of a ConfigMap.
pub(crate) const TEXTS: Texts = Texts::new(&[
    "metadata.name",
    "metadata.namespace",
    "metadata.annotations.*",
    "metadata.labels.*",
    "annotations.*",
    "data.*",
    "stringData.*",
    "spec.name",
    "spec.channel",
    "spec.source",
    "spec.sourceNamespace",
    "spec.version",
    "spec.release",
    "spec.minKubeVersion",
    "spec.maturity",
    "spec.keywords",
    "spec.install.spec.deployments.label.*",
    "spec.install.spec.deployments.spec.selector.matchLabels.*",
    "spec.install.spec.deployments.spec.template.metadata.*.*",
    "spec.install.spec.deployments.spec.template.spec.nodeSelector.*",
    "spec.install.spec.deployments.spec.template.spec.*.args",
    "spec.install.spec.deployments.spec.template.spec.*.command",
    "spec.install.spec.deployments.spec.template.spec.*.env.value",
    "packageName",
    "defaultChannel",
    "channels.*",
]);

/// Reads a file of Kubernetes objects as people save it: JSON or YAML, with any number of documents.
pub fn documents(name: &str, file: impl Read) -> Result<Vec<Value>, Error> {
    let mut objects = Vec::new();
    let mut values = 0;
    for_each_document(name, file, FILE_VALUES, |json| {
        values += count_values(json);
        if values > FILE_VALUES {
            return Err(format!("past the limit of {FILE_VALUES} values in a file"));
        }
        objects.push(serde_json::from_str(json).map_err(|error| error.to_string())?);
        Ok(())
    })?;
    Ok(objects)
}

/// Gives each document that is not empty to `visit`, as JSON. An error has the file's name and the line.
pub(crate) fn for_each_document(
    name: &str,
    file: impl Read,
    max_values: usize,
    mut visit: impl FnMut(&str) -> Result<(), String>,
) -> Result<(), Error> {
    let unreadable = |source| Error::Read { path: name.to_owned(), source };
    let malformed = |invalid: Invalid| Error::Malformed(format!("{name}:{invalid}"));
    let mut stream = Stream::new(file, max_values);
    while let Some(document) = stream.next_document().map_err(unreadable)? {
        let json = document.json(TEXTS).map_err(malformed)?;
        if json.text != "null" {
            visit(&json.text).map_err(|message| malformed(Invalid { line: document.line(), message }))?;
        }
    }
    Ok(())
}

/// The items of a list. A value of another type has no items.
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// One Kubernetes object, or a list of them, from a text that may be YAML or JSON.
pub(crate) fn as_json(text: &str) -> Result<String, Invalid> {
    Ok(olm_documents::Document::from_yaml(text, MAX_VALUES).json(TEXTS)?.text.into_owned())
}
