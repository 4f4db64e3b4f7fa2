//! Comparing what we want of an object with what the API server holds.
//!
//! The server fills in defaults, drops zero values and rewrites quantities, and others add fields of their own. So
//! the test is never equality: it is whether each value that we want is there.

mod merge;
mod quantity;

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::merge::{Merge, Owners};

/// A hash that means something only inside this process.
pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The same for selectors that differ only in which empty parts they spell out.
pub(crate) fn selector_digest(selector: &Value) -> u64 {
    let selector = LabelSelector::deserialize(selector).unwrap_or_default();
    let expressions = selector.match_expressions.unwrap_or_default().into_iter();
    let expressions: Vec<_> = expressions.map(|e| (e.key, e.operator, e.values.unwrap_or_default())).collect();
    digest((selector.match_labels.unwrap_or_default(), expressions))
}

/// The values of a JSON document, at eight bytes each.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Fingerprint(Box<[(u32, u32)]>);

impl Fingerprint {
    pub fn of(document: &Value) -> Self {
        let mut leaves = Vec::new();
        walk(&mut String::new(), Place::ROOT, document, &mut |path, place, value| {
            leaves.push((digest(path) as u32, place.digest(value)));
        });
        leaves.sort_unstable();
        Self(leaves.into())
    }

    /// The paths at which the document does not hold what `wanted` does.
    pub fn lacks(&self, wanted: &Value) -> Vec<String> {
        let mut paths = Vec::new();
        walk(&mut String::new(), Place::ROOT, wanted, &mut |path, place, value| {
            let key = digest(path) as u32;
            let is_present = self.0.binary_search_by_key(&key, |(path, _)| *path).is_ok();
            let is_met = match place.defaulting(value) {
                Defaulting::Defaulted => true,
                Defaulting::Dropped if !is_present => true,
                _ => self.0.binary_search(&(key, place.digest(value))).is_ok(),
            };
            if !is_met {
                paths.push(path.to_owned());
            }
        });
        paths
    }
}

/// The names of a field and of its parent, which is all the schema that we need.
#[derive(Clone, Copy)]
struct Place<'a> {
    parent: &'a str,
    field: &'a str,
}

/// What the API server does with a value.
enum Defaulting {
    Kept,
    Dropped,
    Defaulted,
}

impl<'a> Place<'a> {
    const ROOT: Self = Self { parent: "", field: "" };

    fn child(self, field: &'a str) -> Self {
        Self { parent: self.field, field }
    }

    fn defaulting(self, value: &Value) -> Defaulting {
        let in_map = matches!(self.parent, "labels" | "annotations" | "nodeSelector" | "matchLabels");
        match (value, self.field) {
            (Value::Null, _) => Defaulting::Defaulted,
            _ if in_map => Defaulting::Kept,
            (Value::Array(items), _) if items.is_empty() => Defaulting::Dropped,
            (Value::String(text), "value") if text.is_empty() => Defaulting::Dropped,
            (Value::String(text), _) if text.is_empty() => Defaulting::Defaulted,
            (Value::Bool(false), "readOnly" | "hostNetwork" | "hostPID" | "hostIPC") => Defaulting::Dropped,
            (Value::Bool(false), "stdin" | "stdinOnce" | "tty" | "paused") => Defaulting::Dropped,
            (zero, "minReadySeconds" | "hostPort" | "initialDelaySeconds") if *zero == 0 => Defaulting::Dropped,
            (zero, "timeoutSeconds" | "periodSeconds" | "successThreshold" | "failureThreshold") if *zero == 0 => {
                Defaulting::Defaulted
            }
            _ => Defaulting::Kept,
        }
    }

    fn digest(self, value: &Value) -> u32 {
        let is_quantity =
            matches!(self.parent, "limits" | "requests" | "overhead") || matches!(self.field, "sizeLimit" | "divisor");
        match is_quantity.then(|| quantity::in_thousandths(value)).flatten() {
            Some(amount) => digest(amount) as u32,
            None => digest(value) as u32,
        }
    }
}

