//! A stable radix sort, with eight bits in each pass. A pass is `radix_count.c`, a prefix sum of
//! the counts, and `radix_scatter.c`.

use raddle_core::{DType, Result, View};

use crate::primitives::lists::list_dtype;
use crate::primitives::prefix_sum::prefix_sum;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static COUNT: KernelSource = kernel_source!("sort" / "radix_count");
static SCATTER: KernelSource = kernel_source!("sort" / "radix_scatter", "prelude/group_sum.h");

/// Sorted keys, and the original position of each.
pub struct SortedKeys {
    pub keys: View,
    pub order: View,
}

/// Sorts a list of keys that are at most `greatest_key`. If `order` is given, its entries are
/// carried along with the keys in place of their positions.
pub fn radix_sort(
    gpu: &Gpu,
    keys: &View,
    mut order: Option<View>,
    greatest_key: u64,
    order_dtype: DType,
) -> Result<SortedKeys> {
    let (size, passes) = (keys.size(), greatest_key.max(1).ilog2() / 8 + 1);
    let tiles = size.div_ceil(16 * gpu.group_size);
    let (counts, starts) =
        (gpu.vector(256 * tiles, DType::UInt32)?, gpu.vector(256 * tiles + 1, list_dtype(size))?);
    let mut keys = keys.clone();
    for pass in 0..passes {
        let sorted_keys = gpu.vector(size, list_dtype(greatest_key as usize))?;
        let sorted_order =
            gpu.vector(size, if pass + 1 == passes { order_dtype } else { list_dtype(size) })?;
        let start_launch = |source| {
            let mut launch = gpu.kernel(source, size);
            launch.list("keys", &keys).number("size", size).number("shift", 8 * pass);
            launch
        };
        start_launch(&COUNT).list("counts", &counts).run_groups(tiles)?;
        prefix_sum(gpu, &counts, &starts)?;
        start_launch(&SCATTER)
            .sums_in("u32")
            .list("starts", &starts)
            .list("order", order.as_ref())
            .list("sorted_keys", &sorted_keys)
            .list("sorted_order", &sorted_order)
            .run_groups(tiles)?;
        (keys, order) = (sorted_keys, Some(sorted_order));
    }
    Ok(SortedKeys { keys, order: order.expect("there is at least one pass") })
}
