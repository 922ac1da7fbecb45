//! Launches a compiled kernel on the thread pool.
//!
//! The code processes one *SIMD batch* at a time: consecutive work-items, one per lane. A kernel that
//! uses work-groups runs all the batches of one group in each call.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use raddle_core::{Result, View};
use raddle_math::Loop;

use super::monitor::{LaunchMonitor, POLL_ITERATIONS, STOPPED};
use super::private_bins::{Accumulated, PrivateBins};
use crate::runtime::interrupt::uninterrupted;
use crate::runtime::{Ptr, memory, pool};
use crate::tuning::kernels::{
    CHUNK_COST, FIRST_LAUNCH_COST, ITERATION_COST, MOST_JOINED_UNITS, MOST_TASKS_PER_THREAD,
};

/// The second argument of compiled code, which says what to run. The kernel compiler addresses
/// these fields by the offsets that [`launch_layout`] reports.
#[repr(C)]
struct KernelContext<'a> {
    /// The code runs work-items `start..end` of the row at coordinates `row`, unless the kernel
    /// uses groups.
    start: usize,
    end: usize,
    row: [usize; 2],
    /// The number of rows to run, from `row` along axis 1.
    rows: usize,
    /// The work-group to run, if the kernel uses groups.
    group: [usize; 3],
    /// The private memory of the SIMD batch, or of each batch of the work-group in turn.
    state: *mut u8,
    /// The work-group's shared memory.
    shared: *mut u8,
    math: *const Option<Loop>,
    /// The code calls this when `countdown` runs out.
    poll: extern "C" fn(&mut Self) -> i64,
    countdown: i64,
    /// After a failed bounds check: the index, and the length of its axis.
    fault: [i64; 2],
    /// A bit for each argument that is this thread's private copy, and so needs no atomics.
    private: u64,
    monitor: &'a LaunchMonitor<'a, Fault>,
    task: usize,
    /// The number of calls of `poll`.
    polls: usize,
}

/// What the tasks of one launch share.
struct Launch<'a> {
    in_groups: bool,
    groups: [usize; 3],
    size: [usize; 3],
    monitor: LaunchMonitor<'a, Fault>,
    /// The number of iterations of the kernel's loops, in the tasks that have finished.
    iterations: AtomicUsize,
}

