//! A Subscription with the status and the history that are being worked out for it. Both start as they are stored.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Namespace, ObjectReference};
use olm_api::{
    install_plan::InstallPlan,
    subscription::{
        ConditionType, HISTORY, History, InstallPlanReference, OptionKey, Options, Reason, State, Subscription,
        SubscriptionCondition, SubscriptionStatus,
    },
    text,
};
use olm_resolve::Install;
use serde_json::json;

use crate::{
    context::Context,
    key::Identity,
    timing,
    view::{PlanView, config_map_of},
    write::Write,
};

const MESSAGE_CHARS: usize = 4_000;

/// A reason and a message.
#[derive(Clone)]
pub struct Cause {
    pub reason: Reason,
    pub message: String,
}

impl Cause {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

pub struct Draft {
    pub object: Arc<Subscription>,
    pub id: Identity,
    pub options: Options,
    pub status: SubscriptionStatus,
    pub history: History,
    stored_history: History,
    /// The options that have been acted on, and whose annotations go.
    pub used_options: Vec<OptionKey>,
    /// What keeps it from choosing any version, if that has no condition of its own.
    pub waits_for: Option<Cause>,
    /// What holds a newer version back, with the most immediate cause last. None if nothing could be decided.
    pub withheld: Option<Vec<Cause>>,
    /// The next `status.latestVersion`.
    pub latest_version: Option<String>,
    /// Whether its unfinished upgrade has failed and will not be undone, so that only a fix can help.
    pub needs_a_fix: bool,
    /// Whether another decision follows at once, so that to write this status would be a waste.
    pub is_in_flux: bool,
    now: Timestamp,
}

impl Draft {
    pub fn new(object: &Arc<Subscription>, now: Timestamp) -> Self {
        let mut options = Options::of(object);
        let history = History::of(object).unwrap_or_else(|error| {
            options.mistakes.push(format!("the annotation {HISTORY} cannot be read ({error}); remove it"));
            History::default()
        });
        Self {
            object: object.clone(),
            id: (&object.metadata).into(),
            options,
            status: object.status.clone().unwrap_or_default(),
            stored_history: history.clone(),
            history,
            used_options: Vec::new(),
            waits_for: None,
            withheld: None,
            latest_version: object.status.as_ref().and_then(|status| status.latest_version.clone()),
            needs_a_fix: false,
            is_in_flux: false,
            now,
        }
    }

    pub fn name(&self) -> &str {
        self.id.name()
    }

    pub fn package(&self) -> &str {
        &self.object.spec.name
    }

    /// Nothing that rests on the history is done before the history is stored. Otherwise a kill would forget why.
    pub fn is_history_stored(&self) -> bool {
        self.history == self.stored_history
    }

    /// A command of ours for this Subscription, as a message gives it.
    pub fn command(&self, subcommand: &str) -> String {
        format!("`olm-operator {subcommand} {} -n {}`", self.name(), self.id.namespace())
    }

    /// The command that sets an option, as a message gives it.
    pub fn annotate_command(&self, key: OptionKey, value: &str) -> String {
        format!("`kubectl annotate subscription {} -n {} --overwrite {key}={value}`", self.name(), self.id.namespace())
    }

    /// Makes `csv` its goal, and `plan` the way there.
    pub fn follow(&mut self, plan: &PlanView, csv: &str) {
        let reference = plan.id.reference::<InstallPlan>();
        self.status.install_plan = Some(InstallPlanReference {
            api_version: reference.api_version.clone().unwrap_or_default(),
            kind: reference.kind.clone().unwrap_or_default(),
            name: plan.name().into(),
            uuid: plan.id.uid.clone(),
        });
        self.status.install_plan_ref = Some(reference);
        self.status.install_plan_generation = plan.spec.generation;
        self.status.current_csv = csv.into();
        self.status.state = State::UpgradePending;
    }

    pub fn forget_plan(&mut self) {
        self.status.install_plan_ref = None;
        self.status.install_plan = None;
    }

    /// Makes a CSV that exists both its goal and what it has installed.
    pub fn settle_at(&mut self, csv: &str) {
        self.status.current_csv = csv.into();
        self.status.installed_csv = csv.into();
        self.status.state = State::AtLatestKnown;
    }

    pub fn withhold(&mut self, reason: Reason, message: impl Into<String>) {
        if let Some(causes) = &mut self.withheld {
            causes.push(Cause::new(reason, message));
        }
    }

