//! Runs a loop on the thread pool. The calling thread also runs tasks.
//!
//! Tasks must not wait for each other, because any number of threads, from one up, may run them. A
//! parallel call inside a task runs on that task's thread.

mod job;
mod recording;
mod workers;

use std::ops::Range;
use std::sync::OnceLock;

pub use recording::record_tasks;

use self::job::Job;
use self::workers::ThreadPool;
use super::interrupt::{self, checkpoint};
use crate::num_threads;
pub use crate::tuning::pool::PARALLEL_BYTES;
use crate::tuning::pool::{TASK_BYTES, TASKS_PER_THREAD};

/// Splits `0..count` into ranges and runs `body` on each, in parallel if the work is large enough.
///
/// `bytes_each` is the cost of one item, expressed as bytes of memory traffic. The split depends on
/// the thread count, so results must not depend on the split.
#[inline]
pub fn for_ranges(count: usize, bytes_each: usize, body: impl Fn(Range<usize>) + Sync) {
    for_ranges_polling(count, bytes_each, body, &|| {});
}

/// Like [`for_ranges`], but stops after `body` returns an error. If several ranges fail, any one of
/// their errors is returned.
#[inline]
pub fn try_ranges<E: Send + Sync>(
    count: usize,
    bytes_each: usize,
    body: impl Fn(Range<usize>) -> Result<(), E> + Sync,
) -> Result<(), E> {
    if count.saturating_mul(bytes_each) < PARALLEL_BYTES {
        return body(0..count);
    }
    let failure = OnceLock::new();
    for_ranges(count, bytes_each, |range| {
        if failure.get().is_none()
            && let Err(error) = body(range)
        {
            let _ = failure.set(error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// Returns whether `body` is true for every range. Remaining ranges may be skipped after the first
/// false.
#[inline]
pub fn all_ranges(
    count: usize,
    bytes_each: usize,
    body: impl Fn(Range<usize>) -> bool + Sync,
) -> bool {
    try_ranges(count, bytes_each, |range| body(range).then_some(()).ok_or(())).is_ok()
}

/// Like [`for_ranges`], but the calling thread calls `poll` repeatedly during a long wait for the
/// workers.
#[inline]
pub fn for_ranges_polling(
    count: usize,
    bytes_each: usize,
    body: impl Fn(Range<usize>) + Sync,
    poll: &dyn Fn(),
) {
    if count.saturating_mul(bytes_each) < PARALLEL_BYTES {
        body(0..count);
    } else {
        for_ranges_in_parallel(count, bytes_each, &body, poll);
    }
}

fn for_ranges_in_parallel(
    count: usize,
    bytes_each: usize,
    body: &(dyn Fn(Range<usize>) + Sync),
    poll: &dyn Fn(),
) {
    let share = count.saturating_mul(bytes_each) / (num_threads() * TASKS_PER_THREAD);
    let mut grain = (share.clamp(TASK_BYTES.start, TASK_BYTES.end) / bytes_each).max(1);
    if grain > 256 {
        // Round down so that tasks begin on cache-line and vector boundaries.
        grain -= grain % 64;
    }
    run_polling(
        count.div_ceil(grain),
        &|task| body(task * grain..count.min((task + 1) * grain)),
        poll,
    );
}

/// Runs `body` for each index in `0..tasks`.
pub fn run(tasks: usize, body: &(dyn Fn(usize) + Sync)) {
    run_polling(tasks, body, &|| {});
}

fn run_polling(tasks: usize, body: &(dyn Fn(usize) + Sync), poll: &dyn Fn()) {
    let threads = num_threads().min(tasks);
    if threads <= 1 || interrupt::is_in_task() {
        for task in 0..tasks {
            if task > 0 {
                checkpoint();
            }
            body(task);
        }
    } else if recording::is_recording() {
        recording::run(tasks, body);
    } else {
        let job = Job::new(tasks, threads, body);
        ThreadPool::current().execute(&job, poll);
        job.finish();
    }
}

#[cfg(test)]
mod tests;
