//! The loop that moves one block of selected rows.

use crate::elementwise::moves::{Move, with_move};
use crate::runtime::Ptr;
use crate::runtime::stream::Stream;
use crate::walk::Axis;

/// Bytes to have on their way from memory, and the most rows that may be.
const AHEAD_BYTES: usize = 4 << 10;
const AHEAD_ROWS: usize = 48;

/// A block of rows, between the array that is indexed and the plain one that is not.
#[derive(Clone, Copy)]
pub struct Pass {
    pub indexed: Ptr,
    /// The `isize` offset of each row from `indexed`.
    pub offsets: Ptr,
    pub rows: usize,
    pub plain: Ptr,
    /// The stride from row to row in the plain array.
    pub step: isize,
    /// The `usize` number of each row in the plain array, if they are not consecutive.
    pub places: Option<Ptr>,
    /// A row is this many runs, with their strides in the indexed and the plain array.
    pub runs: Axis<2>,
    /// The elements in a run, contiguous on both sides.
    pub run_len: usize,
    /// Whether the rows are likely to be out of cache.
    pub prefetches: bool,
}

/// What is done with the rows of a [`Pass`].
pub trait RowKernel: Sync {
    /// # Safety
    /// Every row of the pass must be valid on both sides.
    unsafe fn run(&self, pass: &Pass);
}

/// Copies rows out of the indexed array.
pub struct Read {
    pub size: usize,
    /// Whether the output is too large to stay cached.
    pub streams: bool,
}

impl RowKernel for Read {
    unsafe fn run(&self, pass: &Pass) {
        let bytes = pass.run_len * self.size;
        let is_dense = pass.runs.len == 1 && pass.step == bytes as isize;
        if self.streams && is_dense && (pass.plain.address() | bytes).is_multiple_of(16) {
            // SAFETY: the caller's pass, whose output runs are aligned and written once.
            unsafe { move_rows::<_, false>(Streamed(&Stream::new(), bytes), pass) }
        } else {
            // SAFETY: the caller's pass.
            with_move!(bytes, |mover| unsafe { move_rows::<_, false>(mover, pass) })
        }
    }
}

/// Copies rows into the indexed array.
pub struct Write {
    pub size: usize,
}

impl RowKernel for Write {
    unsafe fn run(&self, pass: &Pass) {
        // SAFETY: the caller's pass.
        with_move!(pass.run_len * self.size, |mover| unsafe { move_rows::<_, true>(mover, pass) })
    }
}

#[derive(Clone, Copy)]
struct Streamed<'a>(&'a Stream, usize);

impl Move for Streamed<'_> {
    #[inline(always)]
    fn bytes(self) -> usize {
        self.1
    }

    #[inline(always)]
    unsafe fn apply(self, to: Ptr, from: Ptr) {
        // SAFETY: the caller's run; this mover is chosen only for aligned ones.
        unsafe { self.0.copy_aligned(to, from, self.1) }
    }
}

/// Applies `mover` to each run of each row, in order: towards the indexed array if `WRITES`.
///
/// # Safety
/// Every row of the pass must be valid on both sides.
#[inline(always)]
pub unsafe fn move_rows<M: Move, const WRITES: bool>(mover: M, pass: &Pass) {
    let Pass { indexed, offsets, rows, plain, step, runs, .. } = *pass;
    // SAFETY: it is called with row numbers of the pass only.
    let row = |nth: usize| indexed.offset(unsafe { offsets.read::<isize>(nth) });
    let plain_row = |nth: usize| match pass.places {
        // SAFETY: as for `row`.
        Some(places) if WRITES => plain.step(unsafe { places.read::<usize>(nth) }, step),
        _ => plain.step(nth, step),
    };
    macro_rules! apply {
        ($indexed:expr, $plain:expr) => {{
            let (to, from) = if WRITES { ($indexed, $plain) } else { ($plain, $indexed) };
            // SAFETY: a run of one of the caller's rows.
            unsafe { mover.apply(to, from) }
        }};
    }

    if runs.len != 1 {
        for nth in 0..rows {
            let (row, plain) = (row(nth), plain_row(nth));
            for run in 0..runs.len {
                apply!(row.step(run, runs.strides[0]), plain.step(run, runs.strides[1]));
            }
        }
        return;
    }
    let mut done = 0;
    if pass.prefetches {
        let ahead = (AHEAD_BYTES / mover.bytes()).clamp(2, AHEAD_ROWS).min(rows);
        (0..ahead).for_each(|nth| mover.prefetch(row(nth)));
        done = rows - ahead;
        for nth in 0..done {
            mover.prefetch(row(nth + ahead));
            apply!(row(nth), plain_row(nth));
        }
    }
    for nth in done..rows {
        apply!(row(nth), plain_row(nth));
    }
}
