//! How the stored objects of a CRD fare under a new schema. Only faults that the new schema adds are counted.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::crd::SchemaCheck;
use crate::object::{Api, Object, ObjectId};
use crate::refusal::{Lack, Refusal, Violation, Warning};
use crate::schema;

/// How many objects are named for each field.
const NAMED_OBJECTS: usize = 3;
/// How many fields are listed for each comparison. The keys of a map can make any number.
const MOST_FIELDS: usize = 40;

/// What would happen to one field, and in which objects.
#[derive(Clone, Debug, PartialEq)]
pub struct Harm {
    /// The field's JSON pointer, with `*` for each index into a list.
    pub field: String,
    /// The validator's words for the first object.
    pub message: String,
    /// The first few of the objects whose names may be shown.
    pub named: Vec<ObjectId>,
    /// How many objects there are in all.
    pub count: usize,
}

/// How the objects of a CRD fared in a [`SchemaCheck`].
#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub(crate) seen: usize,
    lost: BTreeMap<String, Harm>,
    invalid: BTreeMap<String, Harm>,
    has_untried_rules: bool,
    error: Option<String>,
}

/// Makes a [`Survey`] from one object after another, so that any number of them can be checked.
pub struct Judge<'a> {
    check: &'a SchemaCheck,
    /// The schema that the objects have now.
    pub before: Value,
    /// The schema that they will meet.
    pub after: Value,
}

impl<'a> Judge<'a> {
    /// Unfolds the two schemas of a check.
    pub fn new(check: &'a SchemaCheck) -> Self {
        Self { check, before: schema::unfold(&check.before), after: schema::unfold(&check.after) }
    }

    /// Adds an object to a survey, with the ways in which it departs from each of the two schemas.
    pub fn add(&self, survey: &mut Survey, object: &Object, before: &[Violation], after: Vec<Violation>) {
        survey.seen += 1;
        let known: BTreeSet<_> = before.iter().map(|it| (&it.pointer, it.is_pruned)).collect();
        let is_written = self.check.is_written && self.is_used_by(object);
        let mut counted = BTreeSet::new();
        for violation in after.into_iter().filter(|it| !known.contains(&(&it.pointer, it.is_pruned))) {
            // Only the operator can correct a status, and the operator can report its status again.
            if violation.pointer.split('/').nth(1) == Some("status") {
                continue;
            }
            let harms = if violation.is_pruned {
                if !(self.check.is_stored || is_written) || !self.is_data(object, &violation.pointer) {
                    continue;
                }
                &mut survey.lost
            } else {
                // A read hides what the present schema lacks, although storage has it.
                let may_be_stored = self.check.goes_back && schema::at(&self.before, &violation.pointer).is_none();
                if !is_written || (may_be_stored && object.data.pointer(&violation.pointer).is_none()) {
                    continue;
                }
                &mut survey.invalid
            };
            let field = without_indexes(&violation.pointer);
            if counted.insert(field.clone()) && (harms.len() < MOST_FIELDS || harms.contains_key(&field)) {
                let first = || Harm { field: field.clone(), message: violation.message, named: Vec::new(), count: 0 };
                let harm = harms.entry(field.clone()).or_insert_with(first);
                harm.count += 1;
                if harm.named.len() < NAMED_OBJECTS && self.may_name(object) {
                    harm.named.push(object.id());
                }
            }
        }
    }

    /// Notes an object that cannot be decoded.
    pub fn add_unreadable(&self, survey: &mut Survey, object: &Object, error: &str) {
        let name = if self.may_name(object) { object.id().to_string() } else { "an object".to_owned() };
        survey.fail(format!("reading {name}: {error}"));
    }

    fn may_name(&self, object: &Object) -> bool {
        self.check.visible_namespace.as_deref().is_none_or(|visible| object.namespace() == Some(visible))
    }

