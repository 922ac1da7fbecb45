//! Searches among points with many coordinates.
//!
//! A group of queries meets each leaf in one matrix product, since `|p - q|² = |p|² + |q|² - 2 p·q`.
//! That is computed in `float32` and lowered by a bound on its error, so it only rules pairs out. The
//! defined distance decides among the rest. The error grows with `|p|² + |q|²`, so both are measured
//! from the middle of the group. A NaN or an overflow rules nothing out.

use fearless_simd::{Simd, SimdBase, SimdFloat, SimdMask};
use raddle_core::Result;

use super::best::Best;
use super::distance::{BLOCK, Coordinate, Vector, load, to_points, vectors};
use super::groups::{Group, Scene};
use super::lists::Lists;
use super::rule::{Query, Rule};
use super::store::Store;
use super::tree::{NearestFirst, Node, TreeRef};
use crate::runtime::Ptr;
use crate::runtime::interrupt::checkpoint;
use crate::tuning::neighbors::PACKED_AHEAD_AXES;

/// The queries in a tile of the product. With a block of points, their sums fill AVX2's registers.
const TILE_QUERIES: usize = 6;
/// The number of exact distances that are summed side by side, to hide the latency of additions.
const MEASURED_TOGETHER: usize = 4;

#[inline(always)]
pub fn search<S: Simd, T: Coordinate>(
    simd: S,
    scene: Scene<'_, T>,
    groups: &[Group],
    lists: &mut Lists,
) -> Result<()> {
    let Scene { rule, points, queries } = scene;
    let (mut walk, mut seekers) = (NearestFirst::default(), Vec::<Seeker<T>>::new());
    let (mut tiles, mut blocks) = (Panels::<TILE_QUERIES>::new()?, Panels::<BLOCK>::new()?);
    let mut centre = vec![T::ZERO; points.dimension];
    for group in groups {
        let (own, bounds) = (queries.nodes[group.node], queries.bounds(group.node));
        let places = own.places();
        for (axis, centre) in centre.iter_mut().enumerate() {
            // A median of three ignores an outlier.
            let column = &queries.columns[axis * queries.stride..][places.clone()];
            let [a, b, c] = [1, 2, 3].map(|quarter| column[quarter * column.len() / 4]);
            *centre = a.lesser(b).greater(a.greater(b).lesser(c));
        }
        tiles.pack(queries, own, &centre)?;
        seekers.resize_with(seekers.len().max(places.len()), Seeker::default);
        let seekers = &mut seekers[..places.len()];
        for (seeker, id) in seekers.iter_mut().zip(&queries.ids[places.start..]) {
            let query = Query { row: *id as usize, cloud: group.cloud };
            seeker.best.start(rule, query, points.nodes[group.root].len as usize);
        }
        walk.start(group.root);
        while let Some(leaf) = walk
            .next(points, bounds, |gap, id| seekers.iter().any(|one| one.best.may_need(gap, id)))
        {
            checkpoint();
            let (corners, leaf) = (points.bounds(leaf), points.nodes[leaf]);
            let ids = &points.ids[leaf.places()];
            if corners.low == corners.high {
                offer_duplicates(simd, scene, own, corners.low, ids, seekers);
            } else {
                blocks.pack(points, leaf, &centre)?;
                filter(simd, rule, &tiles, &blocks, ids, seekers);
            }
        }
        for seeker in seekers {
            seeker.measure(rule);
            seeker.best.trim(rule);
            seeker.best.finish(rule, lists)?;
        }
    }
    Ok(())
}

/// Offers points that all lie at `point` to the queries of `group`. No product could break their tie.
#[inline(always)]
fn offer_duplicates<S: Simd, T: Coordinate>(
    simd: S,
    Scene { rule, queries, .. }: Scene<'_, T>,
    group: Node,
    point: &[T],
    ids: &[u32],
    seekers: &mut [Seeker<T>],
) {
    let (lanes, least) = (Vector::<S, T>::LEN, ids.iter().fold(u32::MAX, |a, b| a.min(*b)));
    for (start, seekers) in group.places().step_by(BLOCK).zip(seekers.chunks_mut(BLOCK)) {
        let distances = to_points(simd, point, &queries.columns[start..], queries.stride);
        for (nth, Seeker { best, .. }) in seekers.iter_mut().enumerate() {
            let distance = distances[nth / lanes][nth % lanes];
            if best.may_need(distance, least) {
                ids.iter().for_each(|id| best.offer(distance, *id));
                best.trim(rule);
            }
        }
    }
}

/// Points in `float32`, measured from a centre. A panel has a row of `WIDTH` points for each axis.
struct Panels<const WIDTH: usize> {
    values: Store<f32>,
    /// Each point's squared length, less its share of the error. It is NaN if that is too large.
    norms: Vec<[f32; WIDTH]>,
}

impl<const WIDTH: usize> Panels<WIDTH> {
    fn new() -> Result<Self> {
        Ok(Self { values: Store::new(0)?, norms: Vec::new() })
    }

