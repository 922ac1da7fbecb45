//! One step of an axis reduction: splits the reduced axis into pieces, and folds each piece tile by
//! tile. A tile that is strided, needs a cast or has a term to evaluate is copied to scratch memory
//! first.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::{
    DType, Fold, Formula, Layout, Partials, Reduce, Result, Shape, Term, TermInput, View,
};

use super::axis_extremes::LineSearch;
use super::axis_loops::{AxisLoops, Lines, dot, strided_dot};
use super::matrix_vector::{add_products, add_scaled_lines};
use crate::Cpu;
use crate::copy::{Grid, copy_grid};
use crate::element::arithmetic::Number;
use crate::map::cast::Cast;
use crate::map::functions::for_op;
use crate::runtime::interrupt::checkpoint;
use crate::runtime::{HeapScratch, Ptr, pool};
use crate::walk::{Axis, Walk};

/// This and the next two constants fix the order of additions, so they are the same on every machine.
const TILE_BYTES: usize = 16 << 10;
/// The maximum length of a piece when floats are summed across lines. Those additions are
/// sequential, so this limit bounds the rounding error.
const ACROSS_PIECE: usize = 128;
/// Lines shorter than this are transposed, so that the inner loop runs along the longer axis.
pub(super) const SHORT_LINE: usize = 16;
/// The number of tiles between checks for interruption, which are needed because one piece may span
/// a whole long axis.
const CHECKPOINT_TILES: usize = 256;

/// Strides or offsets for the two operands (in bytes) and for the results (in elements).
type Strides = [isize; 3];

/// A loop over a tile of products, and the operand that it takes as its `Lines`.
type ProductLoop = (unsafe fn(&Lines, Grid), usize);

/// Chooses the fused loop for a sum of products of `T`, if there is one for these strides.
fn product_loop<T: Number>(
    is_along: bool,
    reduced: Axis<3>,
    columns: Axis<3>,
) -> Option<ProductLoop> {
    let size = size_of::<T>() as isize;
    if !is_along {
        if columns.strides[..2] == [size; 2] {
            return Some((add_products::<T>, 0));
        }
        let vector = columns.strides[..2].iter().position(|&stride| stride == 0)?;
        return Some((add_scaled_lines::<T>, vector));
    }
    if reduced.strides[..2] == [size; 2] {
        return Some((dot::<T>, 0));
    }
    // The columns of a narrow matrix are read one after another, while its tile stays in the cache.
    let vector = (0..2).find(|&nth| (reduced.strides[nth], columns.strides[nth]) == (size, 0))?;
    Some((strided_dot::<T>, vector))
}

/// How a reduction is divided into tiles, and the loops that fold each tile.
struct TiledReduce<'a> {
    job: &'a Reduce<'a>,
    loops: AxisLoops,
    /// The fused loop, if the reduction is a sum of products that can read both operands in place.
    dot: Option<ProductLoop>,
    /// Whether a tile's lines run along the reduced axis. Otherwise they run along `columns`.
    is_along: bool,
    reduced: Axis<3>,
    columns: Axis<3>,
    others: Walk<3>,
    /// The length of one piece of the reduced axis.
    piece: usize,
    /// The extent of a tile along the reduced axis.
    tile_rows: usize,
    tile_columns: usize,
}