    /// Whether the object's clients write it in the new version, or will have to since their own version goes.
    fn is_used_by(&self, object: &Object) -> bool {
        let entries = object.metadata.managed_fields.iter().flatten();
        let used = entries.filter_map(|entry| Some(entry.api_version.as_deref()?.rsplit_once('/')?.1));
        let used: Vec<_> = used.collect();
        let is_gone = |version: &&str| self.check.served.iter().all(|served| served != version);
        used.is_empty() || used.contains(&self.check.id.new_version.as_str()) || used.iter().any(is_gone)
    }

    /// Whether anybody would miss the field. A default is nobody's choice.
    fn is_data(&self, object: &Object, pointer: &str) -> bool {
        let field = schema::at(&self.before, pointer).zip(object.data.pointer(pointer));
        let is_default = field.is_some_and(|(schema, value)| schema::is_default(schema, value));
        !is_default || self.may_be_chosen(object, pointer)
    }

    /// Whether somebody may have written a value that equals its default. The API server records that only for a
    /// server-side apply. Otherwise kubectl's annotation shows it, or the example that the object was likely made from.
    fn may_be_chosen(&self, object: &Object, pointer: &str) -> bool {
        let in_field_set = pointer.replace('/', "/f:");
        let entries = object.metadata.managed_fields.iter().flatten();
        let applies = entries.filter(|entry| entry.operation.as_deref() == Some("Apply"));
        let is_applied =
            applies.filter_map(|entry| entry.fields_v1.as_ref()).any(|set| set.0.pointer(&in_field_set).is_some());
        let last_applied = object.annotations().get(olm_api::names::LAST_APPLIED);
        match last_applied.and_then(|json| serde_json::from_str::<Value>(json).ok()) {
            _ if is_applied => true,
            Some(written) => written.pointer(pointer).is_some(),
            None => self.check.examples.iter().any(|example| example.pointer(pointer).is_some()),
        }
    }
}

fn without_indexes(pointer: &str) -> String {
    let steps = pointer.split('/').map(|step| if step.parse::<usize>().is_ok() { "*" } else { step });
    steps.collect::<Vec<_>>().join("/")
}

impl Survey {
    /// Notes that not every object could be read.
    pub fn fail(&mut self, error: String) {
        self.error.get_or_insert(error);
    }

    /// Notes that the new schema has CEL rules which some object was not checked against.
    pub fn note_untried_rules(&mut self) {
        self.has_untried_rules = true;
    }

