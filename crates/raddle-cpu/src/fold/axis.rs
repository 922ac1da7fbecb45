//! One step of a reduction: cuts the operands into tiles, and stages those that need it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::{
    DType, Fold, Formula, Layout, Partials, Reduce, Result, Shape, Term, TermInput, View,
};

use super::axis_loops::{Lines, Loops, dot};
use crate::Cpu;
use crate::copy::{Grid, copy_grid};
use crate::map::cast::Cast;
use crate::map::functions::for_op;
use crate::runtime::interrupt::checkpoint;
use crate::runtime::{HeapScratch, Ptr, pool};
use crate::walk::{Axis, Walk};

const STAGE_BYTES: usize = 16 << 10;
/// The most elements that are added one after another in the direction across lines.
const ACROSS_PIECE: usize = 128;
/// Lines shorter than this are transposed, so that the loops run the other way.
const SHORT_LINE: usize = 16;
/// A piece may be the whole of a long axis, so it can be interrupted after this many tiles.
const CHECKPOINT_TILES: usize = 256;

/// The operands, then the results.
type Strides = [isize; 3];

struct Plan<'a> {
    job: &'a Reduce<'a>,
    loops: Loops,
    /// The loop for sums of products whose operands need no stage.
    dot: Option<unsafe fn(&Lines, Grid)>,
    /// Whether the lines of a tile run along the reduced axis, rather than along `columns`.
    is_along: bool,
    reduced: Axis<3>,
    columns: Axis<3>,
    others: Walk<3>,
    /// How much of the reduced axis makes a piece, and how much of each axis a tile.
    piece: usize,
    tile_rows: usize,
    tile_columns: usize,
}

pub fn reduce(job: &Reduce<'_>) -> Result<Partials> {
    let plan = Plan::new(job);
    let mut shape = Shape::from_slice(job.values.shape());
    shape[0] = plan.reduced.len.div_ceil(plan.piece);
    let values = View::allocate(&Cpu, &shape, job.dtype())?;
    let positions =
        job.finds_position.then(|| View::allocate(&Cpu, &shape, DType::Int64)).transpose()?;

    let (pieces, panels) = (shape[0], plan.columns.len.div_ceil(plan.tile_columns));
    let cost = plan.piece * plan.tile_columns * job.dtype().size().max(job.values.dtype().size());
    // One piece can settle `any` or `all` of a whole array.
    let may_settle = job.dtype() == DType::Bool && !job.finds_position && values.size() == pieces;
    let (deciding, is_settled) = (job.fold == Fold::Max, AtomicBool::new(false));
    pool::for_ranges(
        plan.others.size() * pieces * panels,
        cost << u8::from(job.other.is_some()),
        |tasks| {
            let mut stages = Stages::default();
            for task in tasks {
                if is_settled.load(Relaxed) {
                    // SAFETY: each task has one result.
                    unsafe { Ptr::first(&values).set(task, deciding) };
                    continue;
                }
                // Tasks follow the order of memory.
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
                // SAFETY: this piece of these columns exists, and only this task writes their results.
                unsafe {
                    plan.run_piece(offsets, piece * plan.piece, columns, outputs, &mut stages);
                    if may_settle && outputs[0].get::<bool>(0) == deciding {
                        is_settled.store(true, Relaxed);
                    }
                }
            }
        },
    );
    Ok(Partials { values, positions })
}

impl<'a> Plan<'a> {
    fn new(job: &'a Reduce<'a>) -> Self {
        let (values, other) = (job.values, job.other.map_or(job.values, |(_, other)| other));
        let shape = values.shape();
        assert!(values.size() > 0 && other.shape() == shape);
        let reduced = Axis { len: shape[0], strides: [values.strides()[0], other.strides()[0], 0] };
        // Results are counted in elements, as there may be two arrays of them.
        let results = Layout::c_order(&shape[1..], 1);
        let mut others =
            Walk::over(shape, 1..shape.len(), [values.layout(), other.layout(), &results]);
        let mut columns = others.pop();
        if columns.len * reduced.len < 256 && others.fastest().len > columns.len {
            let longer = others.pop();
            others.push(columns.len, columns.strides);
            columns = longer;
        }

        // An operand that is broadcast either way has no say in the direction.
        let lead = usize::from(reduced.strides[0] == 0 || columns.strides[0] == 0);
        let lies_along =
            reduced.strides[lead].unsigned_abs() <= columns.strides[lead].unsigned_abs();
        let is_along = columns.len == 1
            || if lies_along {
                reduced.len >= 2 * SHORT_LINE || reduced.len > columns.len
            } else {
                columns.len < SHORT_LINE.min(reduced.len)
            };
        let room =
            STAGE_BYTES / job.dtype().size().max(values.dtype().size()).max(other.dtype().size());
        let (piece, tile_rows, tile_columns);
        if is_along {
            piece = reduced.len.min(if lies_along {
                room
            } else {
                room / columns.len.next_power_of_two()
            });
            (tile_rows, tile_columns) =
                (piece, columns.len.min(room / piece).min(STAGE_BYTES / 16));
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
                .min(room / reduced.len.min(if lies_along { 32 } else { 8 }))
                .min(STAGE_BYTES / 16);
            tile_rows = room / tile_columns;
        }
        let loops = Loops::new(job.fold, job.dtype(), job.finds_position);
        let size = job.dtype().size() as isize;
        let is_dot = matches!((job.fold, job.other), (Fold::Sum, Some((Term::Scaled, _))))
            && is_along
            && reduced.strides[..2] == [size; 2];
        let dot = match [job.dtype(), values.dtype(), other.dtype()] {
            [DType::Float32, DType::Float32, DType::Float32] if is_dot => Some(dot::<f32> as _),
            [DType::Float64, DType::Float64, DType::Float64] if is_dot => Some(dot::<f64> as _),
            _ => None,
        };
        Self { job, loops, dot, is_along, reduced, columns, others, piece, tile_rows, tile_columns }
    }

