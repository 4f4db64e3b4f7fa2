//! From Subscriptions to the bundles that they should install next, with the content of each at hand.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use olm_api::install_plan::PlanPhase;
use olm_catalog::Meaning;
use olm_install::{ObstacleKind, Review};
use olm_resolve::{Cause, Install, Request, Resolution, Source, SourceId};

use super::{
    Scene, advice,
    plans::{self, Prepared},
    tracked::{Aspect, State, Tracked},
};
use crate::{
    bundle::{self, Chosen, Unpacking},
    options::{CHECK_FIRST, OptIn, SHARED_DEPENDENCIES, SKIP_INCOMPATIBLE},
    questions::{Answer, Keyed, Question},
    timing,
    writes::Writes,
};

/// For this long, a source that cannot be read holds up every Subscription that sees it, as it does upstream. Most
/// are back by then. After that it holds only those whose answer it could change.
const SOURCE_GRACE: Duration = Duration::from_secs(30);
/// How often an upgrade that its CRDs stand in the way of is checked again.
const RECHECK: Duration = Duration::from_secs(20);
const PREVENTED: &str = "ErrorPreventedResolution";

/// What narrows a resolution, beyond what the Subscriptions say themselves.
#[derive(Default, Hash)]
struct Limits {
    held: BTreeSet<String>,
    /// By Subscription and bundle, the reason.
    passed_over: BTreeMap<String, BTreeMap<String, String>>,
}