    #[inline(always)]
    fn pack<T: Coordinate>(
        &mut self,
        tree: TreeRef<'_, T>,
        node: Node,
        centre: &[T],
    ) -> Result<()> {
        let (count, dimension) = ((node.len as usize).div_ceil(WIDTH), centre.len());
        self.values.reserve(0, count * dimension * WIDTH)?;
        let rows = self.values.as_chunks_mut::<WIDTH>().0;
        for (axis, &centre) in centre.iter().enumerate() {
            let first = axis * tree.stride + node.start as usize;
            let later = Ptr::to(tree.columns).nth::<T>(first + PACKED_AHEAD_AXES * tree.stride);
            later.prefetch_range(count * WIDTH * size_of::<T>());
            let column = &tree.columns[first..][..count * WIDTH];
            for (panel, values) in column.as_chunks::<WIDTH>().0.iter().enumerate() {
                // The copies show the compiler that the two rows do not overlap.
                let (values, mut row) = (*values, [0.0; WIDTH]);
                for nth in 0..WIDTH {
                    row[nth] = Into::<f64>::into(values[nth] - centre) as f32;
                }
                rows[panel * dimension + axis] = row;
            }
        }
        // This covers the rounding of the coordinates, the norms, the product and the defined distance.
        let share = 1.0 - (2 * dimension + 16) as f32 * f32::EPSILON;
        let underflow = dimension as f32 * f32::MIN_POSITIVE;
        self.norms.clear();
        for panel in rows.chunks_exact(dimension).take(count) {
            let mut sums = [0.0; WIDTH];
            for row in panel {
                sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
            }
            for sum in &mut sums {
                *sum = if *sum < f32::MAX / 8.0 { *sum * share - underflow } else { f32::NAN };
            }
            self.norms.push(sums);
        }
        Ok(())
    }

    /// The rows and the norms of each panel.
    #[inline(always)]
    fn iter(&self, dimension: usize) -> impl Iterator<Item = (&[[f32; WIDTH]], &[f32; WIDTH])> {
        self.values.as_chunks().0.chunks_exact(dimension).zip(&self.norms)
    }
}

/// Gives each seeker the points of a leaf that the product does not rule out.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "an iterator can force `sums` into memory")]
fn filter<S: Simd, T: Coordinate>(
    simd: S,
    rule: &Rule<'_, T>,
    tiles: &Panels<TILE_QUERIES>,
    blocks: &Panels<BLOCK>,
    ids: &[u32],
    seekers: &mut [Seeker<T>],
) {
    let (dimension, splat) = (rule.points.width, Vector::<S, f32>::splat);
    for ((tile, query_norms), seekers) in
        tiles.iter(dimension).zip(seekers.chunks_mut(TILE_QUERIES))
    {
        let mut bounds = [f32::NEG_INFINITY; TILE_QUERIES];
        for nth in 0..seekers.len() {
            bounds[nth] = seekers[nth].rounded_bound() - query_norms[nth];
        }
        for ((block, norms), ids) in blocks.iter(dimension).zip(ids.chunks(BLOCK)) {
            let mut sums = [[splat(simd, 0.0); BLOCK / 4]; TILE_QUERIES];
            for (scales, row) in tile.iter().zip(block) {
                for query in 0..TILE_QUERIES {
                    for nth in 0..vectors::<S, f32>() {
                        sums[query][nth] =
                            load(simd, row, nth).mul_add(scales[query], sums[query][nth]);
                    }
                }
            }
            let mut all_far = splat(simd, 0.0).simd_eq(0.0);
            for query in 0..TILE_QUERIES {
                for nth in 0..vectors::<S, f32>() {
                    sums[query][nth] = sums[query][nth].mul_add(-2.0, load(simd, norms, nth));
                    all_far &= sums[query][nth].simd_gt(bounds[query]);
                }
            }
            if all_far.all_true() {
                continue;
            }
            let mut near = [(1_u32 << ids.len()) - 1; TILE_QUERIES];
            for query in 0..TILE_QUERIES {
                for nth in 0..vectors::<S, f32>() {
                    let is_far = sums[query][nth].simd_gt(bounds[query]).to_bitmask() as u32;
                    near[query] &= !(is_far << (nth * Vector::<S, f32>::LEN));
                }
            }
            for (nth, seeker) in seekers.iter_mut().enumerate().filter(|(nth, _)| near[*nth] != 0) {
                seeker.take(rule, ids, near[nth]);
                bounds[nth] = seeker.rounded_bound() - query_norms[nth];
            }
        }
    }
}

/// A query, with the candidates whose distances it has yet to compute.
#[derive(Default)]
struct Seeker<T> {
    best: Best<T>,
    waiting: [u32; MEASURED_TOGETHER],
    count: usize,
}

impl<T: Coordinate> Seeker<T> {
    /// The bound in `float32`, with room for its rounding and for one subtraction's.
    #[inline(always)]
    fn rounded_bound(&self) -> f32 {
        Into::<f64>::into(self.best.bound) as f32 * (1.0 + 4.0 * f32::EPSILON)
    }

    /// Takes the `ids` that have a bit in `chosen`.
    #[inline(never)]
    fn take(&mut self, rule: &Rule<'_, T>, ids: &[u32], mut chosen: u32) {
        while chosen != 0 {
            let id = ids[chosen.trailing_zeros() as usize];
            chosen &= chosen - 1;
            self.waiting[self.count] = id;
            self.count += usize::from(self.best.may_need(T::ZERO, id));
            if self.count == MEASURED_TOGETHER {
                self.measure(rule);
            }
        }
        if self.best.is_due() {
            self.best.trim(rule);
        }
    }

    fn measure(&mut self, rule: &Rule<'_, T>) {
        let (points, queries, count) = (rule.points, rule.queries, std::mem::take(&mut self.count));
        if count == 0 {
            return;
        }
        let mut sums = [T::ZERO; MEASURED_TOGETHER];
        for axis in 0..points.width {
            let own = queries.at(self.best.query.row, axis);
            for (sum, &id) in sums.iter_mut().zip(&self.waiting) {
                let step = points.at(id as usize, axis) - own;
                *sum += step * step;
            }
        }
        for (&sum, &id) in sums.iter().zip(&self.waiting).take(count) {
            self.best.offer(sum, id);
        }
    }
}
