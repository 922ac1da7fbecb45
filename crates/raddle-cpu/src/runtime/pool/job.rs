//! The tasks of one parallel call.
//!
//! Each thread starts with its own range of tasks, so repeated calls find their data in the same
//! core's cache, and claiming a task touches no line that other threads use. A thread that finishes
//! its range steals tasks from the other ranges.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::runtime::interrupt::{self, checkpoint};

/// A task that panics or is interrupted cancels its job: unclaimed tasks are dropped, and running
/// tasks stop at their next [`checkpoint`].
pub struct Job<'a> {
    body: &'a (dyn Fn(usize) + Sync),
    ranges: Vec<TaskRange>,
    is_cancelled: AtomicBool,
    panicked: AtomicBool,
}

/// The tasks that one thread starts with. The alignment is two cache lines, because processors
/// prefetch lines in pairs.
#[repr(align(128))]
struct TaskRange {
    next: AtomicUsize,
    end: usize,
}

impl TaskRange {
    fn claim(&self) -> Option<usize> {
        self.next.fetch_update(Relaxed, Relaxed, |next| (next < self.end).then_some(next + 1)).ok()
    }
}

impl<'a> Job<'a> {
    pub fn new(tasks: usize, threads: usize, body: &'a (dyn Fn(usize) + Sync)) -> Self {
        let ranges = (0..threads).map(|nth| TaskRange {
            next: AtomicUsize::new(nth * tasks / threads),
            end: (nth + 1) * tasks / threads,
        });
        let (is_cancelled, panicked) = Default::default();
        Self { body, ranges: ranges.collect(), is_cancelled, panicked }
    }

    /// The number of workers that the job can use, besides its caller.
    pub fn helpers(&self) -> usize {
        self.ranges.len() - 1
    }

    /// Runs tasks as thread number `thread`, and never unwinds. Returns true when no task is left
    /// to start, or false as soon as `should_leave` is true after a task.
    pub fn run_tasks(&self, thread: usize, mut should_leave: impl FnMut() -> bool) -> bool {
        let (earlier, own_and_later) = self.ranges.split_at(thread % self.ranges.len());
        let mut is_drained = true;
        let tasks = || {
            for range in own_and_later.iter().chain(earlier) {
                while let Some(task) = range.claim() {
                    checkpoint();
                    (self.body)(task);
                    if should_leave() {
                        is_drained = false;
                        return;
                    }
                }
            }
        };
        let cancellable = || interrupt::cancellable(&self.is_cancelled, tasks);
        if let Err(payload) = catch_unwind(AssertUnwindSafe(cancellable)) {
            self.panicked.fetch_or(!interrupt::is_stop(&*payload), Relaxed);
            self.cancel();
        }
        is_drained
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Unwinds if a task panicked or was interrupted.
    pub fn finish(self) {
        assert!(!self.panicked.into_inner(), "a kernel panicked on the thread pool");
        if self.is_cancelled.into_inner() {
            interrupt::stop();
        }
    }
}