    /// Reduces the piece that starts at row `first`, for the columns at `offsets`.
    ///
    /// # Safety
    /// The operands must have row `first` and `columns` columns at `offsets`, at most a tile's.
    /// `outputs` must have a result, and a position if one is wanted, for each of those columns.
    unsafe fn run_piece(
        &self,
        offsets: Strides,
        first: usize,
        columns: usize,
        outputs: [Ptr; 2],
        stages: &mut Stages,
    ) {
        let (identity, end) = (self.job.identity, self.reduced.len.min(first + self.piece));
        let is_scattered = self.columns.strides[2] > 1;
        let [results, positions] = if is_scattered {
            [stages.of(Stages::RESULTS), stages.of(Stages::POSITIONS)]
        } else {
            outputs
        };
        let lists = [
            (results, outputs[0], identity.bytes()),
            (positions, outputs[1], &first.to_ne_bytes()[..]),
        ];
        let lists = &lists[..1 + usize::from(self.job.finds_position)];
        // SAFETY: the caller's columns have room for a result and a position each, as have the
        // stages; a tile is part of the operands, and is laid out as the loops expect.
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
                    Some(_) => self.grid(offsets, 0, self.job.values),
                    None => self.tile(offsets, [lines, len], stages),
                };
                let lines = Lines {
                    start: tile.start,
                    stride: tile.row,
                    lines,
                    len,
                    results,
                    positions,
                    first: row,
                    identity,
                };
                if let (Some(dot), Some((_, other))) = (self.dot, self.job.other) {
                    dot(&lines, self.grid(offsets, 1, other));
                } else if self.is_along {
                    (self.loops.along)(&lines);
                    self.loops.find.inspect(|find| find(&lines));
                } else {
                    (self.loops.across)(&lines);
                }
            }
            for &(list, out, item) in lists.iter().filter(|_| is_scattered) {
                let spaced = Grid {
                    start: out,
                    row: 0,
                    column: self.columns.strides[2] * item.len() as isize,
                };
                copy_grid(item.len(), spaced, Grid::packed(list, columns, item.len()), 1, columns);
            }
        }
    }

    /// A tile of the `nth` operand, where it lies.
    fn grid(&self, offsets: Strides, nth: usize, view: &View) -> Grid {
        let [row, column] = [self.reduced, self.columns].map(|axis| axis.strides[nth]);
        let (row, column) = if self.is_along { (column, row) } else { (row, column) };
        Grid { start: Ptr::first(view).offset(offsets[nth]), row, column }
    }

    /// The terms of a tile in the working dtype, with contiguous lines.
    ///
    /// # Safety
    /// The operands must have a tile of this shape at `offsets`, no larger than the plan's tiles.
    unsafe fn tile(&self, offsets: Strides, shape: [usize; 2], stages: &mut Stages) -> Grid {
        let (dtype, [lines, len]) = (self.job.dtype(), shape);
        let values = self.grid(offsets, 0, self.job.values);
        // SAFETY: the caller's tile, which fits a stage in every dtype.
        unsafe {
            let Some((term, other)) = self.job.other else {
                if self.job.values.dtype() == dtype && values.column == dtype.size() as isize {
                    return values;
                }
                return Grid::packed(
                    stages.packed(0, values, shape, [self.job.values.dtype(), dtype]),
                    len,
                    dtype.size(),
                );
            };
            let x = stages.packed(0, values, shape, [self.job.values.dtype(), dtype]);
            let y = stages.packed(1, self.grid(offsets, 1, other), shape, [other.dtype(), dtype]);
            let (terms, spare) = (stages.of(Stages::TERMS), stages.of(Stages::SPARE));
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
        // SAFETY: the same tiles, with their roles swapped so that the operand is not in `out`.
        *input = unsafe { evaluate(operand, dtype, [x, a], [spare, out], len) };
    }
    // SAFETY: `out` and every input have `len` elements of `dtype`.
    unsafe { (for_op(op, dtype).kernel)(out, &inputs, len) };
    out
}

/// One thread's scratch: a stage for each operand, and four more. Small calls seldom need it.
#[derive(Default)]
struct Stages {
    scratch: Option<HeapScratch<{ 6 * STAGE_BYTES }>>,
    /// The tile that each operand's stage holds, so that a broadcast one is staged only once.
    holding: [Option<(usize, [usize; 2])>; 2],
}

impl Stages {
    const TERMS: usize = 2;
    const SPARE: usize = 3;
    const RESULTS: usize = 4;
    const POSITIONS: usize = 5;

    fn of(&mut self, stage: usize) -> Ptr {
        self.scratch.get_or_insert_with(HeapScratch::new).ptr().add(stage * STAGE_BYTES)
    }

    /// A tile without gaps, cast from the first of `dtypes` to the second.
    ///
    /// # Safety
    /// `from` must be a valid rectangle of this shape in the first dtype, and fit a stage in both
    /// dtypes.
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
        let (stage, tile) = (self.of(operand), Some((from.start.address(), shape)));
        if std::mem::replace(&mut self.holding[operand], tile) != tile {
            let packed = if is_packed {
                from.start
            } else {
                self.of(if cast.is_some() { Self::SPARE } else { operand })
            };
            // SAFETY: the caller's tile, which fits a stage in either dtype.
            unsafe {
                if !is_packed {
                    copy_grid(size, Grid::packed(packed, len, size), from, lines, len);
                }
                cast.inspect(|cast| cast.run(stage, packed, lines * len));
            }
        }
        stage
    }
}
