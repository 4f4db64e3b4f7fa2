//! A Subscription with the status that is being worked out for it. That starts as it is stored.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use olm_api::{
    install_plan::InstallPlan,
    subscription::{InstallPlanReference, Subscription, SubscriptionCondition, SubscriptionStatus},
};
use queueinformer::ObjectKey;

use super::Scene;
use crate::{
    timing,
    views::{Identity, PlanView},
    writes::{Write, Writes},
};

const MESSAGE_CHARS: usize = 4_000;

/// The values of `status.state`.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
pub enum State {
    UpgradePending,
    AtLatestKnown,
    UpgradeFailed,
}

/// The types of the conditions that we write.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
pub enum Aspect {
    CatalogSourcesUnhealthy,
    InstallPlanPending,
    InstallPlanFailed,
    InstallPlanMissing,
    ResolutionFailed,
    BundleUnpacking,
    BundleUnpackFailed,
    PackageDeprecated,
    ChannelDeprecated,
    BundleDeprecated,
    Deprecated,
    // Upstream does not know the rest.
    Ready,
    UpgradeWithheld,
    InstallPlanReview,
}

pub struct Tracked {
    pub object: Arc<Subscription>,
    pub id: Identity,
    pub status: SubscriptionStatus,
    /// A reason and a message, if it waits for something that has no condition of its own.
    pub waits_for: Option<(&'static str, String)>,
    /// Whether another decision follows at once, so that to write this status would be a waste.
    pub is_in_flux: bool,
    now: Timestamp,
}

impl Tracked {
    pub fn new(object: Arc<Subscription>, now: Timestamp) -> Self {
        let status = object.status.clone().unwrap_or_default();
        Self { id: (&object.metadata).into(), status, waits_for: None, is_in_flux: false, now, object }
    }

    pub fn name(&self) -> &str {
        self.id.name()
    }

    pub fn is_manual(&self) -> bool {
        self.object.spec.install_plan_approval == "Manual"
    }

    pub fn is_in(&self, state: State) -> bool {
        self.status.state == <&str>::from(state)
    }

    pub fn enter(&mut self, state: State) {
        self.status.state = <&str>::from(state).into();
    }

    pub fn plan_name(&self) -> Option<&str> {
        self.status.install_plan_ref.as_ref()?.name.as_deref()
    }

    /// Makes `csv` its goal, and `plan` the way there.
    pub fn follow(&mut self, plan: &PlanView, csv: &str) {
        let reference = plan.id.reference::<InstallPlan>();
        self.status.install_plan = Some(InstallPlanReference {
            api_version: reference.api_version.clone().unwrap_or_default(),
            kind: reference.kind.clone().unwrap_or_default(),
            name: plan.id.name().into(),
            uuid: plan.id.uid.clone(),
        });
        self.status.install_plan_ref = Some(reference);
        self.status.install_plan_generation = plan.spec.generation;
        self.status.current_csv = csv.into();
        self.enter(State::UpgradePending);
    }

    pub fn condition(&self, aspect: Aspect) -> Option<&SubscriptionCondition> {
        find(&self.status, aspect)
    }

    pub fn set(&mut self, aspect: Aspect, holds: bool, reason: &str, message: &str) {
        let status = conditions::Status::from(holds).to_string();
        let stored =
            self.object.status.as_ref().and_then(|stored| find(stored, aspect)).filter(|it| it.status == status);
        let new = SubscriptionCondition {
            type_: <&str>::from(aspect).into(),
            status,
            reason: reason.into(),
            message: message.chars().take(MESSAGE_CHARS).collect(),
            last_heartbeat_time: None,
            last_transition_time: stored.map_or(Some(timing::stored(self.now)), |it| it.last_transition_time.clone()),
        };
        match self.status.conditions.iter_mut().find(|condition| condition.type_ == new.type_) {
            Some(condition) => *condition = new,
            None => self.status.conditions.push(new),
        }
    }

    /// A condition that no longer holds is removed, as upstream removes it.
    pub fn clear(&mut self, aspect: Aspect) {
        self.status.conditions.retain(|condition| condition.type_ != <&str>::from(aspect));
    }

    /// Writes the status if it says anything new, with an Event for each new failure.
    pub fn report(mut self, scene: &Scene, writes: &mut Writes) {
        let stored = self.object.status.clone().unwrap_or_default();
        let place = |type_: &str| stored.conditions.iter().position(|it| it.type_ == type_).unwrap_or(usize::MAX);
        self.status.conditions.sort_by_key(|condition| place(&condition.type_));
        if self.is_in_flux || self.status == stored {
            return;
        }
        self.status.last_updated = Some(timing::stored(self.now));
        writes.reports.push(Write::status::<Subscription>(&self.id, &self.status));

        let news = |aspect| {
            let message = &self.condition(aspect)?.message;
            find(&stored, aspect).is_none_or(|before| before.message != *message).then(|| message.clone())
        };
        if let (Some(message), Some(namespace)) =
            (news(Aspect::ResolutionFailed), scene.world.namespace(scene.namespace))
        {
            let id =
                Identity { key: ObjectKey::cluster(scene.namespace), uid: namespace.uid.clone(), ..self.id.clone() };
            let mut object = id.reference::<Namespace>();
            object.resource_version = None;
            writes.reports.push(Write::Warn { object, reason: "ResolutionFailed", message });
        }
        if let Some(message) = news(Aspect::BundleUnpackFailed) {
            let object = self.id.reference::<Subscription>();
            writes.reports.push(Write::Warn { object, reason: "BundleUnpackFailed", message });
        }
    }
}

fn find(status: &SubscriptionStatus, aspect: Aspect) -> Option<&SubscriptionCondition> {
    status.conditions.iter().find(|condition| condition.type_ == <&str>::from(aspect))
}