/// What has become of one chosen bundle.
enum Readiness<'a> {
    Ready(Prepared<'a>),
    /// No plan is due for it.
    NotNeeded,
    /// It is being unpacked, or a question about it is open.
    Soon,
    /// It cannot be planned for now, so the others go on without it.
    Stuck(Aspect, &'static str, String),
    Incompatible(String),
}

/// Resolves the `members`, which share their plans, with all other Subscriptions staying as they are.
pub fn advance(scene: &Scene, all: &mut [Tracked], members: &[usize], writes: &mut Writes) {
    if let Some(message) = source_in_grace(scene) {
        for &index in members {
            // An earlier failure is left standing, or each restart would write this over it and then write it back.
            let subscription = &mut all[index];
            let failures = [Aspect::ResolutionFailed, Aspect::BundleUnpackFailed];
            if subscription.status.current_csv.is_empty()
                && failures.iter().all(|it| subscription.condition(*it).is_none())
            {
                subscription.set(Aspect::ResolutionFailed, true, PREVENTED, &message);
            }
        }
        return;
    }
    let mut limits = Limits::default();
    limits
        .held
        .extend((0..all.len()).filter(|index| !members.contains(index)).map(|index| all[index].name().to_owned()));
    for &index in members {
        use Aspect::{BundleUnpackFailed, BundleUnpacking, InstallPlanReview, ResolutionFailed, UpgradeWithheld};
        for aspect in [ResolutionFailed, BundleUnpacking, BundleUnpackFailed, UpgradeWithheld, InstallPlanReview] {
            all[index].clear(aspect);
        }
    }

    // Each round that does not end the loop holds a Subscription or passes a bundle over.
    loop {
        let Some(resolution) = resolve(scene, all, members, &limits) else { return };
        let is_due = plans::is_due(scene, all, members, resolution);
        let (mut prepared, mut is_complete, mut is_narrowed) = (Vec::new(), true, false);
        for install in &resolution.install {
            let askers = askers(resolution, install);
            let mut asking: Vec<_> = all.iter_mut().filter(|it| askers.iter().any(|name| name == it.name())).collect();
            match prepare(scene, install, &asking, is_due, writes) {
                Readiness::Ready(bundle) => prepared.push(bundle),
                Readiness::NotNeeded => {}
                Readiness::Soon => {
                    is_complete = false;
                    asking.iter_mut().for_each(|it| it.set(Aspect::BundleUnpacking, true, "UnpackingInProgress", ""));
                }
                Readiness::Stuck(aspect, reason, message) => {
                    is_complete = false;
                    for subscription in asking {
                        subscription.set(aspect, true, reason, &message);
                        is_narrowed |= limits.held.insert(subscription.name().into());
                    }
                }
                Readiness::Incompatible(reason) => {
                    for name in &install.subscriptions {
                        let reasons = limits.passed_over.entry(name.clone()).or_default();
                        is_narrowed |= reasons.insert(install.bundle.clone(), reason.clone()).is_none();
                    }
                }
            }
        }
        if is_narrowed {
            continue;
        }
        record(scene, all, members, resolution);
        if is_due && is_complete {
            plans::make(scene, all, members, &prepared, writes);
        }
        plans::drop_outdated(scene, all, members, resolution, &limits.held, writes);
        keep_unpacked(scene, all, members, writes);
        return advice::review_waiting_plans(scene, all, members, resolution);
    }
}

fn source_in_grace(scene: &Scene) -> Option<String> {
    let excludes_global = scene.groups.iter().any(|group| group.policy.excludes_global);
    for visible in scene.sources.iter().filter(|it| !excludes_global || it.id.namespace() == scene.namespace) {
        let Some(feed) = &visible.feed else { continue };
        if let (Err(cause), Some(since)) = (feed.current(), feed.unavailable_since)
            && !scene.world.has_come(timing::after(since, SOURCE_GRACE))
        {
            return Some(format!("error using catalogsource {}: {cause}", visible.id.key));
        }
    }
    None
}

fn resolve<'a>(scene: &Scene<'a>, all: &[Tracked], members: &[usize], limits: &Limits) -> Option<&'a Resolution> {
    let mut request = Request::new(scene.namespace, &scene.world.settings.global_namespace);
    request.groups = scene.groups.iter().map(|group| group.policy.clone()).collect();
    let mut revisions = Vec::new();
    for visible in &scene.sources {
        let feed = visible.feed.as_ref().ok_or("it has just been created");
        let catalog = feed.and_then(|feed| feed.current()).cloned().map_err(str::to_owned);
        let mut source = Source::new(SourceId::new(visible.id.namespace(), visible.id.name()), catalog);
        source.priority = visible.source.spec.priority;
        request.sources.push(source);
        revisions.extend([visible.id.revision, feed.map_or(0, |feed| feed.serial)]);
    }
    for tracked in all {
        let mut subscription = olm_resolve::Subscription::from(&*tracked.object);
        subscription.installed_csv.clone_from(&tracked.status.installed_csv);
        subscription.current_csv.clone_from(&tracked.status.current_csv);
        subscription.is_held = limits.held.contains(tracked.name());
        subscription.passed_over = limits.passed_over.get(tracked.name()).cloned().unwrap_or_default();
        request.subscriptions.push(subscription);
    }
    request.installed = scene.csvs.iter().map(|csv| csv.installed.clone()).collect();
    if members.iter().any(|index| SHARED_DEPENDENCIES.is_set_on(&all[*index].object)) {
        request.installed.extend(serving_from_elsewhere(scene, all));
    }
    // A CSV's status is written often, and only its phase bears on the answer.
    let csvs = request.installed.iter();
    let csvs: Vec<_> =
        csvs.map(|it| (&it.name, &it.version, &it.replaces, it.phase, it.is_terminating, &it.properties)).collect();
    let made_from =
        queueinformer::Term::of((format!("{:?}{:?}", request.groups, request.subscriptions), revisions, csvs));
    match scene.world.ask(Question::Resolve(Keyed::new(made_from, request)))? {
        Answer::Resolution(resolution) => Some(resolution),
        _ => None,
    }
}

/// The operators of other namespaces that serve this one, as if they were installed here and needed nothing.
fn serving_from_elsewhere(scene: &Scene, all: &[Tracked]) -> Vec<olm_resolve::Installed> {
    let mut claimed: Vec<_> = scene.csvs.iter().flat_map(|csv| csv.installed.properties.clone()).collect();
    let mut serving = Vec::new();
    for csv in scene.world.snapshot.all(&scene.world.caches.csvs) {
        let mut installed = csv.installed.clone();
        installed
            .properties
            .retain(|it| matches!(it.meaning(), Meaning::Api(_) | Meaning::Package { .. } | Meaning::Label(_)));
        // One that would clash with what the namespace has or wants of its own would hold that up.
        let is_wanted_here = |package| {
            all.iter().any(|it| it.object.spec.name == package)
                || scene.csvs.iter().any(|it| it.package() == Some(package))
        };
        let clashes =
            csv.package().is_some_and(is_wanted_here) || installed.properties.iter().any(|it| claimed.contains(it));
        if csv.serves(scene.namespace)
            && installed.phase == olm_api::csv::Phase::Succeeded
            && !clashes
            && scene.csv(csv.id.name()).is_none()
        {
            claimed.extend(installed.properties.iter().cloned());
            serving.push(installed);
        }
    }
    serving
}

