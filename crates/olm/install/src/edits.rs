//! Keeps what admins have changed in a bundle's objects, as a three-way merge does.
//!
//! | The live value | The bundle's value | Result |
//! |---|---|---|
//! | as installed | any | the bundle's |
//! | edited or removed | as before | the edit stays |
//! | edited | changed | the edit stays, with a warning |
//!
//! What the previous bundle had is known from a [`Record`] on the object, and who set a live value from its
//! `managedFields`. Both are needed, since a live value also differs from the bundle's when the API server has added
//! defaults to it. An object that upstream has installed has no record: an edit to it stays, with a warning.

use std::collections::{BTreeMap, BTreeSet};

use olm_api::{hash, names};
use serde_json::{Map, Value, json};

use crate::object::Object;
use crate::refusal::Warning;

/// The annotation that holds a [`Record`].
pub(crate) const RECORD: &str = "steward.dev/bundle-values";

/// The field managers of the command line, the catalog operator and the CSV controller. Their writes are no edits.
const INSTALLERS: [&str; 3] = [crate::FIELD_MANAGER, crate::PLAN_MANAGER, "olm"];
/// How the labels and annotations start that are OLM's or ours, and that no edit may change.
const MARKS: [&str; 4] = ["olm.", names::COMPONENT_LABEL_PREFIX, "operatorframework.io/", "steward.dev/"];
/// Below this depth, a field is compared as a whole.
const DEPTH: usize = 8;
const DIGEST_LENGTH: usize = 10;
/// A record of this many digests takes 55 kB of the 256 KiB that an object's annotations may have.
const MOST_DIGESTS: usize = 5_000;

/// A digest of each field that a bundle set, made from its path and its value. It reveals nothing of a Secret that the
/// bundle does not.
pub(crate) struct Record(BTreeSet<String>);

impl Record {
    pub fn of(live: &Object) -> Option<Self> {
        live.annotations().get(RECORD).map(|list| Self(list.split(',').map(str::to_owned).collect()))
    }

    pub fn has(&self, path: &[String], value: &Value) -> bool {
        self.0.contains(&digest(path, value))
    }
}

pub(crate) fn digest(path: &[String], value: &Value) -> String {
    let mut field = json!([path, value]);
    field.sort_all_objects();
    hash::base62_sha224(field.to_string()).chars().take(DIGEST_LENGTH).collect()
}

/// Records on a rendered object the values that the bundle sets. An object with too many fields gets an empty record,
/// and then every field counts as changed.
pub(crate) fn record(object: &mut Object) {
    fn collect(fields: &Value, path: &mut Vec<String>, digests: &mut BTreeSet<String>) {
        for (key, value) in fields.as_object().into_iter().flatten() {
            path.push(key.clone());
            digests.insert(digest(path, value));
            if path.len() < DEPTH {
                collect(value, path, digests);
            }
            path.pop();
        }
    }
    let mut digests = BTreeSet::new();
    collect(&editable(object), &mut Vec::new(), &mut digests);
    if digests.len() > MOST_DIGESTS {
        digests.clear();
    }
    object.annotations_mut().insert(RECORD.into(), Vec::from_iter(digests).join(","));
}

/// Puts into a rendered object those edits of the live object that are to stay.
pub(crate) fn keep(object: &mut Object, live: &Object, warnings: &mut Vec<Warning>) {
    let mut merge = Merge { live, record: Record::of(live), path: Vec::new(), warnings };
    let Value::Object(mut merged) = editable(object) else { return };
    merge.fields(&mut merged, &editable(live), &edited_fields(live));

    let metadata = merged.remove("metadata").unwrap_or_default();
    let replace = |entries: &mut BTreeMap<String, String>, merged: &Value| {
        entries.retain(|key, _| is_mark(key));
        for (key, value) in merged.as_object().into_iter().flatten() {
            entries.insert(key.clone(), value.as_str().unwrap_or_default().to_owned());
        }
    };
    replace(object.labels_mut(), &metadata["labels"]);
    replace(object.annotations_mut(), &metadata["annotations"]);
    object.data = Value::Object(merged);
}

