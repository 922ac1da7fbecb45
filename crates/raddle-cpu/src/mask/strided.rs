//! Selection by a mask among short rows at any one stride. The loop follows the mask's bits, as
//! listing the rows first would cost more than moving them.

use raddle_core::View;

use super::bits::{Bits, WORD, set_bits};
use crate::copy::fixed_length::{Move, with_move};
use crate::runtime::{LINE, Ptr, pool};
use crate::selection::strides::CACHED_BYTES;
use crate::walk::Walk;

/// How far ahead of the loop memory is asked for.
const AHEAD_BYTES: usize = 2 << 10;

/// Contiguous rows of a masked array.
#[derive(Clone, Copy)]
pub struct Spaced<'a> {
    bits: Bits<'a>,
    start: Ptr,
    stride: isize,
    row_bytes: usize,
}

impl<'a> Spaced<'a> {
    /// `None` unless the rows are of this kind, and near enough for the hardware to foresee.
    #[inline]
    pub fn new(bits: Bits<'a>, axes: usize, masked: &View) -> Option<Self> {
        let walk = |axes| Walk::over(masked.shape(), axes, [masked.layout()]);
        let (rows, row, size) = (walk(0..axes), walk(axes..masked.ndim()), masked.dtype().size());
        let (stride, row_bytes) = (rows.fastest().strides[0], row.size() * size);
        let reach = bits.size.saturating_mul(stride.unsigned_abs());
        let suits = rows.axes().len() <= 1
            && row.axes().iter().all(|axis| axis.strides == [size as isize])
            && row_bytes <= LINE / 2
            && (reach <= CACHED_BYTES || reach <= bits.count * LINE);
        suits.then(|| Self { bits, start: Ptr::first(masked), stride, row_bytes })
    }

    /// Moves the kept rows to `plain`, or from it if `WRITES`.
    ///
    /// # Safety
    /// `plain` must have a row for each set bit, `step` bytes apart.
    pub unsafe fn transfer<const WRITES: bool>(self, plain: Ptr, step: isize) {
        let cost = WORD * (self.stride.unsigned_abs().min(LINE) + self.row_bytes);
        pool::for_ranges(self.bits.words.len(), cost, |words| {
            let (first, plain) = (words.start, plain.step(self.bits.rank(words.start), step));
            let rows = self.start.step(first * WORD, self.stride);
            // SAFETY: these words' rows, and the caller's for their set bits.
            with_move!(self.row_bytes, |mover| unsafe {
                follow::<_, WRITES>(
                    mover,
                    &self.bits.words[words],
                    [rows, plain],
                    [self.stride, step],
                )
            })
        });
    }
}

/// # Safety
/// `rows` must have a row for each set bit at its position, `stride` bytes apart. `plain` must have
/// as many consecutive rows, `step` bytes apart. Each row must be valid for `mover`.
#[inline(always)]
unsafe fn follow<M: Move, const WRITES: bool>(
    mover: M,
    words: &[u64],
    [mut rows, mut plain]: [Ptr; 2],
    [stride, step]: [isize; 2],
) {
    let ahead = stride.signum() * AHEAD_BYTES as isize;
    for &word in words {
        let mut visit = |bit: usize| {
            let row = rows.step(bit, stride);
            row.offset(ahead).prefetch();
            let (to, from) = if WRITES { (row, plain) } else { (plain, row) };
            // SAFETY: a set bit's row on both sides.
            unsafe { mover.apply(to, from) };
            plain = plain.offset(step);
        };
        if word == u64::MAX {
            (0..WORD).for_each(&mut visit)
        } else {
            set_bits(word).for_each(&mut visit)
        }
        rows = rows.step(WORD, stride);
    }
}
