//! Maps and unmaps blocks of pages from the operating system.

const HUGE_PAGE: usize = 2 << 20;
/// A multiple of every system's page size.
const PAGE: usize = 64 << 10;

/// Returns the size of block to map for `bytes`. Sizes are rounded up, to a multiple of [`PAGE`]
/// and by at most an eighth for large blocks, so that results of similar sizes can reuse the same
/// cached blocks.
pub fn capacity_for(bytes: usize) -> Option<usize> {
    let step = (1 << bytes.ilog2()) / 8;
    bytes.checked_next_multiple_of(PAGE.max(step))
}

/// Maps a zero-filled block and returns its address, or `None` if the system is out of memory.
pub fn map(capacity: usize) -> Option<usize> {
    let slack = if capacity >= HUGE_PAGE { HUGE_PAGE } else { 0 };
    let mapped = map_anonymous(capacity.checked_add(slack)?)?;
    let start = mapped.expose_provenance();
    let aligned = start.next_multiple_of(slack.max(1));
    // SAFETY: both ranges are the unused ends of the mapping just made.
    unsafe {
        unmap(start, aligned - start);
        unmap(aligned + capacity, slack - (aligned - start));
    }
    #[cfg(target_os = "linux")]
    if slack > 0 {
        // SAFETY: the range is the new mapping, and `MADV_HUGEPAGE` does not change its contents.
        unsafe { libc::madvise(mapped.with_addr(aligned), capacity, libc::MADV_HUGEPAGE) };
    }
    Some(aligned)
}

/// Works like [`map`] for any size, but never uses huge pages.
pub fn map_small_pages(bytes: usize) -> Option<usize> {
    let mapped = map_anonymous(bytes)?;
    #[cfg(target_os = "linux")]
    // SAFETY: the range is the new mapping, and `MADV_NOHUGEPAGE` does not change its contents.
    unsafe {
        libc::madvise(mapped, bytes, libc::MADV_NOHUGEPAGE)
    };
    Some(mapped.expose_provenance())
}

fn map_anonymous(bytes: usize) -> Option<*mut libc::c_void> {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: an anonymous mapping at an address of the system's choice affects nothing else.
    let mapped = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0) };
    (mapped != libc::MAP_FAILED).then_some(mapped)
}

/// Returns pages to the system.
///
/// # Safety
/// The pages must come from this module, and nothing may use them again.
pub unsafe fn unmap(address: usize, bytes: usize) {
    if bytes > 0 {
        // SAFETY: the caller owns these pages and gives them up.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(address), bytes) };
    }
}
