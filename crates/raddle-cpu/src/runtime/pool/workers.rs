//! The worker threads, and the slots in which callers offer them jobs.
//!
//! Several callers may each have a job open. The workers divide themselves evenly among those jobs,
//! and choose again whenever one opens or closes. A caller waits only for the workers that have
//! joined its job, so a worker that wakes slowly delays nothing.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::Instant;

use super::job::Job;
use crate::runtime::interrupt::checkpoint;
use crate::runtime::scratch;
use crate::runtime::settings::{MAX_THREADS, cores, num_threads};
use crate::tuning::pool::{CALLER_NAP, CALLER_SPIN, IDLE_BEFORE_FREEING, SPIN, WAKE_FAN_OUT};

/// The most jobs that run at once, which is the number of bits in a mask of slots.
const SLOTS: usize = u64::BITS as usize;
/// The bit of [`Slot::state`] that lets workers join.
const OPEN: usize = 1 << (usize::BITS - 1);

/// The alignment is two cache lines, because processors prefetch lines in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

#[derive(Default)]
struct Slot {
    /// [`OPEN`], plus the number of workers that have joined the job and not left it.
    state: AtomicUsize,
    job: AtomicPtr<()>,
}

/// What idle workers watch. It changes only when a job opens, closes or finishes.
#[derive(Default)]
struct Offers {
    open_slots: AtomicU64,
    /// The sum of the unfinished jobs' [`Job::helpers`]. A closed job still counts, because its last
    /// tasks keep some workers from the open jobs.
    helpers: AtomicUsize,
}

#[derive(Default)]
struct Worker {
    /// The thread that clears this flag unparks the worker, which then wakes its own children.
    is_parked: AtomicBool,
    thread: OnceLock<Thread>,
}

pub struct ThreadPool {
    offers: Padded<Offers>,
    reserved_slots: Padded<AtomicU64>,
    slots: Box<[Padded<Slot>]>,
    workers: Box<[Worker]>,
    started: AtomicUsize,
    starting: Mutex<()>,
    cores: usize,
}

static POOL: AtomicPtr<ThreadPool> = AtomicPtr::new(std::ptr::null_mut());

/// A forked child inherits no worker threads, so it abandons the parent's pool and creates a new
/// one on demand.
extern "C" fn forget_pool() {
    POOL.store(std::ptr::null_mut(), Relaxed);
}

/// A caller's slot. Dropping it stops an unwinding caller from freeing a job that workers still use.
struct Reservation<'a> {
    pool: &'a ThreadPool,
    slot: usize,
    job: &'a Job<'a>,
}

impl Reservation<'_> {
    fn is_finished(&self) -> bool {
        self.pool.slots[self.slot].0.state.load(Acquire) == 0
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if !self.is_finished() {
            self.job.cancel();
            self.pool.close(self.slot);
            wait_until(|| self.is_finished(), &|| {});
        }
        self.pool.offers.0.helpers.fetch_sub(self.job.helpers(), SeqCst);
        self.pool.reserved_slots.0.fetch_and(!(1 << self.slot), Release);
    }
}

