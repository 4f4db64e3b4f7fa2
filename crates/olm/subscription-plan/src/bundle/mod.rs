//! A bundle's way from its image into a ConfigMap in its source's namespace, and that ConfigMap's end.

mod collect;
mod job;
mod pull;
mod state;
mod unpack;

pub use self::collect::plan;
pub(crate) use self::{
    collect::delete_if_unused,
    state::{Age, FRESH, Unpacking, is_verified},
    unpack::unpack,
};
