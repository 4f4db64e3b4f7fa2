//! Random histories. Whatever users do, in whatever order the tasks run, and wherever the controller is killed, the
//! cluster ends at rest, with nothing left over and no CSV silently stuck.

use olm_csv_plan::{Kind, Target, Task};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{fixtures::*, model::*};

const NAMESPACES: [&str; 2] = [HOME, "away"];

#[derive(Clone, Debug)]
enum Step {
    Install {
        namespace: usize,
        version: u32,
        replaces: u32,
        flavour: usize,
    },
    Upgrade {
        of: Index,
        flavour: usize,
    },
    Delete(Kind, Index),
    Regroup {
        namespace: usize,
        shape: usize,
    },
    EditDeployment(Index),
    RestoreCrd,
    Wait(i64),
    /// A task is planned, and the controller dies after this many of its writes.
    Work(Vec<(Index, usize)>),
    Settle,
}

const BREAKABLE: [Kind; 12] = [
    Kind::Deployment,
    Kind::Secret,
    Kind::Service,
    Kind::Copy,
    Kind::Group,
    Kind::Crd,
    Kind::RoleBinding,
    Kind::ClusterRoleBinding,
    Kind::ClusterRole,
    Kind::ValidatingWebhook,
    Kind::ApiService,
    Kind::Condition,
];

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        3 => (0..2usize, 1..5u32, 0..5u32, 0..8usize).prop_map(|(namespace, version, replaces, flavour)| Step::Install { namespace, version, replaces, flavour }),
        3 => (any::<Index>(), 0..8usize).prop_map(|(of, flavour)| Step::Upgrade { of, flavour }),
        2 => any::<Index>().prop_map(|which| Step::Delete(Kind::Csv, which)),
        2 => (prop::sample::select(&BREAKABLE[..]), any::<Index>()).prop_map(|(kind, which)| Step::Delete(kind, which)),
        2 => (0..2usize, 0..5usize).prop_map(|(namespace, shape)| Step::Regroup { namespace, shape }),
        1 => any::<Index>().prop_map(Step::EditDeployment),
        1 => Just(Step::RestoreCrd),
        1 => prop::sample::select(&[5, 400, 729 * 24 * 3600][..]).prop_map(Step::Wait),
        5 => prop::collection::vec((any::<Index>(), 1..12usize), 1..25).prop_map(Step::Work),
        2 => Just(Step::Settle),
    ];
    prop::collection::vec(step, 5..30)
}

fn flavoured(flavour: usize, replaces: &str) -> Value {
    let cluster_wide = json!({"clusterPermissions": [{"serviceAccountName": "app", "rules": rules("nodes")}]});
    let csv = match flavour {
        0 => broken(plain()),
        1 => admitting(),
        2 => converting(),
        3 => aggregating(),
        4 => with(plain(), "/spec/install/spec", cluster_wide),
        5 => with(plain(), "/spec/install/spec/deployments/0/spec/selector/matchLabels", json!({"tier": "b"})),
        6 => with(plain(), "/spec/install/spec/deployments/0", json!({"name": "renamed"})),
        _ => plain(),
    };
    with(csv, "/spec", json!({"replaces": replaces}))
}

fn pick(model: &Model, kind: Kind, which: &Index) -> Option<Target> {
    let all = model.all(kind);
    (!all.is_empty()).then(|| which.get(&all).0.clone())
}

fn submit_if_free(model: &mut Model, target: &Target, csv: Value) {
    if model.find(target).is_none() && model.find(&Target { kind: Kind::Copy, ..target.clone() }).is_none() {
        model.submit(target, csv);
    }
}

