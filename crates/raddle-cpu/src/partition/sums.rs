//! Sums floats by unsorted id, with the bits of a segment sum but without sorting the rows.
//!
//! The rows stream past the accumulators of their groups. A count for each group says which
//! accumulator is next, and when a piece is complete. If the accumulators of all groups exceed a
//! core's cache, or there are many threads, the rows are first partitioned by their ids' high bits.

use std::ops::{Add, Div, Range};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::{DType, Device, Element, Item, PIECE_ROWS, Result, View};

use super::RadixPartition;
use super::counting::place;
use crate::runtime::interrupt::checkpoint;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::{LINE, Ptr, memory, pool};
use crate::tuning::scatter::{PARALLEL_REGION, PARTITIONED_VALUE, PLANNED_VALUE};
use crate::tuning::scatter::{STREAMED_VALUE, missed_line};
use crate::tuning::selection::{MAX_RADIX_TASK_ROWS, TASKS_PER_THREAD};
use crate::tuning::selection::{cached_bytes, max_keys_per_pass};
use crate::{Cpu, num_threads};

/// The number of accumulators in a segment sum of single numbers.
const LANES: usize = 8;

/// A sum or a mean of each group's values.
pub struct GroupSums<'a> {
    /// Contiguous `int32` ids below `groups`, which no other thread may change.
    pub ids: &'a View,
    /// A vector of `float32` or `float64`, with an element for each id.
    pub values: &'a View,
    /// The number of groups.
    pub groups: usize,
    /// Whether to divide each sum by its group's length.
    pub average: bool,
    /// The result for an empty group, in the values' dtype.
    pub empty: Item,
}

/// Returns the result for each group, and whether any group is empty. Returns `None` if the ids
/// leave so many threads idle that sorting the rows by group would be faster.
pub fn sum_by_id(job: &GroupSums<'_>) -> Result<Option<(View, bool)>> {
    let GroupSums { ids, values, groups, empty, .. } = *job;
    assert!(ids.dtype() == DType::Int32 && ids.is_c_contiguous() && groups > 0);
    assert!(values.shape() == [ids.size()] && empty.dtype() == values.dtype());
    assert!([ids, values].iter().all(|view| view.backend().device() == Device::Cpu));
    let out = View::allocate(&Cpu, &[groups], values.dtype())?;
    let sums = Sums { job, out: Ptr::first(&out), has_empty: AtomicBool::new(false) };
    let is_done = match values.dtype() {
        DType::Float32 => sums.run::<f32>()?,
        DType::Float64 => sums.run::<f64>()?,
        other => panic!("cannot sum {other} by id"),
    };
    Ok(is_done.then(|| (out, sums.has_empty.into_inner())))
}

trait Float: Element + Add<Output = Self> + Div<Output = Self> + Default {}

impl Float for f32 {}
impl Float for f64 {}

/// A value, with the position of its group in a bucket.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct BucketRow<T>(T, u16);

struct Sums<'a> {
    job: &'a GroupSums<'a>,
    out: Ptr,
    has_empty: AtomicBool,
}

