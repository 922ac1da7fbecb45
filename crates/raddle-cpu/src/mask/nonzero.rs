//! `nonzero`: the coordinates of the elements that a mask selects.

use raddle_core::{DType, MaskPlan, View};

use super::bits::PackedMask;
use super::divisor::Divisor;
use crate::runtime::{Ptr, pool};
use crate::tuning::masks::UNRAVEL_BLOCK;

/// Writes the coordinates of the set bits to `out`, which has one row for each axis of `shape`.
pub fn nonzero(plan: &MaskPlan, shape: &[usize], out: &View) {
    let mask = PackedMask::of(plan);
    assert!(out.is_c_contiguous() && out.dtype() == DType::Int64);
    assert!(out.size() == mask.count * shape.len() && shape.iter().product::<usize>() == mask.size);
    if out.size() == 0 {
        return;
    }
    let row_of = |axis: usize, rank: usize| Ptr::first(out).nth::<i64>(axis * mask.count + rank);
    let cost = 8 * shape.len() + mask.size / mask.count / 4;
    pool::for_ranges(mask.count, cost, |ranks| {
        for first in ranks.clone().step_by(UNRAVEL_BLOCK) {
            // The first axis's row starts out with the flat positions. Dividing by the length of
            // each other axis leaves the first coordinate there.
            let (len, rest) = (UNRAVEL_BLOCK.min(ranks.end - first), row_of(0, first));
            // SAFETY: each row of `out` has an element for each set bit.
            unsafe { mask.write_positions(first..first + len, 1, rest) };
            for (axis, &axis_len) in shape.iter().enumerate().skip(1).rev() {
                let (divisor, coordinates) =
                    (Divisor::new(axis_len, mask.size), row_of(axis, first));
                for nth in 0..len {
                    // SAFETY: the block lies within both rows of `out`.
                    unsafe {
                        let (quotient, remainder) = divisor.divide(rest.read(nth));
                        rest.set(nth, quotient);
                        coordinates.set(nth, remainder);
                    }
                }
            }
        }
    });
}
