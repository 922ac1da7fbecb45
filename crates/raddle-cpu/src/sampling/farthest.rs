//! Farthest-point sampling. Each step lowers every point's distance to the chosen points, and then
//! chooses the greatest.
//!
//! A step skips a block whose box is no nearer to the new point than the block's greatest distance.
//! That is exact: rounding is monotonic, so the same operations never put a box farther away than a
//! point inside it. Once a large cloud has a few hundred chosen points, a step skips nearly all blocks.

use raddle_core::{DType, FarthestPoints, Result, View};

use super::blocks::{BLOCK, Blocks, Cloud, Real, Tile};
use super::filled;
use crate::runtime::interrupt::checkpoint;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::segments::offsets;
use crate::tuning::sampling::{
    BLOCK_TILES, FEWEST_SORTED, MOST_SORTED_DIMENSIONS, STEPS_TO_SORT, TILE,
};

/// The distance of a slot that is chosen already or holds no point. It is below all true distances.
const EXCLUDED: i8 = -1;

pub fn farthest_points(plan: &FarthestPoints<'_>, out: &View) -> Result<()> {
    plan.assert_valid(out);
    let (clouds, samples) = (offsets(plan.clouds), offsets(plan.samples));
    let (dtype, dimensions) = (plan.points.dtype(), plan.points.shape()[1]);
    let (count, row_bytes) = (plan.clouds.count(), dimensions * dtype.size());
    let len_of = |bounds: &[i64], nth: usize| (bounds[nth + 1] - bounds[nth]) as usize;
    let run = |nth: usize| {
        let len = len_of(clouds, nth);
        let steps = len_of(samples, nth).min(len);
        if steps == 0 {
            return Ok(());
        }
        let first = Ptr::first(plan.points).add(clouds[nth] as usize * row_bytes);
        // SAFETY: the plan is valid, so `starts` has an element for each cloud, and `points` has
        // each cloud's rows, in the dtype that is matched below.
        let (start, cloud) = unsafe {
            (Ptr::first(plan.starts).read_once::<usize>(nth), Cloud::new(first, len, dimensions))
        };
        let to = Ptr::first(out).nth::<i64>(samples[nth] as usize);
        // SAFETY: a step is below `steps`, and `out` has a row for each row of a sample.
        let store = |step: usize, row: usize| unsafe { to.set(step, clouds[nth] + row as i64) };
        match dtype {
            DType::Float32 => sample::<f32>(cloud, start.min(len - 1), steps, &store),
            _ => sample::<f64>(cloud, start.min(len - 1), steps, &store),
        }
    };
    let cost = |nth: usize| (len_of(clouds, nth) * row_bytes).saturating_mul(len_of(samples, nth));
    let total = (0..count).map(cost).fold(0, usize::saturating_add);
    // A cloud that is most of the work runs outside any task, so that its steps can use all threads.
    let dominant = (0..count).find(|&nth| cost(nth) > total / 2);
    dominant.map_or(Ok(()), run)?;
    let rest = total - dominant.map_or(0, cost);
    pool::try_ranges(count, rest.div_ceil(count), |task| {
        task.filter(|&nth| Some(nth) != dominant).try_for_each(run)
    })
}

fn sample<T: Real>(
    cloud: Cloud,
    start: usize,
    steps: usize,
    store: &dyn Fn(usize, usize),
) -> Result<()> {
    let sorts = steps >= STEPS_TO_SORT
        && cloud.len >= FEWEST_SORTED
        && cloud.dimensions <= MOST_SORTED_DIMENSIONS;
    let blocks = Blocks::<T>::new(cloud, sorts)?;
    let mut distances = Distances::new(&blocks, cloud.len)?;
    let mut slot = blocks.slot_of(start);
    store(0, start);
    for step in 1..steps {
        if step % 64 == 0 {
            checkpoint();
        }
        distances.choose(slot);
        slot = distances.farthest_slot();
        store(step, blocks.row(slot));
    }
    Ok(())
}

/// Each point's least squared distance to the points that have been chosen.
struct Distances<'a, T: Real> {
    blocks: &'a Blocks<T>,
    of_slots: Vec<Tile<T::Bits>>,
    /// The greatest distance in each block.
    of_blocks: Vec<Tile<T::Bits>>,
    /// The coordinates of the latest choice.
    center: Vec<T>,
    /// The blocks that the latest choice may change.
    near_blocks: Vec<usize>,
}

impl<'a, T: Real> Distances<'a, T> {
    fn new(blocks: &'a Blocks<T>, len: usize) -> Result<Self> {
        let infinite = |len: usize| -> Result<_> {
            let mut tiles = filled(len.div_ceil(TILE), Tile([T::INFINITY.bits(); TILE]))?;
            tiles[(len - 1) / TILE].0[(len - 1) % TILE + 1..].fill(EXCLUDED.into());
            Ok(tiles)
        };
        Ok(Self {
            blocks,
            of_slots: infinite(len)?,
            of_blocks: infinite(len.div_ceil(BLOCK))?,
            center: filled(blocks.dimensions, T::default())?,
            near_blocks: Vec::new(),
        })
    }

