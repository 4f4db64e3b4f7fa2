//! What an upgrade changes in a CRD.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Differences, Topic};
use crate::{object::Object, schema};

/// How many added or removed fields are named for one version.
const NAMED_FIELDS: usize = 5;
/// The deepest field that is compared. Pod templates inside a custom resource end above this depth.
const DEPTH: usize = 24;

impl Differences {
    pub(super) fn crd(&mut self, old: Option<&Object>, new: &Object) {
        let crd = new.name();
        let Some(old) = old else { return self.push(Topic::Crd, format!("adds the CRD {crd}")) };
        let before = versions_by_name(old);
        let after = versions_by_name(new);
        let describe = |name: &&str| format!("version {name} of {crd}");
        let names_before = before.keys().map(describe).collect();
        let names_after = after.keys().map(describe).collect();
        self.sets(Topic::Crd, ["adds", "removes"], &names_before, &names_after);

        let scope = new.text("/spec/scope");
        if old.text("/spec/scope") != scope {
            self.push(Topic::Crd, format!("changes the scope of {crd} to {scope}"));
        }
        for (name, version) in after {
            match before.get(name) {
                Some(old_version) => self.crd_version(crd, name, old_version, version),
                None if version["storage"] == true => {
                    let text = format!(
                        "stores {crd} as {name}, which the installed version lacks, so it cannot be rolled back"
                    );
                    self.push(Topic::Rollback, text);
                }
                None => {}
            }
        }
    }

    fn crd_version(&mut self, crd: &str, name: &str, old: &Value, new: &Value) {
        if new["storage"] == true && old["storage"] != true {
            self.push(Topic::Crd, format!("stores {crd} as {name}"));
        }
        let was_served = old["served"] == true;
        let is_served = new["served"] == true;
        if is_served != was_served {
            let verb = if is_served { "serves" } else { "no longer serves" };
            self.push(Topic::Crd, format!("{verb} version {name} of {crd}"));
        }
        if schema::is_same(&old["schema"], &new["schema"], schema::Descriptions::Ignore) {
            return;
        }
        let before = field_paths(&schema::unfold(&old["schema"]), "", DEPTH);
        let after = field_paths(&schema::unfold(&new["schema"]), "", DEPTH);
        if before == after {
            self.push(Topic::Crd, format!("changes the validation or the defaults of {crd} {name}"));
        }
        if let Some(fields) = describe_fields_beyond(&after, &before) {
            self.push(Topic::Crd, format!("adds to {crd} {name}: {fields}"));
        }
        if let Some(fields) = describe_fields_beyond(&before, &after) {
            self.push(Topic::Crd, format!("removes from {crd} {name}: {fields}"));
        }
    }
}

fn versions_by_name(crd: &Object) -> BTreeMap<&str, &Value> {
    crd.items("/spec/versions").iter().map(|version| (version["name"].as_str().unwrap_or_default(), version)).collect()
}

/// Names the first few `paths` that `others` lack. The fields inside such a field go without saying.
fn describe_fields_beyond(paths: &BTreeSet<String>, others: &BTreeSet<String>) -> Option<String> {
    let mut outermost = Vec::new();
    for path in paths.difference(others) {
        let parent = path.rsplit_once('.').map_or("", |(parent, _)| parent);
        if parent.is_empty() || others.contains(parent) {
            outermost.push(path.as_str());
        }
    }
    if outermost.is_empty() {
        return None;
    }
    let unnamed = outermost.len().saturating_sub(NAMED_FIELDS);
    outermost.truncate(NAMED_FIELDS);
    let named = outermost.join(", ");
    Some(if unnamed > 0 { format!("{named} and {unnamed} more fields") } else { named })
}

/// The paths of all fields that a schema names.
fn field_paths(schema: &Value, path: &str, depth: usize) -> BTreeSet<String> {
    let Some(depth) = depth.checked_sub(1) else { return BTreeSet::new() };
    let mut all = schema.get("items").map(|items| field_paths(items, path, depth)).unwrap_or_default();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        all.extend(field_paths(field, &path, depth));
        all.insert(path);
    }
    all
}
