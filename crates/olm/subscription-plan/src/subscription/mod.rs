//! The Subscriptions of one namespace. They are decided together, since what one installs bears on the others.
//!
//! Each Subscription gets a draft of its next status and history, and these stages work on the drafts in turn:
//!
//! ```text
//! uninstall   removes the operators of Subscriptions that are being deleted
//! progress    finds how far each has got with the version that was last chosen
//! rollback    undoes upgrades that have failed
//! choice      resolves, until every chosen bundle has passed its review (limits says what narrows the choice)
//! batches     gives the bundles that can only move together one plan, and decides who must approve it
//! plans       makes and deletes InstallPlans
//! ready       says whether the operator runs, and health what the catalogs say of it
//! ```

mod advice;
mod approval;
mod batches;
mod choice;
mod content;
mod draft;
mod health;
mod limits;
mod plans;
mod progress;
mod ready;
mod rollback;
mod uninstall;

use olm_api::subscription::{ConditionType, Reason};

use self::draft::Draft;
use crate::{context::Context, namespace::Namespace};

/// Decides on the Subscriptions of a namespace, and on which of its InstallPlans stay.
pub fn plan(context: &Context, name: &str) {
    if context.is_terminating(name) {
        return uninstall::with_namespace(context, name);
    }
    let namespace = &Namespace::read(context, name);
    let mut drafts: Vec<_> = namespace.subscriptions.iter().map(|object| Draft::new(object, context.now)).collect();
    if uninstall::advance(namespace, &mut drafts) {
        return;
    }
    for draft in &mut drafts {
        health::describe_sources(namespace, draft);
        progress::update(namespace, draft);
        rollback::note_last_good(namespace, draft);
    }
    rollback::advance(namespace, &mut drafts);
    choice::advance(namespace, &mut drafts);
    plans::collect_garbage(namespace, &drafts);
    for mut draft in drafts {
        rollback::note_last_good(namespace, &mut draft);
        progress::describe_plan(namespace, &mut draft);
        health::describe_installed(namespace, &mut draft);
        rollback::describe(namespace, &mut draft);
        ready::update(namespace, &mut draft);
        draft.finish(context);
    }
}

/// Says on each Subscription of a namespace why nothing can be decided there.
pub fn report_stall(context: &Context, name: &str, cause: &str) {
    for object in context.cluster.subscriptions(Some(name)) {
        let mut draft = Draft::new(&object, context.now);
        let message = format!("nothing is decided in this namespace while {cause}");
        draft.set(ConditionType::ResolutionFailed, Reason::ErrorPreventedResolution, &message);
        draft.finish(context);
    }
}
