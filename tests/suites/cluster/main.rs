//! The built binaries against a real control plane, with no need for root.

mod charts;
mod harness;
mod process;
