//! Running sums, products and extremes within segments.

use raddle_core::{Fold, Layout, Result, SegmentPlan, SegmentRows, View};

use super::tasks::{Tasks, Team, launch_tasks, task_kernel_source};
use crate::primitives::axes::scan_long_segments;
use crate::runtime::Gpu;
use crate::runtime::launch::KernelSource;

static KERNEL: KernelSource = task_kernel_source!("segment_scan");

pub fn segment_scan(
    gpu: &Gpu,
    fold: Fold,
    values: &View,
    segments: &SegmentPlan,
    reverse: bool,
    out: &View,
) -> Result<()> {
    assert!(values.is_c_contiguous() && out.is_c_contiguous() && values.dtype() == out.dtype());
    assert!(
        values.shape() == out.shape() && values.shape()[0] == segments.rows() && out.size() > 0
    );
    let (width, size) = (values.size() / segments.rows(), out.dtype().size());
    let matrix = |view: &View| {
        let axes = [(segments.rows(), (width * size) as isize), (width, size as isize)];
        view.with_layout(Layout::from_axes(axes, view.layout().offset()))
    };
    let (values, out) = (&matrix(values)?, &matrix(out)?);
    if segments.long().is_none_or(|long| long.ids.size() < segments.count()) {
        let rows = SegmentRows::of_values(values, segments, out.dtype());
        launch_tasks(
            gpu,
            &KERNEL,
            &rows,
            (Tasks::OnlyShort, Team::Exactly(1)),
            out,
            |launch, batch| {
                launch.expression(fold.op()).batch(batch).specialize("reverse", reverse);
                launch.row_target(out, None);
            },
        )?;
    }
    scan_long_segments(gpu, fold, values, segments, reverse, out)
}
