//! Laying what we want over a live object, taking back what we once set, and keeping what others added.
//!
//! This is what server-side apply does. We do it here because apply refuses specs that published bundles have (a
//! repeated port, a field that this server does not know) and trips over defaults, as on a change to `Recreate`.

use serde_json::{Map, Value};

use super::{Fingerprint, descend, identity};

/// Who owns one place in an object: the matching nodes of its `managedFields`.
#[derive(Clone, Default)]
pub(crate) struct Owners<'a> {
    ours: Vec<&'a Value>,
    theirs: Vec<&'a Value>,
    /// The object records no owners at all.
    untracked: bool,
}

impl<'a> Owners<'a> {
    /// `is_ours` is asked of each entry of `managedFields`.
    pub fn of(object: &'a Value, is_ours: impl Fn(&Value) -> bool) -> Self {
        let entries = object["metadata"]["managedFields"].as_array().map_or(&[][..], Vec::as_slice);
        let side = |ours| entries.iter().filter(|entry| is_ours(entry) == ours).map(|e| &e["fieldsV1"]).collect();
        Self { ours: side(true), theirs: side(false), untracked: entries.is_empty() }
    }

    fn child(&self, pick: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        let side = |nodes: &[&'a Value]| nodes.iter().copied().filter_map(&pick).collect();
        Self { ours: side(&self.ours), theirs: side(&self.theirs), untracked: self.untracked }
    }

    pub fn field(&self, name: &str) -> Self {
        let key = format!("f:{name}");
        self.child(|node| node.get(&key))
    }

    fn item(&self, item: &Value) -> Self {
        let names_it = |key: &str| {
            let keys = key.strip_prefix("k:").and_then(|keys| serde_json::from_str::<Map<_, _>>(keys).ok());
            keys.is_some_and(|keys| keys.iter().all(|(field, value)| item[field] == *value))
        };
        self.child(|node| node.as_object()?.iter().find(|(key, _)| names_it(key)).map(|(_, child)| child))
    }

    pub fn is_theirs(&self) -> bool {
        !self.theirs.is_empty()
    }

    /// Whether we own the field as one piece, with no parts that could have other owners.
    fn is_atom_of_ours(&self) -> bool {
        let is_leaf = |node: &&Value| node.as_object().is_some_and(Map::is_empty);
        self.untracked || (!self.is_theirs() && !self.ours.is_empty() && self.ours.iter().all(is_leaf))
    }

    fn was_made_by_us(&self) -> bool {
        self.ours.iter().any(|node| node.get(".").is_some())
    }

    /// Whether `live` holds a value that we wrote at any of `paths`.
    pub fn any_written_by_us(&self, live: &Value, paths: &[String]) -> bool {
        self.written(&mut String::new(), "", live, paths)
    }

    fn written(&self, path: &mut String, field: &str, live: &Value, paths: &[String]) -> bool {
        if self.ours.is_empty() || !paths.iter().any(|wanted| is_under(wanted, path)) {
            return false;
        }
        match live {
            _ if self.is_atom_of_ours() => true,
            Value::Object(fields) => fields.iter().any(|(name, value)| {
                descend(path, &[".", name], |path| self.field(name).written(path, name, value, paths))
            }),
            Value::Array(items) => items.iter().any(|item| {
                let key = identity(field, item).unwrap_or_default();
                descend(path, &["[", &key, "]"], |path| self.item(item).written(path, field, item, paths))
            }),
            _ => false,
        }
    }

    /// What is left of `live` once our part is taken out.
    fn prune(&self, live: &Value) -> Option<Value> {
        if self.is_atom_of_ours() || (self.was_made_by_us() && !self.is_theirs()) {
            return None;
        }
        match live {
            _ if self.ours.is_empty() => Some(live.clone()),
            Value::Object(fields) => {
                let left = fields.iter().filter_map(|(name, v)| Some((name.clone(), self.field(name).prune(v)?)));
                Some(left.collect::<Map<_, _>>()).filter(|left| !left.is_empty()).map(Value::Object)
            }
            Value::Array(items) => Some(items.iter().filter(|item| self.keeps(item)).cloned().collect()),
            _ => Some(live.clone()),
        }
    }

    /// Whether a list item belongs to someone else, and so stays. An item of ours is removed whole, since fields that
    /// others set inside the item mean nothing alone.
    fn keeps(&self, item: &Value) -> bool {
        // An item that has no parts of its own, such as a pull secret, is recorded as a leaf and has no `.` entry.
        let owners = self.item(item);
        !self.untracked && !owners.was_made_by_us() && !owners.is_atom_of_ours()
    }
}

fn is_under(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// One merge.
pub(crate) struct Merge<'a> {
    /// Paths at which the live value stays, or stays absent, whatever we want.
    pub kept: &'a [String],
}

impl Merge<'_> {
    pub fn apply(&self, wanted: &Value, live: &Value, owners: &Owners<'_>) -> Value {
        self.value(&mut String::new(), "", wanted, Some(live), owners).unwrap_or_default()
    }

