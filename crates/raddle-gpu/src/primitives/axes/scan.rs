//! Running sums and products along an axis. The axis is cut into blocks, which are scanned as
//! segments. Then the blocks' totals are scanned, and each is combined with the block after it.

use raddle_core::{Boundaries, DType, Fold, Input, Item, Layout, Result, Scan, View};

use crate::primitives::elementwise::{copy, map};
use crate::primitives::segments::{plan_segments, segment_scan};
use crate::runtime::Gpu;

pub fn scan(gpu: &Gpu, job: &Scan<'_>, out: &View) -> Result<()> {
    let Scan { values, fold, block } = *job;
    let &[outer, len, width] = out.shape() else { panic!("a scan is planned on three axes") };
    scan_blocks(gpu, fold, values, block, out)?;
    let carried = len.div_ceil(block) - 1;
    if carried == 0 {
        return Ok(());
    }

    // A 4-d view of the first `rows` rows of each of `count` blocks, starting at row `first`.
    let blocks_of = |view: &View, first: usize, [count, rows]: [usize; 2]| {
        let &[outer_stride, row_stride, column_stride] = view.strides() else {
            unreachable!("the view has three axes")
        };
        let axes = [
            (outer, outer_stride),
            (count, block as isize * row_stride),
            (rows, row_stride),
            (width, column_stride),
        ];
        view.with_layout(Layout::from_axes(
            axes,
            view.layout().offset() + first as isize * row_stride,
        ))
    };
    let ends = blocks_of(out, block - 1, [carried, 1])?;
    let ends = ends.with_layout(ends.layout().with_axes([0, 1, 3]))?;
    let carries = View::allocate(gpu.as_static(), ends.shape(), out.dtype())?;
    scan_blocks(gpu, fold, &ends, carried, &carries)?;

    let op = fold.op();
    for (first, count, rows) in [(1, carried - 1, block), (carried, 1, len - carried * block)] {
        let part = blocks_of(out, first * block, [count, rows])?;
        let &[outer_stride, row_stride, column_stride] = carries.strides() else {
            unreachable!("the view has three axes")
        };
        let axes = [(outer, outer_stride), (count, row_stride), (1, 0), (width, column_stride)];
        let carry =
            carries.with_layout(Layout::from_axes(axes, (first - 1) as isize * row_stride))?;
        map(gpu, op, out.dtype(), &[Input::View(&part), Input::View(&carry)], &part)?;
    }
    Ok(())
}

/// Writes running totals that restart at each block.
fn scan_blocks(gpu: &Gpu, fold: Fold, values: &View, block: usize, out: &View) -> Result<()> {
    let (outer, len, width) = (out.shape()[0], out.shape()[1], out.shape()[2]);
    let mut contiguous = values.clone();
    if !values.is_c_contiguous() || values.dtype() != out.dtype() {
        contiguous = View::allocate(gpu.as_static(), out.shape(), out.dtype())?;
        copy(gpu, Input::View(values), &contiguous)?;
    }

    let blocks = len.div_ceil(block);
    let lengths = gpu.vector(outer * blocks, DType::Int64)?;
    copy(gpu, Input::Item(Item::new(block as i64)), &lengths)?;
    if blocks * block > len {
        let last = Layout::from_axes([(outer, 8 * blocks as isize)], 8 * (blocks as isize - 1));
        let rest = Item::new((len % block) as i64);
        copy(gpu, Input::Item(rest), &lengths.with_layout(last)?)?;
    }
    let segments =
        plan_segments(gpu, Boundaries::Lengths(&lengths))?.expect("the lengths are positive");

    let matrix = |view: &View| {
        let row_stride = (width * out.dtype().size()) as isize;
        let axes = [(outer * len, row_stride), (width, out.dtype().size() as isize)];
        view.with_layout(Layout::from_axes(axes, view.layout().offset()))
    };
    segment_scan(gpu, fold, &matrix(&contiguous)?, &segments, false, &matrix(out)?)
}
