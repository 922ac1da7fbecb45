//! Launches the code of a function that is mapped over segments, and serves its requests for scratch
//! memory and sorting.

use std::ops::Range;

use raddle_core::{Buffer, Error, Result, error};
use raddle_math::Loop;

use super::monitor::{LaunchMonitor, POLL_ITERATIONS, STOPPED};
use crate::runtime::interrupt::uninterrupted;
use crate::runtime::{LINE, Ptr, memory, pool};
use crate::sort::{LIST_PADDING, argsort_list};
use crate::tuning::kernels::CHUNK_COST;

/// The compiler's description of the machine code that it generated.
#[derive(Clone, Copy, Debug)]
pub struct SegmentCode {
    /// The address of the entry point.
    pub entry: usize,
    /// The number of scratch buffers that the code uses.
    pub slot_count: usize,
    /// Estimates of the work for each group, and for each row, in the pool's units.
    pub group_cost: usize,
    /// See `group_cost`.
    pub row_cost: usize,
}

/// A failed check: its number, the segment, and two numbers for the error message.
pub type SegmentFault = [i64; 4];

/// A scratch buffer. The code reads the first two fields, and may swap two whole slots.
#[repr(C)]
#[derive(Clone, Copy)]
struct Slot {
    start: *mut u8,
    capacity: usize,
}

/// The second argument of compiled code. The compiler addresses these fields by the offsets that
/// [`segment_layout`] reports.
#[repr(C)]
struct SegmentContext<'a> {
    /// The code runs groups `start..end`.
    start: usize,
    end: usize,
    math: *const Option<Loop>,
    slots: *mut Slot,
    /// The code calls this when `countdown` runs out, and stops if the result is not zero.
    poll: extern "C" fn(&mut Self) -> i32,
    countdown: i64,
    reserve: unsafe extern "C" fn(&mut Self, usize, usize) -> i32,
    argsort: unsafe extern "C" fn(*mut u64, usize, *mut u64, usize, usize),
    /// After a failed check: the segment, and two numbers for the error message.
    fault: [i64; 3],
    buffers: Vec<Buffer>,
    error: Option<Error>,
    monitor: &'a LaunchMonitor<'a, SegmentFault>,
    task: usize,
}

