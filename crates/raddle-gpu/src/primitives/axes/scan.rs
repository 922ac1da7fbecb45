//! Running sums and products along an axis, and within long segments. Both follow the CPU's order
//! of operations, in one launch for a single block and three for more.

use raddle_core::{
    DType, Fold, Layout, LongSegments, PIECE_ROWS, Result, SCAN_BLOCK_ROWS, Scan, SegmentPlan, View,
};

use crate::primitives::prefix_sum::prefix_sum;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource =
    kernel_source!("axes" / "scan", "prelude/dtypes.h", "prelude/numbers.h", "prelude/reals.h");

/// A tile holds at least this many consecutive elements of each run, if the run has them.
const FEWEST_ELEMENTS: usize = 128;

pub fn scan(gpu: &Gpu, job: &Scan<'_>, out: &View) -> Result<()> {
    let Scan { values, fold, block } = *job;
    let &[outer, len, width] = out.shape() else { panic!("a scan is planned on three axes") };
    assert!(values.shape() == out.shape() && out.is_c_contiguous() && out.size() > 0);
    assert!((1..=len).contains(&block));
    // Integers may be added in any order, so a vector of them needs no chains.
    let is_word =
        matches!(out.dtype(), DType::Int32 | DType::UInt32 | DType::Int64 | DType::UInt64);
    if fold == Fold::Sum && out.size() == len && is_word && !values.dtype().is_inexact() {
        let vector = |view: &View| view.with_layout(view.layout().with_axes([1]));
        return prefix_sum(gpu, &vector(values)?, &vector(out)?);
    }

    let (runs, elements) = (Runs::BlocksOfAxis { len }, out.size());
    let whole = Pass { fold, runs, block, values, out, carries: None, elements };
    let carried = len.div_ceil(block) - 1;
    if carried == 0 {
        return whole.run(gpu, Output::RunningTotals);
    }
    let carries = &View::allocate(gpu.as_static(), &[outer, carried, width], out.dtype())?;
    let whole = Pass { carries: Some(carries), ..whole };
    Pass { runs: Runs::BlocksOfAxis { len: carried * block }, ..whole }.run(gpu, Output::Totals)?;
    let runs = Runs::BlocksOfAxis { len: carried };
    Pass { runs, block: carried, values: carries, out: carries, carries: None, ..whole }
        .run(gpu, Output::RunningTotals)?;
    whole.run(gpu, Output::RunningTotals)
}

/// Scans the rows of the long segments, from each segment's end if `reverse`. The views are
/// C-contiguous matrices of one dtype, with the rows of `segments`.
pub fn scan_long_segments(
    gpu: &Gpu,
    fold: Fold,
    values: &View,
    segments: &SegmentPlan,
    reverse: bool,
    out: &View,
) -> Result<()> {
    let Some(long) = segments.long() else { return Ok(()) };
    let (rows, width) = (segments.rows(), out.shape()[1]);
    let in_scan_order = |view: &View| {
        let (step, mut offset) = (view.strides()[0], view.layout().offset());
        offset += if reverse { (rows - 1) as isize * step } else { 0 };
        let axes = [(1, 0), (rows, if reverse { -step } else { step }), (width, view.strides()[1])];
        view.with_layout(Layout::from_axes(axes, offset))
    };
    let (values, out) = (&in_scan_order(values)?, &in_scan_order(out)?);
    let longest = segments.longest_bound().min(rows);
    let block = if fold == Fold::Product { longest } else { SCAN_BLOCK_ROWS.min(longest) };
    let runs = Runs::BlocksOfSegments { segments, long, reverse };
    let whole = Pass { fold, runs, block, values, out, carries: None, elements: out.size() };
    if block == longest {
        return whole.run(gpu, Output::RunningTotals);
    }
    let carries = &View::allocate(gpu.as_static(), &[1, whole.run_count(), width], out.dtype())?;
    let whole = Pass { carries: Some(carries), ..whole };
    whole.run(gpu, Output::Totals)?;
    let runs = Runs::CarriesOfSegments { segments, long };
    Pass { runs, values: carries, out: carries, carries: None, ..whole }
        .run(gpu, Output::RunningTotals)?;
    whole.run(gpu, Output::RunningTotals)
}

/// The runs of rows that a launch scans.
#[derive(Clone, Copy)]
enum Runs<'a> {
    /// The blocks of the first `len` rows, at each outer index.
    BlocksOfAxis {
        len: usize,
    },
    BlocksOfSegments {
        segments: &'a SegmentPlan,
        long: &'a LongSegments,
        reverse: bool,
    },
    /// The totals of each long segment's blocks.
    CarriesOfSegments {
        segments: &'a SegmentPlan,
        long: &'a LongSegments,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Output {
    /// The total of each run, which goes to `carries`.
    Totals,
    RunningTotals,
}

