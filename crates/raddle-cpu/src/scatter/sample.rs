//! A sample of a scatter's rows, which shows whether its indices are random, sorted or skewed.

use crate::runtime::Ptr;
use crate::selection::RowLocator;
use crate::tuning::scatter::NEAR_BYTES;

/// Rows are sampled in runs of this length, whose indices share a cache line.
const RUN: usize = 4;

/// The byte offsets of some rows, spread evenly over all rows.
pub struct Sample {
    /// The offsets, in ascending order.
    offsets: Vec<isize>,
    /// The fraction of the rows that lie near the row before them, as with sorted indices.
    pub sequential_share: f32,
}

impl Sample {
    /// Samples about `size` rows. Returns `None` if an index is out of bounds.
    pub fn take(locator: &dyn RowLocator, size: usize) -> Option<Self> {
        let count = locator.count();
        let run_len = RUN.min(count);
        let runs = (size.min(count) / run_len).max(1);
        let (mut offsets, mut neighbours) = (vec![0_isize; runs * run_len], 0);
        let spacing = count / runs;
        for (nth, run) in offsets.chunks_mut(run_len).enumerate() {
            // The jitter keeps periodic indices from looking constant.
            let jitter = (nth.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % (spacing - run_len + 1);
            let first = nth * spacing + jitter;
            // SAFETY: the run ends within its share of the rows, and `run` has room for it.
            unsafe { locator.locate(first..first + run_len, Ptr::to_mut(run)) }.then_some(())?;
            neighbours +=
                run.windows(2).filter(|two| two[0].abs_diff(two[1]) <= NEAR_BYTES).count();
        }
        offsets.sort_unstable();
        let pairs = (offsets.len() - runs).max(1);
        Some(Self { offsets, sequential_share: neighbours as f32 / pairs as f32 })
    }

    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    /// Iterates over the distinct offsets, each with the number of times that it was sampled.
    pub fn counts(&self) -> impl Iterator<Item = (isize, usize)> {
        self.offsets.chunk_by(isize::eq).map(|equal| (equal[0], equal.len()))
    }

    /// Estimates the fraction of the rows that are not in the cache when they are written, if the
    /// target is large. Those are the rows that are neither sequential nor frequent.
    pub fn missing_share(&self) -> f32 {
        let single = self.counts().filter(|&(_, count)| count == 1).count();
        (single as f32 / self.len() as f32).min(1.0 - self.sequential_share)
    }
}
