//! Releases the GIL during long calls, so that other Python threads and signal handlers can run.

use std::cell::Cell;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

/// A call on fewer elements than this keeps the GIL. Such a call takes microseconds, whereas
/// getting the GIL back from a busy thread can take milliseconds.
const LONG_CALL: usize = 1 << 15;

/// Runs `work`, which touches about `elements` elements. A long call runs without the GIL, and
/// Ctrl-C can stop it.
#[inline(always)]
pub fn compute<T: Send, E: Send + From<raddle::Error>>(
    py: Python<'_>,
    elements: usize,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> Result<T, E> {
    if elements < LONG_CALL {
        return work();
    }
    let (mut work, mut result) = (Some(work), None);
    run_long_call(py, &mut || result = work.take().map(|work| work()))?;
    result.expect("a call that was not interrupted has a result")
}

/// The long path of [`compute`]. It is not generic, so that it is compiled only once.
#[inline(never)]
fn run_long_call(py: Python<'_>, work: &mut (dyn FnMut() + Send)) -> raddle::Result<()> {
    release(py, || raddle::interruptible(&run_signal_handlers, work))
}

thread_local! {
    /// Whether this thread is inside [`release`], and so does not hold the GIL.
    static IS_RELEASED: Cell<bool> = const { Cell::new(false) };
    /// The exception that a signal handler raised, kept here while the interrupted call unwinds.
    static INTERRUPTION: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs Python's pending signal handlers, and returns whether one of them raised an exception.
fn run_signal_handlers() -> bool {
    // Python runs handlers on the main thread only, so other threads need not wait for the GIL.
    if !is_main_thread() {
        return false;
    }
    let raised = reacquire(|py| py.check_signals().err()).flatten();
    raised.map(|exception| INTERRUPTION.set(Some(exception))).is_some()
}

/// Takes the exception that a signal handler raised, to report an `Interrupted` error with.
pub fn take_interruption() -> PyErr {
    INTERRUPTION.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
}

fn is_main_thread() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: `gettid` has no arguments and no side effects.
    return unsafe { libc::syscall(libc::SYS_gettid) } == libc::c_long::from(std::process::id());
    #[cfg(not(target_os = "linux"))]
    // SAFETY: `pthread_main_np` has no arguments and no side effects.
    return unsafe { libc::pthread_main_np() } == 1;
}

/// A guard that sets [`IS_RELEASED`], and restores the previous value on drop, even in a panic.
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

/// Runs `work` with the GIL, from inside a call that may have released it. Returns `None` if the
/// interpreter is exiting.
pub fn reacquire<T>(work: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    let _attached = ReleasedFlag::set(false);
    Python::try_attach(work)
}

/// Runs a blocking wait for a GPU or its compiler without the GIL. The GPU back end calls this,
/// because even a call too small for [`compute`] to release the GIL may have to wait.
pub fn wait(work: &mut (dyn FnMut() + Send)) {
    // Attaching fails if another library drops a raddle array after the interpreter has exited.
    if IS_RELEASED.get() || Python::try_attach(|py| release(py, &mut *work)).is_none() {
        work()
    }
}