/// The Subscriptions that a bundle is installed for, directly or through what needs it.
fn askers<'a>(resolution: &'a Resolution, install: &'a Install) -> &'a [String] {
    let mut install = install;
    // Each bundle comes before those that it brings in, so this ends.
    while install.subscriptions.is_empty()
        && let Some(needer) = &install.needed_by
        && let Some(earlier) =
            resolution.install.iter().take_while(|it| *it != install).find(|it| it.bundle == needer.bundle)
    {
        install = earlier;
    }
    &install.subscriptions
}

fn prepare<'a>(
    scene: &Scene<'a>,
    install: &'a Install,
    asking: &[&mut Tracked],
    is_due: bool,
    writes: &mut Writes,
) -> Readiness<'a> {
    let asks = |option: OptIn| asking.iter().any(|subscription| option.is_set_on(&subscription.object));
    let skips_incompatible = asks(SKIP_INCOMPATIBLE) && !install.subscriptions.is_empty();
    let unusable = |cause| Readiness::Stuck(Aspect::BundleUnpackFailed, "ErrorPreventedUnpacking", cause);
    if skips_incompatible {
        match chosen(scene, install, true, writes).map(|chosen| review(scene, chosen)) {
            Ok(Some(Ok(review))) => {
                if let Some(reason) = review.obstacles_of(ObstacleKind::CannotRun).first() {
                    return Readiness::Incompatible((*reason).to_owned());
                }
            }
            Ok(Some(_)) => {}
            Ok(None) => return Readiness::Soon,
            Err(readiness) => return readiness,
        }
    }
    if !is_due {
        return Readiness::NotNeeded;
    }
    let chosen = match chosen(scene, install, false, writes) {
        Ok(chosen) => chosen,
        Err(readiness) => return readiness,
    };
    let review = match review(scene, chosen.clone()) {
        Some(Ok(review)) => review,
        Some(Err(fault)) => return unusable(fault.clone()),
        None => return Readiness::Soon,
    };
    let mut obstacles = review.obstacles_of(ObstacleKind::DataLoss);
    // Upstream's clients expect a refused CRD to fail a plan. A loss is held before there is one.
    if asks(CHECK_FIRST) || is_downgrade(scene, install) {
        obstacles.extend(review.obstacles_of(ObstacleKind::RefusedCrd));
    }
    if !obstacles.is_empty() {
        scene.world.wake_at(timing::after(scene.world.now(), RECHECK));
        let message = format!("{} is not installed: {}", install.bundle, obstacles.join("; "));
        return Readiness::Stuck(Aspect::ResolutionFailed, "UnsafeCRDChange", message);
    }
    match scene.world.ask(Question::Steps(chosen)) {
        Some(Answer::Steps(Ok(steps))) => Readiness::Ready(Prepared { install, steps }),
        Some(Answer::Steps(Err(fault))) => unusable(fault.clone()),
        _ => Readiness::Soon,
    }
}

/// Whether a pin asks for this step back. A channel's own edges may lead to a lower version too, and are followed.
fn is_downgrade(scene: &Scene, install: &Install) -> bool {
    let installed = install.replaces.as_deref().filter(|_| install.is_upgrade).and_then(|name| scene.csv(name));
    let source = scene.source(&install.catalog.namespace, &install.catalog.name);
    let channel =
        source.and_then(|it| it.feed.as_ref()?.catalog.as_ref()?.package(&install.package)?.channel(&install.channel));
    let entry = channel.and_then(|channel| channel.entries().iter().find(|entry| entry.name() == install.bundle));
    installed.zip(entry).is_some_and(|(csv, entry)| !entry.upgrades(csv.id.name(), &csv.installed.version))
}

/// The bundle with the place of its content, once it has been unpacked.
fn chosen(
    scene: &Scene,
    install: &Install,
    takes_any_age: bool,
    writes: &mut Writes,
) -> Result<Keyed<Chosen>, Readiness<'static>> {
    let (Some(visible), [group]) = (scene.source(&install.catalog.namespace, &install.catalog.name), &scene.groups[..])
    else {
        return Err(Readiness::Soon);
    };
    if let Some(image) = &install.image {
        let failed = Aspect::BundleUnpackFailed;
        match bundle::unpack(scene.world, &visible.source, image, group, takes_any_age, &mut writes.attempts) {
            Unpacking::Done => {}
            Unpacking::Running => return Err(Readiness::Soon),
            Unpacking::Stalled(cause) => {
                return Err(Readiness::Stuck(Aspect::BundleUnpacking, "UnpackingInProgress", cause));
            }
            Unpacking::Prevented(cause) => return Err(Readiness::Stuck(failed, "ErrorPreventedUnpacking", cause)),
            Unpacking::Failed(cause) => {
                let message = format!("Bundle unpacking failed - {cause}. It is tried again by itself.");
                return Err(Readiness::Stuck(failed, "BundleUnpackFailed", message));
            }
        }
    }
    at_hand(scene, install).ok_or(Readiness::Soon)
}

