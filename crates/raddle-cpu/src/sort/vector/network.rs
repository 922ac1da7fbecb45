//! Sorting networks for up to 32 vectors of keys.
//!
//! The vectors are the rows of a matrix, which is sorted in column-major order, because most
//! comparisons are then between whole rows and need no shuffle. Batcher's odd-even merge sort
//! orders each column, bitonic merges join the columns, and a transposition ends the sort.

use super::codec::Codec;
use super::simd::{Key, KeySimd};
use crate::runtime::Ptr;

/// Repeats a block for each of `ROWS` rows. The compiler would not unroll so long a loop, and would
/// then keep the rows in memory.
macro_rules! for_each_row {
    ($row:ident, $body:block) => {
        for_each_row!($row, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    ($row:ident, $body:block, $($number:literal)*) => {
        $(if const { $number < ROWS } {
            let $row: usize = $number;
            $body
        })*
    };
}

/// Sorts `len` elements, at most [`KeySimd::NETWORK_KEYS`]. A `reader` encodes them first, and a
/// `writer` decodes them afterwards.
///
/// # Safety
/// `from` must be valid for reading `len` keys, and `to` for writing as many. They may be equal.
#[inline(always)]
pub unsafe fn sort_short<S: KeySimd>(
    simd: S,
    (from, reader): (Ptr, Option<&Codec<S::Key>>),
    (to, writer): (Ptr, Option<&Codec<S::Key>>),
    len: usize,
) {
    debug_assert!(len <= S::NETWORK_KEYS);
    // SAFETY: the caller guarantees the keys, and each network gets a length that it accepts.
    unsafe {
        match len.div_ceil(S::LANES) {
            ..=1 => sort_memory::<S, 1>(simd, from, reader, to, writer, len),
            2 => sort_memory::<S, 2>(simd, from, reader, to, writer, len),
            3..=4 => sort_memory::<S, 4>(simd, from, reader, to, writer, len),
            5..=8 => sort_memory::<S, 8>(simd, from, reader, to, writer, len),
            17.. if const { S::NETWORK_KEYS > 16 * S::LANES } => {
                sort_memory::<S, 32>(simd, from, reader, to, writer, len)
            }
            _ => sort_memory::<S, 16>(simd, from, reader, to, writer, len),
        }
    }
}

/// # Safety
/// As for [`sort_short`], and the keys must fill at least `ROWS / 2` vectors and at most `ROWS`.
#[inline(always)]
unsafe fn sort_memory<S: KeySimd, const ROWS: usize>(
    simd: S,
    from: Ptr,
    reader: Option<&Codec<S::Key>>,
    to: Ptr,
    writer: Option<&Codec<S::Key>>,
    len: usize,
) {
    simd.vectorize(
        #[inline(always)]
        move || {
            let padding = simd.splat(S::Key::MAX);
            // A row that would pass the end is moved back, and its repeated keys become padding.
            let repeats = |row: usize| match row < ROWS / 2 {
                true => 0,
                false => ((row + 1) * S::LANES).saturating_sub(len),
            };
            let mut rows = [padding; ROWS];
            for_each_row!(row, {
                // SAFETY: each load ends within the keys. Those of several rows fill a vector.
                rows[row] = unsafe {
                    match ROWS {
                        1 => simd.load_first(from, len),
                        _ => from.nth::<S::Key>(row * S::LANES - repeats(row)).read(0),
                    }
                };
            });
            if let Some(&codec) = reader {
                for_each_row!(row, { rows[row] = codec.encode_vector(simd, rows[row]) });
            }
            for_each_row!(row, {
                if ROWS == 1 {
                    rows[row] = simd.first_or(rows[row], len, padding);
                } else if row >= ROWS / 2 {
                    rows[row] = simd.first_or(padding, repeats(row), rows[row]);
                }
            });
            sort_vectors(simd, &mut rows);
            if let Some(&codec) = writer {
                for_each_row!(row, { rows[row] = codec.decode_vector(simd, rows[row]) });
            }
            for_each_row!(row, {
                let start = len.min(row * S::LANES);
                // SAFETY: the first half of the rows is full, and the others stop at `len`.
                unsafe {
                    match row < ROWS / 2 {
                        true => to.set(row, rows[row]),
                        false => simd.store_first(to.nth::<S::Key>(start), len - start, rows[row]),
                    }
                }
            });
        },
    );
}

/// Sorts the keys of `ROWS` vectors, which is a power of two.
#[inline(always)]
pub fn sort_vectors<S: KeySimd, const ROWS: usize>(simd: S, rows: &mut [S::Vector; ROWS]) {
    macro_rules! stages {
        ($stage:ident: $(<$($parameter:literal),*>)*) => {
            $($stage::<S, ROWS, $($parameter),*>(simd, rows);)*
        };
    }
    stages!(odd_even_stage: <1, 1> <2, 2> <2, 1> <4, 4> <4, 2> <4, 1> <8, 8> <8, 4> <8, 2> <8, 1>);
    stages!(odd_even_stage: <16, 16> <16, 8> <16, 4> <16, 2> <16, 1>);
    stages!(merge_columns: <1> <2> <4> <8> <16>);
    stages!(interleave_rows: <2> <4> <8> <16> <32>);
}

/// One stage of merging sorted runs of `RUN` rows, which compares rows that are `DISTANCE` apart.
#[inline(always)]
fn odd_even_stage<S: KeySimd, const ROWS: usize, const RUN: usize, const DISTANCE: usize>(
    simd: S,
    rows: &mut [S::Vector; ROWS],
) {
    if const { RUN < ROWS } {
        for_each_row!(row, {
            let is_lower = (row & DISTANCE == 0) == (DISTANCE == RUN);
            if is_lower && row % (2 * RUN) + DISTANCE < 2 * RUN {
                (rows[row], rows[row + DISTANCE]) = simd.min_max(rows[row], rows[row + DISTANCE]);
            }
        });
    }
}

/// Merges each two neighbouring runs of `RUN` sorted columns.
#[inline(always)]
fn merge_columns<S: KeySimd, const ROWS: usize, const RUN: usize>(
    simd: S,
    rows: &mut [S::Vector; ROWS],
) {
    if const { RUN < S::LANES } {
        // Comparing each key with its mirror image in the other run leaves two bitonic runs.
        let before = *rows;
        for_each_row!(row, {
            let mirror = simd.swap_lanes(before[ROWS - 1 - row], 2 * RUN - 1);
            rows[row] = simd.min_or_max(before[row], mirror, RUN);
        });
        compare_columns::<S, ROWS, RUN, 8>(simd, rows);
        compare_columns::<S, ROWS, RUN, 4>(simd, rows);
        compare_columns::<S, ROWS, RUN, 2>(simd, rows);
        compare_columns::<S, ROWS, RUN, 1>(simd, rows);
        compare_rows::<S, ROWS, 16>(simd, rows);
        compare_rows::<S, ROWS, 8>(simd, rows);
        compare_rows::<S, ROWS, 4>(simd, rows);
        compare_rows::<S, ROWS, 2>(simd, rows);
        compare_rows::<S, ROWS, 1>(simd, rows);
    }
}

#[inline(always)]
fn compare_columns<S: KeySimd, const ROWS: usize, const RUN: usize, const DISTANCE: usize>(
    simd: S,
    rows: &mut [S::Vector; ROWS],
) {
    if const { DISTANCE < RUN } {
        for_each_row!(row, {
            rows[row] = simd.min_or_max(rows[row], simd.swap_lanes(rows[row], DISTANCE), DISTANCE);
        });
    }
}

#[inline(always)]
fn compare_rows<S: KeySimd, const ROWS: usize, const DISTANCE: usize>(
    simd: S,
    rows: &mut [S::Vector; ROWS],
) {
    if const { DISTANCE < ROWS } {
        for_each_row!(row, {
            if row & DISTANCE == 0 {
                (rows[row], rows[row + DISTANCE]) = simd.min_max(rows[row], rows[row + DISTANCE]);
            }
        });
    }
}

/// One round of the transposition, which only a matrix of at least `MIN_ROWS` rows needs.
#[inline(always)]
fn interleave_rows<S: KeySimd, const ROWS: usize, const MIN_ROWS: usize>(
    simd: S,
    rows: &mut [S::Vector; ROWS],
) {
    if const { MIN_ROWS <= ROWS } {
        let before = *rows;
        for_each_row!(row, {
            let (low, high) = simd.interleave(before[row / 2], before[(row + ROWS) / 2]);
            rows[row] = if row.is_multiple_of(2) { low } else { high };
        });
    }
}
