//! What a Subscription's history says about its upgrades, and what is added to it.

use std::collections::{BTreeMap, BTreeSet};

use olm_api::subscription::{ConditionType, OptionKey, Reason, Run, UndoCause, Undone};
use versions::{Range, Version};

use crate::{
    namespace::Namespace,
    subscription::draft::{Cause, Draft},
    timing::{self, Backoff},
    view::CsvView,
};

/// When a version is tried again of which no container ever started.
const RETRY: Backoff = Backoff::seconds(3600, 7 * 24 * 3600);

pub fn run_of(csv: &CsvView) -> Run {
    Run { csv: csv.name().into(), version: csv.version().to_string(), since: csv.id.created, undone: None }
}

pub fn is_newer(csv: &CsvView, run: &Run) -> bool {
    run.version.parse::<Version>().is_ok_and(|version| *csv.version() > version)
}

/// Notes the version that a Subscription is about to leave, while that version's CSV is still there to be read.
pub fn note_last_good(namespace: &Namespace, draft: &mut Draft) {
    let Some(installed) = namespace.csv(&draft.status.installed_csv) else { return };
    let leaving = if draft.status.current_csv == installed.name() {
        namespace
            .predecessors(installed)
            .into_iter()
            .find(|older| older.has_run() && older.version() < installed.version())
    } else {
        Some(installed).filter(|csv| csv.has_run())
    };
    let Some(leaving) = leaving else { return };
    let is_noted = draft.history.runs.last().is_some_and(|last| {
        if last.csv == leaving.name() {
            // A version that could not be undone has gone on running, and is the one to go back to from now on.
            return last.undone.as_ref().is_none_or(|undone| undone.refusal.is_none());
        }
        last.undone.is_some() && namespace.csv(&last.csv).is_some()
    });
    if !is_noted && draft.options.mistakes.is_empty() {
        draft.history.push(run_of(leaving));
    }
}

/// The CSV that is being undone, and the decision to undo it.
pub fn undoing<'a>(namespace: &'a Namespace, draft: &'a Draft) -> Option<(&'a CsvView, &'a Undone)> {
    let last = draft.history.runs.last()?;
    let undone = last.undone.as_ref().filter(|undone| undone.refusal.is_none())?;
    // A CSV of that name which has been made since is somebody's new attempt.
    Some((namespace.csv(&last.csv).filter(|csv| csv.id.created <= undone.at)?, undone))
}

/// Acts on the option that asks for a failed version to be tried again.
pub fn allow_retry(draft: &mut Draft) {
    let Some(csv) = draft.options.retry_upgrade.clone() else { return };
    for undone in draft.history.runs.iter_mut().filter(|run| run.csv == csv).flat_map(|run| &mut run.undone) {
        undone.may_retry = true;
    }
    draft.used_options.push(OptionKey::RetryUpgrade);
}

/// The image of a bundle, as the Subscription's catalog last had it.
pub fn image_of<'a>(namespace: &'a Namespace, draft: &Draft, bundle: &str) -> Option<&'a str> {
    namespace.packages_of(&draft.object).into_iter().find_map(|package| package.bundle(bundle)?.image())
}

/// The versions that were undone and are not to be tried again yet.
pub fn failed_versions(namespace: &Namespace, draft: &Draft) -> BTreeMap<String, Cause> {
    let mut failed = BTreeMap::new();
    let mut seen = BTreeSet::new();
    for (run, undone) in draft.history.undone().filter(|(run, _)| seen.insert(&run.csv)) {
        let is_to_blame = !matches!(undone.cause, UndoCause::Pinned | UndoCause::Denied | UndoCause::MovedTogether);
        let image = image_of(namespace, draft, &run.csv);
        let has_changed = undone.image.is_some() && image.is_some() && image != undone.image.as_deref();
        if !is_to_blame || undone.may_retry || (has_changed && undone.cause != UndoCause::Requested) {
            continue;
        }
        let mut message = format!("{} was rolled back; {} tries it again", run.csv, draft.command("upgrade --retry"));
        if undone.cause == UndoCause::NeverStarted {
            let failures = draft.history.undone().filter(|(other, _)| other.csv == run.csv).count();
            let next_try =
                timing::after(undone.at, RETRY.after_failures(u32::try_from(failures - 1).unwrap_or(u32::MAX)));
            if namespace.context.has_come(next_try) {
                continue;
            }
            message += &format!(", as the controller will at {next_try}");
        }
        failed.insert(run.csv.clone(), Cause::new(Reason::RolledBack, message));
    }
    failed
}

/// The newer bundles that can take the place of a failed upgrade: its patch releases, and those that upgrade its
/// predecessor directly.
pub fn fixes_for<'a>(namespace: &'a Namespace, draft: &Draft, failed: &CsvView) -> BTreeSet<&'a str> {
    let predecessors = namespace.predecessors(failed);
    let mut fixes = BTreeSet::new();
    for (entry, bundle) in namespace.entries_of(&draft.object) {
        let Some(version) = bundle.version().filter(|version| *version > failed.version()) else { continue };
        if olm_resolve::is_patch_release(version, failed.version())
            || predecessors.iter().any(|older| entry.upgrades(older.name(), older.version()))
        {
            fixes.insert(entry.name());
        }
    }
    fixes
}

/// The version of a bundle, if its channel has a patch release of it that the Subscription may take instead.
pub fn version_if_patched<'a>(namespace: &'a Namespace, draft: &Draft, bundle: &str) -> Option<&'a Version> {
    let entries = namespace.entries_of(&draft.object);
    let bad = entries.iter().find(|(entry, _)| entry.name() == bundle)?.1.version()?;
    let pin = draft.options.pin.as_deref().and_then(|pin| Range::parse_pin(pin).ok());
    let is_patched = entries.iter().any(|(entry, patch)| {
        let Some(version) = patch.version() else { return false };
        olm_resolve::is_patch_release(version, bad)
            && entry.upgrades(bundle, bad)
            && pin.as_ref().is_none_or(|pin| pin.contains(version))
            && namespace.rules.denial(draft.package(), entry.name(), version, false).is_none()
    });
    (is_patched && !namespace.fails_forward()).then_some(bad)
}

/// Sets the condition `RolledBack`, which stays until the Subscription has got past the version that was undone.
pub fn describe(namespace: &Namespace, draft: &mut Draft) {
    draft.clear(ConditionType::RolledBack);
    let Some(installed) = namespace.csv(&draft.status.installed_csv) else { return };
    if draft.options.rollback.as_deref() == Some(installed.name())
        && draft.history.last_good(installed.name()).is_none()
    {
        let message = format!("no version is known to have run before {}", installed.name());
        return draft.set_false(ConditionType::RolledBack, Reason::Refused, &message);
    }
    let Some((run, undone)) = draft.history.undone().next().map(|(run, undone)| (run.clone(), undone.clone())) else {
        return;
    };
    if let Some(refusal) = &undone.refusal {
        if namespace.csv(&run.csv).is_some() {
            draft.set_false(
                ConditionType::RolledBack,
                Reason::Refused,
                &format!("{} cannot be undone: {refusal}", run.csv),
            );
        }
        return;
    }
    let is_behind = !is_newer(installed, &run) && installed.name() != run.csv;
    if (is_behind || undoing(namespace, draft).is_some())
        && !matches!(undone.cause, UndoCause::Pinned | UndoCause::Denied)
    {
        let reason = if undone.cause == UndoCause::Requested { Reason::Requested } else { Reason::UpgradeFailed };
        draft.set(ConditionType::RolledBack, reason, &format!("{} was undone: {}", run.csv, undone.message));
    }
}
