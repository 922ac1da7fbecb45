//! Adds the arguments of `tasks.h`, which divides the rows of segments among work-items.

use raddle_core::{
    PIECE_ROWS, Result, SegmentRows, Term, TermInput, View, ensure, interleaved_rows,
};

use crate::primitives::index::BadIndexFlag;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, LaunchBuilder, alignment_bits, widest_lanes};

/// Builds the source of a kernel in `kernels/segments` that uses `tasks.h` and `rows.h`.
macro_rules! task_kernel_source {
    ($name:literal $(, $header:literal)*) => {
        $crate::runtime::launch::kernel_source!(
            "segments" / $name,
            "prelude/dtypes.h",
            "prelude/numbers.h",
            "prelude/reals.h",
            "prelude/group_sum.h",
            $($header,)*
            "index/indices.h",
            "segments/tasks.h",
            "segments/rows.h"
        )
    };
}

pub(super) use task_kernel_source;

/// The tasks that a launch runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Tasks {
    All,
    /// The pieces of long segments.
    OnlyLong,
    OnlyShort,
}

/// How many work-items split the rows of one task's column, if the rows are staged.
#[derive(Clone, Copy)]
pub enum Team {
    Exactly(usize),
    /// As many as the group has to spare.
    Any,
}

/// Whether rows pass through shared memory, because one row fills neither a warp nor whole sectors
/// of 32 bytes. Rows with several accumulators always do.
fn is_staged(rows: &SegmentRows<'_>, out: &View) -> bool {
    let row_bytes = rows.width * rows.values.unwrap_or(out).dtype().size();
    interleaved_rows(rows.width) > 1 || (rows.width < 32 && !row_bytes.is_multiple_of(32))
}

impl LaunchBuilder<'_> {
    /// Adds the `RowTarget` of a kernel that has a result for each row.
    pub(super) fn row_target(&mut self, out: &View, output_rows: Option<&View>) -> &mut Self {
        self.nested("RowTarget", "out", |target| target.typed("", out).list("", output_rows))
    }
}

/// The size of the work, which decides whether its kernel is specialized.
pub fn elements(rows: &SegmentRows<'_>) -> usize {
    rows.segments.rows().max(rows.segments.count()).saturating_mul(rows.width)
}

