//! Spreads the prefetching of a rectangle over several tiles, which each prefetch once for each term.

use crate::copy::Grid;
use crate::runtime::{LINE, Ptr};

/// The addresses that one tile prefetches.
#[derive(Clone, Copy)]
pub struct Stream {
    pub start: Ptr,
    pub stride: isize,
}

/// The streams of a rectangle, which run out when the rectangle is covered.
pub struct Streams {
    next: Stream,
    /// The distance between the starts of two streams.
    step: isize,
    left: usize,
}

impl Streams {
    pub const NONE: Self = Self { next: Stream { start: Ptr::NULL, stride: 0 }, step: 0, left: 0 };

    /// Covers `rows` rows of `bytes` contiguous bytes with at most `tiles` streams of `terms`
    /// addresses, as far as those reach.
    #[inline(always)]
    pub fn new(grid: Grid, rows: usize, bytes: usize, tiles: usize, terms: usize) -> Self {
        let (stride, step, count) = if grid.row == bytes as isize {
            let stride = (rows * bytes).div_ceil(tiles * terms).min(LINE);
            (stride as isize, (stride * terms) as isize, tiles)
        } else if rows < terms {
            (bytes.div_ceil(terms) as isize, grid.row, rows)
        } else {
            (grid.row, LINE as isize, bytes.div_ceil(LINE) + 1)
        };
        Self { next: Stream { start: grid.start, stride }, step, left: count.min(tiles) }
    }

    #[inline(always)]
    pub fn take(&mut self) -> Option<Stream> {
        let stream = self.next;
        self.left = self.left.checked_sub(1)?;
        self.next.start = stream.start.offset(self.step);
        Some(stream)
    }
}
