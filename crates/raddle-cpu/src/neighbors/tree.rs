//! [`Tree`]: a binary tree of bounding boxes for each cloud, and the walks over it.

use std::ops::Range;

use super::distance::{Bounds, Coordinate};
use super::store::{Plain, Store};

/// A range of points. Nodes are stored in preorder, so a node's first child follows it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Node {
    pub start: u32,
    pub len: u32,
    /// The number of nodes in this subtree, which is 1 for a leaf.
    pub size: u32,
    /// The least number of any point here. It lets a search skip points that could only tie.
    pub least_id: u32,
}

// SAFETY: a node is four integers of one size.
unsafe impl Plain for Node {}

impl Node {
    pub fn over(places: Range<usize>) -> Self {
        Self { start: places.start as u32, len: places.len() as u32, size: 1, least_id: 0 }
    }

    #[inline(always)]
    pub fn places(&self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

pub struct Tree<T> {
    pub dimension: usize,
    /// The length of a column. A whole block can be read from any point's place.
    pub stride: usize,
    /// A column for each axis, in the tree's order.
    pub columns: Store<T>,
    /// A column of the points' numbers.
    pub ids: Store<u32>,
    pub nodes: Store<Node>,
    /// The two corners of each node's box.
    pub boxes: Store<T>,
    /// The root of each cloud that has points.
    pub roots: Vec<Option<u32>>,
}

/// A borrowed tree. Loops copy it into registers, and may know its dimension at compile time.
#[derive(Clone, Copy)]
pub struct TreeRef<'a, T> {
    pub dimension: usize,
    pub stride: usize,
    pub columns: &'a [T],
    pub ids: &'a [u32],
    pub nodes: &'a [Node],
    boxes: &'a [T],
}

impl<T: Coordinate> Tree<T> {
    #[inline(always)]
    pub fn borrow(&self) -> TreeRef<'_, T> {
        let Self { dimension, stride, .. } = *self;
        TreeRef {
            dimension,
            stride,
            columns: &self.columns,
            ids: &self.ids,
            nodes: &self.nodes,
            boxes: &self.boxes,
        }
    }
}

impl<'a, T: Coordinate> TreeRef<'a, T> {
    /// Tells the compiler the dimension, unless `D` is zero.
    #[inline(always)]
    pub fn with_dimension<const D: usize>(mut self) -> Self {
        if D > 0 {
            assert!(self.dimension == D);
            self.dimension = D;
        }
        self
    }

    #[inline(always)]
    pub fn bounds(self, node: usize) -> Bounds<'a, T> {
        let corners = &self.boxes[node * 2 * self.dimension..][..2 * self.dimension];
        let (low, high) = corners.split_at(self.dimension);
        Bounds { low, high }
    }

    /// Copies the point at `place`, and returns its id.
    #[inline(always)]
    pub fn read(self, place: usize, point: &mut [T]) -> u32 {
        for (axis, value) in point.iter_mut().enumerate() {
            *value = self.columns[axis * self.stride + place];
        }
        self.ids[place]
    }

    /// Lists the leaves under `root` within the squared distance `bound` of `near`. Returns `false`
    /// as soon as there are more than `most`.
    #[inline(always)]
    pub fn list_leaves(
        self,
        root: usize,
        near: Bounds<'_, T>,
        bound: T,
        most: usize,
        leaves: &mut Vec<u32>,
    ) -> bool {
        leaves.clear();
        let (mut at, end) = (root, root + self.nodes[root].size as usize);
        while at < end {
            let size = self.nodes[at].size as usize;
            if near.least_distance(self.bounds(at)) > bound {
                at += size;
                continue;
            }
            if size == 1 {
                if leaves.len() == most {
                    return false;
                }
                leaves.push(at as u32);
            }
            at += 1;
        }
        true
    }
}

/// A depth-first walk that takes the nearer child first.
#[derive(Default)]
pub struct NearestFirst<T> {
    pending: Vec<(T, u32)>,
}

impl<T: Coordinate> NearestFirst<T> {
    #[inline(always)]
    pub fn start(&mut self, root: usize) {
        self.pending.clear();
        self.pending.push((T::ZERO, root as u32));
    }

    /// Returns the next leaf. It skips the nodes for which `may_hold(distance, least_id)` is false.
    #[inline(always)]
    pub fn next(
        &mut self,
        tree: TreeRef<'_, T>,
        from: Bounds<'_, T>,
        may_hold: impl Fn(T, u32) -> bool,
    ) -> Option<usize> {
        let mut current = self.pending.pop()?;
        loop {
            let (at, node) = (current.1 as usize, tree.nodes[current.1 as usize]);
            if !may_hold(current.0, node.least_id) {
                current = self.pending.pop()?;
                continue;
            } else if node.size == 1 {
                return Some(at);
            }
            let (left, right) = (at + 1, at + 1 + tree.nodes[at + 1].size as usize);
            let first = (from.least_distance(tree.bounds(left)), left as u32);
            let second = (from.least_distance(tree.bounds(right)), right as u32);
            let is_lower = tree.nodes[right].least_id < tree.nodes[left].least_id;
            let swaps = (second.0 < first.0) | (second.0 == first.0) & is_lower;
            let (near, far) = if swaps { (second, first) } else { (first, second) };
            self.pending.push(far);
            current = near;
        }
    }
}