/// Returns one partial result for each piece of the first axis.
pub fn reduce(job: &Reduce<'_>) -> Result<Partials> {
    if let Some(search) = LineSearch::new(job) {
        return search.run();
    }
    let plan = TiledReduce::new(job);
    let mut shape = Shape::from_slice(job.values.shape());
    shape[0] = plan.reduced.len.div_ceil(plan.piece);
    let values = View::allocate(&Cpu, &shape, job.dtype())?;
    let positions =
        job.finds_position.then(|| View::allocate(&Cpu, &shape, DType::Int64)).transpose()?;

    let (pieces, panels) = (shape[0], plan.columns.len.div_ceil(plan.tile_columns));
    let cost = plan.piece * plan.tile_columns * job.dtype().size().max(job.values.dtype().size());
    // For `any` or `all` of a whole array, one piece can decide the result, and the remaining
    // pieces are then skipped.
    let may_settle = job.dtype() == DType::Bool && !job.finds_position && values.size() == pieces;
    let (deciding, is_settled) = (job.fold == Fold::Max, AtomicBool::new(false));
    pool::for_ranges(
        plan.others.size() * pieces * panels,
        cost << u8::from(job.other.is_some()),
        |tasks| {
            let mut scratch = ReduceScratch::default();
            for task in tasks {
                if is_settled.load(Relaxed) {
                    // SAFETY: `is_settled` is set only if each task has exactly one result, at
                    // index `task`.
                    unsafe { Ptr::first(&values).set(task, deciding) };
                    continue;
                }
                // Number the tasks in memory order.
                let (outer, rest) = (task / (pieces * panels), task % (pieces * panels));
                let (piece, panel) = if plan.is_along {
                    (rest % pieces, rest / pieces)
                } else {
                    (rest / panels, rest % panels)
                };
                let mut offsets = plan.others.offsets(outer);
                plan.columns.advance(&mut offsets, panel * plan.tile_columns);
                let first_result = piece * (values.size() / pieces) + offsets[2] as usize;
                let outputs = [Some(&values), positions.as_ref()].map(|out| {
                    out.map_or(Ptr::NULL, |out| {
                        Ptr::first(out).add(first_result * out.dtype().size())
                    })
                });
                let columns = plan.tile_columns.min(plan.columns.len - panel * plan.tile_columns);
                // SAFETY: `task` is in range, so this piece of these columns exists, and no other
                // task writes their results.
                unsafe {
                    plan.run_piece(offsets, piece * plan.piece, columns, outputs, &mut scratch);
                    if may_settle && outputs[0].get::<bool>(0) == deciding {
                        is_settled.store(true, Relaxed);
                    }
                }
            }
        },
    );
    Ok(Partials { values, positions })
}

impl<'a> TiledReduce<'a> {
    fn new(job: &'a Reduce<'a>) -> Self {
        let (values, other) = (job.values, job.other.map_or(job.values, |(_, other)| other));
        let shape = values.shape();
        assert!(values.size() > 0 && other.shape() == shape);
        let reduced = Axis { len: shape[0], strides: [values.strides()[0], other.strides()[0], 0] };
        // Result strides are in elements, because values and positions share them but differ in
        // size.
        let results = Layout::c_order(&shape[1..], 1);
        let mut others =
            Walk::over(shape, 1..shape.len(), [values.layout(), other.layout(), &results]);
        let mut columns = others.pop();
        if columns.len * reduced.len < 256 && others.fastest().len > columns.len {
            let longer = others.pop();
            others.push(columns.len, columns.strides);
            columns = longer;
        }

        // Choose the loop direction from the first operand's strides, or from the second's if the
        // first is broadcast along either axis.
        let lead = usize::from(reduced.strides[0] == 0 || columns.strides[0] == 0);
        let is_stored_along =
            reduced.strides[lead].unsigned_abs() <= columns.strides[lead].unsigned_abs();
        let loops = AxisLoops::new(job.fold, job.dtype(), job.finds_position);
        let favours_along = columns.len == 1
            || if is_stored_along {
                reduced.len >= 2 * SHORT_LINE || reduced.len > columns.len
            } else {
                columns.len < SHORT_LINE.min(reduced.len)
            };
        let is_along = favours_along && loops.along.is_some();
        let tile_capacity =
            TILE_BYTES / job.dtype().size().max(values.dtype().size()).max(other.dtype().size());
        let (piece, tile_rows, tile_columns);
        if is_along {
            piece = reduced.len.min(if is_stored_along {
                tile_capacity
            } else {
                tile_capacity / columns.len.next_power_of_two()
            });
            (tile_rows, tile_columns) =
                (piece, columns.len.min(tile_capacity / piece).min(TILE_BYTES / 16));
        } else {
            let is_exact = !job.dtype().is_inexact() || matches!(job.fold, Fold::Min | Fold::Max);
            let has_enough_tasks = values.size() / reduced.len >= 16 << 10;
            piece = reduced.len.min(match (is_exact, has_enough_tasks) {
                (true, true) => reduced.len,
                (true, false) => 8 * ACROSS_PIECE,
                (false, _) => ACROSS_PIECE,
            });
            tile_columns = columns
                .len
                .min(tile_capacity / reduced.len.min(if is_stored_along { 32 } else { 8 }))
                // Strided results pass through a scratch tile.
                .min(if columns.strides[2] > 1 { TILE_BYTES / 16 } else { usize::MAX });
            tile_rows = tile_capacity / tile_columns;
        }
        let is_dot = matches!((job.fold, job.other), (Fold::Sum, Some((Term::Scaled, _))));
        let dot = match [job.dtype(), values.dtype(), other.dtype()] {
            [DType::Float32, DType::Float32, DType::Float32] if is_dot => {
                product_loop::<f32>(is_along, reduced, columns)
            }
            [DType::Float64, DType::Float64, DType::Float64] if is_dot => {
                product_loop::<f64>(is_along, reduced, columns)
            }
            _ => None,
        };
        Self { job, loops, dot, is_along, reduced, columns, others, piece, tile_rows, tile_columns }
    }

