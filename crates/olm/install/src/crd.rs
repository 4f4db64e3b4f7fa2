//! Whether the objects of a CRD survive a change to it.
//!
//! An object can be harmed in two ways. The version that it is read and written in may get a schema that it fails.
//! And the API server prunes what it stores to the schema of the storage version, so a field is lost at the next write
//! if that schema lacks it, whichever version the client uses.

use serde_json::{Value, json};

use crate::compare::is_within;
use crate::conversion::has_webhook;
use crate::object::{Api, Object};
use crate::refusal::Refusal;
use crate::schema::{self, Descriptions};

/// One version of a CRD.
#[derive(Clone, Copy)]
struct Version<'a> {
    name: &'a str,
    served: bool,
    storage: bool,
    /// The field `schema`, which may be folded.
    schema: &'a Value,
}

fn versions(crd: &Object) -> impl Iterator<Item = Version<'_>> {
    crd.items("/spec/versions").iter().map(|version| Version {
        name: version["name"].as_str().unwrap_or_default(),
        served: version["served"] == true,
        storage: version["storage"] == true,
        schema: &version["schema"],
    })
}

fn stored_versions(crd: &Object) -> impl Iterator<Item = &str> {
    crd.items("/status/storedVersions").iter().filter_map(Value::as_str)
}

/// The refusal for a change that the API server would refuse too, whatever objects there are.
pub(crate) fn impossible_change(live: &Object, new: &Object) -> Option<Refusal> {
    let crd = live.name().to_owned();
    if let Some(dropped) = stored_versions(live).find(|name| versions(new).all(|version| version.name != *name)) {
        return Some(Refusal::DropsStoredVersion { crd, version: dropped.to_owned() });
    }
    let field = ["/spec/scope", "/spec/names/kind"].into_iter().find(|field| live.text(field) != new.text(field))?;
    let name = field[1..].replace('/', ".");
    Some(Refusal::ChangesIdentity { crd, field: name, from: live.text(field).into(), to: new.text(field).into() })
}

/// Whether writing `new` would leave the spec as it is.
pub(crate) fn is_same(live: &Object, new: &Object) -> bool {
    let is_same_version = |(old, new): (&Value, &Value)| {
        let has_all = |part: &Value, whole: &Value| {
            let mut fields = part.as_object().into_iter().flatten();
            fields.all(|(key, value)| key == "schema" || is_within(value, &whole[key]))
        };
        let subresources = |version: &Value| ["status", "scale"].map(|name| version["subresources"][name].is_object());
        has_all(old, new)
            && has_all(new, old)
            && subresources(old) == subresources(new)
            && schema::is_same(&old["schema"], &new["schema"], Descriptions::Count)
    };
    let old_versions = live.items("/spec/versions");
    let new_versions = new.items("/spec/versions");
    let mut others = new.data["spec"].as_object().into_iter().flatten().filter(|(key, _)| *key != "versions");
    others.all(|(key, value)| is_within(value, &live.data["spec"][key]))
        && has_webhook(live) == has_webhook(new)
        && old_versions.len() == new_versions.len()
        && old_versions.iter().zip(new_versions).all(is_same_version)
}

/// Whether an operator that came with the CRD `old` can work with `live`, which a later version has brought.
pub(crate) fn serves_older(live: &Object, old: &Object) -> bool {
    let storage = versions(live).find(|version| version.storage);
    let is_served = |wanted: Version<'_>| {
        let Some(same) = versions(live).find(|it| it.served && it.name == wanted.name) else { return false };
        // Without a webhook, what is written in any version has to fit into the storage version.
        let passes_through = storage.filter(|it| it.name != same.name && !has_webhook(live));
        let wanted = schema::unfold(wanted.schema);
        [same].into_iter().chain(passes_through).all(|it| schema::covers(&schema::unfold(it.schema), &wanted))
    };
    live.text("/spec/scope") == old.text("/spec/scope") && versions(old).filter(|it| it.served).all(is_served)
}

/// Whether `old` has every version of `live`, so that its webhook can convert them all.
pub(crate) fn knows_all_versions(old: &Object, live: &Object) -> bool {
    versions(live).all(|version| versions(old).any(|known| known.name == version.name))
}

/// Names one comparison of two schemas.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SurveyId {
    pub(crate) crd: String,
    old_version: String,
    pub(crate) new_version: String,
}

