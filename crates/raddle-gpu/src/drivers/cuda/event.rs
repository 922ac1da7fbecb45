//! CUDA events that cover all the streams of a context.

use raddle_core::Result;

use super::api::{self, Context, DEFAULT_STREAM, Handle};
use crate::drivers::Event;

pub struct RecordedEvent {
    context: Context,
    handle: Handle,
}

impl RecordedEvent {
    /// Records an event after the work on every stream. Returns `None` before CUDA 12.5.
    pub fn after_all_streams(context: Context) -> Result<Option<Box<dyn Event>>> {
        let Some(record) = context.api.record_context else { return Ok(None) };
        // SAFETY: the call writes only the handle.
        let handle = context.query(|api, handle| unsafe {
            (api.create_event)(handle, api::EVENT_WITHOUT_TIMING)
        })?;
        let event = Self { context, handle };
        // SAFETY: the event was created in this context.
        context.run(|_| unsafe { record(context.handle, handle) })?;
        Ok(Some(Box::new(event)))
    }
}

impl Event for RecordedEvent {
    fn is_complete(&self) -> bool {
        // SAFETY: `self` owns the event, which lives until `self` is dropped.
        self.context.status(|api| unsafe { (api.query_event)(self.handle) }) == api::SUCCESS
    }

    fn delay_queue(&self) -> Result<()> {
        // SAFETY: `self` owns the event, and the default stream always exists.
        self.context.run(|api| unsafe { (api.delay_stream)(DEFAULT_STREAM, self.handle, 0) })
    }
}

impl Drop for RecordedEvent {
    fn drop(&mut self) {
        // SAFETY: `self` owns the event. If a stream still waits for it, the driver defers the
        // destruction.
        self.context.status(|api| unsafe { (api.destroy_event)(self.handle) });
    }
}
