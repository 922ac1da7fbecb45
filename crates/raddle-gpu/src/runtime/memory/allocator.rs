//! The caching allocator. The queue runs work in order, so a dropped block can be reused at once,
//! unless it was [exported](super::exports).

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use raddle_core::{Buffer, DType, ErrorKind, Layout, Owner, Result, View, checked_size, error};

use super::block_cache::BlockCache;
use crate::drivers::{Pointer, Profile};
use crate::lock::lock;
use crate::runtime::Gpu;
use crate::runtime::blocking::blocking;
use crate::runtime::exit;
use crate::runtime::scope::scope_on;

/// A free block that is not reused for this long goes back to the driver.
const LIFETIME: Duration = Duration::from_secs(4);
/// The cache may always hold this many bytes, however little the program has used.
const SMALL_CACHE: usize = 16 << 20;

/// A live block, which goes back to the cache when dropped.
struct Block {
    gpu: &'static Gpu,
    address: usize,
    size: usize,
}

impl Drop for Block {
    fn drop(&mut self) {
        let (gpu, block) = (self.gpu, (self.address, self.size));
        if gpu.driver().is_err() {
            return;
        }
        let mut cache = lock(&gpu.blocks);
        let evicted = match cache.end_use(block) {
            false => {
                cache.put(block);
                gpu.watch_for_expiry(&mut cache);
                // A free would end the capture. A later call trims the cache instead.
                if gpu.is_capturing() {
                    return;
                }
                cache.trim(largest_cache(&gpu.profile))
            }
            true if gpu.profile.defers_frees => Vec::from_iter(cache.forget(block)),
            true => return cache.put_pending(block),
        };
        drop(cache);
        gpu.free_blocks(evicted);
    }
}

/// The most bytes that the cache may ever hold. Dedicated GPU memory gets the higher limit, because
/// it is slow to allocate and the host has no other use for it.
fn largest_cache(profile: &Profile) -> usize {
    if profile.shares_host_memory { (profile.memory / 4).min(1 << 30) } else { profile.memory / 4 }
}

/// The bytes that may stay cached once `size` more are live. Cached and live bytes together stay
/// within twice the program's recent peak.
fn cache_limit(cache: &BlockCache, size: usize, profile: &Profile) -> usize {
    let live = cache.live_bytes().saturating_add(size);
    let room = cache.peak_live_bytes().max(live).saturating_mul(2) - live;
    room.max(SMALL_CACHE).min(largest_cache(profile))
}

fn expiry_cutoff() -> Option<Instant> {
    Instant::now().checked_sub(LIFETIME)
}

/// Rounds a request up to a size class. There are eight classes for each doubling, so that a block
/// fits similar requests and wastes at most an eighth.
fn block_size(bytes: usize, profile: &Profile) -> usize {
    let step = (1 << bytes.max(1).ilog2() >> 3).max(256);
    bytes.max(1).next_multiple_of(step).min(profile.largest_block.max(bytes))
}

impl Gpu {
    /// The bytes of device memory that are still free, if the driver can tell.
    pub fn free_memory(&self) -> Result<Option<usize>> {
        self.driver()?.free_memory()
    }

    /// Allocates a 1-d view with arbitrary contents.
    pub(crate) fn vector(&self, len: usize, dtype: DType) -> Result<View> {
        View::allocate(self.as_static(), &[len], dtype)
    }

    /// Allocates a 1-d view of zeros.
    pub(crate) fn zeros(&self, len: usize, dtype: DType) -> Result<View> {
        let size = checked_size(&[len], dtype)? * dtype.size();
        let layout = Layout::c_order(&[len], dtype.size());
        View::new(Arc::new(self.new_buffer(size, true)?), layout, dtype)
    }

    pub(crate) fn new_buffer(&self, bytes: usize, zeroed: bool) -> Result<Buffer> {
        self.return_imports()?;
        let (address, size, owner): (_, _, Box<dyn Any + Send + Sync>) = match scope_on(self.device)
        {
            Some(scope) => {
                let size = bytes.max(1).next_multiple_of(256);
                let (address, owner) = (scope.allocator)(size)?;
                (address, size, self.keep_until_done(owner, size, Some(scope.stream)))
            }
            None => {
                let size = block_size(bytes, &self.profile);
                let block = match self.reuse(size)? {
                    Some(address) => Block { gpu: self.as_static(), address, size },
                    None => blocking(|| self.new_block(bytes, size))?,
                };
                (block.address, block.size, Box::new(block))
            }
        };
        if zeroed && bytes > 0 {
            let start = Pointer { block: address, offset: 0 };
            // SAFETY: the range starts at the live block's start, and is no longer than the block.
            unsafe { self.driver()?.zero(start, bytes.next_multiple_of(16).min(size))? };
        }
        // SAFETY: the block has at least `bytes` bytes, and the buffer owns it until dropped.
        Ok(unsafe { Buffer::new(self.as_static(), address, bytes, true, Owner::Object(owner)) })
    }

