//! Selection by a mask among short, evenly spaced rows. The loop visits the set bits directly,
//! because listing the rows' offsets first would cost more than moving the rows.

use raddle_core::View;

use super::bits::{PackedMask, WORD, set_bits};
use crate::copy::fixed_length::{Ends, Move};
use crate::runtime::{LINE, Ptr, pool};
use crate::selection::Route;
use crate::selection::{move_run, with_short_move};
use crate::tuning::masks::PREFETCH_BYTES;
use crate::tuning::selection::cached_bytes;
use crate::walk::Walk;

/// The most bytes in a row.
const MAX_ROW_BYTES: usize = 32;

/// The rows of a masked array, which are each contiguous and lie `stride` bytes apart.
#[derive(Clone, Copy)]
pub struct StridedRows<'a> {
    mask: PackedMask<'a>,
    start: Ptr,
    stride: isize,
    row_bytes: usize,
}

impl<'a> StridedRows<'a> {
    /// Returns `None` unless the rows are short, contiguous and evenly spaced. The array must also
    /// fit the cache, or the selected rows must be dense enough for the hardware prefetcher to
    /// follow.
    #[inline]
    pub fn new(mask: PackedMask<'a>, axes: usize, masked: &View) -> Option<Self> {
        let walk = |axes| Walk::over(masked.shape(), axes, [masked.layout()]);
        let (rows, row, size) = (walk(0..axes), walk(axes..masked.ndim()), masked.dtype().size());
        let (stride, row_bytes) = (rows.fastest().strides[0], row.size() * size);
        let span = mask.size.saturating_mul(stride.unsigned_abs());
        let is_eligible = rows.axes().len() <= 1
            && row.axes().iter().all(|axis| axis.strides == [size as isize])
            && row_bytes <= MAX_ROW_BYTES
            && Route::StridedMask.is_chosen(span <= cached_bytes() || span <= mask.count * LINE);
        is_eligible.then(|| Self { mask, start: Ptr::first(masked), stride, row_bytes })
    }

    /// Copies the selected rows to `sequential`, or from `sequential` if `WRITES`, on all threads.
    ///
    /// # Safety
    /// `sequential` must have a row for each set bit, `row_stride` bytes apart.
    pub unsafe fn copy<const WRITES: bool>(self, sequential: Ptr, row_stride: isize) {
        let Self { mask, start, stride, row_bytes } = self;
        let cost = WORD * (stride.unsigned_abs().min(LINE) + row_bytes);
        pool::for_ranges(mask.words.len(), cost, |words| {
            let starts = [
                start.step(words.start * WORD, stride),
                sequential.step(mask.count_before(words.start), row_stride),
            ];
            let (words, strides) = (&mask.words[words], [stride, row_stride]);
            // SAFETY: `starts` are the first rows of these words, and each mover copies one row.
            unsafe {
                if row_bytes > 16 {
                    copy_set_rows::<_, WRITES>(Ends::<16>(row_bytes), words, starts, strides);
                } else {
                    with_short_move!(row_bytes, |mover| {
                        copy_set_rows::<_, WRITES>(mover, words, starts, strides)
                    })
                }
            }
        });
    }
}

/// # Safety
/// `masked` must have a row at the position of each set bit, with rows `stride` bytes apart.
/// `sequential` must have a row for each set bit, `row_stride` bytes apart. Each row must be valid
/// for `mover`.
#[inline(always)]
unsafe fn copy_set_rows<M: Move, const WRITES: bool>(
    mover: M,
    words: &[u64],
    [mut masked, mut sequential]: [Ptr; 2],
    [stride, row_stride]: [isize; 2],
) {
    let ahead = stride.signum() * PREFETCH_BYTES as isize;
    for &word in words {
        let mut visit = |bit: usize| {
            let row = masked.step(bit, stride);
            row.offset(ahead).prefetch();
            // SAFETY: the bit is set, so both arrays have a row for it.
            unsafe { move_run::<M, WRITES>(mover, [row, sequential]) };
            sequential = sequential.offset(row_stride);
        };
        if word == u64::MAX {
            (0..WORD).for_each(&mut visit)
        } else {
            set_bits(word).for_each(&mut visit)
        }
        masked = masked.step(WORD, stride);
    }
}
