//! The thread pool. The calling thread also runs tasks, and waits only for tasks that a worker has
//! claimed, so a worker that wakes slowly delays nothing.
//!
//! Each thread starts with its own range of tasks, so repeated calls find their data in the same
//! core's cache. A thread that finishes its range steals tasks from the other ranges.
//!
//! A task that panics or is interrupted cancels its job: unclaimed tasks are dropped, running tasks
//! stop at their next [`checkpoint`], and the caller unwinds once no thread is using the job.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock, TryLockError};
use std::thread::{self, Thread};
use std::time::Instant;

use super::interrupt::{self, checkpoint};
use crate::num_threads;
pub use crate::tuning::pool::PARALLEL_BYTES;
use crate::tuning::pool::{SPIN, TASK_BYTES, TASKS_PER_THREAD};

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

/// Runs `body` for each index in `0..tasks`. If another caller is using the pool, this thread runs
/// all the tasks itself.
pub fn run(tasks: usize, body: &(dyn Fn(usize) + Sync)) {
    run_polling(tasks, body, &|| {});
}

fn run_polling(tasks: usize, body: &(dyn Fn(usize) + Sync), poll: &dyn Fn()) {
    let helpers = num_threads().min(tasks).saturating_sub(1);
    if helpers > 0 {
        let pool = ThreadPool::current();
        if let Some(mut workers) = pool.try_reserve() {
            pool.spawn_workers(&mut workers, helpers);
            let ranges = (0..=helpers).map(|nth| TaskRange {
                next: AtomicUsize::new(nth * tasks / (helpers + 1)),
                end: (nth + 1) * tasks / (helpers + 1),
            });
            let job = PoolJob {
                body,
                ranges: ranges.collect(),
                is_cancelled: AtomicBool::new(false),
                panicked: AtomicBool::new(false),
            };
            pool.execute(&job, &workers[..helpers.min(workers.len())], poll);
            drop(workers);
            assert!(!job.panicked.into_inner(), "a kernel panicked on the thread pool");
            if job.is_cancelled.into_inner() {
                interrupt::stop();
            }
            return;
        }
    }
    for task in 0..tasks {
        if task > 0 {
            checkpoint();
        }
        body(task);
    }
}

/// Waits until `is_done`, which another task of the same job must make true. Unwinds if the job is
/// cancelled during the wait.
pub fn wait_for_task(is_done: impl Fn() -> bool) {
    wait_until(is_done, &checkpoint);
}

/// Spins until `is_done`. After a short time, each further iteration calls `poll` and yields the
/// core.
fn wait_until(is_done: impl Fn() -> bool, poll: &dyn Fn()) {
    let mut spins = 0_u32;
    while !is_done() {
        spins = spins.saturating_add(1);
        if spins < 2000 {
            std::hint::spin_loop()
        } else {
            poll();
            thread::yield_now()
        }
    }
}

/// The tasks of one parallel call, and its cancellation state.
struct PoolJob<'a> {
    body: &'a (dyn Fn(usize) + Sync),
    ranges: Vec<TaskRange>,
    is_cancelled: AtomicBool,
    panicked: AtomicBool,
}

/// The tasks that one thread starts with. The alignment keeps each counter in its own cache line.
#[repr(align(64))]
struct TaskRange {
    next: AtomicUsize,
    end: usize,
}

impl PoolJob<'_> {
    /// Returns the index of a task that has not started, preferring the thread's own range. The
    /// thread must already have claimed a task by decrementing `unclaimed`.
    fn take(&self, thread: usize) -> usize {
        let (earlier, own_and_later) = self.ranges.split_at(thread % self.ranges.len());
        let take = |share: &TaskRange| {
            share
                .next
                .fetch_update(Relaxed, Relaxed, |next| (next < share.end).then_some(next + 1))
                .ok()
        };
        own_and_later.iter().chain(earlier).find_map(take).expect("there is a task for each claim")
    }
}

#[derive(Default)]
struct ThreadPool {
    /// The worker threads. The caller whose job is running holds this lock.
    workers: Mutex<Vec<Thread>>,
    job: AtomicPtr<()>,
    unclaimed: AtomicUsize,
    unfinished: AtomicUsize,
    /// Only workers whose index is below this number take part in the current job.
    active_workers: AtomicUsize,
}

/// Stops an unwinding caller from freeing its job while workers are still using the job.
struct JobGuard<'a> {
    pool: &'a ThreadPool,
    job: &'a PoolJob<'a>,
}

