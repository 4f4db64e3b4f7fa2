//! The temporary file for what is large and seldom read. It has no name, so it goes when the process does.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use crate::Error;

/// How much of the bundles' [content](crate::Content) a catalog keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// None, which is enough to resolve and needs no disk.
    Graph,
    /// That of channel heads and of inline bundles, which is enough to list and to install.
    Listings,
    /// All that the source gives.
    Everything,
}

/// Where one record is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stored {
    offset: u64,
    pub length: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Store {
    /// Made for the first record.
    file: Option<Mutex<File>>,
    length: u64,
}

impl Store {
    /// All records are written before any is read, so the file's position is its end.
    pub fn append(&mut self, record: &[u8]) -> Result<Stored, Error> {
        let file = match &mut self.file {
            Some(file) => file,
            empty => empty.insert(Mutex::new(tempfile::tempfile().map_err(Error::Store)?)),
        };
        file.get_mut().unwrap_or_else(PoisonError::into_inner).write_all(record).map_err(Error::Store)?;
        let stored = Stored { offset: self.length, length: record.len() };
        self.length += record.len() as u64;
        Ok(stored)
    }

    /// Appends a record of another store, if there is a record.
    pub fn copy(&mut self, stored: Option<Stored>, from: &Store) -> Result<Option<Stored>, Error> {
        stored.map(|stored| self.append(&from.read(stored)?)).transpose()
    }

    pub fn read(&self, stored: Stored) -> Result<Vec<u8>, Error> {
        let file = self.file.as_ref().ok_or_else(|| Error::Store(io::ErrorKind::NotFound.into()))?;
        let mut record = vec![0; stored.length];
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(stored.offset)).and_then(|_| file.read_exact(&mut record)).map_err(Error::Store)?;
        Ok(record)
    }
}
