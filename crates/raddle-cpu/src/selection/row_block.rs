//! A block of rows whose byte offsets are known, and the loops that move such a block.

use std::ops::Range;

use crate::copy::fixed_length::Move;
use crate::runtime::Ptr;
use crate::tuning::selection::{PREFETCH_BYTES, PREFETCH_ROWS};
use crate::walk::Axis;

/// Computes the byte offset of each selected row in the indexed array, from indices or from a mask.
pub trait RowLocator: Sync {
    /// The number of selected rows.
    fn count(&self) -> usize;

    /// Writes the `isize` offsets of `rows` to `out`. Returns false if an index is out of bounds,
    /// in which case the offsets must not be used.
    ///
    /// # Safety
    /// `rows` must end by [`count`](Self::count), and `out` must have room for an `isize` per row.
    unsafe fn locate(&self, rows: Range<usize>, out: Ptr) -> bool;
}

/// The operation on located rows: a copy in either direction, or a combining scatter.
pub trait RowKernel: Sync {
    /// # Safety
    /// Every row of the block must be valid in both arrays, with the kernel's dtypes.
    unsafe fn run(&self, block: &RowBlock);
}

/// A loop over selected rows. A kernel runs the loop with the [`Move`] for the kernel's dtypes.
pub trait RowLoop {
    /// Applies `mover` to each run of each row, in order. Data goes to the indexed array if
    /// `WRITES`, and otherwise to the sequential array. Returns false if an index is out of bounds.
    ///
    /// # Safety
    /// Every row that is in bounds must be valid for `mover` in both arrays.
    unsafe fn apply<M: Move, const WRITES: bool>(&self, mover: M) -> bool;
}

/// Selected rows whose offsets have been computed and checked.
#[derive(Clone, Copy)]
pub struct RowBlock {
    pub indexed: Ptr,
    /// The `isize` byte offset of each row from `indexed`.
    pub offsets: Ptr,
    pub rows: usize,
    pub sequential: Ptr,
    /// The stride between rows of the sequential array.
    pub row_stride: isize,
    /// For a scatter that has reordered its rows, the `usize` number of each row in the sequential
    /// array. `None` means that the rows are consecutive.
    pub row_numbers: Option<Ptr>,
    /// A row consists of `runs.len` runs. The strides are the indexed array's, then the sequential
    /// array's.
    pub runs: Axis<2>,
    /// The number of elements in a run. A run is contiguous in both arrays.
    pub run_len: usize,
    /// Whether to prefetch, because the rows are probably not in the cache.
    pub prefetches: bool,
}

impl RowBlock {
    /// Returns the same rows, displaced by a byte offset in each array.
    #[inline(always)]
    pub(super) fn shifted(&self, [indexed, sequential]: [isize; 2]) -> Self {
        let (indexed, sequential) =
            (self.indexed.offset(indexed), self.sequential.offset(sequential));
        Self { indexed, sequential, ..*self }
    }

    /// Does the same as [`RowLoop::apply`] when writing, but inlines `mover` once rather than three
    /// times. For a mover with a large body, the extra branches cost little and the code is far
    /// smaller.
    ///
    /// # Safety
    /// Every run of every row must be valid for `mover` in both arrays.
    #[inline(always)]
    pub unsafe fn write_compactly<M: Move>(self, mover: M) {
        let Self { rows, runs, .. } = self;
        let (ahead, prefetched) = match self.prefetches && runs.len == 1 {
            true => (self.prefetch_distance::<M, true>(mover), rows),
            false => (0, 0),
        };
        for leading in 0..rows + ahead {
            if leading < prefetched {
                // SAFETY: `prefetched` is at most the number of rows.
                unsafe { self.prefetch::<M, true>(mover, leading) };
            }
            if let Some(nth) = leading.checked_sub(ahead) {
                // SAFETY: `nth` is less than the number of rows, which the caller guarantees.
                unsafe { self.move_runs::<M, true>(mover, nth) };
            }
        }
    }

