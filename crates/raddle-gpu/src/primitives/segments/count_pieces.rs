//! Counts the pieces of long segments.

use raddle_core::{DType, Result, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!("segments" / "count_pieces");

/// Returns the number of pieces in each segment that `ids` lists.
pub fn count_pieces(gpu: &Gpu, offsets: &View, ids: &View) -> Result<View> {
    let (count, pieces) = (ids.size(), gpu.vector(ids.size(), DType::Int64)?);
    gpu.kernel(&KERNEL, count)
        .items(1)
        .list("offsets", offsets)
        .list("ids", ids)
        .list("pieces", &pieces)
        .number("count", count)
        .run(count)?;
    Ok(pieces)
}
