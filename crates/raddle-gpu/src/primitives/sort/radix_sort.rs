//! A stable radix sort of long rows, with up to eight bits in each pass. A pass is `radix_count.c`,
//! then `radix_scan.c` if a row has many spans, and then `radix_scatter.c`.

use raddle_core::{DType, Result, View};

use super::RowSort;
use crate::primitives::lists::list_dtype;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static COUNT: KernelSource =
    kernel_source!("sort" / "radix_count", "prelude/dtypes.h", "sort/keys.h", "sort/radix_pass.h");
static SCAN: KernelSource = kernel_source!("sort" / "radix_scan");
static SCATTER: KernelSource = kernel_source!(
    "sort" / "radix_scatter",
    "prelude/dtypes.h",
    "prelude/group_sum.h",
    "matching_lanes.h",
    "sort/keys.h",
    "sort/radix_pass.h"
);

const DIGIT_BITS: usize = 8;
const DIGITS: usize = 1 << DIGIT_BITS;
/// The number of digits that a group of `radix_scan.c` takes.
const SCANNED_DIGITS: usize = 8;
/// A group sums the counts of this many spans in less time than a launch would take.
const MAX_UNSCANNED_SPANS: usize = 16;
/// `radix_count.c` counts a span in 32 bits.
const MAX_SPAN_LEN: usize = 1 << 30;

/// How each row is divided among groups.
struct Spans {
    /// The number of keys in a tile, for each work-item.
    keys: usize,
    len: usize,
    per_row: usize,
}

impl Spans {
    fn new(gpu: &Gpu, sort: &RowSort<'_>) -> Self {
        let (key_bytes, count_bytes) = (sort.values.dtype().size(), list_dtype(sort.len).size());
        let slot_bytes = key_bytes + sort.order.map_or(0, |_| count_bytes);
        // The counters, places and scratch of `radix_scatter.c`, rounded up.
        let other_bytes = (18 + 2 * count_bytes) * gpu.group_size + 2 * DIGITS * count_bytes;
        let room = gpu.profile.shared_memory.saturating_sub(other_bytes) / gpu.group_size;
        // With more keys than this, a work-item's registers would limit occupancy.
        let most = if key_bytes == 8 { 12 } else { 16 };
        let keys = (room / slot_bytes).clamp(1, most);
        let tile = keys * gpu.group_size;
        let wanted = (2 * gpu.profile.busy_groups / (sort.values.size() / sort.len)).max(1);
        let len = sort.len.div_ceil(wanted).min(MAX_SPAN_LEN).next_multiple_of(tile);
        Self { keys, len, per_row: sort.len.div_ceil(len) }
    }
}

pub fn radix_sort(gpu: &Gpu, sort: &RowSort<'_>) -> Result<()> {
    let (size, dtype, spans) = (sort.values.size(), sort.values.dtype(), Spans::new(gpu, sort));
    let (rows, count_dtype) = (size / sort.len, list_dtype(sort.len));
    let count_type = if count_dtype == DType::UInt32 { "u32" } else { "u64" };
    let bits = sort.bits.unwrap_or(8 * dtype.size());
    let passes = bits.div_ceil(DIGIT_BITS);
    // If the range of the keys is unknown, the first pass finds the bytes in which they differ.
    let found = (sort.bits.is_none() && passes > 1).then(|| gpu.zeros(1, DType::UInt32));
    let found = found.transpose()?;
    let needed = found.as_ref().or(sort.needed_passes);

    let scratch = |is_used: bool, dtype| gpu.vector(if is_used { size } else { 1 }, dtype);
    let sorted = sort.sorted.map_or_else(|| scratch(passes > 2, dtype), |view| Ok(view.clone()))?;
    let buffers = [sorted, scratch(passes > 1, dtype)?];
    // Until the last pass, the memory of the order itself holds positions of `count_dtype`.
    let spare_order = sort.order.map(|_| scratch(passes > 1, count_dtype)).transpose()?;
    let orders = [sort.order, spare_order.as_ref()];
    assert!(sort.order.is_none_or(|order| order.dtype().size() >= count_dtype.size()));
    let groups = rows * spans.per_row;
    let counts = gpu.vector(groups * DIGITS, count_dtype)?;
    let is_scanned = spans.per_row > MAX_UNSCANNED_SPANS;
    let totals = gpu.vector(if is_scanned { rows * DIGITS } else { 1 }, count_dtype)?;

    for pass in 0..passes {
        let start_launch = |source| {
            let mut launch = gpu.kernel(source, size);
            launch.define("KEY_BYTES", dtype.size()).define("KEYS", spans.keys);
            launch.sums_in(count_type).pointer("counts", &counts);
            launch.nested("RadixPass", "pass", |launch| {
                launch
                    .key_order("", dtype, sort.descending, sort.order.is_some())
                    .pointer("", sort.values)
                    .array("", "", 2, |launch, nth| _ = launch.pointer("", &buffers[nth]))
                    .list("", needed)
                    .number("", pass)
                    .number("", passes)
                    // Digits of equal width give the longest runs of adjacent stores.
                    .number("", bits.div_ceil(passes))
                    .number("", sort.len)
                    .number("", spans.len)
                    .divisor("", spans.per_row)
            });
            launch
        };
        start_launch(&COUNT)
            .number("finds_needed", found.is_some() && pass == 0)
            .run_groups(groups)?;
        if is_scanned {
            scan_counts(gpu, &counts, &totals, count_type, needed, pass)?;
        }
        start_launch(&SCATTER)
            .define("CARRIES_ORDER", sort.order.is_some().into())
            .array("GLOBAL char*", "orders", 2, |launch, nth| _ = launch.pointer("", orders[nth]))
            .specialize("order_bytes", sort.order.map_or(0, |order| order.dtype().size()))
            .specialize("writes_keys", sort.sorted.is_some())
            .pointer("totals", &totals)
            .number("is_scanned", is_scanned)
            .run_groups(groups)?;
    }
    Ok(())
}

fn scan_counts(
    gpu: &Gpu,
    counts: &View,
    totals: &View,
    count_type: &'static str,
    needed: Option<&View>,
    pass: usize,
) -> Result<()> {
    let spans = counts.size() / totals.size();
    gpu.kernel(&SCAN, counts.size())
        .sums_in(count_type)
        .define("DIGITS", DIGITS)
        .define("COLUMNS", SCANNED_DIGITS)
        .pointer("counts", counts)
        .pointer("totals", totals)
        .list("needed", needed)
        .number("pass", pass)
        .number("spans", spans)
        .number("part_len", spans.div_ceil(gpu.group_size / SCANNED_DIGITS))
        .run_groups(totals.size() / SCANNED_DIGITS)
}