impl ThreadPool {
    pub fn current() -> &'static Self {
        static HANDLES_FORK: AtomicBool = AtomicBool::new(false);
        if POOL.load(Acquire).is_null() {
            if !HANDLES_FORK.load(Acquire) {
                // SAFETY: the handler only stores to an atomic, which is allowed after a fork.
                unsafe { libc::pthread_atfork(None, None, Some(forget_pool)) };
                HANDLES_FORK.store(true, Release);
            }
            let fresh = Box::into_raw(Box::new(Self::new()));
            if POOL.compare_exchange(std::ptr::null_mut(), fresh, AcqRel, Acquire).is_err() {
                // SAFETY: the pointer comes from the box above, and no other thread has seen it.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
        // SAFETY: `POOL` is non-null here, because only a fork clears it, and pools in use are never
        // freed.
        unsafe { &*POOL.load(Acquire) }
    }

    fn new() -> Self {
        Self {
            offers: Padded::default(),
            reserved_slots: Padded::default(),
            slots: (0..SLOTS).map(|_| Padded::default()).collect(),
            workers: (1..MAX_THREADS).map(|_| Worker::default()).collect(),
            started: AtomicUsize::new(0),
            starting: Mutex::new(()),
            cores: cores(),
        }
    }

    /// Runs the job on this thread and on the workers, and calls `poll` during a long wait for the
    /// workers. If every slot is taken, this thread runs all the tasks.
    pub fn execute(&'static self, job: &Job<'_>, poll: &dyn Fn()) {
        let with_lowest_free = |slots: u64| Some(slots | slots.checked_add(1)?);
        let Ok(taken) = self.reserved_slots.0.fetch_update(Acquire, Relaxed, with_lowest_free)
        else {
            job.run_tasks(0, || false);
            return;
        };
        let slot = taken.trailing_ones() as usize;
        let reservation = Reservation { pool: self, slot, job };
        self.open(slot, job);
        self.start_workers();
        self.wake_children(0, self.wanted_workers());
        job.run_tasks(0, || false);
        self.close(slot);
        wait_until(|| reservation.is_finished(), &|| {
            poll();
            checkpoint();
        });
    }

    fn open(&self, slot: usize, job: &Job<'_>) {
        // The slot opens last, because a worker that joins may close it at once, which clears its
        // bit in `offers`.
        self.slots[slot].0.job.store(std::ptr::from_ref(job).cast_mut().cast(), Relaxed);
        self.offers.0.helpers.fetch_add(job.helpers(), SeqCst);
        self.offers.0.open_slots.fetch_or(1 << slot, SeqCst);
        self.slots[slot].0.state.store(OPEN, Release);
    }

    /// Stops more workers from joining. Only the job's caller, or a worker that has joined the job,
    /// may close it.
    fn close(&self, slot: usize) {
        let state = &self.slots[slot].0.state;
        if state.load(Relaxed) & OPEN != 0 && state.fetch_and(!OPEN, AcqRel) & OPEN != 0 {
            self.offers.0.open_slots.fetch_and(!(1 << slot), SeqCst);
        }
    }

    /// Only workers whose number is below this count join a job. Small jobs thus always use the
    /// same few workers, and let the others sleep.
    fn wanted_workers(&self) -> usize {
        self.offers.0.helpers.load(SeqCst).min(num_threads() - 1)
    }

    fn start_workers(&'static self) {
        let wanted = self.wanted_workers();
        if self.started.load(Relaxed) < wanted {
            let _starting = self.starting.lock().unwrap_or_else(PoisonError::into_inner);
            for number in self.started.load(Relaxed)..wanted {
                let builder = thread::Builder::new().name(format!("raddle-{number}"));
                // If a thread cannot be started, the other threads steal its tasks.
                if builder.spawn(move || self.run_worker(number)).is_err() {
                    break;
                }
                self.started.store(number + 1, Relaxed);
            }
        }
    }

    /// Wakes the workers below a node of the tree, in which a caller is node 0 and worker `n` is
    /// node `n + 1`. A worker that is already awake may be busy, so this thread wakes that worker's
    /// children itself.
    fn wake_children(&self, node: usize, wanted: usize) {
        for number in node * WAKE_FAN_OUT..wanted.min((node + 1) * WAKE_FAN_OUT) {
            let Worker { is_parked, thread } = &self.workers[number];
            if is_parked.load(SeqCst) && is_parked.swap(false, SeqCst) {
                thread.get().expect("a worker stores its handle before it parks").unpark();
            } else {
                self.wake_children(number + 1, wanted);
            }
        }
    }

    /// Joins the open job that has the fewest workers, if this worker is wanted. Returns whether it
    /// did.
    fn help(&self, number: usize) -> bool {
        let open_slots = self.offers.0.open_slots.load(Acquire);
        if open_slots == 0 || number >= self.wanted_workers() {
            return false;
        }
        let slots = open_slots.trailing_zeros() as usize..=open_slots.ilog2() as usize;
        let open = slots.filter(|slot| open_slots >> slot & 1 != 0);
        let slot = match open_slots.is_power_of_two() {
            true => open_slots.trailing_zeros() as usize,
            false => open.min_by_key(|&slot| self.slots[slot].0.state.load(Relaxed)).unwrap_or(0),
        };
        let Slot { state, job } = &self.slots[slot].0;
        let joined = |state: usize| (state & OPEN != 0).then_some(state + 1);
        if state.fetch_update(Acquire, Relaxed, joined).is_err() {
            return false;
        }
        // SAFETY: this worker has joined the job, and its caller's `Reservation` keeps the job alive
        // until every worker has left.
        let job = unsafe { &*job.load(Relaxed).cast::<Job<'_>>() };
        if job.run_tasks(number + 1, || self.offers.0.open_slots.load(Relaxed) != open_slots) {
            self.close(slot);
        }
        state.fetch_sub(1, Release);
        true
    }

    fn run_worker(&self, number: usize) {
        let Worker { is_parked, thread } = &self.workers[number];
        thread.get_or_init(thread::current);
        // A worker without a core of its own would spin on time that the others need, or that a
        // container's quota charges for.
        let spins = number + 1 < self.cores;
        loop {
            let mut idle_since = Instant::now();
            loop {
                if self.help(number) {
                    idle_since = Instant::now();
                } else if spins && idle_since.elapsed() < SPIN {
                    std::hint::spin_loop();
                } else {
                    break;
                }
            }
            // A caller opens its job before it reads the flag, so either that caller sees the flag
            // or this worker sees the job.
            is_parked.store(true, SeqCst);
            if self.offers.0.open_slots.load(SeqCst) != 0 && number < self.wanted_workers() {
                is_parked.store(false, SeqCst);
                thread::yield_now();
            }
            let parked_since = Instant::now();
            while is_parked.load(SeqCst) {
                match IDLE_BEFORE_FREEING.checked_sub(parked_since.elapsed()) {
                    Some(time_left) => thread::park_timeout(time_left),
                    None => {
                        scratch::clear();
                        thread::park();
                    }
                }
            }
            self.wake_children(number + 1, self.wanted_workers());
        }
    }
}

/// Spins until `is_done`. After a short time, each further iteration calls `poll` and gives up the
/// core.
pub fn wait_until(is_done: impl Fn() -> bool, poll: &dyn Fn()) {
    for _ in 0..2000 {
        if is_done() {
            return;
        }
        std::hint::spin_loop();
    }
    let since = Instant::now();
    while !is_done() {
        poll();
        if since.elapsed() < CALLER_SPIN { thread::yield_now() } else { thread::sleep(CALLER_NAP) }
    }
}
