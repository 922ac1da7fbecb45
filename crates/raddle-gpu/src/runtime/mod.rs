//! What all kernels share: memory, compiling and launching.

pub mod cache;
pub mod exit;
pub mod launch;
pub mod memory;
pub mod registry;
pub mod settings;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock here guards state that a panic could leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
