//! Room for the parsers and the interpreter that recurse with large frames.

const BYTES: usize = 16 << 20;

/// Runs some work on a stack on which its limit of depth comes first, whatever thread asks for it.
///
/// A thread of its own would also get a heap of its own, and the catalog could not reuse what a parser frees there.
pub(crate) fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(BYTES, work)
}
