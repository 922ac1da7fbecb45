//! Groups of nearby queries, which share one walk of the tree.

use super::distance::Coordinate;
use super::rule::Rule;
use super::tree::{Tree, TreeRef};

/// A node of the queries' tree.
#[derive(Clone, Copy)]
pub struct Group {
    pub node: usize,
    pub cloud: usize,
    /// The root of the cloud in the points' tree.
    pub root: usize,
}

/// Lists the largest nodes of at most `most` queries, in the clouds that have points.
pub fn groups<T: Coordinate>(points: &Tree<T>, queries: &Tree<T>, most: usize) -> Vec<Group> {
    let (mut groups, nodes) = (Vec::new(), &queries.nodes[..]);
    for (cloud, roots) in points.roots.iter().zip(&queries.roots).enumerate() {
        let (&Some(root), &Some(first)) = roots else { continue };
        let (mut node, end) = (first as usize, (first + nodes[first as usize].size) as usize);
        while node < end {
            if nodes[node].len as usize <= most {
                groups.push(Group { node, cloud, root: root as usize });
                node += nodes[node].size as usize;
            } else {
                node += 1;
            }
        }
    }
    groups
}

/// What every task of a search reads.
#[derive(Clone, Copy)]
pub struct Scene<'a, T> {
    pub rule: &'a Rule<'a, T>,
    pub points: TreeRef<'a, T>,
    pub queries: TreeRef<'a, T>,
}

impl<T: Coordinate> Scene<'_, T> {
    /// See [`TreeRef::with_dimension`].
    #[inline(always)]
    pub fn with_dimension<const D: usize>(self) -> Self {
        let (points, queries) =
            (self.points.with_dimension::<D>(), self.queries.with_dimension::<D>());
        Self { points, queries, ..self }
    }

    pub fn query_count(&self, group: &Group) -> usize {
        self.queries.nodes[group.node].len as usize
    }
}