    /// Keeps the ConfigMap of a bundle that has no plan yet. Otherwise it would be collected and then pulled again.
    pub fn keep_unpacked(&mut self, install: &Install) {
        if let Some(image) = &install.image {
            self.history.held_bundles.insert(config_map_of(&install.catalog.namespace, image).to_string());
        }
    }

    /// Sets a condition to True.
    pub fn set(&mut self, type_: ConditionType, reason: Reason, message: &str) {
        self.set_status(type_, true, reason.into(), message);
    }

    pub fn set_false(&mut self, type_: ConditionType, reason: Reason, message: &str) {
        self.set_status(type_, false, reason.into(), message);
    }

    pub fn set_status(&mut self, type_: ConditionType, holds: bool, reason: &str, message: &str) {
        let condition = SubscriptionCondition {
            type_: type_.to_string(),
            status: conditions::Status::from(holds).to_string(),
            reason: reason.into(),
            message: text::message(message, MESSAGE_CHARS),
            last_heartbeat_time: None,
            last_transition_time: Some(timing::stored(self.now)),
        };
        // This decision may have cleared the condition, and the time that counts is the stored condition's.
        self.clear(type_);
        self.status.conditions.extend(self.object.condition(type_).cloned());
        conditions::set(&mut self.status.conditions, condition);
    }

    /// A condition that no longer holds is removed, as upstream removes it.
    pub fn clear(&mut self, type_: ConditionType) {
        self.status.conditions.retain(|condition| !condition.has_type(type_));
    }

    /// Writes what is new, with an Event for each new failure.
    pub fn finish(mut self, context: &Context) {
        if !self.is_in_flux && self.has_news() {
            self.status.last_updated = Some(timing::stored(self.now));
            context.report(Write::status::<Subscription>(&self.id, &self.status));
            self.record_events(context);
        }
        let mut annotations = serde_json::Map::new();
        if !self.is_history_stored() {
            let json = (self.history != History::default()).then(|| json!(self.history).to_string());
            annotations.insert(HISTORY.into(), json!(json));
        }
        // An option goes only with the status that shows its effect, since a client waits for it to go.
        for option in self.used_options.iter().filter(|_| !self.is_in_flux) {
            annotations.insert(option.to_string(), json!(null));
        }
        // The status has just moved the revision on. Nobody else writes these keys, so the UID is precondition enough.
        if !annotations.is_empty() {
            let patch = json!({"metadata": {"uid": self.id.uid, "annotations": annotations}});
            context.report(Write::Patch(self.id.target::<Subscription>(), patch));
        }
    }

    /// Completes the status, and says whether it differs from what is stored.
    fn has_news(&mut self) -> bool {
        let stored = self.object.status.clone().unwrap_or_default();
        let place = |type_: &str| stored.conditions.iter().position(|it| it.type_ == type_).unwrap_or(usize::MAX);
        self.status.conditions.sort_by_key(|condition| place(&condition.type_));
        let had_news = self.status != stored;
        self.status.observed_generation = self.object.metadata.generation;
        self.status.observed_pin = self.object.annotation(OptionKey::Version).map(str::to_owned);
        self.status.latest_version = self.latest_version.take();
        // Upstream's CRD prunes these three fields. If their absence were news, the status would be written for ever.
        had_news || (stored.observed_generation.is_some() && self.status != stored)
    }

    fn record_events(&self, context: &Context) {
        let warn = |type_: ConditionType, object: ObjectReference| {
            let Some(condition) = self.status.condition(type_) else { return };
            if self.object.condition(type_).is_none_or(|stored| stored.message != condition.message) {
                context.report(Write::Warn { object, reason: type_.into(), message: condition.message.clone() });
            }
        };
        // Upstream records this Event on the namespace.
        if let Some(namespace) = context.cluster.namespace(self.id.namespace()) {
            let object = ObjectReference {
                api_version: Some(<Namespace as k8s_openapi::Resource>::API_VERSION.into()),
                kind: Some(<Namespace as k8s_openapi::Resource>::KIND.into()),
                name: Some(self.id.namespace().into()),
                uid: Some(namespace.uid.clone()),
                ..ObjectReference::default()
            };
            warn(ConditionType::ResolutionFailed, object);
        }
        warn(ConditionType::BundleUnpackFailed, self.id.reference::<Subscription>());
        warn(ConditionType::RolledBack, self.id.reference::<Subscription>());
    }
}

/// The plan that a Subscription refers to, if that exists.
pub fn plan_of<'a>(namespace: &'a crate::namespace::Namespace, draft: &Draft) -> Option<&'a PlanView> {
    namespace.plan(draft.status.plan_name()?)
}