/// The entry point of compiled code. It returns 0 when it has finished, `STOPPED`, or `-2 - n` if
/// check number `n` failed.
type Entry = unsafe extern "C" fn(numbers: *const i64, context: &mut KernelContext<'_>) -> i32;

/// The kernel compiler's description of the machine code that it generated.
#[derive(Clone, Copy, Debug)]
pub struct NativeCode {
    /// The address of the entry point.
    pub entry: usize,
    /// The number of work-items in a SIMD batch.
    pub lanes: usize,
    /// The bytes of private memory for each SIMD batch.
    pub state_bytes: usize,
    /// The bytes of shared memory for each work-group.
    pub shared_bytes: usize,
    /// An estimate of the number of operations in one work-item.
    pub cost: usize,
    /// The axis of the launch, 0 to 2, that the code treats as axis 0 and spreads over its lanes.
    pub lane_axis: usize,
}

/// Compiled code, and the math functions that it may call.
pub struct NativeKernel {
    code: NativeCode,
    math: Vec<Option<Loop>>,
    has_open_loops: bool,
    /// The cost of one unit, as the iterations of the previous launch suggest.
    counted_cost: AtomicUsize,
}

/// A failed check: the check's number, the index, and the length of the axis.
pub type Fault = [i64; 3];

/// Returns the next countdown, or 0 if the task must stop. Compiled code assumes that this accesses
/// none of the fields that the code itself accesses.
extern "C" fn poll(context: &mut KernelContext<'_>) -> i64 {
    context.polls += 1;
    context.monitor.check_interruption();
    if context.monitor.should_stop(context.task) { 0 } else { POLL_ITERATIONS }
}

/// Divides `0..units` into tasks, and runs them on the pool until the monitor stops the launch.
fn run_in_parallel(
    units: usize,
    cost: usize,
    monitor: &LaunchMonitor<'_, Fault>,
    task: &(dyn Fn(Range<usize>) + Sync),
) {
    let most_tasks = crate::num_threads() * MOST_TASKS_PER_THREAD;
    let joined = (units / most_tasks).clamp(1, MOST_JOINED_UNITS);
    let (blocks, cost) = (units.div_ceil(joined), cost.saturating_mul(joined));
    let chunk = (CHUNK_COST / cost).max(2 * most_tasks);
    for first in (0..blocks).step_by(chunk).take_while(|first| !monitor.should_stop(first * joined))
    {
        let unit = |block: usize| units.min((first + block) * joined);
        pool::for_ranges_polling(
            chunk.min(blocks - first),
            cost,
            |range| task(unit(range.start)..unit(range.end)),
            &|| monitor.check_interruption(),
        );
    }
}

impl NativeKernel {
    /// Pairs the code with the math functions of the SIMD level in use. `has_open_loops` says that
    /// the code has loops of unknown length, so that its cost is only a guess.
    pub fn new(code: NativeCode, has_open_loops: bool) -> Self {
        let counted_cost = AtomicUsize::new(if has_open_loops { FIRST_LAUNCH_COST } else { 0 });
        Self { code, math: super::operation_loops::table(), has_open_loops, counted_cost }
    }

    /// Runs every work-item, one work-group at a time if `in_groups` is set. The launch ends early
    /// if a check fails or `is_interrupted` returns true. Only the calling thread calls
    /// `is_interrupted`.
    ///
    /// # Safety
    /// `numbers` must start with the three group counts and the three group sizes, whose product
    /// must be at most `isize::MAX`. The arguments that the code was compiled for must follow.
    /// Each view of `accumulated` must be the argument that its description names.
    pub unsafe fn launch(
        &self,
        numbers: &[i64],
        in_groups: bool,
        accumulated: &[(Accumulated, &View)],
        is_interrupted: &(dyn Fn() -> bool + Sync),
    ) -> Result<Option<Fault>> {
        let swapped = (self.code.lane_axis != 0).then(|| {
            let mut swapped = numbers.to_vec();
            swapped.swap(0, self.code.lane_axis);
            swapped.swap(3, 3 + self.code.lane_axis);
            swapped
        });
        let numbers = swapped.as_deref().unwrap_or(numbers);
        let [groups, size]: [[usize; 3]; 2] =
            [0, 3].map(|first| [0, 1, 2].map(|d| numbers[first + d] as usize));
        let [width, height, depth] = [0, 1, 2].map(|d| groups[d] * size[d]);
        let NativeCode { lanes, cost, .. } = self.code;
        let (units, cost) = match in_groups {
            true => (groups.iter().product(), cost.saturating_mul(size.iter().product())),
            false => (width.div_ceil(lanes) * height * depth, cost.saturating_mul(lanes)),
        };
        let cost = cost.max(self.counted_cost.load(Relaxed)).max(1);
        let launch = Launch {
            in_groups,
            groups,
            size,
            monitor: LaunchMonitor::new(is_interrupted),
            iterations: AtomicUsize::new(0),
        };
        let monitor = &launch.monitor;
        let bins = PrivateBins::plan(accumulated, units.saturating_mul(cost));
        let task = |range: Range<usize>| {
            if monitor.should_stop(range.start) {
                return;
            }
            // SAFETY: the caller guarantees `numbers`, a private copy has the shape of the array
            // that it replaces, and `range` lies within the launch's units.
            let run = |numbers: &[i64], private| unsafe {
                self.run_task(&launch, numbers, private, range.clone())
            };
            let outcome = match &bins {
                Some(bins) => bins.with_copies(numbers, |own| run(&own.numbers, bins.arguments)),
                None => run(numbers, 0),
            };
            outcome.transpose().into_iter().for_each(|failure| monitor.fail(range.start, failure));
            if range.len() < units {
                monitor.check_interruption();
            }
        };
        // Only the monitor may stop a launch. An unwind would discard a failure that the caller
        // must receive.
        if units.saturating_mul(cost) < pool::PARALLEL_BYTES {
            uninterrupted(|| task(0..units));
        } else {
            uninterrupted(|| run_in_parallel(units, cost, monitor, &task));
        }
        if let Some(bins) = bins {
            // SAFETY: the caller guarantees that the kernel may update these arrays atomically.
            uninterrupted(|| unsafe { bins.merge() });
        }
        if self.has_open_loops {
            let total = launch.iterations.into_inner().saturating_mul(ITERATION_COST);
            self.counted_cost.store(total / units.max(1), Relaxed);
        }
        launch.monitor.into_outcome()
    }

    /// Runs one task. `units` counts work-groups if the launch runs in groups, and otherwise SIMD
    /// batches. `private` has a bit for each argument that no other thread accesses.
    ///
    /// # Safety
    /// The requirements of [`launch`](Self::launch) apply. The launch's shape must be the one at
    /// the start of `numbers`, and `units` must be part of that launch.
    unsafe fn run_task(
        &self,
        launch: &Launch<'_>,
        numbers: &[i64],
        private: u64,
        units: Range<usize>,
    ) -> Result<Option<Fault>> {
        let &Launch { in_groups, groups, size, ref monitor, .. } = launch;
        let NativeCode { entry, lanes, state_bytes, shared_bytes, .. } = self.code;
        let per_row = if in_groups { size[0] } else { groups[0] * size[0] }.div_ceil(lanes);
        let batches = if in_groups { per_row * size[1] * size[2] } else { 1 };
        let bytes = shared_bytes + batches * state_bytes;
        let scratch = (bytes > 0).then(|| memory::allocate(bytes, true)).transpose()?;
        let shared = scratch.as_ref().map_or(Ptr::NULL, Ptr::start);
        let mut context = KernelContext {
            start: 0,
            end: size[0],
            row: [0; 2],
            rows: 1,
            group: [0; 3],
            state: shared.add(shared_bytes).raw(),
            shared: shared.raw(),
            math: self.math.as_ptr(),
            poll,
            countdown: POLL_ITERATIONS,
            fault: [0; 2],
            private,
            monitor,
            task: units.start,
            polls: 0,
        };
        // SAFETY: the caller guarantees that `entry` is the address of compiled code with this
        // signature.
        let entry = unsafe { std::mem::transmute::<usize, Entry>(entry) };
        let run = |context: &mut KernelContext<'_>| {
            // SAFETY: the caller guarantees the arguments in `numbers`, and `context` has the
            // private and shared memory that the code requires.
            match unsafe { entry(numbers.as_ptr(), context) } {
                STOPPED => Err(None),
                check @ ..STOPPED => {
                    Err(Some([-2 - i64::from(check), context.fault[0], context.fault[1]]))
                }
                _ => Ok(()),
            }
        };
        let finish = |context: &KernelContext<'_>| {
            if self.has_open_loops {
                let started = (context.polls + 1) * POLL_ITERATIONS as usize;
                launch.iterations.fetch_add(started - context.countdown as usize, Relaxed);
            }
            Ok(None)
        };

        if !in_groups {
            let (width, height, mut batch) =
                (groups[0] * size[0], groups[1] * size[1], units.start);
            let (mut first, mut row) =
                (batch % per_row, [batch / per_row % height, batch / per_row / height]);
            while batch < units.end {
                let count = (per_row - first).min(units.end - batch);
                let is_whole = count == per_row;
                let rows =
                    if is_whole { ((units.end - batch) / count).min(height - row[0]) } else { 1 };
                (context.start, context.end, context.row, context.rows) =
                    (first * lanes, width.min((first + count) * lanes), row, rows);
                if let Err(fault) = run(&mut context) {
                    return Ok(fault);
                }
                (batch, first) = (batch + count * rows, 0);
                row =
                    if row[0] + rows < height { [row[0] + rows, row[1]] } else { [0, row[1] + 1] };
            }
            return finish(&context);
        }

        for group in units {
            context.group =
                [group % groups[0], group / groups[0] % groups[1], group / groups[0] / groups[1]];
            if let Err(fault) = run(&mut context) {
                return Ok(fault);
            }
        }
        finish(&context)
    }
}

/// The name and byte offset of each field of the kernel context that compiled code uses.
pub fn launch_layout() -> Vec<(&'static str, usize)> {
    macro_rules! offsets {
        ($($field:ident),*) => {
            vec![$((stringify!($field), std::mem::offset_of!(KernelContext<'_>, $field))),*]
        };
    }
    offsets!(start, end, row, rows, group, state, shared, math, poll, countdown, fault, private)
}