    /// Reduces the piece that starts at row `first`, for `columns` columns at `offsets`.
    ///
    /// # Safety
    /// The operands must have row `first` and those columns, and `columns` must be at most
    /// `tile_columns`. `outputs` must have room for each column's result, and for its position if
    /// positions are requested.
    unsafe fn run_piece(
        &self,
        offsets: Strides,
        first: usize,
        columns: usize,
        outputs: [Ptr; 2],
        scratch: &mut ReduceScratch,
    ) {
        let (identity, end) = (self.job.identity, self.reduced.len.min(first + self.piece));
        let has_strided_results = self.columns.strides[2] > 1;
        let [results, positions] = if has_strided_results {
            [scratch.of(ReduceScratch::RESULTS), scratch.of(ReduceScratch::POSITIONS)]
        } else {
            outputs
        };
        let lists = [
            (results, outputs[0], identity.bytes()),
            (positions, outputs[1], &first.to_ne_bytes()[..]),
        ];
        let lists = &lists[..1 + usize::from(self.job.finds_position)];
        // SAFETY: the outputs and the scratch tiles both have room for each column's result and
        // position. Every tile lies inside the operands, and has the layout that the loops require.
        unsafe {
            for &(list, _, start) in lists.iter().filter(|_| !self.is_along) {
                let repeated = Grid { start: Ptr::to(start), row: 0, column: 0 };
                copy_grid(
                    start.len(),
                    Grid::packed(list, columns, start.len()),
                    repeated,
                    1,
                    columns,
                );
            }
            for (nth, row) in (first..end).step_by(self.tile_rows).enumerate() {
                if (nth + 1).is_multiple_of(CHECKPOINT_TILES) {
                    checkpoint();
                }
                let rows = self.tile_rows.min(end - row);
                let (lines, len) = if self.is_along { (columns, rows) } else { (rows, columns) };
                let mut offsets = offsets;
                self.reduced.advance(&mut offsets, row);
                let tile = match self.dot {
                    Some((_, operand)) => self.grid(offsets, operand),
                    None => self.tile(offsets, [lines, len], scratch),
                };
                let lines = Lines {
                    start: tile.start,
                    stride: tile.row,
                    lines,
                    len,
                    results,
                    positions,
                    first: row,
                    identity: Ptr::to(identity.bytes()),
                };
                if let Some((dot, operand)) = self.dot {
                    dot(&lines, self.grid(offsets, 1 - operand));
                } else if let Some(along) = self.loops.along.filter(|_| self.is_along) {
                    along(&lines);
                    self.loops.find.inspect(|find| find(&lines));
                } else {
                    (self.loops.across)(&lines);
                }
            }
            for &(list, out, item) in lists.iter().filter(|_| has_strided_results) {
                let strided = Grid {
                    start: out,
                    row: 0,
                    column: self.columns.strides[2] * item.len() as isize,
                };
                copy_grid(item.len(), strided, Grid::packed(list, columns, item.len()), 1, columns);
            }
        }
    }

    /// Returns the location of a tile within operand `nth`.
    fn grid(&self, offsets: Strides, nth: usize) -> Grid {
        let view = self.job.other.filter(|_| nth == 1).map_or(self.job.values, |(_, other)| other);
        let [row, column] = [self.reduced, self.columns].map(|axis| axis.strides[nth]);
        let (row, column) = if self.is_along { (column, row) } else { (row, column) };
        Grid { start: Ptr::first(view).offset(offsets[nth]), row, column }
    }

    /// Returns a tile's terms in the working dtype, with contiguous lines.
    ///
    /// # Safety
    /// The operands must have a tile of this shape at `offsets`, and the shape must not exceed the
    /// planned tile size.
    unsafe fn tile(
        &self,
        offsets: Strides,
        shape: [usize; 2],
        scratch: &mut ReduceScratch,
    ) -> Grid {
        let (dtype, [lines, len]) = (self.job.dtype(), shape);
        let values = self.grid(offsets, 0);
        // SAFETY: the caller guarantees the tile, and the planned tile size fits in a scratch tile
        // in every dtype involved.
        unsafe {
            let Some((term, other)) = self.job.other else {
                if self.job.values.dtype() == dtype && values.column == dtype.size() as isize {
                    return values;
                }
                return Grid::packed(
                    scratch.packed(0, values, shape, [self.job.values.dtype(), dtype]),
                    len,
                    dtype.size(),
                );
            };
            let x = scratch.packed(0, values, shape, [self.job.values.dtype(), dtype]);
            let y = scratch.packed(1, self.grid(offsets, 1), shape, [other.dtype(), dtype]);
            let (terms, spare) =
                (scratch.of(ReduceScratch::TERMS), scratch.of(ReduceScratch::SPARE));
            let terms = evaluate(term.formula(), dtype, [x, y], [terms, spare], lines * len);
            Grid::packed(terms, len, dtype.size())
        }
    }
}

