//! The coordinates and offsets of a mask's set elements.

use std::ops::Range;

use raddle_core::{DType, MaskPlan, View};

use super::bits::Bits;
use crate::selection::strides::Locator;

use crate::runtime::{Ptr, pool};
use crate::walk::Walk;

const BLOCK: usize = 2048;

pub fn nonzero(mask: &MaskPlan, shape: &[usize], out: &View) {
    let bits = Bits::of(mask);
    assert!(out.is_c_contiguous() && out.dtype() == DType::Int64);
    assert!(out.size() == bits.count * shape.len() && shape.iter().product::<usize>() == bits.size);
    if out.size() == 0 {
        return;
    }
    let row_of = |axis: usize, rank: usize| Ptr::first(out).nth::<i64>(axis * bits.count + rank);
    let cost = 8 * shape.len() + bits.size / bits.count / 4;
    pool::for_ranges(bits.count, cost, |ranks| {
        for first in ranks.clone().step_by(BLOCK) {
            // The first axis's row holds what is left of each flat position.
            let (len, rest) = (BLOCK.min(ranks.end - first), row_of(0, first));
            // SAFETY: this block of `out` is ours.
            unsafe { bits.positions(first..first + len, 1, rest) };
            for (axis, &axis_len) in shape.iter().enumerate().skip(1).rev() {
                let (divisor, coordinates) =
                    (Divisor::new(axis_len, bits.size), row_of(axis, first));
                for nth in 0..len {
                    // SAFETY: as above.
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

/// Locates the rows that a mask keeps.
pub struct MaskedRows<'a> {
    pub bits: Bits<'a>,
    /// The masked axes of the array.
    pub walk: Walk<1>,
}

impl Locator for MaskedRows<'_> {
    fn count(&self) -> usize {
        self.bits.count
    }

    unsafe fn locate(&self, rows: Range<usize>, out: Ptr) -> bool {
        let len = rows.len();
        let [slowest, others @ ..] = self.walk.axes() else {
            // SAFETY: the caller's room.
            unsafe { self.bits.positions(rows, 0, out) };
            return true;
        };
        let stride = if others.is_empty() { slowest.strides[0] } else { 1 };
        // SAFETY: the caller's room.
        unsafe { self.bits.positions(rows, stride, out) };
        if !others.is_empty() {
            let divisors: smallvec::SmallVec<[_; 4]> = (others.iter().rev())
                .map(|axis| (Divisor::new(axis.len, self.bits.size), axis.strides[0]))
                .collect();
            for nth in 0..len {
                // SAFETY: just written.
                let (mut rest, mut offset) = (unsafe { out.read::<usize>(nth) }, 0);
                for (divisor, stride) in &divisors {
                    let (quotient, coordinate) = divisor.divide(rest);
                    (rest, offset) = (quotient, offset + coordinate as isize * stride);
                }
                // SAFETY: the caller's room.
                unsafe { out.set(nth, offset + rest as isize * slowest.strides[0]) };
            }
        }
        true
    }
}

/// Division by a fixed number, as a multiplication where that is exact.
struct Divisor {
    divisor: usize,
    /// ⌈2⁶⁴ / divisor⌉, which serves for all 32-bit numbers; otherwise zero.
    reciprocal: u64,
}

impl Divisor {
    fn new(divisor: usize, largest_dividend: usize) -> Self {
        let is_exact = divisor > 1 && u32::try_from(largest_dividend).is_ok();
        Self { divisor, reciprocal: if is_exact { u64::MAX / divisor as u64 + 1 } else { 0 } }
    }

    #[inline(always)]
    fn divide(&self, dividend: usize) -> (usize, usize) {
        let quotient = match self.reciprocal {
            0 => dividend / self.divisor,
            reciprocal => ((u128::from(reciprocal) * dividend as u128) >> 64) as usize,
        };
        (quotient, dividend - quotient * self.divisor)
    }
}
