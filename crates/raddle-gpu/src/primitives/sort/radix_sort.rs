//! A stable radix sort of long rows, with up to eight bits in each pass. A pass is `radix_count.c`,
//! then `radix_scan.c` if a row has many spans, and then `radix_scatter.c`. `radix_plan.h` says how
//! the device skips passes.

use raddle_core::{DType, Device, Result, View};

use super::RowSort;
use crate::primitives::lists::{list_dtype, slice};
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, LaunchBuilder, kernel_source};

static COUNT: KernelSource = kernel_source!(
    "sort" / "radix_count",
    "prelude/dtypes.h",
    "sort/keys.h",
    "sort/radix_plan.h",
    "sort/radix_pass.h"
);
static SCAN: KernelSource = kernel_source!("sort" / "radix_scan", "sort/radix_plan.h");
static SCATTER: KernelSource = kernel_source!(
    "sort" / "radix_scatter",
    "prelude/dtypes.h",
    "prelude/group_sum.h",
    "matching_lanes.h",
    "sort/keys.h",
    "sort/radix_plan.h",
    "sort/radix_pass.h"
);
static FINISH: KernelSource = kernel_source!(
    "sort" / "radix_finish",
    "prelude/dtypes.h",
    "sort/keys.h",
    "sort/radix_plan.h",
    "sort/radix_pass.h"
);

const DIGIT_BITS: usize = 8;
const DIGITS: usize = 1 << DIGIT_BITS;
/// The number of digits that a group of `radix_scan.c` takes.
const SCANNED_DIGITS: usize = 8;
/// A group sums the counts of this many spans in less time than a launch would take.
const MAX_UNSCANNED_SPANS: usize = 16;
/// `radix_count.c` counts a span's earlier tiles in 16 bits.
const MAX_SPAN_LEN: usize = 1 << 16;
/// The last number of a survey in `radix_plan.h`.
const REPEATED_PASSES: usize = 3;
/// A partial sort doubles the launches. That pays from this many times the size at which kernels
/// are specialized.
const PARTIAL_SORT_FACTOR: usize = 8;
/// The keys and the bytes of a tile for each work-item. With more, `radix_scatter.c` would spill
/// registers.
const MOST_KEYS: usize = 32;
const LARGE_TILE_BYTES: usize = 150;
const SMALL_TILE_BYTES: usize = 64;
/// The number of keys for each work-item of `radix_finish.c`.
const FINISHED_KEYS: usize = 4;

/// How each row is divided among groups.
struct Tiling {
    /// The number of keys in a tile, for each work-item.
    keys: usize,
    /// The numbers of tiles and of spans in a row.
    tiles: usize,
    spans: usize,
    span_tiles: usize,
}

impl Tiling {
    fn new(gpu: &Gpu, sort: &RowSort<'_>, carried_bytes: usize) -> Self {
        let (key_bytes, count_bytes) = (sort.values.dtype().size(), list_dtype(sort.len).size());
        // The counters, shifts and scratch of `radix_scatter.c`, rounded up.
        let other_bytes = (19 + 2 * count_bytes) * gpu.group_size + DIGITS * count_bytes;
        let room = gpu.profile.shared_memory.saturating_sub(other_bytes) / gpu.group_size;
        // The tile holds the keys and then what they carry, beside a byte for each digit.
        let (word_bytes, digit_bytes) =
            (key_bytes.max(carried_bytes), usize::from(carried_bytes > 0));
        // Long runs of each digit make the stores cheaper, but need many registers, and OpenCL's
        // kernel cannot keep its keys in registers.
        let most = match gpu.device {
            Device::Cuda(_) if gpu.specializes(sort.values.size()) => {
                MOST_KEYS.min(LARGE_TILE_BYTES / (word_bytes.max(4) + digit_bytes))
            }
            _ => SMALL_TILE_BYTES / word_bytes.max(4),
        };
        // The kernel takes keys in pairs.
        let keys = (room / (word_bytes + digit_bytes)).clamp(2, most) / 2 * 2;
        let tile = keys * gpu.group_size;
        let tiles = sort.len.div_ceil(tile);
        let wanted = (2 * gpu.profile.busy_groups / (sort.values.size() / sort.len)).max(1);
        let span_tiles = tiles.div_ceil(wanted).min(MAX_SPAN_LEN / tile);
        Self { keys, tiles, spans: tiles.div_ceil(span_tiles), span_tiles }
    }
}

