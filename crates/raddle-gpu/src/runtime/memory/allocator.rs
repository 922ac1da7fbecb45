//! Allocates device memory through a cache. The queue keeps work in order, so a freed block can be
//! reused at once, unless it was [lent out](super::exports).

use std::time::{Duration, Instant};

use raddle_core::{Backend, Buffer, ErrorKind, Owner, Result, error};

use super::block_cache::BlockCache;
use crate::drivers::Pointer;
use crate::runtime::settings::blocking;
use crate::runtime::{exit, lock};
use crate::{Gpu, Profile};

/// A free block that is not reused for this long goes back to the driver.
const LIFETIME: Duration = Duration::from_secs(4);
/// So many bytes may be cached however little the program has used.
const SMALL_CACHE: usize = 16 << 20;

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
        let unwanted = match cache.end_use(block) {
            false => {
                cache.put(block);
                gpu.watch_for_expiry(&mut cache);
                cache.trim(largest_cache(&gpu.profile))
            }
            true if gpu.profile.defers_frees => {
                cache.forget(block);
                vec![self.address]
            }
            true => return cache.put_returned(block),
        };
        drop(cache);
        gpu.free_blocks(unwanted);
    }
}

/// A GPU's own memory is slow to get, and the host has no use for it.
fn largest_cache(profile: &Profile) -> usize {
    if profile.shares_host_memory { (profile.memory / 4).min(1 << 30) } else { profile.memory / 4 }
}

/// The bytes that may be cached once `size` more are in use. Together with those in use, they stay
/// within twice the most that the program has needed.
fn cache_limit(cache: &BlockCache, size: usize, profile: &Profile) -> usize {
    let live = cache.live_bytes().saturating_add(size);
    let room = cache.peak_live_bytes().max(live).saturating_mul(2) - live;
    room.max(SMALL_CACHE).min(largest_cache(profile))
}

fn expiry_cutoff() -> Option<Instant> {
    Instant::now().checked_sub(LIFETIME)
}

/// Eight sizes to each doubling, so that a block fits similar requests and wastes little.
fn block_size(bytes: usize, profile: &Profile) -> usize {
    let step = (1 << bytes.max(1).ilog2() >> 3).max(256);
    bytes.max(1).next_multiple_of(step).min(profile.largest_block.max(bytes))
}

impl Gpu {
    pub(crate) fn new_buffer(&self, bytes: usize, zeroed: bool) -> Result<Buffer> {
        let (driver, size) = (self.driver()?, block_size(bytes, &self.profile));
        let cached = self.reuse(size)?;
        let block = match cached {
            Some(address) => Block { gpu: self.leaked(), address, size },
            None => blocking(|| self.new_block(bytes, size))?,
        };
        if zeroed && bytes > 0 {
            // SAFETY: no more than the block's size.
            unsafe {
                driver.zero(
                    Pointer { block: block.address, offset: 0 },
                    bytes.next_multiple_of(16).min(block.size),
                )?
            };
        }
        // SAFETY: the block is ours until it is dropped.
        Ok(unsafe {
            Buffer::new(self.leaked(), block.address, bytes, true, Owner::Object(Box::new(block)))
        })
    }

    /// Takes a cached block, after tidying the cache.
    fn reuse(&self, size: usize) -> Result<Option<usize>> {
        let (mut cache, cutoff) = (lock(&self.blocks), expiry_cutoff());
        if !cache.returned.is_empty() {
            let limit = cache_limit(&cache, size, &self.profile);
            drop(cache);
            self.reclaim_returned(limit, cutoff)?;
            cache = lock(&self.blocks);
        }
        let address = cache.reuse(size);
        let mut unwanted = cutoff.map_or_else(Vec::new, |cutoff| cache.expire(cutoff));
        if address.is_none() {
            let limit = cache_limit(&cache, size, &self.profile);
            unwanted.extend(cache.trim(limit));
        }
        drop(cache);
        if !unwanted.is_empty() {
            blocking(|| self.free_blocks(unwanted));
        }
        Ok(address)
    }

    fn new_block(&self, bytes: usize, size: usize) -> Result<Block> {
        let Profile { memory, largest_block, .. } = self.profile;
        let try_size = |size: usize| {
            // Some drivers promise more than they have, and fail when it is too late to recover.
            let mut blocks = lock(&self.blocks);
            if size > largest_block || size > memory.saturating_sub(blocks.held_bytes()) {
                return Err(error!(Memory, "the device is full"));
            }
            let address = self.driver()?.allocate(size)?;
            blocks.add((address, size));
            Ok(Block { gpu: self.leaked(), address, size })
        };
        let second_try = |failure: raddle_core::Error| {
            if failure.kind() != ErrorKind::Memory {
                return Err(failure);
            }
            self.free_cached_blocks()?;
            self.driver()?.wait()?;
            try_size(bytes.max(1).next_multiple_of(256))
        };
        try_size(size).or_else(second_try).map_err(|failure| match failure.kind() {
            ErrorKind::Memory => error!(
                Memory,
                "{} has no room for {bytes} bytes: raddle holds {} of its {memory}, and one array may have {largest_block}",
                self.device(),
                lock(&self.blocks).held_bytes()
            ),
            _ => failure,
        })
    }

    /// Gives the driver every block that is not in use.
    pub(crate) fn free_cached_blocks(&self) -> Result<()> {
        self.reclaim_returned(0, None)?;
        let unwanted = lock(&self.blocks).trim(0);
        self.free_blocks(unwanted);
        Ok(())
    }

    /// Takes addresses that the cache has just given up.
    fn free_blocks(&self, addresses: Vec<usize>) {
        for address in addresses {
            let Ok(driver) = self.driver() else { return };
            // SAFETY: the block is not in use, and the cache has forgotten it.
            unsafe { driver.free(address) };
        }
    }

    /// Starts a thread that frees blocks as they expire, so that an idle program gives them back.
    /// On CUDA they wait for the next allocation: a free there stalls the whole device, and breaks
    /// any graph that another library is capturing.
    fn watch_for_expiry(&'static self, cache: &mut BlockCache) {
        if !self.profile.defers_frees || cache.has_expiry_thread {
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
