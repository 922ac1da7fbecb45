//! Computes and stores a term for each element of each segment.

use raddle_core::{Result, SegmentRows, View, interleaved_rows};

use super::tasks::{TaskSchedule, launch_tasks};
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!(
    "segments" / "segment_map",
    "prelude/dtypes.h",
    "prelude/numbers.h",
    "prelude/reals.h",
    "prelude/terms.h",
    "index/indices.h",
    "segments/tasks.h"
);

pub fn segment_map(
    gpu: &Gpu,
    rows: &SegmentRows<'_>,
    output_rows: Option<&View>,
    out: &View,
) -> Result<()> {
    let schedule = TaskSchedule { team: interleaved_rows(rows.width), only_long: false };
    launch_tasks(gpu, &KERNEL, rows, schedule, out, |launch| {
        launch.batch(4).list("output_rows", output_rows);
    })
}