/// A `PassChoice` of `radix_plan.h`.
#[derive(Clone, Copy)]
struct Pass<'a> {
    survey: Option<&'a View>,
    may_be_partial: bool,
    number: usize,
}

/// A series of all the passes.
#[derive(Clone, Copy, PartialEq)]
enum Round {
    Plain,
    /// The first pass fills in the survey.
    Surveying,
    /// The passes follow a partial sort. They rarely run, and few groups skip them fastest.
    Repeated,
}

/// A sort and its scratch memory. The kernels' comments explain the fields.
struct RadixSort<'a> {
    gpu: &'a Gpu,
    sort: &'a RowSort<'a>,
    payload: Option<&'a View>,
    bits: usize,
    passes: usize,
    rows: usize,
    tiling: Tiling,
    buffers: [View; 2],
    /// Until the last pass, the carried numbers move between this and the memory of the order.
    spare_order: Option<View>,
    counts: View,
    tile_counts: View,
    totals: View,
}

pub fn radix_sort(gpu: &Gpu, sort: &RowSort<'_>, payload: Option<&View>) -> Result<()> {
    let radix = RadixSort::new(gpu, sort, payload)?;
    // If the range of the keys is unknown, the first pass surveys them.
    if sort.bits.is_some() || radix.passes == 1 {
        let first = Pass { survey: sort.needed_passes, may_be_partial: false, number: 0 };
        return radix.run_passes(first, Round::Plain);
    }
    let survey = gpu.zeros(REPEATED_PASSES + 1, DType::UInt32)?;
    let may_be_partial =
        radix.passes == 8 && gpu.specializes(sort.values.size() / PARTIAL_SORT_FACTOR);
    let first = Pass { survey: Some(&survey), may_be_partial, number: 0 };
    radix.run_passes(first, Round::Surveying)?;
    if may_be_partial {
        radix.finish(first)?;
        let repeated = slice(&survey, REPEATED_PASSES..REPEATED_PASSES + 1)?;
        radix.run_passes(
            Pass { survey: Some(&repeated), may_be_partial: false, ..first },
            Round::Repeated,
        )?;
    }
    Ok(())
}

impl<'a> RadixSort<'a> {
    fn new(gpu: &'a Gpu, sort: &'a RowSort<'a>, payload: Option<&'a View>) -> Result<Self> {
        let (size, dtype, count_dtype) =
            (sort.values.size(), sort.values.dtype(), list_dtype(sort.len));
        let bits = sort.bits.unwrap_or(8 * dtype.size());
        let (passes, rows) = (bits.div_ceil(DIGIT_BITS), size / sort.len);
        let carried = payload.map_or(count_dtype, View::dtype);
        assert!(sort.order.is_none_or(|order| order.dtype().size() >= carried.size()));
        let tiling = Tiling::new(gpu, sort, sort.order.map_or(0, |_| carried.size()));
        let scratch = |is_used: bool, len, dtype| gpu.vector(if is_used { len } else { 1 }, dtype);
        let sorted = sort
            .sorted
            .map_or_else(|| scratch(passes > 2, size, dtype), |view| Ok(view.clone()))?;
        Ok(Self {
            buffers: [sorted, scratch(passes > 1, size, dtype)?],
            spare_order: sort.order.map(|_| scratch(passes > 1, size, carried)).transpose()?,
            counts: gpu.vector(rows * tiling.spans * DIGITS, count_dtype)?,
            tile_counts: scratch(
                tiling.span_tiles > 1,
                rows * tiling.tiles * DIGITS,
                DType::UInt16,
            )?,
            totals: scratch(tiling.spans > MAX_UNSCANNED_SPANS, rows * DIGITS, count_dtype)?,
            gpu,
            sort,
            payload,
            bits,
            passes,
            rows,
            tiling,
        })
    }

