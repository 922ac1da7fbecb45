//! Runs machine code that was compiled from a Python kernel. It handles a *gang* of neighbouring
//! work-items at a time, as SIMD lanes.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use raddle_core::{Error, Result};
use raddle_math::Loop;

use crate::runtime::interrupt::uninterrupted;
use crate::runtime::{Ptr, memory, pool};

/// How often a launch asks whether it should stop.
const WATCH_PERIOD: Duration = Duration::from_millis(20);
/// The turns of a kernel's loops between two polls.
const POLL_TURNS: i64 = 1 << 14;
/// The most work, in the pool's units, that is handed to it at once.
const WAVE_COST: usize = 1 << 32;

const DONE: i32 = 0;
const STOPPED: i32 = -1;

/// What the code is called with, besides the launch's numbers. `_kernel/llvm.py` has the same slots.
#[repr(C)]
struct Work<'a> {
    /// The work-items from `start` to `end` of a row: in the whole launch, or in their group.
    start: usize,
    end: usize,
    row: [usize; 2],
    group: [usize; 3],
    /// The barrier to go on from, or 0.
    resume: i64,
    /// The gang's own memory, and its group's.
    state: *mut u8,
    shared: *mut u8,
    math: *const Option<Loop>,
    /// Called when the countdown ends. It says whether to stop.
    poll: extern "C" fn(&mut Self) -> i32,
    countdown: i64,
    /// The index that failed, and the length of its axis.
    fault: [i64; 2],
    watch: &'a Watch<'a>,
    task: usize,
}

/// It gives `DONE`, `STOPPED`, the number of a barrier, or -2 less the number of a failed check.
type Entry = unsafe extern "C" fn(numbers: *const i64, work: &mut Work<'_>) -> i32;

/// What the compiler says of its code.
#[derive(Clone, Copy, Debug)]
pub struct NativeCode {
    /// The address of its entry point.
    pub entry: usize,
    /// The work-items in a gang.
    pub lanes: usize,
    /// The memory of each gang.
    pub state_bytes: usize,
    /// The memory of each group.
    pub shared_bytes: usize,
    /// A guess at the operations of one work-item.
    pub cost: usize,
}

/// Compiled code, and the math functions that it may call.
pub struct NativeKernel {
    code: NativeCode,
    math: Vec<Option<Loop>>,
}

/// A failed check: its number, the index, and the length of the axis.
pub type Fault = [i64; 3];

struct Watch<'a> {
    is_interrupted: &'a (dyn Fn() -> bool + Sync),
    caller: ThreadId,
    /// When the caller first looked, and how many periods it has asked in since.
    started: OnceLock<Instant>,
    periods: AtomicUsize,
    stops: AtomicBool,
    /// Tasks after one that failed are abandoned, and those before it go on, so the failure that is
    /// reported never depends on the threads.
    failed_task: AtomicUsize,
    failure: Mutex<Option<(usize, Result<Fault>)>>,
}

impl Watch<'_> {
    fn should_stop(&self, task: usize) -> bool {
        self.stops.load(Relaxed) || self.failed_task.load(Relaxed) < task
    }

    /// Only the thread that launched may ask.
    fn look(&self) {
        if thread::current().id() == self.caller && !self.stops.load(Relaxed) {
            let periods =
                self.started.get_or_init(Instant::now).elapsed().div_duration_f64(WATCH_PERIOD)
                    as usize;
            if self.periods.swap(periods, Relaxed) < periods && (self.is_interrupted)() {
                self.stops.store(true, Relaxed);
            }
        }
    }

    fn fail(&self, task: usize, failure: Result<Fault>) {
        self.failed_task.fetch_min(task, Relaxed);
        let mut first = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        if first.as_ref().is_none_or(|(earlier, _)| task < *earlier) {
            *first = Some((task, failure));
        }
    }
}

extern "C" fn poll(work: &mut Work<'_>) -> i32 {
    work.countdown = POLL_TURNS;
    work.watch.look();
    work.watch.should_stop(work.task).into()
}

impl NativeKernel {
    /// Pairs the code with the math of the SIMD level in use.
    pub fn new(code: NativeCode) -> Self {
        Self { code, math: super::operation_loops::table() }
    }

