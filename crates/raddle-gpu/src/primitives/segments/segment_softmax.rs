//! The softmax of each segment.

use raddle_core::{Fold, Item, Result, SegmentRows, Term, View};

use super::segment_reduce::FoldOutput;
use super::tasks::{Tasks, Team, launch_tasks, task_kernel_source};
use crate::runtime::Gpu;
use crate::runtime::launch::KernelSource;

static KERNEL: KernelSource = task_kernel_source!("segment_softmax", "prelude/terms.h");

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
            .reduce(gpu, rows, None, Tasks::OnlyLong)?;
        Ok::<_, raddle_core::Error>(out)
    };
    let maxima = rows.segments.long().map(|_| reduce_long(Fold::Max, rows)).transpose()?;
    let exp = SegmentRows { term: Term::Exp, per_segment: [maxima.as_ref(), None], ..*rows };
    let sums = rows.segments.long().map(|_| reduce_long(Fold::Sum, &exp)).transpose()?;
    let rows = SegmentRows { per_segment: [maxima.as_ref(), sums.as_ref()], ..*rows };
    launch_tasks(gpu, &KERNEL, &rows, (Tasks::All, Team::Exactly(1)), out, |launch, batch| {
        launch.batch(batch).row_target(out, output_rows);
    })
}
