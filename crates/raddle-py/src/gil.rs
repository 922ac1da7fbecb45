//! Lets other Python threads run during long calls.

use pyo3::prelude::*;

/// Below this many elements a call is over in microseconds, while getting the GIL back from a busy
/// thread can take milliseconds.
const LONG_CALL: usize = 1 << 15;

/// Runs `work`, without the GIL if it touches many elements.
#[inline(always)]
pub fn compute<T: Send>(py: Python<'_>, elements: usize, work: impl FnOnce() -> T + Send) -> T {
    if elements < LONG_CALL { work() } else { py.detach(work) }
}
