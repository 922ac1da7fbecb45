//! Prefetches the source of the next tile a little at a time, while the current tile is written.

use super::rectangle::Grid;
use crate::runtime::{LINE, Ptr};

/// The part of a tile that is still to be prefetched, as evenly spaced runs of bytes.
pub struct TilePrefetcher {
    run: Ptr,
    stride: isize,
    run_bytes: usize,
    runs: usize,
    /// The bytes of the current run that have been prefetched.
    done: usize,
    /// Bytes of memory spanned per byte of elements: 1 if the elements are contiguous.
    sparsity: usize,
}

impl TilePrefetcher {
    pub const NONE: Self =
        Self { run: Ptr::NULL, stride: 0, run_bytes: 0, runs: 0, done: 0, sparsity: 1 };

    /// Prepares to prefetch a rectangle of `size`-byte elements. Nothing is prefetched if the
    /// elements are broadcast, or more than a cache line apart.
    pub fn new(grid: Grid, rows: usize, columns: usize, size: usize) -> Self {
        let runs_down = rows > 1 && grid.row.unsigned_abs() < grid.column.unsigned_abs();
        let mut axes = [(rows, grid.row), (columns, grid.column)];
        axes.rotate_left(usize::from(runs_down));
        let [(mut runs, stride), (mut len, step)] = axes;
        if step == 0 || step.unsigned_abs() > LINE {
            return Self::NONE;
        }
        if stride == len as isize * step {
            (runs, len) = (1, runs * len);
        }
        let run = grid.start.step(len - 1, step.min(0));
        let step = step.unsigned_abs();
        Self { run, stride, run_bytes: len * step, runs, done: 0, sparsity: step.div_ceil(size) }
    }

    /// Prefetches the memory that holds the next `bytes` bytes of elements.
    #[inline(always)]
    pub fn prefetch(&mut self, bytes: usize) {
        for _ in 0..(bytes * self.sparsity).div_ceil(LINE) {
            if self.runs == 0 {
                return;
            }
            self.run.add(self.done).prefetch();
            self.done += LINE;
            if self.done >= self.run_bytes {
                self.run.add(self.run_bytes).offset(-1).prefetch();
                (self.run, self.runs, self.done) = (self.run.offset(self.stride), self.runs - 1, 0);
            }
        }
    }
}
