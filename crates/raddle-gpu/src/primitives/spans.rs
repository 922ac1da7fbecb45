//! Adds the arguments of `spans.h`, which divides a vector of integers among groups.

use raddle_core::{DType, Result, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, LaunchBuilder, kernel_source};

static TOTALS: KernelSource =
    kernel_source!("." / "span_totals", "prelude/dtypes.h", "prelude/group_sum.h", "spans.h");

/// One group works through this many tiles in less time than a second launch would take.
const TILES_FOR_ONE_GROUP: usize = 2;

/// A vector of integers or booleans, cut into one span for each group.
pub struct Spans<'a> {
    gpu: &'a Gpu,
    values: &'a View,
    /// The number of consecutive values that one work-item adds.
    chunk: usize,
    /// The number of values in a span.
    pub len: usize,
    /// The number of spans, which is at least one.
    pub count: usize,
    sums_in: &'static str,
    totals: Option<View>,
}

impl<'a> Spans<'a> {
    /// Cuts `values` into at most `most` spans, whose sums will have the size of `dtype`.
    pub fn new(gpu: &'a Gpu, values: &'a View, most: usize, dtype: DType) -> Self {
        assert!(values.ndim() == 1 && !values.dtype().is_inexact());
        let chunk = if gpu.has_ample_shared_memory() { 8 } else { 4 };
        let tile = chunk * gpu.group_size;
        let tiles = values.size().div_ceil(tile).max(1);
        let len = tile * if tiles <= TILES_FOR_ONE_GROUP { tiles } else { tiles.div_ceil(most) };
        let is_narrow = dtype.size() == 4 && gpu.specializes(values.size());
        let (count, sums_in) =
            (values.size().div_ceil(len).max(1), if is_narrow { "u32" } else { "u64" });
        Self { gpu, values, chunk, len, count, sums_in, totals: None }
    }

    /// Finds the total of each span, which `sum_before_span` reads. One span needs no launch.
    pub fn with_totals(mut self) -> Result<Self> {
        if self.count > 1 {
            self.totals = Some(self.gpu.vector(self.count, DType::Int64)?);
            self.kernel(&TOTALS).run_groups(self.count)?;
        }
        Ok(self)
    }

    /// Starts a launch of a kernel that uses `spans.h`. The kernel needs one group for each span.
    pub fn kernel(&self, source: &'static KernelSource) -> LaunchBuilder<'a> {
        let mut launch = self.gpu.kernel(source, self.values.size());
        launch.sums_in(self.sums_in).define("CHUNK", self.chunk).nested(
            "Spans",
            "spans",
            |spans| {
                spans
                    .typed("", self.values)
                    .number("", self.values.strides()[0])
                    .number("", self.values.size())
                    .number("", self.len)
                    .list("", self.totals.as_ref())
            },
        );
        launch
    }
}
