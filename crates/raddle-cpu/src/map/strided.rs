//! Runs a contiguous kernel over operands of any layout and dtype. An operand that is strided or
//! needs a cast is copied to a scratch tile first.

use raddle_core::{DType, Input, Layout, View};

use super::cast::Cast;
use super::kernel::MapKernel;
use crate::copy::prefetch::TilePrefetcher;
use crate::copy::tiling::{Tile, Tiling};
use crate::copy::{Grid, copy_grid, stream_rows};
use crate::runtime::stream::Stream;
use crate::runtime::{HeapScratch, Ptr, pool};
use crate::tuning::tiles::{LONG_ROW, MAP_TILE_BYTES as TILE_BYTES};
use crate::walk::Walk;

#[derive(Clone, Copy)]
struct Operand {
    grid: Grid,
    /// The element size in the array, and the element size of the dtype that the kernel uses.
    stored_size: usize,
    kernel_size: usize,
    cast: Option<Cast>,
}

impl Operand {
    fn grid_at(&self, offset: isize) -> Grid {
        Grid { start: self.grid.start.offset(offset), ..self.grid }
    }

    fn has_contiguous_rows(&self) -> bool {
        self.grid.column == self.stored_size as isize
    }

    fn is_packed(&self, tile: &Tile<4>) -> bool {
        self.has_contiguous_rows()
            && (tile.rows == 1 || self.grid.row == (tile.columns * self.stored_size) as isize)
    }

    /// Whether the kernel can access this tile directly in the array, without a scratch copy.
    fn is_usable_in_place(&self, tile: &Tile<4>) -> bool {
        self.cast.is_none()
            && (self.is_packed(tile) || self.has_contiguous_rows() && tile.columns >= LONG_ROW)
    }
}

/// A kernel and its operands, divided into tiles. Operand 0 is the output, and the inputs follow.
pub struct TiledMap {
    function: MapKernel,
    tiling: Tiling<4>,
    operands: [Operand; 4],
    inputs: usize,
    /// Whether the output aliases an input in a way that would make the kernel fall back to its
    /// scalar loop. The result then goes through a scratch tile.
    aliases_input: bool,
}