/// The bundle with the place of its content, without starting to unpack it.
pub fn at_hand(scene: &Scene, install: &Install) -> Option<Keyed<Chosen>> {
    let feed = scene.source(&install.catalog.namespace, &install.catalog.name)?.feed.as_ref()?;
    let (mut config_map, mut revision) = (None, feed.serial);
    if let Some(image) = &install.image {
        let key = crate::views::config_map_of(&install.catalog.namespace, image);
        revision = scene.world.snapshot.get(&scene.world.caches.config_maps, &key)?.id.revision;
        config_map = Some(key);
    }
    let targets = scene.groups.first()?.targets.clone();
    let entry = feed.catalog.as_ref()?.package(&install.package)?.bundle(&install.bundle)?;
    let subscriptions = scene.world.snapshot.in_namespace(&scene.world.caches.subscriptions, scene.namespace);
    let permits = crate::options::permits(&subscriptions, &install.bundle);
    let made_from =
        queueinformer::Term::of((format!("{install:?}"), permits, &feed.uid, revision, &targets, entry.properties()));
    let (namespace, catalog) = (scene.namespace.to_owned(), feed.catalog.clone()?);
    Some(Keyed::new(made_from, Chosen { namespace, install: install.clone(), catalog, config_map, targets, permits }))
}

pub fn review<'a>(scene: &Scene<'a>, chosen: Keyed<Chosen>) -> Option<&'a Result<Review, String>> {
    match scene.world.ask(Question::Review(chosen))? {
        Answer::Review(review) => Some(review),
        _ => None,
    }
}

/// Puts what the resolver has found into the members' status.
fn record(scene: &Scene, all: &mut [Tracked], members: &[usize], resolution: &Resolution) {
    for &index in members {
        let subscription = &mut all[index];
        let name = subscription.name().to_owned();
        if let Some(adopted) = resolution.adopted.iter().find(|adopted| adopted.subscription == name) {
            subscription.status.installed_csv = adopted.csv.clone();
            if scene
                .plan_of(subscription)
                .is_none_or(|plan| matches!(plan.status.phase, PlanPhase::Complete | PlanPhase::Failed))
            {
                (subscription.status.install_plan_ref, subscription.status.install_plan) = (None, None);
                subscription.status.current_csv = adopted.csv.clone();
                subscription.enter(State::AtLatestKnown);
            }
        }
        if let Some(blocked) = resolution.blocked.iter().find(|blocked| blocked.subscription == name) {
            match blocked.cause.reason() {
                Some(reason) => subscription.set(Aspect::ResolutionFailed, true, reason, &blocked.message),
                None if blocked.cause == Cause::OperatorGroup => {
                    subscription.waits_for = Some(("NoSingleOperatorGroup", blocked.message.clone()));
                }
                None => {}
            }
        }
        if let Some(withheld) = resolution.withheld.iter().find(|withheld| withheld.subscription == name) {
            subscription.set(Aspect::UpgradeWithheld, true, "NewerVersionExists", &withheld.message);
        }
    }
}

/// A plan that has yet to finish needs its bundles, even if their ConfigMaps have been deleted since it was made.
fn keep_unpacked(scene: &Scene, all: &[Tracked], members: &[usize], writes: &mut Writes) {
    let names: BTreeSet<_> = members.iter().filter_map(|index| all[*index].plan_name()).collect();
    let is_live = |plan: &&crate::views::PlanView| {
        plan.has_steps_to_run && (plan.status.phase != PlanPhase::Failed || plan.may_retry)
    };
    for lookup in names
        .into_iter()
        .filter_map(|name| scene.plan(name))
        .filter(is_live)
        .flat_map(|plan| &plan.status.bundle_lookups)
    {
        let source = &lookup.catalog_source_ref;
        let source =
            scene.source(source.namespace.as_deref().unwrap_or_default(), source.name.as_deref().unwrap_or_default());
        if let (Some(visible), [group]) = (source, &scene.groups[..]) {
            bundle::unpack(scene.world, &visible.source, &lookup.path, group, true, &mut writes.attempts);
        }
    }
}
