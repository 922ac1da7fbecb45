//! Joins the buckets of chunks that were split separately, in place.
//!
//! Each bucket has a *region*, where its keys belong. A *fragment* is a run of one bucket's keys in
//! another's region. As many keys leave a region as enter it, so the fragments can be cut into
//! cycles of equally long runs. The cycles are disjoint, and so can be rotated in parallel.

use std::ops::Range;

use crate::runtime::Ptr;

struct Fragment {
    range: Range<usize>,
    bucket: usize,
}

/// A cycle of runs of `len` keys, in which each run moves to the next one's place. `runs` indexes
/// the list of their starts.
struct Cycle {
    runs: Range<usize>,
    len: usize,
}

/// The moves that bring the keys of one part to their regions.
pub struct Exchange {
    /// Where each region starts, and where the last ends.
    pub regions: Vec<usize>,
    /// Ranges of the cycles, each of which is one task's work.
    pub batches: Vec<Range<usize>>,
    cycles: Vec<Cycle>,
    starts: Vec<usize>,
}

impl Exchange {
    /// `chunks` has, for each of some consecutive chunks, where its buckets start and where the last
    /// ends. A batch moves about `batch_keys` keys.
    pub fn plan(chunks: &[Vec<usize>], batch_keys: usize) -> Self {
        let mut regions = vec![chunks[0][0]; chunks[0].len()];
        for cuts in chunks {
            for nth in 0..regions.len() {
                regions[nth] += cuts[nth] - cuts[0];
            }
        }
        let (fragments, firsts) = fragments(chunks, &regions);
        let count = fragments.len();
        let (cycles, starts) = (Vec::with_capacity(count), Vec::with_capacity(4 * count));
        let mut exchange = Self { regions, batches: Vec::new(), cycles, starts };
        exchange.find_cycles(fragments, &firsts, batch_keys);
        exchange
    }

    /// Walks from each region to the bucket of its first fragment, until a region is met again.
    fn find_cycles(&mut self, mut fragments: Vec<Fragment>, firsts: &[usize], batch_keys: usize) {
        let (mut next, mut path) = (firsts.to_vec(), Vec::with_capacity(firsts.len()));
        let mut place_on_path = vec![None; firsts.len()];
        let (mut batch_start, mut moved) = (0, 0);
        for origin in 0..firsts.len() - 1 {
            let mut region = origin;
            while next[origin] < firsts[origin + 1] {
                let Some(place) = place_on_path[region] else {
                    place_on_path[region] = Some(path.len());
                    path.push(region);
                    region = fragments[next[region]].bucket;
                    continue;
                };
                let (first_run, mut len) = (self.starts.len(), batch_keys / 2);
                for &region in &path[place..] {
                    len = len.min(fragments[next[region]].range.len());
                }
                for &region in &path[place..] {
                    let range = &mut fragments[next[region]].range;
                    self.starts.push(range.start);
                    range.start += len;
                    next[region] += usize::from(range.start == range.end);
                    place_on_path[region] = None;
                }
                self.cycles.push(Cycle { runs: first_run..self.starts.len(), len });
                moved += len * (path.len() - place);
                path.truncate(place);
                if moved >= batch_keys {
                    self.batches.push(batch_start..self.cycles.len());
                    (batch_start, moved) = (self.cycles.len(), 0);
                }
            }
        }
        self.batches.extend((moved > 0).then_some(batch_start..self.cycles.len()));
    }

    /// Makes the moves of one of the [`batches`](Self::batches).
    ///
    /// # Safety
    /// `keys` must be private and have the chunks, and no other thread may run this batch.
    pub unsafe fn run<K>(&self, batch: Range<usize>, keys: Ptr) {
        for Cycle { runs, len } in &self.cycles[batch] {
            let run = |nth: usize| keys.nth::<K>(self.starts[nth]).span::<K>(*len);
            for nth in runs.start + 1..runs.end {
                // SAFETY: the runs of all cycles are disjoint, and within the chunks.
                unsafe { std::ptr::swap_nonoverlapping(run(runs.start), run(nth), *len) };
            }
        }
    }
}

/// Returns the fragments in order, and the index of each region's first one, followed by their number.
fn fragments(chunks: &[Vec<usize>], regions: &[usize]) -> (Vec<Fragment>, Vec<usize>) {
    let mut fragments = Vec::with_capacity(chunks.len() * regions.len());
    let (mut firsts, mut region) = (vec![0], 0);
    for cuts in chunks {
        for bucket in 0..cuts.len() - 1 {
            let mut start = cuts[bucket];
            while start < cuts[bucket + 1] {
                while regions[region + 1] <= start {
                    firsts.push(fragments.len());
                    region += 1;
                }
                let end = cuts[bucket + 1].min(regions[region + 1]);
                if bucket != region {
                    fragments.push(Fragment { range: start..end, bucket });
                }
                start = end;
            }
        }
    }
    firsts.resize(regions.len(), fragments.len());
    (fragments, firsts)
}