type Entry = unsafe extern "C" fn(numbers: *const i64, context: &mut SegmentContext<'_>) -> i32;

extern "C" fn poll(context: &mut SegmentContext<'_>) -> i32 {
    context.countdown = POLL_ITERATIONS;
    context.monitor.check_interruption();
    context.monitor.should_stop(context.task).into()
}

/// Replaces a slot's buffer by one of at least `bytes` bytes, and discards its contents. Returns
/// nonzero if there is no memory.
///
/// # Safety
/// `slot` must be less than the code's slot count.
unsafe extern "C" fn reserve(context: &mut SegmentContext<'_>, slot: usize, bytes: usize) -> i32 {
    // SAFETY: `slots` has an entry for each of the code's slots.
    let slot = unsafe { &mut *context.slots.add(slot) };
    let old = slot.start.addr();
    context.buffers.retain(|buffer| old.wrapping_sub(buffer.address()) > LINE);
    let capacity = bytes.max(slot.capacity.saturating_add(slot.capacity / 2)).max(1 << 10);
    // The memory is zeroed because idle SIMD lanes compute on it, and subnormal floats are slow.
    let buffer = match isize::try_from(capacity.saturating_add(LINE)) {
        Ok(padded) => memory::allocate(padded as usize, true),
        Err(_) => Err(error!(Memory, "an array of one group exceeds 2**63 bytes")),
    };
    match buffer {
        Ok(buffer) => {
            let start = Ptr::start(&buffer);
            *slot =
                Slot { start: start.add(start.address().wrapping_neg() % LINE).raw(), capacity };
            context.buffers.push(buffer);
            0
        }
        Err(error) => {
            context.error = Some(error);
            1
        }
    }
}

/// See [`argsort_list`].
///
/// # Safety
/// `keys` and `order` must each be `len` aligned elements of different scratch buffers, and `keys`
/// must be readable up to the next multiple of [`LIST_PADDING`].
unsafe extern "C" fn argsort_entry(
    keys: *mut u64,
    len: usize,
    order: *mut u64,
    first: usize,
    end: usize,
) {
    if first < end.min(len) {
        let padded = len.next_multiple_of(LIST_PADDING);
        // SAFETY: the caller guarantees the elements, and scratch memory belongs to this thread.
        let (keys, order) = unsafe {
            (std::slice::from_raw_parts(keys, padded), std::slice::from_raw_parts_mut(order, len))
        };
        argsort_list(keys, order, first..end.min(len));
    }
}

/// Compiled code, and the math functions that it may call.
pub struct SegmentKernel {
    code: SegmentCode,
    math: Vec<Option<Loop>>,
}

impl SegmentKernel {
    /// Pairs the code with the math functions of the SIMD level in use.
    pub fn new(code: SegmentCode) -> Self {
        Self { code, math: super::operation_loops::table() }
    }

    /// Runs groups `0..count`, and returns the failed check of the lowest group that has one. Each
    /// item of `offsets` has `count + 1` row numbers, by which the work is shared among threads.
    ///
    /// # Safety
    /// `numbers` must describe the arguments that the code was compiled for, with `count` groups.
    pub unsafe fn launch(
        &self,
        numbers: &[i64],
        count: usize,
        offsets: &[&[i64]],
        is_interrupted: &(dyn Fn() -> bool + Sync),
    ) -> Result<Option<SegmentFault>> {
        let SegmentCode { group_cost, row_cost, .. } = self.code;
        let (group_cost, row_cost) = (group_cost.clamp(1, 1 << 20), row_cost.min(1 << 20));
        let cost_before = |group: usize| {
            let rows: u128 = offsets.iter().map(|offsets| offsets[group] as u128).sum();
            group as u128 * group_cost as u128 + rows * row_cost as u128
        };
        // A group belongs to the task whose range of costs holds the group's start.
        let first_group_from = |cost: u128| {
            let (mut low, mut high) = (0, count);
            while low < high {
                let middle = low + (high - low) / 2;
                (low, high) =
                    if cost_before(middle) < cost { (middle + 1, high) } else { (low, middle) };
            }
            low
        };
        let monitor = LaunchMonitor::new(is_interrupted);
        let (total, mut done) = (cost_before(count), 0);
        while done < total && !monitor.should_stop(first_group_from(done)) {
            let chunk = (total - done).min(CHUNK_COST as u128) as usize;
            let task = |costs: Range<usize>| {
                let [start, end] = [costs.start, costs.end].map(|at| done + at as u128);
                let groups = first_group_from(start)..first_group_from(end);
                if groups.is_empty() || monitor.should_stop(groups.start) {
                    return;
                }
                // SAFETY: the caller guarantees `numbers`, and `groups` lies within `0..count`.
                let outcome = unsafe { self.run_task(numbers, groups.clone(), &monitor) };
                outcome.transpose().into_iter().for_each(|fault| monitor.fail(groups.start, fault));
                if groups.len() < count {
                    monitor.check_interruption();
                }
            };
            // Only the monitor may stop a launch, since an unwind would discard a failure.
            uninterrupted(|| {
                pool::for_ranges_polling(chunk, 1, task, &|| monitor.check_interruption())
            });
            done += chunk as u128;
        }
        monitor.into_outcome()
    }

    /// # Safety
    /// As for [`launch`](Self::launch), and `groups` must be part of that launch.
    unsafe fn run_task(
        &self,
        numbers: &[i64],
        groups: Range<usize>,
        monitor: &LaunchMonitor<'_, SegmentFault>,
    ) -> Result<Option<SegmentFault>> {
        let empty = Slot { start: std::ptr::null_mut(), capacity: 0 };
        let mut slots = vec![empty; self.code.slot_count];
        let mut context = SegmentContext {
            start: groups.start,
            end: groups.end,
            math: self.math.as_ptr(),
            slots: slots.as_mut_ptr(),
            poll,
            countdown: POLL_ITERATIONS,
            reserve,
            argsort: argsort_entry,
            fault: [0; 3],
            buffers: Vec::new(),
            error: None,
            monitor,
            task: groups.start,
        };
        // SAFETY: the caller guarantees that `entry` is code with this signature, and that `numbers`
        // describes its arguments.
        let status = unsafe {
            std::mem::transmute::<usize, Entry>(self.code.entry)(numbers.as_ptr(), &mut context)
        };
        let [segment, first, second] = context.fault;
        let fault = (status < STOPPED).then_some([-2 - i64::from(status), segment, first, second]);
        context.error.map_or(Ok(fault), Err)
    }
}

/// The name and byte offset of each field of the context that compiled code uses.
pub fn segment_layout() -> Vec<(&'static str, usize)> {
    macro_rules! offsets {
        ($($field:ident),*) => {
            vec![$((stringify!($field), std::mem::offset_of!(SegmentContext<'_>, $field))),*]
        };
    }
    offsets!(start, end, math, slots, poll, countdown, reserve, argsort, fault)
}
