//! Sorts each row of a matrix.

use raddle_core::{DType, Input, Item, Layout, MapOp, Result, Sort, View};

use crate::primitives::elementwise::map;
use crate::primitives::index::take;
use crate::primitives::lists::list_dtype;
use crate::primitives::sort::{radix_sort, sort_keys};
use crate::runtime::Gpu;

/// Sorts all elements as one list, and then stably by row number, which brings each row back together.
pub fn sort_rows(gpu: &Gpu, job: &Sort<'_>) -> Result<View> {
    let ((rows, len), size) = (job.matrix_shape(), job.values.size());
    let out = View::allocate(gpu.as_static(), job.values.shape(), job.result_dtype())?;
    let (keys, greatest_key) = sort_keys(gpu, job.values, job.descending)?;
    let mut order = radix_sort(gpu, &keys, None, greatest_key, list_dtype(size))?.order;

    let flat = |view: &View| {
        view.with_layout(Layout::from_axes(
            [(size, view.dtype().size() as isize)],
            view.layout().offset(),
        ))
    };
    let with_row_length = |op, order: &View, out: &View| {
        map(gpu, op, DType::Int64, &[Input::View(order), Input::Item(Item::new(len as i64))], out)
    };
    if rows > 1 {
        let row_numbers = gpu.vector(size, list_dtype(rows))?;
        with_row_length(MapOp::FloorDivide, &order, &row_numbers)?;
        order =
            radix_sort(gpu, &row_numbers, Some(order), rows as u64 - 1, list_dtype(size))?.order;
    }
    if job.gives_positions {
        with_row_length(MapOp::Remainder, &order, &flat(&out)?)?;
    } else {
        take(gpu, &flat(job.values)?, &order, &flat(&out)?)?;
    }
    Ok(out)
}
