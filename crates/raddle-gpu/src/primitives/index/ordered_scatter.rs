//! A scatter that applies the updates of each target in their original order, by sorting the
//! indices.

use raddle_core::{IndexPlan, MapOp, Result, View};

use super::layouts::{axes_with_position, index_part, indexed_axes};
use crate::primitives::lists::list_dtype;
use crate::primitives::sort::{key_offsets, radix_sort};
use crate::runtime::Gpu;
use crate::runtime::launch::{JointAxis, JointLayout, KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!(
    "index" / "ordered_scatter",
    "prelude/dtypes.h",
    "prelude/numbers.h",
    "prelude/reals.h"
);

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
    let sorted = radix_sort(gpu, flat_indices, None, targets.size() as u64 - 1, list_dtype(count))?;
    // Offsets for every target pay off only if there are no more targets than updates.
    let run_offsets = (targets.size() <= count)
        .then(|| key_offsets(gpu, &sorted.keys, targets.size(), list_dtype(count)))
        .transpose()?;
    let run_count = targets.size().min(count);
    let value_rows = JointLayout::new(
        index_part(plan, &axes).iter().map(|axis| JointAxis::new(axis.len, [axis.strides[1]])),
    );
    let columns = JointLayout::new(
        axes[..plan.outer()].iter().chain(&axes[axes.len() - plan.inner()..]).copied(),
    );
    gpu.kernel(&KERNEL, count * columns.size())
        .operation(op, values.dtype())
        .items(1)
        .batch(4)
        .typed("base", plan.base())
        .typed("values", values)
        .list("sorted_indices", &sorted.keys)
        .list("order", &sorted.order)
        .list("run_offsets", run_offsets.as_ref())
        .number("run_count", run_count)
        .divisor("width", columns.size())
        .layout("columns", &columns, 2)
        .layout("indexed_axes", &targets, 1)
        .layout("value_rows", &value_rows, 1)
        .run(run_count * columns.size())
}
