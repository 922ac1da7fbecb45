//! Fills new lists with rows of a source, or with the numbers of those rows.

use raddle_core::{ListRows, Result, RowRule, View};

use crate::primitives::index::BadIndexFlag;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource =
    kernel_source!("segments" / "list_rows", "prelude/dtypes.h", "index/indices.h");

/// Returns whether every given position was in bounds. Only given positions make the host wait.
pub fn list_rows(
    gpu: &Gpu,
    plan: &ListRows<'_>,
    values: Option<&View>,
    out: &View,
) -> Result<bool> {
    plan.assert_valid(values, out);
    let (rule, step, distances, ends) = match plan.rule {
        RowRule::Steps(step) => (0_usize, step, None, None),
        RowRule::Given { positions, ends } => (1, 0, Some(positions), Some(ends)),
        RowRule::Tail(table) => (2, 0, Some(table), None),
    };
    let flag = ends.map(|_| BadIndexFlag::new(gpu)).transpose()?;
    gpu.kernel(&KERNEL, out.size())
        .specialize("rule", rule)
        .list("offsets", plan.lists.offsets())
        .list("starts", plan.starts)
        .list("ends", ends)
        .list("distances", distances)
        .pointer("values", values)
        .specialize("value_bytes", values.map_or(0, |values| values.dtype().size()))
        .pointer("out", out)
        .pointer("bad_index_flag", flag.as_ref().map(|flag| &flag.0))
        .number("step", step)
        .number("list_count", plan.lists.count())
        .number("distance_count", distances.map_or(0, View::size))
        .number("value_count", values.map_or(0, View::size))
        .number("size", out.size())
        .run(out.size())?;
    flag.map_or(Ok(true), |flag| flag.is_clear(gpu))
}
