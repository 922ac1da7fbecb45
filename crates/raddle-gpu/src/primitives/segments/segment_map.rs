//! Computes and stores a term for each element of each segment.

use raddle_core::{Result, SegmentRows, View};

use super::tasks::{Tasks, Team, launch_tasks, task_kernel_source};
use crate::runtime::Gpu;
use crate::runtime::launch::KernelSource;

static KERNEL: KernelSource = task_kernel_source!("segment_map", "prelude/terms.h");

pub fn segment_map(
    gpu: &Gpu,
    rows: &SegmentRows<'_>,
    output_rows: Option<&View>,
    out: &View,
) -> Result<()> {
    launch_tasks(gpu, &KERNEL, rows, (Tasks::All, Team::Any), out, |launch, batch| {
        launch.batch(batch).row_target(out, output_rows);
    })
}