/// The sets of fields, in the notation of `managedFields`, that anybody but an installer has set.
pub(crate) fn edited_fields(live: &Object) -> Vec<&Value> {
    let entries = live.metadata.managed_fields.iter().flatten();
    let (installers, editors): (Vec<_>, Vec<_>) =
        entries.partition(|entry| INSTALLERS.contains(&entry.manager.as_deref().unwrap_or_default()));
    // After a restore from a backup, the tool has set every field. Only a record can then tell an edit.
    if installers.is_empty() && Record::of(live).is_none() {
        return Vec::new();
    }
    editors.into_iter().filter_map(|entry| Some(&entry.fields_v1.as_ref()?.0)).collect()
}

/// Whether somebody has changed the data of a ConfigMap or a Secret.
pub(crate) fn has_edited_data(live: &Object) -> bool {
    let edited = edited_fields(live);
    // Whoever has created the object owns the map itself, under the key ".", even after an installer has set every
    // entry.
    let has_an_entry = |set: &&Value| set.as_object().is_some_and(|set| set.keys().any(|key| key != "."));
    ["data", "binaryData", "stringData"].iter().any(|key| within(&edited, key).iter().any(has_an_entry))
}

/// The parts of `managedFields` sets that are about one field.
pub(crate) fn within<'a>(sets: &[&'a Value], key: &str) -> Vec<&'a Value> {
    sets.iter().filter_map(|set| set.get(format!("f:{key}"))).collect()
}

fn is_mark(key: &str) -> bool {
    MARKS.iter().any(|prefix| key.starts_with(prefix))
}

/// All of an object that is the bundle's to give and an admin's to change.
fn editable(object: &Object) -> Value {
    let unmarked = |entries: &BTreeMap<String, String>| -> Map<String, Value> {
        entries.iter().filter(|(key, _)| !is_mark(key)).map(|(key, value)| (key.clone(), json!(value))).collect()
    };
    let mut fields = object.data.as_object().cloned().unwrap_or_default();
    let metadata = json!({"labels": unmarked(object.labels()), "annotations": unmarked(object.annotations())});
    fields.insert("metadata".into(), metadata);
    Value::Object(fields)
}

struct Merge<'a> {
    live: &'a Object,
    record: Option<Record>,
    path: Vec<String>,
    warnings: &'a mut Vec<Warning>,
}

