//! Whether the objects of a CRD survive a change to it.
//!
//! An object can be harmed in two ways. The version that it is read and written in may get a schema that it fails.
//! And the API server prunes what it stores to the schema of the storage version, so a field is lost at the next write
//! if that schema lacks it, whichever version the client uses.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::conversion::has_webhook;
use crate::object::{Api, Object, ObjectId};
use crate::refusal::{Lack, Refusal, Violation, Warning};

/// How many failing objects are named.
const EXAMPLES: usize = 5;

/// One version of a CRD.
#[derive(Clone, Copy)]
struct Version<'a> {
    name: &'a str,
    served: bool,
    storage: bool,
    schema: &'a Value,
}

fn versions(crd: &Object) -> impl Iterator<Item = Version<'_>> {
    crd.items("/spec/versions").iter().map(|version| Version {
        name: version["name"].as_str().unwrap_or_default(),
        served: version["served"] == true,
        storage: version["storage"] == true,
        schema: &version["schema"]["openAPIV3Schema"],
    })
}

fn stored_versions(crd: &Object) -> impl Iterator<Item = &str> {
    crd.items("/status/storedVersions").iter().filter_map(Value::as_str)
}

/// The refusal for a change that drops a version in which objects may be stored. The API server would refuse it too.
pub(crate) fn dropped_version(live: &Object, new: &Object) -> Option<Refusal> {
    let dropped = stored_versions(live).find(|name| versions(new).all(|version| version.name != *name))?;
    Some(Refusal::DropsStoredVersion { crd: live.name().to_owned(), version: dropped.to_owned() })
}

/// Names one comparison of two schemas.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SurveyId {
    crd: String,
    old_version: String,
    new_version: String,
}

/// Asks for all objects of a CRD to be validated against two schemas, and for each outcome to be given to
/// [`judge`](Self::judge). Objects need not be kept, so any number of them can be checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SchemaCheck {
    /// What the [`Survey`] is filed under.
    pub id: SurveyId,
    /// The kind and version to list, unless the CRD serves none.
    pub api: Option<Api>,
    /// The schema that the objects have now.
    pub before: Value,
    /// The schema that they will meet.
    pub after: Value,
    /// Whether clients will write in the new version, so that its constraints count.
    is_written: bool,
    /// Whether what the new schema prunes is gone for good.
    is_stored: bool,
    /// Whether the old version is not served. Its objects can then be counted through another, but not seen whole.
    is_hidden: bool,
}

/// How the objects of a CRD fared in a [`SchemaCheck`].
#[derive(Clone, Debug, Default)]
pub struct Survey {
    seen: usize,
    failing: usize,
    examples: Vec<(ObjectId, Violation)>,
    error: Option<String>,
}

impl Survey {
    /// Notes that not every object could be read.
    pub fn fail(&mut self, error: String) {
        self.error.get_or_insert(error);
    }
}

impl SchemaCheck {
    /// Adds one object to a survey. What fails the old schema as well is not held against the new one.
    pub fn judge(&self, survey: &mut Survey, object: ObjectId, before: Vec<Violation>, after: Vec<Violation>) {
        let before = BTreeSet::from_iter(before);
        let is_harm = |violation: &Violation| {
            // Whatever the operator reports, it can report again.
            let is_status = violation.pointer.split('/').nth(1) == Some("status");
            let counts = if violation.is_pruned { self.is_stored && !is_status } else { self.is_written };
            counts && !before.contains(violation)
        };
        survey.seen += 1;
        if let Some(harm) = after.into_iter().find(is_harm) {
            survey.failing += 1;
            if survey.examples.len() < EXAMPLES {
                survey.examples.push((object, harm));
            }
        }
    }

    /// What a survey means for the install. A check with no [`api`](Self::api) needs none.
    pub fn conclude(&self, survey: &Survey, refusals: &mut Vec<Refusal>, warnings: &mut Vec<Warning>) {
        let crd = || self.id.crd.clone();
        if self.api.is_none() || (self.is_hidden && survey.seen > 0) {
            return refusals.push(Refusal::ResourcesUnreadable { crd: crd(), lack: Lack::NotServed });
        }
        for (object, violation) in survey.examples.iter().cloned() {
            refusals.push(Refusal::ResourceFails {
                crd: crd(),
                version: self.id.new_version.clone(),
                object,
                violation,
            });
        }
        if let Some(error) = &survey.error {
            refusals.push(Refusal::ResourcesUnreadable { crd: crd(), lack: Lack::Unavailable(error.clone()) });
        }
        if survey.failing > EXAMPLES {
            refusals.push(Refusal::MoreResourcesFail { crd: crd(), count: survey.failing - EXAMPLES });
        }
        if survey.seen > 0 && self.is_written && !cel_rules(&self.after).is_subset(&cel_rules(&self.before)) {
            warnings.push(Warning::UncheckedRules { crd: crd(), objects: survey.seen });
        }
    }
}

