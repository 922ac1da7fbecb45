//! The allocator. Faulting in a fresh large block costs more than most kernels do, so freed ones
//! are kept for a while.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use raddle_core::{Buffer, Owner, Result, error};

use super::LINE;
use crate::Cpu;

/// Blocks of this size get pages of their own; `malloc` serves smaller ones well.
const MAPPED_BYTES: usize = 128 << 10;
/// Below this size, aligning to a cache line costs more than it saves.
const ALIGNED_BYTES: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// A multiple of every system's page size.
const PAGE: usize = 64 << 10;

const CACHE_BYTES: usize = 1 << 30;
const CACHE_BLOCKS: usize = 128;
const CACHE_AGE: Duration = Duration::from_secs(10);

/// Freed blocks, oldest first.
static CACHE: Mutex<Vec<FreeBlock>> = Mutex::new(Vec::new());

struct FreeBlock {
    address: usize,
    capacity: usize,
    since: Instant,
}

/// New host memory, aligned to at least 16 bytes.
#[inline]
pub fn allocate(bytes: usize, zeroed: bool) -> Result<Buffer> {
    let attempt = || match bytes {
        ..MAPPED_BYTES => allocate_small(bytes, zeroed),
        _ => allocate_mapped(bytes, zeroed),
    };
    let address = attempt()
        .or_else(|| {
            empty_cache();
            attempt()
        })
        .ok_or_else(|| error!(Memory, "the system refused {bytes} bytes of host memory"))?;
    // SAFETY: the block is new, has at least `bytes` bytes, and `release` is its counterpart.
    Ok(unsafe { Buffer::new(&Cpu, address, bytes, true, Owner::Release(release)) })
}

/// Gives every cached block back to the system.
pub fn empty_cache() {
    let blocks = lock_cache().map(|mut cache| std::mem::take(&mut *cache));
    blocks.into_iter().flatten().for_each(FreeBlock::unmap);
}

#[inline]
fn allocate_small(bytes: usize, zeroed: bool) -> Option<usize> {
    // SAFETY: the sizes are not zero, and the aligned one is a multiple of its alignment.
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

fn allocate_mapped(bytes: usize, zeroed: bool) -> Option<usize> {
    let capacity = capacity_for(bytes);
    // Fresh pages are zero already, and cost nothing until they are touched.
    if !zeroed
        && let Some(mut cache) = lock_cache()
        && let Some(newest) = cache.iter().rposition(|block| block.capacity == capacity)
    {
        return Some(cache.remove(newest).address);
    }
    map_pages(capacity)
}

/// # Safety
/// The block must come from [`allocate`] with this size, and not be used again.
unsafe fn release(address: usize, bytes: usize) {
    if bytes < MAPPED_BYTES {
        // SAFETY: blocks of this size come from `malloc` or `aligned_alloc`.
        unsafe { libc::free(std::ptr::with_exposed_provenance_mut(address)) };
    } else {
        keep(FreeBlock { address, capacity: capacity_for(bytes), since: Instant::now() });
    }
}

fn keep(block: FreeBlock) {
    let Some(mut cache) = lock_cache().filter(|_| block.capacity <= CACHE_BYTES) else {
        return block.unmap();
    };
    let now = block.since;
    cache.push(block);
    let mut total = 0;
    let newest_first = cache.iter().rev().take(CACHE_BLOCKS).take_while(|block| {
        total += block.capacity;
        total <= CACHE_BYTES && now.saturating_duration_since(block.since) < CACHE_AGE
    });
    let surplus = cache.len() - newest_first.count();
    let evicted: Vec<FreeBlock> = cache.drain(..surplus).collect();
    drop(cache);
    evicted.into_iter().for_each(FreeBlock::unmap);
}

/// Never blocks: after a fork, the thread that holds the lock may not exist.
fn lock_cache() -> Option<MutexGuard<'static, Vec<FreeBlock>>> {
    (0..64).find_map(|_| CACHE.try_lock().inspect_err(|_| std::hint::spin_loop()).ok())
}

/// Rounds up by at most an eighth, so that results of similar sizes share blocks.
fn capacity_for(bytes: usize) -> usize {
    let step = (1 << bytes.ilog2()) / 8;
    bytes.next_multiple_of(PAGE.max(step))
}

fn map_pages(capacity: usize) -> Option<usize> {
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

unsafe fn unmap(address: usize, bytes: usize) {
    if bytes > 0 {
        // SAFETY: the caller owns these pages and gives them up.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(address), bytes) };
    }
}

impl FreeBlock {
    fn unmap(self) {
        // SAFETY: a free block is a whole mapping that no array refers to.
        unsafe { unmap(self.address, self.capacity) };
    }
}