impl Merge<'_> {
    fn fields(&mut self, wanted: &mut Map<String, Value>, live: &Value, edited: &[&Value]) {
        wanted.retain(|key, value| {
            self.path.push(key.clone());
            let mut edited_here = within(edited, key);
            if self.path == ["data"] {
                // Whoever applies a Secret's `stringData` on the server is listed for that, and not for its `data`.
                edited_here.extend(within(edited, "stringData"));
            }
            let is_wanted = self.field(value, &live[key], &edited_here);
            self.path.pop();
            is_wanted
        });
    }

    /// Merges one field, and returns whether the field is still to be written.
    fn field(&mut self, wanted: &mut Value, live: &Value, edited: &[&Value]) -> bool {
        let was_installed = |value: &Value| self.record.as_ref().is_some_and(|it| it.has(&self.path, value));
        if wanted == live {
            return true;
        }
        if live.is_null() && was_installed(wanted) {
            return false;
        }
        // The API server lists no parts of a map that it replaces as a whole, such as a selector.
        let is_atomic = self.path[0] != "metadata" && edited.iter().any(|set| **set == json!({}));
        if let Value::Object(fields) = wanted
            && !is_atomic
            && self.path.len() < DEPTH
        {
            self.fields(fields, live, edited);
            return true;
        }
        if edited.is_empty() || live.is_null() || was_installed(live) {
            return true;
        }
        if self.record.is_none() {
            self.warnings.push(Warning::EditKept(self.live.id(), self.path.clone()));
        } else if !was_installed(wanted) {
            self.warnings.push(Warning::EditClashes(self.live.id(), self.path.clone()));
        }
        *wanted = live.clone();
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::object;

    /// The `spec` to write and the warnings, when `old` was installed, became `live` through an edit of the fields in
    /// `edited`, and is upgraded to `new`.
    fn merged(old: Option<Value>, live: Value, edited: Value, new: Value) -> (Value, Vec<&'static str>) {
        let with_spec = |spec| object(json!({"metadata": {"name": "n"}, "spec": spec}));
        let managers = json!([{"manager": "olm-cli"}, {"manager": "kubectl", "fieldsV1": {"f:spec": edited}}]);
        let mut live = object(json!({"metadata": {"name": "n", "managedFields": managers}, "spec": live}));
        if let Some(mut old) = old.map(with_spec) {
            record(&mut old);
            live.metadata.annotations = old.metadata.annotations;
        }
        let mut new = with_spec(new);
        let mut warnings = Vec::new();
        keep(&mut new, &live, &mut warnings);
        let name = |it: &Warning| if matches!(it, Warning::EditKept(..)) { "kept" } else { "clash" };
        (new.data["spec"].take(), warnings.iter().map(name).collect())
    }

    #[test]
    fn an_edit_stays_and_a_clash_with_the_bundle_is_reported() {
        let a = json!({"f:a": {}});
        let other = json!({"f:other": {}});
        // The old bundle's value, the live one, what was edited and the new bundle's value; then the outcome.
        let cases = [
            (Some(json!(1)), json!(1), &other, json!(2), json!(2), None),
            (Some(json!(1)), json!(9), &a, json!(1), json!(9), None),
            (Some(json!(1)), json!(9), &a, json!(2), json!(9), Some("clash")),
            (Some(json!(1)), json!(2), &a, json!(2), json!(2), None),
            // Edited and put back.
            (Some(json!(1)), json!(1), &a, json!(2), json!(2), None),
            // Removed.
            (Some(json!(1)), Value::Null, &other, json!(1), Value::Null, None),
            (Some(json!(1)), Value::Null, &other, json!(2), json!(2), None),
            // Filled in by the API server.
            (Some(json!([{"p": 1}])), json!([{"p": 1, "d": 0}]), &other, json!([{"p": 2}]), json!([{"p": 2}]), None),
            // A list, and a map that is replaced as a whole.
            (Some(json!([1])), json!([1, 9]), &a, json!([1]), json!([1, 9]), None),
            (Some(json!({"x": 1})), json!({"x": 1, "y": 9}), &a, json!({"x": 1}), json!({"x": 1, "y": 9}), None),
            // No record.
            (None, json!(9), &a, json!(1), json!(9), Some("kept")),
            (None, json!(1), &other, json!(2), json!(2), None),
        ];
        for (old, live, edited, new, expected, warning) in cases {
            let case = format!("{old:?} {live} {edited} {new}");
            // The neighbour always changes, and must not be held back.
            let spec = |a, b| json!({"a": a, "b": b});
            let (result, warnings) = merged(old.map(|a| spec(a, 1)), spec(live, 1), edited.clone(), spec(new, 2));
            assert_eq!((&result["a"], &result["b"]), (&expected, &json!(2)), "{case}");
            assert_eq!(warnings, Vec::from_iter(warning), "{case}");
        }
    }

    #[test]
    fn an_edited_label_stays_but_a_mark_of_ours_is_put_back() {
        let mut new = object(json!({"metadata": {"labels": {"team": "a", "olm.managed": "true"}}}));
        record(&mut new);
        let edited = json!({"f:metadata": {"f:labels": {"f:team": {}, "f:olm.managed": {}}}});
        let live = object(json!({"metadata": {
            "labels": {"team": "b", "olm.managed": "no"},
            "annotations": new.annotations(),
            "managedFields": [{"manager": "kubectl", "fieldsV1": edited}],
        }}));
        keep(&mut new, &live, &mut Vec::new());
        assert_eq!(json!(new.labels()), json!({"team": "b", "olm.managed": "true"}));
        assert_eq!(new.annotations(), live.annotations());
    }

    #[test]
    fn the_record_is_stored_in_a_form_that_later_releases_must_read() {
        let mut map = object(json!({"metadata": {}, "data": {"a": "b"}}));
        record(&mut map);
        assert_eq!(map.annotations()[RECORD], "9hwVxS3ACQ,9mVr4YhWTj,aUgzwqsk8Z,aeNLJzW1di,bdkSyjHyBq");

        let many: Map<_, _> = (0..MOST_DIGESTS).map(|key| (key.to_string(), json!(""))).collect();
        let mut map = object(json!({"metadata": {}, "data": many}));
        record(&mut map);
        assert_eq!(map.annotations()[RECORD], "");
    }
}
