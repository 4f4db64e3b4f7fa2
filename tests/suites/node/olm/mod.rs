//! `olm-operator` installing an operator whose pods really run.

mod scoped;
mod serving;
