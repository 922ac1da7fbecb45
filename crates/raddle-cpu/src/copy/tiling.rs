//! Splits a [`Walk`] into two-dimensional tiles that fit in the L1 cache.

use std::ops::Range;

use smallvec::SmallVec;

use crate::tuning::tiles::SMALL_TILE;
use crate::walk::{Axis, Walk};

/// A division of a walk over `N` arrays into tiles. A tile's rows run along the axis on which the
/// first array has its smallest stride.
pub struct Tiling<const N: usize> {
    /// Each axis, with the extent of one tile along it.
    axes: SmallVec<[(Axis<N>, usize); 4]>,
    row_axis: usize,
    /// Whether some array has a smaller stride down a tile's columns than along its rows, so that
    /// copying it is a transpose.
    pub transposes: bool,
}

/// One tile: the byte offset of its first element in each array, and its shape.
pub struct Tile<const N: usize> {
    pub offsets: [isize; N],
    pub rows: usize,
    pub columns: usize,
}

impl<const N: usize> Tiling<N> {
    /// Chooses tiles of at most `capacity` elements. The walk must not be empty.
    pub fn new(walk: Walk<N>, capacity: usize) -> Self {
        let mut walk = walk.in_memory_order();
        let columns = walk.pop();
        let mut axes: SmallVec<[_; 4]> = walk.axes().iter().map(|&axis| (axis, 1)).collect();
        if axes.is_empty() {
            axes.push((Axis::UNIT, 1));
        }

        let transposed_axis = (1..N).find_map(|array| {
            let stride = |axis: usize| axes[axis].0.strides[array].unsigned_abs();
            let fastest =
                (0..axes.len()).filter(|&axis| stride(axis) != 0).min_by_key(|&a| stride(a));
            fastest.filter(|&axis| stride(axis) < columns.strides[array].unsigned_abs())
        });
        let mut row_axis = transposed_axis.unwrap_or(axes.len() - 1);
        if axes[row_axis].0.len * columns.len < SMALL_TILE {
            row_axis = (0..axes.len()).max_by_key(|&axis| axes[axis].0.len).unwrap_or(row_axis);
        }

        let rows = axes[row_axis].0.len;
        let side = 1 << (capacity.ilog2() / 2);
        let most_columns = match transposed_axis {
            Some(_) => (capacity / rows.min(side)) & !15,
            None => capacity,
        };
        let tile_columns = columns.len.min(most_columns);
        let most_rows = capacity / tile_columns;
        axes[row_axis].1 = rows.min(if most_rows > 16 { most_rows & !15 } else { most_rows });
        axes.push((columns, tile_columns));
        Self { axes, row_axis, transposes: transposed_axis.is_some() }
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

    /// Iterates over the tiles whose indices are in `numbers`.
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
