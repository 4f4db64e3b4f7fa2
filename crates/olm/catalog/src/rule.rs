//! CEL rules, and the metering of their cost.
//!
//! The interpreter has no limit of its own, and a rule of one line can ask for years of work or terabytes of memory.
//! So a rule is rewritten before it runs: each loop pays for all of its rounds in advance, and each read of a variable
//! pays for the size of what it read. Every operator takes time in proportion to its operands, which are built from
//! such reads and from literals, so the payments bound both time and memory. Once the budget is spent, loops fail
//! before they start and reads give null, which ends the evaluation quickly.

mod validations;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};
use cel::{Context, Env, ExecutionError, Value};
use olm_documents::on_large_stack;
use regex::{Regex, RegexBuilder};

pub use self::validations::{BrokenRule, NewValidations};
use crate::{Property, limits};

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

const VARIABLE: &str = "properties";
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
const TESTS: [&str; 15] = [
    operators::LOGICAL_AND,
    operators::LOGICAL_OR,
    operators::LOGICAL_NOT,
    operators::EQUALS,
    operators::NOT_EQUALS,
    operators::GREATER,
    operators::GREATER_EQUALS,
    operators::LESS,
    operators::LESS_EQUALS,
    operators::IN,
    "bool",
    "contains",
    "endsWith",
    "matches",
    "startsWith",
];
const OTHER_FUNCTIONS: [&str; 9] =
    ["bytes", "double", "dyn", "int", "semver_compare", "size", "string", "type", "uint"];
const TIME_FUNCTIONS: [&str; 12] = [
    "duration",
    "timestamp",
    "getDate",
    "getDayOfMonth",
    "getDayOfWeek",
    "getDayOfYear",
    "getFullYear",
    "getHours",
    "getMilliseconds",
    "getMinutes",
    "getMonth",
    "getSeconds",
];

// No rule can spell these names, so none can call or shadow them.
const HAS_BUDGET: &str = "@has_budget";
const PAY_FOR_READ: &str = "@pay_for_read";
const PAY_FOR_LOOP: &str = "@pay_for_loop";
const MATCHES: &str = "@matches";

/// The bytes of text that cost one unit.
const TEXT_PER_UNIT: u64 = 32;
const REGEX_COST: u64 = 50_000;
const REGEX_BYTES: usize = 256 << 10;
const REGEXES_KEPT: usize = 32;
const VALUE_BYTES_KEPT: usize = 64 << 10;

/// A CEL expression over the properties of a bundle.
#[derive(Clone, Debug)]
pub struct Rule {
    text: Box<str>,
    metered: IdedExpr,
    /// The cost of what lies outside loops.
    weight: u64,
}

impl Rule {
    pub(crate) fn compile(text: &str) -> Result<Self, String> {
        if text.len() > limits::RULE_BYTES {
            return Err(format!("the CEL rule is longer than the limit of {} bytes", limits::RULE_BYTES));
        }
        on_large_stack(|| Self::parse(text))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut metered = ENV.parser().max_recursion_depth(limits::RULE_DEPTH).parse(text).map_err(|errors| {
            let first = errors.errors.first().map(|error| error.msg.as_str());
            format!("the CEL rule does not parse: {}", first.unwrap_or_default())
        })?;
        let is_test = is_test(&metered);
        let weight = meter(&mut metered, &mut vec![VARIABLE.to_owned()])?;
        if !is_test {
            return Err("the CEL rule must give true or false".into());
        }
        Ok(Self { text: text.into(), metered, weight })
    }

    /// The rule as it was written.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// Whether an expression has the type bool. What is read from `properties` has no known type.
fn is_test(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::Literal(literal) => matches!(literal, LiteralValue::Boolean(_)),
        Expr::Select(select) => select.test,
        Expr::Call(call) if call.func_name == operators::CONDITIONAL => call.args.iter().skip(1).all(is_test),
        Expr::Call(call) => TESTS.contains(&call.func_name.as_str()),
        Expr::Comprehension(each) => is_test(&each.accu_init) || is_test(&each.result),
        _ => false,
    }
}

