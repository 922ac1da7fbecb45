//! Builds a mask's plan. The plan's data is the number of set elements before each tile as `int64`,
//! then the total, and then the mask's bits in 32-bit words.

use std::sync::Arc;

use raddle_core::{DType, Input, Layout, MaskPlan, Result, View};

use crate::primitives::elementwise::copy;
use crate::primitives::lists::slice;
use crate::primitives::prefix_sum::prefix_sum;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!("mask" / "pack_mask", "prelude/group_sum.h");

/// The number of tiles in a mask. A tile has one 32-bit word for each work-item of a group.
pub fn tiles(gpu: &Gpu, size: usize) -> usize {
    size.div_ceil(32 * gpu.group_size)
}

/// The byte offset of the bits in a plan's data.
pub fn words_offset(tiles: usize) -> usize {
    8 * (tiles + 1)
}

pub fn plan_mask(gpu: &Gpu, mask: &View) -> Result<MaskPlan> {
    let (size, tiles) = (mask.size(), tiles(gpu, mask.size()));
    let mut aligned = mask.clone();
    if !mask.is_c_contiguous() || !mask.address().is_multiple_of(16) {
        aligned = View::allocate(gpu.as_static(), mask.shape(), DType::Bool)?;
        copy(gpu, Input::View(mask), &aligned)?;
    }
    let data = Arc::new(gpu.new_buffer(words_offset(tiles) + 4 * gpu.group_size * tiles, false)?);
    let counts = gpu.vector(tiles, DType::UInt32)?;
    gpu.kernel(&KERNEL, size)
        .sums_in("u32")
        .pointer("mask", &aligned)
        .number("size", size)
        .bytes("words", &data, words_offset(tiles) as isize)
        .list("counts", &counts)
        .run_groups(tiles)?;
    let [count] = {
        let starts = View::new(data.clone(), Layout::c_order(&[tiles + 1], 8), DType::Int64)?;
        prefix_sum(gpu, &counts, &starts)?;
        gpu.read_i64s(&slice(&starts, tiles..tiles + 1)?)?
    };
    let data = Arc::into_inner(data).expect("the buffer's only view was dropped");
    // SAFETY: the data has the format that `compress_expand.c` reads, `count` is its number of set
    // bits, and no view of it remains.
    Ok(unsafe { MaskPlan::new(size, count as usize, data) })
}
