//! `knn`, and the cases of `radius` that `shared.rs` does not take.
//!
//! Nearby queries find their neighbours at similar distances. So a query guesses its distance from
//! the earlier ones, and scans the leaves within that, out of a list that its group shares. If that
//! gives enough points, they include the nearest. If not, the query walks the tree by itself.

use fearless_simd::Simd;
use raddle_core::Result;

use super::best::{Best, SCANNED_LEAVES, Scans};
use super::distance::{BLOCK, Bounds, Coordinate, to_boxes, within};
use super::groups::{Group, Scene};
use super::lists::Lists;
use super::rule::{Query, Rule};
use super::tree::{NearestFirst, Node, TreeRef};
use crate::runtime::interrupt::checkpoint;
use crate::tuning::neighbors::{aimed_points, max_group_leaves};

/// `D` is the dimension, or zero for any.
#[inline(always)]
pub fn search<S: Simd, T: Coordinate, const D: usize>(
    simd: S,
    scene: Scene<'_, T>,
    groups: &[Group],
    lists: &mut Lists,
) -> Result<()> {
    let Scene { rule, points, queries } = scene.with_dimension::<D>();
    let (mut best, mut walk, mut work) = (Best::default(), NearestFirst::default(), Scans::new());
    let (mut nearby, mut guesser) = (Nearby::default(), Guesser::new(rule));
    let mut point = vec![T::ZERO; points.dimension];
    let point = &mut point[..points.dimension];
    let most_leaves = max_group_leaves(points.dimension, rule.most.unwrap_or(256));
    for group in groups {
        checkpoint();
        let available = points.nodes[group.root].len as usize;
        // The squared distance for which the group last listed leaves, and whether that succeeded.
        let (mut reach, mut is_listed) = (T::INFINITY, false);
        for (nth, place) in queries.nodes[group.node].places().enumerate() {
            let query = Query { row: queries.read(place, point) as usize, cloud: group.cloud };
            let guess = guesser.guess();
            let is_stale = if is_listed { guess > reach } else { guess * T::from(4_u8) < reach };
            if guess > T::ZERO && (nth == 0 || is_stale) {
                reach = guesser.reach();
                let bounds = queries.bounds(group.node);
                is_listed = nearby.list(points, group.root, bounds, reach, most_leaves);
            }
            let mut is_found = false;
            if is_listed && guess > T::ZERO {
                for bound in [guess, reach] {
                    best.start(rule, query, available);
                    nearby.scan(simd, scene.rule, points, (point, bound), &mut best, &mut work);
                    is_found = best.bound <= bound;
                    if is_found {
                        break;
                    }
                }
            }
            if !is_found {
                best.start(rule, query, available);
                walk.start(group.root);
                let from = Bounds::of_point(point);
                while let Some(leaf) = walk.next(points, from, |gap, id| best.may_need(gap, id)) {
                    best.scan(
                        simd,
                        points,
                        (&points.nodes[leaf..], 1),
                        (point, best.bound),
                        &mut work,
                    );
                    if best.is_due() {
                        best.trim(rule);
                    }
                }
                best.trim(rule);
            }
            guesser.learn(best.bound, is_found);
            best.finish(rule, lists)?;
        }
    }
    Ok(())
}

/// Predicts the squared distance within which a query finds enough points.
struct Guesser<T> {
    /// A moving average of those distances, or zero if there is none.
    typical: T,
    /// The factors from that to a first guess, and from the first guess to the second.
    margin: T,
    retry: T,
    outer: T,
}

impl<T: Coordinate> Guesser<T> {
    fn new(rule: &Rule<'_, T>) -> Self {
        // Data with many coordinates tends to have fewer degrees of freedom.
        let power = 2.0 / rule.points.width.min(8) as f64;
        let wanted = rule.most.map_or(1.0, |most| most as f64);
        let margin = (aimed_points(wanted) / wanted).powf(power);
        Self {
            typical: if rule.most.is_some() { T::ZERO } else { rule.outer },
            margin: T::nearest(margin),
            retry: T::nearest(margin.min(1.8_f64.powf(power))),
            outer: rule.outer,
        }
    }

    #[inline(always)]
    fn guess(&self) -> T {
        (self.typical * self.margin).lesser(self.outer)
    }

    #[inline(always)]
    fn reach(&self) -> T {
        (self.typical * self.margin * self.retry).lesser(self.outer)
    }

    #[inline(always)]
    fn learn(&mut self, distance: T, was_guessed: bool) {
        let average = self.typical * T::nearest(0.75) + distance * T::nearest(0.25);
        self.typical =
            if was_guessed { average.lesser(distance * T::from(8_u8)) } else { distance };
    }
}

/// The leaves near a group.
#[derive(Default)]
struct Nearby<T> {
    numbers: Vec<u32>,
    leaves: Vec<Node>,
    /// For each block of leaves, a row for each coordinate of their low and then their high corners.
    corners: Vec<T>,
}

impl<T: Coordinate> Nearby<T> {
    /// See [`TreeRef::list_leaves`].
    #[inline(always)]
    fn list(
        &mut self,
        tree: TreeRef<'_, T>,
        root: usize,
        near: Bounds<'_, T>,
        bound: T,
        most: usize,
    ) -> bool {
        if !tree.list_leaves(root, near, bound, most, &mut self.numbers) {
            return false;
        }
        let width = 2 * tree.dimension * BLOCK;
        self.leaves.clear();
        self.leaves.extend(self.numbers.iter().map(|&leaf| tree.nodes[leaf as usize]));
        self.corners
            .resize(self.corners.len().max(self.leaves.len().div_ceil(BLOCK) * width), T::ZERO);
        for (leaves, corners) in
            self.numbers.chunks(BLOCK).zip(self.corners.chunks_exact_mut(width))
        {
            for (nth, &leaf) in leaves.iter().enumerate() {
                let bounds = tree.bounds(leaf as usize);
                for axis in 0..tree.dimension {
                    corners[axis * BLOCK + nth] = bounds.low[axis];
                    corners[(tree.dimension + axis) * BLOCK + nth] = bounds.high[axis];
                }
            }
        }
        true
    }

    /// Offers `best` the points within `bound` of `point`, and trims it.
    #[inline(always)]
    fn scan<S: Simd>(
        &self,
        simd: S,
        rule: &Rule<'_, T>,
        tree: TreeRef<'_, T>,
        (point, mut bound): (&[T], T),
        best: &mut Best<T>,
        work: &mut Scans<T>,
    ) {
        let (width, mut rest) = (2 * point.len() * BLOCK, &self.corners[..]);
        for leaves in self.leaves.chunks(SCANNED_LEAVES) {
            let mut near = 0;
            for nth in 0..leaves.len().div_ceil(BLOCK) {
                let (low, high) = rest[..width].split_at(width / 2);
                let gaps = to_boxes(simd, Bounds::of_point(point), Bounds { low, high }, BLOCK);
                near |= u64::from(within::<S, T>(&gaps, bound, BLOCK)) << (nth * BLOCK);
                rest = &rest[width..];
            }
            near &= u64::MAX >> (SCANNED_LEAVES - leaves.len());
            best.scan(simd, tree, (leaves, near), (point, bound), work);
            if best.is_crowded() {
                best.trim(rule);
                bound = bound.lesser(best.bound);
            }
        }
        best.trim(rule);
    }
}