    fn run_passes(&self, first: Pass<'_>, round: Round) -> Result<()> {
        let is_scanned = self.tiling.spans > MAX_UNSCANNED_SPANS;
        let tile_count = self.rows * self.tiling.tiles;
        let groups = match round {
            Round::Repeated => tile_count.min(self.gpu.profile.busy_groups),
            _ => tile_count,
        };
        for pass in (0..self.passes).map(|number| Pass { number, ..first }) {
            self.start_launch(&COUNT, pass)
                .specialize("surveys", round == Round::Surveying && pass.number == 0)
                .run_groups(self.rows * self.tiling.spans)?;
            if is_scanned {
                self.scan_counts(pass)?;
            }
            self.start_move(&SCATTER, pass)
                .pointer("payload", self.payload)
                .specialize("has_payload", self.payload.is_some())
                .pointer("totals", &self.totals)
                .specialize("is_scanned", is_scanned)
                .number("tile_count", tile_count)
                .specialize("takes_many_tiles", round == Round::Repeated)
                .run_groups(groups)?;
        }
        Ok(())
    }

    fn scan_counts(&self, pass: Pass<'_>) -> Result<()> {
        let (spans, mut launch) = (self.tiling.spans, self.gpu.kernel(&SCAN, self.counts.size()));
        self.add_choice(&mut launch, "choice", pass)
            .sums_in(self.count_type())
            .define("COLUMNS", SCANNED_DIGITS)
            .pointer("counts", &self.counts)
            .pointer("totals", &self.totals)
            .number("spans", spans)
            .number("part_len", spans.div_ceil(self.gpu.group_size / SCANNED_DIGITS))
            .run_groups(self.totals.size() / SCANNED_DIGITS)
    }

    fn finish(&self, pass: Pass<'_>) -> Result<()> {
        let row_tiles = self.sort.len.div_ceil(FINISHED_KEYS * self.gpu.group_size);
        self.start_move(&FINISH, pass)
            .items(FINISHED_KEYS)
            .number("tile_count", self.rows * row_tiles)
            .divisor("row_tiles", row_tiles)
            .run_groups((self.rows * row_tiles).min(4 * self.gpu.profile.busy_groups))
    }

    fn count_type(&self) -> &'static str {
        if self.counts.dtype() == DType::UInt32 { "u32" } else { "u64" }
    }

    fn add_choice<'l>(
        &self,
        launch: &'l mut LaunchBuilder<'a>,
        name: &'static str,
        pass: Pass<'_>,
    ) -> &'l mut LaunchBuilder<'a> {
        launch.nested("PassChoice", name, |choice| {
            choice
                .list("", pass.survey)
                .specialize("", pass.may_be_partial)
                .number("", pass.number)
                .number("", self.passes)
        })
    }

    /// Starts the launch of a kernel that uses `radix_pass.h`.
    fn start_launch(&self, source: &'static KernelSource, pass: Pass<'_>) -> LaunchBuilder<'a> {
        let (sort, dtype) = (self.sort, self.sort.values.dtype());
        let mut launch = self.gpu.kernel(source, sort.values.size());
        launch.define("KEY_BYTES", dtype.size()).define("KEYS", self.tiling.keys);
        launch.sums_in(self.count_type());
        launch.pointer("counts", &self.counts).pointer("tile_counts", &self.tile_counts);
        launch.nested("RadixPass", "pass", |launch| {
            launch
                .key_order("", dtype, sort.descending, sort.order.is_some())
                .pointer("", sort.values)
                .array("", "", 2, |launch, nth| _ = launch.pointer("", &self.buffers[nth]));
            self.add_choice(launch, "", pass)
                // Digits of equal width give the longest runs of adjacent stores.
                .number("", self.bits.div_ceil(self.passes))
                .number("", sort.len)
                .divisor("", self.tiling.spans)
                .divisor("", self.tiling.tiles)
                .divisor("", self.tiling.span_tiles)
        });
        launch
    }

    /// Starts the launch of a kernel that moves the keys, and what they carry.
    fn start_move(&self, source: &'static KernelSource, pass: Pass<'_>) -> LaunchBuilder<'a> {
        let orders = [self.sort.order, self.spare_order.as_ref()];
        let [order_bytes, carried_bytes] =
            orders.map(|view| view.map_or(0, |view| view.dtype().size()));
        let mut launch = self.start_launch(source, pass);
        launch
            .define("CARRIED_BYTES", carried_bytes)
            .array("GLOBAL char*", "orders", 2, |launch, nth| _ = launch.pointer("", orders[nth]))
            .specialize("order_bytes", order_bytes)
            .specialize("writes_keys", self.sort.sorted.is_some());
        launch
    }
}
