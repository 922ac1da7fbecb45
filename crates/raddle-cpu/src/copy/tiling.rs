//! Cuts a walk into rectangles that fit in the first-level cache.

use std::ops::Range;

use smallvec::SmallVec;

use crate::walk::{Axis, Walk};

/// A rectangle with fewer elements than this spends its time on bookkeeping.
const SMALL_TILE: usize = 256;

/// The rectangles of a walk. Their columns run along the first array's fastest axis.
pub struct Tiling<const N: usize> {
    /// The axes, and how many positions of each one tile covers.
    axes: SmallVec<[(Axis<N>, usize); 4]>,
    row_axis: usize,
    /// Whether some array runs along the rows of a tile rather than along its columns.
    pub transposes: bool,
}

pub struct Tile<const N: usize> {
    pub offsets: [isize; N],
    pub rows: usize,
    pub columns: usize,
}

impl<const N: usize> Tiling<N> {
    /// Tiles of at most `capacity` elements, for a walk that is not empty.
    pub fn new(walk: Walk<N>, capacity: usize) -> Self {
        let mut walk = walk.in_memory_order();
        let columns = walk.pop();
        let mut axes: SmallVec<[_; 4]> = walk.axes().iter().map(|&axis| (axis, 1)).collect();
        if axes.is_empty() {
            axes.push((Axis::UNIT, 1));
        }

        let crosswise = (1..N).find_map(|array| {
            let stride = |axis: usize| axes[axis].0.strides[array].unsigned_abs();
            let fastest =
                (0..axes.len()).filter(|&axis| stride(axis) != 0).min_by_key(|&a| stride(a));
            fastest.filter(|&axis| stride(axis) < columns.strides[array].unsigned_abs())
        });
        let mut row_axis = crosswise.unwrap_or(axes.len() - 1);
        if axes[row_axis].0.len * columns.len < SMALL_TILE {
            row_axis = (0..axes.len()).max_by_key(|&axis| axes[axis].0.len).unwrap_or(row_axis);
        }

        let rows = axes[row_axis].0.len;
        let side = 1 << (capacity.ilog2() / 2);
        let most_columns = match crosswise {
            Some(_) => (capacity / rows.min(side)) & !15,
            None => capacity,
        };
        let tile_columns = columns.len.min(most_columns);
        let most_rows = capacity / tile_columns;
        axes[row_axis].1 = rows.min(if most_rows > 16 { most_rows & !15 } else { most_rows });
        axes.push((columns, tile_columns));
        Self { axes, row_axis, transposes: crosswise.is_some() }
    }

    /// The number of tiles.
    pub fn count(&self) -> usize {
        self.axes.iter().map(|(axis, span)| axis.len.div_ceil(*span)).product()
    }

    /// The number of elements in a whole tile.
    pub fn tile_size(&self) -> usize {
        self.axes.iter().map(|(_, span)| span).product()
    }

    /// Each array's stride from one row of a tile to the next.
    pub fn row_strides(&self) -> [isize; N] {
        self.axes[self.row_axis].0.strides
    }

    /// Each array's stride from one column of a tile to the next.
    pub fn column_strides(&self) -> [isize; N] {
        self.axes[self.axes.len() - 1].0.strides
    }

    /// The tiles with these numbers.
    pub fn tiles(&self, numbers: Range<usize>) -> impl Iterator<Item = Tile<N>> {
        numbers.map(|mut number| {
            let mut tile = Tile { offsets: [0; N], rows: 1, columns: 1 };
            for (nth, (axis, span)) in self.axes.iter().enumerate().rev() {
                let count = axis.len.div_ceil(*span);
                let start = number % count * span;
                number /= count;
                axis.advance(&mut tile.offsets, start);
                if nth == self.row_axis {
                    tile.rows = (axis.len - start).min(*span);
                } else if nth == self.axes.len() - 1 {
                    tile.columns = (axis.len - start).min(*span);
                }
            }
            tile
        })
    }
}
