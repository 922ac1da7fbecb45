//! A scatter that applies the updates of each target in their original order, by sorting the
//! indices. `ordered_scatter.c` applies the short runs of updates, and `staged_scatter.c` the long.

use raddle_core::{DType, IndexPlan, MapOp, Result, View};

use super::layouts::{axes_with_position, index_part, indexed_axes};
use crate::primitives::lists::list_dtype;
use crate::primitives::sort::{RowSort, key_offsets};
use crate::runtime::Gpu;
use crate::runtime::launch::{JointAxis, JointLayout, KernelSource, kernel_source};

static SHORT_RUNS: KernelSource = kernel_source!(
    "index" / "ordered_scatter",
    "prelude/dtypes.h",
    "prelude/numbers.h",
    "prelude/reals.h",
    "index/ordered_updates.h"
);
static LONG_RUNS: KernelSource = kernel_source!(
    "index" / "staged_scatter",
    "prelude/dtypes.h",
    "prelude/numbers.h",
    "prelude/reals.h",
    "index/ordered_updates.h"
);

/// The number of updates that a work-item of a specialized kernel loads at once.
const BATCH: usize = 4;
/// A run that takes one work-item more batches than this is faster with a whole group.
const MAX_BATCHES: usize = 32;
/// The unit in which a GPU reads memory. A staged row, and a work-item's share of a stage, fill one.
const SECTOR_BYTES: usize = 32;

/// Combines `values` into the plan's base with `op`. Without an `op`, the last value wins.
pub fn ordered_scatter(
    gpu: &Gpu,
    plan: &IndexPlan<'_>,
    flat_indices: &View,
    values: &View,
    op: Option<MapOp>,
) -> Result<()> {
    let (targets, count, axes) =
        (indexed_axes(plan), flat_indices.size(), axes_with_position(plan, values));
    let mut value_rows = JointLayout::new(
        index_part(plan, &axes).iter().map(|axis| JointAxis::new(axis.len, [axis.strides[1]])),
    );
    let columns = JointLayout::new(
        axes[..plan.outer()].iter().chain(&axes[axes.len() - plan.inner()..]).copied(),
    );
    let (width, size) = (columns.size(), count * columns.size());

    // Reading scalars through the order would fetch a sector for each, so the sort moves them.
    let sorts_values = gpu.specializes(count)
        && (width, values.size()) == (1, count)
        && values.is_c_contiguous()
        && matches!(values.dtype().size(), 4 | 8);
    let sorted = gpu.vector(count, flat_indices.dtype())?;
    let carried =
        gpu.vector(count, if sorts_values { values.dtype() } else { list_dtype(count) })?;
    let sort = RowSort::of_indices(flat_indices, targets.size(), &sorted, &carried);
    let (values, order) = if sorts_values {
        sort.run_carrying(gpu, values)?;
        value_rows = JointLayout::over(&carried, 0..1);
        (&carried, None)
    } else {
        sort.run(gpu)?;
        (values, Some(&carried))
    };
    // Offsets for every target pay off only if there are no more targets than updates.
    let run_offsets = (targets.size() <= count)
        .then(|| key_offsets(gpu, &sorted, targets.size(), list_dtype(count)))
        .transpose()?;
    let run_count = targets.size().min(count);

    let longest = longest_short_run(gpu, size);
    let most_long_runs = if op.is_some() { count / (longest + 1) } else { 0 };
    let long_runs = gpu.vector(2 * most_long_runs.max(1), list_dtype(count))?;
    let long_count = (most_long_runs > 0).then(|| gpu.zeros(1, DType::UInt32)).transpose()?;
    let start_launch = |source| {
        let mut launch = gpu.kernel(source, size);
        launch.operation(op, values.dtype());
        launch.list("long_runs", &long_runs).pointer("long_count", long_count.as_ref());
        launch.nested("OrderedUpdates", "updates", |updates| {
            updates
                .typed("", plan.base())
                .typed("", values)
                .list("", &sorted)
                .list("", order)
                .layout("", &columns, 2)
                .layout("", &targets, 1)
                .layout("", &value_rows, 1)
        });
        launch
    };
    start_launch(&SHORT_RUNS)
        .items(1)
        .batch(BATCH)
        .list("run_offsets", run_offsets.as_ref())
        .number("run_count", run_count)
        .number("longest", longest)
        .divisor("width", width)
        .run(run_count * width)?;

    let dtype = values.dtype();
    let panel = width.next_power_of_two().min(SECTOR_BYTES / dtype.size());
    let panels = width.div_ceil(panel);
    let number_bytes = if dtype.is_inexact() { dtype.size().max(4) } else { 8 };
    // With no room for a long run, this launch has no groups.
    start_launch(&LONG_RUNS)
        .define("LOADS", SECTOR_BYTES / number_bytes)
        .specialize("panel_bits", panel.ilog2() as usize)
        .divisor("panels", panels)
        .run_groups((most_long_runs * panels).min(gpu.profile.busy_groups))
}

/// The most updates in a run that single work-items apply, in a scatter of `size` elements. A run
/// delays the others only if it exceeds a work-item's even share of the work.
fn longest_short_run(gpu: &Gpu, size: usize) -> usize {
    let batch = if gpu.specializes(size) { BATCH } else { 1 };
    (MAX_BATCHES * batch).max(size / (gpu.profile.busy_groups * gpu.group_size))
}
