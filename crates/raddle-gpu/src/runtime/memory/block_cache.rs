//! The record of a device's blocks: which are in use, which are free, and which were lent out.
//! It makes no call to the driver.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use crate::drivers::Event;

/// A block's address and size.
pub type Extent = (usize, usize);

/// Blocks that raddle has dropped while other libraries' queued work may still use them.
pub struct Returned {
    pub blocks: Vec<Extent>,
    /// When the first of them was dropped.
    pub since: Instant,
    /// An event after that work, once one has been recorded.
    pub event: Option<Box<dyn Event>>,
}

#[derive(Default)]
pub struct BlockCache {
    /// Every block that the driver has given, by address, and whether it has been lent out.
    is_lent: BTreeMap<usize, bool>,
    held_bytes: usize,
    live_bytes: usize,
    peak_live_bytes: usize,
    free_bytes: usize,
    /// The addresses of the free blocks, by size and serial number.
    free: BTreeMap<(usize, u64), usize>,
    /// The size of each free block and when it was freed, by serial number.
    oldest_first: BTreeMap<u64, (usize, Instant)>,
    last_serial: u64,
    /// Oldest first.
    pub returned: VecDeque<Returned>,
    /// Whether a thread is waiting to free the blocks that expire.
    pub has_expiry_thread: bool,
}

impl BlockCache {
    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub fn live_bytes(&self) -> usize {
        self.live_bytes
    }

    /// The most bytes that were in use at once, since blocks last expired.
    pub fn peak_live_bytes(&self) -> usize {
        self.peak_live_bytes
    }

    pub fn has_free_blocks(&self) -> bool {
        self.free_bytes > 0
    }

    pub fn returned_bytes(&self) -> usize {
        self.held_bytes - self.live_bytes - self.free_bytes
    }

    /// Records a new block, which is in use.
    pub fn add(&mut self, (address, size): Extent) {
        self.is_lent.insert(address, false);
        self.held_bytes += size;
        self.start_use(size);
    }

    /// Records that another library can reach a block. It is false for memory that is not ours.
    pub fn lend(&mut self, address: usize) -> bool {
        self.is_lent.get_mut(&address).map(|is_lent| *is_lent = true).is_some()
    }

    /// Whether a block is ours, and has not been lent out.
    pub fn is_private(&self, address: usize) -> bool {
        self.is_lent.get(&address) == Some(&false)
    }

    /// Ends the use of a block, and tells whether it was lent out. The block must then be passed to
    /// [`put`](Self::put), [`put_returned`](Self::put_returned) or [`forget`](Self::forget).
    pub fn end_use(&mut self, (address, size): Extent) -> bool {
        self.live_bytes -= size;
        self.is_lent.get_mut(&address).is_some_and(std::mem::take)
    }

    /// Makes a block free for reuse.
    pub fn put(&mut self, (address, size): Extent) {
        self.last_serial += 1;
        self.free.insert((size, self.last_serial), address);
        self.oldest_first.insert(self.last_serial, (size, Instant::now()));
        self.free_bytes += size;
    }

    pub fn put_returned(&mut self, block: Extent) {
        match self.returned.back_mut() {
            Some(Returned { blocks, event: None, .. }) => blocks.push(block),
            _ => self.returned.push_back(Returned {
                blocks: vec![block],
                since: Instant::now(),
                event: None,
            }),
        }
    }

    /// Drops the record of a block that is about to be freed.
    pub fn forget(&mut self, (address, size): Extent) {
        self.is_lent.remove(&address);
        self.held_bytes -= size;
    }

    /// Starts the use of the most recently freed block of this size.
    pub fn reuse(&mut self, size: usize) -> Option<usize> {
        let (&(_, serial), _) = self.free.range((size, 0)..=(size, u64::MAX)).next_back()?;
        self.start_use(size);
        self.take(size, serial)
    }

    /// Gives up the oldest free blocks until at most `limit` bytes of them are left.
    pub fn trim(&mut self, limit: usize) -> Vec<usize> {
        self.give_up_while(|free_bytes, _| free_bytes > limit)
    }

    /// Gives up the blocks that were freed before `cutoff`.
    pub fn expire(&mut self, cutoff: Instant) -> Vec<usize> {
        let expired = self.give_up_while(|_, freed| freed < cutoff);
        if !expired.is_empty() {
            self.peak_live_bytes = self.live_bytes;
        }
        expired
    }

    fn give_up_while(&mut self, goes: impl Fn(usize, Instant) -> bool) -> Vec<usize> {
        let mut addresses = Vec::new();
        while let Some((&serial, &(size, freed))) = self.oldest_first.first_key_value()
            && goes(self.free_bytes, freed)
            && let Some(address) = self.take(size, serial)
        {
            self.forget((address, size));
            addresses.push(address);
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
