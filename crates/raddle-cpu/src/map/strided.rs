//! Runs a contiguous kernel over any layouts and dtypes. An operand that is not what the kernel
//! wants is staged through the cache a tile at a time.

use raddle_core::{DType, Input, Layout, View};

use super::cast::Cast;
use super::functions::Planned;
use crate::copy::prefetch::Lookahead;
use crate::copy::tiling::{Tile, Tiling};
use crate::copy::{Grid, copy_grid, stream_rows};
use crate::runtime::stream::Stream;
use crate::runtime::{HeapScratch, Ptr, pool};
use crate::walk::Walk;

const STAGE_BYTES: usize = 8 << 10;
/// Rows at least this long repay one kernel call each, so they are used where they lie.
const LONG_ROW: usize = 32;

#[derive(Clone, Copy)]
struct Operand {
    grid: Grid,
    /// Bytes per element in memory, and in the kernel.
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

    /// Whether the kernel can work on this tile where it lies.
    fn is_ready(&self, tile: &Tile<4>) -> bool {
        self.cast.is_none()
            && (self.is_packed(tile) || self.has_contiguous_rows() && tile.columns >= LONG_ROW)
    }
}

/// A kernel with its operands: the output, then the inputs.
pub struct Tiled {
    planned: Planned,
    tiling: Tiling<4>,
    operands: [Operand; 4],
    inputs: usize,
    /// Whether the output is also an input in a way that would send the kernel down its scalar
    /// loop. Such a result is staged.
    is_tangled: bool,
}