/// Adds the payments to an expression, refuses names that mean nothing, and gives the cost of one pass over it.
fn meter(node: &mut IdedExpr, scope: &mut Vec<String>) -> Result<u64, String> {
    if let Some((name, steps)) = read_of(node) {
        if scope.iter().any(|variable| variable == name) {
            *node = if_budget(call(PAY_FOR_READ, vec![std::mem::take(node)]));
        } else if !name.starts_with('@') && !TYPES.contains(&name) {
            // The macros give their accumulators names that start with an at sign.
            return Err(format!("the CEL rule uses {name}, but its only variable is {VARIABLE}"));
        }
        return Ok(steps);
    }
    let mut weight = 1;
    match &mut node.expr {
        Expr::Literal(LiteralValue::String(text)) => weight += text.inner().len() as u64 / TEXT_PER_UNIT,
        Expr::Literal(LiteralValue::Bytes(bytes)) => weight += bytes.inner().len() as u64 / TEXT_PER_UNIT,
        Expr::Literal(_) | Expr::Ident(_) => {}
        Expr::Select(select) => weight += meter(&mut select.operand, scope)?,
        Expr::List(list) => {
            for element in &mut list.elements {
                weight += meter(element, scope)?;
            }
        }
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    weight += meter(&mut entry.key, scope)? + meter(&mut entry.value, scope)?;
                }
            }
        }
        Expr::Call(call) => {
            let name = call.func_name.as_str();
            let is_operator = name.ends_with('_') && !name.contains(char::is_alphanumeric) || name.starts_with('@');
            let is_function = TESTS.iter().chain(&OTHER_FUNCTIONS).chain(&TIME_FUNCTIONS).any(|known| *known == name);
            if !(is_operator || name == operators::INDEX || is_function) {
                return Err(format!("the CEL rule calls {name}, which is no known function"));
            }
            if name == "matches" {
                call.func_name = MATCHES.into();
                call.args.splice(..0, call.target.take().map(|target| *target));
            }
            for operand in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
                weight += meter(operand, scope)?;
            }
        }
        Expr::Comprehension(each) => {
            weight += meter(&mut each.iter_range, scope)?;
            scope.push(each.iter_var.clone());
            let round = meter(&mut each.loop_step, scope)?;
            scope.pop();
            let round = IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::UInt(round.into())) };
            each.iter_range = call(PAY_FOR_LOOP, vec![std::mem::take(&mut each.iter_range), round]);
        }
        Expr::Struct(_) | Expr::Unspecified => return Err("the CEL rule builds a message, and none is known".into()),
    }
    Ok(weight)
}

/// The variable that an expression such as `p.value.kind` reads, and the number of its steps.
fn read_of(node: &IdedExpr) -> Option<(&str, u64)> {
    match &node.expr {
        Expr::Ident(name) => Some((name, 1)),
        Expr::Select(select) => read_of(&select.operand).map(|(name, steps)| (name, steps + 1)),
        _ => None,
    }
}

fn call(function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: function.into(), target: None, args }) }
}

fn if_budget(then: IdedExpr) -> IdedExpr {
    let null = IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Null) };
    call(operators::CONDITIONAL, vec![call(HAS_BUDGET, Vec::new()), then, null])
}

/// What one evaluation has spent.
#[derive(Clone, Default)]
struct Spent(Arc<AtomicU64>);

impl Spent {
    fn add(&self, cost: u64) -> Result<(), ExecutionError> {
        self.0.fetch_add(cost.min(limits::COST_PER_BUNDLE + 1), Relaxed);
        if self.has_budget() { Ok(()) } else { Err(ExecutionError::function_error("budget", "spent")) }
    }

    fn has_budget(&self) -> bool {
        self.0.load(Relaxed) <= limits::COST_PER_BUNDLE
    }
}

/// Runs rules.
pub(crate) struct Evaluator {
    functions: Context<'static, 'static>,
    spent: Spent,
    /// Each property as CEL sees it, by its address. The clone keeps that address from being used again.
    values: HashMap<usize, (Property, Value)>,
    /// The size of those properties as text. As values they can be fifty times larger, so only a few are kept.
    value_bytes: usize,
}

