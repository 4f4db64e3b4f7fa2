//! Where upstream gives up on the namespace: who is held, who goes on, and what is said.

use olm_resolve::{Cause, Resolution, Source, SourceId};

use crate::world::World;

const BYSTANDER: &str = "other.v1 stable";

#[track_caller]
fn says(resolution: &Resolution, cause: Cause, message: &str) {
    for blocked in &resolution.blocked {
        let said = blocked.message.strip_prefix("constraints not satisfiable: ");
        assert_eq!(said.is_some(), cause == Cause::Unsatisfiable);
        assert_eq!((blocked.cause, said.unwrap_or(&blocked.message)), (cause, message));
    }
}

#[test]
fn a_name_that_leads_nowhere_gets_a_hint() {
    let world = World::new(&["shop.v1 stable", "shop.v2 fast", BYSTANDER])
        .with_source("olm/extra", 0, &["cart.v1 stable"])
        .with_source("private/main", 0, &["cart.v1 stable"])
        .subscribed("other");
    let cases = [
        ("shpo", "in package shpo in the catalog", "did you mean shop?"),
        ("cart", "in package cart in the catalog", "catalog olm/extra has it"),
        ("shop channel=Stable", "in channel Stable of package shop in the catalog", "did you mean stable?"),
        ("shop channel=alpha", "in channel alpha of package shop in the catalog", "its channels are fast, stable"),
        (
            "shop channel=stable start=shop.v2",
            "with name shop.v2 in channel stable of package shop in the catalog",
            "it is in channel fast",
        ),
        ("shop source=team/main", "from catalog main in namespace team", "did you mean main in namespace olm?"),
        (
            "cart source=private/main",
            "from catalog main in namespace private",
            "a namespace sees only its own catalogs and those in olm",
        ),
    ];
    for (subscription, what, hint) in cases {
        let resolution = world.clone().subscribed(&format!("{subscription} name=mine")).gives(&["other.v1"], &["mine"]);
        says(
            &resolution,
            Cause::Unsatisfiable,
            &format!("no operators found {what} referenced by subscription mine; {hint}"),
        );
    }
}

#[test]
fn a_missing_dependency_is_named_with_who_needs_it() {
    let lines =
        ["shop.v1 stable needs=Db", "db.v1 stable api=Db needs-package=disk:>=2.0.0", "disk.v1 stable", BYSTANDER];
    let resolution = World::new(&lines).subscribed("shop").subscribed("other").gives(&["other.v1"], &["shop"]);
    let message = "db.v1 (which shop.v1 needs for subscription shop) needs the package disk >=2.0.0, but no catalog offers \
                   that (its only version is 1.0.0); add a catalog that does, or install such an operator first";
    says(&resolution, Cause::Unsatisfiable, message);

    let shop = r#"shop.v1 stable constraint={"failureMessage":"Licence!","cel":{"rule":"false"}}"#;
    let message = &World::new(&[shop]).subscribed("shop").gives(&[], &["shop"]).blocked[0].message;
    assert!(message.contains("passes the rule `false` (its author says \"Licence!\")"), "{message}");
}

#[test]
fn a_clash_holds_both_sides_and_no_one_who_merely_shares_a_dependency() {
    let lines = [
        "a.v1 stable api=X needs=Log",
        "b.v1 stable needs=Y",
        "y.v1 stable api=Y api=X",
        "c.v1 stable needs=Log",
        "log.v1 stable api=Log",
    ];
    let resolution =
        World::new(&lines).subscribed("a").subscribed("b").subscribed("c").gives(&["c.v1", "log.v1"], &["a", "b"]);
    let message = "b.v1 (subscription b) needs the API Y (example.com/v1), but y.v1 cannot be installed beside a.v1 \
                   (subscription a), as both provide X (example.com/v1); delete one of the subscriptions a and b, or give \
                   one a channel that fits";
    says(&resolution, Cause::Unsatisfiable, message);
}

#[test]
fn a_held_package_does_not_come_in_as_a_dependency() {
    let world =
        World::new(&["shop.v1 stable needs=Db", "db.v1 stable api=Db"]).subscribed("db channel=lts").subscribed("shop");
    let message = &world.gives(&[], &["db", "shop"]).blocked[1].message;
    assert!(message.contains("db.v1 belongs to the package of subscription db, which is blocked"), "{message}");
    world.subscribed("db name=second").gives(&["db.v1", "shop.v1"], &["db"]);
}

#[test]
fn a_held_operator_keeps_what_it_needs() {
    let world = World::new(&["db.v2 stable replaces=db.v1"])
        .installed("shop.v1 needs=Db")
        .installed("db.v1 api=Db")
        .subscribed("shop installed=shop.v1")
        .subscribed("db installed=db.v1");
    assert_eq!(
        world.gives(&[], &["shop"]).withheld[0].message,
        "the installed shop.v1 (subscription shop) needs the API Db (example.com/v1), but db.v1 cannot be installed beside \
         db.v2 (subscription db), as both belong to package db"
    );
}

#[test]
fn a_head_that_no_edge_leads_to_is_reported() {
    let world =
        World::new(&["shop.v3 stable replaces=shop.v2"]).installed("shop.v1").subscribed("shop installed=shop.v1");
    let withheld = &world.gives(&[], &[]).withheld[0];
    assert!(withheld.bundle == "shop.v3" && withheld.message.contains("replaces or skips the installed shop.v1"));
}

