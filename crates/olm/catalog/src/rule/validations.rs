//! The CEL rules that a new CRD adds, tried on stored objects with the same metering as a catalog's constraints.
//!
//! A rule that we might judge otherwise than the API server does is not tried, so that it holds no harmless upgrade.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cel::Value;
use cel::common::ast::IdedExpr;
use serde_json::Value as Json;

use super::{ENV, Evaluator, meter, on_large_stack};
use crate::limits;

const RULES: &str = "x-kubernetes-validations";
const SELF: &str = "self";

/// A rule that an object does not meet.
#[derive(Debug, PartialEq)]
pub struct BrokenRule {
    /// The JSON pointer of the field that the rule is on.
    pub pointer: String,
    /// The rule.
    pub rule: String,
}

/// The rules that one OpenAPI schema has and an earlier one lacks.
pub struct NewValidations<'a> {
    before: &'a Json,
    after: &'a Json,
    evaluator: Evaluator,
    /// None for a rule that cannot be tried.
    compiled: HashMap<&'a str, Option<IdedExpr>>,
    has_any: bool,
    /// Whether some rule could not be tried on some object.
    pub has_untried: bool,
}

impl<'a> NewValidations<'a> {
    /// The rules that `after` adds to `before`.
    pub fn new(before: &'a Json, after: &'a Json) -> Self {
        let has_any = adds_rules(before, after);
        Self { before, after, evaluator: Evaluator::new(), compiled: HashMap::new(), has_any, has_untried: false }
    }

    /// The new rules that an object breaks. All rules together have one budget for each object.
    pub fn broken_by(&mut self, object: &Json) -> Vec<BrokenRule> {
        let mut broken = Vec::new();
        if self.has_any {
            self.evaluator.spent.0.store(0, Relaxed);
            on_large_stack(|| self.walk(self.before, self.after, object, "", &mut broken));
        }
        broken
    }

    fn walk(&mut self, before: &Json, after: &'a Json, value: &Json, pointer: &str, broken: &mut Vec<BrokenRule>) {
        if value.is_null() || after.is_null() {
            return;
        }
        for rule in added_rules(before, after) {
            match self.holds(rule, after, value) {
                Some(true) => {}
                Some(false) => broken.push(BrokenRule { pointer: pointer.to_owned(), rule: rule.to_owned() }),
                None => self.has_untried = true,
            }
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.walk(&before["items"], &after["items"], item, &format!("{pointer}/{index}"), broken);
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
            self.walk(field_of(before, name), field_of(after, name), field, &pointer, broken);
        }
    }

    fn holds(&mut self, rule: &'a str, schema: &Json, value: &Json) -> Option<bool> {
        let expression = self.compiled.entry(rule).or_insert_with(|| compile(rule)).as_ref()?;
        let value = typed(schema, value);
        self.evaluator.spent.add(super::size(&value) + rule.len() as u64).ok()?;
        let mut scope = self.evaluator.functions.new_inner_scope();
        scope.add_variable_from_value(SELF, value);
        match scope.resolve(expression) {
            Ok(Value::Bool(holds)) if self.evaluator.spent.has_budget() => Some(holds),
            _ => None,
        }
    }
}

fn compile(rule: &str) -> Option<IdedExpr> {
    // Two underscores escape a field's name, and fields that hold times are not given their type.
    if rule.len() > limits::RULE_BYTES || ["__", "duration(", "timestamp("].iter().any(|part| rule.contains(part)) {
        return None;
    }
    let mut expression = ENV.parser().max_recursion_depth(limits::RULE_DEPTH).parse(rule).ok()?;
    meter(&mut expression, &mut vec![SELF.to_owned()]).ok()?;
    Some(expression)
}

fn field_of<'a>(schema: &'a Json, name: &str) -> &'a Json {
    schema["properties"].get(name).unwrap_or(&schema["additionalProperties"])
}

/// The new rules on one field. Those with `oldSelf` are about updates, and no stored object breaks them.
fn added_rules<'a>(before: &Json, after: &'a Json) -> Vec<&'a str> {
    let is_known = |rule: &str| before[RULES].as_array().into_iter().flatten().any(|old| old["rule"] == rule);
    let rules = after[RULES].as_array().into_iter().flatten().filter_map(|entry| entry["rule"].as_str());
    rules.filter(|rule| !rule.contains("oldSelf") && !is_known(rule)).collect()
}

fn adds_rules(before: &Json, after: &Json) -> bool {
    let mut fields = after["properties"].as_object().into_iter().flatten();
    !added_rules(before, after).is_empty()
        || fields.any(|(name, field)| adds_rules(field_of(before, name), field))
        || ["items", "additionalProperties"]
            .iter()
            .any(|key| after.get(key).is_some_and(|it| adds_rules(&before[key], it)))
}

/// A value as the API server gives it to a rule: pruned, with defaults, and with the schema's types.
fn typed(schema: &Json, value: &Json) -> Value {
    match value {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => match number.as_i64().filter(|_| schema["type"] != "number") {
            Some(integer) => Value::Int(integer),
            None => number.as_f64().map_or(Value::Null, Value::Float),
        },
        // These are no strings to a rule. Whatever a rule does with a null in their place is an error or a test of presence.
        Json::String(_) if matches!(schema["format"].as_str(), Some("byte" | "date" | "date-time" | "duration")) => {
            Value::Null
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::List(Arc::new(items.iter().map(|item| typed(&schema["items"], item)).collect())),
        Json::Object(fields) => {
            let listed = schema["properties"].as_object().into_iter().flatten();
            let defaults = listed.filter_map(|(name, field)| Some((name, field.get("default")?)));
            let is_pruned = |name: &str| {
                let is_closed = schema["type"] == "object" && schema["x-kubernetes-preserve-unknown-fields"] != true;
                is_closed
                    && field_of(schema, name).is_null()
                    && !matches!(name, "apiVersion" | "kind" | "metadata" | "name")
            };
            let set = fields.iter().filter(|(name, field)| !field.is_null() && !is_pruned(name));
            let all = defaults.chain(set).map(|(name, field)| (name.clone(), typed(field_of(schema, name), field)));
            all.collect::<HashMap<_, _>>().into()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_new_rule_is_tried_unless_its_verdict_could_differ_from_the_api_servers() {
        let schema = |rules: Json| {
            let fields = json!({"size": {"type": "integer"}, "mode": {"default": "fast"}, "tags": {"items": {}}});
            json!({"properties": {"spec": {"properties": fields, RULES: rules}}})
        };
        let object = json!({"spec": {"size": 5, "tags": ["a"]}});
        // The rule; then whether it is broken, and whether it is untried.
        let cases = [
            ("self.size + 1 <= 6", false, false),
            ("self.size < 5", true, false),
            ("has(self.mode) && !has(self.other)", false, false),
            ("self.tags.all(tag, tag.startsWith('b'))", true, false),
            ("self.size > oldSelf.size", false, false),
            ("has(self.a__dash__b)", false, true),
            ("isURL(self.mode)", false, true),
        ];
        for (rule, is_broken, is_untried) in cases {
            let before = schema(json!([]));
            let after = schema(json!([{"rule": rule}]));
            let mut validations = NewValidations::new(&before, &after);
            let expected = is_broken.then(|| BrokenRule { pointer: "/spec".into(), rule: rule.into() });
            assert_eq!(validations.broken_by(&object), Vec::from_iter(expected), "{rule}");
            assert_eq!(validations.has_untried, is_untried, "{rule}");
            assert_eq!(NewValidations::new(&after, &after).broken_by(&object), [], "{rule}");
        }
    }
}
