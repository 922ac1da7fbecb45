//! The sizes of this machine's data caches.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Cache sizes in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caches {
    /// One core's first-level data cache.
    pub l1: usize,
    /// One core's second-level cache.
    pub l2: usize,
    /// The last-level cache that one core can use, which other cores usually share.
    pub l3: usize,
}

/// Returns the cache sizes. After the first call, this costs three loads.
#[inline]
pub fn caches() -> Caches {
    // These are atomics because a fork could leave a `OnceLock` locked forever.
    static SIZES: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];
    if SIZES[0].load(Acquire) == 0 {
        let Caches { l1, l2, l3 } = Caches::plausible([1, 2, 3].map(reported_size));
        SIZES[2].store(l3, Relaxed);
        SIZES[1].store(l2, Relaxed);
        SIZES[0].store(l1, Release);
    }
    Caches { l1: SIZES[0].load(Relaxed), l2: SIZES[1].load(Relaxed), l3: SIZES[2].load(Relaxed) }
}

impl Caches {
    /// Fills in missing sizes and bounds the others. A virtual machine may report no cache, or the
    /// whole last-level cache of a host that it shares with many others.
    fn plausible([l1, l2, l3]: [Option<usize>; 3]) -> Self {
        Self {
            l1: l1.unwrap_or(32 << 10).clamp(16 << 10, 128 << 10),
            l2: l2.unwrap_or(512 << 10).clamp(256 << 10, 4 << 20),
            l3: l3.or(l2).unwrap_or(16 << 20).clamp(4 << 20, 64 << 20),
        }
    }
}

#[cfg(not(target_os = "macos"))]
#[cold]
fn reported_size(level: u8) -> Option<usize> {
    (0..8).find_map(|index| {
        let read = |name: &str| {
            let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}");
            Some(std::fs::read_to_string(path).ok()?.trim().to_owned())
        };
        if read("level")?.parse() != Ok(level) || read("type")? == "Instruction" {
            return None;
        }
        read("size")?.strip_suffix('K')?.parse::<usize>().ok()?.checked_mul(1024)
    })
}

#[cfg(target_os = "macos")]
#[cold]
fn reported_size(level: u8) -> Option<usize> {
    let name = [c"hw.l1dcachesize", c"hw.l2cachesize", c"hw.l3cachesize"][usize::from(level) - 1];
    let (mut size, mut len) = (0_usize, size_of::<usize>());
    // SAFETY: the name ends with a zero byte, and `size` has the `len` bytes that may be written.
    let status = unsafe {
        libc::sysctlbyname(name.as_ptr(), (&raw mut size).cast(), &mut len, std::ptr::null_mut(), 0)
    };
    (status == 0 && size > 0).then_some(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_and_absurd_sizes_become_plausible() {
        let expected = Caches { l1: 32 << 10, l2: 256 << 10, l3: 64 << 20 };
        assert_eq!(Caches::plausible([None, Some(0), Some(1 << 30)]), expected);
        assert_eq!(Caches::plausible([None, Some(12 << 20), None]).l3, 12 << 20);
    }
}
