//! Shares a gather or scatter among the threads, and chooses its loop order.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::{Input, Result, View};

use super::buckets::{self, Buckets};
use super::pass::{Pass, RowKernel};
use crate::elementwise::{copy, copy_walk};

use crate::runtime::{HeapScratch, LINE, Ptr, memory, pool};
use crate::walk::{Axis, Walk};
use crate::{Cpu, num_threads};

/// Rows located at a time.
const BLOCK: usize = 1024;
/// Rows located at a time when many outer positions reuse their offsets.
const SHARED_BLOCK: usize = 128 << 10;
/// Outer positions from which that reuse pays, and rows below which they make the longer loop.
const MANY: usize = 16;
/// A row this large is a copy worth all the threads by itself.
const HUGE_ROW: usize = 1 << 20;
/// Indexing into less than this stays in a core's own cache.
pub const CACHED_BYTES: usize = 512 << 10;
/// Indexing into more than this misses every cache, and the address translations too.
pub const FAR_BYTES: usize = 16 << 20;

/// Finds the selected rows.
pub trait Locator: Sync {
    /// The number of rows.
    fn count(&self) -> usize;

    /// Writes the `isize` offsets of `rows` to `out`. If it returns false, an index was out of
    /// bounds and they must not be used.
    ///
    /// # Safety
    /// `rows` must end by [`count`](Self::count), and `out` must have room for them.
    unsafe fn locate(&self, rows: Range<usize>, out: Ptr) -> bool;
}

/// What a transfer does.
#[derive(Clone, Copy, PartialEq)]
pub enum Motion {
    Read,
    /// Writes to rows that are all different.
    WriteDistinct,
    /// Writes to rows that may repeat, and so must keep their order.
    Write,
    /// As `Write`, but not a plain copy.
    Combine,
}

/// The strides of a transfer. Pairs are for the indexed array, then the plain one.
pub struct Transfer {
    indexed: Ptr,
    plain: Ptr,
    size: usize,
    outer: Walk<2>,
    /// The plain array's stride from one selected row to the next.
    step: isize,
    /// The least stride of the picked axes, and the offsets that they can reach.
    least_stride: usize,
    reach: Range<isize>,
    /// A row is `slabs` times `runs` runs of `run_len` elements.
    slabs: Walk<2>,
    runs: Axis<2>,
    run_len: usize,
}

/// Where the picked axes are: in the indexed array, and in the shape of the selection.
pub struct Picked<'a> {
    pub indexed: &'a View,
    pub axes: Range<usize>,
    pub shape: &'a [usize],
}

impl Picked<'_> {
    /// The axes of `shape` that take the place of the picked ones.
    fn replacement(&self) -> Range<usize> {
        self.axes.start..self.shape.len() - (self.indexed.ndim() - self.axes.end)
    }

    /// A copy of `values` that a transfer can use, if `values` itself would be slow or impossible:
    /// it must have one stride from row to row, and is best with whole rows.
    pub fn rearrange(&self, values: &View) -> Result<Option<View>> {
        let rows = self.replacement();
        let walk = |axes| Walk::over(self.shape, axes, [values.layout()]);
        let is_still = |axes| walk(axes).axes().iter().all(|axis| axis.strides == [0]);
        let inner = rows.end..self.shape.len();
        let row_bytes = walk(inner.clone()).size() * values.dtype().size();
        let first = if walk(rows.clone()).axes().len() > 1 {
            if is_still(0..rows.start) { rows.start } else { 0 }
        } else if is_still(0..rows.end)
            && walk(inner).fastest().strides == [0]
            && (values.dtype().size() + 1..HUGE_ROW).contains(&row_bytes)
        {
            rows.end
        } else {
            return Ok(None);
        };
        let stretched = values.layout().broadcast_to(self.shape)?;
        let source = values.with_layout(stretched.with_axes(first..self.shape.len()))?;
        let packed = View::allocate(&Cpu, source.shape(), source.dtype())?;
        copy(Input::View(&source), &packed);
        Ok(Some(packed))
    }
}

