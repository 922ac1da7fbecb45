//! Builds a balanced k-d tree, without waiting.
//!
//! The nodes of a level are equally long, so they are the rows of one matrix. A sort of its rows, each
//! along the axis of its widest spread, splits several levels at once. The splits are thus at
//! quantiles, and neither clusters nor outliers can unbalance the tree.

use raddle_core::{Clouds, DType, Result, View};

use super::neighbor_source;
use super::records::{Records, SlotOrder};
use crate::primitives::sort::RowSort;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, LaunchBuilder};

static SPREADS: KernelSource = neighbor_source!("measure_spreads", "neighbors/slots.h");
static KEYS: KernelSource = neighbor_source!("split_keys", "neighbors/slots.h");
static BOXES: KernelSource = neighbor_source!("fit_boxes", "neighbors/tree.h");
static LOCATE: KernelSource = neighbor_source!("locate_queries", "neighbors/tree.h");

/// The most points in a leaf.
const LEAF_POINTS: usize = 32;
/// The levels that one sort splits. More would leave the nodes long and thin.
const LEVELS_PER_SORT: usize = 2;
/// The levels whose boxes one launch computes.
const LEVELS_PER_FIT: usize = 5;
/// The fewest bits of a key that order the points of a cloud. A key of 32 bits may have room for more.
const COORDINATE_BITS: usize = 24;

/// The `Tree` of `tree.h`.
pub struct Tree {
    pub points: Records,
    corners: Records,
    pub depth: usize,
    leaf_len: usize,
}

impl Tree {
    /// Returns a tree of one leaf, which a search scans by brute force.
    pub fn flat(gpu: &Gpu, points: &View) -> Result<Self> {
        let points = Records::gather(gpu, points, &SlotOrder::default())?;
        Ok(Self { corners: points.clone(), depth: 0, leaf_len: points.size(), points })
    }

    pub fn build(gpu: &Gpu, clouds: Clouds<'_>) -> Result<Self> {
        let size = clouds.segments.rows();
        let depth = size.div_ceil(LEAF_POINTS).next_power_of_two().ilog2() as usize;
        let leaf_len = size.div_ceil(1 << depth);
        let mut order = SlotOrder::default();
        for level in (0..depth).step_by(LEVELS_PER_SORT) {
            order = sort_nodes(gpu, clouds, &order, leaf_len << (depth - level))?;
        }
        let points = Records::gather(gpu, clouds.coordinates, &order)?;
        let corners = Records::allocate(gpu, 4 << depth, points.planes(), points.dtype())?;
        let tree = Self { points, corners, depth, leaf_len };
        tree.fit_boxes(gpu, depth, depth + 1)?;
        for end in (2..=depth).rev().step_by(LEVELS_PER_FIT) {
            tree.fit_boxes(gpu, end.saturating_sub(LEVELS_PER_FIT).max(1), end)?;
        }
        Ok(tree)
    }

    fn fit_boxes(&self, gpu: &Gpu, first_level: usize, end_level: usize) -> Result<()> {
        let nodes = (1 << end_level) - (1 << first_level);
        gpu.neighbor_kernel(&BOXES, self.points.dtype(), self.points.size())
            .tree(self)
            .divisor("nodes", nodes)
            .number("end_node", 1_usize << end_level)
            .run(nodes * self.points.planes())
    }

    /// Returns the records of separate queries, with those that are near each other adjacent.
    pub fn arrange(&self, gpu: &Gpu, clouds: Clouds<'_>, queries: Clouds<'_>) -> Result<Records> {
        let records = Records::gather(gpu, queries.coordinates, &SlotOrder::default())?;
        let size = records.size();
        if self.depth == 0 {
            return Ok(records);
        }
        let list = || gpu.vector(size, DType::UInt32);
        let (leaves, sorted, positions) = (list()?, list()?, list()?);
        gpu.neighbor_kernel(&LOCATE, records.dtype(), size * self.depth)
            .tree(self)
            .records("queries", &records)
            .segment_list("clouds", clouds.segments)
            .segment_list("query_clouds", queries.segments)
            .list("leaves", &leaves)
            .run(size)?;
        RowSort::of_indices(&leaves, 1 << self.depth, &sorted, &positions).run(gpu)?;
        let order = SlotOrder { rows: None, positions: Some(positions), sorted_len: size };
        Records::gather(gpu, queries.coordinates, &order)
    }
}

/// Sorts each run of `node_len` slots. Padding fills the last run.
fn sort_nodes(
    gpu: &Gpu,
    clouds: Clouds<'_>,
    order: &SlotOrder,
    node_len: usize,
) -> Result<SlotOrder> {
    let Clouds { coordinates: points, segments } = clouds;
    let (size, dimensions, dtype) = (segments.rows(), points.shape()[1], points.dtype());
    let nodes = size.div_ceil(node_len);
    let slots = nodes * node_len;
    let spreads = gpu.vector(nodes * dimensions, dtype)?;
    let medians = gpu.vector(nodes * dimensions, dtype)?;
    let start_launch = |source| {
        let mut launch = gpu.neighbor_kernel(source, dtype, size);
        launch.pointer("points", points).number("size", size);
        launch.slot_order(order).pointer("spreads", &spreads).pointer("medians", &medians);
        launch
    };
    start_launch(&SPREADS)
        .divisor("dimensions", dimensions)
        .number("node_len", node_len)
        .run(spreads.size())?;

    let cloud_bits = segments.count().next_power_of_two().ilog2() as usize;
    let key_bits = (COORDINATE_BITS + cloud_bits).max(32);
    let keys = gpu.vector(slots, if key_bits <= 32 { DType::UInt32 } else { DType::UInt64 })?;
    let (rows, positions) = (gpu.vector(slots, DType::UInt32)?, gpu.vector(slots, DType::UInt32)?);
    start_launch(&KEYS)
        .number("coordinate_bits", key_bits - cloud_bits)
        .number("dimensions", dimensions)
        .divisor("node_len", node_len)
        .segment_list("clouds", segments)
        .number("slots", slots)
        .number("key_bits", key_bits)
        .list("keys", &keys)
        .list("rows", &rows)
        .run(slots)?;
    let sort = RowSort {
        values: &keys,
        len: node_len,
        descending: false,
        bits: Some(key_bits),
        needed_passes: None,
        sorted: None,
        order: Some(&positions),
    };
    sort.run(gpu)?;
    Ok(SlotOrder { rows: Some(rows), positions: Some(positions), sorted_len: node_len })
}

impl LaunchBuilder<'_> {
    /// Adds `tree`, a `Tree`.
    pub(super) fn tree(&mut self, tree: &Tree) -> &mut Self {
        self.nested("Tree", "tree", |launch| {
            launch.records("", &tree.points).records("", &tree.corners);
            launch.specialize_up_to(0, "", tree.depth).number("", tree.leaf_len)
        })
    }
}
