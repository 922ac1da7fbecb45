//! Runs one thread's calls on another library's stream, and in memory from that library's
//! allocator. Such calls need no handshake with that library, and a CUDA graph can capture those
//! that do not wait.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use raddle_core::{Device, Result, error};

use super::Gpu;
use crate::drivers::Streams;

/// CUDA's numbers for its default streams are 0 to this. Each of them is in order with stream 0.
const LAST_DEFAULT_STREAM: usize = 2;

/// Allocates a number of bytes, and returns their address and an owner that frees them when dropped.
pub type Allocator = Rc<dyn Fn(usize) -> Result<(usize, Box<dyn Any + Send + Sync>)>>;

#[derive(Clone)]
pub(super) struct Scope {
    device: Device,
    pub stream: usize,
    pub allocator: Allocator,
}

thread_local! {
    /// This thread's open scopes, with the innermost last.
    static SCOPES: RefCell<Vec<Scope>> = const { RefCell::new(Vec::new()) };
}

/// Returns this thread's innermost scope on a device.
pub(super) fn scope_on(device: Device) -> Option<Scope> {
    let innermost = |scopes: &RefCell<Vec<Scope>>| {
        scopes.borrow().iter().rfind(|scope| scope.device == device).cloned()
    };
    // `try_with` fails only on a thread that is ending, whose scopes are closed.
    SCOPES.try_with(innermost).ok().flatten()
}

/// The stream of the [scope](Gpu::on_stream) that this thread has open on a device, if it has one.
/// The default stream is 0.
pub fn scope_stream(device: Device) -> Option<usize> {
    scope_on(device).map(|scope| scope.stream)
}

/// Closes the innermost scope when dropped, even in a panic.
struct OpenScope<'a>(&'a dyn Streams);

impl Drop for OpenScope<'_> {
    fn drop(&mut self) {
        self.0.leave();
        SCOPES.with_borrow_mut(Vec::pop);
    }
}

impl Gpu {
    /// Runs `work`, during which this thread queues its work for this GPU on `stream` and gets new
    /// memory from `allocator`. raddle's work stays in order across streams, so any array may be
    /// used inside the scope, and an array from inside may be used anywhere afterwards.
    ///
    /// If the stream is capturing a graph, a call that would wait fails and leaves the capture
    /// intact. The arrays that a graph uses must outlive its launches, which the caller must order
    /// with raddle's later work.
    ///
    /// # Safety
    /// During `work`, the stream must be a live stream of this GPU, and must neither begin nor end
    /// a capture. The allocator must return memory of this GPU that is aligned to 256 bytes. That
    /// memory, and any that `work` imports, must be ready for work on the stream. Once its owner is
    /// dropped, it must be reused only after the work that is then on the stream.
    pub unsafe fn on_stream<T>(
        &self,
        stream: usize,
        allocator: Allocator,
        work: impl FnOnce() -> T,
    ) -> Result<T> {
        let device = self.device;
        let streams = self.driver()?.streams();
        let streams = streams.ok_or_else(|| error!(Value, "{device} has no streams"))?;
        let stream = if stream <= LAST_DEFAULT_STREAM { 0 } else { stream };
        // SAFETY: the caller guarantees what `enter` requires, until `_open` is dropped.
        unsafe { streams.enter(stream)? };
        SCOPES.with_borrow_mut(|scopes| scopes.push(Scope { device, stream, allocator }));
        let _open = OpenScope(streams);
        Ok(work())
    }

    /// Whether this thread's work on this GPU is being captured in a graph.
    pub fn is_capturing(&self) -> bool {
        let streams = self.driver().ok().and_then(|driver| driver.streams());
        streams.is_some_and(Streams::is_capturing)
    }
}
