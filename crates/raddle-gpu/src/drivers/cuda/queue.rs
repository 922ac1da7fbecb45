//! raddle's one in-order queue, as it moves between CUDA streams.
//!
//! A thread's work goes to the default stream, unless the thread has entered another. Before work
//! goes to a stream, that stream is made to wait for raddle's work on all others. So the rest of
//! raddle may use any array, and reuse any block, as if there were a single stream. A program that
//! keeps to the default stream needs no event for this.
//!
//! Work that is captured in a graph is not part of the queue. Whoever launches the graph orders it.

use std::cell::RefCell;
use std::sync::Mutex;

use raddle_core::{Result, ensure};
use smallvec::SmallVec;

use super::api::{Api, Context, DEFAULT_STREAM, Handle, SUCCESS, Status};
use super::event::RecordedEvent;
use crate::drivers::{Event, Streams};
use crate::lock::lock;

/// The stream that a thread's work on one GPU goes to.
#[derive(Clone, Copy)]
struct Target {
    context: Handle,
    stream: Handle,
    is_capturing: bool,
}

thread_local! {
    /// A stack of the streams of this thread's nested scopes. Work goes to the innermost for its GPU.
    static ENTERED: RefCell<Vec<Target>> = const { RefCell::new(Vec::new()) };
}

/// A place where the queue ends.
enum Tail {
    /// The default stream, or a stream that some thread has entered, and which is therefore live.
    Stream(Handle),
    /// An event on a stream that was left. Its owner may since have destroyed that stream.
    Event(RecordedEvent),
}

impl Tail {
    fn is_stream(&self, stream: Handle) -> bool {
        matches!(*self, Self::Stream(own) if own == stream)
    }
}

#[derive(Default)]
struct State {
    /// All unfinished work precedes one of these. There are several only if threads have queued
    /// work on different streams at the same time.
    tails: SmallVec<[Tail; 2]>,
    /// Whether any work was queued since the host last waited for all of it.
    has_work: bool,
    /// Counts the additions to the queue, so that a wait can tell whether it covered all of them.
    additions: u64,
}

impl State {
    fn add(&mut self, stream: Handle) {
        self.additions += 1;
        if !self.tails.iter().any(|tail| tail.is_stream(stream)) {
            self.tails.push(Tail::Stream(stream));
        }
    }

    fn mark_finished(&mut self) {
        self.tails.clear();
        self.has_work = false;
    }
}

pub struct Queue {
    pub context: Context,
    state: Mutex<State>,
}

impl Queue {
    pub fn new(context: Context) -> Self {
        Self { context, state: Mutex::default() }
    }

    fn target(&self) -> Target {
        let context = self.context.handle;
        let latest = |entered: &RefCell<Vec<Target>>| {
            entered.borrow().iter().rfind(|target| target.context == context).copied()
        };
        // `try_with` fails only on a thread that is ending, which has left its streams.
        let default = Target { context, stream: DEFAULT_STREAM, is_capturing: false };
        ENTERED.try_with(latest).ok().flatten().unwrap_or(default)
    }

    /// Returns this thread's stream, or fails if it is capturing. Every call that would end a
    /// capture starts here, so the capture survives the error.
    pub fn uncaptured_stream(&self) -> Result<Handle> {
        let Target { stream, is_capturing, .. } = self.target();
        ensure!(
            !is_capturing,
            Device,
            "a CUDA graph cannot capture this call, because it must wait for the GPU to check \
             indices, count elements or copy to or from the host; make the call before the capture"
        );
        Ok(stream)
    }

    /// Makes this thread's `stream` wait for all the queued work, and returns the number of
    /// additions that this covers.
    fn move_to(&self, stream: Handle) -> Result<u64> {
        let mut state = lock(&self.state);
        if state.tails.iter().all(|tail| tail.is_stream(stream)) {
            return Ok(state.additions);
        }
        for tail in state.tails.iter().filter(|tail| !tail.is_stream(stream)) {
            // SAFETY: this thread's stream is live. So is a tail's, because `leave` needs the lock.
            unsafe {
                match *tail {
                    Tail::Event(ref event) => event.delay(stream)?,
                    Tail::Stream(other) => {
                        RecordedEvent::after_stream(self.context, other)?.delay(stream)?
                    }
                }
            }
        }
        state.tails.clear();
        state.tails.push(Tail::Stream(stream));
        Ok(state.additions)
    }

    /// Runs `call`, which puts work on the live stream that it is given.
    pub fn submit(&self, call: impl FnOnce(&Api, Handle) -> Status) -> Result<()> {
        let Target { stream, is_capturing, .. } = self.target();
        if is_capturing {
            return self.context.run(|api| call(api, stream));
        }
        self.move_to(stream)?;
        let outcome = self.context.run(|api| call(api, stream));
        // The work is noted only now, because another thread may have moved the queue meanwhile.
        let mut state = lock(&self.state);
        state.add(stream);
        state.has_work = true;
        outcome
    }

