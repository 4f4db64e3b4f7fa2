//! Who may do what. Nothing here writes: `rbac` does the granting.

pub(crate) mod rules;
mod scope;

pub(crate) use self::{rules::Grants, scope::ScopedAccount};
