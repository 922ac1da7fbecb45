//! Builds a [`Tree`]. All threads sort the top levels together, and then each task builds whole
//! subtrees, or many small clouds.

use raddle_core::{Clouds, Result};

use super::distance::{BLOCK, Coordinate, Matrix};
use super::order::{Key, Span, id_of};
use super::store::Store;
use super::tasks::{map_in_parallel, runs};
use super::tree::{Node, Tree};
use crate::runtime::Ptr;
use crate::runtime::interrupt::checkpoint;
use crate::tuning::neighbors::MIN_BUILD_POINTS;
use crate::tuning::pool::TASKS_PER_THREAD;
use crate::{num_threads, segments};

/// The top of the tree, in preorder.
enum Part {
    /// A node whose children are the parts after it.
    Fork(Node),
    Subtree(Span),
}

impl Part {
    fn points(&self) -> usize {
        match self {
            Self::Fork(_) => 0,
            Self::Subtree(span) => span.keys.len(),
        }
    }
}

/// Consecutive nodes, with their boxes.
struct Nodes<T> {
    nodes: Vec<Node>,
    boxes: Vec<T>,
    /// The places of the nodes whose children are not all here, and which are unfinished.
    forks: Vec<usize>,
}

/// Builds a tree for each cloud, with at most `leaf_points` in a leaf.
pub fn build<T: Coordinate>(clouds: Clouds<'_>, leaf_points: usize) -> Result<Tree<T>> {
    let points = Matrix::<T>::new(clouds.coordinates, clouds.coordinates.shape()[1]);
    let (len, dimension, offsets) = (points.rows, points.width, segments::offsets(clouds.segments));
    assert!(len == clouds.segments.rows());
    let task_points = (len / (num_threads() * TASKS_PER_THREAD)).max(MIN_BUILD_POINTS);
    let mut keys = Store::<Key>::new(len)?;
    map_in_parallel(
        keys.chunks_mut(8 * task_points).zip((0..).step_by(8 * task_points)),
        |(keys, first)| {
            keys.iter_mut().zip(first..).for_each(|(key, id)| *key = id);
            Ok(())
        },
    )?;

    let ranges = || offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
    let mut pending: Vec<_> = ranges().rev().filter(|r| !r.is_empty()).map(Span::cloud).collect();
    // Clouds that can keep every thread busy need no parallel sort.
    let longest = ranges().map(|range| range.len()).max().unwrap_or(0);
    let subtree_points = if longest * 2 * num_threads() <= len { longest } else { task_points };
    let mut parts = Vec::with_capacity(pending.len());
    while let Some(span) = pending.pop() {
        if span.keys.len() <= subtree_points {
            parts.push(Part::Subtree(span));
        } else {
            parts.push(Part::Fork(Node::over(span.keys.clone())));
            let keys = &mut keys[span.keys.clone()];
            pending.extend(span.split(points, keys, true)?.into_iter().rev());
        }
    }

    let stride = len + BLOCK;
    let (mut columns, mut ids) = (Store::<T>::new(dimension * stride)?, Store::new(stride)?);
    columns.chunks_mut(stride).for_each(|column| column[len..].fill(T::ZERO));
    let builder = Builder {
        points,
        leaf_points,
        columns: Ptr::to_mut(&mut columns),
        ids: Ptr::to_mut::<u32>(&mut ids),
        stride,
    };
    let (mut rest, mut first) = (&mut keys[..], 0);
    let tasks = runs(&parts, task_points, Part::points).into_iter().map(|parts| {
        let keys = rest.split_off_mut(..parts.iter().map(Part::points).sum()).expect("in range");
        first += keys.len();
        (parts, first - keys.len(), keys)
    });
    let built = map_in_parallel(tasks, |(parts, first, keys)| builder.build(parts, first, keys))?;
    drop(keys);

    let (nodes, boxes) = join(built, dimension)?;
    let mut next = 0;
    let roots = ranges().map(|range| {
        let root = (!range.is_empty()).then_some(next)?;
        next += nodes[root as usize].size;
        Some(root)
    });
    Ok(Tree { dimension, stride, roots: roots.collect(), columns, ids, nodes, boxes })
}

struct Builder<'a, T> {
    points: Matrix<'a, T>,
    leaf_points: usize,
    columns: Ptr,
    ids: Ptr,
    stride: usize,
}

