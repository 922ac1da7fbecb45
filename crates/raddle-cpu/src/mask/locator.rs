//! Turns the set bits of a mask into byte offsets, for the blocked loop.

use std::ops::Range;

use raddle_core::View;
use smallvec::SmallVec;

use super::bits::PackedMask;
use super::divisor::Divisor;
use crate::runtime::Ptr;
use crate::selection::RowLocator;
use crate::walk::Walk;

/// Locates the rows that a mask selects. Such rows are always in bounds.
pub struct MaskLocator<'a> {
    mask: PackedMask<'a>,
    /// The axes of the array that the mask covers.
    walk: Walk<1>,
}

impl<'a> MaskLocator<'a> {
    /// Makes the locator for a mask that covers the first `axes` axes of `masked`.
    pub fn new(mask: PackedMask<'a>, axes: usize, masked: &View) -> Self {
        Self { mask, walk: Walk::over(masked.shape(), 0..axes, [masked.layout()]) }
    }
}

impl RowLocator for MaskLocator<'_> {
    fn count(&self) -> usize {
        self.mask.count
    }

    unsafe fn locate(&self, rows: Range<usize>, out: Ptr) -> bool {
        let (len, axes) = (rows.len(), self.walk.axes());
        // With one axis, an offset is a position times the stride. With more axes, flat positions
        // are written first, and then unraveled.
        let scale = if axes.len() > 1 { 1 } else { self.walk.fastest().strides[0] };
        // SAFETY: the caller guarantees room for an offset per row.
        unsafe { self.mask.write_positions(rows, scale, out) };
        if let [slowest, others @ ..] = axes
            && !others.is_empty()
        {
            let divisors: SmallVec<[_; 4]> = (others.iter().rev())
                .map(|axis| (Divisor::new(axis.len, self.mask.size), axis.strides[0]))
                .collect();
            for nth in 0..len {
                // SAFETY: `write_positions` has written `len` positions.
                let (mut rest, mut offset) = (unsafe { out.read::<usize>(nth) }, 0);
                for (divisor, stride) in &divisors {
                    let (quotient, coordinate) = divisor.divide(rest);
                    (rest, offset) = (quotient, offset + coordinate as isize * stride);
                }
                // SAFETY: `out` has entry `nth`, which was just read.
                unsafe { out.set(nth, offset + rest as isize * slowest.strides[0]) };
            }
        }
        true
    }
}