/// Launches a kernel that uses `tasks.h`. `add_arguments` adds the kernel's other arguments, and
/// sets its batch, given the number of rows that suits the loads.
pub fn launch_tasks(
    gpu: &Gpu,
    source: &'static KernelSource,
    rows: &SegmentRows<'_>,
    (selection, team): (Tasks, Team),
    out: &View,
    add_arguments: impl FnOnce(&mut LaunchBuilder<'_>, usize),
) -> Result<()> {
    let SegmentRows { segments, width, accumulator, values, .. } = *rows;
    let (long, indices) = (segments.long(), rows.indices.filter(|_| values.is_some()));
    let [row_stride, column_stride] =
        values.map_or([0; 2], |values| [0, 1].map(|axis| values.strides()[axis]));
    let table_rows = values.map_or(0, |values| values.shape()[0]);
    ensure!(
        indices.is_none_or(|indices| indices.size() == 0) || table_rows > 0,
        Index,
        "the table has no rows"
    );
    assert!(out.is_c_contiguous() && values.is_some() == rows.term.reads(TermInput::X));
    assert!(values.is_none() || indices.map_or(table_rows, View::size) == segments.rows());

    let is_staged = is_staged(rows, out);
    let largest = values
        .map_or(0, |values| values.dtype().size())
        .max(out.dtype().size())
        .max(accumulator.size() / 2);
    let lanes = widest_lanes(16 / largest, |lanes| {
        let is_vectorizable = |values: &View| {
            let size = values.dtype().size();
            column_stride == size as isize
                && alignment_bits(values.address(), [(table_rows, row_stride)])
                    .is_multiple_of(lanes * size)
        };
        !is_staged
            && gpu.specializes(elements(rows))
            && width.is_multiple_of(lanes)
            && out.address().is_multiple_of(16)
            && values.is_none_or(is_vectorizable)
    });
    let (long_count, all_pieces) =
        long.map_or((0, 0), |long| (long.ids.size(), long.pieces.rows()));
    let (pieces, tasks, most_rows) = match selection {
        Tasks::All => (all_pieces, all_pieces + segments.count(), segments.rows()),
        Tasks::OnlyLong => (all_pieces, all_pieces, all_pieces * PIECE_ROWS),
        Tasks::OnlyShort => {
            (0, segments.count(), segments.rows() - (all_pieces - long_count) * PIECE_ROWS)
        }
    };
    let tile_items = gpu.tile_items(accumulator);
    let (mut window_rows, mut tasks_per_group, mut team_size) = (0, 0, 1);
    if is_staged {
        window_rows = tile_items * gpu.group_size / (width + usize::from(rows.weights.is_some()));
        window_rows -= if window_rows > 16 { window_rows % 16 } else { 0 };
        // A group's tasks should usually fit in one window.
        let fitting = (window_rows * 3 / 4).saturating_mul(tasks) / most_rows.max(1);
        let columns = gpu.group_size / width;
        (tasks_per_group, team_size) = match team {
            Team::Exactly(size) => (fitting.clamp(1, columns / size), size),
            Team::Any => (fitting.clamp(1, columns), columns / fitting.clamp(1, columns)),
        };
    }
    let items_per_task = team_size * width / lanes;
    let unchecked_indices = indices.filter(|_| !rows.indices_are_in_bounds);
    let flag = unchecked_indices.map(|_| BadIndexFlag::new(gpu)).transpose()?;

    let is_float = accumulator.is_inexact();
    // About 32 to 64 bytes in flight for each work-item saturate memory. More would cost registers,
    // and so occupancy.
    let is_light = accumulator.size() == 4 && indices.is_none() && rows.weights.is_none();
    let copy_batch = match gpu.specializes(elements(rows)) {
        true if is_light => 8,
        true => 4,
        false => 1,
    };
    let mut launch = gpu.kernel(source, elements(rows));
    add_arguments(&mut launch, if !is_staged && lanes * largest <= 4 { 8 } else { 4 });
    launch
        .computes_in(accumulator)
        .terms(Term::ALL.iter().copied().filter(|term| term.takes_integers() || is_float))
        .define("LANES", lanes)
        .items(1)
        .define("STAGED", is_staged.into())
        .define("TILE_ITEMS", tile_items)
        .define("COPY_BATCH", copy_batch)
        .sums_in("u32")
        .specialize("window_rows", window_rows)
        .pointer("bad_index_flag", flag.as_ref().map(|flag| &flag.0))
        .nested("TaskSchedule", "schedule", |schedule| {
            schedule.number("", tasks).number("", pieces).number("", long_count);
            schedule.number("", tasks_per_group).number("", team_size).divisor("", items_per_task);
            match is_staged {
                true => schedule.specialized_divisor("", width),
                false => schedule.divisor("", width / lanes),
            };
            schedule.list("", segments.offsets());
            schedule
                .list("", long.map(|long| &long.ids))
                .list("", long.map(|long| long.pieces.offsets()))
        })
        .nested("RowSource", "rows", |fields| {
            fields.specialize("", rows.term as usize).number("", width).number("", column_stride);
            fields.number("", indices.map_or(0, |indices| indices.strides()[0])).typed("", values);
            fields.indexed_axis("", indices, table_rows, row_stride);
            fields
                .list("", rows.per_segment[0])
                .list("", rows.per_segment[1])
                .list("", rows.weights)
        });
    match is_staged {
        true => launch.run_groups(tasks.div_ceil(tasks_per_group))?,
        false => launch.run(tasks.saturating_mul(items_per_task))?,
    }
    ensure!(flag.map_or(Ok(true), |flag| flag.is_clear(gpu))?, Index, "an index is out of bounds");
    Ok(())
}
