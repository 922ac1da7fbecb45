//! Fills a vector with evenly spaced values.

use raddle_core::{Item, Result, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!(
    "elementwise" / "arange",
    "prelude/dtypes.h",
    "prelude/numbers.h",
    "prelude/reals.h"
);

pub fn arange(gpu: &Gpu, start: Item, step: Item, out: &View) -> Result<()> {
    assert!(out.is_c_contiguous());
    gpu.kernel(&KERNEL, out.size())
        .computes_in(out.dtype())
        .typed("out", out)
        .number("size", out.size())
        .item("start", start.cast(out.dtype()))
        .item("step", step.cast(out.dtype()))
        .run(out.size())
}
