//! Room for the parsers and the interpreter that recurse with large frames.

use std::{io, panic, thread};

const BYTES: usize = 16 << 20;

/// Runs some work on a stack on which its limit of depth comes first, whatever thread asks for it.
pub(crate) fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(BYTES).spawn_scoped(scope, work)?;
        Ok(worker.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })
}