/// What tells the items of a list apart, in the lists where Kubernetes has such a key.
fn identity(list: &str, item: &Value) -> Option<String> {
    let text = |key: &str| item[key].as_str().filter(|text| !text.is_empty()).map(String::from);
    match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "resourceClaims" => text("name"),
        "volumeMounts" => text("mountPath"),
        "volumeDevices" => text("devicePath"),
        "hostAliases" => text("ip"),
        "ports" => Some(format!("{}/{}", item["containerPort"], text("protocol").as_deref().unwrap_or("TCP"))),
        "topologySpreadConstraints" => Some(format!("{}/{}", text("topologyKey")?, text("whenUnsatisfiable")?)),
        _ => None,
    }
}

/// Runs `inside` with `path` lengthened by `parts`.
fn descend<T>(path: &mut String, parts: &[&str], inside: impl FnOnce(&mut String) -> T) -> T {
    let length = path.len();
    path.extend(parts.iter().copied());
    let result = inside(path);
    path.truncate(length);
    result
}

/// Visits each scalar, and each list of scalars, under a path such as `.containers[manager].image`.
fn walk(path: &mut String, place: Place<'_>, value: &Value, visit: &mut dyn FnMut(&str, Place<'_>, &Value)) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(field, value)| {
            descend(path, &[".", field], |path| walk(path, place.child(field), value, visit));
        }),
        Value::Array(items) if items.iter().any(Value::is_object) => items.iter().enumerate().for_each(|(at, item)| {
            let key = identity(place.field, item).unwrap_or_else(|| at.to_string());
            descend(path, &["[", &key, "]"], |path| walk(path, place, item, visit));
        }),
        _ => visit(path, place, value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_the_server_and_others_do_to_a_spec_is_no_difference() {
        let wanted = json!({"creationTimestamp": null, "hostNetwork": false, "containers": [{
            "name": "a", "args": [], "imagePullPolicy": "", "env": [{"name": "X", "value": ""}],
            "ports": [{"containerPort": 80}], "resources": {"limits": {"cpu": "1000m", "memory": 1024}}}],
            "tolerations": [{"operator": "Exists"}]});
        let live = json!({"dnsPolicy": "ClusterFirst", "containers": [{"name": "sidecar"}, {
            "name": "a", "imagePullPolicy": "Always", "env": [{"name": "THEIRS", "value": "1"}, {"name": "X"}],
            "ports": [{"containerPort": 80, "protocol": "TCP"}], "resources": {"limits": {"cpu": "1", "memory": "1Ki"}}}],
            "tolerations": [{"operator": "Exists"}, {"key": "theirs"}]});
        assert_eq!(Fingerprint::of(&live).lacks(&wanted), [""; 0]);
    }

    #[test]
    fn a_changed_or_removed_value_is_named() {
        let cases = [
            (
                json!({"containers": [{"name": "a", "image": "1"}]}),
                json!({"containers": [{"name": "a", "image": "2"}]}),
                ".containers[a].image",
            ),
            (json!({"args": ["a"]}), json!({"args": ["a", "b"]}), ".args"),
            (
                json!({"env": [{"name": "X", "value": ""}]}),
                json!({"env": [{"name": "X", "value": "1"}]}),
                ".env[X].value",
            ),
            (json!({"allowPrivilegeEscalation": false}), json!({}), ".allowPrivilegeEscalation"),
            (json!({"hostNetwork": false}), json!({"hostNetwork": true}), ".hostNetwork"),
            (json!({"annotations": {"a": ""}}), json!({"annotations": {}}), ".annotations.a"),
            (json!({"limits": {"cpu": "1"}}), json!({"limits": {"cpu": "1001m"}}), ".limits.cpu"),
        ];
        for (wanted, live, path) in cases {
            assert_eq!(Fingerprint::of(&live).lacks(&wanted), [path]);
        }
    }
}