    /// What it means for the install. A check with no [`api`](SchemaCheck::api) needs only an empty survey.
    pub(crate) fn conclude(&self, check: &SchemaCheck, refusals: &mut Vec<Refusal>, warnings: &mut Vec<Warning>) {
        let crd = || check.id.crd.clone();
        let Some(listed) = check.api.as_ref().filter(|_| !check.is_hidden || self.seen == 0) else {
            return refusals.push(Refusal::ResourcesUnreadable { crd: crd(), lack: Lack::NotServed });
        };
        let api = Api::new(&format!("{}/{}", listed.group_and_version().0, check.id.new_version), &listed.kind);
        if !self.lost.is_empty() {
            let harms = self.lost.values().cloned().collect();
            refusals.push(Refusal::LosesFields { crd: crd(), listed: listed.clone(), harms });
        }
        if !self.invalid.is_empty() {
            refusals.push(Refusal::ResourcesFail { crd: crd(), api, harms: self.invalid.values().cloned().collect() });
        }
        if let Some(error) = &self.error {
            refusals.push(Refusal::ResourcesUnreadable { crd: crd(), lack: Lack::Unavailable(error.clone()) });
        }
        if self.has_untried_rules && check.is_written {
            warnings.push(Warning::UncheckedRules { crd: crd() });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::object;

    /// A CRD whose stored version v1 and further version v2 both have these fields.
    fn check(version: usize) -> SchemaCheck {
        let crd = |fields: Value| {
            let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": fields}}}});
            let version = |name| json!({"name": name, "served": true, "storage": name == "v1", "schema": schema});
            object(
                json!({"metadata": {"name": "c"}, "spec": {"group": "g", "versions": [version("v1"), version("v2")]}}),
            )
        };
        let live = crd(json!({"chosen": {}, "filled": {"default": 5}}));
        crate::crd::checks(&live, &crd(json!({})), false).remove(version - 1)
    }

    fn widget(namespace: &str, filled: u8) -> Object {
        let metadata = json!({"name": "one", "namespace": namespace, "managedFields": [{"apiVersion": "g/v1"}]});
        object(json!({"metadata": metadata, "spec": {"chosen": 1, "filled": filled}}))
    }

    fn violation(pointer: &str, is_pruned: bool) -> Violation {
        Violation { pointer: pointer.into(), message: String::new(), is_pruned }
    }

    #[test]
    fn only_what_the_change_makes_worse_counts() {
        // The version, the value of the field that has a default, the field, whether it is pruned and whether it was
        // at fault before; then whether it counts.
        let cases = [
            (1, 5, "/spec/chosen", true, false, true),
            (1, 5, "/spec/filled", true, false, false),
            (1, 6, "/spec/filled", true, false, true),
            (1, 5, "/status/phase", true, false, false),
            (1, 5, "/status/phase", false, false, false),
            (1, 5, "/statusPage", true, false, true),
            (1, 5, "/spec/chosen", false, false, true),
            (1, 5, "/spec/chosen", false, true, false),
            // Nobody writes the object in v2.
            (2, 5, "/spec/chosen", false, false, false),
            (2, 5, "/spec/chosen", true, false, false),
        ];
        for case @ (version, filled, pointer, is_pruned, was_at_fault, counts) in cases {
            let found = vec![violation(pointer, is_pruned)];
            let before = if was_at_fault { found.clone() } else { Vec::new() };
            let mut survey = Survey::default();
            Judge::new(&check(version)).add(&mut survey, &widget("ns", filled), &before, found);
            assert_eq!(survey.lost.len() + survey.invalid.len(), usize::from(counts), "{case:?}");
        }
    }

    #[test]
    fn a_default_is_data_if_somebody_may_have_written_it() {
        let written = json!({"spec": {"filled": 5}});
        let applied = json!({"managedFields": [{"operation": "Apply", "fieldsV1": {"f:spec": {"f:filled": {}}}}]});
        let by_kubectl = |object: &Value| json!({"annotations": {olm_api::names::LAST_APPLIED: object.to_string()}});
        let cases = [
            (json!({}), vec![], false),
            (json!({}), vec![written.clone()], true),
            (applied, vec![], true),
            (by_kubectl(&written), vec![], true),
            (by_kubectl(&json!({})), vec![written.clone()], false),
        ];
        for (metadata, examples, is_data) in cases {
            let check = SchemaCheck { examples, ..check(1) };
            let widget = object(json!({"metadata": metadata, "spec": {"filled": 5}}));
            assert_eq!(Judge::new(&check).is_data(&widget, "/spec/filled"), is_data, "{metadata}");
        }
    }

    #[test]
    fn going_back_does_not_miss_a_field_that_the_newer_schema_hides() {
        for goes_back in [false, true] {
            let mut survey = Survey::default();
            let check = SchemaCheck { goes_back, ..check(1) };
            Judge::new(&check).add(&mut survey, &widget("ns", 5), &[], vec![violation("/spec/hidden", false)]);
            assert_eq!(survey.invalid.is_empty(), goes_back);
        }
    }

    #[test]
    fn the_objects_of_other_namespaces_are_counted_and_not_named() {
        let check = SchemaCheck { visible_namespace: Some("ns".into()), ..check(1) };
        let mut survey = Survey::default();
        for namespace in ["finance", "ns"] {
            Judge::new(&check).add(&mut survey, &widget(namespace, 5), &[], vec![violation("/spec/chosen", true)]);
        }
        let harm = &survey.lost["/spec/chosen"];
        assert_eq!(harm.named, [widget("ns", 5).id()]);
        assert_eq!(harm.count, 2);
    }
}
