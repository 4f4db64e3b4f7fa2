//! Counts a catalog against the budget of memory while the catalog is still arriving from its gRPC server.

use container_image::{Memory, Reservation};
use olm_catalog::{Error, grpc};
use olm_images::MEMORY_ADVICE;
use parking_lot::Mutex;

/// The meter of one connection.
pub(crate) struct Meter {
    memory: Memory,
    limit: usize,
    /// None between two readings.
    reading: Mutex<Option<Reading>>,
}

struct Reading {
    received: usize,
    released: usize,
    kept: usize,
    /// The most that has been held so far. It never shrinks, since a buffer that has grown stays as large.
    reserved: usize,
    reservation: Reservation,
}

impl Meter {
    /// `memory` is shared with other readings, and `limit` is the most that the catalog itself may come to.
    pub fn new(memory: Memory, limit: usize) -> Self {
        Self { memory, limit, reading: Mutex::default() }
    }

    pub fn start(&self) {
        let reservation = self.memory.reservation();
        *self.reading.lock() = Some(Reading { received: 0, released: 0, kept: 0, reserved: 0, reservation });
    }

    pub fn stop(&self) {
        *self.reading.lock() = None;
    }

    /// So many bytes have arrived on the connection.
    pub fn receive(&self, bytes: usize) -> Result<(), Error> {
        self.change(|reading| reading.received += bytes)
    }

    fn change(&self, change: impl FnOnce(&mut Reading)) -> Result<(), Error> {
        let mut reading = self.reading.lock();
        let Some(reading) = reading.as_mut() else { return Ok(()) };
        change(reading);
        let held = reading.received.saturating_sub(reading.released) + reading.kept;
        let more = held.saturating_sub(reading.reserved);
        match reading.reservation.grow(more as u64) {
            Ok(()) => reading.reserved += more,
            Err(container_image::Error::TooLarge { limit, .. }) => {
                return Err(Error::TooLarge(format!("{} MiB of memory; {MEMORY_ADVICE}", limit >> 20)));
            }
            Err(_) => return Err(Error::Busy),
        }
        Ok(())
    }
}

impl grpc::Meter for Meter {
    fn limit(&self) -> usize {
        self.limit
    }

    fn release(&self, bytes: usize) {
        if let Some(reading) = self.reading.lock().as_mut() {
            reading.released += bytes;
        }
    }

    fn keep(&self, bytes: usize) -> Result<(), Error> {
        self.change(|reading| reading.kept = bytes)
    }
}

#[cfg(test)]
mod tests {
    use grpc::Meter as _;

    use super::*;

    #[test]
    fn readings_share_their_memory_and_give_it_back() {
        let memory = Memory::limited_to(100);
        let [first, second] = [(); 2].map(|()| Meter::new(memory.clone(), 100));
        first.start();
        second.start();
        // Any amount may pass through, as long as little is held at a time.
        for _ in 0..10 {
            first.receive(40).unwrap();
            first.release(40);
        }
        first.keep(60).unwrap();
        assert!(second.receive(50).unwrap_err().to_string().contains("has to wait for memory"));
        assert!(first.receive(50).unwrap_err().to_string().contains("larger than the limit"));
        first.stop();
        second.receive(50).unwrap();
    }
}
