//! Cuts each segment into blocks of one length, counted from its start, and shares them among threads.

use std::ops::Range;

use raddle_core::{Result, SegmentPlan};

use super::plan::offsets;
use crate::runtime::pool;

/// The blocks that start in a range of rows.
pub struct BlockTask<'a> {
    /// The bounds of the segments that overlap `rows`.
    bounds: &'a [i64],
    rows: Range<usize>,
    block_len: usize,
}

impl BlockTask<'_> {
    /// Calls `visit` with the first row of each block's segment, and the block's rows.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, Range<usize>)) {
        let mut first = self.first_row();
        for (&start, &end) in self.bounds.iter().zip(&self.bounds[1..]) {
            let (start, end) = (start as usize, end as usize);
            while first < end.min(self.rows.end) {
                let block = first..end.min(first + self.block_len);
                first = block.end;
                visit(start, block);
            }
        }
    }

    fn first_row(&self) -> usize {
        let (start, end) = (self.bounds[0] as usize, self.bounds[1] as usize);
        end.min(start + (self.rows.start - start).next_multiple_of(self.block_len))
    }
}

/// Calls `work` in parallel, on tasks that together have all the blocks. `row_cost` is in bytes of
/// memory traffic, and `block_len` is from 1 to the number of rows.
pub fn for_block_tasks(
    segments: &SegmentPlan,
    block_len: usize,
    row_cost: usize,
    work: &(dyn Fn(BlockTask<'_>) -> Result<()> + Sync),
) -> Result<()> {
    assert!((1..=segments.rows()).contains(&block_len));
    let all = offsets(segments);
    pool::try_ranges(segments.rows(), row_cost, |rows| {
        let first = all.partition_point(|&start| start as usize <= rows.start) - 1;
        let end = all.partition_point(|&start| (start as usize) < rows.end);
        let task = BlockTask { bounds: &all[first..=end], rows, block_len };
        if task.first_row() < task.rows.end { work(task) } else { Ok(()) }
    })
}