    fn choose(&mut self, slot: usize) {
        let (blocks, dimensions) = (self.blocks, self.blocks.dimensions);
        self.of_slots[slot / TILE].0[slot % TILE] = EXCLUDED.into();
        for (x, along) in self.center.iter_mut().zip(&blocks.points[slot / TILE * dimensions..]) {
            *x = along.0[slot % TILE];
        }
        self.find_near_blocks(slot / BLOCK);
        let (center, near_blocks, tiles) =
            (&self.center[..], &self.near_blocks, self.of_slots.len());
        let (of_slots, of_blocks) =
            (Ptr::to_mut(&mut self.of_slots), Ptr::to_mut(&mut self.of_blocks));
        pool::for_ranges(near_blocks.len(), BLOCK * (dimensions + 1) * size_of::<T>(), |task| {
            with_simd!(|_| for &block in &near_blocks[task] {
                let (first, len) =
                    (block * BLOCK_TILES, BLOCK_TILES.min(tiles - block * BLOCK_TILES));
                // SAFETY: the list holds each block at most once, so only this task has the block's
                // tiles and its greatest distance. Tiles have no padding between them.
                unsafe {
                    let own = of_slots.nth::<Tile<T::Bits>>(first).span(len);
                    let own = std::slice::from_raw_parts_mut(own, len);
                    of_blocks.set(block, lower(own, &blocks.points[first * dimensions..], center));
                }
            });
        });
    }

    /// Lists the blocks that may have a point whose distance falls, and the block of the new choice.
    fn find_near_blocks(&mut self, own_block: usize) {
        let Self { blocks, of_blocks, center, near_blocks, .. } = self;
        near_blocks.clear();
        let tiles = blocks.boxes.chunks_exact(center.len()).zip(of_blocks.iter());
        with_simd!(|_| for (tile, (axes, greatest)) in tiles.enumerate() {
            let mut sums = [T::default(); TILE];
            for ([low, high], &x) in axes.iter().zip(center.iter()) {
                for (lane, sum) in sums.iter_mut().enumerate() {
                    let above = if x < low.0[lane] { low.0[lane] } else { x };
                    let gap = (if above > high.0[lane] { high.0[lane] } else { above }) - x;
                    *sum = *sum + gap * gap;
                }
            }
            let mut near = u32::from(tile == own_block / TILE) << (own_block % TILE);
            for (lane, sum) in sums.iter().enumerate() {
                // Another thread may have written a NaN, whose bits may be negative.
                near |= u32::from(sum.bits().max(0.into()) < greatest.0[lane]) << lane;
            }
            near_blocks.extend(set_bits(near).map(|lane| tile * TILE + lane));
        });
    }

    /// The slot of the greatest distance, or of the lowest row among several.
    fn farthest_slot(&self) -> usize {
        with_simd!(|_| {
            let mut greatest = EXCLUDED.into();
            for tile in &self.of_blocks {
                greatest = tile.0.iter().fold(greatest, |most: T::Bits, &x| most.max(x));
            }
            // No distance is left only if another thread has written a NaN among the points.
            let mut best = (usize::MAX, 0);
            if greatest == EXCLUDED.into() {
                return 0;
            }
            for (nth, tile) in self.of_blocks.iter().enumerate() {
                for lane in set_bits(lanes_equal(tile, greatest)) {
                    let mut own = (nth * TILE + lane) * BLOCK_TILES;
                    let slot = loop {
                        match lanes_equal(&self.of_slots[own], greatest) {
                            0 => own += 1,
                            lanes => break own * TILE + lanes.trailing_zeros() as usize,
                        }
                    };
                    best = best.min((self.blocks.row(slot), slot));
                }
            }
            best.1
        })
    }
}

/// Lowers each distance to that from `center`, and returns the greatest of them.
#[inline(always)]
fn lower<T: Real>(distances: &mut [Tile<T::Bits>], points: &[Tile<T>], center: &[T]) -> T::Bits {
    let mut greatest = [T::Bits::from(EXCLUDED); TILE];
    for (nth, least) in distances.iter_mut().enumerate() {
        let mut sums = [T::default(); TILE];
        for (along, &x) in points[nth * center.len()..].iter().zip(center) {
            for (sum, &own) in sums.iter_mut().zip(&along.0) {
                *sum = *sum + (own - x) * (own - x);
            }
        }
        for lane in 0..TILE {
            least.0[lane] = least.0[lane].min(sums[lane].bits());
            greatest[lane] = greatest[lane].max(least.0[lane]);
        }
    }
    greatest.iter().fold(EXCLUDED.into(), |most: T::Bits, &x| most.max(x))
}

#[inline(always)]
fn lanes_equal<B: Copy + Eq>(tile: &Tile<B>, value: B) -> u32 {
    const { assert!(TILE <= u32::BITS as usize) };
    let mut lanes = 0;
    for lane in 0..TILE {
        lanes |= u32::from(tile.0[lane] == value) << lane;
    }
    lanes
}

#[inline(always)]
fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    (0..bits.count_ones()).map(move |_| {
        let lowest = bits.trailing_zeros();
        bits &= bits - 1;
        lowest as usize
    })
}