/// Asks for all objects of a CRD to be shown to a [`Judge`](crate::Judge).
#[derive(Clone, Debug)]
pub struct SchemaCheck {
    /// What the [`Survey`](crate::Survey) is filed under.
    pub id: SurveyId,
    /// The kind and version to list, unless the CRD serves none.
    pub api: Option<Api>,
    /// The field `schema` that the objects have now.
    pub(crate) before: Value,
    /// The field `schema` that they will meet.
    pub(crate) after: Value,
    /// Whether clients can write in the new version.
    pub(crate) is_written: bool,
    /// Whether what the new schema prunes is gone for good, whichever version clients use.
    pub(crate) is_stored: bool,
    /// Whether the old version is not served. Its objects can then be counted through another version, but not seen
    /// whole.
    pub(crate) is_hidden: bool,
    /// The versions that the new CRD serves.
    pub(crate) served: Vec<String>,
    /// Whether the new CRD comes from an older bundle, so that storage may hold fields that the present schema hides.
    pub(crate) goes_back: bool,
    /// The examples that the installed CSV gives of this kind.
    pub(crate) examples: Vec<Value>,
    /// If set, only the objects of this namespace are named, and the others are counted.
    pub(crate) visible_namespace: Option<String>,
}

/// The comparisons that a change calls for. `converts` says whether a webhook will convert between the versions.
pub(crate) fn checks(live: &Object, new: &Object, converts: bool) -> Vec<SchemaCheck> {
    let served: Vec<_> = versions(new).filter(|it| it.served).map(|it| it.name.to_owned()).collect();
    // A CRD from the days of v1beta1 may keep every field, whatever its schemas say.
    let keeps_all = |crd: &Object| crd.data["spec"]["preserveUnknownFields"] == true;
    let starts_pruning = keeps_all(live) && !keeps_all(new);
    let open_schema = json!({"openAPIV3Schema": {"x-kubernetes-preserve-unknown-fields": true}});
    let differ = |old: &Version<'_>, new: &Version<'_>| {
        starts_pruning || !schema::is_same(old.schema, new.schema, Descriptions::Ignore)
    };
    let check = |old: Version<'_>, new: Version<'_>| {
        let readable = if old.served { Some(old) } else { versions(live).find(|it| it.served) };
        let api = |it: Version<'_>| {
            Api::new(&format!("{}/{}", live.text("/spec/group"), it.name), live.text("/spec/names/kind"))
        };
        SchemaCheck {
            id: SurveyId { crd: live.name().into(), old_version: old.name.into(), new_version: new.name.into() },
            api: readable.map(api),
            before: if starts_pruning { open_schema.clone() } else { old.schema.clone() },
            after: new.schema.clone(),
            is_written: false,
            is_stored: old.storage || new.storage,
            is_hidden: !old.served,
            served: served.clone(),
            goes_back: false,
            examples: Vec::new(),
            visible_namespace: None,
        }
    };
    let mut checks = Vec::new();

    for version in versions(new).filter(|it| it.served) {
        let mut old = versions(live).find(|it| it.served && it.name == version.name);
        if old.is_none() && !converts {
            // Without a webhook, a new version shows the stored objects as they are.
            old = versions(live).find(|it| it.served && it.storage);
        }
        if let Some(old) = old.filter(|old| differ(old, &version)) {
            checks.push(SchemaCheck { is_written: true, ..check(old, version) });
        }
    }

    // Without a webhook so far, no object has had more than the storage version allows.
    let holds_data =
        |it: &Version<'_>| it.storage || (has_webhook(live) && stored_versions(live).any(|v| v == it.name));
    for old in versions(live).filter(holds_data) {
        let pruned_to = versions(new).find(|it| if converts { it.name == old.name } else { it.storage });
        let Some(pruned_to) = pruned_to.filter(|it| differ(&old, it)) else { continue };
        let storage = SchemaCheck { is_stored: true, ..check(old, pruned_to) };
        match checks.iter_mut().find(|it| it.id == storage.id) {
            Some(same) => same.is_stored = true,
            None => checks.push(storage),
        }
    }
    checks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::object;

    /// A CRD from words such as `v1=wide`, with `*` before the storage version, `-` before one that is not served, `+`
    /// before one that was stored earlier, and the word `webhook` if it has one.
    fn crd(words: &str) -> Object {
        let mut versions = Vec::new();
        let mut stored = Vec::new();
        for (flagged, schema) in words.split(' ').filter_map(|word| word.split_once('=')) {
            let name = flagged.trim_start_matches(['*', '-', '+']);
            let served = !flagged.contains('-');
            let storage = flagged.contains('*');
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
            let mut survey = crate::Survey::default();
            survey.seen = objects;
            survey.conclude(&check, &mut refusals, &mut Vec::new());
            assert_eq!(!refusals.is_empty(), refused, "{live} with {objects}");
        }
    }

    #[test]
    fn a_crd_that_starts_to_prune_is_checked_although_its_schema_stays() {
        let mut live = crd("*v1=a");
        live.data["spec"]["preserveUnknownFields"] = json!(true);
        assert_eq!(checks(&live, &live, false).len(), 0);
        let check = checks(&live, &crd("*v1=a"), false).remove(0);
        assert!(check.is_stored && schema::unfold(&check.before)["x-kubernetes-preserve-unknown-fields"] == true);
    }
}
