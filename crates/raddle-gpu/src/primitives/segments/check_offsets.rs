//! Turns boundaries into offsets, and summarizes them in the same pass.

use raddle_core::{DType, PIECE_ROWS, Result, View};

use crate::primitives::lists::slice;
use crate::primitives::spans::Spans;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!(
    "segments" / "check_offsets",
    "prelude/dtypes.h",
    "prelude/group_sum.h",
    "spans.h",
    "segments/span_summary.h"
);

/// The most levels of long segments that a length below 2⁶⁴ can have.
pub const LEVELS: usize = (u64::MAX.ilog2() / PIECE_ROWS.ilog2()) as usize;

/// The number of `int64` fields in a `SpanSummary` of `span_summary.h`, and the bits of its flags.
const SUMMARY_LEN: usize = 3 + 2 * LEVELS;
const DECREASES: i64 = 1;
const HAS_EMPTY: i64 = 2;

/// What the given vector holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Lengths,
    /// At least one offset, of any integer dtype and stride. The offsets are copied.
    Offsets,
    /// At least one offset, as contiguous `int64`. The offsets are not copied.
    OffsetsInPlace,
}

/// The size of one level of long segments.
#[derive(Clone, Copy)]
pub struct Level {
    pub long_segments: usize,
    pub pieces: usize,
}

pub struct CheckedOffsets {
    /// The offsets, as contiguous `int64`.
    pub offsets: View,
    pub first: i64,
    pub last: i64,
    /// Whether any offset is less than the one before it.
    pub decreases: bool,
    /// Whether any segment has no rows.
    pub has_empty: bool,
    /// The levels that have long segments. They are meaningful only if the offsets are valid.
    pub levels: Vec<Level>,
    /// The summary of each span, on the device, and the number of segments in a span.
    pub summaries: View,
    pub span: usize,
    /// The numbers of the caller's report.
    pub report: Vec<i64>,
}

impl CheckedOffsets {
    pub fn spans(&self) -> usize {
        self.summaries.size() / SUMMARY_LEN
    }
}

/// Makes and checks offsets, and waits once. The same wait reads `report`, a few contiguous `int64`
/// that earlier kernels have written.
pub fn check_offsets(
    gpu: &Gpu,
    source: Source,
    given: &View,
    report: Option<&View>,
) -> Result<CheckedOffsets> {
    let values = slice(given, usize::from(source != Source::Lengths)..given.size())?;
    let mut spans = Spans::new(gpu, &values, gpu.group_size, DType::Int64);
    if source == Source::Lengths {
        spans = spans.with_totals()?;
    }
    let offsets = match source {
        Source::OffsetsInPlace => given.clone(),
        _ => gpu.vector(values.size() + 1, DType::Int64)?,
    };
    let report_len = report.map_or(0, View::size);
    assert!(offsets.is_c_contiguous() && offsets.dtype() == DType::Int64);
    assert!(report_len <= gpu.group_size);
    let results = gpu.vector(report_len + spans.count * SUMMARY_LEN, DType::Int64)?;
    spans
        .kernel(&KERNEL)
        .define("LEVELS", LEVELS)
        .specialize("source", source as usize)
        .pointer("given", given)
        .pointer("offsets", &offsets)
        .list("report", report)
        .number("report_len", report_len)
        .pointer("results", &results)
        .run_groups(spans.count)?;

    let mut bytes = vec![[0; 8]; results.size()];
    gpu.copy_to_host(&results, bytes.as_flattened_mut())?;
    let numbers: Vec<_> = bytes.into_iter().map(i64::from_ne_bytes).collect();
    let (report, summaries) = numbers.split_at(report_len);
    let field = |nth: usize| summaries[nth..].iter().step_by(SUMMARY_LEN).copied();
    let total = |nth| field(nth).fold(0, i64::wrapping_add) as usize;
    let (starts, ends, flags) = (field(0), field(1), field(2).fold(0, |all, own| all | own));
    let levels = (0..LEVELS)
        .map(|level| Level { long_segments: total(3 + 2 * level), pieces: total(4 + 2 * level) });
    // Adjacent spans disagree only if the boundaries changed while the kernel read them.
    let is_torn = starts.skip(1).zip(ends.clone()).any(|(start, end)| start != end);
    Ok(CheckedOffsets {
        offsets,
        first: summaries[0],
        last: ends.last().expect("there is a span"),
        decreases: flags & DECREASES != 0 || is_torn,
        has_empty: flags & HAS_EMPTY != 0,
        levels: levels.take_while(|level| level.long_segments > 0).collect(),
        summaries: slice(&results, report_len..results.size())?,
        span: spans.len,
        report: report.to_vec(),
    })
}
