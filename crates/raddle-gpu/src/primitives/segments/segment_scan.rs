//! Running sums and products within segments.

use raddle_core::{Fold, Result, SCAN_BLOCK_ROWS, SegmentPlan, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

const BATCH: usize = 8;
const _: () = assert!(SCAN_BLOCK_ROWS.is_multiple_of(BATCH));

static KERNEL: KernelSource = kernel_source!(
    "segments" / "segment_scan",
    "prelude/dtypes.h",
    "prelude/numbers.h",
    "prelude/reals.h"
);

pub fn segment_scan(
    gpu: &Gpu,
    fold: Fold,
    values: &View,
    segments: &SegmentPlan,
    reverse: bool,
    out: &View,
) -> Result<()> {
    assert!(values.is_c_contiguous() && out.is_c_contiguous() && values.dtype() == out.dtype());
    assert!(
        values.shape() == out.shape() && values.shape()[0] == segments.rows() && out.size() > 0
    );
    let width = values.size() / segments.rows();
    gpu.kernel(&KERNEL, out.size())
        .operation(Some(fold.op()), out.dtype())
        .items(1)
        .batch(BATCH)
        .dtype("dtype", Some(out.dtype()))
        .pointer("values", values)
        .pointer("out", out)
        .list("offsets", segments.offsets())
        .number("count", segments.count())
        .number("block", if fold == Fold::Sum { SCAN_BLOCK_ROWS } else { segments.rows() })
        .divisor("width", width)
        .specialize("reverse", reverse)
        .run(segments.count().saturating_mul(width))
}