fn play(model: &mut Model, step: &Step) {
    match step {
        Step::Install { namespace, version, replaces, flavour } => {
            submit_if_free(
                model,
                &at(Kind::Csv, NAMESPACES[*namespace], &v(*version).name),
                flavoured(*flavour, &v(*replaces).name),
            );
        }
        Step::Upgrade { of, flavour } => pick(model, Kind::Csv, of).into_iter().for_each(|old| {
            submit_if_free(
                model,
                &Target { name: format!("{}1", old.name), ..old.clone() },
                flavoured(*flavour, &old.name),
            );
        }),
        Step::Delete(kind, which) => pick(model, *kind, which).into_iter().for_each(|target| model.delete(&target)),
        Step::Regroup { namespace, shape } => {
            let namespace = NAMESPACES[*namespace];
            let targets = [json!(null), json!([namespace]), json!(["far"]), json!([namespace, "far"]), json!(null)];
            let selector = (*shape == 4).then(|| json!({"matchLabels": {"team": "none"}}));
            let spec = with(json!({}), "", json!({"targetNamespaces": targets[*shape], "selector": selector}));
            model.put(&at(Kind::Group, namespace, "group"), json!({}));
            model.edit(&at(Kind::Group, namespace, "group"), |group| group["spec"] = spec);
        }
        Step::EditDeployment(which) => pick(model, Kind::Deployment, which).into_iter().for_each(|target| {
            model.edit(&target, |live| live["spec"]["template"]["spec"]["containers"][0]["image"] = "edited".into());
        }),
        Step::RestoreCrd => model.put(&crd(), established(&["v1"])),
        Step::Wait(seconds) => model.wait(*seconds),
        Step::Work(turns) => turns.iter().for_each(|(which, writes)| {
            let busy: Vec<_> = model
                .tasks()
                .iter()
                .map(|task| task.plan(&model.inputs()))
                .filter(|plan| !plan.writes.is_empty())
                .collect();
            busy.get(which.index(busy.len().max(1)))
                .into_iter()
                .flat_map(|plan| &plan.writes)
                .take(*writes)
                .for_each(|write| model.apply(write));
            if writes % 3 == 0 {
                model.tick();
            }
        }),
        Step::Settle => model.settle(),
    }
}

fn played(steps: &[Step]) -> Model {
    let mut model = Model::with_group(json!({}));
    model.create(&at(Kind::Group, "away", "group"), json!({"spec": {"targetNamespaces": ["away"]}}));
    steps.iter().for_each(|step| play(&mut model, step));
    model
}

fn owner(object: &Value) -> Option<Target> {
    let label = |key: &str| object["metadata"]["labels"][key].as_str();
    let kind = [Kind::Csv, Kind::Group].into_iter().find(|kind| label("olm.owner.kind") == Some(kind.name()))?;
    Some(at(kind, label("olm.owner.namespace")?, label("olm.owner")?))
}

fn targets(model: &Model, namespace: &str) -> Vec<String> {
    let group = model.find(&at(Kind::Group, namespace, "group"));
    group.map_or(&[][..], |group| items(group, "/status/namespaces")).iter().map(|name| text(name, "").into()).collect()
}

fn assert_nothing_is_left_over(model: &Model) {
    for kind in [Kind::ClusterRole, Kind::ClusterRoleBinding, Kind::ValidatingWebhook, Kind::ApiService] {
        for (target, object) in model.all(kind) {
            let owner = owner(&object);
            assert!(
                owner.as_ref().map_or(!items(&object, "/metadata/ownerReferences").is_empty(), |owner| model
                    .find(owner)
                    .is_some()),
                "{target}"
            );
            if let Some(csv) = owner.filter(|_| object["metadata"]["labels"].get("steward.dev/widened").is_some()) {
                assert_eq!(targets(model, &csv.namespace), [""], "{target}");
            }
        }
    }
    for (target, object) in [Kind::Copy, Kind::Role, Kind::RoleBinding].into_iter().flat_map(|kind| model.all(kind)) {
        if let Some(origin) = object["metadata"]["labels"]["olm.copiedFrom"].as_str() {
            let original = owner(&object).map_or(target.name.clone(), |owner| owner.name);
            assert!(model.find(&at(Kind::Csv, origin, &original)).is_some(), "{target}");
            assert!(target.kind == Kind::Copy || targets(model, origin).contains(&target.namespace), "{target}");
        }
        for subject in items(&object, "/subjects").iter().filter(|_| target.namespace == "kube-system") {
            let serves = |csv: &Value| {
                csv["spec"].get("webhookdefinitions").or(csv["spec"].get("apiservicedefinitions")).is_some()
            };
            assert!(
                model
                    .all(Kind::Csv)
                    .iter()
                    .any(|(csv, object)| subject["namespace"] == *csv.namespace && serves(object)),
                "{target}"
            );
        }
    }
    if let Some(service) =
        model.find(&crd()).and_then(|crd| crd.pointer("/spec/conversion/webhook/clientConfig/service"))
    {
        // A CSV that is held up gets its Service back when it can be installed.
        let is_promised = |(csv, object): &(Target, Value)| {
            service["namespace"] == *csv.namespace
                && text(object, "/spec/webhookdefinitions/0/type") == "ConversionWebhook"
        };
        assert!(model.all(Kind::Csv).iter().any(is_promised), "conversion points at {service}");
    }
}

