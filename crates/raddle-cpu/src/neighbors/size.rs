//! Refuses a result that is too large for memory, before the search has filled any.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::Simd;
use raddle_core::{NeighborSearch, Result};

use super::distance::{BLOCK, Bounds, Coordinate, to_points, within};
use super::groups::{Group, Scene};
use crate::runtime::interrupt::checkpoint;
use crate::runtime::memory::machine_memory;
use crate::runtime::pool;
use crate::runtime::simd::with_simd;
use crate::tuning::neighbors::{
    FIRST_SAMPLE_QUERIES, MAX_COUNTING_WORK, MIN_SAMPLE_STEP, UNCHECKED_RESULT_BYTES,
};

pub fn check<T: Coordinate>(
    plan: &NeighborSearch<'_>,
    scene: Scene<'_, T>,
    groups: &[Group],
) -> Result<()> {
    let longest_list = |group: &Group| {
        u64::from(scene.points.nodes[group.root].len)
            .min(plan.most.map_or(u64::MAX, |most| most as u64))
    };
    let possible: u64 = groups.iter().map(|g| scene.query_count(g) as u64 * longest_list(g)).sum();
    // Each id is also held once before the lists are put in order.
    let pair_bytes = (plan.bytes_per_pair() + size_of::<u32>()) as u64;
    if possible <= UNCHECKED_RESULT_BYTES / pair_bytes {
        return Ok(());
    }
    let room = machine_memory() / pair_bytes;
    if possible <= room {
        return Ok(());
    }
    // In the last sample, the queries between two that are counted have few pairs or are few.
    let longest = groups.iter().map(longest_list).max().unwrap_or(1);
    let fine = ((room / 8 / longest) as usize).max(MIN_SAMPLE_STEP);
    let coarse = scene.rule.queries.rows / FIRST_SAMPLE_QUERIES;
    let mut sample = Count::of(scene, groups, coarse.max(fine));
    if coarse > fine && sample.pairs / 16 < room {
        sample = Count::of(scene, groups, fine);
    }
    if sample.pairs < room / 2 {
        return Ok(());
    } else if sample.pairs > room + room / 16 && sample.work > MAX_COUNTING_WORK {
        return Err(plan.too_large(sample.pairs, false));
    }
    match Count::of(scene, groups, 1).pairs {
        pairs if pairs > room => Err(plan.too_large(pairs, plan.images.is_none())),
        _ => Ok(()),
    }
}

/// The error for a search that ran out of memory although it passed the [`check`].
pub fn too_large<T: Coordinate>(
    plan: &NeighborSearch<'_>,
    scene: Scene<'_, T>,
    groups: &[Group],
) -> raddle_core::Error {
    plan.too_large(Count::of(scene, groups, 1).pairs, plan.images.is_none())
}

/// Totals for all queries. Periodic images at the very radius may be miscounted.
#[derive(Default)]
struct Count {
    pairs: u64,
    /// The number of coordinates that counting reads.
    work: u64,
}

impl Count {
    /// Extrapolates from one query in every `step`.
    fn of<T: Coordinate>(scene: Scene<'_, T>, groups: &[Group], step: usize) -> Self {
        let (pairs, work) = (AtomicU64::new(0), AtomicU64::new(0));
        pool::for_ranges(groups.len(), (pool::PARALLEL_BYTES / step).max(1), |range| {
            let (mut count, mut point) = (Self::default(), vec![T::ZERO; scene.points.dimension]);
            for group in &groups[range] {
                let places = scene.queries.nodes[group.node].places();
                for place in (places.start.next_multiple_of(step)..places.end).step_by(step) {
                    checkpoint();
                    scene.queries.read(place, &mut point);
                    let (count, point) = (&mut count, &point[..]);
                    with_simd!(avx512: false, |simd| count.add(simd, scene, group.root, point));
                }
            }
            pairs.fetch_add(count.pairs, Relaxed);
            work.fetch_add(count.work, Relaxed);
        });
        let [pairs, work] = [pairs, work].map(|sum| sum.into_inner().saturating_mul(step as u64));
        Self { pairs, work }
    }

    #[inline(always)]
    fn add<S: Simd, T: Coordinate>(
        &mut self,
        simd: S,
        scene: Scene<'_, T>,
        root: usize,
        point: &[T],
    ) {
        let (Scene { rule, points: tree, .. }, from) = (scene, Bounds::of_point(point));
        let own = u64::from(rule.queries_are_points);
        let enough = rule.most.map_or(u64::MAX, |most| most as u64 + own);
        let (mut at, end, mut found) = (root, root + tree.nodes[root].size as usize, 0);
        while at < end && found < enough {
            let (node, bounds) = (tree.nodes[at], tree.bounds(at));
            self.work += (BLOCK * point.len()) as u64;
            if from.greatest_distance(bounds) <= rule.greatest {
                found += u64::from(node.len);
            } else if from.least_distance(bounds) <= rule.greatest {
                if node.size > 1 {
                    at += 1;
                    continue;
                }
                for start in node.places().step_by(BLOCK) {
                    let distances = to_points(simd, point, &tree.columns[start..], tree.stride);
                    let is_near =
                        within::<S, T>(&distances, rule.greatest, node.places().end - start);
                    found += u64::from(is_near.count_ones());
                    self.work += (BLOCK * point.len()) as u64;
                }
            }
            at += node.size as usize;
        }
        self.pairs += found.min(enough).saturating_sub(own);
    }
}
