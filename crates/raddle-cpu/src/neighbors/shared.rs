//! `radius` in few dimensions. A group sorts the points near its box by id, once. Each of its queries
//! then filters that list, which leaves its neighbours in order.

use fearless_simd::{Select, Simd, SimdBase, SimdMask};
use raddle_core::Result;

use super::distance::{
    BLOCK, Bounds, Coordinate, Matrix, Vector, load, to_boxes, to_points, vectors, within,
};
use super::groups::{Group, Scene};
use super::lists::Lists;
use super::order::sort_ids;
use super::rule::{Query, Rule};
use super::store::Store;
use super::tree::TreeRef;
use crate::runtime::interrupt::checkpoint;
use crate::tuning::neighbors::{MAX_SHARED_DIMENSION, SPARSE_GROUP_RADII, max_group_leaves};

/// `positions` are those of the tree's points, by id. `D` is the dimension, or zero for any.
#[inline(always)]
pub fn search<S: Simd, T: Coordinate, const D: usize>(
    simd: S,
    scene: Scene<'_, T>,
    positions: Matrix<'_, T>,
    groups: &[Group],
    lists: &mut Lists,
) -> Result<()> {
    let Scene { rule, points, queries } = scene.with_dimension::<D>();
    let (mut leaves, mut candidates) = (Vec::new(), Candidates::new()?);
    let point = &mut [T::ZERO; MAX_SHARED_DIMENSION][..points.dimension];
    let sparse = rule.outer * T::nearest(SPARSE_GROUP_RADII.powi(2));
    for group in groups {
        checkpoint();
        // A sparse group that is near many points gives way to its children, and a leaf to its queries.
        let (mut node, end) = (group.node, group.node + queries.nodes[group.node].size as usize);
        while node < end {
            let (bounds, own) = (queries.bounds(node), queries.nodes[node]);
            let is_sparse = bounds.greatest_distance(bounds) > sparse;
            let most = if is_sparse { max_group_leaves(points.dimension, 0) } else { usize::MAX };
            let is_shared = points.list_leaves(group.root, bounds, rule.outer, most, &mut leaves);
            if !is_shared && own.size > 1 {
                node += 1;
                continue;
            }
            for place in own.places() {
                let query = Query { row: queries.read(place, point) as usize, cloud: group.cloud };
                if !is_shared || place == own.start as usize {
                    let near = if is_shared { bounds } else { Bounds::of_point(point) };
                    if !is_shared {
                        points.list_leaves(group.root, near, rule.outer, usize::MAX, &mut leaves);
                    }
                    candidates.select(simd, points, &leaves, near, rule.outer)?;
                    candidates.gather(positions, points.dimension)?;
                }
                candidates.filter(simd, rule, query, point, lists)?;
            }
            node += own.size as usize;
        }
    }
    Ok(())
}

struct Candidates<T> {
    len: usize,
    /// Their ids, in ascending order.
    ids: Store<u32>,
    /// For each block of them, a row for each axis and then one of ids.
    blocks: Store<T>,
    /// The ids that pass a test.
    passed: Store<T>,
}

impl<T: Coordinate> Candidates<T> {
    fn new() -> Result<Self> {
        Ok(Self { len: 0, ids: Store::new(0)?, blocks: Store::new(0)?, passed: Store::new(0)? })
    }

    /// Takes the points of `leaves` within `bound` of `near`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "an iterator can force the block into memory")]
    fn select<S: Simd>(
        &mut self,
        simd: S,
        tree: TreeRef<'_, T>,
        leaves: &[u32],
        near: Bounds<'_, T>,
        bound: T,
    ) -> Result<()> {
        self.passed.reserve(0, (leaves.len() + 1) * BLOCK)?;
        let (passed, lanes, mut len) = (&mut self.passed[..], Vector::<S, T>::LEN, 0);
        for &leaf in leaves {
            let places = tree.nodes[leaf as usize].places();
            let points = Bounds::of_point(&tree.columns[places.start..]);
            let distances = to_boxes(simd, near, points, tree.stride);
            let ids = &tree.ids(places.start)[..BLOCK];
            for nth in 0..vectors::<S, T>() {
                let is_near = within::<S, T>(simd, distances[nth], bound, nth, places.len());
                load(simd, ids, nth).compress(is_near).store_slice(&mut passed[len..len + lanes]);
                len += is_near.to_bitmask().count_ones() as usize;
            }
        }
        self.len = len;
        self.ids.reserve(0, len)?;
        self.ids.iter_mut().zip(&passed[..len]).for_each(|(to, id)| *to = id.id());
        sort_ids(&mut self.ids[..len]);
        Ok(())
    }

