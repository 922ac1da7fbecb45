//! Measures a column of keys, so that its table can be allocated once and never grow.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use super::Keys;
use super::hash::Hasher;
use crate::runtime::pool;
use crate::runtime::simd::with_simd;
use crate::tuning::keys::{MAX_DIRECT_SLOTS_PER_ROW, SAMPLED_KEYS, SURVEYED_KEY_COST};
use crate::tuning::keys::{MAX_SURVEY_STEP, ROWS_PER_SURVEY_STEP};

/// HyperLogLog with 2^10 registers has a standard error of 3%.
const REGISTER_BITS: u32 = 10;
const REGISTERS: usize = 1 << REGISTER_BITS;

/// Returns evenly spaced keys, in the order of their rows.
pub fn sample(keys: Keys<'_>) -> Vec<u64> {
    let rows = (0..keys.rows).step_by(keys.rows.div_ceil(SAMPLED_KEYS));
    // SAFETY: the vector has these rows.
    rows.map(|row| unsafe { keys.reader.at(row) }).collect()
}

/// Returns the range of the keys, if it is narrow enough for a table with a slot for every value.
pub fn dense_range(keys: Keys<'_>, sample: &[u64]) -> Option<RangeInclusive<u64>> {
    let limit = (keys.rows * MAX_DIRECT_SLOTS_PER_ROW).min(i32::MAX as usize) as u64;
    let is_dense = |(least, greatest): (u64, u64)| greatest - least < limit;
    if !is_dense(extremes(sample)) {
        return None;
    }
    let (least, greatest) = (AtomicU64::new(u64::MAX), AtomicU64::new(0));
    pool::for_ranges(keys.rows, size_of::<u64>(), |rows| {
        let mut own = (u64::MAX, 0);
        keys.for_blocks(rows, |_, block| {
            let found = extremes(block);
            own = (own.0.min(found.0), own.1.max(found.1));
        });
        least.fetch_min(own.0, Relaxed);
        greatest.fetch_max(own.1, Relaxed);
    });
    let (least, greatest) = (least.into_inner(), greatest.into_inner());
    is_dense((least, greatest)).then_some(least..=greatest)
}

fn extremes(keys: &[u64]) -> (u64, u64) {
    with_simd!(|_| keys
        .iter()
        .fold((u64::MAX, 0), |(least, greatest), &key| (least.min(key), greatest.max(key))))
}

/// Estimates the number of distinct keys. A sample of the rows would not do, because it cannot tell
/// a few rare keys from millions of them. So this samples the keys by their hashes, and counts the
/// sample with HyperLogLog. The result errs upwards if only a few keys are sampled.
pub fn estimate_distinct(keys: Keys<'_>, hasher: Hasher) -> usize {
    let shift = (keys.rows / ROWS_PER_SURVEY_STEP).clamp(1, MAX_SURVEY_STEP).ilog2();
    let registers = [const { AtomicU8::new(0) }; REGISTERS];
    pool::for_ranges(keys.rows, SURVEYED_KEY_COST, |rows| {
        keys.for_blocks(rows, |_, block| {
            for &key in block.iter().filter(|&&key| hasher.quick(key) <= u64::MAX >> shift) {
                let hash = hasher.thorough(key);
                let register = &registers[(hash >> (u64::BITS - REGISTER_BITS)) as usize];
                let rest = hash << REGISTER_BITS;
                // A register grows only a few times, so the threads can share them all.
                if rest <= u64::MAX >> register.load(Relaxed) {
                    register.fetch_max((rest | 2).leading_zeros() as u8 + 1, Relaxed);
                }
            }
        });
    });
    let (registers, count) = (registers.map(AtomicU8::into_inner), REGISTERS as f64);
    let sum: f64 = registers.iter().map(|&rank| 1.0 / (1_u64 << rank) as f64).sum();
    let estimate = 0.72 * count * count / sum;
    let unused = registers.iter().filter(|&&rank| rank == 0).count();
    // The share of unused registers is the better estimator for few keys.
    let is_small = estimate < 2.5 * count && unused > 0;
    let sampled = if is_small { count * (count / unused as f64).ln() } else { estimate };
    let margin = if shift > 0 { 2.0 * sampled.sqrt() + 8.0 } else { 1.0 };
    ((sampled + margin) as usize) << shift
}