impl Evaluator {
    pub fn new() -> Self {
        let spent = Spent::default();
        let mut functions = Context::with_env(ENV.clone());
        let [for_test, for_read, for_loop, for_match] = std::array::from_fn(|_| spent.clone());
        let regexes = Mutex::new(HashMap::new());
        let added = [
            functions.add_function(HAS_BUDGET, move || for_test.has_budget()),
            functions.add_function(PAY_FOR_READ, move |value: Value| for_read.add(size(&value)).map(|()| value)),
            functions.add_function(PAY_FOR_LOOP, move |range: Value, round: u64| {
                for_loop.add(length(&range).saturating_mul(round)).map(|()| range)
            }),
            functions.add_function(MATCHES, move |text: Arc<String>, pattern: Arc<String>| {
                is_match(&text, &pattern, &mut regexes.lock().unwrap_or_else(PoisonError::into_inner), &for_match)
            }),
            functions.add_function("semver_compare", |a: Value, b: Value| -> Result<i64, ExecutionError> {
                Ok(version(&a)?.cmp_precedence(&version(&b)?) as i64)
            }),
        ];
        debug_assert!(added.iter().all(Result::is_ok), "the standard library has none of these names");
        Self { functions, spent, values: HashMap::new(), value_bytes: 0 }
    }

    /// The verdict and its cost. As upstream, an error during evaluation counts as false.
    pub fn evaluate(&mut self, rule: &Rule, properties: &[Property]) -> (bool, u64) {
        if self.value_bytes > VALUE_BYTES_KEPT {
            self.values.clear();
            self.value_bytes = 0;
        }
        let mut list = Vec::with_capacity(properties.len());
        for property in properties {
            let (_, value) = self.values.entry(property.address()).or_insert_with(|| {
                self.value_bytes += property.type_().len() + property.value().len();
                let mut json = serde_json::json!({"type": property.type_()});
                json["value"] = property.to_wire().value;
                (property.clone(), to_cel(json))
            });
            list.push(value.clone());
        }
        let list = Value::List(Arc::new(list));
        self.spent.0.store(rule.weight + size(&list), Relaxed);
        let mut scope = self.functions.new_inner_scope();
        scope.add_variable_from_value(VARIABLE, list);
        let verdict = scope.resolve(&rule.metered) == Ok(Value::Bool(true));
        (verdict, self.spent.0.load(Relaxed))
    }
}