    #[inline(always)]
    fn gather(&mut self, mut positions: Matrix<'_, T>, dimension: usize) -> Result<()> {
        assert!(positions.width == dimension);
        positions.width = dimension;
        let width = (dimension + 1) * BLOCK;
        self.blocks.reserve(0, self.len.div_ceil(BLOCK) * width)?;
        for (ids, block) in
            self.ids[..self.len].chunks(BLOCK).zip(self.blocks.chunks_exact_mut(width))
        {
            if ids.len() < BLOCK {
                block.fill(T::nearest(f64::NAN));
            }
            for (nth, &id) in ids.iter().enumerate() {
                for axis in 0..dimension {
                    block[axis * BLOCK + nth] = positions.at(id as usize, axis);
                }
                block[dimension * BLOCK + nth] = T::from_id(id);
            }
        }
        Ok(())
    }

    /// Writes the list of the query at `point`.
    #[inline(always)]
    fn filter<S: Simd>(
        &mut self,
        simd: S,
        rule: &Rule<'_, T>,
        query: Query,
        point: &[T],
        lists: &mut Lists,
    ) -> Result<()> {
        let width = (point.len() + 1) * BLOCK;
        let (blocks, passed) =
            (&self.blocks[..self.len.div_ceil(BLOCK) * width], &mut self.passed[..]);
        let len = match &rule.periodic {
            None => keep_near::<S, T, false>(simd, blocks, point, rule.outer, passed).0,
            Some(periodic) => {
                match keep_near::<S, T, true>(simd, blocks, point, rule.outer, passed) {
                    (len, furthest) if furthest < rule.inner => len,
                    (len, _) => (0..len).fold(0, |kept, nth| {
                        passed[kept] = passed[nth];
                        let distance = rule.image_distance(periodic, query, passed[nth].id());
                        kept + usize::from(distance <= rule.greatest)
                    }),
                }
            }
        };
        // The query is among its own candidates, and each id after its own moves up by one.
        let own = rule.own_id(query);
        let list = lists.push(query.row, len.saturating_sub(own.is_some().into()))?;
        let own = own.unwrap_or(u32::MAX);
        for ((to, id), next) in list.iter_mut().zip(&*passed).zip(&passed[1..]) {
            *to = if id.id() < own { id.id() } else { next.id() };
        }
        Ok(())
    }
}

/// Copies the ids within `bound` of `point`. Returns their number and, if `TRACKS`, the greatest of
/// their squared distances.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "an iterator can force the block into memory")]
fn keep_near<S: Simd, T: Coordinate, const TRACKS: bool>(
    simd: S,
    blocks: &[T],
    point: &[T],
    bound: T,
    passed: &mut [T],
) -> (usize, T) {
    let zero = Vector::<S, T>::splat(simd, T::ZERO);
    let (lanes, mut len, mut furthest) = (Vector::<S, T>::LEN, 0, zero);
    for block in blocks.chunks_exact((point.len() + 1) * BLOCK) {
        let distances = to_points(simd, point, block, BLOCK);
        let (ids, room) = (&block[point.len() * BLOCK..], &mut passed[len..len + BLOCK]);
        let mut count = 0;
        for nth in 0..vectors::<S, T>() {
            let is_near = distances[nth].simd_le(bound);
            load(simd, ids, nth).compress(is_near).store_slice(&mut room[count..count + lanes]);
            count += is_near.to_bitmask().count_ones() as usize;
            if TRACKS {
                furthest = furthest.max(is_near.select(distances[nth], zero));
            }
        }
        len += count;
    }
    (len, furthest.reduce_max())
}