/// One launch. The views have three axes, and `carries` is C-contiguous.
#[derive(Clone, Copy)]
struct Pass<'a> {
    fold: Fold,
    runs: Runs<'a>,
    block: usize,
    values: &'a View,
    out: &'a View,
    carries: Option<&'a View>,
    /// The size of the whole scan, which decides for all its launches whether they are specialized.
    elements: usize,
}

/// The part of the work that a group holds in shared memory.
struct Tile {
    runs: usize,
    rows: usize,
    columns: usize,
}

impl Pass<'_> {
    /// The number of runs, including the unused numbers between the blocks of segments.
    fn run_count(&self) -> usize {
        match self.runs {
            Runs::BlocksOfAxis { len } => self.out.shape()[0] * len.div_ceil(self.block),
            Runs::BlocksOfSegments { long, .. } => {
                long.ids.size() + long.pieces.rows() * PIECE_ROWS / self.block
            }
            Runs::CarriesOfSegments { long, .. } => long.ids.size(),
        }
    }

    /// Gives a group as few chains as keep the device busy, because the group then has more
    /// work-items to load the rows of each.
    fn tile(&self, gpu: &Gpu) -> Tile {
        let (width, runs) = (self.out.shape()[2], self.run_count());
        let run_len = match self.runs {
            Runs::BlocksOfAxis { .. } => self.block,
            _ => self.block.min(self.out.shape()[1].div_ceil(runs)),
        };
        let capacity = gpu.tile_items(self.out.dtype()) * gpu.group_size;
        let chains = (runs * width)
            .div_ceil(gpu.profile.busy_groups)
            .max(capacity / 2 / run_len)
            .clamp(1, gpu.group_size);
        // A panel is whole sectors of 32 bytes, or else as wide as a warp.
        let size = self.values.dtype().size().min(self.out.dtype().size());
        let narrowest = if (width * size).is_multiple_of(32) { 32 / size } else { 32 };
        let columns = width.min(narrowest.max(1 << chains.ilog2()));
        let fewest_rows = match columns < narrowest {
            true => run_len.min(FEWEST_ELEMENTS.div_ceil(columns)),
            false => 1,
        };
        let runs = (chains / columns).min(capacity / (fewest_rows * columns)).clamp(1, runs);
        let rows = match capacity / (runs * columns) {
            rows if rows >= self.block => self.block,
            rows if rows > 8 => rows - rows % 8,
            rows => rows,
        };
        Tile { runs, rows, columns }
    }

    fn run(&self, gpu: &Gpu, output: Output) -> Result<()> {
        let (dtype, width, tile) = (self.out.dtype(), self.out.shape()[2], self.tile(gpu));
        let (runs, len, plan, reverse) = match self.runs {
            Runs::BlocksOfAxis { len } => (0_usize, len, None, false),
            Runs::BlocksOfSegments { segments, long, reverse } => {
                (1, segments.rows(), Some((segments, long)), reverse)
            }
            Runs::CarriesOfSegments { segments, long } => (2, 0, Some((segments, long)), false),
        };
        let panels = width.div_ceil(tile.columns);
        let mut launch = gpu.kernel(&KERNEL, self.elements);
        for (name, view) in [("values", self.values), ("out", self.out)] {
            launch.nested("ScanArray", name, |array| {
                let strides = view.strides();
                array
                    .typed("", view)
                    .number("", strides[0])
                    .number("", strides[1])
                    .number("", strides[2])
            });
        }
        launch
            .operation(Some(self.fold.op()), dtype)
            .define("TILE_ITEMS", gpu.tile_items(dtype))
            .batch(gpu.tile_items(dtype).min(8))
            .dtype("dtype", Some(dtype))
            .specialize("runs", runs)
            .specialize("finds_totals", output == Output::Totals)
            .number("reverse", usize::from(reverse))
            .pointer("carries", self.carries)
            .number("len", len)
            .number("width", width)
            .number("run_count", self.run_count())
            .divisor("block", self.block)
            .divisor("blocks", len.div_ceil(self.block).max(1))
            .list("offsets", plan.map(|(segments, _)| segments.offsets()))
            .list("long_ids", plan.map(|(_, long)| &long.ids))
            .list("piece_offsets", plan.map(|(_, long)| long.pieces.offsets()))
            .number("long_count", plan.map_or(0, |(_, long)| long.ids.size()))
            .number("runs_per_group", tile.runs)
            .number("rows", tile.rows)
            .divisor("panel", tile.columns)
            .divisor("cells_per_run", tile.rows * tile.columns)
            .divisor("panels", panels)
            .run_groups(self.run_count().div_ceil(tile.runs) * panels)
    }
}