impl Tiled {
    pub fn new(
        planned: Planned,
        inputs: &[(&Input<'_>, DType)],
        starts: [Ptr; 3],
        result: DType,
        out: &View,
        is_tangled: bool,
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
        let tiling = Tiling::new(walk, STAGE_BYTES / widest.unwrap_or(16));
        for (nth, operand) in operands.iter_mut().enumerate() {
            operand.grid.row = tiling.row_strides()[nth];
            operand.grid.column = tiling.column_strides()[nth];
        }
        Self { planned, tiling, operands, inputs: inputs.len(), is_tangled }
    }

    pub fn run(&self, streams: bool) {
        let bytes: usize = self.operands[..=self.inputs].iter().map(|side| side.stored_size).sum();
        pool::for_ranges(
            self.tiling.count(),
            self.tiling.tile_size() * bytes * self.planned.cost,
            |numbers| {
                let mut scratch = HeapScratch::<{ 5 * STAGE_BYTES }>::new();
                let mut stages = Stages { start: scratch.ptr(), holding: [None; 4] };
                let stream = streams.then(Stream::new);
                let mut tiles = self.tiling.tiles(numbers).peekable();
                while let Some(tile) = tiles.next() {
                    // SAFETY: tiles cover the operands' own elements, and each fits in a stage.
                    unsafe { self.run_tile(&tile, tiles.peek(), &mut stages, stream.as_ref()) };
                }
            },
        );
    }

    /// What to prefetch of each input, for the tile after this one.
    fn lookaheads(&self, next: Option<&Tile<4>>) -> [Lookahead; 3] {
        std::array::from_fn(|input| {
            let (operand, out) = (&self.operands[input + 1], &self.operands[0]);
            let is_repeat =
                self.operands[..=input].iter().any(|other| other.grid.start == operand.grid.start);
            match next {
                Some(next) if input < self.inputs && !is_repeat => Lookahead::new(
                    operand.grid_at(next.offsets[input + 1]),
                    next.rows,
                    next.columns,
                    out.stored_size,
                ),
                _ => Lookahead::NONE,
            }
        })
    }

    /// # Safety
    /// The tile must be one of `self.tiling`, and `stages` must have five stages of
    /// [`STAGE_BYTES`].
    unsafe fn run_tile(
        &self,
        tile: &Tile<4>,
        next: Option<&Tile<4>>,
        stages: &mut Stages,
        stream: Option<&Stream>,
    ) {
        let out = &self.operands[0];
        let stream = stream.filter(|_| out.is_packed(tile));
        let stages_result = self.is_tangled || stream.is_some() || !out.is_ready(tile);
        let mut grids = [out.grid; 4];
        let mut all_packed = true;
        for (nth, operand) in self.operands[..=self.inputs].iter().enumerate() {
            let twin = &self.operands[nth.saturating_sub(1)];
            if nth > 1
                && operand.cast.is_none()
                && twin.cast.is_none()
                && operand.stored_size == twin.stored_size
                && operand.grid_at(tile.offsets[nth]) == twin.grid_at(tile.offsets[nth - 1])
            {
                grids[nth] = grids[nth - 1];
            } else if if nth == 0 { stages_result } else { !operand.is_ready(tile) } {
                grids[nth] = Grid::packed(stages.of(nth), tile.columns, operand.kernel_size);
                if nth > 0 {
                    // SAFETY: the caller's tile.
                    unsafe { stages.load(nth, operand, tile) };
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
            // SAFETY: each grid in use has `len` contiguous elements of the kernel's dtype here.
            unsafe { (self.planned.kernel)(to, &from, len) };
        }
        if stages_result {
            let to = out.grid_at(tile.offsets[0]);
            // SAFETY: the caller's tile, whose result the kernel has just staged.
            unsafe {
                let result = stages.result(out, tile);
                match stream {
                    Some(stream) => stream_rows(
                        stream,
                        to,
                        result,
                        tile.rows,
                        &mut self.lookaheads(next)[..self.inputs],
                    ),
                    None => copy_grid(out.stored_size, to, result, tile.rows, tile.columns),
                }
            }
        }
    }
}

/// One stage for each operand, and a spare for elements on their way through a cast.
struct Stages {
    start: Ptr,
    /// The tile that each stage holds, so that a scalar or a broadcast row is staged only once.
    holding: [Option<(isize, usize, usize)>; 4],
}

impl Stages {
    const SPARE: usize = 4;

    fn of(&self, operand: usize) -> Ptr {
        self.start.add(operand * STAGE_BYTES)
    }

    /// # Safety
    /// The tile must be part of `input`, and fit a stage in both its stored dtype and the kernel's.
    unsafe fn load(&mut self, nth: usize, input: &Operand, tile: &Tile<4>) {
        let wanted = Some((tile.offsets[nth], tile.rows, tile.columns));
        if std::mem::replace(&mut self.holding[nth], wanted) == wanted {
            return;
        }
        let mut from = input.grid_at(tile.offsets[nth]);
        if !input.is_packed(tile) {
            let stage = self.of(if input.cast.is_some() { Self::SPARE } else { nth });
            let packed = Grid::packed(stage, tile.columns, input.stored_size);
            // SAFETY: the caller's tile, which fits in a stage.
            unsafe { copy_grid(input.stored_size, packed, from, tile.rows, tile.columns) };
            from = packed;
        }
        if let Some(cast) = input.cast {
            // SAFETY: `from` is packed by now, and the tile fits in a stage in either dtype.
            unsafe { cast.run(self.of(nth), from.start, tile.rows * tile.columns) };
        }
    }

    /// The staged result, in the output's dtype.
    ///
    /// # Safety
    /// The first stage must hold the tile's results, which must fit a stage in the output's dtype
    /// too.
    unsafe fn result(&self, out: &Operand, tile: &Tile<4>) -> Grid {
        let stage = self.of(if out.cast.is_some() { Self::SPARE } else { 0 });
        if let Some(cast) = out.cast {
            // SAFETY: the caller's tile fits in a stage in either dtype.
            unsafe { cast.run(stage, self.of(0), tile.rows * tile.columns) };
        }
        Grid::packed(stage, tile.columns, out.stored_size)
    }
}