impl Transfer {
    /// `plain` must broadcast to the selection, which is not empty, with one stride between rows.
    #[inline]
    pub fn new(picked: &Picked<'_>, plain: &View) -> Self {
        let Picked { indexed, ref axes, shape } = *picked;
        let rows = picked.replacement();
        assert!(plain.layout().broadcasts_to(shape), "shapes disagree");
        let pair = |own: usize, selected: usize| {
            [indexed.strides()[own], plain.layout().broadcast_stride(selected, shape.len())]
        };
        let (mut outer, mut slabs) = (Walk::default(), Walk::default());
        for (axis, &len) in shape[..axes.start].iter().enumerate() {
            outer.push(len, pair(axis, axis));
        }
        for (own, selected) in (axes.end..).zip(rows.end..shape.len()) {
            slabs.push(shape[selected], pair(own, selected));
        }
        let steps = Walk::over(shape, rows, [plain.layout()]);
        assert!(steps.axes().len() <= 1, "the plain rows are not evenly spaced");

        let (mut least_stride, mut reach) = (usize::MAX, 0..0);
        for (len, stride) in indexed.layout().axes().take(axes.end).skip(axes.start) {
            if len > 1 {
                let far = (len - 1) as isize * stride;
                least_stride = least_stride.min(stride.unsigned_abs());
                reach = reach.start + far.min(0)..reach.end + far.max(0);
            }
        }
        let sizes = [indexed.dtype().size() as isize, plain.dtype().size() as isize];
        let run_len = if slabs.fastest().strides == sizes { slabs.pop().len } else { 1 };
        Self {
            indexed: Ptr::first(indexed),
            plain: Ptr::first(plain),
            size: indexed.dtype().size(),
            outer,
            step: steps.fastest().strides[0],
            least_stride,
            reach,
            runs: slabs.pop(),
            slabs,
            run_len,
        }
    }

    fn row_bytes(&self) -> usize {
        self.slabs.size() * self.runs.len * self.run_len * self.size
    }

    fn is_cached(&self) -> bool {
        self.reach.len() <= CACHED_BYTES
    }

    /// The cost of one row, as bytes of traffic: even a short one brings in a whole cache line.
    fn row_cost(&self) -> usize {
        2 * self.row_bytes() + if self.is_cached() { 16 } else { LINE }
    }

    /// Copies the rows one by one, each on all threads. False means an index was out of bounds.
    ///
    /// # Safety
    /// The locator must be for the picked axes, and both arrays must have one dtype.
    unsafe fn copy_huge_rows(&self, locator: &dyn Locator, writes: bool) -> bool {
        let towards =
            |[indexed, plain]: [isize; 2]| if writes { [indexed, plain] } else { [plain, indexed] };
        let mut walk = Walk::default();
        for axis in self.outer.axes().iter().chain(self.slabs.axes()).chain([&self.runs]) {
            walk.push(axis.len, towards(axis.strides));
        }
        walk.push(self.run_len, [self.size as isize; 2]);
        (0..locator.count()).all(|row| {
            let mut offset = [0_isize];
            // SAFETY: one row in range, and room for its offset.
            let found = unsafe { locator.locate(row..row + 1, Ptr::to_mut(&mut offset)) };
            let (indexed, plain) =
                (self.indexed.offset(offset[0]), self.plain.step(row, self.step));
            let (to, from) = if writes { (indexed, plain) } else { (plain, indexed) };
            if found {
                // SAFETY: the walk covers one located row, at every outer position.
                unsafe { copy_walk(self.size, walk.clone(), to, from) };
            }
            found
        })
    }

