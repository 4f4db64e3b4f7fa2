//! What is chosen where there is an answer.

use crate::world::World;

const SHOP: [&str; 4] = [
    "shop.v1 stable,fast api=Shop",
    "shop.v2 stable,fast replaces=shop.v1 api=Shop",
    "shop.v3 stable,fast replaces=shop.v2 api=Shop",
    "shop.v4 fast replaces=shop.v3 skips=shop.v2 api=Shop",
];

#[test]
fn a_new_subscription_gets_the_head_or_what_it_names() {
    World::new(&SHOP).subscribed("shop").gives(&["shop.v3"], &[]);
    World::new(&SHOP).subscribed("shop channel=fast").gives(&["shop.v4"], &[]);
    World::new(&SHOP).subscribed("shop channel=fast start=shop.v2").gives(&["shop.v2"], &[]);
}

#[test]
fn an_upgrade_takes_one_edge_and_replaces_what_is_installed() {
    let from = |csv: &str, channel: &str, lines: &[&str]| {
        World::new(lines).installed(csv).subscribed(&format!("shop channel={channel} installed={csv} start=shop.v1"))
    };
    from("shop.v1", "stable", &SHOP).gives(&["shop.v2"], &[]);
    from("shop.v3", "stable", &SHOP).gives(&[], &[]);
    let skipping = from("shop.v2", "fast", &SHOP).gives(&["shop.v4"], &[]);
    assert_eq!((skipping.install[0].replaces.as_deref(), skipping.install[0].is_upgrade), (Some("shop.v2"), true));
    from("shop.v1", "stable", &["shop.v5 stable range=<5.0.0"]).gives(&["shop.v5"], &[]);
    // Upstream cannot read a range without a patch number, and passes over it.
    from("shop.v1", "stable", &["shop.v5 stable range=<5.0"]).gives(&[], &[]);
}

#[test]
fn a_dependency_gets_a_subscription_and_a_reason() {
    let world = World::new(&["shop.v1 stable needs=Db", "db.v1 lts api=Db"]).subscribed("shop");
    let [shop, db] = &world.gives(&["shop.v1", "db.v1"], &[]).install[..] else { unreachable!() };
    assert_eq!((&shop.subscriptions[..], &shop.new_subscription), (&["shop".to_owned()][..], &None));
    assert_eq!(db.new_subscription.as_deref(), Some("db-lts-main-olm"));
    let needed_by = db.needed_by.as_ref().unwrap();
    assert_eq!((&*needed_by.bundle, &*needed_by.requirement), ("shop.v1", "the API Db (example.com/v1)"));
}

#[test]
fn providers_are_preferred_in_upstreams_order() {
    let alone = World::new(&["shop.v1 stable needs=Db"]).subscribed("shop");
    let with = |world: &World, id, priority, line| world.clone().with_source(id, priority, &[line]);

    let by_name = with(&with(&alone, "olm/b", 0, "second.v1 stable api=Db"), "olm/a", 0, "first.v1 stable api=Db");
    by_name.gives(&["shop.v1", "first.v1"], &[]);
    let local = with(&by_name, "team/z", 0, "local.v1 stable api=Db");
    local.gives(&["shop.v1", "local.v1"], &[]);
    let urgent = with(&with(&local, "olm/z", 1, "urgent.v1 stable api=Db"), "other/z", 9, "unseen.v1 stable api=Db");
    urgent.gives(&["shop.v1", "urgent.v1"], &[]);
    urgent.installed("present.v1 api=Db bare=").gives(&["shop.v1"], &[]);

    // The requirer's own source beats any priority, and in it a default channel beats the package's name.
    let own = World::new(&["shop.v1 stable needs=Db", "a.v1 stable", "a.v2 beta api=Db", "b.v1 stable api=Db"]);
    with(&own.subscribed("shop"), "olm/z", 1, "urgent.v1 stable api=Db").gives(&["shop.v1", "b.v1"], &[]);
}

