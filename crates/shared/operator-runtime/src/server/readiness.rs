//! What `/readyz` asks.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::RwLock;

type Check = Arc<dyn Fn() -> Result<(), String> + Send + Sync>;

/// The checks of one process, by name. An operator with a single job has one check, which needs no name.
#[derive(Clone, Default)]
pub(crate) struct Readiness(Arc<RwLock<BTreeMap<Option<String>, Check>>>);

impl Readiness {
    pub(crate) fn set(&self, name: Option<&str>, check: impl Fn() -> Result<(), String> + Send + Sync + 'static) {
        self.0.write().insert(name.map(str::to_owned), Arc::new(check));
    }

    /// Runs every check. The error has a line for each that failed.
    pub(super) fn all(&self) -> Result<(), String> {
        let checks = self.0.read().clone();
        if checks.is_empty() {
            return Err("starting".into());
        }
        let mut failures = Vec::new();
        for (name, check) in checks {
            match (name, check()) {
                (_, Ok(())) => {}
                (Some(name), Err(why)) => failures.push(format!("{name}: {why}")),
                (None, Err(why)) => failures.push(why),
            }
        }
        if failures.is_empty() { Ok(()) } else { Err(failures.join("\n")) }
    }

    /// Runs the check of this name, if there is one.
    pub(super) fn one(&self, name: &str) -> Option<Result<(), String>> {
        let check = self.0.read().get(&Some(name.to_owned()))?.clone();
        Some(check())
    }
}
