//! Prefix sums of integers, in two passes over tiles. A single pass would make groups wait for one
//! another, which OpenCL does not allow.

use raddle_core::{DType, Result, View};

use super::lists::slice;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource =
    kernel_source!("." / "prefix_sum", "prelude/dtypes.h", "prelude/group_sum.h");

/// The number of consecutive values that one work-item adds.
const CHUNK: usize = 8;

/// Writes zero and then each running total of `values` to `sums`, which is one element longer. The
/// totals wrap on overflow.
pub fn prefix_sum(gpu: &Gpu, values: &View, sums: &View) -> Result<()> {
    assert!(values.ndim() == 1 && sums.size() == values.size() + 1);
    let tiles = sums.size().div_ceil(CHUNK * gpu.group_size);
    let pass = |totals: Option<&View>, starts: Option<&View>, sums: Option<&View>| {
        gpu.kernel(&KERNEL, values.size())
            .sums_in("u64")
            .define("CHUNK", CHUNK)
            .typed("values", values)
            .number("stride", values.strides()[0])
            .number("count", values.size())
            .list("totals", totals)
            .list("starts", starts)
            .list("sums", sums)
            .run_groups(tiles)
    };
    if tiles == 1 {
        return pass(None, None, Some(sums));
    }
    let (totals, starts) = (gpu.vector(tiles, DType::Int64)?, gpu.vector(tiles, DType::Int64)?);
    pass(Some(&totals), None, None)?;
    prefix_sum(gpu, &slice(&totals, 0..tiles - 1)?, &starts)?;
    pass(None, Some(&starts), Some(sums))
}
