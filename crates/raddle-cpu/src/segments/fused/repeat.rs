//! Repeats rows of any byte length, for `repeat` and `segment_broadcast`.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, u8x16, u8x64};
use raddle_core::{Repeats, View};

use crate::copy::fixed_length::{Move, with_move};
use crate::runtime::simd::with_simd;
use crate::runtime::stream::{self, Stream};
use crate::runtime::{HeapScratch, LINE, Ptr, pool};
use crate::segments::plan::offsets;
use crate::tuning::segments::BUFFER_BYTES;

/// Rows of at most this many bytes are repeated within a vector.
const SHORT_ROW: usize = 16;
/// The loops for short rows may write this many bytes past their last row.
const OVERSHOOT: usize = 192;

pub fn repeat(from: &View, axis: usize, repeats: Repeats<'_>, out: &View) {
    assert!(from.is_c_contiguous() && out.is_c_contiguous() && from.dtype() == out.dtype());
    let (outer, len) = (from.shape()[..axis].iter().product::<usize>(), from.shape()[axis]);
    let row_bytes = from.shape()[axis + 1..].iter().product::<usize>() * from.dtype().size();
    // A plane is one index of the outer axes. With one count, all planes form one list of rows.
    let (planes, len, rows) = match repeats {
        Repeats::Evenly(count) => (1, outer * len, (outer * len).saturating_mul(count)),
        Repeats::ToFill(segments) => {
            assert_eq!(segments.count(), len);
            (outer, len, segments.rows())
        }
    };
    let bytes = out.size() * out.dtype().size();
    assert!(bytes > 0 && planes.saturating_mul(rows).saturating_mul(row_bytes) == bytes);
    let job = Job { repeats, len, rows, row_bytes, end_address: from.addresses().end };
    let (from, out) = (Ptr::first(from), Ptr::first(out));
    let cost = row_bytes + (16 * len).div_ceil(rows);
    pool::for_ranges(planes * rows, cost, |task| {
        let stream = stream::is_worthwhile(bytes).then(Stream::new);
        let (mut scratch, mut done) = (None, task.start);
        while done < task.end {
            let (plane, row) = (done / rows, done % rows);
            let (from, to) = (from.add(plane * len * row_bytes), out.add(done * row_bytes));
            let (left, mut count) = (task.end - done, (task.end - done).min(rows - row));
            // The rows that the overshoot may reach go through a buffer, as do streamed rows.
            let margin = if row_bytes <= SHORT_ROW { OVERSHOOT.div_ceil(row_bytes) } else { 0 };
            let is_direct = left > margin && stream.is_none() || row_bytes > BUFFER_BYTES / 2;
            // SAFETY: the assertions show that both views have these rows. Any overshoot falls in
            // the buffer, or on rows that this task writes later.
            unsafe {
                if is_direct {
                    count = count.min(left - margin);
                    job.fill(from, row..row + count, to);
                } else {
                    count = count.min((BUFFER_BYTES - OVERSHOOT) / row_bytes);
                    let buffer = scratch.get_or_insert_with(HeapScratch::<BUFFER_BYTES>::new).ptr();
                    job.fill(from, row..row + count, buffer);
                    match &stream {
                        Some(stream) => stream.copy(to, buffer, count * row_bytes),
                        None => to.copy_from(buffer, count * row_bytes),
                    }
                }
            }
            done += count;
        }
    });
}

#[derive(Clone, Copy)]
struct Job<'a> {
    repeats: Repeats<'a>,
    /// The number of rows in a plane of the source, and of the output.
    len: usize,
    rows: usize,
    row_bytes: usize,
    /// The end of the source's memory.
    end_address: usize,
}

/// For each length of a short row, the shuffle that fills a vector with copies of the row.
static PATTERNS: [[u8; SHORT_ROW]; SHORT_ROW] = {
    let mut table = [[0; SHORT_ROW]; SHORT_ROW];
    let mut nth = 0;
    while nth < SHORT_ROW * SHORT_ROW {
        let (row, byte) = (nth / SHORT_ROW, nth % SHORT_ROW);
        table[row][byte] = (byte % (row + 1)) as u8;
        nth += 1;
    }
    table
};