#[test]
fn every_form_of_requirement_is_judged_against_one_bundle() {
    let providers = ["a.v1 stable api=Db", "b.v1 stable api=Db label=fast", "b.v2 stable replaces=b.v1 api=Db"];
    let db = r#"{"gvk":{"group":"example.com","version":"v1","kind":"Db"}}"#;
    let a = r#"{"package":{"packageName":"a","versionRange":">0.0.0"}}"#;
    let cases = [
        ("needs-label=fast".to_owned(), "b.v1"),
        ("needs-package=b:<2.0.0".to_owned(), "b.v1"),
        (format!(r#"constraint={{"all":{{"constraints":[{db},{{"not":{{"constraints":[{a}]}}}}]}}}}"#), "b.v2"),
        (format!(r#"constraint={{"any":{{"constraints":[{a},{db}]}}}}"#), "a.v1"),
        (r#"constraint={"cel":{"rule":"properties.exists(p,p.value.label=='fast')"}}"#.to_owned(), "b.v1"),
    ];
    for (requirement, provider) in cases {
        let shop = format!("shop.v1 stable {requirement}");
        World::new(&[&providers[..], &[&shop]].concat()).subscribed("shop").gives(&["shop.v1", provider], &[]);
    }
}

#[test]
fn of_two_subscriptions_that_compete_the_first_by_name_gets_its_best() {
    let lines = ["a.v1 stable", "a.v2 stable replaces=a.v1 api=X", "b.v1 stable", "b.v2 stable replaces=b.v1 api=X"];
    let resolution = World::new(&lines).subscribed("b").subscribed("a").gives(&["a.v2", "b.v1"], &[]);
    assert_eq!(
        resolution.withheld[0].message,
        "b.v2 (subscription b) cannot be installed beside a.v2 (subscription a), as both provide X (example.com/v1)"
    );
}

#[test]
fn an_api_moves_between_two_operators_in_one_plan() {
    World::new(&["a.v2 stable replaces=a.v1", "b.v2 stable replaces=b.v1 api=X"])
        .installed("a.v1 api=X")
        .installed("b.v1")
        .installed("user.v1 needs=X")
        .subscribed("a installed=a.v1")
        .subscribed("b installed=b.v1")
        .gives(&["a.v2", "b.v2"], &[]);
}

#[test]
fn under_fail_forward_a_failed_csv_can_be_upgraded() {
    let mut world = World::new(&SHOP)
        .installed("shop.v1 phase=Replacing")
        .installed("shop.v2 replaces=shop.v1 phase=Failed")
        .subscribed("shop installed=shop.v2");
    world.gives(&[], &["shop"]);
    world.0.groups[0].fail_forward = true;
    world.gives(&["shop.v3"], &[]);
}

/// Plain backtracking would try each of the 10^12 combinations of the bystanders before it gave up the first choice.
#[test]
fn a_conflict_is_not_searched_again_for_each_bystander() {
    let mut lines = vec!["a.v1 stable".to_owned(), "a.v2 stable replaces=a.v1 api=X".to_owned()];
    lines.extend(
        ["z.v1 stable needs=Y needs=Log", "y.v1 stable api=Y api=X", "y.v2 stable replaces=y.v1 api=Y api=X"]
            .map(String::from),
    );
    lines.push("log.v1 stable api=Log".into());
    for package in 0..12 {
        lines.extend((1..=10).map(|v| format!("m{package}.v{v} stable replaces=m{package}.v{} needs=Log", v - 1)));
    }
    let world = (0..12).fold(World::new(&lines), |world, package| world.subscribed(&format!("m{package}")));
    let resolution = olm_resolve::resolve(&world.subscribed("a").subscribed("z").0);
    assert_eq!(
        (resolution.install[0].bundle.as_str(), resolution.install.len(), resolution.blocked.len()),
        ("a.v1", 16, 0)
    );
}
