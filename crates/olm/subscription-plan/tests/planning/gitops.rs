//! The manual's health rules for Argo CD and Flux, evaluated on the statuses that the planner writes.

use mlua::{Lua, LuaSerdeExt, SerializeOptions};
use serde_json::{Value, json};

use crate::{
    model::{Model, NAMESPACE},
    releases::{Fate, release, releases},
    scenario::HOUR,
};

const PAGE: &str = include_str!("../../../../../docs/how-to/gitops.md");

/// The page's block of YAML that has this key.
fn block(key: &str) -> Value {
    let mut blocks = PAGE.split("```").filter_map(|block| block.strip_prefix("yaml\n"));
    let block: Value = serde_saphyr::from_str(blocks.find(|block| block.contains(key)).unwrap()).unwrap();
    block[key].clone()
}

fn argo_cd(subscription: &Value) -> String {
    let lua = Lua::new();
    let without_nulls = SerializeOptions::new().serialize_none_to_null(false).serialize_unit_to_null(false);
    lua.globals().set("obj", lua.to_value_with(subscription, without_nulls).unwrap()).unwrap();
    let script = block("resource.customizations.health.operators.coreos.com_Subscription");
    lua.load(script.as_str().unwrap()).eval::<mlua::Table>().unwrap().get("status").unwrap()
}

/// Flux compares the generations itself, and then takes the first expression that is true.
fn flux(subscription: &Value) -> &'static str {
    if subscription["status"]["observedGeneration"] != subscription["metadata"]["generation"] {
        return "inProgress";
    }
    let mut context = cel::Context::default();
    for field in ["metadata", "status"] {
        context.add_variable(field, &subscription[field]).unwrap();
    }
    let rules = &block("healthCheckExprs")[0];
    let holds = |rule: &&str| {
        let program = cel::Program::compile(rules[*rule].as_str().unwrap()).unwrap();
        program.execute(&context).unwrap() == cel::Value::Bool(true)
    };
    ["inProgress", "failed", "current"].into_iter().find(holds).unwrap_or("inProgress")
}

#[track_caller]
fn is_judged(model: &Model, expected: (&str, &str)) {
    let subscription = json!(model.subscription("shop"));
    assert_eq!((argo_cd(&subscription).as_str(), flux(&subscription)), expected, "{subscription:#}");
}

#[test]
fn a_running_operator_is_healthy_whatever_holds_its_upgrade() {
    let mut model = Model::offering(&releases("shop.v1.0.0"));
    model.subscribe("shop", "Manual");
    is_judged(&model, ("Suspended", "inProgress"));
    model.approve("shop");
    is_judged(&model, ("Healthy", "current"));
    model.publish(&[release("shop.v1.1.0").that(Fate::NeverStarts)]);
    is_judged(&model, ("Healthy", "current"));
    model.approve("shop");
    is_judged(&model, ("Progressing", "inProgress"));
    model.wait(HOUR / 2);
    is_judged(&model, ("Healthy", "current"));
}

#[test]
fn a_moved_pin_is_in_progress_until_it_is_met_and_fails_if_its_version_is_undone() {
    let mut model = Model::offering(&[release("shop.v1.0.0"), release("shop.v1.1.0").that(Fate::NeverStarts)]);
    model.subscribe_with("shop", "Automatic", &json!({"steward.dev/version": "1.0.0"}));
    is_judged(&model, ("Healthy", "current"));
    model.patch(
        "Subscription",
        NAMESPACE,
        "shop",
        &json!({"metadata": {"annotations": {"steward.dev/version": "1.1.0"}}}),
    );
    is_judged(&model, ("Progressing", "inProgress"));
    model.settle();
    model.wait(HOUR / 2);
    is_judged(&model, ("Degraded", "failed"));
}

#[test]
fn a_subscription_that_is_applied_before_its_catalog_is_in_progress() {
    let mut model = Model::offering(&releases("shop.v1.0.0"));
    model.take_catalog_down();
    model.subscribe("shop", "Automatic");
    is_judged(&model, ("Progressing", "inProgress"));
}
