//! The built binaries against a cluster with a real node. These tests need root.

mod catalog;
mod charts;
mod cli;
mod dns;
mod harness;
mod olm;