/// The comparisons that a change calls for. `converts` says whether a webhook will convert between the versions.
pub fn checks(live: &Object, new: &Object, converts: bool) -> Vec<SchemaCheck> {
    let check = |old: Version<'_>, new: Version<'_>| {
        let readable = if old.served { Some(old) } else { versions(live).find(|it| it.served) };
        let api = |it: Version<'_>| {
            Api::new(&format!("{}/{}", live.text("/spec/group"), it.name), live.text("/spec/names/kind"))
        };
        SchemaCheck {
            id: SurveyId { crd: live.name().into(), old_version: old.name.into(), new_version: new.name.into() },
            api: readable.map(api),
            before: old.schema.clone(),
            after: new.schema.clone(),
            is_written: false,
            is_stored: old.storage || new.storage,
            is_hidden: !old.served,
        }
    };
    let mut checks = Vec::new();

    for version in versions(new).filter(|it| it.served) {
        let mut old = versions(live).find(|it| it.served && it.name == version.name);
        if old.is_none() && !converts {
            // Without a webhook, a new version shows the stored objects as they are.
            old = versions(live).find(|it| it.served && it.storage);
        }
        if let Some(old) = old.filter(|old| old.schema != version.schema) {
            checks.push(SchemaCheck { is_written: true, ..check(old, version) });
        }
    }

    // Without a webhook so far, no object has had more than the storage version allows.
    let holds_data =
        |it: &Version<'_>| it.storage || (has_webhook(live) && stored_versions(live).any(|v| v == it.name));
    for old in versions(live).filter(holds_data) {
        let pruned_to = versions(new).find(|it| if converts { it.name == old.name } else { it.storage });
        let Some(pruned_to) = pruned_to.filter(|it| it.schema != old.schema) else { continue };
        let storage = SchemaCheck { is_stored: true, ..check(old, pruned_to) };
        match checks.iter_mut().find(|it| it.id == storage.id) {
            Some(same) => same.is_stored = true,
            None => checks.push(storage),
        }
    }
    checks
}

fn cel_rules(schema: &Value) -> BTreeSet<&str> {
    let own = schema["x-kubernetes-validations"].as_array().into_iter().flatten().filter_map(|it| it["rule"].as_str());
    let fields = schema["properties"].as_object().into_iter().flat_map(|fields| fields.values());
    let nested = fields.chain(schema.get("items")).chain(schema.get("additionalProperties"));
    own.chain(nested.flat_map(cel_rules)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::object;

    /// A CRD from words such as `v1=wide`, with `*` before the storage version, `-` before one that is not served, `+`
    /// before one that was stored earlier, and the word `webhook` if it has one.
    fn crd(words: &str) -> Object {
        let (mut versions, mut stored) = (Vec::new(), Vec::new());
        for (flagged, schema) in words.split(' ').filter_map(|word| word.split_once('=')) {
            let name = flagged.trim_start_matches(['*', '-', '+']);
            let (served, storage) = (!flagged.contains('-'), flagged.contains('*'));
            let schema = json!({"openAPIV3Schema": {"title": schema}});
            versions.push(json!({"name": name, "served": served, "storage": storage, "schema": schema}));
            stored.extend(flagged.contains(['*', '+']).then_some(name));
        }
        let conversion = json!({"strategy": if words.contains("webhook") { "Webhook" } else { "None" }});
        let spec = json!({"group": "g", "versions": versions, "conversion": conversion});
        object(json!({"metadata": {"name": "c"}, "spec": spec, "status": {"storedVersions": stored}}))
    }

    #[test]
    fn every_way_to_a_narrower_schema_is_checked() {
        let cases: [(_, _, &[&str]); 10] = [
            ("*v1=a", "*v1=a", &[]),
            ("*v1=a", "*v1=b", &["v1>v1 written stored"]),
            ("*v1=a", "v1=a *v2=b", &["v1>v2 written stored"]),
            ("*v1=a v2=b", "*v1=a v2=c", &["v2>v2 written"]),
            // Only the storage moves.
            ("*v1=a v2=b", "v1=a *v2=b", &["v1>v2 stored"]),
            ("*v1=a", "v1=a -*v2=b", &["v1>v2 stored"]),
            ("*v1=a v2=b webhook", "v1=a *v2=b webhook", &[]),
            // The webhook goes while objects may be stored in another version.
            ("+v1=a *v2=b webhook", "v1=a *v2=b", &["v1>v2 stored"]),
            // The stored objects cannot be seen.
            ("-*v1=a v2=a", "*v1=b v2=a", &["v1>v1 stored hidden"]),
            ("-*v1=a", "*v1=b", &["v1>v1 stored hidden unreadable"]),
        ];
        for (live, new, expected) in cases {
            let outline = |it: &SchemaCheck| {
                let words = [" written", " stored", " hidden", " unreadable"].into_iter();
                let flags = words.zip([it.is_written, it.is_stored, it.is_hidden, it.api.is_none()]);
                let flags: String = flags.filter_map(|(word, holds)| holds.then_some(word)).collect();
                format!("{}>{}{flags}", it.id.old_version, it.id.new_version)
            };
            let found = checks(&crd(live), &crd(new), new.contains("webhook"));
            assert_eq!(found.iter().map(outline).collect::<Vec<_>>(), expected, "{live} to {new}");
        }
    }

    #[test]
    fn objects_that_cannot_be_seen_are_a_refusal_and_none_are_not() {
        for (live, objects, refused) in [("-*v1=a", 0, true), ("-*v1=a v2=a", 1, true), ("-*v1=a v2=a", 0, false)] {
            let check = checks(&crd(live), &crd("*v1=b v2=a"), false).remove(0);
            let mut refusals = Vec::new();
            check.conclude(&Survey { seen: objects, ..Survey::default() }, &mut refusals, &mut Vec::new());
            assert_eq!(!refusals.is_empty(), refused, "{live} with {objects}");
        }
    }
}
