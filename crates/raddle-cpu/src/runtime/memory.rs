//! The allocator: `malloc` for small blocks, and cached pages for large ones.

use raddle_core::{Buffer, Owner, Result, error};

use super::{LINE, Ptr, block_cache, freeze, pages, pool, scratch};
use crate::Cpu;
use crate::tuning::memory::{MAPPING_PAGE_FAULTS, MAX_EAGERLY_CLEARED_BYTES, PAGE_FAULT_BYTES};

/// Blocks of at least this size are mapped directly, so their pages have only ever held raddle's
/// data. Smaller blocks come from `malloc`.
pub const MAPPED_BYTES: usize = 128 << 10;
/// Below this size, aligning to a cache line costs more than it saves.
pub(super) const ALIGNED_BYTES: usize = 4 << 10;

/// Allocates host memory, aligned to at least 16 bytes. Unless `zeroed` is set, the bytes have
/// arbitrary values, but reading them is allowed.
#[inline]
pub fn allocate(bytes: usize, zeroed: bool) -> Result<Buffer> {
    let attempt = || match bytes {
        ..MAPPED_BYTES => allocate_small(bytes, zeroed),
        _ => block_cache::acquire(pages::capacity_for(bytes)?, zeroed),
    };
    let address = attempt()
        .or_else(|| {
            scratch::clear();
            block_cache::clear();
            attempt()
        })
        .ok_or_else(|| error!(Memory, "the system refused {bytes} bytes of host memory"))?;
    freeze(std::ptr::with_exposed_provenance_mut(address));
    // SAFETY: the block is new and has at least `bytes` bytes, and `release` frees blocks from this
    // function.
    Ok(unsafe { Buffer::new(&Cpu, address, bytes, true, Owner::Release(release)) })
}

/// Allocates zeros for `writes` scattered writes. If those are few, the block is a new mapping of
/// small pages, so that the system clears only the pages that are written.
pub fn allocate_for_scatter(bytes: usize, writes: usize) -> Result<Buffer> {
    let is_sparse = writes.saturating_add(MAPPING_PAGE_FAULTS) <= bytes / PAGE_FAULT_BYTES;
    let Some(address) = is_sparse.then(|| pages::map_small_pages(bytes)).flatten() else {
        return allocate_cleared(bytes);
    };
    // SAFETY: the mapping is new and has `bytes` bytes, and `unmap` frees it.
    Ok(unsafe { Buffer::new(&Cpu, address, bytes, true, Owner::Release(pages::unmap)) })
}

/// Allocates zeros whose pages will probably all be written, and so clears them on all threads.
fn allocate_cleared(bytes: usize) -> Result<Buffer> {
    if bytes > MAX_EAGERLY_CLEARED_BYTES {
        return allocate(bytes, true);
    }
    let buffer = allocate(bytes, false)?;
    pool::for_ranges(bytes.div_ceil(LINE), LINE, |lines| {
        let (first, end) = (lines.start * LINE, bytes.min(lines.end * LINE));
        // SAFETY: the range lies in the new block.
        unsafe {
            Ptr::start(&buffer).add(first).span::<u8>(end - first).write_bytes(0, end - first)
        };
    });
    Ok(buffer)
}

#[inline]
fn allocate_small(bytes: usize, zeroed: bool) -> Option<usize> {
    // SAFETY: neither size is zero, and the size passed to `aligned_alloc` is a multiple of the
    // alignment.
    let block = unsafe {
        match bytes {
            ..ALIGNED_BYTES => libc::malloc(bytes.max(16)),
            _ => libc::aligned_alloc(LINE, bytes.next_multiple_of(LINE)),
        }
    };
    if zeroed && !block.is_null() {
        // SAFETY: the block has at least `bytes` bytes.
        unsafe { block.write_bytes(0, bytes) };
    }
    (!block.is_null()).then(|| block.expose_provenance())
}

/// # Safety
/// The block must come from [`allocate`] with this size, and not be used again.
unsafe fn release(address: usize, bytes: usize) {
    if bytes < MAPPED_BYTES {
        // SAFETY: blocks of this size come from `malloc` or `aligned_alloc`.
        unsafe { libc::free(std::ptr::with_exposed_provenance_mut(address)) };
    } else if let Some(capacity) = pages::capacity_for(bytes) {
        // SAFETY: blocks of this size come from the cache, with this capacity.
        unsafe { block_cache::release(address, capacity) };
    }
}

/// The bytes of physical memory, or the container's limit if that is less.
pub fn machine_memory() -> u64 {
    // SAFETY: `sysconf` only reads settings.
    let [pages, page] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let physical = u64::try_from(pages).map_or(u64::MAX, |pages| pages.saturating_mul(page as u64));
    ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
        .iter()
        .filter_map(|path| std::fs::read_to_string(path).ok()?.trim().parse().ok())
        .fold(physical, u64::min)
}
