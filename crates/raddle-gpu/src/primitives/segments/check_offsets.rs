//! Summarizes a list of offsets in one pass.

use raddle_core::{DType, Result, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!("segments" / "check_offsets");

/// The flags of `check_offsets.c`.
const DECREASES: i64 = 1;
const HAS_EMPTY: i64 = 2;
const HAS_LONG: i64 = 4;

pub struct OffsetsSummary {
    pub first: i64,
    pub last: i64,
    /// Whether any offset is less than the one before it.
    pub decreases: bool,
    /// Whether any segment has no rows.
    pub has_empty: bool,
    /// Whether any segment has more than one piece.
    pub has_long: bool,
}

/// Scans contiguous `int64` offsets, of which there must be at least one, and waits for the result.
pub fn check_offsets(gpu: &Gpu, offsets: &View) -> Result<OffsetsSummary> {
    assert!(offsets.is_c_contiguous() && offsets.dtype() == DType::Int64);
    let (summary, size) = (gpu.zeros(3, DType::Int64)?, offsets.size());
    gpu.kernel(&KERNEL, size)
        .items(8)
        .pointer("offsets", offsets)
        .pointer("summary", &summary)
        .number("count", size - 1)
        .run(size)?;
    let [first, last, flags] = gpu.read_i64s(&summary)?;
    let [decreases, has_empty, has_long] =
        [DECREASES, HAS_EMPTY, HAS_LONG].map(|flag| flags & flag != 0);
    Ok(OffsetsSummary { first, last, decreases, has_empty, has_long })
}