impl TiledMap {
    pub fn new(
        function: MapKernel,
        inputs: &[(&Input<'_>, DType)],
        starts: [Ptr; 3],
        result: DType,
        out: &View,
        aliases_input: bool,
    ) -> Self {
        let single = Layout::default();
        let mut layouts = [out.layout(), &single, &single, &single];
        let operand = |start, stored: DType, wanted: DType, cast| Operand {
            grid: Grid { start, row: 0, column: 0 },
            stored_size: stored.size(),
            kernel_size: wanted.size(),
            cast,
        };
        let target = Ptr::first(out);
        let mut operands =
            [operand(target, out.dtype(), result, Cast::if_needed(result, out.dtype())); 4];
        for (nth, &(input, wanted)) in inputs.iter().enumerate() {
            if let Input::View(view) = input {
                layouts[nth + 1] = view.layout();
            }
            let cast = Cast::if_needed(input.dtype(), wanted);
            operands[nth + 1] = operand(starts[nth], input.dtype(), wanted, cast);
        }

        let widest = operands.iter().map(|side| side.stored_size.max(side.kernel_size)).max();
        let walk = Walk::over(out.shape(), 0..out.ndim(), layouts);
        let tiling = Tiling::new(walk, TILE_BYTES / widest.unwrap_or(16));
        for (nth, operand) in operands.iter_mut().enumerate() {
            operand.grid.row = tiling.row_strides()[nth];
            operand.grid.column = tiling.column_strides()[nth];
        }
        Self { function, tiling, operands, inputs: inputs.len(), aliases_input }
    }

    pub fn run(&self, streams: bool) {
        let bytes: usize = self.operands[..=self.inputs].iter().map(|side| side.stored_size).sum();
        pool::for_ranges(
            self.tiling.count(),
            self.tiling.tile_size() * bytes * self.function.cost,
            |numbers| {
                let mut memory = HeapScratch::<{ 5 * TILE_BYTES }>::new();
                let mut scratch = MapScratch { start: memory.ptr(), contents: [None; 4] };
                let stream = streams.then(Stream::new);
                let mut tiles = self.tiling.tiles(numbers).peekable();
                while let Some(tile) = tiles.next() {
                    // SAFETY: the tile comes from `self.tiling`, and the scratch has room for five
                    // tiles.
                    unsafe { self.run_tile(&tile, tiles.peek(), &mut scratch, stream.as_ref()) };
                }
            },
        );
    }

    /// Returns a prefetcher for each input's part of the `next` tile.
    fn prefetchers(&self, next: Option<&Tile<4>>) -> [TilePrefetcher; 3] {
        std::array::from_fn(|input| {
            let (operand, out) = (&self.operands[input + 1], &self.operands[0]);
            let is_repeat =
                self.operands[..=input].iter().any(|other| other.grid.start == operand.grid.start);
            match next {
                Some(next) if input < self.inputs && !is_repeat => TilePrefetcher::new(
                    operand.grid_at(next.offsets[input + 1]),
                    next.rows,
                    next.columns,
                    out.stored_size,
                ),
                _ => TilePrefetcher::NONE,
            }
        })
    }

    /// # Safety
    /// `tile` must come from `self.tiling`, and `scratch` must have room for five tiles of
    /// [`TILE_BYTES`].
    unsafe fn run_tile(
        &self,
        tile: &Tile<4>,
        next: Option<&Tile<4>>,
        scratch: &mut MapScratch,
        stream: Option<&Stream>,
    ) {
        let out = &self.operands[0];
        let stream = stream.filter(|_| out.is_packed(tile));
        let buffers_result =
            self.aliases_input || stream.is_some() || !out.is_usable_in_place(tile);
        let mut grids = [out.grid; 4];
        let mut all_packed = true;
        for (nth, operand) in self.operands[..=self.inputs].iter().enumerate() {
            let previous = &self.operands[nth.saturating_sub(1)];
            if nth > 1
                && operand.cast.is_none()
                && previous.cast.is_none()
                && operand.stored_size == previous.stored_size
                && operand.grid_at(tile.offsets[nth]) == previous.grid_at(tile.offsets[nth - 1])
            {
                grids[nth] = grids[nth - 1];
            } else if if nth == 0 { buffers_result } else { !operand.is_usable_in_place(tile) } {
                grids[nth] = Grid::packed(scratch.of(nth), tile.columns, operand.kernel_size);
                if nth > 0 {
                    // SAFETY: the tile comes from `self.tiling`, so it is part of this input and
                    // fits in a scratch tile.
                    unsafe { scratch.load(nth, operand, tile) };
                }
            } else {
                grids[nth] = operand.grid_at(tile.offsets[nth]);
                all_packed &= operand.is_packed(tile);
            }
        }

        let (calls, len) =
            if all_packed { (1, tile.rows * tile.columns) } else { (tile.rows, tile.columns) };
        for row in 0..calls {
            let [to, from @ ..] = grids.map(|grid| grid.at(row, 0));
            // SAFETY: at this row, each grid that the kernel uses has `len` contiguous elements of
            // the kernel's dtype.
            unsafe { (self.function.kernel)(to, &from, len) };
        }
        if buffers_result {
            let to = out.grid_at(tile.offsets[0]);
            // SAFETY: the kernel has just written this tile's results to scratch tile 0, and the
            // tile is part of the output.
            unsafe {
                let result = scratch.result(out, tile);
                match stream {
                    Some(stream) => stream_rows(
                        stream,
                        to,
                        result,
                        tile.rows,
                        &mut self.prefetchers(next)[..self.inputs],
                    ),
                    None => copy_grid(out.stored_size, to, result, tile.rows, tile.columns),
                }
            }
        }
    }
}

/// One task's scratch memory: a tile for each operand, and a spare tile for the elements of a cast.
struct MapScratch {
    start: Ptr,
    /// The offset and shape of the data in each scratch tile, so that a scalar or a broadcast row
    /// is copied only once.
    contents: [Option<(isize, usize, usize)>; 4],
}

impl MapScratch {
    const SPARE: usize = 4;

    fn of(&self, operand: usize) -> Ptr {
        self.start.add(operand * TILE_BYTES)
    }

    /// Copies a tile of `input` to scratch tile `nth`, in the kernel's dtype.
    ///
    /// # Safety
    /// The tile must be part of `input`, and fit in a scratch tile in both the array's dtype and
    /// the kernel's.
    unsafe fn load(&mut self, nth: usize, input: &Operand, tile: &Tile<4>) {
        let wanted = Some((tile.offsets[nth], tile.rows, tile.columns));
        if std::mem::replace(&mut self.contents[nth], wanted) == wanted {
            return;
        }
        let mut from = input.grid_at(tile.offsets[nth]);
        if !input.is_packed(tile) {
            let buffer = self.of(if input.cast.is_some() { Self::SPARE } else { nth });
            let packed = Grid::packed(buffer, tile.columns, input.stored_size);
            // SAFETY: the caller guarantees that the tile is part of `input` and fits in a scratch
            // tile.
            unsafe { copy_grid(input.stored_size, packed, from, tile.rows, tile.columns) };
            from = packed;
        }
        if let Some(cast) = input.cast {
            // SAFETY: `from` is contiguous at this point, and the tile fits in a scratch tile in
            // either dtype.
            unsafe { cast.run(self.of(nth), from.start, tile.rows * tile.columns) };
        }
    }

    /// Returns the tile's results, cast to the output's dtype.
    ///
    /// # Safety
    /// Scratch tile 0 must hold the results, and they must also fit in a scratch tile in the
    /// output's dtype.
    unsafe fn result(&self, out: &Operand, tile: &Tile<4>) -> Grid {
        let buffer = self.of(if out.cast.is_some() { Self::SPARE } else { 0 });
        if let Some(cast) = out.cast {
            // SAFETY: the caller guarantees that the results fit in a scratch tile in either dtype.
            unsafe { cast.run(buffer, self.of(0), tile.rows * tile.columns) };
        }
        Grid::packed(buffer, tile.columns, out.stored_size)
    }
}