    /// Returns the address of the `nth` row in the indexed array, and in the sequential array.
    ///
    /// # Safety
    /// `nth` must be less than `self.rows`.
    #[inline(always)]
    unsafe fn row<const WRITES: bool>(&self, nth: usize) -> [Ptr; 2] {
        // SAFETY: both lists have an entry for each row.
        let (offset, number) = unsafe {
            match self.row_numbers {
                Some(numbers) if WRITES => (self.offsets.read(nth), numbers.read(nth)),
                _ => (self.offsets.read(nth), nth),
            }
        };
        [self.indexed.offset(offset), self.sequential.step(number, self.row_stride)]
    }

    /// # Safety
    /// `nth` must be less than `self.rows`, and each run of that row must be valid for `mover`.
    #[inline(always)]
    unsafe fn move_runs<M: Move, const WRITES: bool>(&self, mover: M, nth: usize) {
        // SAFETY: the caller guarantees the row and its runs.
        unsafe {
            let ([indexed, sequential], strides) = (self.row::<WRITES>(nth), self.runs.strides);
            for run in 0..self.runs.len {
                let run = [indexed.step(run, strides[0]), sequential.step(run, strides[1])];
                move_run::<M, WRITES>(mover, run);
            }
        }
    }

    /// Returns how many rows ahead to prefetch. A write prefetches both arrays, so looks half as
    /// far.
    #[inline(always)]
    fn prefetch_distance<M: Move, const WRITES: bool>(&self, mover: M) -> usize {
        let rows = (PREFETCH_BYTES >> usize::from(WRITES)) / mover.bytes();
        rows.clamp(2, PREFETCH_ROWS).min(self.rows)
    }

    /// # Safety
    /// `nth` must be less than `self.rows`.
    #[inline(always)]
    unsafe fn prefetch<M: Move, const WRITES: bool>(&self, mover: M, nth: usize) {
        // SAFETY: the caller guarantees that the row exists.
        let [indexed, sequential] = unsafe { self.row::<WRITES>(nth) };
        if M::READS_TARGET || !WRITES {
            mover.prefetch(indexed);
        }
        if WRITES && !M::SHORT {
            mover.prefetch(sequential);
        }
    }
}

impl RowLoop for RowBlock {
    #[inline(always)]
    unsafe fn apply<M: Move, const WRITES: bool>(&self, mover: M) -> bool {
        // A local copy stays in registers, as the compiler knows that no store changes the copy.
        let block = *self;
        if block.runs.len != 1 {
            for nth in 0..block.rows {
                // SAFETY: the caller guarantees every run of every row.
                unsafe { block.move_runs::<M, WRITES>(mover, nth) };
            }
            return true;
        }
        let mut done = 0;
        if block.prefetches {
            let ahead = block.prefetch_distance::<M, WRITES>(mover);
            done = block.rows - ahead;
            // SAFETY: `done + ahead` is the number of rows, and the caller guarantees every row.
            unsafe {
                for nth in 0..ahead {
                    block.prefetch::<M, WRITES>(mover, nth);
                }
                for nth in 0..done {
                    block.prefetch::<M, WRITES>(mover, nth + ahead);
                    move_run::<M, WRITES>(mover, block.row::<WRITES>(nth));
                }
            }
        }
        for nth in done..block.rows {
            // SAFETY: the caller guarantees every row.
            unsafe { move_run::<M, WRITES>(mover, block.row::<WRITES>(nth)) };
        }
        true
    }
}

/// Moves one run to the indexed array if `WRITES`, and otherwise to the sequential array.
///
/// # Safety
/// Both addresses must be valid for `mover`.
#[inline(always)]
pub unsafe fn move_run<M: Move, const WRITES: bool>(mover: M, [indexed, sequential]: [Ptr; 2]) {
    let (to, from) = if WRITES { (indexed, sequential) } else { (sequential, indexed) };
    // SAFETY: the caller guarantees both addresses.
    unsafe { mover.apply(to, from) }
}
