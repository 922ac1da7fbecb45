//! What all kernels share: memory, compiling and launching.

pub mod block_cache;
pub mod cache;
mod definitions;
pub mod exit;
pub mod launch;
pub mod loans;
mod memory;
pub mod settings;
pub mod sources;
pub mod walk;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock here guards state that a panic could leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