    /// Runs `kernel` on every row. False means an index was out of bounds.
    ///
    /// # Safety
    /// The locator must be for the picked axes, and the kernel for the dtypes of the two arrays.
    #[inline]
    pub unsafe fn run(
        &self,
        locator: &dyn Locator,
        kernel: &dyn RowKernel,
        motion: Motion,
    ) -> Result<bool> {
        if self.row_bytes() >= HUGE_ROW && motion != Motion::Combine {
            // SAFETY: the caller's promise; only combining mixes dtypes.
            return Ok(unsafe { self.copy_huge_rows(locator, motion != Motion::Read) });
        }
        let job = Job { transfer: self, locator, kernel, failed: AtomicBool::new(false) };
        let (count, cost) = (locator.count(), self.row_cost().saturating_mul(self.outer.size()));
        if self.outer.size() >= MANY {
            job.share_outer_positions()?;
        } else if matches!(motion, Motion::Read | Motion::WriteDistinct) {
            pool::for_ranges(count, cost, |rows| job.run_rows(rows));
        } else if self.repays_sorting() && count.saturating_mul(cost) >= pool::PARALLEL_BYTES {
            job.share_target()?;
        } else {
            job.run_rows(0..count);
        }
        Ok(!job.failed.into_inner())
    }

    /// Whether moving a row costs so much more than sorting it that threads should split the target.
    fn repays_sorting(&self) -> bool {
        let row_bytes = self.row_bytes() * self.outer.size();
        // With only two, each one's hardware prefetcher pulls in most of the other's short rows too.
        let wide = if num_threads() > 2 { LINE } else { 16 * LINE };
        num_threads() > 1 && (row_bytes >= wide || self.reach.len() > FAR_BYTES)
    }
}

/// A transfer under way. It is built only by [`Transfer::run`], whose conditions it relies on.
struct Job<'a> {
    transfer: &'a Transfer,
    locator: &'a dyn Locator,
    kernel: &'a dyn RowKernel,
    failed: AtomicBool,
}