fn assert_no_csv_is_silently_stuck(model: &Model) {
    for (csv, object) in model.all(Kind::Csv) {
        let state = model.state(&csv);
        let blockers = Task::csv(&csv.namespace, &csv.name).plan(&model.inputs()).blockers;
        assert!(object["metadata"]["deletionTimestamp"].is_null(), "{csv} is never released");
        match model.phase(&csv) {
            "Succeeded" => {
                let entry = &object["spec"]["install"]["spec"]["deployments"][0];
                let live = model.object(&at(Kind::Deployment, &csv.namespace, text(entry, "/name")));
                let image = "/spec/template/spec/containers/0/image";
                assert_eq!((owner(live), text(live, image)), (Some(csv.clone()), text(entry, image)));
            }
            "Replacing" => {
                let successor = model.message(&csv).rsplit(' ').next().unwrap();
                assert!(model.find(&at(Kind::Csv, &csv.namespace, successor)).is_some(), "{csv}: {state}");
            }
            "Pending" | "Failed" => {
                let is_named = |blocker: &olm_csv_plan::Blocker| {
                    state.contains(&blocker.object) || state.contains("install strategy")
                };
                assert!(blockers.first().is_some_and(is_named), "{csv}: {state}");
            }
            _ => panic!("{csv} rests at {state}"),
        }
    }
}

/// The same histories on every run. proptest lets `PROPTEST_RNG_SEED` and `PROPTEST_CASES` override these values.
pub fn cases() -> ProptestConfig {
    ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(cases())]

    #[test]
    fn every_history_ends_settled(steps in steps()) {
        let mut model = played(&steps);
        model.settle_within(3600);
        assert_nothing_is_left_over(&model);
        assert_no_csv_is_silently_stuck(&model);
        // Nor does time alone, or a restart, bring a write.
        model.log.clear();
        model.wait(24 * 3600 - 7200);
        model.settings.started = model.now;
        model.settle_within(600);
        prop_assert!(model.log.is_empty(), "{:?}", model.log);
    }

    /// A CSV's plan is in stages: metadata, its group's claim, the install, and what the install leaves to see.
    #[test]
    fn planning_again_after_an_apply_finds_that_work_done_and_soon_writes_nothing(steps in steps()) {
        let mut model = played(&steps);
        for task in model.tasks() {
            let mut applied = Vec::new();
            let plans = (0..8).take_while(|_| {
                let plan = task.plan(&model.inputs());
                for write in &plan.writes {
                    let before = model.find(&write.target).cloned();
                    model.apply(write);
                    let is_idle = model.find(&write.target) == before.as_ref() && format!("{:?}", write.action) != "validate";
                    assert!(!is_idle, "{task} plans {write:?}, which is already so, after {applied:?}");
                }
                applied.extend(plan.writes.clone());
                !plan.writes.is_empty()
            });
            prop_assert!(plans.count() < 8, "{} goes on writing", task);
        }
    }
}
