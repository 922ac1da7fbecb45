//! Memory that other libraries have borrowed.
//!
//! A borrower may use it on any stream, whichever it named, and may give it back with work still
//! queued. It may also destroy that stream, or give the memory back while it captures a CUDA graph.
//! So the return of one of our blocks is only noted, and raddle's next call does the rest, with an
//! event that covers every stream.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use raddle_core::{Buffer, Result};

use super::block_cache::Returned;
use crate::Gpu;
use crate::drivers::Driver;
use crate::runtime::lock;
use crate::runtime::settings::blocking;

/// Without events, so many returned blocks share one wait for the whole device.
const BLOCKS_PER_WAIT: usize = 256;

/// Counts the exports that a consumer on another stream released while a raddle array still used
/// the memory.
#[derive(Default)]
pub struct Handbacks {
    noted: AtomicU64,
    /// Those that our queue has been made to wait for.
    awaited: AtomicU64,
}

impl Gpu {
    /// Notes that another library can reach a buffer, so that its block is not reused while that
    /// library's work may be queued. It is false if raddle has itself borrowed the memory.
    pub fn lend(&self, buffer: &Buffer) -> Result<bool> {
        self.queue()?;
        Ok(lock(&self.blocks).lend(buffer.address()))
    }

    /// Whether another library can reach a buffer, as its borrower or its owner.
    pub(crate) fn is_shared(&self, buffer: &Buffer) -> Result<bool> {
        self.driver()?;
        Ok(!lock(&self.blocks).is_private(buffer.address()))
    }

    /// Makes raddle's later work follow all that other libraries have queued. It makes no call to
    /// the driver, and never waits.
    pub fn follow_other_queues(&self) {
        self.handbacks.noted.fetch_add(1, Release);
    }

    /// Waits for all work on the device, including that on other libraries' CUDA streams.
    pub fn wait_for_all_queues(&self) -> Result<()> {
        let driver = self.driver()?;
        blocking(|| driver.wait_for_all_queues())
    }

    /// Puts our queue behind every queue's work so far. The host waits only if it has no events.
    fn delay_queue(&self) -> Result<()> {
        match self.driver()?.record_all_queues()? {
            Some(event) => event.delay_queue(),
            None => self.wait_for_all_queues(),
        }
    }

    /// The driver, for work that may touch an array that was lent out.
    pub(crate) fn queue(&self) -> Result<&dyn Driver> {
        let (driver, noted) = (self.driver()?, self.handbacks.noted.load(Acquire));
        if noted > self.handbacks.awaited.load(Acquire) {
            self.delay_queue()?;
            self.handbacks.awaited.fetch_max(noted, Release);
        }
        Ok(driver)
    }

    /// Frees for reuse the returned blocks that every queue is done with. If the others exceed
    /// `limit` bytes or came back before `cutoff`, they are reused too, behind the borrowers' work.
    pub(super) fn reclaim_returned(&self, limit: usize, cutoff: Option<Instant>) -> Result<()> {
        let driver = self.driver()?;
        let mut cache = lock(&self.blocks);
        if let Some(Returned { event: event @ None, .. }) = cache.returned.back_mut() {
            *event = driver.record_all_queues()?;
        }
        while let Some(Returned { event: Some(event), .. }) = cache.returned.front()
            && event.is_complete()
            && let Some(done) = cache.returned.pop_front()
        {
            done.blocks.into_iter().for_each(|block| cache.put(block));
        }
        let Some(oldest) = cache.returned.front() else { return Ok(()) };
        let is_urgent = cache.returned_bytes() > limit
            || cutoff.is_some_and(|cutoff| oldest.since < cutoff)
            || oldest.event.is_none() && oldest.blocks.len() >= BLOCKS_PER_WAIT;
        if !is_urgent {
            return Ok(());
        }
        let returned = std::mem::take(&mut cache.returned);
        drop(cache);
        let outcome = self.delay_queue();
        let mut cache = lock(&self.blocks);
        for block in returned.into_iter().flat_map(|batch| batch.blocks) {
            if outcome.is_ok() { cache.put(block) } else { cache.put_returned(block) }
        }
        outcome
    }
}
