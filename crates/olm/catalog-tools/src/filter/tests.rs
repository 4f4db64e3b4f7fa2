use std::process::Command;

use olm_catalog::Keep;
use olm_resolve::{Group, Request, Source, SourceId, Subscription};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::made_up::{files_of, package, require};

/// Filters a catalog of one file, and checks the result as `check` does.
fn filtered(objects: &[Value], wanted: &str) -> Result<(Kept, Catalog, TempDir)> {
    let scratch = tempfile::tempdir()?;
    let file = scratch.path().join("whole.json");
    fs::write(&file, objects.iter().map(|object| format!("{object}\n")).collect::<String>())?;
    let wanted: Vec<Wanted> = wanted.split(' ').map(|word| word.parse().unwrap()).collect();
    let folder = tempfile::tempdir()?;
    let kept = Whole::open(&file, "whole.json")?.filter(&wanted, folder.path())?;
    let catalog = Catalog::open(folder.path(), Keep::Everything)?;
    assert_eq!(catalog.check()?, [], "{wanted:?} of {objects:?}");
    Ok((kept, catalog, folder))
}

/// Each channel as `package/channel:` and the digits of its entries. A default channel has a star.
fn outline(catalog: &Catalog) -> String {
    let mut words = Vec::new();
    for package in catalog.packages() {
        for channel in package.channels() {
            let digits: BTreeSet<_> =
                channel.entries().iter().filter_map(|entry| entry.name().chars().last()).collect();
            let star = if channel.name() == package.default_channel() { "*" } else { "" };
            words.push(format!("{}/{}{star}:{}", package.name(), channel.name(), String::from_iter(digits)));
        }
    }
    words.join(" ")
}

#[test]
fn a_range_keeps_its_versions_and_the_steps_between_them() -> Result<()> {
    let objects = package("a", &["stable: 1 21 32 423 54", "fast: 5 65", "old: 1"]);
    for (wanted, expected) in [
        ("a", "a/fast:56 a/old:1 a/stable*:12345"),
        ("a/old a/fast", "a/fast*:56 a/old:1"),
        ("a@>=5", "a/fast:56 a/stable*:5"),
        ("a@6", "a/fast*:6"),
        // 3 is skipped by 4, but is the head where 4 is not kept.
        ("a/stable@<=3", "a/stable*:123"),
        ("a/stable@1||5", "a/stable*:1245"),
        ("a/stable@3 a/stable@5", "a/stable*:345"),
    ] {
        assert_eq!(outline(&filtered(&objects, wanted)?.1), expected, "{wanted}");
    }
    Ok(())
}

#[test]
fn what_each_kept_version_depends_on_is_kept() -> Result<()> {
    let mut objects = [
        package("a", &["stable: 1 21 32"]),
        package("b", &["stable: 2 32", "old: 1"]),
        package("c", &["stable: 1"]),
        package("d", &["stable: 1"]),
    ]
    .concat();
    require(&mut objects, "a.v1", "b", "1.x");
    require(&mut objects, "a.v2", "b", ">=2.0.0");
    require(&mut objects, "b.v2", "c", ">=1.0.0");
    require(&mut objects, "a.v3", "d", ">=1.0.0");
    require(&mut objects, "a.v3", "elsewhere", ">=1.0.0");
    for (wanted, expected) in [
        ("a@1", "a/stable*:1 b/old*:1"),
        ("a@2", "a/stable*:2 b/stable*:23 c/stable*:1"),
        // A dependency that is named keeps to its range, as far as that will do.
        ("a@2 b@2", "a/stable*:2 b/stable*:2 c/stable*:1"),
        ("a@1 b@3", "a/stable*:1 b/old:1 b/stable*:3"),
        ("a@3", "a/stable*:3 d/stable*:1"),
    ] {
        let (kept, catalog, _) = filtered(&objects, wanted)?;
        assert_eq!(outline(&catalog), expected, "{wanted}");
        assert_eq!(kept.warnings.len(), usize::from(wanted == "a@3"), "{:?}", kept.warnings);
    }
    Ok(())
}

#[test]
fn unknown_objects_and_the_deprecations_of_what_is_kept_stay() -> Result<()> {
    let deprecation = |schema, name| json!({"reference": {"schema": schema, "name": name}, "message": "Old."});
    let entries =
        [deprecation("olm.bundle", "a.v1"), deprecation("olm.bundle", "a.v2"), deprecation("olm.channel", "old")];
    let mut objects = [package("a", &["stable: 1 21", "old: 1"]), package("b", &["stable: 1"])].concat();
    objects.push(json!({"schema": "olm.deprecations", "package": "a", "entries": entries}));
    objects
        .extend([json!("a"), json!("b"), Value::Null].map(|name| json!({"schema": "example.note", "package": name})));

    let (_, catalog, folder) = filtered(&objects, "a@2")?;
    assert_eq!(catalog.packages()[0].bundles()[0].deprecation(), Some("Old."));
    let notes: Vec<_> =
        files_of(folder.path()).into_iter().map(|(name, text)| (name, text.matches("example.note").count())).collect();
    assert_eq!(notes, [("a/catalog.json".into(), 1), ("others.json".into(), 1)]);
    Ok(())
}

