//! A file's lock that ends when its holder says so.
//!
//! Closing the file is not enough: a child that any thread has forked shares the lock until it
//! starts its program, so the next to try would be told that another process has it.

use std::fs::{File, TryLockError};
use std::io;
use std::ops::Deref;

pub struct Locked(File);

impl Locked {
    pub fn wait_for(file: File) -> io::Result<Self> {
        file.lock().map(|()| Self(file))
    }

    pub fn if_free(file: File) -> Result<Self, TryLockError> {
        file.try_lock().map(|()| Self(file))
    }
}

impl Deref for Locked {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