    /// Runs every work-item, group by group if `in_groups`. It ends early if a check fails or
    /// `is_interrupted`, which only this thread calls.
    ///
    /// # Safety
    /// `numbers` must start with the groups and the group size, whose product is at most
    /// `isize::MAX`, and go on with the arguments that the code was compiled for.
    pub unsafe fn launch(
        &self,
        numbers: &[i64],
        in_groups: bool,
        is_interrupted: &(dyn Fn() -> bool + Sync),
    ) -> Result<Option<Fault>> {
        let [groups, size]: [[usize; 3]; 2] =
            [0, 3].map(|first| [0, 1, 2].map(|d| numbers[first + d] as usize));
        let [width, height, depth] = [0, 1, 2].map(|d| groups[d] * size[d]);
        let NativeCode { lanes, cost, .. } = self.code;
        let (units, cost) = match in_groups {
            true => (groups.iter().product(), cost.saturating_mul(size.iter().product())),
            false => (width.div_ceil(lanes) * height * depth, cost.saturating_mul(lanes)),
        };
        let watch = Watch {
            is_interrupted,
            caller: thread::current().id(),
            started: OnceLock::new(),
            periods: AtomicUsize::new(0),
            stops: AtomicBool::new(false),
            failed_task: AtomicUsize::new(usize::MAX),
            failure: Mutex::new(None),
        };
        let wave = (WAVE_COST / cost.max(1)).max(1 << 12);
        for first in (0..units).step_by(wave).take_while(|&first| !watch.should_stop(first)) {
            let task = |some: Range<usize>| {
                let some = first + some.start..first + some.end;
                if watch.should_stop(some.start) {
                    return;
                }
                // SAFETY: the caller's promise.
                let outcome = unsafe {
                    self.run_task(numbers, in_groups, [groups, size], some.clone(), &watch)
                };
                outcome.transpose().into_iter().for_each(|failure| watch.fail(some.start, failure));
                if some.len() < units {
                    watch.look();
                }
            };
            // The watch alone stops a launch, so that the caller still gets its outcome.
            uninterrupted(|| {
                let count = wave.min(units - first);
                pool::for_ranges_watched(count, cost.max(1), task, &|| watch.look())
            });
        }
        let failure = watch.failure.into_inner().unwrap_or_else(PoisonError::into_inner);
        failure.map(|(_, failure)| failure).transpose()
    }

    /// `units` are groups, or else gangs.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch). `groups` and `size` must be those at the start of
    /// `numbers`, and `units` must be part of that launch.
    unsafe fn run_task(
        &self,
        numbers: &[i64],
        in_groups: bool,
        [groups, size]: [[usize; 3]; 2],
        units: Range<usize>,
        watch: &Watch<'_>,
    ) -> Result<Option<Fault>, Error> {
        let NativeCode { entry, lanes, state_bytes, shared_bytes, .. } = self.code;
        let per_row = if in_groups { size[0] } else { groups[0] * size[0] }.div_ceil(lanes);
        let gangs = if in_groups { per_row * size[1] * size[2] } else { 1 };
        let bytes = shared_bytes + gangs * state_bytes;
        let scratch = (bytes > 0).then(|| memory::allocate(bytes, true)).transpose()?;
        let shared = scratch.as_ref().map_or(Ptr::NULL, Ptr::start);
        let mut work = Work {
            start: 0,
            end: size[0],
            row: [0; 2],
            group: [0; 3],
            resume: 0,
            state: shared.add(shared_bytes).raw(),
            shared: shared.raw(),
            math: self.math.as_ptr(),
            poll,
            countdown: POLL_TURNS,
            fault: [0; 2],
            watch,
            task: units.start,
        };
        // SAFETY: the caller vouches for the code.
        let entry = unsafe { std::mem::transmute::<usize, Entry>(entry) };
        let run = |work: &mut Work<'_>| {
            // SAFETY: the caller's promise, and the work has the memory that the code asked for.
            match unsafe { entry(numbers.as_ptr(), work) } {
                STOPPED => Err(None),
                check @ ..STOPPED => {
                    Err(Some([-2 - i64::from(check), work.fault[0], work.fault[1]]))
                }
                reached => Ok(reached),
            }
        };

        if !in_groups {
            let (width, height, mut gang) = (groups[0] * size[0], groups[1] * size[1], units.start);
            let (mut first, mut row) =
                (gang % per_row, [gang / per_row % height, gang / per_row / height]);
            while gang < units.end {
                let count = (per_row - first).min(units.end - gang);
                (work.start, work.end, work.row) =
                    (first * lanes, width.min((first + count) * lanes), row);
                if let Err(fault) = run(&mut work) {
                    return Ok(fault);
                }
                (gang, first) = (gang + count, 0);
                row = if row[0] + 1 < height { [row[0] + 1, row[1]] } else { [0, row[1] + 1] };
            }
            return Ok(None);
        }

        // Each round takes every gang that has not returned to its next barrier.
        let place = |gang: usize| {
            (
                gang,
                gang % per_row * lanes,
                [gang / per_row % size[1], gang / per_row / size[1]],
                DONE,
            )
        };
        let (all, mut waiting): (Vec<_>, Vec<_>) = ((0..gangs).map(place).collect(), Vec::new());
        for group in units {
            work.group =
                [group % groups[0], group / groups[0] % groups[1], group / groups[0] / groups[1]];
            waiting.extend_from_slice(&all);
            while !waiting.is_empty() {
                for (gang, start, row, barrier) in &mut waiting {
                    (work.start, work.row, work.resume) = (*start, *row, (*barrier).into());
                    work.state = shared.add(shared_bytes + *gang * state_bytes).raw();
                    match run(&mut work) {
                        Ok(reached) => *barrier = reached,
                        Err(fault) => return Ok(fault),
                    }
                }
                waiting.retain(|&(.., barrier)| barrier != DONE);
            }
        }
        Ok(None)
    }
}
