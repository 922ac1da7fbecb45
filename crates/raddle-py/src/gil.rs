//! Lets other Python threads run during long calls.

use std::cell::Cell;

use pyo3::prelude::*;

/// Below this many elements a call is over in microseconds, while getting the GIL back from a busy
/// thread can take milliseconds.
const LONG_CALL: usize = 1 << 15;

/// Runs `work`, without the GIL if it touches many elements.
#[inline(always)]
pub fn compute<T: Send>(py: Python<'_>, elements: usize, work: impl FnOnce() -> T + Send) -> T {
    if elements < LONG_CALL { work() } else { release(py, work) }
}

thread_local! {
    static IS_RELEASED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` without the GIL.
pub fn release<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> T {
    py.detach(|| {
        IS_RELEASED.set(true);
        let result = work();
        IS_RELEASED.set(false);
        result
    })
}

/// However small a call is, it may have to wait for a GPU or its compiler.
pub fn wait(work: &mut (dyn FnMut() + Send)) {
    // Another library may drop one of our arrays after the interpreter has gone.
    if IS_RELEASED.get() || Python::try_attach(|py| release(py, &mut *work)).is_none() {
        work()
    }
}