impl Job<'_> {
    fn pass(&self, offsets: Ptr, rows: &Range<usize>) -> Pass {
        let transfer = self.transfer;
        Pass {
            indexed: transfer.indexed,
            offsets,
            rows: rows.len(),
            plain: transfer.plain.step(rows.start, transfer.step),
            step: transfer.step,
            places: None,
            runs: transfer.runs,
            run_len: transfer.run_len,
            prefetches: !transfer.is_cached(),
        }
    }

    /// Moves `rows` at every outer position.
    fn run_rows(&self, rows: Range<usize>) {
        let mut offsets = HeapScratch::<{ 8 * BLOCK }>::new();
        let mut first = rows.start;
        while first < rows.end {
            let block = first..rows.end.min(first + BLOCK);
            first = block.end;
            let pass = self.pass(offsets.ptr(), &block);
            // SAFETY: rows in range, and room for their offsets.
            if !unsafe { self.locator.locate(block, pass.offsets) } {
                return self.failed.store(true, Relaxed);
            }
            self.run_everywhere(&pass);
        }
    }

    fn run_everywhere(&self, pass: &Pass) {
        for position in 0..self.transfer.outer.size() {
            self.run_slabs(&shifted(pass, self.transfer.outer.offsets(position)));
        }
    }

    /// Gives each thread parts of the target, so that repeated rows keep their order.
    fn share_target(&self) -> Result<()> {
        let (transfer, count) = (self.transfer, self.locator.count());
        let buckets = Buckets::new(count, transfer.reach.len(), transfer.least_stride)?;
        for first in (0..count).step_by(buckets::BLOCK * buckets::BLOCKS) {
            let blocks = (count - first).div_ceil(buckets::BLOCK).min(buckets::BLOCKS);
            pool::run(blocks, &|nth| {
                let start = first + nth * buckets::BLOCK;
                // SAFETY: rows in range, and a block for each task.
                if !unsafe {
                    buckets.sort(nth, self.locator, start..count.min(start + buckets::BLOCK))
                } {
                    self.failed.store(true, Relaxed);
                }
            });
            if self.failed.load(Relaxed) {
                break;
            }
            pool::run(buckets.count, &|bucket| {
                for nth in 0..blocks {
                    // SAFETY: all of these blocks are sorted.
                    let (offsets, places, rows) = unsafe { buckets.rows(nth, bucket) };
                    self.run_everywhere(&Pass {
                        places: Some(places),
                        prefetches: true,
                        ..self.pass(offsets, &(0..rows))
                    });
                }
            });
        }
        Ok(())
    }

    /// Locates the rows once, and gives each thread outer positions of its own.
    fn share_outer_positions(&self) -> Result<()> {
        let (transfer, count) = (self.transfer, self.locator.count());
        let offsets = memory::allocate(8 * count.min(SHARED_BLOCK), false)?;
        for first in (0..count).step_by(SHARED_BLOCK) {
            let block = first..count.min(first + SHARED_BLOCK);
            let pass = self.pass(Ptr::start(&offsets), &block);
            // SAFETY: rows in range, and room for their offsets.
            if !unsafe { self.locator.locate(block, pass.offsets) } {
                self.failed.store(true, Relaxed);
                break;
            }
            pool::for_ranges(transfer.outer.size(), pass.rows * transfer.row_cost(), |positions| {
                for run in transfer.outer.runs(positions) {
                    let along = Axis { len: run.len, ..transfer.outer.fastest() };
                    self.run_outer(&shifted(&pass, run.offsets), along);
                }
            });
        }
        Ok(())
    }

    /// Repeats a pass along an outer axis.
    fn run_outer(&self, pass: &Pass, along: Axis<2>) {
        let transfer = self.transfer;
        let at = |position: usize| shifted(pass, along.strides.map(|s| s * position as isize));
        if pass.rows < MANY && transfer.runs.len == 1 && transfer.row_bytes() <= LINE {
            const TILE: usize = 128;
            for first in (0..along.len).step_by(TILE) {
                let runs = Axis { len: TILE.min(along.len - first), ..along };
                // SAFETY: located rows, at outer positions in range.
                unsafe { self.kernel.run(&Pass { runs, ..at(first) }) };
            }
            return;
        }
        // The hardware cannot foresee a line that is read in random order. Fetch the next
        // position's lines in step with this one's rows, if most of them will be wanted.
        const SLICE: usize = 128;
        let span = transfer.reach.len() + transfer.row_bytes();
        let fetches_next = transfer.is_cached() && span > 4 * LINE && pass.rows * LINE >= span;
        let slice = if fetches_next { SLICE } else { pass.rows };
        let share = span.div_ceil(pass.rows.div_ceil(slice));
        for position in 0..along.len {
            let (mut part, mut next) =
                (at(position), at(position + 1).indexed.offset(transfer.reach.start));
            for first in (0..pass.rows).step_by(slice) {
                if fetches_next {
                    next.prefetch_range(share);
                    next = next.add(share);
                }
                part.rows = slice.min(pass.rows - first);
                self.run_slabs(&part);
                part.offsets = part.offsets.nth::<isize>(slice);
                part.plain = part.plain.step(slice, part.step);
            }
        }
    }

    /// Runs a pass of located rows over the whole of each row.
    #[inline]
    fn run_slabs(&self, pass: &Pass) {
        let Transfer { slabs, runs, least_stride, run_len, size, .. } = self.transfer;
        // When runs lie further apart than rows do, as in a transposed array, a few runs of every
        // row share more cache lines than all runs of one row.
        let is_crosswise = runs.strides[0].unsigned_abs() > *least_stride;
        let tile = if is_crosswise { (LINE / (run_len * size)).max(4) } else { runs.len };
        for slab in 0..slabs.size() {
            let mut first = 0;
            while first < runs.len {
                let mut offsets = slabs.offsets(slab);
                runs.advance(&mut offsets, first);
                let runs = Axis { len: tile.min(runs.len - first), ..*runs };
                // SAFETY: part of each located row.
                unsafe { self.kernel.run(&Pass { runs, ..shifted(pass, offsets) }) };
                first += tile;
            }
        }
    }
}

#[inline(always)]
fn shifted(pass: &Pass, [indexed, plain]: [isize; 2]) -> Pass {
    Pass { indexed: pass.indexed.offset(indexed), plain: pass.plain.offset(plain), ..*pass }
}
