//! Keeps a compiler's CPU code in the disk cache. The GPU backend caches its own kernels.

use raddle_cache::{CacheEntry, Target};

/// Returns the machine code that the disk cache holds for `key`. On a miss, calls `compile` and stores
/// its result. `key` must contain everything that determines the code.
pub fn cached_cpu_code<E>(
    key: &str,
    compile: impl FnOnce() -> Result<Vec<u8>, E>,
) -> Result<Vec<u8>, E> {
    let Some(entry) = CacheEntry::new(Target::Cpu, &[key]) else { return compile() };
    if let Some(code) = entry.read() {
        return Ok(code);
    }
    let code = compile()?;
    // A failed write only means that the next process compiles the kernel again.
    let _ = entry.write(&code);
    Ok(code)
}
