//! Marks the calls that wait for a device or a compiler, so that Python can release the GIL.

use std::cell::Cell;
use std::sync::OnceLock;

type Hook = fn(&mut (dyn FnMut() + Send));

static BLOCKING_HOOK: OnceLock<Hook> = OnceLock::new();

/// Sets a function that wraps every call that waits for a device or a compiler, so that an
/// interpreter can release its lock during the wait. The hook must call its argument once. Only the
/// first hook that is set takes effect.
pub fn set_blocking_hook(hook: Hook) {
    BLOCKING_HOOK.get_or_init(|| hook);
}

thread_local! {
    static SKIPS_HOOK: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with the [blocking hook](set_blocking_hook) turned off. This is for a thread that
/// the interpreter does not know, which must not take the interpreter's lock.
pub fn without_blocking_hook(work: impl FnOnce()) {
    let skipped_before = SKIPS_HOOK.replace(true);
    work();
    SKIPS_HOOK.set(skipped_before);
}

/// Runs `work`, which may take long, inside the blocking hook. The caller must hold no lock,
/// because the hook may take the interpreter's lock and so deadlock.
pub fn blocking<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let Some(hook) = BLOCKING_HOOK.get().filter(|_| !SKIPS_HOOK.get()) else { return work() };
    let (mut work, mut result) = (Some(work), None);
    hook(&mut || result = work.take().map(|work| work()));
    result.expect("the hook calls its argument once")
}
