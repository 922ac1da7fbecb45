//! Blocks of memory straight from the operating system.

const HUGE_PAGE: usize = 2 << 20;
/// A multiple of every system's page size.
const PAGE: usize = 64 << 10;

/// The size of the block for `bytes`. It rounds up by at most an eighth, so that results of similar
/// sizes share blocks.
pub fn capacity_for(bytes: usize) -> Option<usize> {
    let step = (1 << bytes.ilog2()) / 8;
    bytes.checked_next_multiple_of(PAGE.max(step))
}

/// The address of a new block of zeros, unless the system refuses.
pub fn map(capacity: usize) -> Option<usize> {
    let slack = if capacity >= HUGE_PAGE { HUGE_PAGE } else { 0 };
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    let len = capacity.checked_add(slack)?;
    // SAFETY: an anonymous mapping at an address of the system's choice affects nothing else.
    let mapped = unsafe { libc::mmap(std::ptr::null_mut(), len, access, kind, -1, 0) };
    if mapped == libc::MAP_FAILED {
        return None;
    }
    let start = mapped.expose_provenance();
    let aligned = start.next_multiple_of(slack.max(1));
    // SAFETY: both ranges are the unused ends of the mapping just made.
    unsafe {
        unmap(start, aligned - start);
        unmap(aligned + capacity, slack - (aligned - start));
    }
    #[cfg(target_os = "linux")]
    if slack > 0 {
        // SAFETY: advice on our own pages changes no contents.
        unsafe { libc::madvise(mapped.with_addr(aligned), capacity, libc::MADV_HUGEPAGE) };
    }
    Some(aligned)
}

/// Gives pages back to the system.
///
/// # Safety
/// The pages must come from [`map`], and nothing may use them again.
pub unsafe fn unmap(address: usize, bytes: usize) {
    if bytes > 0 {
        // SAFETY: the caller owns these pages and gives them up.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(address), bytes) };
    }
}
