//! One step of a reduction along the first axis.

use raddle_core::{DType, Partials, Reduce, Result, Shape, Term, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{JointAxis, JointLayout, KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!(
    "axes" / "reduce",
    "prelude/dtypes.h",
    "prelude/numbers.h",
    "prelude/reals.h",
    "prelude/terms.h"
);

/// The most rows that one work-item combines one after another.
const ROWS_PER_ITEM: usize = 64;

pub fn reduce(gpu: &Gpu, job: &Reduce<'_>) -> Result<Partials> {
    let (values, other) = (job.values, job.other.map_or(job.values, |(_, other)| other));
    assert!(values.size() > 0 && other.shape() == values.shape());
    let axis = |nth: usize| {
        JointAxis::new(values.shape()[nth], [values, other].map(|view| view.strides()[nth]))
    };
    let (reduced, kept) = (axis(0), JointLayout::new((1..values.ndim()).map(axis)));
    let columns = kept.axes.first().copied().unwrap_or(JointAxis::new(1, [isize::MAX; 2]));
    // The strides of `values` decide which axis adjacent work-items follow, unless `values` is
    // broadcast along either axis. Then those of `other` decide.
    let deciding = usize::from(reduced.strides[0] == 0 || columns.strides[0] == 0);
    let is_reduced_fastest =
        reduced.strides[deciding].unsigned_abs() < columns.strides[deciding].unsigned_abs();
    let largest_team = if is_reduced_fastest {
        gpu.group_size
    } else {
        gpu.group_size / kept.size().min(64).next_power_of_two()
    };
    let team = reduced.len.div_ceil(8).next_power_of_two().min(largest_team);
    let panels = kept.size().div_ceil(gpu.group_size / team);

    let mut shape = Shape::from_slice(values.shape());
    shape[0] = reduced.len.div_ceil(team * ROWS_PER_ITEM);
    let out = View::allocate(gpu.as_static(), &shape, job.dtype())?;
    let positions = job
        .finds_position
        .then(|| View::allocate(gpu.as_static(), &shape, DType::Int64))
        .transpose()?;
    gpu.kernel(&KERNEL, values.size())
        .operation(Some(job.fold.op()), job.dtype())
        .terms(Reduce::TERMS.iter().copied())
        .define("FINDS_POSITION", job.finds_position.into())
        .batch(8)
        .dtype("dtype", Some(job.dtype()))
        .typed("values", values)
        .typed("other", other)
        .specialize("term", job.other.map_or(Term::Value, |(term, _)| term) as usize)
        .item("identity", job.identity)
        .pointer("out", &out)
        .list("positions", positions.as_ref())
        .number("len", reduced.len)
        .number("stride", reduced.strides[0])
        .number("other_stride", reduced.strides[1])
        .specialize("piece", team * ROWS_PER_ITEM)
        .specialize("team", team)
        .specialize("is_reduced_fastest", is_reduced_fastest)
        .divisor("panels", panels)
        .layout("kept", &kept, 2)
        .run_groups(panels * shape[0])?;
    Ok(Partials { values: out, positions })
}