impl Sums<'_> {
    /// Returns false if sorting the rows by group would be faster.
    fn run<T: Float>(&self) -> Result<bool> {
        let GroupSums { ids, values, groups, .. } = *self.job;
        let (rows, stride, threads) = (ids.size(), values.strides()[0], num_threads() as f32);
        let (ids, values) = (Ptr::first(ids), Ptr::first(values));
        // SAFETY: every call below passes a row less than `rows`.
        let id_of = move |row| (unsafe { ids.read::<u32>(row) } as usize).min(groups - 1);
        // SAFETY: as above.
        let value_of = move |row| unsafe { values.step(row, stride).get::<T>(0) };

        let group_bytes = LANES * size_of::<T>() + size_of::<usize>();
        // A row updates a count and an accumulator, which lie in different cache lines.
        let on_one_thread = STREAMED_VALUE + 2.0 * missed_line(groups * group_bytes);
        let partitioned =
            (PARTITIONED_VALUE + STREAMED_VALUE) / threads + 3.0 * PARALLEL_REGION / rows as f32;
        if on_one_thread <= partitioned {
            self.stream(0..groups, 0..rows, move |row| (id_of(row), value_of(row)))?;
            return Ok(true);
        }

        let bucket_groups = (groups / (TASKS_PER_THREAD * num_threads()))
            .min(cached_bytes() / group_bytes)
            .max(groups / max_keys_per_pass());
        let shift = bucket_groups.max(1).ilog2().min(u16::BITS);
        let buckets = groups.div_ceil(1 << shift);
        let partition = RadixPartition::count(rows, buckets, move |row| id_of(row) >> shift)?;
        let most_rows =
            partition.starts().windows(2).map(|two| two[1] - two[0]).fold(0, usize::max);
        if most_rows as f32 * STREAMED_VALUE > rows as f32 * PLANNED_VALUE / threads {
            return Ok(false);
        }
        let storage = memory::allocate(rows * size_of::<BucketRow<T>>(), false)?;
        let placed = Ptr::start(&storage);
        let item_of = move |row| {
            let id = id_of(row);
            (id >> shift, BucketRow(value_of(row), (id & ((1 << shift) - 1)) as u16))
        };
        let starts = partition.place(item_of, move |slot, row: BucketRow<T>| {
            // The hardware prefetcher cannot follow so many streams.
            placed.nth::<BucketRow<T>>(slot).add(LINE).prefetch();
            // SAFETY: a partition passes only slots below its number of rows.
            unsafe { placed.set(slot, row) }
        });
        let row_of = move |slot| {
            // SAFETY: a bucket's slots are less than `rows`.
            let BucketRow(value, group) = unsafe { placed.read::<BucketRow<T>>(slot) };
            (usize::from(group), value)
        };
        let bucket_cost = (rows * LINE / 2 + groups * group_bytes).div_ceil(buckets);
        pool::try_ranges(buckets, bucket_cost, |mut range| {
            range.try_for_each(|bucket| {
                let groups = bucket << shift..groups.min((bucket + 1) << shift);
                self.stream(groups, starts[bucket]..starts[bucket + 1], row_of)
            })
        })?;
        Ok(true)
    }

    /// Stores the results of `groups`. `row_of` returns a row's position in that range, and its
    /// value.
    fn stream<T: Float>(
        &self,
        groups: Range<usize>,
        rows: Range<usize>,
        row_of: impl Fn(usize) -> (usize, T) + Copy,
    ) -> Result<()> {
        let len = groups.len();
        let scratch = ThreadScratch::new(len * (size_of::<[T; LANES]>() + size_of::<usize>()))?;
        // SAFETY: the scratch has room for both arrays, in which zero bytes are valid.
        let (lanes, counts) = unsafe {
            let lanes = scratch.ptr().span::<[T; LANES]>(len);
            let counts = scratch.ptr().nth::<[T; LANES]>(len).span::<usize>(len);
            lanes.write_bytes(0, len);
            counts.write_bytes(0, len);
            (
                std::slice::from_raw_parts_mut(lanes, len),
                std::slice::from_raw_parts_mut(counts, len),
            )
        };
        let mut pieces = Vec::new();
        for first in rows.clone().step_by(MAX_RADIX_TASK_ROWS) {
            checkpoint();
            let item_of = |row| {
                let (group, value) = row_of(row);
                (group, (group, value))
            };
            let rows = first..rows.end.min(first + MAX_RADIX_TASK_ROWS);
            place(counts, rows, item_of, |rank, (group, value)| {
                let lanes = &mut lanes[group];
                lanes[rank % LANES] = lanes[rank % LANES] + value;
                if rank % PIECE_ROWS == PIECE_ROWS - 1 {
                    finish_piece(&mut pieces, group, lanes);
                }
            });
        }

        // The stable sort keeps each group's pieces in order.
        pieces.sort_by_key(|&(group, _)| group);
        let (mut long_groups, mut sums) = (pieces.chunk_by(|a, b| a.0 == b.0), Vec::new());
        // SAFETY: the item has the values' dtype.
        let empty = unsafe { Ptr::to(self.job.empty.bytes()).read::<T>(0) };
        for (nth, &count) in counts.iter().enumerate() {
            let mut sum = add_lanes(lanes[nth]);
            if count >= PIECE_ROWS {
                sums.clear();
                sums.extend(long_groups.next().into_iter().flatten().map(|&(_, piece)| piece));
                sums.extend((count % PIECE_ROWS != 0).then_some(sum));
                sum = sum_in_order(&sums);
            }
            let result = if self.job.average { sum / (count as i64).cast() } else { sum };
            let result = std::hint::select_unpredictable(count == 0, empty, result);
            // SAFETY: the output has an element for each group.
            unsafe { self.out.set(groups.start + nth, result) };
        }
        self.has_empty.fetch_or(counts.contains(&0), Relaxed);
        Ok(())
    }
}

#[cold]
fn finish_piece<T: Float>(pieces: &mut Vec<(usize, T)>, group: usize, lanes: &mut [T; LANES]) {
    pieces.push((group, add_lanes(std::mem::take(lanes))));
}

#[inline(always)]
fn add_lanes<T: Float>([a, b, c, d, e, f, g, h]: [T; LANES]) -> T {
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

/// Adds up one group in the order of a segment sum.
fn sum_in_order<T: Float>(values: &[T]) -> T {
    if values.len() > PIECE_ROWS {
        return sum_in_order(&values.chunks(PIECE_ROWS).map(sum_in_order).collect::<Vec<_>>());
    }
    let mut lanes = [T::default(); LANES];
    for (nth, &value) in values.iter().enumerate() {
        lanes[nth % LANES] = lanes[nth % LANES] + value;
    }
    add_lanes(lanes)
}
