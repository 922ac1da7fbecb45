//! Floyd's algorithm on each list. Its time follows the size of the sample, not of the list.

use raddle_core::{RandomRows, RandomStream, Result, View};

use super::filled;
use crate::runtime::interrupt::checkpoint;
use crate::runtime::{Ptr, pool};
use crate::segments::offsets;
use crate::tuning::sampling::{DRAW_COST, MOST_SEARCHED};

const VACANT: u64 = u64::MAX;

pub fn random_rows(plan: &RandomRows<'_>, out: &View) -> Result<()> {
    plan.assert_valid(out);
    let (lists, samples, out) = (offsets(plan.lists), offsets(plan.samples), Ptr::first(out));
    // A task takes the samples that start among its rows.
    pool::try_ranges(plan.samples.rows(), DRAW_COST, |task| {
        let first_from = |row: usize| samples.partition_point(|&start| (start as usize) < row);
        let mut taken = Vec::new();
        for list in first_from(task.start)..first_from(task.end) {
            let (len, count) = (lists[list + 1] - lists[list], samples[list + 1] - samples[list]);
            let to = out.nth::<i64>(samples[list] as usize);
            let stream = RandomStream { seed: plan.seed, key: list as u64 };
            choose(stream, len as u64, count as usize, &mut taken, |step, position| {
                // SAFETY: the step is below `count`, and `out` has a row for each row of a sample.
                unsafe { to.set(step, lists[list] + position as i64) }
            })?;
        }
        Ok(())
    })
}

/// Passes each of `count` steps and its position in `0..len` to `store`. `table` is scratch memory.
#[inline(always)]
fn choose(
    stream: RandomStream,
    len: u64,
    count: usize,
    table: &mut Vec<u64>,
    store: impl Fn(usize, u64),
) -> Result<()> {
    let last_of = |step: usize| len - (count - step) as u64;
    let draw = |step: usize| stream.below(step as u64, last_of(step) + 1);
    if count as u64 >= len {
        (0..count).for_each(|step| store(step, step as u64));
    } else if count <= MOST_SEARCHED {
        let mut taken = [VACANT; MOST_SEARCHED];
        for step in 0..count {
            let drawn = draw(step);
            taken[step] = if taken[..step].contains(&drawn) { last_of(step) } else { drawn };
            store(step, taken[step]);
        }
    } else {
        let slots = (4 * count).next_power_of_two();
        if table.len() < slots {
            *table = filled(slots, VACANT)?;
        }
        let table = &mut table[..slots];
        table.fill(VACANT);
        for step in 0..count {
            if step % (1 << 16) == (1 << 16) - 1 {
                checkpoint();
            }
            let mut position = draw(step);
            if !insert(table, position) {
                position = last_of(step);
                insert(table, position);
            }
            store(step, position);
        }
    }
    Ok(())
}

/// Returns whether the position is new. Positions are random, so their low bits serve as the hash.
#[inline(always)]
fn insert(table: &mut [u64], position: u64) -> bool {
    let mask = table.len() - 1;
    let mut slot = position as usize & mask;
    while table[slot] != VACANT && table[slot] != position {
        slot = (slot + 1) & mask;
    }
    std::mem::replace(&mut table[slot], position) == VACANT
}
