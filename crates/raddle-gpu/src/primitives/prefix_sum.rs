//! Running sums of integers. Groups never wait for one another, which OpenCL would not allow.

use raddle_core::{DType, Result, View};

use super::slice;
use crate::Gpu;
use crate::runtime::launch::sources::PREFIX_SUM;

/// The values that one work-item adds.
const RUN: usize = 8;

/// Writes zero and then each running total of a vector to a list that is one longer. They wrap.
pub fn prefix_sum(gpu: &Gpu, values: &View, sums: &View) -> Result<()> {
    assert!(values.ndim() == 1 && sums.size() == values.size() + 1);
    let tiles = sums.size().div_ceil(RUN * gpu.group);
    let pass = |totals: Option<&View>, starts: Option<&View>, sums: Option<&View>| {
        gpu.kernel(&PREFIX_SUM, values.size())
            .sums_in("u64")
            .define("RUN", RUN)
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
