//! `olm-operator` installing an operator whose pods really run.

mod rollback;
mod scoped;
mod serving;
