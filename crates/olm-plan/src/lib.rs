//! The decisions of olm-operator, as pure functions.
