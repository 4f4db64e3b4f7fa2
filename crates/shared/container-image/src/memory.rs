//! The memory that pulls under way may take together.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use crate::Error;

/// An amount of memory that several pulls share. Clones draw on the same amount, and the default has no limit.
///
/// A pull that finds too little left fails with [`Error::Busy`]. It does not wait, because two pulls that each held
/// half and wanted more would wait for each other for ever.
#[derive(Clone, Debug)]
pub struct Memory {
    limit: u64,
    used: Arc<AtomicU64>,
}

impl Default for Memory {
    fn default() -> Self {
        Self::limited_to(u64::MAX)
    }
}

impl Memory {
    /// At most this many bytes.
    pub fn limited_to(limit: u64) -> Self {
        Self { limit, used: Arc::default() }
    }

    /// A reservation of nothing yet.
    pub fn reservation(&self) -> Reservation {
        Reservation { memory: self.clone(), bytes: 0 }
    }
}

/// A part of a [`Memory`], which is given back when the reservation is dropped.
#[derive(Debug)]
pub struct Reservation {
    memory: Memory,
    bytes: u64,
}

impl Reservation {
    /// Reserves so many bytes more.
    pub fn grow(&mut self, bytes: u64) -> Result<(), Error> {
        let limit = self.memory.limit;
        if self.bytes.saturating_add(bytes) > limit {
            return Err(Error::TooLarge { what: "the memory that reading the image takes", limit });
        }
        let if_it_fits = |used: u64| used.checked_add(bytes).filter(|total| *total <= limit);
        self.memory.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, if_it_fits).map_err(|_| Error::Busy)?;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.memory.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_fits_only_later_is_told_from_what_never_fits() {
        let memory = Memory::limited_to(10);
        let mut first = memory.reservation();
        first.grow(6).unwrap();
        assert!(matches!(memory.reservation().grow(5), Err(Error::Busy)));
        assert!(matches!(first.grow(5), Err(Error::TooLarge { .. })));
        drop(first);
        memory.reservation().grow(10).unwrap();
    }
}