    /// Returns a cached block of this size, if there is one. Also reclaims pending blocks, frees
    /// expired ones, and on a miss trims the cache to make room.
    fn reuse(&self, size: usize) -> Result<Option<usize>> {
        let (mut cache, cutoff) = (lock(&self.blocks), expiry_cutoff());
        if !cache.pending.is_empty() {
            let limit = cache_limit(&cache, size, &self.profile);
            drop(cache);
            self.reclaim_pending(limit, cutoff)?;
            cache = lock(&self.blocks);
        }
        let address = cache.reuse(size);
        let mut evicted = cutoff.map_or_else(Vec::new, |cutoff| cache.expire(cutoff));
        if address.is_none() {
            let limit = cache_limit(&cache, size, &self.profile);
            evicted.extend(cache.trim(limit));
        }
        drop(cache);
        if !evicted.is_empty() {
            blocking(|| self.free_blocks(evicted));
        }
        Ok(address)
    }

    /// Allocates a block of `size` bytes from the driver, in a new slab if it is small. If memory is
    /// short, empties the cache and retries with little more than the `bytes` that are needed.
    fn new_block(&self, bytes: usize, size: usize) -> Result<Block> {
        let Profile { memory, largest_block, .. } = self.profile;
        let try_size = |size: usize, may_use_slab: bool| {
            // Some drivers overcommit, and fail only when it is too late to recover. So the limits
            // are checked here.
            let mut blocks = lock(&self.blocks);
            if size > largest_block || size > memory.saturating_sub(blocks.held_bytes()) {
                return Err(error!(Memory, "the device is full"));
            }
            let slab_bytes = blocks.slabs.slab_bytes_for(size).filter(|_| may_use_slab);
            let address = self.driver()?.allocate(slab_bytes.unwrap_or(size))?;
            if slab_bytes.is_some() {
                blocks.slabs.add(address, size);
            }
            blocks.add((address, size));
            Ok(Block { gpu: self.as_static(), address, size })
        };
        let second_try = |failure: raddle_core::Error| {
            if failure.kind() != ErrorKind::Memory {
                return Err(failure);
            }
            self.free_cached_blocks()?;
            self.wait()?;
            let size = bytes.max(1).next_multiple_of(256);
            // Emptying the cache may have made room in a slab.
            let cut = lock(&self.blocks).reuse(size);
            cut.map(|address| Block { gpu: self.as_static(), address, size })
                .map_or_else(|| try_size(size, false), Ok)
        };
        try_size(size, true).or_else(second_try).map_err(|failure| match failure.kind() {
            ErrorKind::Memory => error!(
                Memory,
                "{} has no room for {bytes} bytes: raddle holds {} of its {memory}, and one array may have {largest_block}",
                self.device,
                lock(&self.blocks).held_bytes()
            ),
            _ => failure,
        })
    }

    /// Returns every block that is not live to the driver, and all dropped imports to their owners.
    /// During a capture it does nothing.
    pub(crate) fn free_cached_blocks(&self) -> Result<()> {
        self.driver()?;
        if self.is_capturing() {
            return Ok(());
        }
        if lock(&self.dropped_imports).has_any() {
            self.wait()?;
        }
        self.reclaim_pending(0, None)?;
        let evicted = lock(&self.blocks).trim(0);
        self.free_blocks(evicted);
        Ok(())
    }

    /// Frees allocations that the cache has just given up, after at most one wait.
    fn free_blocks(&self, addresses: Vec<usize>) {
        let (Ok(driver), false) = (self.driver(), addresses.is_empty()) else { return };
        if !self.profile.defers_frees {
            // A wait fails only if the device has failed, and then it runs no more work.
            let _ = driver.wait();
        }
        for address in addresses {
            // SAFETY: no buffer or queued work uses the memory, and the cache no longer lists it.
            unsafe { driver.free(address) };
        }
    }

    /// Starts a thread that frees blocks as they expire, so that an idle program returns its
    /// memory. On a device that allows no such thread, expired blocks wait for the next allocation.
    fn watch_for_expiry(&'static self, cache: &mut BlockCache) {
        if !self.profile.frees_in_background || cache.has_expiry_thread {
            return;
        }
        let watch = move || {
            let mut is_needed = true;
            while is_needed {
                std::thread::sleep(LIFETIME / 4);
                let _freeing = exit::delay_in_background();
                let mut cache = lock(&self.blocks);
                let expired = expiry_cutoff().map_or_else(Vec::new, |cutoff| cache.expire(cutoff));
                is_needed = cache.has_free_blocks();
                cache.has_expiry_thread = is_needed;
                drop(cache);
                self.free_blocks(expired);
            }
        };
        let thread = std::thread::Builder::new().name("raddle-gpu-cache".into());
        cache.has_expiry_thread = thread.spawn(watch).is_ok();
    }
}
