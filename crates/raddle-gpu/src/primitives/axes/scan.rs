//! Running totals along an axis, with each block as a segment.

use raddle_core::{Backend, Boundaries, DType, Fold, Input, Item, Layout, MapOp, Result};
use raddle_core::{Scan, View};

use crate::Gpu;

pub fn scan(gpu: &Gpu, job: &Scan<'_>, out: &View) -> Result<()> {
    let Scan { values, fold, block } = *job;
    let &[lanes, len, width] = out.shape() else { panic!("a scan is planned on three axes") };
    in_blocks(gpu, fold, values, block, out)?;
    let carried = len.div_ceil(block) - 1;
    if carried == 0 {
        return Ok(());
    }

    // `rows` rows each of `count` blocks, from the row `first` of every lane.
    let blocks_of = |view: &View, first: usize, [count, rows]: [usize; 2]| {
        let &[lane, row, column] = view.strides() else { unreachable!("it has three axes") };
        let axes = [(lanes, lane), (count, block as isize * row), (rows, row), (width, column)];
        view.with_layout(Layout::from_axes(axes, view.layout().offset() + first as isize * row))
    };
    let ends = blocks_of(out, block - 1, [carried, 1])?;
    let ends = ends.with_layout(ends.layout().with_axes([0, 1, 3]))?;
    let carries = View::allocate(gpu.leaked(), ends.shape(), out.dtype())?;
    in_blocks(gpu, fold, &ends, carried, &carries)?;

    let op = if fold == Fold::Sum { MapOp::Add } else { MapOp::Multiply };
    for (first, count, rows) in [(1, carried - 1, block), (carried, 1, len - carried * block)] {
        let part = blocks_of(out, first * block, [count, rows])?;
        let &[lane, row, column] = carries.strides() else { unreachable!("it has three axes") };
        let axes = [(lanes, lane), (count, row), (1, 0), (width, column)];
        let carry = carries.with_layout(Layout::from_axes(axes, (first - 1) as isize * row))?;
        gpu.map(op, out.dtype(), &[Input::View(&part), Input::View(&carry)], &part)?;
    }
    Ok(())
}

/// Totals that start afresh in each block of each lane.
fn in_blocks(gpu: &Gpu, fold: Fold, values: &View, block: usize, out: &View) -> Result<()> {
    let (lanes, len, width) = (out.shape()[0], out.shape()[1], out.shape()[2]);
    let mut packed = values.clone();
    if !values.is_c_contiguous() || values.dtype() != out.dtype() {
        packed = View::allocate(gpu.leaked(), out.shape(), out.dtype())?;
        gpu.copy(Input::View(values), &packed)?;
    }

    let blocks = len.div_ceil(block);
    let lengths = gpu.vector(lanes * blocks, DType::Int64)?;
    gpu.copy(Input::Item(Item::new(block as i64)), &lengths)?;
    if blocks * block > len {
        let last = Layout::from_axes([(lanes, 8 * blocks as isize)], 8 * (blocks as isize - 1));
        let rest = Item::new((len % block) as i64);
        gpu.copy(Input::Item(rest), &lengths.with_layout(last)?)?;
    }
    let segments = gpu.plan_segments(Boundaries::Lengths(&lengths))?.expect("they are positive");

    let matrix = |view: &View| {
        let row = (width * out.dtype().size()) as isize;
        let axes = [(lanes * len, row), (width, out.dtype().size() as isize)];
        view.with_layout(Layout::from_axes(axes, view.layout().offset()))
    };
    gpu.segment_scan(fold, &matrix(&packed)?, &segments, false, &matrix(out)?)
}
