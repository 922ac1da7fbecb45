//! Sorts short rows in shared memory, in one launch.

use raddle_core::Result;

use super::RowSort;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource =
    kernel_source!("sort" / "merge_sort", "prelude/dtypes.h", "sort/keys.h", "sort/merging.h");

/// The choices of `KEYS`, best first. The second is for longer rows, and the third is for devices
/// with little shared memory.
const KEYS: [usize; 3] = [9, 17, 5];

/// Returns the number of keys for each work-item, or `None` if a row does not fit in a group.
pub fn keys_per_item(gpu: &Gpu, sort: &RowSort<'_>) -> Option<usize> {
    let slot_bytes = sort.values.dtype().size() + sort.order.map_or(0, |_| size_of::<u16>());
    KEYS.into_iter().find(|keys| {
        let tile = keys * gpu.group_size;
        sort.len <= tile && (tile + gpu.group_size) * slot_bytes <= gpu.profile.shared_memory
    })
}

pub fn merge_sort(gpu: &Gpu, sort: &RowSort<'_>, keys: usize) -> Result<()> {
    let (size, dtype, team) = (sort.values.size(), sort.values.dtype(), sort.len.div_ceil(keys));
    let group_elements = gpu.group_size / team * sort.len;
    gpu.kernel(&KERNEL, size)
        .define("KEY_BYTES", dtype.size())
        .define("KEYS", keys)
        .define("CARRIES_ORDER", sort.order.is_some().into())
        .key_order("key_order", dtype, sort.descending, sort.order.is_some())
        .pointer("values", sort.values)
        .pointer("sorted", sort.sorted)
        .specialize("writes_keys", sort.sorted.is_some())
        .list("order", sort.order)
        .number("size", size)
        .number("group_elements", group_elements)
        .divisor("len", sort.len)
        .divisor("team", team)
        .run_groups(size.div_ceil(group_elements))
}