#[test]
fn a_mistake_is_named_and_no_file_is_written_over() -> Result<()> {
    let objects = [package("shop", &["stable: 1"]), package("../up", &["stable: 1"])].concat();
    for (wanted, words) in
        [("shpo", "did you mean shop?"), ("shop/fast", "it has stable"), ("shop@2", "no version in 2")]
    {
        let error = filtered(&objects, wanted).map(drop).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(["", "a/", "a@", "a@latest"].iter().all(|text| text.parse::<Wanted>().is_err()));
    assert!(crate::files::package_folder(Path::new("catalog"), "../up").is_err());

    let (_, _, folder) = filtered(&objects, "shop")?;
    let again = Whole::open(folder.path(), "small")?.filter(&["shop".parse().unwrap()], folder.path());
    assert!(again.unwrap_err().to_string().contains("is not empty"));
    Ok(())
}

#[test]
fn a_subscription_wants_its_channel_from_its_installed_version_on() -> Result<()> {
    let (_, catalog, _) = filtered(&package("a", &["stable: 1 21 32", "fast: 4"]), "a")?;
    for (package, channel, installed, expected) in [
        ("a", "stable", "a.v2", Ok(Some(">=2.0.0"))),
        ("a", "", "a.v4", Ok(Some(">=4.0.0"))),
        ("a", "fast", "a.v2", Ok(None)),
        ("a", "gone", "", Err("a has no channel gone in the catalog")),
        ("b", "", "", Err("the catalog has no package b")),
    ] {
        let subscription = json!({"metadata": {}, "spec": {"name": package, "channel": channel}, "status": {"installedCSV": installed}});
        let wanted = Wanted::by_subscription(&serde_json::from_value(subscription)?, &catalog);
        let range = wanted.map(|wanted| wanted.range.map(|range| range.to_string()));
        assert_eq!(range.as_ref().map(Option::as_deref).map_err(String::as_str), expected);
    }
    Ok(())
}

#[test]
fn in_any_valid_channel_every_kept_version_can_still_upgrade_to_the_head() -> Result<()> {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        // Each version either joins the chain, or is passed over and skipped by the next version that does.
        let mut words = Vec::new();
        let mut last = "-".to_owned();
        let mut passed_over = String::new();
        for digit in 1..=9 {
            if digit < 9 && random.u8(..3) == 0 {
                words.push(format!("{digit}{last}"));
                passed_over += &digit.to_string();
            } else {
                words.push(format!("{digit}{last}{}", std::mem::take(&mut passed_over)));
                last = digit.to_string();
            }
        }
        let asked: Vec<_> = (0..random.u8(1..4)).map(|_| random.u8(1..=9).to_string()).collect();
        let objects = package("a", &[&format!("stable: {}", words.join(" "))]);
        let (_, catalog, _) = filtered(&objects, &format!("a@{}", asked.join("||")))?;

        let package = &catalog.packages()[0];
        let chain = package.channels()[0].chain().unwrap();
        assert!(asked.iter().all(|digit| package.bundle(&format!("a.v{digit}")).is_some()), "seed {seed}");
        for bundle in package.bundles().iter().filter(|bundle| bundle.name() != chain[0].name()) {
            let has_upgrade = chain.iter().any(|entry| entry.upgrades(bundle.name(), bundle.version().unwrap()));
            assert!(has_upgrade, "seed {seed}: {} in {}", bundle.name(), outline(&catalog));
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs STEWARD_CATALOGS"]
fn every_package_of_a_real_catalog_resolves_the_same_from_its_own_catalog() -> Result<()> {
    let packed = Path::new(&std::env::var("STEWARD_CATALOGS")?).join("community.jsonl.gz");
    let text = String::from_utf8(Command::new("gzip").arg("-dc").arg(packed).output()?.stdout)?;
    let mut by_package = BTreeMap::<String, String>::new();
    for line in text.lines() {
        let object = olm_catalog::Object::from_json(line.to_owned()).context("a line is no object")?;
        *by_package.entry(object.package).or_default() += line;
    }
    let scratch = tempfile::tempdir()?;
    for (package, text) in by_package {
        fs::write(scratch.path().join(format!("{package}.json")), text)?;
    }
    let whole = Whole::open(scratch.path(), "community")?;
    let installs = |catalog: Arc<Catalog>, package: &str| {
        let mut request = Request::new("default", "olm");
        request.groups.push(Group::default());
        request.sources.push(Source::new(SourceId::new("olm", "main"), Ok(catalog)));
        request.subscriptions.push(Subscription::new(package, package));
        olm_resolve::resolve(&request).install
    };

    let mut compared = 0;
    for package in whole.catalog.packages().iter().map(|package| package.name()) {
        let folder = tempfile::tempdir()?;
        whole.filter(&[package.parse().unwrap()], folder.path())?;
        let small = Catalog::open(folder.path(), Keep::Graph)?;
        assert!(small.check()?.iter().all(|problem| problem.impact == Impact::Warning), "{package}");
        let expected = installs(whole.catalog.clone(), package);
        compared += usize::from(!expected.is_empty());
        assert_eq!(installs(Arc::new(small), package), expected, "{package}");
    }
    assert!(compared > 300, "{compared}");
    Ok(())
}
