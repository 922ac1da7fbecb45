//! Interruption of long calls, for example by Ctrl-C.
//!
//! Long loops call [`checkpoint`], which stops the work by unwinding. No later step can therefore
//! read a half-written result, and the loops need no error path of their own.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use raddle_core::{Result, error};

/// The interval between calls of `should_stop`. It is long because each call may have to wait for a
/// lock.
const POLL_PERIOD: Duration = Duration::from_millis(100);

/// The panic payload that marks an unwind as an interruption.
struct Stopped;

struct Poller<'a> {
    should_stop: &'a dyn Fn() -> bool,
    /// The time of the last poll, or of the first checkpoint if there has been no poll yet.
    since: Cell<Option<Instant>>,
}

/// The conditions that can stop this thread's work. Each pointer is null, or its target outlives
/// the [`Scope`] that set it.
#[derive(Clone, Copy)]
struct Triggers {
    poller: *const Poller<'static>,
    /// The cancellation flag of the pool job whose task this thread is running.
    is_cancelled: *const AtomicBool,
}

impl Triggers {
    const NONE: Self = Self { poller: std::ptr::null(), is_cancelled: std::ptr::null() };
}

thread_local! {
    static TRIGGERS: Cell<Triggers> = const { Cell::new(Triggers::NONE) };
}

/// Restores the previous triggers when it is dropped.
struct Scope<'a>(&'a Cell<Triggers>, Triggers);

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

#[inline]
fn with_triggers<T>(change: impl FnOnce(Triggers) -> Triggers, work: impl FnOnce() -> T) -> T {
    TRIGGERS.with(|triggers| {
        let _scope = Scope(triggers, triggers.replace(change(triggers.get())));
        work()
    })
}

/// Runs `work`, and calls `should_stop` on this thread about ten times a second while CPU kernels
/// are running. If `should_stop` returns true, the work stops and the result is an `Interrupted`
/// error.
///
/// A write into an existing array always finishes, so the array is never left half written.
/// Stopping unwinds the stack of `work`, so with `panic = "abort"` nothing is ever stopped.
pub fn interruptible<T>(should_stop: &dyn Fn() -> bool, work: impl FnOnce() -> T) -> Result<T> {
    if cfg!(not(panic = "unwind")) {
        return Ok(work());
    }
    let poller = Poller { should_stop, since: Cell::new(None) };
    let triggers = Triggers { poller: std::ptr::from_ref(&poller).cast(), ..Triggers::NONE };
    match catch_unwind(AssertUnwindSafe(|| with_triggers(|_| triggers, work))) {
        Ok(result) => Ok(result),
        Err(payload) if is_stop(&*payload) => Err(error!(Interrupted, "the call was interrupted")),
        Err(payload) => resume_unwind(payload),
    }
}

/// Runs `work` to completion, even inside [`interruptible`].
#[inline]
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    with_triggers(|triggers| Triggers { poller: std::ptr::null(), ..triggers }, work)
}

/// Runs tasks of a pool job, which stop at their next checkpoint once `is_cancelled` is set.
pub(super) fn cancellable(is_cancelled: &AtomicBool, task: impl FnOnce()) {
    with_triggers(|triggers| Triggers { is_cancelled, ..triggers }, task);
}

/// Whether this thread is running a task of a pool job.
pub(super) fn is_in_task() -> bool {
    !TRIGGERS.get().is_cancelled.is_null()
}

/// Unwinds if this thread's work should stop. This function may read the clock, so a loop should do
/// several microseconds of work between calls.
pub fn checkpoint() {
    let Triggers { poller, is_cancelled } = TRIGGERS.get();
    // SAFETY: each pointer is null, or its scope is further up this thread's stack.
    let (poller, is_cancelled) = unsafe { (poller.as_ref(), is_cancelled.as_ref()) };
    if is_cancelled.is_some_and(|flag| flag.load(Relaxed)) || poller.is_some_and(Poller::poll) {
        stop();
    }
}

/// Unwinds to [`interruptible`], without the message that a panic prints.
#[cold]
pub(super) fn stop() -> ! {
    resume_unwind(Box::new(Stopped))
}

/// Whether an unwind came from [`stop`], rather than from a panic.
pub(super) fn is_stop(payload: &(dyn Any + Send)) -> bool {
    payload.is::<Stopped>()
}

impl Poller<'_> {
    fn poll(&self) -> bool {
        let now = Instant::now();
        let since = self.since.get().unwrap_or(now);
        let is_due = now.duration_since(since) >= POLL_PERIOD;
        // The callback may itself call raddle. Clear the triggers, so that such a call does not
        // unwind through the callback.
        let should_stop = is_due && with_triggers(|_| Triggers::NONE, self.should_stop);
        self.since.set(Some(if is_due { Instant::now() } else { since }));
        should_stop
    }
}
