//! Lets other Python threads and signal handlers run during long calls.

use std::cell::Cell;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

/// Below this many elements a call is over in microseconds, while getting the GIL back from a busy
/// thread can take milliseconds.
const LONG_CALL: usize = 1 << 15;

/// Runs `work`. If it touches many elements, it runs without the GIL, and Ctrl-C can stop it.
#[inline(always)]
pub fn compute<T: Send, E: Send + From<raddle::Error>>(
    py: Python<'_>,
    elements: usize,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> Result<T, E> {
    if elements < LONG_CALL {
        work()
    } else {
        release(py, || raddle::interruptible(&run_signal_handlers, work)?)
    }
}

thread_local! {
    static IS_RELEASED: Cell<bool> = const { Cell::new(false) };
    /// What a signal handler raised, while the call that it stopped returns.
    static INTERRUPTION: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Returns whether a handler raised an exception.
fn run_signal_handlers() -> bool {
    // Python runs handlers on the main thread only, so the others need not wait for the GIL.
    if !is_main_thread() {
        return false;
    }
    let _attached = ReleasedFlag::set(false);
    let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
    raised.map(|exception| INTERRUPTION.set(Some(exception))).is_some()
}

/// The exception behind an `Interrupted` error.
pub fn take_interruption() -> PyErr {
    INTERRUPTION.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
}

fn is_main_thread() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: this system call has no arguments and no effects.
    return unsafe { libc::syscall(libc::SYS_gettid) } == libc::c_long::from(std::process::id());
    #[cfg(not(target_os = "linux"))]
    // SAFETY: this function has no arguments and no effects.
    return unsafe { libc::pthread_main_np() } == 1;
}

/// Restores [`IS_RELEASED`] when it is dropped, even by a panic.
struct ReleasedFlag(bool);

impl ReleasedFlag {
    fn set(is_released: bool) -> Self {
        Self(IS_RELEASED.replace(is_released))
    }
}

impl Drop for ReleasedFlag {
    fn drop(&mut self) {
        IS_RELEASED.set(self.0);
    }
}

/// Runs `work` without the GIL.
pub fn release<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> T {
    py.detach(|| {
        let _released = ReleasedFlag::set(true);
        work()
    })
}

/// However small a call is, it may have to wait for a GPU or its compiler.
pub fn wait(work: &mut (dyn FnMut() + Send)) {
    // Another library may drop one of our arrays after the interpreter has gone.
    if IS_RELEASED.get() || Python::try_attach(|py| release(py, &mut *work)).is_none() {
        work()
    }
}
