//! `argsort` of a row that is a few sorted runs, which may ascend or descend.
//!
//! Each task merges one range of the result. It takes the next few keys of every run at a time, and
//! sorts them only if they come from more than one run.

use std::ops::Range;

use raddle_core::Result;

use super::list::MAX_SHORT;
use super::{Order, packed};
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;
use crate::sort::keys::{BLOCK, KeyReader};
use crate::sort::{map_tasks, partition_point, share};
use crate::tuning::sort::{MAX_RUNS, tasks_for};

/// A non-decreasing or strictly decreasing run, always indexed from its least key.
#[derive(Clone)]
struct Run {
    range: Range<usize>,
    descends: bool,
}

impl Run {
    fn position(&self, nth: usize) -> usize {
        if self.descends { self.range.end - 1 - nth } else { self.range.start + nth }
    }

    /// Writes the positions of the keys from the `first` on.
    fn write(&self, first: usize, order: &mut [u64]) {
        let (start, step) = (self.position(first) as u64, if self.descends { u64::MAX } else { 1 });
        with_simd!(|_| {
            let mut position = start;
            for slot in order {
                (*slot, position) = (position, position.wrapping_add(step));
            }
        });
    }
}

/// How many keys have been taken from each run.
type Cursors = [usize; MAX_RUNS];

/// Fills `order` if the row has few runs. Otherwise returns false, usually after reading a few keys.
///
/// # Safety
/// The row must be as long as `order`, which must be longer than [`BLOCK`].
pub unsafe fn merge(keys: KeyReader, order: &mut [u64], threads: usize) -> Result<bool> {
    let row = Row { keys, len: order.len(), tasks: tasks_for(order.len(), threads) };
    let order = Order(Ptr::to_mut(order));
    let Some(runs) = row.find_runs() else {
        // SAFETY: `order` is as long as the row.
        return Ok(unsafe { row.reverse_with_ties(order) });
    };
    let cuts =
        map_tasks(row.tasks + 1, |task| row.cut(&runs, share(task, row.tasks, row.len).start));
    let advances = |pair: &[Cursors]| pair[0].iter().zip(&pair[1]).all(|(a, b)| a <= b);
    // The cuts can disagree only if another thread has changed the keys.
    if !cuts.windows(2).all(advances) {
        return Ok(false);
    }
    let results = map_tasks(row.tasks, |task| {
        let [start, end] = [task, task + 1].map(|cut| cuts[cut].iter().sum());
        // SAFETY: the cuts advance from no key to all, so the tasks' ranges are disjoint.
        row.merge_between(&runs, cuts[task], cuts[task + 1], unsafe { order.slice(start..end) })
    });
    results.into_iter().collect::<Result<()>>().map(|()| true)
}

/// A row that is known to have `len` elements.
struct Row {
    keys: KeyReader,
    len: usize,
    tasks: usize,
}

impl Row {
    fn key(&self, position: usize) -> u64 {
        assert!(position < self.len);
        // SAFETY: the row has this position.
        unsafe { self.keys.at(position) }
    }