/// Go decodes every JSON number as a float, and rules are written for that.
fn to_cel(json: serde_json::Value) -> Value {
    match json {
        serde_json::Value::Null => Value::Null,
        serde_json::Value::Bool(truth) => Value::Bool(truth),
        serde_json::Value::Number(number) => number.as_f64().map_or(Value::Null, Value::Float),
        serde_json::Value::String(text) => text.into(),
        serde_json::Value::Array(items) => Value::List(Arc::new(items.into_iter().map(to_cel).collect())),
        serde_json::Value::Object(fields) => {
            fields.into_iter().map(|(key, value)| (key, to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}

fn size(value: &Value) -> u64 {
    1 + match value {
        Value::List(items) => items.iter().map(size).sum(),
        Value::Map(map) => map.map.iter().map(|(key, value)| size(&key.into()) + size(value)).sum(),
        Value::String(text) => text.len() as u64 / TEXT_PER_UNIT,
        Value::Bytes(bytes) => bytes.len() as u64 / TEXT_PER_UNIT,
        _ => 0,
    }
}

fn length(range: &Value) -> u64 {
    match range {
        Value::List(items) => items.len() as u64,
        Value::Map(map) => map.map.len() as u64,
        _ => 0,
    }
}

fn version(value: &Value) -> Result<versions::Version, ExecutionError> {
    let text = match value {
        Value::String(text) => text.to_string(),
        Value::Int(number) => number.to_string(),
        Value::UInt(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        _ => String::new(),
    };
    versions::parse_lenient(&text).map_err(|error| ExecutionError::function_error("semver_compare", error))
}

/// The interpreter's own `matches` compiles its pattern, however large, for every call.
fn is_match(
    text: &str,
    pattern: &str,
    regexes: &mut HashMap<String, Option<Regex>>,
    spent: &Spent,
) -> Result<bool, ExecutionError> {
    spent.add(text.len() as u64)?;
    if !regexes.contains_key(pattern) {
        spent.add(REGEX_COST)?;
        if regexes.len() == REGEXES_KEPT {
            regexes.clear();
        }
        regexes.insert(pattern.to_owned(), RegexBuilder::new(pattern).size_limit(REGEX_BYTES).build().ok());
    }
    match regexes.get(pattern) {
        Some(Some(regex)) => Ok(regex.is_match(text)),
        _ => Err(ExecutionError::function_error("matches", "the pattern is invalid or too large")),
    }
}

#[cfg(test)]
mod tests {
    use olm_api::properties::Property as Wire;
    use serde_json::json;

    use super::*;
    use crate::{Matcher, Requirement};

    fn evaluate(rule: &str) -> (bool, u64) {
        let properties =
            [Wire::package("shop", "1.10.0"), Wire::new("replicas", json!(3)), Wire::new("x", json!(null))];
        Evaluator::new().evaluate(&Rule::compile(rule).unwrap(), &properties.each_ref().map(Property::from))
    }

    #[test]
    fn metering_changes_no_verdict() {
        let cases = [
            ("properties.exists(p, p.type == 'replicas' && p.value == 3)", true),
            ("properties.exists(p, p.type == 'replicas' && p.value > 3)", false),
            // The error from a value that has no fields is absorbed by the property that matches.
            ("properties.exists(p, p.value.packageName == 'shop')", true),
            ("!properties.exists(p, p.value.packageName == 'cart')", false),
            ("properties.exists(p, semver_compare(p.value.version, 'v1.9') == 1)", true),
            ("properties.exists_one(p, p.type.matches('^olm[.]')) && matches('ab', 'b$')", true),
            ("properties.filter(p, p.type != 'x').map(p, p.type) == ['olm.package', 'replicas']", true),
            ("has(properties[0].value.version) && properties[0].value['packageName'] in ['shop']", true),
            ("size(properties) == 3 ? type(properties[1].value) == double : false", true),
            ("timestamp('2024-03-01T00:00:00+01:00') < timestamp('2024-02-29T23:30:00Z')", true),
            ("(timestamp('2024-12-31T23:00:00Z') + duration('90m')).getFullYear() == 2025", true),
            ("timestamp('2024-07-01T00:00:00Z').getHours('Europe/Berlin') == 2", true),
            ("timestamp('soon') > timestamp(0)", false),
        ];
        for (rule, verdict) in cases {
            let (seen, cost) = evaluate(rule);
            assert_eq!(seen, verdict, "{rule}");
            assert!(cost <= limits::COST_PER_BUNDLE, "{rule}");
        }
    }

    #[test]
    fn a_rule_that_means_nothing_is_refused() {
        let cases = [
            ("properties.exists(p, p.type ==", "does not parse"),
            ("size(properties)", "true or false"),
            ("properties[0].value", "true or false"),
            ("known(properties)", "calls known"),
            ("property.exists(p, true)", "uses property"),
            ("properties.exists(p, true) && p.type == 'x'", "uses p"),
        ];
        for (rule, cause) in cases {
            let error = Rule::compile(rule).unwrap_err();
            assert!(error.contains(cause), "{rule}: {error}");
        }
    }

    #[test]
    fn a_rule_of_any_depth_is_run_or_refused() {
        let forms = [
            ("(", ")"),
            ("[", "][0]"),
            ("(true?", ":false)"),
            ("(false||true&&", ")"),
            ("", "==true"),
            ("[1].all(x,", ")"),
            ("bool(", ")"),
        ];
        for (before, after) in forms {
            let nested = |depth| format!("{}true{} == true", before.repeat(depth), after.repeat(depth));
            let longest = (limits::RULE_BYTES - 20) / (before.len() + after.len());
            assert!(Rule::compile(&nested(longest)).unwrap_err().contains("does not parse"), "{before}");
            let deepest = (1..=40).rev().find_map(|depth| Rule::compile(&nested(depth)).ok()).unwrap();
            assert_eq!(Matcher::default().is_met(&Requirement::Rule(deepest), &[], None), Ok(true), "{before}");
        }
    }

    #[test]
    fn a_rule_that_would_never_end_or_fill_the_memory_runs_out_of_budget() {
        let hundred = format!("[{}]", ["0"; 100].join(","));
        let loops = (0..6).fold("true".to_owned(), |inner, _| format!("{hundred}.all(x, {inner})"));
        let doubling = format!("size(['{}']{}) > 0", "a".repeat(1000), ".map(x, x+x+x+x+x+x+x+x)".repeat(16));
        let patterns = format!("properties.all(p, {hundred}.map(x, string(x)).all(x, true) && {})", {
            (0..30).map(|n| format!("!p.type.matches('z{n}')")).collect::<Vec<_>>().join(" && ")
        });
        for rule in [loops, doubling, patterns] {
            assert!(evaluate(&rule).1 > limits::COST_PER_BUNDLE, "{rule}");
        }
    }
}