impl Drop for JobGuard<'_> {
    fn drop(&mut self) {
        if !self.pool.is_finished() {
            self.pool.cancel(self.job);
            wait_until(|| self.pool.is_finished(), &|| {});
        }
    }
}

static POOL: AtomicPtr<ThreadPool> = AtomicPtr::new(std::ptr::null_mut());

/// A forked child inherits no worker threads, so it abandons the parent's pool and creates a new
/// one on demand.
extern "C" fn forget_pool() {
    POOL.store(std::ptr::null_mut(), Relaxed);
}

impl ThreadPool {
    fn current() -> &'static Self {
        static HANDLES_FORK: AtomicBool = AtomicBool::new(false);
        if POOL.load(Acquire).is_null() {
            if !HANDLES_FORK.load(Acquire) {
                // SAFETY: the handler only stores to an atomic, which is allowed after a fork.
                unsafe { libc::pthread_atfork(None, None, Some(forget_pool)) };
                HANDLES_FORK.store(true, Release);
            }
            // A thread that loses this race leaks its unused pool, which is a few bytes.
            let fresh = Box::into_raw(Box::default());
            let _ = POOL.compare_exchange(std::ptr::null_mut(), fresh, AcqRel, Acquire);
        }
        // SAFETY: `POOL` is non-null here, because only a fork clears it, and pools are never
        // freed.
        unsafe { &*POOL.load(Acquire) }
    }

    /// Locks the workers, or returns `None` if another caller is using them. Lock poisoning is
    /// ignored, because unwinding leaves the list valid.
    fn try_reserve(&self) -> Option<MutexGuard<'_, Vec<Thread>>> {
        match self.workers.try_lock() {
            Ok(workers) => Some(workers),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    fn spawn_workers(&'static self, workers: &mut Vec<Thread>, wanted: usize) {
        for number in workers.len()..wanted {
            let builder = thread::Builder::new().name(format!("raddle-{number}"));
            // If a thread cannot be started, the other threads steal its tasks.
            let Ok(handle) = builder.spawn(move || self.run_worker(number)) else { break };
            workers.push(handle.thread().clone());
        }
    }

    fn execute(&self, job: &PoolJob<'_>, helpers: &[Thread], poll: &dyn Fn()) {
        self.job.store(std::ptr::from_ref(job).cast_mut().cast(), Relaxed);
        self.active_workers.store(helpers.len(), Relaxed);
        let tasks = job.ranges.last().map_or(0, |share| share.end);
        self.unfinished.store(tasks, Relaxed);
        let _running = JobGuard { pool: self, job };
        self.unclaimed.store(tasks, SeqCst);
        helpers.iter().for_each(Thread::unpark);
        while self.do_one_task(0) {}
        wait_until(|| self.is_finished(), &|| {
            poll();
            checkpoint();
        });
    }

    fn is_finished(&self) -> bool {
        self.unfinished.load(Acquire) == 0
    }

    /// Drops the running job's unclaimed tasks, and signals its running tasks to stop.
    fn cancel(&self, job: &PoolJob<'_>) {
        job.is_cancelled.store(true, Relaxed);
        self.unfinished.fetch_sub(self.unclaimed.swap(0, AcqRel), Release);
    }

    fn do_one_task(&self, thread: usize) -> bool {
        if self.unclaimed.fetch_update(AcqRel, Relaxed, |left| left.checked_sub(1)).is_err() {
            return false;
        }
        // SAFETY: this thread has claimed a task, so `execute` keeps the job alive until that task
        // finishes.
        let job = unsafe { &*self.job.load(Relaxed).cast::<PoolJob<'_>>() };
        let task = || {
            checkpoint();
            (job.body)(job.take(thread))
        };
        let outcome =
            catch_unwind(AssertUnwindSafe(|| interrupt::cancellable(&job.is_cancelled, task)));
        if let Err(payload) = outcome {
            job.panicked.fetch_or(!interrupt::is_stop(&*payload), Relaxed);
            self.cancel(job);
        }
        self.unfinished.fetch_sub(1, Release);
        true
    }

    fn run_worker(&self, number: usize) {
        loop {
            let mut idle_since = Instant::now();
            while idle_since.elapsed() < SPIN {
                if self.unclaimed.load(Acquire) != 0
                    && number < self.active_workers.load(Relaxed)
                    && self.do_one_task(number + 1)
                {
                    idle_since = Instant::now();
                } else {
                    std::hint::spin_loop();
                }
            }
            thread::park();
        }
    }
}

#[cfg(test)]
mod tests;
