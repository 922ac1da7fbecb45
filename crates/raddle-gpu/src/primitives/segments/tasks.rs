//! Adds the arguments of `tasks.h`, which divides the rows of segments among work-items.

use raddle_core::{Result, SegmentRows, Term, TermInput, View, ensure};

use crate::primitives::index::BadIndexFlag;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, LaunchBuilder, alignment_bits, widest_lanes};

/// How a kernel's tasks are assigned to work-items.
#[derive(Clone, Copy)]
pub struct TaskSchedule {
    /// The number of work-items that split the rows of one task's column.
    pub team: usize,
    /// Whether to run only the pieces of long segments.
    pub only_long: bool,
}

/// The size of the work, which decides whether its kernel is specialized.
pub fn elements(rows: &SegmentRows<'_>) -> usize {
    rows.segments.rows().max(rows.segments.count()).saturating_mul(rows.width)
}

/// Launches a kernel that uses `tasks.h`. `add_arguments` adds the kernel's other arguments.
pub fn launch_tasks(
    gpu: &Gpu,
    source: &'static KernelSource,
    rows: &SegmentRows<'_>,
    TaskSchedule { team, only_long }: TaskSchedule,
    out: &View,
    add_arguments: impl FnOnce(&mut LaunchBuilder<'_>),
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
        team == 1
            && gpu.specializes(elements(rows))
            && width.is_multiple_of(lanes)
            && out.address().is_multiple_of(16)
            && values.is_none_or(is_vectorizable)
    });
    let pieces = long.map_or(0, |long| long.pieces.rows());
    let tasks = pieces + if only_long { 0 } else { segments.count() };
    let items_per_task = if team > 1 { 8 } else { width / lanes };
    let unchecked_indices = indices.filter(|_| !rows.indices_are_in_bounds);
    let flag = unchecked_indices.map(|_| BadIndexFlag::new(gpu)).transpose()?;

    let is_float = accumulator.is_inexact();
    let mut launch = gpu.kernel(source, elements(rows));
    add_arguments(&mut launch);
    launch
        .computes_in(accumulator)
        .terms(Term::ALL.iter().copied().filter(|term| term.takes_integers() || is_float))
        .define("LANES", lanes)
        .items(1)
        .typed("out", out)
        .pointer("bad_index_flag", flag.as_ref().map(|flag| &flag.0))
        .nested("TaskSchedule", "schedule", |schedule| {
            schedule
                .number("", tasks)
                .number("", pieces)
                .number("", long.map_or(0, |long| long.ids.size()));
            schedule
                .specialize("", team)
                .divisor("", items_per_task)
                .divisor("", width / lanes)
                .list("", segments.offsets());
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
        })
        .run(tasks.saturating_mul(items_per_task))?;
    ensure!(flag.map_or(Ok(true), |flag| flag.is_clear(gpu))?, Index, "an index is out of bounds");
    Ok(())
}