    /// Runs `call`, which must return only once the live stream that it is given has finished.
    pub fn finish_with(&self, call: impl FnOnce(&Api, Handle) -> Status) -> Result<()> {
        let stream = self.uncaptured_stream()?;
        let additions = self.move_to(stream)?;
        self.context.run(|api| call(api, stream))?;
        let mut state = lock(&self.state);
        if state.additions == additions {
            state.mark_finished();
        }
        Ok(())
    }

    /// Waits for the queued work.
    pub fn wait(&self) -> Result<()> {
        // Dropping an array may wait, and that can happen while another stream captures a graph.
        self.finish_with(|api, stream| {
            // SAFETY: `finish_with` gives a live stream.
            api.beside_captures(|| unsafe { (api.wait_for_stream)(stream) })
        })
    }

    /// Waits for the queued work without touching this thread's stream. A graph cannot depend on
    /// work outside it, so the arrays that it reads must be complete before it is captured.
    fn finish_before_capture(&self) -> Result<()> {
        let mut state = lock(&self.state);
        for tail in &state.tails {
            match *tail {
                Tail::Event(ref event) => event.wait()?,
                Tail::Stream(stream) => {
                    // CUDA forbids any use of the default stream while a blocking stream captures.
                    // This query alone fails then without ending the capture.
                    // SAFETY: a tail's stream is live, and the call writes only the status.
                    let query = |api: &Api| unsafe { (api.capture_status)(stream, &mut 0) };
                    ensure!(
                        self.context.status(query) == SUCCESS,
                        Device,
                        "raddle has queued work that this CUDA graph cannot follow; \
                         call raddle.synchronize() before the capture"
                    );
                    // SAFETY: a tail's stream is live.
                    unsafe { RecordedEvent::after_stream(self.context, stream) }?.wait()?
                }
            }
        }
        state.mark_finished();
        Ok(())
    }
}

impl Streams for Queue {
    unsafe fn enter(&self, stream: Handle) -> Result<()> {
        // SAFETY: the caller guarantees that the stream is live. The call writes only the status.
        let query = |api: &Api, status| unsafe { (api.capture_status)(stream, status) };
        let is_capturing = stream != DEFAULT_STREAM && self.context.query(query)? != 0;
        if is_capturing {
            self.finish_before_capture()?;
        }
        let target = Target { context: self.context.handle, stream, is_capturing };
        ENTERED.with_borrow_mut(|entered| entered.push(target));
        Ok(())
    }

    fn leave(&self) {
        let Some(Target { stream, is_capturing, .. }) = ENTERED.with_borrow_mut(Vec::pop) else {
            return;
        };
        if stream == DEFAULT_STREAM || is_capturing {
            return;
        }
        let mut state = lock(&self.state);
        let Some(nth) = state.tails.iter().position(|tail| tail.is_stream(stream)) else { return };
        // SAFETY: the stream stays live until this call returns.
        match unsafe { RecordedEvent::after_stream(self.context, stream) } {
            Ok(event) => state.tails[nth] = Tail::Event(event),
            Err(_) => {
                // SAFETY: as above. If the wait fails too, the context is lost and runs no work.
                self.context.status(|api| unsafe { (api.wait_for_stream)(stream) });
                state.tails.remove(nth);
            }
        }
    }

    fn is_capturing(&self) -> bool {
        self.target().is_capturing
    }

    fn resume(&self) -> Result<()> {
        let Target { stream, is_capturing, .. } = self.target();
        if !is_capturing {
            self.move_to(stream)?;
            lock(&self.state).add(stream);
        }
        Ok(())
    }

    fn is_idle(&self) -> bool {
        !lock(&self.state).has_work
    }

    fn precedes(&self, stream: Handle) -> bool {
        lock(&self.state).tails.iter().all(|tail| tail.is_stream(stream))
    }

    fn record(&self) -> Result<Box<dyn Event>> {
        let stream = self.uncaptured_stream()?;
        self.move_to(stream)?;
        // SAFETY: this thread's stream is live.
        Ok(Box::new(unsafe { RecordedEvent::after_stream(self.context, stream) }?))
    }

    fn follow_all(&self) -> Result<bool> {
        self.uncaptured_stream()?;
        let Some(event) = RecordedEvent::after_all_streams(self.context)? else { return Ok(false) };
        // SAFETY: the event lives until the call returns, and `submit` gives a live stream.
        self.submit(|api, stream| unsafe { (api.delay_stream)(stream, event.handle, 0) })?;
        Ok(true)
    }
}
