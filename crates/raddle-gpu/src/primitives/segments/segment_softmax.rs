//! The softmax of each segment.

use raddle_core::{Fold, Item, Result, SegmentRows, Term, View};

use super::segment_reduce::FoldOutput;
use super::tasks::{TaskSchedule, launch_tasks};
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!(
    "segments" / "segment_softmax",
    "prelude/dtypes.h",
    "prelude/numbers.h",
    "prelude/reals.h",
    "prelude/terms.h",
    "index/indices.h",
    "segments/tasks.h"
);

pub fn segment_softmax(
    gpu: &Gpu,
    rows: &SegmentRows<'_>,
    output_rows: Option<&View>,
    out: &View,
) -> Result<()> {
    // A long segment is split among work-items, so its maximum and sum need launches of their own.
    let reduce_long = |fold, rows: &SegmentRows<'_>| {
        let out = View::allocate(
            gpu.as_static(),
            &[rows.segments.count(), rows.width],
            rows.accumulator,
        )?;
        FoldOutput { fold, empty: Item::zero(rows.accumulator), mean_offsets: None, out: &out }
            .reduce(gpu, rows, None, true)?;
        Ok::<_, raddle_core::Error>(out)
    };
    let maxima = rows.segments.long().map(|_| reduce_long(Fold::Max, rows)).transpose()?;
    let exp = SegmentRows { term: Term::Exp, per_segment: [maxima.as_ref(), None], ..*rows };
    let sums = rows.segments.long().map(|_| reduce_long(Fold::Sum, &exp)).transpose()?;
    let rows = SegmentRows { per_segment: [maxima.as_ref(), sums.as_ref()], ..*rows };
    launch_tasks(gpu, &KERNEL, &rows, TaskSchedule { team: 1, only_long: false }, out, |launch| {
        launch.batch(4).list("output_rows", output_rows);
    })
}