#[test]
fn an_upgrade_waits_for_the_one_before_it() {
    for installed in ["shop.v1", "shop.v2"] {
        let resolution = World::new(&["shop.v2 stable replaces=shop.v1", "shop.v3 stable replaces=shop.v2", BYSTANDER])
            .installed("shop.v1 phase=Replacing")
            .installed("shop.v2 replaces=shop.v1 phase=Installing")
            .subscribed(&format!("shop installed={installed}"))
            .subscribed("other")
            .gives(&["other.v1"], &["shop"]);
        let message =
            "the upgrade from shop.v1 to shop.v2 is not finished; the next can start once shop.v2 has succeeded";
        says(&resolution, Cause::UpgradeInProgress, message);
        assert_eq!(resolution.warnings, [""; 0]);
    }
}

#[test]
fn a_csv_is_adopted_only_when_it_is_surely_the_catalogs() {
    let world = World::new(&["shop.v1 stable api=Shop", "shop.v2 stable replaces=shop.v1 api=Shop"]).subscribed("shop");
    let adopted = world.clone().installed("shop.v1").gives(&["shop.v2"], &[]);
    assert!(adopted.adopted[0].csv == "shop.v1" && adopted.install[0].is_upgrade);

    world.clone().installed("shop.v0").gives(&[], &["shop"]);
    let message = "shop.v2 (subscription shop) cannot be installed beside the installed shop.v1 (which is not referenced by a \
                   subscription), as both provide Shop (example.com/v1); if shop.v1 is left over, delete that \
                   ClusterServiceVersion, which keeps its CRDs and their objects";
    says(&world.installed("shop.v1 api=Shop bare=").gives(&[], &["shop"]), Cause::Unsatisfiable, message);
}

#[test]
fn trouble_among_unsubscribed_csvs_holds_the_namespace_unless_an_upgrade_will_end_it() {
    let world = World::new(&[BYSTANDER]).installed("a.v1 api=X needs=Gone").subscribed("other");
    let message = &world.gives(&[], &["other"]).blocked[0].message;
    assert!(message.contains("the installed a.v1 (which is not referenced by a subscription) needs"), "{message}");
    assert_eq!(world.installed("a.v2 api=X replaces=a.v1").gives(&["other.v1"], &[]).warnings.len(), 2);
}

#[test]
fn a_malformed_package_costs_only_those_who_cannot_do_without_it() {
    let broken: [&[&str]; 3] = [
        &["a.v1 stable api=Db", "a.v2 stable api=Db"],
        &["a.v1 stable api=Db", "a.v1 stable api=Db"],
        &["a.v1 stable", "a.v2 stable replaces=a.v1 api=Db needs-package=x:^1"],
    ];
    for lines in broken {
        let world =
            World::new(&[lines, &["b.v1 stable api=Db", "shop.v1 stable needs=Db"]].concat()).subscribed("shop");
        assert_eq!(world.gives(&["shop.v1", "b.v1"], &[]).warnings.len(), 1);
        assert_eq!(world.subscribed("a").gives(&["shop.v1", "b.v1"], &["a"]).blocked[0].cause, Cause::BrokenCatalog);
    }
}

#[test]
fn a_source_that_cannot_be_read_holds_only_those_whose_answer_it_could_change() {
    let lines = ["near.v1 stable needs=Log", "log.v1 stable api=Log", "far.v1 stable needs=Db"];
    let world =
        World::new(&lines).with_source("olm/extra", 5, &["db.v1 stable api=Db"]).subscribed("near").subscribed("far");
    let with_dead = |priority| {
        let mut world = world.clone().subscribed("lost source=olm/dead");
        let mut dead = Source::new(SourceId::new("olm", "dead"), Err("connection refused".into()));
        dead.priority = priority;
        world.0.sources.push(dead);
        world
    };
    let below = with_dead(4).gives(&["far.v1", "db.v1", "near.v1", "log.v1"], &["lost"]);
    says(&below, Cause::SourceUnavailable, "error using catalogsource olm/dead: connection refused");
    with_dead(6).gives(&["near.v1", "log.v1"], &["far", "lost"]);
}

#[test]
fn nothing_is_installed_without_exactly_one_operator_group() {
    let mut world = World::new(&[BYSTANDER]).subscribed("other");
    for count in [2, 0] {
        world.0.groups.resize(count, Default::default());
        assert_eq!(world.gives(&[], &["other"]).blocked[0].cause, Cause::OperatorGroup);
    }
}

/// Sixteen operators that each take one of fifteen APIs: no search of this kind proves that impossible in a lifetime.
#[test]
fn a_hard_problem_gets_a_message_and_holds_only_its_own_part() {
    let mut lines = vec![BYSTANDER.to_owned()];
    for package in 0..16 {
        lines.extend((1..16).map(|v| format!("p{package}.v{v} stable replaces=p{package}.v{} api=K{v}", v - 1)));
    }
    let world = (0..16).fold(World::new(&lines), |world, package| world.subscribed(&format!("p{package}")));
    let resolution = olm_resolve::resolve(&world.subscribed("other").0);
    assert_eq!((resolution.install.len(), resolution.blocked.len()), (1, 16));
    assert_eq!(resolution.blocked[0].cause, Cause::TooHard);
}

#[test]
fn a_costly_rule_holds_only_the_bundle_that_has_it() {
    let hundred = format!("[{}]", ["0"; 100].join(","));
    let rule = (0..6).fold("true".to_owned(), |inner, _| format!("{hundred}.all(x,{inner})"));
    let shop = format!(r#"shop.v1 stable constraint={{"cel":{{"rule":"{rule}"}}}}"#);
    let resolution =
        World::new(&[&shop, BYSTANDER]).subscribed("shop").subscribed("other").gives(&["other.v1"], &["shop"]);
    assert!(resolution.blocked[0].message.contains("costs more to evaluate than the limit"), "{resolution:?}");
}
