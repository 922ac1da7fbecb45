//! `radius` in few dimensions. A group sorts the points near its box by id, once. Each of its queries
//! then filters that list, which leaves its neighbours in order.

use fearless_simd::Simd;
use raddle_core::Result;

use super::distance::{BLOCK, Bounds, Coordinate, Matrix, compress, to_boxes, to_points, within};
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
    /// For each block of them, a row for each axis.
    blocks: Store<T>,
    /// For each block, the points that pass a test, and then their ids.
    bits: Store<u16>,
    passed: Store<u32>,
}

impl<T: Coordinate> Candidates<T> {
    fn new() -> Result<Self> {
        let (ids, passed) = (Store::new(0)?, Store::new(0)?);
        Ok(Self { len: 0, ids, blocks: Store::new(0)?, bits: Store::new(0)?, passed })
    }

    /// Takes the points of `leaves` within `bound` of `near`.
    #[inline(always)]
    fn select<S: Simd>(
        &mut self,
        simd: S,
        tree: TreeRef<'_, T>,
        leaves: &[u32],
        near: Bounds<'_, T>,
        bound: T,
    ) -> Result<()> {
        self.bits.reserve(0, leaves.len())?;
        self.ids.reserve(0, (leaves.len() + 1) * BLOCK)?;
        self.passed.reserve(0, (leaves.len() + 1) * BLOCK)?;
        let (bits, ids, mut len) = (&mut self.bits[..leaves.len()], &mut self.ids[..], 0);
        for nth in 0..leaves.len() {
            let places = tree.nodes[leaves[nth] as usize].places();
            let points = Bounds::of_point(&tree.columns[places.start..]);
            bits[nth] =
                within::<S, T>(&to_boxes(simd, near, points, tree.stride), bound, places.len());
        }
        for nth in 0..leaves.len() {
            let start = tree.nodes[leaves[nth] as usize].start as usize;
            len += compress(simd, &tree.ids[start..], bits[nth], &mut ids[len..]);
        }
        sort_ids(&mut ids[..len]);
        self.len = len;
        Ok(())
    }

    #[inline(always)]
    fn gather(&mut self, mut positions: Matrix<'_, T>, dimension: usize) -> Result<()> {
        assert!(positions.width == dimension);
        positions.width = dimension;
        let width = dimension * BLOCK;
        self.blocks.reserve(0, self.len.div_ceil(BLOCK) * width)?;
        let blocks = &mut self.blocks[..];
        for (nth, ids) in self.ids[..self.len].chunks(BLOCK).enumerate() {
            let block = &mut blocks[nth * width..][..width];
            if ids.len() < BLOCK {
                block.fill(T::nearest(f64::NAN));
            }
            for (nth, &id) in ids.iter().enumerate() {
                for axis in 0..dimension {
                    block[axis * BLOCK + nth] = positions.at(id as usize, axis);
                }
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
        let (width, count) = (point.len() * BLOCK, self.len.div_ceil(BLOCK));
        let (blocks, bits) = (&self.blocks[..count * width], &mut self.bits[..count]);
        let (ids, passed) = (&self.ids[..count * BLOCK], &mut self.passed[..]);
        let (outer, inner, is_periodic) = (rule.outer, rule.inner, rule.periodic.is_some());
        for (nth, bits) in bits.iter_mut().enumerate() {
            let distances = to_points(simd, point, &blocks[nth * width..][..width], BLOCK);
            *bits = within::<S, T>(&distances, outer, BLOCK);
            let unsure =
                if is_periodic { *bits & !within::<S, T>(&distances, inner, BLOCK) } else { 0 };
            if unsure != 0 {
                *bits ^= rule.images_beyond(query, &ids[nth * BLOCK..], unsure);
            }
        }
        let mut len = 0;
        for (nth, &bits) in bits.iter().enumerate() {
            len += compress(simd, &ids[nth * BLOCK..], bits, &mut passed[len..]);
        }
        // The query is among its own candidates, and each id after its own moves up by one.
        let own = rule.own_id(query);
        let list = lists.push(query.row, len.saturating_sub(own.is_some().into()))?;
        let (own, ids, next) =
            (own.unwrap_or(u32::MAX), &passed[..list.len()], &passed[1..=list.len()]);
        for nth in 0..list.len() {
            list[nth] = if ids[nth] < own { ids[nth] } else { next[nth] };
        }
        Ok(())
    }
}
