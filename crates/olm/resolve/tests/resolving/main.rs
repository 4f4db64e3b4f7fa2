//! The resolver, through its public interface.

// clippy's allowance for tests does not reach the helpers beside them.
#![allow(clippy::unwrap_used, clippy::panic)]

mod cases;
mod choices;
mod random;
mod trouble;
mod upstream;
mod world;
