//! The allocator's bookkeeping. It never calls the driver.
//!
//! Each block is *live* (a buffer uses it), *free* (cached for reuse), or *pending*: raddle has
//! dropped it, but it was exported, and another library's queued work may still use it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use super::slabs::Slabs;
use crate::drivers::Event;

/// A block's address and size.
pub type BlockRange = (usize, usize);

/// A batch of pending blocks, which become free together.
pub struct PendingBlocks {
    pub blocks: Vec<BlockRange>,
    /// When the first block of the batch was dropped.
    pub since: Instant,
    /// An event that completes once all queued work on the blocks has finished. While this is
    /// `None`, more blocks can join the batch.
    pub event: Option<Box<dyn Event>>,
}

#[derive(Default)]
pub struct BlockCache {
    /// For the address of every block that raddle holds, whether the block has been exported.
    is_exported: BTreeMap<usize, bool>,
    held_bytes: usize,
    live_bytes: usize,
    peak_live_bytes: usize,
    free_bytes: usize,
    /// The addresses of the free blocks, by size and serial number.
    free: BTreeMap<(usize, u64), usize>,
    /// The size of each free block and when it was freed, by serial number.
    oldest_first: BTreeMap<u64, (usize, Instant)>,
    /// Serial numbers order the blocks by when they became free.
    last_serial: u64,
    /// The batches of pending blocks, oldest first.
    pub pending: VecDeque<PendingBlocks>,
    /// Whether the thread that frees expired blocks is running.
    pub has_expiry_thread: bool,
    pub slabs: Slabs,
}

impl BlockCache {
    /// Creates an empty cache, whose small blocks come from slabs of this size unless it is 0.
    pub fn new(slab_bytes: usize) -> Self {
        Self { slabs: Slabs::new(slab_bytes), ..Self::default() }
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub fn live_bytes(&self) -> usize {
        self.live_bytes
    }

    /// The most bytes that were live at once, since the last time that any block expired.
    pub fn peak_live_bytes(&self) -> usize {
        self.peak_live_bytes
    }

    pub fn has_free_blocks(&self) -> bool {
        self.free_bytes > 0
    }

    pub fn pending_bytes(&self) -> usize {
        self.held_bytes - self.live_bytes - self.free_bytes
    }

    /// Records a new block as live.
    pub fn add(&mut self, (address, size): BlockRange) {
        self.is_exported.insert(address, false);
        self.held_bytes += size;
        self.start_use(size);
    }

    /// Records that another library can reach a block. Returns false if raddle did not allocate it.
    pub fn mark_exported(&mut self, address: usize) -> bool {
        self.is_exported.get_mut(&address).map(|is_exported| *is_exported = true).is_some()
    }

    /// Whether raddle allocated a block and has not exported it.
    pub fn is_private(&self, address: usize) -> bool {
        self.is_exported.get(&address) == Some(&false)
    }

    /// Records that a block is no longer live, and returns whether it was exported. The caller must
    /// then pass the block to [`put`](Self::put), [`put_pending`](Self::put_pending) or
    /// [`forget`](Self::forget).
    pub fn end_use(&mut self, (address, size): BlockRange) -> bool {
        self.live_bytes -= size;
        self.is_exported.get_mut(&address).is_some_and(std::mem::take)
    }

    /// Makes a block free for reuse.
    pub fn put(&mut self, (address, size): BlockRange) {
        self.last_serial += 1;
        self.free.insert((size, self.last_serial), address);
        self.oldest_first.insert(self.last_serial, (size, Instant::now()));
        self.free_bytes += size;
    }

    /// Adds a block to the newest pending batch, or to a new one if that batch has its event.
    pub fn put_pending(&mut self, block: BlockRange) {
        match self.pending.back_mut() {
            Some(PendingBlocks { blocks, event: None, .. }) => blocks.push(block),
            _ => self.pending.push_back(PendingBlocks {
                blocks: vec![block],
                since: Instant::now(),
                event: None,
            }),
        }
    }

    /// Drops the record of a block. Returns the address of an allocation that this leaves unused,
    /// which the caller must free.
    pub fn forget(&mut self, (address, size): BlockRange) -> Option<usize> {
        self.is_exported.remove(&address);
        self.held_bytes -= size;
        self.slabs.release(address, size)
    }

    /// Makes a block of this size live, and returns its address. It is the most recently freed one,
    /// or else a part of a slab.
    pub fn reuse(&mut self, size: usize) -> Option<usize> {
        let Some((&(_, serial), _)) = self.free.range((size, 0)..=(size, u64::MAX)).next_back()
        else {
            return self.slabs.cut(size).inspect(|&address| self.add((address, size)));
        };
        self.start_use(size);
        self.take(size, serial)
    }

    /// Evicts the oldest free blocks until at most `limit` bytes are free. Returns the allocations
    /// that the caller must free.
    pub fn trim(&mut self, limit: usize) -> Vec<usize> {
        self.evict_while(|free_bytes, _| free_bytes > limit)
    }

    /// Evicts the blocks that became free before `cutoff`. Returns the allocations that the caller
    /// must free.
    pub fn expire(&mut self, cutoff: Instant) -> Vec<usize> {
        let free_before = self.free_bytes;
        let unused = self.evict_while(|_, freed| freed < cutoff);
        if self.free_bytes < free_before {
            self.peak_live_bytes = self.live_bytes;
        }
        unused
    }

    /// Evicts free blocks, oldest first, while `should_evict(free bytes, time freed)` holds.
    fn evict_while(&mut self, should_evict: impl Fn(usize, Instant) -> bool) -> Vec<usize> {
        let mut addresses = Vec::new();
        while let Some((&serial, &(size, freed))) = self.oldest_first.first_key_value()
            && should_evict(self.free_bytes, freed)
            && let Some(address) = self.take(size, serial)
        {
            addresses.extend(self.forget((address, size)));
        }
        addresses
    }

    fn take(&mut self, size: usize, serial: u64) -> Option<usize> {
        self.oldest_first.remove(&serial);
        self.free.remove(&(size, serial)).inspect(|_| self.free_bytes -= size)
    }

    fn start_use(&mut self, size: usize) {
        self.live_bytes += size;
        self.peak_live_bytes = self.peak_live_bytes.max(self.live_bytes);
    }
}
