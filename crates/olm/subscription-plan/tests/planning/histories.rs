//! Random histories of a namespace with a shop and its database, and what must hold all along.

use std::collections::{BTreeMap, BTreeSet};

use olm_api::install_plan::{Approval, PlanRecord, RECORD};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

use crate::{
    model::{Installation, Model, NAMESPACE},
    releases::{Fate, release},
};

const PACKAGES: [&str; 2] = ["db", "shop"];

#[derive(Clone, Debug)]
enum Event {
    Publish { package: &'static str, is_patch: bool, fate: Fate },
    SetApproval(&'static str, &'static str),
    ApproveAll,
    DenyNewest(&'static str),
    NightsOnly,
    RollBack(&'static str),
    DeleteWaitingPlans,
    CatalogDown,
    KillAfter(usize),
    Wait(u64),
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let package = || select(&PACKAGES[..]);
    let fates = [
        Fate::Runs,
        Fate::Runs,
        Fate::Runs,
        Fate::NeverStarts,
        Fate::Crashes,
        Fate::CrashesBesideTheOld,
        Fate::PlanFails,
    ];
    let publish = (package(), any::<bool>(), select(fates.to_vec()));
    let event = prop_oneof![
        6 => publish.prop_map(|(package, is_patch, fate)| Event::Publish { package, is_patch, fate }),
        2 => (package(), select(&["Manual", "Automatic"][..])).prop_map(|(name, it)| Event::SetApproval(name, it)),
        2 => Just(Event::ApproveAll),
        1 => package().prop_map(Event::DenyNewest),
        1 => Just(Event::NightsOnly),
        1 => package().prop_map(Event::RollBack),
        1 => Just(Event::DeleteWaitingPlans),
        1 => Just(Event::CatalogDown),
        3 => (0..12_usize).prop_map(Event::KillAfter),
        4 => select(&[10, 400, 5_000, 50_000][..]).prop_map(Event::Wait),
    ];
    prop::collection::vec(event, 1..20)
}

#[derive(Default)]
struct Rules {
    /// By package, the minor and the patch number of its newest release.
    newest: BTreeMap<&'static str, (u64, u64)>,
    denied: BTreeSet<String>,
    nights_only: bool,
}

impl Rules {
    fn newest_version(&self, package: &str) -> String {
        let (minor, patch) = self.newest.get(package).copied().unwrap_or_default();
        format!("1.{minor}.{patch}")
    }

    fn apply(&mut self, model: &mut Model, event: &Event) {
        let waiting: Vec<_> =
            PACKAGES.iter().filter_map(|it| model.subscription(it).waiting_plan().map(str::to_owned)).collect();
        match *event {
            Event::Publish { package, is_patch, fate } => {
                let newest = self.newest.entry(package).or_default();
                *newest = if is_patch { (newest.0, newest.1 + 1) } else { (newest.0 + 1, 0) };
                let mut new = release(&format!("{package}.v{}", self.newest_version(package))).that(fate);
                if package == "shop" {
                    new = new.needs("db", &format!(">={}", self.newest_version("db")));
                }
                model.publish(&[new]);
            }
            Event::SetApproval(name, approval) => model.set_approval(name, approval),
            Event::ApproveAll => {
                waiting
                    .iter()
                    .for_each(|it| model.patch("InstallPlan", NAMESPACE, it, &json!({"spec": {"approved": true}})));
            }
            Event::DenyNewest(package) => {
                let version = self.newest_version(package);
                self.denied.insert(format!("{package}.v{version}"));
                let spec = json!({"deny": [{"package": package, "versions": version}]});
                model.add_policy(&format!("{package}-{version}"), &spec);
            }
            Event::NightsOnly => {
                self.nights_only = true;
                model.add_policy("nights", &json!({"windows": [{"from": "22:00", "to": "06:00"}]}));
            }
            Event::RollBack(name) => {
                model.annotate(name, "rollback", &model.subscription(name).status.unwrap().installed_csv)
            }
            Event::DeleteWaitingPlans => waiting.iter().for_each(|plan| model.delete("InstallPlan", NAMESPACE, plan)),
            Event::CatalogDown => model.take_catalog_down(),
            Event::KillAfter(writes) => model.writes_until_kill = Some(writes),
            Event::Wait(seconds) => model.wait(seconds),
        }
        model.settle();
    }

    fn check(&self, model: &Model, installation: &Installation) {
        let Installation { csv, at, plan, is_upgrade } = installation;
        let record: PlanRecord = serde_json::from_str(&plan.metadata.annotations.as_ref().unwrap()[RECORD]).unwrap();
        assert!(!self.denied.contains(csv), "{csv} is denied");
        if record.is_rollback {
            return;
        }
        assert!(plan.spec.approved, "{csv} was installed unapproved");
        let subscription = model.subscription(&model.releases[csv].package);
        let is_manual = subscription.spec.install_plan_approval == "Manual";
        assert!(!is_manual || plan.spec.approval == Approval::Manual, "{csv} was approved by nobody");
        let hour = at.as_second() / 3600 % 24;
        assert!(!(self.nights_only && *is_upgrade && (6..22).contains(&hour)), "{csv} was installed at {at}");

        // Only a version that never started comes back unasked, and then no sooner than an hour later.
        let earlier = model.installations.iter().rfind(|other| other.csv == *csv && other.at < *at);
        let has_failed =
            matches!(model.releases[csv].fate, Fate::NeverStarts | Fate::Crashes | Fate::CrashesBesideTheOld);
        if let Some(earlier) = earlier.filter(|_| has_failed && model.releases[csv].package == "db") {
            assert_eq!(model.releases[csv].fate, Fate::NeverStarts, "{csv} came back: {}", model.installed_so_far());
            assert!(at.duration_since(earlier.at).as_hours() >= 1, "{csv} came back too soon");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 150, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn nothing_is_installed_unapproved_denied_or_out_of_hours_and_every_history_comes_to_rest(events in events()) {
        let mut model = Model::running(&[release("db.v1.0.0"), release("shop.v1.0.0").needs("db", ">=1.0.0")]);
        let mut rules = Rules::default();
        for event in &events {
            let seen = model.installations.len();
            rules.apply(&mut model, event);
            model.installations[seen..].iter().for_each(|installation| rules.check(&model, installation));

            let writes = model.writes;
            model.round();
            prop_assert_eq!(model.writes, writes, "a second plan writes");
            let waiting = model.waiting();
            prop_assert_eq!(BTreeSet::from_iter(&waiting).len(), waiting.len(), "a plan was made twice");
            for package in PACKAGES {
                prop_assert!(model.csvs_in_short().contains(package), "{} has no CSV left", package);
            }
        }
    }
}
