//! The built binaries against a real control plane, with no need for root.

mod catalog;
mod charts;
mod cli;
mod dns;
mod faults;
mod harness;
mod image;
mod mock;
mod olm;
mod process;
mod requests;
mod stored;
