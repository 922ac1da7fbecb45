//! Tracks whether a launch of compiled code has been interrupted or has failed.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use raddle_core::Result;

/// The interval between checks for an interruption.
const CHECK_PERIOD: Duration = Duration::from_millis(20);
/// The number of iterations of compiled loops between two calls of `poll`.
pub const POLL_ITERATIONS: i64 = 1 << 14;

/// What compiled code returns when `poll` has told it to stop.
pub const STOPPED: i32 = -1;

/// The shared state of one launch's tasks. `F` describes a failed check.
pub struct LaunchMonitor<'a, F> {
    is_interrupted: &'a (dyn Fn() -> bool + Sync),
    caller: ThreadId,
    /// The time of the first interruption check.
    started: OnceLock<Instant>,
    /// The number of whole periods between `started` and the latest interruption check.
    periods: AtomicUsize,
    is_stopped: AtomicBool,
    /// The lowest task that has failed. Later tasks are abandoned and earlier tasks continue, so
    /// the reported failure does not depend on thread timing.
    failed_task: AtomicUsize,
    failure: Mutex<Option<(usize, Result<F>)>>,
}

impl<'a, F> LaunchMonitor<'a, F> {
    pub fn new(is_interrupted: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self {
            is_interrupted,
            caller: thread::current().id(),
            started: OnceLock::new(),
            periods: AtomicUsize::new(0),
            is_stopped: AtomicBool::new(false),
            failed_task: AtomicUsize::new(usize::MAX),
            failure: Mutex::new(None),
        }
    }

    pub fn should_stop(&self, task: usize) -> bool {
        self.is_stopped.load(Relaxed) || self.failed_task.load(Relaxed) < task
    }

    /// Calls `is_interrupted`, at most once per period and only on the launching thread.
    pub fn check_interruption(&self) {
        if thread::current().id() == self.caller && !self.is_stopped.load(Relaxed) {
            let periods =
                self.started.get_or_init(Instant::now).elapsed().div_duration_f64(CHECK_PERIOD)
                    as usize;
            if self.periods.swap(periods, Relaxed) < periods && (self.is_interrupted)() {
                self.is_stopped.store(true, Relaxed);
            }
        }
    }

    pub fn fail(&self, task: usize, failure: Result<F>) {
        self.failed_task.fetch_min(task, Relaxed);
        let mut first = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        if first.as_ref().is_none_or(|(earlier, _)| task < *earlier) {
            *first = Some((task, failure));
        }
    }

    /// Returns the failure of the lowest task that failed.
    pub fn into_outcome(self) -> Result<Option<F>> {
        let failure = self.failure.into_inner().unwrap_or_else(PoisonError::into_inner);
        failure.map(|(_, failure)| failure).transpose()
    }
}
