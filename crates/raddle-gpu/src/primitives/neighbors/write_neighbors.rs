//! Sorts the lists that a search within a radius has found, and writes their rows and shifts.

use raddle_core::{DType, NeighborSearch, Neighbors, Result, SegmentPlan, SegmentSort, View};

use super::neighbor_source;
use crate::primitives::sort::{RowSort, sort_segments};
use crate::runtime::Gpu;
use crate::runtime::launch::KernelSource;

static PAIR_KEYS: KernelSource = neighbor_source!("pair_keys");
static WRITE: KernelSource = neighbor_source!("write_neighbors", "neighbors/images.h");

fn bits_below(bound: usize) -> usize {
    bound.next_power_of_two().ilog2() as usize
}

/// Sorts each list of `rows`, which are less than `size`. Returns keys with the rows in their low bits.
pub fn sort_lists(
    gpu: &Gpu,
    rows: View,
    lists: &SegmentPlan,
    size: usize,
    has_long_list: bool,
) -> Result<View> {
    if !has_long_list {
        let sort = SegmentSort {
            values: &rows,
            segments: lists,
            descending: false,
            gives_positions: false,
        };
        return sort_segments(gpu, &sort);
    }
    let (pairs, bits) = (rows.size(), bits_below(size) + bits_below(lists.count()));
    let dtype = if bits <= 32 { DType::UInt32 } else { DType::UInt64 };
    let keys = gpu.vector(pairs, dtype)?;
    gpu.neighbor_kernel(&PAIR_KEYS, DType::Float32, pairs)
        .segment_list("lists", lists)
        .list("rows", &rows)
        .number("row_bits", bits_below(size))
        .number("pairs", pairs)
        .list("keys", &keys)
        .run(pairs)?;
    drop(rows);
    let sorted = gpu.vector(pairs, dtype)?;
    let sort = RowSort {
        values: &keys,
        len: pairs,
        descending: false,
        bits: Some(bits),
        needed_passes: None,
        sorted: Some(&sorted),
        order: None,
    };
    sort.run(gpu).map(|()| sorted)
}

/// Fills the rows and shifts of `found`, from the result of [`sort_lists`].
pub fn write_neighbors(
    gpu: &Gpu,
    plan: &NeighborSearch<'_>,
    keys: &View,
    size: usize,
    found: &Neighbors,
) -> Result<()> {
    gpu.neighbor_kernel(&WRITE, DType::Float32, keys.size())
        .list("keys", keys)
        .number("row_bits", bits_below(size))
        .number("size", size)
        .number("pairs", keys.size())
        .segment_list("lists", &found.lists)
        .images(plan)
        .list("rows", &found.rows)
        .pointer("shifts", found.shifts.as_ref())
        .run(keys.size())
}
