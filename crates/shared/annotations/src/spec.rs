//! The annotations of each component, and how they combine.

use std::{collections::BTreeMap, ops::Deref};

use serde::{Deserialize, Serialize};

use crate::keys;

/// A set of annotations. It dereferences to its map.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Annotations(pub(crate) BTreeMap<String, String>);

impl Annotations {
    /// A new set with the entries of both. On a clash `self` wins.
    ///
    /// ```
    /// use annotations::Annotations;
    ///
    /// let ours = Annotations::from_iter([("hello", "world")]);
    /// let theirs = Annotations::from_iter([("hello", "earth"), ("good", "day")]);
    /// assert_eq!(ours.merge(&theirs), Annotations::from_iter([("hello", "world"), ("good", "day")]));
    /// ```
    #[must_use]
    pub fn merge(&self, other: &Self) -> Self {
        let mut merged = self.clone();
        other.add_to(&mut merged.0);
        merged
    }

    /// Adds the entries whose keys `target` lacks. A value that is there stays, even an empty one.
    pub fn add_to(&self, target: &mut BTreeMap<String, String>) {
        for (key, value) in &self.0 {
            target.entry(key.clone()).or_insert_with(|| value.clone());
        }
    }

    /// [`add_to`](Self::add_to) for an object's `metadata.annotations`, which is created if it is absent.
    pub fn apply_to(&self, target: &mut Option<BTreeMap<String, String>>) {
        self.add_to(target.get_or_insert_default());
    }
}

