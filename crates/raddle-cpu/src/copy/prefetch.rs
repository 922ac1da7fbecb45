//! Asks for the next tile's memory a little at a time, while this one is written out.

use super::rectangle::Grid;
use crate::runtime::{LINE, Ptr};

/// Evenly spaced runs of bytes that are yet to be prefetched.
pub struct Lookahead {
    run: Ptr,
    stride: isize,
    run_bytes: usize,
    runs: usize,
    done: usize,
    /// The bytes that the tile spans for each that it holds.
    spread: usize,
}

impl Lookahead {
    pub const NONE: Self =
        Self { run: Ptr::NULL, stride: 0, run_bytes: 0, runs: 0, done: 0, spread: 1 };

    /// For a rectangle of elements of `size` bytes, unless each has a cache line to itself.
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
        Self { run, stride, run_bytes: len * step, runs, done: 0, spread: step.div_ceil(size) }
    }

    /// Asks for the part of the tile that holds so many bytes.
    #[inline(always)]
    pub fn fetch(&mut self, bytes: usize) {
        for _ in 0..(bytes * self.spread).div_ceil(LINE) {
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
