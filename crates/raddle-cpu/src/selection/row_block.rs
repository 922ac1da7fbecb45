//! The loop that moves one block of selected rows.

use raddle_core::View;

use super::fused::Direct;
use crate::copy::fixed_length::{Move, with_move};
use crate::runtime::stream::{self, Stream};
use crate::runtime::{LINE, Ptr, processor};
use crate::walk::Axis;

/// Bytes to have on their way from memory, and the most rows that may be.
const AHEAD_BYTES: usize = 4 << 10;
const AHEAD_ROWS: usize = 64;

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

/// A loop over pairs of runs, which a kernel supplies with the [`Move`] for its dtypes.
pub trait Traversal {
    /// Whether every run is one element.
    const SINGLE: bool = false;

    /// The elements in a run.
    fn run_len(&self) -> usize;

    /// Applies `mover` to each run of each row, in order: towards the indexed array if `WRITES`.
    /// False means an index was out of bounds.
    ///
    /// # Safety
    /// Every row that is in bounds must be valid on both sides.
    unsafe fn apply<M: Move, const WRITES: bool>(&self, mover: M) -> bool;
}

/// What is done with selected rows.
pub trait RowKernel: Sync {
    /// # Safety
    /// Every row of the pass must be valid on both sides.
    unsafe fn run(&self, pass: &Pass);
}

/// What is done to the selected rows of a target.
pub trait WriteKernel: RowKernel {
    /// False means an index was out of bounds.
    ///
    /// # Safety
    /// Its elements must have the kernel's dtypes.
    unsafe fn run_direct(&self, direct: &Direct) -> bool;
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
            // SAFETY: the caller's pass, whose output runs are aligned.
            unsafe { pass.apply::<_, false>(Streamed(&Stream::new(), bytes)) };
        } else {
            // SAFETY: the caller's pass.
            with_move!(bytes, |mover| unsafe { pass.apply::<_, false>(mover) });
        }
    }
}

/// Copies rows into the indexed array.
pub struct Write {
    size: usize,
    /// Whether so many whole cache lines are replaced that fetching them first would be waste.
    streams: bool,
}

impl Write {
    /// For writing `elements` elements of `target`.
    pub fn new(target: &View, elements: usize) -> Self {
        let size = target.dtype().size();
        let Some((last, others)) = target.strides().split_last() else {
            return Self { size, streams: false };
        };
        let starts = others.iter().fold(target.address(), |bits, &stride| bits | stride as usize);
        let is_lined_up = starts.is_multiple_of(LINE) && *last == size as isize;
        Self { size, streams: is_lined_up && stream::is_worthwhile(elements * size) }
    }
}

impl RowKernel for Write {
    unsafe fn run(&self, pass: &Pass) {
        let bytes = pass.run_len * self.size;
        if self.streams && (pass.indexed.address() | bytes).is_multiple_of(LINE) {
            // SAFETY: the caller's pass. Its runs span the last axis, so they start on cache lines.
            unsafe { pass.apply::<_, true>(Streamed(&Stream::new(), bytes)) };
        } else {
            // SAFETY: the caller's pass.
            with_move!(bytes, |mover| unsafe { pass.apply::<_, true>(mover) });
        }
    }
}

impl WriteKernel for Write {
    unsafe fn run_direct(&self, direct: &Direct) -> bool {
        // SAFETY: the caller's elements.
        with_move!(direct.rows.bytes, |mover| unsafe { direct.apply::<_, true>(mover) })
    }
}

#[derive(Clone, Copy)]
struct Streamed<'a>(&'a Stream, usize);

impl Move for Streamed<'_> {
    const READS_TARGET: bool = false;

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

impl Traversal for Pass {
    fn run_len(&self) -> usize {
        self.run_len
    }

    #[inline(always)]
    unsafe fn apply<M: Move, const WRITES: bool>(&self, mover: M) -> bool {
        // SAFETY: the caller's promise.
        unsafe { move_rows::<M, WRITES>(mover, self) };
        true
    }
}

/// # Safety
/// `offsets`, and `places` if given, must have an entry for each row. Every run of every row must
/// be valid for `mover` on both sides.
#[inline(always)]
unsafe fn move_rows<M: Move, const WRITES: bool>(mover: M, pass: &Pass) {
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
        let ahead =
            ((AHEAD_BYTES >> usize::from(WRITES)) / mover.bytes()).clamp(2, AHEAD_ROWS).min(rows);
        // On Intel's processors, values fetched for one use take twice as long to arrive.
        let spares_cache = WRITES && !M::SHORT && processor::is_amd();
        let prefetch = |nth| {
            if M::READS_TARGET || !WRITES {
                mover.prefetch(row(nth));
            }
            if spares_cache {
                plain_row(nth).prefetch_once(mover.bytes().min(1024));
            } else if WRITES && !M::SHORT {
                mover.prefetch(plain_row(nth));
            }
        };
        (0..ahead).for_each(prefetch);
        done = rows - ahead;
        for nth in 0..done {
            prefetch(nth + ahead);
            apply!(row(nth), plain_row(nth));
        }
    }
    for nth in done..rows {
        apply!(row(nth), plain_row(nth));
    }
}