impl Deref for Annotations {
    type Target = BTreeMap<String, String>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Annotations {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

/// Annotations by component key. The default has none. Unknown keys and null components are kept as given; the
/// getters read a null or absent component as empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Option<BTreeMap<String, Option<Annotations>>>")]
pub struct AnnotationsSpec(pub(crate) BTreeMap<String, Option<Annotations>>);

impl From<Option<BTreeMap<String, Option<Annotations>>>> for AnnotationsSpec {
    fn from(components: Option<BTreeMap<String, Option<Annotations>>>) -> Self {
        Self(components.unwrap_or_default())
    }
}

impl<K: Into<String>> FromIterator<(K, Annotations)> for AnnotationsSpec {
    fn from_iter<I: IntoIterator<Item = (K, Annotations)>>(components: I) -> Self {
        Self(components.into_iter().map(|(key, annotations)| (key.into(), Some(annotations))).collect())
    }
}

impl AnnotationsSpec {
    /// The annotations for any component: those of `all`, then its own. `clusterMetadata` gets only its own.
    pub fn component(&self, key: &str) -> Annotations {
        let written_under = |key| self.0.get(key).cloned().flatten().unwrap_or_default();
        match key {
            keys::CLUSTER_METADATA => written_under(key),
            _ => written_under(keys::ALL).merge(&written_under(key)),
        }
    }

    /// The component keys that are neither `all` nor among `known`. They have no effect, which deserves a warning.
    ///
    /// ```
    /// let spec: annotations::AnnotationsSpec = "{all: {a: b}, Service: {c: d}}".parse()?;
    /// assert_eq!(spec.unknown_components(&["service"]), ["Service"]);
    /// # Ok::<(), annotations::ParseError>(())
    /// ```
    pub fn unknown_components(&self, known: &[&str]) -> Vec<&str> {
        self.0.keys().map(String::as_str).filter(|key| *key != keys::ALL && !known.contains(key)).collect()
    }

    /// The annotations for [`keys::ALL`].
    pub fn all(&self) -> Annotations {
        self.component(keys::ALL)
    }

    /// The annotations for [`keys::CLUSTER_METADATA`], without those of `all`.
    pub fn cluster_metadata(&self) -> Annotations {
        self.component(keys::CLUSTER_METADATA)
    }

    /// The annotations for [`keys::MGR`].
    pub fn mgr(&self) -> Annotations {
        self.component(keys::MGR)
    }

    /// The annotations for [`keys::DASHBOARD`].
    pub fn dashboard(&self) -> Annotations {
        self.component(keys::DASHBOARD)
    }

    /// The annotations for [`keys::MON`].
    pub fn mon(&self) -> Annotations {
        self.component(keys::MON)
    }

    /// The annotations for [`keys::KEY_ROTATION`].
    pub fn key_rotation(&self) -> Annotations {
        self.component(keys::KEY_ROTATION)
    }

    /// The annotations for [`keys::OSD_PREPARE`].
    pub fn osd_prepare(&self) -> Annotations {
        self.component(keys::OSD_PREPARE)
    }

    /// The annotations for [`keys::OSD`].
    pub fn osd(&self) -> Annotations {
        self.component(keys::OSD)
    }

    /// The annotations for [`keys::CLEANUP`].
    pub fn cleanup(&self) -> Annotations {
        self.component(keys::CLEANUP)
    }

    /// The annotations for [`keys::CEPH_EXPORTER`].
    pub fn ceph_exporter(&self) -> Annotations {
        self.component(keys::CEPH_EXPORTER)
    }

    /// The annotations for [`keys::CMD_REPORTER`].
    pub fn cmd_reporter(&self) -> Annotations {
        self.component(keys::CMD_REPORTER)
    }

    /// The annotations for [`keys::CRASH_COLLECTOR`].
    pub fn crash_collector(&self) -> Annotations {
        self.component(keys::CRASH_COLLECTOR)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn spec(value: serde_json::Value) -> AnnotationsSpec {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn every_getter_adds_all_which_wins_and_leaks_nothing() {
        type Getter = fn(&AnnotationsSpec) -> Annotations;
        let getters: [(&str, Getter); 10] = [
            ("mgr", AnnotationsSpec::mgr),
            ("dashboard", AnnotationsSpec::dashboard),
            ("mon", AnnotationsSpec::mon),
            ("keyrotation", AnnotationsSpec::key_rotation),
            ("prepareosd", AnnotationsSpec::osd_prepare),
            ("osd", AnnotationsSpec::osd),
            ("cleanup", AnnotationsSpec::cleanup),
            ("exporter", AnnotationsSpec::ceph_exporter),
            ("cmdreporter", AnnotationsSpec::cmd_reporter),
            ("crashcollector", AnnotationsSpec::crash_collector),
        ];
        for (key, getter) in getters {
            let spec = spec(json!({"all": {"clash": "all"}, key: {"clash": "own", "own": key}, "other": {"x": "y"}}));
            assert_eq!(getter(&spec), Annotations::from_iter([("clash", "all"), ("own", key)]));
            assert_eq!(spec.all(), Annotations::from_iter([("clash", "all")]));
        }
    }

    #[test]
    fn cluster_metadata_stands_alone() {
        let spec = spec(json!({"all": {"a": "all", "b": "all"}, "clusterMetadata": {"a": "own"}}));
        assert_eq!(spec.cluster_metadata(), Annotations::from_iter([("a", "own")]));
    }

    #[test]
    fn nulls_read_as_empty_and_are_kept() {
        assert!(spec(json!(null)).mon().is_empty());
        let written = json!({"all": null, "mon": null, "mgr": {"a": "b"}, "Unknown": {}});
        let spec = spec(written.clone());
        assert!(spec.mon().is_empty());
        assert_eq!(spec.mgr(), Annotations::from_iter([("a", "b")]));
        assert_eq!(serde_json::to_value(spec).unwrap(), written);
    }

    #[test]
    fn applying_creates_the_map_and_never_overwrites() {
        let mut target = None;
        Annotations::default().apply_to(&mut target);
        assert_eq!(target, Some(BTreeMap::new()));

        Annotations::from_iter([("a", "")]).apply_to(&mut target);
        Annotations::from_iter([("a", "new"), ("b", "new")]).apply_to(&mut target);
        assert_eq!(target, Some(Annotations::from_iter([("a", ""), ("b", "new")]).0));
    }
}
