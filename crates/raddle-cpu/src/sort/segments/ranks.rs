//! The rank of each element in its segment, read off the segment's stable order.

use std::ops::Range;

use raddle_core::{DType, Result, SegmentPlan, Ties, View};

use super::schedule::{first_element, for_segments, with_integers};
use super::sorted::ARGSORT_LIMITS;
use crate::Cpu;
use crate::runtime::{Ptr, pool};
use crate::sort::argsort::{LIST_PADDING, MAX_SHORT, argsort_list, argsort_long};
use crate::sort::keys::{KeyMap, KeyReader};
use crate::sort::{map_tasks, share};
use crate::tuning::sort::tasks_for;

pub fn ranks(values: &View, segments: &SegmentPlan, ties: Ties, descending: bool) -> Result<View> {
    let map = KeyMap::new(values.dtype(), descending);
    let keys = KeyReader::new(first_element(values, segments), map);
    let dtype = if ties == Ties::Average { DType::Float64 } else { DType::Int64 };
    let out = View::allocate(&Cpu, values.shape(), dtype)?;
    let to = Ptr::first(&out);
    // SAFETY: both vectors have the segments' rows, and each call gets segments of its own.
    unsafe {
        for_segments(
            segments,
            ARGSORT_LIMITS,
            &|batch| {
                let (first, len) = (batch.rows().start, batch.rows().len());
                with_integers(2 * MAX_SHORT + len + LIST_PADDING, |words| {
                    let (order, words) = words.split_at_mut(MAX_SHORT);
                    let (sorted, block) = words.split_at_mut(MAX_SHORT);
                    keys.read(first, &mut block[..len]);
                    batch.for_each_by_length(|_, rows| {
                        let (own, len) = (&block[rows.start..], rows.len());
                        let (order, sorted) = (&mut order[..len], &mut sorted[..len]);
                        argsort_list(own, order, 0..len);
                        sorted
                            .iter_mut()
                            .zip(&*order)
                            .for_each(|(key, &at)| *key = own[at as usize]);
                        let to = to.nth::<u64>(first + rows.start);
                        Ranked { order, sorted, ties, to }.store(0..len, 0);
                    });
                    Ok(())
                })
            },
            &|long| {
                let (keys, to) = (keys.skip(long.rows.start), to.nth::<u64>(long.rows.start));
                rank_long(keys, long.rows.len(), ties, long.threads, to)
            },
        )?;
    }
    Ok(out)
}

/// # Safety
/// The row must have `len` keys. `to` must be private, and have as many ranks.
unsafe fn rank_long(
    keys: KeyReader,
    len: usize,
    ties: Ties,
    threads: usize,
    to: Ptr,
) -> Result<()> {
    with_integers(2 * len, |words| {
        let (order, sorted) = words.split_at_mut(len);
        // SAFETY: the caller guarantees the row, and the tasks' ranges are disjoint.
        unsafe {
            argsort_long(keys, order, threads)?;
            let vectors = [Ptr::to_mut(order), Ptr::to_mut(sorted)];
            pool::for_ranges(len, 64, |part| {
                let [order, sorted] = vectors.map(|all| {
                    std::slice::from_raw_parts_mut(
                        all.nth::<u64>(part.start).span(part.len()),
                        part.len(),
                    )
                });
                // The order is unspecified if another thread has changed the values.
                order
                    .iter_mut()
                    .for_each(|position: &mut u64| *position = (*position).min(len as u64 - 1));
                keys.gather(order, u64::MAX, sorted);
            });
        }
        let (ranked, tasks) = (Ranked { order, sorted, ties, to }, tasks_for(len, threads));
        let runs = match ties {
            Ties::Dense => map_tasks(tasks, |task| {
                share(task, tasks, len).filter(|&place| ranked.starts_run(place)).count()
            }),
            _ => vec![0; tasks],
        };
        // SAFETY: the caller guarantees the ranks, and the tasks' places are disjoint.
        pool::run(tasks, &|task| unsafe {
            ranked.store(share(task, tasks, len), runs[..task].iter().sum());
        });
        Ok(())
    })
}

/// A list's stable order, its keys in that order, and where its ranks go.
struct Ranked<'a> {
    order: &'a [u64],
    sorted: &'a [u64],
    ties: Ties,
    to: Ptr,
}

impl Ranked<'_> {
    #[inline(always)]
    fn starts_run(&self, place: usize) -> bool {
        place == 0 || self.sorted[place - 1] != self.sorted[place]
    }

    /// Stores the ranks of the elements that sort to `places`. For dense ranks, `runs` is the number
    /// of runs of equal keys that start before those.
    ///
    /// # Safety
    /// `to` must have a rank for each position in `order`, and no other thread may write these ones.
    #[inline(always)]
    unsafe fn store(&self, places: Range<usize>, mut runs: usize) {
        let Self { order, sorted, ties, to } = *self;
        let (before, after) = (&sorted[..places.start], &sorted[places.end..]);
        let mut first = places.start;
        while first < places.end {
            let key = sorted[first];
            let end =
                first + sorted[first..places.end].iter().take_while(|&&own| own == key).count();
            let mut run = first..end;
            // A run may continue outside the places.
            if first == places.start {
                run.start = before.partition_point(|&other| other < key);
            }
            if end == places.end {
                run.end += after.partition_point(|&other| other <= key);
            }
            runs += usize::from(run.start == first);
            for (place, &position) in (first..).zip(&order[first..end]) {
                let bits = match ties {
                    Ties::Average => (0.5 * (run.start + run.end + 1) as i64 as f64).to_bits(),
                    Ties::Min => run.start as u64 + 1,
                    Ties::Max => run.end as u64,
                    Ties::Dense => runs as u64,
                    Ties::Ordinal => place as u64 + 1,
                };
                // SAFETY: the caller guarantees this rank.
                unsafe { to.set(position as usize, bits) };
            }
            first = end;
        }
    }
}
