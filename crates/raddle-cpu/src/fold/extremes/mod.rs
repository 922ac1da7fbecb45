//! Loops that find minima and maxima, with their positions, in the values' own width.
//!
//! Every real dtype maps to signed integer [`Keys`] of the same size, whose greatest is the wanted
//! extreme. One set of loops for each width thus serves both folds and all dtypes. Extremes do not
//! depend on the order of comparisons, so callers may cut their rows anywhere.

mod across;
mod along;
mod keys;

use std::ops::Range;

pub use across::ACROSS_ROWS;
pub use keys::Keys;

use crate::runtime::Ptr;

/// The size of the widest SIMD vector.
pub const VECTOR_BYTES: usize = 64;

/// Some rows of consecutive segments, and the segments' results so far, which a loop updates.
pub struct Chunk<'a> {
    /// The first row of each segment, followed by the end of the last.
    pub bounds: &'a [i64],
    /// The rows to read. Only the first and the last segment may extend past them.
    pub rows: Range<usize>,
    pub columns: usize,
    /// The address of the first of `rows` for [`Keys::along`], or the base of the rows' offsets for
    /// [`Keys::across`].
    pub values: Ptr,
    /// The greatest key of each segment and column.
    pub keys: Ptr,
    /// The `i64` position of each of `keys`, if positions are wanted.
    pub positions: Option<Ptr>,
    /// The distance, in elements, between the results of consecutive columns for [`Keys::along`],
    /// or of consecutive segments for [`Keys::across`].
    pub stride: usize,
    /// The position of each segment's first row.
    pub first_position: i64,
}

impl Chunk<'_> {
    /// Yields, for each segment, its rows counted from the start of the chunk, and the position of
    /// the chunk's first row within the segment.
    #[inline(always)]
    fn parts(&self) -> impl Iterator<Item = (Range<usize>, i64)> {
        let (first, last) = (self.rows.start as i64, self.rows.end as i64);
        let origin = self.first_position + first;
        self.bounds.iter().zip(&self.bounds[1..]).map(
            #[inline(always)]
            move |(&start, &end)| {
                (
                    (start.max(first) - first) as usize..(end.min(last) - first) as usize,
                    origin - start,
                )
            },
        )
    }
}
