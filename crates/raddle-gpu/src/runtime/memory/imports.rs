//! Keeps another library's memory alive until raddle's queued work is done with it.
//!
//! Dropping an imported array makes no driver call, because the garbage collector may drop one
//! while a CUDA graph is being captured. raddle's next call records an event, and a later call that
//! finds the event complete drops the memory's owner.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use raddle_core::{Buffer, Result};

use crate::drivers::Event;
use crate::lock::lock;
use crate::runtime::Gpu;
use crate::runtime::blocking::blocking;
use crate::runtime::scope::scope_stream;

/// The host may run far ahead of the device. It waits for the oldest dropped imports while they hold
/// more than the device's memory divided by this.
const MEMORY_DIVISOR: usize = 16;

/// A value that frees memory when it is dropped. That may run any code, so no lock may be held.
type MemoryOwner = Box<dyn Any + Send + Sync>;

/// The owner of a buffer whose memory belongs to another library.
struct Import {
    gpu: &'static Gpu,
    owner: Option<MemoryOwner>,
    bytes: usize,
    /// The stream in whose order the other library reuses the memory, if that is known.
    owners_stream: Option<usize>,
    waits_when_dropped: AtomicBool,
}

impl Drop for Import {
    fn drop(&mut self) {
        let Some(streams) = self.gpu.driver().ok().and_then(|driver| driver.streams()) else {
            return;
        };
        // The wait fails during a capture, or if the device has failed.
        let has_waited = *self.waits_when_dropped.get_mut() && self.gpu.wait().is_ok();
        let is_in_order = self.owners_stream.is_some_and(|stream| streams.precedes(stream));
        if !(has_waited || is_in_order || streams.is_idle())
            && let Some(owner) = self.owner.take()
        {
            lock(&self.gpu.dropped_imports).push(owner, self.bytes);
        }
    }
}

/// Owners that are dropped together.
#[derive(Default)]
struct Batch {
    owners: Vec<MemoryOwner>,
    bytes: usize,
    /// An event after the work on their memory. While this is `None`, more owners can join.
    event: Option<Box<dyn Event>>,
}

/// Other libraries' memory that no raddle array refers to any more, but queued kernels may still use.
#[derive(Default)]
pub struct DroppedImports {
    oldest_first: VecDeque<Batch>,
    bytes: usize,
}

impl DroppedImports {
    pub fn has_any(&self) -> bool {
        !self.oldest_first.is_empty()
    }

    fn push(&mut self, owner: MemoryOwner, bytes: usize) {
        self.bytes += bytes;
        match self.oldest_first.back_mut() {
            Some(batch @ Batch { event: None, .. }) => {
                batch.owners.push(owner);
                batch.bytes += bytes;
            }
            _ => self.oldest_first.push_back(Batch { owners: vec![owner], bytes, event: None }),
        }
    }
}

impl Gpu {
    /// Returns an owner for a buffer over `bytes` of another library's memory, which must be ready
    /// for work on this thread's stream. It keeps `owner` until the work on the buffer is done.
    pub fn import(&self, owner: MemoryOwner, bytes: usize) -> Result<MemoryOwner> {
        self.return_imports()?;
        if let Some(streams) = self.driver()?.streams() {
            streams.resume()?;
        }
        Ok(self.keep_until_done(owner, bytes, scope_stream(self.device)))
    }

    pub(super) fn keep_until_done(
        &self,
        owner: MemoryOwner,
        bytes: usize,
        owners_stream: Option<usize>,
    ) -> MemoryOwner {
        Box::new(Import {
            gpu: self.as_static(),
            owner: Some(owner),
            bytes: bytes.min(self.profile.memory),
            owners_stream,
            waits_when_dropped: AtomicBool::new(false),
        })
    }

    /// Makes the host wait for the queue when an imported buffer is dropped. This is for memory
    /// whose next use may be on a stream that does not follow raddle's. Other buffers are unaffected.
    pub fn wait_when_dropped(&self, buffer: &Buffer) {
        if let Some(import) = buffer.owner::<Import>() {
            import.waits_when_dropped.store(true, Relaxed);
        }
    }

    /// Drops the owners of the imports that the queue has finished with.
    pub(super) fn return_imports(&self) -> Result<()> {
        let Some(streams) = self.driver()?.streams() else { return Ok(()) };
        loop {
            let mut dropped = lock(&self.dropped_imports);
            if !dropped.has_any() || streams.is_capturing() {
                return Ok(());
            }
            if streams.is_idle() {
                let all = std::mem::take(&mut *dropped);
                drop(dropped);
                drop(all);
                return Ok(());
            }
            if let Some(Batch { event: event @ None, .. }) = dropped.oldest_first.back_mut() {
                *event = Some(streams.record()?);
            }
            // The newest batch is never waited for, so the device still has work afterwards.
            let must_wait = dropped.oldest_first.len() > 1
                && dropped.bytes > self.profile.memory / MEMORY_DIVISOR;
            let is_due = |batch: &Batch| {
                must_wait || batch.event.as_ref().is_some_and(|event| event.is_complete())
            };
            if !dropped.oldest_first.front().is_some_and(is_due) {
                return Ok(());
            }
            let Batch { owners, bytes, event } =
                dropped.oldest_first.pop_front().unwrap_or_default();
            dropped.bytes -= bytes;
            drop(dropped);
            if let Some(event) = event.filter(|_| must_wait) {
                blocking(move || event.wait())?;
            }
            drop(owners);
        }
    }
}
