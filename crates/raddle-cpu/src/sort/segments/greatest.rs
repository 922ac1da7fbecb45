//! The greatest elements of each segment. The keys are those of a descending sort, so these loops
//! look for the least keys.

use raddle_core::{DType, Result, SegmentPlan, View};

use super::schedule::{first_element, for_segments, with_integers};
use super::sorted::ARGSORT_LIMITS;
use crate::Cpu;
use crate::element::dispatch::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::segments::offsets;
use crate::sort::argsort::{LIST_PADDING, MAX_SHORT, argsort_list, argsort_long};
use crate::sort::keys::{BLOCK, KeyMap, KeyReader};
use crate::tuning::sort::KEYS_PER_SELECTED_KEY;

pub fn greatest(values: &View, segments: &SegmentPlan, kept: &SegmentPlan) -> Result<[View; 2]> {
    assert_eq!(segments.count(), kept.count());
    let (from, size) = (first_element(values, segments), values.dtype().size());
    let keys = KeyReader::new(from, KeyMap::new(values.dtype(), true));
    let elements = View::allocate(&Cpu, &[kept.rows()], values.dtype())?;
    let positions = View::allocate(&Cpu, &[kept.rows()], DType::Int64)?;
    let (to_elements, to_positions) = (Ptr::first(&elements), Ptr::first(&positions));
    let (bounds, slots) = (offsets(segments), offsets(kept));
    let count_of = |number: usize| (slots[number + 1] - slots[number]) as usize;
    // Stores a segment's results, from the `first` on.
    let store = |number: usize, first: usize, order: &[u64]| {
        let (start, len) = (bounds[number] as usize, (bounds[number + 1] - bounds[number]) as u64);
        let slots = slots[number] as usize + first..slots[number + 1] as usize;
        with_word!(size, T => for (slot, &position) in slots.zip(order) {
            // The order is unspecified if another thread has changed the values.
            let position = position.min(len - 1);
            // SAFETY: the segment has this position, and only this call writes this slot.
            unsafe {
                to_elements.set::<T>(slot, from.read(start + position as usize));
                to_positions.set(slot, position);
            }
        }, else {});
    };
    for_segments(
        segments,
        ARGSORT_LIMITS,
        &|batch| {
            let len = batch.rows().len();
            with_integers(MAX_SHORT + len + LIST_PADDING, |words| {
                let (order, block) = words.split_at_mut(MAX_SHORT);
                // SAFETY: the values have the batch's rows.
                unsafe { keys.read(batch.rows().start, &mut block[..len]) };
                batch.for_each_by_length(|number, rows| {
                    let count = count_of(number);
                    if count > 0 {
                        argsort_list(&block[rows.start..], &mut order[..rows.len()], 0..count);
                        store(number, 0, &order[..count]);
                    }
                });
                Ok(())
            })
        },
        &|long| {
            let (keys, len) = (keys.skip(long.rows.start), long.rows.len());
            let count = count_of(long.number);
            let store_all = |order: &[u64]| {
                pool::for_ranges(count, 64, |part| store(long.number, part.start, &order[part]));
            };
            // SAFETY: the values have the segment's rows.
            unsafe {
                match count {
                    0 => Ok(()),
                    _ if count <= len / KEYS_PER_SELECTED_KEY => {
                        select_least(keys, len, count, &store_all)
                    }
                    _ => with_integers(len, |order| {
                        argsort_long(keys, order, long.threads).map(|()| store_all(order))
                    }),
                }
            }
        },
    )?;
    Ok([elements, positions])
}

/// Calls `found` with the positions of the `count` least keys, in the order of a stable sort.
///
/// One pass finds the least key of each block. The `count` blocks with the least of those contain
/// all the wanted keys, so only they are read again. No order of the input makes that slower.
///
/// # Safety
/// The row must have `len` keys.
unsafe fn select_least(
    keys: KeyReader,
    len: usize,
    count: usize,
    found: &dyn Fn(&[u64]),
) -> Result<()> {
    // This length balances the two selections, and gives at least `count` blocks.
    let block_len = (1 << (len / count).isqrt().ilog2()).min(BLOCK);
    let blocks = len.div_ceil(block_len);
    with_integers(2 * blocks + LIST_PADDING, |words| {
        let (chosen, least) = words.split_at_mut(blocks);
        let to = Ptr::to_mut(least);
        pool::for_ranges(blocks, 8 * block_len, |own| {
            let rows = own.start * block_len..len.min(own.end * block_len);
            // SAFETY: the row has these blocks, and only this task writes their entries.
            unsafe {
                keys.for_blocks(rows, |first, keys| {
                    with_simd!(|_| for (nth, block) in keys.chunks(block_len).enumerate() {
                        let mut least = u64::MAX;
                        for &key in block {
                            least = least.min(key);
                        }
                        to.set(first / block_len + nth, least);
                    });
                });
            }
        });
        argsort_list(least, chosen, 0..count);
        let (bound, chosen) = (least[chosen[count - 1] as usize], &mut chosen[..count]);
        chosen.sort_unstable();

        let room = count * block_len + LIST_PADDING;
        with_integers(3 * room, |words| {
            let (candidates, words) = words.split_at_mut(room);
            let (positions, order) = words.split_at_mut(room);
            let mut total = 0;
            for &block in chosen.iter() {
                let (start, first) = (block as usize * block_len, total);
                let own = first..first + block_len.min(len - start);
                // SAFETY: the row has this block.
                unsafe { keys.read(start, &mut candidates[own.clone()]) };
                for at in own {
                    let key = candidates[at];
                    (candidates[total], positions[total]) = (key, (start + at - first) as u64);
                    total += usize::from(key <= bound);
                }
                // A block has a candidate, unless another thread has changed its keys.
                total = total.max(first + 1);
            }
            argsort_list(candidates, &mut order[..total], 0..count);
            order[..count].iter_mut().for_each(|nth| *nth = positions[*nth as usize]);
            found(&order[..count]);
            Ok(())
        })
    })
}
