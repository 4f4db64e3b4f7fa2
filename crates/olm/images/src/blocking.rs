//! Blocking work that ends when nobody waits for it any longer.

use std::io::{self, Read};

use anyhow::Result;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

/// Runs `work` on another thread. Its token is cancelled when this future is dropped.
pub async fn abandonable<T: Send + 'static>(
    work: impl FnOnce(&CancellationToken) -> Result<T> + Send + 'static,
) -> Result<T> {
    let stop = CancellationToken::new();
    let _guard = stop.clone().drop_guard();
    spawn_blocking(move || work(&stop)).await?
}

/// A file that ends in an error once the work has been abandoned.
pub struct Stoppable<'a, R>(pub R, pub &'a CancellationToken);

impl<R: Read> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other("abandoned")) } else { self.0.read(buffer) }
    }
}
