//! A cache of device memory. The queue keeps work in order, so a freed block can be reused at once.

use std::collections::BTreeMap;

use raddle_core::{Backend, Buffer, ErrorKind, Owner, Result, error};

use super::lock;
use super::settings::blocking;
use crate::drivers::Pointer;
use crate::{Gpu, Profile};

/// The blocks that a device holds, and those of them that are free.
#[derive(Default)]
pub struct Blocks {
    held_bytes: usize,
    free_bytes: usize,
    /// Addresses by size and age, and sizes by age.
    free: BTreeMap<(usize, u64), usize>,
    oldest_first: BTreeMap<u64, usize>,
    clock: u64,
}

impl Blocks {
    fn put(&mut self, address: usize, size: usize) {
        self.clock += 1;
        self.free.insert((size, self.clock), address);
        self.oldest_first.insert(self.clock, size);
        self.free_bytes += size;
    }

    fn take(&mut self, size: usize, age: u64) -> Option<usize> {
        self.oldest_first.remove(&age);
        self.free.remove(&(size, age)).inspect(|_| self.free_bytes -= size)
    }

    fn take_newest(&mut self, size: usize) -> Option<usize> {
        let (&(_, age), _) = self.free.range((size, 0)..=(size, u64::MAX)).next_back()?;
        self.take(size, age)
    }

    /// Gives up the oldest free blocks until at most `limit` bytes of them are left.
    fn trim(&mut self, limit: usize) -> Vec<usize> {
        let mut addresses = Vec::new();
        while self.free_bytes > limit
            && let Some((age, size)) = self.oldest_first.pop_first()
        {
            addresses.extend(self.take(size, age));
            self.held_bytes -= size;
        }
        addresses
    }
}

struct Block {
    gpu: &'static Gpu,
    address: usize,
    size: usize,
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.gpu.driver().is_ok() {
            lock(&self.gpu.blocks).put(self.address, self.size);
            self.gpu.trim_cache(cache_limit(&self.gpu.profile));
        }
    }
}

/// A GPU's own memory is slow to get, and the host has no use for it.
fn cache_limit(profile: &Profile) -> usize {
    if profile.shares_host_memory { (profile.memory / 4).min(1 << 30) } else { profile.memory / 4 }
}

/// Eight sizes to each doubling, so that a block fits similar requests and wastes little.
fn block_size(bytes: usize, profile: &Profile) -> usize {
    let step = (1 << bytes.max(1).ilog2() >> 3).max(256);
    bytes.max(1).next_multiple_of(step).min(profile.largest_block.max(bytes))
}

impl Gpu {
    pub(crate) fn new_buffer(&self, bytes: usize, zeroed: bool) -> Result<Buffer> {
        let (driver, size) = (self.driver()?, block_size(bytes, &self.profile));
        let cached = lock(&self.blocks).take_newest(size);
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

    fn new_block(&self, bytes: usize, size: usize) -> Result<Block> {
        let Profile { memory, largest_block, .. } = self.profile;
        let try_size = |size: usize| {
            // Some drivers promise more than they have, and fail when it is too late to recover.
            let mut blocks = lock(&self.blocks);
            if size > largest_block || size > memory.saturating_sub(blocks.held_bytes) {
                return Err(error!(Memory, "the device is full"));
            }
            let address = self.driver()?.allocate(size)?;
            blocks.held_bytes += size;
            Ok(Block { gpu: self.leaked(), address, size })
        };
        let second_try = |failure: raddle_core::Error| {
            if failure.kind() != ErrorKind::Memory {
                return Err(failure);
            }
            self.trim_cache(0);
            self.driver()?.wait()?;
            try_size(bytes.max(1).next_multiple_of(256))
        };
        try_size(size).or_else(second_try).map_err(|failure| match failure.kind() {
            ErrorKind::Memory => error!(
                Memory,
                "{} has no room for {bytes} bytes: raddle holds {} of its {memory}, and one array may have {largest_block}",
                self.device(),
                lock(&self.blocks).held_bytes
            ),
            _ => failure,
        })
    }

    pub(crate) fn trim_cache(&self, limit: usize) {
        let Ok(driver) = self.driver() else { return };
        let addresses = lock(&self.blocks).trim(limit);
        // SAFETY: each was free, and has left the cache.
        addresses.into_iter().for_each(|address| unsafe { driver.free(address) });
    }
}
