//! Keeps memory that is exported to other libraries in order with their work.
//!
//! A consumer may use exported memory on any stream, not just the one that it named, and may
//! release the memory with work still queued. It may also have destroyed that stream, or be
//! capturing a CUDA graph at the release. So a release makes no driver call and is only recorded.
//! raddle's next call then records an event that covers every stream.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use raddle_core::{Buffer, Result, View};

use super::block_cache::PendingBlocks;
use crate::drivers::{Driver, Pointer};
use crate::lock::lock;
use crate::runtime::Gpu;
use crate::runtime::blocking::blocking;

/// If the driver has no events, this many pending blocks share one wait for the whole device.
const BLOCKS_PER_WAIT: usize = 256;

/// Counts the exports that a consumer on another stream released while a raddle array still used
/// the memory. raddle's next work must wait for such a consumer.
#[derive(Default)]
pub struct ExportReleases {
    released: AtomicU64,
    /// The number of those releases that raddle's queue has already been made to wait for.
    awaited: AtomicU64,
}

impl Gpu {
    /// Returns what another library needs to reach a view: the driver's handle for the view's block,
    /// and the offset of the first element in bytes.
    pub fn native_location(&self, view: &View) -> Result<(usize, usize)> {
        let Pointer { block, offset } = Pointer::first(view);
        Ok((self.driver()?.native_handle(block), offset))
    }

    /// Records that another library can reach a buffer, so that its block is not reused while that
    /// library may have work queued. Returns false if the memory was imported from another library.
    pub fn mark_exported(&self, buffer: &Buffer) -> Result<bool> {
        if let Some(streams) = self.ordered_driver()?.streams() {
            streams.resume()?;
        }
        // The owner of imported memory knows nothing of this consumer's work on raddle's stream.
        self.wait_when_dropped(buffer);
        Ok(lock(&self.blocks).mark_exported(buffer.address()))
    }

    /// Whether another library can reach a buffer, because the buffer was exported or imported.
    pub(crate) fn is_shared(&self, buffer: &Buffer) -> Result<bool> {
        self.driver()?;
        Ok(!lock(&self.blocks).is_private(buffer.address()))
    }

    /// Makes raddle's later work wait for all that other libraries have queued. This only sets a
    /// counter: it never calls the driver or blocks.
    pub fn follow_other_queues(&self) {
        self.export_releases.released.fetch_add(1, Release);
    }

    /// Waits for all work on the device, including that on other libraries' CUDA streams.
    pub fn wait_for_all_queues(&self) -> Result<()> {
        let driver = self.driver()?;
        blocking(|| driver.wait_for_all_queues())
    }

    /// Makes raddle's queue wait for the work that is now on every queue. The host itself waits
    /// only if the driver has no events.
    fn delay_queue(&self) -> Result<()> {
        match self.driver()?.streams() {
            Some(streams) if streams.follow_all()? => Ok(()),
            _ => self.wait_for_all_queues(),
        }
    }

    /// Returns the driver, after making raddle's queue wait for any consumer that released an
    /// export. All work that may touch an exported array must start here. Captured work is
    /// exempt, because it does not run now.
    pub(crate) fn ordered_driver(&self) -> Result<&dyn Driver> {
        let (driver, released) = (self.driver()?, self.export_releases.released.load(Acquire));
        if released > self.export_releases.awaited.load(Acquire) && !self.is_capturing() {
            self.delay_queue()?;
            self.export_releases.awaited.fetch_max(released, Release);
        }
        Ok(driver)
    }

    /// Makes free the pending blocks that every queue has finished with. If the remaining ones
    /// exceed `limit` bytes or were dropped before `cutoff`, they are made free too, and raddle's
    /// queue waits for the consumers' work.
    pub(super) fn reclaim_pending(&self, limit: usize, cutoff: Option<Instant>) -> Result<()> {
        let driver = self.driver()?;
        let mut cache = lock(&self.blocks);
        if let Some(PendingBlocks { event: event @ None, .. }) = cache.pending.back_mut() {
            *event = driver.record_all_queues()?;
        }
        while let Some(PendingBlocks { event: Some(event), .. }) = cache.pending.front()
            && event.is_complete()
            && let Some(done) = cache.pending.pop_front()
        {
            done.blocks.into_iter().for_each(|block| cache.put(block));
        }
        let Some(oldest) = cache.pending.front() else { return Ok(()) };
        let is_urgent = cache.pending_bytes() > limit
            || cutoff.is_some_and(|cutoff| oldest.since < cutoff)
            || oldest.event.is_none() && oldest.blocks.len() >= BLOCKS_PER_WAIT;
        if !is_urgent {
            return Ok(());
        }
        let pending = std::mem::take(&mut cache.pending);
        drop(cache);
        let outcome = self.delay_queue();
        let mut cache = lock(&self.blocks);
        for block in pending.into_iter().flat_map(|batch| batch.blocks) {
            if outcome.is_ok() { cache.put(block) } else { cache.put_pending(block) }
        }
        outcome
    }
}
