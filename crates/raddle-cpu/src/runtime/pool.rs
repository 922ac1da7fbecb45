//! The thread pool. The caller works too and waits only for tasks that were claimed, so a worker
//! that is slow to wake delays nothing.
//!
//! Each thread starts on a share of its own, so that call after call finds its data in that core's
//! cache. It then helps with the others.
//!
//! A task that panics or is interrupted cancels its job: unclaimed tasks are dropped, running ones
//! stop at their next [`checkpoint`], and the caller unwinds once no thread is using the job.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock, TryLockError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::interrupt::{self, checkpoint};
use crate::num_threads;

/// Work that moves fewer bytes than this is over before a second thread can help.
pub const PARALLEL_BYTES: usize = 512 << 10;
/// Bounds on the bytes that one task moves: enough to repay claiming it, few enough to balance.
const TASK_BYTES: Range<usize> = 128 << 10..4 << 20;
const TASKS_PER_THREAD: usize = 16;
/// How long an idle worker stays awake. Calls often come in runs, and waking takes about this long.
const SPIN: Duration = Duration::from_micros(100);

/// Cuts `0..count` into ranges and runs `body` on each, in parallel if that is worth it.
///
/// `bytes_each` is the memory traffic of one item, or the equivalent of its other costs. Where the
/// cuts fall depends on the thread count, so results must not.
#[inline]
pub fn for_ranges(count: usize, bytes_each: usize, body: impl Fn(Range<usize>) + Sync) {
    for_ranges_watched(count, bytes_each, body, &|| {});
}

/// As [`for_ranges`], until a range fails. The failure may be any range's.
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

/// Whether `body` gives true for every range. Some are skipped once it has not.
#[inline]
pub fn all_ranges(
    count: usize,
    bytes_each: usize,
    body: impl Fn(Range<usize>) -> bool + Sync,
) -> bool {
    try_ranges(count, bytes_each, |range| body(range).then_some(()).ok_or(())).is_ok()
}

/// As [`for_ranges`], and calls `watch` again and again while it waits long for other threads.
#[inline]
pub fn for_ranges_watched(
    count: usize,
    bytes_each: usize,
    body: impl Fn(Range<usize>) + Sync,
    watch: &dyn Fn(),
) {
    if count.saturating_mul(bytes_each) < PARALLEL_BYTES {
        body(0..count);
    } else {
        for_ranges_in_parallel(count, bytes_each, &body, watch);
    }
}

fn for_ranges_in_parallel(
    count: usize,
    bytes_each: usize,
    body: &(dyn Fn(Range<usize>) + Sync),
    watch: &dyn Fn(),
) {
    let share = count.saturating_mul(bytes_each) / (num_threads() * TASKS_PER_THREAD);
    let mut grain = (share.clamp(TASK_BYTES.start, TASK_BYTES.end) / bytes_each).max(1);
    if grain > 256 {
        // Tasks then begin on whole cache lines and vectors.
        grain -= grain % 64;
    }
    run_watched(
        count.div_ceil(grain),
        &|task| body(task * grain..count.min((task + 1) * grain)),
        watch,
    );
}

/// Runs `body` for each of `0..tasks`. A call that finds the pool busy does the work itself.
pub fn run(tasks: usize, body: &(dyn Fn(usize) + Sync)) {
    run_watched(tasks, body, &|| {});
}

fn run_watched(tasks: usize, body: &(dyn Fn(usize) + Sync), watch: &dyn Fn()) {
    let helpers = num_threads().min(tasks).saturating_sub(1);
    if helpers > 0 {
        let pool = Pool::current();
        if let Some(mut workers) = pool.try_reserve() {
            pool.hire(&mut workers, helpers);
            let shares = (0..=helpers).map(|nth| Share {
                next: AtomicUsize::new(nth * tasks / (helpers + 1)),
                end: (nth + 1) * tasks / (helpers + 1),
            });
            let job = Job {
                body,
                shares: shares.collect(),
                is_cancelled: AtomicBool::new(false),
                panicked: AtomicBool::new(false),
            };
            pool.execute(&job, &workers[..helpers.min(workers.len())], watch);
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

/// Waits for another task of the same job. It unwinds if the job is cancelled meanwhile.
pub fn wait_for_task(is_done: impl Fn() -> bool) {
    wait_until(is_done, &checkpoint);
}

/// Waits for another thread that is at work, and calls `watch` again and again if that takes long.
fn wait_until(is_done: impl Fn() -> bool, watch: &dyn Fn()) {
    let mut spins = 0_u32;
    while !is_done() {
        spins = spins.saturating_add(1);
        if spins < 2000 {
            std::hint::spin_loop()
        } else {
            watch();
            thread::yield_now()
        }
    }
}

struct Job<'a> {
    body: &'a (dyn Fn(usize) + Sync),
    shares: Vec<Share>,
    is_cancelled: AtomicBool,
    panicked: AtomicBool,
}

#[repr(align(64))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

impl Job<'_> {
    /// A task for a thread that has claimed one.
    fn take(&self, thread: usize) -> usize {
        let (earlier, own_and_later) = self.shares.split_at(thread % self.shares.len());
        let take = |share: &Share| {
            share
                .next
                .fetch_update(Relaxed, Relaxed, |next| (next < share.end).then_some(next + 1))
                .ok()
        };
        own_and_later.iter().chain(earlier).find_map(take).expect("there is a task for each claim")
    }
}

#[derive(Default)]
struct Pool {
    /// Held by the one caller whose job is running.
    workers: Mutex<Vec<Thread>>,
    job: AtomicPtr<()>,
    unclaimed: AtomicUsize,
    unfinished: AtomicUsize,
    /// Workers numbered below this may join the job.
    invited: AtomicUsize,
}

/// Keeps a caller that unwinds from freeing its job while workers still use it.
struct RunningJob<'a> {
    pool: &'a Pool,
    job: &'a Job<'a>,
}