/// Evaluates a term's formula on `len` contiguous elements of its inputs `x` and `a`, with the loops
/// of the elementwise operations. Returns a pointer to the results.
///
/// # Safety
/// The inputs and both scratch tiles must each have `len` elements of `dtype`, and the scratch
/// tiles must overlap nothing else.
unsafe fn evaluate(
    formula: Formula,
    dtype: DType,
    [x, a]: [Ptr; 2],
    [out, spare]: [Ptr; 2],
    len: usize,
) -> Ptr {
    let (op, operands) = match formula {
        Formula::Input(TermInput::X) => return x,
        Formula::Input(TermInput::A) => return a,
        // Two scratch tiles are enough when only the first operand is itself an operation.
        Formula::Apply(op, operands @ ([_] | [_, Formula::Input(_)])) => (op, operands),
        _ => panic!("{formula:?} is not planned along an axis"),
    };
    let mut inputs = [x; 3];
    for (input, &operand) in inputs.iter_mut().zip(operands) {
        // SAFETY: the caller guarantees all four tiles. Swapping the two scratch tiles keeps the
        // operand's result out of `out`.
        *input = unsafe { evaluate(operand, dtype, [x, a], [spare, out], len) };
    }
    // SAFETY: `out` and every input have `len` elements of `dtype`.
    unsafe { (for_op(op, dtype).kernel)(out, &inputs, len) };
    out
}

/// One task's scratch memory: a tile for each operand, and four more tiles. It is allocated on
/// first use, because small calls seldom need it.
#[derive(Default)]
struct ReduceScratch {
    memory: Option<HeapScratch<{ 6 * TILE_BYTES }>>,
    /// The source address and shape of the data in each operand's scratch tile, so that a broadcast
    /// operand is copied only once.
    contents: [Option<(usize, [usize; 2])>; 2],
}

impl ReduceScratch {
    const TERMS: usize = 2;
    const SPARE: usize = 3;
    const RESULTS: usize = 4;
    const POSITIONS: usize = 5;

    fn of(&mut self, buffer: usize) -> Ptr {
        self.memory.get_or_insert_with(HeapScratch::new).ptr().add(buffer * TILE_BYTES)
    }

    /// Returns the address of a contiguous version of a tile, cast from `stored` to `wanted`. The
    /// tile is copied only if necessary.
    ///
    /// # Safety
    /// `from` must be a valid rectangle of this shape and of dtype `stored`, and must fit in a
    /// scratch tile in both dtypes.
    unsafe fn packed(
        &mut self,
        operand: usize,
        from: Grid,
        shape: [usize; 2],
        [stored, wanted]: [DType; 2],
    ) -> Ptr {
        let ([lines, len], size, cast) = (shape, stored.size(), Cast::if_needed(stored, wanted));
        let is_packed =
            from.column == size as isize && (lines == 1 || from.row == (len * size) as isize);
        if is_packed && cast.is_none() {
            return from.start;
        }
        let (buffer, tile) = (self.of(operand), Some((from.start.address(), shape)));
        if std::mem::replace(&mut self.contents[operand], tile) != tile {
            if let Some(cast) =
                cast.filter(|_| !is_packed && from.column == size as isize && len >= 8 * SHORT_LINE)
            {
                for line in 0..lines {
                    // SAFETY: the line is contiguous, and the scratch tile has room for every line.
                    unsafe {
                        cast.run(buffer.add(line * len * wanted.size()), from.at(line, 0), len)
                    };
                }
                return buffer;
            }
            let packed = if is_packed {
                from.start
            } else {
                self.of(if cast.is_some() { Self::SPARE } else { operand })
            };
            // SAFETY: the caller guarantees that the tile is valid, and fits in a scratch tile in
            // either dtype.
            unsafe {
                if !is_packed {
                    copy_grid(size, Grid::packed(packed, len, size), from, lines, len);
                }
                cast.inspect(|cast| cast.run(buffer, packed, lines * len));
            }
        }
        buffer
    }
}
