//! Reduces the first axis, in one launch or two.

use raddle_core::{DType, Kind, Partials, Reduce, Result, Shape, Term, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{
    JointAxis, JointLayout, KernelSource, alignment_bits, kernel_source, widest_lanes,
};

static KERNEL: KernelSource = kernel_source!(
    "axes" / "reduce",
    "prelude/dtypes.h",
    "prelude/numbers.h",
    "prelude/reals.h",
    "prelude/terms.h"
);

/// An axis is cut into pieces only if that leaves each work-item this many elements.
const FEWEST_ELEMENTS: usize = 32;

/// The most loads that one work-item combines in the first launch, which bounds rounding errors.
const MOST_STEPS: usize = 1024;

/// The first launch aims at this many times `group_size` groups, so each work-item of the second
/// combines about this many results. The device's size is left out, because it would change the bits.
const GROUPS_PER_ITEM: usize = 8;

/// The most columns for one work-item, each of which needs its own accumulator.
const MOST_COLUMNS: usize = 4;

/// Contiguous lines shorter than this are staged in shared memory, unless they fill whole sectors.
const STAGED_LEN: usize = 256;

/// The elements that a work-item loads together, if it loads them one by one.
const SCALAR_BATCH: usize = 8;

/// The input of a launch.
#[derive(Clone, Copy)]
enum Input<'a> {
    /// The job's own operands.
    Operands,
    /// The results of the first launch's pieces.
    Pieces(&'a Partials),
}

/// Reduces the whole axis, so the result has one piece.
pub fn reduce(gpu: &Gpu, job: &Reduce<'_>) -> Result<Partials> {
    let pieces = launch(gpu, job, Input::Operands)?;
    if pieces.values.shape()[0] == 1 {
        Ok(pieces)
    } else {
        launch(gpu, job, Input::Pieces(&pieces))
    }
}

fn launch(gpu: &Gpu, job: &Reduce<'_>, input: Input<'_>) -> Result<Partials> {
    let (values, other, given_positions) = match input {
        Input::Operands => (job.values, job.other, None),
        Input::Pieces(pieces) => (&pieces.values, None, pieces.positions.as_ref()),
    };
    let (term, other) = other.unwrap_or((Term::Value, values));
    assert!(values.size() > 0 && other.shape() == values.shape());
    let (operands, is_first) = ([values, other], matches!(input, Input::Operands));
    let axis =
        |nth: usize| JointAxis::new(values.shape()[nth], operands.map(|view| view.strides()[nth]));
    let (reduced, kept) = (axis(0), JointLayout::new((1..values.ndim()).map(axis)));
    let columns = kept.axes.first().copied().unwrap_or(JointAxis::new(1, [isize::MAX; 2]));
    // The strides of `values` decide which axis adjacent work-items follow, unless `values` is
    // broadcast along either axis. Then those of `other` decide.
    let deciding = usize::from(reduced.strides[0] == 0 || columns.strides[0] == 0);
    let is_reduced_fastest =
        reduced.strides[deciding].unsigned_abs() < columns.strides[deciding].unsigned_abs();

    let axes: Vec<_> = [reduced].into_iter().chain(kept.axes.iter().copied()).collect();
    let fastest = usize::from(!is_reduced_fastest);
    let lanes = match is_first && gpu.specializes(values.size()) && fastest < axes.len() {
        true => lanes_along(&axes, fastest, operands, job.dtype()),
        false => 1,
    };
    let is_staged = is_first
        && is_reduced_fastest
        && term == Term::Value
        && reduced.len != lanes
        && suits_staging(gpu, values, &axes);
    let lanes = if is_staged { 1 } else { lanes };
    let (rows_per_step, columns_per_step) =
        if is_reduced_fastest { (lanes, 1) } else { (1, lanes) };
    let (steps, kept) = (reduced.len / rows_per_step, kept.in_steps_of(columns_per_step));
    let batch = if lanes > 1 { 4 } else { SCALAR_BATCH };

    // Pieces are few and in the cache, so narrow panels with large teams finish them soonest.
    let widest_panel = if is_first { 64 / columns_per_step.min(2) } else { 4 };
    let largest_team = match is_reduced_fastest {
        true => gpu.group_size,
        false => gpu.group_size / kept.size().min(widest_panel).next_power_of_two(),
    };
    // Two vectors fill a sector of 32 bytes.
    let smallest_team = if rows_per_step > 1 { steps.min(2) } else { 1 };
    let team = steps.div_ceil(batch).next_power_of_two().clamp(smallest_team, largest_team);
    let panels = kept.size().div_ceil(gpu.group_size / team);
    let pieces_wanted = (GROUPS_PER_ITEM * gpu.group_size).div_ceil(panels);
    let steps_per_item = steps.div_ceil(team * pieces_wanted).max(FEWEST_ELEMENTS / lanes);
    let piece = match input {
        Input::Operands => team * steps_per_item.next_multiple_of(batch).min(MOST_STEPS),
        Input::Pieces(_) => steps,
    };

    let mut shape = Shape::from_slice(values.shape());
    shape[0] = steps.div_ceil(piece);
    let out = View::allocate(gpu.as_static(), &shape, job.dtype())?;
    let positions = job
        .finds_position
        .then(|| View::allocate(gpu.as_static(), &shape, DType::Int64))
        .transpose()?;
    let mut launch = gpu.kernel(&KERNEL, values.size());
    for (nth, name) in ["values", "other"].into_iter().enumerate() {
        let view = operands[nth];
        let lane_stride = if lanes > 1 { axes[fastest].strides[nth] as usize } else { 0 };
        launch.nested("Operand", name, |operand| {
            operand
                .typed("", view)
                .number("", reduced.strides[nth])
                .specialize("", lane_stride)
                .specialize(
                    "",
                    lane_stride > 0 && view.address().is_multiple_of(lanes * lane_stride),
                )
        });
    }
    launch
        .operation(Some(job.fold.op()), job.dtype())
        .terms(Reduce::TERMS.iter().copied())
        .define("FINDS_POSITION", job.finds_position.into())
        .define("STAGED_BYTES", if is_staged { values.dtype().size() } else { 0 })
        .define("LANES", lanes)
        .define("COLUMNS", columns_per_step)
        .batch(batch)
        .dtype("dtype", Some(job.dtype()))
        .specialize("term", term as usize)
        .item("identity", job.identity)
        .pointer("out", &out)
        .list("positions", positions.as_ref())
        .list("given_positions", given_positions)
        .number("len", job.values.shape()[0])
        .number("steps", steps)
        .number("piece", piece)
        .specialize("team", team)
        .specialize("is_reduced_fastest", is_reduced_fastest)
        .divisor("panels", panels)
        .layout("kept", &kept, 2)
        .run_groups(panels * shape[0])?;
    Ok(Partials { values: out, positions })
}

/// Whether the lines along the first axis are short, end to end, and would split sectors of 32 bytes.
fn suits_staging(gpu: &Gpu, values: &View, axes: &[JointAxis]) -> bool {
    let (size, [line, kept]) = (values.dtype().size(), axes) else { return false };
    // The kernel's other shared array has at most 32 bytes for each work-item.
    let shared_bytes = (SCALAR_BATCH * size + 32) * gpu.group_size;
    gpu.specializes(values.size())
        && values.dtype().kind() != Kind::Complex
        && line.len < STAGED_LEN
        && !(line.len * size).is_multiple_of(32)
        && [line.strides[0], kept.strides[0]] == [size, line.len * size].map(|bytes| bytes as isize)
        && shared_bytes <= gpu.profile.shared_memory
}

/// Returns how many adjacent elements of `axes[fastest]` one load takes. The first axis is the
/// reduced one. This number sets the order of additions, so it must not depend on addresses.
fn lanes_along(axes: &[JointAxis], fastest: usize, operands: [&View; 2], dtype: DType) -> usize {
    let sizes = operands.map(|view| view.dtype().size());
    let (len, most) = (axes[fastest].len, 16 / sizes[0].max(sizes[1]));
    let most = if fastest == 0 { most } else { most.min(MOST_COLUMNS).min(16 / dtype.size()) };
    widest_lanes(most, |lanes| {
        let suits = |nth: usize| {
            let others = axes.iter().enumerate().filter(|&(own, _)| own != fastest);
            let bits = alignment_bits(0, others.map(|(_, axis)| (axis.len, axis.strides[nth])));
            let stride = axes[fastest].strides[nth];
            stride == 0
                || (stride == sizes[nth] as isize && bits.is_multiple_of(lanes * sizes[nth]))
        };
        (if fastest == 0 { len >= lanes } else { len.is_multiple_of(lanes) })
            && suits(0)
            && suits(1)
    })
}
