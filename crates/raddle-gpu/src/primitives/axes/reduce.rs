//! Work along whole axes: reducing, sorting, searching and multiplying matrices.

use raddle_core::{AxisIndex, Backend, DType, IndexMode, IndexPlan, Input, Item, Layout, MapOp};
use raddle_core::{Partials, Reduce, Result, Shape, Sort, Term, View};

use crate::Gpu;
use crate::primitives::{list_dtype, sort::radix_sort::sort};
use crate::runtime::launch::arguments::Launch;
use crate::runtime::launch::sources::{MATMUL, REDUCE, SEARCH_SORTED, SORT_KEYS};
use crate::runtime::launch::walk::{Axis, Walk};

/// The most elements that a work-item joins one after another.
const RUN: usize = 64;

pub fn reduce(gpu: &Gpu, job: &Reduce<'_>) -> Result<Partials> {
    let (values, other) = (job.values, job.other.map_or(job.values, |(_, other)| other));
    assert!(values.size() > 0 && other.shape() == values.shape());
    let axis = |nth: usize| {
        Axis::new(values.shape()[nth], [values, other].map(|view| view.strides()[nth]))
    };
    let (reduced, kept) = (axis(0), Walk::new((1..values.ndim()).map(axis)));
    let columns = kept.0.first().copied().unwrap_or(Axis::new(1, [isize::MAX; 2]));
    // An operand that is broadcast either way has no say in the direction.
    let lead = usize::from(reduced.strides[0] == 0 || columns.strides[0] == 0);
    let is_along = reduced.strides[lead].unsigned_abs() < columns.strides[lead].unsigned_abs();
    let most =
        if is_along { gpu.group } else { gpu.group / kept.size().min(64).next_power_of_two() };
    let team = reduced.len.div_ceil(8).next_power_of_two().min(most);
    let panels = kept.size().div_ceil(gpu.group / team);

    let mut shape = Shape::from_slice(values.shape());
    shape[0] = reduced.len.div_ceil(team * RUN);
    let out = View::allocate(gpu.leaked(), &shape, job.dtype())?;
    let positions = job
        .finds_position
        .then(|| View::allocate(gpu.leaked(), &shape, DType::Int64))
        .transpose()?;
    gpu.kernel(&REDUCE, values.size())
        .operation(Some(job.fold.op()), job.dtype())
        .terms(Reduce::TERMS.iter().copied())
        .define("FINDS_POSITION", job.finds_position.into())
        .batch(8)
        .dtype("dtype", Some(job.dtype()))
        .typed("values", values)
        .typed("other", other)
        .knob("term", job.other.map_or(Term::Value, |(term, _)| term) as usize)
        .item("identity", job.identity)
        .pointer("out", &out)
        .list("positions", positions.as_ref())
        .number("len", reduced.len)
        .number("stride", reduced.strides[0])
        .number("other_stride", reduced.strides[1])
        .knob("piece", team * RUN)
        .knob("team", team)
        .knob("is_along", is_along)
        .divisor("panels", panels)
        .walk("kept", &kept, 2)
        .run_groups(panels * shape[0])?;
    Ok(Partials { values: out, positions })
}

/// Sorts all elements as one list, and then stably by their row.
pub fn sort_rows(gpu: &Gpu, job: &Sort<'_>, out: &View) -> Result<()> {
    let (&[rows, len], size) = (job.values.shape(), out.size()) else {
        panic!("a sort is planned on a matrix")
    };
    assert!(
        job.values.is_c_contiguous() && out.is_c_contiguous() && out.shape() == job.values.shape()
    );
    let greatest_key = u64::MAX >> (64 - 8 * job.values.dtype().size());
    let keys = gpu.vector(size, list_dtype(greatest_key as usize))?;
    let mut launch = gpu.kernel(&SORT_KEYS, size);
    launch
        .typed("values", job.values)
        .list("keys", &keys)
        .knob("descending", job.descending)
        .number("size", size)
        .run(size)?;
    let mut order = sort(gpu, &keys, None, greatest_key, list_dtype(size))?.order;

    let flat = |view: &View| {
        view.with_layout(Layout::from_axes(
            [(size, view.dtype().size() as isize)],
            view.layout().offset(),
        ))
    };
    let by_len = |op, order: &View, out: &View| {
        gpu.map(op, DType::Int64, &[Input::View(order), Input::Item(Item::new(len as i64))], out)
    };
    if rows > 1 {
        let row_numbers = gpu.vector(size, list_dtype(rows))?;
        by_len(MapOp::FloorDivide, &order, &row_numbers)?;
        order = sort(gpu, &row_numbers, Some(order), rows as u64 - 1, list_dtype(size))?.order;
    }
    if job.gives_positions {
        return by_len(MapOp::Remainder, &order, &flat(out)?);
    }
    let picks = [AxisIndex { positions: &order, source_axis: 0 }];
    gpu.gather(&IndexPlan::new(&flat(job.values)?, 0, &picks, IndexMode::Raise)?, &flat(out)?)
}

pub fn search_sorted(
    gpu: &Gpu,
    sorted: &View,
    queries: &View,
    after_equal: bool,
    out: &View,
) -> Result<()> {
    assert!(sorted.is_c_contiguous() && queries.is_c_contiguous() && out.size() == queries.size());
    gpu.kernel(&SEARCH_SORTED, out.size())
        .items(1)
        .typed("sorted", sorted)
        .typed("queries", queries)
        .list("out", out)
        .knob("after_equal", after_equal)
        .number("len", sorted.size())
        .number("size", out.size())
        .run(out.size())
}

pub fn matmul(gpu: &Gpu, a: &View, b: &View, out: &View) -> Result<()> {
    let batch = out.ndim() - 2;
    let (depth, tile) = (a.shape()[batch + 1], [gpu.group / 4, 64]);
    assert!(a.dtype() == out.dtype() && b.dtype() == out.dtype() && out.is_c_contiguous());
    assert!(
        a.shape()[..=batch] == out.shape()[..=batch]
            && b.shape()[batch..] == [depth, out.shape()[batch + 1]]
    );
    let matrices = Walk::new(
        (0..batch)
            .map(|axis| Axis::new(out.shape()[axis], [a, b].map(|view| view.strides()[axis]))),
    );
    let tiles = [0, 1].map(|nth| out.shape()[batch + nth].div_ceil(tile[nth]));
    let side = |launch: &mut Launch<'_>, name, nth: usize, view: &View| {
        let [stride, step] = [nth, 1 - nth].map(|axis| view.strides()[batch + axis]);
        launch.nested("Side", name, |side| {
            side.pointer("", view)
                .number("", view.shape()[batch + nth])
                .number("", stride)
                .number("", step);
            side.knob("", step.unsigned_abs() < stride.unsigned_abs()).divisor("", tiles[nth])
        });
    };
    let mut launch = gpu.kernel(&MATMUL, out.size().max(a.size()).max(b.size()));
    side(&mut launch, "left", 0, a);
    side(&mut launch, "right", 1, b);
    launch
        .computes_in(out.dtype())
        .pointer("out", out)
        .number("depth", depth)
        .walk("batch", &matrices, 2);
    launch.run_groups(matrices.size() * tiles[0] * tiles[1])
}
