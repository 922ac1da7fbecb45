//! The end of the process. `exit` runs the drivers' destructors while other threads go on, and a
//! compiler that is at work on one of those then crashes.

use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock, RwLockReadGuard};

use super::lock;
use crate::runtime::registry;

static DRIVERS: RwLock<()> = RwLock::new(());

/// Held while a driver starts, compiles or takes a launch, and never twice by one thread.
pub fn delay() -> RwLockReadGuard<'static, ()> {
    DRIVERS.read().unwrap_or_else(PoisonError::into_inner)
}

/// Held while one of raddle's own threads calls a driver. The program cannot join such a thread,
/// so `exit` itself waits for it.
pub fn delay_in_background() -> MutexGuard<'static, ()> {
    static BACKGROUND: Mutex<()> = Mutex::new(());
    static REGISTER: Once = Once::new();
    extern "C" fn stop_background_work() {
        if !registry::is_forked() {
            std::mem::forget(lock(&BACKGROUND));
        }
    }
    // SAFETY: the handler only takes a lock. It runs before those that the open drivers registered.
    REGISTER.call_once(|| _ = unsafe { libc::atexit(stop_background_work) });
    lock(&BACKGROUND)
}

/// Waits until the drivers are idle, for a program that ends while its other threads may be using
/// a GPU. Any thread that then tries to compile or launch a kernel waits for ever.
pub fn shut_down() {
    if registry::is_forked() {
        return;
    }
    static CLOSE: Once = Once::new();
    CLOSE.call_once(|| std::mem::forget(DRIVERS.write()));
    for gpu in registry::opened() {
        // Nobody is left to hear of a failure.
        let _ = gpu.driver().and_then(|driver| driver.wait());
    }
}
