//! Shares a gather or scatter among the threads, and chooses its loop order.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::{Simd, SimdBase, SimdMask};
use raddle_core::{Input, Result, View};

use super::pass::{Pass, RowKernel};
use crate::elementwise::{copy, copy_walk};
use crate::runtime::simd::with_simd;
use crate::runtime::{LINE, Ptr, Scratch, memory, pool};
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
const CACHED_BYTES: usize = 512 << 10;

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

/// Whether two selected rows may be written at once.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Any,
    /// A row may repeat, and its writes must keep their order.
    Sequential,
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
        for axis in 0..axes.start {
            outer.push(shape[axis], pair(axis, axis));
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

    /// Whether [`copy_huge_rows`](Self::copy_huge_rows) is the better way to copy.
    pub fn has_huge_rows(&self) -> bool {
        self.row_bytes() >= HUGE_ROW
    }

    /// Copies the rows one by one, each on all threads. False means an index was out of bounds.
    ///
    /// # Safety
    /// The locator must be for the picked axes, and both arrays must have one dtype.
    pub unsafe fn copy_huge_rows(&self, locator: &dyn Locator, writes: bool) -> bool {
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
        order: Order,
    ) -> Result<bool> {
        let job = Job { transfer: self, locator, kernel, failed: AtomicBool::new(false) };
        let (count, cost) = (locator.count(), self.row_cost().saturating_mul(self.outer.size()));
        if self.outer.size() >= MANY {
            job.share_outer_positions()?;
        } else if order == Order::Any {
            pool::for_ranges(count, cost, |rows| job.run_rows(rows, None));
        } else {
            match self.owners(count.saturating_mul(cost)) {
                1 => job.run_rows(0..count, None),
                owners => pool::run(owners, &|number| {
                    job.run_rows(0..count, Some(Owner::new(number, owners, self.least_stride)));
                }),
            }
        }
        Ok(!job.failed.into_inner())
    }

    /// How many threads should split the target. Each of them reads all the indices, which only
    /// pays when moving a row costs a good deal more than finding it.
    fn owners(&self, cost: usize) -> usize {
        let row_bytes = self.row_bytes() * self.outer.size();
        let worth = if self.is_cached() { row_bytes / 16 } else { 4 + row_bytes / 16 };
        if cost < pool::PARALLEL_BYTES { 1 } else { 1 << num_threads().min(worth).max(1).ilog2() }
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

    /// Moves `rows` at every outer position; with an owner, only those that are its own.
    fn run_rows(&self, rows: Range<usize>, owner: Option<Owner>) {
        let (mut offsets, mut places) =
            (Scratch::<{ 8 * BLOCK + 64 }>::new(), Scratch::<{ 8 * BLOCK + 64 }>::new());
        let mut first = rows.start;
        while first < rows.end {
            let block = first..rows.end.min(first + BLOCK);
            first = block.end;
            let mut pass = self.pass(offsets.ptr(), &block);
            // SAFETY: rows in range, and room for their offsets.
            if !unsafe { self.locator.locate(block, pass.offsets) } {
                return self.failed.store(true, Relaxed);
            }
            if let Some(owner) = owner {
                let (offsets, rows, places) = (pass.offsets, pass.rows, places.ptr());
                // SAFETY: both blocks have a vector of room past the rows.
                pass.rows =
                    with_simd!(|simd| unsafe { owner.keep_own(simd, offsets, rows, places) });
                pass.places = Some(places);
            }
            for position in 0..self.transfer.outer.size() {
                self.run_slabs(&shifted(&pass, self.transfer.outer.offsets(position)));
            }
        }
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

/// One thread's share of a scatter's target: stripes, so that clustered indices are shared too.
#[derive(Clone, Copy)]
struct Owner {
    mask: u64,
    stripe: u64,
}

impl Owner {
    /// Stripes narrower than this would make neighbouring threads fight over cache lines.
    const STRIPE_BYTES: usize = 4 << 10;

    fn new(number: usize, owners: usize, row_stride: usize) -> Self {
        let shift = row_stride.clamp(Self::STRIPE_BYTES, 1 << 40).ilog2();
        Self { mask: (owners as u64 - 1) << shift, stripe: (number as u64) << shift }
    }

    /// Keeps the offsets in this share, writes where each stood to `places`, and counts them.
    #[inline(always)]
    unsafe fn keep_own<S: Simd>(self, simd: S, offsets: Ptr, rows: usize, places: Ptr) -> usize {
        let lanes = S::u64s::LEN;
        let mut numbers = S::u64s::from_fn(simd, |lane| lane as u64);
        let mut kept = 0;
        for vector in 0..rows / lanes {
            // SAFETY: `kept` never passes the vector being read, so all of it is among the rows.
            unsafe {
                let found: S::u64s = offsets.nth::<u64>(vector * lanes).load(simd);
                let own = (found & self.mask).simd_eq(self.stripe);
                offsets.nth::<u64>(kept).store(found.compress(own));
                places.nth::<u64>(kept).store(numbers.compress(own));
                kept += own.to_bitmask().count_ones() as usize;
            }
            numbers += lanes as u64;
        }
        for row in rows - rows % lanes..rows {
            // SAFETY: `kept` is at most `row`.
            unsafe {
                let found: u64 = offsets.read(row);
                offsets.set(kept, found);
                places.set(kept, row);
                kept += usize::from(found & self.mask == self.stripe);
            }
        }
        kept
    }
}
