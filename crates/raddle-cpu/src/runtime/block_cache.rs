//! Caches freed blocks for reuse, because the page faults of fresh memory cost more than most
//! kernels.
//!
//! The cache's size is limited in proportion to peak memory use. A background thread unmaps each
//! block a few seconds after it was freed, and exits when the cache is empty.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::Instant;

use super::pages;
use crate::tuning::block_cache::{
    MAX_AGE, MAX_BLOCKS, MAX_BYTES, MAX_CLEARED_BYTES, MIN_ALLOWANCE, MIN_SLEEP,
};

/// The total capacity of the blocks in use.
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
static CACHE: Mutex<Cache> =
    Mutex::new(Cache { blocks: Vec::new(), peak_bytes: 0, has_expiry_thread: false });

struct Cache {
    /// The cached blocks, oldest first.
    blocks: Vec<FreeBlock>,
    /// The greatest [`LIVE_BYTES`] since the background thread last found the cache empty.
    peak_bytes: usize,
    has_expiry_thread: bool,
}

/// A whole mapping that no array refers to. Dropping the block unmaps it, which is slow, so callers
/// release the cache's lock first.
struct FreeBlock {
    address: usize,
    capacity: usize,
    since: Instant,
}

/// Returns the address of a cached or newly mapped block, or `None` if the system is out of memory.
pub fn acquire(capacity: usize, zeroed: bool) -> Option<usize> {
    let may_reuse = !zeroed || capacity <= MAX_CLEARED_BYTES;
    let reused = lock().filter(|_| may_reuse).and_then(|mut cache| cache.take(capacity));
    let address = match reused {
        Some(address) => address,
        None => pages::map(capacity)?,
    };
    if zeroed && reused.is_some() {
        // SAFETY: the block has `capacity` bytes, and this thread owns it now that it has left the
        // cache.
        unsafe { std::ptr::with_exposed_provenance_mut::<u8>(address).write_bytes(0, capacity) };
    }
    let live_bytes = LIVE_BYTES.fetch_add(capacity, Relaxed) + capacity;
    // A new block uses no physical memory until it is written, so evicting after mapping it does
    // not raise the peak.
    let evicted = lock().map(|mut cache| cache.make_room(live_bytes));
    drop(evicted);
    Some(address)
}

/// Caches or unmaps a block.
///
/// # Safety
/// The block must come from [`acquire`] with this capacity, and nothing may use it again.
pub unsafe fn release(address: usize, capacity: usize) {
    LIVE_BYTES.fetch_sub(capacity, Relaxed);
    let block = FreeBlock { address, capacity, since: Instant::now() };
    let Some(mut cache) = lock().filter(|_| capacity <= MAX_BYTES) else { return };
    cache.blocks.push(block);
    let evicted = cache.trim(MAX_BYTES);
    let has_expiry_thread = std::mem::replace(&mut cache.has_expiry_thread, true);
    drop((cache, evicted));
    if !has_expiry_thread {
        start_expiry_thread();
    }
}

/// Unmaps every cached block.
pub fn clear() {
    let evicted = lock().map(|mut cache| cache.trim(0));
    drop(evicted);
}

impl Cache {
    /// Removes the newest block of this capacity, and returns its address.
    fn take(&mut self, capacity: usize) -> Option<usize> {
        let newest = self.blocks.iter().rposition(|block| block.capacity == capacity)?;
        Some(std::mem::ManuallyDrop::new(self.blocks.remove(newest)).address)
    }

    /// Evicts blocks until live and cached memory together are within 1.75 times the peak of live
    /// memory. The margin above the peak keeps a loop's temporaries cached when their sizes differ.
    fn make_room(&mut self, live_bytes: usize) -> Vec<FreeBlock> {
        self.peak_bytes = self.peak_bytes.max(live_bytes);
        let allowance = self.peak_bytes - live_bytes + self.peak_bytes / 4 * 3;
        self.trim(allowance.max(MIN_ALLOWANCE))
    }

    /// Evicts the oldest blocks until at most `bytes` are left.
    fn trim(&mut self, bytes: usize) -> Vec<FreeBlock> {
        let mut total = 0;
        let kept = self.blocks.iter().rev().take(MAX_BLOCKS).take_while(|block| {
            total += block.capacity;
            total <= bytes
        });
        let surplus = self.blocks.len() - kept.count();
        self.blocks.drain(..surplus).collect()
    }
}

/// Tries to lock the cache, and gives up after a short spin. It must not block, because after a
/// fork the thread that holds the lock may not exist.
fn lock() -> Option<MutexGuard<'static, Cache>> {
    (0..64).find_map(|_| CACHE.try_lock().inspect_err(|_| std::hint::spin_loop()).ok())
}

#[cold]
fn start_expiry_thread() {
    static HANDLES_FORK: AtomicBool = AtomicBool::new(false);
    if !HANDLES_FORK.load(Acquire) {
        // SAFETY: the handler only tries a lock and unmaps pages, which is allowed after a fork.
        unsafe { libc::pthread_atfork(None, None, Some(reset)) };
        HANDLES_FORK.store(true, Release);
    }
    let builder = thread::Builder::new().name("raddle-cache".into()).stack_size(256 << 10);
    if builder.spawn(expire_blocks).is_err() {
        reset();
    }
}

/// Empties the cache when there is no background thread to do so: in a forked child, or if the
/// thread could not be started.
extern "C" fn reset() {
    if let Some(mut cache) = lock() {
        cache.blocks.clear();
        cache.has_expiry_thread = false;
    }
}

/// The body of the background thread. It allocates nothing, so it still works when memory has run
/// out.
fn expire_blocks() {
    loop {
        let Some(mut cache) = lock() else {
            thread::sleep(MIN_SLEEP);
            continue;
        };
        let Some(oldest) = cache.blocks.first() else {
            (cache.peak_bytes, cache.has_expiry_thread) = (LIVE_BYTES.load(Relaxed), false);
            return;
        };
        let time_left = MAX_AGE.checked_sub(oldest.since.elapsed());
        let expired = time_left.is_none().then(|| cache.blocks.remove(0));
        drop((cache, expired));
        if let Some(time_left) = time_left {
            thread::sleep(time_left.max(MIN_SLEEP));
        }
    }
}

impl Drop for FreeBlock {
    fn drop(&mut self) {
        // SAFETY: a free block is a whole mapping that no array refers to.
        unsafe { pages::unmap(self.address, self.capacity) };
    }
}
