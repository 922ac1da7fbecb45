//! The end of the process. `exit` runs the drivers' destructors while other threads go on, and a
//! compiler that is at work on one of those then crashes.

use std::sync::{Once, PoisonError, RwLock, RwLockReadGuard};

use crate::registry;

static DRIVERS: RwLock<()> = RwLock::new(());

/// Held while a driver starts, compiles or takes a launch, and never twice by one thread.
pub fn delay() -> RwLockReadGuard<'static, ()> {
    DRIVERS.read().unwrap_or_else(PoisonError::into_inner)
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
