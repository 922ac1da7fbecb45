//! Finds extremes where each row is contiguous, so that a vector holds several columns.

use fearless_simd::{Select, Simd, SimdBase};

use super::keys::{Key, ranks, with_keys};
use super::{Chunk, Keys};
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;
use crate::tuning::folds::EXTREME_PASS_ROWS;

/// The most rows in a chunk. A row's number fits in the narrowest lane, with one value to spare.
pub const ACROSS_ROWS: usize = 255;

impl Keys {
    /// Updates the results of a chunk whose rows are contiguous, at the byte `offsets`.
    ///
    /// # Safety
    /// The chunk must have at most [`ACROSS_ROWS`] rows. `offsets` must have an `isize` for each,
    /// and [`EXTREME_PASS_ROWS`] more. Each row, each segment's keys, and `winners` must have room
    /// for the columns, and for at least [`VECTOR_BYTES`](super::VECTOR_BYTES).
    pub unsafe fn across(&self, chunk: &Chunk<'_>, offsets: Ptr, winners: Ptr) {
        let keys = *self;
        // SAFETY: `update` has the same requirements, and `T` and `KIND` are those of the keys.
        with_keys!(self, T, KIND => with_simd!(avx512: extended, |simd| unsafe {
            match chunk.positions {
                Some(_) => update::<_, T, KIND, true>(simd, keys, chunk, offsets, winners),
                None => update::<_, T, KIND, false>(simd, keys, chunk, offsets, winners),
            }
        }))
    }
}

/// For one segment at a time, `winners` holds one more than the number of each column's best row,
/// or zero if no row of this chunk has improved on the column's key.
///
/// # Safety
/// The requirements of [`Keys::across`] apply.
#[inline(always)]
unsafe fn update<S: Simd, T: Key, const KIND: u8, const FINDS_POSITIONS: bool>(
    simd: S,
    keys: Keys,
    chunk: &Chunk<'_>,
    offsets: Ptr,
    winners: Ptr,
) {
    let Chunk { columns, values, stride, .. } = *chunk;
    let (lanes, zeros) = (T::Native::<S>::LEN, T::Native::<S>::splat(simd, T::default()));
    // Taking only a few wide rows in each pass over the columns keeps the reads near memory order.
    let pass_rows = if columns <= lanes { ACROSS_ROWS } else { EXTREME_PASS_ROWS };
    let vectors = columns.div_ceil(lanes);
    // The last vector may overlap the previous one. Seeing a value twice changes nothing.
    let last_column = columns.saturating_sub(lanes);
    for (segment, (rows, origin)) in chunk.parts().enumerate() {
        let results = chunk.keys.nth::<T>(segment * stride);
        // SAFETY: the caller guarantees the rows and their offsets, and room for every vector.
        unsafe {
            for vector in 0..if FINDS_POSITIONS { vectors } else { 0 } {
                winners.nth::<T>(last_column.min(vector * lanes)).store(zeros);
            }
            let mut first = rows.start;
            while first < rows.end {
                let pass = first..rows.end.min(first + pass_rows);
                first = pass.end;
                for vector in 0..vectors {
                    let column = last_column.min(vector * lanes);
                    let (result, winner) = (results.nth::<T>(column), winners.nth::<T>(column));
                    let mut best: T::Native<S> = result.load(simd);
                    let mut found = if FINDS_POSITIONS { winner.load(simd) } else { zeros };
                    let mut number = zeros + T::from_u64(pass.start as u64);
                    for row in pass.clone() {
                        let column = values.nth::<T>(column);
                        column.offset(offsets.read(row + EXTREME_PASS_ROWS)).prefetch();
                        let new =
                            keys.encode::<S, T, KIND>(column.offset(offsets.read(row)).load(simd));
                        number += T::from_u64(1);
                        let is_better = ranks::<S, T, KIND>(new).simd_gt(ranks::<S, T, KIND>(best));
                        (best, found) = (best.max(new), is_better.select(number, found));
                    }
                    result.store(best);
                    if FINDS_POSITIONS {
                        winner.store(found);
                    }
                }
            }
            if let Some(positions) = chunk.positions.filter(|_| FINDS_POSITIONS) {
                let positions = positions.nth::<i64>(segment * stride);
                for column in 0..columns {
                    let winner = winners.get::<T>(column).cast::<i64>() & ACROSS_ROWS as i64;
                    let known = positions.get(column);
                    positions.set(column, if winner == 0 { known } else { origin + winner - 1 });
                }
            }
        }
    }
}
