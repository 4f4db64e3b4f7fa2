//! Random catalogs and namespaces, judged by a model that shares no code with the resolver.

use std::collections::BTreeSet;

use olm_resolve::{Cause, Resolution, resolve};
use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::world::{World, blobs, source};

const PACKAGES: usize = 6;
const APIS: usize = 5;

#[derive(Clone, Debug)]
enum Need {
    Api(usize),
    /// A package, from one version to another.
    Package(usize, usize, usize),
}

/// One version of a package. It replaces the one before it, and may skip the one before that.
#[derive(Clone, Debug)]
struct Release {
    apis: Vec<usize>,
    needs: Vec<Need>,
    skips: bool,
    is_deprecated: bool,
}

#[derive(Clone, Debug)]
struct Package {
    releases: Vec<Release>,
    is_subscribed: bool,
    installed: Option<usize>,
}

/// A package and one of its versions.
type Id = (usize, usize);

#[derive(Clone, Debug)]
struct Model(Vec<Package>);

fn models() -> impl Strategy<Value = Model> {
    let need = prop_oneof![
        (0..APIS).prop_map(Need::Api),
        (0..PACKAGES, 0..3usize, 0..3usize).prop_map(|(package, low, span)| Need::Package(package, low, low + span)),
    ];
    let release = (vec(0..APIS, 0..3), vec(need, 0..3), prop::bool::weighted(0.15), prop::bool::weighted(0.04))
        .prop_map(|(apis, needs, skips, is_deprecated)| Release { apis, needs, skips, is_deprecated });
    let package = (vec(release, 2..7), prop::bool::weighted(0.4), weighted(0.2, 0..6usize)).prop_map(
        |(releases, is_subscribed, installed)| Package {
            installed: installed.map(|it| it % releases.len()),
            releases,
            is_subscribed,
        },
    );
    vec(package, PACKAGES).prop_map(Model)
}

fn name((package, version): Id) -> String {
    format!("p{package}.v{version}")
}

impl Model {
    fn release(&self, (package, version): Id) -> &Release {
        &self.0[package].releases[version]
    }

    fn ids(&self) -> impl Iterator<Item = Id> {
        self.0
            .iter()
            .enumerate()
            .flat_map(|(index, it)| (0..it.releases.len()).rev().map(move |version| (index, version)))
    }

    fn installed(&self) -> Vec<Id> {
        self.0.iter().enumerate().filter_map(|(index, package)| Some((index, package.installed?))).collect()
    }