impl<T: Coordinate> Builder<'_, T> {
    /// `keys` are those of `parts`, and start at place `first` of the tree's order.
    fn build(&self, parts: &[Part], first: usize, keys: &mut [Key]) -> Result<Nodes<T>> {
        let (mut nodes, mut forks, mut pending) = (Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            match part {
                Part::Fork(node) => {
                    forks.push(nodes.len());
                    nodes.push(*node);
                }
                Part::Subtree(span) => pending.push(span.clone()),
            }
            while let Some(span) = pending.pop() {
                nodes.push(Node::over(span.keys.clone()));
                if span.keys.len() > self.leaf_points {
                    if span.keys.len() > MIN_BUILD_POINTS {
                        checkpoint();
                    }
                    let keys = &mut keys[span.keys.start - first..span.keys.end - first];
                    pending.extend(span.split(self.points, keys, false)?.into_iter().rev());
                }
            }
        }
        let width = 2 * self.points.width;
        let mut boxes = vec![T::ZERO; nodes.len() * width];
        let mut unfinished = forks.iter().rev().peekable();
        for at in (0..nodes.len()).rev() {
            let (start, len) = (nodes[at].start as usize, nodes[at].len as usize);
            if unfinished.next_if_eq(&&at).is_some() {
                continue;
            } else if len > self.leaf_points {
                finish_fork(&mut nodes, &mut boxes, at, self.points.width);
            } else {
                let earlier = &keys[(start - first).saturating_sub(len)..start - first];
                earlier.iter().for_each(|&key| self.points.prefetch(id_of(key)));
                let keys = &keys[start - first..][..len];
                nodes[at].least_id = self.fill_leaf(keys, start, &mut boxes[at * width..][..width]);
            }
        }
        Ok(Nodes { nodes, boxes, forks })
    }

    /// Copies a leaf's points to the columns, writes its box, and returns its least id.
    fn fill_leaf(&self, keys: &[Key], start: usize, corners: &mut [T]) -> u32 {
        let dimension = self.points.width;
        assert!(start + keys.len() <= self.stride);
        let set = |axis: usize, nth: usize, value: T| {
            // SAFETY: there is a column for each axis, and only this leaf has these places.
            unsafe { self.columns.set(axis * self.stride + start + nth, value) }
        };
        for axis in 0..dimension {
            let (mut low, mut high) = (T::INFINITY, -T::INFINITY);
            for (nth, &key) in keys.iter().enumerate() {
                let value = self.points.at(id_of(key), axis);
                set(axis, nth, value);
                (low, high) = (low.lesser(value), high.greater(value));
            }
            (corners[axis], corners[dimension + axis]) = (low, high);
        }
        keys.iter().enumerate().fold(u32::MAX, |least, (nth, &key)| {
            // SAFETY: the ids are as long as a column.
            unsafe { self.ids.set(start + nth, key as u32) };
            least.min(key as u32)
        })
    }
}

/// Completes a node from its children.
fn finish_fork<T: Coordinate>(nodes: &mut [Node], boxes: &mut [T], at: usize, dimension: usize) {
    let (left, right) = (at + 1, at + 1 + nodes[at + 1].size as usize);
    nodes[at].size = 1 + nodes[left].size + nodes[right].size;
    nodes[at].least_id = nodes[left].least_id.min(nodes[right].least_id);
    let [at, left, right] = [at, left, right].map(|node| node * 2 * dimension);
    for (low, high) in (0..dimension).zip(dimension..) {
        boxes[at + low] = boxes[left + low].lesser(boxes[right + low]);
        boxes[at + high] = boxes[left + high].greater(boxes[right + high]);
    }
}

fn join<T: Coordinate>(built: Vec<Nodes<T>>, dimension: usize) -> Result<(Store<Node>, Store<T>)> {
    let (mut count, mut forks) = (0, Vec::new());
    for part in &built {
        forks.extend(part.forks.iter().map(|at| count + at));
        count += part.nodes.len();
    }
    let (mut nodes, mut boxes) = (Store::new(count)?, Store::new(count * 2 * dimension)?);
    let (mut free_nodes, mut free_boxes) = (&mut nodes[..], &mut boxes[..]);
    let copies = built.iter().map(|part| {
        let nodes = free_nodes.split_off_mut(..part.nodes.len()).expect("they were counted");
        (nodes, free_boxes.split_off_mut(..part.boxes.len()).expect("they were counted"), part)
    });
    map_in_parallel(copies, |(nodes, boxes, part)| {
        nodes.copy_from_slice(&part.nodes);
        boxes.copy_from_slice(&part.boxes);
        Ok(())
    })?;
    for &at in forks.iter().rev() {
        finish_fork(&mut nodes, &mut boxes, at, dimension);
    }
    Ok((nodes, boxes))
}
