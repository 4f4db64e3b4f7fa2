//! A bundle's way from its catalog or its image to the steps of a plan.

pub mod budget;
mod content;
mod pulls;
mod review;
pub mod secrets;
mod steps;
mod stored;

pub use self::{
    content::{Content, Reference, load, unpacked},
    pulls::Pulls,
    review::{installed, review},
    steps::{step_kind, steps, steps_again},
    stored::ReadError,
};
