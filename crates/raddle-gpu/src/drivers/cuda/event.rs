//! CUDA events, which follow one stream or all the streams of a context.

use raddle_core::Result;

use super::api::{self, Api, Context, Handle};
use crate::drivers::Event;

pub struct RecordedEvent {
    context: Context,
    pub handle: Handle,
}

impl RecordedEvent {
    fn unrecorded(context: Context) -> Result<Self> {
        // SAFETY: the call writes only the handle.
        let handle = context.query(|api, handle| unsafe {
            (api.create_event)(handle, api::EVENT_WITHOUT_TIMING)
        })?;
        Ok(Self { context, handle })
    }

    /// Records an event after the work on one stream.
    ///
    /// # Safety
    /// The stream must be live.
    pub unsafe fn after_stream(context: Context, stream: Handle) -> Result<Self> {
        let event = Self::unrecorded(context)?;
        // SAFETY: the event is new, and the caller guarantees that the stream is live.
        context.run(|api| unsafe { (api.record_event)(event.handle, stream) }).map(|()| event)
    }

    /// Records an event after the work on every stream. Returns `None` before CUDA 12.5.
    pub fn after_all_streams(context: Context) -> Result<Option<Self>> {
        let Some(record) = context.api.record_context else { return Ok(None) };
        let event = Self::unrecorded(context)?;
        // SAFETY: the event was created in this context.
        context.run(|_| unsafe { record(context.handle, event.handle) }).map(|()| Some(event))
    }

    /// Makes later work on a stream wait for the event. The host does not wait.
    ///
    /// # Safety
    /// The stream must be live.
    pub unsafe fn delay(&self, stream: Handle) -> Result<()> {
        // SAFETY: `self` owns the event, and the caller guarantees that the stream is live.
        self.context.run(|api| unsafe { (api.delay_stream)(stream, self.handle, 0) })
    }
}

impl Event for RecordedEvent {
    fn is_complete(&self) -> bool {
        // SAFETY: `self` owns the event, which lives until `self` is dropped.
        let query = |api: &Api| api.beside_captures(|| unsafe { (api.query_event)(self.handle) });
        self.context.status(query) == api::SUCCESS
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: `self` owns the event, which lives until `self` is dropped.
        self.context.run(|api| api.beside_captures(|| unsafe { (api.wait_for_event)(self.handle) }))
    }
}

impl Drop for RecordedEvent {
    fn drop(&mut self) {
        // SAFETY: `self` owns the event. If a stream still waits for it, the driver defers the
        // destruction.
        self.context.status(|api| unsafe { (api.destroy_event)(self.handle) });
    }
}
