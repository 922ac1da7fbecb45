//! What the environment and the host program can choose.

use std::cell::Cell;
use std::sync::OnceLock;

use raddle_core::{During, Result, error};

/// Below about a million elements a launch costs more than a general kernel's extra work.
const SPECIALIZE_FROM: usize = 1 << 20;

/// Thousands of kernels fit.
const CACHE_BYTES: usize = 256 << 20;
const GROUP_SIZE: usize = 256;

fn number(variable: &'static str, default: usize, unit: &str) -> Result<usize> {
    match std::env::var(variable).unwrap_or_default().trim() {
        "" => Ok(default),
        text => (text.parse())
            .map_err(|_| error!(Value, "{text:?} is not a number of {unit}").during(variable)),
    }
}

/// The fewest elements for which a kernel is compiled for exactly its dtypes and layout.
pub fn specialize_from() -> Result<usize> {
    number("RADDLE_SPECIALIZE_FROM", SPECIALIZE_FROM, "elements")
}

/// The most bytes of compiled kernels that are kept on disk.
pub fn cache_bytes() -> Result<usize> {
    number("RADDLE_CACHE_BYTES", CACHE_BYTES, "bytes")
}

/// The most work-items in a group of a built-in kernel.
pub fn group_size() -> Result<usize> {
    const VARIABLE: &str = "RADDLE_GROUP_SIZE";
    match number(VARIABLE, GROUP_SIZE, "work-items")? {
        size @ (64 | 128 | 256) => Ok(size),
        size => Err(error!(Value, "{size} is not 64, 128 or 256").during(VARIABLE)),
    }
}

/// Fails if an environment variable for GPUs or the kernel cache makes no sense.
pub fn check_environment() -> Result<()> {
    specialize_from().and(cache_bytes()).and(group_size()).map(drop)
}

type Hook = fn(&mut (dyn FnMut() + Send));

static BLOCKING_HOOK: OnceLock<Hook> = OnceLock::new();

/// Has `hook` run every call that waits for a device or a compiler, so that an interpreter can
/// release its lock meanwhile. It must call its argument. The first hook counts.
pub fn set_blocking_hook(hook: Hook) {
    BLOCKING_HOOK.get_or_init(|| hook);
}

thread_local! {
    static SKIPS_HOOK: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with no [blocking hook](set_blocking_hook), on a thread that the interpreter does
/// not know and whose lock it must not take.
pub fn without_blocking_hook(work: impl FnOnce()) {
    let skipped_before = SKIPS_HOOK.replace(true);
    work();
    SKIPS_HOOK.set(skipped_before);
}

/// Runs something that may take long. The caller must hold no lock, as the hook may take one.
pub fn blocking<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let Some(hook) = BLOCKING_HOOK.get().filter(|_| !SKIPS_HOOK.get()) else { return work() };
    let (mut work, mut result) = (Some(work), None);
    hook(&mut || result = work.take().map(|work| work()));
    result.expect("the hook calls its argument once")
}