    fn read<'a>(&self, range: Range<usize>, block: &'a mut [u64]) -> &'a [u64] {
        assert!(range.end <= self.len);
        // SAFETY: the row has this range.
        unsafe { self.keys.read(range.start, &mut block[..range.len()]) };
        &block[..range.len()]
    }

    fn find_runs(&self) -> Option<Vec<Run>> {
        // A first look on this thread spares most rows a parallel pass.
        self.runs_in(0..BLOCK / 2)?;
        let found = map_tasks(self.tasks, |task| self.runs_in(share(task, self.tasks, self.len)));
        let mut runs: Vec<Run> = Vec::new();
        for own in found {
            for run in own? {
                let falls = |at: usize| self.key(at - 1) > self.key(at);
                match runs.last_mut() {
                    Some(last)
                        if falls(run.range.start) == last.descends
                            && (run.descends == last.descends || run.range.len() == 1) =>
                    {
                        last.range.end = run.range.end;
                    }
                    _ => runs.push(run),
                }
            }
        }
        (runs.len() <= MAX_RUNS).then_some(runs)
    }

    fn runs_in(&self, range: Range<usize>) -> Option<Vec<Run>> {
        let (mut runs, mut block) = (Vec::new(), [0; BLOCK + 1]);
        // The current run's direction is unknown until it has two keys.
        let (mut start, mut direction) = (range.start, None);
        for first in (range.start..range.end - 1).step_by(BLOCK) {
            let keys = self.read(first..range.end.min(first + BLOCK + 1), &mut block);
            let falls = count_pairs(keys, |a, b| a > b);
            if direction.is_some_and(|descends| falls == if descends { keys.len() - 1 } else { 0 })
            {
                continue;
            }
            for (nth, pair) in keys.windows(2).enumerate() {
                let descends = *direction.get_or_insert(pair[0] > pair[1]);
                if descends != (pair[0] > pair[1]) {
                    runs.push(Run { range: start..first + nth + 1, descends });
                    (start, direction) = (first + nth + 1, None);
                    if runs.len() == MAX_RUNS {
                        return None;
                    }
                }
            }
        }
        runs.push(Run { range: start..range.end, descends: direction == Some(true) });
        Some(runs)
    }

    /// Returns how many of the `rank` first keys of the result come from each run.
    fn cut(&self, runs: &[Run], rank: usize) -> Cursors {
        let (mut lows, mut highs) = ([0; MAX_RUNS], [0; MAX_RUNS]);
        highs.iter_mut().zip(runs).for_each(|(high, run)| *high = run.range.len());
        // Bisect the values, until only keys of one value lie between the lows and the highs.
        let ends =
            runs.iter().flat_map(|run| [run.range.start, run.range.end - 1]).map(|at| self.key(at));
        let (mut least, mut greatest) =
            ends.fold((u64::MAX, 0), |(a, b), key| (key.min(a), key.max(b)));
        while least < greatest && runs.len() > 1 && (1..self.len).contains(&rank) {
            let (middle, mut counts) = (least.midpoint(greatest), lows);
            for (nth, run) in runs.iter().enumerate() {
                counts[nth] = partition_point(lows[nth]..highs[nth], |at| {
                    self.key(run.position(at)) <= middle
                });
            }
            match counts.iter().sum::<usize>() < rank {
                true => (lows, least) = (counts, middle + 1),
                false => (highs, greatest) = (counts, middle),
            }
        }
        // Equal keys come from the earlier runs first.
        let mut missing = rank.min(self.len) - lows.iter().sum::<usize>();
        for (low, high) in lows.iter_mut().zip(highs) {
            let taken = missing.min(high - *low);
            (*low, missing) = (*low + taken, missing - taken);
        }
        lows
    }

    fn merge_between(
        &self,
        runs: &[Run],
        mut next: Cursors,
        ends: Cursors,
        mut order: &mut [u64],
    ) -> Result<()> {
        while !order.is_empty() {
            let active = (0..runs.len()).filter(|&run| next[run] < ends[run]);
            let step = MAX_SHORT / active.clone().count();
            let window = |run: usize| next[run]..ends[run].min(next[run] + step);
            let key = |run: usize, nth: usize| (self.key(runs[run].position(nth)), run);
            // Take keys only up to the least last key of any window: none beyond comes before it.
            let limit =
                active.clone().map(|run| key(run, window(run).end - 1)).min().expect("keys remain");
            let mut reached = next;
            for run in active {
                reached[run] = match run == limit.1 {
                    true => window(run).end,
                    false if key(run, next[run]) > limit => next[run],
                    false => partition_point(window(run), |nth| key(run, nth) < limit),
                };
            }
            let (mut filled, mut sources) = (0, 0);
            for run in (0..runs.len()).filter(|&run| next[run] < reached[run]) {
                let len = reached[run] - next[run];
                runs[run].write(next[run], &mut order[filled..filled + len]);
                (filled, sources) = (filled + len, sources + 1);
            }
            let block;
            ((block, order), next) = (order.split_at_mut(filled), reached);
            if sources > 1 {
                // SAFETY: the positions are within the runs. Those of equal keys ascend, and a block
                // this short is sorted stably whatever the order of the others.
                unsafe { packed::sort_positions(self.keys, self.len, block, 1) }?;
            }
        }
        Ok(())
    }

    /// Fills `order` if the keys never rise. Equal keys keep their order, so the row is not simply
    /// reversed.
    ///
    /// # Safety
    /// `order` must be as long as the row, and unused by others.
    unsafe fn reverse_with_ties(&self, order: Order) -> bool {
        let never_rises = |range: Range<usize>| {
            let mut block = [0; BLOCK + 1];
            range.clone().step_by(BLOCK).all(|first| {
                count_pairs(
                    self.read(first..self.len.min(first + BLOCK + 1), &mut block),
                    |a, b| a < b,
                ) == 0
            })
        };
        let shares = |task| share(task, self.tasks, self.len);
        if !never_rises(0..1)
            || map_tasks(self.tasks, |task| never_rises(shares(task))).contains(&false)
        {
            return false;
        }
        map_tasks(self.tasks, |task| {
            let own = shares(task);
            // SAFETY: the tasks' ranges are disjoint.
            let order = unsafe { order.slice(self.len - own.end..self.len - own.start) };
            // The mirror image of `at` gets the position `start + last - at`, where `start..=last`
            // are the keys equal to the one at `at`. One pass finds the starts, and one the lasts.
            let (first_key, last_key) = (self.key(own.start), self.key(own.end - 1));
            let mut start = partition_point(0..own.start, |at| self.key(at) > first_key);
            let (mut block, mut previous) = ([0; BLOCK], first_key);
            for first in own.clone().step_by(BLOCK) {
                let keys = self.read(first..own.end.min(first + BLOCK), &mut block);
                for ((at, &key), slot) in
                    (first..).zip(keys).zip(order[..own.end - first].iter_mut().rev())
                {
                    start = std::hint::select_unpredictable(key == previous, start, at);
                    (*slot, previous) = (start as u64, key);
                }
            }
            let mut last = partition_point(own.end..self.len, |at| self.key(at) == last_key) - 1;
            for (at, slot) in own.rev().zip(order) {
                last = std::hint::select_unpredictable(*slot as usize == start, last, at);
                start = *slot as usize;
                *slot = (start + last - at) as u64;
            }
        });
        true
    }
}

/// Counts the neighbours for which `test` holds.
#[inline(always)]
fn count_pairs(keys: &[u64], test: impl Fn(u64, u64) -> bool) -> usize {
    with_simd!(|_| {
        let mut count = 0;
        for (&a, &b) in keys.iter().zip(&keys[1..]) {
            count += usize::from(test(a, b));
        }
        count
    })
}