    fn line(&self, id @ (package, version): Id) -> String {
        let release = self.release(id);
        let mut words = vec![name(id), "stable".into()];
        words.extend(version.checked_sub(1).map(|before| format!("replaces={}", name((package, before)))));
        words.extend(
            version.checked_sub(2).filter(|_| release.skips).map(|it| format!("skips={}", name((package, it)))),
        );
        words.extend(release.is_deprecated.then(|| "deprecated=".into()));
        words.extend(release.apis.iter().map(|api| format!("api=K{api}")));
        words.extend(release.needs.iter().map(|need| match need {
            Need::Api(api) => format!("needs=K{api}"),
            Need::Package(package, low, high) => {
                let range = format!(r">={low}.0.0\u0020<={high}.0.0");
                format!(r#"constraint={{"package":{{"packageName":"p{package}","versionRange":"{range}"}}}}"#)
            }
        }));
        words.join(" ")
    }

    fn lines(&self) -> Vec<String> {
        self.ids().map(|id| self.line(id)).collect()
    }

    fn world(&self) -> World {
        let mut world =
            self.installed().into_iter().fold(World::new(&self.lines()), |world, id| world.installed(&self.line(id)));
        for (index, package) in self.0.iter().enumerate().filter(|(_, package)| package.is_subscribed) {
            let installed = package.installed.map(|version| format!(" installed={}", name((index, version))));
            world = world.subscribed(&format!("p{index}{}", installed.unwrap_or_default()));
        }
        world
    }

    fn meets(&self, id: Id, need: &Need) -> bool {
        match *need {
            Need::Api(api) => self.release(id).apis.contains(&api),
            Need::Package(package, low, high) => id.0 == package && (low..=high).contains(&id.1),
        }
    }

    fn clash(&self, a: Id, b: Id) -> bool {
        a.0 == b.0 || self.release(a).apis.iter().any(|api| self.release(b).apis.contains(api))
    }

    fn on_chains(&self) -> impl Iterator<Item = Id> {
        self.ids().filter(|(package, version)| self.0[*package].releases.get(version + 2).is_none_or(|it| !it.skips))
    }

    /// What a Subscription or an unsubscribed CSV may end with, best first. True marks what is installed already.
    fn options(&self, package: usize) -> Vec<(Id, bool)> {
        let Package { is_subscribed, installed, .. } = self.0[package];
        let follows =
            |id: Id| installed.is_none_or(|from| id.1 == from + 1 || id.1 == from + 2 && self.release(id).skips);
        let offered = self.on_chains().filter(|id| is_subscribed && id.0 == package && follows(*id));
        offered.map(|id| (id, false)).chain(installed.map(|version| ((package, version), true))).collect()
    }

    /// The rules as they are specified: a queue of choices, and plain backtracking.
    fn search(&self, queue: &[Vec<(Id, bool)>], chosen: &[(Id, bool)]) -> Option<Vec<(Id, bool)>> {
        let Some((candidates, rest)) = queue.split_first() else { return Some(chosen.to_vec()) };
        if candidates.iter().any(|candidate| chosen.contains(candidate)) {
            return self.search(rest, chosen);
        }
        let is_possible =
            |id| !self.release(id).is_deprecated && !chosen.iter().any(|(other, _)| self.clash(id, *other));
        candidates.iter().filter(|(id, _)| is_possible(*id)).find_map(|&candidate| {
            let all =
                || self.installed().into_iter().map(|id| (id, true)).chain(self.on_chains().map(|id| (id, false)));
            let needs = self.release(candidate.0).needs.iter();
            let needs = needs.map(|need| all().filter(|(id, _)| self.meets(*id, need)).collect());
            self.search(&rest.iter().cloned().chain(needs).collect::<Vec<_>>(), &[chosen, &[candidate]].concat())
        })
    }

    fn best(&self) -> Option<BTreeSet<String>> {
        let unsubscribed = (0..PACKAGES).filter(|it| !self.0[*it].is_subscribed && self.0[*it].installed.is_some());
        let subscribed = (0..PACKAGES).filter(|it| self.0[*it].is_subscribed);
        let queue: Vec<_> = unsubscribed.chain(subscribed).map(|package| self.options(package)).collect();
        Some(
            self.search(&queue, &[])?
                .into_iter()
                .filter(|(_, is_installed)| !is_installed)
                .map(|(id, _)| name(id))
                .collect(),
        )
    }

    /// What must hold of any answer, also of one that goes on in part.
    fn check(&self, resolution: &Resolution) -> Result<(), TestCaseError> {
        let new: Vec<_> = self.ids().filter(|id| resolution.install.iter().any(|it| it.bundle == name(*id))).collect();
        prop_assert_eq!(new.len(), resolution.install.len());
        let before = self.installed();
        let kept: Vec<_> = before.iter().copied().filter(|old| new.iter().all(|id| id.0 != old.0)).collect();
        let after = [&new[..], &kept].concat();
        let is_met = |need, among: &[Id]| among.iter().any(|id| self.meets(*id, need));

        for &id in &new {
            prop_assert!(!self.release(id).is_deprecated && self.on_chains().any(|it| it == id));
            prop_assert!(after.iter().all(|other| *other == id || !self.clash(id, *other)), "{} clashes", name(id));
            prop_assert!(
                self.release(id).needs.iter().all(|need| is_met(need, &after)),
                "{} lacks something",
                name(id)
            );
        }
        for need in kept.iter().flat_map(|id| &self.release(*id).needs) {
            prop_assert!(is_met(need, &after) || !is_met(need, &before), "{need:?} is no longer met");
        }
        for (index, package) in self.0.iter().enumerate() {
            let got = new.iter().find(|id| id.0 == index);
            if resolution.blocked.iter().any(|blocked| blocked.subscription == format!("p{index}")) {
                prop_assert_eq!(got, None);
            } else if package.is_subscribed || package.installed.is_some() {
                let end = got.map(|id| (*id, false)).or(package.installed.map(|version| ((index, version), true)));
                prop_assert!(end.is_some_and(|end| self.options(index).contains(&end)), "p{index} ends with {end:?}");
            }
        }
        for blocked in &resolution.blocked {
            prop_assert!(
                blocked.cause == Cause::Unsatisfiable && !blocked.message.contains("do not fit together"),
                "{blocked:?}"
            );
        }
        Ok(())
    }
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_answer_meets_every_constraint_and_is_the_best_where_there_is_one(model in models()) {
        let resolution = resolve(&model.world().0);
        model.check(&resolution)?;
        let has_trouble = !resolution.blocked.is_empty() || !resolution.warnings.is_empty();
        let ours = resolution.install.iter().map(|install| install.bundle.clone()).collect();
        prop_assert_eq!((!has_trouble).then_some(ours), model.best(), "{:#?}", resolution);
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_order_of_the_input_does_not_matter(model in models(), other in models(), keys in vec(any::<u8>(), 64)) {
        fn shuffle<T>(items: &mut [T], keys: &[u8]) {
            for (index, key) in keys.iter().enumerate().take(items.len()) {
                items.swap(index, usize::from(*key) % (index + 1));
            }
        }
        let shuffled_source = |id, model: &Model| {
            let mut blobs = blobs(&model.lines());
            blobs.iter_mut().filter_map(|it| it.get_mut("entries")?.as_array_mut()).for_each(|it| shuffle(it, &keys));
            shuffle(&mut blobs, &keys);
            source(id, 0, &blobs)
        };
        let mut request = model.world().0;
        request.sources.push(source("olm/other", 0, &blobs(&other.lines())));
        let expected = resolve(&request);

        request.sources = vec![shuffled_source("olm/other", &other), shuffled_source("olm/main", &model)];
        shuffle(&mut request.subscriptions, &keys);
        shuffle(&mut request.installed, &keys);
        prop_assert_eq!(resolve(&request), expected);
    }
}
