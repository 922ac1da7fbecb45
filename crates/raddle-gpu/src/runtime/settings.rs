//! What the environment and the host program can choose.

use std::sync::OnceLock;

use raddle_core::{During, Result, error};

/// Below about a million elements a launch costs more than a general kernel's extra work.
const SPECIALIZE_FROM: usize = 1 << 20;

/// The fewest elements for which a kernel is compiled for exactly its dtypes and layout.
pub fn specialize_from() -> Result<usize> {
    match std::env::var("RADDLE_SPECIALIZE_FROM").unwrap_or_default().trim() {
        "" => Ok(SPECIALIZE_FROM),
        text => (text.parse()).map_err(|_| {
            error!(Value, "{text:?} is not a number of elements").during("RADDLE_SPECIALIZE_FROM")
        }),
    }
}

/// Fails if an environment variable for GPUs makes no sense.
pub fn check_environment() -> Result<()> {
    specialize_from().map(drop)
}

type Hook = fn(&mut (dyn FnMut() + Send));

static BLOCKING_HOOK: OnceLock<Hook> = OnceLock::new();

/// Has `hook` run every call that waits for a device or a compiler, so that an interpreter can
/// release its lock meanwhile. It must call its argument. The first hook counts.
pub fn set_blocking_hook(hook: Hook) {
    BLOCKING_HOOK.get_or_init(|| hook);
}

/// Runs something that may take long. The caller must hold no lock, as the hook may take one.
pub fn blocking<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let Some(hook) = BLOCKING_HOOK.get() else { return work() };
    let (mut work, mut result) = (Some(work), None);
    hook(&mut || result = work.take().map(|work| work()));
    result.expect("the hook calls its argument once")
}