impl Drop for RunningJob<'_> {
    fn drop(&mut self) {
        if !self.pool.is_finished() {
            self.pool.cancel(self.job);
            wait_until(|| self.pool.is_finished(), &|| {});
        }
    }
}

static POOL: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());

/// A forked child has none of the workers, so it abandons their pool and makes its own.
extern "C" fn forget_pool() {
    POOL.store(std::ptr::null_mut(), Relaxed);
}

impl Pool {
    fn current() -> &'static Self {
        static HANDLES_FORK: AtomicBool = AtomicBool::new(false);
        if POOL.load(Acquire).is_null() {
            if !HANDLES_FORK.load(Acquire) {
                // SAFETY: the handler only stores to an atomic, which is allowed after a fork.
                unsafe { libc::pthread_atfork(None, None, Some(forget_pool)) };
                HANDLES_FORK.store(true, Release);
            }
            // Whoever loses a race here leaks a few bytes.
            let fresh = Box::into_raw(Box::default());
            let _ = POOL.compare_exchange(std::ptr::null_mut(), fresh, AcqRel, Acquire);
        }
        // SAFETY: it was just set, only a fork clears it, and pools are never freed.
        unsafe { &*POOL.load(Acquire) }
    }

    /// The workers, unless another caller has them. Unwinding leaves the list valid, so a poisoned
    /// lock is as good as any.
    fn try_reserve(&self) -> Option<MutexGuard<'_, Vec<Thread>>> {
        match self.workers.try_lock() {
            Ok(workers) => Some(workers),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    fn hire(&'static self, workers: &mut Vec<Thread>, wanted: usize) {
        for number in workers.len()..wanted {
            let builder = thread::Builder::new().name(format!("raddle-{number}"));
            // If the system refuses a thread, the others do its share.
            let Ok(handle) = builder.spawn(move || self.serve(number)) else { break };
            workers.push(handle.thread().clone());
        }
    }

    fn execute(&self, job: &Job<'_>, helpers: &[Thread], watch: &dyn Fn()) {
        self.job.store(std::ptr::from_ref(job).cast_mut().cast(), Relaxed);
        self.invited.store(helpers.len(), Relaxed);
        let tasks = job.shares.last().map_or(0, |share| share.end);
        self.unfinished.store(tasks, Relaxed);
        let _running = RunningJob { pool: self, job };
        self.unclaimed.store(tasks, SeqCst);
        helpers.iter().for_each(Thread::unpark);
        while self.do_one_task(0) {}
        wait_until(|| self.is_finished(), &|| {
            watch();
            checkpoint();
        });
    }

    fn is_finished(&self) -> bool {
        self.unfinished.load(Acquire) == 0
    }

    /// Drops the unclaimed tasks of the running job, and asks the claimed ones to stop.
    fn cancel(&self, job: &Job<'_>) {
        job.is_cancelled.store(true, Relaxed);
        self.unfinished.fetch_sub(self.unclaimed.swap(0, AcqRel), Release);
    }

    fn do_one_task(&self, thread: usize) -> bool {
        if self.unclaimed.fetch_update(AcqRel, Relaxed, |left| left.checked_sub(1)).is_err() {
            return false;
        }
        // SAFETY: we claimed a task, so `execute` keeps its job alive until we finish it.
        let job = unsafe { &*self.job.load(Relaxed).cast::<Job<'_>>() };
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

    fn serve(&self, number: usize) {
        loop {
            let mut idle_since = Instant::now();
            while idle_since.elapsed() < SPIN {
                if self.unclaimed.load(Acquire) != 0
                    && number < self.invited.load(Relaxed)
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
