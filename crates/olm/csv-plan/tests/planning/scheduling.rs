//! Which plans keep each other waiting, and what a CSV says while it cannot be planned.

use olm_csv_plan::{Kind, Lock, Task};
use serde_json::{Value, json};

use crate::{fixtures::*, model::*};

/// The locks with which a new CSV in `namespace` claims its API, for a group with these targets.
fn claim(model: &mut Model, namespace: &str, targets: &[&str], csv: Value) -> Vec<Lock> {
    model.put(&at(Kind::Namespace, "", namespace), json!({}));
    let spec = if targets == [""] { json!({}) } else { json!({"targetNamespaces": targets}) };
    model.create(&at(Kind::Group, namespace, "group"), json!({"spec": spec, "status": {"namespaces": targets}}));
    model.create(&at(Kind::Csv, namespace, "app"), csv);
    let task = Task::csv(namespace, "app");
    // The first plan only annotates the CSV.
    model.run(&task);
    let plan = task.plan(&model.inputs());
    assert_eq!(plan.writes[0].target.kind, Kind::Group);
    task.locks(&model.inputs(), &plan)
}

#[test]
fn claims_exclude_each_other_only_if_they_could_clash() {
    let gadgets = json!([{"name": "gadgets.example.com", "version": "v1", "kind": "Gadget"}]);
    let other_api = || csv(json!({"customresourcedefinitions": {"owned": gadgets}}));
    let cases: [(&[&str], &[&str], Value, bool); 7] = [
        (&["a"], &["b"], plain(), false),
        (&["c"], &["c"], plain(), true),
        (&["a"], &["a", "b"], plain(), true),
        (&[""], &["b"], plain(), true),
        (&[""], &[""], plain(), true),
        (&[""], &["b"], other_api(), false),
        (&[""], &[""], other_api(), false),
    ];
    for (first, second, second_csv, must_wait) in cases {
        let mut model = Model::new();
        let held = claim(&mut model, "a", first, plain());
        let wanted = claim(&mut model, "b", second, second_csv);
        let clash = |a: &Lock, b: &Lock| a.key() == b.key() && !(a.is_shared() && b.is_shared());
        let waits = held.iter().any(|held| wanted.iter().any(|wanted| clash(held, wanted)));
        assert_eq!(waits, must_wait, "{first:?} and {second:?}");
    }
}

#[test]
fn a_stall_is_noted_once_and_the_next_plan_takes_the_note_away() {
    let mut model = Model::tenant().running(plain());
    let task = Task::csv(&v(1).namespace, &v(1).name);
    let before = model.state(&v(1));
    let note = task.note_stall(&model.inputs(), "it rains").unwrap();
    model.apply(&note);
    assert_eq!((model.phase(&v(1)), model.message(&v(1))), ("Succeeded", "olm-operator is waiting, since it rains"));
    assert!(task.note_stall(&model.inputs(), "it rains").is_none());
    model.settle();
    assert_eq!(model.state(&v(1)), before);
    assert!(!model.message(&v(1)).contains("rains"));
}
