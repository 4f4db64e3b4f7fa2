//! The labels by which OLM's objects are found, and the Operator objects that list them.

pub(crate) mod adoption;
pub(crate) mod labelling;
pub(crate) mod operator;