    fn value(
        &self,
        path: &mut String,
        field: &str,
        wanted: &Value,
        live: Option<&Value>,
        owners: &Owners<'_>,
    ) -> Option<Value> {
        let holds_kept = self.kept.iter().any(|kept| is_under(kept, path));
        match (wanted, live) {
            // An item of these lists has one source or another, so two of them cannot be blended.
            (Value::Object(_), _) if matches!(field, "env" | "volumes") && !holds_kept => Some(wanted.clone()),
            (Value::Object(_), _) if owners.is_atom_of_ours() && !holds_kept => Some(wanted.clone()),
            (Value::Object(wanted), Some(Value::Object(live))) => Some(self.object(path, wanted, live, owners)),
            (Value::Array(wanted), Some(Value::Array(live)))
                if wanted.iter().all(|i| identity(field, i).is_some()) && is_keyed(field, live) =>
            {
                Some(self.list(path, field, wanted, live, owners))
            }
            _ if holds_kept => live.cloned(),
            (Value::Null, Some(live)) => owners.prune(live),
            // A list without keys has a single owner. If someone else has taken the list over, keep their list as long
            // as it contains our items.
            (Value::Array(_), Some(live)) if owners.is_theirs() && Fingerprint::of(live).lacks(wanted).is_empty() => {
                Some(live.clone())
            }
            _ => Some(wanted.clone()),
        }
    }

    fn object(
        &self,
        path: &mut String,
        wanted: &Map<String, Value>,
        live: &Map<String, Value>,
        owners: &Owners<'_>,
    ) -> Value {
        let unwanted = live.iter().filter(|(name, _)| !wanted.contains_key(*name));
        let mut merged: Map<_, _> =
            unwanted.filter_map(|(name, value)| Some((name.clone(), owners.field(name).prune(value)?))).collect();
        for (name, value) in wanted {
            let value =
                descend(path, &[".", name], |p| self.value(p, name, value, live.get(name), &owners.field(name)));
            merged.extend(value.map(|value| (name.clone(), value)));
        }
        Value::Object(merged)
    }

    /// Our items keep our order, and those of others their places, so that an idle merge changes no pod template.
    fn list(&self, path: &mut String, field: &str, wanted: &[Value], live: &[Value], owners: &Owners<'_>) -> Value {
        let mut merged = Vec::new();
        for item in wanted {
            let key = identity(field, item);
            let twin = live.iter().find(|other| identity(field, other) == key);
            let owners = twin.map(|twin| owners.item(twin)).unwrap_or_default();
            let key = key.unwrap_or_default();
            merged.extend(descend(path, &["[", &key, "]"], |path| self.value(path, field, item, twin, &owners)));
        }
        for (at, item) in live.iter().enumerate() {
            if owners.keeps(item) && !wanted.iter().any(|ours| identity(field, ours) == identity(field, item)) {
                merged.insert(at.min(merged.len()), item.clone());
            }
        }
        Value::Array(merged)
    }
}

fn is_keyed(field: &str, items: &[Value]) -> bool {
    !items.is_empty() && items.iter().all(|item| identity(field, item).is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A pod spec that we made, to which `kubectl` added a variable and a toleration and changed the image, and to
    /// which admission, which owns nothing, added a sidecar.
    fn live() -> Value {
        let ours = json!({"f:dnsPolicy": {}, "f:nodeSelector": {}, "f:containers": {r#"k:{"name":"app"}"#: {
            ".": {}, "f:name": {}, "f:args": {},
            "f:env": {".": {}, r#"k:{"name":"OLD"}"#: {".": {}, "f:name": {}, "f:value": {}}}}}});
        let theirs = json!({"f:tolerations": {}, "f:containers": {r#"k:{"name":"app"}"#: {
            "f:image": {}, "f:env": {r#"k:{"name":"THEIRS"}"#: {".": {}, "f:name": {}}}}}});
        json!({
            "metadata": {"managedFields": [{"manager": "us", "fieldsV1": ours}, {"manager": "kubectl", "fieldsV1": theirs}]},
            "dnsPolicy": "ClusterFirst",
            "nodeSelector": {"a": "1", "b": "2"},
            "tolerations": [{"key": "ours"}, {"key": "theirs"}],
            "containers": [
                {"name": "sidecar"},
                {"name": "app", "image": "edited", "args": ["old"], "env": [{"name": "OLD", "value": "1"}, {"name": "THEIRS"}]},
            ],
        })
    }

    fn merged(wanted: &Value, kept: &[String]) -> Value {
        let live = live();
        let mut merged = Merge { kept }.apply(wanted, &live, &Owners::of(&live, |entry| entry["manager"] == "us"));
        merged.as_object_mut().unwrap().remove("metadata");
        merged
    }

    #[test]
    fn ours_is_set_or_taken_back_and_theirs_survives() {
        let wanted = json!({"nodeSelector": {"a": "1"}, "tolerations": [{"key": "ours"}], "containers": [{"name": "app", "image": "new"}]});
        let expected = json!({
            "nodeSelector": {"a": "1"},
            "tolerations": [{"key": "ours"}, {"key": "theirs"}],
            "containers": [{"name": "sidecar"}, {"name": "app", "image": "new", "env": [{"name": "THEIRS"}]}],
        });
        assert_eq!(merged(&wanted, &[]), expected);
    }

    #[test]
    fn kept_edits_stay_whether_changed_or_removed() {
        let wanted = json!({"containers": [{"name": "app", "image": "new", "args": ["new"], "env": [{"name": "GONE", "value": "1"}]}]});
        let kept = [".containers[app].image", ".containers[app].env[GONE].name", ".containers[app].env[GONE].value"];
        let app = &merged(&wanted, &kept.map(String::from))["containers"][1];
        assert_eq!(*app, json!({"name": "app", "image": "edited", "args": ["new"], "env": [{"name": "THEIRS"}]}));
    }

    #[test]
    fn a_value_that_we_wrote_is_told_from_an_edit() {
        let live = live();
        let owners = Owners::of(&live, |entry| entry["manager"] == "us");
        for (path, ours) in [
            (".containers[app].image", false),
            (".containers[app].args", true),
            (".nodeSelector.a", true),
            (".hostname", false),
        ] {
            assert_eq!(owners.any_written_by_us(&live, &[path.into()]), ours, "{path}");
        }
    }
}
