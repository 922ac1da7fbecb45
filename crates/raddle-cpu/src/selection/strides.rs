//! The strides of a gather or scatter of any kind.

use std::ops::Range;

use raddle_core::{Input, Layout, Result, View};

use super::blocked::{Job, MANY};
use super::row_block::RowKernel;
use crate::Cpu;
use crate::copy::copy_walk;
use crate::map::copy;
use crate::runtime::{LINE, Ptr};
use crate::walk::{Axis, Walk};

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
    pub indexed: Ptr,
    pub plain: Ptr,
    pub size: usize,
    pub outer: Walk<2>,
    /// The plain array's stride from one selected row to the next.
    pub step: isize,
    /// The least stride of the picked axes, and the offsets that they can reach.
    pub least_stride: usize,
    pub reach: Range<isize>,
    /// A row is `slabs` times `runs` runs of `run_len` elements.
    pub slabs: Walk<2>,
    pub runs: Axis<2>,
    pub run_len: usize,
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

    /// Transposed room for `plain`, if its rows are all over a large transposed matrix. Each of the
    /// matrix's columns can then stay in the cache while it is read or written.
    pub fn by_columns(&self, plain: &View) -> Result<Option<View>> {
        let (&[rows, width], &[row, column]) = (self.shape, self.indexed.strides()) else {
            return Ok(None);
        };
        let column_bytes = self.indexed.shape()[0] * row.unsigned_abs();
        let repays = self.axes == (0..1)
            && row.unsigned_abs() < column.unsigned_abs()
            && plain.shape() == self.shape
            && plain.is_c_contiguous()
            && width >= MANY
            && rows.saturating_mul(LINE) >= column_bytes
            && width.saturating_mul(column_bytes) > 4 * CACHED_BYTES;
        if !repays {
            return Ok(None);
        }
        let layout = Layout::packed(self.shape, plain.dtype().size(), 0..2);
        View::allocate(&Cpu, self.shape, plain.dtype())?.with_layout(layout).map(Some)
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

    pub fn row_bytes(&self) -> usize {
        self.slabs.size() * self.runs.len * self.run_len * self.size
    }

    pub fn is_cached(&self) -> bool {
        self.reach.len() <= CACHED_BYTES
    }

    /// Whether runs lie further apart than rows do, as in a transposed array.
    pub fn is_crosswise(&self) -> bool {
        self.runs.strides[0].unsigned_abs() > self.least_stride
    }

    /// The cost of one row, as bytes of traffic: even a short one brings in a whole cache line.
    pub fn row_cost(&self) -> usize {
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
        mut self,
        locator: &dyn Locator,
        kernel: &dyn RowKernel,
        motion: Motion,
    ) -> Result<bool> {
        if self.row_bytes() >= HUGE_ROW && motion != Motion::Combine {
            // SAFETY: the caller's promise; only combining mixes dtypes.
            return Ok(unsafe { self.copy_huge_rows(locator, motion != Motion::Read) });
        }
        // If both sides are transposed, each column is a transfer of its own.
        if self.is_crosswise()
            && self.runs.strides[1].unsigned_abs() > self.step.unsigned_abs()
            && self.runs.len >= MANY
            && locator.count() >= MANY
        {
            let Axis { len, strides } = std::mem::replace(&mut self.runs, Axis::UNIT);
            self.outer.push(len, strides);
        }
        // SAFETY: the caller's promise.
        unsafe { Job::run(&self, locator, kernel, motion) }
    }
}
