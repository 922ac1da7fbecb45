//! Reduces each segment to one row. A long segment takes several launches, each of which reduces
//! the results of the previous one's pieces.

use raddle_core::{
    DType, Fold, Item, Result, SegmentReduce, SegmentRows, Term, View, interleaved_rows,
};

use super::tasks::{Tasks, Team, elements, launch_tasks, task_kernel_source};
use crate::primitives::index::take;
use crate::runtime::Gpu;
use crate::runtime::launch::KernelSource;

static KERNEL: KernelSource = task_kernel_source!("segment_reduce", "prelude/terms.h");

/// From this mean segment length on, a window holds too few segments to occupy a group, so a team
/// of work-items takes each narrow column.
const TEAM_LENGTH: usize = 32;

pub fn segment_reduce(gpu: &Gpu, job: &SegmentReduce<'_>, out: &View) -> Result<()> {
    let mut job = *job;
    // Minima and maxima of 32-bit integers are planned in `float64`, which some devices lack.
    if job.rows.term == Term::Value
        && matches!(job.fold, Fold::Min | Fold::Max)
        && out.dtype().is_integer()
        && job.rows.accumulator == DType::Float64
    {
        job.rows.accumulator = DType::Int64;
    }
    let mean_offsets = job.average.then(|| job.rows.segments.offsets());
    FoldOutput { fold: job.fold, empty: job.empty, mean_offsets, out }.reduce(
        gpu,
        &job.rows,
        None,
        Tasks::All,
    )
}

/// The work-items that fit on one CUDA processor, if the staged kernel is not to spill registers.
fn resident_items(gpu: &Gpu, rows: &SegmentRows<'_>) -> usize {
    let is_plain = rows.term == Term::Value && rows.indices.is_none();
    match rows.accumulator {
        _ if !gpu.specializes(elements(rows)) => gpu.group_size,
        DType::Float32 => 1024,
        _ if is_plain => 768,
        _ => 512,
    }
}

/// The parts of a reduction that stay the same through all its levels of pieces.
pub struct FoldOutput<'a> {
    pub fold: Fold,
    pub empty: Item,
    /// For a mean, the original offsets, which give the lengths to divide by.
    pub mean_offsets: Option<&'a View>,
    pub out: &'a View,
}

impl FoldOutput<'_> {
    /// Reduces `rows`, and then the pieces of its long segments. `output_rows` gives each segment's
    /// row of `out`, which by default is the segment's number.
    pub fn reduce(
        &self,
        gpu: &Gpu,
        rows: &SegmentRows<'_>,
        output_rows: Option<&View>,
        tasks: Tasks,
    ) -> Result<()> {
        let SegmentRows { segments, width, accumulator, .. } = *rows;
        let accumulators = interleaved_rows(width);
        let is_short = tasks == Tasks::All && segments.rows() < TEAM_LENGTH * segments.count();
        let team = if is_short && gpu.specializes(elements(rows)) { 1 } else { accumulators };
        let matrix = |long: &raddle_core::LongSegments| {
            View::allocate(gpu.as_static(), &[long.pieces.rows(), width], accumulator)
        };
        let partials = segments.long().map(matrix).transpose()?;
        launch_tasks(
            gpu,
            &KERNEL,
            rows,
            (tasks, Team::Exactly(team)),
            self.out,
            |launch, batch| {
                launch
                    .define("RESIDENT_ITEMS", resident_items(gpu, rows))
                    .specialize("team", team)
                    .typed("out", self.out)
                    .define("ACCUMULATORS", accumulators / team)
                    .batch(batch.max(accumulators / team));
                launch
                    .specialize("fold", self.fold as usize)
                    .item("empty", self.empty)
                    .pointer("partials", partials.as_ref());
                launch.list("output_rows", output_rows).list("mean_offsets", self.mean_offsets);
            },
        )?;

        let (Some(long), Some(partials)) = (segments.long(), partials) else { return Ok(()) };
        let mut ids = long.ids.clone();
        if let Some(output_rows) = output_rows {
            ids = gpu.vector(ids.size(), DType::Int64)?;
            take(gpu, output_rows, &long.ids, &ids)?;
        }
        self.reduce(
            gpu,
            &SegmentRows::of_values(&partials, &long.pieces, accumulator),
            Some(&ids),
            Tasks::All,
        )
    }
}