impl Job<'_> {
    /// Writes the output's `rows` of the plane whose source is at `from`.
    ///
    /// # Safety
    /// `rows` must lie in a plane and not be empty. `to` must have room for them, and for
    /// [`OVERSHOOT`] more bytes if they are short.
    unsafe fn fill(self, from: Ptr, rows: Range<usize>, to: Ptr) {
        // SAFETY: in each arm, the ends are those of the source rows from the one that is passed,
        // and the last reaches `rows.end`.
        unsafe {
            match self.repeats {
                Repeats::Evenly(count) => {
                    let first = rows.start / count;
                    let ends = (first + 1..self.len + 1).map(
                        #[inline(always)]
                        move |row| row * count,
                    );
                    let from = from.add(first * self.row_bytes);
                    if 2 * count * self.row_bytes <= SHORT_ROW {
                        self.fill_by_shuffles(from, count, rows, to);
                    } else {
                        self.fill_runs(from, ends, rows, to);
                    }
                }
                Repeats::ToFill(segments) => {
                    let ends = &offsets(segments)[1..];
                    let first = ends.partition_point(|&end| end as usize <= rows.start);
                    let ends = ends[first..].iter().map(
                        #[inline(always)]
                        |&end| end as usize,
                    );
                    self.fill_runs(from.add(first * self.row_bytes), ends, rows, to);
                }
            }
        }
    }

    /// Writes a run of copies for each source row. `ends` has the output row where each run ends.
    ///
    /// # Safety
    /// As for [`fill`](Self::fill), but `from` is the source of the first of `rows`.
    unsafe fn fill_runs(
        self,
        from: Ptr,
        ends: impl Iterator<Item = usize>,
        rows: Range<usize>,
        to: Ptr,
    ) {
        let row_bytes = self.row_bytes;
        // SAFETY: each run lies within `rows`. The stores for a short row start inside the run or
        // at its end, and span less than `OVERSHOOT`.
        unsafe {
            if row_bytes > SHORT_ROW {
                return with_move!(row_bytes, |mover| self.for_runs(
                    from,
                    ends,
                    rows,
                    to,
                    |from, to, bytes| {
                        let mut done = 0;
                        while done < bytes {
                            mover.apply(to.add(done), from);
                            done += row_bytes;
                        }
                    }
                ));
            }
            let step = SHORT_ROW - SHORT_ROW % row_bytes;
            // These stores cover nearly every run, so that its length is seldom mispredicted.
            let likely_rows = match self.repeats {
                Repeats::Evenly(count) => count,
                Repeats::ToFill(_) => (self.rows / self.len).saturating_mul(3),
            };
            let likely = likely_rows.saturating_mul(row_bytes);
            with_simd!(avx512: extended, |simd| {
                let pattern = u8x16::load_array(simd, PATTERNS[row_bytes - 1]);
                macro_rules! with_stores {
                    ($stores:literal, $step:expr, $widen:expr, $misaligned_bits:expr) => {
                        self.for_runs(
                            from,
                            ends,
                            rows,
                            to,
                            #[inline(always)]
                            |from, to, bytes| {
                                let (copies, mut done) =
                                    ($widen(self.load(simd, from).swizzle_dyn(pattern)), 0);
                                loop {
                                    for nth in 0..$stores {
                                        to.add(done + nth * $step).store(copies);
                                    }
                                    done += $stores * $step;
                                if done >= bytes {
                                    break;
                                }
                                // Step back by whole rows to the start of a cache line, because a store
                                // that spans two lines takes twice as long.
                                done -= to.add(done).address() & $misaligned_bits;

                                }
                            },
                        )
                    };
                }
                if likely <= 2 * step {
                    with_stores!(2, step, std::convert::identity, 0)
                } else if step == SHORT_ROW {
                    with_stores!(2, 64, u8x64::block_splat, (LINE - 1) & row_bytes.wrapping_neg())
                } else {
                    with_stores!(8, step, std::convert::identity, 0)
                }
            })
        }
    }

    /// Calls `write` with each run's source row, its target, and its length in bytes.
    #[inline(always)]
    fn for_runs(
        self,
        mut from: Ptr,
        ends: impl Iterator<Item = usize>,
        rows: Range<usize>,
        mut to: Ptr,
        write: impl Fn(Ptr, Ptr, usize),
    ) {
        let mut row = rows.start;
        for end in ends {
            let bytes = (end.min(rows.end) - row) * self.row_bytes;
            write(from, to, bytes);
            if end >= rows.end {
                return;
            }
            (from, to, row) = (from.add(self.row_bytes), to.add(bytes), end);
        }
    }

    /// Expands several source rows with each shuffle, when their `count` copies fit in a vector.
    ///
    /// # Safety
    /// As for [`fill_runs`](Self::fill_runs).
    unsafe fn fill_by_shuffles(self, mut from: Ptr, count: usize, rows: Range<usize>, to: Ptr) {
        let (row_bytes, run_bytes) = (self.row_bytes, count * self.row_bytes);
        let (per_vector, bytes) = (SHORT_ROW / run_bytes, rows.len() * row_bytes);
        let table = std::array::from_fn(|byte| {
            ((byte / run_bytes * row_bytes + byte % row_bytes) % SHORT_ROW) as u8
        });
        // SAFETY: each load starts at the source of one of `rows`, and each store starts at one of
        // `rows` and spans less than `OVERSHOOT`.
        with_simd!(avx512: false, |simd| unsafe {
            // The first run may be only partly inside `rows`.
            to.store(self.load(simd, from).swizzle_dyn(u8x16::load_array(simd, PATTERNS[row_bytes - 1])));
            let mut done = (count - rows.start % count) * row_bytes;
            from = from.add(row_bytes);
            while done < bytes {
                to.add(done).store(self.load(simd, from).swizzle_dyn(u8x16::load_array(simd, table)));
                (from, done) = (from.add(per_vector * row_bytes), done + per_vector * run_bytes);
            }
        })
    }

    /// Loads a vector that starts at `from`, with zeros past the end of the source.
    ///
    /// # Safety
    /// `from` must lie inside the source.
    #[inline(always)]
    unsafe fn load<S: Simd>(self, simd: S, from: Ptr) -> u8x16<S> {
        /// # Safety
        /// `from` must have `len` bytes, and `len` must be at most [`SHORT_ROW`].
        #[cold]
        unsafe fn padded(from: Ptr, len: usize) -> [u8; SHORT_ROW] {
            let mut bytes = [0; SHORT_ROW];
            // SAFETY: both sides have `len` bytes.
            unsafe { Ptr::to_mut(&mut bytes).copy_from(from, len) };
            bytes
        }
        let left = self.end_address - from.address();
        // SAFETY: the source has `left` bytes from here.
        unsafe {
            if left >= SHORT_ROW {
                from.load(simd)
            } else {
                u8x16::load_array(simd, padded(from, left))
            }
        }
    }
}
