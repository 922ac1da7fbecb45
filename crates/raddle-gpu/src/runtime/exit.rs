//! Keeps the process from exiting while a thread is inside a driver. `exit` runs the drivers'
//! destructors while other threads continue, and a thread that is compiling then crashes.

use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock, RwLockReadGuard};

use crate::drivers::fork;
use crate::lock::lock;

static DRIVERS: RwLock<()> = RwLock::new(());

/// Returns a guard that delays [`close_drivers`]. Hold it while a driver starts, compiles or
/// launches. A thread must never hold two, which could deadlock.
pub fn delay() -> RwLockReadGuard<'static, ()> {
    DRIVERS.read().unwrap_or_else(PoisonError::into_inner)
}

/// Returns a guard that delays `exit` itself. raddle's background threads hold it while they call a
/// driver, because the program has no way to join them.
pub fn delay_in_background() -> MutexGuard<'static, ()> {
    static BACKGROUND: Mutex<()> = Mutex::new(());
    static REGISTER: Once = Once::new();
    extern "C" fn stop_background_work() {
        if !fork::is_forked() {
            std::mem::forget(lock(&BACKGROUND));
        }
    }
    // SAFETY: the handler only takes a lock. Handlers run in reverse order, so this one runs before
    // the handlers of the drivers that are already open.
    REGISTER.call_once(|| _ = unsafe { libc::atexit(stop_background_work) });
    lock(&BACKGROUND)
}

/// Waits for every holder of [`delay`], and makes later calls of it block forever.
pub fn close_drivers() {
    static CLOSE: Once = Once::new();
    CLOSE.call_once(|| std::mem::forget(DRIVERS.write()));
}
