//! The content of a chosen bundle: getting it unpacked, reviewed and turned into steps.

use std::sync::Arc;

use olm_api::subscription::{ConditionType, Reason};
use olm_install::{Permits, Review};
use olm_resolve::Install;

use super::draft::{Cause, Draft};
use crate::{
    bundle::{self, Age, FRESH, Unpacking},
    cluster::{BundleFault, Chosen, Steps},
    install_plan::permits_for,
    namespace::Namespace,
    timing::{self, Backoff},
    view::config_map_of,
};

const READ_AGAIN: Backoff = Backoff::seconds(1, 60);

/// Why a bundle's content is not there.
pub enum Missing {
    /// It is being unpacked, or a question about it is open.
    Soon,
    /// It cannot be had for now, so the other Subscriptions go on without it.
    Stuck(ConditionType, Cause),
    /// Its image cannot be pulled or holds no valid bundle, so a patch release may take its place.
    Broken(Cause),
}

impl Missing {
    /// Says so on a Subscription that waits for the bundle.
    pub fn report(&self, draft: &mut Draft) {
        match self {
            Self::Soon => draft.set(ConditionType::BundleUnpacking, Reason::UnpackingInProgress, ""),
            Self::Stuck(type_, cause) => draft.set(*type_, cause.reason, &cause.message),
            Self::Broken(cause) => draft.set(ConditionType::BundleUnpackFailed, cause.reason, &cause.message),
        }
    }

    fn prevented(message: String) -> Self {
        Self::Stuck(ConditionType::BundleUnpackFailed, Cause::new(Reason::ErrorPreventedUnpacking, message))
    }
}

/// What a bundle would do to the cluster. Content of any age will do, so a version that is held is not pulled again
/// and again.
pub fn review(namespace: &Namespace, drafts: &[Draft], install: &Install) -> Result<Arc<Review>, Missing> {
    let chosen = locate(namespace, drafts, install, Age::Any)?;
    match namespace.context.cluster.review(&chosen).ok_or(Missing::Soon)? {
        Ok(review) => Ok(review),
        Err(fault) => Err(refuse(namespace, drafts, install, fault)),
    }
}

/// The steps for a bundle as its tag has it now.
pub fn steps(namespace: &Namespace, drafts: &[Draft], install: &Install) -> Result<Arc<Steps>, Missing> {
    let chosen = locate(namespace, drafts, install, Age::Fresh)?;
    let steps = namespace.context.cluster.steps(&chosen).ok_or(Missing::Soon)?;
    steps.map_err(|fault| refuse(namespace, drafts, install, fault))
}

fn refuse(namespace: &Namespace, drafts: &[Draft], install: &Install, fault: BundleFault) -> Missing {
    let context = namespace.context;
    let fault = match fault {
        BundleFault::Invalid(fault) => fault,
        BundleFault::Unavailable(cause) => {
            let failures = drafts.iter().filter_map(|draft| draft.object.condition(ConditionType::BundleUnpackFailed));
            let since = failures.filter_map(|failure| Some(failure.last_transition_time.as_ref()?.0)).max();
            context.wake_at(READ_AGAIN.next_try(since.unwrap_or(context.now), context.now));
            return Missing::prevented(cause);
        }
    };
    // The author may have corrected the bundle under the same tag, so a tag is pulled again from time to time.
    if install.image.as_ref().is_some_and(|image| !image.contains('@')) {
        // Only the new pull matters here. Its outcome is reviewed when it has arrived.
        drop(locate(namespace, drafts, install, Age::Fresh));
        context.wake_at(timing::after(context.now, FRESH));
    }
    Missing::Broken(Cause::new(Reason::ErrorPreventedUnpacking, fault))
}

/// Whether a pin asks for this step back. A channel's own edges may lead to a lower version too, and are followed.
pub fn is_downgrade(namespace: &Namespace, install: &Install) -> bool {
    let Some(csv) = install.replaces.as_deref().filter(|_| install.is_upgrade).and_then(|name| namespace.csv(name))
    else {
        return false;
    };
    let version = install.version.as_deref().and_then(|version| versions::parse_lenient(version).ok());
    let source = namespace.source(&install.catalog.namespace, &install.catalog.name);
    let channel = source.and_then(|it| it.last_catalog()?.package(&install.package)?.channel(&install.channel));
    let entry = channel.and_then(|channel| channel.entries().iter().find(|entry| entry.name() == install.bundle));
    version.is_some_and(|version| version < *csv.version())
        && entry.is_some_and(|entry| !entry.upgrades(csv.name(), csv.version()))
}

fn locate(namespace: &Namespace, drafts: &[Draft], install: &Install, age: Age) -> Result<Chosen, Missing> {
    let source = namespace.source(&install.catalog.namespace, &install.catalog.name).ok_or(Missing::Soon)?;
    let group = namespace.group().ok_or(Missing::Soon)?;
    let mut config_map = None;
    if let Some(image) = &install.image {
        match bundle::unpack(namespace.context, &source.object, image, group, age) {
            Unpacking::Done => {}
            Unpacking::Running => return Err(Missing::Soon),
            Unpacking::Stalled(cause) => {
                return Err(Missing::Stuck(
                    ConditionType::BundleUnpacking,
                    Cause::new(Reason::UnpackingInProgress, cause),
                ));
            }
            Unpacking::Prevented(cause) => return Err(Missing::prevented(cause)),
            Unpacking::Failed(cause) => {
                let message = format!("Bundle unpacking failed - {cause}. It is tried again by itself.");
                return Err(Missing::Broken(Cause::new(Reason::BundleUnpackFailed, message)));
            }
        }
        let key = config_map_of(&install.catalog.namespace, image);
        config_map = Some(namespace.context.cluster.config_map(&key).ok_or(Missing::Soon)?.id.clone());
    }
    let permits = permits_for(drafts.iter().map(|draft| &draft.options), &install.bundle);
    Ok(Chosen {
        namespace: namespace.name.into(),
        install: install.clone(),
        catalog: source.last_catalog().ok_or(Missing::Soon)?.clone(),
        config_map,
        targets: group.targets.clone(),
        permits: Permits { downgrade: is_downgrade(namespace, install), ..permits },
    })
}
