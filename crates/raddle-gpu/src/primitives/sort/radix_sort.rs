//! A stable radix sort, eight bits to a pass.

use raddle_core::{DType, Result, View};

use crate::Gpu;
use crate::primitives::list_dtype;
use crate::primitives::prefix_sum::prefix_sum;
use crate::runtime::launch::sources::{BOUNDS, COUNT_DIGITS, PLACE_DIGITS};

/// Sorted keys, and the position that each came from.
pub struct Sorted {
    pub keys: View,
    pub order: View,
}

/// Sorts a list of keys that are at most `most`. With an `order`, that stands for their positions.
pub fn sort(
    gpu: &Gpu,
    keys: &View,
    mut order: Option<View>,
    most: u64,
    order_dtype: DType,
) -> Result<Sorted> {
    let (size, passes) = (keys.size(), most.max(1).ilog2() / 8 + 1);
    let tiles = size.div_ceil(16 * gpu.group);
    let (counts, starts) =
        (gpu.vector(256 * tiles, DType::UInt32)?, gpu.vector(256 * tiles + 1, list_dtype(size))?);
    let mut keys = keys.clone();
    for pass in 0..passes {
        let sorted_keys = gpu.vector(size, list_dtype(most as usize))?;
        let sorted_order =
            gpu.vector(size, if pass + 1 == passes { order_dtype } else { list_dtype(size) })?;
        let digits = |source| {
            let mut launch = gpu.kernel(source, size);
            launch.list("keys", &keys).number("size", size).number("shift", 8 * pass);
            launch
        };
        digits(&COUNT_DIGITS).list("counts", &counts).run_groups(tiles)?;
        prefix_sum(gpu, &counts, &starts)?;
        digits(&PLACE_DIGITS)
            .sums_in("u32")
            .list("starts", &starts)
            .list("order", order.as_ref())
            .list("sorted_keys", &sorted_keys)
            .list("sorted_order", &sorted_order)
            .run_groups(tiles)?;
        (keys, order) = (sorted_keys, Some(sorted_order));
    }
    Ok(Sorted { keys, order: order.expect("there is at least one pass") })
}

/// Where each key from 0 to `count` starts, or would start, in a sorted list.
pub fn bounds(gpu: &Gpu, keys: &View, count: usize, dtype: DType) -> Result<View> {
    let bounds = gpu.vector(count + 1, dtype)?;
    let mut launch = gpu.kernel(&BOUNDS, count);
    launch.items(1).list("keys", keys).number("size", keys.size()).number("count", count);
    launch.list("bounds", &bounds).run(count + 1).map(|()| bounds)
}
