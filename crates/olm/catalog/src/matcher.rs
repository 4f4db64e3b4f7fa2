//! Finds the bundles that meet a requirement, within a budget.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use olm_documents::on_large_stack;
use versions::Version;

use crate::rule::Evaluator;
use crate::{Catalog, Meaning, Property, Requirement, limits};

/// The answers that a catalog remembers.
const REMEMBERED: usize = 256;

/// Where a bundle is in its catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// An index into [`Catalog::packages`].
    pub package: usize,
    /// An index into that package's [`bundles`](crate::Package::bundles).
    pub bundle: usize,
}

/// A requirement would take too long to judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it costs more to evaluate than the limit allows")]
pub struct TooCostly;

type Found = Result<Arc<[Position]>, TooCostly>;

/// What searches of a whole catalog found, and what they cost. A CEL rule has to see every bundle, and the same few
/// rules come up in every resolution.
#[derive(Debug, Default)]
pub(crate) struct Remembered(Mutex<HashMap<Property, (Found, u64)>>);

/// Judges requirements. Use a new matcher for each resolution, since one budget covers all that a matcher is asked.
#[derive(Default)]
pub struct Matcher {
    evaluator: Option<Evaluator>,
    spent: u64,
}

impl Matcher {
    /// Whether a bundle or installed CSV with these properties and this version meets the requirement.
    pub fn is_met(
        &mut self,
        requirement: &Requirement,
        properties: &[Property],
        version: Option<&Version>,
    ) -> Result<bool, TooCostly> {
        with_room_for(requirement, || self.judge(requirement, properties, version))
    }

    fn judge(
        &mut self,
        requirement: &Requirement,
        properties: &[Property],
        version: Option<&Version>,
    ) -> Result<bool, TooCostly> {
        let mut meanings = properties.iter().map(Property::meaning);
        self.spent += 1;
        match requirement {
            Requirement::Api(wanted) => Ok(properties.iter().any(|property| property.api() == Some(wanted))),
            Requirement::Label(wanted) => Ok(meanings.any(|it| matches!(it, Meaning::Label(label) if label == wanted))),
            Requirement::Package { name: wanted, range } => Ok(meanings.any(|it| match it {
                Meaning::Package { name, version: stated } if name == wanted => {
                    stated.iter().chain(version).any(|version| range.contains(version))
                }
                _ => false,
            })),
            Requirement::Rule(_) if self.spent > limits::COST_PER_MATCHER => Err(TooCostly),
            Requirement::Rule(rule) => {
                let (verdict, cost) = self.evaluator.get_or_insert_with(Evaluator::new).evaluate(rule, properties);
                self.spent += cost;
                if cost > limits::COST_PER_BUNDLE { Err(TooCostly) } else { Ok(verdict) }
            }
            Requirement::All(parts) => Ok(!self.some_part_is(false, parts, properties, version)?),
            Requirement::Any(parts) => self.some_part_is(true, parts, properties, version),
            Requirement::Not(parts) => Ok(!self.some_part_is(true, parts, properties, version)?),
        }
    }

    fn some_part_is(
        &mut self,
        verdict: bool,
        parts: &[Requirement],
        properties: &[Property],
        version: Option<&Version>,
    ) -> Result<bool, TooCostly> {
        for part in parts {
            if self.judge(part, properties, version)? == verdict {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The bundles of a catalog that meet what a property requires, in order. Those of unusable packages are included,
    /// so that a caller can say what it passed over.
    pub fn find(&mut self, catalog: &Catalog, property: &Property) -> Result<Arc<[Position]>, TooCostly> {
        let Meaning::Requires { requirement, .. } = property.meaning() else { return Ok(Arc::default()) };
        match &**requirement {
            Requirement::Api(api) => self.search(catalog, catalog.providers(api), requirement),
            Requirement::Package { name, .. } => self.search(catalog, catalog.package_index(name), requirement),
            _ if self.spent > limits::COST_PER_MATCHER => Err(TooCostly),
            _ => self.search_everywhere(catalog, property, requirement),
        }
    }

    /// A fresh matcher does the search, and this matcher is charged its cost even when the answer is remembered. So an
    /// answer never depends on what was asked of the catalog before.
    fn search_everywhere(&mut self, catalog: &Catalog, property: &Property, requirement: &Requirement) -> Found {
        let remembered = || catalog.remembered.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = remembered().get(property).cloned();
        let (found, cost) = known.unwrap_or_else(|| {
            let mut fresh = Self::default();
            let found = with_room_for(requirement, || fresh.search(catalog, 0..catalog.packages().len(), requirement));
            let answer = (found, fresh.spent);
            let mut remembered = remembered();
            if remembered.len() == REMEMBERED {
                remembered.clear();
            }
            remembered.insert(property.clone(), answer.clone());
            answer
        });
        self.spent += cost;
        found
    }

    fn search(&mut self, catalog: &Catalog, packages: impl IntoIterator<Item = usize>, wanted: &Requirement) -> Found {
        let limit = self.spent + limits::COST_PER_CATALOG;
        let mut found = Vec::new();
        for package in packages {
            for (bundle, candidate) in catalog.packages()[package].bundles().iter().enumerate() {
                if self.judge(wanted, candidate.properties(), candidate.version())? {
                    found.push(Position { package, bundle });
                }
                if self.spent > limit {
                    return Err(TooCostly);
                }
            }
        }
        Ok(found.into())
    }
}

/// The CEL interpreter recurses, so a requirement that has a rule is judged on a stack that is known to be large
/// enough.
fn with_room_for<T>(requirement: &Requirement, judge: impl FnOnce() -> Result<T, TooCostly>) -> Result<T, TooCostly> {
    if requirement.has_rule() { on_large_stack(judge) } else { judge() }
}
